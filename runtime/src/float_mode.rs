//! Keeps the host's floating-point mode away from the library.
//!
//! A thread's *mode* is its rounding direction, its treatment of denormal numbers, and the exceptions
//! that trap. Rust and Cranelift both assume the default mode, and games often set another. So the
//! library *sets the host's mode aside* while it works, and *puts it back* for each callback and before
//! it returns. For a host in the default mode, that costs one read of a register on the way in.
//!
//! No mode is set aside while the host's code runs, so a callback may switch to another fiber.
#![expect(unsafe_code, reason = "reads and writes the processor's control register")]

use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Whether any thread has ever set a mode aside. Until then no callback pays for a thread-local read.
static IS_EVER_SET_ASIDE: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The host's mode, while it is set aside and the default mode is in effect.
    static SET_ASIDE: Cell<Option<FloatMode>> = const { Cell::new(None) };
}

/// Runs `work` in the default floating-point mode, and then restores the mode that the thread had.
#[inline(always)]
pub fn in_default_float_mode<R>(mut work: impl FnOnce() -> R) -> R {
    let put_back = if set_aside() {
        work = optimization_barrier(work);
        Some(PutBack)
    } else {
        None
    };
    let result = work();
    if put_back.is_some() { optimization_barrier(result) } else { result }
}

/// Runs one of the host's Rust callbacks in the host's own floating-point mode.
#[inline(always)]
pub fn in_host_float_mode<R>(callback: impl FnOnce() -> R) -> R {
    let _set_aside = if put_back() { Some(SetAside) } else { None };
    callback()
}

/// Restores the floating-point mode that the host had set, if the library has switched to the default mode. Call it
/// before a callback, in a VM that computes no floats afterwards.
#[inline(always)]
pub fn return_to_host_float_mode() {
    put_back();
}

/// Runs `body`, the body of a function that C has called, in the default mode. Afterwards the thread has the mode that
/// the host set last, which may have been in a [callback](call_into_c).
#[inline(always)]
pub fn called_from_c<R>(body: impl FnOnce() -> R) -> R {
    returning_to_c(|| in_default_float_mode(body))
}

/// Runs the body of a function that C has called, and that computes no floats itself. Afterwards the thread
/// has the mode that the host set last, as after [`called_from_c`].
#[inline(always)]
pub fn returning_to_c<R>(body: impl FnOnce() -> R) -> R {
    let _put_back = PutBack;
    body()
}

/// Runs one of the host's C callbacks in the host's own floating-point mode. Unlike Rust, C may change the mode.
#[inline(always)]
pub fn call_into_c<R>(callback: impl FnOnce() -> R) -> R {
    put_back();
    let _set_aside = SetAside;
    callback()
}

/// Hides a value from the optimiser, which could otherwise move arithmetic that uses it or produces it
/// across a change of mode.
#[inline(always)]
fn optimization_barrier<T>(value: T) -> T {
    crate::cold_path();
    black_box(value)
}

/// Switches the thread to the default floating-point mode, and saves its previous mode for [`put_back`]. Returns
/// whether that mode was a different one.
#[inline(always)]
fn set_aside() -> bool {
    /// Saves `mode`, and switches to the default mode.
    #[cold]
    #[inline(never)]
    fn switch(mode: FloatMode) {
        IS_EVER_SET_ASIDE.store(true, Relaxed);
        SET_ASIDE.set(Some(mode));
        // SAFETY: this is the mode that Rust assumes.
        unsafe { register::write(register::DEFAULT) };
    }

    let mode = FloatMode::current();
    if mode.is_default() {
        return false;
    }
    switch(mode);
    true
}

/// Restores the floating-point mode that [`set_aside`] has saved. Returns whether there was one.
#[inline(always)]
fn put_back() -> bool {
    /// Restores and forgets this thread's saved mode. Returns whether there was one.
    #[cold]
    #[inline(never)]
    fn switch() -> bool {
        let Some(mode) = SET_ASIDE.take() else { return false };
        // SAFETY: the host has set this mode, and what runs next is the host's own code.
        unsafe { register::write(mode.0) };
        true
    }

    IS_EVER_SET_ASIDE.load(Relaxed) && switch()
}

/// A guard that puts the host's mode back when it is dropped, including during a panic.
struct PutBack;

impl Drop for PutBack {
    #[inline(always)]
    fn drop(&mut self) {
        put_back();
    }
}

/// A guard that sets the host's mode aside when it is dropped, including during a panic.
struct SetAside;

impl Drop for SetAside {
    #[inline(always)]
    fn drop(&mut self) {
        set_aside();
    }
}

/// A thread's floating-point mode. Tests and the fuzzer use it to simulate a host that sets one.
#[derive(Clone, Copy, Debug)]
pub struct FloatMode(register::Bits);

impl FloatMode {
    /// The default mode, and then modes that round in another direction or flush denormals to zero.
    pub const NON_TRAPPING: [Self; 5] = [
        Self(register::DEFAULT),
        Self(register::DEFAULT | register::FLUSH_TO_ZERO),
        Self(register::DEFAULT | register::ROUND_DOWN),
        Self(register::DEFAULT | register::ROUND_UP),
        Self(register::DEFAULT | register::ROUND_DOWN | register::ROUND_UP),
    ];

    /// The mode in which every exception traps, on a processor that has traps.
    pub const TRAPPING: Self = Self(register::TRAPPING);

    /// Returns the mode of the calling thread.
    #[inline(always)]
    pub fn current() -> Self {
        Self(register::read())
    }

    /// Returns whether this is the mode that Rust and Cranelift assume. Status flags are ignored.
    #[inline(always)]
    fn is_default(self) -> bool {
        self == Self(register::DEFAULT)
    }

    /// Runs `host` in this mode.
    ///
    /// # Safety
    /// Rust's own arithmetic is undefined in any mode but the default, so nothing may rely on the results
    /// of floating-point operations in `host` itself.
    pub unsafe fn run<R>(self, host: impl FnOnce() -> R) -> R {
        /// A guard that restores a mode when it is dropped.
        struct Restore(FloatMode);

        impl Drop for Restore {
            fn drop(&mut self) {
                // SAFETY: the thread had this mode before.
                unsafe { register::write(self.0.0) };
            }
        }

        let _restore = Restore(Self::current());
        // SAFETY: the caller vouches for what runs in it.
        unsafe { register::write(self.0) };
        optimization_barrier(optimization_barrier(host)())
    }
}

/// Compares modes, ignoring the status flags that record which exceptions have happened.
impl PartialEq for FloatMode {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.0 & !register::STATUS_FLAGS == other.0 & !register::STATUS_FLAGS
    }
}

/// Access to MXCSR, the register that holds the floating-point mode of SSE. Nothing here uses the x87 unit, which has a
/// mode of its own.
#[cfg(target_arch = "x86_64")]
mod register {
    use std::arch::asm;
    use std::mem::MaybeUninit;

    pub(super) type Bits = u32;

    /// All six exceptions are masked.
    pub(super) const DEFAULT: Bits = 0x3f << 7;
    pub(super) const TRAPPING: Bits = 0;
    pub(super) const STATUS_FLAGS: Bits = 0x3f;
    /// The bits that treat denormals as zero: FTZ for results, and DAZ for operands.
    pub(super) const FLUSH_TO_ZERO: Bits = 1 << 15 | 1 << 6;
    pub(super) const ROUND_DOWN: Bits = 1 << 13;
    pub(super) const ROUND_UP: Bits = 1 << 14;

    /// Returns the calling thread's MXCSR, the control and status register of SSE.
    #[inline(always)]
    pub(super) fn read() -> Bits {
        let mut bits = MaybeUninit::<Bits>::uninit();
        // SAFETY: the instruction writes those four bytes, and changes nothing else.
        unsafe {
            asm!("stmxcsr [{}]", in(reg) bits.as_mut_ptr(), options(nostack, preserves_flags));
            bits.assume_init()
        }
    }

    /// # Safety
    /// No Rust code may rely on floating-point arithmetic until the default mode is back.
    #[inline(always)]
    pub(super) unsafe fn write(bits: Bits) {
        // SAFETY: no value here has a reserved bit set, and the caller vouches for the mode.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const bits, options(nostack)) };
    }
}

/// Access to FPCR, the register that holds the floating-point mode on AArch64.
#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    pub(super) type Bits = u64;

    pub(super) const DEFAULT: Bits = 0;
    pub(super) const TRAPPING: Bits = 0x1f << 8 | 1 << 15;
    /// The status flags are in another register.
    pub(super) const STATUS_FLAGS: Bits = 0;
    pub(super) const FLUSH_TO_ZERO: Bits = 1 << 24;
    pub(super) const ROUND_DOWN: Bits = 1 << 23;
    pub(super) const ROUND_UP: Bits = 1 << 22;

    /// Returns the calling thread's FPCR, the floating-point control register.
    #[inline(always)]
    pub(super) fn read() -> Bits {
        let bits;
        // SAFETY: the instruction changes nothing but its result.
        unsafe { asm!("mrs {}, fpcr", out(reg) bits, options(nomem, nostack, preserves_flags)) };
        bits
    }

    /// # Safety
    /// No Rust code may rely on floating-point arithmetic until the default mode is back.
    #[inline(always)]
    pub(super) unsafe fn write(bits: Bits) {
        // SAFETY: the caller vouches for the mode.
        unsafe { asm!("msr fpcr, {}", in(reg) bits, options(nostack, preserves_flags)) };
    }
}

/// On any other processor the mode is taken to be the default.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod register {
    pub(super) type Bits = u32;

    pub(super) const DEFAULT: Bits = 0;
    pub(super) const TRAPPING: Bits = 0;
    pub(super) const STATUS_FLAGS: Bits = 0;
    pub(super) const FLUSH_TO_ZERO: Bits = 0;
    pub(super) const ROUND_DOWN: Bits = 0;
    pub(super) const ROUND_UP: Bits = 0;

    /// Returns the default mode, since this processor's mode is not examined.
    pub(super) fn read() -> Bits {
        DEFAULT
    }

    /// # Safety
    /// It has no condition, and is unsafe only to match the other processors.
    pub(super) unsafe fn write(_: Bits) {}
}
