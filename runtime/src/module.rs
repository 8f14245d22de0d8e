//! A loaded program together with its native code.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::{CodeSource, Part, Text};

/// A decoded program. It never changes, and machines on any thread share it.
pub trait Bytecode: Send + Sync + 'static {
    /// The number of functions, counting every body of code. They are numbered from 0.
    fn function_count(&self) -> u32;

    /// A function's name, as the file has it.
    fn function_name(&self, function: u32) -> &[u8];

    /// The position that a frame has at the place which a stack trace shows as `shown`, if an
    /// instruction starts there.
    fn locate(&self, function: u32, shown: u32) -> Option<u32>;

    /// All the functions in order, by the files that they come from.
    fn parts(&self) -> Vec<Part>;
}

/// A program and whatever native code it has. Clones share both, across threads too; the code is
/// freed with the last module or machine that uses it.
pub struct Module<P> {
    program: Arc<P>,
    pub(crate) source: Option<Arc<dyn CodeSource>>,
    pub(crate) profiled: bool,
}

/// What the compiler has done for a module.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CompileReport {
    /// The number of functions compiled.
    pub compiled: u32,
    /// The number whose code is in an object file.
    pub precompiled: u32,
    /// The functions that were requested and stay interpreted.
    pub refused: Vec<Refusal>,
    /// The time spent compiling, on any thread.
    pub time: Duration,
    /// The part of that time for which a script waited.
    pub waited: Duration,
}

/// A function that is left to the interpreter.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refusal {
    /// Its name.
    pub function: Text,
    /// Why, in words.
    pub reason: String,
    /// Whether the reason is a bug in the compiler.
    pub is_bug: bool,
    /// Whether it is that this process cannot have native code at all.
    pub is_unavailable: bool,
    /// Whether it is that the function's part of an object file is damaged. The configured engine then runs it.
    pub is_damaged: bool,
}

impl Refusal {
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
    /// A module that only the interpreter runs.
    #[doc(hidden)]
    pub fn interpreted(program: Arc<P>, profiled: bool) -> Self {
        Self { program, source: None, profiled }
    }

    /// A module with native code.
    ///
    /// # Safety
    /// Every unit from the source must have been compiled from `program` by its own VM's lifter,
    /// must count instructions only if `profiled`, and must stay mapped while the source lives.
    #[doc(hidden)]
    #[expect(unsafe_code, reason = "admits native code")]
    pub unsafe fn compiled(program: Arc<P>, source: Arc<dyn CodeSource>, profiled: bool) -> Self {
        Self { program, source: Some(source), profiled }
    }

    /// The program.
    pub fn program(&self) -> &Arc<P> {
        &self.program
    }

    /// Where its code comes from.
    #[doc(hidden)]
    pub fn source(&self) -> Option<Arc<dyn CodeSource>> {
        self.source.clone()
    }

    /// Compiles every function now, on this thread, unless the engine is the interpreter. Machines
    /// made afterwards run native code from the start.
    pub fn compile_all(&self) -> CompileReport {
        if let Some(source) = &self.source {
            (0..self.program.function_count()).for_each(|function| source.prepare(function));
        }
        self.compile_report()
    }

    /// What has been compiled so far, and what was refused and why.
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
