//! What can go wrong in a script, and in the host's use of a machine.

use std::fmt;

use scriptlift_runtime::Text;

/// A script's fault, with its stack trace.
pub type Fault = scriptlift_runtime::Fault<FaultKind>;

pub(crate) type Failure = scriptlift_common::host::Failure<FaultKind>;

/// The kinds of fault. The original game exits at the first three, and checks none of the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FaultKind {
    /// A turn has used up its budget, and its last instruction has had its effect. It is also the kind for a frame that
    /// exceeds the limit on work.
    Budget,
    /// The action `rand` has been given a bound of 0.
    Divide,
    /// The script has run `playScene`, which aborts the original game.
    Abort,
    /// An instruction has used a slot outside the instance's 1,024.
    Stack,
    /// A 41st argument has been queued for one action.
    Queue,
    /// The script has run an action that is not in the file's table.
    Action,
    /// An action's argument refers neither to a cell nor to one of the instance's slots.
    Reference,
    /// A `RET` has found a saved frame pointer or a return address that is not valid.
    Return,
    /// Execution has reached a position outside the code.
    Fetch,
    /// A host function has reported an error.
    Host,
}

/// Displays the kind as one word, as in traces.
impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Budget => "budget",
            Self::Divide => "divide",
            Self::Abort => "abort",
            Self::Stack => "stack",
            Self::Queue => "queue",
            Self::Action => "action",
            Self::Reference => "reference",
            Self::Return => "return",
            Self::Fetch => "pc",
            Self::Host => "host",
        })
    }
}

impl scriptlift_common::host::FaultKinds for FaultKind {
    const HOST: Self = Self::Host;
    const HEAP_LIMIT: Option<Self> = None;
    const OF_HOST_CALLS: &'static [Self] = &[];
}

/// Why a machine could not do what the host asked.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The script faulted, and its instance has stopped.
    #[error(transparent)]
    Fault(#[from] Fault),
    /// The instance is in the middle of a turn, so it cannot be given another.
    #[error("the instance is already running")]
    Running,
    /// Host functions have nested turns beyond the limit on nesting, or beyond what the thread's stack allows.
    #[error(
        "there are too many nested turns for the limit `nesting` or for the thread's stack; raise the \
         limit with `Limits::nesting` or `sl_set_limit`, or give the thread a larger stack"
    )]
    TooDeep,
    /// The file's table has a name that the game does not know, so the game would not load it.
    #[error("action {index} of its table, `{name}`, is not one of the game's")]
    #[non_exhaustive]
    Link {
        /// The action's index in the file's table.
        index: usize,
        /// The action's name.
        name: Text,
    },
    /// The game has no action of this name, and the mission no routine.
    #[error("there is no action or routine `{0}`")]
    UnknownAction(Text),
    /// The host's function does not fit the action or the routine.
    #[error("`{action}` {mismatch}")]
    #[non_exhaustive]
    Signature {
        /// The name of the action or the routine.
        action: Text,
        /// A description of what does not fit.
        mismatch: String,
    },
}
