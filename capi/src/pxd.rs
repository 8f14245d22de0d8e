//! The functions that are specific to PxdScript.

use std::ffi::c_void;

use scriptlift::Text;
use scriptlift::pxd::{Error, Trigger, Value};

use crate::borrowed::{Arena, give, put, sl_bytes, sl_string};
use crate::callback::{Callback, sl_user};
use crate::handle::{Pxd, View, change, sl_machine, with};
use crate::instances::{State, sl_state};
use crate::report::sl_faults;
use crate::status::{sl_status, unknown};
use crate::value::{FromC, SL_BOOL, SL_INT, SL_TEXT, SL_VOID, ToC, sl_type, sl_value, sl_values};

/// A turn that has just ended.
#[repr(C)]
pub struct sl_pxd_turn {
    instance: u64,
    /// The name of the instance's program.
    program: sl_bytes,
    instructions: u64,
    /// The function in which the instance has stopped.
    function: sl_bytes,
    position: u32,
    /// The number of function calls that are active.
    depth: u32,
    /// The index of the top slot of the instance's stack.
    stack_pointer: i32,
    state: sl_state,
    /// The time at which the instance wakes, if `state` is `SL_ASLEEP`.
    wake: u64,
}

/// A callback that carries out a `setint` instruction. The target is a model (0), a particle (1),
/// the player (2), a light (3) or the camera (4).
pub type sl_pxd_setint_fn = Option<
    extern "C" fn(
        user: *mut c_void,
        machine: *mut sl_machine,
        target: u32,
        name: sl_bytes,
        property: i32,
        value: i32,
    ) -> sl_status,
>;

/// A callback that is called at the end of each turn.
pub type sl_pxd_turn_fn = Option<extern "C" fn(user: *mut c_void, turn: &sl_pxd_turn) -> sl_status>;

/// Runs one turn of each instance that is awake. `now` is in milliseconds. Faults are listed in
/// `faults`, and do not make this call fail.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pxd_run_frame(
    machine: Option<&sl_machine>,
    now: u64,
    faults: Option<&mut sl_faults>,
) -> sl_status {
    with::<Pxd>(machine, |view| {
        let stopped = view.machine()?.run_frame(now);
        give(faults, |arena| arena.faults(&stopped))
    })
}

/// Deletes every instance.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pxd_reset(machine: Option<&sl_machine>) -> sl_status {
    with::<Pxd>(machine, |view| view.machine().map(|machine| machine.reset()))
}

/// Fires the trigger `on_init` (1), `on_click` (2), `on_collide` (3) or `on_pickup` (4) for `name`.
/// `count` is set to the number of instances that are woken or started.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pxd_fire(
    machine: Option<&sl_machine>,
    trigger: u32,
    name: sl_string,
    count: Option<&mut usize>,
) -> sl_status {
    change::<Pxd>(machine, |store| {
        match [Trigger::Init, Trigger::Click, Trigger::Collide, Trigger::Pickup]
            .into_iter()
            .find(|&known| known as u32 == trigger)
        {
            Some(trigger) => put(count, store.fire(trigger, name.bytes()?)?),
            None => unknown("trigger", trigger),
        }
    })
}

/// Runs a script function to its end. `wanted` is the type of the result: `SL_VOID`, `SL_BOOL`,
/// `SL_INT` or `SL_TEXT`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pxd_call(
    machine: Option<&sl_machine>,
    name: sl_string,
    arguments: sl_values,
    wanted: sl_type,
    result: Option<&mut sl_value>,
) -> sl_status {
    change::<Pxd>(machine, |store| {
        let name = name.bytes()?;
        let arguments = &Value::all_from_c(arguments)?[..];
        let function =
            store.program().function(name).ok_or_else(|| Error::UnknownFunction(name.into()))?;
        match wanted {
            SL_VOID => {
                store.call::<()>(function, arguments).map(|()| put(result, sl_value::default()))
            }
            SL_BOOL => store
                .call::<bool>(function, arguments)
                .map(|truth| give(result, |arena| truth.to_c(arena))),
            SL_INT => store
                .call::<i32>(function, arguments)
                .map(|int| give(result, |arena| int.to_c(arena))),
            SL_TEXT => store
                .call::<Text>(function, arguments)
                .map(|text| give(result, |arena| text.to_c(arena))),
            _ => Ok(unknown("type of PxdScript's", wanted)),
        }?
    })
}

/// Sets the callback that carries out the `setint` instructions.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pxd_on_setint(
    machine: Option<&sl_machine>,
    function: sl_pxd_setint_fn,
    user: sl_user,
) -> sl_status {
    change::<Pxd>(machine, |store| {
        let callback = Callback::new(function, user)?;
        store.on_setint_borrowed(move |call, target, name, property, value| {
            let mut arena = Arena::default();
            let name = arena.text(name);
            callback.call(|function, user| {
                View::<Pxd>::Call(call)
                    .lend(|machine| function(user, machine, target as u32, name, property, value))
            })
        });
        Ok(())
    })
}

/// Sets a callback for the end of every turn.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pxd_on_turn(
    machine: Option<&sl_machine>,
    function: sl_pxd_turn_fn,
    user: sl_user,
) -> sl_status {
    change::<Pxd>(machine, |store| {
        let callback = Callback::new(function, user)?;
        store.on_turn(move |_, turn| {
            let mut arena = Arena::default();
            let (state, wake) = turn.state.to_c();
            let turn = sl_pxd_turn {
                instance: turn.instance.to_bits(),
                program: arena.text(turn.program),
                instructions: turn.instructions,
                function: arena.text(turn.function),
                position: turn.position,
                depth: turn.depth,
                stack_pointer: turn.stack_pointer,
                state,
                wake,
            };
            callback.call_ignoring_errors(|function, user| function(user, &turn));
        });
        Ok(())
    })
}
