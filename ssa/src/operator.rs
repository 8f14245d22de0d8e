//! The integer operators and what they compute.

use scriptlift_runtime::planted;

use crate::Type;

/// An operator on two integers of one type. Arithmetic wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    /// Addition.
    Add,
    /// Subtraction.
    Sub,
    /// Multiplication.
    Mul,
    /// Signed division, toward zero. A guard must have ruled out a divisor of 0 or -1.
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
        }))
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
            Self::Rem => None,
        }
    }
}

/// A comparison of two integers of one type. It gives an `i32` 1 or 0.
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
        }
    }

    pub(crate) fn negated(self) -> Self {
        match self {
            Self::Eq => Self::Ne,
            Self::Ne => Self::Eq,
            Self::Lt if planted("fold-negates-wrongly") => Self::Gt,
            Self::Lt => Self::Ge,
            Self::Le => Self::Gt,
            Self::Gt => Self::Le,
            Self::Ge => Self::Lt,
            Self::Ule => Self::Ugt,
            Self::Ugt => Self::Ule,
        }
    }
}
