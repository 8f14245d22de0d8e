//! The functions that native code calls. Each finds the machine exact, with the top frame past the
//! instructions that it is to carry out, unless it says otherwise.

use std::mem::take;

use scriptlift_runtime::abi::ExitReason;
use scriptlift_runtime::register_offset;

use super::{HostCall, State, Stop, World};
use crate::heap::Key;
use crate::interp::{Done, Request};
use crate::ops::{self, Binary};
use crate::program::BUILTIN;
use crate::slot::{Slot, Tag};
use crate::work;

scriptlift_runtime::helpers! {
    State<H>;
    step Steps steps(first: u32);
    step Binary binary(operator: Binary);
    step Join join();
    plain Find find(array: u32, tag: Tag, word: u32);
    step Put put(array: u32, count: u32);
    step Notify notify_waiters(object: u32, event: u32, count: u32);
    step Builtin builtin(import: u32, word: u32, count: u32, is_method: bool);
    plain Charge try_charge(work: u32);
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
    fn apply(&mut self, operator: Binary) -> Done {
        self.in_frame(|exec| exec.binary(operator))
    }

    /// The top operands, and the index of the lowest.
    #[inline(always)]
    fn operands(&self, count: u32) -> (&[Slot], u32) {
        let height = self.core.height();
        (&self.world().stack[(height - count) as usize..height as usize], height - count)
    }

    /// Any instructions. Only these and builtins can make objects or arrays.
    #[inline(always)]
    fn steps(&mut self, first: u32) -> Result<(), ExitReason> {
        let done = self.in_frame(|exec| exec.steps_from(first));
        let done = done.map(|skipped| {
            if skipped > 0 {
                self.core.refund(skipped)
            }
        });
        self.conclude(done)?;
        self.stay_if_unmoved()
    }

    #[inline(always)]
    fn binary(&mut self, operator: Binary) -> Result<(), ExitReason> {
        let done = self.apply(operator);
        self.conclude(done)
    }

    /// `+` with a string on one side.
    #[inline(always)]
    fn join(&mut self) -> Result<(), ExitReason> {
        let ((operands, first), longest) = (self.operands(2), self.core.limits().string_bytes);
        let (left, right, world) = (operands[0].get(), operands[1].get(), self.world_mut());
        let Ok(joined) = ops::join(&mut world.heap, longest, left, right) else {
            return self.binary(Binary::Add);
        };
        world.stack[first as usize].set(joined);
        let work = work::of_texts(&world.heap, left, right);
        self.core.set_height(first + 1);
        self.charge(work);
        let done = self.collect_if_due();
        self.conclude(done)
    }

    /// Reads an element whose key has been tested. It needs no exact machine, and gives the offset in
    /// the context at which it has left the value.
    #[inline(always)]
    fn find(&mut self, array: u32, tag: Tag, word: u32) -> Option<u32> {
        let world = self.world_mut();
        world.answer.set(world.heap.arrays[array].contents.get(Key::valid(tag, word)));
        Some(register_offset!(World, answer) as u32)
    }

    /// Finishes a chain that stores in an exclusive array. Its lowest operands are the value, and a key
    /// that has been tested.
    #[inline(always)]
    fn put(&mut self, array: u32, count: u32) -> Result<(), ExitReason> {
        let (operands, first) = self.operands(count);
        let (value, key) = (operands[0].get(), Key::valid(operands[1].tag, operands[1].word));
        self.world_mut().heap.put(array, key, value);
        self.core.set_height(first);
        let done = self.collect_if_due();
        self.conclude(done)
    }

    /// The object and the event have been popped, and `count` arguments are left above the marker.
    #[inline(always)]
    fn notify_waiters(&mut self, object: u32, event: u32, count: u32) -> Result<(), ExitReason> {
        let first = self.core.height() - count;
        let work = self.deliver(object, event, first);
        self.charge(work);
        self.core.set_height(first - 1);
        let done = if self.world().threads.is_marked() { Err(Request::Unwind) } else { Ok(()) };
        self.conclude(done)
    }

    /// Calls the host's builtin that a link word names. `self` and `count` arguments are on top, in order.
    #[inline(always)]
    fn builtin(
        &mut self,
        import: u32,
        word: u32,
        count: u32,
        is_method: bool,
    ) -> Result<(), ExitReason> {
        let (base, world) = (self.core.height() - count - 1, self.world());
        let (builtin, receiver) = (word - BUILTIN, &world.stack[base as usize]);
        let done = match is_method.then(|| world.heap.require_entity(receiver.get())) {
            Some(Err(kind)) => {
                let receiver = *receiver;
                self.in_frame(|exec| exec.fail_method_call(builtin, receiver, base, kind))
            }
            _ => self.call_builtin(HostCall { import, builtin, base }),
        };
        done.and_then(
            |()| {
                if self.world().threads.is_marked() { Err(Request::Unwind) } else { Ok(()) }
            },
        )
        .or_else(|request| self.serve_native(request))?;
        self.stay_if_unmoved()
    }

    /// Counts work against the budget, and needs no exact machine. It declines work that is past the budget, so
    /// that the interpreter kills the thread.
    #[inline(always)]
    fn try_charge(&mut self, work: u32) -> Option<u32> {
        // The interpreter charges the same work again, which changes nothing once the budget is used up.
        self.core.charge(work as usize).then_some(0)
    }
}
