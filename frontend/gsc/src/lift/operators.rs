//! Operators on ints, floats and vectors.

use scriptlift_ssa::{BinaryOp, Comparison, Flow, Value};

use super::Lifter;
use super::cases::{Cases, OpGroup, Tests};
use super::heap::Memory;
use super::operand::{Operand, View, float};
use crate::guesses::EQUAL_WITHIN;
use crate::machine::HelperId;
use crate::ops::{Binary, Unary};
use crate::slot::{Tag, Types};

/// The left and the right operand of a binary operator.
type Pair = [View; 2];
/// A function that emits one case of a comparison, and returns the condition that is its result.
type Comparer = fn(&mut Lifter, &mut Tests, Binary, Pair) -> Option<Value>;

impl OpGroup<'_> {
    /// Translates a unary operator, with inline code for its common operand types and a helper for the rest.
    pub(super) fn unary(self, lifter: &mut Lifter, operator: Unary) -> Flow {
        let value = self.peek(lifter, 0);
        let mut cases = Cases::new(lifter);
        if operator == Unary::Size && value.types.is_within(Types::STRING | Types::UNDEFINED) {
            cases.add_with_result(lifter, 1, |lifter, tests| {
                let string = value.require(lifter, tests, Tag::String)?;
                let length = lifter.helper(HelperId::Length, &[string]);
                Some(Operand::of(lifter, Tag::Int, length))
            });
        }
        cases.add_with_result(lifter, 1, |lifter, tests| {
            let int = match operator {
                Unary::Size if self.is_compact => return None,
                Unary::IsDefined if self.is_compact && value.types.has(Tag::Object) => {
                    let arguments = [value.tag(lifter), value.word(lifter)];
                    lifter.helper(HelperId::IsDefined, &arguments)
                }
                Unary::IsDefined => Memory::is_defined(lifter, value),
                Unary::Size => self.memory.array(lifter, tests, value)?.size(lifter),
                Unary::Complement => value
                    .require(lifter, tests, Tag::Int)
                    .map(|int| lifter.binary_const(BinaryOp::Xor, int, -1))?,
                Unary::Truth => value
                    .require(lifter, tests, Tag::Int)
                    .map(|int| lifter.compare_const(Comparison::Ne, int, 0))?,
                Unary::Not => value
                    .require(lifter, tests, Tag::Int)
                    .map(|int| lifter.compare_const(Comparison::Eq, int, 0))?,
            };
            Some(Operand::of(lifter, Tag::Int, int))
        });
        cases.or_delegate(lifter, self, 1, 1)
    }

    /// Translates a binary operator, with inline code for the ints, floats and vectors that its operands may be, and a
    /// helper for the rest.
    pub(super) fn binary(self, lifter: &mut Lifter, operator: Binary) -> Flow {
        let pair = [self.peek(lifter, 1), self.peek(lifter, 0)];
        let (on_ints, on_floats) = match operator {
            Binary::Add => (Some(BinaryOp::Add), Some(BinaryOp::FAdd)),
            Binary::Subtract => (Some(BinaryOp::Sub), Some(BinaryOp::FSub)),
            Binary::Multiply => (Some(BinaryOp::Mul), Some(BinaryOp::FMul)),
            Binary::Divide => (None, Some(BinaryOp::FDiv)),
            Binary::Remainder => (Some(BinaryOp::Rem), None),
            Binary::And => (Some(BinaryOp::And), None),
            Binary::Or => (Some(BinaryOp::Or), None),
            Binary::Xor => (Some(BinaryOp::Xor), None),
            Binary::ShiftLeft => (Some(BinaryOp::Shl), None),
            Binary::ShiftRight => (Some(BinaryOp::Sar), None),
            Binary::Equal | Binary::NotEqual => {
                return self.compare(lifter, operator, pair, [identities, numbers]);
            }
            _ => return self.compare(lifter, operator, pair, [ints, numbers]),
        };
        let mut cases = Cases::new(lifter);
        if self.is_compact && pair.iter().any(|side| !side.types.0.is_power_of_two()) {
            return cases.or_delegate(lifter, self, 2, 1);
        }
        if let Some(op) = on_ints {
            cases.add_with_result(lifter, 2, |lifter, tests| {
                let [left, right] = require_both(lifter, tests, pair, Tag::Int)?;
                if op == BinaryOp::Rem {
                    // Hardware can trap on 0 and -1.
                    let shifted = lifter.binary_const(BinaryOp::Add, right, 1);
                    let is_safe = lifter.compare_const(Comparison::Ugt, shifted, 1);
                    tests.require(lifter, is_safe)?;
                }
                let int = lifter.binary(op, left, right);
                Some(Operand::of(lifter, Tag::Int, int))
            });
        }
        let Some(op) = on_floats else { return cases.or_delegate(lifter, self, 2, 1) };
        if on_ints.is_none() || has_float(pair) {
            cases.add_with_result(lifter, 2, |lifter, tests| {
                let [left, right] = as_numbers(lifter, tests, pair)?;
                let [result] = arithmetic(lifter, tests, op, [left], [right])?;
                Some(Operand::of(lifter, Tag::Float, result))
            });
        }
        // Which sides are vectors, in the pairings that scripts use.
        let pairings: &[[bool; 2]] = match op {
            BinaryOp::FMul => &[[true, false], [false, true]],
            BinaryOp::FDiv => &[[true, false]],
            _ => &[[true, true]],
        };
        for &are_vectors in pairings {
            let fits = |side: usize| {
                pair[side].types.meets(if are_vectors[side] {
                    Types::VECTOR
                } else {
                    Types::NUMBER
                })
            };
            if fits(0) && fits(1) {
                cases.add_with_result(lifter, 2, |lifter, tests| {
                    let mut widen = |side: usize| {
                        if are_vectors[side] {
                            pair[side].as_vector(lifter, tests)
                        } else {
                            pair[side].as_number(lifter, tests).map(|number| [number; 3])
                        }
                    };
                    let left = widen(0)?;
                    let right = widen(1)?;
                    arithmetic(lifter, tests, op, left, right)
                        .map(|axes| Operand::vector(lifter, axes))
                });
            }
        }
        cases.or_delegate(lifter, self, 2, 1)
    }

    /// Translates a comparison, fused with any forward jump on its result. `comparers` are its two inline cases, of
    /// which the second is for floats.
    fn compare(
        self,
        lifter: &mut Lifter,
        operator: Binary,
        pair: Pair,
        comparers: [Comparer; 2],
    ) -> Flow {
        // Compact code has only the commoner way inline.
        let has_float = pair.iter().any(|side| side.types == Types::FLOAT);
        let comparers = match (self.is_compact, has_float) {
            (false, _) => &comparers[..],
            (true, false) => &comparers[..1],
            (true, true) => &comparers[1..],
        };
        let Some(fork) = self.next_fork() else {
            let mut cases = Cases::new(lifter);
            for compare in comparers {
                cases.add_with_result(lifter, 2, |lifter, tests| {
                    compare(lifter, tests, operator, pair)
                        .map(|truth| Operand::of(lifter, Tag::Int, truth))
                });
            }
            return cases.or_delegate(lifter, self, 2, 1);
        };
        let both = Self { next: self.next + 1, ..self };
        both.charge(lifter);
        let mut cases = Cases::new(lifter);
        for compare in comparers {
            cases.divert(lifter, |lifter, tests| {
                compare(lifter, tests, operator, pair)
                    .map(|truth| both.take(lifter, fork, truth, 2))
            });
        }
        both.or_delegate_fork(lifter, cases, fork, 2)
    }
}

/// Returns whether either operand may be a float.
fn has_float([left, right]: Pair) -> bool {
    (left.types | right.types).has(Tag::Float)
}

/// Tests that both operands have this tag, and returns their first words. Returns `None` if they never can.
fn require_both(
    lifter: &mut Lifter,
    tests: &mut Tests,
    [left, right]: Pair,
    tag: Tag,
) -> Option<[Value; 2]> {
    if !(left.types & right.types).has(tag) {
        return None;
    }
    Some([left.require(lifter, tests, tag)?, right.require(lifter, tests, tag)?])
}

/// Tests that both operands are numbers, and returns them as floats. Returns `None` if they never can be.
fn as_numbers(lifter: &mut Lifter, tests: &mut Tests, [left, right]: Pair) -> Option<[Value; 2]> {
    if !right.types.meets(Types::NUMBER) {
        return None;
    }
    Some([left.as_number(lifter, tests)?, right.as_number(lifter, tests)?])
}

/// Applies a float operation to each pair of axes. A division first tests that the divisor is not zero.
fn arithmetic<const N: usize>(
    lifter: &mut Lifter,
    tests: &mut Tests,
    op: BinaryOp,
    left: [Value; N],
    right: [Value; N],
) -> Option<[Value; N]> {
    // A vector is only ever divided by one number here.
    if op == BinaryOp::FDiv {
        let zero = float(lifter, 0.0);
        let is_divisor = lifter.compare(Comparison::FNe, right[0], zero);
        tests.require(lifter, is_divisor)?;
    }
    Some(std::array::from_fn(|axis| lifter.binary(op, left[axis], right[axis])))
}

/// Emits the case of `<`, `>`, `<=` or `>=` for two ints. Returns the comparison's result, or `None` if either operand
/// is known at compile time not to be an int.
fn ints(lifter: &mut Lifter, tests: &mut Tests, operator: Binary, pair: Pair) -> Option<Value> {
    let [left, right] = require_both(lifter, tests, pair, Tag::Int)?;
    let comparison = match operator {
        Binary::Less => Comparison::Lt,
        Binary::Greater => Comparison::Gt,
        Binary::NotGreater => Comparison::Le,
        _ => Comparison::Ge,
    };
    Some(lifter.compare(comparison, left, right))
}

/// Emits the case of `==` or `!=` for two values of one type that are equal exactly if their words are.
fn identities(
    lifter: &mut Lifter,
    tests: &mut Tests,
    operator: Binary,
    [left, right]: Pair,
) -> Option<Value> {
    let common = left.types & right.types & Types::IDENTITY;
    let words = [left.require(lifter, tests, common)?, right.word(lifter)];
    let is_alike = if common.0.is_power_of_two() {
        right.is(lifter, common)
    } else {
        let [left, right] = [left.tag(lifter), right.tag(lifter)];
        lifter.compare(Comparison::Eq, left, right)
    };
    tests.require(lifter, is_alike)?;
    Some(lifter.compare(
        if operator == Binary::Equal { Comparison::Eq } else { Comparison::Ne },
        words[0],
        words[1],
    ))
}

/// Emits the case of a comparison for two numbers, as floats. An earlier case must have handled two ints. Returns the
/// comparison's result, or `None` if it is known at compile time that neither operand is a float, or that one is not a
/// number.
fn numbers(lifter: &mut Lifter, tests: &mut Tests, operator: Binary, pair: Pair) -> Option<Value> {
    if !has_float(pair) {
        return None;
    }
    let [left, right] = as_numbers(lifter, tests, pair)?;
    let holds = match operator {
        Binary::Less | Binary::NotLess => lifter.compare(Comparison::FLt, left, right),
        Binary::Greater | Binary::NotGreater => lifter.compare(Comparison::FLt, right, left),
        _ => {
            let difference = lifter.binary(BinaryOp::FSub, left, right);
            let tolerance = float(lifter, EQUAL_WITHIN);
            let distance = super::intrinsics::absolute(lifter, difference);
            lifter.compare(Comparison::FLt, distance, tolerance)
        }
    };
    let is_negated = matches!(operator, Binary::NotLess | Binary::NotGreater | Binary::NotEqual);
    Some(if is_negated { lifter.compare_const(Comparison::Eq, holds, 0) } else { holds })
}
