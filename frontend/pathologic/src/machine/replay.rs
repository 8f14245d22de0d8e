//! Replays a [recording](super::record) of a Pathologic machine, by acting as its host.

use hashbrown::HashMap;
use scriptlift_common::LoadLimits;
use scriptlift_common::recording::{
    self, Header, Item, Items, Log, LogError, Player, Replay, ReplayOptions, ReplayReport,
    TextKind, require,
};
use scriptlift_runtime::save::SaveError;
use scriptlift_runtime::{Binding, BoundFunction, Module, StackTrace};

use super::record::{Action, Callback, NUMBERINGS};
use super::{HostFn, State};
use crate::fault::Failure;
use crate::{
    Call, Declaration, FaultKind, Instance, Native, Object, Program, Progress, Store, Value,
    WideText,
};

/// Loads a file as it was loaded for a recording. The header says which build of the game's opcode numbers it has, and
/// what the host had declared about each of its functions.
pub(crate) fn recorded_program(
    header: &Header,
    file: &[u8],
    limits: LoadLimits,
) -> Result<Program, String> {
    let damaged = || LogError::Impossible(0).to_string();
    let (numbering, declarations) = header.options.split_first().ok_or_else(damaged)?;
    let numbering = numbering.first().and_then(|&number| NUMBERINGS.get(usize::from(number)));
    let mut by_native = HashMap::new();
    for option in declarations {
        let (declaration, native) = Declaration::from_bytes(option).ok_or_else(damaged)?;
        by_native.insert(native, declaration);
    }
    let program = Program::load_as(file, *numbering.ok_or_else(damaged)?, limits)
        .map_err(|error| error.to_string())?;
    Ok(program.declare(|native| {
        by_native.get(native.to_string().as_bytes()).copied().unwrap_or_default()
    }))
}

/// Replays a recording on a new machine for `module`. It never fails: a difference from the recording is part of the
/// report.
pub(crate) fn replay(
    module: &Module<Program>,
    log: Log,
    options: ReplayOptions,
) -> Result<ReplayReport, String> {
    recording::replay(log, options, |_| None, |player| Ok(Box::new(State::new(module, player))))
}

impl Replay for State<Player> {
    type Action = Action;
    type Callback = Callback;

    fn player(&self) -> &Player {
        &self.data
    }

    fn restore_recorded_save(&mut self, save: &[u8]) -> Result<Vec<u64>, SaveError> {
        self.restore(save, &mut |_, id| Object::new(id))?;
        Ok(Store::of(self).instances().map(Instance::to_bits).collect())
    }

    fn set_fault_policy(&mut self) {
        self.on_fault.set(|player, fault| player.recover(fault));
    }

    fn trace_of_host_call(&self) -> StackTrace {
        self.stack_trace(self.instances.selected_index())
    }

    fn perform(&mut self, action: Action, items: &mut Items) {
        let store = Store::of_mut(self);
        match action {
            Action::Run => {
                let outcome = store.run(take_instance(items), items.float());
                self.expect_outcome(outcome);
            }
            Action::SendEvent => {
                let instance = take_instance(items);
                let event = items.int();
                let outcome = store.send_event(instance, event, &items.rest(take_value)[..]);
                self.expect_outcome(outcome);
            }
            Action::Spawn => {
                let instance = require(store.spawn());
                self.data.expect_result(instance);
            }
            Action::Remove => {
                let index = require(self.find(take_instance(items)));
                self.remove(index);
            }
            Action::Cancel => {
                let instance = take_instance(items);
                let count = store.cancel(instance, |_| !items.is_empty() && items.flag());
                self.data.expect_result(count);
            }
            Action::Global => {
                let value = require(store.global(take_instance(items), items.text()));
                self.data.expect_result(value);
            }
            Action::SetGlobal => {
                require(store.set_global(take_instance(items), items.text(), take_value(items)));
            }
            Action::SetArgument => {
                let operand = items.int();
                if !self.core.is_running() || operand >= self.operand_count() {
                    items.impossible();
                }
                self.set_operand(operand, &take_value(items));
            }
            Action::Bind => {
                let name = items.text()[..].into();
                let native = Native { name, arguments: items.int(), is_method: items.flag() };
                let &index = items.possible(self.program.native_indices.get(&native));
                self.host.bind(index, Some(recorded_function(0, None)));
            }
            Action::AddMethod => {
                self.methods.insert((WideText::from_bytes(&items.text()), items.int()));
            }
            Action::Override => {
                let name = items.text();
                let function = self.program.functions().position(|own| own.as_bytes() == &name[..]);
                let function = items.possible(function) as u32;
                let host_function =
                    items.optional(|items| recorded_function(items.int(), Some(function)));
                self.host.set_override(&mut self.core, function, host_function);
            }
            Action::BindDefault => self.host.bind_default(recorded_function(0, None)),
            Action::OnHasMethod => self.has_method = Binding::new(Box::new(has_method)),
        }
    }
}

/// Returns a host function that gives the recorded answers. `overrides` is the script function that it replaces, or
/// `None` for any native. Only an override needs the number of its `parameters`.
fn recorded_function(parameters: u32, overrides: Option<u32>) -> BoundFunction<HostFn<Player>> {
    let function = move |call: &mut Call<Player>| {
        let state = call.state_mut();
        state.expect_host_call(Callback::HostCall, state.describe_host_call(overrides));
        let result = state.answer_host_call(
            |state| state.callee_name(overrides).into(),
            |state, answer| {
                // Asking for the machine is what breaks a leaf's promise.
                if answer.flag() {
                    state.core.check_not_in_leaf();
                }
                answer.failure::<FaultKind, Failure>()?;
                Ok(answer.optional(Items::bits).map_or(Progress::Done, Progress::Wait))
            },
        );
        state.store_host_result(result)
    };
    BoundFunction { parameters, has_result: false, function: Box::new(function) }
}

/// Gives the recorded answer to a script's query for a method.
fn has_method(
    call: &mut Call<Player>,
    object: Object,
    name: &WideText,
    count: i32,
) -> Result<bool, Failure> {
    let state = call.state_mut();
    state.expect_host_call(Callback::HasMethod, (Item::Id(object.id()), name, count));
    state.answer_host_call(
        |_| "FuncExist".into(),
        |_, answer| answer.failure::<FaultKind, Failure>().map(|()| answer.flag()),
    )
}

/// Takes an instance's handle from a recorded event's values.
fn take_instance(items: &mut Items) -> Instance {
    Instance::from_bits(items.object())
}

/// Takes a script value from a recorded event's values. A bool is recorded as the word `true` or `false`. Anything that
/// is not a value ends the replay.
fn take_value(items: &mut Items) -> Value {
    match items.item() {
        Item::Text(TextKind::Word, word) => Value::Bool(&word[..] == b"true"),
        Item::Int(int) => Value::Int(int as i32),
        Item::Float(bits) => Value::Float(f32::from_bits(bits)),
        Item::Text(TextKind::Wide, bytes) => Value::String(WideText::from_bytes(&bytes)),
        Item::Id(id) => Value::Object(Object::new(id)),
        Item::Vector(bits) => Value::Vector(bits.map(f32::from_bits)),
        _ => items.impossible(),
    }
}
