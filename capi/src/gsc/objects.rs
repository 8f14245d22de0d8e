//! GSC's structs, entities and arrays.
//!
//! Once scripts run again, a handle does not keep its object alive, unless the object is pinned or
//! is an entity.

use std::ffi::c_void;

use scriptlift::HostError;
use scriptlift::gsc::{Array, FieldAccessor, Object, Value, ValueRef};

use super::value::in_place;
use crate::borrowed::{Arena, give, put, sl_bytes, sl_handles, sl_string};
use crate::callback::{Callback, sl_user};
use crate::handle::{Gsc, Host, change, read, sl_machine};
use crate::status::{Failure, Outcome, SL_ERROR_ARGUMENT, SL_ERROR_STALE, sl_status};
use crate::value::{FromC, ToC, sl_answer, sl_value, sl_values};

/// A callback that reads or writes the field `name` of the entity that the host knows by `number`.
/// If `value` is null, it sets `answer` to the field's value. Otherwise it writes `value` to the
/// field.
pub type sl_gsc_field_fn = Option<
    extern "C" fn(
        user: *mut c_void,
        number: u64,
        name: sl_bytes,
        value: Option<&sl_value>,
        answer: &mut sl_answer,
    ) -> sl_status,
>;

type FieldFn =
    extern "C" fn(*mut c_void, u64, sl_bytes, Option<&sl_value>, &mut sl_answer) -> sl_status;

/// The callback of a bound field.
struct Accessor {
    callback: Callback<FieldFn>,
    /// The field's name, with a NUL after it.
    name: Box<[u8]>,
    /// The owner of the text that was last read.
    answer: sl_answer,
}

// SAFETY: the answer points only into the arena that it owns.
unsafe impl Send for Accessor {}

impl Accessor {
    /// Calls the host's callback for this field of the entity that the host knows by `number`. With a `value`, the
    /// callback writes the field. With `None` it reads the field, and its result is left in `self.answer`.
    #[inline(always)]
    fn call(&mut self, number: u64, value: Option<&sl_value>) -> Result<(), HostError> {
        let name = sl_bytes::terminated(&self.name[..self.name.len() - 1]);
        self.answer = sl_answer::default();
        self.callback.call(|function, user| function(user, number, name, value, &mut self.answer))
    }
}

impl FieldAccessor<Host> for Accessor {
    fn get<'a>(&'a mut self, _: &'a mut Host, entity: u64) -> Result<ValueRef<'a>, HostError> {
        self.call(entity, None)?;
        Ok(ValueRef::from_c(self.answer.value())?)
    }

    fn set(&mut self, _: &mut Host, entity: u64, value: ValueRef<'_>) -> Result<(), HostError> {
        let mut arena = Arena::default();
        self.call(entity, Some(&in_place(value, &mut arena)))?;
        // An answer with an invalid type is an error for a write too.
        ValueRef::from_c(self.answer.value())?;
        Ok(())
    }
}

/// Unwraps the result of an operation on an entity, or fails with `SL_ERROR_STALE` if there is no such entity.
fn entity<T>(entity: Option<T>) -> Outcome<T> {
    entity.ok_or_else(|| Failure::new(SL_ERROR_STALE, "it is no entity, or has been removed"))
}

/// Creates a GSC struct. Scripts that run later may free it, unless it is pinned with `sl_gsc_pin`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_new_struct(
    machine: Option<&sl_machine>,
    object: Option<&mut u64>,
) -> sl_status {
    change::<Gsc>(machine, |store| put(object, store.new_struct().to_bits()))
}

/// Creates an entity that the host knows by `number`. It lives until it is removed.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_new_entity(
    machine: Option<&sl_machine>,
    number: u64,
    object: Option<&mut u64>,
) -> sl_status {
    change::<Gsc>(machine, |store| put(object, store.new_entity(number).to_bits()))
}

/// Gets the number by which the host knows the entity whose handle is `object`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_entity_number(
    machine: Option<&sl_machine>,
    object: u64,
    number: Option<&mut u64>,
) -> sl_status {
    read::<Gsc>(machine, |store| {
        put(number, entity(store.entity_number(Object::from_bits(object)))?)
    })
}

/// Gets the entities that have not been removed.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_entities(
    machine: Option<&sl_machine>,
    objects: Option<&mut sl_handles>,
) -> sl_status {
    read::<Gsc>(machine, |store| {
        give(objects, |arena| arena.list(store.entities().map(|(entity, _)| entity.to_bits())))
    })
}

/// Removes the entity whose handle is `object` when the tick ends. Scripts expect a notify of "death" first.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_remove_entity(machine: Option<&sl_machine>, object: u64) -> sl_status {
    change::<Gsc>(machine, |store| {
        entity(store.remove_entity(Object::from_bits(object)).then_some(()))
    })
}

/// Reads a field that is stored in an object, or in the struct that it is attached to. If `object`
/// is 0 and `name` is null, it reads the variable `game`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_get_field(
    machine: Option<&sl_machine>,
    object: u64,
    name: sl_string,
    value: Option<&mut sl_value>,
) -> sl_status {
    read::<Gsc>(machine, |store| {
        if object == 0 && name.optional().is_none() {
            return give(value, |arena| store.game().to_c(arena));
        }
        let field = store.field_ref(Object::from_bits(object), name.bytes()?)?;
        give(value, |arena| field.to_c(arena))
    })
}

/// Writes a field that is stored in an object, or in the struct that it is attached to. If `object`
/// is 0 and `name` is null, it writes the variable `game`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_set_field(
    machine: Option<&sl_machine>,
    object: u64,
    name: sl_string,
    value: sl_value,
) -> sl_status {
    change::<Gsc>(machine, |store| {
        Ok(match (object, name.optional()) {
            (0, None) => store.set_game(Value::from_c(&value)?),
            _ => store.set_field_ref(
                Object::from_bits(object),
                name.bytes()?,
                ValueRef::from_c(&value)?,
            ),
        }?)
    })
}

/// Gets an object's stored fields or an array's elements, oldest first. The list alternates between
/// a name or a key, and its value.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_entries(
    machine: Option<&sl_machine>,
    container: sl_value,
    entries: Option<&mut sl_values>,
) -> sl_status {
    read::<Gsc>(machine, |store| {
        let all: Vec<_> = match Value::from_c(&container)? {
            Value::Object(object) => {
                store.fields(object)?.flat_map(|(name, value)| [name.into(), value]).collect()
            }
            _ => store
                .entries(Array::from_bits(container.handle))?
                .flat_map(<[Value; 2]>::from)
                .collect(),
        };
        give(entries, |arena| arena.values(all))
    })
}

/// Creates an array from a list that alternates between a key and its value. Scripts that run later
/// may change or free the array, unless it is pinned with `sl_gsc_pin`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_new_array(
    machine: Option<&sl_machine>,
    entries: sl_values,
    array: Option<&mut u64>,
) -> sl_status {
    change::<Gsc>(machine, |store| {
        let (pairs, []) = entries.get()?.as_chunks::<2>() else {
            return Err(Failure::new(SL_ERROR_ARGUMENT, "the last key has no value"));
        };
        for value in pairs.as_flattened() {
            ValueRef::from_c(value)?;
        }
        let checked = |value| ValueRef::from_c(value).unwrap_or_default();
        let pairs = pairs.iter().map(|[key, value]| (checked(key), checked(value)));
        put(array, store.new_array_ref(pairs)?.to_bits())
    })
}

/// Pins an object or an array if `holds` is true, which keeps it alive as a script's variable
/// would. Otherwise it undoes one pin.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_pin(
    machine: Option<&sl_machine>,
    value: sl_value,
    holds: bool,
) -> sl_status {
    change::<Gsc>(machine, |store| {
        Ok(if holds {
            store.pin(Value::from_c(&value)?)
        } else {
            store.unpin(Value::from_c(&value)?)
        }?)
    })
}

/// Binds the field `name` of every entity to a callback, so that the host stores it. If `name` is
/// null, the callback instead supplies the value of any field that has not been set yet.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_bind_field(
    machine: Option<&sl_machine>,
    name: sl_string,
    function: sl_gsc_field_fn,
    user: sl_user,
) -> sl_status {
    change::<Gsc>(machine, |store| {
        let callback = Callback::new(function, user)?;
        let Some(name) = name.optional() else {
            store.on_unset_field(move |_, number, name| {
                let name = sl_bytes::terminated(name);
                let ask = |function: FieldFn, user, answer: &mut _| {
                    function(user, number, name, None, answer)
                };
                callback.ask(ask).unwrap_or_default()
            });
            return Ok(());
        };
        let terminated = [name, &[0]].concat().into();
        let answer = sl_answer::default();
        store.bind_field_accessor(name, Accessor { callback, name: terminated, answer });
        Ok(())
    })
}
