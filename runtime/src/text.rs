//! Script text: bytes in a code page that the file does not name.

use std::fmt::{self, Write};
use std::ops::Deref;
use std::str::FromStr;

use smallvec::SmallVec;

/// An owned copy of a script's string, as bytes in the script's own encoding. Short strings need no allocation.
///
/// `Display` escapes everything outside printable ASCII, so the text is safe in a log or a terminal.
/// [`decode`](Self::decode) returns the text that a player should read.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text(SmallVec<[u8; 48]>);

/// Copies the bytes as one slice. The derived implementation would copy them one by one.
impl Clone for Text {
    #[inline]
    fn clone(&self) -> Self {
        self.as_bytes().into()
    }
}

/// The Windows code pages that games use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CodePage {
    /// Windows-1250.
    CentralEuropean,
    /// Windows-1251.
    Cyrillic,
    /// Windows-1252.
    #[default]
    Western,
    /// UTF-8, which Windows numbers 65001.
    Utf8,
}

impl CodePage {
    /// Returns the `encoding_rs` codec for this code page.
    fn encoding(self) -> &'static encoding_rs::Encoding {
        match self {
            Self::CentralEuropean => encoding_rs::WINDOWS_1250,
            Self::Cyrillic => encoding_rs::WINDOWS_1251,
            Self::Western => encoding_rs::WINDOWS_1252,
            Self::Utf8 => encoding_rs::UTF_8,
        }
    }
}

/// Displays the code page's standard name, such as `windows-1250`.
impl fmt::Display for CodePage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.encoding().name())
    }
}

/// Parses a code page's number or name, in any letter case: `1250`, `cp1250`, `Windows-1250`, `utf-8`.
impl FromStr for CodePage {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let name = name.to_ascii_lowercase().replace([' ', '-', '_'], "");
        let prefixed = ["windows", "win", "cp"].iter().find_map(|prefix| name.strip_prefix(prefix));
        match prefixed.unwrap_or(&name) {
            "1250" => Ok(Self::CentralEuropean),
            "1251" => Ok(Self::Cyrillic),
            "1252" => Ok(Self::Western),
            "65001" | "utf8" => Ok(Self::Utf8),
            _ => Err(
                "the code pages are 1250 (Central European), 1251 (Cyrillic), 1252 (Western) and utf-8",
            ),
        }
    }
}

impl Text {
    /// Returns the string's bytes.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Appends bytes.
    #[inline]
    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// Decodes the bytes as text in `page`, and keeps any control characters. Bytes that are not valid in `page` become
    /// U+FFFD.
    pub fn decode(&self, page: CodePage) -> String {
        page.encoding().decode_without_bom_handling(self).0.into_owned()
    }

    /// Encodes `characters` in `page`. Returns `None` if the code page lacks one of them.
    pub fn encode(characters: &str, page: CodePage) -> Option<Self> {
        let (bytes, _, lacks_some) = page.encoding().encode(characters);
        (!lacks_some).then(|| Self::from(&*bytes))
    }
}

impl Deref for Text {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl AsRef<[u8]> for Text {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl From<&[u8]> for Text {
    #[inline]
    fn from(bytes: &[u8]) -> Self {
        Self(SmallVec::from_slice(bytes))
    }
}

impl From<Vec<u8>> for Text {
    fn from(bytes: Vec<u8>) -> Self {
        Self(SmallVec::from_vec(bytes))
    }
}

/// Uses the string's UTF-8 bytes, without converting them to a code page.
impl From<&str> for Text {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

/// Uses the string's UTF-8 bytes, without converting them to a code page.
impl From<String> for Text {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}

impl PartialEq<&str> for Text {
    fn eq(&self, other: &&str) -> bool {
        self.as_bytes() == other.as_bytes()
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Escaped(self).fmt(f)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}

/// Displays bytes as printable ASCII: `"`, `\` and everything outside 32..=126 become `\xhh`.
#[derive(Clone, Copy, Debug)]
pub struct Escaped<'a>(pub &'a [u8]);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|&byte| match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => f.write_char(char::from(byte)),
            _ => write!(f, "\\x{byte:02x}"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn display_escapes_what_could_drive_a_terminal() {
        let text = Text::from(&b"a \"b\"\\\x1b[2J\xe4\n"[..]);
        assert_eq!(text.to_string(), r"a \x22b\x22\x5c\x1b[2J\xe4\x0a");
    }

    #[test]
    fn the_same_bytes_decode_by_code_page() {
        let text = Text::from(&b"\xe6"[..]);
        assert_eq!(text.decode(CodePage::Western), "æ");
        assert_eq!(text.decode(CodePage::CentralEuropean), "ć");
        assert_eq!(text.decode(CodePage::Cyrillic), "ж");
    }
}
