//! Entities that keep ints, floats and vectors in the host's structs.

use std::ffi::c_void;
use std::ptr::NonNull;

use scriptlift::gsc::{Class, Object, StructLayout};

use crate::borrowed::{give, put, sl_handles, sl_list};
use crate::daedalus::objects::sl_field;
use crate::handle::{Gsc, change, read, sl_machine};
use crate::status::{Failure, SL_ERROR_ARGUMENT, non_null, sl_status};
use crate::value::{SL_FLOAT, SL_INT, SL_VECTOR};

/// Creates a class of entities, which can be attached to structs with these fields. Each field is
/// one `SL_INT`, one `SL_FLOAT`, or a vector, which is one `SL_VECTOR` or three `SL_FLOAT`s. The
/// scripts need not use the fields' names.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_bind_class(
    machine: Option<&sl_machine>,
    fields: sl_list<sl_field>,
    class_number: Option<&mut u32>,
) -> sl_status {
    change::<Gsc>(machine, |store| {
        let mut layout = StructLayout::new();
        for &sl_field { member, r#type, offset, count } in fields.get()? {
            let name = member.bytes()?;
            layout = match (r#type, count) {
                (SL_INT, 1) => layout.int(name, offset),
                (SL_FLOAT, 1) => layout.float(name, offset),
                (SL_VECTOR, 1) | (SL_FLOAT, 3) => layout.vector(name, offset),
                _ => {
                    let name = name.escape_ascii();
                    let message =
                        format_args!("the field `{name}` is not one int, float or vector");
                    return Err(Failure::new(SL_ERROR_ARGUMENT, message));
                }
            };
        }
        put(class_number, store.bind_class(layout)?.to_bits())
    })
}

/// Attaches an entity to a struct, which stores the fields of the class `class_number` from now on.
/// Nothing is copied, and native code reads and writes them directly. Storing a value of another
/// type is a script's error, but an int fits a float. A name that `sl_gsc_bind_field` has bound
/// stays with its callback.
///
/// The struct must stay where it is until the entity is detached, attached elsewhere or removed, or
/// the machine is restored or freed.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_attach_struct(
    machine: Option<&sl_machine>,
    entity: u64,
    class_number: u32,
    host_struct: Option<NonNull<c_void>>,
) -> sl_status {
    change::<Gsc>(machine, |store| {
        let entity = Object::from_bits(entity);
        let class = Class::from_bits(class_number);
        let pointer = non_null(host_struct, "struct")?;
        // SAFETY: the header makes the caller vouch for the struct.
        Ok(unsafe { store.attach_struct(entity, class, pointer) }?)
    })
}

/// Copies an entity's fields from its struct into the machine, so that the host may destroy the struct.
/// `sl_gsc_remove_entity` does this too.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_detach(machine: Option<&sl_machine>, entity: u64) -> sl_status {
    change::<Gsc>(machine, |store| Ok(store.detach(Object::from_bits(entity))?))
}

/// Gets the entities that were attached to structs when the machine was saved, and that have been
/// neither attached nor detached since it was restored. A save does not hold the fields in a
/// struct, so using one is an error.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_waiting_entities(
    machine: Option<&sl_machine>,
    entities: Option<&mut sl_handles>,
) -> sl_status {
    read::<Gsc>(machine, |store| {
        give(entities, |arena| arena.list(store.waiting_entities().map(Object::to_bits)))
    })
}
