//! The builtins that are inline code.

use scriptlift_ssa::{BinaryOp, Comparison, Flow, UnaryOp, Value};

use super::Lifter;
use super::cases::{Cases, OpGroup, Tests};
use super::heap::Memory;
use super::operand::{Operand, View};
use crate::builtins::Builtin;
use crate::machine::HelperId;
use crate::slot::Tag;

impl OpGroup<'_> {
    /// Translates a call of a builtin that the VM implements itself, or an opcode that acts like one, whose `arguments`
    /// are on top of the stack and which pops `pops` slots. If `may_be_replaced` is set, the inline cases first test
    /// that the host has not replaced it. If it has, the helper calls the host.
    pub(super) fn intrinsic(
        self,
        lifter: &mut Lifter,
        builtin: Builtin,
        arguments: u32,
        pops: u32,
        may_be_replaced: bool,
    ) -> Flow {
        let values: Vec<_> = (0..arguments.min(3)).map(|depth| self.peek(lifter, depth)).collect();
        let mut cases = Cases::new(lifter);
        let require_own = |lifter: &mut Lifter, tests: &mut Tests| {
            let is_replaced =
                if may_be_replaced { Memory::is_replaced(lifter, builtin) } else { lifter.int(0) };
            let is_own = lifter.compare_const(Comparison::Eq, is_replaced, 0);
            tests.require(lifter, is_own)
        };
        if let (Builtin::Int, [value, ..]) = (builtin, &values[..]) {
            cases.add_with_result(lifter, pops, |lifter, tests| {
                require_own(lifter, tests)?;
                value.require(lifter, tests, Tag::Int).map(|int| Operand::of(lifter, Tag::Int, int))
            });
        }
        if builtin == Builtin::SpawnStruct && self.is_hot(lifter) {
            cases.add_with_result(lifter, pops, |lifter, tests| {
                require_own(lifter, tests)?;
                let object = tests.try_leaf(lifter, HelperId::NewStruct, &[])?;
                Some(Operand::of(lifter, Tag::Object, object))
            });
        }
        // Compact code has inline only what needs no tests, or is shorter than a call.
        let is_short = matches!(builtin, Builtin::Time)
            || values.iter().all(|value| value.types.0.is_power_of_two());
        if has_inline_code(builtin) && (is_short || !self.is_compact) {
            cases.add_with_result(lifter, pops, |lifter, tests| {
                require_own(lifter, tests)?;
                self.inline(lifter, tests, builtin, &values)
            });
        }
        cases.or_call(lifter, self, pops, 1, |lifter| {
            let words = [builtin as u32, arguments, pops].map(|word| lifter.word(word));
            self.call_helper(lifter, HelperId::Intrinsic, &words, pops, 0);
        })
    }

    /// Emits the inline case of a builtin, and returns its result. `values` has up to three arguments, in order.
    /// Returns `None` if the builtin has no inline case for this many arguments, or if the tests on them are known at
    /// compile time to fail.
    fn inline(
        self,
        lifter: &mut Lifter,
        tests: &mut Tests,
        builtin: Builtin,
        values: &[View],
    ) -> Option<Operand> {
        let int = match (builtin, values) {
            (Builtin::Vector, &[x, y, z]) => {
                let axes = [
                    x.as_number(lifter, tests)?,
                    y.as_number(lifter, tests)?,
                    z.as_number(lifter, tests)?,
                ];
                return Some(Operand::vector(lifter, axes));
            }
            (Builtin::VectorScale, &[vector, scale]) => {
                let vector = vector.as_vector(lifter, tests)?;
                let scale = scale.as_number(lifter, tests)?;
                let axes = vector.map(|axis| lifter.binary(BinaryOp::FMul, axis, scale));
                return Some(Operand::vector(lifter, axes));
            }
            (Builtin::FirstKey, &[array]) => {
                let size = self.memory.array(lifter, tests, array)?.packed(lifter);
                let first = lifter.int(0);
                tests.require(lifter, size).map(|()| first)?
            }
            (Builtin::NextKey, &[array, key]) => {
                let size = self.memory.array(lifter, tests, array)?.packed(lifter);
                let key = key.require(lifter, tests, Tag::Int)?;
                let is_present = lifter.compare(Comparison::Ugt, size, key);
                tests.require(lifter, is_present)?;
                let next = lifter.binary_const(BinaryOp::Add, key, 1);
                const _: () = assert!(
                    Tag::Undefined as u32 == 0 && Tag::Int as u32 == 1,
                    "a truth serves as the tag"
                );
                return Some(Operand::tagged(lifter.compare(Comparison::Ugt, size, next), next));
            }
            (Builtin::Time, []) => Memory::milliseconds(lifter),
            (Builtin::IsString, [value, ..]) => value.is(lifter, Tag::String),
            (Builtin::IsInt, [value, ..]) => value.is(lifter, Tag::Int),
            (Builtin::IsFloat, [value, ..]) => value.is(lifter, Tag::Float),
            (Builtin::IsVector, [value, ..]) => value.is(lifter, Tag::Vector),
            (Builtin::IsArray, [value, ..]) => value.is(lifter, Tag::Array),
            (Builtin::Int, [value, ..]) => {
                value.as_number(lifter, tests).map(|float| lifter.unary(UnaryOp::ToInt, float))?
            }
            _ => {
                return float(lifter, tests, builtin, values)
                    .map(|float| Operand::of(lifter, Tag::Float, float));
            }
        };
        Some(Operand::of(lifter, Tag::Int, int))
    }
}

/// Returns whether [`OpGroup::inline`] has a fast path for a builtin.
fn has_inline_code(builtin: Builtin) -> bool {
    use Builtin::{
        Abs, Distance, DistanceSquared, Dot, FirstKey, FlatDistance, FlatDistanceSquared, Float,
        Int, IsArray, IsFloat, IsInt, IsString, IsVector, Length, LengthSquared, Max, Min, NextKey,
        SquareRoot, Time, Vector, VectorScale,
    };
    matches!(
        builtin,
        Abs | Distance
            | DistanceSquared
            | Dot
            | FirstKey
            | FlatDistance
            | FlatDistanceSquared
            | Float
            | Int
            | IsArray
            | IsFloat
            | IsInt
            | IsString
            | IsVector
            | Length
            | LengthSquared
            | Max
            | Min
            | NextKey
            | SquareRoot
            | Time
            | Vector
            | VectorScale
    )
}

/// Emits the inline case of a builtin whose result is a float, and returns that float. Returns `None` if the builtin
/// has no such case for this many arguments, or if the tests on them are known at compile time to fail.
fn float(
    lifter: &mut Lifter,
    tests: &mut Tests,
    builtin: Builtin,
    values: &[View],
) -> Option<Value> {
    use Builtin::{
        Distance, DistanceSquared, FlatDistance, FlatDistanceSquared, Length, LengthSquared,
    };
    let float = match (builtin, values) {
        (Builtin::Float | Builtin::SquareRoot, [value, ..]) => value.as_number(lifter, tests)?,
        (Builtin::Abs, [value]) => {
            value.as_number(lifter, tests).map(|float| absolute(lifter, float))?
        }
        (Builtin::Min | Builtin::Max, [a, b, ..]) => {
            let a = a.as_number(lifter, tests)?;
            let b = b.as_number(lifter, tests)?;
            let (less, greater) = if builtin == Builtin::Min { (b, a) } else { (a, b) };
            let takes_second = lifter.compare(Comparison::FLt, less, greater);
            lifter.select(takes_second, b, a)
        }
        (Builtin::Dot, [a, b, ..]) => {
            let a = a.as_vector(lifter, tests)?;
            let b = b.as_vector(lifter, tests)?;
            dot(lifter, &a, &b)?
        }
        (Length | LengthSquared, [vector, ..]) => {
            vector.as_vector(lifter, tests).and_then(|vector| dot(lifter, &vector, &vector))?
        }
        (Distance | DistanceSquared | FlatDistance | FlatDistanceSquared, [a, b, ..]) => {
            let a = a.as_vector(lifter, tests)?;
            let b = b.as_vector(lifter, tests)?;
            let between = [0, 1, 2].map(|axis| lifter.binary(BinaryOp::FSub, a[axis], b[axis]));
            let between =
                &between[..if matches!(builtin, Distance | DistanceSquared) { 3 } else { 2 }];
            dot(lifter, between, between)?
        }
        _ => return None,
    };
    let takes_root = matches!(builtin, Builtin::SquareRoot | Length | Distance | FlatDistance);
    Some(if takes_root { lifter.unary(UnaryOp::FSqrt, float) } else { float })
}

/// Emits the dot product of two lists of floats, summed from the left. Returns `None` if they are empty.
fn dot(lifter: &mut Lifter, a: &[Value], b: &[Value]) -> Option<Value> {
    let products: Vec<_> =
        a.iter().zip(b).map(|(&a, &b)| lifter.binary(BinaryOp::FMul, a, b)).collect();
    products.into_iter().reduce(|sum, product| lifter.binary(BinaryOp::FAdd, sum, product))
}

/// Emits the absolute value of a float, by clearing its sign bit.
pub(super) fn absolute(lifter: &mut Lifter, float: Value) -> Value {
    let bits = lifter.unary(UnaryOp::ToBits, float);
    let unsigned = lifter.binary_const(BinaryOp::And, bits, i32::MAX.into());
    lifter.unary(UnaryOp::FromBits, unsigned)
}
