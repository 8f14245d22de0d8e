//! Pathologic scripts (`.bin`): coroutines with typed slots and nested tasks, on top of which
//! events run while they wait.
//!
//! A [`Program`] is a loaded script, and a [`Pack`] is an archive of them. A [`Machine`] holds the
//! host's data and natives, and any number of [`Instance`]s of one program.
//!
//! # Terms
//!
//! - The *host* is the game that embeds the machine. A *native* is a function that scripts call and the host supplies:
//!   either an *import* or a *method* of an [`Object`]. It returns results by writing its arguments. An *override* is a
//!   host function that replaces a script function.
//! - An *instance* is one running copy of the program, with its own globals and stack. A *run* is one call from the
//!   host into an instance.
//! - A *slot* is one element of the stack, and keeps the [`Type`] that it was pushed with. The *height* is the number
//!   of slots in use. The operand `sN` is the Nth slot from the top, counted from 1.
//! - A *task* is a scope that a script enters and leaves, with its own variables and event handlers. The operand `tN`
//!   is variable N of the newest task.
//! - A *handler* is the function that runs for an *event*, on top of whatever the instance was doing.
//! - A native *waits* when it suspends its script. Each later run then *polls* it, by calling it again.
//! - A *leaf* is a native that the host has [declared](Declaration) not to use the machine.
//! - A *regular* script is one whose stack heights and types are known statically, so that it can be compiled.

mod analysis;
mod check;
mod container;
mod fault;
mod frontend;
#[cfg(feature = "generate")]
mod generate;
mod guesses;
mod host;
mod interp;
#[cfg(feature = "lift")]
mod lift;
mod listing;
mod machine;
mod native;
mod opcode;
mod ops;
mod pack;
mod program;
mod registers;
mod slot;
mod standin;

pub use crate::fault::{Error, Fault, FaultKind};
pub use crate::host::{Argument, Break, Call, Machine, Object, Store, Value, WideText};
pub use crate::machine::{Delivery, Instance, InstanceState, Poll, Progress, Wait};
pub use crate::native::{Declaration, Native};
pub use crate::opcode::Numbering;
pub use crate::pack::{Archive, Pack};
pub use crate::program::{Handler, Program};
pub use crate::slot::Type;
