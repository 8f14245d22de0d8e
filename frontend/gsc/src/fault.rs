//! What can go wrong in a script, and in the host's use of a machine.

use std::fmt;

/// A script's error, with its call chain.
pub type Fault = scriptlift_runtime::Fault<FaultKind>;

pub(crate) type Failure = scriptlift_common::host::Failure<FaultKind>;

/// The kinds of error that a script can make. Unless an error [is fatal](Self::is_fatal), the thread continues.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
// This is as wide as a slot's words, which rustc would otherwise split up in a `Result`.
#[repr(u32)]
pub enum FaultKind {
    /// An instruction or a builtin has been given a type that it does not accept.
    Type,
    /// A key, an index, a time or a builtin's argument is out of range.
    Range,
    /// A division by zero.
    Divide,
    /// A string would be too long.
    Length,
    /// A store to a removed entity, or a builtin method of one.
    Removed,
    /// An import that no module exports and that the host has not bound, or an animation that no tree lists.
    Unresolved,
    /// A call would make too many frames, or too many threads.
    Depth,
    /// A function has been given more arguments than it has locals.
    Arguments,
    /// A local that the function has not declared.
    Local,
    /// An assertion has failed.
    Assertion,
    /// A host function has reported an error.
    Host,
    /// Fatal: the loop guard has fired.
    Loop,
    /// Fatal: an operand or a marker is missing, or the stack is past its limit.
    Stack,
    /// Fatal: the budget is used up, by instructions or by the work of errors and builtins.
    Budget,
    /// Fatal: the heap is past its limit.
    Memory,
    /// Fatal: the thread has reached bytes that are not an instruction.
    Instruction,
    /// A field was in the host's struct when the machine was saved, and its entity has not been attached again.
    Waiting,
}

impl FaultKind {
    /// Returns whether an error of this kind always kills the thread.
    pub fn is_fatal(self) -> bool {
        matches!(self, Self::Loop | Self::Stack | Self::Budget | Self::Memory | Self::Instruction)
    }
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Type => "wrong type",
            Self::Range => "out of range",
            Self::Divide => "division by zero",
            Self::Length => "string too long",
            Self::Removed => "removed entity",
            Self::Unresolved => "unresolved import",
            Self::Depth => "too many frames or threads",
            Self::Arguments => "too many arguments",
            Self::Local => "undeclared local",
            Self::Assertion => "assertion failed",
            Self::Host => "host error",
            Self::Loop => "potential infinite loop",
            Self::Stack => "broken or full stack",
            Self::Budget => "out of instructions",
            Self::Memory => "out of memory",
            Self::Instruction => "bad instruction",
            Self::Waiting => "waiting entity",
        })
    }
}

impl scriptlift_common::host::FaultKinds for FaultKind {
    const HOST: Self = Self::Host;
    const HEAP_LIMIT: Option<Self> = Some(Self::Memory);
    const OF_HOST_CALLS: &'static [Self] = &[Self::Type];
}

/// Why a machine could not do what the host asked.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A thread was killed during the call. This is the first fault that killed one.
    #[error(transparent)]
    Fault(#[from] Fault),
    /// The object or the array has been freed, or the function or the class is not this machine's.
    #[error("the handle refers to nothing")]
    Stale,
    /// The operation would have been an error of this kind in a script too.
    #[error("{0}")]
    Refused(FaultKind),
    /// The host has called `tick` or `drain` from inside a builtin, where time cannot pass.
    #[error("a script is already running")]
    Running,
    /// One more thread, frame or nested run would be past the limit.
    #[error("there are too many {0}; {remedy}", remedy = remedy(.0))]
    TooMany(&'static str),
    /// The field of this name in a struct layout has an offset that is misaligned or too large.
    #[error("the offset of the field `{0}` is no multiple of 4, or is past 2 GiB")]
    Offset(scriptlift_runtime::Text),
}

// The things that an `Error::TooMany` counts.
pub(crate) const ARGUMENTS: &str = "arguments";
pub(crate) const FRAMES: &str = "frames";
pub(crate) const NESTED_RUNS: &str = "nested runs";
pub(crate) const RUNS_ON_THE_STACK: &str = "nested runs for the thread's stack";
pub(crate) const THREADS: &str = "threads";

/// Returns advice on how to allow more of the things that an [`Error::TooMany`] counts.
fn remedy(things: &str) -> String {
    let limit = match things {
        ARGUMENTS => "stack_slots",
        FRAMES => "call_depth",
        NESTED_RUNS => "nesting",
        THREADS => "instances",
        _ => return "give the thread a larger stack".into(),
    };
    format!(
        "raise the limit `{limit}` with `Limits::{limit}`, `sl_set_limit` or `--limit {limit}=N`"
    )
}
