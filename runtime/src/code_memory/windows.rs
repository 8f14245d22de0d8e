//! Executable memory on Windows.
//!
//! A region is two *views* of the same pages, at different addresses: one is executable, and the other writable.

use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};

use windows_sys::Win32::Foundation::INVALID_HANDLE_VALUE;
use windows_sys::Win32::System::Diagnostics::Debug::FlushInstructionCache;
use windows_sys::Win32::System::Memory::{
    CreateFileMappingW, FILE_MAP, FILE_MAP_EXECUTE, FILE_MAP_READ, FILE_MAP_WRITE,
    MEMORY_MAPPED_VIEW_ADDRESS, MapViewOfFile, PAGE_EXECUTE_READWRITE, UnmapViewOfFile,
};
use windows_sys::Win32::System::Threading::{FlushProcessWriteBuffers, GetCurrentProcess};

/// A range of executable addresses.
#[derive(Debug)]
pub(crate) struct Region {
    executable: View,
    /// The writable view, while the region is open.
    writable: Option<View>,
    size: usize,
}

/// The address of a view, which is unmapped when this is dropped.
#[derive(Debug)]
struct View(usize);

impl Region {
    /// Creates a sealed region that holds `code`, and cannot be written again.
    pub(crate) fn sealed(code: &[u8]) -> io::Result<Self> {
        let mut region = Self::open(code.len().max(1), false)?;
        region.write(0, code);
        region.seal();
        Ok(region)
    }

    /// Makes an empty region that can be [written](Self::write).
    pub(super) fn open(size: usize, _is_for_perf: bool) -> io::Result<Self> {
        let (high, low) = ((size as u64 >> 32) as u32, size as u32);
        // SAFETY: the pointers may be null. Without a file, the pages are the paging file's. The protection is only
        // the most that a view may have.
        let pages = unsafe {
            let (attributes, name) = (std::ptr::null(), std::ptr::null());
            let protection = PAGE_EXECUTE_READWRITE;
            CreateFileMappingW(INVALID_HANDLE_VALUE, attributes, protection, high, low, name)
        };
        if pages.is_null() {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the handle is new, and nothing else owns it. The views keep the pages after it is closed.
        let pages = unsafe { OwnedHandle::from_raw_handle(pages) };
        let executable = View::map(&pages, FILE_MAP_READ | FILE_MAP_EXECUTE)?;
        let writable = View::map(&pages, FILE_MAP_WRITE)?;
        Ok(Self { executable, writable: Some(writable), size })
    }

    pub(crate) fn start(&self) -> *const u8 {
        self.executable.pointer()
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    /// Returns whether more code may still be written to the region.
    pub(super) fn is_open(&self) -> bool {
        self.writable.is_some()
    }

    /// Copies code to `offset` in an open region. That range must not have held code before.
    pub(super) fn write(&mut self, offset: usize, code: &[u8]) {
        let writable = self.writable.as_mut().expect("the region is open");
        assert!(offset + code.len() <= self.size);
        // SAFETY: the range is within both views, and no reference to it exists.
        unsafe {
            writable.pointer().add(offset).copy_from_nonoverlapping(code.as_ptr(), code.len());
            FlushInstructionCache(GetCurrentProcess(), self.start().add(offset).cast(), code.len());
        }
        if cfg!(target_arch = "aarch64") {
            // SAFETY: the call has no preconditions. It interrupts the other threads, which then fetch anew.
            unsafe { FlushProcessWriteBuffers() };
        }
    }

    /// Unmaps the writable view, so that the region cannot be written again.
    pub(super) fn seal(&mut self) {
        self.writable = None;
    }
}

impl View {
    /// Maps all of the file mapping `pages` with the given access rights, at an address that the system chooses.
    fn map(pages: &OwnedHandle, access: FILE_MAP) -> io::Result<Self> {
        // SAFETY: the system chooses the address, so no other mapping is replaced.
        let address = unsafe { MapViewOfFile(pages.as_raw_handle(), access, 0, 0, 0) }.Value;
        if address.is_null() {
            return Err(io::Error::last_os_error());
        }
        Ok(Self(address.expose_provenance()))
    }

    fn pointer(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.0)
    }
}

impl Drop for View {
    fn drop(&mut self) {
        // SAFETY: the view is this one's own. A machine keeps alive the owner of any code that it can call.
        unsafe { UnmapViewOfFile(MEMORY_MAPPED_VIEW_ADDRESS { Value: self.pointer().cast() }) };
    }
}
