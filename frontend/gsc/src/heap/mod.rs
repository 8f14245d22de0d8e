//! The heap: strings, objects and arrays.
//!
//! Slots hold plain handles, and a mark-and-sweep collection frees what nothing reaches. Arrays are copied on write.
//! Reference counts are needed only to tell whether an array is shared, and counting is deferred until a script writes
//! to one:
//!
//! - An array's `holders` counts the references to it from the heap, and from threads that have not run for a while.
//! - An array `is_exclusive` if it is known to have one reference, as a new one has. A read whose result may be kept
//!   clears that flag. A store only moves the reference.
//! - A write to an array that is not exclusive counts the remaining references too. It then copies the array if that is
//!   shared, and otherwise marks it exclusive.
//! - A holder that has become garbage counts for ever. That costs the next writer one copy. Copies are charged to the
//!   budget, and so must not depend on when garbage is collected.
//!
//! The *allowance* is the number of bytes that may still be allocated before a collection is due.

mod arena;
mod array;
mod collect;
mod joins;
mod keyed;
mod registration;
mod strings;
mod structs;

use hashbrown::HashMap;
use scriptlift_runtime::abi::Address;

use self::arena::{Arena, Record};
pub(crate) use self::array::{Contents, Key};
pub(crate) use self::collect::Collection;
use self::joins::Joins;
use self::keyed::KeyedTable;
pub(crate) use self::keyed::TableEntry;
pub(crate) use self::registration::{Registration, Registrations};
pub(crate) use self::strings::Strings;
pub(crate) use self::structs::{IN_STRUCT, StructField, WAITING};
use crate::FaultKind;
use crate::slot::{Slot, Tag};

/// The index of the object that is always empty. Native code reads it, and array 0, in place of a value that has
/// another type.
pub(crate) const NOTHING: u32 = 0;
pub(crate) const LEVEL: u32 = 1;
pub(crate) const ANIM: u32 = 2;

/// The fewest bytes that may be allocated between two collections.
const MIN_ALLOWANCE: isize = 256 << 10;
/// The bytes that a string, a field or an element is taken to cost.
pub(crate) const ENTRY_BYTES: usize = 64;
/// The bytes that an empty object, array or thread is taken to cost.
pub(crate) const RECORD_BYTES: usize = 128;

/// A machine's objects, arrays and strings, with the state that decides when garbage is collected.
#[repr(C)]
pub(crate) struct Heap {
    pub(crate) objects: Arena<Object>,
    pub(crate) arrays: Arena<Array>,
    pub(crate) strings: Strings,
    /// A reusable buffer in which strings are joined.
    pub(crate) scratch: Vec<u8>,
    pub(crate) joins: Joins,
    /// The strings of one byte that have been asked for since the last collection.
    characters: Box<[Option<u32>; 256]>,
    /// How often the host has pinned each object and array.
    pub(crate) pins: HashMap<(Tag, u32), u32>,
    /// The bytes that may still be allocated before a collection is due. One is due while this is negative.
    allowance: isize,
    /// Whether a collection is due after every few allocations, so that a test meets many.
    collects_often: bool,
    /// The number of arrays that collections have found to be counted wrongly. The fuzzer checks that it is 0.
    pub(crate) miscounted: usize,
}

/// An array and the state of its sharing. It fills one cache line.
#[derive(Default)]
#[repr(C, align(64))]
pub(crate) struct Array {
    pub(crate) contents: Contents,
    /// The number of counted references to the array. It is too high if garbage has held the array.
    pub(crate) holders: u32,
    /// 1 if the array is known to have a single reference, so that it can be written in place, and otherwise 0.
    pub(crate) is_exclusive: u32,
}

/// A struct or an entity. All that finding a field needs is in its first cache line.
#[derive(Default)]
#[repr(C, align(64))]
pub(crate) struct Object {
    /// The address of the table entries of `fields`, for native code.
    pub(crate) address: Address,
    /// The number of table entries that native code may read.
    pub(crate) readable: u32,
    /// The number of table entries that native code may write. It is 0 for a removed entity.
    pub(crate) writable: u32,
    pub(crate) life: Life,
    /// The fields, by the string of their name. A removed field keeps its table entry, so that no hint goes stale.
    fields: KeyedTable<Slot>,
    /// The host's number for an entity.
    pub(crate) number: u64,
    /// The waiters and endons, by the string of their event.
    pub(crate) events: KeyedTable<Registrations>,
}

/// Whether an object is a struct or an entity, and whether an entity has been removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u32)]
pub(crate) enum Life {
    #[default]
    Struct,
    Entity,
    /// An entity that has been removed in this tick. Its fields can still be read.
    Removed,
    /// An entity that was removed in an earlier tick. It has no fields.
    Gone,
}

impl Object {
    /// Returns the object's fields, by the string of their name.
    #[inline]
    pub(crate) fn fields(&self) -> &KeyedTable<Slot> {
        &self.fields
    }

    /// Lets `edit` change the set of fields or the object's life, and then updates the address and the counts that
    /// native code reads.
    #[inline(always)]
    pub(crate) fn edit<R>(
        &mut self,
        edit: impl FnOnce(&mut KeyedTable<Slot>, &mut Life) -> R,
    ) -> R {
        let result = edit(&mut self.fields, &mut self.life);
        self.address = Address::of_mut(&mut self.fields.entries);
        self.readable = self.fields.entries.len() as u32;
        self.writable = if self.life < Life::Removed { self.readable } else { 0 };
        result
    }
}

impl Record for Object {
    #[inline]
    fn clear(&mut self) {
        self.life = Life::Struct;
        self.number = 0;
        self.edit(|fields, _| fields.clear());
        if self.events.entries.capacity() > 0 {
            self.events = KeyedTable::default();
        }
    }
}

impl Record for Array {
    #[inline]
    fn clear(&mut self) {
        self.contents.clear();
        self.holders = 0;
        self.is_exclusive = 0;
    }
}

impl Heap {
    /// Creates a heap with the program's `strings`, the global structs `level` and `anim`, and the empty object and
    /// array at index 0.
    pub(crate) fn new(strings: Strings) -> Self {
        let objects = Arena::new(ANIM + 1);
        let arrays = Arena::new(1);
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

    /// Returns the heap into which a save is restored. Its objects and arrays are empty, and have the given
    /// generations. It keeps this heap's strings, so that the names which the host has bound keep their handles.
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

    /// Makes a collection due after every few allocations, so that a test exercises many collections.
    #[cfg(feature = "generate")]
    pub(crate) fn collect_often(&mut self) {
        self.allowance = 0;
        self.collects_often = true;
    }

    /// Counts an allocation of so many bytes toward the next collection.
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

    /// Returns whether enough has been allocated since the last collection that another should run.
    #[inline]
    pub(crate) fn is_collection_due(&self) -> bool {
        self.allowance < 0
    }

    /// Returns whether so many bytes can be charged without making a collection due.
    #[inline]
    pub(crate) fn has_allowance_for(&self, bytes: usize) -> bool {
        self.allowance >= bytes as isize
    }

    /// Interns a text, charges for it if it is new, and returns it as a string value.
    #[inline]
    pub(crate) fn string(&mut self, text: &[u8]) -> Slot {
        let (string, is_new) = self.strings.intern(text);
        if is_new {
            self.charge(ENTRY_BYTES + text.len());
        }
        Slot::new(Tag::String, string)
    }

    /// Returns the string that consists of one byte.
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

    /// Interns a name that the host has bound, so that it is never freed, and returns its handle.
    pub(crate) fn pinned_string(&mut self, text: &[u8]) -> u32 {
        let string = self.string(text).word;
        self.pins.insert((Tag::String, string), 1);
        string
    }

    /// Allocates a struct or an entity without fields, as `life` says. `number` is the host's number for an entity.
    #[inline]
    pub(crate) fn new_object(&mut self, life: Life, number: u64) -> Slot {
        self.charge(RECORD_BYTES);
        let object = self.objects.add();
        let record = &mut self.objects[object];
        record.life = life;
        record.number = number;
        Slot::new(Tag::Object, object)
    }

    /// Allocates an empty array. It has one reference, so it is marked as writable in place.
    #[inline]
    pub(crate) fn empty_array(&mut self) -> Slot {
        self.charge(RECORD_BYTES);
        let array = self.arrays.add();
        self.arrays[array].is_exclusive = 1;
        Slot::new(Tag::Array, array)
    }

    /// Creates an array with these contents. The caller must already have called [`hold`](Self::hold) on the values.
    pub(crate) fn new_array(&mut self, contents: Contents) -> Slot {
        self.charge(contents.size as usize * ENTRY_BYTES);
        let array = self.empty_array();
        self.arrays[array.word].contents = contents;
        array
    }

    /// Creates an array of those values that are defined, with keys from 0.
    pub(crate) fn list(&mut self, values: impl IntoIterator<Item = Slot>) -> Slot {
        let contents: Contents = values.into_iter().filter(|value| value.is_defined()).collect();
        for value in contents.values() {
            self.hold(value);
        }
        self.new_array(contents)
    }

    /// Notes that a value may get another reference on a thread's stack: an array is then no longer known to have a
    /// single reference, so the next write to it checks whether it needs a copy.
    #[inline]
    pub(crate) fn share(&mut self, value: Slot) {
        if value.tag == Tag::Array {
            self.arrays[value.word].is_exclusive = 0;
        }
    }

    /// Counts a new reference to an array from anywhere but the running stack. Values of other types are ignored.
    #[inline]
    pub(crate) fn hold(&mut self, value: Slot) {
        if value.tag == Tag::Array {
            let array = &mut self.arrays[value.word];
            array.holders += 1;
            array.is_exclusive = 0;
        }
    }

    /// Counts a reference to an array that has moved from a thread's stack into the heap. An array that was known to
    /// have a single reference still is.
    #[inline]
    fn hold_moved(&mut self, value: Slot) {
        if value.tag == Tag::Array {
            self.arrays[value.word].holders += 1;
        }
    }

    /// Drops one counted reference to an array. Values of other types are ignored.
    #[inline]
    pub(crate) fn release(&mut self, value: Slot) {
        if value.tag == Tag::Array {
            self.arrays[value.word].holders -= 1;
        }
    }

    /// Stores an element in place, or removes it if the value is undefined. `array` is the array's index in the heap.
    #[inline(always)]
    pub(crate) fn put(&mut self, array: u32, key: Key, value: Slot) {
        self.hold_moved(value);
        let old = self.arrays[array].contents.put(key, value);
        self.release(old);
        if !old.is_defined() && value.is_defined() {
            self.charge(ENTRY_BYTES);
        }
    }

    /// Stores a field that the machine keeps. `index` is that of the field's table entry, if it has one. `object` is
    /// the object's index in the heap, and `name` is the string handle of the field's name.
    #[inline]
    pub(crate) fn set_field(&mut self, object: u32, name: u32, index: Option<u32>, value: Slot) {
        let Some(index) = index else { return self.add_field(object, name, value) };
        self.hold_moved(value);
        let entry = &mut self.objects[object].fields.entries[index as usize];
        let old = std::mem::replace(entry, TableEntry { value, key: name });
        self.release(old.value);
    }

    /// Stores a field that the machine keeps, and that has no table entry yet. `object` is the object's index in the
    /// heap, and `name` is the string handle of the field's name.
    #[inline(always)]
    pub(crate) fn add_field(&mut self, object: u32, name: u32, value: Slot) {
        self.charge(ENTRY_BYTES);
        self.hold_moved(value);
        self.objects[object].edit(|fields, _| fields.push(name, value));
    }

    /// Removes the fields of an object for which `keeps` returns false.
    pub(crate) fn retain_fields(&mut self, object: u32, keeps: impl Fn(&TableEntry<Slot>) -> bool) {
        for index in 0..self.objects[object].fields.entries.len() {
            let entry = &self.objects[object].fields.entries[index];
            if !keeps(entry) {
                self.release(entry.value);
            }
        }
        self.objects[object].edit(|fields, _| fields.retain(|entry| keeps(entry)));
    }

    /// Checks that a value is a live entity, as the receiver of a builtin method must be.
    #[inline]
    pub(crate) fn require_entity(&self, receiver: Slot) -> Result<(), FaultKind> {
        match self.objects[receiver.expect(Tag::Object)?].life {
            Life::Entity => Ok(()),
            Life::Removed | Life::Gone => Err(FaultKind::Removed),
            Life::Struct => Err(FaultKind::Type),
        }
    }

    /// Returns whether a value is an entity that the host has removed.
    #[inline]
    pub(crate) fn is_removed(&self, value: Slot) -> bool {
        value.tag == Tag::Object && self.objects[value.word].life >= Life::Removed
    }
}
