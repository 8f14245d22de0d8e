//! The random host's own objects, and its raw access.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use hashbrown::HashMap;
use scriptlift_common::standin::Whereabouts;
use scriptlift_runtime::{HostError, Text};

use super::host::{Game, log, make};
use super::world::TRAPPED;
use crate::standin::show::show;
use crate::{
    Members, Object, Operand, RawCall, Store, StructLayout, Symbol, SymbolType, Type, Value,
    Variable,
};

const WORDS: usize = 32;
/// What the callbacks refuse to give to a script.
const POISON: Value = Value::Int(3);
/// The accessors refuse to give a script a string whose length leaves this remainder by 4, and to
/// take one that leaves that.
const UNREADABLE: usize = 3;
const UNWRITABLE: usize = 2;

#[derive(Default)]
pub(super) struct Keeper {
    /// The objects that it keeps, each in a struct or else behind callbacks.
    homes: Vec<(Object, Option<Arc<[AtomicU32; WORDS]>>)>,
    /// The object that it does not attach again after a restore.
    neglected: Option<Object>,
    /// By struct, member and element.
    texts: HashMap<(usize, Symbol, usize), Text>,
    values: HashMap<(Option<Object>, Symbol, usize), Value>,
    /// Whether it is the host itself that reads.
    pub(super) is_looking: bool,
}

impl Keeper {
    fn get_text(&self, key: (usize, Symbol, usize)) -> Result<Text, HostError> {
        let text = self.texts.get(&key).cloned().unwrap_or_default();
        if text.len() % 4 == UNREADABLE && !self.is_looking {
            return Err(HostError::new("the string cannot be read"));
        }
        Ok(text)
    }

    fn set_text(&mut self, key: (usize, Symbol, usize), text: &[u8]) -> Result<(), HostError> {
        if text.len() % 4 == UNWRITABLE {
            return Err(HostError::new("the string cannot be written"));
        }
        self.texts.insert(key, text.into());
        Ok(())
    }
}

/// Binds each class to a struct that lacks some members, and has others too long or too short.
pub(super) fn bind_classes(store: &mut Store<Game>) {
    let program = store.program().clone();
    for class in program.symbols().filter(|info| info.ty() == SymbolType::Class) {
        let (mut layout, rng) = (StructLayout::<Game>::new(), &mut store.data_mut().meddler.rng);
        for member in class.members().map(|member| program.info(member)) {
            let (name, symbol) = (
                member.name().splitn(2, |&byte| byte == b'.').last().unwrap_or_default(),
                member.symbol(),
            );
            // Fields may overlap.
            let (offset, count) = (rng.below(WORDS - 4) * 4, rng.pick(&[0, 1, 2, 4, 4, 4]));
            layout = match member.ty().value_type() {
                Some(Type::Float) => layout.floats(name, offset, count),
                Some(Type::Text) => layout.try_texts(
                    name,
                    count,
                    move |game, host, element| {
                        game.keeper.get_text((host.addr().get(), symbol, element))
                    },
                    move |game, host, element, text| {
                        game.keeper.set_text((host.addr().get(), symbol, element), text)
                    },
                ),
                _ => layout.ints(name, offset, count),
            };
        }
        // A symbol can be both a class and a member.
        let _ = store.bind_class(class.symbol(), layout);
    }
}

/// Now and then, sets a trap for the constant that generated programs leave unused.
pub(super) fn set_first_trap(store: &mut Store<Game>) {
    if store.data_mut().meddler.rng.one_in(2) {
        let constant = store.program().find(TRAPPED);
        store.set_trap(constant, rummage).expect("the symbol is the program's");
    }
}

/// Makes an object, which lives in any of the places that one can.
pub(super) fn create(store: &mut Store<Game>, instance: Symbol) -> Result<Object, crate::Error> {
    let choice = store.data_mut().meddler.rng.below(6);
    let object = if choice == 0 {
        store.create_classless_object(instance)
    } else {
        store.create_object(instance)
    }?;
    if choice < 5 {
        let home = (object, (choice > 1).then(Arc::default));
        attach(store, &home);
        store.data_mut().keeper.homes.push(home);
    }
    Ok(object)
}

/// Now and then, chooses anew which object is to be left waiting after a restore, if any. Returns
/// whether it has.
pub(super) fn choose_neglected(store: &mut Store<Game>) -> bool {
    let Game { meddler, objects, keeper, .. } = store.data_mut();
    let chooses = meddler.rng.one_in(3);
    if chooses {
        keeper.neglected = meddler.rng.choose(objects.iter().copied());
    }
    chooses
}

/// Gives the objects that wait after a restore their homes again, apart from the neglected one.
pub(super) fn attach_all(store: &mut Store<Game>) {
    let waiting: Vec<_> = store.waiting_objects().collect();
    for home @ (object, _) in &store.data().keeper.homes.clone() {
        if waiting.contains(object) && store.data().keeper.neglected != Some(*object) {
            attach(store, home);
        }
    }
}

#[expect(unsafe_code, reason = "gives the machine a struct")]
fn attach(store: &mut Store<Game>, (object, words): &(Object, Option<Arc<[AtomicU32; WORDS]>>)) {
    // The object may have been freed.
    let _ = match words {
        // SAFETY: every field lies among the words, which the host keeps for good and never borrows.
        Some(words) => unsafe { store.attach_struct(*object, NonNull::from(&**words).cast()) },
        None => store.attach_callbacks(*object, Arc::new(Callbacks)),
    };
}

struct Callbacks;

impl Members<Game> for Callbacks {
    fn get(&self, store: &Store<Game>, member: Variable) -> Result<Value, HostError> {
        let keeper = &store.data().keeper;
        match keeper.values.get(&(member.object(), member.symbol(), member.element())) {
            Some(&POISON) if !keeper.is_looking => Err(HostError::new("the getter has failed")),
            value => Ok(value.cloned().unwrap_or(Value::Void)),
        }
    }

    fn set(
        &self,
        call: &mut RawCall<Game>,
        member: Variable,
        value: Value,
    ) -> Result<(), HostError> {
        call.data_mut()
            .keeper
            .values
            .insert((member.object(), member.symbol(), member.element()), value);
        rummage(call, member.symbol())
    }
}

/// Makes some function naked or save its locals, or sets or removes a trap.
pub(super) fn meddle(store: &mut Store<Game>) {
    let program = store.program().clone();
    let rng = &mut store.data_mut().meddler.rng;
    let routine =
        rng.choose(program.symbols().filter(|info| info.address().is_some() || info.is_external()));
    let (routine, variable) = (
        routine.map(|info| info.symbol()),
        rng.choose(program.symbols()).map(|info| info.symbol()),
    );
    let outcome = match (rng.below(6), routine) {
        (0 | 1, Some(routine)) => store.bind_naked(routine, rummage),
        (2 | 3, Some(routine)) => store.save_locals(routine),
        (4, _) => store.remove_trap(program.symbols().map(|info| info.symbol())),
        _ => store.set_trap(variable, rummage),
    };
    log(store, format!("raw {}", outcome.is_ok()), "");
}

pub(super) fn describe(store: &Store<Game>, operand: &Operand) -> String {
    match operand {
        Operand::Value(value) => show(store, value).to_string(),
        Operand::Reference(variable) => {
            format!(
                "&{}[{}] of {}",
                store.program().info(variable.symbol()),
                variable.element(),
                show(store, &variable.object().into())
            )
        }
        Operand::Unreadable => "unreadable".into(),
    }
}

/// Does a few of the things that only a raw callback can.
fn rummage(call: &mut RawCall<Game>, symbol: Symbol) -> Result<(), HostError> {
    let (program, place) =
        (call.program().clone(), Whereabouts(None, &call.stack_trace()).to_string());
    let top = call.peek(0).map(|operand| describe(call, &operand));
    let mut line = format!(
        "raw {} {:?} {top:?} {}",
        program.info(symbol),
        call.position(),
        show(call, &call.current().into())
    );
    while call.data_mut().meddler.rng.one_in(2) {
        let Game { meddler, objects, .. } = call.data_mut();
        let (object, rng) = (meddler.rng.choose(objects.iter().copied()), &mut meddler.rng);
        let (ty, info) =
            (rng.pick(&Type::ALL), rng.choose(program.symbols()).unwrap_or(program.info(symbol)));
        let (address, element) = (rng.below(program.code_size() as usize + 1) as u32, rng.below(3));
        let outcome = match rng.below(8) {
            0 => call.pop(ty).map(|value| line += &format!(" pop {}", show(call, &value))),
            1 => {
                line.extend(call.pop_operand().map(|operand| describe(call, &operand)));
                Ok(())
            }
            2 | 3 => {
                let value = make(call, ty);
                call.push(value)
            }
            4 => call.push_reference(
                object
                    .map_or(info.symbol().into(), |object| object.member(info.symbol()))
                    .at(element),
            ),
            5 => call.set_position(address),
            6 => call.set_current(object),
            _ => call.call_stacked(info.symbol()),
        };
        line += if outcome.is_ok() { " done" } else { " refused" };
    }
    log(call, line, &place);
    call.data_mut().meddler.maybe_fail()
}
