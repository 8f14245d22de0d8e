//! The functions that native code calls.
#![expect(unsafe_code, reason = "entered from native code")]

use scriptlift_runtime::abi::{Context, ExitReason, LEFT};
use scriptlift_runtime::{Limits, StringId, Work, helper, host_step};

use super::{State, Stop};
use crate::FaultKind;
use crate::guesses::{self, FUNCTIONS};
use crate::ops::Strings;
use crate::slot::{Slot, Type};

scriptlift_runtime::helpers! {
    State;
    Native native,
    Step step,
    Text text,
    Concat concat,
    Char character,
    SameText same_text,
    Function function,
}

impl<H> State<H> {
    #[inline]
    fn exit_for(&mut self, stop: Stop) -> ExitReason {
        if matches!(stop, Stop::Wait) {
            return ExitReason::Yield;
        }
        self.pending = Some(stop);
        ExitReason::Host
    }

    /// Makes a string, unless that is better left to the interpreter.
    #[inline]
    fn make_string(
        &mut self,
        make: impl FnOnce(&mut Strings, &Limits, &Work) -> Result<StringId, FaultKind>,
    ) -> i64 {
        if self.strings.heap.is_collection_due() {
            return LEFT;
        }
        make(&mut self.strings, self.core.limits(), &self.core.thread.work)
            .map_or(LEFT, |text| text.0.into())
    }
}

unsafe extern "C" fn native<H>(context: *mut Context, site: u32) -> i64 {
    let step = |state: &mut State<H>| state.call_native(site).map_err(|stop| state.exit_for(stop));
    // SAFETY: native code passes the pointer that it was entered with.
    unsafe { host_step(context, step) }
}

unsafe extern "C" fn step<H>(context: *mut Context) -> i64 {
    let step = |state: &mut State<H>| state.step().map_err(|stop| state.exit_for(stop));
    // SAFETY: native code passes the pointer that it was entered with.
    unsafe { host_step(context, step) }
}

unsafe extern "C" fn text<H>(context: *mut Context, ty: Type, x: u32, y: u32, z: u32) -> i64 {
    // SAFETY: native code passes the pointer that it was entered with.
    let state = unsafe { helper::<State<H>>(context) };
    state.make_string(|strings, limits, _| strings.text_of(Slot { ty, words: [x, y, z] }, limits))
}

unsafe extern "C" fn concat<H>(context: *mut Context, left: StringId, right: StringId) -> i64 {
    // SAFETY: native code passes the pointer that it was entered with.
    let state = unsafe { helper::<State<H>>(context) };
    state.make_string(|strings, limits, work| {
        strings.concat([left.into(), right.into()], limits, work)
    })
}

unsafe extern "C" fn character<H>(context: *mut Context, unit: u32) -> i64 {
    // SAFETY: native code passes the pointer that it was entered with.
    let state = unsafe { helper::<State<H>>(context) };
    state.make_string(|strings, limits, _| strings.add(&[unit as u16], limits))
}

unsafe extern "C" fn same_text<H>(context: *mut Context, left: StringId, right: StringId) -> i64 {
    // SAFETY: native code passes the pointer that it was entered with.
    let state = unsafe { helper::<State<H>>(context) };
    state.strings.are_same(left, right, &state.core.thread.work).map_or(LEFT, i64::from)
}

#[expect(clippy::extra_unused_type_parameters, reason = "the table names every helper alike")]
extern "C" fn function<H>(_context: *mut Context, index: u32, a: u32, b: u32) -> i64 {
    let [a, b] = [a, b].map(f32::from_bits);
    guesses::function(FUNCTIONS[index as usize], a, b).to_bits().into()
}
