//! Registers generated code with Windows on x86-64, in a growable function table.
#![expect(unsafe_code, reason = "calls the system")]

use std::io;
use std::ops::Range;

use windows_sys::Win32::System::Diagnostics::Debug::{
    IMAGE_RUNTIME_FUNCTION_ENTRY, IMAGE_RUNTIME_FUNCTION_ENTRY_0, RtlAddGrowableFunctionTable,
    RtlDeleteGrowableFunctionTable, RtlGrowFunctionTable,
};

use super::windows_function_range;

/// The registration of one range of generated code with Windows. Dropping it deletes the system's table.
pub(crate) struct UnwindTable {
    /// The system's handle for the table.
    handle: usize,
    /// The functions, in order of address. The system reads them in place, so they never outgrow their capacity.
    entries: Vec<IMAGE_RUNTIME_FUNCTION_ENTRY>,
}

impl UnwindTable {
    /// Registers the `size` bytes from `start`, which will hold at most `functions` functions.
    ///
    /// # Safety
    /// The range must hold only generated functions, and must stay mapped for as long as the table lives.
    pub(crate) unsafe fn register(
        start: *const u8,
        size: usize,
        functions: usize,
    ) -> io::Result<Self> {
        let capacity = u32::try_from(functions.max(1)).map_err(io::Error::other)?;
        let entries = Vec::with_capacity(capacity as usize);
        let (mut handle, start) = (std::ptr::null_mut(), start.addr());
        // SAFETY: the entries have room for `capacity`, and stay where they are until the table is deleted.
        let status = unsafe {
            let (first, end) = (entries.as_ptr(), start + size);
            RtlAddGrowableFunctionTable(&mut handle, first, 0, capacity, start, end)
        };
        if status != 0 {
            return Err(io::Error::other(format!("Windows refuses an unwind table: {status:#x}")));
        }
        Ok(Self { handle: handle.expose_provenance(), entries })
    }

    /// Adds the function that has just been put at `offset`, after all the others.
    pub(crate) fn add_function(&mut self, offset: usize, code: &[u8]) {
        self.add_windows_functions(&[windows_function_range(offset, code)]);
    }

    /// Adds functions that lie after all the others, in order. Each is given by its [`windows_function_range`].
    pub(crate) fn add_windows_functions(&mut self, functions: &[Range<u32>]) {
        assert!(self.entries.len() + functions.len() <= self.entries.capacity());
        for function in functions {
            self.entries.push(IMAGE_RUNTIME_FUNCTION_ENTRY {
                BeginAddress: function.start,
                EndAddress: function.end,
                Anonymous: IMAGE_RUNTIME_FUNCTION_ENTRY_0 { UnwindInfoAddress: function.end },
            });
        }
        let handle = std::ptr::with_exposed_provenance_mut(self.handle);
        // SAFETY: so many entries have been written.
        unsafe { RtlGrowFunctionTable(handle, self.entries.len() as u32) };
    }
}

impl Drop for UnwindTable {
    fn drop(&mut self) {
        // SAFETY: the handle is this table's own.
        unsafe { RtlDeleteGrowableFunctionTable(std::ptr::with_exposed_provenance(self.handle)) };
    }
}

impl std::fmt::Debug for UnwindTable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("UnwindTable").field("functions", &self.entries.len()).finish()
    }
}
