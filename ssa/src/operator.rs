//! The operators and what they compute.

use scriptlift_runtime::truncate;

use crate::Type;

/// An operator on one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    /// Zero-extends an `i32` to an `i64`.
    Extend,
    /// Converts a signed `i32` to the nearest float.
    ToFloat,
    /// Truncates a float toward zero, to an `i32`. NaN and floats out of range give `i32::MIN`, as on x86.
    ToInt,
    /// Reinterprets a float's bits as an `i32`.
    ToBits,
    /// Reinterprets an `i32`'s bits as a float.
    FromBits,
    /// Float negation.
    FNeg,
    /// A float's square root.
    FSqrt,
}

impl UnaryOp {
    /// Returns the type of the operand, and then that of the result.
    pub(crate) fn types(self) -> (Type, Type) {
        match self {
            Self::Extend => (Type::I32, Type::I64),
            Self::ToFloat | Self::FromBits => (Type::I32, Type::F32),
            Self::ToInt | Self::ToBits => (Type::F32, Type::I32),
            Self::FNeg | Self::FSqrt => (Type::F32, Type::F32),
        }
    }

    /// Returns the operator's result for a constant operand. A float constant is represented by its bits.
    pub(crate) fn evaluate(self, operand: i64) -> i64 {
        match self {
            Self::Extend => (operand as u32).into(),
            Self::ToFloat => bits(operand as f32),
            Self::ToInt => truncate(float(operand)).into(),
            Self::ToBits | Self::FromBits => operand,
            Self::FNeg => bits(-float(operand)),
            Self::FSqrt => bits(float(operand).sqrt()),
        }
    }
}

/// Returns the float whose bits are the low 32 bits of an SSA constant.
fn float(constant: i64) -> f32 {
    f32::from_bits(constant as u32)
}

/// Returns the SSA constant for a float: its bits, sign-extended.
fn bits(float: f32) -> i64 {
    (float.to_bits() as i32).into()
}

/// An operator on two values of one type. Integers wrap, and floats round to nearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    /// Addition.
    Add,
    /// Subtraction.
    Sub,
    /// Multiplication.
    Mul,
    /// Signed division, toward zero. A test must have ruled out a divisor of 0, and an overflow.
    Div,
    /// The remainder of signed division. A test must have ruled out a divisor of 0, and an overflow.
    Rem,
    /// Bitwise and.
    And,
    /// Bitwise or.
    Or,
    /// Bitwise exclusive or.
    Xor,
    /// Shift left; the count is taken modulo the width.
    Shl,
    /// Arithmetic shift right; the count is taken modulo the width.
    Sar,
    /// Float addition.
    FAdd,
    /// Float subtraction.
    FSub,
    /// Float multiplication.
    FMul,
    /// Float division.
    FDiv,
}

impl BinaryOp {
    /// Returns the result for two constants of type `ty`, or `None` for a division that has no result.
    pub(crate) fn evaluate(self, ty: Type, left: i64, right: i64) -> Option<i64> {
        let count = right as u32 % ty.bits();
        Some(ty.wrap(match self {
            Self::Add => left.wrapping_add(right),
            Self::Sub => left.wrapping_sub(right),
            Self::Mul => left.wrapping_mul(right),
            Self::Div => left.checked_div(right)?,
            Self::Rem => left.checked_rem(right)?,
            Self::And => left & right,
            Self::Or => left | right,
            Self::Xor => left ^ right,
            Self::Shl => left << count,
            Self::Sar => left >> count,
            Self::FAdd => bits(float(left) + float(right)),
            Self::FSub => bits(float(left) - float(right)),
            Self::FMul => bits(float(left) * float(right)),
            Self::FDiv => bits(float(left) / float(right)),
        }))
    }

    /// Returns whether the operands and the result are floats.
    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::FAdd | Self::FSub | Self::FMul | Self::FDiv)
    }

    /// Returns whether folding may swap the operands. It does so only for integer operators.
    pub(crate) fn is_commutative(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::And | Self::Or | Self::Xor)
    }

    /// Returns the operator's right identity: the right operand that leaves the left one unchanged. Returns `None` for
    /// the remainder and for the operators on floats.
    pub(crate) fn identity(self) -> Option<i64> {
        match self {
            Self::Add | Self::Sub | Self::Or | Self::Xor | Self::Shl | Self::Sar => Some(0),
            Self::Mul | Self::Div => Some(1),
            Self::And => Some(-1),
            Self::Rem | Self::FAdd | Self::FSub | Self::FMul | Self::FDiv => None,
        }
    }
}

/// A comparison of two values of one type. It gives an `i32` 1 or 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    /// Equal.
    Eq,
    /// Not equal.
    Ne,
    /// Signed less than.
    Lt,
    /// Signed less than or equal.
    Le,
    /// Signed greater than.
    Gt,
    /// Signed greater than or equal.
    Ge,
    /// Unsigned less than or equal.
    Ule,
    /// Unsigned greater than.
    Ugt,
    /// Equal floats.
    FEq,
    /// Floats that are not equal. It is the only comparison that holds if an operand is NaN.
    FNe,
    /// Float less than.
    FLt,
    /// Float less than or equal.
    FLe,
}

impl Comparison {
    /// Returns whether the comparison holds for two constants. They are sign-extended, which keeps their unsigned order
    /// too.
    pub(crate) fn evaluate(self, left: i64, right: i64) -> bool {
        match self {
            Self::Eq => left == right,
            Self::Ne => left != right,
            Self::Lt => left < right,
            Self::Le => left <= right,
            Self::Gt => left > right,
            Self::Ge => left >= right,
            Self::Ule => left as u64 <= right as u64,
            Self::Ugt => left as u64 > right as u64,
            Self::FEq => float(left) == float(right),
            Self::FNe => float(left) != float(right),
            Self::FLt => float(left) < float(right),
            Self::FLe => float(left) <= float(right),
        }
    }

    /// Returns whether the operands are floats.
    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::FEq | Self::FNe | Self::FLt | Self::FLe)
    }

    /// Returns the comparison that holds exactly when this one does not. Because of NaN, `FLt` and `FLe` have none.
    pub(crate) fn negated(self) -> Option<Self> {
        Some(match self {
            Self::Eq => Self::Ne,
            Self::Ne => Self::Eq,
            Self::Lt => Self::Ge,
            Self::Le => Self::Gt,
            Self::Gt => Self::Le,
            Self::Ge => Self::Lt,
            Self::Ule => Self::Ugt,
            Self::Ugt => Self::Ule,
            Self::FEq => Self::FNe,
            Self::FNe => Self::FEq,
            Self::FLt | Self::FLe => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::BinaryOp::*;
    use super::Comparison::*;
    use super::UnaryOp::*;
    use super::*;

    const MIN: i64 = i32::MIN as i64;

    #[test]
    fn unary_operators() {
        let cases = [
            (Extend, -1, 0xffff_ffff),
            (ToFloat, -16_777_217, bits(-16_777_216.0)),
            (ToInt, bits(-2.75), -2),
            (ToInt, bits(3e9), MIN),
            (ToInt, bits(f32::NAN), MIN),
            (FromBits, 0x3fc0_0000, bits(1.5)),
            (FNeg, bits(0.0), MIN),
            (FSqrt, bits(6.25), bits(2.5)),
        ];
        for (op, operand, expected) in cases {
            assert_eq!(op.evaluate(operand), expected, "{op:?}");
        }
    }

    #[test]
    fn binary_operators() {
        let integers = [Add, Sub, Mul, Div, Rem, And, Or, Xor, Shl, Sar];
        let results = integers.map(|op| op.evaluate(Type::I32, -23, 3).unwrap());
        assert_eq!(results, [-20, -26, -69, -7, -2, 1, -21, -22, -184, -3]);
        for op in integers {
            let apply = |left, right| op.evaluate(Type::I32, left, right);
            assert_eq!(op.is_commutative(), apply(-23, 3) == apply(3, -23), "{op:?}");
            assert!(
                op.identity().is_none_or(|identity| apply(-23, identity) == Some(-23)),
                "{op:?}"
            );
        }
        let floats =
            [FAdd, FSub, FMul, FDiv].map(|op| op.evaluate(Type::F32, bits(7.5), bits(-2.0)));
        assert_eq!(floats, [5.5, 9.5, -15.0, -3.75].map(|result| Some(bits(result))));

        assert_eq!(Sub.evaluate(Type::I32, MIN, 1), Some(i32::MAX.into()));
        assert_eq!(Shl.evaluate(Type::I32, 1, 33), Some(2));
        assert_eq!(Shl.evaluate(Type::I64, 1, 33), Some(1 << 33));
        assert_eq!([Div, Rem].map(|op| op.evaluate(Type::I32, 1, 0)), [None; 2]);
    }

    #[test]
    fn comparisons_and_their_negations() {
        let integers = [(1, 2), (2, 2), (2, 1), (-1, 1)];
        let floats = [(-2.0, -1.0), (0.0, -0.0), (2.0, 1.0), (f32::NAN, f32::NAN)];
        let floats = floats.map(|(left, right)| (bits(left), bits(right)));
        let cases = [
            (Eq, [0, 1, 0, 0]),
            (Ne, [1, 0, 1, 1]),
            (Lt, [1, 0, 0, 1]),
            (Le, [1, 1, 0, 1]),
            (Gt, [0, 0, 1, 0]),
            (Ge, [0, 1, 1, 0]),
            (Ule, [1, 1, 0, 0]),
            (Ugt, [0, 0, 1, 1]),
            (FEq, [0, 1, 0, 0]),
            (FNe, [1, 0, 1, 1]),
            (FLt, [1, 0, 0, 0]),
            (FLe, [1, 1, 0, 0]),
        ];
        for (test, expected) in cases {
            let pairs = if test.is_float() { floats } else { integers };
            let results = |test: Comparison| pairs.map(|(a, b)| u8::from(test.evaluate(a, b)));
            assert_eq!(results(test), expected, "{test:?}");
            if let Some(negated) = test.negated() {
                assert_eq!(results(negated), expected.map(|holds| 1 - holds), "{test:?}");
            }
        }
    }
}
