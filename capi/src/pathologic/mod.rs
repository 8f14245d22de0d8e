//! The functions that are specific to Pathologic: its instances, events and objects.
//!
//! A *native* is a host function. It can make its script wait, and is then *polled*: called again
//! each time the instance runs, until the wait ends.

mod load;

use std::ffi::c_void;
use std::sync::Arc;

use scriptlift::pathologic::{Delivery, Instance, Object, Type, Value, Wait};

use self::load::sl_pathologic_native;
use crate::borrowed::{Arena, give, put, sl_bytes, sl_list, sl_string};
use crate::callback::{Callback, sl_user};
use crate::handle::{Pathologic, View, change, read, sl_machine};
use crate::instances::{State, sl_state};
use crate::status::sl_status;
use crate::value::{
    FromC, SL_BOOL, SL_FLOAT, SL_INT, SL_OBJECT, SL_VECTOR, SL_WIDE_TEXT, ToC, sl_type, sl_value,
    sl_values,
};

/// The outcome of sending an event to a Pathologic instance.
pub type sl_delivery = u32;
/// The event's handler has run, until it returned or waited.
pub const SL_DELIVERED: sl_delivery = 0;
/// The instance is in a call to a native, and gets the event when that run ends.
pub const SL_QUEUED: sl_delivery = 1;
/// The instance's current task has disabled the event.
pub const SL_DISABLED: sl_delivery = 2;
/// The instance has no handler for the event.
pub const SL_UNHANDLED: sl_delivery = 3;

/// An instance's handler for one event.
#[repr(C)]
pub struct sl_pathologic_handler {
    event: u32,
    parameters: sl_list<sl_type>,
    is_disabled: bool,
}

/// A native that an instance waits for.
#[repr(C)]
pub struct sl_pathologic_wait {
    native: sl_pathologic_native,
    /// The state that the native answered with, in its `SL_WAIT`.
    state: u64,
    is_cancelled: bool,
}

/// A callback that sets `is_chosen` to whether a wait is to be cancelled.
pub type sl_pathologic_cancel_fn = Option<
    extern "C" fn(user: *mut c_void, wait: &sl_pathologic_wait, is_chosen: &mut bool) -> sl_status,
>;
/// A callback that sets `has_it` to whether an object has a method with this name and number of
/// arguments.
pub type sl_pathologic_has_method_fn = Option<
    extern "C" fn(
        user: *mut c_void,
        machine: *mut sl_machine,
        object: u64,
        name: sl_value,
        arguments: i32,
        has_it: &mut bool,
    ) -> sl_status,
>;
/// A callback that is called when an instance retains an object (`change` is 1) or releases it
/// (-1).
pub type sl_pathologic_count_fn =
    Option<extern "C" fn(user: *mut c_void, object: u64, change: i32) -> sl_status>;
/// A callback that converts an object's handle to a persistent id, or such an id back to a handle.
/// 0 is null. An error fails the save or the restore with `SL_ERROR_HOST`, and leaves the machine
/// unchanged.
pub type sl_pathologic_id_fn =
    Option<extern "C" fn(user: *mut c_void, from: u64, to: &mut u64) -> sl_status>;

/// Converts a Pathologic type to an `sl_type`. A string is `SL_WIDE_TEXT`.
fn type_of(ty: Type) -> sl_type {
    match ty {
        Type::Bool => SL_BOOL,
        Type::Int => SL_INT,
        Type::Float => SL_FLOAT,
        Type::String => SL_WIDE_TEXT,
        Type::Object => SL_OBJECT,
        Type::Vector => SL_VECTOR,
    }
}

impl sl_pathologic_wait {
    /// Describes for C a host function's call that an instance is waiting for. The function's name is copied into
    /// `arena`.
    fn of(wait: &Wait<'_>, arena: &mut Arena) -> Self {
        Self {
            native: sl_pathologic_native::of(wait.native, arena),
            state: wait.state,
            is_cancelled: wait.is_cancelled,
        }
    }
}

/// Creates an instance of a Pathologic script. The instance does not run yet.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pathologic_spawn(
    machine: Option<&sl_machine>,
    instance: Option<&mut u64>,
) -> sl_status {
    change::<Pathologic>(machine, |store| put(instance, store.spawn()?.to_bits()))
}

/// Runs an instance until it waits, ends or has used its budget. `seconds` is the time since it
/// last ran.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pathologic_run(
    machine: Option<&sl_machine>,
    instance: u64,
    seconds: f32,
    state: Option<&mut sl_state>,
) -> sl_status {
    change::<Pathologic>(machine, |store| {
        put(state, store.run(Instance::from_bits(instance), seconds)?.to_c().0)
    })
}

/// Sends an event to an instance, and runs the handler on top of whatever the instance is doing.
/// `values` are the handler's arguments.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pathologic_send_event(
    machine: Option<&sl_machine>,
    instance: u64,
    event: u32,
    values: sl_values,
    delivery: Option<&mut sl_delivery>,
) -> sl_status {
    change::<Pathologic>(machine, |store| {
        let outcome = match store.send_event(
            Instance::from_bits(instance),
            event,
            &Value::all_from_c(values)?[..],
        )? {
            Delivery::Ran => SL_DELIVERED,
            Delivery::Queued => SL_QUEUED,
            Delivery::Disabled => SL_DISABLED,
            _ => SL_UNHANDLED,
        };
        put(delivery, outcome)
    })
}

/// Gets an instance's event handlers in the order in which they are searched: the current task's,
/// and then the script's.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pathologic_handlers(
    machine: Option<&sl_machine>,
    instance: u64,
    handlers: Option<&mut sl_list<sl_pathologic_handler>>,
) -> sl_status {
    let instance = Instance::from_bits(instance);
    read::<Pathologic>(machine, |store| {
        give(handlers, |arena| {
            arena.each(store.handlers(instance), |handler, arena| sl_pathologic_handler {
                event: handler.event(),
                parameters: arena.list(handler.parameters().iter().copied().map(type_of)),
                is_disabled: store.is_disabled(instance, handler.event()),
            })
        })
    })
}

/// Gets the natives that an instance waits for, oldest first.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pathologic_waits(
    machine: Option<&sl_machine>,
    instance: u64,
    waits: Option<&mut sl_list<sl_pathologic_wait>>,
) -> sl_status {
    read::<Pathologic>(machine, |store| {
        give(waits, |arena| {
            arena.each(store.waits(Instance::from_bits(instance)), |wait, arena| {
                sl_pathologic_wait::of(&wait, arena)
            })
        })
    })
}

/// Cancels the waits of an instance that `choose` picks, and gets their number. Each wait ends at
/// its next poll.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pathologic_cancel(
    machine: Option<&sl_machine>,
    instance: u64,
    choose: sl_pathologic_cancel_fn,
    user: sl_user,
    count: Option<&mut usize>,
) -> sl_status {
    change::<Pathologic>(machine, |store| {
        let callback = Callback::new(choose, user)?;
        let cancelled = store.cancel(Instance::from_bits(instance), |wait| {
            let mut arena = Arena::default();
            let mut is_chosen = false;
            callback.call_ignoring_errors(|function, user| {
                function(user, &sl_pathologic_wait::of(wait, &mut arena), &mut is_chosen)
            });
            is_chosen
        });
        put(count, cancelled)
    })
}

/// Reads a named global of an instance.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pathologic_get_global(
    machine: Option<&sl_machine>,
    instance: u64,
    name: sl_string,
    value: Option<&mut sl_value>,
) -> sl_status {
    read::<Pathologic>(machine, |store| {
        let global = store.global(Instance::from_bits(instance), name.bytes()?)?;
        give(value, |arena| global.to_c(arena))
    })
}

/// Writes a named global of an instance. The value is converted to the global's type.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pathologic_set_global(
    machine: Option<&sl_machine>,
    instance: u64,
    name: sl_string,
    value: sl_value,
) -> sl_status {
    change::<Pathologic>(machine, |store| {
        Ok(store.set_global(
            Instance::from_bits(instance),
            name.bytes()?,
            Value::from_c(&value)?,
        )?)
    })
}

/// Sets the callback that answers `FuncExist`. Without one, every object has all the methods that
/// are bound.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pathologic_on_has_method(
    machine: Option<&sl_machine>,
    function: sl_pathologic_has_method_fn,
    user: sl_user,
) -> sl_status {
    change::<Pathologic>(machine, |store| {
        let callback = Callback::new(function, user)?;
        store.on_has_method(move |call, object, name, count| {
            let mut arena = Arena::default();
            let mut has_it = false;
            let name = name.to_c(&mut arena);
            let view = View::<Pathologic>::Call(call);
            callback
                .call(|function, user| {
                    view.lend(|machine| {
                        function(user, machine, object.id(), name, count, &mut has_it)
                    })
                })
                .map(|()| has_it)
        });
        Ok(())
    })
}

/// Sets the callback with which the host counts references to its objects. An instance retains an
/// object once, however many slots hold it. Freeing a machine releases all that its instances hold.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pathologic_count_objects(
    machine: Option<&sl_machine>,
    function: sl_pathologic_count_fn,
    user: sl_user,
) -> sl_status {
    change::<Pathologic>(machine, |store| {
        let callback = Arc::new(Callback::new(function, user)?);
        let [retain, release] = [1, -1].map(|change| {
            let callback = callback.clone();
            move |_: &mut _, object: Object| {
                callback.call_ignoring_errors(|function, user| function(user, object.id(), change))
            }
        });
        store.count_objects(retain, release);
        Ok(())
    })
}

/// Converts an object's handle to its id, or back, with the host's callback. An error unwinds to
/// the host's call.
fn translate(
    callback: &Callback<extern "C" fn(*mut c_void, u64, &mut u64) -> sl_status>,
    from: u64,
) -> u64 {
    let mut to = 0;
    callback.require(|function, user| function(user, from, &mut to));
    to
}

/// Saves a machine as `sl_save` does, but stores each object as the id that `id_of` supplies. Use
/// it if the handles of your objects do not persist, as addresses do not.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pathologic_save_with_ids(
    machine: Option<&sl_machine>,
    id_of: sl_pathologic_id_fn,
    user: sl_user,
    save: Option<&mut sl_bytes>,
) -> sl_status {
    read::<Pathologic>(machine, |store| {
        let callback = Callback::new(id_of, user)?;
        let bytes = store.save_with_ids(|_, object| translate(&callback, object.id()))?;
        give(save, |arena| arena.text(bytes))
    })
}

/// Restores a save from `sl_pathologic_save_with_ids`. `object_of` converts each id back to an
/// object's handle.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pathologic_restore_with_ids(
    machine: Option<&sl_machine>,
    save: sl_bytes,
    object_of: sl_pathologic_id_fn,
    user: sl_user,
) -> sl_status {
    change::<Pathologic>(machine, |store| {
        let callback = Callback::new(object_of, user)?;
        Ok(store.restore_with_ids(save.get()?, |_, id| Object::new(translate(&callback, id)))?)
    })
}
