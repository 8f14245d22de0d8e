//! The threads that compile while scripts go on. They exist only while there is work.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use scriptlift_runtime::{Assumptions, BackgroundThread, Usage, lower_thread_priority};

use crate::cache::{Cache, lock};
use crate::schedule::Schedule;

/// After so long on one function, a thread is no longer counted on for the others.
const PATIENCE: Duration = Duration::from_millis(25);
const MAX_WORKERS: usize = 4;
/// How long dropping a module waits for the functions in hand: about one frame.
const WAIT_AT_DROP: Duration = Duration::from_millis(16);

pub(crate) struct Background(Arc<Shared>);

struct Shared {
    cache: Arc<Cache>,
    queue: Mutex<Queue>,
    worker_has_ended: Condvar,
}

struct Queue {
    schedule: Schedule,
    workers: usize,
    /// When the newest worker last took a job, unless it has ended. The others end with their jobs.
    taken: Option<Instant>,
    newest: u64,
    threads: Vec<BackgroundThread>,
}

impl Background {
    pub(crate) fn new(cache: Arc<Cache>, is_thrifty: bool) -> Self {
        let schedule = Schedule::new(is_thrifty);
        let queue = Queue { schedule, workers: 0, taken: None, newest: 0, threads: Vec::new() };
        Self(Arc::new(Shared { cache, queue: Mutex::new(queue), worker_has_ended: Condvar::new() }))
    }

    /// Notes that a machine wants a function, and sees that some thread is free for the next one that is due. Fails if
    /// a thread is needed and none can be made.
    pub(crate) fn want(
        &self,
        function: u32,
        allowed: &Assumptions,
        usage: Usage,
    ) -> std::io::Result<()> {
        let mut queue = lock(&self.0.queue);
        queue
            .schedule
            .want(function, allowed, usage, || self.0.cache.program().compile_time(function));
        if queue.workers < MAX_WORKERS
            && queue.taken.is_none_or(|taken| taken.elapsed() > PATIENCE)
            && queue.schedule.is_worth_a_thread()
        {
            let (shared, number) = (self.0.clone(), queue.newest + 1);
            let thread = BackgroundThread::spawn("scriptlift-jit", move || shared.work(number))?;
            queue.threads.retain(|thread| !thread.is_finished());
            queue.threads.push(thread);
            (queue.workers, queue.newest, queue.taken) =
                (queue.workers + 1, number, Some(Instant::now()));
        }
        Ok(())
    }
}

impl Shared {
    fn work(&self, number: u64) {
        lower_thread_priority();
        let mut compiler = None;
        while let Some((function, allowed)) = self.next_job(number) {
            let started = Instant::now();
            self.cache.complete_with(&mut compiler, function, &allowed);
            lock(&self.queue).schedule.finish(function, started.elapsed());
        }
        self.worker_has_ended.notify_all();
    }

    /// The next job of the worker with this number. If there is none, it counts as ended.
    fn next_job(&self, number: u64) -> Option<(u32, Assumptions)> {
        let mut queue = lock(&self.queue);
        let mut job = None;
        if queue.newest == number {
            job = queue.schedule.take();
            queue.taken = job.is_some().then(Instant::now);
        }
        queue.workers -= usize::from(job.is_none());
        job
    }
}

/// Waits a little for the functions in hand. Cranelift cannot be interrupted, so a thread that needs longer is left to
/// finish its function alone. It keeps alive what it uses.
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
            threads.into_iter().for_each(BackgroundThread::wait);
        }
    }
}
