//! PxdScript.

use std::ffi::c_void;

use scriptlift::Text;
use scriptlift::pxd::{Error, Trigger, Value};

use crate::borrowed::{Keep, give, put, sl_bytes, sl_string};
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
    /// The name of its program.
    program: sl_bytes,
    instructions: u64,
    /// Where it has stopped.
    function: sl_bytes,
    position: u32,
    depth: u32,
    stack_pointer: i32,
    state: sl_state,
    wake: u64,
}

/// Carries out a `setint`. The target is a model (0), a particle (1), the player (2), a light (3) or the
/// camera (4).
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

/// Hears of the end of a turn.
pub type sl_pxd_turn_fn = Option<extern "C" fn(user: *mut c_void, turn: &sl_pxd_turn) -> sl_status>;

/// Gives each instance that is awake one turn. `now` is in milliseconds. Faults are no error of this call.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pxd_run_frame(
    machine: Option<&sl_machine>,
    now: u64,
    faults: Option<&mut sl_faults>,
) -> sl_status {
    with::<Pxd>(machine, |view| {
        let stopped = view.machine()?.run_frame(now);
        give(faults, |keep| keep.faults(&stopped))
    })
}

/// Deletes every instance.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pxd_reset(machine: Option<&sl_machine>) -> sl_status {
    with::<Pxd>(machine, |view| view.machine().map(|machine| machine.reset()))
}

/// Fires `on_init` (1), `on_click` (2), `on_collide` (3) or `on_pickup` (4), and counts the instances that
/// are woken or started.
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

/// Runs a script function to its end. The result is `SL_VOID`, `SL_BOOL`, `SL_INT` or `SL_TEXT`, as `wanted`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pxd_call(
    machine: Option<&sl_machine>,
    name: sl_string,
    arguments: sl_values,
    wanted: sl_type,
    result: Option<&mut sl_value>,
) -> sl_status {
    change::<Pxd>(machine, |store| {
        let (name, arguments) = (name.bytes()?, &Value::all_from_c(arguments)?[..]);
        let function =
            store.program().function(name).ok_or_else(|| Error::UnknownFunction(name.into()))?;
        match wanted {
            SL_VOID => {
                store.call::<()>(function, arguments).map(|()| put(result, sl_value::default()))
            }
            SL_BOOL => store
                .call::<bool>(function, arguments)
                .map(|truth| give(result, |keep| truth.to_c(keep))),
            SL_INT => store
                .call::<i32>(function, arguments)
                .map(|int| give(result, |keep| int.to_c(keep))),
            SL_TEXT => store
                .call::<Text>(function, arguments)
                .map(|text| give(result, |keep| text.to_c(keep))),
            _ => Ok(unknown("type of PxdScript's", wanted)),
        }?
    })
}

/// Sets the function behind the `setint` instructions.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pxd_on_setint(
    machine: Option<&sl_machine>,
    function: sl_pxd_setint_fn,
    user: sl_user,
) -> sl_status {
    change::<Pxd>(machine, |store| {
        let callback = Callback::new(function, user)?;
        store.on_setint_borrowed(move |call, target, name, property, value| {
            let mut keep = Keep::default();
            let name = keep.text(name);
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
            let (mut keep, (state, wake)) = (Keep::default(), turn.state.to_c());
            let turn = sl_pxd_turn {
                instance: turn.instance.to_bits(),
                program: keep.text(turn.program),
                instructions: turn.instructions,
                function: keep.text(turn.function),
                position: turn.position,
                depth: turn.depth,
                stack_pointer: turn.stack_pointer,
                state,
                wake,
            };
            callback.tell(|function, user| function(user, &turn));
        });
        Ok(())
    })
}
