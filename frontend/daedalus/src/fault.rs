//! What can go wrong in a script, and in the host's use of a machine.

use std::fmt;

use scriptlift_runtime::{HostError, Recovery, Text};

use crate::explanation::{Cause, Explanation};
use crate::{Symbol, Type};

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

/// The kinds of fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FaultKind {
    /// A stack entry or a symbol has the wrong type.
    Type,
    /// A string, an object or an assignment's target is popped from an empty stack.
    Empty,
    /// An element past the end of an array is used.
    Index,
    /// A member is used on an object of another class.
    Class,
    /// A write to a constant.
    Const,
    /// A member is used on null, under [`NullPolicy::Fault`](crate::NullPolicy::Fault).
    Null,
    /// The instruction `movss`, which has no meaning here.
    Opcode,
    /// A division by 0.
    Divide,
    /// A division of the lowest int by -1.
    IntMin,
    /// A symbol, function or address that does not exist, or an external that is not bound.
    Target,
    /// A push on a full stack.
    Overflow,
    /// A function is called without its arguments, or returns after popping its caller's stack entries.
    Frame,
    /// A call past the limit on depth.
    Depth,
    /// The budget is used up.
    Budget,
    /// Host functions have called scripts past the limit on nesting.
    Nesting,
    /// A string from the host is past the limit on length.
    StringLength,
    /// Strings are past the limit on the heap.
    Memory,
    /// A host function or an accessor has reported an error, or given a result that cannot be used.
    Host,
    /// A member is used on an object that is [waiting](crate::Store::waiting_objects) to be attached again.
    Waiting,
}

/// Writes the kind as one word, as traces show it.
impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Type => "type",
            Self::Empty => "empty",
            Self::Index => "index",
            Self::Class => "class",
            Self::Const => "const",
            Self::Null => "null",
            Self::Opcode => "opcode",
            Self::Divide => "divide",
            Self::IntMin => "intmin",
            Self::Target => "target",
            Self::Overflow => "overflow",
            Self::Frame => "frame",
            Self::Depth => "depth",
            Self::Budget => "budget",
            Self::Nesting => "nesting",
            Self::StringLength => "length",
            Self::Memory => "memory",
            Self::Host => "host",
            Self::Waiting => "waiting",
        })
    }
}

impl scriptlift_common::host::FaultKinds for FaultKind {
    const HOST: Self = Self::Host;
    const HEAP_LIMIT: Option<Self> = Some(Self::Memory);
    const OF_HOST_CALLS: &'static [Self] = &[Self::StringLength, Self::Memory];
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

/// A description of the stack entry that has caused a fault, as [`culprit`] returns it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Culprit {
    /// The symbol and the element that the stack entry refers to, if it is a reference.
    pub reference: Option<(Symbol, usize)>,
    /// The stack entry's type, if it has one.
    pub found: Option<Type>,
    /// The type that the instruction needs, if that is why it has faulted.
    pub wanted: Option<Type>,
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
