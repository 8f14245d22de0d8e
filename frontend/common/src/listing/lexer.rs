//! Splits a listing's text into lines, and a line into tokens. Nothing is copied.

use std::fmt;

use super::Quoted;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// A piece of a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// Printable ASCII without spaces.
    Word(&'a str),
    /// The text between a pair of quotes, with its escapes not yet decoded.
    Quoted(&'a [u8]),
    /// `=`
    Equals,
    /// `:`
    Colon,
}

impl Token<'_> {
    /// Returns the bytes that a word or a string stands for, or `None` for punctuation.
    pub(super) fn text(self) -> Option<Vec<u8>> {
        match self {
            Self::Word(word) => Some(word.into()),
            Self::Quoted(mut rest) => {
                let mut text = Vec::new();
                while let Ok((byte, after)) = character(rest) {
                    text.push(byte);
                    rest = after;
                }
                Some(text)
            }
            Self::Equals | Self::Colon => None,
        }
    }
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Word(word) => f.write_str(word),
            Self::Quoted(_) => Quoted(&self.text().unwrap_or_default()).fmt(f),
            Self::Equals => f.write_str("="),
            Self::Colon => f.write_str(":"),
        }
    }
}

/// Returns each line with its number, counted from 1. Lines may end in LF, CRLF or CR.
pub(super) fn lines(text: &[u8]) -> impl Iterator<Item = (&[u8], usize)> {
    let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
    text.split(|&byte| byte == b'\n')
        .flat_map(|line| line.strip_suffix(b"\r").unwrap_or(line).split(|&byte| byte == b'\r'))
        .zip(1..)
}

/// Splits a line into its first token and the rest. Returns `None` if only separators or a comment are left.
pub(super) fn token(line: &[u8]) -> Result<Option<(Token<'_>, &[u8])>, String> {
    let line = &line[line.iter().take_while(|byte| matches!(byte, b' ' | b'\t' | b',')).count()..];
    Ok(Some(match *line {
        [] | [b';', ..] => return Ok(None),
        [b'=', ref rest @ ..] => (Token::Equals, rest),
        [b':', ref rest @ ..] => (Token::Colon, rest),
        [b'"', ref inside @ ..] => {
            let mut rest = inside;
            while !rest.starts_with(b"\"") {
                (_, rest) = character(rest)?;
            }
            (Token::Quoted(&inside[..inside.len() - rest.len()]), &rest[1..])
        }
        [b'!'..=b'~', ..] => {
            let in_word = |byte: &&u8| byte.is_ascii_graphic() && !b";,=:\"".contains(byte);
            let (word, rest) = line.split_at(line.iter().take_while(in_word).count());
            (Token::Word(str::from_utf8(word).expect("it is ASCII")), rest)
        }
        [other, ..] => {
            return Err(format!("the byte 0x{other:02x} is allowed only between quotes"));
        }
    }))
}

/// Decodes one plain or escaped byte from the start of a string. Returns it and the rest.
fn character(string: &[u8]) -> Result<(u8, &[u8]), &'static str> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    match *string {
        [] => Err("the string has no closing quote"),
        [b'\\', escaped @ (b'\\' | b'"'), ref rest @ ..] => Ok((escaped, rest)),
        [b'\\', b'x' | b'X', high, low, ref rest @ ..] => match (digit(high), digit(low)) {
            (Some(high), Some(low)) => Ok(((high * 16 + low) as u8, rest)),
            _ => Err(r"`\x` needs two hexadecimal digits"),
        },
        [b'\\', ..] => Err(r#"the escapes are `\xhh`, `\\` and `\"`"#),
        [plain, ref rest @ ..] => Ok((plain, rest)),
    }
}
