//! Finds strings and names in a file's pool. They may overlap, and may start at any offset.

use std::ops::Range;

/// The longest name of a method.
const MAX_METHOD_NAME: usize = 255;

/// A file's pool of strings and method names, indexed for look-ups by offset.
pub(crate) struct Pool<'a> {
    bytes: &'a [u8],
    /// The even and the odd offsets of the zero code units. Searching for the end of each string instead could take
    /// time quadratic in the pool's size.
    terminators: [Vec<u32>; 2],
}

impl<'a> Pool<'a> {
    /// Indexes the bytes of a file's pool of strings, by finding every pair of zero bytes that could end a UTF-16
    /// string.
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        let mut terminators = [Vec::new(), Vec::new()];
        for (_, offset) in bytes.windows(2).zip(0..).filter(|(unit, _)| *unit == [0, 0]) {
            terminators[offset as usize % 2].push(offset);
        }
        Self { bytes, terminators }
    }

    /// Returns the byte range of the UTF-16 string at `offset`, without its terminator, or `None` if it has no end.
    pub(crate) fn string(&self, offset: u32) -> Option<Range<usize>> {
        let terminators = &self.terminators[offset as usize % 2];
        let end = terminators.get(terminators.partition_point(|&end| end < offset))?;
        Some(offset as usize..*end as usize)
    }

    /// Returns the method name at `offset`, or `None` if it has no terminator or is too long.
    pub(crate) fn name(&self, offset: u32) -> Option<&'a [u8]> {
        let rest = self.bytes.get(offset as usize..)?;
        Some(&rest[..rest.iter().take(MAX_METHOD_NAME + 1).position(|&byte| byte == 0)?])
    }
}
