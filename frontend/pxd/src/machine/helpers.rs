//! The functions that native code calls.
#![expect(unsafe_code, reason = "entered from native code")]

use scriptlift_runtime::abi::{Context, ExitReason, LEFT};
use scriptlift_runtime::{StringId, helper, host_step};

use super::State;
use crate::{Target, ops};

scriptlift_runtime::helpers! {
    State;
    Concat concat,
    IntToText int_to_text,
    TextToInt text_to_int,
    SameText same_text,
    SetInt setint,
}

unsafe extern "C" fn concat<H>(context: *mut Context, left: StringId, right: StringId) -> i64 {
    // SAFETY: native code passes the pointer that it was entered with.
    let state = unsafe { helper::<State<H>>(context) };
    let made =
        ops::concat(&mut state.strings, left, right, state.core.limits(), &state.core.thread.work);
    made.map_or(LEFT, |text| text.0.into())
}

unsafe extern "C" fn int_to_text<H>(context: *mut Context, value: i32) -> i64 {
    // SAFETY: native code passes the pointer that it was entered with.
    let state = unsafe { helper::<State<H>>(context) };
    let made =
        ops::int_to_text(&mut state.strings, value, state.core.limits(), &state.core.thread.work);
    made.map_or(LEFT, |text| text.0.into())
}

unsafe extern "C" fn text_to_int<H>(context: *mut Context, text: StringId) -> i64 {
    // SAFETY: native code passes the pointer that it was entered with.
    let state = unsafe { helper::<State<H>>(context) };
    let int = ops::text_to_int(state.strings.get(text), &state.core.thread.work);
    int.map_or(LEFT, |int| (int as u32).into())
}

unsafe extern "C" fn same_text<H>(context: *mut Context, left: StringId, right: StringId) -> i64 {
    // SAFETY: native code passes the pointer that it was entered with.
    let state = unsafe { helper::<State<H>>(context) };
    let are_same =
        state.core.thread.work.compare(state.strings.get(left), state.strings.get(right));
    are_same.map_or(LEFT, i64::from)
}

unsafe extern "C" fn setint<H>(
    context: *mut Context,
    target: u32,
    name: StringId,
    number: i32,
    value: i32,
) -> i64 {
    let step = |state: &mut State<H>| {
        state.call_setint(Target::ALL[target as usize], name, number, value).map_err(|stop| {
            state.pending = Some(stop);
            ExitReason::Host
        })
    };
    // SAFETY: native code passes the pointer that it was entered with.
    unsafe { host_step(context, step) }
}
