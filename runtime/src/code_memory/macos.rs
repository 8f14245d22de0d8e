//! Executable memory on macOS, by the rules of Apple's "Porting just-in-time compilers to Apple silicon".
//!
//! Under the hardened runtime, generated code must lie in a mapping that is made with `MAP_JIT`, and a process may
//! have only one. So all regions are parts of one *reservation*. Without the entitlement
//! `com.apple.security.cs.allow-jit` that cannot be made, and scripts are interpreted.
//!
//! On Apple silicon each thread can either write the reservation or execute it, and switches between the two. An Intel
//! processor has no such switch. There the protection of a region's pages is changed, so no region is open.

use std::ffi::{c_int, c_void};
use std::io;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use libc::{MAP_ANON, MAP_JIT, MAP_PRIVATE, PROT_EXEC, PROT_NONE, PROT_READ, PROT_WRITE};
use range_alloc::RangeAllocator;

/// The size of the reservation. Only the pages that are written take memory.
const RESERVED_BYTES: usize = 512 << 20;
/// The page size of Apple silicon, which is a multiple of Intel's.
const PAGE_BYTES: usize = 16 << 10;

/// The addresses of the reservation, once it has been made.
static RESERVATION: Mutex<Option<RangeAllocator<usize>>> = Mutex::new(None);

unsafe extern "C" {
    /// Discards the processor's cached instructions for `length` bytes from `start`.
    fn sys_icache_invalidate(start: *mut c_void, length: usize);
}

/// A range of executable addresses.
#[derive(Debug)]
pub(crate) struct Region {
    addresses: Range<usize>,
    is_open: bool,
}

impl Region {
    /// Creates a sealed region that holds `code`, and cannot be written again.
    pub(crate) fn sealed(code: &[u8]) -> io::Result<Self> {
        let mut region = Self::allocate(code.len().max(1))?;
        if threads_switch_access() {
            region.write(0, code);
        } else {
            protect(&region.addresses, PROT_READ | PROT_WRITE)?;
            region.copy_in(0, code);
            protect(&region.addresses, PROT_READ | PROT_EXEC)?;
        }
        region.seal();
        Ok(region)
    }

    /// Makes an empty region that can be [written](Self::write).
    pub(super) fn open(size: usize, _is_for_perf: bool) -> io::Result<Self> {
        if !threads_switch_access() {
            return Err(io::ErrorKind::Unsupported.into());
        }
        Self::allocate(size)
    }

    /// Takes at least `size` bytes, in whole pages, from the process's one `MAP_JIT` mapping, which is made on first
    /// use.
    fn allocate(size: usize) -> io::Result<Self> {
        let mut reservation = lock_reservation();
        let free = match &mut *reservation {
            Some(free) => free,
            None => reservation.insert(RangeAllocator::new(reserve()?)),
        };
        match free.allocate_range(size.next_multiple_of(PAGE_BYTES)) {
            Ok(addresses) => Ok(Self { addresses, is_open: true }),
            Err(_) => Err(io::ErrorKind::OutOfMemory.into()),
        }
    }

    pub(crate) fn start(&self) -> *const u8 {
        pointer(self.addresses.start).cast()
    }

    pub(super) fn size(&self) -> usize {
        self.addresses.len()
    }

    /// Returns whether more code may still be written to the region.
    pub(super) fn is_open(&self) -> bool {
        self.is_open
    }

    /// Copies code to `offset` in an open region. That range must not have held code before.
    pub(super) fn write(&mut self, offset: usize, code: &[u8]) {
        assert!(self.is_open && offset + code.len() <= self.size());
        // SAFETY: the switch concerns only this thread, which runs no generated code until it has switched back.
        unsafe { libc::pthread_jit_write_protect_np(0) };
        self.copy_in(offset, code);
        // SAFETY: the range is within the region.
        unsafe {
            libc::pthread_jit_write_protect_np(1);
            sys_icache_invalidate(pointer(self.addresses.start + offset), code.len());
        }
    }

    /// Copies code into the region, which this thread must be able to write.
    fn copy_in(&mut self, offset: usize, code: &[u8]) {
        let place = pointer(self.addresses.start + offset).cast::<u8>();
        // SAFETY: the callers ensure that the range is within the region, and no reference to it exists.
        unsafe { place.copy_from_nonoverlapping(code.as_ptr(), code.len()) }
    }

    /// Refuses later writes.
    pub(super) fn seal(&mut self) {
        self.is_open = false;
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: the pages are this region's own. A machine keeps alive the owner of any code that it can call.
        unsafe { libc::madvise(pointer(self.addresses.start), self.size(), libc::MADV_FREE) };
        if let Some(free) = &mut *lock_reservation() {
            free.free_range(self.addresses.clone());
        }
    }
}

/// Locks the allocator of the process's one `MAP_JIT` mapping. The allocator is `None` until that mapping has been
/// made.
fn lock_reservation() -> MutexGuard<'static, Option<RangeAllocator<usize>>> {
    RESERVATION.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes the *reservation*: the process's one `MAP_JIT` mapping, from which all regions are allocated. Returns its
/// addresses. It is never unmapped.
fn reserve() -> io::Result<Range<usize>> {
    let (protection, flags) =
        (PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANON | MAP_JIT);
    // SAFETY: the system chooses the address, so no other mapping is replaced.
    let start =
        unsafe { libc::mmap(std::ptr::null_mut(), RESERVED_BYTES, protection, flags, -1, 0) };
    if start == libc::MAP_FAILED {
        let cause = io::Error::last_os_error();
        let advice = "the program may lack the entitlement com.apple.security.cs.allow-jit";
        return Err(io::Error::new(cause.kind(), format!("{cause}; {advice}")));
    }
    let addresses = start.expose_provenance()..start.expose_provenance() + RESERVED_BYTES;
    if !threads_switch_access() {
        protect(&addresses, PROT_NONE)?;
    }
    Ok(addresses)
}

/// Returns whether each thread has its own switch between writing and executing `MAP_JIT` memory, as on Apple silicon.
fn threads_switch_access() -> bool {
    // SAFETY: the call takes no arguments, and has no preconditions.
    unsafe { libc::pthread_jit_write_protect_supported_np() != 0 }
}

/// Sets the `PROT_*` flags of a range of pages in the `MAP_JIT` mapping. The pages must hold no code that is in use.
fn protect(addresses: &Range<usize>, protection: c_int) -> io::Result<()> {
    // SAFETY: the callers pass pages of the reservation that have no code in use.
    if unsafe { libc::mprotect(pointer(addresses.start), addresses.len(), protection) } != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}

/// Converts an address in the `MAP_JIT` mapping to a pointer for a system call.
fn pointer(address: usize) -> *mut c_void {
    std::ptr::with_exposed_provenance_mut(address)
}
