//! Signed 32-bit division by a positive constant, as multiplications and shifts.
//!
//! The method is Granlund and Montgomery's, in "Division by Invariant Integers using Multiplication" (1994). A 64-bit
//! product makes it shorter than Cranelift's own, and a dividend that cannot be negative makes it shorter still.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, types};
use scriptlift_ssa::{BinaryOp, Function, Inst, Type, Value};

use crate::Lowering;

/// How many instructions deep the search for a proof that a dividend is not negative goes.
const SIGN_DEPTH: u32 = 4;

/// Returns the magic multiplier and the shift for a divisor. `(dividend * multiplier) >> shift` is the quotient, except
/// that it is one too low for a negative dividend.
fn magic(divisor: u32) -> (i64, u32) {
    let shift = 31 + divisor.next_power_of_two().ilog2();
    ((1_i64 << shift) / i64::from(divisor) + 1, shift)
}

/// The constants of a divisibility test. A dividend is a multiple of the divisor if
/// `(dividend * inverse + bias).rotate_right(rotation) <= bound`, all unsigned.
struct Divisibility {
    inverse: u32,
    bias: u32,
    rotation: u32,
    bound: u32,
}

impl Divisibility {
    /// Computes the constants for a divisor, which must not be a power of two.
    fn new(divisor: u32) -> Self {
        let rotation = divisor.trailing_zeros();
        let odd = divisor >> rotation;
        // Each step of Newton's method doubles the number of correct bits, which starts at three.
        let mut inverse = odd;
        for _ in 0..4 {
            inverse = inverse.wrapping_mul(2_u32.wrapping_sub(odd.wrapping_mul(inverse)));
        }
        let multiples = i32::MAX as u32 / divisor;
        Self { inverse, bias: multiples << rotation, rotation, bound: 2 * multiples }
    }
}

/// Returns an upper bound on `value`, if a search `depth` instructions deep shows that it cannot be negative.
fn upper_bound(function: &Function, value: Value, depth: u32) -> Option<i32> {
    if let Some(constant) = function.as_const(value) {
        return (constant >= 0).then_some(constant as i32);
    }
    let bound = |operand| upper_bound(function, operand, depth.checked_sub(1)?);
    match *function.as_inst(value)? {
        Inst::Binary(BinaryOp::And, left, right) => bound(right).or_else(|| bound(left)),
        Inst::Binary(BinaryOp::Sar, left, _) => bound(left),
        Inst::Binary(BinaryOp::Rem, left, right) => {
            Some(bound(left)?.min(bound(right).unwrap_or(i32::MAX)))
        }
        Inst::Binary(BinaryOp::Div, left, right) => bound(right).and(bound(left)),
        Inst::Binary(BinaryOp::Add, left, right) => bound(right)?.checked_add(bound(left)?),
        Inst::Binary(BinaryOp::Mul, left, right) => bound(right)?.checked_mul(bound(left)?),
        Inst::Select(_, yes, no) => Some(bound(yes)?.max(bound(no)?)),
        Inst::Compare(..) => Some(1),
        _ => None,
    }
}

impl Lowering<'_> {
    /// Returns the value of `divisor` if it is an `i32` constant greater than 1, which this module handles.
    pub(crate) fn constant_divisor(&self, divisor: Value) -> Option<u32> {
        if self.source.type_of(divisor) != Type::I32 {
            return None;
        }
        let constant = self.source.as_const(divisor)?;
        u32::try_from(constant).ok().filter(|&constant| constant > 1)
    }

    /// Emits the signed division of `dividend` by a constant, rounding toward zero.
    pub(crate) fn quotient(&mut self, dividend: Value, divisor: u32) -> ir::Value {
        let is_signed = upper_bound(self.source, dividend, SIGN_DEPTH).is_none();
        let mut dividend = self.value(dividend);
        if divisor.is_power_of_two() {
            let bits = i64::from(divisor.ilog2());
            if is_signed {
                // A negative dividend gets one less than the divisor added, so that the shift rounds toward zero.
                let sign =
                    if bits == 1 { dividend } else { self.builder.ins().sshr_imm_u(dividend, 31) };
                let bias = self.builder.ins().ushr_imm_u(sign, 32 - bits);
                dividend = self.builder.ins().iadd(dividend, bias);
            }
            return self.builder.ins().sshr_imm_u(dividend, bits);
        }
        let (multiplier, shift) = magic(divisor);
        let wide = if is_signed {
            self.builder.ins().sextend(types::I64, dividend)
        } else {
            self.builder.ins().uextend(types::I64, dividend)
        };
        let product = self.builder.ins().imul_imm_s(wide, multiplier);
        let floor = self.builder.ins().sshr_imm_u(product, i64::from(shift));
        let floor = self.builder.ins().ireduce(types::I32, floor);
        if !is_signed {
            return floor;
        }
        let is_negative = self.builder.ins().ushr_imm_u(dividend, 31);
        self.builder.ins().iadd(floor, is_negative)
    }

    /// Emits the remainder of the signed division of `dividend` by a constant.
    pub(crate) fn remainder(&mut self, dividend: Value, divisor: u32) -> ir::Value {
        let lowered = self.value(dividend);
        if divisor.is_power_of_two() && upper_bound(self.source, dividend, SIGN_DEPTH).is_some() {
            return self.builder.ins().band_imm_u(lowered, i64::from(divisor - 1));
        }
        let quotient = self.quotient(dividend, divisor);
        let multiple = self.builder.ins().imul_imm_u(quotient, i64::from(divisor));
        self.builder.ins().isub(lowered, multiple)
    }

    /// Emits a divisibility test. If `wanted` is true, the condition holds when `dividend` is a multiple of `divisor`,
    /// and otherwise when it is not.
    pub(crate) fn is_multiple(&mut self, dividend: Value, divisor: u32, wanted: bool) -> ir::Value {
        let dividend = self.value(dividend);
        if divisor.is_power_of_two() {
            let low = self.builder.ins().band_imm_u(dividend, i64::from(divisor - 1));
            return if wanted { self.builder.ins().icmp_imm_u(IntCC::Equal, low, 0) } else { low };
        }
        let Divisibility { inverse, bias, rotation, bound } = Divisibility::new(divisor);
        let product = self.builder.ins().imul_imm_u(dividend, i64::from(inverse));
        let mut index = self.builder.ins().iadd_imm_u(product, i64::from(bias));
        if rotation > 0 {
            index = self.builder.ins().rotr_imm_u(index, i64::from(rotation));
        }
        let code = if wanted { IntCC::UnsignedLessThanOrEqual } else { IntCC::UnsignedGreaterThan };
        self.builder.ins().icmp_imm_u(code, index, i64::from(bound))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns pairs of a dividend and a divisor. The divisors are not powers of two, and the dividends lie around the
    /// multiples nearest to 0 and to the ends of the range.
    fn cases() -> impl Iterator<Item = (i32, i32)> {
        let large = (12..31).flat_map(|bits| [(1 << bits) - 1, (1 << bits) + 1, 3 << (bits - 1)]);
        let divisors = (3..2000).chain(large).chain([i32::MAX]);
        divisors.filter(|&divisor| !(divisor as u32).is_power_of_two()).flat_map(|divisor: i32| {
            let last = i32::MAX / divisor * divisor;
            let near = [0, divisor, -divisor, last, -last, i32::MAX, i32::MIN];
            near.into_iter()
                .flat_map(move |at| (-2..=2).map(move |step| (at.wrapping_add(step), divisor)))
        })
    }

    #[test]
    fn a_product_gives_the_quotient() {
        for (dividend, divisor) in cases() {
            let (multiplier, shift) = magic(divisor as u32);
            let floor = ((i64::from(dividend) * multiplier) >> shift) as i32;
            assert_eq!(
                floor + i32::from(dividend < 0),
                dividend / divisor,
                "{dividend} / {divisor}"
            );
        }
    }

    #[test]
    fn a_product_tells_multiples_apart() {
        for (dividend, divisor) in cases() {
            let Divisibility { inverse, bias, rotation, bound } = Divisibility::new(divisor as u32);
            let index =
                (dividend as u32).wrapping_mul(inverse).wrapping_add(bias).rotate_right(rotation);
            assert_eq!(index <= bound, dividend % divisor == 0, "{dividend} % {divisor}");
        }
    }
}
