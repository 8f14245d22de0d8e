//! The threads that compile while scripts go on. They exist only while there is work.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use scriptlift_runtime::{Assumptions, BackgroundThread, Usage, lower_thread_priority};

use crate::program_units::ProgramUnits;
use crate::schedule::Schedule;
use crate::sync::lock;

/// How long a worker may spend on one function before another worker is started for the remaining ones.
const SLOW_COMPILATION: Duration = Duration::from_millis(25);
const MAX_WORKERS: usize = 4;
/// How long dropping a module waits for the functions that are being compiled: about one frame of a game.
const WAIT_AT_DROP: Duration = Duration::from_millis(16);

/// The background compilation of one module's functions.
pub(crate) struct Background(Arc<Shared>);

/// The state that a module shares with its worker threads.
struct Shared {
    units: Arc<ProgramUnits>,
    queue: Mutex<Queue>,
    worker_has_ended: Condvar,
}

/// The functions that wait to be compiled, and the worker threads that take them.
struct Queue {
    schedule: Schedule,
    /// The number of workers that have not ended.
    workers: usize,
    /// When the newest worker last took a job, or `None` if it has ended. Older workers end after their current jobs.
    taken: Option<Instant>,
    /// The number of the newest worker, which is the only one that takes jobs.
    newest: u64,
    threads: Vec<BackgroundThread>,
}

impl Background {
    /// Creates an empty queue that compiles into `units`. No thread is started yet. If `is_thrifty`, compiling takes
    /// only as much time as running the scripts has [earned](crate::schedule).
    pub(crate) fn new(units: Arc<ProgramUnits>, is_thrifty: bool) -> Self {
        let schedule = Schedule::new(is_thrifty);
        let queue = Queue { schedule, workers: 0, taken: None, newest: 0, threads: Vec::new() };
        Self(Arc::new(Shared { units, queue: Mutex::new(queue), worker_has_ended: Condvar::new() }))
    }

    /// Notes that a machine wants a function, and starts a worker if a function is due and no worker is free for it.
    /// Fails if a thread is needed and none can be started.
    pub(crate) fn want(
        &self,
        function: u32,
        allowed: &Assumptions,
        usage: Usage,
    ) -> std::io::Result<()> {
        let mut queue = lock(&self.0.queue);
        queue
            .schedule
            .want(function, allowed, usage, || self.0.units.program().compile_time(function));
        if queue.workers < MAX_WORKERS
            && queue.taken.is_none_or(|taken| taken.elapsed() > SLOW_COMPILATION)
            && queue.schedule.is_worth_a_thread()
        {
            let shared = self.0.clone();
            let number = queue.newest + 1;
            let thread = BackgroundThread::spawn("scriptlift-jit", move || shared.work(number))?;
            queue.threads.retain(|thread| !thread.is_finished());
            queue.threads.push(thread);
            queue.workers += 1;
            queue.newest = number;
            queue.taken = Some(Instant::now());
        }
        Ok(())
    }
}

impl Shared {
    /// Runs the worker with this number, which compiles functions until it gets no more jobs.
    fn work(&self, number: u64) {
        lower_thread_priority();
        let mut compiler = None;
        while let Some((function, allowed)) = self.next_job(number) {
            let started = Instant::now();
            self.units.get_or_compile_with(&mut compiler, function, &allowed);
            lock(&self.queue).schedule.finish(function, started.elapsed());
        }
        self.worker_has_ended.notify_all();
    }

    /// Returns the next function for the worker with this number, and what its code may assume. If there is none, the
    /// worker is counted as ended.
    fn next_job(&self, number: u64) -> Option<(u32, Assumptions)> {
        let mut queue = lock(&self.queue);
        let mut job = None;
        if queue.newest == number {
            job = queue.schedule.take();
            queue.taken = job.is_some().then(Instant::now);
        }
        if job.is_none() {
            queue.workers -= 1;
        }
        job
    }
}

/// Waits briefly for the functions that are being compiled. Cranelift cannot be interrupted, so a thread that needs
/// longer is left to finish its function alone. That thread keeps alive what it uses.
impl Drop for Background {
    fn drop(&mut self) {
        let mut queue = lock(&self.0.queue);
        queue.schedule.clear();
        let waited = self
            .0
            .worker_has_ended
            .wait_timeout_while(queue, WAIT_AT_DROP, |queue| queue.workers > 0);
        let (mut queue, timeout) = waited.unwrap_or_else(PoisonError::into_inner);
        let threads = std::mem::take(&mut queue.threads);
        drop(queue);
        if !timeout.timed_out() {
            for thread in threads {
                thread.wait();
            }
        }
    }
}
