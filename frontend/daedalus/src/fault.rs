//! What can go wrong in a script, and in the host's use of a machine.

use scriptlift_runtime::{HostError, Recovery, Text};

use crate::explanation::{Cause, Culprit, Explanation};
use crate::{FaultKind, Symbol};

/// A script's fault, with its stack trace.
pub type Fault = scriptlift_runtime::Fault<FaultKind>;

/// A fault before it has a stack trace.
#[derive(Debug)]
pub struct Failure {
    pub(crate) cause: Cause,
    pub(crate) host_error: Option<HostError>,
}

impl Failure {
    /// Returns the error of the host's accessor or callback for a member.
    pub(crate) fn of_accessor(member: Symbol, error: HostError) -> Self {
        Self { cause: Cause::Accessor(member), host_error: Some(error) }
    }
}

impl From<Cause> for Failure {
    fn from(cause: Cause) -> Self {
        Self { cause, host_error: None }
    }
}

impl From<FaultKind> for Failure {
    fn from(kind: FaultKind) -> Self {
        Cause::Plain(kind).into()
    }
}

impl From<HostError> for Failure {
    fn from(error: HostError) -> Self {
        Self { cause: Cause::Plain(FaultKind::Host), host_error: Some(error) }
    }
}

/// Chooses a recovery as ZenKit's lenient handler does, under which ports run the games: the script continues, except
/// after the faults that ZenKit itself would not survive. Use it with [`Store::on_fault`](crate::Store::on_fault).
pub fn lenient(fault: &Fault) -> Recovery {
    use FaultKind::{Depth, Frame, IntMin, Overflow};
    match fault.kind() {
        // ZenKit survives a return after popping the caller's stack entries, but not a call without arguments.
        Frame if fault.facts().is_some_and(Explanation::is_at_return) => Recovery::Continue,
        Overflow | Depth | Frame | IntMin => Recovery::Fail,
        _ => Recovery::Continue,
    }
}

/// Describes the stack entry that has caused a fault. Returns `None` if the fault is not due to one.
pub fn culprit(fault: &Fault) -> Option<Culprit> {
    fault.facts().and_then(Explanation::culprit)
}

/// The reason why a machine could not do what the host asked.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The script faulted.
    #[error(transparent)]
    Fault(#[from] Fault),
    /// The program has no such symbol.
    #[error("there is no symbol `{0}`")]
    UnknownSymbol(Text),
    /// The symbol is not of the kind or the type that the host needs.
    #[error("`{symbol}` {mismatch}")]
    #[non_exhaustive]
    Mismatch {
        /// The symbol's name.
        symbol: Text,
        /// A description of the mismatch, which reads on from the symbol's name.
        mismatch: String,
    },
    /// The object has been freed, or has been released more often than it was retained.
    #[error("the object has been released")]
    ReleasedObject,
    /// The object is [waiting](crate::Store::waiting_objects) to be attached again.
    #[error("the object lived in the host, and has no members until it is attached again")]
    WaitingObject,
    /// A member's accessor or callback has reported an error.
    #[error("{0}")]
    Host(HostError),
    /// The host's direct use of the data stack or the position, through [`RawCall`](crate::RawCall), was refused,
    /// because a script that did the same would have had this fault.
    #[error("a script would have a fault of the kind `{0}`")]
    Refused(FaultKind),
    /// A string or an object would be past a limit on memory.
    #[error(
        "the limit `heap_bytes` or `string_bytes` has been reached; raise it with `Limits`, \
         `sl_set_limit` or `--limit`"
    )]
    OutOfMemory,
}
