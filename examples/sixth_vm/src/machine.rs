//! The state of a running script, and how the driver and native code reach it.

use std::sync::Arc;

use scriptlift::{ExitReason, Limits, Module};
use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::{Budget, Core, Mode, Pause, Slots, Vm, drive, enter_outermost};

use crate::host::Host;
use crate::interp::Interp;
use crate::program::Program;

pub const CELLS: usize = 8;

/// The variables. They lie right after the context, where native code finds them.
pub type Cells = [i32; CELLS];

/// How a turn ends, unless the script does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Wait,
    Budget,
    Fault(&'static str),
}

#[repr(C)]
pub struct Machine {
    pub core: Core<Cells>,
    pub host: Host,
    program: Arc<Program>,
    slots: Box<[i32]>,
}

impl Machine {
    pub fn new(module: &Module<Program>) -> Self {
        let mut core = Core::new(module, Cells::default(), Limits::default(), Self::HELPERS);
        let mut slots: Box<[_]> = [0; 16].into();
        core.set_slots(Slots::of(&mut slots));
        core.push(Frame::default());
        Self { core, host: Host::new(), program: module.program().clone(), slots }
    }

    /// Runs a script that has not ended for at most `budget` instructions, in any engine.
    pub fn turn(&mut self, budget: Option<u64>) -> Option<Stop> {
        let mut limits = Limits::default();
        limits.budget = budget;
        self.core.set_limits(limits);
        enter_outermost(self, Budget::Shared, |machine| drive(machine, 0, true), |_| {}).err()
    }

    fn print(&mut self, value: i32) -> Result<(), ExitReason> {
        self.host.print(&self.core, value);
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
        let Self { core, host, program, slots } = self;
        core.interpret(mode, Interp { program, slots, host })
    }

    fn after_exit(&mut self, reason: ExitReason) -> Option<Stop> {
        if reason == ExitReason::Override {
            self.host.call_override(&mut self.core);
        }
        (reason == ExitReason::Yield).then_some(Stop::Wait)
    }
}
