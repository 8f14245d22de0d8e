//! Formats text and numbers for people, with escapes that keep a script from controlling their terminal.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

/// Prints a line on standard error, and ignores any failure to do so.
pub(super) fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Returns a path for display, with any control characters escaped.
pub(super) fn shown(path: &Path) -> String {
    escape_controls(&path.to_string_lossy(), &[])
}

/// Escapes the characters that could control a terminal, except for those `allowed`.
pub(super) fn escape_controls(text: &str, allowed: &[char]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if !controls_terminal(character) || allowed.contains(&character) {
            escaped.push(character);
        } else if character.is_control() {
            escaped += &format!("\\x{:02x}", u32::from(character));
        } else {
            escaped.extend(character.escape_unicode());
        }
    }
    escaped
}

/// Returns whether a character is a control character, breaks a line, or changes the direction of the text after it.
pub(super) fn controls_terminal(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Formats `part` as a percentage of `whole`, rounded down so that only the whole is 100%.
pub(super) fn percent(part: u64, whole: u64) -> String {
    let tenths = (u128::from(part) * 1000).checked_div(whole.into()).unwrap_or(0);
    format!("{}.{}%", tenths / 10, tenths % 10)
}

/// Returns the part of a summary line that says how many of a file's instructions have run, out of how many. It is
/// empty if that is not known.
pub(super) fn reached(counts: Option<(u64, u64)>) -> String {
    counts
        .map(|(part, whole)| {
            format!(", reached {part} of {whole} instructions ({})", percent(part, whole))
        })
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_is_a_hundred_percent() {
        assert_eq!(
            [percent(99_999, 100_000), percent(7, 7), percent(0, 0)],
            ["99.9%", "100.0%", "0.0%"]
        );
    }
}
