//! The registers that the interpreter, the machine and native code share.

use scriptlift_runtime::abi::Address;

use crate::program::MAX_ARGUMENTS;

/// The registers that only this VM has.
#[derive(Debug)]
#[repr(C)]
pub(crate) struct Registers {
    /// The address of the variables' cells.
    pub(crate) cells: Address,
    /// The address of the objects' records.
    pub(crate) records: Address,
    /// The address of one `u32` for each routine, which is 1 if a call of it reaches a host function.
    pub(crate) bound: Address,
    /// The address of one `u32` for each symbol, which is 1 if it has a trap.
    pub(crate) trapped: Address,
    /// The current object, whose members the push instructions refer to.
    pub(crate) current: u32,
    /// The arguments of the host call in progress, already dereferenced.
    pub(crate) arguments: [u32; MAX_ARGUMENTS],
    /// 1 if the machine counts the variables that refer to each object, and otherwise 0.
    pub(crate) counts_objects: u32,
}
