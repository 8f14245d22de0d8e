//! One program's compiled functions, and the work of adding to them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use scriptlift_runtime::{Availability, CompileReport, LoadedUnit, Variant, note_in_perf_map};
use scriptlift_ssa::Lift;

use crate::shelf::{Label, Shelf};
use crate::{CompileError, CompileOptions, Compiler, JitOptions};

/// A function and one of its compilations.
pub(crate) type Job = (u32, Variant);

pub(crate) struct Cache {
    program: Arc<dyn Lift>,
    options: CompileOptions,
    perf_map: bool,
    /// Held only briefly, so that polling never waits for a compilation.
    results: Mutex<Results>,
    /// For the threads that wait for their code. It is made when it is first needed.
    compiler: Mutex<Option<Compiler>>,
    shelf: Arc<Shelf>,
}

#[derive(Default)]
struct Results {
    units: HashMap<Job, Availability>,
    report: CompileReport,
}

impl Cache {
    pub(crate) fn new(program: Arc<dyn Lift>, options: JitOptions, shelf: Arc<Shelf>) -> Self {
        let JitOptions { compile: options, perf_map, .. } = options;
        Self {
            program,
            options,
            perf_map,
            results: Mutex::default(),
            compiler: Mutex::default(),
            shelf,
        }
    }

    /// What is known of a job. The first caller gets `None`, and must see that it is done.
    pub(crate) fn look_up(&self, job: Job) -> Option<Availability> {
        match lock(&self.results).units.entry(job) {
            Entry::Occupied(known) => Some(known.get().clone()),
            Entry::Vacant(unknown) => {
                unknown.insert(Availability::Pending);
                None
            }
        }
    }

    /// Does a job, unless another thread has by the time its turn comes.
    pub(crate) fn complete(&self, job: Job) -> Availability {
        self.complete_with(&mut lock(&self.compiler), job)
    }

    /// The same, with the caller's own compiler, which is made if need be.
    pub(crate) fn complete_with(&self, compiler: &mut Option<Compiler>, job: Job) -> Availability {
        if let Some(done @ (Availability::Ready(_) | Availability::Refused)) = self.look_up(job) {
            return done;
        }
        let started = Instant::now();
        let outcome = self.compile(compiler, job);

        let mut results = lock(&self.results);
        results.report.time += started.elapsed();
        if let Some(done @ (Availability::Ready(_) | Availability::Refused)) =
            results.units.get(&job)
        {
            return done.clone();
        }
        let availability = match outcome {
            Ok(unit) => {
                results.report.compiled += 1;
                Availability::Ready(unit)
            }
            Err(error) => {
                results.report.refused.push(error.refusal(self.program.function_name(job.0)));
                Availability::Refused
            }
        };
        results.units.insert(job, availability.clone());
        availability
    }

    fn compile(
        &self,
        idle: &mut Option<Compiler>,
        (function, variant): Job,
    ) -> Result<Arc<LoadedUnit>, CompileError> {
        let label = self.program.home(function).map(|home| Label {
            home,
            variant,
            profile: self.options.profile,
        });
        if let Some(unit) = label.as_ref().and_then(|label| self.shelf.find(label)) {
            return Ok(unit);
        }
        let compiler = match idle {
            Some(compiler) => compiler,
            None => idle.insert(Compiler::new(self.options)?),
        };
        let unit = compiler.shielded(|compiler| {
            let unit = compiler.compile(&*self.program, function, variant)?;
            self.shelf.load(unit, compiler.isa(), label)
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
