//! Packed calls: calls that pass the caller's position, its stack height and a fuel charge in one word.
//!
//! Storing these three before a call takes more code than the call itself. A packed call leaves the stores to its
//! callee. That costs a few machine instructions, which is far fewer than a row of a [site table](crate::sites) does.
#![expect(unsafe_code, reason = "does native code's stores for it")]

use std::fmt;

use crate::Vm;
use crate::abi::{Context, Frame};
use crate::helpers::machine;
use crate::sites::apply::run_new_frame;

/// The caller's position, stack height and fuel charge, packed into one word for the callee of a packed call to store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct PackedState(u32);

impl PackedState {
    /// Packs the position of the caller's frame, the height above its base, and the instructions that are to be taken
    /// from the fuel.
    pub fn new(position: u16, height: u8, charge: u8) -> Self {
        Self(u32::from(position) << 16 | u32::from(height) << 8 | u32::from(charge))
    }

    /// Returns the word that native code passes.
    pub fn bits(self) -> u32 {
        self.0
    }

    /// Returns the bytecode position for the caller's frame.
    fn position(self) -> u32 {
        self.0 >> 16
    }

    /// Returns the number of slots above the base of the caller's frame.
    fn height(self) -> u32 {
        self.0 >> 8 & 0xff
    }

    /// Returns the number of instructions to subtract from the fuel.
    fn charge(self) -> u32 {
        self.0 & 0xff
    }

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

impl fmt::Display for PackedState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at {} height {} charge {}", self.position(), self.height(), self.charge())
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
