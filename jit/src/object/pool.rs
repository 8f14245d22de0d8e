//! Threads that each have a compiler.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::JoinHandle;

use crate::cache::lock;
use crate::{CompileError, Compiler};

/// The jobs that may wait. Each keeps its program in memory.
const BACKLOG: usize = 128;

type Job = Box<dyn FnOnce(&mut Compiler) + Send>;

/// The outcome of a job, once there is one.
pub(super) struct Ticket<T>(Arc<OnceLock<Result<T, CompileError>>>);

pub(super) struct Pool {
    jobs: Option<SyncSender<Job>>,
    workers: Vec<JoinHandle<()>>,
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
        let (sender, receiver) = sync_channel::<Job>(BACKLOG);
        let (receiver, is_abandoned) =
            (Arc::new(Mutex::new(receiver)), Arc::new(AtomicBool::new(false)));
        let spawn = |mut compiler: Compiler| {
            let (receiver, is_abandoned) = (receiver.clone(), is_abandoned.clone());
            let next = move || lock(&receiver).recv().ok().filter(|_| !is_abandoned.load(Relaxed));
            let work = move || std::iter::from_fn(next).for_each(|job| job(&mut compiler));
            std::thread::Builder::new().name("scriptlift-aot".into()).spawn(work)
        };
        Ok(Self {
            workers: compilers.map(spawn).collect::<Result<_, _>>()?,
            jobs: Some(sender),
            is_abandoned,
        })
    }

    /// Waits if the threads are far behind.
    pub(super) fn submit<T: Send + Sync + 'static>(
        &self,
        work: impl FnOnce(&mut Compiler) -> Result<T, CompileError> + Send + 'static,
    ) -> Ticket<T> {
        let ticket = Ticket(Arc::default());
        let outcome = ticket.0.clone();
        let job = Box::new(move |compiler: &mut Compiler| _ = outcome.set(compiler.shielded(work)));
        self.jobs
            .iter()
            .next()
            .and_then(|jobs| jobs.send(job).ok())
            .expect("the threads outlive the pool");
        ticket
    }
}

/// Waits for the functions in hand, and no others.
impl Drop for Pool {
    fn drop(&mut self) {
        self.is_abandoned.store(true, Relaxed);
        self.jobs = None;
        // A job catches the compiler's panics, so there is nothing to report.
        self.workers.drain(..).for_each(|worker| _ = worker.join());
    }
}
