//! The prices of slow operations, which count against a run's budget on top of their instructions.
//!
//! A unit of *work* is about two nanoseconds: see
//! [`ExecutionState::charge`](scriptlift_runtime::ExecutionState::charge). Both engines must charge alike. So nothing
//! that native code does inline has a price, and no price depends on when garbage is collected.

use crate::heap::Heap;
use crate::slot::{Slot, Tag};

/// The work of making an object, an array or a thread, with its share of a collection.
pub(crate) const ALLOCATION: usize = 32;
/// The work of finding or making a string, apart from its bytes.
pub(crate) const STRING: usize = 12;
/// The work of formatting a float.
pub(crate) const FLOAT_TEXT: usize = 128;
/// The work of one of the VM's own builtins, apart from the strings and the elements that it goes through.
pub(crate) const BUILTIN: usize = 12;
/// The work of a sine, a logarithm or the like.
pub(crate) const TRANSCENDENTAL: usize = 12;
/// The work of hashing an element, or of putting it into a new array.
pub(crate) const ELEMENT: usize = 16;
/// The work of comparing a notify's arguments with those that a `waittillmatch` wants.
pub(crate) const MATCH: usize = 8;
/// The work of calling the host for a builtin or a field, apart from the arguments.
pub(crate) const HOST_CALL: usize = 32;
/// The work of passing one argument to the host.
pub(crate) const HOST_ARGUMENT: usize = 8;

/// The number of errors in one run that the loop guard does not count.
pub(crate) const UNGUARDED_ERRORS: u64 = 1_000_000;
/// The backward jumps that the loop guard counts for each error past [`UNGUARDED_ERRORS`]. The guard stands in for the
/// game's clock, and an error takes that much longer than a jump.
pub(crate) const JUMPS_FOR_AN_ERROR: u64 = 100;

/// Returns the work of reporting an error with a stack trace of so many frames.
pub(crate) fn of_error(frames: usize) -> usize {
    256 + 32 * frames
}

/// Returns the work of copying, hashing or searching so many bytes.
pub(crate) fn of_bytes(count: usize) -> usize {
    count / 4
}

/// Returns the work of moving so many slots up or down.
pub(crate) fn of_moved_slots(count: usize) -> usize {
    count / 4
}

/// Returns the work of going through a value's text, which for a float or a vector must first be formatted.
#[inline]
pub(crate) fn of_text(heap: &Heap, value: Slot) -> usize {
    match value.tag {
        Tag::String | Tag::Localized => of_bytes(heap.strings.get(value.word).len()),
        Tag::Float => FLOAT_TEXT,
        Tag::Vector => 3 * FLOAT_TEXT,
        _ => 0,
    }
}

/// Returns the work of joining or ordering two values, of which at least one is a string.
#[inline]
pub(crate) fn of_texts(heap: &Heap, left: Slot, right: Slot) -> usize {
    STRING + of_text(heap, left) + of_text(heap, right)
}

/// Returns the work of searching a switch table with this number of `cases`. A small table is free.
#[inline]
pub(crate) fn of_switch(cases: usize) -> usize {
    if cases > 16 { cases / 2 } else { 0 }
}

/// Returns the work of clearing a function's locals. A few locals are free.
#[inline]
pub(crate) fn of_prologue(locals: usize) -> usize {
    if locals > 32 { locals / 2 } else { 0 }
}

/// Returns the work of searching the running thread's slots for an array. A short stack is free.
pub(crate) fn of_stack_search(height: usize) -> usize {
    if height > 128 { height / 2 } else { 0 }
}
