//! Black Ops 2 scripts (compiled `.gsc` and `.csc`): dynamically typed modules that link by name,
//! and run as cooperative threads.
//!
//! A [`Linker`] makes a [`Program`] of a module and all that it includes. A [`Machine`] holds the
//! host's data and builtins, the scripts' objects and arrays, and their threads.
//!
//! # Terms
//!
//! - A *module* is one compiled script file.
//! - A *thread* is a script thread, never an OS thread. It runs until it waits or ends, and that stretch is its *turn*.
//! - A *tick* is one frame of the game's time.
//! - An *object* is a *struct*, which only has fields, or an *entity*, which also stands for something in the game.
//! - A *builtin* is a function that is not written in script. The VM has some of its own, and the host binds the rest.
//! - A *notify* sends a named event to an object, and wakes the threads that wait for it there.
//! - An *endon* makes a function's frame end when an object is notified of an event.
//! - A *dvar* is one of the game's named settings. Its value is a string.
//! - The *loop guard* kills a thread that takes too many backward jumps while no time passes.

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
mod world;

pub use crate::fault::{Error, Fault, FaultKind};
pub use crate::host::{
    Animation, Array, Break, Call, Class, FieldAccessor, Machine, Object, Store, StructLayout,
    ThreadInfo, ThreadState, Value, ValueRef,
};
pub use crate::ops::hash;
pub use crate::program::{
    Folders, Function, LinkError, Linker, Namesake, Problem, Program, Shadowing,
};
pub use crate::script::Import;
