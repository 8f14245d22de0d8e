//! Words and figures for people, which a script must not be able to drive their terminal with.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

/// Prints a line on standard error. There is nobody to tell if that fails.
pub(super) fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// A path, with any control characters spelled out.
pub(super) fn shown(path: &Path) -> String {
    defused(&path.to_string_lossy(), &[])
}

/// Spells out the characters that could drive a terminal, except for those `allowed`.
pub(super) fn defused(text: &str, allowed: &[char]) -> String {
    let mut defused = String::with_capacity(text.len());
    for character in text.chars() {
        if !drives_terminal(character) || allowed.contains(&character) {
            defused.push(character);
        } else if character.is_control() {
            defused += &format!("\\x{:02x}", u32::from(character));
        } else {
            defused.extend(character.escape_unicode());
        }
    }
    defused
}

/// Whether a character is a control, breaks a line, or changes the direction of the text after it.
pub(super) fn drives_terminal(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// A share as a percentage, rounded down so that only the whole is 100%.
pub(super) fn percent(part: u64, whole: u64) -> String {
    let tenths = (u128::from(part) * 1000).checked_div(whole.into()).unwrap_or(0);
    format!("{}.{}%", tenths / 10, tenths % 10)
}

/// The end of a summary that says how much of a file's code has run, if that is known.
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
