//! The SSA form that bytecode is lifted into, and the passes that improve it.
//!
//! The IR is machine-level and knows no format. A VM's cells and slots are memory in named
//! [`Region`]s, and every write to them is kept. What the IR leaves out is the operand stack and
//! the frames of inlined calls: a place where native code can stop carries an [`Exit`] with a snapshot of the
//! stores still owed for those.
//!
//! A front end implements [`Dialect`] to translate one instruction, and [`Lifter`] does the rest:
//! merges, inlining, snapshots and resume entries. [`passes::pipeline`] then readies the function
//! for lowering.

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
