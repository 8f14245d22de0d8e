//! The syntax that every VM's listings share. A *listing* is the text form of a script file.
//!
//! A listing is lines of words and quoted strings. `;` starts a comment. The first line is
//! `.format NAME VERSION`. Directives start with a dot, labels end in a colon, and attributes are
//! written `key=value`. Keywords may be in any letter case.

mod code;
mod draft;
mod lexer;
mod line;
mod names;

use std::fmt;

use scriptlift_runtime::Escaped;

pub use self::code::{CodeWriter, LabelTable, Labels, Target, around, without_addresses};
pub use self::draft::Draft;
pub use self::line::Line;
pub use self::names::Names;
use crate::LoadLimits;

/// The version of the listing syntax that this build writes.
const VERSION: u32 = 1;
/// The limit on a listing's tokens is the limit on a file's bytes divided by this. An assembler can need a hundred
/// bytes of memory for each token.
const FILE_BYTES_PER_TOKEN: usize = 16;

/// The reason why a listing cannot be assembled, with the number of the line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct SyntaxError {
    line: usize,
    cause: String,
}

impl SyntaxError {
    /// Creates an error on a line, which is counted from 1.
    pub fn new(line: usize, cause: impl Into<String>) -> Self {
        Self { line, cause: cause.into() }
    }
}

/// Returns the `.format` line that starts a listing of this format.
pub fn header(format: &str) -> String {
    format!(".format {format} {VERSION}\n")
}

/// Returns whether `text` starts like a listing, with `.format`.
pub fn is_listing(text: &[u8]) -> bool {
    let first = lexer::lines(text).find_map(|(line, _)| lexer::token(line).transpose());
    matches!(first, Some(Ok((lexer::Token::Word(word), _))) if word.eq_ignore_ascii_case(".format"))
}

/// A listing, split into lines of tokens.
pub struct Listing<'a> {
    /// The format that the `.format` line names, in lower case.
    pub format: String,
    /// The number of the `.format` line.
    pub header_line: usize,
    /// The lines after the `.format` line that have any token.
    pub lines: Vec<Line<'a>>,
}

/// Splits a listing into lines of tokens.
pub fn parse(text: &[u8], limits: LoadLimits) -> Result<Listing<'_>, SyntaxError> {
    if text.starts_with(b"\xff\xfe") || text.starts_with(b"\xfe\xff") {
        return Err(SyntaxError::new(1, "the text is UTF-16; save it as UTF-8"));
    }
    if !is_listing(text) {
        return Err(SyntaxError::new(1, "a listing starts with `.format NAME`"));
    }
    let mut lines = Vec::new();
    let mut total = 0;
    let most = limits.file_limit().max(LoadLimits::default().file_bytes) / FILE_BYTES_PER_TOKEN;
    for (text, number) in lexer::lines(text) {
        let (line, tokens) = Line::new(number, text)?;
        total += tokens;
        if total > most {
            return Err(line.error(format!("the listing is over the limit of {most} tokens")));
        }
        if tokens > 0 {
            lines.push(line);
        }
    }
    let mut first = lines.remove(0);
    first.keyword(".format");
    let format = first.word("a format's name")?.to_ascii_lowercase();
    if !first.is_done() && first.number::<u32>("a version")? > VERSION {
        return Err(first.error("this listing is from a newer version of scriptlift"));
    }
    first.finish()?;
    Ok(Listing { format, header_line: first.position(), lines })
}

/// Prints bytes as lines of `directive` and a quoted string; no bytes take no line.
pub fn print_bytes(out: &mut String, directive: &str, bytes: &[u8]) {
    out.extend(bytes.chunks(24).map(|line| format!("{directive} {}\n", Quoted(line))));
}

/// Displays bytes as a quoted string.
pub struct Quoted<'a>(pub &'a [u8]);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", Escaped(self.0))
    }
}

/// Displays a float so that [`Line::float`] gives the same bits back.
pub struct Float(pub u32);

impl fmt::Display for Float {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match f32::from_bits(self.0) {
            float if float.is_nan() => write!(f, "{:#010x}", self.0),
            float => write!(f, "{float:?}"),
        }
    }
}

/// Displays a name in a listing. It needs no quotes if it starts with a letter or `_` and has only letters, digits, `_`
/// and `.`. Any other name is quoted.
pub struct Name<'a>(pub &'a [u8]);

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let starts_well = self.0.first().is_some_and(|&b| b.is_ascii_alphabetic() || b == b'_');
        if starts_well && self.0.iter().all(|&b| b.is_ascii_alphanumeric() || b"_.".contains(&b)) {
            Escaped(self.0).fmt(f)
        } else {
            Quoted(self.0).fmt(f)
        }
    }
}
