//! The parts of instructions that native code has the machine carry out, and then goes on from.
//!
//! They are those that may reach the host: a member behind an accessor or a callback, a trap, an override and a
//! naked external. In each of them the top frame is at the instruction, and that has been counted.
//!
//! A call-out that can reach a raw callback takes the `target` of the one [jump](super::detours) that native code
//! follows. It gives 1 if the callback has jumped there, and 0 if the script goes on after the instruction.

use scriptlift_runtime::DirectImports;
use scriptlift_runtime::abi::ExitReason;

use super::State;
use crate::entry::{Entry, Head};
use crate::fault::Failure;
use crate::objects::Spot;
use crate::program::{BARE, Op, WITH_WORD};
use crate::{Type, ops};

/// The target of a call-out from which native code follows no jump.
pub(crate) const NO_JUMP: u32 = u32::MAX;

impl<H> State<H> {
    /// Reads an entry as a string. The instruction's operands are on the stack, and the interpreter would
    /// have popped `pops` of them by now. Only the instruction's first read may collect. `number` is the element's
    /// number if the entry is known to be a member, and otherwise `u32::MAX`.
    #[inline(always)]
    pub(super) fn read_text(
        &mut self,
        head: Head,
        data: u32,
        _pops: u32,
        may_collect: u32,
        number: u32,
    ) -> Option<u32> {
        if !self.memory.strings.is_collection_due()
            && let Some((host, accessors)) = self.memory.objects.struct_text(data, number)
            && (accessors as usize) < self.keepers.accessors.len()
        {
            let outcome = self.read_through_accessor(head, host, accessors);
            return self.unless_failed(outcome);
        }
        self.read_other_text(Entry { head, data }, may_collect != 0)
    }

    #[inline(never)]
    fn read_other_text(&mut self, entry: Entry, may_collect: bool) -> Option<u32> {
        if may_collect && let Err(kind) = self.collect_if_due() {
            return self.unless_failed(Err(kind.into()));
        }
        self.read_word(entry.head, entry.data, 0, Type::Text as u32)
    }

    /// Reads an entry as any type, as [`read_text`](Self::read_text) does.
    #[inline(always)]
    pub(super) fn read_word(&mut self, head: Head, data: u32, _pops: u32, ty: u32) -> Option<u32> {
        let (entry, ty) = (Entry { head, data }, Type::ALL[ty as usize]);
        let position = self.core.top().position;
        let outcome = match self.memory.spot(entry, ty) {
            Some(Spot::Callbacks) => self.read_through_callbacks(entry, ty, position),
            Some(Spot::Word(host, offset)) => Ok(self.memory.read_struct(data, host, offset)),
            _ => self.read(entry, ty, position),
        };
        self.unless_failed(outcome)
    }

    #[inline(always)]
    fn unless_failed(&mut self, outcome: Result<u32, Failure>) -> Option<u32> {
        match outcome {
            Ok(word) => Some(word),
            Err(failure) => {
                self.host.fail(failure);
                None
            }
        }
    }

    #[cold]
    pub(super) fn fail_text_read(
        &mut self,
        _: Head,
        _: u32,
        pops: u32,
        _: u32,
        _: u32,
        answer: Option<u32>,
    ) -> ExitReason {
        self.fail_read(pops, answer)
    }

    #[cold]
    pub(super) fn fail_word_read(
        &mut self,
        _: Head,
        _: u32,
        pops: u32,
        _: u32,
        answer: Option<u32>,
    ) -> ExitReason {
        self.fail_read(pops, answer)
    }

    /// Leaves the stack as the interpreter does when a read fails.
    #[inline(never)]
    fn fail_read(&mut self, pops: u32, answer: Option<u32>) -> ExitReason {
        assert!(answer.is_none(), "a getter cannot change the machine");
        let height = self.core.height() - pops;
        self.core.set_height(height);
        if let Op::CallExternal(_) = self.program.ops[self.core.top().position as usize] {
            self.core.top_mut().position += WITH_WORD;
            return self.finish_import(None);
        }
        ExitReason::Host
    }

    /// Finishes a division by 0 or -1, whose operands have been read and popped.
    pub(super) fn divide(&mut self, dividend: u32, divisor: u32) -> Option<u32> {
        let op = self.program.ops[self.core.top().position as usize];
        let outcome = ops::operate(op, dividend as i32, divisor as i32);
        self.unless_failed(outcome.map(|result| result as u32).map_err(Failure::from))
    }

    pub(super) fn fail_division(&mut self, _: u32, _: u32, _: Option<u32>) -> ExitReason {
        ExitReason::Host
    }

    /// Finishes an assignment, whose operands have been popped.
    #[inline]
    pub(super) fn write_member(&mut self, head: Head, data: u32, value: u32) -> Option<u32> {
        self.write_member_or_jump(head, data, value, NO_JUMP)
    }

    /// Finishes an assignment whose setter may jump. Its operands have been popped.
    #[inline]
    pub(super) fn write_member_or_jump(
        &mut self,
        head: Head,
        data: u32,
        value: u32,
        target: u32,
    ) -> Option<u32> {
        let position = self.core.top().position;
        let op = self.program.ops[position as usize];
        let ty = if let Op::Store(ty) = op { ty } else { Type::Int };
        let outcome = self.write(Entry { head, data }, op, ty, value, position);
        self.has_jumped(outcome, position + BARE, target)
    }

    /// Calls a symbol's trap.
    #[inline(always)]
    pub(super) fn trap(&mut self, symbol: u32, target: u32) -> Option<u32> {
        let position = self.core.top().position;
        let outcome = self.spring_trap(symbol, position);
        self.has_jumped(outcome, position + WITH_WORD, target)
    }

    /// Carries out a call that has reached an override or a naked external before. Its arguments are on the stack.
    #[inline(always)]
    pub(super) fn call_out(&mut self, routine: u32, target: u32) -> Option<u32> {
        let position = self.core.top().position;
        let is_external = routine >= self.program.bodies;
        // An override is refused where the function's own frame would be.
        let is_override = self.bound[routine as usize] != 0
            && ops::frame(&self.program, &self.core, routine, self.core.height(), 0).is_ok();
        let outcome = if self.raw.is_naked(routine) {
            self.call_naked(routine, position)
        } else if is_external || is_override {
            self.core.top_mut().position = position + WITH_WORD;
            self.call_typed(routine)
        } else {
            return self.start_call_for_driver(routine, position);
        };
        self.has_jumped(outcome, position + WITH_WORD, target)
    }

    /// Starts a call whose override has been removed, for the driver to go on with. Or else it fails.
    #[cold]
    fn start_call_for_driver(&mut self, function: u32, position: u32) -> Option<u32> {
        let outcome = self.start_call(function, position);
        self.core.invalidate_native_frames();
        self.unless_failed(outcome.map(|()| 0))
    }

    /// The answer of a call-out that has finished an instruction. There is none unless the script goes on at `next`
    /// or at `target`.
    #[inline(always)]
    fn has_jumped(&mut self, outcome: Result<(), Failure>, next: u32, target: u32) -> Option<u32> {
        self.unless_failed(outcome.map(|()| 0))?;
        match self.core.top().position {
            position if position == next => Some(0),
            position if position == target => Some(1),
            _ => None,
        }
    }

    /// The reason for the exit after a call-out that has finished its instruction, or has failed.
    #[cold]
    pub(super) fn leave_callback(&mut self, _: u32, _: u32, answer: Option<u32>) -> ExitReason {
        if answer.is_none() && self.host.failure().is_none() {
            ExitReason::Trap
        } else {
            ExitReason::Host
        }
    }

    pub(super) fn leave_write(
        &mut self,
        _: Head,
        _: u32,
        _: u32,
        answer: Option<u32>,
    ) -> ExitReason {
        self.leave_callback(0, 0, answer)
    }

    pub(super) fn leave_write_or_jump(
        &mut self,
        _: Head,
        _: u32,
        _: u32,
        _: u32,
        answer: Option<u32>,
    ) -> ExitReason {
        self.leave_callback(0, 0, answer)
    }
}
