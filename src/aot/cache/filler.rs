//! The background thread that compiles the object files that a cache lacks. It exists only while it has jobs.

use std::collections::{HashSet, VecDeque};
use std::io;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use scriptlift_jit::Packer;
use scriptlift_runtime::object::VmStamp;
use scriptlift_runtime::{BackgroundThread, Part};
use scriptlift_ssa::Lift;

use super::{CodeSettings, folder};
use crate::aot::Options;
use crate::replace::{Access, replace_file};

/// A request to compile one part of a program to the object file at `path`.
pub(super) struct Job {
    pub(super) path: PathBuf,
    pub(super) vm: VmStamp,
    pub(super) program: Arc<dyn Lift>,
    pub(super) part: Part,
    pub(super) settings: CodeSettings,
}

/// The cache's handle to its background thread. Dropping it abandons the unfinished jobs.
pub(super) struct Filler(Arc<JobQueue>);

/// The state that the cache shares with its background thread.
struct JobQueue {
    folder: PathBuf,
    max_bytes: u64,
    state: Mutex<State>,
    is_done: Condvar,
}

/// The part of a [`JobQueue`] that its lock protects. `error` is the first error since the last wait.
#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    /// The output paths of the queued jobs and of the job in progress. The thread is done when this is empty.
    paths: HashSet<PathBuf>,
    worker: Option<BackgroundThread>,
    is_abandoned: bool,
    error: Option<io::Error>,
}

impl JobQueue {
    /// Locks the queue's state, ignoring poisoning.
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs jobs until none is left, and evicts old files as it goes. This is the body of the background thread.
    fn work(&self) {
        let mut next = self.lock().jobs.pop_front();
        // Evicting lists the whole folder, so it is not done for each of a thousand small files.
        let mut bytes_since_eviction = 0;
        while let Some(job) = next {
            let mut outcome = self.compile(&job).map(|bytes| bytes_since_eviction += bytes);
            let is_last = self.lock().jobs.is_empty();
            let eviction_threshold = if is_last { 0 } else { self.max_bytes / 8 };
            if bytes_since_eviction > eviction_threshold {
                outcome = outcome.and(folder::evict(&self.folder, self.max_bytes));
                bytes_since_eviction = 0;
            }
            let mut state = self.lock();
            state.paths.remove(&job.path);
            state.error = state.error.take().or(outcome.err());
            next = state.jobs.pop_front();
        }
        self.is_done.notify_all();
    }

    /// Compiles a job and writes its file. Returns the number of bytes written, which is 0 if the job was abandoned.
    fn compile(&self, Job { path, vm, program, part, settings }: &Job) -> io::Result<u64> {
        folder::make_private(&self.folder)?;
        // One thread, so that the game keeps the others.
        let mut options = Options::new().jobs(NonZeroUsize::MIN).profile(settings.profile);
        if let Some(instructions) = settings.largest_function {
            options = options.largest_function(instructions);
        }
        let mut packer = Packer::new(options.0).map_err(io::Error::other)?;
        let mut proceed = || {
            if self.lock().is_abandoned {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        match packer.add(vm, "", program, part, None, &mut proceed) {
            ControlFlow::Continue(()) => {
                let file = packer.finish().map_err(io::Error::other)?.file;
                replace_file(path, &file, Access::Private)?;
                Ok(file.len() as u64)
            }
            ControlFlow::Break(()) => Ok(0),
        }
    }
}

impl Filler {
    /// Creates an empty queue for the cache in `folder`, whose files may take `max_bytes` in total. No thread is
    /// started until a job is submitted.
    pub(super) fn new(folder: PathBuf, max_bytes: u64) -> Self {
        Self(Arc::new(JobQueue {
            folder,
            max_bytes,
            state: Mutex::default(),
            is_done: Condvar::new(),
        }))
    }

    /// Queues a job unless its file is already pending, and starts the thread if it is not running.
    pub(super) fn submit(&self, job: Job) {
        let mut state = self.0.lock();
        let queue = self.0.clone();
        if state.paths.is_empty() {
            match BackgroundThread::spawn("scriptlift-cache", move || queue.work()) {
                Ok(worker) => state.worker = Some(worker),
                Err(error) => {
                    state.error = Some(error);
                    return;
                }
            }
        }
        if state.paths.insert(job.path.clone()) {
            state.jobs.push_back(job);
        }
    }

    /// Waits until no job is pending. Returns the first error since the last call.
    pub(super) fn wait(&self) -> io::Result<()> {
        let state = self.0.is_done.wait_while(self.0.lock(), |state| !state.paths.is_empty());
        state.unwrap_or_else(PoisonError::into_inner).error.take().map_or(Ok(()), Err)
    }
}

impl Drop for Filler {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        state.is_abandoned = true;
        state.jobs.clear();
        let worker = state.worker.take();
        drop(state);
        if let Some(worker) = worker {
            worker.wait();
        }
    }
}

impl std::fmt::Debug for Filler {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Filler").field("pending", &self.0.lock().paths.len()).finish()
    }
}
