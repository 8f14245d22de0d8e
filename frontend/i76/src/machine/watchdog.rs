//! Runs one turn under the watchdog, and past the faults that the host chooses to survive.
//!
//! The fuel is dealt out in portions that end where the watchdog has something to do, so no engine
//! knows of it.

use scriptlift_runtime::{Limit, Recover, Recovered, Recovery, StackTrace, drive, run_past_faults};

use super::{InstanceState, State, Stop};
use crate::{Fault, FaultKind};

/// The instructions that the original allows in a turn.
pub(super) const BUDGET: u64 = 1000;
/// The instructions after which one more makes a turn slow.
const QUICK_TURN: u64 = 801;

/// What happens when a turn uses up its [`budget`](scriptlift_runtime::Limits).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Watchdog {
    /// It faults. The original exits the game.
    #[default]
    Fault,
    /// It ends, and the instance goes on in the next frame.
    Suspend,
}

/// The end of the portion of fuel that follows `dealt` instructions of a turn.
#[inline]
fn portion_end(dealt: u64, budget: u64, is_slow: bool) -> u64 {
    match budget.saturating_sub(1) {
        // The last instruction is a portion of its own, since a fault has to name it.
        all_but_last if dealt == all_but_last => budget,
        all_but_last if dealt < QUICK_TURN && !is_slow => all_but_last.min(QUICK_TURN),
        all_but_last => all_but_last,
    }
}

/// How the turns of one frame are watched.
#[derive(Clone, Copy)]
pub(super) struct Portions {
    budget: u64,
    first: u64,
}

impl<H> State<H> {
    pub(super) fn portions(&self) -> Portions {
        let budget = self.core.limits().budget.unwrap_or(u64::MAX).min(i64::MAX as u64);
        Portions {
            budget,
            first: if budget > 1 { portion_end(0, budget, self.is_slow) } else { 0 },
        }
    }

    /// Runs the turn of the instance that is in the registers.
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
            stop => self.run_on(stop.err(), portions, native, faults),
        }
    }

    /// Goes on with a turn whose first portion has not ended in a `YIELD`.
    #[inline(never)]
    fn run_on(
        &mut self,
        mut stop: Option<Stop>,
        Portions { budget, first: mut dealt }: Portions,
        native: bool,
        faults: &mut Vec<Fault>,
    ) -> InstanceState {
        let mut last = self.core.top().position;
        loop {
            self.is_last_portion = dealt == budget;
            match stop {
                None | Some(Stop::Finish) => return InstanceState::Ended,
                Some(Stop::Yield) => return InstanceState::Ready,
                Some(Stop::Interrupted) => return InstanceState::Interrupted,
                Some(Stop::OutOfFuel) if dealt < budget => {
                    self.is_slow |= dealt == QUICK_TURN;
                    let end = portion_end(dealt, budget, self.is_slow);
                    self.core.refuel_with(Some(end - dealt));
                    (dealt, last) = (end, self.core.top().position);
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

    /// The fault for a frame that has done more work than the limit allows.
    #[cold]
    pub(super) fn work_fault(&self, trace: StackTrace) -> Fault {
        Fault::new(FaultKind::Budget, trace, None)
            .explained(Limit::Work.reached(self.core.limits()))
    }
}

impl<H> Recover for State<H> {
    type FaultKind = FaultKind;

    /// Once the frame's work is past its limit, that is the fault, so that instances which go on after faults
    /// cannot hold the frame up.
    fn fault_of(&mut self, stop: Stop) -> Result<Fault, Stop> {
        let (failure, position) = self.host.take_failure().ok_or(stop)?;
        // There was no fuel for that fetch anyway.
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
            // An action's frame has moved on, and its queue is empty.
            FaultKind::Divide | FaultKind::Abort | FaultKind::Host => Recovered::Resume,
            _ => Recovered::Fail,
        }
    }
}
