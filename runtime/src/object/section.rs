//! A large part of an object file, which is checked for damage a chunk at a time as it is used.
#![expect(unsafe_code, reason = "reads memory that a mapping or a linker provides")]

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::ObjectError;
use crate::Fingerprint;

/// The bytes that one checksum covers. Checking them takes about as long as the page faults of reading them.
const CHUNK_BYTES: usize = 32 << 10;

/// Returns the checksum of each chunk of a section.
pub fn checksums(section: &[u8]) -> Vec<Fingerprint> {
    section.chunks(CHUNK_BYTES).map(Fingerprint::of).collect()
}

/// The bytes of one section in memory, with optional checksums that are verified when a chunk is first read.
#[derive(Debug)]
pub(super) struct Section {
    address: usize,
    length: usize,
    /// For each chunk, its checksum and whether that has been verified. It is empty if the bytes are trusted.
    chunks: Box<[(Fingerprint, AtomicBool)]>,
}

impl Section {
    /// Wraps the `length` bytes that are mapped at `address`. They are trusted, so no checksum is verified.
    ///
    /// # Safety
    /// The bytes must stay mapped and unchanged for as long as the section lives.
    pub(super) unsafe fn new(address: usize, length: usize) -> Self {
        Self { address, length, chunks: Box::default() }
    }

    pub(super) fn start(&self) -> *const u8 {
        std::ptr::with_exposed_provenance(self.address)
    }

    pub(super) fn length(&self) -> usize {
        self.length
    }

    /// Makes later reads verify the bytes against these [`checksums`].
    pub(super) fn check_against(&mut self, checksums: &[Fingerprint]) {
        self.chunks = checksums.iter().map(|&sum| (sum, AtomicBool::new(false))).collect();
    }

    /// Returns some of the bytes, unless a chunk that they lie in is damaged.
    pub(super) fn get(&self, range: Range<usize>) -> Result<&[u8], ObjectError> {
        // SAFETY: whoever made the section vouches for its bytes.
        let all: &[u8] = unsafe { std::slice::from_raw_parts(self.start(), self.length) };
        let chunks = all.chunks(CHUNK_BYTES).zip(&self.chunks);
        let touched = chunks.take(range.end.div_ceil(CHUNK_BYTES)).skip(range.start / CHUNK_BYTES);
        for (bytes, (checksum, is_intact)) in touched {
            if !is_intact.load(Relaxed) && Fingerprint::of(bytes) != *checksum {
                return Err(ObjectError::Altered);
            }
            is_intact.store(true, Relaxed);
        }
        all.get(range).ok_or(ObjectError::Altered)
    }
}
