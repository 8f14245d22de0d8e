//! Reads an archive's header, and the tree of its folders and files. Numbers are 32 bits,
//! little-endian.
//!
//! | offset | the header holds |
//! |--:|---|
//! | 0 | a comment |
//! | 256 | [`SIGNATURE`], and four bytes that differ between the games and the tools |
//! | 272 | the number of records, the number of files, a date, and the size of the data |
//! | 288 | the offset of the records, or 0 if they follow the header |
//! | 292 | 0xA0 if Union has compressed the files, and otherwise 0x50 |
//!
//! | offset | a record holds |
//! |--:|---|
//! | 0 | a name, padded with spaces |
//! | 64 | the offset of a file's data, or the index of a folder's first record |
//! | 68 | a file's size, after any decompression |
//! | 72 | the flags [`IS_FOLDER`] and [`IS_LAST`], and then the file's attributes |
//!
//! The records of one folder are consecutive, and the root's come first.

use std::io::{self, Read, Seek, SeekFrom};

use scriptlift_common::LoadLimits;
use scriptlift_common::archive::{Catalog, Entry, damage};

pub(super) const SIGNATURE: &[u8] = b"PSVDSC_V2.00";
pub(super) const SIGNATURE_OFFSET: usize = 256;
const RECORD_COUNT_OFFSET: usize = 272;
const RECORDS_OFFSET: usize = 288;
const COMPRESSION_OFFSET: usize = 292;
const HEADER_BYTES: usize = 296;
const COMPRESSED: u32 = 0xa0;

const NAME_BYTES: usize = 64;
const RECORD_BYTES: usize = 80;
const IS_FOLDER: u32 = 1 << 31;
/// Marks the last record of a folder.
const IS_LAST: u32 = 1 << 30;

/// The most by which an archive's files may together exceed its own size, as a factor. Deflate cannot compress better
/// than this. Files may share their data, so without a bound a small archive could take very long to read.
const MAX_EXPANSION: u64 = 1032;

/// The fields of an archive's header that are needed to read it.
pub(super) struct Header {
    record_count: u32,
    records_offset: u64,
    pub(super) is_compressed: bool,
}

impl Header {
    /// Reads the header of an archive of `length` bytes.
    pub(super) fn read(source: &mut (impl Read + Seek), length: u64) -> io::Result<Self> {
        if length < HEADER_BYTES as u64 {
            return Err(damage(length, "the archive ends inside its header"));
        }
        let mut header = [0; HEADER_BYTES];
        source.rewind()?;
        source.read_exact(&mut header)?;
        if !header[SIGNATURE_OFFSET..].starts_with(SIGNATURE) {
            let cause = "it lacks the signature `PSVDSC_V2.00` of a Gothic archive";
            return Err(damage(SIGNATURE_OFFSET as u64, cause));
        }
        Ok(Self {
            record_count: word_at(&header, RECORD_COUNT_OFFSET),
            records_offset: match word_at(&header, RECORDS_OFFSET) {
                0 => HEADER_BYTES as u64,
                offset => offset.into(),
            },
            is_compressed: word_at(&header, COMPRESSION_OFFSET) == COMPRESSED,
        })
    }
}

/// Reads the catalog of an archive of `length` bytes.
pub(super) fn read(
    source: &mut (impl Read + Seek),
    length: u64,
    header: &Header,
    limits: LoadLimits,
) -> io::Result<Catalog> {
    let catalog = Catalog::new(limits);
    let count = u64::from(header.record_count);
    catalog.check_count(count, RECORD_COUNT_OFFSET as u64)?;
    if header.records_offset + count * RECORD_BYTES as u64 > length {
        return Err(damage(header.records_offset, "the archive ends inside its catalog"));
    }
    let mut records = vec![[0; RECORD_BYTES]; header.record_count as usize];
    source.seek(SeekFrom::Start(header.records_offset))?;
    source.read_exact(records.as_flattened_mut())?;

    let mut walk = Walk {
        records: &records,
        records_offset: header.records_offset,
        // ZenKit writes an empty folder with the index of the next folder's records, so a record can
        // be reached more than once.
        visits_left: 4 * count,
        bytes_left: length.saturating_mul(MAX_EXPANSION),
        catalog,
    };
    walk.folder(0, b"", 0)?;
    Ok(walk.catalog)
}

/// A walk through the tree of records.
struct Walk<'a> {
    records: &'a [[u8; RECORD_BYTES]],
    records_offset: u64,
    /// The number of records that may still be visited before the folders are taken to form a loop.
    visits_left: u64,
    /// The number of bytes that the remaining files may have together.
    bytes_left: u64,
    catalog: Catalog,
}

impl Walk<'_> {
    /// Adds the files of the folder whose records start at `first`. A `path` that is not empty ends in a slash. `depth`
    /// is the folder's nesting level, which is 0 for the root.
    fn folder(&mut self, first: usize, path: &[u8], depth: u32) -> io::Result<()> {
        for index in first..self.records.len() {
            let record = &self.records[index];
            let at = self.records_offset + (index * RECORD_BYTES) as u64;
            if self.visits_left == 0 {
                return Err(damage(at, "folders contain themselves or each other"));
            }
            self.visits_left -= 1;

            let mut name = [path, name_in(record)].concat();
            self.catalog.count_name(name.len(), at)?;
            let [offset, size, flags] = [0, 4, 8].map(|field| word_at(record, NAME_BYTES + field));
            if flags & IS_FOLDER != 0 {
                self.catalog.check_depth(depth + 1, at)?;
                name.push(b'/');
                self.folder(offset as usize, &name, depth + 1)?;
            } else {
                self.file(Entry { name, offset, size }, at)?;
            }
            if flags & IS_LAST != 0 {
                break;
            }
        }
        Ok(())
    }

    /// Adds a file to the catalog, and counts its size against `bytes_left`. `at` is the offset of its record, for
    /// errors.
    fn file(&mut self, entry: Entry, at: u64) -> io::Result<()> {
        // A file that is over the limit is never read, so it is no work.
        if self.catalog.check_size(entry.size.into()).is_ok() {
            let Some(left) = self.bytes_left.checked_sub(entry.size.into()) else {
                let cause = format!("its files are over {MAX_EXPANSION} times as large as it is");
                return Err(damage(at, cause));
            };
            self.bytes_left = left;
        }
        self.catalog.add(entry);
        Ok(())
    }
}

/// Returns a record's name, without its padding.
fn name_in(record: &[u8; RECORD_BYTES]) -> &[u8] {
    let padded = &record[..NAME_BYTES];
    let end = memchr::memchr(0, padded).unwrap_or(NAME_BYTES);
    padded[..end].trim_ascii_end()
}

/// Returns the little-endian number at an offset that is a multiple of four.
pub(super) fn word_at(bytes: &[u8], offset: usize) -> u32 {
    u32::from_le_bytes(bytes.as_chunks().0[offset / 4])
}
