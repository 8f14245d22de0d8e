//! The SSA form that bytecode is lifted into, the machinery that lifts it, and the passes that optimise it.
//!
//! The IR is at machine level and knows no script format. A [`Function`] consists of [`Block`]s with parameters, which
//! hold [`Inst`]s. A VM's variables and slots are memory in named [`Region`]s, and every write to them is kept. The IR
//! leaves out the operand stack and the frames of inlined calls. Wherever native code can stop, an [`Exit`] lists the
//! stores that would put those in memory.
//!
//! # From bytecode to Cranelift
//!
//! - A front end implements [`Lift`] for its program, and [`Dialect`] to translate one instruction.
//! - A [`Lifter`] visits the function's instructions, and handles merges, inlining, snapshots and entry points.
//! - [`passes::pipeline`] lists the passes to run. [`verify()`] checks the invariants that each must keep.
//! - The crate `scriptlift-lower` translates the result to Cranelift's IR.
//!
//! # Terms
//!
//! - The *driver* is the runtime's loop that chooses between the interpreter and native code.
//! - A *slot* is one element of a script's stack, and a *height* is a number of slots in use. A frame's *base* is the
//!   slot from which its own slots are counted. A *position* is an address in the bytecode.
//! - The machine is *exact* when its memory holds the state that the interpreter would have at that point.
//! - An *entry point* is a place where native code can be entered. Calls use entry point 0. The driver also uses the
//!   others, for on-stack replacement (OSR) and to resume scripts.
//! - A *side exit* returns to the driver in mid-function (deoptimisation). Its *snapshot* is the list of stores that
//!   make the machine exact. A *guard* takes a side exit unless a condition holds.
//! - *Fuel* counts down once for each bytecode instruction. To *charge* instructions is to subtract them from it.
//! - A *helper* is a Rust function that native code calls. It *declines* if it asks for a side exit instead of doing
//!   its work.
//! - The *site table* holds snapshots as data. It has one *row* for each *site*, which is a side exit or a cold call.
//! - *Room* is the memory that a function needs for its slots and frame records.
//! - A *busy* loop is one that can run many times without a pause.
//! - A block's *rank* is its index in [`Function::layout`]. A block is *warm* unless it is marked as cold.

mod builder;
mod dominators;
mod ir;
mod lift;
mod loops;
mod memory;
mod operator;
pub mod passes;
mod print;
#[cfg(test)]
mod sketch;
mod uses;
mod verify;

pub use crate::builder::Builder;
pub use crate::ir::{
    Block, BlockData, Call, Def, Edge, Exit, Function, Helper, HostCall, Input, Inst, Retries,
    Terminator, Type, Value,
};
pub use crate::lift::{
    Callee, Dialect, Flow, Join, Lift, LiftOptions, Lifter, Operand, OperandStack, Path, Slot,
    Varying, Words, typical_compile_time,
};
pub use crate::memory::{Place, Region, Regions};
pub use crate::operator::{BinaryOp, Comparison, UnaryOp};
pub use crate::verify::{VerifyError, verify};
