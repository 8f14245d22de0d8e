//! Finds where an object's field is kept.
//!
//! Each instruction that names a field has a *site* of two link words: the string of the name, and a *hint*. The hint
//! is the index of the table entry at which the field was last found, so it works as an inline cache.

use super::World;
use crate::heap::{IN_STRUCT, Life, StructField, TableEntry, WAITING};
use crate::script::Selector;
use crate::slot::Slot;

/// Where an object's field is kept.
#[derive(Clone, Copy)]
pub(crate) enum Location {
    /// The machine stores the field, in the table entry at this index.
    Stored(u32),
    /// The field is in the host's struct, and the table entry at this index describes it.
    InStruct(u32),
    /// The field was in the host's struct when the machine was saved, and the entity has not been attached since.
    Waiting,
    /// The host keeps the field, behind the accessor of this number.
    Bound(u32),
    /// The field has never been set.
    Absent,
}

/// A field or a local, packed into one word for native code to pass to a helper. The low bits say which object has the
/// field, or that it is a local. The high bits are the field's site, or the local's slot.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct FieldAccess(u32);

impl FieldAccess {
    /// The number of low bits that choose the object. A global struct is its own index there, which is less than the
    /// three codes below.
    const OBJECT_BITS: u32 = 3;
    const THIS: u32 = 5;
    const OPERAND: u32 = 6;
    const LOCAL: u32 = 7;

    /// Encodes an access to a field of `object`. `site` is the index in the module of the link word with the field's
    /// name.
    #[cfg(feature = "lift")]
    pub(crate) fn new(object: Selector, site: u32) -> Self {
        let object = match object {
            Selector::Global(object) => object,
            Selector::This => Self::THIS,
            Selector::Operand => Self::OPERAND,
        };
        Self(site << Self::OBJECT_BITS | object)
    }

    /// Encodes an access to the local in this slot of the frame.
    #[cfg(feature = "lift")]
    pub(crate) fn of_local(slot: u8) -> Self {
        Self(u32::from(slot) << Self::OBJECT_BITS | Self::LOCAL)
    }

    /// Returns the low bits: `THIS`, `OPERAND`, `LOCAL`, or the heap index of a global struct.
    fn kind(self) -> u32 {
        self.0 & ((1 << Self::OBJECT_BITS) - 1)
    }

    /// Returns the high bits: the index of the link word with the field's name, or a local's slot.
    pub(crate) fn site(self) -> u32 {
        self.0 >> Self::OBJECT_BITS
    }

    /// Returns the local's slot in the frame, if this names a local.
    pub(crate) fn local(self) -> Option<u32> {
        (self.kind() == Self::LOCAL).then(|| self.site())
    }

    /// Returns which object has the field. The access must not be to a local.
    pub(crate) fn object(self) -> Selector {
        match self.kind() {
            Self::THIS => Selector::This,
            Self::OPERAND => Selector::Operand,
            object => Selector::Global(object),
        }
    }

    /// Returns the number of operands that choosing the object pops, which is 0 or 1.
    pub(crate) fn pops(self) -> u32 {
        (self.kind() == Self::OPERAND).into()
    }
}

impl From<FieldAccess> for u32 {
    fn from(access: FieldAccess) -> Self {
        access.0
    }
}

/// The fields that the host has bound to accessors, and the layouts of its structs.
#[derive(Default)]
pub(crate) struct HostFields {
    /// For each string, the number of the accessor that is bound to that name.
    accessors: Vec<Option<u32>>,
    /// For each accessor, the string of its name.
    pub(crate) names: Vec<u32>,
    pub(crate) classes: Vec<Box<[StructField]>>,
}

impl HostFields {
    /// Returns the number of the accessor that the host has bound to the field `name`, a string's handle, if any.
    #[inline(always)]
    pub(crate) fn accessor(&self, name: u32) -> Option<u32> {
        *self.accessors.get(name as usize)?
    }

    /// Binds the field `name`, a string's handle, to `accessor`, which must be the next unused number.
    pub(crate) fn bind(&mut self, name: u32, accessor: u32) {
        self.accessors.resize(self.accessors.len().max(name as usize + 1), None);
        self.accessors[name as usize] = Some(accessor);
        self.names.push(name);
    }
}

impl World {
    /// Reads an entity's field that is in the host's struct, by the index of its table entry.
    #[inline(always)]
    pub(crate) fn read_struct(&self, entity: u32, index: u32) -> Slot {
        let entry = &self.heap.objects[entity].fields().entries[index as usize];
        if self.recorder.is_on() {
            self.record_struct_read(entity, entry);
        }
        entry.read_struct()
    }

    /// Makes a script's write to the field of an entity that is in a struct. Returns whether the value fits it.
    #[inline(always)]
    pub(crate) fn write_struct(&self, entity: u32, index: u32, value: Slot) -> bool {
        let entry = &self.heap.objects[entity].fields().entries[index as usize];
        let fits = entry.write_struct(value);
        if fits && self.recorder.is_on() {
            self.record_struct_write(entity, entry);
        }
        fits
    }

    /// Copies an entity's fields from its struct into the machine. Those that are waiting become undefined.
    pub(crate) fn detach(&mut self, entity: u32) {
        if self.recorder.is_on() {
            for entry in self.heap.struct_entries(entity) {
                self.record_struct_read(entity, entry);
            }
        }
        self.heap.detach(entity);
    }

    /// Finds where an object's field is kept. `object` is the object's index in the heap, and `name` is the string
    /// handle of the field's name.
    #[inline(always)]
    pub(crate) fn locate_field(&self, object: u32, name: u32) -> Location {
        let record = &self.heap.objects[object];
        // An entity has no table entry for a name that is bound.
        if matches!(record.life, Life::Entity | Life::Removed)
            && let Some(accessor) = self.host_fields.accessor(name)
        {
            return Location::Bound(accessor);
        }
        let Some(index) = record.fields().find(name) else { return Location::Absent };
        match record.fields().entries[index as usize].key & (IN_STRUCT | WAITING) {
            0 => Location::Stored(index),
            WAITING => Location::Waiting,
            _ => Location::InStruct(index),
        }
    }

    /// Finds where an object keeps a field. `site` is the index of two link words: the field's name, and the index at
    /// which it was last found. That cached index is tried first, and usually holds.
    #[inline(always)]
    pub(crate) fn locate_at_site(&mut self, object: u32, site: u32) -> Location {
        let name = self.links[site as usize];
        let hint = self.links[site as usize + 1];
        match self.heap.objects[object].fields().entries.get(hint as usize) {
            Some(entry) if entry.key == name => Location::Stored(hint),
            Some(entry) if entry.key == name | IN_STRUCT => Location::InStruct(hint),
            _ => self.locate_and_hint(object, site),
        }
    }

    /// Finds a field by its name after the inline cache has missed, and updates the cache. `site` is the index of two
    /// link words: the name, and the cached index.
    #[inline(always)]
    fn locate_and_hint(&mut self, object: u32, site: u32) -> Location {
        let location = self.locate_field(object, self.links[site as usize]);
        if let Location::Stored(index) | Location::InStruct(index) = location {
            self.links[site as usize + 1] = index;
        }
        location
    }

    /// Tells the recorder of each word that is read from an entity's field in the host's struct.
    #[cold]
    fn record_struct_read(&self, entity: u32, entry: &TableEntry<Slot>) {
        for (address, word) in entry.struct_words() {
            self.recorder.struct_read(entity, address, word);
        }
    }

    /// Tells the recorder of each word that a script has written to an entity's field in the host's struct.
    #[cold]
    fn record_struct_write(&self, entity: u32, entry: &TableEntry<Slot>) {
        for (address, word) in entry.struct_words() {
            self.recorder.struct_written(entity, address, word);
        }
    }
}
