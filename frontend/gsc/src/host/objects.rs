//! Structs, entities and arrays, as the host reaches them.

use hashbrown::hash_map::Entry;
use scriptlift_common::recording::Word;
use scriptlift_runtime::Text;

use crate::heap::{ANIM, Contents, Key, LEVEL, Life};
use crate::machine::{Action, Location};
use crate::script::identifier;
use crate::slot::Slot;
use crate::{Array, Error, FaultKind, Object, Store, Value, ValueRef};

/// Lends out a field's name in lower case, which it has as a rule.
#[inline]
fn with_identifier<R>(name: &[u8], take: impl FnOnce(&[u8]) -> R) -> R {
    if name.iter().any(u8::is_ascii_uppercase) { take(&identifier(name)) } else { take(name) }
}

impl<H> Store<H> {
    /// The struct `level`.
    pub fn level(&self) -> Object {
        self.state().world().object(LEVEL)
    }

    /// The struct `anim`.
    pub fn anim(&self) -> Object {
        self.state().world().object(ANIM)
    }

    /// The variable `game`.
    pub fn game(&self) -> Value {
        let game = self.state().world().lend(self.state().world().game);
        self.recorder().query(Action::Game, (), game);
        game.into()
    }

    /// Sets the variable `game`.
    pub fn set_game(&mut self, value: impl Into<Value>) -> Result<(), Error> {
        let (world, value) = (self.state_mut().world_mut(), value.into());
        let slot = world.slot_of((&value).into())?;
        world.set_game(slot);
        world.recorder.action(Action::SetGame, &value);
        Ok(())
    }

    /// Makes a struct.
    pub fn new_struct(&mut self) -> Object {
        let object = self.new_object(Life::Struct, 0);
        self.recorder().query(Action::NewStruct, (), object);
        object
    }

    /// Makes an entity that the host knows by `number`. It lives until it is removed.
    pub fn new_entity(&mut self, number: u64) -> Object {
        let entity = self.new_object(Life::Entity, number);
        self.recorder().query(Action::NewEntity, number, entity);
        entity
    }

    fn new_object(&mut self, life: Life, number: u64) -> Object {
        let world = self.state_mut().world_mut();
        let object = world.heap.new_object(life, number);
        world.object(object.word)
    }

    /// The number of an entity that has not been removed.
    pub fn entity_number(&self, entity: Object) -> Option<u64> {
        let world = self.state().world();
        let record = &world.heap.objects[world.find_object(entity).ok()?];
        (record.life == Life::Entity).then_some(record.number)
    }

    /// The entities that have not been removed, each with its number.
    pub fn entities(&self) -> impl Iterator<Item = (Object, u64)> {
        let world = self.state().world();
        let all = (0..world.heap.objects.capacity()).map(|index| world.object(index));
        all.filter_map(|entity| Some((entity, self.entity_number(entity)?)))
    }

    /// Removes an entity, and returns whether it was one. When the tick ends its fields go, and so do
    /// its endons and the threads that wait for it. Scripts expect a notify of `"death"` first.
    /// The entity is [detached](Self::detach) at once.
    pub fn remove_entity(&mut self, entity: Object) -> bool {
        let (is_entity, world) =
            (self.entity_number(entity).is_some(), self.state_mut().world_mut());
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

    /// The fields that an object stores, which are neither bound nor in a struct.
    pub fn fields(&self, object: Object) -> Result<impl Iterator<Item = (Text, Value)>, Error> {
        let world = self.state().world();
        let fields = world.heap.objects[world.find_object(object)?].fields().entries.iter();
        Ok(fields.filter(|field| field.key == field.name() && field.value.is_defined()).map(
            move |field| {
                let (name, value) = (world.heap.strings.get(field.key), world.lend(field.value));
                world.recorder.query(Action::Field, (object, Word(name)), value);
                (name.into(), value.into())
            },
        ))
    }

    /// Reads a field that an object stores, or has in its struct. One that is [bound](Self::bind_field)
    /// reads as undefined.
    pub fn field(&self, object: Object, name: impl AsRef<[u8]>) -> Result<Value, Error> {
        self.field_ref(object, name).map(Value::from)
    }

    /// Reads a field as [`field`](Self::field) does, with its text borrowed.
    #[inline]
    pub fn field_ref(&self, object: Object, name: impl AsRef<[u8]>) -> Result<ValueRef<'_>, Error> {
        let value = self.read_field(object, name.as_ref())?;
        self.recorder().query(Action::Field, (object, Word(name)), value);
        Ok(value)
    }

    #[inline(always)]
    fn read_field(&self, object: Object, name: &[u8]) -> Result<ValueRef<'_>, Error> {
        let world = self.state().world();
        let object = world.find_object(object)?;
        let Some(name) = with_identifier(name, |name| world.heap.strings.find(name)) else {
            return Ok(ValueRef::Undefined);
        };
        let entries = &world.heap.objects[object].fields().entries;
        match world.locate_field(object, name) {
            Location::Stored(index) => Ok(world.lend(entries[index as usize].value)),
            Location::InStruct(index) => Ok(world.lend(world.read_struct(object, index))),
            Location::Waiting => Err(Error::Refused(FaultKind::Waiting)),
            Location::Bound(_) | Location::Absent => Ok(ValueRef::Undefined),
        }
    }

    /// Writes a field that an object stores, or has in its struct. One that is [bound](Self::bind_field) is
    /// refused.
    pub fn set_field(
        &mut self,
        object: Object,
        name: impl AsRef<[u8]>,
        value: impl Into<Value>,
    ) -> Result<(), Error> {
        self.set_field_ref(object, name, (&value.into()).into())
    }

    /// Writes a field as [`set_field`](Self::set_field) does, from borrowed text.
    pub fn set_field_ref(
        &mut self,
        object: Object,
        name: impl AsRef<[u8]>,
        value: ValueRef<'_>,
    ) -> Result<(), Error> {
        let world = self.state_mut().world_mut();
        let items = (object, Word(name.as_ref()), value);
        let (object, value) = (world.find_object(object)?, world.slot_of(value)?);
        let name = with_identifier(name.as_ref(), |name| world.heap.string(name).word);
        if world.heap.objects[object].life >= Life::Removed {
            return Err(Error::Refused(FaultKind::Removed));
        }
        match world.locate_field(object, name) {
            Location::Stored(index) => world.heap.set_field(object, name, Some(index), value),
            Location::Absent => world.heap.set_field(object, name, None, value),
            // A recording finds this write as it finds the host's others to its struct.
            Location::InStruct(index) => {
                let entry = &world.heap.objects[object].fields().entries[index as usize];
                return entry
                    .write_struct(value)
                    .then_some(())
                    .ok_or(Error::Refused(FaultKind::Type));
            }
            Location::Waiting => return Err(Error::Refused(FaultKind::Waiting)),
            Location::Bound(_) => return Err(Error::Refused(FaultKind::Host)),
        }
        world.recorder.action(Action::SetField, items);
        Ok(())
    }

    /// Makes an array of keys and values. A key is an int or a string.
    pub fn new_array<K: Into<Value>, V: Into<Value>>(
        &mut self,
        entries: impl IntoIterator<Item = (K, V)>,
    ) -> Result<Array, Error> {
        let entries =
            Vec::from_iter(entries.into_iter().map(|(key, value)| [key.into(), value.into()]));
        self.new_array_ref(entries.iter().map(|[key, value]| (key.into(), value.into())))
    }

    /// Makes an array as [`new_array`](Self::new_array) does, from borrowed text.
    #[inline]
    pub fn new_array_ref<'a>(
        &mut self,
        entries: impl IntoIterator<Item = (ValueRef<'a>, ValueRef<'a>)>,
    ) -> Result<Array, Error> {
        let (world, entries) = (self.state_mut().world_mut(), entries.into_iter());
        let (mut contents, expected) = (Contents::default(), entries.size_hint().0);
        for (key, value) in entries {
            let key = Key::of(world.slot_of(key)?).map_err(Error::Refused)?;
            contents.put(key, world.slot_of(value)?);
            contents.reserve_packed(expected);
        }
        contents.values().for_each(|value| world.heap.hold(value));
        let array = world.heap.new_array(contents).word;
        world.recorder.query(Action::NewArray, world.describe_entries(array), world.array(array));
        Ok(world.array(array))
    }

    /// An array's keys and values, oldest first.
    pub fn entries(&self, array: Array) -> Result<impl Iterator<Item = (Value, Value)>, Error> {
        let world = self.state().world();
        let index = world.find_array(array)?;
        world.recorder.query(Action::Entries, array, world.describe_entries(index));
        let entries = world.heap.arrays[index].contents.entries();
        Ok(entries.map(|(key, value)| (world.value_of(key.value()), world.value_of(value))))
    }

    /// Holds an object or an array as a script's variable would, until it is unpinned as often.
    pub fn pin(&mut self, value: impl Into<Value>) -> Result<(), Error> {
        let (slot, heap) =
            (self.handle(Action::Pin, value.into())?, &mut self.state_mut().world_mut().heap);
        let pins = heap.pins.entry((slot.tag, slot.word)).or_default();
        *pins += 1;
        if *pins == 1 {
            heap.hold(slot);
        }
        Ok(())
    }

    /// Undoes one [`pin`](Self::pin).
    pub fn unpin(&mut self, value: impl Into<Value>) -> Result<(), Error> {
        let (slot, heap) =
            (self.handle(Action::Unpin, value.into())?, &mut self.state_mut().world_mut().heap);
        if let Entry::Occupied(mut pins) = heap.pins.entry((slot.tag, slot.word)) {
            *pins.get_mut() -= 1;
            if *pins.get() == 0 {
                pins.remove();
                heap.release(slot);
            }
        }
        Ok(())
    }

    /// The slot of an object or an array that is about to be pinned or unpinned, as `action` says.
    fn handle(&mut self, action: Action, value: Value) -> Result<Slot, Error> {
        if !matches!(value, Value::Object(_) | Value::Array(_)) {
            return Err(Error::Refused(FaultKind::Type));
        }
        let slot = self.state_mut().world_mut().slot_of((&value).into())?;
        self.recorder().action(action, &value);
        Ok(slot)
    }
}
