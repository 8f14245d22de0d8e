//! Answers machines' requests for code, at once or from a background thread.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Instant;

use scriptlift_runtime::{Availability, CodeSource, CompileReport, Module, Variant};
use scriptlift_ssa::Lift;

use crate::cache::{Cache, Job, lock};
use crate::{CompileOptions, Shelf};

/// When, where and how a module's functions are compiled.
#[derive(Clone, Copy, Debug)]
pub struct JitOptions {
    /// See [`CodeSource::threshold`].
    pub threshold: u32,
    /// Whether scripts go on in the interpreter while another thread compiles.
    pub background: bool,
    /// Only functions from the first number up to the second are compiled, to narrow a fault down.
    pub functions: (u32, u32),
    /// Whether functions are named for `perf`.
    pub perf_map: bool,
    /// How.
    pub compile: CompileOptions,
}

/// A module whose functions are compiled as its machines ask for them.
pub fn module<P: Lift>(program: Arc<P>, options: JitOptions, shelf: Arc<Shelf>) -> Module<P> {
    let cache = Arc::new(Cache::new(program.clone(), options, shelf));
    let jit = Jit {
        cache,
        functions: options.functions.0..options.functions.1.min(program.function_count()),
        threshold: options.threshold.into(),
        queue: options.background.then(Arc::default),
    };
    #[expect(unsafe_code, reason = "hands native code to the runtime")]
    // SAFETY: the cache compiles this program with this `profile` setting, and keeps its shelf.
    unsafe {
        Module::compiled(program, Arc::new(jit), options.compile.profile)
    }
}

struct Jit {
    cache: Arc<Cache>,
    functions: Range<u32>,
    threshold: AtomicU32,
    queue: Option<Arc<Mutex<Queue>>>,
}

/// Jobs for the background thread, which exists only while there are some.
#[derive(Default)]
struct Queue {
    jobs: VecDeque<Job>,
    busy: bool,
    worker: Option<JoinHandle<()>>,
}

impl Jit {
    fn enqueue(&self, shared: &Arc<Mutex<Queue>>, job: Job) -> std::io::Result<()> {
        let mut queue = lock(shared);
        if !queue.busy {
            let (cache, shared) = (self.cache.clone(), shared.clone());
            let thread = std::thread::Builder::new().name("scriptlift-jit".into());
            queue.worker = Some(thread.spawn(move || work(&cache, &shared))?);
            queue.busy = true;
        }
        queue.jobs.push_back(job);
        Ok(())
    }

    fn compile_now(&self, job: Job) -> Availability {
        let started = Instant::now();
        let availability = self.cache.complete(job);
        self.cache.note_wait(started.elapsed());
        availability
    }
}

fn work(cache: &Cache, shared: &Mutex<Queue>) {
    let next = || {
        let mut queue = lock(shared);
        queue.busy = !queue.jobs.is_empty();
        queue.jobs.pop_front()
    };
    while let Some(job) = next() {
        cache.complete(job);
    }
}

impl CodeSource for Jit {
    fn request(&self, function: u32, variant: Variant) -> Availability {
        if !self.functions.contains(&function) {
            return Availability::Refused;
        }
        let job = (function, variant);
        match (self.cache.look_up(job), &self.queue) {
            (None | Some(Availability::Pending), None) => self.compile_now(job),
            // A process that can have no more threads still gets its code.
            (None, Some(queue)) => match self.enqueue(queue, job) {
                Ok(()) => Availability::Pending,
                Err(_) => self.compile_now(job),
            },
            (Some(known), _) => known,
        }
    }

    fn threshold(&self, _function: u32) -> u32 {
        self.threshold.load(Relaxed)
    }

    fn prepare(&self, function: u32) {
        if self.functions.contains(&function) {
            self.compile_now((function, Variant::Optimistic));
        }
        self.threshold.store(0, Relaxed);
    }

    fn report(&self) -> CompileReport {
        self.cache.report()
    }
}

/// Waits for the function in hand, so that no thread outlives the module.
impl Drop for Jit {
    fn drop(&mut self) {
        let worker = self.queue.as_ref().and_then(|shared| {
            let mut queue = lock(shared);
            queue.jobs.clear();
            queue.worker.take()
        });
        if let Some(worker) = worker {
            // The worker catches the compiler's panics, so there is nothing to report.
            let _ = worker.join();
        }
    }
}
