//! How much of the thread's native stack is left, and how runs share it.
//!
//! A host function that runs a script nests on the native stack, and a thread may have little. The number
//! of nested runs that a thread admits is worked out from the room at the outermost one, which is the
//! same in every engine. The real room is tested too, for host functions with large frames.
//!
//! A fiber's stack is unknown to the system, except on Windows. There only `Limits::nesting` applies.
#![expect(unsafe_code, reason = "asks the system for the stack's bounds")]

/// The bytes that are kept free below the newest run, for its host functions and for reporting a fault.
const RESERVE: usize = 32 << 10;

/// The stack space that each nested run is assumed to need, for the library's frames and a small host function's.
const BYTES_PER_NESTED_RUN: usize = if cfg!(debug_assertions) { 12 << 10 } else { 3 << 10 };

/// The addresses of a thread's stack, which grows downward.
#[derive(Clone, Copy)]
struct Bounds {
    low: usize,
    size: usize,
}

impl Bounds {
    /// The bounds of an unknown stack, which contain no address.
    const UNKNOWN: Self = Self { low: usize::MAX, size: 0 };

    /// Returns the part of the stack above the reserve. The reserve is at most a quarter of the stack, so that a very
    /// small stack still runs scripts that do not nest.
    #[inline]
    fn usable(self) -> Self {
        let reserve = RESERVE.min(self.size / 4);
        Self { low: self.low + reserve, size: self.size - reserve }
    }
}

/// Returns the unreserved bytes below `address`, or `usize::MAX` if it is not on the thread's known stack. This is the
/// slow path, for an address outside the cached usable bounds.
#[cold]
#[inline(never)]
fn measure_spare(address: usize) -> usize {
    let bounds = system::bounds();
    if address.wrapping_sub(bounds.low) < bounds.size {
        address.saturating_sub(bounds.usable().low)
    } else {
        usize::MAX
    }
}

/// Returns an address in the caller's native frame.
#[inline(always)]
pub(crate) fn stack_address() -> usize {
    let marker = std::mem::MaybeUninit::<u8>::uninit();
    marker.as_ptr().addr()
}

/// A place on the native stack.
#[derive(Clone, Copy, Debug)]
pub struct StackPosition {
    address: usize,
    /// The bytes below `address` that are not reserved, or `usize::MAX` if that is unknown.
    spare: usize,
}

impl StackPosition {
    /// Returns the caller's position on the native stack.
    #[inline(always)]
    pub fn here() -> Self {
        let address = stack_address();
        let usable = system::known_usable_bounds();
        let spare = address.wrapping_sub(usable.low);
        Self { address, spare: if spare < usable.size { spare } else { measure_spare(address) } }
    }

    /// Returns the bytes that may be used below this position, or `None` if the stack's bounds are unknown, as on a
    /// fiber that the host has created.
    #[inline]
    pub fn spare_bytes(self) -> Option<usize> {
        (self.spare != usize::MAX).then_some(self.spare)
    }

    /// Returns whether there is enough stack for a run to start here.
    #[inline]
    pub(crate) fn has_room(self) -> bool {
        self.spare > 0
    }

    /// Returns whether `runs` nested runs fit below an outermost run that started here. A quarter of the room is left
    /// for compiled calls.
    #[inline]
    pub(crate) fn admits(self, runs: u32) -> bool {
        runs as usize <= self.spare / 4 * 3 / BYTES_PER_NESTED_RUN
    }

    /// Returns the lowest stack address at which native code may make a call, in a run that starts here inside
    /// `outer_runs` others. `allowance` is in bytes. Halving it at each level of nesting bounds the sum over all
    /// levels.
    #[inline]
    pub(crate) fn call_limit(self, allowance: usize, outer_runs: u32) -> usize {
        let allowance = allowance.min(self.spare / 8).checked_shr(outer_runs).unwrap_or(0);
        self.address.saturating_sub(allowance)
    }
}

#[cfg(any(target_os = "linux", target_os = "android", target_vendor = "apple"))]
mod system {
    use std::cell::Cell;

    use super::Bounds;

    thread_local! {
        static BOUNDS: Cell<Option<Bounds>> = const { Cell::new(None) };
        static USABLE: Cell<Bounds> = const { Cell::new(Bounds::UNKNOWN) };
    }

    /// Returns the cached usable bounds of this thread's stack. They are cached per thread and not per machine, since a
    /// later thread may get a smaller stack at the same addresses.
    #[inline(always)]
    pub(super) fn known_usable_bounds() -> Bounds {
        USABLE.try_with(Cell::get).unwrap_or(Bounds::UNKNOWN)
    }

    /// Returns the bounds of this thread's whole stack. The system is asked only on the first call.
    #[inline]
    pub(super) fn bounds() -> Bounds {
        BOUNDS.get().unwrap_or_else(cache_bounds)
    }

    /// Asks the system for the bounds of this thread's stack, and caches them.
    #[cold]
    #[inline(never)]
    fn cache_bounds() -> Bounds {
        // Without a limit on its size, the main thread's stack is said to reach down to the heap, into
        // which range the heap and any fibers on it then grow.
        let bounds =
            query_bounds().filter(|bounds| bounds.size <= 1 << 30).unwrap_or(Bounds::UNKNOWN);
        BOUNDS.set(Some(bounds));
        USABLE.set(bounds.usable());
        bounds
    }

    /// Asks the system for the bounds of this thread's stack. Returns `None` if it gives no reliable answer.
    #[cfg(not(target_vendor = "apple"))]
    fn query_bounds() -> Option<Bounds> {
        // musl gives only as much of the main thread's stack as has been used so far.
        if cfg!(target_env = "musl")
            // SAFETY: neither call has preconditions.
            && unsafe { libc::syscall(libc::SYS_gettid) == libc::getpid() as _ }
        {
            return None;
        }
        let mut attributes = std::mem::MaybeUninit::uninit();
        let (mut low, mut size) = (std::ptr::null_mut(), 0);
        // SAFETY: the attributes are read and destroyed only after the first call has filled them in.
        let status = unsafe {
            if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
                return None;
            }
            let status = libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
            status
        };
        (status == 0).then_some(Bounds { low: low.addr(), size })
    }

    /// Asks the system for the bounds of this thread's stack. Returns `None` if its answer is impossible.
    #[cfg(target_vendor = "apple")]
    fn query_bounds() -> Option<Bounds> {
        // SAFETY: both calls only read the calling thread's own record.
        let (high, size) = unsafe {
            let thread = libc::pthread_self();
            (libc::pthread_get_stackaddr_np(thread), libc::pthread_get_stacksize_np(thread))
        };
        Some(Bounds { low: high.addr().checked_sub(size)?, size })
    }
}

#[cfg(windows)]
mod system {
    use windows_sys::Win32::System::Threading::GetCurrentThreadStackLimits;

    use super::Bounds;

    /// Returns the bounds of the current stack, without the reserve at its low end.
    #[inline]
    pub(super) fn known_usable_bounds() -> Bounds {
        bounds().usable()
    }

    /// Returns the bounds of the current stack. They change with the fiber, so they are not cached.
    #[inline]
    pub(super) fn bounds() -> Bounds {
        let (mut low, mut high) = (0, 0);
        // SAFETY: the call only writes the two numbers.
        unsafe { GetCurrentThreadStackLimits(&mut low, &mut high) };
        high.checked_sub(low).map_or(Bounds::UNKNOWN, |size| Bounds { low, size })
    }
}

#[cfg(not(any(target_os = "linux", target_os = "android", target_vendor = "apple", windows)))]
mod system {
    /// Returns bounds that contain no address, since this system cannot be asked.
    pub(super) fn known_usable_bounds() -> super::Bounds {
        super::Bounds::UNKNOWN
    }

    /// Returns bounds that contain no address, since this system cannot be asked.
    pub(super) fn bounds() -> super::Bounds {
        super::Bounds::UNKNOWN
    }
}
