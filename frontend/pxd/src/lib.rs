//! PxdScript (`.cde`): many small script instances, each running a short turn in every frame.
//!
//! A [`Program`] is a loaded file. A [`Machine`] holds its instances and the host's data, and runs
//! them one frame at a time.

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
mod standin;

pub use crate::container::Trigger;
pub use crate::fault::{Error, Fault, FaultKind};
pub use crate::host::ToFunction;
pub use crate::host::{Break, Call, Machine, Returned, Store, Value};
pub use crate::machine::{Instance, InstanceState, Turn};
pub use crate::opcode::Target;
pub use crate::program::Function;
pub use crate::program::Program;
