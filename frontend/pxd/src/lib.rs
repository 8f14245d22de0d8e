//! PxdScript (`.cde`): many small script instances, each running a short turn in every frame.
//!
//! A [`Program`] is a loaded file. A [`Machine`] holds its instances and the host's data, and runs
//! them one frame at a time.
//!
//! # Terms
//!
//! - The *host* is the game that embeds the machine. An *import* is a name that the code calls and the file does not
//!   define. An *override* is a host function that replaces a script function.
//! - A *body* is the code of a function or of a *program*. In this sense a program is one of a file's top-level
//!   scripts, which a [`Trigger`] starts.
//! - An *instance* is one running copy of such a program, with its own stack. A *turn* is its share of one frame, and
//!   lasts a fixed number of instructions unless the instance sleeps or ends first.
//! - A *slot* is one element of the stack. It has two *fields*, an int and a string, and no tag. An instruction writes
//!   one field, and the other is then *stale*. The *height* is the number of slots in use.
//! - A `setint` instruction is the scripts' built-in way to call the host. It sets a property of a named [`Target`].
//! - A *regular* body is one whose stack heights are known statically and which reads no stale field, so that it can be
//!   compiled.

mod analysis;
mod check;
mod container;
mod fault;
mod frontend;
#[cfg(feature = "generate")]
mod generate;
mod host;
mod interp;
#[cfg(feature = "lift")]
mod lift;
mod listing;
mod machine;
mod opcode;
mod ops;
mod program;
mod registers;
mod signature;
mod standin;

pub use crate::container::Trigger;
pub use crate::fault::{Error, Fault, FaultKind};
pub use crate::host::ToFunction;
pub use crate::host::{Break, Call, Machine, Returned, Store, Value};
pub use crate::machine::{Instance, InstanceState, Turn};
pub use crate::opcode::Target;
pub use crate::program::Function;
pub use crate::program::Program;
