//! Compiles lifted functions with Cranelift, into memory or into an object file.
//!
//! [`Compiler`] turns one function of any [`Lift`](scriptlift_ssa::Lift) into a
//! [`CodeUnit`](scriptlift_runtime::CodeUnit). [`module`] wraps that in a
//! [`CodeSource`](scriptlift_runtime::CodeSource) that compiles on demand, on the caller's thread or on one of its own.
//! [`Packer`] compiles whole programs ahead of time.
//!
//! A *unit* is one function's machine code with its entry points, site table and assumptions. A function is *refused*
//! if it cannot be compiled, and is then left to the interpreter. *Twins* are functions that differ only in their
//! positions, and in the numbers of their callees, strings and sites, so that they can share machine code.
#![cfg(feature = "cranelift")]

mod background;
mod code_cache;
mod compiler;
mod landing_pads;
mod memo;
mod object;
mod program_units;
mod schedule;
mod source;
mod sync;
mod target;
mod triple;

pub use crate::code_cache::CodeCache;
pub use crate::compiler::{CompileError, CompileOptions, Compiler, Stage};
pub use crate::object::{Guidance, Pack, PackOptions, Packer, PartStore, ScriptSize};
pub use crate::source::{JitOptions, module};

#[cfg(test)]
mod tests {
    /// Returns a build without Cranelift cannot ask it for its version. So the manifest allows only one version, and
    /// naming that here makes it a part of the sources that an object file's stamp covers.
    #[test]
    fn the_stamp_covers_the_version_of_cranelift() {
        // In a Git checkout, Cranelift appends the commit.
        assert_eq!(cranelift_codegen::VERSION.split('-').next(), Some("0.135.11"));
    }
}
