//! Code that was compiled ahead of time.
//!
//! An object file exports one symbol, its *descriptor*: a [header](descriptor), a [`Manifest`], and a
//! [`Record`] for each function. The code has no relocations, so the file can be used without a
//! linker too: the header says where in it the code lies.
//!
//! A *stamp* is a hash of sources, by which a file from another build is recognised. An *upgrade* is a second copy of a
//! function's code, for a processor with more features than the target guarantees.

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

/// The reason why an object file cannot be loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ObjectError {
    /// The file is not a scriptlift object file, or is only the start of one.
    #[error("this is not an object file from aot-compile, or only the start of one")]
    Foreign,
    /// The file's length differs from the length that it was written with.
    #[error(
        "the object file has {found} bytes instead of {expected}: it has been truncated or altered"
    )]
    #[non_exhaustive]
    Length {
        /// The file's actual length in bytes.
        found: u64,
        /// The length in bytes that the file's header gives.
        expected: u64,
    },
    /// The file has been altered: a checksum is wrong, or its contents cannot be decoded.
    #[error("the object file has been altered since it was compiled")]
    Altered,
    /// The file was compiled by another version of scriptlift, or by a build from other sources.
    #[error(
        "the object file is from another version or build of scriptlift, and must be compiled again"
    )]
    Stale,
    /// The file is for another target, which has this name.
    #[error("the object file is for {0}, and this is {here}", here = Platform::here())]
    Target(String),
    /// The file needs this processor feature, which this processor lacks.
    #[error("the object file is for a processor with {0}, which this one lacks")]
    Cpu(String),
    /// The system has refused to read the file, or to make memory executable.
    #[error("the object file cannot be loaded: {0}")]
    Io(#[from] std::io::Error),
}
