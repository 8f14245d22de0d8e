//! Finds strings and names in a file's pool. They may overlap, and may start at any offset.

use std::ops::Range;

/// The longest name of a method.
const MAX_METHOD_NAME: usize = 255;

pub(crate) struct Pool<'a> {
    bytes: &'a [u8],
    /// The offsets of the zero code units, even and odd. Searching for the end of each string
    /// instead could take the square of the pool's size.
    terminators: [Vec<u32>; 2],
}

impl<'a> Pool<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        let mut terminators = [Vec::new(), Vec::new()];
        for (_, offset) in bytes.windows(2).zip(0..).filter(|(unit, _)| *unit == [0, 0]) {
            terminators[offset as usize % 2].push(offset);
        }
        Self { bytes, terminators }
    }

    /// Where the UTF-16 string at an offset lies, without its terminator.
    pub(crate) fn string(&self, offset: u32) -> Option<Range<usize>> {
        let terminators = &self.terminators[offset as usize % 2];
        let end = terminators.get(terminators.partition_point(|&end| end < offset))?;
        Some(offset as usize..*end as usize)
    }

    /// The name of a method at an offset.
    pub(crate) fn name(&self, offset: u32) -> Option<&'a [u8]> {
        let rest = self.bytes.get(offset as usize..)?;
        Some(&rest[..rest.iter().take(MAX_METHOD_NAME + 1).position(|&byte| byte == 0)?])
    }
}
