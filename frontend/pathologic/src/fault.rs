//! What can go wrong in a script, and in the host's use of a machine.

use std::fmt;

use scriptlift_runtime::Text;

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
    /// A method of null, or null where a native wants an object.
    Null,
    /// A division of ints by 0, or of the lowest int by -1.
    Divide,
    /// An operand or a pop outside the stack.
    Slot,
    /// A `Return` out of a task, or a `TaskReturn` out of a call or of the first task.
    Frame,
    /// The code has run out.
    Fetch,
    /// A native is not bound, has reported an error, or has broken its declaration.
    Host,
    /// A string, the stack or the calls would be past their limit.
    Limit,
    /// Strings are past the limit on the heap.
    Memory,
}

/// One word, as in traces.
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
    /// Values do not fit an event's parameters or a global. Nothing has changed.
    #[error("{0}")]
    Mismatch(String),
    /// The instance is in the middle of a native call, so it cannot be run.
    #[error("the instance is already running")]
    Running,
    /// One more instance, nested run, handler or queued event would be past the limit.
    #[error("there are too many {0}")]
    TooMany(&'static str),
}
