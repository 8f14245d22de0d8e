//! Code that was compiled ahead of time.
//!
//! An object file exports one symbol, its *descriptor*: a [header](descriptor), a [`Manifest`], and a
//! [`Record`] for each function. The code has no relocations, so the file can be used without a
//! linker too: the header says where in it the code lies.

mod compressed;
pub mod descriptor;
mod image;
mod manifest;
mod platform;
mod private_file;
mod records;
mod section;
mod source;

pub use self::compressed::compress;
pub use self::image::Image;
pub use self::manifest::{Embedded, Manifest, PartCode, VmStamp};
pub use self::platform::Platform;
pub use self::private_file::{is_own, open_private};
pub use self::records::{Body, Record, RecordsWriter};
pub use self::section::checksums;
pub use self::source::{Precompiled, PrecompiledOptions};

/// Why an object file is refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ObjectError {
    /// It has no descriptor.
    #[error("this is not an object file from aot-compile, or only the start of one")]
    Foreign,
    /// It has not the length that it was written with.
    #[error(
        "the object file has {found} bytes instead of {expected}: it has been truncated or altered"
    )]
    #[non_exhaustive]
    Length {
        /// What it has.
        found: u64,
        /// What its header says.
        expected: u64,
    },
    /// Its checksum is wrong.
    #[error("the object file has been altered since it was compiled")]
    Altered,
    /// Another version of scriptlift has compiled it, or a build of other sources.
    #[error(
        "the object file is from another version or build of scriptlift, and must be compiled again"
    )]
    Stale,
    /// It is for the target of this name.
    #[error("the object file is for {0}, and this is {here}", here = Platform::here())]
    Target(String),
    /// It needs this feature of the processor.
    #[error("the object file is for a processor with {0}, which this one lacks")]
    Cpu(String),
    /// The system has refused to read it, or to make memory executable.
    #[error("the object file cannot be loaded: {0}")]
    Io(#[from] std::io::Error),
}
