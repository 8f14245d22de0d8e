//! Runs one turn under the watchdog, and past the faults that the host chooses to survive.
//!
//! The fuel is dealt out in portions that end where the watchdog has something to do, so no engine
//! knows of it.

use scriptlift_runtime::{Recovery, drive};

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

impl<H> State<H> {
    /// Runs the turn of the instance that is in the registers.
    #[inline]
    pub(super) fn run_watched(&mut self, native: bool, faults: &mut Vec<Fault>) -> InstanceState {
        let budget = self.core.limits().budget.unwrap_or(u64::MAX);
        let (mut dealt, mut last) = (0, 0);
        loop {
            // The last instruction is a portion of its own, since a fault has to name it.
            let mut end = budget.saturating_sub(1);
            if dealt == end {
                (end, last) = (budget, self.core.thread.top().position);
            } else if dealt < QUICK_TURN && !self.is_slow {
                end = end.min(QUICK_TURN);
            }
            self.core.thread.refuel(Some(end - dealt));
            dealt = end;

            let mut stop = drive(self, 0, native);
            while stop == Err(Stop::Fault) {
                if dealt == budget && self.has_run_off_without_fuel() {
                    return self.bark(last, faults);
                }
                if let Some(state) = self.recover(faults) {
                    return state;
                }
                stop = drive(self, 0, native);
            }
            match stop {
                Err(Stop::Yield) => return InstanceState::Ready,
                Err(Stop::OutOfFuel) if dealt == budget => return self.bark(last, faults),
                Err(Stop::OutOfFuel) => self.is_slow |= dealt == QUICK_TURN,
                _ => return InstanceState::Ended,
            }
        }
    }

    /// Whether the pending fault is a fetch for which there was no fuel anyway.
    fn has_run_off_without_fuel(&self) -> bool {
        let kind = self.failure.as_ref().map(|(failure, _)| failure.kind());
        kind == Some(FaultKind::Fetch) && self.core.thread.context.fuel == 0
    }

    /// Deals with the pending fault, and gives what becomes of the instance unless it goes on.
    #[cold]
    fn recover(&mut self, faults: &mut Vec<Fault>) -> Option<InstanceState> {
        let (failure, position) = self.failure.take()?;
        let fault = failure.traced(self.stack_trace(self.core.thread.frames(), position));
        let choice = self.on_fault.as_mut().map(|on_fault| on_fault(&mut self.data, &fault));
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
