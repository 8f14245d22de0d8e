//! How the driver tells an interpreter when to hand control back.

use crate::unit::EntryIndex;
use crate::{ExecutionState, Limits, LoadedUnit};

/// A VM's interpreter, with the program and the state that it works on.
pub trait Interpreter {
    /// The VM's own registers.
    type Registers;
    /// What ends a stretch of interpretation, apart from the driver's wishes.
    type Stop;

    /// Runs the top frame of `thread`, and what it calls, until `watch` asks for a handover, the
    /// depth falls to `floor`, or something stops the script. The state is exact on return.
    fn run(
        self,
        thread: &mut ExecutionState<Self::Registers>,
        limits: &Limits,
        floor: u32,
        watch: impl Watch,
    ) -> Pause<Self::Stop>;
}

/// Why an interpreter came back.
#[derive(Debug, PartialEq, Eq)]
pub enum Pause<S> {
    /// The [`Watch`] asked for it.
    Handover,
    /// The frame above the floor has returned.
    Returned,
    /// The VM has something to deal with.
    Stopped(S),
}

/// Decides where an interpreter hands over. Each kind gets its own copy of the interpreter's loop,
/// so a machine without native code pays nothing for these hooks.
pub trait Watch {
    /// Told of every instruction that is started.
    #[inline]
    fn on_start(&mut self, _position: u32) {}

    /// Asked after a call, a return or a backward jump, with the function that now runs.
    #[inline]
    fn on_transfer(&mut self, _function: u32) -> bool {
        false
    }

    /// Asked after every instruction, with the next position.
    #[inline]
    fn on_step(&self, _position: u32) -> bool {
        false
    }
}

/// The driver's instructions for one stretch of interpretation. A VM passes them on to
/// [`crate::Core::interpret`].
#[derive(Clone, Copy, Debug)]
pub struct Mode {
    pub(crate) floor: u32,
    /// Whether native code may take over.
    pub(crate) tiered: bool,
}

impl Mode {
    /// The depth at which the run is over.
    pub fn floor(self) -> u32 {
        self.floor
    }
}

/// Never hands over.
pub(crate) struct Never;

impl Watch for Never {}

/// Counts how hot functions are, and hands over at one that is hot or has native code.
pub(crate) struct Heat<'a>(pub(crate) &'a mut [u32]);

impl Watch for Heat<'_> {
    #[inline]
    fn on_transfer(&mut self, function: u32) -> bool {
        let countdown = &mut self.0[function as usize];
        let due = *countdown == 0;
        *countdown -= u32::from(!due);
        due
    }
}

/// Hands over at the next entry of a function, or as soon as another function runs.
pub(crate) struct Seek<'a> {
    function: u32,
    entries: EntryIndex<&'a [u16]>,
}

impl<'a> Seek<'a> {
    #[inline(always)]
    pub(crate) fn new(function: u32, unit: &'a LoadedUnit) -> Self {
        Self { function, entries: unit.index() }
    }
}

impl Watch for Seek<'_> {
    #[inline]
    fn on_transfer(&mut self, function: u32) -> bool {
        function != self.function
    }

    #[inline]
    fn on_step(&self, position: u32) -> bool {
        self.entries.number(position).is_some()
    }
}

/// Hands over at every transfer, so that the profile and the debugger know which function runs.
pub(crate) struct EveryTransfer;

impl Watch for EveryTransfer {
    #[inline]
    fn on_transfer(&mut self, _function: u32) -> bool {
        true
    }
}

/// Looks at every instruction, for coverage or a debugger.
pub(crate) struct EveryStep<'a> {
    /// For each position, how often its instruction has been started.
    pub(crate) hits: Option<&'a mut Vec<u64>>,
    /// Whether it hands over after each, and after each transfer.
    pub(crate) stops: bool,
    pub(crate) sees_transfers: bool,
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
        self.sees_transfers
    }

    fn on_step(&self, _position: u32) -> bool {
        self.stops
    }
}
