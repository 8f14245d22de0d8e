//! A small map from `u32` keys, whose table entries keep their indices as it grows. It holds an object's fields and
//! events.

/// The most table entries that are searched one by one, without a hash index.
const MAX_SEARCHED: usize = 8;
/// The bound on keys. The higher bits of a table entry's `key` are flags, which a search ignores.
pub(super) const KEYS: u32 = 1 << 30;

/// One key and its value in a [`KeyedTable`]. Native code reads the table entries of fields directly.
#[repr(C)]
pub(crate) struct TableEntry<T> {
    pub(crate) value: T,
    pub(crate) key: u32,
}

impl<T> TableEntry<T> {
    /// Returns the key without its flags.
    #[inline(always)]
    pub(crate) fn name(&self) -> u32 {
        self.key % KEYS
    }
}

/// A map from the handles of strings to values, in order of insertion.
#[derive(Default)]
pub(crate) struct KeyedTable<T> {
    pub(crate) entries: Vec<TableEntry<T>>,
    /// A hash table of indices into `entries`, with linear probing. It is at most half full, and is empty while
    /// there are few table entries.
    index: Box<[u32]>,
}

/// The value of an unused bucket of the hash index.
const VACANT: u32 = u32::MAX;

impl<T: Default> KeyedTable<T> {
    /// Returns the index of a key's table entry. Returns `None` if the table does not have the key.
    #[inline(always)]
    pub(crate) fn find(&self, key: u32) -> Option<u32> {
        if self.index.is_empty() {
            let index = self.entries.iter().position(|entry| entry.name() == key);
            return index.map(|index| index as u32);
        }
        let index = self.index[self.place(key)];
        (index != VACANT).then_some(index)
    }

    /// Returns the bucket of the hash index that leads to a key's table entry, or else the vacant one where it would
    /// go.
    #[inline(always)]
    fn place(&self, key: u32) -> usize {
        // No script knows the table's address, so none can choose keys that collide.
        let seed = self.index.as_ptr().addr() as u64 >> 4;
        let product = (u64::from(key) ^ seed).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mask = self.index.len() - 1;
        let mut place = (product >> 32) as usize & mask;
        while self.entries.get(self.index[place] as usize).is_some_and(|entry| entry.name() != key)
        {
            place = (place + 1) & mask;
        }
        place
    }

    /// Returns the index of a key's table entry, after adding one with a default value if there is none.
    #[inline(always)]
    pub(crate) fn find_or_add(&mut self, key: u32) -> u32 {
        self.find(key).unwrap_or_else(|| self.add(key))
    }

    /// Returns a key's value, after adding a default one if there is none.
    #[inline(always)]
    pub(crate) fn entry(&mut self, key: u32) -> &mut T {
        let index = self.find_or_add(key);
        &mut self.entries[index as usize].value
    }

    /// Returns a key's value for updating, if the key is present.
    #[inline(always)]
    pub(crate) fn get_mut(&mut self, key: u32) -> Option<&mut T> {
        let index = self.find(key)?;
        Some(&mut self.entries[index as usize].value)
    }

    /// Adds a table entry with a default value for a key that has none, and returns its index.
    fn add(&mut self, key: u32) -> u32 {
        self.push(key, T::default())
    }

    /// Adds a table entry for a key that has none, and returns its index.
    #[inline(always)]
    pub(crate) fn push(&mut self, key: u32, value: T) -> u32 {
        let index = self.entries.len() as u32;
        self.entries.push(TableEntry { value, key });
        if self.entries.len() > MAX_SEARCHED {
            self.add_to_index(key, index);
        }
        index
    }

    /// Enters the new table entry at `index` in the hash index, which is rebuilt if it would be over half full. `key`
    /// is the entry's key.
    #[inline(never)]
    fn add_to_index(&mut self, key: u32, index: u32) {
        if self.entries.len() * 2 > self.index.len() {
            self.reindex();
        } else {
            self.index[self.place(key)] = index;
        }
    }

    /// Removes all table entries, and keeps their buffer if it is small.
    pub(crate) fn clear(&mut self) {
        self.entries.clear();
        if self.entries.capacity() > MAX_SEARCHED {
            *self = Self::default();
        }
    }

    /// Removes the table entries for which `keeps` returns false. The indices of the others may change.
    pub(crate) fn retain(&mut self, keeps: impl FnMut(&mut TableEntry<T>) -> bool) {
        let before = self.entries.len();
        self.entries.retain_mut(keeps);
        if self.entries.len() < before {
            self.entries.shrink_to(self.entries.len() * 2);
            self.reindex();
        }
    }

    /// Rebuilds the hash index, or drops it if there are few enough table entries to search one by one.
    fn reindex(&mut self) {
        if self.entries.len() <= MAX_SEARCHED {
            self.index = Box::default();
            return;
        }
        self.index = vec![VACANT; (self.entries.len() * 2 + 1).next_power_of_two()].into();
        for index in 0..self.entries.len() {
            self.index[self.place(self.entries[index].name())] = index as u32;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_are_found_as_the_map_grows_and_shrinks() {
        let mut map = KeyedTable::<u32>::default();
        for key in 0..300 {
            assert_eq!((map.find(key * 64), map.find_or_add(key * 64)), (None, key));
        }
        for step in [2, 6, 60] {
            map.retain(|entry| entry.key % (step * 64) == 0);
            for key in 0..300 {
                assert_eq!(map.find(key * 64), (key % step == 0).then_some(key / step));
            }
        }
    }
}
