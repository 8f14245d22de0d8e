//! The operators and what they compute.

use scriptlift_runtime::{planted, truncate};

use crate::Type;

/// An operator on one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    /// An unsigned `i32` as an `i64`.
    Extend,
    /// The float nearest to a signed `i32`.
    ToFloat,
    /// A float cut toward zero. NaN and floats out of range give the lowest `i32`, as on x86.
    ToInt,
    /// A float's bits.
    ToBits,
    /// The float with these bits.
    FromBits,
    /// A float with the other sign.
    FNeg,
    /// A float's square root.
    FSqrt,
}

impl UnaryOp {
    /// The types of its operand and of its result.
    pub(crate) fn types(self) -> (Type, Type) {
        match self {
            Self::Extend => (Type::I32, Type::I64),
            Self::ToFloat | Self::FromBits => (Type::I32, Type::F32),
            Self::ToInt | Self::ToBits => (Type::F32, Type::I32),
            Self::FNeg | Self::FSqrt => (Type::F32, Type::F32),
        }
    }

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

fn float(constant: i64) -> f32 {
    f32::from_bits(constant as u32)
}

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
    /// The remainder of [`Div`](Self::Div), with the same need.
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
    /// The result for two constants, unless the operator's need is not met.
    pub(crate) fn evaluate(self, ty: Type, left: i64, right: i64) -> Option<i64> {
        let count = right as u32 % if planted("fold-shifts-too-far") { 64 } else { ty.bits() };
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

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::FAdd | Self::FSub | Self::FMul | Self::FDiv)
    }

    pub(crate) fn is_commutative(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::And | Self::Or | Self::Xor)
    }

    /// The right operand that leaves the left one as it is.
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
    /// Floats that are not equal. Only this one holds for NaN.
    FNe,
    /// Float less than.
    FLt,
    /// Float less than or equal.
    FLe,
}

impl Comparison {
    /// Constants are sign-extended, which keeps their unsigned order too.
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

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::FEq | Self::FNe | Self::FLt | Self::FLe)
    }

    /// The comparison that holds exactly when this one does not. NaN leaves some without one.
    pub(crate) fn negated(self) -> Option<Self> {
        Some(match self {
            Self::Eq => Self::Ne,
            Self::Ne => Self::Eq,
            Self::Lt if planted("fold-negates-wrongly") => Self::Gt,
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
