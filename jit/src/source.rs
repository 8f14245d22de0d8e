//! Answers machines' requests for code, at once or from a background thread.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use scriptlift_runtime::{
    Assumptions, Availability, CodeSource, CompileReport, Module, StackPosition, Usage,
};
use scriptlift_ssa::Lift;

use crate::background::Background;
use crate::program_units::ProgramUnits;
use crate::{CodeCache, CompileOptions};

/// The bytes of native stack that compiling a function may need.
const COMPILER_STACK: usize = 256 << 10;

/// When, where and how a module's functions are compiled.
#[derive(Clone, Copy, Debug)]
pub struct JitOptions {
    /// How hot a function must be before it is compiled. See [`CodeSource::threshold`].
    pub threshold: u32,
    /// Whether scripts go on in the interpreter while another thread compiles.
    pub background: bool,
    /// Whether the background thread spends only the compile time that scripts have earned by running, rather than all
    /// that hot functions need.
    pub is_thrifty: bool,
    /// The range of function numbers that may be compiled, from the first up to but not including the second. It serves
    /// to narrow a miscompilation down.
    pub functions: (u32, u32),
    /// Whether functions are named for `perf`.
    pub perf_map: bool,
    /// How each function is compiled.
    pub compile: CompileOptions,
}

/// Creates a module whose functions are compiled into `code_cache` as its machines ask for them.
pub fn module<P: Lift>(
    program: Arc<P>,
    options: JitOptions,
    code_cache: Arc<CodeCache>,
) -> Module<P> {
    let units = Arc::new(ProgramUnits::new(program.clone(), options, code_cache));
    let jit = Jit {
        background: options.background.then(|| Background::new(units.clone(), options.is_thrifty)),
        units,
        functions: options.functions.0..options.functions.1.min(program.function_count()),
        threshold: options.threshold.into(),
    };
    #[expect(unsafe_code, reason = "hands native code to the runtime")]
    // SAFETY: `units` compiles this program with this `profile` setting, and keeps the code cache alive.
    unsafe {
        Module::compiled(program, Arc::new(jit), options.compile.profile)
    }
}

/// The [`CodeSource`] of a module whose functions are compiled on demand.
struct Jit {
    units: Arc<ProgramUnits>,
    functions: Range<u32>,
    threshold: AtomicU32,
    background: Option<Background>,
}

impl Jit {
    /// Compiles a function while the caller waits. Another thread does the work if this one may have too little stack.
    fn compile_now(&self, function: u32, allowed: &Assumptions) -> Availability {
        let started = Instant::now();
        let availability = match StackPosition::here().spare_bytes() {
            Some(COMPILER_STACK..) => self.units.get_or_compile(function, allowed),
            Some(_) => {
                self.compile_on_new_thread(function, allowed).unwrap_or(Availability::Refused)
            }
            // A fiber's stack may be of any size.
            None => self
                .compile_on_new_thread(function, allowed)
                .unwrap_or_else(|| self.units.get_or_compile(function, allowed)),
        };
        self.units.note_wait(started.elapsed());
        availability
    }

    /// Compiles a function on a new thread, for the sake of its stack, and waits for it. Returns `None` if the thread
    /// cannot be started, or panics.
    fn compile_on_new_thread(&self, function: u32, allowed: &Assumptions) -> Option<Availability> {
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().name("scriptlift-jit".into());
            thread
                .spawn_scoped(scope, || self.units.get_or_compile(function, allowed))
                .ok()?
                .join()
                .ok()
        })
    }
}

impl CodeSource for Jit {
    fn request(&self, function: u32, allowed: &Assumptions, usage: Usage) -> Availability {
        if !self.functions.contains(&function) {
            return Availability::Refused;
        } else if let Some(known) = self.units.look_up(function, allowed) {
            return known;
        } else if self.threshold(function) > 0
            && self.units.program().gather_feedback(function, allowed)
        {
            return Availability::Observing;
        }
        match &self.background {
            Some(background) if background.want(function, allowed, usage).is_ok() => {
                Availability::Pending
            }
            // A process that can have no more threads still gets its code.
            _ => self.compile_now(function, allowed),
        }
    }

    fn threshold(&self, _function: u32) -> u32 {
        self.threshold.load(Relaxed)
    }

    fn prepare(&self, function: u32) {
        if self.functions.contains(&function) {
            self.compile_now(function, &Assumptions::all());
        }
        self.threshold.store(0, Relaxed);
    }

    fn report(&self) -> CompileReport {
        self.units.report()
    }
}
