//! Black Ops 2 scripts (compiled `.gsc` and `.csc`): dynamically typed modules that link by name,
//! and run as cooperative threads.
//!
//! A [`Linker`] makes a [`Program`] of a module and all that it includes. A [`Machine`] holds the
//! host's data and builtins, the scripts' objects and arrays, and their threads.

mod analysis;
mod builtins;
mod cause;
mod check;
mod container;
mod fault;
mod feedback;
mod frontend;
#[cfg(feature = "generate")]
mod generate;
mod guesses;
mod heap;
mod host;
mod interp;
#[cfg(feature = "lift")]
mod lift;
mod listing;
mod machine;
mod opcode;
mod ops;
mod program;
mod script;
mod slot;
mod standin;
mod work;

pub use crate::fault::{Error, Fault, FaultKind};
pub use crate::host::{
    Animation, Array, Break, Call, Class, FieldAccessor, Machine, Object, Store, StructLayout,
    ThreadInfo, ThreadState, Value, ValueRef,
};
pub use crate::ops::hash;
pub use crate::program::{
    Folders, Function, Import, LinkError, Linker, Namesake, Problem, Program, Shadowing,
};
#[doc(hidden)]
pub use crate::standin::Rehearsal;
