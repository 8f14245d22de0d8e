//! The limits that a host sets on a machine, and on what is compiled.

use std::fmt;

/// The default limit on the number of instructions in a function that is compiled. A function of this size can take
/// Cranelift a few seconds.
pub const DEFAULT_FUNCTION_INSTRUCTIONS: u32 = 1 << 15;
/// The highest limit that a host can set on the number of instructions in a function that is compiled. It exists
/// because a function's entry points are numbered in 16 bits.
pub const MAX_FUNCTION_INSTRUCTIONS: u32 = 1 << 19;

/// Limits on the resources that scripts may use. Every engine reaches each limit on the same instruction, except
/// [`heap_bytes`](Self::heap_bytes).
///
/// Read a machine's limits, change the fields you care about, and set them again. The defaults given here are
/// those of [`Limits::default`]. Some VMs start a machine with other values, to match their game.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The number of instructions that one run may start, or `None` for no limit. Each VM defines what it counts as a
    /// run. The default is 1,000,000,000.
    pub budget: Option<u64>,
    /// The extra work that one call from the host may do, beyond the work of one [`budget`](Self::budget), in a VM
    /// whose scripts take turns. All the call's turns, nested runs, faults and string operations count, in units of
    /// about two nanoseconds. This limit does not apply while `budget` is `None`. The default is 500,000,000.
    pub work: u64,
    /// The number of script calls that may be active at once. The default is 1,024.
    pub call_depth: u32,
    /// The number of slots on one script's stack, in a VM that does not fix that number. The default is 65,536.
    pub stack_slots: u32,
    /// The number of runs (calls from the host into scripts) that may be active at once, each started by a host
    /// function of the one before. The default is 64.
    pub nesting: u32,
    /// The number of script instances that may exist at once, in a VM that has instances. The default is 1,048,576.
    pub instances: usize,
    /// The maximum length of one string, in bytes. The default is 1 MiB.
    pub string_bytes: usize,
    /// The maximum total size of all live strings and objects, in bytes. It is checked at garbage collections, so up to
    /// twice as much may be allocated in between. Values above 1 GiB act as 1 GiB. The default is 256 MiB.
    pub heap_bytes: usize,
    /// The bytes of native stack that calls between compiled functions may use. The default is 64 KiB.
    ///
    /// Scripts cannot observe this limit: deeper recursion moves its frames off the native stack and continues. Nested
    /// runs may together use as much again. An OS thread with a small stack allows less.
    pub native_stack_bytes: usize,
}

impl Limits {
    /// Returns `heap_bytes` capped at 1 GiB, which keeps a heap's offsets within 32 bits even just before a collection.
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
    /// Returns a displayable explanation that this limit has been reached, with the value that it has in `limits`.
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

/// A limit that has been reached. It displays the limit's name, its value, and how to raise it.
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
