//! Constants, operators and memory accesses.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::immediates::Ieee32;
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, types};
use scriptlift_runtime::planted;
use scriptlift_ssa::{BinaryOp, Comparison, Inst, Place, Region, Type, UnaryOp, Value};

use crate::{Lowering, TRUSTED, lower_type};

impl Lowering<'_> {
    pub(crate) fn value(&mut self, value: Value) -> ir::Value {
        match (self.source.as_const(value), self.source.type_of(value)) {
            (Some(constant), Type::I32) => self.word(constant as u32),
            (Some(constant), Type::I64) => self.builder.ins().iconst(types::I64, constant),
            (Some(bits), Type::F32) => self.builder.ins().f32const(Ieee32::with_bits(bits as u32)),
            (None, _) => self.values[value.index()].expect("definitions come before uses"),
        }
    }

    pub(crate) fn word(&mut self, bits: u32) -> ir::Value {
        self.builder.ins().iconst(types::I32, i64::from(bits))
    }

    /// Repeats a comparison at its use, where it fuses with the branch.
    pub(crate) fn condition(&mut self, condition: Value) -> ir::Value {
        match self.source.as_inst(condition) {
            Some(&Inst::Compare(comparison, left, right)) => self.compare(comparison, left, right),
            Some(&Inst::Binary(BinaryOp::Rem, left, right))
                if let Some(mask) = self.mask_for(right) =>
            {
                let left = self.value(left);
                self.builder.ins().band_imm_u(left, mask)
            }
            _ => self.value(condition),
        }
    }

    /// The bits that decide whether a remainder is 0, if the divisor is a power of two.
    fn mask_for(&self, divisor: Value) -> Option<i64> {
        self.source
            .as_const(divisor)
            .filter(|&divisor| divisor > 0 && divisor.count_ones() == 1)
            .map(|divisor| divisor - 1)
    }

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

    pub(crate) fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> ir::Value {
        let (left, right) = (self.value(left), self.value(right));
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
            BinaryOp::Sar if planted("lower-shifts-in-zeros") => ins.ushr(left, right),
            BinaryOp::Sar => ins.sshr(left, right),
            BinaryOp::FAdd => ins.fadd(left, right),
            BinaryOp::FSub => ins.fsub(left, right),
            BinaryOp::FMul => ins.fmul(left, right),
            BinaryOp::FDiv => ins.fdiv(left, right),
        }
    }

    pub(crate) fn compare(&mut self, how: Comparison, left: Value, right: Value) -> ir::Value {
        let (left, right) = (self.value(left), self.value(right));
        let ins = self.builder.ins();
        match how {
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

    pub(crate) fn load(&mut self, place: Place, ty: Type) -> ir::Value {
        // Cranelift reads what does not change wherever it finds that best: before a loop, or only in an exit.
        let may_move = place.region == Region::FIXED && !place.guarded;
        let (flags, base) = (
            if may_move { TRUSTED.with_readonly().with_can_move() } else { TRUSTED },
            self.value(place.base),
        );
        self.builder.ins().load(lower_type(ty), flags, base, place.offset)
    }

    pub(crate) fn store(&mut self, place: Place, value: Value) {
        let (base, value) = (self.value(place.base), self.value(value));
        self.builder.ins().store(TRUSTED, value, base, place.offset);
    }

    /// Reads a field of the context at this very point.
    pub(crate) fn field(&mut self, ty: ir::Type, offset: usize) -> ir::Value {
        self.builder.ins().load(ty, TRUSTED, self.context, offset as i32)
    }

    pub(crate) fn set_field(&mut self, offset: usize, value: ir::Value) {
        self.builder.ins().store(TRUSTED, value, self.context, offset as i32);
    }
}
