//! One program's compiled functions, and the work of adding to them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use hashbrown::{HashMap, HashSet};
use scriptlift_runtime::{Assumptions, Availability, CompileReport, LoadedUnit, note_in_perf_map};
use scriptlift_ssa::Lift;

use crate::code_cache::{CodeCache, Label};
use crate::{CompileError, CompileOptions, Compiler, JitOptions};

/// After so many compilations of a function whose assumptions were broken, the next makes none.
const MAX_ATTEMPTS: usize = 12;

pub(crate) struct Cache {
    program: Arc<dyn Lift>,
    options: CompileOptions,
    perf_map: bool,
    /// Held only briefly, so that polling never waits for a compilation.
    results: Mutex<Results>,
    /// For the threads that wait for their code. It is made when it is first needed.
    compiler: Mutex<Option<Compiler>>,
    code_cache: Arc<CodeCache>,
}

#[derive(Default)]
struct Results {
    /// By function, its code under several assumptions. A unit is kept for as long as the module, since a machine that
    /// has dropped it may still read its tables.
    units: HashMap<u32, Vec<Arc<LoadedUnit>>>,
    refused: HashSet<u32>,
    report: CompileReport,
}

impl Results {
    fn look_up(&self, function: u32, allowed: &Assumptions) -> Option<Availability> {
        let units = self.units.get(&function).map_or(&[][..], Vec::as_slice);
        match units.iter().find(|unit| unit.is_within(allowed)) {
            Some(unit) => Some(Availability::Ready(unit.clone())),
            None => self.refused.contains(&function).then_some(Availability::Refused),
        }
    }

    fn attempts(&self, function: u32) -> usize {
        self.units.get(&function).map_or(0, Vec::len)
    }
}

impl Cache {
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

    /// A function's code that assumes no more than `allowed`, or its refusal, if there is either yet.
    pub(crate) fn look_up(&self, function: u32, allowed: &Assumptions) -> Option<Availability> {
        lock(&self.results).look_up(function, allowed)
    }

    /// Compiles a function, unless another thread has by the time its turn comes.
    pub(crate) fn complete(&self, function: u32, allowed: &Assumptions) -> Availability {
        self.complete_with(&mut lock(&self.compiler), function, allowed)
    }

    /// Compiles a function with the caller's own compiler, which is made if need be.
    pub(crate) fn complete_with(
        &self,
        compiler: &mut Option<Compiler>,
        function: u32,
        allowed: &Assumptions,
    ) -> Availability {
        if let Some(known) = self.look_up(function, allowed) {
            return known;
        }
        let gives_up = lock(&self.results).attempts(function) >= MAX_ATTEMPTS;
        let started = Instant::now();
        let outcome = self.compile(
            compiler,
            function,
            if gives_up { Assumptions::NONE } else { allowed.clone() },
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

    fn compile(
        &self,
        idle: &mut Option<Compiler>,
        function: u32,
        allowed: Assumptions,
    ) -> Result<Arc<LoadedUnit>, CompileError> {
        let label =
            self.program.home(function).map(|home| Label { home, profile: self.options.profile });
        if let Some(unit) = label.as_ref().and_then(|label| self.code_cache.find(label, &allowed)) {
            return Ok(unit);
        }
        let compiler = match idle {
            Some(compiler) => compiler,
            None => idle.insert(Compiler::new(self.options)?),
        };
        let unit = compiler.shielded(|compiler| {
            let unit = compiler.compile(&*self.program, function, allowed)?;
            self.code_cache.load(unit, self.perf_map, label)
        })?;
        if self.perf_map {
            note_in_perf_map(&unit, self.program.function_name(function));
        }
        Ok(unit)
    }

    pub(crate) fn note_wait(&self, waited: Duration) {
        lock(&self.results).report.waited += waited;
    }

    pub(crate) fn report(&self) -> CompileReport {
        lock(&self.results).report.clone()
    }
}

/// Locks a mutex whose contents are valid at every point where a holder can panic.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
