//! Stack traces, breakpoints and single steps.

use std::ffi::c_void;

use crate::borrowed::{give, sl_string};
use crate::callback::{Callback, sl_user};
use crate::handle::{View, busy, each_vm, sl_machine};
use crate::report::sl_trace;
use crate::status::{found, sl_status};
use crate::value::sl_values;

/// Is called before the instruction at a breakpoint or a step. It may read the machine, and set breakpoints
/// and `SL_STEPPING`. The script goes on when it returns.
pub type sl_break_fn =
    Option<extern "C" fn(user: *mut c_void, machine: *mut sl_machine) -> sl_status>;

/// In a host function or at a stop, the script calls that are active.
#[unsafe(no_mangle)]
pub extern "C" fn sl_stack_trace(
    machine: Option<&sl_machine>,
    trace: Option<&mut sl_trace>,
) -> sl_status {
    each_vm!(machine, |view| {
        let calls = match view {
            View::Call(call) => call.stack_trace(),
            View::RawCall(call) => call.stack_trace(),
            View::Break(stop) => stop.stack_trace(),
            _ => return busy("no script is calling"),
        };
        give(trace, |keep| keep.trace(&calls))
    })
}

/// Sets the function for stops.
#[unsafe(no_mangle)]
pub extern "C" fn sl_on_break(
    machine: Option<&sl_machine>,
    function: sl_break_fn,
    user: sl_user,
) -> sl_status {
    each_vm!(machine, |view| {
        let callback = Callback::new(function, user)?;
        view.store_mut()?.on_break(move |stop| {
            callback.tell(|function, user| {
                View::<V>::Break(stop).lend(|machine| function(user, machine))
            })
        });
        Ok(())
    })
}

/// Sets or clears a breakpoint at a function and a position, as a stack trace or a listing gives them. While
/// it has any, that function alone is interpreted.
#[unsafe(no_mangle)]
pub extern "C" fn sl_set_breakpoint(
    machine: Option<&sl_machine>,
    function: sl_string,
    position: u32,
    is_set: bool,
) -> sl_status {
    each_vm!(machine, |view| {
        let exists = match (view, function.bytes()?) {
            (View::Break(stop), name) if is_set => stop.set_breakpoint(name, position),
            (View::Break(stop), name) => stop.clear_breakpoint(name, position),
            (view, name) if is_set => view.store_mut()?.set_breakpoint(name, position),
            (view, name) => view.store_mut()?.clear_breakpoint(name, position),
        };
        found(exists.then_some(()), "such instruction")
    })
}

/// At a stop, the values of one of the active calls, counted from the newest. docs/embedding.md says what
/// they are in each VM. One of PxdScript's is an `SL_INT` that has a `text` too.
#[unsafe(no_mangle)]
pub extern "C" fn sl_frame_values(
    machine: Option<&sl_machine>,
    frame: usize,
    values: Option<&mut sl_values>,
) -> sl_status {
    each_vm!(machine, |view| {
        let View::Break(stop) = view else { return busy("the script has not stopped") };
        let all = found(stop.values(frame), "such frame")?;
        give(values, |keep| keep.values(all))
    })
}
