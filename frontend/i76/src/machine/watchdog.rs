//! Runs one turn under the watchdog, and recovers from the faults after which the host's error policy lets it go on.
//!
//! A turn's fuel is given out in *portions*. Each ends where the watchdog has something to do, so no engine needs to
//! know about the watchdog.

use scriptlift_runtime::{Limit, Recover, Recovered, Recovery, StackTrace, drive, run_past_faults};

use super::{InstanceState, State, Stop};
use crate::{Fault, FaultKind};

/// The number of instructions that the original game allows in a turn.
pub(super) const BUDGET: u64 = 1000;
/// The maximum number of instructions in a turn that is not [slow](crate::Store::is_slow).
const QUICK_TURN: u64 = 801;

/// What happens when a turn uses up its [`budget`](scriptlift_runtime::Limits).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Watchdog {
    /// The instance faults. The original game exits in this case.
    #[default]
    Fault,
    /// The turn ends, and the instance goes on in the next frame.
    Suspend,
}

/// Returns the instruction count at which the running instance must next stop for the watchdog, once it has been
/// allowed `granted` instructions of its `budget`. It stops after [`QUICK_TURN`] instructions unless the machine
/// `is_slow` already, then before its last instruction, and then at the budget.
#[inline]
fn portion_end(granted: u64, budget: u64, is_slow: bool) -> u64 {
    match budget.saturating_sub(1) {
        // The last instruction is a portion of its own, since a fault has to name it.
        all_but_last if granted == all_but_last => budget,
        all_but_last if granted < QUICK_TURN && !is_slow => all_but_last.min(QUICK_TURN),
        all_but_last => all_but_last,
    }
}

/// The number of instructions that an instance may run before it must yield, and how many of them it runs before the
/// watchdog first checks on it.
#[derive(Clone, Copy)]
pub(super) struct Portions {
    budget: u64,
    first: u64,
}

impl<H> State<H> {
    /// Returns the instruction budget for running one instance, and how much of it is given out first. The budget is
    /// given out in portions, so that the engines stop wherever the watchdog has something to check.
    pub(super) fn portions(&self) -> Portions {
        let budget = self.core.limits().budget.unwrap_or(u64::MAX).min(i64::MAX as u64);
        Portions {
            budget,
            first: if budget > 1 { portion_end(0, budget, self.is_slow) } else { 0 },
        }
    }

    /// Runs the current instance until it yields, stops or uses up the instruction budget in `portions`, and returns
    /// its new state. `native` says whether native code may be used. A fault that stops the instance is added to
    /// `faults`.
    #[inline]
    pub(super) fn run_watched(
        &mut self,
        portions: Portions,
        native: bool,
        faults: &mut Vec<Fault>,
    ) -> InstanceState {
        self.core.refuel_with(Some(portions.first));
        match drive(self, 0, native) {
            Err(Stop::Yield) => InstanceState::Ready,
            stop => self.continue_turn(stop.err(), portions, native, faults),
        }
    }

    /// Goes on running an instance that has not yielded within the first portion of its instruction budget, and returns
    /// its new state. `stop` says why it has stopped, and is `None` if it has returned. This gives out the rest of the
    /// budget, and applies the watchdog and the error policy. `native` says whether native code may be used. A fault
    /// that stops the instance is added to `faults`.
    #[inline(never)]
    fn continue_turn(
        &mut self,
        mut stop: Option<Stop>,
        Portions { budget, first: mut granted }: Portions,
        native: bool,
        faults: &mut Vec<Fault>,
    ) -> InstanceState {
        let mut last = self.core.top().position;
        loop {
            self.is_last_portion = granted == budget;
            match stop {
                None | Some(Stop::Finish) => return InstanceState::Ended,
                Some(Stop::Yield) => return InstanceState::Ready,
                Some(Stop::Interrupted) => return InstanceState::Interrupted,
                Some(Stop::OutOfFuel) if granted < budget => {
                    self.is_slow |= granted == QUICK_TURN;
                    let end = portion_end(granted, budget, self.is_slow);
                    self.core.refuel_with(Some(end - granted));
                    granted = end;
                    last = self.core.top().position;
                    stop = drive(self, 0, native).err();
                }
                Some(Stop::OutOfFuel) if self.watchdog == Watchdog::Suspend => {
                    return InstanceState::Interrupted;
                }
                Some(Stop::OutOfFuel) => stop = Some(self.fail(FaultKind::Budget, last)),
                Some(Stop::Fault) => match run_past_faults(self, Stop::Fault, 0, native) {
                    Ok(next) => stop = next,
                    Err(fault) => {
                        faults.push(fault);
                        return InstanceState::Faulted;
                    }
                },
            }
        }
    }

    /// Builds the fault for a frame that has exceeded the limit on work, which bounds the total cost of all instances
    /// in one frame.
    #[cold]
    pub(super) fn work_fault(&self, trace: StackTrace) -> Fault {
        Fault::new(FaultKind::Budget, trace, None)
            .explained(Limit::Work.reached(self.core.limits()))
    }
}

impl<H> Recover for State<H> {
    type FaultKind = FaultKind;

    /// Builds the fault from the host table's failure, or returns a stop if there is no fault. Once the frame's work
    /// exceeds its limit, that becomes the fault, so that instances which continue after faults cannot hold the frame
    /// up.
    fn fault_of(&mut self, stop: Stop) -> Result<Fault, Stop> {
        let (failure, position) = self.host.take_failure().ok_or(stop)?;
        // The budget ran out before the failed fetch, so that takes precedence.
        if failure.kind() == FaultKind::Fetch && self.is_last_portion && self.core.fuel() == 0 {
            return Err(Stop::OutOfFuel);
        }
        let trace = self.stack_trace(self.core.frames(), position);
        if self.core.work().is_exhausted() {
            return Ok(self.work_fault(trace));
        }
        self.core.work().charge_fault(&trace);
        let fault = failure.traced(trace);
        Ok(match self.explain(fault.kind(), position) {
            Some(cause) => fault.explained(cause),
            None => fault,
        })
    }

    fn choose_recovery(&mut self, fault: &mut Fault) -> Recovery {
        self.recorder.ask(&mut self.on_fault, &mut self.data, fault)
    }

    fn force_return(&mut self) -> Recovered<Stop> {
        Recovered::Stop(Stop::Finish)
    }

    fn step_over(&mut self, fault: &Fault) -> Recovered<Stop> {
        match fault.kind() {
            FaultKind::Budget => Recovered::Stop(Stop::Interrupted),
            // After a failed action, the frame is already at the next instruction and the queue is empty.
            FaultKind::Divide | FaultKind::Abort | FaultKind::Host => Recovered::Resume,
            _ => Recovered::Fail,
        }
    }
}
