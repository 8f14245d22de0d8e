//! GSC's structs, entities and arrays.
//!
//! A handle keeps nothing alive once scripts run again, unless it is pinned or an entity's.

use std::ffi::c_void;
use std::sync::Arc;

use scriptlift::gsc::{Array, Object, Value};

use crate::borrowed::{Keep, give, put, sl_bytes, sl_handles, sl_string};
use crate::callback::{Callback, sl_user};
use crate::handle::{Gsc, change, read, sl_machine};
use crate::status::{Failure, Outcome, SL_ERROR_ARGUMENT, SL_ERROR_STALE, sl_status};
use crate::value::{FromC, ToC, sl_answer, sl_value, sl_values};

/// Reads a field of the entity with this number, if `value` is null. Otherwise it writes that.
pub type sl_gsc_field_fn = Option<
    extern "C" fn(
        user: *mut c_void,
        number: u64,
        name: sl_bytes,
        value: Option<&sl_value>,
        answer: &mut sl_answer,
    ) -> sl_status,
>;

fn entity<T>(entity: Option<T>) -> Outcome<T> {
    entity.ok_or_else(|| Failure::new(SL_ERROR_STALE, "it is no entity, or has been removed"))
}

/// Makes a struct. Scripts that run later may free it, unless it is pinned.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_new_struct(
    machine: Option<&sl_machine>,
    object: Option<&mut u64>,
) -> sl_status {
    change::<Gsc>(machine, |store| put(object, store.new_struct().to_bits()))
}

/// Makes an entity that the host knows by `number`. It lives until it is removed.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_new_entity(
    machine: Option<&sl_machine>,
    number: u64,
    object: Option<&mut u64>,
) -> sl_status {
    change::<Gsc>(machine, |store| put(object, store.new_entity(number).to_bits()))
}

/// An entity's number.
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

/// The entities that have not been removed.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_entities(
    machine: Option<&sl_machine>,
    objects: Option<&mut sl_handles>,
) -> sl_status {
    read::<Gsc>(machine, |store| {
        give(objects, |keep| keep.list(store.entities().map(|(entity, _)| entity.to_bits())))
    })
}

/// Removes an entity when the tick ends. Scripts expect a notify of "death" first.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_remove_entity(machine: Option<&sl_machine>, object: u64) -> sl_status {
    change::<Gsc>(machine, |store| {
        entity(store.remove_entity(Object::from_bits(object)).then_some(()))
    })
}

/// Reads a field that an object stores. With no object (0) and no name, it reads the variable `game`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_get_field(
    machine: Option<&sl_machine>,
    object: u64,
    name: sl_string,
    value: Option<&mut sl_value>,
) -> sl_status {
    read::<Gsc>(machine, |store| {
        let field = match (object, name.optional()) {
            (0, None) => store.game(),
            _ => store.field(Object::from_bits(object), name.bytes()?)?,
        };
        give(value, |keep| field.to_c(keep))
    })
}

/// Writes one, or `game`.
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
            _ => store.set_field(Object::from_bits(object), name.bytes()?, Value::from_c(&value)?),
        }?)
    })
}

/// An object's stored fields or an array's elements, oldest first: a name or a key, its value, and so on.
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
        give(entries, |keep| keep.values(all))
    })
}

/// Makes an array of a key, its value, and so on. Scripts that run later may change it or free it, unless it
/// is pinned.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_new_array(
    machine: Option<&sl_machine>,
    entries: sl_values,
    array: Option<&mut u64>,
) -> sl_status {
    change::<Gsc>(machine, |store| match Value::all_from_c(entries)?.as_chunks::<2>() {
        (pairs, []) => {
            put(array, store.new_array(pairs.iter().cloned().map(<(_, _)>::from))?.to_bits())
        }
        _ => Err(Failure::new(SL_ERROR_ARGUMENT, "the last key has no value")),
    })
}

/// Holds an object or an array as a script's variable would, or undoes that once.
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

/// Keeps every entity's field of this name in the host. With no name, it sets instead what any field reads as
/// until it is first set.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_bind_field(
    machine: Option<&sl_machine>,
    name: sl_string,
    function: sl_gsc_field_fn,
    user: sl_user,
) -> sl_status {
    change::<Gsc>(machine, |store| {
        let callback = Arc::new(Callback::new(function, user)?);
        let access = move |number, name: &[u8], value: Option<Value>| {
            let mut keep = Keep::default();
            let (name, value) = (keep.text(name), value.map(|value| value.to_c(&mut keep)));
            callback.ask::<Value>(|function, user, answer| {
                function(user, number, name, value.as_ref(), answer)
            })
        };
        match name.optional().map(<[u8]>::to_vec) {
            None => store.on_unset_field(move |_, number, name| {
                access(number, name, None).unwrap_or_default()
            }),
            Some(name) => {
                let (read, written) = ((access.clone(), name.clone()), name.clone());
                store.bind_field(
                    name,
                    move |_, number| read.0(number, &read.1, None),
                    move |_, number, value| access(number, &written, Some(value)).map(drop),
                );
            }
        }
        Ok(())
    })
}
