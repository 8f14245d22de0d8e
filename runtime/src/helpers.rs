//! Support for a VM's helpers: the Rust functions that native code calls.
#![expect(unsafe_code, reason = "entered from native code")]

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::Vm;
use crate::abi::{Context, ExitReason, LEFT};

/// Declares a VM's helpers, each a name and a function generic over the host's data: `HelperId`
/// for its lifter, and the table `$State::HELPERS` for its context, in the same order.
#[macro_export]
macro_rules! helpers {
    ($State:ident; $($id:ident $function:ident,)*) => {
        #[cfg(feature = "lift")]
        #[derive(Clone, Copy, Debug)]
        pub(crate) enum HelperId {
            $($id,)*
        }

        #[cfg(feature = "lift")]
        impl From<HelperId> for scriptlift_ssa::Helper {
            fn from(id: HelperId) -> Self {
                Self { index: id as u32, name: [$(stringify!($function)),*][id as usize] }
            }
        }

        impl<H> $State<H> {
            pub(super) const HELPERS: &[*const ()] = &[$($function::<H> as *const ()),*];
        }
    };
}

/// The machine that a helper was called on. The helper must not panic.
///
/// # Safety
/// `context` must be the pointer that the driver gave to native code for a `V`, and the borrow must
/// end before the helper returns.
#[inline]
pub unsafe fn helper<'a, V: Vm>(context: *mut Context) -> &'a mut V {
    // SAFETY: the driver made the pointer from a `&mut V`, which it does not use meanwhile.
    unsafe { &mut *context.cast::<V>() }
}

/// The body of a helper through which native code calls the host.
///
/// `call` gives a result for native code to go on with, or `None` to make it exit; it must then
/// have finished the instruction itself. A panic is carried past the native frames and resumed.
///
/// # Safety
/// `context` must be the pointer that the driver gave to native code for a `V`.
#[inline]
pub unsafe fn host_call<V: Vm>(
    context: *mut Context,
    call: impl FnOnce(&mut V) -> Option<u32>,
) -> i64 {
    // SAFETY: the caller vouches for the pointer.
    unsafe { shielded(context, |vm| call(vm).ok_or(ExitReason::Host)) }
}

/// The body of a helper that carries out a whole instruction on an exact machine.
///
/// Native code goes on unless `step` gives a reason to exit, or disturbs the thread.
///
/// # Safety
/// `context` must be the pointer that the driver gave to native code for a `V`.
#[inline]
pub unsafe fn host_step<V: Vm>(
    context: *mut Context,
    step: impl FnOnce(&mut V) -> Result<(), ExitReason>,
) -> i64 {
    let watched = |vm: &mut V| {
        let before = vm.core().thread.disturbances();
        step(vm)?;
        (vm.core().thread.disturbances() == before).then_some(0).ok_or(ExitReason::Host)
    };
    // SAFETY: the caller vouches for the pointer.
    unsafe { shielded(context, watched) }
}

/// # Safety
/// As for [`helper`].
#[inline]
unsafe fn shielded<V: Vm>(
    context: *mut Context,
    call: impl FnOnce(&mut V) -> Result<u32, ExitReason>,
) -> i64 {
    // SAFETY: the caller vouches for the pointer, and the borrow ends here.
    let vm = unsafe { helper::<V>(context) };
    let reason = match catch_unwind(AssertUnwindSafe(|| call(vm))) {
        Ok(Ok(result)) => return i64::from(result),
        Ok(Err(reason)) => reason,
        Err(panic) => {
            vm.core().panic = Some(panic);
            ExitReason::Host
        }
    };
    vm.core().thread.context.exit = reason as u32;
    LEFT
}
