//! The registers that the interpreter, native code and the machine share.

use scriptlift_runtime::abi::Address;

use crate::action::MAX_ARITY;

/// The registers that only this VM has.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Registers {
    pub(crate) cells: Address,
    /// The address by which scripts know the running instance's first slot.
    pub(crate) origin: u32,
    /// The running instance's flag: the result of its last predicate or comparison.
    pub(crate) flag: i32,
    /// The clock in whole seconds, truncated. `nearest_second` is the clock rounded.
    pub(crate) second: i32,
    pub(crate) nearest_second: i32,
    /// The amount that `dec` adds, which is -1 or 1.
    pub(crate) dec_step: i32,
    /// The state of the built-in random generator. `uses_random` is 1 unless the host has replaced that generator.
    pub(crate) random: u32,
    pub(crate) uses_random: u32,
    /// 1 if every action is reported to the host, and otherwise 0.
    pub(crate) is_observed: u32,
    /// The values that the arguments of the action in progress referred to before it started.
    pub(crate) arguments: [i32; MAX_ARITY],
    /// The address of the argument that the action in progress writes, if it writes one.
    pub(crate) written: i32,
}
