//! Inlining of script calls.
//!
//! It happens while lifting and not in a pass, because here a callee still sees its caller's operands as the front end
//! describes them. Arguments and frame records then never become stores that a pass would have to remove.
//!
//! An inlined frame has no entry points. After a side exit from one, it continues in its function's own code.
//!
//! A callee is inlined *whole* if everything that it calls is inlined too, and *alone* if its calls are decided one by
//! one. To *unroll* a recursive function is to inline it into itself.

use std::mem::offset_of;

use scriptlift_runtime::abi::{ExitReason, Frame, Link, MAX_FRAMES_ABOVE};
use scriptlift_runtime::{Assumption, FlowSummary};

use super::calls::quiet_callees;
use super::entries::FuelTest;
use super::{Activation, Callee, Dialect, Flow, Lifter, Operand, Varying};
use crate::{Place, Region};

/// The largest callee that is inlined in a loop, in bytecode instructions.
const INLINE_SIZE_IN_LOOP: u32 = 256;
/// The largest callee that is inlined outside a loop, in bytecode instructions.
const INLINE_SIZE: u32 = 24;
/// The most instructions that inlining adds to one function.
const INLINE_BUDGET: u32 = 2048;
/// The largest function that is inlined into itself, in bytecode instructions.
const UNROLL_SIZE: u32 = 64;
/// The most bytecode instructions that inlining a function into itself may add.
const UNROLL_BUDGET: u32 = 192;
/// The greatest depth to which inlined calls nest.
const INLINE_DEPTH: u32 = MAX_FRAMES_ABOVE / 2;

impl<O: Operand> Lifter<O> {
    /// Returns whether a function is to be inlined with all that it calls.
    pub(super) fn should_inline(&self, dialect: &impl Dialect, function: u32) -> bool {
        let size = if !self.is_inlined() && self.is_in_hot_code() {
            INLINE_SIZE_IN_LOOP
        } else if self.options.allowed.contains(Assumption::Body(function)) {
            INLINE_SIZE
        } else {
            // Outside a loop, inlining is not worth a test for an override and an entry point.
            return false;
        };
        let allowance = size.min(INLINE_BUDGET.saturating_sub(self.inlined_instructions));
        allowance_after_inlining(dialect, function, allowance, INLINE_DEPTH).is_some()
    }

    /// Returns whether a function is to be inlined into itself. Each level of that saves most of the remaining calls.
    pub fn should_unroll(&self, dialect: &impl Dialect, function: u32) -> bool {
        if function != self.own_function || function != self.activation.function {
            return false;
        }
        let Some(summary) = inlinable(dialect, function) else { return false };
        // A second level pays only where calls are deferred, since any other call writes the inlined frames. Both
        // levels must fit for every call.
        let calls = summary.callees.len() as u32;
        let has_room_for_two = summary.instructions * (calls + calls * calls) <= UNROLL_BUDGET;
        let levels =
            if has_room_for_two && quiet_callees(dialect, function).is_some() { 2 } else { 1 };
        self.activation.inlined < levels
            && summary.loops.is_empty()
            && summary.instructions <= UNROLL_SIZE
            && self.inlined_instructions + summary.instructions <= UNROLL_BUDGET
    }

    /// Inlines a recursive call, which [`Self::should_unroll`] must have approved. `next` is the position after the
    /// call.
    pub(super) fn unroll<D: Dialect<Operand = O>>(
        &mut self,
        dialect: &mut D,
        callee: Callee,
        next: u32,
    ) -> Flow {
        self.mark_function_hot();
        let flow = self.inline(dialect, callee, false, next);
        if matches!(flow, Flow::Left) || self.is_inlined() {
            return flow;
        }
        // The inlined frame has made calls, so it may return by way of the driver, which then needs an entry point.
        match quiet_callees(dialect, callee.function) {
            Some(callees) => self.resume_after_quiet_call::<D>(&callees, callee.results, next),
            None => self.pass_through_entry(next, FuelTest::None),
        }
        flow
    }

    /// Returns whether a function can be inlined by itself, with its own calls left to be decided one by one.
    pub fn may_inline_alone(&self, dialect: &impl Dialect, function: u32) -> bool {
        let fits = |summary: &FlowSummary| {
            self.inlined_instructions + summary.instructions <= INLINE_BUDGET / 2
        };
        self.activation.inlined + 1 < INLINE_DEPTH
            && ![self.own_function, self.activation.function].contains(&function)
            && inlinable(dialect, function).is_some_and(fits)
    }

    /// Inlines a call that [`Self::may_inline_alone`] has approved. `next` is the position after the call.
    pub fn inline_alone<D: Dialect<Operand = O>>(
        &mut self,
        dialect: &mut D,
        callee: Callee,
        next: u32,
    ) -> Flow {
        let calls_before = self.calls;
        let flow = self.inline(dialect, callee, false, next);
        // If the inlined frame has made calls, it may return by way of the driver, which then needs an entry point.
        if self.calls > calls_before && !self.is_inlined() && !matches!(flow, Flow::Left) {
            self.pass_through_entry(next, FuelTest::None);
        }
        flow
    }

    /// Inlines a call together with everything that the callee calls. `next` is the position after the call.
    pub(super) fn inline_whole<D: Dialect<Operand = O>>(
        &mut self,
        dialect: &mut D,
        callee: Callee,
        next: u32,
    ) -> Flow {
        let guarded_before = self.guarded_bodies;
        let flow = self.inline(dialect, callee, true, next);
        let has_loops =
            dialect.flow_summary(callee.function).is_some_and(|summary| !summary.loops.is_empty());
        let needs_entry = self.guarded_bodies > guarded_before || (D::IS_PREEMPTIVE && has_loops);
        if needs_entry && !self.is_inlined() && !matches!(flow, Flow::Left) {
            self.open_side_entry(next, callee.results);
        }
        flow
    }

    /// Lifts the callee's body as an inlined frame, and pushes its results. If `is_whole`, the callee's own calls are
    /// all inlined too. `next` is the position after the call.
    fn inline<D: Dialect<Operand = O>>(
        &mut self,
        dialect: &mut D,
        callee: Callee,
        is_whole: bool,
        next: u32,
    ) -> Flow {
        self.start_call();
        self.materialize();
        let (stack, base) =
            self.stack.split_off(&mut self.builder, callee.parameters, callee.below);
        let caller_stack = std::mem::replace(&mut self.stack, stack);
        for _ in callee.parameters - callee.below..callee.height {
            self.push(O::IN_MEMORY);
        }

        let inlined = self.activation.inlined;
        let mut pending_stores = self.activation.pending_stores.clone();
        pending_stores.extend(caller_stack.pending_stores());
        pending_stores.push((self.position_place(inlined), self.varying(Varying::Position, next)));
        let number = self.number_of(callee.function);
        pending_stores.extend(self.identity_of_frame(number, callee));
        pending_stores.push((self.frame_field(inlined + 1, offset_of!(Frame, base)), base.index));
        let function = callee.function;
        let extra = callee.extra;
        let activation =
            Activation { function, inlined: inlined + 1, is_whole, base, extra, pending_stores };
        let caller = std::mem::replace(&mut self.activation, activation);
        self.drop_checkpoint();
        self.guard_against_override(callee);
        let loops = dialect.flow_summary(function).map(|summary| summary.loops.clone());
        let returns = self.walk(dialect, callee.start, &loops.unwrap_or_default());
        self.drop_checkpoint();
        self.activation = caller;
        self.charged = true;
        if returns.is_empty() {
            return Flow::Left;
        }

        self.merge_paths(returns);
        let results = std::mem::replace(&mut self.stack, caller_stack);
        for depth in (0..callee.results).rev() {
            self.push(results.peek(depth).0);
        }
        Flow::To(next)
    }

    /// Ensures that the frame which has just been inlined runs only if a real call would run that bytecode, and not an
    /// override. It records an assumption if it may, and otherwise emits a guard.
    fn guard_against_override(&mut self, callee: Callee) {
        // A function from `Lifter::unnumbered` cannot name its callee in an assumption. It needs no test for itself,
        // since its VM tests for overrides, and the debugger drops its code.
        let is_sure = match self.first_number {
            Some(_) => callee.function == self.own_function,
            None => self.try_assume(Assumption::Body(callee.function)),
        };
        if is_sure {
            return;
        }
        self.guarded_bodies += 1;
        let number = self.number_of(callee.function);
        let link = self.link_of(number);
        let flag = Place::new(Region::FIXED, link, offset_of!(Link, may_inline));
        // A guarded place is tested where it is, and takes no register throughout a loop.
        let may_inline = self.load(flag.guarded());
        self.position = callee.start;
        self.guard(may_inline, ExitReason::Uncompiled);
    }
}

/// Returns a function's flow summary if the function can be inlined, which requires that it needs no entry points.
fn inlinable(dialect: &impl Dialect, function: u32) -> Option<&FlowSummary> {
    let summary = dialect.flow_summary(function)?;
    let has_inlinable_loops = summary.loops.is_empty() || summary.has_natural_loops;
    (has_inlinable_loops && !summary.suspends && dialect.may_inline(function)).then_some(summary)
}

/// Returns how many of `allowance` instructions are left after inlining `function` with all that it calls. Returns
/// `None` if that cannot be done within the allowance and `depth` levels.
fn allowance_after_inlining(
    dialect: &impl Dialect,
    function: u32,
    allowance: u32,
    depth: u32,
) -> Option<u32> {
    let summary = inlinable(dialect, function)?;
    let left = allowance.checked_sub(summary.instructions)?;
    let depth = depth.checked_sub(1)?;
    summary
        .callees
        .iter()
        .try_fold(left, |left, &callee| allowance_after_inlining(dialect, callee, left, depth))
}
