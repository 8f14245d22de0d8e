//! What can go wrong in a script, and in the host's use of a machine.

use std::fmt;

use scriptlift_runtime::Text;

/// The maximum number of events that can be queued for one instance, and that one run takes from the queue.
pub(crate) const MAX_QUEUED: usize = 1024;

/// A script's fault, with its stack trace.
pub type Fault = scriptlift_runtime::Fault<FaultKind>;

pub(crate) type Failure = scriptlift_common::host::Failure<FaultKind>;

/// The kinds of fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
// As wide as a slot's words, which the compiler would otherwise take apart in a `Result`.
#[repr(u32)]
pub enum FaultKind {
    /// An operator, a store or a native has been given a type that it does not accept.
    Type,
    /// A script has called a method of null, or has passed null where a native needs an object.
    Null,
    /// An int has been divided by 0, or the lowest int by -1.
    Divide,
    /// An operand or a pop lies outside the stack.
    Slot,
    /// A `Return` would leave a task, or a `TaskReturn` would leave a call or the first task.
    Frame,
    /// Execution has reached a position outside the code.
    Fetch,
    /// A native is not bound, has reported an error, or has broken its declaration.
    Host,
    /// A string's length, the stack's height, the call depth or the work would exceed its limit.
    Limit,
    /// The strings in use exceed the limit on the heap.
    Memory,
}

/// Displays the kind as one word, as in traces.
impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Type => "type",
            Self::Null => "null",
            Self::Divide => "div",
            Self::Slot => "slot",
            Self::Frame => "frame",
            Self::Fetch => "pc",
            Self::Host => "host",
            Self::Limit => "limit",
            Self::Memory => "memory",
        })
    }
}

impl scriptlift_common::host::FaultKinds for FaultKind {
    const HOST: Self = Self::Host;
    const HEAP_LIMIT: Option<Self> = Some(Self::Memory);
    const OF_HOST_CALLS: &'static [Self] = &[Self::Type, Self::Null, Self::Limit, Self::Memory];
}

/// Why a machine could not do what the host asked.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The script faulted, and its instance has stopped.
    #[error(transparent)]
    Fault(#[from] Fault),
    /// The instance has been removed.
    #[error("there is no such instance")]
    UnknownInstance,
    /// The program has no global of this name.
    #[error("there is no global `{0}`")]
    UnknownGlobal(Text),
    /// The given values do not fit an event's parameters or a global's type. Nothing has changed.
    #[error("{0}")]
    Mismatch(String),
    /// The instance is in the middle of a native call, so it cannot be run.
    #[error("the instance is already running")]
    Running,
    /// The caller is a native that is declared a [leaf](crate::Declaration::leaf). Its script faults.
    #[error("a native that is declared a leaf cannot use the machine")]
    InLeaf,
    /// One more instance, nested run, handler, queued event or string would exceed a limit. The text names what there
    /// are too many of.
    #[error("there are too many {}{}", .0, Remedy(.0))]
    TooMany(&'static str),
}

// The things of which there can be [too many](Error::TooMany).
pub(crate) const INSTANCES: &str = "instances";
pub(crate) const NESTED_RUNS: &str = "nested runs";
pub(crate) const RUNS_FOR_STACK: &str = "nested runs for the thread's stack";
pub(crate) const RUNS_FOR_WORK: &str = "runs in one call from the host";
pub(crate) const CALLS: &str = "calls and handlers in progress";
pub(crate) const SLOTS: &str = "slots on the stack";
pub(crate) const QUEUED_EVENTS: &str = "queued events";
pub(crate) const STRINGS: &str = "strings";
pub(crate) const STRING_BYTES: &str = "bytes in the string";

/// Displays the advice that ends the message of an [`Error::TooMany`], given that error's text.
struct Remedy<'a>(&'a str);

impl fmt::Display for Remedy<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let limit = match self.0 {
            INSTANCES => "instances",
            NESTED_RUNS => "nesting",
            RUNS_FOR_WORK => "work",
            CALLS => "call_depth",
            SLOTS => "stack_slots",
            STRINGS => "heap_bytes",
            STRING_BYTES => "string_bytes",
            RUNS_FOR_STACK => return f.write_str("; give the thread a larger stack"),
            QUEUED_EVENTS => return write!(f, "; an instance can have {MAX_QUEUED}"),
            _ => return Ok(()),
        };
        write!(f, "; raise the limit with `Limits::{limit}`, `sl_set_limit` or `--limit {limit}=N`")
    }
}
