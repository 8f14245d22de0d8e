//! Defines slots and the operations on strings. The interpreter and the helpers share this code.

use scriptlift_runtime::{Limits, StringHeap, StringId, Work};

use crate::FaultKind;

/// One element of a stack. It holds an int and a string at once, with no tag.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Slot {
    pub(crate) int: i32,
    pub(crate) text: StringId,
}

/// One of the two fields of a stack slot, which holds an int and a string at once. It also serves as a value's type.
/// The variants are in the fields' order in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Field {
    Int,
    Text,
}

/// The reason why a string could not be created.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Declined {
    /// The machine must collect garbage, and then try again.
    Collect,
    Fault(FaultKind),
}

/// Checks that a string of `len` bytes is within the limit on length, and that no collection is due.
#[inline(always)]
fn reserve(strings: &StringHeap, len: usize, limits: &Limits) -> Result<(), Declined> {
    if !StringHeap::admits(len, limits) {
        Err(Declined::Fault(FaultKind::StringLength))
    } else if strings.is_collection_due() {
        Err(Declined::Collect)
    } else {
        Ok(())
    }
}

/// Concatenates two strings, and counts the result against `work`, the allowance for slow operations. Fails if a limit
/// is exceeded, or if garbage must be collected first. A string that is too long takes precedence over a collection, so
/// that the fault does not depend on when collections happen.
#[inline(always)]
pub(crate) fn concat(
    strings: &mut StringHeap,
    left: StringId,
    right: StringId,
    limits: &Limits,
    work: &Work,
) -> Result<StringId, Declined> {
    if strings.is_collection_due() {
        reserve(strings, strings.get(left).len() + strings.get(right).len(), limits)?;
    }
    let (text, len) =
        strings.concat(left, right, limits).ok_or(Declined::Fault(FaultKind::StringLength))?;
    if work.charge_string(len) { Ok(text) } else { Err(Declined::Fault(FaultKind::Budget)) }
}

/// Creates the string of an int's decimal digits, and counts it against `work`, the allowance for slow operations.
/// Fails if a limit is exceeded, or if garbage must be collected first.
#[inline(always)]
pub(crate) fn int_to_text(
    strings: &mut StringHeap,
    value: i32,
    limits: &Limits,
    work: &Work,
) -> Result<StringId, Declined> {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value).as_bytes();
    reserve(strings, digits.len(), limits)?;
    if !work.charge_string(digits.len()) {
        return Err(Declined::Fault(FaultKind::Budget));
    }
    Ok(strings.add(digits))
}

/// Parses the int that a text starts with. Returns `None` if that would exceed the limit on work.
#[inline]
pub(crate) fn text_to_int(text: &[u8], work: &Work) -> Option<i32> {
    work.charge(text.len()).then(|| atoi(text))
}

/// Parses an int as C's `atoi` does with a 64-bit `long`: the number is clamped to 64 bits, and then truncated to 32.
fn atoi(text: &[u8]) -> i32 {
    let spaces = text.iter().take_while(|byte| matches!(byte, 9..=13 | b' ')).count();
    let (sign, digits) = match &text[spaces..] {
        [b'-', digits @ ..] => (-1, digits),
        [b'+', digits @ ..] | digits => (1, digits),
    };
    let digits = digits.iter().take_while(|byte| byte.is_ascii_digit());
    digits.fold(0_i64, |value, digit| {
        value.saturating_mul(10).saturating_add(sign * i64::from(digit - b'0'))
    }) as i32
}

#[cfg(test)]
mod tests {
    use super::atoi;

    #[test]
    fn text_converts_as_atoi_does() {
        for (text, value) in [
            ("", 0),
            (" \t\x0b-12x", -12),
            ("+7", 7),
            ("+-7", 0),
            ("2147483648", i32::MIN),
            ("4294967297", 1),
            ("99999999999999999999", -1),
            ("-99999999999999999999", 0),
        ] {
            assert_eq!(atoi(text.as_bytes()), value, "{text:?}");
        }
    }
}
