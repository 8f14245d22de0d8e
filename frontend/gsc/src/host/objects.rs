//! Structs, entities and arrays, as the host reaches them.

use hashbrown::hash_map::Entry;
use scriptlift_common::recording::Word;
use scriptlift_runtime::Text;

use crate::heap::{ANIM, Contents, Key, LEVEL, Life};
use crate::machine::Action;
use crate::script::identifier;
use crate::slot::Slot;
use crate::world::Location;
use crate::{Array, Error, FaultKind, Object, Store, Value, ValueRef};

/// Calls `take` with a field's name in lower case. A name that is in lower case already, as most are, is not copied.
#[inline]
fn with_identifier<R>(name: &[u8], take: impl FnOnce(&[u8]) -> R) -> R {
    if name.iter().any(u8::is_ascii_uppercase) { take(&identifier(name)) } else { take(name) }
}

impl<H> Store<H> {
    /// Returns the global struct `level`.
    pub fn level(&self) -> Object {
        self.state().world().object(LEVEL)
    }

    /// Returns the global struct `anim`.
    pub fn anim(&self) -> Object {
        self.state().world().object(ANIM)
    }

    /// Returns the value of the global variable `game`.
    pub fn game(&self) -> Value {
        let game = self.state().world().value_ref_of(self.state().world().game);
        self.recorder().query(Action::Game, (), game);
        game.into()
    }

    /// Sets the variable `game`.
    pub fn set_game(&mut self, value: impl Into<Value>) -> Result<(), Error> {
        let world = self.state_mut().world_mut();
        let value = value.into();
        let slot = world.slot_of((&value).into())?;
        world.set_game(slot);
        world.recorder.action(Action::SetGame, &value);
        Ok(())
    }

    /// Creates an empty struct.
    pub fn new_struct(&mut self) -> Object {
        let object = self.new_object(Life::Struct, 0);
        self.recorder().query(Action::NewStruct, (), object);
        object
    }

    /// Creates an entity that the host knows by `number`. It lives until it is [removed](Self::remove_entity).
    pub fn new_entity(&mut self, number: u64) -> Object {
        let entity = self.new_object(Life::Entity, number);
        self.recorder().query(Action::NewEntity, number, entity);
        entity
    }

    /// Allocates a struct or an entity, as `life` says, and returns the host's handle to it. `number` is the host's
    /// number for an entity, and is 0 for a struct.
    fn new_object(&mut self, life: Life, number: u64) -> Object {
        let world = self.state_mut().world_mut();
        let object = world.heap.new_object(life, number);
        world.object(object.word)
    }

    /// Returns the host's number for an entity, or `None` if the object is a struct, has been removed or is stale.
    pub fn entity_number(&self, entity: Object) -> Option<u64> {
        let world = self.state().world();
        let record = &world.heap.objects[world.find_object(entity).ok()?];
        (record.life == Life::Entity).then_some(record.number)
    }

    /// Lists the entities that have not been removed, each with its number.
    pub fn entities(&self) -> impl Iterator<Item = (Object, u64)> {
        let world = self.state().world();
        let all = (0..world.heap.objects.capacity()).map(|index| world.object(index));
        all.filter_map(|entity| Some((entity, self.entity_number(entity)?)))
    }

    /// Removes an entity, and returns whether the object was a live entity.
    ///
    /// The entity is [detached](Self::detach) at once. When the tick ends, its fields and its endons are dropped, and
    /// the threads that wait for it end. Scripts expect a notify of `"death"` before the removal.
    pub fn remove_entity(&mut self, entity: Object) -> bool {
        let is_entity = self.entity_number(entity).is_some();
        let world = self.state_mut().world_mut();
        if let Ok(entity) = world.find_object(entity)
            && is_entity
        {
            world.detach(entity);
            world.recorder.action(Action::RemoveEntity, world.object(entity));
            world.heap.objects[entity].edit(|_, life| *life = Life::Removed);
            world.removed.push(entity);
        }
        is_entity
    }

    /// Lists the names and values of the defined fields that the machine stores for an object. Fields that are
    /// [bound](Self::bind_field), or kept in the host's struct, are left out.
    pub fn fields(&self, object: Object) -> Result<impl Iterator<Item = (Text, Value)>, Error> {
        let world = self.state().world();
        let fields = world.heap.objects[world.find_object(object)?].fields().entries.iter();
        Ok(fields.filter(|field| field.key == field.name() && field.value.is_defined()).map(
            move |field| {
                let name = world.heap.strings.get(field.key);
                let value = world.value_ref_of(field.value);
                world.recorder.query(Action::Field, (object, Word(name)), value);
                (name.into(), value.into())
            },
        ))
    }

    /// Reads a field that the machine stores for an object, or that is in the host's struct. A field that is
    /// [bound](Self::bind_field) reads as undefined.
    pub fn field(&self, object: Object, name: impl AsRef<[u8]>) -> Result<Value, Error> {
        self.field_ref(object, name).map(Value::from)
    }

    /// Reads a field that the machine stores for an object, or that is in the host's struct. A field that is
    /// [bound](Self::bind_field) reads as undefined. Unlike [`field`](Self::field), this does not copy a string: the
    /// result refers to the machine's own bytes.
    #[inline]
    pub fn field_ref(&self, object: Object, name: impl AsRef<[u8]>) -> Result<ValueRef<'_>, Error> {
        let value = self.read_field(object, name.as_ref())?;
        self.recorder().query(Action::Field, (object, Word(name)), value);
        Ok(value)
    }

    /// Reads an object's field by its name in any letter case, without logging that or calling the host. A field that
    /// is absent, or bound to an accessor, reads as undefined.
    #[inline(always)]
    fn read_field(&self, object: Object, name: &[u8]) -> Result<ValueRef<'_>, Error> {
        let world = self.state().world();
        let object = world.find_object(object)?;
        let Some(name) = with_identifier(name, |name| world.heap.strings.find(name)) else {
            return Ok(ValueRef::Undefined);
        };
        let entries = &world.heap.objects[object].fields().entries;
        match world.locate_field(object, name) {
            Location::Stored(index) => Ok(world.value_ref_of(entries[index as usize].value)),
            Location::InStruct(index) => Ok(world.value_ref_of(world.read_struct(object, index))),
            Location::Waiting => Err(Error::Refused(FaultKind::Waiting)),
            Location::Bound(_) | Location::Absent => Ok(ValueRef::Undefined),
        }
    }

    /// Writes a field that the machine stores for an object, or that is in the host's struct. Writing a field that is
    /// [bound](Self::bind_field) fails with [`Error::Refused`].
    pub fn set_field(
        &mut self,
        object: Object,
        name: impl AsRef<[u8]>,
        value: impl Into<Value>,
    ) -> Result<(), Error> {
        self.set_field_ref(object, name, (&value.into()).into())
    }

    /// Writes a field that the machine stores for an object, or that is in the host's struct. Writing a field that is
    /// [bound](Self::bind_field) fails with [`Error::Refused`]. Unlike in [`set_field`](Self::set_field), the value is
    /// a [`ValueRef`], which refers to a string's bytes instead of owning a copy.
    pub fn set_field_ref(
        &mut self,
        object: Object,
        name: impl AsRef<[u8]>,
        value: ValueRef<'_>,
    ) -> Result<(), Error> {
        let world = self.state_mut().world_mut();
        let items = (object, Word(name.as_ref()), value);
        let object = world.find_object(object)?;
        let value = world.slot_of(value)?;
        let name = with_identifier(name.as_ref(), |name| world.heap.string(name).word);
        if world.heap.objects[object].life >= Life::Removed {
            return Err(Error::Refused(FaultKind::Removed));
        }
        match world.locate_field(object, name) {
            Location::Stored(index) => world.heap.set_field(object, name, Some(index), value),
            Location::Absent => world.heap.set_field(object, name, None, value),
            // A recording detects this write in the same way as the host's direct writes to its struct.
            Location::InStruct(index) => {
                let entry = &world.heap.objects[object].fields().entries[index as usize];
                let fits = entry.write_struct(value);
                return if fits { Ok(()) } else { Err(Error::Refused(FaultKind::Type)) };
            }
            Location::Waiting => return Err(Error::Refused(FaultKind::Waiting)),
            Location::Bound(_) => return Err(Error::Refused(FaultKind::Host)),
        }
        world.recorder.action(Action::SetField, items);
        Ok(())
    }

    /// Creates an array from pairs of a key and a value. A key is an int or a string.
    pub fn new_array<K: Into<Value>, V: Into<Value>>(
        &mut self,
        entries: impl IntoIterator<Item = (K, V)>,
    ) -> Result<Array, Error> {
        let entries =
            Vec::from_iter(entries.into_iter().map(|(key, value)| [key.into(), value.into()]));
        self.new_array_ref(entries.iter().map(|[key, value]| (key.into(), value.into())))
    }

    /// Creates an array from pairs of a key and a value. A key is an int or a string. Unlike in
    /// [`new_array`](Self::new_array), each key and value is a [`ValueRef`], which refers to a string's bytes instead
    /// of owning a copy.
    #[inline]
    pub fn new_array_ref<'a>(
        &mut self,
        entries: impl IntoIterator<Item = (ValueRef<'a>, ValueRef<'a>)>,
    ) -> Result<Array, Error> {
        let world = self.state_mut().world_mut();
        let entries = entries.into_iter();
        let mut contents = Contents::default();
        let expected = entries.size_hint().0;
        for (key, value) in entries {
            let key = Key::of(world.slot_of(key)?).map_err(Error::Refused)?;
            contents.put(key, world.slot_of(value)?);
            contents.reserve_packed(expected);
        }
        for value in contents.values() {
            world.heap.hold(value);
        }
        let array = world.heap.new_array(contents).word;
        world.recorder.query(Action::NewArray, world.describe_entries(array), world.array(array));
        Ok(world.array(array))
    }

    /// Lists an array's keys and values, in order of insertion.
    pub fn entries(&self, array: Array) -> Result<impl Iterator<Item = (Value, Value)>, Error> {
        let world = self.state().world();
        let index = world.find_array(array)?;
        world.recorder.query(Action::Entries, array, world.describe_entries(index));
        let entries = world.heap.arrays[index].contents.entries();
        Ok(entries.map(|(key, value)| (world.value_of(key.value()), world.value_of(value))))
    }

    /// Keeps an object or an array alive, as a script's variable would, until it has been unpinned as often as pinned.
    pub fn pin(&mut self, value: impl Into<Value>) -> Result<(), Error> {
        let slot = self.handle(Action::Pin, value.into())?;
        let heap = &mut self.state_mut().world_mut().heap;
        let pins = heap.pins.entry((slot.tag, slot.word)).or_default();
        *pins += 1;
        if *pins == 1 {
            heap.hold(slot);
        }
        Ok(())
    }

    /// Undoes one [`pin`](Self::pin).
    pub fn unpin(&mut self, value: impl Into<Value>) -> Result<(), Error> {
        let slot = self.handle(Action::Unpin, value.into())?;
        let heap = &mut self.state_mut().world_mut().heap;
        if let Entry::Occupied(mut pins) = heap.pins.entry((slot.tag, slot.word)) {
            *pins.get_mut() -= 1;
            if *pins.get() == 0 {
                pins.remove();
                heap.release(slot);
            }
        }
        Ok(())
    }

    /// Returns the slot of an object or an array that is about to be pinned or unpinned, and records `action`. A value
    /// of any other type is refused.
    fn handle(&mut self, action: Action, value: Value) -> Result<Slot, Error> {
        if !matches!(value, Value::Object(_) | Value::Array(_)) {
            return Err(Error::Refused(FaultKind::Type));
        }
        let slot = self.state_mut().world_mut().slot_of((&value).into())?;
        self.recorder().action(action, &value);
        Ok(slot)
    }
}
