//! What the library keeps for each thread: the text and lists that it gave last, and its last error.
//!
//! An ordinary thread-local is destroyed before `atexit` handlers and the destructors of statics run, and
//! hosts save their games in those. So this one has no destructor, and is emptied later in a thread's end.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use crate::borrowed::Keep;
use crate::status::Failure;

pub(crate) struct PerThread {
    pub(crate) given: Option<Keep>,
    pub(crate) failure: Option<Failure>,
}

const EMPTY: PerThread = PerThread { given: None, failure: None };

/// Learns that its thread is ending. While it waits for that, the system keeps this library loaded.
struct ThreadEnd;

thread_local! {
    static STATE: ManuallyDrop<RefCell<PerThread>> = const { ManuallyDrop::new(RefCell::new(EMPTY)) };
    static THREAD_END: ThreadEnd = const { ThreadEnd };
}

pub(crate) fn read<R>(read: impl FnOnce(&PerThread) -> R) -> R {
    STATE.with(|state| read(&state.borrow()))
}

pub(crate) fn change(change: impl FnOnce(&mut PerThread)) {
    STATE.with(|state| change(&mut state.borrow_mut()));
    if THREAD_END.try_with(|_| ()).is_err() {
        empty_at_thread_exit();
    }
}

fn empty() {
    STATE.with(|state| state.replace(EMPTY));
}

impl Drop for ThreadEnd {
    fn drop(&mut self) {
        if cfg!(unix) { empty_at_thread_exit() } else { empty() }
    }
}

/// The destructor of a key runs after those of thread-locals, and again if another key's has used the
/// library. `exit` runs none, so what the main thread has been given lasts as long as the process.
#[cfg(unix)]
fn empty_at_thread_exit() {
    static KEY: std::sync::OnceLock<Option<libc::pthread_key_t>> = std::sync::OnceLock::new();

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

/// Other systems have no later moment, so what a thread is given as it ends stays allocated.
#[cfg(not(unix))]
fn empty_at_thread_exit() {}
