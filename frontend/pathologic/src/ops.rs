//! Computes operators and the conversions of stores. The interpreter and the helpers share this code.

use scriptlift_runtime::{Limits, StringHeap, StringId, Work, truncate};

use crate::guesses::{self, Conversion, Overload};
use crate::opcode::Operator;
use crate::slot::{Slot, Type};
use crate::{FaultKind, WideText};

/// The types of the operands of `FuncExist`: an object, a method's name, and its number of arguments.
pub(crate) const METHOD_QUERY: [Type; 3] = [Type::Object, Type::String, Type::Int];

/// A `PushV` of more slots than this counts against the limit on work, so only the interpreter executes it.
pub(crate) const MANY_NEW_SLOTS: usize = 256;

/// One machine's strings, as little-endian UTF-16.
pub(crate) struct Strings {
    pub(crate) heap: StringHeap,
    /// Buffers in which a string is put together.
    ascii: String,
    bytes: Vec<u8>,
    pub(crate) spare: WideText,
}

impl Strings {
    pub(crate) fn new(heap: StringHeap) -> Self {
        Self { heap, ascii: String::new(), bytes: Vec::new(), spare: WideText::default() }
    }

    /// Creates a string from UTF-16 code units, and returns its handle. Fails if it exceeds the limit on a string's
    /// length.
    pub(crate) fn add(&mut self, units: &[u16], limits: &Limits) -> Result<StringId, FaultKind> {
        self.bytes.clear();
        self.bytes.extend(units.iter().flat_map(|unit| unit.to_le_bytes()));
        self.add_buffered(limits)
    }

    /// Creates a string with the text of a value that is not a string.
    pub(crate) fn text_of(&mut self, slot: Slot, limits: &Limits) -> Result<StringId, FaultKind> {
        self.ascii.clear();
        guesses::write_text(&mut self.ascii, slot);
        self.bytes.clear();
        self.bytes.extend(self.ascii.bytes().flat_map(|byte| [byte, 0]));
        self.add_buffered(limits)
    }

    /// Creates a string with the text of both `parts`, one after the other. At least one of them must be a string.
    #[inline(never)]
    pub(crate) fn concat(
        &mut self,
        parts: [Slot; 2],
        limits: &Limits,
        work: &Work,
    ) -> Result<StringId, FaultKind> {
        self.ascii.clear();
        let mut len = 0;
        for part in parts {
            if part.ty == Type::String {
                len += self.heap.get(part.text()).len();
            } else {
                guesses::write_text(&mut self.ascii, part);
                len += 2 * self.ascii.len();
            }
        }
        if !StringHeap::admits(len, limits) || !work.charge_string(len) {
            return Err(FaultKind::Limit);
        }

        self.bytes.clear();
        for part in parts {
            if part.ty == Type::String {
                self.bytes.extend_from_slice(self.heap.get(part.text()));
            } else {
                self.bytes.extend(self.ascii.bytes().flat_map(|byte| [byte, 0]));
            }
        }
        Ok(self.heap.add(&self.bytes))
    }

    /// Adds the contents of `bytes` to the heap as a string, unless that exceeds the limit on length.
    fn add_buffered(&mut self, limits: &Limits) -> Result<StringId, FaultKind> {
        if StringHeap::admits(self.bytes.len(), limits) {
            Ok(self.heap.add(&self.bytes))
        } else {
            Err(FaultKind::Limit)
        }
    }

    /// Returns whether two strings have the same text. The comparison counts against `work`, the run's allowance for
    /// slow operations, and fails if that is used up.
    pub(crate) fn are_same(
        &self,
        a: StringId,
        b: StringId,
        work: &Work,
    ) -> Result<bool, FaultKind> {
        work.compare(self.heap.get(a), self.heap.get(b)).ok_or(FaultKind::Limit)
    }
}

/// Returns a value's truth as a condition. A vector has none, and faults.
#[inline(always)]
pub(crate) fn truth(slot: Slot) -> Result<bool, FaultKind> {
    match slot.ty {
        Type::Bool | Type::Int | Type::String => Ok(slot.words[0] != 0),
        Type::Float => Ok(slot.float() != 0.0),
        Type::Object => Ok(slot.object().is_some()),
        Type::Vector => Err(FaultKind::Type),
    }
}

/// Converts a value as a store in a slot of type `to` does. A conversion that needs a new string fails with a type
/// fault.
#[inline]
pub(crate) fn convert_plain(slot: Slot, to: Type) -> Result<Slot, FaultKind> {
    Ok(match guesses::conversion(slot.ty, to) {
        Some(Conversion::Copy) => Slot { ty: to, ..slot },
        Some(Conversion::Truth) => truth(slot)?.into(),
        Some(Conversion::Truncate) => truncate(slot.float()).into(),
        Some(Conversion::Round) => slot.float().into(),
        Some(Conversion::Null) if slot.int() == 0 => Slot::new(to),
        Some(Conversion::Null | Conversion::Text) | None => return Err(FaultKind::Type),
    })
}

/// Returns whether a value can be stored in a slot of type `to`.
#[inline]
pub(crate) fn fits(slot: Slot, to: Type) -> bool {
    slot.ty == to || to == Type::String || convert_plain(slot, to).is_ok()
}

/// Stores a value in a slot, which keeps its type.
#[inline(always)]
pub(crate) fn store(
    to: &mut Slot,
    value: Slot,
    strings: &mut Strings,
    limits: &Limits,
) -> Result<(), FaultKind> {
    if to.ty == value.ty {
        to.assign(&value);
    } else {
        *to = convert(value, to.ty, strings, limits)?;
    }
    Ok(())
}

/// Converts a value to another type `to`, as a store does. This may create a string.
#[inline(never)]
pub(crate) fn convert(
    slot: Slot,
    to: Type,
    strings: &mut Strings,
    limits: &Limits,
) -> Result<Slot, FaultKind> {
    match to {
        Type::String => strings.text_of(slot, limits).map(Slot::from),
        _ => convert_plain(slot, to),
    }
}

/// Computes an operator on operands of any types. For a unary operator, pass its operand as both `a` and `b`, since the
/// rules for operators are looked up by a pair of types. Operations on strings count against `work`, the run's
/// allowance for slow operations.
#[inline(always)]
pub(crate) fn operate(
    operator: Operator,
    [a, b]: [Slot; 2],
    strings: &mut Strings,
    limits: &Limits,
    work: &Work,
) -> Result<Slot, FaultKind> {
    let (overload, ty) = guesses::overload(operator, a.ty, b.ty).ok_or(FaultKind::Type)?;
    Ok(match overload {
        Overload::Ints => Slot { ty, ..ints(operator, a.int(), b.int())? },
        Overload::Floats => floats(operator, a.float(), b.float()),
        Overload::Concat => strings.concat([a, b], limits, work)?.into(),
        Overload::Equality => {
            let are_same = match a.ty {
                Type::String => strings.are_same(a.text(), b.text(), work)?,
                Type::Object => a.object() == b.object(),
                _ => a.vector() == b.vector(),
            };
            (are_same == (operator == Operator::Eq)).into()
        }
        Overload::Vectors => vectors(operator, a.vector(), b.vector()),
        Overload::Scale if operator == Operator::Mult => a.vector().map(|x| x * b.float()).into(),
        Overload::Scale => a.vector().map(|x| x / b.float()).into(),
        Overload::Truth => (truth(a)? == (operator == Operator::NullNeq)).into(),
        Overload::Char => strings.add(&[a.int() as u16], limits)?.into(),
    })
}

/// Computes an operator on two ints, with wrapping arithmetic. A comparison gives a bool, and `Neg` ignores `b`. Fails
/// for a division by 0, or of the lowest int by -1.
#[inline(always)]
pub(crate) fn ints(operator: Operator, a: i32, b: i32) -> Result<Slot, FaultKind> {
    Ok(Slot::from(match operator {
        Operator::Add => a.wrapping_add(b),
        Operator::Sub => a.wrapping_sub(b),
        Operator::Mult => a.wrapping_mul(b),
        Operator::Div => a.checked_div(b).ok_or(FaultKind::Divide)?,
        Operator::Mod => a.checked_rem(b).ok_or(FaultKind::Divide)?,
        Operator::And => a & b,
        Operator::Or => a | b,
        Operator::Xor => a ^ b,
        Operator::Neg => a.wrapping_neg(),
        _ => return Ok(compare(operator, a, b).into()),
    }))
}

/// Computes an operator on two floats. A comparison gives a bool, and a unary operator ignores `b`.
#[inline(always)]
fn floats(operator: Operator, a: f32, b: f32) -> Slot {
    use Operator::*;
    Slot::from(match operator {
        Add => a + b,
        Sub => a - b,
        Mult => a * b,
        Div => a / b,
        Neg => -a,
        // The result equals the square root in `f64`, rounded to `f32`.
        Sqrt => a.sqrt(),
        Mod | Sin | Cos | ASin | Pow => guesses::function(operator, a, b),
        _ => return compare(operator, a, b).into(),
    })
}

/// Computes a comparison operator. The last arm is for `Neq`, so `operator` must be a comparison. Returns whether
/// `a operator b` holds.
#[inline(always)]
fn compare<T: PartialOrd>(operator: Operator, a: T, b: T) -> bool {
    match operator {
        Operator::Eq => a == b,
        Operator::Lt => a < b,
        Operator::Gt => a > b,
        Operator::Le => a <= b,
        Operator::Ge => a >= b,
        _ => a != b,
    }
}

/// Computes an operator on two vectors. `Xor` is the cross product, and `Or` is the dot product, which is a float. The
/// last arm is for `Neg`, which ignores the second vector.
#[inline(always)]
fn vectors(operator: Operator, [ax, ay, az]: [f32; 3], [bx, by, bz]: [f32; 3]) -> Slot {
    match operator {
        Operator::Add => [ax + bx, ay + by, az + bz].into(),
        Operator::Sub => [ax - bx, ay - by, az - bz].into(),
        Operator::Xor => [ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx].into(),
        Operator::Or => (ax * bx + ay * by + az * bz).into(),
        _ => [-ax, -ay, -az].into(),
    }
}
