//! The semantics of the operators, which the interpreter and native code's helpers share.

pub(crate) mod text;

use std::cmp::Ordering;

use crate::heap::{Heap, Key};
use crate::slot::{Slot, Tag, Types};
use crate::{FaultKind, guesses};

/// The longest string that `+` makes.
pub(crate) const MAX_JOINED: usize = 8191;

/// An operator with one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unary {
    Truth,
    Not,
    Complement,
    IsDefined,
    Size,
}

/// An operator with two operands. `<=` and `>=` are the negations of `>` and `<`, which matters for a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    Equal,
    NotEqual,
    Less,
    Greater,
    NotGreater,
    NotLess,
}

/// Returns the hash that `#"name"` stands for in a script, by which dvars, the game's named settings, are identified.
/// It ignores letter case.
pub fn hash(name: impl AsRef<[u8]>) -> u32 {
    continue_hash(5381, name.as_ref())
}

/// Extends `hash` by the bytes of `text` in lower case, as the djb2 hash does.
fn continue_hash(hash: u32, text: &[u8]) -> u32 {
    text.iter().fold(hash, |hash, byte| {
        hash.wrapping_mul(33).wrapping_add(byte.to_ascii_lowercase().into())
    })
}

/// Returns whether a number is not zero. Any other value is a type error.
#[inline]
pub(crate) fn truth(value: Slot) -> Result<bool, FaultKind> {
    value.as_int().map(|int| int != 0).or_else(|_| value.as_number().map(|float| float != 0.0))
}

/// Applies a unary operator, or returns a type error. The size of any object is 1.
#[inline]
pub(crate) fn unary(heap: &Heap, operator: Unary, value: Slot) -> Result<Slot, FaultKind> {
    Ok(match operator {
        Unary::Truth => truth(value)?.into(),
        Unary::Not => (!truth(value)?).into(),
        Unary::Complement => (!value.as_int()?).into(),
        Unary::IsDefined => (value.is_defined() && !heap.is_removed(value)).into(),
        Unary::Size => match value.tag {
            Tag::Array => Slot::new(Tag::Int, heap.arrays[value.word].contents.size),
            Tag::String => (heap.strings.get(value.word).len() as i32).into(),
            _ => value.expect(Tag::Object).map(|_| 1)?.into(),
        },
    })
}

/// Applies a binary operator to two ints. Division gives a float.
#[inline(always)]
pub(crate) fn of_ints(operator: Binary, left: i32, right: i32) -> Result<Slot, FaultKind> {
    Ok(match operator {
        Binary::Add => left.wrapping_add(right).into(),
        Binary::Subtract => left.wrapping_sub(right).into(),
        Binary::Multiply => left.wrapping_mul(right).into(),
        Binary::Divide | Binary::Remainder if right == 0 => return Err(FaultKind::Divide),
        Binary::Divide => (left as f32 / right as f32).into(),
        Binary::Remainder => left.wrapping_rem(right).into(),
        Binary::And => (left & right).into(),
        Binary::Or => (left | right).into(),
        Binary::Xor => (left ^ right).into(),
        Binary::ShiftLeft => left.wrapping_shl(right as u32).into(),
        Binary::ShiftRight => left.wrapping_shr(right as u32).into(),
        Binary::Equal => (left == right).into(),
        Binary::NotEqual => (left != right).into(),
        Binary::Less => (left < right).into(),
        Binary::Greater => (left > right).into(),
        Binary::NotGreater => (left <= right).into(),
        Binary::NotLess => (left >= right).into(),
    })
}

/// Applies a binary operator to values of any types. `longest` is the host's limit on a string, in bytes.
#[inline]
pub(crate) fn binary(
    heap: &mut Heap,
    longest: usize,
    operator: Binary,
    left: Slot,
    right: Slot,
) -> Result<Slot, FaultKind> {
    let is = |ordering| Ok(order(heap, left, right)? == Some(ordering));
    match operator {
        _ if left.tag == Tag::Int && right.tag == Tag::Int => {
            of_ints(operator, left.word as i32, right.word as i32)
        }
        Binary::Add => add(heap, longest, left, right),
        Binary::Subtract => arithmetic(left, right, |a, b| a - b),
        Binary::Multiply => arithmetic(left, right, |a, b| a * b),
        Binary::Divide => match arithmetic(left, right, |a, b| a / b)? {
            _ if right.widened()?.contains(&0.0) => Err(FaultKind::Divide),
            quotient => Ok(quotient),
        },
        Binary::Equal => equal(left, right).map(Slot::from),
        Binary::NotEqual => equal(left, right).map(|equal| (!equal).into()),
        Binary::Less => is(Ordering::Less).map(Slot::from),
        Binary::Greater => is(Ordering::Greater).map(Slot::from),
        Binary::NotGreater => is(Ordering::Greater).map(|is| (!is).into()),
        Binary::NotLess => is(Ordering::Less).map(|is| (!is).into()),
        _ => Err(FaultKind::Type),
    }
}

/// Returns the value that stands in for the result of an operator that has failed with `kind`.
pub(crate) fn fallback_result(operator: Binary, left: Slot, right: Slot, kind: FaultKind) -> Slot {
    match (kind, operator) {
        (FaultKind::Divide, Binary::Remainder) => 0.into(),
        (FaultKind::Divide, _) => arithmetic(left, right, |_, _| 0.0).unwrap_or_default(),
        _ => Slot::UNDEFINED,
    }
}

/// Applies a float operation to two numbers, or to each axis if either operand is a vector.
#[inline]
fn arithmetic(left: Slot, right: Slot, apply: impl Fn(f32, f32) -> f32) -> Result<Slot, FaultKind> {
    if let (Ok(left), Ok(right)) = (left.as_number(), right.as_number()) {
        return Ok(apply(left, right).into());
    }
    let left = left.widened()?;
    let right = right.widened()?;
    Ok([0, 1, 2].map(|axis| apply(left[axis], right[axis])).into())
}

/// Evaluates `+` for anything but two ints. It extends a hash, concatenates if either side is a string, or adds numbers
/// or two vectors. `longest` is the host's limit on a string, in bytes.
#[inline]
fn add(heap: &mut Heap, longest: usize, left: Slot, right: Slot) -> Result<Slot, FaultKind> {
    match (left.tag, right.tag) {
        (Tag::Hash, Tag::String | Tag::Int) => {
            Ok(Slot::new(Tag::Hash, continue_hash(left.word, &text::of(heap, right)?)))
        }
        (Tag::String, _) | (_, Tag::String) => join(heap, longest, left, right),
        (left, right) if (left == Tag::Vector) != (right == Tag::Vector) => Err(FaultKind::Type),
        _ => arithmetic(left, right, |a, b| a + b),
    }
}

/// Concatenates the texts of two values, through the cache of joins. `longest` is the host's limit on a string.
#[inline(always)]
pub(crate) fn join(
    heap: &mut Heap,
    longest: usize,
    left: Slot,
    right: Slot,
) -> Result<Slot, FaultKind> {
    match heap.joins.find(left, right) {
        Some(string) if heap.strings.get(string).len() <= longest => {
            Ok(Slot::new(Tag::String, string))
        }
        _ => join_uncached(heap, longest, left, right),
    }
}

/// Concatenates the texts of two values without looking in the cache of joins, and adds the result to it. It faults if
/// the result has more bytes than `longest` or `MAX_JOINED`.
#[inline(never)]
fn join_uncached(
    heap: &mut Heap,
    longest: usize,
    left: Slot,
    right: Slot,
) -> Result<Slot, FaultKind> {
    let mut joined = std::mem::take(&mut heap.scratch);
    joined.clear();
    text::append(heap, left, &mut joined)?;
    text::append(heap, right, &mut joined)?;
    if joined.len() > MAX_JOINED.min(longest) {
        heap.scratch = joined;
        return Err(FaultKind::Length);
    }
    let string = heap.string(&joined);
    heap.scratch = joined;
    heap.joins.add(left, right, string.word);
    Ok(string)
}

/// Evaluates the scripts' `==`. It is a type error for two arrays, and for types that cannot be compared.
#[inline]
pub(crate) fn equal(left: Slot, right: Slot) -> Result<bool, FaultKind> {
    if left.tag == right.tag && Types::IDENTITY.has(left.tag) {
        Ok(left.word == right.word)
    } else if let (Ok(left), Ok(right)) = (left.as_number(), right.as_number()) {
        Ok(guesses::floats_are_equal(left, right))
    } else if let (Ok(left), Ok(right)) = (left.widened(), right.widened()) {
        Ok(left == right)
    } else if left.tag == right.tag {
        left.expect(Tag::Undefined).map(|_| true)
    } else {
        guesses::mismatched_are_equal()
    }
}

/// Orders two strings, by signed bytes, or two numbers, as floats. Returns `None` for a NaN. The caller compares two
/// ints itself.
fn order(heap: &Heap, left: Slot, right: Slot) -> Result<Option<Ordering>, FaultKind> {
    if left.tag == right.tag && matches!(left.tag, Tag::String | Tag::Localized) {
        let signed =
            |text: Slot| heap.strings.get(text.word).iter().map(|&byte| byte as i8).chain([0]);
        return Ok(Some(signed(left).cmp(signed(right))));
    }
    Ok(left.as_number()?.partial_cmp(&right.as_number()?))
}

/// Evaluates `container[key]` for an array, a string or a vector.
#[inline]
pub(crate) fn element(heap: &mut Heap, container: Slot, key: Slot) -> Result<Slot, FaultKind> {
    match container.tag {
        Tag::Array => Ok(heap.arrays[container.word].contents.get(Key::of(key)?)),
        Tag::String => {
            let byte = heap.strings.get(container.word).get(key.expect(Tag::Int)? as usize);
            byte.copied().map(|byte| heap.character(byte)).ok_or(FaultKind::Range)
        }
        _ => container
            .as_vector()?
            .get(key.expect(Tag::Int)? as usize)
            .map(|&axis| axis.into())
            .ok_or(FaultKind::Range),
    }
}
