//! Replays a [recording](super::record) of an Interstate '76 machine, by acting as its host.

use scriptlift_common::host::HostFunction;
use scriptlift_common::recording::{
    self, Items, Log, Player, Replay, ReplayOptions, ReplayReport, require,
};
use scriptlift_runtime::save::SaveError;
use scriptlift_runtime::{Module, StackTrace};

use super::record::{Callback, HostAction};
use super::{State, erased};
use crate::fault::Failure;
use crate::{Call, FaultKind, Instance, Program, Store, Watchdog};

/// Replays a recording on a new machine for `module`. Fails only if the machine cannot be created: a difference from
/// the recording is part of the report.
pub(crate) fn replay(
    module: &Module<Program>,
    log: Log,
    options: ReplayOptions,
) -> Result<ReplayReport, String> {
    let new = |player| State::new(module, player).map(Box::new);
    recording::replay(log, options, |_| None, new).map_err(|error| error.to_string())
}

impl Replay for State<Player> {
    type Action = HostAction;
    type Callback = Callback;

    fn player(&self) -> &Player {
        &self.data
    }

    fn restore_recorded_save(&mut self, save: &[u8]) -> Result<Vec<u64>, SaveError> {
        self.restore(save).map(|()| Vec::new())
    }

    fn set_fault_policy(&mut self) {
        self.on_fault.set(|player, fault| player.recover(fault));
    }

    fn trace_of_host_call(&self) -> StackTrace {
        self.stack_trace(self.core.frames(), self.action_position())
    }

    fn perform(&mut self, action: HostAction, items: &mut Items) {
        let is_in_host_call = self.core.is_running();
        let store = Store::of_mut(self);
        match action {
            HostAction::RunFrame if is_in_host_call => items.impossible(),
            HostAction::RunFrame => {
                let faults = self.run_frame(items.float());
                self.expect_outcome(self.describe_frame(&faults));
            }
            HostAction::RunTurn => {
                let outcome = self.run_extra_turn(Instance::from_index(items.int()));
                self.expect_outcome(outcome);
            }
            HostAction::SetCell => {
                let index: usize = items.int();
                let value: i32 = items.int();
                *items.possible(self.cells.get_mut(index)) = value;
            }
            HostAction::SetArgument if !is_in_host_call => items.impossible(),
            HostAction::SetArgument => {
                Call::of(self).set_argument(items.bits() as usize, items.int());
            }
            HostAction::Kill => {
                store.kill(Instance::from_index(items.int()));
            }
            HostAction::SetOptions => {
                store.set_watchdog(if items.flag() { Watchdog::Suspend } else { Watchdog::Fault });
                store.set_fault_ends_frame(items.flag());
                store.set_dec_adds(items.flag());
            }
            HostAction::SeedRand => store.seed_rand(items.int()),
            HostAction::Bind => {
                let name = items.text();
                let function =
                    RecordedFunction { parameters: items.int(), has_result: items.flag() };
                require(store.bind(name, function));
            }
            HostAction::RemoveOverride => require(store.remove_override(items.text())),
            HostAction::BindDefault => {
                self.host
                    .bind_default(erased(RecordedFunction { parameters: 0, has_result: true }));
            }
            HostAction::OnRand => store.on_rand(|player| {
                player.expect_callback(Callback::Rand, ());
                player.answer().int()
            }),
            HostAction::OnAction => store.on_action(|player, event| {
                player.expect_callback(Callback::Action, event);
                player.answer();
            }),
            HostAction::OnTurn => store.on_turn(|player, turn| {
                player.expect_callback(Callback::Turn, turn);
                player.answer();
            }),
        }
    }
}

/// A host function that has the recorded one's signature, and gives its answers.
struct RecordedFunction {
    parameters: u8,
    has_result: bool,
}

impl HostFunction<Call<Player>, ()> for RecordedFunction {
    fn signature(&self) -> (Vec<()>, Option<()>) {
        (vec![(); self.parameters.into()], self.has_result.then_some(()))
    }

    fn check<E>(&self, _: impl Fn(usize, ()) -> Result<(), E>) -> Result<(), E> {
        Ok(())
    }

    fn invoke(&self, call: &mut Call<Player>) -> Result<i32, Failure> {
        let state = call.state_mut();
        state.expect_host_call(Callback::HostCall, state.describe_host_call());
        state.answer_host_call(
            |state| state.callee_name().into(),
            |_, answer| answer.failure::<FaultKind, Failure>().map(|()| answer.int()),
        )
    }
}
