//! Constant folding and algebraic identities. The builder applies the same rules as it goes.

use super::simplify_cfg::drop_unreachable;
use crate::uses::Rewrite;
use crate::{BinaryOp, Comparison, Function, Inst, Place, Terminator, Type, Value};

/// Folds constants and applies algebraic identities throughout a function, and then removes the blocks that have become
/// unreachable.
pub(super) fn run(function: &mut Function) {
    for block in function.layout.clone() {
        function.rewrite(block, |function, value, inst| {
            match simplify(function, inst, function.type_of(value)) {
                Some(known) => Rewrite::Replace(known),
                None => Rewrite::Keep,
            }
        });
        let mut terminator = std::mem::take(&mut function[block].terminator);
        simplify_terminator(function, &mut terminator);
        function[block].terminator = terminator;
    }
    drop_unreachable(function);
}

/// Returns an existing value or a constant that can replace the instruction. If there is none, it puts the instruction
/// in its simplest form and returns `None`.
pub(crate) fn simplify(function: &mut Function, inst: &mut Inst, ty: Type) -> Option<Value> {
    if let Some(constant) = evaluate(inst, ty, |value| function.as_const(value)) {
        return Some(function.constant(constant, ty));
    }
    if let Some(exit) = inst.exit_mut() {
        for (place, _) in &mut exit.snapshot {
            absorb_offset(function, place);
        }
    }
    match inst {
        Inst::Binary(op, left, right) => return simplify_binary(function, *op, left, right, ty),
        Inst::Compare(comparison @ (Comparison::Eq | Comparison::Ne), left, right)
            if function.as_const(*right) == Some(0) =>
        {
            if let Some(&Inst::Compare(inner, a, b)) = function.as_inst(*left) {
                if *comparison == Comparison::Ne {
                    return Some(*left);
                }
                *inst = Inst::Compare(inner.negated()?, a, b);
            }
        }
        Inst::Select(condition, yes, no) => {
            return function.as_const(*condition).map(|holds| if holds != 0 { *yes } else { *no });
        }
        Inst::Load(place) | Inst::Store(place, _) => absorb_offset(function, place),
        Inst::Guard(condition, _) if function.as_const(*condition).is_some_and(|c| c != 0) => {
            return Some(*condition);
        }
        _ => {}
    }
    None
}

/// Evaluates an operator or a comparison whose result has type `ty`, if `known` gives a constant for each operand.
pub(super) fn evaluate(inst: &Inst, ty: Type, known: impl Fn(Value) -> Option<i64>) -> Option<i64> {
    match *inst {
        Inst::Binary(op, left, right) => op.evaluate(ty, known(left)?, known(right)?),
        Inst::Compare(comparison, left, right) => {
            Some(comparison.evaluate(known(left)?, known(right)?).into())
        }
        Inst::Unary(op, value) => Some(op.evaluate(known(value)?)),
        _ => None,
    }
}

/// Moves a constant operand to the right, and combines nested additions of constants. Returns the left operand if the
/// right one is the operator's identity.
fn simplify_binary(
    function: &mut Function,
    op: BinaryOp,
    left: &mut Value,
    right: &mut Value,
    ty: Type,
) -> Option<Value> {
    if op.is_commutative() && function.as_const(*left).is_some() {
        std::mem::swap(left, right);
    }
    let mut constant = function.as_const(*right)?;
    if op == BinaryOp::Add
        && let Some((inner, addend)) = function.as_sum(*left)
    {
        constant = ty.wrap(constant.wrapping_add(addend));
        *left = inner;
        *right = function.constant(constant, ty);
    }
    (op.identity() == Some(constant)).then_some(*left)
}

/// Moves a constant from the base to the offset, so that neighbouring places share their base.
fn absorb_offset(function: &Function, place: &mut Place) {
    if let Some((base, addend)) = function.as_sum(place.base)
        && let Some(offset) = i32::try_from(addend).ok().and_then(|a| a.checked_add(place.offset))
    {
        place.base = base;
        place.offset = offset;
    }
}

/// Simplifies a terminator. A branch on a comparison with 0 becomes a branch on the value itself, and a branch on a
/// constant becomes a jump.
pub(crate) fn simplify_terminator(function: &Function, terminator: &mut Terminator) {
    if let Terminator::Exit(exit) = terminator {
        for (place, _) in &mut exit.snapshot {
            absorb_offset(function, place);
        }
    }
    let Terminator::Branch(condition, edges) = terminator else {
        return;
    };
    if let Some(&Inst::Compare(comparison @ (Comparison::Eq | Comparison::Ne), value, zero)) =
        function.as_inst(*condition)
        && function.as_const(zero) == Some(0)
        && function.type_of(value) == Type::I32
    {
        *condition = value;
        if comparison == Comparison::Eq {
            edges.swap(0, 1);
        }
    }
    if let Some(constant) = function.as_const(*condition) {
        *terminator = Terminator::Jump(edges[if constant != 0 { 0 } else { 1 }].clone());
    }
}
