//! What operators and returns do, where that takes more than one Rust operator.

use crate::entry::{Entry, STACK_SIZE};
use crate::{FaultKind, Type};

#[inline]
pub(crate) fn divide(dividend: i32, divisor: i32) -> Result<i32, FaultKind> {
    dividend.checked_div(divisor).ok_or_else(|| division_fault(divisor))
}

#[inline]
pub(crate) fn remainder(dividend: i32, divisor: i32) -> Result<i32, FaultKind> {
    dividend.checked_rem(divisor).ok_or_else(|| division_fault(divisor))
}

fn division_fault(divisor: i32) -> FaultKind {
    if divisor == 0 { FaultKind::Divide } else { FaultKind::IntMin }
}

/// Repairs the stack for a return: drops what is above `base`, but for the result if there is one.
/// A result is the top entry as it is, or else the default. Gives the new height.
#[inline]
pub(crate) fn repair(
    stack: &mut [Entry; STACK_SIZE],
    height: usize,
    base: usize,
    result: Option<Type>,
) -> Result<usize, FaultKind> {
    let above = stack.get_mut(base..height).ok_or(FaultKind::Frame)?;
    let Some(ty) = result else {
        return Ok(base);
    };
    match above {
        [] => *stack.get_mut(base).ok_or(FaultKind::Overflow)? = Entry::value(ty, 0),
        [_] => {}
        [first, .., top] => *first = *top,
    }
    Ok(base + 1)
}
