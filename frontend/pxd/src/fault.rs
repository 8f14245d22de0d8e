//! What can go wrong in a script, and in the host's use of a machine.

use std::fmt;

use scriptlift_runtime::Text;

/// A script's fault, with its stack trace.
pub type Fault = scriptlift_runtime::Fault<FaultKind>;

pub(crate) type Failure = scriptlift_common::host::Failure<FaultKind>;

/// The kinds of fault. The original VM checks none of these, and crashes or corrupts memory instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FaultKind {
    /// An int has been divided by 0, or the lowest int by -1.
    Divide,
    /// An instruction has accessed a slot outside the instance's 1,024.
    Slot,
    /// A call would exceed the limit on call depth.
    Depth,
    /// An instruction uses a constant that does not exist, or calls one that is not a name.
    Constant,
    /// An instruction or a jump's target lies outside the code.
    Fetch,
    /// A string would exceed the limit on length.
    StringLength,
    /// The strings in use exceed the limit on the heap.
    Memory,
    /// A host function has reported an error.
    Host,
    /// A function that the host called has used up its budget, or a call or a frame is past the
    /// limit on work.
    Budget,
    /// A function that the host called has slept, or has ended without returning.
    Unfinished,
    /// Host functions have nested calls into scripts beyond the limit on nesting, or beyond what the thread's stack
    /// allows.
    Nesting,
}

/// Displays the kind as one word, as in traces.
impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Divide => "divide",
            Self::Slot => "slot",
            Self::Depth => "depth",
            Self::Constant => "constant",
            Self::Fetch => "fetch",
            Self::StringLength => "length",
            Self::Memory => "memory",
            Self::Host => "host",
            Self::Budget => "budget",
            Self::Unfinished => "unfinished",
            Self::Nesting => "nesting",
        })
    }
}

impl scriptlift_common::host::FaultKinds for FaultKind {
    const HOST: Self = Self::Host;
    const HEAP_LIMIT: Option<Self> = Some(Self::Memory);
    const OF_HOST_CALLS: &'static [Self] = &[Self::StringLength, Self::Memory];
}

/// Why a machine could not do what the host asked.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The script faulted.
    #[error(transparent)]
    Fault(#[from] Fault),
    /// The program neither defines nor calls a function of this name.
    #[error("there is no function `{0}`")]
    UnknownFunction(Text),
    /// The host's types do not fit the function's.
    #[error("`{function}` {mismatch}")]
    #[non_exhaustive]
    Signature {
        /// The function's name.
        function: Text,
        /// A description of what does not fit.
        mismatch: String,
    },
    /// A new instance would exceed the limit on instances.
    #[error(
        "there are too many instances; raise the limit with `Limits::instances` or `sl_set_limit`"
    )]
    TooManyInstances,
}
