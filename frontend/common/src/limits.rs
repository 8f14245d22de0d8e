//! The limits that a host sets on what it loads.

use crate::{Frontend, LoadError};

/// The largest script file that any limit admits. It keeps every offset into a program's tables
/// within 31 bits.
pub const MAX_FILE_BYTES: usize = 256 << 20;

/// Limits on the files and archives that are loaded. A file that exceeds one is refused, with an error that names the
/// limit.
///
/// Take the defaults, and change the fields you care about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoadLimits {
    /// The largest size of a script file, in bytes. Values above 256 MiB act as 256 MiB.
    pub file_bytes: usize,
    /// The most functions in one file.
    pub functions: u32,
    /// The most instructions in a GSC or Pathologic file, and the most constants in a PxdScript file. Each can take a
    /// byte or two in the file, but a hundred in memory.
    pub items: u32,
    /// The deepest nesting of folders in an archive.
    pub archive_depth: u32,
    /// The most files and folders in an archive.
    pub archive_entries: u32,
}

impl Default for LoadLimits {
    fn default() -> Self {
        Self {
            file_bytes: 64 << 20,
            functions: 1 << 20,
            items: 1 << 20,
            archive_depth: 32,
            archive_entries: 1 << 18,
        }
    }
}

impl LoadLimits {
    /// Returns the effective limit on a file's size, in bytes.
    #[doc(hidden)]
    pub fn file_limit(&self) -> usize {
        self.file_bytes.min(MAX_FILE_BYTES)
    }

    /// Fails if a file of this size is over the limit.
    #[doc(hidden)]
    pub fn check_size(&self, bytes: u64) -> Result<(), LoadError> {
        let most = self.file_limit();
        if bytes <= most as u64 {
            return Ok(());
        }
        let (count, unit) =
            if most.is_multiple_of(1 << 20) { (most >> 20, "MiB") } else { (most, "bytes") };
        Err(LoadError::new(most, format!("the file is over the limit of {count} {unit}")))
    }

    /// Returns the program unchanged, or an error if its file defines too many functions.
    #[doc(hidden)]
    pub fn admit<P: Frontend>(&self, program: P) -> Result<P, LoadError> {
        self.check_functions(program.own_functions() as usize).map(|()| program)
    }

    /// Fails if a file that defines this many functions is over the limit.
    #[doc(hidden)]
    pub fn check_functions(&self, functions: usize) -> Result<(), LoadError> {
        let most = self.functions as usize;
        let cause = || format!("its {functions} functions are over the limit of {most}");
        if functions <= most { Ok(()) } else { Err(LoadError::new(0, cause())) }
    }
}
