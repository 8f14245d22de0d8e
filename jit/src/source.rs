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
use crate::cache::Cache;
use crate::{CodeCache, CompileOptions};

/// The native stack that compiling a function may need.
const COMPILER_STACK: usize = 256 << 10;

/// When, where and how a module's functions are compiled.
#[derive(Clone, Copy, Debug)]
pub struct JitOptions {
    /// See [`CodeSource::threshold`].
    pub threshold: u32,
    /// Whether scripts go on in the interpreter while another thread compiles.
    pub background: bool,
    /// Whether that thread spends only the time that scripts have earned, and not all that hot functions need.
    pub is_thrifty: bool,
    /// Only functions from the first number up to the second are compiled, to narrow a fault down.
    pub functions: (u32, u32),
    /// Whether functions are named for `perf`.
    pub perf_map: bool,
    /// How each function is compiled.
    pub compile: CompileOptions,
}

/// A module whose functions are compiled as its machines ask for them.
pub fn module<P: Lift>(
    program: Arc<P>,
    options: JitOptions,
    code_cache: Arc<CodeCache>,
) -> Module<P> {
    let cache = Arc::new(Cache::new(program.clone(), options, code_cache));
    let jit = Jit {
        background: options.background.then(|| Background::new(cache.clone(), options.is_thrifty)),
        cache,
        functions: options.functions.0..options.functions.1.min(program.function_count()),
        threshold: options.threshold.into(),
    };
    #[expect(unsafe_code, reason = "hands native code to the runtime")]
    // SAFETY: the cache compiles this program with this `profile` setting, and keeps its code_cache.
    unsafe {
        Module::compiled(program, Arc::new(jit), options.compile.profile)
    }
}

struct Jit {
    cache: Arc<Cache>,
    functions: Range<u32>,
    threshold: AtomicU32,
    background: Option<Background>,
}

impl Jit {
    fn compile_now(&self, function: u32, allowed: &Assumptions) -> Availability {
        let started = Instant::now();
        let availability = match StackPosition::here().spare_bytes() {
            Some(COMPILER_STACK..) => self.cache.complete(function, allowed),
            Some(_) => {
                self.compile_on_new_thread(function, allowed).unwrap_or(Availability::Refused)
            }
            // A fiber's stack may be of any size.
            None => self
                .compile_on_new_thread(function, allowed)
                .unwrap_or_else(|| self.cache.complete(function, allowed)),
        };
        self.cache.note_wait(started.elapsed());
        availability
    }

    /// Borrows another thread's stack for a function, and waits for it. Gives `None` if there is no thread.
    fn compile_on_new_thread(&self, function: u32, allowed: &Assumptions) -> Option<Availability> {
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().name("scriptlift-jit".into());
            thread.spawn_scoped(scope, || self.cache.complete(function, allowed)).ok()?.join().ok()
        })
    }
}

impl CodeSource for Jit {
    fn request(&self, function: u32, allowed: &Assumptions, usage: Usage) -> Availability {
        if !self.functions.contains(&function) {
            return Availability::Refused;
        } else if let Some(known) = self.cache.look_up(function, allowed) {
            return known;
        } else if self.threshold(function) > 0
            && self.cache.program().gather_feedback(function, allowed)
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
        self.cache.report()
    }
}
