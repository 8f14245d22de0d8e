//! Snapshots, and the operations that can leave native code.

use std::mem::offset_of;

use scriptlift_runtime::abi::{Context, ExitReason, Frame};
use scriptlift_runtime::planted;

use super::{Flow, Lifter, Operand, Varying, context_field};
use crate::{
    BinaryOp, Comparison, Exit, Function, Helper, Inst, Region, Regions, Snapshot, Terminator,
    Type, Value,
};

impl<O: Operand> Lifter<O> {
    /// Leaves the instruction to the interpreter unless the condition holds.
    pub fn guard(&mut self, condition: Value, reason: ExitReason) {
        if self.as_const(condition).is_none_or(|constant| constant == 0) {
            let exit = self.exit_before(reason);
            self.builder.guard(condition, exit);
        }
    }

    /// Leaves the instruction to the interpreter.
    pub fn leave(&mut self, reason: ExitReason) -> Flow {
        let exit = self.exit_before(reason);
        self.terminate(Terminator::Exit(Box::new(exit)));
        Flow::Left
    }

    /// Leaves the instruction to the interpreter, which is expected to pop `pops` operands and
    /// to hand back at `next`.
    pub fn delegate(&mut self, pops: u32, next: u32) -> Flow {
        self.leave(ExitReason::Rare);
        if self.activation.inlined > 0 {
            return Flow::Left;
        }
        self.stack.discard(pops);
        self.open_entry(next, self.stack.height(), &[]);
        self.charged = true;
        Flow::To(next)
    }

    /// Finishes the instruction and suspends the script, which resumes at `next`.
    pub fn suspend(&mut self, next: u32) -> Flow {
        self.suspend_to(next);
        self.open_entry(next, self.stack.height(), &[]);
        Flow::To(next)
    }

    /// The same, for a script that resumes at one of the function's headers.
    pub fn suspend_to(&mut self, header: u32) -> Flow {
        assert_eq!(self.activation.inlined, 0, "a function that suspends is not inlined");
        self.charge();
        self.position = header;
        self.leave(ExitReason::Yield)
    }

    /// Divides, or leaves to the interpreter the two divisors with which hardware can trap.
    pub fn divide(&mut self, op: BinaryOp, dividend: Value, divisor: Value) -> Value {
        let shifted = self.binary_const(BinaryOp::Add, divisor, 1);
        let safe =
            self.compare_const(Comparison::Ugt, shifted, (!planted("lift-divides-by-zero")).into());
        self.guard(safe, ExitReason::Fault);
        self.binary(op, dividend, divisor)
    }

    /// Calls a helper, and leaves the instruction to the interpreter if it declines.
    pub fn try_helper(
        &mut self,
        helper: impl Into<Helper>,
        args: &[Value],
        reason: ExitReason,
    ) -> Value {
        let exit = self.exit_before(reason);
        self.emit(
            Inst::Helper(helper.into(), args.into(), Some(Box::new(exit)), Regions::NONE),
            Type::I32,
        )
    }

    /// Calls the host through a helper, with the machine exact and the frame already at `next`.
    /// The instruction's operands must have been popped. `writes` need not name the profile's
    /// counters, which any script that the host calls adds to.
    pub fn host_call(
        &mut self,
        helper: impl Into<Helper>,
        args: &[Value],
        writes: Regions,
        next: u32,
    ) -> Value {
        self.charge();
        self.store_owed();
        self.spill_operands_and_height();
        // No register keeps a float across a call, and one that is spilled is spilled all its life.
        self.stack.forget_floats(&self.builder);
        self.store_position(if planted("snapshot-repeats-host-call") {
            self.position
        } else {
            next
        });
        let inlined = self.activation.inlined.into();
        let depth = self.binary_const(BinaryOp::Add, Function::DEPTH, inlined);
        self.store(context_field(offset_of!(Context, depth)), depth);
        self.emit(
            Inst::HostCall(helper.into(), args.into(), writes.with(Region::COUNTERS)),
            Type::I32,
        )
    }

    /// Calls a host function that has promised not to touch the machine. Only the height is written to
    /// memory, and the `operands` that the helper uses, each an index from the frame's base.
    ///
    /// If the helper asks to leave, the instruction counts as started, and the frame is still at it.
    pub fn leaf_call(
        &mut self,
        helper: impl Into<Helper>,
        args: &[Value],
        operands: impl IntoIterator<Item = i32>,
        writes: Regions,
    ) -> Value {
        self.charge();
        self.settle();
        for index in operands {
            self.stack.spill_one(&mut self.builder, index);
        }
        let top = self.stack.top(&mut self.builder);
        self.store(context_field(offset_of!(Context, height)), top);
        let exit = Box::new(self.exit_before(ExitReason::Host));
        self.emit(Inst::Helper(helper.into(), args.into(), Some(exit), writes), Type::I32)
    }

    /// Writes the inlined frames, and the operands under them.
    pub(super) fn store_owed(&mut self) {
        for (place, value) in self.activation.owed.clone() {
            self.store(place, value);
        }
    }

    pub(super) fn check_fuel(&mut self) {
        let exit = self.exit_before(ExitReason::Budget);
        self.emit(Inst::CheckFuel(0, Box::new(exit)), Type::I32);
        self.span = 0;
    }

    pub(super) fn exit_before(&mut self, reason: ExitReason) -> Exit {
        self.settle();
        let mut stores = self.activation.owed.clone();
        stores.extend(self.stack.owed());
        stores.truncate(stores.len().saturating_sub(planted("snapshot-drops-a-store").into()));
        let snapshot = Snapshot {
            inlined: if planted("snapshot-drops-inlined-frames") {
                0
            } else {
                self.activation.inlined
            },
            position: self.varying(Varying::Position, self.position),
            height: self.stack.top(&mut self.builder),
            stores,
        };
        Exit { reason, snapshot: Some(snapshot), charge: 0 }
    }

    pub(super) fn spill_operands_and_height(&mut self) {
        self.stack.spill(&mut self.builder);
        let top = self.stack.top(&mut self.builder);
        self.store(context_field(offset_of!(Context, height)), top);
    }

    pub(super) fn store_position(&mut self, position: u32) {
        let place = self.frame_field(self.activation.inlined, offset_of!(Frame, position));
        let position = self.varying(Varying::Position, position);
        self.store(place, position);
    }
}
