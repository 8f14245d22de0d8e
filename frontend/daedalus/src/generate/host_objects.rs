//! The part of the random host that stores objects' members itself, in structs or behind callbacks, and that uses raw
//! access.

use std::collections::BTreeSet;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use hashbrown::HashMap;
use scriptlift_common::ScriptLocation;
use scriptlift_runtime::{HostError, Text};

use super::host::{Game, log, make, on_fault};
use super::ikarus;
use super::world::TRAPPED;
use crate::standin::show::show;
use crate::{
    Members, Object, Operand, RawCall, Store, StructLayout, Symbol, SymbolType, Type, Value,
    Variable,
};

/// The size of each of the host's structs, in words.
const WORDS: usize = 32;
/// The value that the callbacks refuse to give to a script.
const POISON: Value = Value::Int(3);
/// The accessors refuse to give a script a string whose length modulo 4 is this.
const UNREADABLE: usize = 3;
/// The accessors refuse to store a string whose length modulo 4 is this.
const UNWRITABLE: usize = 2;

/// The objects whose members the random host stores, and the values of those members.
#[derive(Default)]
pub(super) struct HostObjects {
    /// The attached objects, each with its struct, or with `None` if it is behind callbacks.
    attachments: Vec<(Object, Option<Arc<[AtomicU32; WORDS]>>)>,
    /// The object that the host does not attach again after a restore.
    left_waiting: Option<Object>,
    /// The strings in structs, by the struct's address, the member and the element.
    texts: HashMap<(usize, Symbol, usize), Text>,
    /// The values behind callbacks, by object, member and element.
    values: HashMap<(Option<Object>, Symbol, usize), Value>,
    pub(super) watched: BTreeSet<Object>,
    /// Whether the host itself is reading members for its log, in which case no getter fails.
    pub(super) is_logging: bool,
}

impl HostObjects {
    /// Returns the string that is stored for `key`: a struct's address, a member and an element. To exercise failing
    /// getters, it fails for some lengths, unless the host is reading for its own log.
    fn get_text(&self, key: (usize, Symbol, usize)) -> Result<Text, HostError> {
        let text = self.texts.get(&key).cloned().unwrap_or_default();
        if text.len() % 4 == UNREADABLE && !self.is_logging {
            return Err(HostError::new("the string cannot be read"));
        }
        Ok(text)
    }

    /// Stores a string for `key`: a struct's address, a member and an element. To exercise failing setters, it fails
    /// for some lengths.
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
        let mut layout = StructLayout::<Game>::new();
        let rng = &mut store.data_mut().random_host.rng;
        for member in class.members().map(|member| program.info(member)) {
            let name = member.name().splitn(2, |&byte| byte == b'.').last().unwrap_or_default();
            let symbol = member.symbol();
            // Fields may overlap.
            let offset = rng.below(WORDS - 4) * 4;
            let count = rng.pick(&[0, 1, 2, 4, 4, 4]);
            layout = match member.ty().value_type() {
                Some(Type::Float) => layout.floats(name, offset, count),
                Some(Type::Text) => layout.try_texts(
                    name,
                    count,
                    move |game, host, element| {
                        game.host_objects.get_text((host.addr().get(), symbol, element))
                    },
                    move |game, host, element, text| {
                        game.host_objects.set_text((host.addr().get(), symbol, element), text)
                    },
                ),
                _ => layout.ints(name, offset, count),
            };
        }
        // A symbol can be both a class and a member.
        let _ = store.bind_class(class.symbol(), layout);
    }
}

/// Sets some of the callbacks that a port has for Ikarus, before any script runs.
pub(super) fn set_first_callbacks(store: &mut Store<Game>) {
    if !store.data_mut().random_host.rng.one_in(4) {
        ikarus::emulate_loops(store);
    }
    if store.data_mut().random_host.rng.one_in(3) {
        store.set_default_members(Arc::new(Callbacks));
    }
    let allows_underflow = store.data_mut().random_host.rng.one_in(2);
    store.set_allow_underflow(allows_underflow);
    if store.data_mut().random_host.rng.one_in(4) {
        store.on_fault_naked(|call, fault| {
            let recovery = on_fault(call.data_mut(), fault);
            log(call, format!("culprit {:?}", crate::culprit(fault)), "");
            // A call into a script from here could fault without end.
            let _ = use_raw_access_without_calls(call, Symbol(0));
            recovery
        });
    }
    // Generated programs leave this constant unused.
    if store.data_mut().random_host.rng.one_in(2) {
        let constant = store.program().find(TRAPPED);
        store.set_trap(constant, use_raw_access_with_calls).expect("the symbol is the program's");
    }
}

/// Creates an object whose members are stored, at random, in the machine, in a struct or behind callbacks.
pub(super) fn create(store: &mut Store<Game>, instance: Symbol) -> Result<Object, crate::Error> {
    let choice = store.data_mut().random_host.rng.below(6);
    let object = if choice == 0 {
        store.create_classless_object(instance)
    } else {
        store.create_object(instance)
    }?;
    if choice < 5 {
        let attachment = (object, (choice > 1).then(Arc::default));
        attach(store, &attachment);
        store.data_mut().host_objects.attachments.push(attachment);
    }
    Ok(object)
}

/// Chooses again, one time in three, which object is to be left waiting after a restore. Returns whether it has.
pub(super) fn choose_left_waiting(store: &mut Store<Game>) -> bool {
    let Game { random_host, objects, host_objects, .. } = store.data_mut();
    let chooses = random_host.rng.one_in(3);
    if chooses {
        host_objects.left_waiting = random_host.rng.choose(objects.iter().copied());
    }
    chooses
}

/// Attaches the objects that are waiting after a restore again, except the one that is to be left waiting.
pub(super) fn attach_all(store: &mut Store<Game>) {
    let waiting: Vec<_> = store.waiting_objects().collect();
    for attachment @ (object, _) in &store.data().host_objects.attachments.clone() {
        if waiting.contains(object) && store.data().host_objects.left_waiting != Some(*object) {
            attach(store, attachment);
        }
    }
}

/// Attaches an object to the struct `words`, or to callbacks if there is none.
#[expect(unsafe_code, reason = "gives the machine a struct")]
fn attach(store: &mut Store<Game>, (object, words): &(Object, Option<Arc<[AtomicU32; WORDS]>>)) {
    // The object may have been freed.
    let _ = match words {
        // SAFETY: every field lies among the words, which the host keeps for good and never borrows.
        Some(words) => unsafe { store.attach_struct(*object, NonNull::from(&**words).cast()) },
        None => store.attach_callbacks(*object, Arc::new(Callbacks)),
    };
}

/// The random host's getter and setter for members, which keep the values in [`HostObjects`]. The setter also
/// interferes with the running script.
struct Callbacks;

impl Members<Game> for Callbacks {
    fn get(&self, store: &Store<Game>, member: Variable) -> Result<Value, HostError> {
        if ikarus::is_position(store, member) {
            return Ok(ikarus::get_position(store));
        }
        let host_objects = &store.data().host_objects;
        match host_objects.values.get(&(member.object(), member.symbol(), member.element())) {
            Some(&POISON) if !host_objects.is_logging => {
                Err(HostError::new("the getter has failed"))
            }
            value => Ok(value.cloned().unwrap_or(Value::Void)),
        }
    }

    fn set(
        &self,
        call: &mut RawCall<Game>,
        member: Variable,
        value: Value,
    ) -> Result<(), HostError> {
        if ikarus::is_position(call, member) {
            return ikarus::set_position(call, &value);
        }
        call.data_mut()
            .host_objects
            .values
            .insert((member.object(), member.symbol(), member.element()), value);
        use_raw_access_with_calls(call, member.symbol())
    }
}

/// Makes one random change to the host's callbacks. It binds a naked function (one that pops its own arguments), starts
/// or stops saving a function's locals, sets or removes a trap (a callback in place of a push), watches the host's
/// objects, or changes the stack or the position directly.
pub(super) fn interfere(store: &mut Store<Game>) {
    let program = store.program().clone();
    let rng = &mut store.data_mut().random_host.rng;
    let routine =
        rng.choose(program.symbols().filter(|info| info.address().is_some() || info.is_external()));
    let routine = routine.map(|info| info.symbol());
    let variable = rng.choose(program.symbols()).map(|info| info.symbol());
    let outcome = match (rng.below(12), routine) {
        (6, Some(routine)) => store.stop_saving_locals(routine),
        (7 | 8, _) => return watch(store),
        (9 | 10, Some(routine)) => return drop(use_raw_access_with_calls(store.raw(), routine)),
        (0 | 1, Some(routine)) => store.bind_naked(routine, use_raw_access_with_calls),
        (2 | 3, Some(routine)) => store.save_locals(routine),
        (4, _) => store.remove_trap(program.symbols().map(|info| info.symbol())),
        _ => store.set_trap(variable, use_raw_access_with_calls),
    };
    log(store, format!("raw {}", outcome.is_ok()), "");
}

/// Watches the host's objects.
fn watch(store: &mut Store<Game>) {
    for object in store.data().objects.clone() {
        store.watch(object).expect("the host holds it");
        store.data_mut().host_objects.watched.insert(object);
    }
}

/// Takes the watched objects that scripts no longer refer to, and panics unless a search finds the same.
pub(super) fn take_unreferenced(store: &mut Store<Game>) -> Vec<Object> {
    let watched = store.data().host_objects.watched.clone().into_iter();
    let expected: Vec<_> =
        watched.filter(|&it| matches!(store.is_referenced(it), Ok(false))).collect();
    let taken: Vec<_> = std::iter::from_fn(|| store.next_unreferenced()).collect();
    assert_eq!(taken, expected, "the counts of references are wrong");
    store.data_mut().host_objects.watched.retain(|object| !taken.contains(object));
    taken
}

/// Formats a stack entry for the log, without dereferencing it.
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

/// Makes a few random changes to the stack, the position and the current object, and may call scripts. `symbol` is the
/// function or variable for which the callback was called.
fn use_raw_access_with_calls(call: &mut RawCall<Game>, symbol: Symbol) -> Result<(), HostError> {
    use_raw_access(call, symbol, true)
}

/// Makes a few random changes to the stack, the position and the current object, but calls no script.
fn use_raw_access_without_calls(call: &mut RawCall<Game>, symbol: Symbol) -> Result<(), HostError> {
    use_raw_access(call, symbol, false)
}

/// Logs the script's position, top stack entry and current object, makes a few random changes to them, and may fail.
/// `symbol` is the function or variable for which the callback was called. Scripts are called only if `may_call`.
fn use_raw_access(
    call: &mut RawCall<Game>,
    symbol: Symbol,
    may_call: bool,
) -> Result<(), HostError> {
    let program = call.program().clone();
    let place = ScriptLocation(None, &call.stack_trace()).to_string();
    let top = call.peek(0).map(|operand| describe(call, &operand));
    let mut line = format!(
        "raw {} {:?} {:?} {top:?} {}",
        program.info(symbol),
        call.instruction_address(),
        call.position(),
        show(call, &call.current().into())
    );
    // Half of the naked functions do to the stack what their signatures say.
    if call.position().is_some() && call.data_mut().random_host.rng.one_in(2) {
        for _ in program.info(symbol).parameter_types() {
            line.extend(call.pop_operand().map(|operand| describe(call, &operand)));
        }
        if let Some(ty) = program.info(symbol).result() {
            let result = make(call, ty);
            line += if call.push(result).is_ok() { " done" } else { " refused" };
        }
    }
    while call.data_mut().random_host.rng.one_in(2) {
        let Game { random_host, objects, .. } = call.data_mut();
        let rng = &mut random_host.rng;
        let object = rng.choose(objects.iter().copied());
        let ty = rng.pick(&Type::ALL);
        let info = rng.choose(program.symbols()).unwrap_or(program.info(symbol));
        let address = rng.below(program.code_size() as usize + 1) as u32;
        let element = rng.below(3);
        let body = rng.choose(program.symbols().filter(|info| info.address().is_some()));
        let body = body.map(|info| info.symbol());
        let outcome = match rng.below(if may_call { 9 } else { 8 }) {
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
            7 => {
                let value = call.try_pop(ty).map(Value::from);
                line.extend(value.map(|value| format!(" pop {}", show(call, &value))));
                Ok(())
            }
            _ => call.call_stacked(body.unwrap_or(symbol)),
        };
        line += if outcome.is_ok() { " done" } else { " refused" };
    }
    log(call, line, &place);
    call.data_mut().random_host.maybe_fail()
}
