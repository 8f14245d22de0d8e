//! The kinds of fault that a script can have, and their names in traces.

use std::fmt;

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
