//! A pool of threads that each have a compiler.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, OnceLock};

use scriptlift_runtime::BackgroundThread;

use crate::sync::lock;
use crate::{CompileError, Compiler};

/// The number of jobs that are submitted between two waits for the threads. Waiting for every job would cost a context
/// switch each time. At most two batches are queued, since a job keeps its program in memory.
const BATCH: usize = 64;

type Job = Box<dyn FnOnce(&mut Compiler) + Send>;

/// A handle to the outcome of a job, which can be waited for.
pub(super) struct Ticket<T>(Arc<OnceLock<Result<T, CompileError>>>);

/// The compiling threads, and the queue of their jobs.
pub(super) struct Pool {
    jobs: Option<Sender<Job>>,
    submitted: usize,
    /// An empty job that is queued in front of the latest batch.
    batch_start: Option<Ticket<()>>,
    workers: Vec<BackgroundThread>,
    /// Whether the pool is being dropped, so that the threads start no more jobs.
    is_abandoned: Arc<AtomicBool>,
}

impl<T> Ticket<T> {
    /// Blocks until the job has finished, and returns its outcome.
    pub(super) fn wait(&self) -> Result<&T, CompileError> {
        self.0.wait().as_ref().map_err(Clone::clone)
    }
}

impl<T> Clone for Ticket<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl Pool {
    /// Starts one thread for each compiler. Fails if a thread cannot be started.
    pub(super) fn new(compilers: impl Iterator<Item = Compiler>) -> std::io::Result<Self> {
        let (sender, receiver) = channel::<Job>();
        let receiver = Arc::new(Mutex::new(receiver));
        let is_abandoned = Arc::new(AtomicBool::new(false));
        let spawn = |mut compiler: Compiler| {
            let receiver = receiver.clone();
            let is_abandoned = is_abandoned.clone();
            // The lock is released when this closure returns, so it is not held during a job.
            let next_job = move || lock(&receiver).recv();
            let work = move || {
                while let Ok(job) = next_job()
                    && !is_abandoned.load(Relaxed)
                {
                    job(&mut compiler);
                }
            };
            BackgroundThread::spawn("scriptlift-aot", work)
        };
        Ok(Self {
            workers: compilers.map(spawn).collect::<Result<_, _>>()?,
            jobs: Some(sender),
            submitted: 0,
            batch_start: None,
            is_abandoned,
        })
    }

    /// Queues a job, after waiting if the threads are far behind.
    pub(super) fn submit<T: Send + Sync + 'static>(
        &mut self,
        work: impl FnOnce(&mut Compiler) -> Result<T, CompileError> + Send + 'static,
    ) -> Ticket<T> {
        if self.submitted.is_multiple_of(BATCH) {
            if let Some(batch_start) = &self.batch_start {
                _ = batch_start.wait();
            }
            self.batch_start = Some(self.queue(|_| Ok(())));
        }
        self.submitted += 1;
        self.queue(work)
    }

    /// Queues a job without waiting, and returns the handle to its outcome. A panic in the job becomes an error.
    fn queue<T: Send + Sync + 'static>(
        &self,
        work: impl FnOnce(&mut Compiler) -> Result<T, CompileError> + Send + 'static,
    ) -> Ticket<T> {
        let ticket = Ticket(Arc::default());
        let outcome = ticket.0.clone();
        let job =
            Box::new(move |compiler: &mut Compiler| _ = outcome.set(compiler.catch_panics(work)));
        let jobs = self.jobs.as_ref().expect("the queue is closed only when the pool is dropped");
        jobs.send(job).expect("the threads outlive the pool");
        ticket
    }
}

/// Waits for the jobs that have started, and discards the others.
impl Drop for Pool {
    fn drop(&mut self) {
        self.is_abandoned.store(true, Relaxed);
        self.jobs = None;
        for worker in self.workers.drain(..) {
            worker.wait();
        }
    }
}
