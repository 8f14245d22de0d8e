//! A stub for systems on which no unwind tables are registered.
#![expect(unsafe_code, reason = "matches the signature of the other systems")]

use std::io;
use std::ops::Range;

/// An unwind table that registers nothing.
#[derive(Debug)]
pub(crate) struct UnwindTable;

impl UnwindTable {
    /// Returns an empty table.
    ///
    /// # Safety
    /// It has no condition on this system.
    pub(crate) unsafe fn register(
        _: *const u8,
        _size: usize,
        _functions: usize,
    ) -> io::Result<Self> {
        Ok(Self)
    }

    /// Does nothing, since this system has no unwind tables.
    pub(crate) fn add_function(&mut self, _offset: usize, _code: &[u8]) {}

    /// Does nothing, since this system has no unwind tables.
    pub(crate) fn add_windows_functions(&mut self, _functions: &[Range<u32>]) {}
}
