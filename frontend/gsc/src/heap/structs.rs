//! Fields that an entity keeps in the host's struct.
//!
//! Such a field has a table entry among the entity's fields like any other, so an access finds it by the same hint and
//! native code needs no layout. The table entry's key has the flag [`IN_STRUCT`], and its slot describes the field
//! instead of holding a value: the tag is the field's type, the word is the distance in bytes from one axis to the
//! next, and the rest is the address. That distance is 0 for an int or a float, so native code can access three words
//! whatever the type.
#![expect(unsafe_code, reason = "reads and writes the host's memory")]

use std::ffi::c_void;
use std::ptr::{self, NonNull};

use super::keyed::TableEntry;
use super::{ENTRY_BYTES, Heap};
use crate::slot::{Slot, Tag};

/// The flag of a field that is in the host's struct.
pub(crate) const IN_STRUCT: u32 = 1 << 31;
/// The flag of a field that was in a struct when the machine was saved, and has no value until the entity
/// is attached again.
pub(crate) const WAITING: u32 = 1 << 30;
/// The flags of a field that is in a struct while the machine is being recorded. Native code does not know this
/// pair, so it leaves each access to the machine.
const IN_RECORDED_STRUCT: u32 = IN_STRUCT | WAITING;

/// One field of a class.
#[derive(Clone, Copy)]
pub(crate) struct StructField {
    pub(crate) name: u32,
    /// `Int`, `Float` or `Vector`.
    pub(crate) tag: Tag,
    pub(crate) offset: usize,
}

impl TableEntry<Slot> {
    /// Returns the address of a field that is in the host's struct.
    #[inline(always)]
    fn address(&self) -> *mut u32 {
        assert!(self.key & IN_STRUCT != 0, "the field is in a struct");
        let [first, second] = self.value.rest.map(u32::to_ne_bytes);
        let bytes = std::array::from_fn(|at| if at < 4 { first[at] } else { second[at - 4] });
        ptr::with_exposed_provenance_mut(u64::from_ne_bytes(bytes) as usize)
    }

    /// Returns whether the field has no value until its entity is attached again after a restore.
    pub(crate) fn is_waiting(&self) -> bool {
        self.key == self.name() | WAITING
    }

    /// Lists the address and the value of each word of a field that is in the host's struct.
    pub(crate) fn struct_words(&self) -> impl Iterator<Item = (usize, u32)> {
        let first = self.address().addr();
        let Slot { tag, word, rest } = self.read_struct();
        let words = [(first, word), (first + 4, rest[0]), (first + 8, rest[1])];
        words.into_iter().take(if tag == Tag::Vector { 3 } else { 1 })
    }

    /// Reads a field that is in a struct.
    #[inline]
    pub(crate) fn read_struct(&self) -> Slot {
        let address = self.address();
        let Slot { tag, word: stride, .. } = self.value;
        // SAFETY: only `attach_struct` sets the flag, and its caller vouches for the field.
        let [x, y, z] = [0, 1, 2].map(|axis| unsafe { *address.byte_add(axis * stride as usize) });
        Slot { tag, word: x, rest: [y, z] }.get()
    }

    /// Writes a field that is in a struct, and returns whether the value fits it. An int fits a float.
    #[inline]
    pub(crate) fn write_struct(&self, value: Slot) -> bool {
        let words: &[u32] = match (self.value.tag, value.tag) {
            (Tag::Int, Tag::Int) | (Tag::Float, Tag::Float) => &[value.word],
            (Tag::Float, Tag::Int) => &[(value.word as i32 as f32).to_bits()],
            (Tag::Vector, Tag::Vector) => &[value.word, value.rest[0], value.rest[1]],
            _ => return false,
        };
        // SAFETY: only `attach_struct` sets the flag, and its caller vouches for a field of this type.
        unsafe { self.address().copy_from_nonoverlapping(words.as_ptr(), words.len()) };
        true
    }
}

impl Heap {
    /// Puts some of an entity's fields in a struct, in place of any that have their names, that are in
    /// another struct, or that are waiting.
    ///
    /// # Safety
    /// The struct must have the fields, aligned, for as long as the entity has their table entries.
    pub(crate) unsafe fn attach_struct(
        &mut self,
        entity: u32,
        fields: impl Iterator<Item = StructField> + Clone,
        host_struct: NonNull<c_void>,
    ) {
        self.retain_fields(entity, |entry| {
            entry.key == entry.name() || fields.clone().any(|field| field.name == entry.name())
        });
        for StructField { name, tag, offset } in fields {
            let address = (host_struct.as_ptr().expose_provenance() + offset) as u64;
            let bytes = address.to_ne_bytes();
            let rest = [0, 4].map(|at| u32::from_ne_bytes([0, 1, 2, 3].map(|i| bytes[at + i])));
            let value = Slot { tag, word: if tag == Tag::Vector { 4 } else { 0 }, rest };
            self.add_flagged_field(entity, TableEntry { key: name | IN_STRUCT, value });
        }
    }

    /// Lists the table entries of an entity's fields that are in the host's struct.
    pub(crate) fn struct_entries(&self, entity: u32) -> impl Iterator<Item = &TableEntry<Slot>> {
        self.objects[entity].fields().entries.iter().filter(|entry| entry.key & IN_STRUCT != 0)
    }

    /// Sets whether native code must leave an entity's struct to helpers, so that a recording sees each access.
    pub(crate) fn set_struct_recorded(&mut self, entity: u32, is_recorded: bool) {
        for entry in &mut self.objects[entity].fields.entries {
            if entry.key & IN_STRUCT != 0 {
                entry.key = entry.name() | if is_recorded { IN_RECORDED_STRUCT } else { IN_STRUCT };
            }
        }
    }

    /// Notes that an entity's field was in one of the host's structs when the machine was saved. `entity` is the
    /// entity's index in the heap, and `name` is the string handle of the field's name.
    pub(crate) fn add_waiting_field(&mut self, entity: u32, name: u32) {
        self.add_flagged_field(entity, TableEntry { key: name | WAITING, value: Slot::UNDEFINED });
    }

    /// Adds a table entry whose key has flags, in place of any field of the same name. `entity` is the index in the
    /// heap of the entity that gets it.
    fn add_flagged_field(&mut self, entity: u32, entry: TableEntry<Slot>) {
        self.charge(ENTRY_BYTES);
        let old = self.objects[entity].edit(|fields, _| {
            let index = fields.find_or_add(entry.name());
            std::mem::replace(&mut fields.entries[index as usize], entry)
        });
        self.release(old.value);
    }

    /// Copies an entity's fields from its struct into the machine. Those that are waiting become undefined.
    pub(crate) fn detach(&mut self, entity: u32) {
        for entry in &mut self.objects[entity].fields.entries {
            if entry.key & IN_STRUCT != 0 {
                entry.value = entry.read_struct();
            }
            entry.key = entry.name();
        }
    }
}
