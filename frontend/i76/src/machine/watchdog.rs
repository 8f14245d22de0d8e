//! Runs one turn under the watchdog, and past the faults that the host chooses to survive.
//!
//! The fuel is dealt out in portions that end where the watchdog has something to do, so no engine
//! knows of it.

use scriptlift_runtime::{Limit, Recovery, StackTrace, drive, in_host_float_mode};

use super::{InstanceState, State, Stop};
use crate::fault::Failure;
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
            stop => self.run_on(stop, portions, native, faults),
        }
    }

    /// Goes on with a turn whose first portion has not ended in a `YIELD`.
    #[inline(never)]
    fn run_on(
        &mut self,
        mut stop: Result<(), Stop>,
        Portions { budget, first: mut dealt }: Portions,
        native: bool,
        faults: &mut Vec<Fault>,
    ) -> InstanceState {
        let mut last = self.core.top().position;
        loop {
            match stop {
                Err(Stop::Yield) => return InstanceState::Ready,
                Ok(()) | Err(Stop::Finish) => return InstanceState::Ended,
                Err(Stop::OutOfFuel) if dealt == budget => return self.bark(last, faults),
                Err(Stop::OutOfFuel) => {
                    self.is_slow |= dealt == QUICK_TURN;
                    let end = portion_end(dealt, budget, self.is_slow);
                    self.core.refuel_with(Some(end - dealt));
                    (dealt, last) = (end, self.core.top().position);
                }
                Err(Stop::Fault) if dealt == budget && self.has_run_off_without_fuel() => {
                    return self.bark(last, faults);
                }
                Err(Stop::Fault) => {
                    if let Some(state) = self.recover(faults) {
                        return state;
                    }
                }
            }
            stop = drive(self, 0, native);
        }
    }

    /// Whether the pending fault is a fetch for which there was no fuel anyway.
    fn has_run_off_without_fuel(&self) -> bool {
        let kind = self.failure.as_ref().map(|(failure, _)| failure.kind());
        kind == Some(FaultKind::Fetch) && self.core.fuel() == 0
    }

    /// Deals with the pending fault, and gives what becomes of the instance unless it goes on.
    #[cold]
    fn recover(&mut self, faults: &mut Vec<Fault>) -> Option<InstanceState> {
        let (failure, position) = self.failure.take()?;
        let fault = self.fault_at(failure, position);
        let choice = self
            .on_fault
            .as_mut()
            .map(|on_fault| in_host_float_mode(|| on_fault(&mut self.data, &fault)));
        match (choice, fault.kind()) {
            (Some(Recovery::Return), _) => Some(InstanceState::Ended),
            (Some(Recovery::Continue), FaultKind::Budget) => Some(InstanceState::Interrupted),
            // An action's frame has moved on, and its queue is empty.
            (Some(Recovery::Continue), FaultKind::Divide | FaultKind::Abort | FaultKind::Host) => {
                None
            }
            _ => {
                faults.push(fault);
                Some(InstanceState::Faulted)
            }
        }
    }

    /// The fault of the running instance at `position`. Once the frame's work is past its limit, that is
    /// the fault, so that instances which go on after faults cannot hold the frame up.
    fn fault_at(&mut self, failure: Failure, position: u32) -> Fault {
        let trace = self.stack_trace(self.core.frames(), position);
        if self.core.work().is_exhausted() {
            return self.work_fault(trace);
        }
        self.core.work().charge_fault(&trace);
        let fault = failure.traced(trace);
        match self.explain(fault.kind(), position) {
            Some(cause) => fault.explained(cause),
            None => fault,
        }
    }

    /// The fault for a frame that has done more work than the limit allows.
    #[cold]
    pub(super) fn work_fault(&self, trace: StackTrace) -> Fault {
        Fault::new(FaultKind::Budget, trace, None)
            .explained(Limit::Work.reached(self.core.limits()))
    }

    /// Ends a turn whose last allowed instruction was at `position`.
    #[cold]
    fn bark(&mut self, position: u32, faults: &mut Vec<Fault>) -> InstanceState {
        if self.watchdog == Watchdog::Suspend {
            return InstanceState::Interrupted;
        }
        self.fail(FaultKind::Budget, position);
        self.recover(faults).unwrap_or(InstanceState::Interrupted)
    }
}
