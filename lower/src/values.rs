//! Constants, operators and memory accesses.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::immediates::Ieee32;
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, types};
use scriptlift_runtime::abi::{Context, Frame};
use scriptlift_ssa::{
    BinaryOp, Comparison, Def, Function, Input, Inst, Place, Region, Type, UnaryOp, Value,
};

use crate::{Lowering, TRUSTED, lower_type};

impl Lowering<'_> {
    /// Returns Cranelift's value for an SSA value. Constants, rematerialised instructions and some inputs are emitted
    /// again at each use.
    pub(crate) fn value(&mut self, value: Value) -> ir::Value {
        match (self.source.as_const(value), self.source.type_of(value)) {
            (Some(constant), Type::I32) => self.word(constant as u32),
            (Some(constant), Type::I64 | Type::I128) => {
                self.builder.ins().iconst(types::I64, constant)
            }
            (Some(bits), Type::F32) => self.builder.ins().f32const(Ieee32::with_bits(bits as u32)),
            (None, ty) => match (self.values[value.index()], &self.source[value]) {
                (Some(lowered), _) => lowered,
                (None, Def::Input(Input::Base)) => self.base(),
                (None, Def::Input(Input::StackPointer)) => {
                    self.builder.ins().get_stack_pointer(types::I64)
                }
                (None, &Def::Inst(Inst::Binary(op, left, right))) => self.binary(op, left, right),
                (None, &Def::Inst(Inst::Compare(comparison, left, right))) => {
                    let holds = self.compare(comparison, left, right);
                    self.builder.ins().uextend(types::I32, holds)
                }
                (None, &Def::Inst(Inst::Load(place))) => self.load(place, ty),
                (None, _) => unreachable!("definitions come before uses"),
            },
        }
    }

    /// Returns whether an instruction is emitted again at each use. Such instructions fuse with their uses, or cost no
    /// more than reloading a spilled register.
    pub(crate) fn is_rematerialised(&self, inst: &Inst) -> bool {
        match *inst {
            Inst::Binary(BinaryOp::Add, left, right) => {
                matches!(self.source[left], Def::Input(_)) && self.source.as_const(right).is_some()
            }
            Inst::Compare(..) => true,
            Inst::Load(place) => place.region == Region::FIXED && place.base == Function::CONTEXT,
            _ => false,
        }
    }

    /// Emits the index of the frame's base. A [quiet](Function::is_quiet) function computes it from the address of its
    /// slots, because a deferred call does not write it in the frame's record.
    fn base(&mut self) -> ir::Value {
        if !self.is_quiet {
            let offset = offset_of!(Frame, base) as i32;
            return self.builder.ins().load(types::I32, TRUSTED, self.frame, offset);
        }
        let own = self.value(Function::SLOTS);
        let all = self.field(types::I64, offset_of!(Context, slots));
        let bytes = self.builder.ins().isub(own, all);
        let index = self.builder.ins().ushr_imm_u(bytes, i64::from(self.source.slot_bytes.ilog2()));
        self.builder.ins().ireduce(types::I32, index)
    }

    /// Emits an `i32` constant with these bits.
    pub(crate) fn word(&mut self, bits: u32) -> ir::Value {
        self.builder.ins().iconst(types::I32, i64::from(bits))
    }

    /// Emits a value for use as a condition. A comparison is repeated at this use, where it fuses with the branch.
    pub(crate) fn condition(&mut self, condition: Value) -> ir::Value {
        match self.source.as_inst(condition) {
            Some(&Inst::Compare(Comparison::Ne, left, right))
                if self.source.as_const(right) == Some(0) && self.as_remainder(left).is_some() =>
            {
                self.condition(left)
            }
            Some(&Inst::Compare(comparison, left, right)) => self.compare(comparison, left, right),
            _ => match self.as_remainder(condition) {
                Some((dividend, divisor)) => self.is_multiple(dividend, divisor, false),
                None => self.value(condition),
            },
        }
    }

    /// Returns the dividend and the divisor, if a value is the remainder of a division by a constant.
    fn as_remainder(&self, value: Value) -> Option<(Value, u32)> {
        match *self.source.as_inst(value)? {
            Inst::Binary(BinaryOp::Rem, dividend, divisor) => {
                Some((dividend, self.constant_divisor(divisor)?))
            }
            _ => None,
        }
    }

    /// Lowers a unary operator. `ToInt` gives `i32::MIN` for NaN and for floats out of range, as x86 does.
    pub(crate) fn unary(&mut self, op: UnaryOp, operand: Value) -> ir::Value {
        let operand = self.value(operand);
        let ins = self.builder.ins();
        match op {
            UnaryOp::Extend => ins.uextend(types::I64, operand),
            UnaryOp::ToFloat => ins.fcvt_from_sint(types::F32, operand),
            UnaryOp::ToInt => {
                let saturated = ins.fcvt_to_sint_sat(types::I32, operand);
                let limit = self.builder.ins().f32const(-(i32::MIN as f32));
                let fits = self.builder.ins().fcmp(FloatCC::LessThan, operand, limit);
                let lowest = self.word(i32::MIN as u32);
                self.builder.ins().select(fits, saturated, lowest)
            }
            UnaryOp::ToBits => ins.bitcast(types::I32, MemFlagsData::new(), operand),
            UnaryOp::FromBits => ins.bitcast(types::F32, MemFlagsData::new(), operand),
            UnaryOp::FNeg => ins.fneg(operand),
            UnaryOp::FSqrt => ins.sqrt(operand),
        }
    }

    /// Lowers a binary operator. A division or a remainder by a constant greater than 1 becomes multiplications and
    /// shifts.
    pub(crate) fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> ir::Value {
        match (op, self.constant_divisor(right)) {
            (BinaryOp::Div, Some(divisor)) => return self.quotient(left, divisor),
            (BinaryOp::Rem, Some(divisor)) => return self.remainder(left, divisor),
            _ => {}
        }
        let left = self.value(left);
        let right = self.value(right);
        let ins = self.builder.ins();
        match op {
            BinaryOp::Add => ins.iadd(left, right),
            BinaryOp::Sub => ins.isub(left, right),
            BinaryOp::Mul => ins.imul(left, right),
            BinaryOp::Div => ins.sdiv(left, right),
            BinaryOp::Rem => ins.srem(left, right),
            BinaryOp::And => ins.band(left, right),
            BinaryOp::Or => ins.bor(left, right),
            BinaryOp::Xor => ins.bxor(left, right),
            BinaryOp::Shl => ins.ishl(left, right),
            BinaryOp::Sar => ins.sshr(left, right),
            BinaryOp::FAdd => ins.fadd(left, right),
            BinaryOp::FSub => ins.fsub(left, right),
            BinaryOp::FMul => ins.fmul(left, right),
            BinaryOp::FDiv => ins.fdiv(left, right),
        }
    }

    /// Lowers a comparison, and returns Cranelift's truth value. `x % constant == 0` becomes a divisibility test.
    pub(crate) fn compare(
        &mut self,
        comparison: Comparison,
        left: Value,
        right: Value,
    ) -> ir::Value {
        if let (Comparison::Eq, Some(0)) = (comparison, self.source.as_const(right))
            && let Some((dividend, divisor)) = self.as_remainder(left)
        {
            return self.is_multiple(dividend, divisor, true);
        }
        let left = self.value(left);
        let right = self.value(right);
        let ins = self.builder.ins();
        match comparison {
            Comparison::Eq => ins.icmp(IntCC::Equal, left, right),
            Comparison::Ne => ins.icmp(IntCC::NotEqual, left, right),
            Comparison::Lt => ins.icmp(IntCC::SignedLessThan, left, right),
            Comparison::Le => ins.icmp(IntCC::SignedLessThanOrEqual, left, right),
            Comparison::Gt => ins.icmp(IntCC::SignedGreaterThan, left, right),
            Comparison::Ge => ins.icmp(IntCC::SignedGreaterThanOrEqual, left, right),
            Comparison::Ule => ins.icmp(IntCC::UnsignedLessThanOrEqual, left, right),
            Comparison::Ugt => ins.icmp(IntCC::UnsignedGreaterThan, left, right),
            Comparison::FEq => ins.fcmp(FloatCC::Equal, left, right),
            Comparison::FNe => ins.fcmp(FloatCC::NotEqual, left, right),
            Comparison::FLt => ins.fcmp(FloatCC::LessThan, left, right),
            Comparison::FLe => ins.fcmp(FloatCC::LessThanOrEqual, left, right),
        }
    }

    /// Lowers a load of a value of type `ty` from `place`.
    pub(crate) fn load(&mut self, place: Place, ty: Type) -> ir::Value {
        // Cranelift may move a load of fixed memory to where it finds best: before a loop, or into an exit.
        let may_move = place.region == Region::FIXED && !place.guarded;
        let flags = if may_move { TRUSTED.with_readonly().with_can_move() } else { flags_for(ty) };
        let base = self.value(place.base);
        self.builder.ins().load(lower_type(ty), flags, base, place.offset)
    }

    /// Lowers a store of `value` to `place`.
    pub(crate) fn store(&mut self, place: Place, value: Value) {
        let flags = flags_for(self.source.type_of(value));
        let base = self.value(place.base);
        let value = match (self.source.as_const(value), self.source.type_of(value)) {
            // An integer constant can be an immediate of the store.
            (Some(bits), Type::F32) => self.word(bits as u32),
            _ => self.value(value),
        };
        self.builder.ins().store(flags, value, base, place.offset);
    }

    /// Loads the context's field at byte `offset`. Cranelift may not treat it as a constant and move the load.
    pub(crate) fn field(&mut self, ty: ir::Type, offset: usize) -> ir::Value {
        self.builder.ins().load(ty, TRUSTED, self.context, offset as i32)
    }

    /// Adds `addend` to the context's 32-bit field at byte `offset`.
    pub(crate) fn add_to_field(&mut self, offset: usize, addend: i64) {
        let before = self.field(types::I32, offset);
        let after = self.builder.ins().iadd_imm_s(before, addend);
        self.set_field(offset, after);
    }

    /// Stores `value` in the context's field at byte `offset`.
    pub(crate) fn set_field(&mut self, offset: usize, value: ir::Value) {
        self.builder.ins().store(TRUSTED, value, self.context, offset as i32);
    }
}

/// Returns the flags for an access of type `ty`. Memory is aligned only to words, so a wide access may be unaligned.
fn flags_for(ty: Type) -> MemFlagsData {
    if ty == Type::I128 { MemFlagsData::new().with_notrap() } else { TRUSTED }
}
