//! Reads little-endian fields from a file that cannot be trusted.

use std::ops::Range;

/// The largest script file that is loaded. The largest known games are a few times smaller.
pub const MAX_FILE_BYTES: usize = 64 << 20;

/// Why a file cannot be loaded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at offset {offset}: {cause}")]
pub struct LoadError {
    offset: usize,
    cause: String,
}

impl LoadError {
    #[doc(hidden)]
    pub fn new(offset: usize, cause: impl Into<String>) -> Self {
        Self { offset, cause: cause.into() }
    }

    /// Where in the file the trouble is.
    #[inline]
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// What it is, in words.
    pub fn cause(&self) -> &str {
        &self.cause
    }
}

/// A cursor over a file. Each method takes the name of what it reads, for its error.
#[derive(Clone, Debug)]
pub struct Reader<'a> {
    file: &'a [u8],
    offset: usize,
    /// What ends where `file` does, for messages.
    whole: &'static str,
}

impl<'a> Reader<'a> {
    /// Starts at the beginning of a file, unless it is empty or too large.
    pub fn new(file: &'a [u8]) -> Result<Self, LoadError> {
        match file.len() {
            0 => Err(LoadError::new(0, "the file is empty")),
            1..=MAX_FILE_BYTES => Ok(Self { file, offset: 0, whole: "the file" }),
            _ => Err(LoadError::new(
                MAX_FILE_BYTES,
                format!("the file is over the limit of {} MiB", MAX_FILE_BYTES >> 20),
            )),
        }
    }

    /// Reads only a part of a file, which messages call `whole`. Offsets still count from the file's
    /// start.
    pub fn part(file: &'a [u8], part: Range<usize>, whole: &'static str) -> Self {
        Self { file: &file[..part.end], offset: part.start, whole }
    }

    /// The offset of the next byte.
    #[inline]
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The bytes that have not been read.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        &self.file[self.offset..]
    }

    /// The bytes read since `offset`.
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

    /// Reads up to a `terminator`, which is dropped.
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

    /// Reads two bytes.
    #[inline]
    pub fn u16(&mut self, what: &str) -> Result<u16, LoadError> {
        self.array(what).map(u16::from_le_bytes)
    }

    /// Reads four bytes.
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

    #[cold]
    fn truncated(&self, what: &str) -> LoadError {
        LoadError::new(self.offset, format!("{} ends inside {what}", self.whole))
    }
}
