//! A stub for systems that forbid generated code, such as iOS. There the calls that make memory executable can succeed,
//! but the process is killed when it runs that memory. So those calls are never made.

use std::io;

/// No region can be made on this system.
#[derive(Debug)]
pub(crate) enum Region {}

/// Returns the error with which every attempt to create a region fails on this system.
fn refusal() -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, "this system runs only code that has been linked")
}

impl Region {
    /// Always fails, since this system does not let a process run code that it has generated.
    pub(crate) fn sealed(_code: &[u8]) -> io::Result<Self> {
        Err(refusal())
    }

    /// Always fails, since this system does not let a process run code that it has generated.
    pub(super) fn open(_size: usize, _is_for_perf: bool) -> io::Result<Self> {
        Err(refusal())
    }

    pub(crate) fn start(&self) -> *const u8 {
        match *self {}
    }

    pub(super) fn size(&self) -> usize {
        match *self {}
    }

    pub(super) fn is_open(&self) -> bool {
        match *self {}
    }

    pub(super) fn write(&mut self, _offset: usize, _code: &[u8]) {
        match *self {}
    }

    pub(super) fn seal(&mut self) {
        match *self {}
    }
}
