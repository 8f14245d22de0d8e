//! The functions that native code calls.
#![expect(unsafe_code, reason = "entered from native code")]

use scriptlift_runtime::abi::{Context, ExitReason};
use scriptlift_runtime::{host_call, host_step};

use super::State;
use crate::action::Action;

scriptlift_runtime::helpers! {
    State;
    Order order,
    Ask ask,
    Perform perform,
    Report report,
}

unsafe extern "C" fn order<H>(context: *mut Context, action: u32) -> i64 {
    let call = |state: &mut State<H>| state.call_undisturbed(Action::numbered(action as u8), false);
    // SAFETY: native code passes the pointer that it was entered with.
    unsafe { host_call(context, call) }
}

unsafe extern "C" fn ask<H>(context: *mut Context, action: u32) -> i64 {
    let call = |state: &mut State<H>| state.call_undisturbed(Action::numbered(action as u8), true);
    // SAFETY: native code passes the pointer that it was entered with.
    unsafe { host_call(context, call) }
}

unsafe extern "C" fn perform<H>(context: *mut Context, action: u32) -> i64 {
    let step = |state: &mut State<H>| {
        state.perform(Action::numbered(action as u8)).map_err(|_| ExitReason::Host)
    };
    // SAFETY: native code passes the pointer that it was entered with.
    unsafe { host_step(context, step) }
}

unsafe extern "C" fn report<H>(context: *mut Context, action: u32) -> i64 {
    let step = |state: &mut State<H>| {
        state.report(Action::numbered(action as u8));
        Ok(())
    };
    // SAFETY: native code passes the pointer that it was entered with.
    unsafe { host_step(context, step) }
}
