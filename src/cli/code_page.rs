//! `--code-page`: converts between a script's bytes and the characters that people read and type.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use scriptlift::tools::{Format, Output, Registry, Sink};
use scriptlift::{CodePage, SyntaxError, Text};
use scriptlift_common::listing;
use scriptlift_common::standin::PrintedText;

use super::Error;
use super::output::{controls_terminal, escape_controls};

#[derive(Clone, Copy, clap::Args)]
pub(super) struct CodePageArg {
    /// The code page of the scripts' text: 1250, 1251, 1252 or utf-8
    /// [default: Daedalus and Interstate '76 1252, else utf-8]
    #[arg(long, value_name = "PAGE")]
    code_page: Option<CodePage>,
}

impl CodePageArg {
    /// Returns the conversion for the text of a format's scripts.
    pub(super) fn codec(self, format: &dyn Format) -> Codec {
        Codec {
            page: self.code_page.unwrap_or(format.code_page()),
            is_chosen: self.code_page.is_some(),
            printed: format.printed_text(),
        }
    }

    /// Assembles the listing that was read from `path`. If the user has chosen a code page, the listing's
    /// strings are converted to it.
    pub(super) fn assemble<'a>(
        self,
        registry: &'a Registry,
        path: &Path,
        text: &[u8],
    ) -> Result<(&'a dyn Format, Vec<u8>), Error> {
        let located = |error| Error::in_file(path, error);
        let mut text = Cow::Borrowed(text);
        // A listing that is not UTF-8 has been saved in a code page already.
        if self.code_page.is_some()
            && !text.is_ascii()
            && let Ok(characters) = str::from_utf8(&text)
        {
            let name = listing::parse(&text, registry.limits()).map_err(located)?.format;
            if let Ok(format) = registry.require(&name) {
                let page = self.codec(format).page_of_strings();
                text = Cow::Owned(encode_strings(characters, page).map_err(located)?);
            }
        }
        registry.assemble(&text).map_err(located)
    }
}

/// How the text of one format's scripts is converted.
#[derive(Clone, Copy)]
pub(super) struct Codec {
    page: CodePage,
    /// Whether the user has named the code page.
    is_chosen: bool,
    printed: PrintedText,
}

impl Codec {
    /// The conversion for text that is not yet known to be for any one format.
    pub(super) const UTF_8: Self =
        Self { page: CodePage::Utf8, is_chosen: false, printed: PrintedText::Unicode };

    /// Turns the `\xhh` escapes of a name or a message into the characters that they stand for.
    pub(super) fn readable(self, message: impl Display) -> String {
        unescape(&message.to_string(), self.page)
    }

    /// Encodes text that the user has typed in the script's code page.
    pub(super) fn encode(self, typed: &str) -> Result<Text, String> {
        Text::encode(typed, self.page).ok_or_else(|| lacks(self.page, typed))
    }

    /// Returns the sink through which a run prints to standard output. Its text is decoded to UTF-8 if it goes to a
    /// terminal, or if it is the script's plain output and the user has chosen a code page.
    pub(super) fn sink(self, output: Output) -> Sink {
        let is_terminal = io::stdout().is_terminal();
        let is_plain = output == Output::Plain;
        if !(is_terminal || self.is_chosen && is_plain) {
            return Box::new(io::stdout());
        }
        Box::new(Decoder {
            out: io::stdout(),
            page: self.page_of_strings(),
            is_escaped: is_plain && self.printed == PrintedText::Escaped,
            is_terminal,
        })
    }

    /// Prepares a listing for standard output. On a terminal, or if the user has chosen a code page, a comment is added
    /// that spells out each string that is not ASCII. The strings keep their escapes, so the listing assembles to the
    /// same bytes under any code page.
    pub(super) fn annotate(self, listing: String) -> String {
        if !self.is_chosen && !io::stdout().is_terminal() {
            return listing;
        }
        let mut annotated = String::new();
        for line in listing.lines() {
            annotated += line;
            // A printed listing escapes the quotes inside its strings.
            for string in line.split('"').skip(1).step_by(2) {
                let readable = unescape(string, self.page_of_strings());
                // A zero marks binary data, such as padding.
                if readable != string && !string.contains(r"\x00") {
                    annotated += &format!("  ; \"{readable}\"");
                }
            }
            annotated.push('\n');
        }
        annotated
    }

    /// Returns the code page of the strings that a script prints, and of those in its listing.
    fn page_of_strings(self) -> CodePage {
        if self.printed == PrintedText::Unicode { CodePage::Utf8 } else { self.page }
    }
}

/// Returns the message for text that a code page cannot encode.
fn lacks(page: CodePage, typed: &str) -> String {
    format!("{typed:?} cannot be written in {page}; name the script's code page with --code-page")
}

/// Decodes each run of `\xhh` escapes of bytes outside ASCII. A run stays escaped if it is not valid in
/// the code page, or could control a terminal.
fn unescape(message: &str, page: CodePage) -> String {
    const ESCAPE_LENGTH: usize = r"\xhh".len();

    let mut readable = String::new();
    let mut rest = message;
    while let Some(start) = rest.find('\\') {
        readable += &rest[..start];
        rest = &rest[start..];
        let mut bytes = Vec::new();
        while let Some(byte) = escaped_byte(&rest[bytes.len() * ESCAPE_LENGTH..]) {
            bytes.push(byte);
        }
        let (run, after) = rest.split_at((bytes.len() * ESCAPE_LENGTH).max(1));
        let decoded = Text::from(bytes).decode(page);
        let is_legible = |c| !controls_terminal(c) && c != char::REPLACEMENT_CHARACTER;
        readable +=
            if !decoded.is_empty() && decoded.chars().all(is_legible) { &decoded } else { run };
        rest = after;
    }
    readable + rest
}

/// Returns the byte of the `\xhh` escape that `text` starts with, if that byte is outside ASCII.
fn escaped_byte(text: &str) -> Option<u8> {
    let digits = text.strip_prefix(r"\x")?.get(..2)?;
    u8::from_str_radix(digits, 16).ok().filter(|byte| !byte.is_ascii())
}

/// Converts the characters between a listing's quotes to a code page. Comments may have any characters.
fn encode_strings(listing: &str, page: CodePage) -> Result<Vec<u8>, SyntaxError> {
    /// The lexical context of a character in a listing.
    #[derive(Clone, Copy, PartialEq)]
    enum Place {
        Code,
        String,
        AfterBackslash,
        Comment,
    }

    let mut encoded = Vec::with_capacity(listing.len());
    let mut place = Place::Code;
    let mut line = 1;
    for (offset, character) in listing.char_indices() {
        let (typed, after) = listing[offset..].split_at(character.len_utf8());
        if place == Place::String && !character.is_ascii() {
            let bytes = Text::encode(typed, page);
            encoded.extend(&*bytes.ok_or_else(|| SyntaxError::new(line, lacks(page, typed)))?);
        } else {
            encoded.extend(typed.as_bytes());
        }
        if character == '\n' || character == '\r' && !after.starts_with('\n') {
            line += 1;
        }
        place = match (place, character) {
            (_, '\n' | '\r') | (Place::String, '"') => Place::Code,
            (Place::Code, ';') => Place::Comment,
            (Place::Code, '"') | (Place::AfterBackslash, _) => Place::String,
            (Place::String, '\\') => Place::AfterBackslash,
            _ => place,
        };
    }
    Ok(encoded)
}

/// Writes what a stand-in host prints as UTF-8. Each write holds whole strings of the script.
struct Decoder<W> {
    out: W,
    page: CodePage,
    /// Whether the bytes outside ASCII come as `\xhh`.
    is_escaped: bool,
    /// Whether control characters are escaped, so that a script cannot control the terminal.
    is_terminal: bool,
}

impl<W: Write> Write for Decoder<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut text = Text::from(bytes).decode(self.page);
        if self.is_escaped {
            text = unescape(&text, self.page);
        }
        if self.is_terminal {
            text = escape_controls(&text, &['\n', '\t']);
        }
        self.out.write_all(text.as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_terminal(bytes: &[u8], page: CodePage) -> String {
        let mut decoder = Decoder { out: Vec::new(), page, is_escaped: false, is_terminal: true };
        decoder.write_all(bytes).unwrap();
        String::from_utf8(decoder.out).unwrap()
    }

    #[test]
    fn a_terminal_gets_no_control_characters() {
        assert_eq!(
            on_terminal(b"\x1b[2J\x81K\xe4se\r\n", CodePage::Western),
            "\\x1b[2J\\x81Käse\\x0d\n"
        );
        assert_eq!(on_terminal(b"\xc2\x9bK\xc3\xa4se\t", CodePage::Utf8), "\\x9bKäse\t");
    }

    #[test]
    fn bytes_that_could_be_utf_8_are_still_in_the_code_page() {
        assert_eq!(on_terminal(b"\xd0\xb8", CodePage::Cyrillic), "Рё");
    }

    #[test]
    fn only_legible_escapes_are_decoded() {
        assert_eq!(
            unescape(r"\xbf\xf3\xb3w \x1b \x5cxbf \", CodePage::CentralEuropean),
            r"żółw \x1b \x5cxbf \"
        );
        for illegible in [r"\xc2\x9b", r"\xe2\x80\xae", r"a\xffb", r"\xé"] {
            assert_eq!(unescape(illegible, CodePage::Utf8), illegible);
        }
    }
}
