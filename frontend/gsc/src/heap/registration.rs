//! The records that an object keeps of the threads and frames that react to its events.

use std::num::NonZeroU32;

/// A waiting thread or an endon, in an object's list for an event.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Registration {
    pub(crate) thread: u32,
    /// For an endon, the number of frames up to and including its own. It is `None` for a waiting thread.
    pub(crate) frame: Option<NonZeroU32>,
    /// The waiting thread's ticket, or the `extra` word of the endon's frame. The registration is stale once that
    /// has changed.
    pub(crate) serial: u64,
}

/// An object's registrations for one event, oldest first.
pub(crate) type Registrations = Vec<Registration>;
