//! The threads that compile while scripts go on. They exist only while there is work.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::cache::{Cache, Job, lock};

/// After so long on one function, a thread is no longer counted on for the others.
const PATIENCE: Duration = Duration::from_millis(25);
const MAX_WORKERS: usize = 4;
/// A new thread can take a few milliseconds from the one that starts it, until the system moves it to
/// another processor. Scripts that are done within ten times that are better off without it.
const WARM_UP: Duration = Duration::from_millis(40);
/// On a busy processor, this leaves a compiling thread about a tenth of the time.
#[cfg(target_os = "linux")]
const NICE_INCREMENT: i32 = 10;

pub(crate) struct Background {
    cache: Arc<Cache>,
    queue: Arc<Mutex<Queue>>,
    /// How long the first job waits for a thread.
    delay: Duration,
}

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Job>,
    first_asked: Option<Instant>,
    workers: usize,
    /// When the newest worker last took a job, unless it has ended. The others end with their jobs.
    taken: Option<Instant>,
    newest: u64,
    threads: Vec<JoinHandle<()>>,
}

impl Background {
    pub(crate) fn new(cache: Arc<Cache>, is_eager: bool) -> Self {
        Self {
            cache,
            queue: Arc::default(),
            delay: if is_eager { Duration::ZERO } else { WARM_UP },
        }
    }

    /// Adds a job if one is given, and sees that some thread is free for those that wait. Fails if there
    /// is no thread, and none can be made.
    pub(crate) fn attend(&self, job: Option<Job>) -> std::io::Result<()> {
        let mut queue = lock(&self.queue);
        let has_work = job.is_some() || !queue.jobs.is_empty();
        if has_work
            && queue.first_asked.get_or_insert_with(Instant::now).elapsed() >= self.delay
            && queue.workers < MAX_WORKERS
            && queue.taken.is_none_or(|taken| taken.elapsed() > PATIENCE)
        {
            let (cache, shared, number) =
                (self.cache.clone(), self.queue.clone(), queue.newest + 1);
            let thread = std::thread::Builder::new().name("scriptlift-jit".into());
            let thread = thread.spawn(move || work(&cache, &shared, number))?;
            queue.threads.retain(|thread| !thread.is_finished());
            queue.threads.push(thread);
            (queue.workers, queue.newest, queue.taken) =
                (queue.workers + 1, number, Some(Instant::now()));
        }
        queue.jobs.extend(job);
        Ok(())
    }
}

fn work(cache: &Cache, shared: &Mutex<Queue>, number: u64) {
    lower_priority();
    let next = || {
        let mut queue = lock(shared);
        let is_newest = queue.newest == number;
        let job = queue.jobs.pop_front_if(|_| is_newest);
        if is_newest {
            queue.taken = job.map(|_| Instant::now());
        }
        queue.workers -= usize::from(job.is_none());
        job
    };
    let mut compiler = None;
    while let Some(job) = next() {
        cache.complete_with(&mut compiler, job);
    }
}

/// Lets the game's threads go first. At the same priority, a compiling thread that shares a processor with one
/// of them stops its frame for a whole time slice, which is several milliseconds.
#[cfg(target_os = "linux")]
fn lower_priority() {
    #[expect(unsafe_code, reason = "enters C")]
    // SAFETY: it takes no pointers. On Linux it changes only the calling thread, and after a failure nothing.
    unsafe {
        libc::nice(NICE_INCREMENT)
    };
}

/// On other Unix systems, `nice` would lower the priority of the whole game.
#[cfg(not(target_os = "linux"))]
fn lower_priority() {}

/// Waits for the functions in hand, so that no thread outlives the module.
impl Drop for Background {
    fn drop(&mut self) {
        let mut queue = lock(&self.queue);
        queue.jobs.clear();
        let threads = std::mem::take(&mut queue.threads);
        drop(queue);
        // A worker catches the compiler's panics, so there is nothing to report.
        threads.into_iter().for_each(|thread| _ = thread.join());
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[expect(unsafe_code, reason = "enters C")]
    fn nice_value() -> i32 {
        // SAFETY: it takes no pointers.
        unsafe { libc::getpriority(libc::PRIO_PROCESS, 0) }
    }

    #[test]
    fn only_the_compiling_thread_has_its_priority_lowered() {
        let before = nice_value();
        let compiling = std::thread::spawn(|| {
            lower_priority();
            nice_value()
        });
        assert_eq!(compiling.join().unwrap(), (before + NICE_INCREMENT).min(19));
        assert_eq!(nice_value(), before);
    }
}
