//! Decompresses a file of an archive that Union has compressed.
//!
//! The file's data starts with three 32-bit numbers: the file's size, the size of a block, and the
//! number of blocks. Each block has three more: its size, its compressed size, and the size of a
//! block again. Then comes the block's zlib stream.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use flate2::{Decompress, FlushDecompress, Status};
use scriptlift_common::archive::{Entry, damage};
use scriptlift_runtime::Escaped;

use super::catalog::word_at;
use super::check_inside;

/// The size in bytes of the header before a file's blocks, and of the header before each block.
const HEADER_BYTES: u64 = 12;

/// Decompresses a file whose size is within the limit, from an archive of `length` bytes. Returns `None` if the file is
/// stored uncompressed, as sounds are. The only sign of that is that its first bytes are no valid header.
pub(super) fn read(
    source: &mut (impl Read + Seek),
    length: u64,
    entry: &Entry,
) -> io::Result<Option<Vec<u8>>> {
    let mut offset = u64::from(entry.offset);
    if offset + HEADER_BYTES > length {
        return Ok(None);
    }
    source.seek(SeekFrom::Start(offset))?;
    let mut source = BufReader::new(source);
    let [size, block_size, block_count] = read_header(&mut source)?;
    if size == 0 || block_size == 0 || block_count != size.div_ceil(block_size) {
        return Ok(None);
    }
    let damaged = |offset, cause: &str| {
        damage(offset, format!("the compressed file `{}` {cause}", Escaped(&entry.name)))
    };
    if size != entry.size {
        return Err(damaged(offset, "has another size than the catalog says"));
    }
    offset += HEADER_BYTES;

    let mut file = vec![0; size as usize];
    let mut compressed = Vec::new();
    let mut inflater = Decompress::new(true);
    for block in file.chunks_mut(block_size as usize) {
        check_inside(offset, HEADER_BYTES, length, entry)?;
        let [plain_size, compressed_size, _] = read_header(&mut source)?.map(u64::from);
        // No compressor grows its input by this much. The bound keeps the work in step with the size.
        if plain_size != block.len() as u64 || compressed_size > plain_size + plain_size / 4 + 256 {
            return Err(damaged(offset, "has a block of the wrong size"));
        }
        offset += HEADER_BYTES;

        check_inside(offset, compressed_size, length, entry)?;
        compressed.resize(compressed_size as usize, 0);
        source.read_exact(&mut compressed)?;
        inflater.reset(true);
        let status = inflater.decompress(&compressed, block, FlushDecompress::Finish);
        if !matches!(status, Ok(Status::StreamEnd)) || inflater.total_out() != plain_size {
            return Err(damaged(offset, "has a block that does not decompress to its size"));
        }
        offset += compressed_size;
    }
    Ok(Some(file))
}

/// Reads the three little-endian numbers that precede a compressed file, or one of its blocks.
fn read_header(source: &mut impl Read) -> io::Result<[u32; 3]> {
    let mut header = [0; HEADER_BYTES as usize];
    source.read_exact(&mut header)?;
    Ok([0, 4, 8].map(|offset| word_at(&header, offset)))
}
