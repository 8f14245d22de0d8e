//! *Call-outs*: helpers by which native code has the machine execute part of an instruction, and then continues without
//! a side exit.
//!
//! Call-outs handle the parts that may reach the host: a member behind an accessor or a callback, a trap, an override
//! and a naked external. In each of them the top frame is at the instruction, which has already been counted. A
//! call-out returns `None` if native code must exit, and its `fail_` or `leave_` function then gives the reason.
//!
//! A call-out that can reach a raw callback takes the `target` of the one [jump](super::detours) that native code
//! follows. It returns 1 if the callback has jumped there, and 0 if the script continues after the instruction.

use scriptlift_runtime::DirectImports;
use scriptlift_runtime::abi::ExitReason;

use super::State;
use crate::fault::Failure;
use crate::objects::MemberLocation;
use crate::program::{BARE, Op, WITH_WORD};
use crate::stack_entry::{Head, StackEntry};
use crate::{Type, ops};

/// The target of a call-out from which native code follows no jump.
pub(crate) const NO_JUMP: u32 = u32::MAX;

impl<H> State<H> {
    /// Reads the stack entry with the words `head` and `data` as a string, for native code. Returns the string's
    /// handle, or `None` after a fault. `may_collect` is 1 if garbage may be collected first. `number` is the index in
    /// the objects' offset tables if the entry is known to be a member, and otherwise `u32::MAX`. `_pops` is only for
    /// [`fail_text_read`](Self::fail_text_read), which receives the same arguments.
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
            && (accessors as usize) < self.host_storage.accessors.len()
        {
            let outcome = self.read_through_accessor(head, host, accessors);
            return self.value_or_fail(outcome);
        }
        self.read_other_text(StackEntry { head, data }, may_collect != 0)
    }

    /// Does the slow part of [`read_text`](Self::read_text): any read but that of a string in a struct with no
    /// collection due. `may_collect` says whether garbage may be collected before the read.
    #[inline(never)]
    fn read_other_text(&mut self, entry: StackEntry, may_collect: bool) -> Option<u32> {
        if may_collect && let Err(kind) = self.collect_if_due() {
            return self.value_or_fail(Err(kind.into()));
        }
        self.read_word(entry.head, entry.data, 0, Type::Text as u32)
    }

    /// Reads the stack entry with the words `head` and `data`, for native code, as the type with the index `ty` in
    /// `Type::ALL`. Returns `None` after a fault. `_pops` is only for [`fail_word_read`](Self::fail_word_read), which
    /// receives the same arguments.
    #[inline(always)]
    pub(super) fn read_word(&mut self, head: Head, data: u32, _pops: u32, ty: u32) -> Option<u32> {
        let entry = StackEntry { head, data };
        let ty = Type::ALL[ty as usize];
        let position = self.core.top().position;
        let outcome = match self.memory.member_location(entry, ty) {
            Some(MemberLocation::Callbacks) => self.read_through_callbacks(entry, ty, position),
            Some(MemberLocation::Word(host, offset)) => {
                Ok(self.memory.read_struct(data, host, offset))
            }
            _ => self.read(entry, ty, position),
        };
        self.value_or_fail(outcome)
    }

    /// Returns the value of a successful outcome. A failure is left pending in the host table, and gives `None`.
    #[inline(always)]
    fn value_or_fail(&mut self, outcome: Result<u32, Failure>) -> Option<u32> {
        match outcome {
            Ok(word) => Some(word),
            Err(failure) => {
                self.host.fail(failure);
                None
            }
        }
    }

    /// Prepares the side exit after [`read_text`](Self::read_text) has failed. It receives that helper's arguments and
    /// `answer`. The operands are still on the stack, and the interpreter would have popped `pops` of them by now.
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

    /// Prepares the side exit after [`read_word`](Self::read_word) has failed. It receives that helper's arguments and
    /// `answer`. The operands are still on the stack, and the interpreter would have popped `pops` of them by now.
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

    /// Pops `pops` stack entries, to leave the stack as the interpreter does when a read fails, and returns the exit's
    /// reason.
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

    /// Finishes a division by 0 or -1, whose operands have been read and popped. Returns the result, or `None` if the
    /// operation faults. The fault is then pending in the host table.
    pub(super) fn divide(&mut self, dividend: u32, divisor: u32) -> Option<u32> {
        let op = self.program.ops[self.core.top().position as usize];
        let outcome = ops::operate(op, dividend as i32, divisor as i32);
        self.value_or_fail(outcome.map(|result| result as u32).map_err(Failure::from))
    }

    /// Returns the reason for the side exit after [`divide`](Self::divide) has failed.
    pub(super) fn fail_division(&mut self, _: u32, _: u32, _: Option<u32>) -> ExitReason {
        ExitReason::Host
    }

    /// Finishes an assignment for native code, which has popped its operands: writes `value` through the reference with
    /// the words `head` and `data`. Returns `None` if the write faults or the host's setter jumps.
    #[inline]
    pub(super) fn write_member(&mut self, head: Head, data: u32, value: u32) -> Option<u32> {
        self.write_member_or_jump(head, data, value, NO_JUMP)
    }

    /// Finishes an assignment for native code, which has popped its operands: writes `value` through the reference with
    /// the words `head` and `data`. Returns 0 if the script continues after the assignment, 1 if the host's setter has
    /// jumped to `target`, and `None` after a fault or any other jump.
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
        let outcome = self.write(StackEntry { head, data }, op, ty, value, position);
        self.has_jumped(outcome, position + BARE, target)
    }

    /// Calls a symbol's trap, the host callback that runs in place of a push of it. Returns 1 if the trap has jumped to
    /// `target`, and 0 if the script continues after the push.
    #[inline(always)]
    pub(super) fn trap(&mut self, symbol: u32, target: u32) -> Option<u32> {
        let position = self.core.top().position;
        let outcome = self.call_trap(symbol, position);
        self.has_jumped(outcome, position + WITH_WORD, target)
    }

    /// Executes, for native code, a call of a routine that had an override or a naked function (one that pops its own
    /// arguments) when the code was compiled. The arguments are on the stack. Returns 0 if the script continues after
    /// the call, 1 if the host has jumped to `target`, and `None` after a fault or any other jump.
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

    /// Starts a call whose override has been removed, and invalidates the native frames so that native code exits and
    /// the runtime runs the callee. Returns `None` if the call faults.
    #[cold]
    fn start_call_for_driver(&mut self, function: u32, position: u32) -> Option<u32> {
        let outcome = self.start_call(function, position);
        self.core.invalidate_native_frames();
        self.value_or_fail(outcome.map(|()| 0))
    }

    /// Computes the answer of a helper that has finished an instruction for native code: 0 if the script continues at
    /// `next`, 1 if it continues at `target`, and `None` after a failure or a jump to anywhere else.
    #[inline(always)]
    fn has_jumped(&mut self, outcome: Result<(), Failure>, next: u32, target: u32) -> Option<u32> {
        self.value_or_fail(outcome.map(|()| 0))?;
        match self.core.top().position {
            position if position == next => Some(0),
            position if position == target => Some(1),
            _ => None,
        }
    }

    /// Returns the reason for the side exit after a helper that has run a host callback. It is `Trap` if the callback
    /// has jumped to an address that native code does not expect, which shows as no `answer` and no pending failure.
    /// Otherwise it is `Host`. The unused parameters are the helper's arguments.
    #[cold]
    pub(super) fn leave_callback(&mut self, _: u32, _: u32, answer: Option<u32>) -> ExitReason {
        if answer.is_none() && self.host.failure().is_none() {
            ExitReason::Trap
        } else {
            ExitReason::Host
        }
    }

    /// Returns the reason for the side exit after [`write_member`](Self::write_member), whose arguments and `answer` it
    /// receives. Only the answer matters.
    pub(super) fn leave_write(
        &mut self,
        _: Head,
        _: u32,
        _: u32,
        answer: Option<u32>,
    ) -> ExitReason {
        self.leave_callback(0, 0, answer)
    }

    /// Returns the reason for the side exit after [`write_member_or_jump`](Self::write_member_or_jump), whose arguments
    /// and `answer` it receives. Only the answer matters.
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
