//! Finds where an object's field is kept.

use super::World;
use crate::heap::{IN_STRUCT, Life, StructField, WAITING};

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

/// What the host has said about the fields of entities.
#[derive(Default)]
pub(crate) struct HostFields {
    /// For each string, the number of the accessor that is bound to that name.
    accessors: Vec<Option<u32>>,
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
    }
}

impl World {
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
            IN_STRUCT => Location::InStruct(index),
            _ => Location::Waiting,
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
    pub(crate) fn locate_and_hint(&mut self, object: u32, site: u32) -> Location {
        let location = self.locate_field(object, self.links[site as usize]);
        if let Location::Stored(index) | Location::InStruct(index) = location {
            self.links[site as usize + 1] = index;
        }
        location
    }
}
