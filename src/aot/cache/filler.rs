//! The thread that compiles what a cache lacks. It exists only while it has work.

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

use super::{Recipe, folder};
use crate::aot::Options;
use crate::tools::{Access, replace_file};

pub(super) struct Order {
    pub(super) path: PathBuf,
    pub(super) vm: VmStamp,
    pub(super) program: Arc<dyn Lift>,
    pub(super) part: Part,
    pub(super) recipe: Recipe,
}

pub(super) struct Filler(Arc<Desk>);

struct Desk {
    folder: PathBuf,
    max_bytes: u64,
    state: Mutex<State>,
    is_done: Condvar,
}

#[derive(Default)]
struct State {
    orders: VecDeque<Order>,
    /// Those of the orders, and of the one in hand.
    paths: HashSet<PathBuf>,
    worker: Option<BackgroundThread>,
    is_abandoned: bool,
    error: Option<io::Error>,
}

impl Desk {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self) {
        let mut next = self.lock().orders.pop_front();
        // Evicting lists the whole folder, so it is not done for each of a thousand small files.
        let mut bytes_since_eviction = 0;
        while let Some(order) = next {
            let mut outcome = self.fill(&order).map(|bytes| bytes_since_eviction += bytes);
            let is_last = self.lock().orders.is_empty();
            if bytes_since_eviction > if is_last { 0 } else { self.max_bytes / 8 } {
                outcome = outcome.and(folder::evict(&self.folder, self.max_bytes));
                bytes_since_eviction = 0;
            }
            let mut state = self.lock();
            state.paths.remove(&order.path);
            state.error = state.error.take().or(outcome.err());
            next = state.orders.pop_front();
        }
        self.is_done.notify_all();
    }

    /// Compiles an order and writes its file. Gives the number of bytes written.
    fn fill(&self, Order { path, vm, program, part, recipe }: &Order) -> io::Result<u64> {
        folder::make_private(&self.folder)?;
        // One thread, so that the game keeps the others.
        let options = Options::new().jobs(NonZeroUsize::MIN).profile(recipe.profile);
        let options = recipe.largest_function.into_iter().fold(options, Options::largest_function);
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
    pub(super) fn new(folder: PathBuf, max_bytes: u64) -> Self {
        Self(Arc::new(Desk { folder, max_bytes, state: Mutex::default(), is_done: Condvar::new() }))
    }

    pub(super) fn order(&self, order: Order) {
        let (mut state, desk) = (self.0.lock(), self.0.clone());
        if state.paths.is_empty() {
            match BackgroundThread::spawn("scriptlift-cache", move || desk.work()) {
                Ok(worker) => state.worker = Some(worker),
                Err(error) => return state.error = Some(error),
            }
        }
        if state.paths.insert(order.path.clone()) {
            state.orders.push_back(order);
        }
    }

    pub(super) fn wait(&self) -> io::Result<()> {
        let state = self.0.is_done.wait_while(self.0.lock(), |state| !state.paths.is_empty());
        state.unwrap_or_else(PoisonError::into_inner).error.take().map_or(Ok(()), Err)
    }
}

impl Drop for Filler {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        state.is_abandoned = true;
        state.orders.clear();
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
