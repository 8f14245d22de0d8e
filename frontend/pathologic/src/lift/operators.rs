//! Lifts operators and conversions, on values whose types are known.

use scriptlift_runtime::abi::ExitReason;
use scriptlift_ssa::{BinaryOp, Comparison, Type as Kind, UnaryOp, Value, Words};

use super::Lifter;
use crate::Type;
use crate::guesses::{self, Conversion, FUNCTIONS, Overload};
use crate::machine::HelperId;
use crate::opcode::Operator;
use crate::slot::Slot;

/// A script value of a known type, as the SSA values of the words that its type uses.
#[derive(Clone, Copy)]
pub(super) struct Typed {
    ty: Type,
    pub(super) words: [Option<Value>; 3],
}

impl Typed {
    /// Creates a value of type `ty` from the SSA values of the one to three words that the type uses.
    pub(super) fn new<const N: usize>(ty: Type, words: [Value; N]) -> Self {
        Self { ty, words: std::array::from_fn(|word| words.get(word).copied()) }
    }

    /// Builds a value of type `ty`. `supply` returns each of its words, given the word's index and SSA type.
    pub(super) fn with(ty: Type, mut supply: impl FnMut(usize, Kind) -> Value) -> Self {
        let (count, kind) = match ty {
            Type::Bool | Type::Int | Type::String => (1, Kind::I32),
            Type::Object => (2, Kind::I32),
            Type::Float => (1, Kind::F32),
            Type::Vector => (3, Kind::F32),
        };
        Self { ty, words: std::array::from_fn(|word| (word < count).then(|| supply(word, kind))) }
    }

    /// Emits the constant that `slot` holds. The handle of a string that is not empty differs between the copies of a
    /// function in several scripts, so code that those share loads it from a table.
    pub(super) fn constant(lifter: &mut Lifter, slot: Slot) -> Self {
        Self::with(slot.ty, |word, kind| match slot.words[word] {
            string @ 1.. if slot.ty == Type::String => lifter.varying(super::STRING, string),
            bits => lifter.constant(bits, kind),
        })
    }

    /// Returns the SSA value of the word with this index. Panics if the type does not use that word.
    pub(super) fn word(self, word: usize) -> Value {
        self.words[word].expect("its type has that word")
    }

    /// Pushes the value on the script's stack, with its type's tag as a constant.
    pub(super) fn push(self, lifter: &mut Lifter) {
        let [x, y, z] = self.words;
        let tag = lifter.word(self.ty as u32);
        lifter.push(Words([Some(tag), x, y, z]));
    }

    /// Emits the conversion that a store in a slot of type `to` makes. Returns `None` if that always faults.
    pub(super) fn convert(self, lifter: &mut Lifter, to: Type) -> Option<Self> {
        let word = match guesses::conversion(self.ty, to)? {
            Conversion::Copy => return Some(Self { ty: to, ..self }),
            Conversion::Truth => self.truth(lifter, true),
            Conversion::Truncate => lifter.unary(UnaryOp::ToInt, self.word(0)),
            Conversion::Round => lifter.unary(UnaryOp::ToFloat, self.word(0)),
            Conversion::Text => {
                let [x, y, z] = [0, 1, 2].map(|word| self.bits(lifter, word));
                let args = [lifter.word(self.ty as u32), x, y, z];
                lifter.try_helper(HelperId::Text, &args, ExitReason::Heap)
            }
            Conversion::Null => {
                let is_false = self.truth(lifter, false);
                lifter.guard(is_false, ExitReason::Fault);
                return Some(Self::constant(lifter, Slot::new(to)));
            }
        };
        Some(Self::new(to, [word]))
    }

    /// Emits a test of whether the value's truth equals `wanted`.
    fn truth(self, lifter: &mut Lifter, wanted: bool) -> Value {
        let (comparison, word) = match (self.ty, wanted) {
            (Type::Float, true) => (Comparison::FNe, self.word(0)),
            (Type::Float, false) => (Comparison::FEq, self.word(0)),
            _ => {
                let word = match self.words[1] {
                    Some(high) => lifter.binary(BinaryOp::Or, self.word(0), high),
                    None => self.word(0),
                };
                (if wanted { Comparison::Ne } else { Comparison::Eq }, word)
            }
        };
        lifter.compare_const(comparison, word, 0)
    }

    /// Returns the bits of one word as an `i32`, to pass to a helper. A word that the type does not use is 0.
    fn bits(self, lifter: &mut Lifter, word: usize) -> Value {
        match (self.words[word], self.ty) {
            (Some(float), Type::Float | Type::Vector) => lifter.unary(UnaryOp::ToBits, float),
            (Some(word), _) => word,
            (None, _) => lifter.int(0),
        }
    }

    /// Returns the SSA values of a vector's x, y and z. Panics if the value is not a vector.
    fn vector(self) -> [Value; 3] {
        [0, 1, 2].map(|word| self.word(word))
    }
}

/// Emits an operator and returns its result, or `None` if it always faults. For a unary operator, pass its operand as
/// both `a` and `b`, since the rules for operators are looked up by a pair of types.
pub(super) fn operate(
    lifter: &mut Lifter,
    operator: Operator,
    [a, b]: [Typed; 2],
) -> Option<Typed> {
    let (overload, ty) = guesses::overload(operator, a.ty, b.ty)?;
    let word = match overload {
        Overload::Ints => ints(lifter, operator, a.word(0), b.word(0)),
        Overload::Floats => {
            let a = a.convert(lifter, Type::Float)?;
            let b = b.convert(lifter, Type::Float)?;
            floats(lifter, operator, a, b)
        }
        Overload::Concat => {
            let a = a.convert(lifter, ty)?;
            let b = b.convert(lifter, ty)?;
            lifter.try_helper(HelperId::Concat, &[a.word(0), b.word(0)], ExitReason::Heap)
        }
        Overload::Equality => {
            let are_same = equality(lifter, a, b);
            lifter.binary_const(BinaryOp::Xor, are_same, (operator == Operator::Neq).into())
        }
        Overload::Vectors if ty == Type::Float => {
            let [x, y, z] = by_component(lifter, BinaryOp::FMul, a.vector(), b.vector());
            let partial = lifter.binary(BinaryOp::FAdd, x, y);
            lifter.binary(BinaryOp::FAdd, partial, z)
        }
        Overload::Vectors => {
            return Some(Typed::new(ty, vectors(lifter, operator, a.vector(), b.vector())));
        }
        Overload::Scale => {
            let op = if operator == Operator::Mult { BinaryOp::FMul } else { BinaryOp::FDiv };
            let factor = b.convert(lifter, Type::Float)?.word(0);
            return Some(Typed::new(ty, by_component(lifter, op, a.vector(), [factor; 3])));
        }
        Overload::Truth => a.truth(lifter, operator == Operator::NullNeq),
        Overload::Char => lifter.try_helper(HelperId::Char, &[a.word(0)], ExitReason::Heap),
    };
    Some(Typed::new(ty, [word]))
}

/// Emits an arithmetic or bitwise operator or a comparison on two ints, and returns its result. `Neg` ignores `b`. The
/// last arm is for `Neq`, since no other operator applies to ints in this way.
fn ints(lifter: &mut Lifter, operator: Operator, a: Value, b: Value) -> Value {
    match operator {
        Operator::Add => lifter.binary(BinaryOp::Add, a, b),
        Operator::Sub => lifter.binary(BinaryOp::Sub, a, b),
        Operator::Mult => lifter.binary(BinaryOp::Mul, a, b),
        Operator::Div => lifter.divide(BinaryOp::Div, a, b),
        Operator::Mod => lifter.divide(BinaryOp::Rem, a, b),
        Operator::And => lifter.binary(BinaryOp::And, a, b),
        Operator::Or => lifter.binary(BinaryOp::Or, a, b),
        Operator::Xor => lifter.binary(BinaryOp::Xor, a, b),
        Operator::Neg => lifter.negate(a),
        Operator::Eq => lifter.compare(Comparison::Eq, a, b),
        Operator::Lt => lifter.compare(Comparison::Lt, a, b),
        Operator::Gt => lifter.compare(Comparison::Gt, a, b),
        Operator::Le => lifter.compare(Comparison::Le, a, b),
        Operator::Ge => lifter.compare(Comparison::Ge, a, b),
        _ => lifter.compare(Comparison::Ne, a, b),
    }
}

/// Emits an operator on two floats, and returns a float, or 0 or 1 for a comparison. An operator that no machine
/// instruction computes calls a helper. Unary operators ignore `right`. The last arm is for `Neq`.
fn floats(lifter: &mut Lifter, operator: Operator, left: Typed, right: Typed) -> Value {
    if let Some(index) = FUNCTIONS.iter().position(|&function| function == operator) {
        let args = [lifter.word(index as u32), left.bits(lifter, 0), right.bits(lifter, 0)];
        let bits = lifter.helper(HelperId::Function, &args);
        return lifter.unary(UnaryOp::FromBits, bits);
    }
    let a = left.word(0);
    let b = right.word(0);
    match operator {
        Operator::Add => lifter.binary(BinaryOp::FAdd, a, b),
        Operator::Sub => lifter.binary(BinaryOp::FSub, a, b),
        Operator::Mult => lifter.binary(BinaryOp::FMul, a, b),
        Operator::Div => lifter.binary(BinaryOp::FDiv, a, b),
        Operator::Neg => lifter.unary(UnaryOp::FNeg, a),
        Operator::Sqrt => lifter.unary(UnaryOp::FSqrt, a),
        Operator::Eq => lifter.compare(Comparison::FEq, a, b),
        Operator::Lt => lifter.compare(Comparison::FLt, a, b),
        Operator::Gt => lifter.compare(Comparison::FLt, b, a),
        Operator::Le => lifter.compare(Comparison::FLe, a, b),
        Operator::Ge => lifter.compare(Comparison::FLe, b, a),
        _ => lifter.compare(Comparison::FNe, a, b),
    }
}

/// Emits a test of whether two strings, objects or vectors are equal.
fn equality(lifter: &mut Lifter, a: Typed, b: Typed) -> Value {
    if a.ty == Type::String {
        return lifter.try_helper(HelperId::SameText, &[a.word(0), b.word(0)], ExitReason::Fault);
    }
    let comparison = if a.ty == Type::Vector { Comparison::FEq } else { Comparison::Eq };
    let pairs = a.words.into_iter().flatten().zip(b.words.into_iter().flatten());
    let mut all_same = lifter.int(1);
    for (a, b) in pairs {
        let is_same = lifter.compare(comparison, a, b);
        all_same = lifter.binary(BinaryOp::And, is_same, all_same);
    }
    all_same
}

/// Emits an operator on vectors whose result is a vector. `Xor` is the cross product.
fn vectors(lifter: &mut Lifter, operator: Operator, a: [Value; 3], b: [Value; 3]) -> [Value; 3] {
    let rotated = |[x, y, z]: [Value; 3]| [y, z, x];
    match operator {
        Operator::Add => by_component(lifter, BinaryOp::FAdd, a, b),
        Operator::Sub => by_component(lifter, BinaryOp::FSub, a, b),
        Operator::Xor => {
            let plus = by_component(lifter, BinaryOp::FMul, rotated(a), rotated(rotated(b)));
            let minus = by_component(lifter, BinaryOp::FMul, rotated(rotated(a)), rotated(b));
            by_component(lifter, BinaryOp::FSub, plus, minus)
        }
        _ => a.map(|component| lifter.unary(UnaryOp::FNeg, component)),
    }
}

/// Emits `op` on each pair of corresponding components of two vectors.
fn by_component(lifter: &mut Lifter, op: BinaryOp, a: [Value; 3], b: [Value; 3]) -> [Value; 3] {
    [0, 1, 2].map(|index| lifter.binary(op, a[index], b[index]))
}
