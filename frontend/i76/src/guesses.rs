//! Every choice that was made where the original defines nothing. `docs/i76.md` explains them.
//!
//! The original keeps raw pointers in its slots. Here they are made-up addresses, so that a script
//! which does arithmetic on one behaves the same everywhere. Whatever would be a wild access there
//! is a [fault](crate::FaultKind) here.

/// The address of the first cell.
pub(crate) const CELLS: u32 = 0x1000_0000;
/// The address of the first instance's stack.
pub(crate) const STACKS: u32 = 0x2000_0000;
/// The address of the first instruction.
const CODE: u32 = 0x3000_0000;
/// The distance in bytes from one instance's stack to the next.
const STACK_STRIDE: u32 = 0x2000;

/// The maximum number of instances: as many as have room for their stacks' addresses.
pub(crate) const MAX_INSTANCES: usize = ((CODE - STACKS) / STACK_STRIDE) as usize;

/// What a slot or a queue entry holds before it is first written.
pub(crate) const UNWRITTEN: i32 = 0;

/// Returns the address of an instance's first slot.
#[inline]
pub(crate) fn stack_of(instance: u32) -> u32 {
    STACKS + instance * STACK_STRIDE
}

/// Returns the address of the word `index` in the array that starts at `origin`.
#[inline]
pub(crate) fn word_address(origin: u32, index: u32) -> i32 {
    (origin + index * 4) as i32
}

/// Returns the index of the word at `address` in the array that starts at `origin`. An address between two words gives
/// an index past any array.
#[inline]
pub(crate) fn word_index(origin: u32, address: i32) -> u32 {
    (address as u32).wrapping_sub(origin).rotate_right(2)
}

/// Returns the address of the instruction at `position`.
#[inline]
pub(crate) fn code_address(position: u32) -> i32 {
    (CODE + position * 8) as i32
}

/// Returns the position of the instruction at `address`. An address between two instructions gives a position past any
/// code.
#[inline]
pub(crate) fn code_index(address: i32) -> u32 {
    (address as u32).wrapping_sub(CODE).rotate_right(3)
}
