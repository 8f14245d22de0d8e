//! The memory that each instance has to itself, and its size.

/// The number of slots in one instance's stack.
pub(crate) const STACK_SLOTS: u32 = 1024;
/// The maximum number of arguments that one instance can queue.
pub(crate) const QUEUE_ENTRIES: usize = 40;

/// The slots of one instance's stack.
pub(crate) type Stack = [i32; STACK_SLOTS as usize];

/// One instance's stack and its queue of arguments. Native code never uses the queue.
pub(crate) struct Memory {
    pub(crate) queued: usize,
    pub(crate) queue: [i32; QUEUE_ENTRIES],
    pub(crate) stack: Stack,
}
