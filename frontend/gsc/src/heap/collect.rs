//! Frees what nothing reaches. It works from a list, so no nesting is too deep.

use super::{ANIM, ENTRY_BYTES, Entry, Heap, Life, MIN_ALLOWANCE, RECORD_BYTES};
use crate::machine::Registrations;
use crate::slot::{Slot, Tag};

/// A collection in progress.
pub(crate) struct Collection {
    objects: Vec<bool>,
    arrays: Vec<bool>,
    /// For each array, those that have been found so far.
    holders: Vec<u32>,
    strings: Vec<bool>,
    first_string: usize,
    pending: Vec<Slot>,
    bytes: usize,
}

impl Collection {
    /// Starts from the heap's own roots, and from `bytes` that are in use outside it.
    pub(crate) fn new(heap: &Heap, bytes: usize) -> Self {
        let (objects, arrays, strings) =
            (heap.objects.capacity(), heap.arrays.capacity() as usize, heap.strings.mortal());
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
        kept.for_each(|object| collection.reach(Slot::new(Tag::Object, object)));
        heap.pins.keys().for_each(|&(tag, word)| collection.hold(Slot::new(tag, word)));
        collection
    }

    /// Keeps a value that is not counted as held.
    #[inline]
    pub(crate) fn reach(&mut self, value: Slot) {
        let marks = match value.tag {
            Tag::Object => &mut self.objects,
            Tag::Array => &mut self.arrays,
            Tag::String | Tag::Localized | Tag::Animation => {
                let mortal = (value.word as usize).checked_sub(self.first_string);
                return mortal.into_iter().for_each(|index| self.strings[index] = true);
            }
            _ => return,
        };
        if !std::mem::replace(&mut marks[value.word as usize], true) {
            self.pending.push(value);
        }
    }

    #[inline]
    pub(crate) fn hold(&mut self, value: Slot) {
        if value.tag == Tag::Array {
            self.holders[value.word as usize] += 1;
        }
        self.reach(value);
    }

    /// Frees the rest, with the registrations that `purge` drops. Returns whether what is left is
    /// within `limit`; if not, a collection stays due.
    pub(crate) fn finish(
        mut self,
        heap: &mut Heap,
        limit: usize,
        purge: impl Fn(&mut Registrations),
    ) -> bool {
        while let Some(Slot { tag, word, .. }) = self.pending.pop() {
            let entries = if tag == Tag::Array {
                let contents = &heap.arrays[word].contents;
                contents.values().for_each(|value| self.hold(value));
                contents.hashed_keys().for_each(|key| self.reach(key.value()));
                contents.size as usize
            } else {
                let object = &mut heap.objects[word];
                object.events.retain(|event| {
                    purge(&mut event.value);
                    !event.value.is_empty()
                });
                object.fields.entries.iter().for_each(|field| self.hold(field.value));
                let names = object.fields.entries.iter().map(Entry::name);
                let events = object.events.entries.iter();
                names
                    .chain(events.clone().map(|event| event.key))
                    .for_each(|name| self.reach(Slot::new(Tag::String, name)));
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
            heap.miscounted +=
                usize::from(array.holders < holders || array.is_exclusive != 0 && holders > 1);
            // One holder stands for all the garbage, so that the count cannot overflow.
            array.holders = array.holders.clamp(holders, holders + 1);
        }
        let swept = self.objects.len() + self.arrays.len() + self.strings.len();
        let bytes =
            self.bytes + heap.strings.sweep(&self.strings) + heap.strings.in_use() * ENTRY_BYTES;
        // Allowing as much as this collection had to look at keeps the total work linear.
        heap.allowance = match bytes <= limit {
            true if heap.collects_often => 2 * RECORD_BYTES as isize,
            true => ((bytes + swept * 16).min(limit) as isize).max(MIN_ALLOWANCE),
            false => -1,
        };
        bytes <= limit
    }
}
