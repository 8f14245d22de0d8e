//! Pathologic scripts (`.bin`): coroutines with typed slots and nested tasks, on top of which
//! events run while they wait.
//!
//! A [`Program`] is a loaded script, and a [`Pack`] is an archive of them. A [`Machine`] holds the
//! host's data and natives, and any number of [`Instance`]s of one program.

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
