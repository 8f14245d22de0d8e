//! The table of the objects that scripts refer to.
//!
//! Scripts know an object by its *index* in the table. The host knows it by an [`Object`], which adds a generation so
//! that a stale handle is detected. An object's [`Backing`] says where its members are stored.
//!
//! Scripts copy handles without counting. An object is freed when the host has released it and a
//! collection finds no handle to it.

mod host_struct;
mod records;
mod references;

use std::sync::Arc;

use scriptlift_runtime::{GenerationFloor, NativeFrames};

pub(crate) use self::host_struct::{Field, HostStruct, Placement};
use self::records::Records;
#[cfg(feature = "lift")]
pub(crate) use self::records::{MAX_DIRECT, Record};
pub(crate) use self::references::References;
use crate::program::{Layout, Member};
use crate::strings::Strings;

/// A handle to an object. It stays valid until the host releases the object, and then for as long as a script refers to
/// it; after that, using it is an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Object {
    index: u32,
    generation: u32,
}

scriptlift_common::handle_bits!(Object);

/// The object index that stands for null.
pub(crate) const NULL: u32 = 0;
/// The class of null and of classless objects. No member has it.
pub(crate) const NO_CLASS: u32 = u32::MAX - 1;

/// Where an object's members are stored.
#[derive(Clone, Default)]
pub(crate) enum Backing {
    /// The members are in the object's own cells.
    #[default]
    Machine,
    /// The members are in a host's struct. Those that the struct has no field for stay in the object's cells, unless
    /// the host has default callbacks.
    Struct(HostStruct, Arc<Placement>),
    /// The members are behind the host's callbacks.
    Callbacks,
    /// The host stored the members before a restore, and they are unavailable until it attaches the object again.
    Waiting,
}

/// One entry of the object table: an object, or a free slot.
pub(crate) struct ObjectBody {
    /// The generation of the slot, which grows each time that it is filled or freed. It is odd while the object exists.
    pub(crate) generation: u32,
    /// The number of references that the host holds.
    pub(crate) holds: u32,
    /// The instance that last initialised the object, or else the symbol that it was created for. That symbol's parents
    /// lead to the object's class, if it has one.
    pub(crate) origin: u32,
    /// The number of the object's class, or `NO_CLASS`.
    pub(crate) class: u32,
    /// The number that the host keeps with the object.
    pub(crate) tag: u64,
    pub(crate) cells: Box<[u32]>,
    backing: Backing,
}

/// Where one element of one object's member is stored.
#[derive(Clone, Copy)]
pub(crate) enum MemberLocation {
    /// The element is the object's cell with this index.
    Cell(usize),
    /// The element is a word at this byte offset in the host's struct.
    Word(HostStruct, u32),
    /// The element is a string in the host's struct, behind the accessors with this index.
    Text(HostStruct, u32),
    /// The element is behind the host's callbacks.
    Callbacks,
}

/// A machine's object table. Index 0 is null.
pub(crate) struct Objects {
    pub(crate) bodies: Vec<ObjectBody>,
    pub(crate) records: Records,
    /// The indices of the free slots.
    free: Vec<u32>,
    /// The bytes that the existing objects take.
    bytes: usize,
    /// The number of objects that the host has fully released since the last collection.
    pub(crate) released: usize,
    /// The lowest generation for new objects, which keeps handles from before a restore from being reused.
    floor: GenerationFloor,
}

impl ObjectBody {
    /// Returns the contents of a free slot of the object table, which are also those of null. `generation` is the
    /// slot's version number, by which a stale handle is recognised.
    pub(crate) fn vacant(generation: u32) -> Self {
        Self {
            generation,
            holds: 0,
            origin: 0,
            class: NO_CLASS,
            tag: 0,
            cells: Box::default(),
            backing: Backing::Machine,
        }
    }

    /// Returns whether this table entry holds an object, as opposed to being free or null.
    #[inline]
    pub(crate) fn exists(&self) -> bool {
        self.generation % 2 == 1
    }

    /// Returns where the object's members are stored.
    #[inline]
    pub(crate) fn backing(&self) -> &Backing {
        &self.backing
    }

    /// Returns whether the object's members are unavailable until the host attaches the object again.
    pub(crate) fn is_waiting(&self) -> bool {
        matches!(self.backing, Backing::Waiting)
    }

    /// Returns whether the object's members are stored by the host, or are waiting for it.
    pub(crate) fn lives_in_host(&self) -> bool {
        !matches!(self.backing, Backing::Machine)
    }

    /// Returns the bytes that the object counts against the limit on the heap.
    fn bytes(&self) -> usize {
        size_of::<Self>() + size_of::<records::Record>() + size_of_val(&*self.cells)
    }

    /// Returns the handles of the strings in the object's own cells.
    pub(crate) fn texts<'a>(&'a self, layout: &'a Layout) -> impl Iterator<Item = u32> {
        let ranges = layout.classes.get(self.class as usize).map_or(&[][..], |class| &class.texts);
        ranges
            .iter()
            .flat_map(|cells| &self.cells[cells.start as usize..cells.end as usize])
            .copied()
    }

    /// Returns where an element of a member is stored, or `None` if the object has no such member or is waiting. The
    /// element must be in range. `has_default` says whether the host has default callbacks for members.
    #[inline(always)]
    pub(crate) fn member_location(
        &self,
        member: Member,
        element: u32,
        has_default: bool,
    ) -> Option<MemberLocation> {
        let cell = (member.offset + element) as usize;
        let is_own = self.class == member.class;
        match &self.backing {
            Backing::Machine if is_own => Some(MemberLocation::Cell(cell)),
            Backing::Machine => (has_default && self.class == NO_CLASS && self.exists())
                .then_some(MemberLocation::Callbacks),
            Backing::Callbacks => {
                (is_own || self.class == NO_CLASS).then_some(MemberLocation::Callbacks)
            }
            Backing::Waiting => None,
            Backing::Struct(..) if !is_own => has_default.then_some(MemberLocation::Callbacks),
            Backing::Struct(host, placement) => Some(match placement.fields[cell] {
                Field::Absent if has_default => MemberLocation::Callbacks,
                Field::Absent => MemberLocation::Cell(cell),
                Field::Word(offset) => MemberLocation::Word(*host, offset),
                Field::Text(accessors) => MemberLocation::Text(*host, accessors),
            }),
        }
    }
}

impl Objects {
    /// Creates a table that holds only null.
    pub(crate) fn new(layout: &Layout) -> Self {
        Self {
            bodies: vec![ObjectBody::vacant(0)],
            records: Records::new(layout),
            free: Vec::new(),
            bytes: 0,
            released: 0,
            floor: GenerationFloor::default(),
        }
    }

    /// Returns the bytes that the objects and the offset tables of their classes take.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes + self.records.table_bytes()
    }

    /// Returns the bytes that the existing objects take, without the offset tables of their classes.
    pub(crate) fn live_bytes(&self) -> usize {
        self.bytes
    }

    /// Makes a blank object, which the host holds once. `class` is the number of its class, or `NO_CLASS`, and `origin`
    /// is the index of the symbol that it is created for.
    pub(crate) fn create(
        &mut self,
        layout: &Layout,
        class: u32,
        origin: u32,
        frames: &NativeFrames,
    ) -> Object {
        let index = self.free.pop().unwrap_or(self.bodies.len() as u32);
        let next = self.bodies.get(index as usize).map_or(1, |body| body.generation + 1);
        let generation = self.floor.raise(next);
        let size = layout.classes.get(class as usize).map_or(0, |class| class.size);
        let cells = vec![0; size as usize].into();
        self.place(
            layout,
            index,
            ObjectBody { holds: 1, origin, class, cells, ..ObjectBody::vacant(generation) },
            frames,
        );
        Object { index, generation }
    }

    /// Prepares this restored table to replace the table `replaced`, so that no later object gets a handle that has
    /// already been given out.
    pub(crate) fn take_over_from(&mut self, replaced: &Self) {
        self.records.hides_structs = replaced.records.hides_structs;
        let generation = |body: &ObjectBody| body.generation;
        self.floor = replaced.floor.after_restore(
            replaced.bodies.iter().map(generation),
            self.bodies.iter().map(generation),
        );
    }

    /// Stores `body` at `index`, which must be a free slot or one past the last, and updates its record.
    pub(crate) fn place(
        &mut self,
        layout: &Layout,
        index: u32,
        body: ObjectBody,
        frames: &NativeFrames,
    ) {
        if body.exists() {
            self.bytes += body.bytes();
        } else {
            self.free.push(index);
        }
        match self.bodies.get_mut(index as usize) {
            Some(vacant) => *vacant = body,
            None => self.bodies.push(body),
        }
        self.records.update(layout, index, &mut self.bodies[index as usize], frames);
    }

    /// Changes where the members of the object at `index` are stored, and invalidates the native frames.
    pub(crate) fn set_backing(
        &mut self,
        layout: &Layout,
        index: u32,
        backing: Backing,
        frames: &NativeFrames,
    ) {
        frames.invalidate();
        self.bodies[index as usize].backing = backing;
        self.records.update(layout, index, &mut self.bodies[index as usize], frames);
    }

    /// Sets whether the host's structs are hidden from native code, which must then reach their words through the
    /// machine.
    pub(crate) fn hide_structs(&mut self, hides: bool, layout: &Layout, frames: &NativeFrames) {
        frames.invalidate();
        self.records.hides_structs = hides;
        for (body, index) in self.bodies.iter_mut().zip(0..) {
            if matches!(body.backing, Backing::Struct(..)) {
                self.records.update(layout, index, body, frames);
            }
        }
    }

    /// Returns the struct that the object at `index` is attached to, if any, and the index of the accessors for the
    /// member element with this `number`. That index is out of range unless the element is a string in the struct.
    #[inline(always)]
    pub(crate) fn struct_text(&self, index: u32, number: u32) -> Option<(HostStruct, u32)> {
        let Backing::Struct(host, placement) = &self.bodies.get(index as usize)?.backing else {
            return None;
        };
        Some((*host, records::accessors_in(*placement.table.get(number as usize)?)))
    }

    /// Converts a script's object index to the host's handle. Null gives `None`.
    #[inline]
    pub(crate) fn export(&self, index: u32) -> Option<Object> {
        if index == NULL {
            return None;
        }
        let body = self.bodies.get(index as usize)?;
        Some(Object { index, generation: body.generation })
    }

    /// Converts the host's handle to a script's object index. Returns `None` if the object has been freed.
    #[inline]
    pub(crate) fn import(&self, object: Object) -> Option<u32> {
        let body = self.bodies.get(object.index as usize)?;
        (body.generation == object.generation && body.exists()).then_some(object.index)
    }

    /// Returns the objects that exist, in order of index.
    pub(crate) fn all(&self) -> impl Iterator<Item = (Object, &ObjectBody)> {
        let existing = self.bodies.iter().zip(0..).filter(|(body, _)| body.exists());
        existing.map(|(body, index)| (Object { index, generation: body.generation }, body))
    }

    /// Frees the objects that the host does not hold and that are not among `roots`. Returns each with its tag.
    pub(crate) fn collect(
        &mut self,
        layout: &Layout,
        roots: impl Iterator<Item = u32>,
        strings: &mut Strings,
        frames: &NativeFrames,
    ) -> Vec<(Object, u64)> {
        let mut is_held: Vec<bool> = self.bodies.iter().map(|body| body.holds > 0).collect();
        for root in roots {
            is_held[root as usize] = true;
        }
        let unheld = self.all().filter(|(object, _)| !is_held[object.index as usize]);
        let freed: Vec<_> = unheld.map(|(object, body)| (object, body.tag)).collect();
        for &(Object { index, generation }, _) in &freed {
            let body = &self.bodies[index as usize];
            self.bytes -= body.bytes();
            for string in body.texts(layout) {
                strings.release(string);
            }
            self.place(layout, index, ObjectBody::vacant(generation.wrapping_add(1)), frames);
        }
        self.released = 0;
        freed
    }
}
