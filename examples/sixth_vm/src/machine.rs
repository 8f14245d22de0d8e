//! The state of a running script, and how the driver and native code reach it.

use std::sync::Arc;

use scriptlift::{ExitReason, Limits, Module};
use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::{Core, Mode, Pause, Slots, Vm, drive, enter};

use crate::interp::Interp;
use crate::program::Program;

pub const CELLS: usize = 8;
const SLOTS: usize = 16;

/// The variables. They lie right after the context, where native code finds them.
pub type Cells = [i32; CELLS];

/// Each value that has been printed, and the number of instructions run by then.
pub type Printed = Vec<(i32, u64)>;

/// How a turn ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Wait,
    Budget,
    End,
    Fault(&'static str),
}

impl Stop {
    pub fn fault(self) -> Option<&'static str> {
        if let Self::Fault(cause) = self { Some(cause) } else { None }
    }

    pub fn is_final(self) -> bool {
        !matches!(self, Self::Wait | Self::Budget)
    }
}

#[repr(C)]
pub struct Machine {
    pub core: Core<Cells>,
    pub printed: Printed,
    program: Arc<Program>,
    slots: Vec<i32>,
}

impl Machine {
    pub fn new(module: &Module<Program>) -> Self {
        let mut core = Core::new(module, Cells::default(), Limits::default(), Self::HELPERS);
        core.push(Frame::default());
        Self { core, printed: Vec::new(), program: module.program().clone(), slots: vec![0; SLOTS] }
    }

    /// Runs the script for at most `budget` instructions, in whichever engine has code for it.
    pub fn turn(&mut self, budget: Option<u64>) -> Stop {
        if self.core.frames().is_empty() {
            return Stop::End;
        }
        self.core.refuel_with(budget);
        enter(self, |machine| drive(machine, 0, true), |_| {}).err().unwrap_or(Stop::End)
    }

    fn print(&mut self, value: i32) -> Result<(), ExitReason> {
        self.printed.push((value, self.core.instructions()));
        Ok(())
    }
}

scriptlift_runtime::helpers! {
    Machine;
    step Print print(value: i32);
}

#[expect(unsafe_code, reason = "native code runs on this state")]
// SAFETY: the machine is `repr(C)` with its core first, and its slots never move or change in number.
unsafe impl Vm for Machine {
    type Registers = Cells;
    type Stop = Stop;

    fn core(&mut self) -> &mut Core<Cells> {
        &mut self.core
    }

    fn interpret(&mut self, mode: Mode) -> Pause<Stop> {
        let Self { core, printed, program, slots } = self;
        core.interpret(mode, Interp { program, slots, printed })
    }

    fn expose(&mut self) {
        self.core.set_slots(Slots::of(&mut self.slots));
    }

    fn after_exit(&mut self, reason: ExitReason) -> Option<Stop> {
        (reason == ExitReason::Yield).then_some(Stop::Wait)
    }
}
