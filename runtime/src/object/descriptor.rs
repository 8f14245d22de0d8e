//! The bytes of an object file's one exported symbol. Numbers are 64 bits, little-endian.
//!
//! | at | holds |
//! |--:|---|
//! | 0 | `MAGIC` |
//! | 16 | the length of the file |
//! | 24 | a checksum of all the file's other bytes |
//! | 56 | the stamp of the runtime; everything after it may change with that |
//! | 72 | the offset and the length of the text section in the file |
//! | 88 | the number of bodies, and the length of the manifest |
//! | 104 | the address of each body, which only a linker fills in, and then the manifest |

use std::ops::Range;

use super::{Manifest, ObjectError};

const MAGIC: [u8; 16] = *b"\x7fscriptlift aot\n";
const FILE_LENGTH: usize = 16;
const CHECKSUM: Range<usize> = 24..56;
const STAMP: Range<usize> = 56..72;
const TEXT: usize = 72;
const COUNTS: usize = 88;
/// Where the addresses start.
pub const HEADER_BYTES: usize = 104;
/// The size of each.
pub const ADDRESS_BYTES: usize = 8;

const SOURCE_STAMP: &str = env!("SOURCE_STAMP");

/// A header that has this runtime's stamp.
pub(super) struct Header<'a>(&'a [u8; HEADER_BYTES]);

/// A descriptor with no addresses, which has not been [sealed](seal).
pub fn new(manifest: &Manifest) -> Vec<u8> {
    let encoded = postcard::to_allocvec(manifest).expect("plain data can be encoded");
    let mut descriptor = vec![0; HEADER_BYTES + manifest.bodies.len() * ADDRESS_BYTES];
    descriptor[..MAGIC.len()].copy_from_slice(&MAGIC);
    descriptor[STAMP].copy_from_slice(SOURCE_STAMP.as_bytes());
    write(&mut descriptor, COUNTS, &[manifest.bodies.len(), encoded.len()]);
    descriptor.extend(encoded);
    descriptor
}

/// Completes the header in a finished file, in which nothing that a script has chosen precedes it.
pub fn seal(file: &mut [u8], text: Range<usize>) {
    let (start, length) = (find(file).expect("the file has a descriptor"), file.len());
    write(&mut file[start..], FILE_LENGTH, &[length]);
    write(&mut file[start..], TEXT, &[text.start, text.len()]);
    let sum = checksum(file, start);
    file[start..][CHECKSUM].copy_from_slice(sum.as_bytes());
}

/// Whether a file has a descriptor, from any build and in any state.
pub fn is_in(file: &[u8]) -> bool {
    find(file).is_some()
}

fn write(bytes: &mut [u8], at: usize, numbers: &[usize]) {
    let places = bytes[at..].as_chunks_mut().0.iter_mut();
    places.zip(numbers).for_each(|(place, &number)| *place = (number as u64).to_le_bytes());
}

fn read(header: &[u8; HEADER_BYTES], at: usize) -> u64 {
    u64::from_le_bytes(header.as_chunks().0[at / 8])
}

fn find(file: &[u8]) -> Option<usize> {
    memchr::memmem::find(file, &MAGIC)
}

fn checksum(file: &[u8], start: usize) -> blake3::Hash {
    blake3::Hasher::new()
        .update(&file[..start + CHECKSUM.start])
        .update(&file[start + CHECKSUM.end..])
        .finalize()
}

impl<'a> Header<'a> {
    pub(super) fn new(bytes: &'a [u8; HEADER_BYTES]) -> Result<Self, ObjectError> {
        match (bytes.starts_with(&MAGIC), bytes[STAMP] == *SOURCE_STAMP.as_bytes()) {
            (false, _) => Err(ObjectError::Foreign),
            (_, false) => Err(ObjectError::Stale),
            _ => Ok(Self(bytes)),
        }
    }

    /// The header of a file that is as it was written, and its offset.
    pub(super) fn in_file(file: &'a [u8]) -> Result<(Self, usize), ObjectError> {
        let start = find(file).ok_or(ObjectError::Foreign)?;
        let bytes = file[start..].first_chunk().ok_or(ObjectError::Foreign)?;
        let (found, expected) = (file.len() as u64, read(bytes, FILE_LENGTH));
        if found != expected {
            return Err(ObjectError::Length { found, expected });
        } else if checksum(file, start) != bytes[CHECKSUM] {
            return Err(ObjectError::Altered);
        }
        Self::new(bytes).map(|header| (header, start))
    }

    /// In the file.
    pub(super) fn text(&self) -> Range<usize> {
        let start = read(self.0, TEXT) as usize;
        start..start.saturating_add(read(self.0, TEXT + 8) as usize)
    }

    /// In the descriptor, which it ends.
    pub(super) fn manifest(&self) -> Range<usize> {
        let start = (read(self.0, COUNTS) as usize)
            .saturating_mul(ADDRESS_BYTES)
            .saturating_add(HEADER_BYTES);
        start..start.saturating_add(read(self.0, COUNTS + 8) as usize)
    }
}

#[cfg(test)]
#[expect(unsafe_code, reason = "loads objects that have no code")]
mod tests {
    use super::*;
    use crate::object::{Image, Platform};

    fn load(manifest: &Manifest, edit: impl FnOnce(&mut [u8])) -> Result<(), String> {
        let mut file = new(manifest);
        edit(&mut file);
        seal(&mut file, 0..0);
        // SAFETY: there is no code.
        unsafe { Image::from_file(&file) }.map(drop).map_err(|error| error.to_string())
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
