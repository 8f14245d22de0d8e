//! The functions that native code calls. Each finds the machine exact, with the top frame past the
//! instructions that it is to carry out, unless it says otherwise.
#![expect(unsafe_code, reason = "entered from native code")]

use std::mem::{offset_of, take};

use scriptlift_runtime::abi::{Context, ExitReason, LEFT};
use scriptlift_runtime::{Thread, helper, host_step};

use super::{HostCall, State, Stop, World};
use crate::heap::Key;
use crate::interp::{Done, Request};
use crate::ops::{self, Binary};
use crate::program::BUILTIN;
use crate::slot::{Slot, Tag};
use crate::work;

scriptlift_runtime::helpers! {
    State;
    Steps steps,
    Binary binary,
    Join join,
    Find find,
    Put put,
    Notify notify,
    Builtin builtin,
    Charge charge,
}

impl<H> State<H> {
    #[inline(always)]
    fn conclude(&mut self, done: Done) -> Result<(), ExitReason> {
        match done {
            Ok(()) if self.is_cut_short() => self.serve_native(Request::Unwind),
            done => done.or_else(|request| self.serve_native(request)),
        }
    }

    #[inline(never)]
    fn serve_native(&mut self, request: Request) -> Result<(), ExitReason> {
        match self.serve(request) {
            Err(Stop::Yield) => Err(ExitReason::Yield),
            Err(_) => {
                self.has_ended = true;
                Err(ExitReason::Finish)
            }
            Ok(()) => Ok(()),
        }
    }

    /// Leaves native code if the objects or the arrays have moved.
    #[inline(always)]
    fn stay_if_unmoved(&mut self) -> Result<(), ExitReason> {
        let heap = &mut self.world_mut().heap;
        let has_moved = take(&mut heap.objects.has_moved) | take(&mut heap.arrays.has_moved);
        if has_moved { Err(ExitReason::Host) } else { Ok(()) }
    }

    #[inline(always)]
    pub(super) fn collect_if_due(&mut self) -> Done {
        let (thread, limits) = self.core.thread_and_limits();
        World::collect_if_due(thread, limits)
    }

    #[inline(never)]
    fn binary(&mut self, operator: Binary) -> Done {
        self.in_frame(|exec| exec.binary(operator))
    }

    /// The top operands, and the index of the lowest.
    #[inline(always)]
    fn operands(&self, count: u32) -> (&[Slot], u32) {
        let height = self.core.thread.context.height;
        (&self.world().stack[(height - count) as usize..height as usize], height - count)
    }
}

/// # Safety
/// `context` must be the pointer that native code was entered with.
#[inline(always)]
unsafe fn carry_out<H>(context: *mut Context, work: impl FnOnce(&mut State<H>) -> Done) -> i64 {
    let step = |state: &mut State<H>| {
        let done = work(state);
        state.conclude(done)
    };
    // SAFETY: the caller vouches for the pointer.
    unsafe { host_step(context, step) }
}

/// Any instructions. Only these and builtins can make objects or arrays.
unsafe extern "C" fn steps<H>(context: *mut Context, first: u32) -> i64 {
    let step = |state: &mut State<H>| {
        let done = state.in_frame(|exec| exec.steps_from(first));
        let done = done.map(|skipped| {
            if skipped > 0 {
                state.core.refund(skipped)
            }
        });
        state.conclude(done)?;
        state.stay_if_unmoved()
    };
    // SAFETY: native code passes the pointer that it was entered with.
    unsafe { host_step(context, step) }
}

unsafe extern "C" fn binary<H>(context: *mut Context, operator: Binary) -> i64 {
    // SAFETY: native code passes the pointer that it was entered with.
    unsafe { carry_out::<H>(context, |state| state.binary(operator)) }
}

/// `+` with a string on one side.
unsafe extern "C" fn join<H>(context: *mut Context) -> i64 {
    let work = |state: &mut State<H>| {
        let ((operands, first), longest) = (state.operands(2), state.core.limits().string_bytes);
        let (left, right, world) = (operands[0].get(), operands[1].get(), state.world_mut());
        let Ok(joined) = ops::join(&mut world.heap, longest, left, right) else {
            return state.binary(Binary::Add);
        };
        world.stack[first as usize].set(joined);
        let work = work::of_texts(&world.heap, left, right);
        state.core.thread.context.height = first + 1;
        state.charge(work);
        state.collect_if_due()
    };
    // SAFETY: native code passes the pointer that it was entered with.
    unsafe { carry_out(context, work) }
}

/// Reads an element whose key has been tested. It needs no exact machine, and gives the offset in
/// the context at which it has left the value.
unsafe extern "C" fn find<H>(context: *mut Context, array: u32, tag: Tag, word: u32) -> i64 {
    // SAFETY: native code passes the pointer that it was entered with.
    let world = unsafe { helper::<State<H>>(context) }.world_mut();
    world.answer.set(world.heap.arrays[array].contents.get(Key::valid(tag, word)));
    offset_of!(Thread<World>, extension.answer) as i64
}

/// Finishes a chain that stores in an exclusive array. Its lowest operands are the value, and a key
/// that has been tested.
unsafe extern "C" fn put<H>(context: *mut Context, array: u32, count: u32) -> i64 {
    let work = |state: &mut State<H>| {
        let (operands, first) = state.operands(count);
        let (value, key) = (operands[0].get(), Key::valid(operands[1].tag, operands[1].word));
        state.world_mut().heap.put(array, key, value);
        state.core.thread.context.height = first;
        state.collect_if_due()
    };
    // SAFETY: native code passes the pointer that it was entered with.
    unsafe { carry_out(context, work) }
}

/// The object and the event have been popped, and `count` arguments are left above the marker.
unsafe extern "C" fn notify<H>(context: *mut Context, object: u32, event: u32, count: u32) -> i64 {
    let work = |state: &mut State<H>| {
        let first = state.core.thread.context.height - count;
        let work = state.deliver(object, event, first);
        state.charge(work);
        state.core.thread.context.height = first - 1;
        if state.world().threads.is_marked() { Err(Request::Unwind) } else { Ok(()) }
    };
    // SAFETY: native code passes the pointer that it was entered with.
    unsafe { carry_out(context, work) }
}

/// Calls the host's builtin that a link word names. `self` and `count` arguments are on top, in order.
unsafe extern "C" fn builtin<H>(
    context: *mut Context,
    import: u32,
    word: u32,
    count: u32,
    is_method: bool,
) -> i64 {
    let step = |state: &mut State<H>| {
        let (base, world) = (state.core.thread.context.height - count - 1, state.world());
        let (builtin, receiver) = (word - BUILTIN, &world.stack[base as usize]);
        let done = match is_method.then(|| world.heap.require_entity(receiver.get())) {
            Some(Err(kind)) => {
                let receiver = *receiver;
                state.in_frame(|exec| exec.fail_method_call(builtin, receiver, base, kind))
            }
            _ => state.call_builtin(HostCall { import, builtin, base }),
        };
        done.and_then(|()| {
            if state.world().threads.is_marked() { Err(Request::Unwind) } else { Ok(()) }
        })
        .or_else(|request| state.serve_native(request))?;
        state.stay_if_unmoved()
    };
    // SAFETY: native code passes the pointer that it was entered with.
    unsafe { host_step(context, step) }
}

/// Counts work against the budget, and needs no exact machine. It declines work that is past the budget, so
/// that the interpreter kills the thread.
unsafe extern "C" fn charge<H>(context: *mut Context, work: u32) -> i64 {
    // SAFETY: native code passes the pointer that it was entered with.
    let thread = &mut unsafe { helper::<State<H>>(context) }.core.thread;
    // The interpreter charges the same work again, which changes nothing once the budget is used up.
    if thread.charge(work as usize) { 0 } else { LEFT }
}
