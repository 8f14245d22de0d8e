//! Script faults, their stack traces, and what a host can do about them.

use std::any::Any;
use std::error::Error;
use std::fmt;
use std::sync::Arc;

use crate::{Bytecode, Escaped};

/// The most frames that a displayed stack trace lists.
const FRAMES_SHOWN: usize = 16;

/// The host's choice of how to handle a script's fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Recovery {
    /// Stop the script, and report the fault.
    Fail,
    /// Return from the function that faulted.
    Return,
    /// Continue with the next instruction, using a default value in place of any result.
    Continue,
}

/// A run-time error in a script, with its kind and its stack trace. `K` is the VM's enum of fault kinds.
#[derive(Clone, Debug)]
pub struct Fault<K>(Box<Details<K>>);

/// The contents of a [`Fault`], which are boxed so that a `Result` with a fault stays small.
#[derive(Clone, Debug)]
struct Details<K> {
    kind: K,
    trace: StackTrace,
    cause: Option<HostError>,
    explanation: Option<Explanation>,
}

/// The data behind a fault's message, such as a symbol and an index. It is formatted only when the fault is shown.
#[derive(Clone)]
struct Explanation(Arc<dyn Facts>);

/// A value that explains a fault. It can be displayed, or downcast to its own type.
trait Facts: Any + fmt::Display + Send + Sync {}

impl<T: Any + fmt::Display + Send + Sync> Facts for T {}

impl fmt::Debug for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.0.to_string())
    }
}

impl<K: Copy> Fault<K> {
    /// Creates a fault without an explanation. `cause` is the error from a host function, if that caused the fault.
    #[doc(hidden)]
    pub fn new(kind: K, trace: StackTrace, cause: Option<HostError>) -> Self {
        Self(Box::new(Details { kind, trace, cause, explanation: None }))
    }

    /// Attaches the explanation that the fault's message gives for its cause.
    #[doc(hidden)]
    pub fn explained(mut self, explanation: impl fmt::Display + Send + Sync + 'static) -> Self {
        self.0.explanation = Some(Explanation(Arc::new(explanation)));
        self
    }

    /// Returns the kind of fault.
    pub fn kind(&self) -> K {
        self.0.kind
    }

    /// Returns the script calls that were active, the faulting one first.
    pub fn trace(&self) -> &StackTrace {
        &self.0.trace
    }

    /// Returns the bytecode position of the faulting instruction, or `None` if no script was running.
    pub fn position(&self) -> Option<u32> {
        self.0.trace.frames().next().map(|frame| frame.position)
    }

    /// Returns details of the cause, if there are any, such as the name of an external that is not bound. The text is
    /// the same in every engine. It is meant for people, and may change in any release.
    pub fn explanation(&self) -> Option<String> {
        self.0.explanation.as_ref().map(|explanation| explanation.0.to_string())
    }

    /// Returns the value that was passed to [`explained`](Self::explained), if it has the type `T`.
    #[doc(hidden)]
    pub fn facts<T: Any>(&self) -> Option<&T> {
        let facts: &dyn Any = &*self.0.explanation.as_ref()?.0;
        facts.downcast_ref()
    }

    /// Returns the error from a host function, if that caused the fault.
    pub fn host_error(&self) -> Option<&HostError> {
        self.0.cause.as_ref()
    }
}

/// Displays the fault on one line. The alternate form, `{:#}`, adds the stack trace if it has more than one call.
impl<K: fmt::Display> fmt::Display for Fault<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.kind)?;
        if let Some(frame) = self.0.trace.frames().next() {
            write!(f, " in {frame}")?;
        }
        if let Some(Explanation(explanation)) = &self.0.explanation {
            write!(f, ": {explanation}")?;
        }
        if let Some(cause) = &self.0.cause {
            write!(f, ": {cause}")?;
        }
        if f.alternate() && self.0.trace.frames.len() > 1 {
            write!(f, "\n{}", self.0.trace)?;
        }
        Ok(())
    }
}

impl<K: fmt::Display + fmt::Debug> Error for Fault<K> {}

/// The script calls that were active at some moment.
#[derive(Clone)]
pub struct StackTrace {
    program: Arc<dyn Bytecode>,
    /// The function index and the position of each call, newest first.
    frames: Vec<(u32, u32)>,
}

/// One call in a [`StackTrace`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TraceFrame<'a> {
    /// The function's name.
    pub function: &'a [u8],
    /// The bytecode position of the instruction that the function was executing.
    pub position: u32,
}

impl StackTrace {
    /// Creates a trace from `(function index, position)` pairs, newest first. `program` supplies the functions' names.
    #[doc(hidden)]
    pub fn new(program: Arc<dyn Bytecode>, frames: Vec<(u32, u32)>) -> Self {
        Self { program, frames }
    }

    /// Returns the function index and the position of the newest call, if there is one.
    #[doc(hidden)]
    pub fn site(&self) -> Option<(u32, u32)> {
        self.frames.first().copied()
    }

    /// Returns the calls, newest first.
    pub fn frames(&self) -> impl ExactSizeIterator<Item = TraceFrame<'_>> {
        self.frames.iter().map(|&(function, position)| TraceFrame {
            function: self.program.function_name(function),
            position,
        })
    }
}

impl fmt::Display for TraceFrame<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", Escaped(self.function), self.position)
    }
}

/// Displays one line for each of the newest 16 calls, newest first, and then the number of calls omitted.
impl fmt::Display for StackTrace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, frame) in self.frames().take(FRAMES_SHOWN).enumerate() {
            write!(f, "{}  {index}: {frame}", if index == 0 { "" } else { "\n" })?;
        }
        match self.frames.len().saturating_sub(FRAMES_SHOWN) {
            0 => Ok(()),
            more => write!(f, "\n  and {more} more"),
        }
    }
}

impl fmt::Debug for StackTrace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.frames().map(|frame| frame.to_string())).finish()
    }
}

/// An error that a host function reports. It becomes a fault of the calling script.
///
/// Any error type converts into it, so `?` works inside a host function.
#[derive(Clone, Debug)]
pub struct HostError(Arc<Box<dyn Error + Send + Sync>>);

impl HostError {
    /// Creates an error that consists only of a message.
    pub fn new(message: impl Into<String>) -> Self {
        Self(Arc::new(message.into().into()))
    }

    /// Returns the error that this one was converted from, if it has the type `E`.
    pub fn downcast_ref<E: Error + 'static>(&self) -> Option<&E> {
        self.0.downcast_ref()
    }
}

impl<E: Error + Send + Sync + 'static> From<E> for HostError {
    fn from(error: E) -> Self {
        Self(Arc::new(Box::new(error)))
    }
}

impl fmt::Display for HostError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)
    }
}
