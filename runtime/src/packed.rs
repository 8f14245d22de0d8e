//! Packed calls: calls that pass the caller's position, its stack height and a fuel charge in one word.
//!
//! Storing these three before a call takes more code than the call itself. A packed call leaves the stores to its
//! callee. That costs a few machine instructions, which is far fewer than a row of a [site table](crate::sites) does.
#![expect(unsafe_code, reason = "does native code's stores for it")]

use crate::Vm;
use crate::abi::{Context, Frame, PackedState};
use crate::context_pointer::machine;
use crate::sites::apply::run_new_frame;

impl PackedState {
    /// Stores the position in the top frame and the stack height in the context, and subtracts the charge from the
    /// fuel. Returns the address of the top frame.
    ///
    /// # Safety
    /// `context` must be the pointer that native code was entered with, for a `V`. That code's frame must be the
    /// top one.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn apply<V: Vm>(self, context: *mut Context) -> *mut Frame {
        // SAFETY: the caller vouches for the pointer, and the machine is exposed while native code runs.
        unsafe {
            let frame = machine::<V>(context).core().top_frame_address().pointer::<Frame>();
            (*frame).position = self.position();
            (*context).height = (*frame).base + self.height();
            (*context).fuel -= i64::from(self.charge());
            frame
        }
    }
}

/// Applies `state`, pushes a frame for `function` at position 0 over the top `slots` slots, and runs it. Returns
/// [`EXITED`](crate::abi::EXITED) after a side exit. Otherwise the callee has returned, and the state in memory is up
/// to date, with the fuel in the context.
///
/// # Safety
/// Only native code may call it, with the pointer that it was entered with, and with room for the frame's record.
pub(crate) unsafe extern "C" fn call_function_packed<V: Vm>(
    context: *mut Context,
    function: u32,
    slots: u32,
    state: PackedState,
) -> i64 {
    // SAFETY: a function that makes ordinary calls has the top frame, and the caller vouches for the room above it.
    unsafe {
        let frame = state.apply::<V>(context).add(1);
        *frame = Frame { function, position: 0, base: (*context).height - slots, extra: 0 };
        (*context).depth += 1;
        run_new_frame::<V>(context, frame, 1)
    }
}
