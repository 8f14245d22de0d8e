//! Notices a run that leaves native code every few instructions.
//!
//! Such a run is several times slower than the interpreter alone. Its exits cannot be charged to the
//! budget, since only some engines have them, so it is finished in the interpreter instead.

use scriptlift_runtime::{Pause, drive};

use super::State;
use crate::fault::Failure;

/// The exits after which a run is judged.
const WINDOW: u32 = 1 << 20;
/// The instructions for each exit below which native code gains nothing.
const BREAK_EVEN: u64 = 32;

/// The exits from native code since some moment.
#[derive(Default)]
pub(super) struct Churn {
    pub(super) exits: u32,
    /// The machine's count of instructions at that moment.
    instructions: u64,
    /// The count at which the budget of that moment's run ends. It tells one run from another.
    deadline: u64,
}

impl<H> State<H> {
    /// Lets native code take over from the interpreter, unless the run keeps leaving it.
    #[inline]
    pub(super) fn hand_over(&mut self) -> Pause<Failure> {
        if self.churn.exits < WINDOW { Pause::Handover } else { self.judge_churn() }
    }

    #[cold]
    fn judge_churn(&mut self) -> Pause<Failure> {
        let thread = &self.core;
        let instructions = thread.instructions();
        let deadline = instructions.wrapping_add_signed(thread.fuel());
        let window = std::mem::replace(&mut self.churn, Churn { exits: 0, instructions, deadline });
        let is_churning = window.deadline == deadline
            && instructions - window.instructions < u64::from(window.exits) * BREAK_EVEN;
        if !is_churning {
            return Pause::Handover;
        }
        match drive(self, self.floor, false) {
            Ok(()) => Pause::Returned,
            Err(failure) => Pause::Stopped(failure),
        }
    }
}
