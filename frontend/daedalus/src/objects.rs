//! The objects that the VM stores for the host.
//!
//! Scripts copy handles without counting. An object is freed when the host has released it and a
//! collection finds no handle to it.

use hashbrown::HashMap;
use scriptlift_runtime::{StringId, planted};

use crate::program::Layout;

/// A handle to an object. It stays valid until the host releases the object, and for as long after
/// that as a script refers to it; then using it is an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Object {
    index: u32,
    generation: u32,
}

/// The handle of null.
pub(crate) const NULL: u32 = 0;

/// How to reach an object's members. A handle's record never changes, except null's.
///
/// An access needs no slow path if `(class ^ wanted) & mask` is 0. While null is tolerated, its
/// mask is 0: it is then of every class, its reads find zeros, and its writes go to waste.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Record {
    /// The first cell in `Objects::cells`, for reading and for writing.
    pub(crate) read: u32,
    pub(crate) write: u32,
    pub(crate) class: u32,
    pub(crate) mask: u32,
}

impl Record {
    #[inline]
    pub(crate) fn admits(self, class: u32) -> bool {
        (self.class ^ class) & self.mask == 0
    }
}

/// What only the host's side needs to know of an object.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Details {
    /// Odd while the object exists.
    generation: u32,
    /// The references that the host holds.
    pub(crate) holds: u32,
    /// The symbol that it was made for.
    pub(crate) origin: u32,
    pub(crate) tag: u64,
}

impl Details {
    pub(crate) fn exists(self) -> bool {
        self.generation % 2 == 1
    }
}

pub(crate) struct Objects {
    pub(crate) records: Vec<Record>,
    pub(crate) cells: Vec<u32>,
    pub(crate) details: Vec<Details>,
    /// By class, the handles whose objects have been freed. They keep their cells.
    free: HashMap<u32, Vec<u32>>,
    /// The objects released since the last collection.
    pub(crate) released: usize,
}

impl Objects {
    pub(crate) fn new(layout: &Layout) -> Self {
        // A member of no class is at offset 0, and can still have any element.
        let largest = layout.classes.iter().map(|class| class.size).fold(256, u32::max);
        Self {
            records: vec![Record { read: 0, write: largest, class: u32::MAX - 1, mask: 0 }],
            cells: vec![0; 2 * largest as usize],
            details: vec![Details::default()],
            free: HashMap::new(),
            released: 0,
        }
    }

    /// Says whether accesses to null may skip the slow path.
    pub(crate) fn set_null_is_silent(&mut self, silent: bool) {
        self.records[NULL as usize].mask = if silent { 0 } else { u32::MAX };
    }

    /// The bytes that the objects would take with one more of `class`.
    pub(crate) fn bytes_with(&self, class: u32, size: u32) -> usize {
        let reuses = self.free.get(&class).is_some_and(|free| !free.is_empty());
        let each = size_of::<Record>() + size_of::<Details>();
        if reuses { 0 } else { (self.cells.len() + size as usize) * 4 + self.records.len() * each }
    }

    /// Makes a blank object, which the host holds once.
    pub(crate) fn create(&mut self, class: u32, size: u32, origin: u32) -> Object {
        let index = self.free.get_mut(&class).and_then(Vec::pop).unwrap_or_else(|| {
            let first = self.cells.len() as u32;
            self.cells.resize((first + size) as usize, 0);
            self.records.push(Record { read: first, write: first, class, mask: u32::MAX });
            self.details.push(Details::default());
            self.records.len() as u32 - 1
        });
        let details = &mut self.details[index as usize];
        *details =
            Details { generation: details.generation.wrapping_add(1), holds: 1, origin, tag: 0 };
        Object { index, generation: details.generation }
    }

    /// The host's handle for a script's.
    #[inline]
    pub(crate) fn export(&self, index: u32) -> Option<Object> {
        (index != NULL)
            .then(|| Object { index, generation: self.details[index as usize].generation })
    }

    /// A script's handle for the host's, unless the object is gone.
    #[inline]
    pub(crate) fn import(&self, object: Object) -> Option<u32> {
        let details = self.details.get(object.index as usize)?;
        (details.generation == object.generation).then_some(object.index)
    }

    /// Frees the objects that neither the host nor `roots` hold.
    pub(crate) fn collect(&mut self, layout: &Layout, roots: impl Iterator<Item = u32>) {
        let mut held: Vec<bool> = self.details.iter().map(|details| details.holds > 0).collect();
        roots.for_each(|root| held[root as usize] = true);
        for (index, details) in self.details.iter_mut().enumerate() {
            if details.exists() && !held[index] && !planted("heap-keeps-objects") {
                let Record { read, class, .. } = self.records[index];
                self.cells[read as usize..][..layout.classes[class as usize].size as usize].fill(0);
                details.generation = details.generation.wrapping_add(1);
                self.free.entry(class).or_default().push(index as u32);
            }
        }
        self.released = 0;
    }

    /// The strings that members hold.
    pub(crate) fn texts<'a>(&'a self, layout: &'a Layout) -> impl Iterator<Item = StringId> {
        self.records[1..].iter().flat_map(move |record| {
            let offsets = layout.classes[record.class as usize].texts.iter().cloned().flatten();
            offsets.map(move |offset| StringId(self.cells[(record.read + offset) as usize]))
        })
    }
}
