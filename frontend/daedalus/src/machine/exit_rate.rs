//! Detects a run that takes a side exit every few instructions, and finishes it in the interpreter.
//!
//! Such a run is several times slower than with the interpreter alone. Its side exits cannot be charged to the budget,
//! since only some engines have them.

use scriptlift_runtime::{Pause, drive};

use super::State;
use crate::fault::Failure;

/// The number of side exits after which their rate is checked.
const WINDOW: u32 = 1 << 20;
/// The number of instructions per side exit below which native code is no faster than the interpreter.
const BREAK_EVEN: u64 = 32;

/// The side exits that have been taken since the start of a measuring window.
#[derive(Default)]
pub(super) struct ExitWindow {
    pub(super) exits: u32,
    /// The machine's instruction count at the start of the window.
    instructions: u64,
    /// The instruction count at which the budget ends for the run in which the window started. It identifies that run.
    deadline: u64,
}

impl<H> State<H> {
    /// Hands control from the interpreter back to the runtime's driver, the loop that chooses between the interpreter
    /// and native code, unless the run takes side exits too often.
    #[inline]
    pub(super) fn hand_over(&mut self) -> Pause<Failure> {
        if self.exit_window.exits < WINDOW { Pause::Handover } else { self.check_exit_rate() }
    }

    /// Starts a new window in which side exits are counted. If the last window was all in this run and had too many
    /// side exits for its instructions, interprets the rest of the run.
    #[cold]
    fn check_exit_rate(&mut self) -> Pause<Failure> {
        let execution = &self.core;
        let instructions = execution.instructions();
        let deadline = instructions.wrapping_add_signed(execution.fuel());
        let window = std::mem::replace(
            &mut self.exit_window,
            ExitWindow { exits: 0, instructions, deadline },
        );
        let exits_too_often = window.deadline == deadline
            && instructions - window.instructions < u64::from(window.exits) * BREAK_EVEN;
        if !exits_too_often {
            return Pause::Handover;
        }
        match drive(self, self.floor, false) {
            Ok(()) => Pause::Returned,
            Err(failure) => Pause::Stopped(failure),
        }
    }
}
