//! Threads that each have a compiler.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, OnceLock};

use scriptlift_runtime::BackgroundThread;

use crate::cache::lock;
use crate::{CompileError, Compiler};

/// The jobs that are submitted between two waits for the threads. A wait for each job would cost a context switch each.
/// At most two batches are queued, since a job keeps its program in memory.
const BATCH: usize = 64;

type Job = Box<dyn FnOnce(&mut Compiler) + Send>;

/// The outcome of a job, once there is one.
pub(super) struct Ticket<T>(Arc<OnceLock<Result<T, CompileError>>>);

pub(super) struct Pool {
    jobs: Option<Sender<Job>>,
    submitted: usize,
    /// An empty job that is queued in front of the latest batch.
    batch_start: Option<Ticket<()>>,
    workers: Vec<BackgroundThread>,
    is_abandoned: Arc<AtomicBool>,
}

impl<T> Ticket<T> {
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
    pub(super) fn new(compilers: impl Iterator<Item = Compiler>) -> std::io::Result<Self> {
        let (sender, receiver) = channel::<Job>();
        let (receiver, is_abandoned) =
            (Arc::new(Mutex::new(receiver)), Arc::new(AtomicBool::new(false)));
        let spawn = |mut compiler: Compiler| {
            let (receiver, is_abandoned) = (receiver.clone(), is_abandoned.clone());
            let next = move || lock(&receiver).recv().ok().filter(|_| !is_abandoned.load(Relaxed));
            let work = move || std::iter::from_fn(next).for_each(|job| job(&mut compiler));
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

    fn queue<T: Send + Sync + 'static>(
        &self,
        work: impl FnOnce(&mut Compiler) -> Result<T, CompileError> + Send + 'static,
    ) -> Ticket<T> {
        let ticket = Ticket(Arc::default());
        let outcome = ticket.0.clone();
        let job = Box::new(move |compiler: &mut Compiler| _ = outcome.set(compiler.shielded(work)));
        let jobs = self.jobs.as_ref().expect("the queue is closed only when the pool is dropped");
        jobs.send(job).expect("the threads outlive the pool");
        ticket
    }
}

/// Waits for the functions in hand, and no others.
impl Drop for Pool {
    fn drop(&mut self) {
        self.is_abandoned.store(true, Relaxed);
        self.jobs = None;
        self.workers.drain(..).for_each(BackgroundThread::wait);
    }
}
