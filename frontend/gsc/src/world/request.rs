//! The requests with which an instruction hands control to the machine.

use crate::container::Flaw;

/// Something that an instruction cannot do by itself, and asks the machine to do.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Request {
    /// The thread has suspended itself, or has made one that runs first.
    Yield,
    /// An endon has marked some of the thread's frames.
    Unwind,
    /// The host's builtin in [`World::host_call`](super::World::host_call) must be called.
    Builtin,
    /// The host has replaced the function whose frame is on top.
    Override,
    /// The thread must be killed.
    Kill(Fatal),
}

/// The outcome of an instruction, where an error is a request to the machine.
pub(crate) type Done<T = ()> = Result<T, Request>;

/// Why a thread is killed.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Fatal {
    LoopGuard,
    MissingOperand,
    MissingMarker,
    FullStack,
    Instructions,
    Work,
    Memory,
    Flaw(Flaw),
}
