//! Splits a listing's text into lines of tokens.

use super::{Line, SyntaxError, Token};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// The lines that are not blank. They may end in LF, CRLF or CR.
pub(super) fn lines(text: &[u8]) -> impl Iterator<Item = Result<Line, SyntaxError>> {
    let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
    let lines = text
        .split(|&byte| byte == b'\n')
        .flat_map(|line| line.strip_suffix(b"\r").unwrap_or(line).split(|&byte| byte == b'\r'));
    lines.zip(1..).filter_map(|(line, number)| match tokens(line) {
        Ok(tokens) if tokens.is_empty() => None,
        Ok(tokens) => Some(Ok(Line::new(number, tokens))),
        Err(cause) => Some(Err(SyntaxError::new(number, cause))),
    })
}

fn tokens(mut line: &[u8]) -> Result<Vec<Token>, String> {
    let mut tokens = Vec::new();
    while let Some((&first, rest)) = line.split_first() {
        line = match first {
            b';' => break,
            b' ' | b'\t' | b',' => rest,
            b'=' | b':' => {
                tokens.push(if first == b'=' { Token::Equals } else { Token::Colon });
                rest
            }
            b'"' => {
                let (text, rest) = string(rest)?;
                tokens.push(Token::Quoted(text));
                rest
            }
            b'!'..=b'~' => {
                let in_word = |byte: &&u8| byte.is_ascii_graphic() && !b";,=:\"".contains(byte);
                let (word, rest) = line.split_at(line.iter().take_while(in_word).count());
                tokens.push(Token::Word(word.iter().map(|&byte| char::from(byte)).collect()));
                rest
            }
            _ => return Err(format!("the byte 0x{first:02x} is allowed only between quotes")),
        };
    }
    Ok(tokens)
}

/// The bytes up to the closing quote, and what follows it.
fn string(mut line: &[u8]) -> Result<(Vec<u8>, &[u8]), &'static str> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let mut text = Vec::new();
    loop {
        let byte;
        (byte, line) = match *line {
            [] => return Err("the string has no closing quote"),
            [b'"', ref rest @ ..] => return Ok((text, rest)),
            [b'\\', escaped @ (b'\\' | b'"'), ref rest @ ..] => (escaped, rest),
            [b'\\', b'x' | b'X', high, low, ref rest @ ..] => match (digit(high), digit(low)) {
                (Some(high), Some(low)) => ((high * 16 + low) as u8, rest),
                _ => return Err(r"`\x` needs two hexadecimal digits"),
            },
            [b'\\', ..] => return Err(r#"the escapes are `\xhh`, `\\` and `\"`"#),
            [plain, ref rest @ ..] => (plain, rest),
        };
        text.push(byte);
    }
}
