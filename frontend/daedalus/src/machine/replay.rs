//! Replays a [recording](super::record) of a Daedalus machine, by acting as its host.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;

use scriptlift_common::host::Answer;
use scriptlift_common::recording::{
    self, Item, Items, Log, OwnedItem, Player, Replay, ReplayOptions, ReplayReport, require,
};
use scriptlift_runtime::save::SaveError;
use scriptlift_runtime::{HostError, Module, Recovery, StackTrace, Text};

use super::record::{Action, Callback, NULL_POLICIES, TEXT_SLOT, TYPES};
use super::{Accessors, State, host_function};
use crate::fault::Failure;
use crate::objects::{Backing, Field, Placement};
use crate::program::Storage;
use crate::{
    Call, Fault, FaultKind, Members, Object, Program, RawCall, Store, Symbol, ToSymbol, Type,
    Value, ValueRef, Variable,
};

/// Replays the recording `log` on a new machine for `module`, and returns a report of the replay.
pub(crate) fn replay(
    module: &Module<Program>,
    log: Log,
    options: ReplayOptions,
) -> Result<ReplayReport, String> {
    let program = module.program().clone();
    let name = move |symbol| Some(program.info(program.symbol_at(symbol)?).name().into());
    recording::replay(log, options, name, |player| Ok(Box::new(State::new(module, player))))
}

impl Replay for State<Player> {
    type Action = Action;
    type Callback = Callback;

    const SHARES_FRAMES: bool = true;

    fn player(&self) -> &Player {
        &self.data
    }

    fn restore_recorded_save(&mut self, save: &[u8]) -> Result<Vec<u64>, SaveError> {
        self.restore(save)?;
        let objects = &mut self.memory.objects;
        for body in objects.bodies.iter_mut().filter(|body| body.exists()) {
            body.holds = 1;
        }
        objects.released = 0;
        Ok(objects.all().map(|(object, _)| object.to_bits()).collect())
    }

    fn set_fault_policy(&mut self) {
        Store::of_mut(self).on_fault(|player, fault| player.recover(fault));
    }

    fn trace_of_host_call(&self) -> StackTrace {
        self.stack_trace(false)
    }

    fn perform(&mut self, action: Action, items: &mut Items) {
        let store = Store::of_mut(self);
        match action {
            Action::Call => {
                let function = take_symbol(items);
                let is_wanted = items.flag();
                let arguments = items.rest(Items::item);
                let arguments = arguments.iter().map(|item| items.possible(value_of(item)));
                let outcome = store.call_and_read(function, arguments, is_wanted, |_| true);
                let outcome = outcome.map(Value::from);
                self.expect_outcome(outcome);
            }
            Action::Initialise => {
                let outcome = store.initialise(take_symbol(items), take_object(items));
                self.expect_outcome(outcome);
            }
            Action::Get => expect_get(store, items),
            Action::Set => require(store.set(take_variable(items), take_value(items))),
            Action::CallSetter => {
                let outcome = store.set(take_variable(items), take_value(items));
                self.expect_outcome(outcome);
            }
            Action::CreateObject => {
                let symbol = take_symbol(items);
                let has_class = items.flag();
                let object = require(if has_class {
                    store.create_object(symbol)
                } else {
                    store.create_classless_object(symbol)
                });
                self.data.expect_result(object);
            }
            Action::Free => {
                for object in items.rest(take_object) {
                    // A collection for strings can free an object whose index is reused before this event.
                    let _ = store.release(object);
                }
            }
            Action::BindClass => self.replay_placement(items),
            Action::AttachStruct => self.replay_attach(items),
            Action::AttachCallbacks => {
                require(store.attach_callbacks(take_object(items), Arc::new(RecordedMembers)));
            }
            Action::Detach => require(store.set_backing(take_object(items), Backing::Machine)),
            Action::MakeWait => require(store.set_backing(take_object(items), Backing::Waiting)),
            Action::SetDefaultMembers => store.set_default_members(Arc::new(RecordedMembers)),
            Action::Watch => require(store.watch(take_object(items))),
            Action::Unreferenced => {
                let index = require(self.object_index(take_object(items)));
                let is_unreferenced = self.is_watched_and_unreferenced(index);
                require(is_unreferenced.then_some(()).ok_or("scripts refer to the object"));
                self.memory.references.stop_watching(index);
            }
            Action::IsReferenced => {
                let is_referenced = require(store.is_referenced(take_object(items)));
                self.data.expect_result(is_referenced);
            }
            Action::SetOptions => {
                store.set_null_policy(items.choice(&NULL_POLICIES));
                store.set_ignore_const(items.flag());
                store.set_allow_underflow(items.flag());
            }
            Action::Bind => {
                let routine = require(store.routine(take_symbol(items)));
                self.bind(routine, items.flag().then(|| host_function(typed_call)));
            }
            Action::BindDefault => self.bind_default(host_function(typed_call)),
            Action::BindNaked => require(store.bind_naked(take_symbol(items), raw_call)),
            Action::SetTraps => require(if items.flag() {
                store.set_trap(items.rest(take_symbol), raw_call)
            } else {
                store.remove_trap(items.rest(take_symbol))
            }),
            Action::SaveLocals => {
                let function = take_symbol(items);
                require(if items.flag() {
                    store.save_locals(function)
                } else {
                    store.stop_saving_locals(function)
                });
            }
            Action::SetNakedPolicy => store.on_fault_naked(naked_policy),
            Action::SetPosition => require(store.raw().set_position(items.int())),
            Action::SetCurrent => require(store.raw().set_current(items.optional(take_object))),
            Action::Discard => {
                store.raw().discard();
            }
            Action::TryPop => {
                let value = store.raw().try_pop(items.choice(&TYPES)).map(Value::from);
                self.data.expect_result(require(value.ok_or("the entry cannot be read at once")));
            }
            Action::Pop => {
                let outcome = store.raw().pop(items.choice(&TYPES));
                self.expect_outcome(outcome);
            }
            Action::Push => require(store.raw().push(take_value(items))),
            Action::PushReference => require(store.raw().push_reference(take_variable(items))),
            Action::CallStacked => {
                let outcome = store.raw().call_stacked(take_symbol(items));
                self.expect_outcome(outcome);
            }
        }
    }
}

impl State<Player> {
    /// Replays `Action::BindClass`. It binds the class to a substitute for the host's struct, which has one word for
    /// each recorded int or float field, and accessors that give the recorded strings.
    fn replay_placement(&mut self, items: &mut Items) {
        let program = self.program.clone();
        let layout = &program.layout;
        let symbol = require(take_symbol(items).to_symbol(&program));
        let class = items.possible(layout.class_of_symbol[symbol.0 as usize]);
        let slots = items.rest(|items| items.optional(Items::int::<i32>));
        if slots.len() != layout.classes[class as usize].size as usize {
            items.impossible();
        }

        let mut fields = vec![Field::Absent; slots.len()];
        let mut names = Vec::new();
        for &member in &layout.classes[class as usize].members {
            let Storage::Member { ty, number, count } = layout.storage[member as usize] else {
                continue;
            };
            let accessors = self.host_storage.accessors.len() as u32;
            if ty == Some(Type::Text) {
                self.host_storage.accessors.push(recorded_accessors(Symbol(member)));
            }
            let first = layout.members[usize::from(number)].offset as usize;
            for element in 0..usize::from(count) {
                fields[first + element] = match (slots[first + element], ty) {
                    (None, _) => Field::Absent,
                    (Some(TEXT_SLOT), Some(Type::Text)) => Field::Text(accessors),
                    (Some(slot @ 0..), Some(Type::Int | Type::Float))
                        if (slot as usize) < slots.len() =>
                    {
                        let slot = slot as usize;
                        let name = program.info(Symbol(member));
                        names.resize(names.len().max(slot + 1), Text::default());
                        names[slot] = name.name().into();
                        if count > 1 {
                            names[slot].push(format!("[{element}]").as_bytes());
                        }
                        Field::Word((slot * size_of::<u32>()) as u32)
                    }
                    _ => items.impossible(),
                };
            }
        }
        self.data.define_layout(class, names);
        self.host_storage
            .placements
            .insert(class, Arc::new(Placement::new(layout, class, fields.into())));
    }

    /// Attaches an object to memory that the player allocates in place of the host's struct.
    fn replay_attach(&mut self, items: &mut Items) {
        let object = take_object(items);
        let owner = items.int();
        let other_owner = items.optional(Items::int);
        let class = self.memory.objects.bodies[require(self.object_index(object)) as usize].class;
        let memory = self.data.new_struct(owner, other_owner, class);
        #[expect(unsafe_code, reason = "attaches the replay's own memory")]
        // SAFETY: `replay_placement` has given the player the size of the class's struct together with its placement,
        // so the memory has a word at each offset of that placement. The player keeps the memory until an object with
        // the same index is attached to other memory, and the player is dropped only with the machine.
        require(unsafe { Store::of_mut(self).attach_struct(object, memory.pointer()) });
        self.data.keep_struct(object.to_bits(), memory);
    }

    /// Replays what the host did inside a naked function, a trap or a setter, and returns the recorded outcome. A flame
    /// graph shows the callback under the name of `symbol`.
    fn answer_raw_call(&mut self, symbol: Symbol) -> Result<(), HostError> {
        self.answer_host_call(
            |state| state.program.name(symbol.0).into(),
            |_, answer| answer.host_error(),
        )
    }
}

/// Reads a variable, and compares its value with the recorded one.
fn expect_get(store: &Store<Player>, items: &mut Items) {
    require(store.with_value(take_variable(items), |value| store.data().expect_result(value)));
}

/// Replays a call of a typed host function: checks the arguments against the recording, and returns the recorded
/// result.
fn typed_call(call: &mut Call<Player>) -> Result<u32, Failure> {
    let state = call.state_mut();
    let routine = state.calling.expect("a host function is running");
    state.expect_host_call(Callback::HostCall, state.describe_host_call(routine));
    state.answer_host_call(
        |state| state.program.name(state.symbol_of(routine).0).into(),
        |state, answer| {
            answer.failure::<FaultKind, Failure>()?;
            if answer.is_empty() {
                return Ok(0);
            }
            let item = answer.item();
            answer.possible(value_of(&item)).write(Call::of(state))
        },
    )
}

/// Stands in during a replay for a naked function (which pops its own arguments) or a trap (which replaces a push). It
/// checks the call against the recording, and repeats what the host did.
fn raw_call(call: &mut RawCall<Player>, symbol: Symbol) -> Result<(), HostError> {
    call.state().expect_host_call(Callback::Raw, symbol);
    call.state_mut().answer_raw_call(symbol)
}

/// Stands in during a replay for the policy that was set with `Store::on_fault_naked`. It checks the fault against the
/// recording, repeats what the host did, and returns the recorded recovery.
fn naked_policy(call: &mut RawCall<Player>, fault: &Fault) -> Recovery {
    call.state().expect_host_call(Callback::NakedPolicy, fault);
    call.state_mut().answer_host_call(|_| "error policy".into(), |_, answer| answer.recovery())
}

/// Callbacks for members that give the recorded answers.
struct RecordedMembers;

impl Members<Player> for RecordedMembers {
    fn get(&self, store: &Store<Player>, member: Variable) -> Result<Value, HostError> {
        let player = store.data();
        player.expect_callback(Callback::Getter, member);
        while let Some((action, mut items)) = player.take_query() {
            match action {
                Action::Get => expect_get(store, &mut items),
                _ => items.impossible(),
            }
        }
        let mut answer = player.answer();
        answer.host_error().map(|()| take_value(&mut answer))
    }

    fn set(
        &self,
        call: &mut RawCall<Player>,
        member: Variable,
        value: Value,
    ) -> Result<(), HostError> {
        call.state().expect_host_call(Callback::Setter, (member, value));
        call.state_mut().answer_raw_call(member.symbol())
    }
}

/// Returns accessors for a string member that give the recorded answers.
fn recorded_accessors(member: Symbol) -> Accessors<Player> {
    let set = move |player: &mut Player, _: NonNull<c_void>, element: usize, text: &[u8]| {
        player.expect_callback(Callback::TextSetter, (member, element, text));
        player.answer().host_error()
    };
    Accessors {
        get: Box::new(move |player, _, element, spare| {
            player.expect_callback(Callback::TextGetter, (member, element));
            let mut answer = player.answer();
            answer.host_error()?;
            answer.text()[..].clone_into(spare);
            Ok(spare)
        }),
        set: Box::new(set),
    }
}

/// Takes a symbol from the items of a recorded event.
fn take_symbol(items: &mut Items) -> Symbol {
    Symbol(items.symbol())
}

/// Takes an object's handle from the items of a recorded event.
fn take_object(items: &mut Items) -> Object {
    Object::from_bits(items.object())
}

/// Takes a variable from the items of a recorded event: a symbol, an element's index and an optional object.
fn take_variable(items: &mut Items) -> Variable {
    Variable::new(take_symbol(items), items.int(), items.optional(take_object))
}

/// Takes the value that ends an event. It is void if no item is left.
fn take_value(items: &mut Items) -> Value {
    if items.is_empty() {
        return Value::Void;
    }
    let item = items.item();
    items.possible(value_of(&item)).into()
}

/// Converts a recorded item to a value, or returns `None` if it is not one.
fn value_of(item: &OwnedItem) -> Option<ValueRef<'_>> {
    Some(match item {
        Item::Int(int) => ValueRef::Int(*int as i32),
        Item::Float(bits) => ValueRef::Float(f32::from_bits(*bits)),
        Item::Text(_, text) => ValueRef::Text(text),
        Item::Nothing => ValueRef::Object(None),
        Item::Object(bits) => ValueRef::Object(Some(Object::from_bits(*bits))),
        _ => return None,
    })
}
