//! Snapshots, and the operations that can leave native code.
//!
//! A guard need not exit at its own instruction. It goes back to the *checkpoint*: the first instruction since
//! which nothing has had an effect. The interpreter then repeats the instructions in between. Fewer operands are on
//! the stack there, and the guards of one statement share their exit.

use std::mem::offset_of;

use scriptlift_runtime::Height;
use scriptlift_runtime::abi::{Context, ExitReason, Frame};

use super::{Flow, Lifter, Operand, OperandStack, Varying, context_field};
use crate::{
    BinaryOp, Comparison, Exit, Helper, HostCall, Inst, Place, Region, Regions, Terminator, Type,
    Value,
};

/// The state before an instruction of the frame that is being lifted.
pub(super) struct Checkpoint<O> {
    position: u32,
    stack: OperandStack<O>,
}

impl<O: Operand> Lifter<O> {
    /// Makes the instruction that is about to be lifted the checkpoint (the point to which guards exit), unless an
    /// earlier checkpoint is still valid.
    pub(super) fn renew_checkpoint(&mut self) {
        if !self.has_checkpoint() {
            self.checkpoint =
                Some(Checkpoint { position: self.position, stack: self.stack.clone() });
            self.set_checkpoint();
        }
    }

    /// Emits a guard, whose side exit leaves the current instruction to the interpreter unless `condition` holds.
    pub fn guard(&mut self, condition: Value, reason: ExitReason) {
        if self.as_const(condition).is_none_or(|constant| constant == 0) {
            let exit = Box::new(self.exit_at_checkpoint(reason));
            self.emit_at_checkpoint(Inst::Guard(condition, exit), Type::I32);
        }
    }

    /// Emits a guard that the frame has at least `count` operands, unless that is known. Returns false, and emits
    /// nothing, if the frame is sure to have fewer.
    #[must_use]
    pub fn require_operands(&mut self, count: u32) -> bool {
        let lowest = match self.stack.height() {
            height if height.lowest() >= count => return true,
            Height::Exactly(_) => return false,
            Height::AtLeast(lowest) => lowest,
        };
        let height = self.height();
        let has_them = self.compare_const(Comparison::Ge, height, count.into());
        self.guard(has_them, ExitReason::Rare);
        self.stack.raise_lowest_height(count - lowest);
        true
    }

    /// Emits a guard after the current instruction has been carried out. Unless `condition` holds, the interpreter
    /// continues at the position `next`.
    pub fn guard_after(&mut self, condition: Value, reason: ExitReason, next: u32) {
        let position = std::mem::replace(&mut self.position, next);
        self.charge();
        self.drop_checkpoint();
        self.guard(condition, reason);
        self.position = position;
    }

    /// Ends the current path with a side exit, which leaves the current instruction to the interpreter.
    pub fn side_exit(&mut self, reason: ExitReason) -> Flow {
        let exit = self.exit_before(reason);
        self.terminate(Terminator::Exit(Box::new(exit)));
        Flow::Left
    }

    /// Leaves the current instruction to the interpreter, which is expected to pop `pops` operands and to re-enter
    /// native code at `next`. In an inlined frame, which has no entry points, the path just ends.
    pub fn delegate(&mut self, pops: u32, next: u32) -> Flow {
        self.side_exit(ExitReason::Rare);
        if self.activation.inlined > 0 {
            return Flow::Left;
        }
        self.stack.discard(pops);
        self.open_for_driver(next, self.stack.height());
        self.charged = true;
        Flow::To(next)
    }

    /// Finishes the instruction and suspends the script, which resumes at `next`.
    pub fn suspend(&mut self, next: u32) -> Flow {
        self.suspend_to(next);
        self.open_for_driver(next, self.stack.height());
        Flow::To(next)
    }

    /// Finishes the instruction and suspends the script, which resumes at the loop header at position `header`. That
    /// has an entry point already, so the current path ends.
    pub fn suspend_to(&mut self, header: u32) -> Flow {
        assert_eq!(self.activation.inlined, 0, "a function that suspends is not inlined");
        self.charge();
        // Scripts yield in every frame, so this is code and not a row of the site table.
        self.spill_operands_and_height();
        self.store_position(header);
        self.terminate(Terminator::Exit(Box::new(Exit::without_snapshot(ExitReason::Yield))));
        Flow::Left
    }

    /// Emits a division or a remainder, behind a guard that leaves the divisors 0 and -1 to the interpreter. The
    /// processor can trap on those.
    pub fn divide(&mut self, op: BinaryOp, dividend: Value, divisor: Value) -> Value {
        self.guard_divisor(divisor);
        self.binary(op, dividend, divisor)
    }

    /// Divides by a divisor that is nearly always `likely`, which must be positive. Dividing by a constant is
    /// several times as fast.
    pub fn divide_by_likely(
        &mut self,
        op: BinaryOp,
        dividend: Value,
        divisor: Value,
        likely: i32,
    ) -> Value {
        self.guard_divisor(divisor);
        let is_likely = self.compare_const(Comparison::Eq, divisor, likely.into());
        let usual = |lifter: &mut Self| [lifter.binary_const(op, dividend, likely.into())];
        let rare = |lifter: &mut Self| {
            lifter.mark_cold();
            [lifter.binary(op, dividend, divisor)]
        };
        self.choose(is_likely, usual, rare)[0]
    }

    /// Emits a guard that leaves the current instruction to the interpreter if `divisor` is 0 or -1, with which the
    /// processor can trap.
    fn guard_divisor(&mut self, divisor: Value) {
        let is_safe = self.is_safe_divisor(divisor);
        self.guard(is_safe, ExitReason::Fault);
    }

    /// Returns a condition that holds unless the divisor is 0 or -1, with which hardware can trap.
    pub fn is_safe_divisor(&mut self, divisor: Value) -> Value {
        let shifted = self.binary_const(BinaryOp::Add, divisor, 1);
        self.compare_const(Comparison::Ugt, shifted, 1)
    }

    /// Emits a call of a helper, and returns its result. If the helper asks to leave native code instead of doing its
    /// work, a side exit with this `reason` leaves the current instruction to the interpreter.
    pub fn try_helper(
        &mut self,
        helper: impl Into<Helper>,
        args: &[Value],
        reason: ExitReason,
    ) -> Value {
        let exit = Some(Box::new(self.exit_at_checkpoint(reason)));
        let inst = Inst::Helper(helper.into(), args.into(), exit, Regions::NONE);
        self.emit_at_checkpoint(inst, Type::I32)
    }

    /// Emits a call of a helper that calls the host, and returns its result. All frames and operands are written to
    /// memory first, with the frame's position set to `next`. The instruction's own operands must have been popped.
    /// `writes` is the regions that the call may change. It need not name the profile's counters, which any script that
    /// the host calls adds to.
    pub fn host_call(
        &mut self,
        helper: impl Into<Helper>,
        args: &[Value],
        writes: Regions,
        next: u32,
    ) -> Value {
        self.charge();
        self.emit_pending_stores();
        self.spill_operands_and_height();
        // No register keeps a float across a call, and the register allocator would spill it for its whole live range.
        self.stack.forget_floats(&self.builder);
        self.store_position(next);
        let call = HostCall {
            helper: helper.into(),
            args: args.into(),
            writes: writes.with(Region::COUNTERS),
            inlined: self.activation.inlined,
            packed: None,
        };
        self.emit(Inst::HostCall(Box::new(call)), Type::I32)
    }

    /// Calls a leaf: a host function that has promised not to use the machine. Only the height is written to memory,
    /// and the `operands` that the helper uses, each an index from the frame's base.
    ///
    /// If the helper asks for the side exit, the instruction counts as started, and the frame is still at its position.
    pub fn leaf_call(
        &mut self,
        helper: impl Into<Helper>,
        args: &[Value],
        operands: impl IntoIterator<Item = i32>,
        writes: Regions,
    ) -> Value {
        self.charge();
        self.materialize();
        for index in operands {
            self.stack.spill_one(&mut self.builder, index);
        }
        let top = self.stack.top(&mut self.builder);
        self.store(context_field(offset_of!(Context, height)), top);
        let exit = Box::new(self.exit_before(ExitReason::Host));
        self.emit(Inst::Helper(helper.into(), args.into(), Some(exit), writes), Type::I32)
    }

    /// Emits the pending stores of the inlined frames' records, and of the operands under those frames.
    pub(super) fn emit_pending_stores(&mut self) {
        for (place, value) in self.activation.pending_stores.clone() {
            self.store(place, value);
        }
    }

    /// Emits a test of the fuel, whose side exit leaves the current instruction to the interpreter. The pass `fuel`
    /// fills in the amount that is needed.
    pub(super) fn check_fuel(&mut self) {
        let exit = self.exit_before(ExitReason::Budget);
        self.emit(Inst::CheckFuel(0, Box::new(exit)), Type::I32);
        self.span = 0;
    }

    /// Emits a test of the fuel at a point where all of the interpreter's state is in memory, so that its side exit
    /// needs no snapshot.
    pub(super) fn check_fuel_when_exact(&mut self) {
        self.emit(
            Inst::CheckFuel(0, Box::new(Exit::without_snapshot(ExitReason::Budget))),
            Type::I32,
        );
        self.span = 0;
    }

    /// Returns a side exit to the [checkpoint](crate::Builder::set_checkpoint) if there is one, and otherwise to the
    /// instruction being lifted.
    fn exit_at_checkpoint(&mut self, reason: ExitReason) -> Exit {
        match self.checkpoint.take() {
            Some(mut checkpoint) if self.has_checkpoint() => {
                checkpoint.stack.materialize(&mut self.builder);
                let exit = self.exit_to(reason, checkpoint.position, &checkpoint.stack);
                self.checkpoint = Some(checkpoint);
                exit
            }
            _ => self.exit_before(reason),
        }
    }

    /// Returns a side exit after which the interpreter runs the instruction being lifted.
    pub(super) fn exit_before(&mut self, reason: ExitReason) -> Exit {
        self.materialize();
        self.exit_to(reason, self.position, &self.stack.clone())
    }

    /// Returns a side exit at which the frame being lifted has this position and these operands. The operands must have
    /// been [materialised](Self::materialize).
    fn exit_to(&mut self, reason: ExitReason, position: u32, stack: &OperandStack<O>) -> Exit {
        let mut pending_stores = self.activation.pending_stores.clone();
        pending_stores.extend(stack.pending_stores());
        let inlined = self.activation.inlined;
        let mut snapshot = vec![
            (self.position_place(inlined), self.varying(Varying::Position, position)),
            (context_field(offset_of!(Context, height)), stack.top(&mut self.builder)),
        ];
        snapshot.extend(pending_stores);
        Exit { frames_above: inlined, snapshot, ..Exit::without_snapshot(reason) }
    }

    /// Returns the place of the position in the frame record that is `above` frames over the function's own.
    pub(super) fn position_place(&self, above: u32) -> Place {
        self.frame_field(above, offset_of!(Frame, position))
    }

    /// Emits the stores that put the frame's operands in their slots, and the stack height in the context.
    pub(super) fn spill_operands_and_height(&mut self) {
        self.stack.spill(&mut self.builder);
        let top = self.stack.top(&mut self.builder);
        self.store(context_field(offset_of!(Context, height)), top);
    }

    /// Emits the store of `position` to the record of the frame that is being lifted.
    pub(super) fn store_position(&mut self, position: u32) {
        let place = self.position_place(self.activation.inlined);
        let position = self.varying(Varying::Position, position);
        self.store(place, position);
    }
}
