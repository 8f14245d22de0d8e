//! Reads little-endian fields from a file that cannot be trusted.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;

use crate::LoadLimits;

/// The reason why a file cannot be loaded, with the offset of the problem.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at offset {offset}: {cause}")]
pub struct LoadError {
    offset: usize,
    cause: String,
}

impl LoadError {
    /// Creates an error for a problem at a byte offset in the file.
    #[doc(hidden)]
    pub fn new(offset: usize, cause: impl Into<String>) -> Self {
        Self { offset, cause: cause.into() }
    }

    /// Returns the byte offset in the file at which the problem was found.
    #[inline]
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Returns a description of the problem, without the offset.
    pub fn cause(&self) -> &str {
        &self.cause
    }
}

/// Returns whether a file starts like text, in any code page or in UTF-16.
pub fn is_text(file: &[u8]) -> bool {
    let is_legible = |byte: &u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
    let is_utf16 = file.starts_with(b"\xff\xfe") || file.starts_with(b"\xfe\xff");
    !file.is_empty() && (is_utf16 || file.iter().take(4096).all(is_legible))
}

/// Appends from `file` to `bytes` until the file ends or `bytes` has the length `most`. It reserves no more memory than
/// that takes.
pub fn fill(file: &File, bytes: &mut Vec<u8>, most: usize) -> io::Result<()> {
    let expected = file.metadata()?.len().min(most as u64) as usize;
    bytes.try_reserve_exact(expected.saturating_sub(bytes.len()))?;
    file.take((most - bytes.len()) as u64).read_to_end(bytes).map(drop)
}

/// A cursor over a file. Each method takes the name of what it reads, for its error.
#[derive(Clone, Debug)]
pub struct Reader<'a> {
    file: &'a [u8],
    offset: usize,
    /// What error messages call the data that is being read, such as "the file".
    whole: &'static str,
}

impl<'a> Reader<'a> {
    /// Creates a reader at the beginning of a file. Fails if the file is empty or too large.
    pub fn new(file: &'a [u8], limits: LoadLimits) -> Result<Self, LoadError> {
        if file.is_empty() {
            return Err(LoadError::new(0, "the file is empty"));
        }
        limits.check_size(file.len() as u64)?;
        Ok(Self { file, offset: 0, whole: "the file" })
    }

    /// Creates a reader for one part of a file, which error messages call `whole`. Offsets still count from the file's
    /// start.
    pub fn part(file: &'a [u8], part: Range<usize>, whole: &'static str) -> Self {
        Self { file: &file[..part.end], offset: part.start, whole }
    }

    /// Returns the offset of the next byte.
    #[inline]
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Returns the bytes that have not been read.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        &self.file[self.offset..]
    }

    /// Returns the bytes that have been read since `offset`.
    #[inline]
    pub fn since(&self, offset: usize) -> &'a [u8] {
        &self.file[offset..self.offset]
    }

    /// Reads `count` bytes.
    #[inline]
    pub fn bytes(&mut self, count: usize, what: &str) -> Result<&'a [u8], LoadError> {
        let bytes = self.rest().get(..count).ok_or_else(|| self.truncated(what))?;
        self.offset += count;
        Ok(bytes)
    }

    /// Reads through the next `terminator`, and returns the bytes before it.
    #[inline]
    pub fn until(&mut self, terminator: u8, what: &str) -> Result<&'a [u8], LoadError> {
        let rest = self.rest();
        let len = memchr::memchr(terminator, rest).ok_or_else(|| self.truncated(what))?;
        self.offset += len + 1;
        Ok(&rest[..len])
    }

    /// Reads a byte.
    #[inline]
    pub fn u8(&mut self, what: &str) -> Result<u8, LoadError> {
        self.array(what).map(u8::from_le_bytes)
    }

    /// Reads a little-endian `u16`.
    #[inline]
    pub fn u16(&mut self, what: &str) -> Result<u16, LoadError> {
        self.array(what).map(u16::from_le_bytes)
    }

    /// Reads a little-endian `u32`.
    #[inline]
    pub fn u32(&mut self, what: &str) -> Result<u32, LoadError> {
        self.array(what).map(u32::from_le_bytes)
    }

    /// Reads a `u32` count of things that take at least `size` bytes each, and checks that the
    /// rest of the file could hold them. So the count is safe to allocate for.
    pub fn count(&mut self, size: usize, things: &str) -> Result<usize, LoadError> {
        let offset = self.offset;
        let count = self.u32(&format!("the number of {things}"))? as usize;
        match self.rest().len() {
            left if count <= left / size => Ok(count),
            left => Err(LoadError::new(
                offset,
                format!("{count} {things} cannot fit in the {left} bytes that are left"),
            )),
        }
    }

    /// Reads a count as [`count`](Self::count) does, and also fails if it is over `limit`.
    pub fn count_up_to(
        &mut self,
        limit: usize,
        size: usize,
        things: &str,
    ) -> Result<usize, LoadError> {
        let offset = self.offset;
        let count = self.count(size, things)?;
        if count > limit {
            return Err(LoadError::new(
                offset,
                format!("{count} {things} are over the limit of {limit}"),
            ));
        }
        Ok(count)
    }

    /// Reads a count and that many things, each of at least `size` bytes.
    pub fn table<T>(
        &mut self,
        size: usize,
        things: &str,
        mut read: impl FnMut(&mut Self) -> Result<T, LoadError>,
    ) -> Result<Vec<T>, LoadError> {
        (0..self.count(size, things)?).map(|_| read(self)).collect()
    }

    /// Reads `N` little-endian `u32`s.
    #[inline]
    pub fn words<const N: usize>(&mut self, what: &str) -> Result<[u32; N], LoadError> {
        let (words, _) = self.bytes(N * 4, what)?.as_chunks();
        Ok(std::array::from_fn(|index| u32::from_le_bytes(words[index])))
    }

    /// Reads `N` bytes.
    #[inline]
    pub fn array<const N: usize>(&mut self, what: &str) -> Result<[u8; N], LoadError> {
        let array = *self.rest().first_chunk().ok_or_else(|| self.truncated(what))?;
        self.offset += N;
        Ok(array)
    }

    /// Returns the error for data that ends in the middle of the field `what`, which starts at the current offset.
    #[cold]
    fn truncated(&self, what: &str) -> LoadError {
        LoadError::new(self.offset, format!("{} ends inside {what}", self.whole))
    }
}
