//! Strings, objects and arrays.
//!
//! Slots hold plain handles, and a collection frees what nothing reaches. Counting is needed only to
//! tell whether an array is shared, and is put off until someone writes one:
//!
//! - An array counts its `holders` in the heap, and in threads that have not run for a while.
//! - It `is_exclusive` if it is known to have one reference, as a new one has. A read that may be kept clears
//!   that, and a store moves the reference.
//! - A write to any other counts the remaining references too, and then copies it or marks it.
//! - A holder that has become garbage counts for ever. That costs the next writer one copy, but copies are
//!   charged to the budget, and so must not depend on when garbage is collected.

mod arena;
mod array;
mod collect;
mod joins;
mod keyed;
mod strings;
mod structs;

use hashbrown::HashMap;
use scriptlift_runtime::abi::Address;

use self::arena::{Arena, Record};
pub(crate) use self::array::{Contents, Key};
pub(crate) use self::collect::Collection;
use self::joins::Joins;
pub(crate) use self::keyed::Entry;
use self::keyed::Keyed;
pub(crate) use self::strings::Strings;
pub(crate) use self::structs::{IN_STRUCT, StructField, WAITING};
use crate::FaultKind;
use crate::machine::Registrations;
use crate::slot::{Slot, Tag};

/// The object that is always empty. Native code reads it, and array 0, in place of a value that has
/// another type.
pub(crate) const NOTHING: u32 = 0;
pub(crate) const LEVEL: u32 = 1;
pub(crate) const ANIM: u32 = 2;

/// What may be allocated between two collections, at least.
const MIN_ALLOWANCE: isize = 256 << 10;
/// What a string, a field or an element is taken to cost.
pub(crate) const ENTRY_BYTES: usize = 64;
/// What an empty object, array or thread is taken to cost.
pub(crate) const RECORD_BYTES: usize = 128;

#[repr(C)]
pub(crate) struct Heap {
    pub(crate) objects: Arena<Object>,
    pub(crate) arrays: Arena<Array>,
    pub(crate) strings: Strings,
    /// Where strings are joined.
    pub(crate) scratch: Vec<u8>,
    pub(crate) joins: Joins,
    /// The strings of one byte that have been asked for since the last collection.
    characters: Box<[Option<u32>; 256]>,
    /// How often the host has pinned each object and array.
    pub(crate) pins: HashMap<(Tag, u32), u32>,
    /// What may still be allocated before a collection is due.
    allowance: isize,
    /// Makes one due after every few allocations, so that a test meets many.
    collects_often: bool,
    /// The arrays that a collection has found to be counted wrongly.
    pub(crate) miscounted: usize,
}

/// It fills one cache line.
#[derive(Default)]
#[repr(C, align(64))]
pub(crate) struct Array {
    pub(crate) contents: Contents,
    /// The count is too high if garbage has held the array.
    pub(crate) holders: u32,
    pub(crate) is_exclusive: u32,
}

/// All that finding a field needs is in its first cache line.
#[derive(Default)]
#[repr(C, align(64))]
pub(crate) struct Object {
    /// The entries of `fields`, and how many of them may be read and written.
    pub(crate) address: Address,
    pub(crate) readable: u32,
    pub(crate) writable: u32,
    pub(crate) life: Life,
    /// By name. A field that is removed keeps its place, so that no hint goes stale.
    fields: Keyed<Slot>,
    /// The host's number for an entity.
    pub(crate) number: u64,
    /// By event.
    pub(crate) events: Keyed<Registrations>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u32)]
pub(crate) enum Life {
    #[default]
    Struct,
    Entity,
    /// In this tick.
    Removed,
    /// In an earlier one.
    Gone,
}

impl Object {
    #[inline]
    pub(crate) fn fields(&self) -> &Keyed<Slot> {
        &self.fields
    }

    /// Changes which fields there are, and tells native code.
    #[inline(always)]
    pub(crate) fn edit<R>(&mut self, edit: impl FnOnce(&mut Keyed<Slot>, &mut Life) -> R) -> R {
        let result = edit(&mut self.fields, &mut self.life);
        (self.address, self.readable) =
            (Address::of_mut(&mut self.fields.entries), self.fields.entries.len() as u32);
        self.writable = if self.life < Life::Removed { self.readable } else { 0 };
        result
    }
}

impl Record for Object {
    #[inline]
    fn clear(&mut self) {
        (self.life, self.number) = (Life::Struct, 0);
        self.edit(|fields, _| fields.clear());
        if self.events.entries.capacity() > 0 {
            self.events = Keyed::default();
        }
    }
}

impl Record for Array {
    #[inline]
    fn clear(&mut self) {
        self.contents.clear();
        (self.holders, self.is_exclusive) = (0, 0);
    }
}

impl Heap {
    pub(crate) fn new(strings: Strings) -> Self {
        let (objects, arrays) = (Arena::new(ANIM + 1), Arena::new(1));
        Self {
            objects,
            arrays,
            strings,
            scratch: Vec::new(),
            joins: Joins::default(),
            characters: Box::new([None; 256]),
            pins: HashMap::new(),
            allowance: MIN_ALLOWANCE,
            collects_often: false,
            miscounted: 0,
        }
    }

    /// A heap with empty objects and arrays of these generations. It keeps this one's strings, so that
    /// the names which the host has bound stay what they are.
    pub(crate) fn with_places(&self, objects: Vec<u32>, arrays: Vec<u32>) -> Self {
        Self {
            objects: self.objects.restored(objects),
            arrays: self.arrays.restored(arrays),
            strings: self.strings.clone(),
            scratch: Vec::new(),
            joins: Joins::default(),
            characters: Box::new([None; 256]),
            pins: self
                .pins
                .iter()
                .filter(|((tag, _), _)| *tag == Tag::String)
                .map(|(&name, &count)| (name, count))
                .collect(),
            ..*self
        }
    }

    #[cfg(feature = "generate")]
    pub(crate) fn collect_often(&mut self) {
        (self.allowance, self.collects_often) = (0, true);
    }

    #[inline]
    pub(crate) fn charge(&mut self, bytes: usize) {
        self.allowance -= bytes as isize;
    }

    /// Takes back the charge for memory that has been freed without a collection.
    #[inline]
    pub(crate) fn refund(&mut self, bytes: usize) {
        // A collection that is due stays so, since the heap may be past its limit.
        if !self.is_collection_due() {
            self.allowance += bytes as isize;
        }
    }

    #[inline]
    pub(crate) fn is_collection_due(&self) -> bool {
        self.allowance < 0
    }

    /// Whether so many bytes can be charged without making a collection due.
    #[inline]
    pub(crate) fn has_allowance_for(&self, bytes: usize) -> bool {
        self.allowance >= bytes as isize
    }

    #[inline]
    pub(crate) fn string(&mut self, text: &[u8]) -> Slot {
        let (string, is_new) = self.strings.intern(text);
        if is_new {
            self.charge(ENTRY_BYTES + text.len());
        }
        Slot::new(Tag::String, string)
    }

    /// The string of one byte.
    #[inline]
    pub(crate) fn character(&mut self, byte: u8) -> Slot {
        match self.characters[usize::from(byte)] {
            Some(string) => Slot::new(Tag::String, string),
            None => {
                let string = self.string(&[byte]);
                self.characters[usize::from(byte)] = Some(string.word);
                string
            }
        }
    }

    /// A string that is never freed, for a name that the host has bound.
    pub(crate) fn pinned_string(&mut self, text: &[u8]) -> u32 {
        let string = self.string(text).word;
        self.pins.insert((Tag::String, string), 1);
        string
    }

    #[inline]
    pub(crate) fn new_object(&mut self, life: Life, number: u64) -> Slot {
        self.charge(RECORD_BYTES);
        let object = self.objects.add();
        let record = &mut self.objects[object];
        (record.life, record.number) = (life, number);
        Slot::new(Tag::Object, object)
    }

    #[inline]
    pub(crate) fn empty_array(&mut self) -> Slot {
        self.charge(RECORD_BYTES);
        let array = self.arrays.add();
        self.arrays[array].is_exclusive = 1;
        Slot::new(Tag::Array, array)
    }

    /// An array of values that are held already.
    pub(crate) fn new_array(&mut self, contents: Contents) -> Slot {
        self.charge(contents.size as usize * ENTRY_BYTES);
        let array = self.empty_array();
        self.arrays[array.word].contents = contents;
        array
    }

    /// An array of the values that are defined, with keys from 0.
    pub(crate) fn list(&mut self, values: impl IntoIterator<Item = Slot>) -> Slot {
        let contents: Contents = values.into_iter().filter(|value| value.is_defined()).collect();
        contents.values().for_each(|value| self.hold(value));
        self.new_array(contents)
    }

    /// Notes that a value may get another reference on a thread's stack.
    #[inline]
    pub(crate) fn share(&mut self, value: Slot) {
        if value.tag == Tag::Array {
            self.arrays[value.word].is_exclusive = 0;
        }
    }

    /// Notes that a value has a new reference anywhere else.
    #[inline]
    pub(crate) fn hold(&mut self, value: Slot) {
        if value.tag == Tag::Array {
            let array = &mut self.arrays[value.word];
            (array.holders, array.is_exclusive) = (array.holders + 1, 0);
        }
    }

    /// Notes that a reference has moved from a thread's stack into the heap.
    #[inline]
    fn take_over(&mut self, value: Slot) {
        if value.tag == Tag::Array {
            self.arrays[value.word].holders += 1;
        }
    }

    #[inline]
    pub(crate) fn release(&mut self, value: Slot) {
        if value.tag == Tag::Array {
            self.arrays[value.word].holders -= 1;
        }
    }

    /// Stores an element in place, or removes it if the value is undefined.
    #[inline(always)]
    pub(crate) fn put(&mut self, array: u32, key: Key, value: Slot) {
        self.take_over(value);
        let old = self.arrays[array].contents.put(key, value);
        self.release(old);
        if !old.is_defined() && value.is_defined() {
            self.charge(ENTRY_BYTES);
        }
    }

    /// Stores a field in the machine. `index` is that of its entry, if it has one.
    #[inline]
    pub(crate) fn set_field(&mut self, object: u32, name: u32, index: Option<u32>, value: Slot) {
        let Some(index) = index else { return self.add_field(object, name, value) };
        self.take_over(value);
        let entry = &mut self.objects[object].fields.entries[index as usize];
        let old = std::mem::replace(entry, Entry { value, key: name });
        self.release(old.value);
    }

    /// Stores a field in the machine that has no entry yet.
    #[inline(always)]
    pub(crate) fn add_field(&mut self, object: u32, name: u32, value: Slot) {
        self.charge(ENTRY_BYTES);
        self.take_over(value);
        self.objects[object].edit(|fields, _| fields.push(name, value));
    }

    /// Takes away the fields that are not to be kept.
    pub(crate) fn retain_fields(&mut self, object: u32, keeps: impl Fn(&Entry<Slot>) -> bool) {
        for index in 0..self.objects[object].fields.entries.len() {
            let entry = &self.objects[object].fields.entries[index];
            if !keeps(entry) {
                self.release(entry.value);
            }
        }
        self.objects[object].edit(|fields, _| fields.retain(|entry| keeps(entry)));
    }

    /// Checks the receiver of one of the host's methods.
    #[inline]
    pub(crate) fn require_entity(&self, receiver: Slot) -> Result<(), FaultKind> {
        match self.objects[receiver.expect(Tag::Object)?].life {
            Life::Entity => Ok(()),
            Life::Removed | Life::Gone => Err(FaultKind::Removed),
            Life::Struct => Err(FaultKind::Type),
        }
    }

    #[inline]
    pub(crate) fn is_removed(&self, value: Slot) -> bool {
        value.tag == Tag::Object && self.objects[value.word].life >= Life::Removed
    }
}
