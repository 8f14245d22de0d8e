//! The bytes of an object file's one exported symbol. Numbers are 64 bits, little-endian.
//!
//! | at | holds |
//! |--:|---|
//! | 0 | `MAGIC` |
//! | 16 | the length of the file |
//! | 24 | a checksum of all the file's other bytes |
//! | 56 | the stamp of the runtime; everything after it may change with that |
//! | 72 | a checksum of the next four numbers and the manifest |
//! | 104 | the offset and the length of the text section in the file |
//! | 120 | the lengths of the manifest and of the records |
//! | 136 | the address of the text section, which only a linker fills in |
//! | 144 | the manifest, and then the records |

use std::ops::Range;

use super::{Manifest, ObjectError};

const MAGIC: [u8; 16] = *b"\x7fscriptlift aot\n";
const FILE_LENGTH: usize = 16;
const FILE_CHECKSUM: Range<usize> = 24..56;
const STAMP: Range<usize> = 56..72;
const MANIFEST_CHECKSUM: Range<usize> = 72..104;
const TEXT: usize = 104;
const LENGTHS: usize = 120;
/// The offset in the descriptor at which a linker stores the address of the text section.
pub const TEXT_ADDRESS: usize = 136;
pub(super) const HEADER_BYTES: usize = 144;

/// A hash of this crate's sources, by which an object file from another build is recognised.
pub const SOURCE_STAMP: &str = env!("SOURCE_STAMP");

/// The header of an object file's descriptor, which has been checked to come from a build of the same runtime sources.
pub(super) struct Header<'a>(&'a [u8; HEADER_BYTES]);

/// Builds a *descriptor*, the data that an object file exports: a header, the manifest, and the functions' encoded
/// `records`. It has no text address yet, and must still be [sealed](seal).
pub fn new(manifest: &Manifest, records: &[u8]) -> Vec<u8> {
    let encoded = postcard::to_allocvec(manifest).expect("plain data can be encoded");
    let mut descriptor = vec![0; HEADER_BYTES];
    descriptor[..MAGIC.len()].copy_from_slice(&MAGIC);
    descriptor[STAMP].copy_from_slice(SOURCE_STAMP.as_bytes());
    write(&mut descriptor, LENGTHS, &[encoded.len(), records.len()]);
    descriptor.extend(encoded);
    descriptor.extend(records);
    descriptor
}

/// Fills in the lengths and checksums of the header in a finished object file. `text` is the text section's range in
/// the file. The header is found by searching for its magic bytes, so no bytes that a script controls may precede it.
pub fn seal(file: &mut [u8], text: Range<usize>) {
    let start = find(file).expect("the file has a descriptor");
    let length = file.len();
    let descriptor = &mut file[start..];
    write(descriptor, FILE_LENGTH, &[length]);
    write(descriptor, TEXT, &[text.start, text.len()]);
    let sum = manifest_checksum(descriptor).expect("the descriptor is whole");
    descriptor[MANIFEST_CHECKSUM].copy_from_slice(sum.as_bytes());
    let sum = file_checksum(file, start);
    file[start..][FILE_CHECKSUM].copy_from_slice(sum.as_bytes());
}

/// Returns whether a file contains a descriptor, even a damaged one or one from another build.
pub fn is_in(file: &[u8]) -> bool {
    find(file).is_some()
}

/// Writes consecutive 64-bit numbers from the offset `at`.
fn write(bytes: &mut [u8], at: usize, numbers: &[usize]) {
    let places = bytes[at..].as_chunks_mut().0.iter_mut();
    for (place, &number) in places.zip(numbers) {
        *place = (number as u64).to_le_bytes();
    }
}

/// Returns the 64-bit number at byte offset `at` in a header. The offset must be a multiple of 8.
fn read(header: &[u8; HEADER_BYTES], at: usize) -> usize {
    u64::from_le_bytes(header.as_chunks().0[at / 8]) as usize
}

/// Returns the offset of the descriptor in a file. Returns `None` if the file does not contain the descriptor's magic
/// number.
fn find(file: &[u8]) -> Option<usize> {
    memchr::memmem::find(file, &MAGIC)
}

/// Hashes all of a file except the field for this checksum. `start` is the descriptor's offset.
fn file_checksum(file: &[u8], start: usize) -> blake3::Hash {
    blake3::Hasher::new()
        .update(&file[..start + FILE_CHECKSUM.start])
        .update(&file[start + FILE_CHECKSUM.end..])
        .finalize()
}

/// Hashes the manifest and the header's four offsets and lengths. Returns `None` if the descriptor is truncated.
fn manifest_checksum(descriptor: &[u8]) -> Option<blake3::Hash> {
    let manifest = descriptor.get(Header(descriptor.first_chunk()?).manifest())?;
    Some(blake3::Hasher::new().update(&descriptor[TEXT..TEXT_ADDRESS]).update(manifest).finalize())
}

impl<'a> Header<'a> {
    /// Wraps the bytes of a header. Fails if they lack the magic bytes, or come from a build of other runtime sources.
    /// No checksum is verified.
    pub(super) fn new(bytes: &'a [u8; HEADER_BYTES]) -> Result<Self, ObjectError> {
        match (bytes.starts_with(&MAGIC), bytes[STAMP] == *SOURCE_STAMP.as_bytes()) {
            (false, _) => Err(ObjectError::Foreign),
            (_, false) => Err(ObjectError::Stale),
            _ => Ok(Self(bytes)),
        }
    }

    /// Finds the header in a file, and returns it with its offset. The header and the manifest are verified, and so is
    /// the rest of the file if `checks_all` is true.
    pub(super) fn in_file(file: &'a [u8], checks_all: bool) -> Result<(Self, usize), ObjectError> {
        let start = find(file).ok_or(ObjectError::Foreign)?;
        let bytes = file[start..].first_chunk().ok_or(ObjectError::Foreign)?;
        let found = file.len() as u64;
        let expected = read(bytes, FILE_LENGTH) as u64;
        if found != expected {
            return Err(ObjectError::Length { found, expected });
        }
        // The checksum of the whole file is the only one that every version has.
        let header = Self::new(bytes);
        let is_intact = if checks_all || header.is_err() {
            file_checksum(file, start) == bytes[FILE_CHECKSUM]
        } else {
            manifest_checksum(&file[start..]).is_some_and(|sum| sum == bytes[MANIFEST_CHECKSUM])
        };
        if is_intact { Ok((header?, start)) } else { Err(ObjectError::Altered) }
    }

    /// Returns the byte range of the text section in the file.
    pub(super) fn text(&self) -> Range<usize> {
        let start = read(self.0, TEXT);
        start..start.saturating_add(read(self.0, TEXT + 8))
    }

    /// Returns the address at which a linker has placed the text section.
    pub(super) fn text_address(&self) -> usize {
        read(self.0, TEXT_ADDRESS)
    }

    /// Returns the byte range of the manifest in the descriptor.
    pub(super) fn manifest(&self) -> Range<usize> {
        HEADER_BYTES..HEADER_BYTES.saturating_add(read(self.0, LENGTHS))
    }

    /// Returns the byte range of the records, which are the last part of the descriptor.
    pub(super) fn records(&self) -> Range<usize> {
        let start = self.manifest().end;
        start..start.saturating_add(read(self.0, LENGTHS + 8))
    }
}

#[cfg(test)]
#[expect(unsafe_code, reason = "loads objects that have no code")]
mod tests {
    use super::*;
    use crate::object::{Image, Platform};

    fn load(manifest: &Manifest, edit: impl FnOnce(&mut [u8])) -> Result<(), String> {
        let mut file = new(manifest, &[]);
        edit(&mut file);
        seal(&mut file, 0..0);
        // SAFETY: there is no code.
        unsafe { Image::from_bytes(&file) }.map(drop).map_err(|error| error.to_string())
    }

    #[test]
    fn an_object_for_another_runtime_or_processor_is_refused() {
        let mut manifest = Manifest { platform: Platform::here(), ..Manifest::default() };
        assert_eq!(load(&manifest, |_| {}), Ok(()));
        assert!(
            load(&manifest, |file| file[STAMP.start] ^= 1).unwrap_err().contains("another version")
        );
        manifest.features.push("warp_drive".into());
        assert!(load(&manifest, |_| {}).unwrap_err().contains("a processor with warp_drive"));
    }
}
