//! Numbers as text and text as numbers, as the C library has them.

use scriptlift_runtime::Text;

use crate::FaultKind;
use crate::heap::Heap;
use crate::slot::{Slot, Tag};

/// Calls `take` with a value's text. Only strings, numbers and vectors have one.
#[inline(always)]
pub(crate) fn with<R>(
    heap: &Heap,
    value: Slot,
    take: impl FnOnce(&[u8]) -> R,
) -> Result<R, FaultKind> {
    Ok(match value.tag {
        Tag::String => take(heap.strings.get(value.word)),
        Tag::Int => take(itoa::Buffer::new().format(value.word as i32).as_bytes()),
        _ => take(of_floats(value)?.as_bytes()),
    })
}

/// Appends a value's text to `text`. Only strings, numbers and vectors have one.
#[inline(always)]
pub(crate) fn append(heap: &Heap, value: Slot, text: &mut Vec<u8>) -> Result<(), FaultKind> {
    with(heap, value, |bytes| text.extend_from_slice(bytes))
}

/// Returns a copy of a value's text. Only strings, numbers and vectors have one.
pub(crate) fn of(heap: &Heap, value: Slot) -> Result<Text, FaultKind> {
    with(heap, value, |bytes| bytes.into())
}

/// Formats a float or a vector.
fn of_floats(value: Slot) -> Result<String, FaultKind> {
    match value.as_vector() {
        Ok(vector) => Ok(format!("({})", vector.map(general).join(", "))),
        Err(_) => value.as_number().map(general),
    }
}

/// Formats a float as C's `%g` does.
pub(crate) fn general(float: f32) -> String {
    let scientific = format!("{float:.5e}");
    let Some((digits, exponent)) = scientific.split_once('e') else {
        return scientific.to_ascii_lowercase();
    };
    let trimmed = |digits: &str| {
        if digits.contains('.') {
            digits.trim_end_matches('0').trim_end_matches('.').to_owned()
        } else {
            digits.to_owned()
        }
    };
    match exponent.parse().expect("an exponent is an int") {
        exponent @ -4..6 => trimmed(&format!("{float:.*}", (5 - exponent) as usize)),
        exponent => format!("{}e{exponent:+03}", trimmed(digits)),
    }
}

/// Returns the text after any leading white space, and the length of the sign that it starts with, which is 0 or 1.
fn signed(text: &[u8]) -> (&[u8], usize) {
    let text = &text[text.iter().take_while(|byte| b" \t\n\x0b\x0c\r".contains(byte)).count()..];
    (text, matches!(text, [b'+' | b'-', ..]).into())
}

/// Returns the index after the run of digits that begins at `start`.
fn past_digits(text: &[u8], start: usize) -> usize {
    start + text.iter().skip(start).take_while(|byte| byte.is_ascii_digit()).count()
}

/// Parses an int as C's `atoi` does, but saturates.
pub(crate) fn to_int(text: &[u8]) -> i32 {
    let (text, start) = signed(text);
    let sign = if text.starts_with(b"-") { -1 } else { 1 };
    let digits = text[start..past_digits(text, start)].iter().map(|digit| i32::from(digit - b'0'));
    digits.fold(0, |int: i32, digit| int.saturating_mul(10).saturating_add(sign * digit))
}

/// Parses a float as C's `atof` does, for decimal forms only.
pub(crate) fn to_float(text: &[u8]) -> f32 {
    let (text, start) = signed(text);
    let mut end = past_digits(text, start);
    if text.get(end) == Some(&b'.') {
        end = past_digits(text, end + 1);
    }
    if let Some(b'e' | b'E') = text.get(end) {
        let start = end + 1 + usize::from(matches!(text.get(end + 1), Some(b'+' | b'-')));
        let past = past_digits(text, start);
        if past > start {
            end = past;
        }
    }
    String::from_utf8_lossy(&text[..end]).parse::<f64>().unwrap_or(0.0) as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_print_as_in_c() {
        let floats = [
            0.0,
            -0.0,
            100_000.0,
            999_999.5,
            1e-4,
            1.234_567_9e-5,
            2.5,
            f32::NEG_INFINITY,
            f32::NAN,
        ];
        assert_eq!(
            floats.map(general).join(" "),
            "0 -0 100000 1e+06 0.0001 1.23457e-05 2.5 -inf nan"
        );
    }

    #[test]
    fn a_number_is_read_from_the_start_of_a_text() {
        let ints = ["", " \t+12x", "-99999999999", "99999999999", "- 1"];
        assert_eq!(ints.map(|text| to_int(text.as_bytes())), [0, 12, i32::MIN, i32::MAX, 0]);
        let floats = [".", "-.5e", "2.e1x", "1e+", "inf", "0x10", "e5"];
        assert_eq!(
            floats.map(|text| to_float(text.as_bytes())),
            [0.0, -0.5, 20.0, 1.0, 0.0, 0.0, 0.0]
        );
    }
}
