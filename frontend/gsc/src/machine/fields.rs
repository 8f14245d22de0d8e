//! Finds where an object's field is kept.

use super::World;
use crate::heap::{IN_STRUCT, Life, StructField, WAITING};
use crate::script::Selector;
use crate::slot::Slot;

/// Where an object's field is. An index is that of its entry.
#[derive(Clone, Copy)]
pub(crate) enum Location {
    Stored(u32),
    InStruct(u32),
    /// It was in a struct when the machine was saved.
    Waiting,
    /// Behind the host's accessor of this number.
    Bound(u32),
    /// It has never been set.
    Absent,
}

/// How native code names a field to a helper: a site's link word, above the object that it is a field of. It can name a
/// local instead.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct FieldAccess(u32);

impl FieldAccess {
    /// The bits for the object. A global struct stands for itself there, and is numbered below these.
    const OBJECT_BITS: u32 = 3;
    const THIS: u32 = 5;
    const OPERAND: u32 = 6;
    const LOCAL: u32 = 7;

    #[cfg(feature = "lift")]
    pub(crate) fn new(object: Selector, site: u32) -> Self {
        let object = match object {
            Selector::Global(object) => object,
            Selector::This => Self::THIS,
            Selector::Operand => Self::OPERAND,
        };
        Self(site << Self::OBJECT_BITS | object)
    }

    #[cfg(feature = "lift")]
    pub(crate) fn of_local(slot: u8) -> Self {
        Self(u32::from(slot) << Self::OBJECT_BITS | Self::LOCAL)
    }

    fn kind(self) -> u32 {
        self.0 & ((1 << Self::OBJECT_BITS) - 1)
    }

    pub(super) fn site(self) -> u32 {
        self.0 >> Self::OBJECT_BITS
    }

    /// The slot of the frame that it names, if it names a local.
    pub(super) fn local(self) -> Option<u32> {
        (self.kind() == Self::LOCAL).then(|| self.site())
    }

    pub(super) fn object(self) -> Selector {
        match self.kind() {
            Self::THIS => Selector::This,
            Self::OPERAND => Selector::Operand,
            object => Selector::Global(object),
        }
    }

    /// The operands that choosing the object pops.
    pub(super) fn pops(self) -> u32 {
        (self.kind() == Self::OPERAND).into()
    }
}

impl From<FieldAccess> for u32 {
    fn from(access: FieldAccess) -> Self {
        access.0
    }
}

/// What the host has said about the fields of entities.
#[derive(Default)]
pub(crate) struct HostFields {
    /// For each string, the number of the accessor that is bound to that name.
    accessors: Vec<Option<u32>>,
    /// For each accessor, the string of its name.
    pub(crate) names: Vec<u32>,
    pub(crate) classes: Vec<Box<[StructField]>>,
}

impl HostFields {
    #[inline(always)]
    pub(crate) fn accessor(&self, name: u32) -> Option<u32> {
        *self.accessors.get(name as usize)?
    }

    pub(crate) fn bind(&mut self, name: u32, accessor: u32) {
        self.accessors.resize(self.accessors.len().max(name as usize + 1), None);
        self.accessors[name as usize] = Some(accessor);
        self.names.push(name);
    }
}

impl World {
    /// Reads the field of an entity that is in a struct, by the index of its entry.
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

    /// Finds a field by the string of its name.
    #[inline(always)]
    pub(crate) fn locate_field(&self, object: u32, name: u32) -> Location {
        let record = &self.heap.objects[object];
        // An entity has no entry for a name that is bound.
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

    /// Finds the field of the site whose link words start at `site`. It is where the site last found it, as
    /// a rule.
    #[inline(always)]
    pub(crate) fn locate_at_site(&mut self, object: u32, site: u32) -> Location {
        let (name, hint) = (self.links[site as usize], self.links[site as usize + 1]);
        match self.heap.objects[object].fields().entries.get(hint as usize) {
            Some(entry) if entry.key == name => Location::Stored(hint),
            Some(entry) if entry.key == name | IN_STRUCT => Location::InStruct(hint),
            _ => self.locate_and_hint(object, site),
        }
    }

    /// Finds the field of a site whose hint has missed, and leaves a new hint.
    #[inline(always)]
    fn locate_and_hint(&mut self, object: u32, site: u32) -> Location {
        let location = self.locate_field(object, self.links[site as usize]);
        if let Location::Stored(index) | Location::InStruct(index) = location {
            self.links[site as usize + 1] = index;
        }
        location
    }
}
