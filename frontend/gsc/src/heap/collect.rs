//! The mark-and-sweep collector. It marks from a worklist, so no nesting is too deep for it.

use super::{
    ANIM, ENTRY_BYTES, Heap, Life, MIN_ALLOWANCE, RECORD_BYTES, Registrations, TableEntry,
};
use crate::slot::{Slot, Tag};

/// A collection in progress. `objects`, `arrays` and `strings` are its mark bits.
pub(crate) struct Collection {
    objects: Vec<bool>,
    arrays: Vec<bool>,
    /// For each array, the number of counted references to it that have been found so far.
    holders: Vec<u32>,
    strings: Vec<bool>,
    first_string: usize,
    pending: Vec<Slot>,
    bytes: usize,
}

impl Collection {
    /// Starts a collection, and marks the heap's own roots. `bytes` is the memory that is in use outside the heap and
    /// counts toward its limit.
    pub(crate) fn new(heap: &Heap, bytes: usize) -> Self {
        let objects = heap.objects.capacity();
        let arrays = heap.arrays.capacity() as usize;
        let strings = heap.strings.collectable();
        let mut collection = Self {
            objects: vec![false; objects as usize],
            arrays: vec![false; arrays],
            holders: vec![0; arrays],
            strings: vec![false; strings.len()],
            first_string: strings.start,
            pending: Vec::new(),
            bytes,
        };
        collection.reach(Slot::new(Tag::Array, 0));
        let kept = (0..objects).filter(|&object| {
            object <= ANIM || matches!(heap.objects[object].life, Life::Entity | Life::Removed)
        });
        for object in kept {
            collection.reach(Slot::new(Tag::Object, object));
        }
        for &(tag, word) in heap.pins.keys() {
            collection.hold(Slot::new(tag, word));
        }
        collection
    }

    /// Marks a value as reachable, through a reference that does not count among an array's holders.
    #[inline]
    pub(crate) fn reach(&mut self, value: Slot) {
        let marks = match value.tag {
            Tag::Object => &mut self.objects,
            Tag::Array => &mut self.arrays,
            Tag::String | Tag::Localized | Tag::Animation => {
                if let Some(index) = (value.word as usize).checked_sub(self.first_string) {
                    self.strings[index] = true;
                }
                return;
            }
            _ => return,
        };
        if !std::mem::replace(&mut marks[value.word as usize], true) {
            self.pending.push(value);
        }
    }

    /// Marks a value as reachable, through a reference that counts among an array's holders.
    #[inline]
    pub(crate) fn hold(&mut self, value: Slot) {
        if value.tag == Tag::Array {
            self.holders[value.word as usize] += 1;
        }
        self.reach(value);
    }

    /// Marks all that the roots reach, and frees the rest. `purge` drops the stale registrations from each event's
    /// list.
    ///
    /// Returns whether what is left is within `limit` bytes. If it is not, a collection stays due.
    pub(crate) fn finish(
        mut self,
        heap: &mut Heap,
        limit: usize,
        purge: impl Fn(&mut Registrations),
    ) -> bool {
        while let Some(Slot { tag, word, .. }) = self.pending.pop() {
            let entries = if tag == Tag::Array {
                let contents = &heap.arrays[word].contents;
                for value in contents.values() {
                    self.hold(value);
                }
                for key in contents.hashed_keys() {
                    self.reach(key.value());
                }
                contents.size as usize
            } else {
                let object = &mut heap.objects[word];
                object.events.retain(|event| {
                    purge(&mut event.value);
                    !event.value.is_empty()
                });
                for field in &object.fields.entries {
                    self.hold(field.value);
                }
                let names = object.fields.entries.iter().map(TableEntry::name);
                let events = object.events.entries.iter();
                for name in names.chain(events.clone().map(|event| event.key)) {
                    self.reach(Slot::new(Tag::String, name));
                }
                object.fields.entries.len() + events.map(|event| event.value.len()).sum::<usize>()
            };
            self.bytes += RECORD_BYTES + entries * ENTRY_BYTES;
        }
        heap.joins.clear();
        heap.characters.fill(None);
        heap.objects.sweep(&self.objects);
        heap.arrays.sweep(&self.arrays);
        for (array, &holders) in (0..).zip(&self.holders) {
            let array = &mut heap.arrays[array];
            if array.holders < holders || array.is_exclusive != 0 && holders > 1 {
                heap.miscounted += 1;
            }
            // One holder stands for all the garbage, so that the count cannot overflow.
            array.holders = array.holders.clamp(holders, holders + 1);
        }
        let swept = self.objects.len() + self.arrays.len() + self.strings.len();
        let bytes =
            self.bytes + heap.strings.sweep(&self.strings) + heap.strings.in_use() * ENTRY_BYTES;
        // Allowing as much as this collection had to look at keeps the total work linear.
        heap.allowance = if bytes > limit {
            -1
        } else if heap.collects_often {
            2 * RECORD_BYTES as isize
        } else {
            ((bytes + swept * 16).min(limit) as isize).max(MIN_ALLOWANCE)
        };
        bytes <= limit
    }
}
