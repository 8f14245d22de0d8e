//! Executable memory on Linux, Android and other Unix systems, except Apple's.
//!
//! An open region is two *views* of the same pages, at different addresses: one is executable, and the other writable.

use std::ffi::c_int;
use std::io;

use libc::{MAP_ANONYMOUS, MAP_PRIVATE, PROT_EXEC, PROT_READ, PROT_WRITE};

/// A range of executable addresses.
#[derive(Debug)]
pub(crate) struct Region {
    executable: View,
    /// The writable view, while the region is open.
    writable: Option<View>,
    /// The process that made the region. After a `fork` two processes share its pages, and only this one adds to them.
    process: u32,
}

/// A mapping, which is unmapped when it is dropped.
#[derive(Debug)]
struct View {
    address: usize,
    size: usize,
}

impl Region {
    /// Creates a sealed region that holds `code`, and cannot be written again.
    pub(crate) fn sealed(code: &[u8]) -> io::Result<Self> {
        let size = code.len().max(1);
        let mut view = View::map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1)?;
        view.copy_in(0, code);
        view.protect(PROT_READ | PROT_EXEC)?;
        flush_instruction_cache(view.address, code.len());
        Ok(Self { executable: view, writable: None, process: std::process::id() })
    }

    /// Makes an empty region of `size` bytes that can be [written](Self::write). `is_for_perf` asks for memory whose
    /// functions Linux's `perf` can name from a perf map.
    pub(super) fn open(size: usize, is_for_perf: bool) -> io::Result<Self> {
        let (executable, writable) = two_views::map(size, is_for_perf)?;
        Ok(Self { executable, writable: Some(writable), process: std::process::id() })
    }

    pub(crate) fn start(&self) -> *const u8 {
        self.executable.pointer()
    }

    pub(super) fn size(&self) -> usize {
        self.executable.size
    }

    /// Returns whether more code may be written to the region: it has not been sealed, and this process is not a fork
    /// of the one that made it.
    pub(super) fn is_open(&self) -> bool {
        self.writable.is_some() && self.process == std::process::id()
    }

    /// Copies code to `offset` in an open region. That range must not have held code before.
    pub(super) fn write(&mut self, offset: usize, code: &[u8]) {
        self.writable.as_mut().expect("the region is open").copy_in(offset, code);
        flush_instruction_cache(self.executable.address + offset, code.len());
    }

    /// Unmaps the writable view, so that the region cannot be written again.
    pub(super) fn seal(&mut self) {
        self.writable = None;
    }
}

impl View {
    /// Maps `size` bytes with `mmap`, at an address that the system chooses. `file` is a file descriptor, or -1 for
    /// anonymous memory.
    fn map(size: usize, protection: c_int, flags: c_int, file: c_int) -> io::Result<Self> {
        // SAFETY: the system chooses the address, so no other mapping is replaced.
        let address = unsafe { libc::mmap(std::ptr::null_mut(), size, protection, flags, file, 0) };
        Self::adopt(address, size)
    }

    /// Takes over the result of `mmap` or `mremap`.
    fn adopt(address: *mut libc::c_void, size: usize) -> io::Result<Self> {
        if address == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { address: address.expose_provenance(), size })
    }

    fn pointer(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.address)
    }

    /// Sets the `PROT_*` flags of the whole mapping.
    fn protect(&mut self, protection: c_int) -> io::Result<()> {
        // SAFETY: the mapping is this view's own.
        if unsafe { libc::mprotect(self.pointer().cast(), self.size, protection) } != 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(())
    }

    /// Copies bytes into a view that is writable.
    fn copy_in(&mut self, offset: usize, bytes: &[u8]) {
        assert!(offset + bytes.len() <= self.size);
        // SAFETY: the range is within the mapping, and no reference to it exists.
        unsafe { self.pointer().add(offset).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) }
    }
}

impl Drop for View {
    fn drop(&mut self) {
        // SAFETY: the mapping is this view's own. A machine keeps alive the owner of any code that it can call.
        unsafe { libc::munmap(self.pointer().cast(), self.size) };
    }
}

#[cfg(any(target_os = "linux", target_os = "android"))]
mod two_views {
    use std::fs::File;
    use std::io;
    use std::os::fd::{AsRawFd, FromRawFd};

    use libc::{MAP_SHARED, PROT_EXEC, PROT_READ, PROT_WRITE};

    use super::View;

    /// Returns an executable and a writable view of the same new pages. On Linux, `is_for_perf` makes them anonymous
    /// memory, the only kind whose functions `perf` names from a perf map.
    #[cfg_attr(target_os = "android", expect(unused_variables))]
    pub(super) fn map(size: usize, is_for_perf: bool) -> io::Result<(View, View)> {
        #[cfg(target_os = "linux")]
        if is_for_perf {
            return map_anonymous(size);
        }
        let file = memory_file(size)?;
        let executable = View::map(size, PROT_READ | PROT_EXEC, MAP_SHARED, file.as_raw_fd())?;
        let writable = View::map(size, PROT_READ | PROT_WRITE, MAP_SHARED, file.as_raw_fd())?;
        Ok((executable, writable))
    }

    /// Returns an executable and a writable view of anonymous memory, because `perf` takes names from its map only for
    /// memory that belongs to no file. This is not the default, since emulators such as qemu-user cannot duplicate a
    /// mapping.
    #[cfg(target_os = "linux")]
    fn map_anonymous(size: usize) -> io::Result<(View, View)> {
        let flags = MAP_SHARED | libc::MAP_ANONYMOUS;
        let executable = View::map(size, PROT_READ | PROT_EXEC, flags, -1)?;
        // SAFETY: with an old size of 0, `mremap` leaves the mapping as it is and makes a second one.
        let address =
            unsafe { libc::mremap(executable.pointer().cast(), 0, size, libc::MREMAP_MAYMOVE) };
        let mut writable = View::adopt(address, size)?;
        writable.protect(PROT_READ | PROT_WRITE)?;
        Ok((executable, writable))
    }

    /// Makes a file that exists only in memory.
    fn memory_file(size: usize) -> io::Result<File> {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the call only writes `limit`.
        unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
        // Making any file larger than this limit would end the process with a signal.
        if limit.rlim_cur < size as libc::rlim_t {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        // SAFETY: the name ends in a NUL. Android's C library has no wrapper for this call before Android 11.
        let descriptor = unsafe {
            libc::syscall(libc::SYS_memfd_create, c"scriptlift".as_ptr(), libc::MFD_CLOEXEC)
        };
        if descriptor < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new, and nothing else owns it.
        let file = unsafe { File::from_raw_fd(descriptor as _) };
        file.set_len(size as u64)?;
        Ok(file)
    }
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
mod two_views {
    /// Fails, since other systems have no common way to map pages twice.
    pub(super) fn map(_size: usize, _: bool) -> std::io::Result<(super::View, super::View)> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}

/// Makes new code visible to the instruction fetches of all threads. The steps are those of the Arm Architecture
/// Reference Manual, under "Concurrent modification and execution of instructions".
#[cfg(target_arch = "aarch64")]
fn flush_instruction_cache(address: usize, length: usize) {
    use std::arch::asm;

    let cache_type: usize;
    // SAFETY: the register may be read in user mode.
    unsafe { asm!("mrs {}, ctr_el0", out(reg) cache_type, options(nomem, nostack)) };
    let lines = |log2_of_words: usize| {
        let line_bytes = 4 << (log2_of_words & 0xf);
        (address & !(line_bytes - 1)..address + length).step_by(line_bytes)
    };
    // SAFETY: the addresses are mapped and readable, and these instructions change no data.
    unsafe {
        for line in lines(cache_type >> 16) {
            asm!("dc cvau, {}", in(reg) line, options(nostack));
        }
        asm!("dsb ish", options(nostack));
        for line in lines(cache_type) {
            asm!("ic ivau, {}", in(reg) line, options(nostack));
        }
        asm!("dsb ish", "isb", options(nostack));
    }

    // This has the effect of an `isb` in every other thread. A kernel before 4.16 refuses it, and has no substitute.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    {
        const REGISTER_PRIVATE_EXPEDITED_SYNC_CORE: c_int = 1 << 6;
        const PRIVATE_EXPEDITED_SYNC_CORE: c_int = 1 << 5;
        for command in [REGISTER_PRIVATE_EXPEDITED_SYNC_CORE, PRIVATE_EXPEDITED_SYNC_CORE] {
            // SAFETY: the call takes no pointers.
            unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) };
        }
    }
}

/// Does nothing. The only other processor that gets native code is x86-64, which keeps its caches coherent.
#[cfg(not(target_arch = "aarch64"))]
fn flush_instruction_cache(_address: usize, _length: usize) {}
