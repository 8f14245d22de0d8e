//! Code that is compiled ahead of time, to an object file.
//!
//! A `Builder` writes an object file. The file is then [loaded](Object::open) at run time or [linked](Object::linked)
//! into the program, and given to a [`Config`](crate::Config). Using it needs no compiler in the build. A [`Cache`]
//! does all of these steps automatically.
//!
//! Loading an object file is `unsafe`, as loading a shared library is: its code runs with all the rights of the
//! process. The checksum detects damage, but anyone can compute one. So use only a *trusted* file: one that was
//! compiled on this machine or shipped with the program, and never one that came with a mod.

#[cfg(feature = "compiler")]
mod builder;
mod cache;
#[cfg(feature = "compiler")]
pub(crate) mod guide;
mod object;

#[cfg(feature = "compiler")]
pub use scriptlift_jit::{Pack, ScriptSize};
pub use scriptlift_runtime::object::{Embedded, ObjectError};

#[cfg(feature = "compiler")]
pub use self::builder::{BuildError, Builder, Cpu, Options};
pub use self::cache::Cache;
pub(crate) use self::cache::CodeSettings;
pub use self::object::{Descriptor, Object};

/// A hash of the sources of this crate and of the compiler's crates, which `build.rs` computes. An object file with
/// another stamp is stale.
const COMPILER_STAMP: &str = env!("SOURCE_STAMP");
