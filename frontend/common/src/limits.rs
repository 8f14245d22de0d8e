//! The limits that a host sets on what it loads.

use crate::{Frontend, LoadError};

/// The largest script file that any limit admits. It keeps every offset into a program's tables
/// within 31 bits.
pub const MAX_FILE_BYTES: usize = 256 << 20;

/// Limits on files and archives. What is past one is refused with an error that names it.
///
/// Take the defaults, and change the fields you care about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoadLimits {
    /// The size of a script file. Values above 256 MiB act as 256 MiB.
    pub file_bytes: usize,
    /// The functions in one file.
    pub functions: u32,
    /// The instructions in a GSC or Pathologic file, and the constants in a PxdScript file. Each can take
    /// a byte or two there, and a hundred in memory.
    pub items: u32,
    /// How deep an archive's folders nest.
    pub archive_depth: u32,
    /// The files and folders in an archive.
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
    #[doc(hidden)]
    pub fn file_limit(&self) -> usize {
        self.file_bytes.min(MAX_FILE_BYTES)
    }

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

    /// Gives a program back, unless it has too many functions.
    #[doc(hidden)]
    pub fn admit<P: Frontend>(&self, program: P) -> Result<P, LoadError> {
        self.check_functions(program.own_functions() as usize).map(|()| program)
    }

    #[doc(hidden)]
    pub fn check_functions(&self, functions: usize) -> Result<(), LoadError> {
        let most = self.functions as usize;
        let cause = || format!("its {functions} functions are over the limit of {most}");
        if functions <= most { Ok(()) } else { Err(LoadError::new(0, cause())) }
    }
}
