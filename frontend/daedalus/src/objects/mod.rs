//! The objects that scripts refer to, wherever their members live.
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

/// A handle to an object. It stays valid until the host releases the object, and for as long after
/// that as a script refers to it; then using it is an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Object {
    index: u32,
    generation: u32,
}

scriptlift_common::handle_bits!(Object);

/// The handle of null.
pub(crate) const NULL: u32 = 0;
/// The class of null and of classless objects. No member has it.
pub(crate) const NO_CLASS: u32 = u32::MAX - 1;

/// Where an object's members live.
#[derive(Clone, Default)]
pub(crate) enum Home {
    #[default]
    Machine,
    /// Those that the struct has no place for stay in the machine.
    Struct(HostStruct, Arc<Placement>),
    Callbacks,
    /// The members lived in the host, and are out of reach until the host attaches the object again.
    Waiting,
}

pub(crate) struct Body {
    /// Odd while the object exists.
    pub(crate) generation: u32,
    /// The references that the host holds.
    pub(crate) holds: u32,
    /// The instance that last initialised it, or else the symbol that it was made for. It leads to the
    /// class of the object, if that has one.
    pub(crate) origin: u32,
    pub(crate) class: u32,
    pub(crate) tag: u64,
    pub(crate) cells: Box<[u32]>,
    home: Home,
}

/// Where one element of a member is.
#[derive(Clone, Copy)]
pub(crate) enum Spot {
    /// Among the object's cells.
    Cell(usize),
    /// So many bytes into the host's struct.
    Word(HostStruct, u32),
    /// Behind the accessors of this number.
    Text(HostStruct, u32),
    Callbacks,
}

pub(crate) struct Objects {
    pub(crate) bodies: Vec<Body>,
    pub(crate) records: Records,
    free: Vec<u32>,
    /// What the objects that exist take.
    bytes: usize,
    /// The objects released since the last collection.
    pub(crate) released: usize,
    floor: GenerationFloor,
}

impl Body {
    /// One that is free, or null.
    pub(crate) fn vacant(generation: u32) -> Self {
        Self {
            generation,
            holds: 0,
            origin: 0,
            class: NO_CLASS,
            tag: 0,
            cells: Box::default(),
            home: Home::Machine,
        }
    }

    #[inline]
    pub(crate) fn exists(&self) -> bool {
        self.generation % 2 == 1
    }

    #[inline]
    pub(crate) fn home(&self) -> &Home {
        &self.home
    }

    pub(crate) fn is_waiting(&self) -> bool {
        matches!(self.home, Home::Waiting)
    }

    /// Whether it has members that the machine does not hold.
    pub(crate) fn lives_in_host(&self) -> bool {
        !matches!(self.home, Home::Machine)
    }

    fn bytes(&self) -> usize {
        size_of::<Self>() + size_of::<records::Record>() + size_of_val(&*self.cells)
    }

    /// The strings that its members hold in the machine.
    pub(crate) fn texts<'a>(&'a self, layout: &'a Layout) -> impl Iterator<Item = u32> {
        let ranges = layout.classes.get(self.class as usize).map_or(&[][..], |class| &class.texts);
        ranges
            .iter()
            .flat_map(|cells| &self.cells[cells.start as usize..cells.end as usize])
            .copied()
    }

    /// Nothing if it has no such member. The element must be in range. `has_default` says whether the host has
    /// default callbacks for members.
    #[inline(always)]
    pub(crate) fn spot(&self, member: Member, element: u32, has_default: bool) -> Option<Spot> {
        let (cell, is_own) = ((member.offset + element) as usize, self.class == member.class);
        match &self.home {
            Home::Machine if is_own => Some(Spot::Cell(cell)),
            Home::Machine => {
                (has_default && self.class == NO_CLASS && self.exists()).then_some(Spot::Callbacks)
            }
            Home::Callbacks => (is_own || self.class == NO_CLASS).then_some(Spot::Callbacks),
            Home::Waiting => None,
            Home::Struct(..) if !is_own => has_default.then_some(Spot::Callbacks),
            Home::Struct(host, placement) => Some(match placement.fields[cell] {
                Field::Absent if has_default => Spot::Callbacks,
                Field::Absent => Spot::Cell(cell),
                Field::Word(offset) => Spot::Word(*host, offset),
                Field::Text(accessors) => Spot::Text(*host, accessors),
            }),
        }
    }
}

impl Objects {
    pub(crate) fn new(layout: &Layout) -> Self {
        Self {
            bodies: vec![Body::vacant(0)],
            records: Records::new(layout),
            free: Vec::new(),
            bytes: 0,
            released: 0,
            floor: GenerationFloor::default(),
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes + self.records.table_bytes()
    }

    /// What the objects that exist take, without the tables for their classes.
    pub(crate) fn live_bytes(&self) -> usize {
        self.bytes
    }

    /// Makes a blank object, which the host holds once.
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
            Body { holds: 1, origin, class, cells, ..Body::vacant(generation) },
            frames,
        );
        Object { index, generation }
    }

    /// Makes these restored objects take over from others. No later object gets a handle that has been given out.
    pub(crate) fn succeed(&mut self, replaced: &Self) {
        self.records.hides_structs = replaced.records.hides_structs;
        let generation = |body: &Body| body.generation;
        self.floor = replaced.floor.after_restore(
            replaced.bodies.iter().map(generation),
            self.bodies.iter().map(generation),
        );
    }

    /// Puts a body in a place that is free, or just past the last.
    pub(crate) fn place(&mut self, layout: &Layout, index: u32, body: Body, frames: &NativeFrames) {
        match body.exists() {
            true => self.bytes += body.bytes(),
            false => self.free.push(index),
        }
        match self.bodies.get_mut(index as usize) {
            Some(vacant) => *vacant = body,
            None => self.bodies.push(body),
        }
        self.records.update(layout, index, &mut self.bodies[index as usize], frames);
    }

    pub(crate) fn rehome(
        &mut self,
        layout: &Layout,
        index: u32,
        home: Home,
        frames: &NativeFrames,
    ) {
        frames.invalidate();
        self.bodies[index as usize].home = home;
        self.records.update(layout, index, &mut self.bodies[index as usize], frames);
    }

    /// Says whether native code must leave the words of structs to the machine.
    pub(crate) fn hide_structs(&mut self, hides: bool, layout: &Layout, frames: &NativeFrames) {
        frames.invalidate();
        self.records.hides_structs = hides;
        for (body, index) in self.bodies.iter_mut().zip(0..) {
            if matches!(body.home, Home::Struct(..)) {
                self.records.update(layout, index, body, frames);
            }
        }
    }

    /// For an object in a struct: that struct, and the accessors of the element with this number. The number of
    /// the accessors is out of range unless the element is a string in the struct.
    #[inline(always)]
    pub(crate) fn struct_text(&self, index: u32, number: u32) -> Option<(HostStruct, u32)> {
        let Home::Struct(host, placement) = &self.bodies.get(index as usize)?.home else {
            return None;
        };
        Some((*host, records::accessors_in(*placement.table.get(number as usize)?)))
    }

    /// The host's handle for a script's.
    #[inline]
    pub(crate) fn export(&self, index: u32) -> Option<Object> {
        if index == NULL {
            return None;
        }
        let body = self.bodies.get(index as usize)?;
        Some(Object { index, generation: body.generation })
    }

    /// A script's handle for the host's, unless the object is gone.
    #[inline]
    pub(crate) fn import(&self, object: Object) -> Option<u32> {
        let body = self.bodies.get(object.index as usize)?;
        (body.generation == object.generation && body.exists()).then_some(object.index)
    }

    /// Those that exist, in the order of their places.
    pub(crate) fn all(&self) -> impl Iterator<Item = (Object, &Body)> {
        let existing = self.bodies.iter().zip(0..).filter(|(body, _)| body.exists());
        existing.map(|(body, index)| (Object { index, generation: body.generation }, body))
    }

    /// Frees the objects that neither the host nor `roots` hold. Gives each with its tag.
    pub(crate) fn collect(
        &mut self,
        layout: &Layout,
        roots: impl Iterator<Item = u32>,
        strings: &mut Strings,
        frames: &NativeFrames,
    ) -> Vec<(Object, u64)> {
        let mut is_held: Vec<bool> = self.bodies.iter().map(|body| body.holds > 0).collect();
        roots.for_each(|root| is_held[root as usize] = true);
        let unheld = self.all().filter(|(object, _)| !is_held[object.index as usize]);
        let freed: Vec<_> = unheld.map(|(object, body)| (object, body.tag)).collect();
        for &(Object { index, generation }, _) in &freed {
            let body = &self.bodies[index as usize];
            self.bytes -= body.bytes();
            for string in body.texts(layout) {
                strings.release(string);
            }
            self.place(layout, index, Body::vacant(generation.wrapping_add(1)), frames);
        }
        self.released = 0;
        freed
    }
}
