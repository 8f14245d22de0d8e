//! Interstate '76 mission scripts (the `FSM` chunk of a `.msn`): small state machines that share
//! an array of cells, and take one turn each in every frame.
//!
//! A [`Program`] is a loaded mission. A [`Machine`] holds the cells, the host's data, and one
//! [`Instance`] for each of the mission's state machines.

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
mod opcode;
mod ops;
mod program;
mod standin;

pub use crate::action::Outcome;
pub use crate::container::{Entity, Path};
pub use crate::fault::{Error, Fault, FaultKind};
pub use crate::host::{Break, Call, Machine, Store};
pub use crate::machine::{ActionEvent, Instance, InstanceState, Turn, Watchdog};
pub use crate::program::Program;
