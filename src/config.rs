//! Chooses the engine that runs a program.

use std::sync::Arc;

use scriptlift_common::Frontend;
#[cfg(not(feature = "compiler"))]
use scriptlift_runtime::Bytecode as Liftable;
use scriptlift_runtime::Part;
use scriptlift_runtime::object::{Precompiled, PrecompiledOptions};
#[cfg(feature = "compiler")]
use scriptlift_ssa::Lift as Liftable;

use crate::aot::{Cache, CodeSettings, Object};
use crate::{LoadError, LoadLimits, Module};

#[cfg(feature = "compiler")]
pub(crate) type CodeCache = scriptlift_jit::CodeCache;
#[cfg(not(feature = "compiler"))]
pub(crate) type CodeCache = ();

/// The program type of a VM, which a [`Config`] can load: `daedalus::Program`, `pxd::Program` and so on.
pub trait Loadable: Frontend + Liftable {}

impl<P: Frontend + Liftable> Loadable for P {}

/// The policy that decides when a script's functions are compiled, unless an object file has their code.
///
/// Functions that cannot be compiled are always interpreted, and [`Module::compile_report`] says why.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    /// Interprets each function to begin with, and compiles hot functions on a background thread, so that no script
    /// waits for the compiler. Without the feature `compiler`, this engine only interprets.
    #[default]
    Auto,
    /// Interprets every function that no object file has code for, and compiles nothing itself.
    Interpreter,
    /// Compiles each function before it first runs, on the thread that runs it.
    #[cfg(feature = "compiler")]
    Jit,
}

/// The settings with which programs are loaded and turned into [`Module`]s: the engine, any object files, and the
/// limits on loading.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "compiler"), expect(dead_code, reason = "most of it steers the compiler"))]
pub struct Config {
    engine: Engine,
    /// The hot threshold that the host has set. Without one, the compiler keeps to a time budget.
    threshold: Option<u32>,
    background: bool,
    profile: bool,
    perf_map: bool,
    /// The start and the exclusive end of the range of function numbers that may run as native code.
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
    /// The default number of calls, returns and loop iterations after which a function is a candidate for compilation.
    #[doc(hidden)]
    pub const DEFAULT_HOT_THRESHOLD: u32 = 2000;

    /// Returns the default configuration, which uses [`Engine::Auto`] and keeps no profile.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the engine, which decides when functions are compiled. The default is [`Engine::Auto`].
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

    /// Sets whether [`Engine::Auto`] compiles on a background thread, which it does by default. Otherwise a script
    /// waits while its hot function is compiled, and runs are exactly repeatable.
    #[must_use]
    pub fn background(self, background: bool) -> Self {
        Self { background, ..self }
    }

    /// Sets whether machines count each function's instructions and side exits. Counting slows every engine, and is off
    /// by default.
    #[must_use]
    pub fn profile(self, profile: bool) -> Self {
        Self { profile, ..self }
    }

    /// Adds an object file. A script whose code it holds is native from the start, and any other script is left to the
    /// engine. [`Module::compile_report`] says which happened.
    #[must_use]
    pub fn object(mut self, object: Object) -> Self {
        self.objects.push(object);
        self
    }

    /// Sets a cache of object files, which is used for the scripts that no added object file holds.
    #[must_use]
    pub fn cache(self, cache: Cache) -> Self {
        Self { cache: Some(cache), ..self }
    }

    /// Sets whether the names of compiled functions are written to `/tmp/perf-PID.map`, for Linux's `perf`.
    #[must_use]
    pub fn perf_map(self, perf_map: bool) -> Self {
        Self { perf_map, ..self }
    }

    /// Sets the size, in bytecode instructions, of the largest function that the JIT and the cache compile: 32,768 by
    /// default, and 524,288 at most. Above the default, compiling one function can take gigabytes of memory.
    #[must_use]
    pub fn largest_function(self, instructions: u32) -> Self {
        Self { largest_function: Some(instructions), ..self }
    }

    /// Sets the limits that [`load`](Self::load) applies.
    #[must_use]
    pub fn limits(self, limits: LoadLimits) -> Self {
        Self { limits, ..self }
    }

    /// Restricts native code to the functions with these numbers, in order to find a miscompiled one by bisection.
    #[doc(hidden)]
    #[must_use]
    pub fn only(self, functions: std::ops::Range<u32>) -> Self {
        Self { functions: (functions.start, functions.end), ..self }
    }

    /// Loads a script file as a module of the VM `P`. Nothing is compiled yet.
    pub fn load<P: Loadable>(&self, file: &[u8]) -> Result<Module<P>, LoadError> {
        P::load(file, self.limits).map(|program| self.module(Arc::new(program)))
    }

    /// Makes a module of a program that has been loaded already.
    pub fn module<P: Loadable>(&self, program: Arc<P>) -> Module<P> {
        self.module_with_code_cache(program, Arc::default())
    }

    /// Makes a module of a program. Through `code_cache`, it shares compiled code with other modules that have parts in
    /// common with it.
    pub(crate) fn module_with_code_cache<P: Loadable>(
        &self,
        program: Arc<P>,
        code_cache: Arc<CodeCache>,
    ) -> Module<P> {
        let module = self.without_objects(program.clone(), code_cache);
        if self.objects.is_empty() && self.cache.is_none() {
            return module;
        }
        let profile = self.profile;
        let (first, end) = self.functions;
        let objects = self.objects.iter().map(|object| object.0.clone());
        let options =
            PrecompiledOptions { profile, perf_map: self.perf_map, functions: first..end };
        let settings = CodeSettings { profile, largest_function: self.largest_function };
        let images = |part: &Part| {
            let part = part.clone();
            let program = &program;
            objects.clone().chain(
                self.cache.iter().filter_map(move |cache| cache.find(program, &part, settings)),
            )
        };
        let source =
            Precompiled::new(program.clone(), &P::stamp(), options, module.source(), images);
        #[expect(unsafe_code, reason = "hands native code to the runtime")]
        // SAFETY: whoever made the objects and the cache vouches that the compiler wrote them. The source
        // takes only code with this VM's stamp, this program's fingerprints and this `profile` setting.
        unsafe {
            Module::compiled(program, Arc::new(source), profile)
        }
    }

    /// Makes a module that uses only the configured engine, and neither the object files nor the cache.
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

    /// Returns the JIT's options for the configured engine, or `None` if that engine compiles nothing.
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
