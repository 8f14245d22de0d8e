//! The rules that had to be inferred, since no source states them. `docs/pathologic.md` gives the
//! evidence.
//!
//! Which types an operator or a store accepts, and what it then does, is decided here alone. The
//! interpreter asks at run time, and the analysis and the lifter ask at compile time.

use std::fmt::Write;

use crate::opcode::Operator;
use crate::slot::{Slot, Type};

/// What an operator does with some pair of types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Overload {
    /// Wrapping arithmetic and signed comparisons, with a bool as 0 or 1.
    Ints,
    /// Arithmetic and comparisons in `f32`, and mathematical functions computed in `f64`.
    Floats,
    /// Concatenation of the text of both operands.
    Concat,
    /// A test of two strings, objects or vectors for equality.
    Equality,
    /// Component-wise arithmetic, except that `Or` is the dot product and `Xor` is the cross product.
    Vectors,
    /// Multiplication or division of each of a vector's components by a number.
    Scale,
    /// `Not`, `NullEq` and `NullNeq`, which test their operand's truth.
    Truth,
    /// Conversion of an int to a string of one code unit.
    Char,
}

/// Returns what an operator does with operands of types `a` and `b`, and the type of its result. Returns `None` if it
/// faults. For a unary operator, pass its operand's type as both `a` and `b`, so that one table serves all operators.
#[inline(always)]
pub(crate) fn overload(operator: Operator, a: Type, b: Type) -> Option<(Overload, Type)> {
    /// The result of `rule` for every operator and pair of types, so that the interpreter need not evaluate the rules.
    static TABLE: [Option<(Overload, Type)>; Operator::ALL.len() * 64] = {
        let mut table = [None; _];
        let mut index = 0;
        while index < table.len() {
            if let (a @ 1..=6, b @ 1..=6) = (index / 8 % 8, index % 8) {
                table[index] = rule(Operator::ALL[index / 64], Type::ALL[a - 1], Type::ALL[b - 1]);
            }
            index += 1;
        }
        table
    };
    TABLE[operator as usize * 64 + a as usize * 8 + b as usize]
}

/// Computes one entry of the table behind [`overload`]: what an operator does with operands of the types `a` and `b`,
/// and its result's type, or `None` if it faults. For a unary operator, `b` equals `a`.
const fn rule(operator: Operator, a: Type, b: Type) -> Option<(Overload, Type)> {
    use Operator::*;
    use Type::{Bool, Float, Int, Object, String, Vector};
    let are_numbers = matches!((a, b), (Bool | Int | Float, Bool | Int | Float));
    let are_ints = matches!((a, b), (Bool | Int, Bool | Int));
    Some(match (operator, a, b) {
        (And | Or | Xor, Bool, Bool) => (Overload::Ints, Bool),
        (Add | Sub | Mult | Div | Mod | And | Or | Xor | Neg, ..) if are_ints => {
            (Overload::Ints, Int)
        }
        (Eq | Neq | Lt | Gt | Le | Ge, ..) if are_ints => (Overload::Ints, Bool),
        (Eq | Neq | Lt | Gt | Le | Ge, ..) if are_numbers => (Overload::Floats, Bool),
        (Add | Sub | Mult | Div | Mod | Neg | Sqrt | Sin | Cos | ASin | Pow, ..) if are_numbers => {
            (Overload::Floats, Float)
        }
        (Add, String, _) | (Add, _, String) => (Overload::Concat, String),
        (Eq | Neq, String, String) | (Eq | Neq, Object, Object) | (Eq | Neq, Vector, Vector) => {
            (Overload::Equality, Bool)
        }
        (Add | Sub | Xor | Neg, Vector, Vector) => (Overload::Vectors, Vector),
        (Or, Vector, Vector) => (Overload::Vectors, Float),
        (Mult | Div, Vector, Bool | Int | Float) => (Overload::Scale, Vector),
        (NullEq | NullNeq, Object, _) => (Overload::Truth, Bool),
        (Not, Bool | Int | Float | String | Object, _) => (Overload::Truth, Bool),
        (Char, Int, _) => (Overload::Char, String),
        _ => return None,
    })
}

/// Returns the type of the slot that an operator pushes. It is an int if the operator faults and the host continues.
pub(crate) fn result_type(operator: Operator, a: Type, b: Type) -> Type {
    overload(operator, a, b).map_or(Type::Int, |(_, ty)| ty)
}

/// What a store does to a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Conversion {
    /// The value's words stay as they are.
    Copy,
    /// The result is false for 0, the empty string and null, and otherwise true, also for NaN.
    Truth,
    /// A float is rounded toward zero, as on x86.
    Truncate,
    /// A bool or an int becomes the nearest float.
    Round,
    Text,
    /// A bool becomes an object: false is how the game's compiler writes null, and true faults.
    Null,
}

/// Returns how a store converts a value of type `from` to `to`, or `None` if the store always faults.
#[inline(always)]
pub(crate) fn conversion(from: Type, to: Type) -> Option<Conversion> {
    use Type::{Bool, Float, Int, Object, String, Vector};
    Some(match (from, to) {
        _ if from == to => Conversion::Copy,
        (Bool, Int) => Conversion::Copy,
        (_, String) => Conversion::Text,
        (Vector, _) => return None,
        (_, Bool) => Conversion::Truth,
        (Float, Int) => Conversion::Truncate,
        (Bool | Int, Float) => Conversion::Round,
        (Bool, Object) => Conversion::Null,
        _ => return None,
    })
}

/// Appends the text of a value that is not a string to `out`. Only the format of an int is known to match the game's.
pub(crate) fn write_text(out: &mut String, slot: Slot) {
    let [x, y, z] = slot.vector();
    let written = match slot.ty {
        Type::Bool => out.write_str(if slot.int() != 0 { "true" } else { "false" }),
        Type::Int => out.write_str(itoa::Buffer::new().format(slot.int())),
        Type::Float => write!(out, "{x:.6}"),
        Type::Vector => write!(out, "{x:.6} {y:.6} {z:.6}"),
        Type::Object => out.write_str(if slot.object().is_some() { "object" } else { "null" }),
        Type::String => Ok(()),
    };
    written.expect("a string takes any text");
}

/// The operators on floats that no machine instruction computes.
pub(crate) const FUNCTIONS: [Operator; 5] =
    [Operator::Mod, Operator::Sin, Operator::Cos, Operator::ASin, Operator::Pow];

/// Computes one of the operators in [`FUNCTIONS`]. The unary ones ignore `b`.
#[inline(never)]
pub(crate) fn function(operator: Operator, a: f32, b: f32) -> f32 {
    match operator {
        Operator::Sin => f64::from(a).sin() as f32,
        Operator::Cos => f64::from(a).cos() as f32,
        Operator::ASin => f64::from(a).asin() as f32,
        Operator::Pow => f64::from(a).powf(b.into()) as f32,
        _ => a % b,
    }
}
