//! Replays a [recording](super::record) of a PxdScript machine, by acting as its host.

use scriptlift_common::host::{Answer, HostFunction};
use scriptlift_common::recording::{
    self, Item, Items, Log, Player, Replay, ReplayOptions, ReplayReport, require,
};
use scriptlift_runtime::save::SaveError;
use scriptlift_runtime::{HostError, Module, StackTrace, Text};

use super::State;
use super::record::{Action, Callback, TRIGGERS, TYPES};
use crate::fault::Failure;
use crate::ops::Field;
use crate::signature::{Raw, Type};
use crate::{Call, FaultKind, Function, Instance, Program, Store, Target, ToFunction, Value};

/// Replays a recording on a new machine for `module`. It never fails: a difference from the recording is part of the
/// report.
pub(crate) fn replay(
    module: &Module<Program>,
    log: Log,
    options: ReplayOptions,
) -> Result<ReplayReport, String> {
    let program = module.program().clone();
    let name = move |body| Some(Text::from(&program.bodies.get(body as usize)?.name[..]));
    recording::replay(log, options, name, |player| Ok(Box::new(State::new(module, player))))
}

impl Replay for State<Player> {
    type Action = Action;
    type Callback = Callback;

    fn player(&self) -> &Player {
        &self.data
    }

    fn restore_recorded_save(&mut self, save: &[u8]) -> Result<Vec<u64>, SaveError> {
        self.restore(save)?;
        Ok(self
            .live_instance_data()
            .map(|instance_data| instance_data.instance.to_bits())
            .collect())
    }

    fn set_fault_policy(&mut self) {
        self.on_fault.set(|player, fault| player.recover(fault));
    }

    fn trace_of_host_call(&self) -> StackTrace {
        self.stack_trace(self.site.position)
    }

    fn perform(&mut self, action: Action, items: &mut Items) {
        let store = Store::of_mut(self);
        match action {
            Action::RunFrame | Action::Reset if store.state().core.is_running() => {
                items.impossible()
            }
            Action::RunFrame => {
                let faults = self.run_frame(items.bits());
                self.expect_outcome(self.describe_frame(&faults));
            }
            Action::Call => self.replay_call(items),
            Action::Fire => {
                let present = self.instances.len();
                let count = require(self.fire(items.choice(&TRIGGERS), &items.text()));
                self.data.expect_result((count, self.describe_instances_from(present)));
            }
            Action::Kill => {
                let was_alive = store.kill(Instance::from_bits(items.object()));
                require(was_alive.then_some(()).ok_or("the instance has ended"));
            }
            Action::Reset => self.instances.clear(),
            Action::SetTurnLength => store.set_turn_length(items.optional(Items::bits)),
            Action::Bind => require(store.bind(items.text(), RecordedFunction::take(items))),
            Action::RemoveOverride => require(store.remove_override(items.text())),
            Action::BindDefault => store.bind_default(RecordedFunction::take(items)),
            Action::OnSetInt => store.on_setint_borrowed(setint),
            Action::OnTurn => store.on_turn(|player, turn| {
                player.expect_callback(Callback::Turn, turn);
                player.answer();
            }),
        }
    }
}

impl State<Player> {
    /// Repeats the host's recorded call of a script function, and compares its outcome with the recording. `items` has
    /// the function, the type that the host wanted as its result, and the arguments.
    fn replay_call(&mut self, items: &mut Items) {
        let Function(function) = require(Function(items.symbol()).to_function(&self.program));
        let wanted = items.optional(|items| items.choice(&TYPES));
        let arguments = items.rest(|items| match items.item() {
            Item::Int(int) => Value::Int(int as i32),
            Item::Text(_, text) => Value::Text(text[..].into()),
            _ => items.impossible(),
        });
        if arguments.len() != self.program.bodies[function as usize].inputs() as usize {
            items.impossible();
        }
        let result = self.call(function, &arguments);
        self.expect_outcome(self.describe_result(&result, wanted));
    }
}

/// Checks a `setint` against the recording, and gives the recorded answer. The instruction sets the property with this
/// `number` to `value`.
fn setint(
    call: &mut Call<Player>,
    target: Target,
    name: &[u8],
    number: i32,
    value: i32,
) -> Result<(), HostError> {
    let state = call.state_mut();
    state.expect_host_call(Callback::SetInt, state.describe_setint(target, name, number, value));
    let answer = state.answer_host_call(
        |_| target.opcode().mnemonic().into(),
        |_, answer| answer.failure::<FaultKind, Failure>(),
    );
    answer.map_err(|failure| failure.cause().cloned().unwrap_or(HostError::new("it has failed")))
}

/// A host function that has the recorded one's signature, and gives its answers.
struct RecordedFunction {
    result: Option<Type>,
    parameters: Vec<Type>,
}

impl RecordedFunction {
    /// Takes a host function's signature from a recorded event's values: its result's type, and then its parameters'.
    fn take(items: &mut Items) -> Self {
        let take_type = |items: &mut Items| items.choice(&TYPES);
        Self { result: items.optional(take_type), parameters: items.rest(take_type) }
    }
}

impl HostFunction<Call<Player>, ()> for RecordedFunction {
    fn signature(&self) -> (Vec<Type>, Option<Type>) {
        (self.parameters.clone(), self.result)
    }

    fn check<E>(&self, _: impl Fn(usize, Type) -> Result<(), E>) -> Result<(), E> {
        Ok(())
    }

    fn invoke(&self, call: &mut Call<Player>) -> Result<Raw, Failure> {
        let state = call.state_mut();
        state.expect_host_call(Callback::HostCall, state.describe_host_call(&self.parameters));
        state.answer_host_call(
            |state| state.callee_name().into(),
            |state, answer| {
                answer.failure::<FaultKind, Failure>()?;
                let call = Call::of(state);
                match self.result {
                    None => ().write(call),
                    Some(Type(Field::Int)) => answer.int::<i32>().write(call),
                    Some(Type(Field::Text)) => Text::from(&answer.text()[..]).write(call),
                }
            },
        )
    }
}
