//! What can go wrong in a script, and in the host's use of a machine.

use std::fmt;

use scriptlift_runtime::Text;

/// A script's fault, with its stack trace.
pub type Fault = scriptlift_runtime::Fault<FaultKind>;

pub(crate) type Failure = scriptlift_common::host::Failure<FaultKind>;

/// The kinds of fault. The original checks none of these, and crashes or corrupts memory instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FaultKind {
    /// A division by 0, or of the lowest int by -1.
    Divide,
    /// An access outside the instance's 1,024 slots.
    Slot,
    /// A call past the limit on depth.
    Depth,
    /// A constant that does not exist, or the call of one that is no name.
    Constant,
    /// An instruction or a jump outside the code.
    Fetch,
    /// A string past the limit on length.
    StringLength,
    /// Strings past the limit on the heap.
    Memory,
    /// A host function has reported an error.
    Host,
    /// A function that the host called has used up its budget, or a call or a frame is past the
    /// limit on work.
    Budget,
    /// A function that the host called has slept, or has ended without returning.
    Unfinished,
    /// Host functions have called scripts past the limit on nesting, or past the thread's stack.
    Nesting,
}

/// One word, as in traces.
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
        /// What does not fit, in words.
        mismatch: String,
    },
    /// A new instance would be past the limit.
    #[error(
        "there are too many instances; raise the limit with `Limits::instances` or `sl_set_limit`"
    )]
    TooManyInstances,
}
