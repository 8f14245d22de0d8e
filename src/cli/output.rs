//! Writes to files, to standard error, and to a terminal that a script must not be able to drive.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use scriptlift::tools::{Sink, replace_file};
use scriptlift::{CodePage, Text};

use super::Error;

/// Prints a line on standard error. There is nobody to tell if that fails.
pub(super) fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// A path, with any control characters spelled out.
pub(super) fn shown(path: &Path) -> String {
    defused(&path.to_string_lossy(), |_| false)
}

fn defused(text: &str, is_allowed: impl Fn(char) -> bool) -> String {
    let spell = |c: char| match c.is_control() && !is_allowed(c) {
        true => format!("\\x{:02x}", u32::from(c)),
        false => c.into(),
    };
    text.chars().map(spell).collect()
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

/// Standard output, for a script's own bytes. Only a terminal gets them decoded and defused.
pub(super) fn script_sink() -> Sink {
    if io::stdout().is_terminal() {
        Box::new(Terminal(io::stdout()))
    } else {
        Box::new(io::stdout())
    }
}

struct Terminal<W>(W);

impl<W: Write> Write for Terminal<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for chunk in bytes.utf8_chunks() {
            let text =
                chunk.valid().to_owned() + &Text::from(chunk.invalid()).decode(CodePage::Western);
            self.0.write_all(defused(&text, |c| matches!(c, '\n' | '\t')).as_bytes())?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Replaces a file, so that it is either whole or as it was.
pub(super) fn write_file(path: &Path, contents: &[u8]) -> Result<(), Error> {
    replace_file(path, contents)
        .map_err(|error| Error::in_file(path, format_args!("cannot write it: {error}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_terminal_gets_no_control_characters() {
        let mut terminal = Terminal(Vec::new());
        terminal.write_all(b"\x1b[2J\xc2\x9bK\xe4se \xc3\xa4\r\n").unwrap();
        assert_eq!(String::from_utf8(terminal.0).unwrap(), "\\x1b[2J\\x9bKäse ä\\x0d\n");
    }

    #[test]
    fn only_the_whole_is_a_hundred_percent() {
        assert_eq!(
            [percent(99_999, 100_000), percent(7, 7), percent(0, 0)],
            ["99.9%", "100.0%", "0.0%"]
        );
    }
}
