//! Structs, entities and arrays, as the host reaches them.

use hashbrown::hash_map::Entry;
use scriptlift_runtime::Text;

use crate::heap::{ANIM, Contents, Key, LEVEL, Life};
use crate::script::identifier;
use crate::slot::Slot;
use crate::{Array, Error, FaultKind, Object, Store, Value};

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
        self.state().world().value_of(self.state().world().game)
    }

    /// Sets the variable `game`.
    pub fn set_game(&mut self, value: impl Into<Value>) -> Result<(), Error> {
        let world = self.state_mut().world_mut();
        world.slot_of(&value.into()).map(|value| world.set_game(value))
    }

    /// Makes a struct.
    pub fn new_struct(&mut self) -> Object {
        self.new_object(Life::Struct, 0)
    }

    /// Makes an entity that the host knows by `number`. It lives until it is removed.
    pub fn new_entity(&mut self, number: u64) -> Object {
        self.new_object(Life::Entity, number)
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
    pub fn remove_entity(&mut self, entity: Object) -> bool {
        let (is_entity, world) =
            (self.entity_number(entity).is_some(), self.state_mut().world_mut());
        if let Ok(entity) = world.find_object(entity)
            && is_entity
        {
            world.heap.objects[entity].edit(|_, life| *life = Life::Removed);
            world.removed.push(entity);
        }
        is_entity
    }

    /// The fields that an object stores, which are not those that the host backs.
    pub fn fields(&self, object: Object) -> Result<impl Iterator<Item = (Text, Value)>, Error> {
        let world = self.state().world();
        let fields = world.heap.objects[world.find_object(object)?].fields().entries.iter();
        Ok(fields
            .filter(|field| field.value.is_defined())
            .map(|field| (world.heap.strings.get(field.key).into(), world.value_of(field.value))))
    }

    /// One of those.
    pub fn field(&self, object: Object, name: impl AsRef<[u8]>) -> Result<Value, Error> {
        let world = self.state().world();
        let fields = world.heap.objects[world.find_object(object)?].fields();
        let index =
            world.heap.strings.find(&identifier(name.as_ref())).and_then(|name| fields.find(name));
        Ok(index
            .map_or(Value::Undefined, |index| world.value_of(fields.entries[index as usize].value)))
    }

    /// Stores one of those.
    pub fn set_field(
        &mut self,
        object: Object,
        name: impl AsRef<[u8]>,
        value: impl Into<Value>,
    ) -> Result<(), Error> {
        let state = self.state_mut();
        let world = &mut state.core.registers;
        let (object, value) = (world.find_object(object)?, world.slot_of(&value.into())?);
        let (name, record) =
            (world.heap.string(&identifier(name.as_ref())).word, &world.heap.objects[object]);
        match record.life {
            Life::Removed | Life::Gone => return Err(Error::Refused(FaultKind::Removed)),
            Life::Entity if state.callbacks.fields.contains_key(&name) => {
                return Err(Error::Refused(FaultKind::Host));
            }
            _ => world.heap.set_field(object, name, record.fields().find(name), value),
        };
        Ok(())
    }

    /// Makes an array of keys and values. A key is an int or a string.
    pub fn new_array<K: Into<Value>, V: Into<Value>>(
        &mut self,
        entries: impl IntoIterator<Item = (K, V)>,
    ) -> Result<Array, Error> {
        let world = self.state_mut().world_mut();
        let mut entry = |(key, value): (K, V)| {
            Ok((
                Key::of(world.slot_of(&key.into())?).map_err(Error::Refused)?,
                world.slot_of(&value.into())?,
            ))
        };
        let contents = entries.into_iter().map(&mut entry).collect::<Result<Contents, Error>>()?;
        contents.values().for_each(|value| world.heap.hold(value));
        let array = world.heap.new_array(contents);
        Ok(world.array(array.word))
    }

    /// An array's keys and values, oldest first.
    pub fn entries(&self, array: Array) -> Result<impl Iterator<Item = (Value, Value)>, Error> {
        let world = self.state().world();
        let entries = world.heap.arrays[world.find_array(array)?].contents.entries();
        Ok(entries.map(|(key, value)| (world.value_of(key.value()), world.value_of(value))))
    }

    /// Holds an object or an array as a script's variable would, until it is unpinned as often.
    pub fn pin(&mut self, value: impl Into<Value>) -> Result<(), Error> {
        let (slot, heap) = (self.handle(value.into())?, &mut self.state_mut().world_mut().heap);
        let pins = heap.pins.entry((slot.tag, slot.word)).or_default();
        *pins += 1;
        if *pins == 1 {
            heap.hold(slot);
        }
        Ok(())
    }

    /// Undoes one [`pin`](Self::pin).
    pub fn unpin(&mut self, value: impl Into<Value>) -> Result<(), Error> {
        let (slot, heap) = (self.handle(value.into())?, &mut self.state_mut().world_mut().heap);
        if let Entry::Occupied(mut pins) = heap.pins.entry((slot.tag, slot.word)) {
            *pins.get_mut() -= 1;
            if *pins.get() == 0 {
                pins.remove();
                heap.release(slot);
            }
        }
        Ok(())
    }

    fn handle(&mut self, value: Value) -> Result<Slot, Error> {
        match value {
            Value::Object(_) | Value::Array(_) => self.state_mut().world_mut().slot_of(&value),
            _ => Err(Error::Refused(FaultKind::Type)),
        }
    }
}
