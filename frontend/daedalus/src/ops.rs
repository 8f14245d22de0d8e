//! The semantics of operators, calls and returns, which the interpreter and the machine share.

use scriptlift_runtime::ExecutionState;
use scriptlift_runtime::abi::Frame;

use crate::program::Op;
use crate::registers::Registers;
use crate::stack_entry::{STACK_SIZE, StackEntry};
use crate::{FaultKind, Program, Type};

/// Applies an operator to `a` and `b`. A unary operator uses only `a`. Fails for a division by 0 or one that overflows.
#[inline(always)]
pub(crate) fn operate(op: Op, a: i32, b: i32) -> Result<i32, FaultKind> {
    Ok(match op {
        Op::Add | Op::AddTo => a.wrapping_add(b),
        Op::Sub | Op::SubFrom => a.wrapping_sub(b),
        Op::Mul | Op::MulBy => a.wrapping_mul(b),
        Op::Div | Op::DivBy => a.checked_div(b).ok_or_else(|| division_fault(b))?,
        Op::Mod => a.checked_rem(b).ok_or_else(|| division_fault(b))?,
        Op::BitOr => a | b,
        Op::BitAnd => a & b,
        Op::Shl => a.wrapping_shl(b as u32),
        Op::Sar => a.wrapping_shr(b as u32),
        Op::Or => (a != 0 || b != 0).into(),
        Op::And => (a != 0 && b != 0).into(),
        Op::Lt => (a < b).into(),
        Op::Le => (a <= b).into(),
        Op::Gt => (a > b).into(),
        Op::Ge => (a >= b).into(),
        Op::Eq => (a == b).into(),
        Op::Ne => (a != b).into(),
        Op::Plus => a,
        Op::Negate => a.wrapping_neg(),
        Op::Not => (a == 0).into(),
        Op::Complement => !a,
        _ => unreachable!("{op:?} is no operator"),
    })
}

/// Returns the value that the assignment `op` leaves in a target that held `old`.
#[inline(always)]
pub(crate) fn assigned(op: Op, old: i32, value: i32) -> Result<i32, FaultKind> {
    if matches!(op, Op::StoreInt | Op::Store(_)) { Ok(value) } else { operate(op, old, value) }
}

/// Returns the frame for a call of the body `function` when the stack has this `height`, or the fault that the call
/// has. The arguments must lie at or above `lowest_base`.
#[inline(always)]
pub(crate) fn frame(
    program: &Program,
    execution: &ExecutionState<Registers>,
    function: u32,
    height: u32,
    lowest_base: u32,
) -> Result<Frame, FaultKind> {
    let callee = &program.routines[function as usize];
    if callee.start as usize >= program.ops.len() {
        return Err(FaultKind::Target);
    } else if !execution.may_call() {
        return Err(FaultKind::Depth);
    } else if height < lowest_base + callee.parameters {
        return Err(FaultKind::Frame);
    }
    let base = height - callee.parameters;
    Ok(Frame { function, position: callee.start, base, extra: execution.registers.current })
}

/// Returns the fault of a division that has failed. If the divisor is not 0, the lowest int was divided by -1.
fn division_fault(divisor: i32) -> FaultKind {
    if divisor == 0 { FaultKind::Divide } else { FaultKind::IntMin }
}

/// Adjusts the stack for a return, and returns its new height. Everything above `base` is dropped, except the result if
/// the function has a `result` type. The result is the top stack entry, unread, or the type's default if the frame has
/// no entries.
#[inline]
pub(crate) fn repair(
    stack: &mut [StackEntry; STACK_SIZE],
    height: usize,
    base: usize,
    result: Option<Type>,
) -> Result<usize, FaultKind> {
    let above = stack.get_mut(base..height).ok_or(FaultKind::Frame)?;
    let Some(ty) = result else {
        return Ok(base);
    };
    match above {
        [] => *stack.get_mut(base).ok_or(FaultKind::Overflow)? = StackEntry::value(ty, 0),
        [_] => {}
        [first, .., top] => *first = *top,
    }
    Ok(base + 1)
}
