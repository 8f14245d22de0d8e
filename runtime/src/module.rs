//! A loaded program together with its native code.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::{CodeSource, Part, Text};

/// A decoded program. It never changes, and machines on any thread share it.
pub trait Bytecode: Send + Sync + 'static {
    /// Returns the number of functions, counting every body of code. Functions are numbered from 0.
    fn function_count(&self) -> u32;

    /// Returns a function's name, as it is spelled in the file.
    fn function_name(&self, function: u32) -> &[u8];

    /// Converts `shown`, a position as a stack trace shows it, to the position that a frame of `function` holds there.
    /// Returns `None` if no instruction starts there.
    fn locate(&self, function: u32, shown: u32) -> Option<u32>;

    /// Returns all the functions in order, grouped by the file that they come from.
    fn parts(&self) -> Vec<Part>;
}

/// A loaded program together with any native code for it. Clones share both, even across threads. The code is freed
/// with the last module or machine that uses it.
pub struct Module<P> {
    program: Arc<P>,
    pub(crate) source: Option<Arc<dyn CodeSource>>,
    pub(crate) profiled: bool,
}

/// A summary of what the compiler has done for a module.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CompileReport {
    /// The number of functions compiled.
    pub compiled: u32,
    /// The number of functions whose code is in an object file.
    pub precompiled: u32,
    /// The functions for which code was requested but refused, so that they stay interpreted.
    pub refused: Vec<Refusal>,
    /// The time spent compiling, on any thread.
    pub time: Duration,
    /// The part of [`time`](Self::time) during which a script was waiting for the compiler.
    pub waited: Duration,
}

/// A function that did not get native code, and the reason.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refusal {
    /// The function's name.
    pub function: Text,
    /// The reason, as text for people.
    pub reason: String,
    /// Whether the reason is a bug in the compiler.
    pub is_bug: bool,
    /// Whether the reason is that this process cannot run native code at all.
    pub is_unavailable: bool,
    /// Whether the reason is that the function's part of an object file is damaged. The configured engine then runs the
    /// function.
    pub is_damaged: bool,
}

impl Refusal {
    /// Creates the refusal of the function with this name, with all its flags false.
    #[doc(hidden)]
    pub fn new(function: &[u8], reason: impl fmt::Display) -> Self {
        Self {
            function: function.into(),
            reason: reason.to_string(),
            is_bug: false,
            is_unavailable: false,
            is_damaged: false,
        }
    }
}

impl<P: Bytecode> Module<P> {
    /// Creates a module that only the interpreter runs. `profiled` enables counts for each function.
    #[doc(hidden)]
    pub fn interpreted(program: Arc<P>, profiled: bool) -> Self {
        Self { program, source: None, profiled }
    }

    /// Creates a module that gets native code from `source`. `profiled` enables counts for each function.
    ///
    /// # Safety
    /// Every unit of code from the source must have been compiled from `program` by its own VM's lifter, must count
    /// instructions only if `profiled`, and must stay mapped while the source lives.
    #[doc(hidden)]
    #[expect(unsafe_code, reason = "admits native code")]
    pub unsafe fn compiled(program: Arc<P>, source: Arc<dyn CodeSource>, profiled: bool) -> Self {
        Self { program, source: Some(source), profiled }
    }

    /// Returns the module's program.
    pub fn program(&self) -> &Arc<P> {
        &self.program
    }

    /// Returns the supplier of the module's native code, or `None` if the module is only interpreted.
    #[doc(hidden)]
    pub fn source(&self) -> Option<Arc<dyn CodeSource>> {
        self.source.clone()
    }

    /// Compiles every function now, on this thread, unless the engine is the interpreter. Machines
    /// made afterwards run native code from the start.
    pub fn compile_all(&self) -> CompileReport {
        if let Some(source) = &self.source {
            for function in 0..self.program.function_count() {
                source.prepare(function);
            }
        }
        self.compile_report()
    }

    /// Returns a report of what has been compiled so far, and of which functions were refused and why.
    pub fn compile_report(&self) -> CompileReport {
        self.source.as_ref().map(|source| source.report()).unwrap_or_default()
    }
}

impl<P> Clone for Module<P> {
    fn clone(&self) -> Self {
        Self { program: self.program.clone(), source: self.source.clone(), profiled: self.profiled }
    }
}

impl<P: Bytecode> fmt::Debug for Module<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module")
            .field("functions", &self.program.function_count())
            .field("native", &self.source.is_some())
            .finish_non_exhaustive()
    }
}
