//! The registers that the interpreter, native code and the machine share.

/// The registers that only this VM has.
#[derive(Debug, Default)]
#[repr(C)]
pub(crate) struct Registers {
    /// The operand of the `sleep` that native code has just executed.
    pub(crate) sleep: i32,
}
