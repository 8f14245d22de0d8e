//! The parts of instructions that native code has the machine carry out, and then goes on from.
//!
//! They are the accesses that may reach the host: a member behind an accessor or a callback, and a trap. In
//! each of them the top frame is at the instruction, and that has been counted.

use scriptlift_runtime::DirectImports;
use scriptlift_runtime::abi::ExitReason;

use super::State;
use crate::Type;
use crate::entry::{Entry, Head};
use crate::fault::Failure;
use crate::program::{Op, WITH_WORD};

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
    pub(super) fn read_word(&mut self, head: Head, data: u32, _pops: u32, ty: u32) -> Option<u32> {
        let outcome =
            self.read(Entry { head, data }, Type::ALL[ty as usize], self.core.top().position);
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

    /// Finishes an assignment to a member, whose operands have been popped.
    pub(super) fn write_member(
        &mut self,
        head: Head,
        data: u32,
        value: u32,
    ) -> Result<(), ExitReason> {
        let position = self.core.top().position;
        let op = self.program.ops[position as usize];
        let ty = if let Op::Store(ty) = op { ty } else { Type::Int };
        let outcome = self.write(Entry { head, data }, op, ty, value, position);
        self.exit_on_failure(outcome)
    }

    /// Calls a symbol's trap.
    pub(super) fn trap(&mut self, symbol: u32) -> Result<(), ExitReason> {
        let position = self.core.top().position;
        let outcome = self.spring_trap(symbol, position);
        self.exit_on_failure(outcome)?;
        let has_jumped = self.core.top().position != position + WITH_WORD;
        if has_jumped { Err(ExitReason::Trap) } else { Ok(()) }
    }

    fn exit_on_failure(&mut self, outcome: Result<(), Failure>) -> Result<(), ExitReason> {
        outcome.map_err(|failure| {
            self.host.fail(failure);
            ExitReason::Host
        })
    }
}
