//! Handles functions that pop their callers' stack entries. A frame has *underflowed* while the height of the stack is
//! below its base.
//!
//! When such a function returns, ZenKit resets the height to the base, so the popped slots are on the
//! stack again, with whatever was last written to them. Those slots must therefore be the same in
//! every engine, and collections must keep what they refer to. Native code does not write every push
//! to memory, so a call whose frame starts among them is interpreted, with all that it calls.

use scriptlift_runtime::drive;

use super::State;
use crate::fault::Failure;
use crate::objects::NULL;
use crate::program::Op;
use crate::stack_entry::Head;
use crate::{FaultKind, Type};

impl<H> State<H> {
    /// Returns the number of slots that the innermost run can still use: its stack entries, and the popped slots that a
    /// return can bring back.
    pub(super) fn slots_in_use(&self) -> usize {
        self.highest_base().max(self.core.height()) as usize
    }

    /// Returns the highest base to which a return can reset the height, in the innermost run or in one that shares its
    /// stack.
    pub(super) fn highest_base(&self) -> u32 {
        let frames = self.core.frames()[self.floor as usize..].iter().map(|frame| frame.base);
        let typed_calls = self.raw.typed_calls.iter().filter(|call| call.depth > self.floor);
        frames.chain(typed_calls.map(|call| call.base)).fold(self.outer_base, u32::max)
    }

    /// Returns the index of the innermost run's oldest frame that starts below its caller's base, if any. Only the
    /// interpreter may run until that frame has returned.
    pub(super) fn first_underflowed_call(&self) -> Option<u32> {
        let frames = &self.core.frames()[self.floor as usize..];
        let caller = frames.windows(2).position(|pair| pair[1].base < pair[0].base)?;
        Some(self.floor + caller as u32 + 1)
    }

    /// Executes a call that the interpreter has left to the machine. If it is the first to start below its caller's
    /// base, it is interpreted to its end.
    #[inline(never)]
    pub(super) fn step_into(&mut self, call: Op) -> Result<(), Failure> {
        let depth = self.core.depth();
        self.step(call)?;
        let has_frame = self.core.depth() > depth;
        if has_frame && self.first_underflowed_call() == Some(depth) {
            drive(self, depth, false)?;
        }
        Ok(())
    }

    /// Returns from the top frame as ZenKit does, even if the function has popped stack entries that belong to its
    /// callers.
    pub(super) fn return_even_after_underflow(&mut self) -> Result<(), FaultKind> {
        let frame = self.core.top();
        let has_result = self.program.routines[frame.function as usize].result.is_some();
        self.bring_back_popped_slots(frame.base, has_result)?;
        self.return_now()
    }

    /// Raises the stack's height to the `base` of a call that is about to return, if the call has popped below it. As
    /// in ZenKit, the popped slots are then live again with their old contents, except that their objects become null.
    /// If `has_result`, the entry that was on top is pushed again as the result.
    pub(super) fn bring_back_popped_slots(
        &mut self,
        base: u32,
        has_result: bool,
    ) -> Result<(), FaultKind> {
        let height = self.core.height() as usize;
        if height >= base as usize {
            return Ok(());
        }
        // ZenKit's pop moves the pointer to an object out of the slot.
        for entry in &mut self.stack[height..base as usize] {
            if entry.head.is_member() || entry.head == Head::value(Type::Object) {
                entry.data = NULL;
            }
        }
        self.core.set_height(base);
        // The result is the top stack entry, although it is the caller's.
        if height > 0 && has_result {
            self.push(self.stack[height - 1])?;
        }
        Ok(())
    }
}
