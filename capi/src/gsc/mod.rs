//! The functions that are specific to GSC. This file has the ones for script threads, dvars and
//! callbacks. A *dvar* is a named configuration variable of the game.

mod bind;
mod link;
mod objects;
mod structs;
mod value;

use std::ffi::c_void;

use scriptlift::gsc::{Function, Object, ThreadState, ValueRef};

pub(crate) use self::bind::{described, untyped};
use self::value::all_borrowed;
use crate::borrowed::{Arena, give, put, sl_bytes, sl_list, sl_string};
use crate::callback::{Callback, sl_user};
use crate::handle::{Gsc, change, read, sl_machine};
use crate::instances::{SL_ASLEEP, SL_READY, SL_WAITING, sl_state};
use crate::report::{sl_fault, sl_trace};
use crate::status::{guard, sl_status};
use crate::value::{ToC, sl_answer, sl_value, sl_values};

/// A GSC thread that has not ended.
#[repr(C)]
pub struct sl_gsc_thread {
    /// The thread's state: `SL_READY` while it runs, `SL_ASLEEP` until `tick`, or `SL_WAITING` for
    /// `event` on `object`.
    state: sl_state,
    tick: u64,
    object: u64,
    event: sl_bytes,
    trace: sl_trace,
}

/// The status of a GSC machine.
#[repr(C)]
pub struct sl_gsc_status {
    /// The number of ticks that have ended.
    ticks: u64,
    threads: usize,
    /// The number of errors that scripts have made.
    errors: u64,
    /// Whether no thread will run again until something is notified.
    is_idle: bool,
    /// The handle of the struct that scripts call `level`.
    level: u64,
    /// The handle of the struct that scripts call `anim`.
    anim: u64,
}

/// A callback that is called for each script error. `is_fatal` says whether the error kills its
/// thread.
pub type sl_gsc_error_fn =
    Option<extern "C" fn(user: *mut c_void, error: &sl_fault, is_fatal: bool) -> sl_status>;
/// A callback that receives the text that scripts print.
pub type sl_gsc_print_fn = Option<extern "C" fn(user: *mut c_void, text: sl_bytes) -> sl_status>;
/// A callback that sets `answer` to the text of the dvar whose name has this hash. If it leaves
/// `answer` unset, the VM uses its own value, which a script or `sl_gsc_set_dvar` has set.
pub type sl_gsc_dvar_fn =
    Option<extern "C" fn(user: *mut c_void, hash: u32, answer: &mut sl_answer) -> sl_status>;

/// Converts a C handle to a GSC function. A handle that does not fit in 32 bits becomes `u32::MAX`, rather than
/// wrapping to another function's number.
fn function(handle: u64) -> Function {
    Function::from_bits(handle.try_into().unwrap_or(u32::MAX))
}

/// Starts a GSC thread with `receiver` as `self`, and runs it until it first waits. If the thread
/// ends without waiting, `result` is set to its result.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_start(
    machine: Option<&sl_machine>,
    function: u64,
    receiver: u64,
    arguments: sl_values,
    result: Option<&mut sl_value>,
) -> sl_status {
    change::<Gsc>(machine, |store| {
        let value = store.start_ref(
            self::function(function),
            Object::from_bits(receiver),
            &all_borrowed(arguments)?,
        )?;
        give(result, |arena| value.to_c(arena))
    })
}

/// Notifies an event on an object. This ends the frames that have an `endon` for the event, and
/// queues the threads that wait for it.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_notify(
    machine: Option<&sl_machine>,
    object: u64,
    event: sl_string,
    arguments: sl_values,
) -> sl_status {
    change::<Gsc>(machine, |store| {
        Ok(store.notify_ref(
            Object::from_bits(object),
            event.bytes()?,
            &all_borrowed(arguments)?,
        )?)
    })
}

/// Runs the GSC threads that are due, and advances to the next tick.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_tick(machine: Option<&sl_machine>) -> sl_status {
    change::<Gsc>(machine, |store| Ok(store.tick()?))
}

/// Runs the GSC threads that are due, and stays in the current tick.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_drain(machine: Option<&sl_machine>) -> sl_status {
    change::<Gsc>(machine, |store| Ok(store.drain()?))
}

/// Gets the status of a GSC machine.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_get_status(
    machine: Option<&sl_machine>,
    status: Option<&mut sl_gsc_status>,
) -> sl_status {
    read::<Gsc>(machine, |store| {
        let ticks = store.ticks();
        let threads = store.thread_count();
        let errors = store.errors();
        let is_idle = store.is_idle();
        put(
            status,
            sl_gsc_status {
                ticks,
                threads,
                errors,
                is_idle,
                level: store.level().to_bits(),
                anim: store.anim().to_bits(),
            },
        )
    })
}

/// Gets the GSC threads, and what each waits for.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_threads(
    machine: Option<&sl_machine>,
    threads: Option<&mut sl_list<sl_gsc_thread>>,
) -> sl_status {
    read::<Gsc>(machine, |store| {
        give(threads, |arena| {
            arena.each(store.threads(), |thread, arena| {
                let running = sl_gsc_thread {
                    state: SL_READY,
                    tick: 0,
                    object: 0,
                    event: sl_bytes::default(),
                    trace: arena.trace(&thread.trace),
                };
                match thread.state {
                    ThreadState::Tick(tick) => sl_gsc_thread { state: SL_ASLEEP, tick, ..running },
                    ThreadState::Event(object, event) => sl_gsc_thread {
                        state: SL_WAITING,
                        object: object.to_bits(),
                        event: arena.text(event),
                        ..running
                    },
                    _ => running,
                }
            })
        })
    })
}

/// Redirects later calls of the function `from` to the function `to`, as a script's `replacefunc`
/// does.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_redirect(machine: Option<&sl_machine>, from: u64, to: u64) -> sl_status {
    change::<Gsc>(machine, |store| Ok(store.redirect(function(from), function(to))?))
}

/// Makes `#animtree` evaluate to `number` for the animation tree called `name`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_set_animation_tree(
    machine: Option<&sl_machine>,
    name: sl_string,
    number: i32,
) -> sl_status {
    change::<Gsc>(machine, |store| name.bytes().map(|name| store.set_animation_tree(name, number)))
}

/// Computes the hash of a dvar's name, by which the dvar is identified.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_hash(name: sl_string, hash: Option<&mut u32>) -> sl_status {
    guard(|| put(hash, scriptlift::gsc::hash(name.bytes()?)))
}

/// Gets the value of one of the VM's own dvars, which scripts set with `setdvar`. It is `SL_TEXT`,
/// or `SL_VOID` if the dvar has never been set. This does not ask the callback of `sl_gsc_on_dvar`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_get_dvar(
    machine: Option<&sl_machine>,
    name: sl_string,
    value: Option<&mut sl_value>,
) -> sl_status {
    read::<Gsc>(machine, |store| {
        let text = store.dvar(name.bytes()?).map(|text| ValueRef::String(text));
        give(value, |arena| text.to_c(arena))
    })
}

/// Sets one of the VM's own dvars to a copy of `text`, as a script's `setdvar` does. These dvars
/// are part of a save.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_set_dvar(
    machine: Option<&sl_machine>,
    name: sl_string,
    text: sl_bytes,
) -> sl_status {
    change::<Gsc>(machine, |store| {
        store.set_dvar(name.bytes()?, text.get()?);
        Ok(())
    })
}

/// Sets a callback that is called for every script error.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_on_error(
    machine: Option<&sl_machine>,
    function: sl_gsc_error_fn,
    user: sl_user,
) -> sl_status {
    change::<Gsc>(machine, |store| {
        let callback = Callback::new(function, user)?;
        store.on_error(move |_, error| {
            callback.call_ignoring_errors(|function, user| {
                function(user, &sl_fault::of(error, &mut Arena::default()), error.kind().is_fatal())
            })
        });
        Ok(())
    })
}

/// Sets the callback that receives the text of `print` and `println`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_on_print(
    machine: Option<&sl_machine>,
    function: sl_gsc_print_fn,
    user: sl_user,
) -> sl_status {
    change::<Gsc>(machine, |store| {
        let callback = Callback::new(function, user)?;
        store.on_print(move |_, text| {
            callback
                .call_ignoring_errors(|function, user| function(user, Arena::default().text(text)))
        });
        Ok(())
    })
}

/// Sets the callback that is asked for the values of dvars.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_on_dvar(
    machine: Option<&sl_machine>,
    function: sl_gsc_dvar_fn,
    user: sl_user,
) -> sl_status {
    change::<Gsc>(machine, |store| {
        let callback = Callback::new(function, user)?;
        store.on_dvar(move |_, hash| {
            callback.ask(|function, user, answer| function(user, hash, answer)).unwrap_or(None)
        });
        Ok(())
    })
}
