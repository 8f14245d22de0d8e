//! Chooses the engine that runs a program.

use std::sync::Arc;

use scriptlift_common::Frontend;
#[cfg(not(feature = "compiler"))]
use scriptlift_runtime::Bytecode as Liftable;
use scriptlift_runtime::Part;
use scriptlift_runtime::object::{Precompiled, PrecompiledOptions};
#[cfg(feature = "compiler")]
use scriptlift_ssa::Lift as Liftable;

use crate::aot::{Cache, Object, Recipe};
use crate::{LoadError, LoadLimits, Module};

#[cfg(feature = "compiler")]
pub(crate) type CodeCache = scriptlift_jit::CodeCache;
#[cfg(not(feature = "compiler"))]
pub(crate) type CodeCache = ();

/// A VM's program: `daedalus::Program`, `pxd::Program` and so on.
pub trait Loadable: Frontend + Liftable {}

impl<P: Frontend + Liftable> Loadable for P {}

/// When scripts are compiled, unless an object file has their code. Functions that cannot be
/// compiled are always interpreted, and [`Module::compile_report`] says why.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    /// Interpret first, and compile what is hot on a background thread. No script waits for the
    /// compiler. Without the feature `compiler` this is the interpreter.
    #[default]
    Auto,
    /// Never.
    Interpreter,
    /// Compile each function before it first runs, on the thread that runs it.
    #[cfg(feature = "compiler")]
    Jit,
}

/// How to turn programs into [`Module`]s.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "compiler"), expect(dead_code, reason = "most of it steers the compiler"))]
pub struct Config {
    engine: Engine,
    threshold: Option<u32>,
    background: bool,
    profile: bool,
    perf_map: bool,
    functions: (u32, u32),
    largest_function: Option<u32>,
    limits: LoadLimits,
    objects: Vec<Object>,
    cache: Option<Cache>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            engine: Engine::Auto,
            threshold: None,
            background: true,
            profile: false,
            perf_map: false,
            functions: (0, u32::MAX),
            largest_function: None,
            limits: LoadLimits::default(),
            objects: Vec::new(),
            cache: None,
        }
    }
}

impl Config {
    /// The calls, returns and loop iterations after which a function is a candidate for the compiler.
    #[doc(hidden)]
    pub const DEFAULT_HOT_THRESHOLD: u32 = 2000;

    /// The defaults: [`Engine::Auto`], and no profile.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the engine.
    #[must_use]
    pub fn engine(self, engine: Engine) -> Self {
        Self { engine, ..self }
    }

    /// Sets how many calls, returns and loop iterations make a function hot under
    /// [`Engine::Auto`]. Every function is then compiled as soon as it is hot.
    ///
    /// By default, the compiler weighs each function's cost against its use, and takes only a small part of the time
    /// that scripts have run for.
    #[must_use]
    pub fn hot_threshold(self, threshold: u32) -> Self {
        Self { threshold: Some(threshold), ..self }
    }

    /// Says whether [`Engine::Auto`] compiles on a thread of its own, as it does at first. If not,
    /// a script waits when its function gets hot, and runs repeat exactly.
    #[must_use]
    pub fn background(self, background: bool) -> Self {
        Self { background, ..self }
    }

    /// Says whether machines count each function's instructions and exits. That slows every engine.
    #[must_use]
    pub fn profile(self, profile: bool) -> Self {
        Self { profile, ..self }
    }

    /// Adds an object file. A script that it holds is native from the start, and any other is left to
    /// the engine. [`Module::compile_report`] says which.
    #[must_use]
    pub fn object(mut self, object: Object) -> Self {
        self.objects.push(object);
        self
    }

    /// Sets a cache, for the scripts that no object file holds.
    #[must_use]
    pub fn cache(self, cache: Cache) -> Self {
        Self { cache: Some(cache), ..self }
    }

    /// Says whether functions are named for Linux's `perf`, in `/tmp/perf-PID.map`.
    #[must_use]
    pub fn perf_map(self, perf_map: bool) -> Self {
        Self { perf_map, ..self }
    }

    /// Sets the instructions in the largest function that the JIT and the cache compile: 32,768 at first,
    /// and 524,288 at most. Above the default, compiling one function can take gigabytes.
    #[must_use]
    pub fn largest_function(self, instructions: u32) -> Self {
        Self { largest_function: Some(instructions), ..self }
    }

    /// Sets the limits that [`load`](Self::load) applies.
    #[must_use]
    pub fn limits(self, limits: LoadLimits) -> Self {
        Self { limits, ..self }
    }

    /// Compiles only the functions with these numbers, to narrow a fault down.
    #[doc(hidden)]
    #[must_use]
    pub fn only(self, functions: std::ops::Range<u32>) -> Self {
        Self { functions: (functions.start, functions.end), ..self }
    }

    /// Loads a file. Nothing is compiled yet.
    pub fn load<P: Loadable>(&self, file: &[u8]) -> Result<Module<P>, LoadError> {
        P::load(file, self.limits).map(|program| self.module(Arc::new(program)))
    }

    /// Makes a module of a program that has been loaded already.
    pub fn module<P: Loadable>(&self, program: Arc<P>) -> Module<P> {
        self.module_on(program, Arc::default())
    }

    /// The same, with the code of other modules that have parts in common with it.
    pub(crate) fn module_on<P: Loadable>(
        &self,
        program: Arc<P>,
        code_cache: Arc<CodeCache>,
    ) -> Module<P> {
        let module = self.without_objects(program.clone(), code_cache);
        if self.objects.is_empty() && self.cache.is_none() {
            return module;
        }
        let (Self { profile, perf_map, functions: (first, end), .. }, objects) =
            (self, self.objects.iter().map(|object| object.0.clone()));
        let options =
            PrecompiledOptions { profile: *profile, perf_map: *perf_map, functions: *first..*end };
        let recipe = Recipe { profile: *profile, largest_function: self.largest_function };
        let images = |part: &Part| {
            let (part, program) = (part.clone(), &program);
            objects.clone().chain(
                self.cache.iter().filter_map(move |cache| cache.find(program, &part, recipe)),
            )
        };
        let source =
            Precompiled::new(program.clone(), &P::stamp(), options, module.source(), images);
        #[expect(unsafe_code, reason = "hands native code to the runtime")]
        // SAFETY: whoever made the objects and the cache vouches that the compiler wrote them. The source
        // takes only code with this VM's stamp, this program's fingerprints and this `profile` setting.
        unsafe {
            Module::compiled(program, Arc::new(source), *profile)
        }
    }

    #[cfg_attr(not(feature = "compiler"), expect(unused_variables))]
    fn without_objects<P: Loadable>(
        &self,
        program: Arc<P>,
        code_cache: Arc<CodeCache>,
    ) -> Module<P> {
        #[cfg(feature = "compiler")]
        if let Some(options) = self.jit_options() {
            return scriptlift_jit::module(program, options, code_cache);
        }
        Module::interpreted(program, self.profile)
    }

    #[cfg(feature = "compiler")]
    fn jit_options(&self) -> Option<scriptlift_jit::JitOptions> {
        let (threshold, background) = match self.engine {
            Engine::Interpreter => return None,
            Engine::Auto => {
                (self.threshold.unwrap_or(Self::DEFAULT_HOT_THRESHOLD), self.background)
            }
            Engine::Jit => (0, false),
        };
        let compile = scriptlift_jit::CompileOptions {
            profile: self.profile,
            largest_function: self.largest_function,
            ..Default::default()
        };
        Some(scriptlift_jit::JitOptions {
            threshold,
            background,
            is_thrifty: self.threshold.is_none(),
            functions: self.functions,
            perf_map: self.perf_map,
            compile,
        })
    }
}
