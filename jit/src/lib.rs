//! Compiles lifted functions with Cranelift, into memory or into an object file.
//!
//! [`Compiler`] turns one function of any [`Lift`](scriptlift_ssa::Lift) into a
//! [`CodeUnit`](scriptlift_runtime::CodeUnit). [`module`] wraps that in a
//! [`CodeSource`](scriptlift_runtime::CodeSource) that compiles on demand, on the caller's thread
//! or on one of its own. [`Packer`] compiles whole programs ahead of time.
#![cfg(feature = "cranelift")]

mod background;
mod cache;
mod code_cache;
mod compiler;
mod landing_pads;
mod memo;
mod object;
mod schedule;
mod source;
mod target;
mod triple;

pub use crate::code_cache::CodeCache;
pub use crate::compiler::{CompileError, CompileOptions, Compiler, Stage};
pub use crate::object::{Guidance, Pack, PackOptions, Packer, PartStore, ScriptSize};
pub use crate::source::{JitOptions, module};

#[cfg(test)]
mod tests {
    /// A build without Cranelift cannot ask it for its version. So the manifest allows only one version,
    /// and naming that here makes it a part of the sources that an object file's stamp covers.
    #[test]
    fn the_stamp_covers_the_version_of_cranelift() {
        // In a Git checkout, Cranelift appends the commit.
        assert_eq!(cranelift_codegen::VERSION.split('-').next(), Some("0.135.11"));
    }
}
