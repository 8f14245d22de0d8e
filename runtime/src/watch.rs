//! *Watches*: hooks by which the driver tells an interpreter when to hand control back.
//!
//! A *handover* is the interpreter returning to the driver because its watch asked for that. A *transfer* is a call, a
//! return or a backward jump.

use crate::unit::EntryIndex;
use crate::{ExecutionState, Limits, LoadedUnit};

/// A VM's interpreter, with the program and the state that it works on.
pub trait Interpreter {
    /// The VM's own registers.
    type Registers;
    /// An event that ends interpretation and that the VM must handle, such as a fault or a host call.
    type Stop;

    /// Runs the top frame of `execution`, and what it calls, until `watch` asks for a handover, the depth falls to
    /// `floor`, or something stops the script. On return, the frames, the slots and the fuel are all in memory.
    fn run(
        self,
        execution: &mut ExecutionState<Self::Registers>,
        limits: &Limits,
        floor: u32,
        watch: impl Watch,
    ) -> Pause<Self::Stop>;
}

/// The reason why an interpreter has returned to its caller.
#[derive(Debug, PartialEq, Eq)]
pub enum Pause<S> {
    /// The [`Watch`] has asked to hand control to the [driver](crate::drive), which may switch to native code.
    Handover,
    /// The frame above the floor has returned.
    Returned,
    /// The script has stopped for an event that the VM must handle.
    Stopped(S),
}

/// Hooks that decide where an interpreter hands control to the [driver](crate::drive), which may then switch to native
/// code. Each implementation gets its own copy of the interpreter's loop, so a machine without native code pays nothing
/// for them.
pub trait Watch {
    /// Observes that the instruction at a position is being started.
    #[inline]
    fn on_start(&mut self, _position: u32) {}

    /// Returns whether to hand over after a call, a return or a backward jump. The argument is the function that now
    /// runs.
    #[inline]
    fn on_transfer(&mut self, _function: u32) -> bool {
        false
    }

    /// Returns whether to hand over after an instruction. The argument is the next position.
    #[inline]
    fn on_step(&self, _position: u32) -> bool {
        false
    }
}

/// The settings that the [driver](crate::drive) chooses for one stretch of interpretation. A VM passes them on to
/// [`crate::Core::interpret`].
#[derive(Clone, Copy, Debug)]
pub struct Mode {
    pub(crate) floor: u32,
    /// Whether native code may take over.
    pub(crate) tiered: bool,
}

impl Mode {
    /// Returns the call depth at which the run is over, because the function that the host called has returned.
    pub fn floor(self) -> u32 {
        self.floor
    }
}

/// A [`Watch`] that never interrupts the interpreter.
pub(crate) struct Never;

impl Watch for Never {}

/// A [`Watch`] that decrements a function's countdown at each call, return and backward jump. It interrupts the
/// interpreter if the countdown was already 0, which means that the function is hot or has native code.
pub(crate) struct CountHotness<'a>(pub(crate) &'a mut [u32]);

impl Watch for CountHotness<'_> {
    #[inline]
    fn on_transfer(&mut self, function: u32) -> bool {
        let countdown = &mut self.0[function as usize];
        let due = *countdown == 0;
        // The countdown stays at 0 once it is due. This form has no branch.
        *countdown -= u32::from(!due);
        due
    }
}

/// A [`Watch`] that interrupts the interpreter at the next entry point of a function, or as soon as another function
/// runs.
pub(crate) struct UntilEntryPoint<'a> {
    function: u32,
    entries: EntryIndex<&'a [u16]>,
}

impl<'a> UntilEntryPoint<'a> {
    /// Creates the watch for `function`, whose native code is `unit`.
    #[inline(always)]
    pub(crate) fn new(function: u32, unit: &'a LoadedUnit) -> Self {
        Self { function, entries: unit.index() }
    }
}

impl Watch for UntilEntryPoint<'_> {
    #[inline]
    fn on_transfer(&mut self, function: u32) -> bool {
        function != self.function
    }

    #[inline]
    fn on_step(&self, position: u32) -> bool {
        self.entries.number(position).is_some()
    }
}

/// A [`Watch`] that interrupts the interpreter at every call, return and backward jump, so that the profile and the
/// debugger know which function runs.
pub(crate) struct EveryTransfer;

impl Watch for EveryTransfer {
    #[inline]
    fn on_transfer(&mut self, _function: u32) -> bool {
        true
    }
}

/// A watch that observes every instruction, for coverage or a debugger.
pub(crate) struct EveryStep<'a> {
    /// For each position, how often its instruction has been started.
    pub(crate) hits: Option<&'a mut Vec<u64>>,
    /// Whether to hand over after each instruction.
    pub(crate) stops_at_steps: bool,
    /// Whether to hand over after each call, return and backward jump.
    pub(crate) stops_at_transfers: bool,
}

impl Watch for EveryStep<'_> {
    fn on_start(&mut self, position: u32) {
        let Some(hits) = &mut self.hits else { return };
        if hits.len() <= position as usize {
            hits.resize(position as usize + 1, 0);
        }
        hits[position as usize] += 1;
    }

    fn on_transfer(&mut self, _function: u32) -> bool {
        self.stops_at_transfers
    }

    fn on_step(&self, _position: u32) -> bool {
        self.stops_at_steps
    }
}
