//! Functions side by side, though no page is ever writable and executable at once.
//!
//! With a page each, the starts of all functions fight for the same few lines of the processor's
//! caches. So a chunk is copied, the function is added to the copy, and that takes the chunk's place
//! in one step. Threads that run the older functions meanwhile find the same bytes.

use std::io;

use memmap2::{Mmap, MmapMut};

use super::ALIGNMENT;

const CHUNK: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Packed {
    chunks: Vec<Mmap>,
    /// The bytes in use of the last.
    used: usize,
}

impl Packed {
    pub(super) fn add(&mut self, code: &[u8]) -> io::Result<*const u8> {
        if self.chunks.last().is_none_or(|chunk| self.used + code.len() > chunk.len()) {
            self.chunks.push(MmapMut::map_anon(code.len().max(CHUNK))?.make_exec()?);
            self.used = 0;
        }
        let (chunk, start) = (&self.chunks[self.chunks.len() - 1], self.used);
        let mut copy = MmapMut::map_anon(start + code.len())?;
        copy[..start].copy_from_slice(&chunk[..start]);
        copy[start..].copy_from_slice(code);
        let copy = copy.make_exec()?;

        let (from, to) = (copy.as_ptr().cast_mut().cast(), chunk.as_ptr().cast_mut());
        // SAFETY: both mappings are ours, and the copy is no longer than the chunk. It differs only
        // where nothing has been handed out.
        let moved = unsafe {
            libc::mremap(
                from,
                copy.len(),
                copy.len(),
                libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED,
                to,
            )
        };
        if moved == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        self.used = copy.len().next_multiple_of(ALIGNMENT as usize);
        // Its pages are now the chunk's.
        std::mem::forget(copy);
        Ok(chunk[start..].as_ptr())
    }
}
