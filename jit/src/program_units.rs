//! One program's compiled functions, and the compilation of further ones.
//!
//! The machine code itself lives in a [`CodeCache`], which several programs may share.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hashbrown::{HashMap, HashSet};
use scriptlift_runtime::{Assumptions, Availability, CompileReport, LoadedUnit, note_in_perf_map};
use scriptlift_ssa::Lift;

use crate::code_cache::{CodeCache, CodeKey};
use crate::sync::lock;
use crate::{CompileError, CompileOptions, Compiler, JitOptions};

/// The number of compilations of one function after which the next makes no assumptions, since they keep being broken.
const MAX_ATTEMPTS: usize = 12;

/// The units that have been compiled for one program, and the means to compile more.
pub(crate) struct ProgramUnits {
    program: Arc<dyn Lift>,
    options: CompileOptions,
    perf_map: bool,
    /// The outcomes so far. The lock is held only briefly, so that polling never waits for a compilation.
    results: Mutex<Results>,
    /// The compiler for threads that wait for their code. It is created when it is first needed.
    compiler: Mutex<Option<Compiler>>,
    code_cache: Arc<CodeCache>,
}

/// The outcomes of all compilations for one program so far.
#[derive(Default)]
struct Results {
    /// Each function's units, which differ in their assumptions. A unit is kept for as long as the module, since a
    /// machine that has dropped it may still read its tables.
    units: HashMap<u32, Vec<Arc<LoadedUnit>>>,
    refused: HashSet<u32>,
    report: CompileReport,
}

impl Results {
    /// Returns a function's code that assumes no more than `allowed`, or its refusal. Returns `None` if there is
    /// neither yet.
    fn look_up(&self, function: u32, allowed: &Assumptions) -> Option<Availability> {
        let units = self.units.get(&function).map_or(&[][..], Vec::as_slice);
        match units.iter().find(|unit| unit.is_within(allowed)) {
            Some(unit) => Some(Availability::Ready(unit.clone())),
            None => self.refused.contains(&function).then_some(Availability::Refused),
        }
    }

    /// Returns how many units have been compiled for a function.
    fn attempts(&self, function: u32) -> usize {
        self.units.get(&function).map_or(0, Vec::len)
    }
}

impl ProgramUnits {
    /// Creates an empty set of compiled functions for `program`, whose machine code will be loaded into `code_cache`.
    pub(crate) fn new(
        program: Arc<dyn Lift>,
        options: JitOptions,
        code_cache: Arc<CodeCache>,
    ) -> Self {
        let JitOptions { compile: options, perf_map, .. } = options;
        Self {
            program,
            options,
            perf_map,
            results: Mutex::default(),
            compiler: Mutex::default(),
            code_cache,
        }
    }

    pub(crate) fn program(&self) -> &dyn Lift {
        &*self.program
    }

    /// Returns a function's code that assumes no more than `allowed`, or its refusal. Returns `None` if there is
    /// neither yet.
    pub(crate) fn look_up(&self, function: u32, allowed: &Assumptions) -> Option<Availability> {
        lock(&self.results).look_up(function, allowed)
    }

    /// Compiles a function on the calling thread, unless another thread has done so while this one waited for the
    /// compiler.
    pub(crate) fn get_or_compile(&self, function: u32, allowed: &Assumptions) -> Availability {
        self.get_or_compile_with(&mut lock(&self.compiler), function, allowed)
    }

    /// Compiles a function with the caller's own compiler, which is created if it is `None`, and records the outcome.
    /// An outcome that is known already is returned instead.
    pub(crate) fn get_or_compile_with(
        &self,
        compiler: &mut Option<Compiler>,
        function: u32,
        allowed: &Assumptions,
    ) -> Availability {
        if let Some(known) = self.look_up(function, allowed) {
            return known;
        }
        let assumes_nothing = lock(&self.results).attempts(function) >= MAX_ATTEMPTS;
        let started = Instant::now();
        let outcome = self.compile(
            compiler,
            function,
            if assumes_nothing { Assumptions::NONE } else { allowed.clone() },
        );

        let mut results = lock(&self.results);
        results.report.time += started.elapsed();
        if let Some(known) = results.look_up(function, allowed) {
            return known;
        }
        match outcome {
            Ok(unit) => {
                results.report.compiled += 1;
                results.units.entry(function).or_default().push(unit.clone());
                Availability::Ready(unit)
            }
            Err(error) => {
                results.report.refused.push(error.refusal(self.program.function_name(function)));
                results.refused.insert(function);
                Availability::Refused
            }
        }
    }

    /// Returns a function's unit from the code cache, or else compiles the function and loads the unit into that cache.
    fn compile(
        &self,
        compiler: &mut Option<Compiler>,
        function: u32,
        allowed: Assumptions,
    ) -> Result<Arc<LoadedUnit>, CompileError> {
        let key = self
            .program
            .shared_part(function)
            .map(|shared_part| CodeKey { shared_part, profile: self.options.profile });
        if let Some(unit) = key.as_ref().and_then(|key| self.code_cache.find(key, &allowed)) {
            return Ok(unit);
        }
        let compiler = match compiler {
            Some(compiler) => compiler,
            None => compiler.insert(Compiler::new(self.options)?),
        };
        let unit = compiler.catch_panics(|compiler| {
            let unit = compiler.compile(&*self.program, function, allowed)?;
            self.code_cache.load(unit, self.perf_map, key)
        })?;
        if self.perf_map {
            note_in_perf_map(&unit, self.program.function_name(function));
        }
        Ok(unit)
    }

    /// Adds to the reported time that scripts have spent waiting for code.
    pub(crate) fn note_wait(&self, waited: Duration) {
        lock(&self.results).report.waited += waited;
    }

    /// Returns a copy of the report of what has been compiled and refused so far.
    pub(crate) fn report(&self) -> CompileReport {
        lock(&self.results).report.clone()
    }
}
