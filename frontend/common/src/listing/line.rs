//! One line of a listing, read from left to right.

use scriptlift_runtime::in_default_float_mode;

use super::lexer::{self, Token};
use super::{SyntaxError, Target};

/// The unread tokens of one line of a listing. A method that requires a token takes a description `what` of it, for the
/// error message.
#[derive(Debug)]
pub struct Line<'a> {
    number: usize,
    rest: &'a [u8],
}

impl<'a> Line<'a> {
    /// Checks that a line consists of valid tokens. Returns the line and the number of its tokens.
    pub(super) fn new(number: usize, text: &'a [u8]) -> Result<(Self, usize), SyntaxError> {
        let mut rest = text;
        let mut tokens = 0;
        let on_line = |cause| SyntaxError::new(number, cause);
        while let Some((_, after)) = lexer::token(rest).map_err(on_line)? {
            rest = after;
            tokens += 1;
        }
        Ok((Self { number, rest: text }, tokens))
    }

    /// Returns the line's number, counted from 1.
    pub fn position(&self) -> usize {
        self.number
    }

    /// Returns an error on this line.
    pub fn error(&self, cause: impl Into<String>) -> SyntaxError {
        SyntaxError::new(self.number, cause)
    }

    /// Returns the error that says that `what` was expected instead of the next token.
    pub fn expected(&self, what: &str) -> SyntaxError {
        self.error(match self.peek() {
            Some(token) => format!("expected {what}, not `{token}`"),
            None => format!("expected {what}"),
        })
    }

    /// Returns the unread tokens, each with the text that follows it.
    fn tokens(&self) -> impl Iterator<Item = (Token<'a>, &'a [u8])> + use<'a> {
        let mut rest = self.rest;
        std::iter::from_fn(move || {
            let (token, after) = lexer::token(rest).ok()??;
            rest = after;
            Some((token, after))
        })
    }

    /// Returns the next token without consuming it, or `None` at the end of the line.
    fn peek(&self) -> Option<Token<'a>> {
        self.tokens().next().map(|(token, _)| token)
    }

    /// Returns whether the token after the next one is `wanted`. Consumes nothing.
    fn second_is(&self, wanted: Token<'_>) -> bool {
        self.tokens().nth(1).is_some_and(|(token, _)| token == wanted)
    }

    /// Returns whether every token has been read.
    pub fn is_done(&self) -> bool {
        self.peek().is_none()
    }

    /// Returns whether the next token is a quoted string.
    pub fn is_at_string(&self) -> bool {
        matches!(self.peek(), Some(Token::Quoted(_)))
    }

    /// Checks that every token has been read.
    pub fn finish(&self) -> Result<(), SyntaxError> {
        if self.is_done() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    /// Converts the next token, and consumes it only if `convert` returns `Some`.
    fn take<T>(&mut self, convert: impl FnOnce(Token<'a>) -> Option<T>) -> Option<T> {
        let (token, after) = self.tokens().next()?;
        let value = convert(token)?;
        self.rest = after;
        Some(value)
    }

    /// Converts the next token if it is a word, and consumes it only if `convert` returns `Some`.
    pub fn take_word<T>(&mut self, convert: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        self.take(|token| if let Token::Word(word) = token { convert(word) } else { None })
    }

    /// Consumes `keyword`, in any letter case, if it is next. Returns whether it was.
    pub fn keyword(&mut self, keyword: &str) -> bool {
        self.take_word(|word| word.eq_ignore_ascii_case(keyword).then_some(())).is_some()
    }

    /// Consumes `key=` if it is next. Returns whether it was.
    pub fn key(&mut self, key: &str) -> bool {
        self.second_is(Token::Equals) && self.keyword(key) && self.take(Some).is_some()
    }

    /// Consumes `name:` if it is next, and returns the name.
    pub fn label(&mut self) -> Option<Vec<u8>> {
        if !self.second_is(Token::Colon) {
            return None;
        }
        let label = self.take(Token::text)?;
        self.take(|_colon| Some(label))
    }

    /// Reads a word.
    pub fn word(&mut self, what: &str) -> Result<String, SyntaxError> {
        self.take_word(|word| Some(word.to_owned())).ok_or_else(|| self.expected(what))
    }

    /// Reads a word or a quoted string.
    pub fn text(&mut self, what: &str) -> Result<Vec<u8>, SyntaxError> {
        self.take(Token::text).ok_or_else(|| self.expected(what))
    }

    /// Reads a word or a quoted string, and fails if it contains the byte `terminator`.
    pub fn text_without(&mut self, terminator: u8, what: &str) -> Result<Vec<u8>, SyntaxError> {
        match self.text(what)? {
            text if text.contains(&terminator) => {
                Err(self.error(format!("{what} cannot hold the byte \\x{terminator:02x}")))
            }
            text => Ok(text),
        }
    }

    /// Reads a decimal or `0x` number, if one that fits a `T` is next.
    pub fn try_number<T: TryFrom<i64>>(&mut self) -> Option<T> {
        self.take_word(|word| T::try_from(parse_number(word)?).ok())
    }

    /// Reads a decimal or `0x` number that fits a `T`.
    pub fn number<T: TryFrom<i64>>(&mut self, what: &str) -> Result<T, SyntaxError> {
        self.try_number().ok_or_else(|| self.expected(what))
    }

    /// Reads a signed or unsigned 32-bit integer, and returns its bits.
    pub fn bits(&mut self, what: &str) -> Result<u32, SyntaxError> {
        self.try_number::<i32>().map_or_else(|| self.number(what), |signed| Ok(signed as u32))
    }

    /// Reads a float, written as a decimal or as `0x` and its bits. Returns its bits.
    pub fn float(&mut self, what: &str) -> Result<u32, SyntaxError> {
        let parse = |word: &str| in_default_float_mode(|| word.parse().ok().map(f32::to_bits));
        let decimal = self.take_word(parse);
        decimal.map_or_else(|| self.number(what), Ok)
    }

    /// Reads a table index, written as `#` and a number, if one is next.
    pub fn index(&mut self) -> Option<u32> {
        self.take_word(|word| word.strip_prefix('#')?.parse().ok())
    }

    /// Reads a label's name or an address.
    pub fn target(&mut self) -> Result<Target, SyntaxError> {
        match self.try_number() {
            Some(address) => Ok(Target::Address(address)),
            None => Ok(Target::Label(self.text("a label or an address")?, self.number)),
        }
    }
}

/// Parses a decimal integer, or a hexadecimal one that starts with `0x`.
fn parse_number(word: &str) -> Option<i64> {
    match word.strip_prefix("0x").or_else(|| word.strip_prefix("0X")) {
        Some(digits) => i64::from_str_radix(digits, 16).ok(),
        None => word.parse().ok(),
    }
}
