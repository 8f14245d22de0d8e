//! Interstate '76 mission scripts (the `FSM` chunk of a `.msn`): small state machines that share
//! an array of cells, and take one turn each in every frame.
//!
//! A [`Program`] is a loaded mission. A [`Machine`] holds the cells, the host's data, and one
//! [`Instance`] for each of the mission's state machines.
//!
//! # Terms
//!
//! - The *host* is the game that embeds the machine.
//! - An *instance* is one of the mission's state machines, with its own stack. A *turn* lasts from its resumption until
//!   it yields. The *watchdog* limits the number of instructions in a turn.
//! - A *cell* is an int that the instances share. A *slot* is one element of an instance's stack, and holds an int or a
//!   *reference*: the address of a cell or a slot. The *height* is the number of slots in use.
//! - A *routine* is a script function. An *override* is a host function that replaces one. A call's *link* is the two
//!   slots that hold the caller's frame pointer and the return address.
//! - An *action* is a built-in operation. Its arguments are references, which instructions first put in a *queue*.
//! - The *language's actions*, such as `inc` and `isEqual`, are computed by the VM. The host supplies the *game's
//!   actions*: an *order* has no result, a *predicate* sets the flag, and a *finder* writes an entity to its second
//!   argument.
//! - The *flag* is an instance's condition register, which `JZ` tests.
//! - The *stock* missions are the game's own.
//! - A *regular* routine is one whose stack heights and references are known statically, so that it can be compiled.

mod action;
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
mod memory;
mod opcode;
mod ops;
mod program;
mod registers;
mod standin;

pub use crate::action::Outcome;
pub use crate::container::{Entity, Path};
pub use crate::fault::{Error, Fault, FaultKind};
pub use crate::host::{Break, Call, Machine, Store};
pub use crate::machine::{ActionEvent, Instance, InstanceState, Turn, Watchdog};
pub use crate::program::Program;
