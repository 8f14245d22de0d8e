//! Compiles lifted functions with Cranelift, into memory or into an object file.
//!
//! [`Compiler`] turns one function of any [`Lift`](scriptlift_ssa::Lift) into a
//! [`CodeUnit`](scriptlift_runtime::CodeUnit). [`module`] wraps that in a
//! [`CodeSource`](scriptlift_runtime::CodeSource) that compiles on demand, on the caller's thread
//! or on one of its own. [`Packer`] compiles whole programs ahead of time.

mod background;
mod cache;
mod compiler;
mod memory;
mod object;
mod shelf;
mod source;
mod target;

pub use crate::compiler::{CompileError, CompileOptions, Compiler, Stage};
pub use crate::object::{Pack, PackOptions, Packer};
pub use crate::shelf::Shelf;
pub use crate::source::{JitOptions, module};
