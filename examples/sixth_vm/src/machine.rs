//! The state of a running script, and the interface through which the driver and native code use it.
//!
//! A *cell* is one of the script's variables, and a *slot* is one element of its stack. A *turn* runs the script until
//! it waits, faults, uses up its budget or ends.

use std::sync::Arc;

use scriptlift::{ExitReason, Limits, Module};
use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::{Budget, Core, Mode, Pause, Slots, Vm, drive, enter_outermost};

use crate::host::Host;
use crate::interp::Interp;
use crate::program::Program;

/// The number of variables that a script has.
pub const CELLS: usize = 8;

/// The script's variables. They are stored directly after the native context, so native code finds them at a fixed
/// offset.
pub type Cells = [i32; CELLS];

/// The reason why a turn has ended before the end of the script.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The script has run `wait`.
    Wait,
    /// The turn has used up its budget of instructions.
    Budget,
    /// The script has faulted, with this cause.
    Fault(&'static str),
}

/// One running copy of a Tally program. `core` must be the first field, since native code uses its address as the
/// machine's.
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

    /// Runs one turn of at most `budget` instructions, in any engine. Returns why the turn has stopped, or `None` if
    /// the script has ended. Do not call it again after that.
    pub fn turn(&mut self, budget: Option<u64>) -> Option<Stop> {
        let mut limits = Limits::default();
        limits.budget = budget;
        self.core.set_limits(limits);
        enter_outermost(self, Budget::Shared, |machine| drive(machine, 0, true), |_| {}).err()
    }

    /// Implements the `print` instruction for native code, which calls it as a helper.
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

    /// Finishes the work that a side exit has left to the VM. Returns a `Stop` if the exit ends the turn.
    fn after_exit(&mut self, reason: ExitReason) -> Option<Stop> {
        if reason == ExitReason::Override {
            self.host.call_override(&mut self.core);
        }
        (reason == ExitReason::Yield).then_some(Stop::Wait)
    }
}
