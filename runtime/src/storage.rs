//! Storage whose address native code holds.
//!
//! Native code keeps addresses in registers across a host call. So whatever moves such storage must
//! *invalidate* the native frames, which makes every host call in progress end in an exit.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};

use crate::abi::Address;

/// The frames of compiled functions that one machine has on the native stack.
#[derive(Debug)]
pub struct NativeFrames {
    /// A counter that is incremented at each invalidation.
    epoch: Cell<u64>,
}

impl NativeFrames {
    pub(crate) fn new() -> Self {
        Self { epoch: Cell::new(0) }
    }

    /// Makes every host call in progress leave native code when it ends.
    #[inline]
    pub fn invalidate(&self) {
        self.epoch.set(self.epoch.get() + 1);
    }

    /// Returns the number of invalidations so far. A helper compares it before and after a host call.
    #[inline]
    pub(crate) fn epoch(&self) -> u64 {
        self.epoch.get()
    }
}

/// A vector that native code reads or writes. It dereferences to a slice, and every method that can move
/// its items invalidates the native frames.
#[derive(Clone, Debug)]
pub struct Storage<T>(Vec<T>);

impl<T> Storage<T> {
    /// Returns the address of the first item.
    #[inline]
    pub fn address(&mut self) -> Address {
        Address::of_mut(&mut self.0)
    }

    /// Appends an item. The native frames stay valid if there was room for it.
    #[inline]
    pub fn push(&mut self, item: T, frames: &NativeFrames) {
        if self.0.len() == self.0.capacity() {
            frames.invalidate();
        }
        self.0.push(item);
    }

    /// Changes the number of items, and fills new places with `item`.
    pub fn resize(&mut self, length: usize, item: T, frames: &NativeFrames)
    where
        T: Clone,
    {
        self.edit(frames).resize(length, item);
    }

    /// Invalidates the native frames, and returns the vector itself for any other change.
    #[inline]
    pub fn edit(&mut self, frames: &NativeFrames) -> &mut Vec<T> {
        frames.invalidate();
        &mut self.0
    }
}

impl<T> Default for Storage<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> From<Vec<T>> for Storage<T> {
    fn from(items: Vec<T>) -> Self {
        Self(items)
    }
}

impl<T> Deref for Storage<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for Storage<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

/// The address and the length of a slot stack, for [`ExecutionState::set_slots`](crate::ExecutionState::set_slots).
#[derive(Clone, Copy, Debug)]
pub struct Slots {
    pub(crate) address: Address,
    pub(crate) room: u32,
    pub(crate) slot_bytes: u32,
}

impl Slots {
    /// Returns the address and the length of `slots`.
    #[inline]
    pub fn of<T>(slots: &mut [T]) -> Self {
        let (room, slot_bytes) = (slots.len() as u32, size_of::<T>() as u32);
        Self { address: Address::of_mut(slots), room, slot_bytes }
    }

    /// Returns the same slot stack with its length capped at `limit` slots.
    #[inline]
    pub fn up_to(self, limit: u32) -> Self {
        Self { room: self.room.min(limit), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_push_that_may_move_the_items_invalidates_native_frames() {
        let (frames, mut storage) = (NativeFrames::new(), Storage::from(Vec::with_capacity(1)));
        storage.push(1, &frames);
        assert_eq!(frames.epoch(), 0);
        storage.push(2, &frames);
        assert_eq!(frames.epoch(), 1);
    }
}
