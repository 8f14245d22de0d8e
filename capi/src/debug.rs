//! Stack traces, breakpoints and single steps.

use std::ffi::c_void;

use crate::borrowed::{give, sl_string};
use crate::callback::{Callback, sl_user};
use crate::handle::{View, busy, each_vm, sl_machine};
use crate::report::sl_trace;
use crate::status::{found, sl_status};
use crate::value::sl_values;

/// A callback that is called when a script stops before an instruction, at a breakpoint or a single
/// step. It may read the machine, and set breakpoints and `SL_STEPPING`. The script continues when
/// the callback returns.
pub type sl_break_fn =
    Option<extern "C" fn(user: *mut c_void, machine: *mut sl_machine) -> sl_status>;

/// Gets the script calls that are active. Call it from a host function, or from the callback of
/// `sl_on_break`.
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
        give(trace, |arena| arena.trace(&calls))
    })
}

/// Sets the callback that is called when a script stops at a breakpoint or a single step.
#[unsafe(no_mangle)]
pub extern "C" fn sl_on_break(
    machine: Option<&sl_machine>,
    function: sl_break_fn,
    user: sl_user,
) -> sl_status {
    each_vm!(machine, |view| {
        let callback = Callback::new(function, user)?;
        view.store_mut()?.on_break(move |stop| {
            callback.call_ignoring_errors(|function, user| {
                View::<V>::Break(stop).lend(|machine| function(user, machine))
            })
        });
        Ok(())
    })
}

/// Sets a breakpoint if `is_set` is true, and otherwise clears it. `function` and `position` are as
/// in a stack trace or a listing. A function is interpreted while it has any breakpoint, and other
/// functions are not affected.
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

/// Gets the values of one active call, in the callback of `sl_on_break`. `frame` is 0 for the
/// newest call. docs/embedding.md says what the values are in each VM. A PxdScript value is an
/// `SL_INT` that also has a `text`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_frame_values(
    machine: Option<&sl_machine>,
    frame: usize,
    values: Option<&mut sl_values>,
) -> sl_status {
    each_vm!(machine, |view| {
        let View::Break(stop) = view else { return busy("the script has not stopped") };
        let all = found(stop.values(frame), "such frame")?;
        give(values, |arena| arena.values(all))
    })
}
