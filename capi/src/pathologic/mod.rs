//! Pathologic: its instances, events and objects.

mod load;

use std::ffi::c_void;
use std::sync::Arc;

use scriptlift::pathologic::{Delivery, Instance, Object, Type, Value, Wait};

use self::load::sl_pathologic_native;
use crate::borrowed::{Keep, give, put, sl_bytes, sl_list, sl_string};
use crate::callback::{Callback, sl_user};
use crate::handle::{Pathologic, View, change, read, sl_machine};
use crate::instances::{State, sl_state};
use crate::status::sl_status;
use crate::value::{
    FromC, SL_BOOL, SL_FLOAT, SL_INT, SL_OBJECT, SL_VECTOR, SL_WIDE_TEXT, ToC, sl_type, sl_value,
    sl_values,
};

/// What has become of an event.
pub type sl_delivery = u32;
/// Its handler has been run, until it returned or waited.
pub const SL_DELIVERED: sl_delivery = 0;
/// The instance is in a native call, and gets it when that run ends.
pub const SL_QUEUED: sl_delivery = 1;
/// The instance's current task has disabled it.
pub const SL_DISABLED: sl_delivery = 2;
/// There is no handler for it.
pub const SL_UNHANDLED: sl_delivery = 3;

/// What an instance does when it is sent an event.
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
    state: u64,
    is_cancelled: bool,
}

/// Says whether a wait is to be cancelled.
pub type sl_pathologic_cancel_fn = Option<
    extern "C" fn(user: *mut c_void, wait: &sl_pathologic_wait, is_chosen: &mut bool) -> sl_status,
>;
/// Says whether an object has a method of some name and number of arguments.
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
/// Hears that an instance retains an object (1) or releases it (-1).
pub type sl_pathologic_count_fn =
    Option<extern "C" fn(user: *mut c_void, object: u64, change: i32) -> sl_status>;
/// Turns an object into an id that lasts, or back. 0 is null. An error fails the save or the restore with
/// `SL_ERROR_HOST`, and the machine is as it was.
pub type sl_pathologic_id_fn =
    Option<extern "C" fn(user: *mut c_void, from: u64, to: &mut u64) -> sl_status>;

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
    fn of(wait: &Wait<'_>, keep: &mut Keep) -> Self {
        Self {
            native: sl_pathologic_native::of(wait.native, keep),
            state: wait.state,
            is_cancelled: wait.is_cancelled,
        }
    }
}

/// Makes an instance. Nothing runs yet.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pathologic_spawn(
    machine: Option<&sl_machine>,
    instance: Option<&mut u64>,
) -> sl_status {
    change::<Pathologic>(machine, |store| put(instance, store.spawn()?.to_bits()))
}

/// Runs an instance until it waits, ends or has used its budget. `seconds` have passed since its last run.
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

/// Runs an event's handler on top of whatever an instance is doing.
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

/// The handlers that an event would be looked for in: the current task's, and then the script's.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pathologic_handlers(
    machine: Option<&sl_machine>,
    instance: u64,
    handlers: Option<&mut sl_list<sl_pathologic_handler>>,
) -> sl_status {
    let instance = Instance::from_bits(instance);
    read::<Pathologic>(machine, |store| {
        give(handlers, |keep| {
            keep.each(store.handlers(instance), |handler, keep| sl_pathologic_handler {
                event: handler.event(),
                parameters: keep.list(handler.parameters().iter().copied().map(type_of)),
                is_disabled: store.is_disabled(instance, handler.event()),
            })
        })
    })
}

/// The natives that an instance waits for, oldest first.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pathologic_waits(
    machine: Option<&sl_machine>,
    instance: u64,
    waits: Option<&mut sl_list<sl_pathologic_wait>>,
) -> sl_status {
    read::<Pathologic>(machine, |store| {
        give(waits, |keep| {
            keep.each(store.waits(Instance::from_bits(instance)), |wait, keep| {
                sl_pathologic_wait::of(&wait, keep)
            })
        })
    })
}

/// Cancels the waits that `choose` picks, and counts them. Each ends at its next poll.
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
            let (mut keep, mut is_chosen) = (Keep::default(), false);
            callback.tell(|function, user| {
                function(user, &sl_pathologic_wait::of(wait, &mut keep), &mut is_chosen)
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
        give(value, |keep| global.to_c(keep))
    })
}

/// Writes one, converting the value to its type.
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

/// Sets who answers `FuncExist`. Without one, every object has all the methods that are bound.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pathologic_on_has_method(
    machine: Option<&sl_machine>,
    function: sl_pathologic_has_method_fn,
    user: sl_user,
) -> sl_status {
    change::<Pathologic>(machine, |store| {
        let callback = Callback::new(function, user)?;
        store.on_has_method(move |call, object, name, count| {
            let (mut keep, mut has_it) = (Keep::default(), false);
            let name = name.to_c(&mut keep);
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

/// Sets who counts references. An instance retains an object once, however many slots hold it. Freeing a
/// machine releases all that its instances hold.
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
                callback.tell(|function, user| function(user, object.id(), change))
            }
        });
        store.count_objects(retain, release);
        Ok(())
    })
}

fn translate(
    callback: &Callback<extern "C" fn(*mut c_void, u64, &mut u64) -> sl_status>,
    from: u64,
) -> u64 {
    let mut to = 0;
    callback.require(|function, user| function(user, from, &mut to));
    to
}

/// As `sl_save`, for a host whose objects' numbers do not last, such as addresses.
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
        give(save, |keep| keep.text(bytes))
    })
}

/// Restores a save from `sl_pathologic_save_with_ids`.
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
