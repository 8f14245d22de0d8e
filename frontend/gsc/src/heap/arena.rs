//! An arena: a table of records whose handles are their indices.

use std::ops::{Index, IndexMut};

use scriptlift_runtime::GenerationFloor;
use scriptlift_runtime::abi::Address;

/// A table of objects or arrays. A free record is empty, so a stale index gives access to nothing.
#[repr(C)]
pub(crate) struct Arena<T> {
    /// The address of the records. Native code reads it again after each call.
    pub(crate) address: Address,
    records: Vec<T>,
    /// How often each record has been taken or freed: odd while it is in use.
    generations: Vec<u32>,
    floor: GenerationFloor,
    free: Vec<u32>,
}

/// What an arena holds.
pub(crate) trait Record: Default {
    /// Makes the record empty. It may keep a small buffer, which spares the next user an allocation.
    fn clear(&mut self);
}

impl<T: Record> Arena<T> {
    /// Creates an arena with `count` empty records in use.
    pub(super) fn new(count: u32) -> Self {
        let mut records = Vec::new();
        records.resize_with(count as usize, T::default);
        Self {
            address: Address::of_mut(&mut records),
            records,
            generations: vec![1; count as usize],
            floor: GenerationFloor::default(),
            free: Vec::new(),
        }
    }

    /// Returns an arena of empty records with the generations of a save, to take the place of this one.
    pub(super) fn restored(&self, generations: Vec<u32>) -> Self {
        let floor =
            self.floor.after_restore(self.generations.iter().copied(), generations.iter().copied());
        let mut arena = Self { generations, floor, ..Self::new(0) };
        arena.records.resize_with(arena.generations.len(), T::default);
        arena.free = (0..arena.capacity()).rev().filter(|&index| !arena.is_in_use(index)).collect();
        arena.address = Address::of_mut(&mut arena.records);
        arena
    }

    /// Returns each record's generation, and the result of `describe` for it if it is in use.
    pub(crate) fn describe<D>(&self, mut describe: impl FnMut(&T) -> D) -> Vec<(u32, Option<D>)> {
        (0..self.capacity())
            .map(|index| {
                (self.generation(index), self.is_in_use(index).then(|| describe(&self[index])))
            })
            .collect()
    }

    /// Returns whether a value can have this handle. No value has handle 0, whose record stays empty.
    pub(crate) fn holds(&self, index: u32) -> bool {
        index > 0 && self.generation(index) % 2 == 1
    }

    /// Allocates an empty record, and returns its index.
    #[inline]
    pub(super) fn add(&mut self) -> u32 {
        if let Some(index) = self.free.pop() {
            let generation = &mut self.generations[index as usize];
            *generation = self.floor.raise(*generation + 1);
            return index;
        }
        self.grow()
    }

    /// Appends an empty record, which may move all the others, and returns its index.
    #[cold]
    fn grow(&mut self) -> u32 {
        self.records.push(T::default());
        self.generations.push(self.floor.raise(1));
        self.address = Address::of_mut(&mut self.records);
        self.capacity() - 1
    }

    /// Frees the records that are not marked.
    pub(super) fn sweep(&mut self, marks: &[bool]) {
        for index in (0..self.capacity()).rev() {
            if !marks[index as usize] && self.is_in_use(index) {
                self[index].clear();
                self.generations[index as usize] = self.generations[index as usize].wrapping_add(1);
                self.free.push(index);
            }
        }
    }

    /// Returns the number of records, free or not, which is one more than the highest index.
    pub(crate) fn capacity(&self) -> u32 {
        self.records.len() as u32
    }

    /// Returns the number of records that are not free.
    #[cfg(feature = "generate")]
    pub(crate) fn in_use(&self) -> usize {
        self.records.len() - self.free.len()
    }

    /// Returns whether the record at `index` is allocated.
    fn is_in_use(&self, index: u32) -> bool {
        self.generations[index as usize] % 2 == 1
    }

    /// Returns a record's generation, which tells it from earlier records at the same index. Returns 0 if the index is
    /// out of range.
    pub(crate) fn generation(&self, index: u32) -> u32 {
        self.generations.get(index as usize).copied().unwrap_or(0)
    }
}

impl<T> Index<u32> for Arena<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: u32) -> &T {
        &self.records[index as usize]
    }
}

impl<T> IndexMut<u32> for Arena<T> {
    #[inline]
    fn index_mut(&mut self, index: u32) -> &mut T {
        &mut self.records[index as usize]
    }
}
