//! Finds the machine behind the one pointer that native code holds.
#![expect(unsafe_code, reason = "dereferences native code's pointer")]

use crate::Vm;
use crate::abi::Context;

/// Converts the context pointer that a helper received to a reference to the whole machine.
///
/// # Safety
/// `context` must be the pointer with which native code was entered for a `V`, and the borrow must end before the
/// helper returns.
#[inline(always)]
pub unsafe fn machine<'a, V: Vm>(context: *mut Context) -> &'a mut V {
    // SAFETY: the driver made the pointer from a `&mut V`, which it does not use meanwhile.
    unsafe { &mut *context.cast::<V>() }
}
