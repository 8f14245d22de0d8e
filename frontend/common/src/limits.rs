//! The limits that a host sets on what it loads.

use crate::{Frontend, LoadError};

/// The largest script file that any limit admits. The largest known games are a few times smaller.
pub const MAX_FILE_BYTES: usize = 64 << 20;

/// Limits on files and archives. What is past one is refused with an error that names it.
///
/// Take the defaults, and change the fields you care about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoadLimits {
    /// The size of a script file. Values above the default of 64 MiB act as that.
    pub file_bytes: usize,
    /// The functions in one file.
    pub functions: u32,
    /// How deep an archive's folders nest.
    pub archive_depth: u32,
    /// The files and folders in an archive.
    pub archive_entries: u32,
}

impl Default for LoadLimits {
    fn default() -> Self {
        Self {
            file_bytes: MAX_FILE_BYTES,
            functions: 1 << 20,
            archive_depth: 32,
            archive_entries: 1 << 18,
        }
    }
}

impl LoadLimits {
    /// Loads a file in some VM's own way, unless it is past these limits.
    pub fn load<P: Frontend>(
        &self,
        file: &[u8],
        load: impl FnOnce(&[u8]) -> Result<P, LoadError>,
    ) -> Result<P, LoadError> {
        self.check_size(file.len() as u64)?;
        let program = load(file)?;
        self.check_functions(program.own_functions()).map(|()| program)
    }

    #[doc(hidden)]
    pub fn check_size(&self, bytes: u64) -> Result<(), LoadError> {
        let most = self.file_bytes.min(MAX_FILE_BYTES);
        if bytes <= most as u64 {
            return Ok(());
        }
        let (count, unit) =
            if most.is_multiple_of(1 << 20) { (most >> 20, "MiB") } else { (most, "bytes") };
        Err(LoadError::new(most, format!("the file is over the limit of {count} {unit}")))
    }

    #[doc(hidden)]
    pub fn check_functions(&self, functions: u32) -> Result<(), LoadError> {
        let most = self.functions;
        let cause = || format!("its {functions} functions are over the limit of {most}");
        if functions <= most { Ok(()) } else { Err(LoadError::new(0, cause())) }
    }
}
