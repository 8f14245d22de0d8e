//! The library's own threads, which compile, or write a recording, while the game goes on.
//!
//! A host may drop the owner of such a thread in the destructor of a static. In a Windows DLL that runs under the
//! loader's lock, which a thread needs in order to end, or after the system has killed all other threads. Joining would
//! deadlock in the first case, and panic in the second.

use std::io;
use std::thread::JoinHandle;

/// An OS thread of the library's own. Its closure must catch its own panics, and has no result.
#[derive(Debug)]
pub struct BackgroundThread(JoinHandle<()>);

impl BackgroundThread {
    /// Starts a thread with a name.
    pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        #[cfg(windows)]
        windows::keep_library_loaded();
        Ok(Self(std::thread::Builder::new().name(name.into()).spawn(work)?))
    }

    /// Returns whether the thread has finished its work.
    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    /// Waits for the thread to end. On Windows it waits only briefly, and then leaves the thread to end alone.
    pub fn wait(self) {
        #[cfg(windows)]
        windows::wait_briefly(&self.0);
        #[cfg(not(windows))]
        let _ = self.0.join();
    }
}

/// Lowers the calling thread's priority below that of the game's threads. At the same priority, a compiler thread that
/// shares a processor with one of them stalls its frame for a whole time slice, which is several milliseconds.
///
/// It does nothing on systems other than Linux and Windows, where `nice` would lower the priority of the whole game.
pub fn lower_thread_priority() {
    #[cfg(target_os = "linux")]
    linux::lower_priority();
    #[cfg(windows)]
    windows::lower_priority();
}

#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "calls the system")]
mod linux {
    /// On a busy processor, this leaves a thread about a tenth of the time.
    const NICE_INCREMENT: i32 = 10;

    /// Lowers the calling thread's priority by raising its nice value. A failure is ignored.
    pub(super) fn lower_priority() {
        // SAFETY: it takes no pointers. On Linux it changes only the calling thread, and after a failure nothing.
        unsafe { libc::nice(NICE_INCREMENT) };
    }

    #[test]
    fn only_the_calling_thread_has_its_priority_lowered() {
        // SAFETY: it takes no pointers.
        let nice_value = || unsafe { libc::getpriority(libc::PRIO_PROCESS, 0) };
        let before = nice_value();
        let compiling = std::thread::spawn(move || {
            lower_priority();
            nice_value()
        });
        assert_eq!(compiling.join().unwrap(), (before + NICE_INCREMENT).min(19));
        assert_eq!(nice_value(), before);
    }
}

#[cfg(windows)]
#[expect(unsafe_code, reason = "calls the system")]
mod windows {
    use std::os::windows::io::AsRawHandle;
    use std::sync::Once;
    use std::thread::JoinHandle;

    use windows_sys::Win32::System::LibraryLoader::{
        GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleHandleExW,
    };
    use windows_sys::Win32::System::Threading::{
        GetCurrentThread, SetThreadPriority, THREAD_PRIORITY_BELOW_NORMAL, WaitForSingleObject,
    };

    const LONGEST_WAIT_MILLISECONDS: u32 = 100;

    /// Keeps the DLL that has this code loaded until the process ends, since a thread may outlive the module or the
    /// recorder that started it.
    pub(super) fn keep_library_loaded() {
        static PINNED: Once = Once::new();
        PINNED.call_once(|| {
            let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
            let mut module = std::ptr::null_mut();
            // SAFETY: under these flags the name is any address in the module, and is not read.
            unsafe { GetModuleHandleExW(flags, (&raw const PINNED).cast(), &mut module) };
        });
    }

    /// Waits for `thread` to end, but for no longer than [`LONGEST_WAIT_MILLISECONDS`].
    pub(super) fn wait_briefly(thread: &JoinHandle<()>) {
        // SAFETY: the handle is open for as long as it is borrowed.
        unsafe { WaitForSingleObject(thread.as_raw_handle(), LONGEST_WAIT_MILLISECONDS) };
    }

    /// Sets the calling thread's priority to "below normal". A failure is ignored.
    pub(super) fn lower_priority() {
        // SAFETY: the calls take no pointers, and a failure changes nothing.
        unsafe { SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_BELOW_NORMAL) };
    }
}
