//! What operators, calls and returns do.

use scriptlift_runtime::ExecutionState;
use scriptlift_runtime::abi::Frame;

use crate::entry::{Entry, STACK_SIZE};
use crate::machine::Registers;
use crate::program::Op;
use crate::{FaultKind, Program, Type};

/// The result of an operator. One with a single operand has it as `a`.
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

/// What an assignment leaves in its target.
#[inline(always)]
pub(crate) fn assigned(op: Op, old: i32, value: i32) -> Result<i32, FaultKind> {
    if matches!(op, Op::StoreInt | Op::Store(_)) { Ok(value) } else { operate(op, old, value) }
}

/// The frame for a call of a body, on a stack of this height. Its arguments must lie at or above
/// `lowest_base`.
#[inline(always)]
pub(crate) fn frame(
    program: &Program,
    thread: &ExecutionState<Registers>,
    function: u32,
    height: u32,
    lowest_base: u32,
) -> Result<Frame, FaultKind> {
    let callee = &program.routines[function as usize];
    if callee.start as usize >= program.ops.len() {
        return Err(FaultKind::Target);
    } else if !thread.may_call() {
        return Err(FaultKind::Depth);
    } else if height < lowest_base + callee.parameters {
        return Err(FaultKind::Frame);
    }
    let base = height - callee.parameters;
    Ok(Frame { function, position: callee.start, base, extra: thread.registers.current })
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
