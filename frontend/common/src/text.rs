//! Text that crosses between a script and a host function without being allocated.

use std::ops::{Deref, DerefMut};

/// A host function's parameter for a string that it only reads. The `text` method of the VM's `Call` returns the bytes,
/// without copying them.
///
/// It must not be kept past the call that it was given to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextArgument(#[doc(hidden)] pub usize);

/// A string that a host function builds as its result. The `text_buffer` method of the VM's `Call` returns an empty
/// one, whose memory the machine takes back and uses again.
#[derive(Debug, Default)]
pub struct TextBuffer(Vec<u8>);

impl TextBuffer {
    /// Takes the memory out of `spare`, and returns it without its contents.
    #[doc(hidden)]
    #[inline]
    pub fn reuse(spare: &mut Self) -> Self {
        let mut buffer = std::mem::take(spare);
        buffer.clear();
        buffer
    }
}

impl Deref for TextBuffer {
    type Target = Vec<u8>;

    #[inline]
    fn deref(&self) -> &Vec<u8> {
        &self.0
    }
}

impl DerefMut for TextBuffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut Vec<u8> {
        &mut self.0
    }
}
