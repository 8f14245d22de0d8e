//! Script calls that are not inlined.
//!
//! An ordinary call first makes the machine exact, with the callee's frame. A call of a
//! [quiet](scriptlift_runtime::Shape::is_quiet) function is *deferred*: nothing can look at the machine while the
//! callee runs, so only the arguments are stored, and the rest is written if the callee exits.

use std::mem::offset_of;

use scriptlift_runtime::abi::{Context, ExitReason, Frame};
use scriptlift_runtime::{Assumption, Height};

use super::{Dialect, Flow, Lifter, Operand, Varying, context_field};
use crate::{BinaryOp, Call, Exit, Inst, Place, Terminator, Type, Value};

/// The most functions that are looked at to find out whether one is quiet.
const MAX_SUMMARISED: usize = 64;

/// A function, as its callers see it.
#[derive(Clone, Copy, Debug)]
pub struct Callee {
    /// Its index.
    pub function: u32,
    /// The position of its first instruction.
    pub start: u32,
    /// The operands that it takes over.
    pub parameters: u32,
    /// How many of them lie under its frame's base.
    pub below: u32,
    /// The slots above its base that it starts with, parameters included.
    pub height: u32,
    /// The operands that it leaves in their place.
    pub results: u32,
    /// The `extra` word of its frame, if the VM uses that. An inlined frame's is stored again at every
    /// host call and exit, so a function that changes it [may not be inlined](Dialect::may_inline).
    pub extra: Option<Value>,
}

/// The callee's effect summary. If neither it nor anything that it calls suspends or calls the host, this gives all
/// those functions.
pub(super) fn quiet_callees(dialect: &impl Dialect, function: u32) -> Option<Vec<u32>> {
    let (mut functions, mut next) = (vec![function], 0);
    while let Some(&function) = functions.get(next) {
        next += 1;
        let flow_summary = dialect.flow_summary(function)?;
        if flow_summary.suspends || flow_summary.calls_host || dialect.may_call_out(function) {
            return None;
        }
        for &callee in &flow_summary.callees {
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
    /// Calls a function in the cheapest way that it allows, and goes on at `next`.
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

    /// Calls a function in the cheapest way that it allows, but inlines it only into itself.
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
            self.call_out(callee, next)
        }
    }

    /// Counts the call instruction, and notes that it needs room for one more frame.
    pub(super) fn start_call(&mut self) {
        self.charge();
        self.frames_above = self.frames_above.max(self.activation.inlined + 1);
    }

    /// Makes an ordinary call of a function.
    pub fn call_out(&mut self, callee: Callee, next: u32) -> Flow {
        let function = self.number_of(callee.function);
        self.call_through(function, callee, next)
    }

    /// Makes an ordinary call of the function whose number is `function`, and not the callee's.
    pub fn call_through(&mut self, function: Value, callee: Callee, next: u32) -> Flow {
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

    /// Makes an ordinary call of a function that never returns.
    pub fn call_for_good(&mut self, callee: Callee, next: u32) -> Flow {
        let function = self.number_of(callee.function);
        self.emit_call(function, callee, next);
        self.terminate(Terminator::Exit(Box::new(Exit::exact(ExitReason::Rare))));
        Flow::Left
    }

    fn emit_call(&mut self, function: Value, callee: Callee, next: u32) {
        self.start_call();
        self.store_owed();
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

    fn call_deferred(&mut self, callee: Callee, next: u32, stores_height: bool) {
        self.start_call();
        self.stack.spill_top(&mut self.builder, callee.parameters);
        self.stack.discard(callee.parameters);
        let (function, inlined) = (self.number_of(callee.function), self.activation.inlined);
        for (place, value) in self.identity_of_frame(function, callee) {
            self.store(place, value);
        }

        let mut snapshot = self.start_of_frame(callee);
        if let Some(&(height, top)) = snapshot.last().filter(|_| stores_height) {
            self.store(height, top);
        }
        snapshot.push((self.position_place(inlined), self.varying(Varying::Position, next)));
        snapshot.extend(&self.activation.pending_stores);
        snapshot.extend(self.stack.pending_stores());
        let exit = Exit { frames_above: inlined + 1, snapshot, ..Exit::exact(ExitReason::Rare) };
        self.emit_transfer(function, callee, Some(exit));

        (0..callee.results).for_each(|_| self.push(O::IN_MEMORY));
        self.position = next;
        self.check_fuel();
    }

    /// Gives a call an entry after it, unless the quiet functions that it reaches are all expected to return.
    pub(super) fn resume_after_quiet_call<D: Dialect>(
        &mut self,
        callees: &[u32],
        results: u32,
        next: u32,
    ) {
        // An unnumbered function defers only calls of itself, and any reason not to drops its code.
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

    /// The stores of a new frame's position and base, and of the height. Its parameters must have been popped.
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

    /// The stores of the fields of a new frame that its code may read.
    pub(super) fn identity_of_frame(&self, function: Value, callee: Callee) -> Vec<(Place, Value)> {
        let field = |offset| self.frame_field(self.activation.inlined + 1, offset);
        let mut stores = vec![(field(offset_of!(Frame, function)), function)];
        if let Some(extra) = callee.extra {
            stores.push((field(offset_of!(Frame, extra)), extra));
        }
        stores
    }
}
