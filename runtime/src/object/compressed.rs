//! A section that is stored in compressed blocks. Each block is expanded when it is first read.

use std::ops::Range;
use std::sync::OnceLock;

use super::ObjectError;
use super::section::Section;

/// The size of a block before compression. Expanding one takes some tens of microseconds.
const BLOCK_BYTES: usize = 32 << 10;
/// The DEFLATE compression level. Higher levels take much longer, and gain little.
const LEVEL: u8 = 4;

/// Compresses a section block by block. Returns the compressed bytes, and the offset at which each block ends.
pub fn compress(section: &[u8]) -> (Vec<u8>, Vec<usize>) {
    let (mut bytes, mut ends) = (Vec::new(), Vec::new());
    for block in section.chunks(BLOCK_BYTES) {
        bytes.extend(miniz_oxide::deflate::compress_to_vec(block, LEVEL));
        ends.push(bytes.len());
    }
    (bytes, ends)
}

/// A compressed section, with a cache of the blocks that have been decompressed.
#[derive(Debug)]
pub(super) struct Compressed {
    section: Section,
    blocks: Box<[Block]>,
}

/// One independently compressed block of a section.
#[derive(Debug)]
struct Block {
    /// The range of the block's compressed bytes in the section.
    place: Range<usize>,
    /// The block's contents once it has been expanded, or `None` if it is damaged.
    contents: OnceLock<Option<Vec<u8>>>,
}

impl Compressed {
    /// Wraps a section whose blocks end at these offsets.
    pub(super) fn new(section: Section, ends: &[usize]) -> Self {
        let starts = [0].iter().chain(ends);
        let block = |(&start, &end)| Block { place: start..end, contents: OnceLock::new() };
        Self { section, blocks: starts.zip(ends).map(block).collect() }
    }

    /// Returns a range of the uncompressed bytes, or an error if a block that it overlaps is damaged.
    pub(super) fn get(&self, range: Range<usize>) -> Result<Vec<u8>, ObjectError> {
        let mut bytes = Vec::with_capacity(range.len());
        while bytes.len() < range.len() {
            let next = range.start + bytes.len();
            let block = self.block(next / BLOCK_BYTES).ok_or(ObjectError::Altered)?;
            let rest = block.get(next % BLOCK_BYTES..).filter(|rest| !rest.is_empty());
            let rest = rest.ok_or(ObjectError::Altered)?;
            bytes.extend(&rest[..rest.len().min(range.end - next)]);
        }
        Ok(bytes)
    }

    /// Returns a block's contents, which are decompressed on first use, or `None` if the block is missing or damaged.
    fn block(&self, index: usize) -> Option<&[u8]> {
        let Block { place, contents } = self.blocks.get(index)?;
        let expand =
            || miniz_oxide::inflate::decompress_to_vec(self.section.get(place.clone()).ok()?).ok();
        contents.get_or_init(expand).as_deref()
    }
}
