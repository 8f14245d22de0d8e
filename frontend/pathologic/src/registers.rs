//! The registers that the interpreter, native code and the machine share.

use scriptlift_runtime::abi::Address;

/// The registers that only this VM has. They describe the current instance.
#[derive(Debug, Default)]
#[repr(C)]
pub(crate) struct Registers {
    pub(crate) globals: Address,
    /// The index of the slot that holds the newest task's first variable.
    pub(crate) task_base: u32,
}
