//! The type in which scripts' strings are passed to and from the host.

use std::fmt::{self, Write};
use std::ops::Deref;

use smallvec::SmallVec;

/// A string of UTF-16 code units, which need not be well formed.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WideText(SmallVec<[u16; 24]>);

impl WideText {
    /// Creates a text from little-endian UTF-16 bytes.
    #[inline]
    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        Self(bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect())
    }

    /// Replaces the code units, and reuses the allocation.
    pub(crate) fn assign(&mut self, units: impl Iterator<Item = u16>) {
        self.0.clear();
        self.0.extend(units);
    }

    /// Converts the text to a Rust string, with U+FFFD in place of each unpaired surrogate.
    pub fn to_string_lossy(&self) -> String {
        String::from_utf16_lossy(self)
    }
}

impl Deref for WideText {
    type Target = [u16];

    #[inline]
    fn deref(&self) -> &[u16] {
        &self.0
    }
}

impl From<&[u16]> for WideText {
    fn from(units: &[u16]) -> Self {
        Self(units.into())
    }
}

impl From<&str> for WideText {
    fn from(text: &str) -> Self {
        Self(text.encode_utf16().collect())
    }
}

impl PartialEq<&str> for WideText {
    fn eq(&self, text: &&str) -> bool {
        self.iter().copied().eq(text.encode_utf16())
    }
}

/// Formats the text between quotes, with `\uxxxx` for all but plain ASCII, so that it is safe to print anywhere.
impl fmt::Debug for WideText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for &unit in self.iter() {
            match u8::try_from(unit) {
                Ok(plain @ b' '..=b'~') if !b"\"\\".contains(&plain) => {
                    f.write_char(plain.into())?
                }
                _ => write!(f, "\\u{unit:04x}")?,
            }
        }
        f.write_char('"')
    }
}
