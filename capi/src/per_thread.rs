//! The library's state for each thread: the text and lists of its last result, its last error, and
//! spare arenas.
//!
//! An ordinary thread-local is destroyed before `atexit` handlers and the destructors of statics
//! run, and hosts save their games in those. So this state has no destructor, and is emptied at a
//! later stage of the thread's exit.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use bumpalo::Bump;

use crate::status::Failure;

/// The most arenas that a thread keeps for reuse.
const MAX_SPARE_ARENAS: usize = 128;
/// The size of the largest arena that is kept for reuse.
const MAX_SPARE_BYTES: usize = 64 << 10;

/// The library's state for one thread. `failure` is its last error, and `spare` has empty arenas for reuse.
struct PerThread {
    /// The arena with the text and lists of the last result that had any.
    last_result: Option<Bump>,
    failure: Option<Failure>,
    spare: Vec<Bump>,
}

const EMPTY: PerThread = PerThread { last_result: None, failure: None, spare: Vec::new() };

/// A thread-local whose destructor detects that its thread is ending. Until that has run, the
/// system keeps this library loaded.
struct ThreadEnd;

thread_local! {
    static STATE: ManuallyDrop<RefCell<PerThread>> = const { ManuallyDrop::new(RefCell::new(EMPTY)) };
    static THREAD_END: ThreadEnd = const { ThreadEnd };
}

/// Calls `read` with the thread's last error.
pub(crate) fn read_failure<R>(read: impl FnOnce(Option<&Failure>) -> R) -> R {
    STATE.with(|state| read(state.borrow().failure.as_ref()))
}

/// Replaces the thread's last error.
pub(crate) fn set_failure(failure: Failure) {
    // The previous one may give an arena back, so it is dropped afterwards.
    let previous = change(|thread| thread.failure.replace(failure));
    drop(previous);
}

/// Stores the arena that holds a function's result, and recycles the arena of the thread's previous
/// result.
#[inline(never)]
pub(crate) fn set_given(arena: Bump) {
    change(|thread| {
        if let Some(previous) = thread.last_result.replace(arena) {
            thread.keep_spare(previous);
        }
    });
}

/// Returns an empty arena.
#[inline(never)]
pub(crate) fn take_arena() -> Bump {
    STATE.with(|state| state.borrow_mut().spare.pop()).unwrap_or_default()
}

/// Takes back an arena whose contents are no longer needed.
#[inline(never)]
pub(crate) fn return_arena(arena: Bump) {
    change(|thread| thread.keep_spare(arena));
}

impl PerThread {
    /// Empties an arena and keeps it for reuse. It is freed instead if it is too large, or if the thread has enough
    /// spare ones.
    #[inline]
    fn keep_spare(&mut self, mut arena: Bump) {
        if self.spare.len() < MAX_SPARE_ARENAS && arena.allocated_bytes() <= MAX_SPARE_BYTES {
            arena.reset();
            self.spare.push(arena);
        }
    }
}

/// Calls `change` with the thread's state, and arranges for that state to be emptied when the
/// thread ends.
#[inline]
fn change<R>(change: impl FnOnce(&mut PerThread) -> R) -> R {
    // Where thread-locals are on the heap, as with MinGW, the one that is used first is destroyed last.
    STATE.with(|state| {
        if THREAD_END.try_with(|_| ()).is_err() {
            empty_at_thread_exit();
        }
        change(&mut state.borrow_mut())
    })
}

/// Frees all of the calling thread's state.
#[cfg(not(windows))]
fn empty() {
    // Dropping the last error may give an arena back, which the second round drops.
    for _ in 0..2 {
        drop(STATE.with(|state| state.replace(EMPTY)));
    }
}

impl Drop for ThreadEnd {
    fn drop(&mut self) {
        #[cfg(unix)]
        empty_at_thread_exit();
        #[cfg(windows)]
        windows::drop_after_thread_exit(STATE.with(|state| state.replace(EMPTY)));
        #[cfg(not(any(unix, windows)))]
        empty();
    }
}

/// Arranges for the thread's state to be emptied by the destructor of a pthread key.
///
/// Such a destructor runs after those of thread-locals, and again if another key's destructor has
/// used the library. `exit` runs none, so the main thread's results last as long as the process.
#[cfg(unix)]
fn empty_at_thread_exit() {
    static KEY: std::sync::OnceLock<Option<libc::pthread_key_t>> = std::sync::OnceLock::new();

    /// Frees the state of a thread that is ending.
    extern "C" fn destructor(_: *mut libc::c_void) {
        empty();
    }

    let key = KEY.get_or_init(|| {
        let mut key = 0;
        // SAFETY: the call only writes `key`.
        (unsafe { libc::pthread_key_create(&mut key, Some(destructor)) } == 0).then_some(key)
    });
    if let Some(key) = *key {
        // SAFETY: the key is never deleted. Its value is never followed, and need only differ from null.
        unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) };
    }
}

/// Does nothing. Systems other than Unix have no later hook, so state that a thread first gets
/// while it is ending stays allocated.
#[cfg(not(unix))]
fn empty_at_thread_exit() {}

/// Frees a thread's state on Windows.
///
/// Windows tells a library of a thread's end before it destroys the host's thread-locals, which may
/// still read the thread's last result. So the state is kept until the thread is gone, and the next
/// thread to end drops it.
#[cfg(windows)]
mod windows {
    use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
    use std::sync::{Mutex, PoisonError};

    use windows_sys::Win32::Foundation::WAIT_OBJECT_0;
    use windows_sys::Win32::System::Threading::{
        GetCurrentThreadId, OpenThread, THREAD_SYNCHRONIZE, WaitForSingleObject,
    };

    use super::PerThread;

    /// A thread that has begun to end, and its state at that moment.
    struct Ending {
        thread: OwnedHandle,
        _state: PerThread,
    }

    // SAFETY: the state owns all that it points to, and is used again only to be dropped, after its thread is gone.
    unsafe impl Send for Ending {}

    static ENDING: Mutex<Vec<Ending>> = Mutex::new(Vec::new());

    /// Keeps the state of the calling thread, which is ending, until that thread is gone. Also frees the states of
    /// earlier threads that are gone by now. The state is leaked if the thread cannot be waited for.
    pub(super) fn drop_after_thread_exit(state: PerThread) {
        // SAFETY: the calls take no pointers.
        let thread = unsafe { OpenThread(THREAD_SYNCHRONIZE, 0, GetCurrentThreadId()) };
        if thread.is_null() {
            return std::mem::forget(state);
        }
        // SAFETY: the handle is new, and nothing else owns it.
        let thread = unsafe { OwnedHandle::from_raw_handle(thread) };
        let mut ending = ENDING.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: each handle is open.
        ending.retain(
            |each| unsafe { WaitForSingleObject(each.thread.as_raw_handle(), 0) } != WAIT_OBJECT_0,
        );
        ending.push(Ending { thread, _state: state });
        // Dropping another thread's last error has given its arena to this thread.
        drop(super::STATE.with(|state| state.replace(super::EMPTY)));
    }
}
