//! The limits that a host sets on a machine, and on what is compiled.

use std::fmt;

/// The instructions in the largest function that is compiled, unless the host says otherwise. One this
/// size can take Cranelift a few seconds.
pub const DEFAULT_FUNCTION_INSTRUCTIONS: u32 = 1 << 15;
/// The most that a host can make of that. A function's entries are numbered in 16 bits.
pub const MAX_FUNCTION_INSTRUCTIONS: u32 = 1 << 19;

/// Limits on what scripts may use. Every engine meets them on the same instruction, except
/// [`heap_bytes`](Self::heap_bytes).
///
/// Read a machine's limits, change the fields you care about, and set them again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The instructions that one run may start; `None` lifts the limit. Each VM says what a run is.
    pub budget: Option<u64>,
    /// In a VM with turns, the work that one call from the host may do beyond one budget's. All its turns,
    /// nested runs, faults and operations on strings count, in units of about two nanoseconds. There is no
    /// such limit while the budget is lifted.
    pub work: u64,
    /// The script calls that may be active at once.
    pub call_depth: u32,
    /// The slots on one script's stack, in a VM that does not fix their number.
    pub stack_slots: u32,
    /// The runs that may be active at once, each started by a host function of the one before.
    pub nesting: u32,
    /// The script instances that may exist at once, in a VM that has them.
    pub instances: usize,
    /// The length of one string.
    pub string_bytes: usize,
    /// The size of all strings in use, and of all objects. It is tested at collections, so up to
    /// twice as much may be allocated in between. Values above 1 GiB act as 1 GiB.
    pub heap_bytes: usize,
    /// The native stack that compiled calls may use. Scripts cannot tell: deeper recursion unwinds
    /// into the machine and goes on. Nested runs may together use as much again. A thread with a small
    /// stack gives them less.
    pub native_stack_bytes: usize,
}

impl Limits {
    /// The limit on a heap that keeps its offsets within 32 bits, even just before a collection.
    #[doc(hidden)]
    pub fn heap_limit(&self) -> usize {
        self.heap_bytes.min(1 << 30)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            budget: Some(1_000_000_000),
            work: 500_000_000,
            call_depth: 1024,
            stack_slots: 1 << 16,
            nesting: 64,
            instances: 1 << 20,
            string_bytes: 1 << 20,
            heap_bytes: 256 << 20,
            native_stack_bytes: 64 << 10,
        }
    }
}

/// One of the [`Limits`] that a script can reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// [`Limits::budget`].
    Budget,
    /// [`Limits::work`].
    Work,
    /// [`Limits::call_depth`].
    CallDepth,
    /// [`Limits::stack_slots`].
    StackSlots,
    /// [`Limits::nesting`].
    Nesting,
    /// [`Limits::instances`].
    Instances,
    /// [`Limits::string_bytes`].
    StringBytes,
    /// [`Limits::heap_bytes`].
    HeapBytes,
}

impl Limit {
    /// Explains that this limit has been reached, with the value that it has in `limits`.
    pub fn reached(self, limits: &Limits) -> LimitReached {
        let (name, value) = match self {
            Self::Budget => ("budget", limits.budget.unwrap_or(u64::MAX)),
            Self::Work => ("work", limits.work),
            Self::CallDepth => ("call_depth", limits.call_depth.into()),
            Self::StackSlots => ("stack_slots", limits.stack_slots.into()),
            Self::Nesting => ("nesting", limits.nesting.into()),
            Self::Instances => ("instances", limits.instances as u64),
            Self::StringBytes => ("string_bytes", limits.string_bytes as u64),
            Self::HeapBytes => ("heap_bytes", limits.heap_limit() as u64),
        };
        LimitReached { name, value }
    }
}

/// Displays which limit has been reached, its value, and how to raise it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LimitReached {
    name: &'static str,
    value: u64,
}

impl fmt::Display for LimitReached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, value } = *self;
        write!(
            f,
            "the limit `{name}` is {value}; raise it with `Limits::{name}`, `sl_set_limit` or "
        )?;
        if name == "budget" { write!(f, "`--budget N`") } else { write!(f, "`--limit {name}=N`") }
    }
}
