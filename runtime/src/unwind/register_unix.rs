//! Registers generated code with the unwinder of a Unix system: GCC's libgcc, or LLVM's libunwind. On Linux it
//! tells gdb too.
#![expect(unsafe_code, reason = "calls the unwinder")]

use std::io;
use std::ops::Range;

use super::{EhFrame, Processor, eh_frame};

// libunwind takes one FDE. libgcc takes all the entries from that address up to a terminator.
unsafe extern "C" {
    /// Makes the unwinder use the frame description entry (FDE) at this address.
    fn __register_frame(entry: *const u8);
    /// Undoes `__register_frame` for the same address.
    fn __deregister_frame(entry: *const u8);
}

/// The registration of one range of generated code with the unwinder. Dropping it deregisters the code.
#[derive(Debug)]
pub(crate) struct UnwindTable {
    section: EhFrame,
    #[cfg(target_os = "linux")]
    _debugger: super::gdb::Registration,
}

impl UnwindTable {
    /// Registers the `size` bytes from `start`, which will hold at most `_functions` functions.
    ///
    /// # Safety
    /// The range must hold only generated functions, and must stay mapped for as long as the table lives.
    pub(crate) unsafe fn register(
        start: *const u8,
        size: usize,
        _functions: usize,
    ) -> io::Result<Self> {
        let processor =
            if cfg!(target_arch = "x86_64") { Processor::X86_64 } else { Processor::Aarch64 };
        let size = u32::try_from(size).map_err(io::Error::other)?;
        let mut section = eh_frame(processor, Some(start.addr() as u64), size);
        section.bytes.extend(0_u32.to_le_bytes());
        // SAFETY: the entry is valid and terminated, and its bytes stay where they are until it is deregistered.
        unsafe { __register_frame(section.bytes[section.entry..].as_ptr()) };
        Ok(Self {
            #[cfg(target_os = "linux")]
            _debugger: super::gdb::Registration::new(
                start.addr() as u64,
                size.into(),
                &section.bytes,
            ),
            section,
        })
    }

    /// Does nothing, since the table covers the whole range.
    pub(crate) fn add_function(&mut self, _offset: usize, _code: &[u8]) {}

    /// Does nothing, since the table covers the whole range.
    pub(crate) fn add_windows_functions(&mut self, _functions: &[Range<u32>]) {}
}

impl Drop for UnwindTable {
    fn drop(&mut self) {
        // SAFETY: this address has been registered.
        unsafe { __deregister_frame(self.section.bytes[self.section.entry..].as_ptr()) };
    }
}
