//! Lets an entity keep ints, floats and vectors in the host's struct.

use std::ffi::c_void;
use std::ptr::NonNull;

use scriptlift_runtime::Text;

use crate::heap::{Life, StructField};
use crate::machine::Action;
use crate::script::identifier;
use crate::slot::Tag;
use crate::{Error, FaultKind, Object, Store};

/// The fields of one of the host's structs, by the names that scripts use for them.
#[derive(Clone, Debug, Default)]
pub struct StructLayout(Vec<(Text, Tag, usize)>);

/// A handle to a [`StructLayout`] that has been registered with one machine by [`Store::bind_class`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Class(u32);

impl Class {
    /// Returns the class as a number, for a host that cannot store the Rust type.
    pub fn to_bits(self) -> u32 {
        self.0
    }

    /// Returns the class for which [`to_bits`](Self::to_bits) has returned this number.
    pub fn from_bits(bits: u32) -> Self {
        Self(bits)
    }
}

impl StructLayout {
    /// Creates a layout with no fields.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an `i32`, `offset` bytes into the struct.
    #[must_use]
    pub fn int(self, name: impl AsRef<[u8]>, offset: usize) -> Self {
        self.with(name.as_ref(), Tag::Int, offset)
    }

    /// Adds an `f32`, `offset` bytes into the struct. An int that is stored in it is converted.
    #[must_use]
    pub fn float(self, name: impl AsRef<[u8]>, offset: usize) -> Self {
        self.with(name.as_ref(), Tag::Float, offset)
    }

    /// Adds an `[f32; 3]`, `offset` bytes into the struct.
    #[must_use]
    pub fn vector(self, name: impl AsRef<[u8]>, offset: usize) -> Self {
        self.with(name.as_ref(), Tag::Vector, offset)
    }

    /// Adds a field of the type `tag`, `offset` bytes into the struct.
    fn with(mut self, name: &[u8], tag: Tag, offset: usize) -> Self {
        self.0.push((identifier(name), tag, offset));
        self
    }
}

impl<H> Store<H> {
    /// Makes a class of entities, which can be [attached](Self::attach_struct) to structs of this layout.
    /// The scripts need not use the names. An offset must be a multiple of 4, and under 2 GiB.
    pub fn bind_class(&mut self, layout: StructLayout) -> Result<Class, Error> {
        let is_misplaced = |offset: usize| !offset.is_multiple_of(4) || offset >= 1 << 31;
        if let Some((name, ..)) = layout.0.iter().find(|&&(.., offset)| is_misplaced(offset)) {
            return Err(Error::Offset(name.clone()));
        }
        let world = self.state_mut().world_mut();
        let field = |(name, tag, offset): (Text, Tag, usize)| StructField {
            name: world.heap.pinned_string(&name),
            tag,
            offset,
        };
        let fields = layout.0.into_iter().map(field).collect();
        world.host_fields.classes.push(fields);
        Ok(Class(world.host_fields.classes.len() as u32 - 1))
    }

    /// Makes one entity keep the fields of `class` in the host's struct at `host_struct`. Nothing is copied, and native
    /// code reads and writes the fields directly. Storing a value of another type is an error of the script. A name
    /// that [`bind_field`](Self::bind_field) has bound still goes to its callbacks.
    ///
    /// # Safety
    /// The struct must have the fields of the class, aligned. It must stay where it is until the entity is
    /// [detached](Self::detach), attached elsewhere or [removed](Self::remove_entity), or the machine is
    /// [restored](Self::restore) or dropped. Meanwhile the machine may use those fields in any of its methods, so no
    /// reference to one may be held across such a call.
    #[expect(unsafe_code, reason = "admits the host's memory")]
    pub unsafe fn attach_struct(
        &mut self,
        entity: Object,
        class: Class,
        host_struct: NonNull<c_void>,
    ) -> Result<(), Error> {
        let entity = self.live_entity(entity)?;
        let world = self.state_mut().world_mut();
        let fields = world.host_fields.classes.get(class.0 as usize).ok_or(Error::Stale)?;
        let unbound =
            fields.iter().filter(|field| world.host_fields.accessor(field.name).is_none());
        // SAFETY: the caller vouches for the struct until each of the events that drop its table entries.
        unsafe { world.heap.attach_struct(entity, unbound.copied(), host_struct) };
        if world.recorder.is_on() {
            world.record_attach(entity);
        }
        Ok(())
    }

    /// Copies an entity's fields from its struct into the machine, so that the host may destroy the struct.
    /// The fields of a [waiting](Self::waiting_entities) entity become undefined.
    pub fn detach(&mut self, entity: Object) -> Result<(), Error> {
        let entity = self.live_entity(entity)?;
        let world = self.state_mut().world_mut();
        world.detach(entity);
        world.recorder.action(Action::Detach, world.object(entity));
        Ok(())
    }

    /// Lists the *waiting* entities: those that were attached to structs when the machine was saved, and that have been
    /// neither attached nor detached since it was [restored](Self::restore).
    ///
    /// A save does not hold the fields that are in the host's struct. Using such a field of a waiting entity is a
    /// [`FaultKind::Waiting`] error.
    pub fn waiting_entities(&self) -> impl Iterator<Item = Object> {
        let world = self.state().world();
        let is_waiting = |&entity: &u32| {
            world.heap.objects[entity].fields().entries.iter().any(|entry| entry.is_waiting())
        };
        (0..world.heap.objects.capacity()).filter(is_waiting).map(|entity| world.object(entity))
    }

    /// Returns the heap index of an entity that has not been removed, and an error for any other object.
    pub(crate) fn live_entity(&self, entity: Object) -> Result<u32, Error> {
        let world = self.state().world();
        let entity = world.find_object(entity)?;
        match world.heap.objects[entity].life {
            Life::Entity => Ok(entity),
            Life::Struct => Err(Error::Refused(FaultKind::Type)),
            Life::Removed | Life::Gone => Err(Error::Refused(FaultKind::Removed)),
        }
    }
}
