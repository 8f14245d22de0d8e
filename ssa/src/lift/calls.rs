//! Script calls that are not inlined.
//!
//! An ordinary call first makes the machine exact, with the callee's frame. A call of a
//! [quiet](scriptlift_runtime::CodeMetadata::is_quiet) function is *deferred*: nothing can look at the machine while the
//! callee runs, so only the arguments are stored, and the rest is written if the callee exits.

use std::mem::offset_of;

use scriptlift_runtime::abi::{Context, ExitReason, Frame};
use scriptlift_runtime::{Assumption, Height};

use super::{Dialect, Flow, Lifter, Operand, Varying, context_field};
use crate::{BinaryOp, Call, Exit, Inst, Place, Terminator, Type, Value};

/// The most functions that are examined to find out whether one is quiet.
const MAX_SUMMARISED: usize = 64;

/// A function, as its callers see it.
#[derive(Clone, Copy, Debug)]
pub struct Callee {
    /// The function's number.
    pub function: u32,
    /// The position of the function's first instruction.
    pub start: u32,
    /// The number of operands that the function takes from its caller's stack.
    pub parameters: u32,
    /// How many of the parameters lie under the base of the function's frame.
    pub below: u32,
    /// The number of slots above its base that the function starts with, parameters included.
    pub height: u32,
    /// The number of operands that the function leaves in place of its parameters.
    pub results: u32,
    /// The `extra` word of the function's frame, if the VM uses that. An inlined frame's word is stored again at every
    /// host call and side exit, so a function that changes it [may not be inlined](Dialect::may_inline).
    pub extra: Option<Value>,
}

/// Returns `function` and all that it calls, directly or not, if none of them suspends or calls the host. Returns
/// `None` otherwise, or if there are too many to examine.
pub(super) fn quiet_callees(dialect: &impl Dialect, function: u32) -> Option<Vec<u32>> {
    let mut functions = vec![function];
    let mut next = 0;
    while let Some(&function) = functions.get(next) {
        next += 1;
        let summary = dialect.flow_summary(function)?;
        if summary.suspends || summary.calls_host || dialect.may_call_host(function) {
            return None;
        }
        for &callee in &summary.callees {
            if !functions.contains(&callee) {
                functions.push(callee);
            }
            if functions.len() > MAX_SUMMARISED {
                return None;
            }
        }
    }
    Some(functions)
}

impl<O: Operand> Lifter<O> {
    /// Lifts a call in the cheapest way that the callee allows: inlined, *deferred* (frames are written only if the
    /// callee takes a side exit) or ordinary. `next` is the position after the call.
    pub fn call<D: Dialect<Operand = O>>(
        &mut self,
        dialect: &mut D,
        callee: Callee,
        next: u32,
    ) -> Flow {
        if self.activation.is_whole || self.should_inline(dialect, callee.function) {
            return self.inline_whole(dialect, callee, next);
        }
        self.call_unrolled_or_deferred(dialect, callee, next)
    }

    /// Lifts a call as [`Self::call`] does, but inlines the callee only if the call is recursive. Inlining a function
    /// into itself is called *unrolling*. `next` is the position after the call.
    pub fn call_unrolled_or_deferred<D: Dialect<Operand = O>>(
        &mut self,
        dialect: &mut D,
        callee: Callee,
        next: u32,
    ) -> Flow {
        if self.should_unroll(dialect, callee.function) {
            self.unroll(dialect, callee, next)
        } else if self.stack.is_at_fixed_place(&self.builder.function)
            && (!self.builder.function.is_cold || self.is_in_hot_code())
            && let Some(callees) = quiet_callees(dialect, callee.function)
        {
            self.call_deferred(callee, next, D::READS_HEIGHT);
            self.resume_after_quiet_call::<D>(&callees, callee.results, next);
            Flow::To(next)
        } else {
            self.call_ordinary(callee, next)
        }
    }

    /// Charges for the call instruction, and notes that the function needs room for one more frame.
    pub(super) fn start_call(&mut self) {
        self.charge();
        self.frames_above = self.frames_above.max(self.activation.inlined + 1);
    }

    /// Lifts an ordinary call, which first writes the caller's state and the callee's frame to memory. `next` is the
    /// position after the call.
    pub fn call_ordinary(&mut self, callee: Callee, next: u32) -> Flow {
        let function = self.number_of(callee.function);
        self.call_indirect(function, callee, next)
    }

    /// Lifts an indirect ordinary call, of the function whose number is the run-time value `function`. `callee`
    /// describes the frame, and its own `function` is ignored. `next` is the position after the call.
    pub fn call_indirect(&mut self, function: Value, callee: Callee, next: u32) -> Flow {
        self.emit_call(function, callee, next);
        self.grow(callee.results);
        if self.is_inlined() {
            // If the callee exits, this frame goes on in its function's own code.
            self.position = next;
            self.check_fuel();
        } else {
            let height = self.stack.height();
            if let Height::AtLeast(_) = height {
                self.spill_operands_and_height();
            }
            self.continue_at_entry(next, height);
        }
        Flow::To(next)
    }

    /// Lifts an ordinary call of a function that never returns, and ends the current path. `next` is the position after
    /// the call.
    pub fn call_noreturn(&mut self, callee: Callee, next: u32) -> Flow {
        let function = self.number_of(callee.function);
        self.emit_call(function, callee, next);
        self.terminate(Terminator::Exit(Box::new(Exit::without_snapshot(ExitReason::Rare))));
        Flow::Left
    }

    /// Emits an ordinary call: writes the caller's operands and position to memory, writes the callee's frame, and
    /// transfers control. `next` is the position after the call.
    fn emit_call(&mut self, function: Value, callee: Callee, next: u32) {
        self.start_call();
        self.emit_pending_stores();
        self.stack.spill(&mut self.builder);
        self.store_position(next);
        self.stack.discard(callee.parameters);
        let mut stores = self.start_of_frame(callee);
        stores.extend(self.identity_of_frame(function, callee));
        for (place, value) in stores {
            self.store(place, value);
        }
        self.emit_transfer(function, callee, None);
    }

    /// Emits a deferred call of a *quiet* function, which neither yields nor calls the host. Only the arguments and the
    /// new frame's `function` and `extra` fields are stored beforehand, and the height if `stores_height`. The rest
    /// goes in the call's snapshot. The snapshot is stored only if the callee takes a side exit. `next` is the position
    /// after the call.
    fn call_deferred(&mut self, callee: Callee, next: u32, stores_height: bool) {
        self.start_call();
        self.stack.spill_top(&mut self.builder, callee.parameters);
        self.stack.discard(callee.parameters);
        let function = self.number_of(callee.function);
        let inlined = self.activation.inlined;
        for (place, value) in self.identity_of_frame(function, callee) {
            self.store(place, value);
        }

        let mut snapshot = self.start_of_frame(callee);
        if stores_height && let Some(&(height, top)) = snapshot.last() {
            self.store(height, top);
        }
        snapshot.push((self.position_place(inlined), self.varying(Varying::Position, next)));
        snapshot.extend(&self.activation.pending_stores);
        snapshot.extend(self.stack.pending_stores());
        let exit = Exit {
            frames_above: inlined + 1,
            snapshot,
            ..Exit::without_snapshot(ExitReason::Rare)
        };
        self.emit_transfer(function, callee, Some(exit));

        for _ in 0..callee.results {
            self.push(O::IN_MEMORY);
        }
        self.position = next;
        self.check_fuel();
    }

    /// Adds an entry point at `next`, after a call of a quiet function (one that neither yields nor calls the host)
    /// that leaves `results` operands. None is added if all of `callees`, the functions that the call reaches, are
    /// expected to return without a side exit.
    pub(super) fn resume_after_quiet_call<D: Dialect>(
        &mut self,
        callees: &[u32],
        results: u32,
        next: u32,
    ) {
        // A function from `Lifter::unnumbered` defers only calls of itself. Whatever makes that wrong also drops its
        // code.
        if self.is_inlined() || self.first_number.is_some() {
            return;
        }
        if D::IS_PREEMPTIVE
            || !callees.iter().all(|&callee| self.try_assume(Assumption::Quiet(callee)))
        {
            self.open_side_entry(next, results);
        }
    }

    /// Transfers control to the callee, whose parameters have been popped.
    fn emit_transfer(&mut self, function: Value, callee: Callee, deferred: Option<Exit>) {
        self.calls += 1;
        let slots = self.stack.address(&mut self.builder, callee.below);
        let call = Call { function, slots, inlined: self.activation.inlined, deferred };
        self.builder.emit(Inst::Call(Box::new(call)), Type::I32);
    }

    /// Returns the stores of a new frame's position and base, and last of the height. The callee's parameters must have
    /// been popped.
    fn start_of_frame(&mut self, callee: Callee) -> Vec<(Place, Value)> {
        let above = self.activation.inlined + 1;
        let first = self.stack.top(&mut self.builder);
        let base = self.binary_const(BinaryOp::Add, first, callee.below.into());
        let top = self.binary_const(BinaryOp::Add, base, callee.height.into());
        vec![
            (self.position_place(above), self.varying(Varying::Position, callee.start)),
            (self.frame_field(above, offset_of!(Frame, base)), base),
            (context_field(offset_of!(Context, height)), top),
        ]
    }

    /// Returns the stores of those fields of a new frame that the callee's code may read: `function` and `extra`.
    pub(super) fn identity_of_frame(&self, function: Value, callee: Callee) -> Vec<(Place, Value)> {
        let field = |offset| self.frame_field(self.activation.inlined + 1, offset);
        let mut stores = vec![(field(offset_of!(Frame, function)), function)];
        if let Some(extra) = callee.extra {
            stores.push((field(offset_of!(Frame, extra)), extra));
        }
        stores
    }
}
