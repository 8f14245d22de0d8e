//! An array's elements: a map that keeps the order of insertion.

use hashbrown::HashMap;
use scriptlift_runtime::abi::Address;

use crate::FaultKind;
use crate::slot::{Slot, Tag};

/// The most slots in a buffer that a freed array leaves for the next one.
const MAX_REUSED_SLOTS: usize = 16;

/// An array's key, in one word: the low 24 bits of an int, or a string's handle plus 2^24.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key(u32);

impl Key {
    /// The ints that can be keys.
    pub(crate) const INTS: std::ops::RangeInclusive<i32> = -8_290_306..=8_388_607;
    const FIRST_STRING: u32 = 1 << 24;
    const NONE: Self = Self(u32::MAX);

    /// Converts a value to a key. Only a string, or an int in [`Self::INTS`], can be one.
    #[inline]
    pub(crate) fn of(value: Slot) -> Result<Self, FaultKind> {
        match value.tag {
            Tag::Int if !Self::INTS.contains(&(value.word as i32)) => Err(FaultKind::Range),
            Tag::Int | Tag::String => Ok(Self::valid(value.tag, value.word)),
            _ => Err(FaultKind::Type),
        }
    }

    /// Makes a key from a value that is already known to be a valid one. `word` is an int if `tag` says so, and
    /// otherwise a string's handle.
    #[inline(always)]
    pub(crate) fn valid(tag: Tag, word: u32) -> Self {
        Self(if tag == Tag::Int { word % Self::FIRST_STRING } else { word + Self::FIRST_STRING })
    }

    /// Returns the key for an index. The limit on the heap keeps every index under the keys of strings.
    pub(crate) fn index(index: u32) -> Self {
        Self(index)
    }

    /// Converts the key back to the int or the string that it stands for.
    #[inline]
    pub(crate) fn value(self) -> Slot {
        match self.0.checked_sub(Self::FIRST_STRING) {
            Some(string) => Slot::new(Tag::String, string),
            None => ((self.0 as i32) << 8 >> 8).into(),
        }
    }
}

/// An array's elements.
///
/// Small int keys index `slots` directly, whatever their order, and the other keys are hashed. As long as the keys have
/// been added in the order 0, 1, 2 and so on, the array is *packed*: it has no holes, and needs no [`Order`].
#[derive(Default)]
#[repr(C)]
pub(crate) struct Contents {
    /// The address of `slots`, for native code.
    pub(crate) address: Address,
    /// The length of `slots`, for native code.
    pub(crate) direct: u32,
    /// The length of `slots` if the array is packed, and otherwise 0.
    pub(crate) packed: u32,
    /// The number of elements.
    pub(crate) size: u32,
    slots: Vec<Slot>,
    order: Option<Box<Order>>,
}

/// The order of insertion of an array that is not packed, as a doubly linked list of keys, and its hashed elements.
#[derive(Clone)]
struct Order {
    /// The link of each element in [`Contents::slots`], at the same index.
    links: Vec<Link>,
    hashed: HashMap<Key, (Slot, Link)>,
    /// The most elements that `hashed` has had. Prices use this, since its capacity would depend on its random seed.
    most_hashed: usize,
    /// The link of [`Key::NONE`], which closes the list into a ring: `newer` is the oldest key, and `older` the newest.
    ends: Link,
}

/// A key's neighbours in the order of insertion. [`Key::NONE`] stands for either end.
#[derive(Clone, Copy)]
struct Link {
    older: Key,
    newer: Key,
}

impl Order {
    /// Returns the order of a packed array of `size` elements.
    fn of_packed(size: u32) -> Self {
        let key = |index: u32| if index < size { Key(index) } else { Key::NONE };
        let link = |index: u32| Link { older: key(index.wrapping_sub(1)), newer: key(index + 1) };
        Self {
            links: (0..size).map(link).collect(),
            hashed: HashMap::new(),
            most_hashed: 0,
            ends: Link { older: key(size.wrapping_sub(1)), newer: key(0) },
        }
    }

    /// Makes a key the newest, and returns its link, which the caller must store.
    #[inline(always)]
    fn append(&mut self, key: Key) -> Link {
        let older = std::mem::replace(&mut self.ends.older, key);
        self.link_mut(older).newer = key;
        Link { older, newer: Key::NONE }
    }

    /// Returns the neighbours of `key`, which must be present or be [`Key::NONE`].
    #[inline]
    fn link(&self, key: Key) -> Link {
        match self.links.get(key.0 as usize) {
            Some(&link) => link,
            None if key == Key::NONE => self.ends,
            None => self.hashed[&key].1,
        }
    }

    /// Returns the neighbours of `key` for updating. The key must be present or be [`Key::NONE`].
    #[inline(always)]
    fn link_mut(&mut self, key: Key) -> &mut Link {
        match self.links.get_mut(key.0 as usize) {
            Some(link) => link,
            None if key == Key::NONE => &mut self.ends,
            None => &mut self.hashed.get_mut(&key).expect("links lead to elements").1,
        }
    }
}

impl Contents {
    /// Returns the element with this key, or undefined if there is none.
    #[inline(always)]
    pub(crate) fn get(&self, key: Key) -> Slot {
        match (self.slots.get(key.0 as usize), &self.order) {
            (Some(slot), _) => slot.get(),
            (None, Some(order)) => {
                order.hashed.get(&key).map_or(Slot::UNDEFINED, |(value, _)| value.get())
            }
            (None, None) => Slot::UNDEFINED,
        }
    }

    /// Returns an element's slot, which may be undefined. The caller must not change whether it is defined.
    #[inline(always)]
    pub(crate) fn get_mut(&mut self, key: Key) -> Option<&mut Slot> {
        match self.slots.get_mut(key.0 as usize) {
            Some(slot) => Some(slot),
            None => Some(&mut self.order.as_mut()?.hashed.get_mut(&key)?.0),
        }
    }

    /// Stores a value under a key, or removes the key if the value is undefined. Returns the previous value.
    #[inline(always)]
    pub(crate) fn put(&mut self, key: Key, value: Slot) -> Slot {
        if self.order.is_none() && key.0 == self.size && value.is_defined() {
            self.slots.push(value);
            self.size += 1;
            self.publish();
            return Slot::UNDEFINED;
        }
        let present = match (self.slots.get_mut(key.0 as usize), &mut self.order) {
            (Some(slot), Some(order)) if !slot.is_defined() && value.is_defined() => {
                slot.set(value);
                order.links[key.0 as usize] = order.append(key);
                self.size += 1;
                return Slot::UNDEFINED;
            }
            (Some(slot), _) => Some(slot).filter(|slot| slot.is_defined()),
            (None, order) => order
                .as_mut()
                .filter(|order| !order.hashed.is_empty())
                .and_then(|order| Some(&mut order.hashed.get_mut(&key)?.0)),
        };
        let old = match (present, value.is_defined()) {
            (Some(slot), true) => {
                let old = slot.get();
                slot.set(value);
                return old;
            }
            (Some(slot), false) => *slot,
            (None, _) => Slot::UNDEFINED,
        };
        if value.is_defined() {
            self.insert(key, value.tag, value.word, value.rest);
        } else if old.is_defined() {
            self.remove(key);
        }
        self.publish();
        old
    }

    /// Adds an element that is not the next of a packed array. The value is passed as the fields of its [`Slot`]
    /// (`tag`, `word` and `rest`), so that the caller can keep it in registers.
    #[inline(never)]
    fn insert(&mut self, key: Key, tag: Tag, word: u32, rest: [u32; 2]) {
        let value = Slot { tag, word, rest };
        self.size += 1;
        let index = key.0 as usize;
        let size = self.size as usize;
        let order = self.order.get_or_insert_with(|| Box::new(Order::of_packed(size as u32 - 1)));
        let link = order.append(key);
        let direct = self.slots.len();
        let has_hashed = !order.hashed.is_empty();
        if (direct..4 * size + 16).contains(&index) {
            // Keys that come out of order seldom come alone.
            let count = (direct + direct / 2)
                .min(4 * size + 16)
                .min(*Key::INTS.end() as usize)
                .max(index + 1);
            self.slots.resize(count, Slot::UNDEFINED);
            order.links.resize(count, link);
            if has_hashed {
                for index in direct..count {
                    if let Some(element) = order.hashed.remove(&Key(index as u32)) {
                        (self.slots[index], order.links[index]) = element;
                    }
                }
            }
        }
        match self.slots.get_mut(index) {
            Some(slot) => (*slot, order.links[index]) = (value, link),
            None => {
                order.hashed.insert(key, (value, link));
                order.most_hashed = order.most_hashed.max(order.hashed.len());
            }
        }
    }

    /// Removes an element that is present.
    #[inline(never)]
    fn remove(&mut self, key: Key) {
        self.size -= 1;
        if self.order.is_none() && key.0 == self.size {
            self.slots.pop();
        } else {
            let order = self.order.get_or_insert_with(|| Box::new(Order::of_packed(self.size + 1)));
            let Link { older, newer } = order.link(key);
            order.link_mut(older).newer = newer;
            order.link_mut(newer).older = older;
            match self.slots.get_mut(key.0 as usize) {
                Some(slot) => *slot = Slot::UNDEFINED,
                None => drop(order.hashed.remove(&key)),
            }
        }
        // The array shrinks with its size, and so do its memory and the cost of a copy.
        let most = 32 * self.size as usize + 128;
        let used = self.slots.len() + self.order.as_ref().map_or(0, |order| order.most_hashed);
        if self.order.is_some() && (used > most || self.size == 0) {
            *self = self.entries().collect();
        } else if self.slots.capacity() > 2 * most {
            // The capacity depends on the buffer's earlier users, so it must decide nothing that has a price.
            self.slots.shrink_to_fit();
        }
    }

    /// Removes all elements, and keeps their buffer if it is small.
    pub(super) fn clear(&mut self) {
        self.slots.clear();
        if self.slots.capacity() > MAX_REUSED_SLOTS {
            self.slots = Vec::new();
        }
        self.size = 0;
        self.order = None;
        self.publish();
    }

    /// Makes room for so many elements in all, if the array is packed and not empty.
    #[inline]
    pub(crate) fn reserve_packed(&mut self, size: usize) {
        if self.packed > 0 && self.slots.capacity() < size {
            self.slots.reserve_exact(size - self.slots.len());
            self.publish();
        }
    }

    /// Returns whether the keys count from 0, in order of insertion.
    pub(crate) fn is_packed(&self) -> bool {
        self.order.is_none()
    }

    /// Inserts an element into a packed array, and moves the later ones up.
    pub(crate) fn insert_packed(&mut self, index: u32, value: Slot) {
        debug_assert!(self.is_packed());
        self.slots.insert(index as usize, value);
        self.size += 1;
        self.publish();
    }

    /// Takes an element out of a packed array, and moves the later ones down.
    pub(crate) fn remove_packed(&mut self, index: u32) -> Slot {
        debug_assert!(self.is_packed());
        self.slots[index as usize..].rotate_left(1);
        self.put(Key::index(self.size - 1), Slot::UNDEFINED)
    }

    /// Returns the [work](crate::work) of copying or searching all the elements.
    pub(crate) fn work(&self) -> usize {
        match &self.order {
            None => self.slots.len(),
            Some(order) => 2 * self.slots.len() + 4 * order.most_hashed,
        }
    }

    /// Updates the address and the counts that native code reads. It must follow every change to `slots` or `order`.
    #[inline]
    fn publish(&mut self) {
        self.address = Address::of_mut(&mut self.slots);
        self.direct = self.slots.len() as u32;
        self.packed = if self.order.is_none() { self.direct } else { 0 };
    }

    /// Returns the key that was inserted after `key`, which must be present. For `None`, returns the oldest key.
    #[inline]
    pub(crate) fn key_after(&self, key: Option<Key>) -> Option<Key> {
        match &self.order {
            Some(order) => {
                Some(order.link(key.unwrap_or(Key::NONE)).newer).filter(|&key| key != Key::NONE)
            }
            None => Some(Key(key.map_or(0, |key| key.0 + 1))).filter(|key| key.0 < self.size),
        }
    }

    /// Lists the keys and values, in order of insertion.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (Key, Slot)> {
        std::iter::successors(self.key_after(None), |&key| self.key_after(Some(key)))
            .map(|key| (key, self.get(key)))
    }

    /// Lists the values in no particular order. Holes appear as undefined values.
    pub(crate) fn values(&self) -> impl Iterator<Item = Slot> {
        let hashed = self.order.iter().flat_map(|order| order.hashed.values());
        self.slots.iter().copied().chain(hashed.map(|&(value, _)| value))
    }

    /// Lists the hashed keys, which include all the strings, in no particular order.
    pub(super) fn hashed_keys(&self) -> impl Iterator<Item = Key> {
        self.order.iter().flat_map(|order| order.hashed.keys().copied())
    }

    /// Returns a shallow copy with the same order. The caller must count the new references to any arrays among the
    /// values.
    pub(crate) fn duplicate(&self) -> Self {
        let mut copy = Self { slots: self.slots.clone(), order: self.order.clone(), ..*self };
        copy.publish();
        copy
    }
}

impl FromIterator<(Key, Slot)> for Contents {
    fn from_iter<I: IntoIterator<Item = (Key, Slot)>>(entries: I) -> Self {
        let mut contents = Self::default();
        for (key, value) in entries {
            _ = contents.put(key, value);
        }
        contents
    }
}

/// Builds a packed array. The values must be defined.
impl FromIterator<Slot> for Contents {
    fn from_iter<I: IntoIterator<Item = Slot>>(values: I) -> Self {
        let slots: Vec<_> = values.into_iter().collect();
        let mut contents = Self { size: slots.len() as u32, slots, ..Self::default() };
        contents.publish();
        contents
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whichever way the elements are kept, they act as a list of pairs does.
    #[test]
    fn it_agrees_with_a_list() {
        let mut rng = oorandom::Rand32::new(1);
        for round in 0..200 {
            let mut contents = Contents::default();
            let mut model = Vec::<(Key, u32)>::new();
            for step in 0..600 {
                let key = match rng.rand_range(0..2 + round % 4) {
                    0 | 1 => {
                        Slot::from(model.len() as i32 - rng.rand_range(0..1 + round % 2) as i32)
                    }
                    2 => Slot::from(rng.rand_range(0..300) as i32 - 20),
                    3 => Slot::new(Tag::String, rng.rand_range(0..9)),
                    _ => model.first().map_or(0.into(), |(key, _)| key.value()),
                };
                let key = Key::of(key).unwrap();
                let removes = rng.rand_range(0..600) < step;
                let place = model.iter().position(|&(other, _)| other == key);
                let old =
                    contents.put(key, if removes { Slot::UNDEFINED } else { (step as i32).into() });
                assert_eq!(old.expect(Tag::Int).ok(), place.map(|place| model[place].1));
                match (place, removes) {
                    (Some(place), true) => drop(model.remove(place)),
                    (Some(place), false) => model[place].1 = step,
                    (None, true) => {}
                    (None, false) => model.push((key, step)),
                }
                assert!(
                    contents
                        .entries()
                        .map(|(key, value)| (key, value.word))
                        .eq(model.iter().copied())
                );
                assert_eq!(contents.size as usize, model.len());
            }
        }
    }
}
