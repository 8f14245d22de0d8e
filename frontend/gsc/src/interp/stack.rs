//! The running thread's slots. A frame is `self`, the locals, and then the operands.

use super::Exec;
use crate::FaultKind;
use crate::cause::Cause;
use crate::slot::{Slot, Tag};
use crate::world::{Done, Fatal, Request, World};

const MISSING_OPERAND: Request = Request::Kill(Fatal::MissingOperand);

impl Exec<'_> {
    /// Returns the number of slots in use on the running thread's stack.
    #[inline(always)]
    pub(crate) fn height(&self) -> u32 {
        self.execution.height()
    }

    /// Returns the value at an index of the stack, counted from its bottom.
    #[inline(always)]
    pub(super) fn slot(&self, index: u32) -> Slot {
        self.world().stack[index as usize].get()
    }

    /// Overwrites the value at an index of the stack, counted from its bottom.
    #[inline(always)]
    pub(super) fn set_slot(&mut self, index: u32, value: Slot) {
        self.world_mut().stack[index as usize] = value;
    }

    /// Returns the operand that is `depth` slots under the top. It must exist.
    #[inline(always)]
    pub(crate) fn peek(&self, depth: u32) -> Slot {
        self.slot(self.height() - 1 - depth)
    }

    /// Makes room for `height` slots, or requests that the thread be killed if that is past the limit.
    #[inline(always)]
    pub(super) fn reserve(&mut self, height: u32) -> Done {
        if height <= self.execution.slot_room() || World::grow(self.execution, self.limits, height)
        {
            Ok(())
        } else {
            Err(Request::Kill(Fatal::FullStack))
        }
    }

    /// Pushes a value, or requests that the thread be killed if its stack is at the limit.
    #[inline(always)]
    pub(super) fn push(&mut self, value: Slot) -> Done {
        let height = self.height();
        self.reserve(height + 1)?;
        self.set_slot(height, value);
        self.execution.set_height(height + 1);
        Ok(())
    }

    /// Pushes a value that a variable still holds. An array is marked as possibly shared, unless `is_borrowed` says
    /// that the value will be consumed without being kept.
    #[inline(always)]
    pub(super) fn push_read(&mut self, value: Slot, is_borrowed: bool) -> Done {
        if value.tag == Tag::Array && !is_borrowed {
            self.world_mut().heap.share(value);
        }
        self.push(value)
    }

    /// Pushes a result, or reports its error and pushes undefined.
    #[inline(always)]
    pub(super) fn push_outcome(
        &mut self,
        outcome: Result<Slot, FaultKind>,
        cause: impl FnOnce(&Self) -> Cause,
    ) -> Done {
        let result = self.check(outcome, cause).unwrap_or_default();
        self.push(result)
    }

    /// Pops an operand. Requests that the thread be killed if the frame has none, or if a call's marker is on top.
    #[inline(always)]
    pub(super) fn pop(&mut self) -> Done<Slot> {
        let top = self.height() - 1;
        let value = self.slot(top);
        if top < self.floor || value.tag == Tag::Marker {
            return Err(MISSING_OPERAND);
        }
        self.execution.set_height(top);
        Ok(value)
    }

    /// Pops an operand, or returns undefined if the frame has none.
    #[inline(always)]
    pub(super) fn pop_if_any(&mut self) -> Done<Slot> {
        if self.height() > self.floor { self.pop() } else { Ok(Slot::UNDEFINED) }
    }

    /// Requests that the thread be killed unless its top `count` operands exist and none is a marker.
    #[inline(always)]
    pub(super) fn require(&self, count: u32) -> Done {
        let is_there = self.floor + count <= self.height()
            && (0..count).all(|depth| self.peek(depth).tag != Tag::Marker);
        if is_there { Ok(()) } else { Err(MISSING_OPERAND) }
    }

    /// Returns the stack index of the frame's newest marker, the stack entry under a call's arguments.
    #[inline(always)]
    pub(super) fn marker(&self) -> Done<u32> {
        let operands = &self.world().stack[self.floor as usize..self.height() as usize];
        operands
            .iter()
            .rposition(|slot| slot.tag == Tag::Marker)
            .map(|index| self.floor + index as u32)
            .ok_or(Request::Kill(Fatal::MissingMarker))
    }
}
