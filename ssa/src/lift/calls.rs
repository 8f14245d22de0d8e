//! Script calls, made or inlined.
//!
//! Inlining happens here and not in a pass, because here a callee still sees its caller's operands
//! as the front end describes them. Arguments and frame records then never become stores that a
//! pass would have to take back.

use std::mem::offset_of;

use scriptlift_runtime::Assumption;
use scriptlift_runtime::abi::{Context, ExitReason, Frame, MAX_FRAMES_ABOVE};

use super::{Activation, Dialect, Flow, Lifter, Operand, Varying, context_field};
use crate::{BinaryOp, Exit, Inst, Place, Terminator, Type, Value};

/// The largest callee that is inlined in a loop, and elsewhere, in bytecode instructions.
const INLINE_SIZE_IN_LOOP: u32 = 128;
const INLINE_SIZE: u32 = 24;
/// The most instructions that inlining adds to one function.
const INLINE_BUDGET: u32 = 2048;
/// How deep inlined calls nest.
const INLINE_DEPTH: u32 = MAX_FRAMES_ABOVE / 2;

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
    /// The `extra` word of its frame, if the VM uses that.
    pub extra: Option<Value>,
}

impl<O: Operand> Lifter<O> {
    /// Calls a function, and goes on at `next`. If it is inlined, so is all that it calls.
    pub fn call<D: Dialect<Operand = O>>(
        &mut self,
        dialect: &mut D,
        callee: Callee,
        next: u32,
    ) -> Flow {
        if self.activation.inlined > 0 || self.should_inline(dialect, callee.function) {
            self.inline(dialect, callee, next)
        } else {
            self.call_out(callee, next)
        }
    }

    fn should_inline(&self, dialect: &impl Dialect, function: u32) -> bool {
        let in_loop = self.loop_end.is_some_and(|end| self.position <= end);
        let size = if in_loop { INLINE_SIZE_IN_LOOP } else { INLINE_SIZE };
        let allowance = size.min(INLINE_BUDGET.saturating_sub(self.inlined_instructions));
        self.is_optimistic() && spend_on(dialect, function, allowance, INLINE_DEPTH).is_some()
    }

    fn start_call(&mut self) {
        self.charge();
        self.frames_above = self.frames_above.max(self.activation.inlined + 1);
    }

    /// Calls a function without inlining it, from one that is not inlined itself.
    pub fn call_out(&mut self, callee: Callee, next: u32) -> Flow {
        let function = self.varying(Varying::Function, callee.function);
        self.call_through(function, callee, next)
    }

    /// The same, for a function whose number is `function` instead of the callee's.
    pub fn call_through(&mut self, function: Value, callee: Callee, next: u32) -> Flow {
        self.emit_call(function, callee, next);
        let height = self.stack.height().plus(callee.results as i32).expect("heights are small");
        self.continue_at_entry(next, height);
        Flow::To(next)
    }

    /// The same, for a function that never returns.
    pub fn call_for_good(&mut self, callee: Callee, next: u32) -> Flow {
        let function = self.varying(Varying::Function, callee.function);
        self.emit_call(function, callee, next);
        let exit = Exit { reason: ExitReason::Rare, snapshot: None, charge: 0 };
        self.terminate(Terminator::Exit(Box::new(exit)));
        Flow::Left
    }

    fn emit_call(&mut self, function: Value, callee: Callee, next: u32) {
        self.start_call();
        self.stack.spill(&mut self.builder);
        self.store_position(next);
        self.stack.discard(callee.parameters);
        let first = self.stack.top(&mut self.builder);
        let base = self.binary_const(BinaryOp::Add, first, callee.below.into());
        let mut record = self.record(function, callee, base);
        record.push((
            self.frame_field(1, offset_of!(Frame, position)),
            self.varying(Varying::Position, callee.start),
        ));
        let top = self.binary_const(BinaryOp::Add, base, callee.height.into());
        record.push((context_field(offset_of!(Context, height)), top));
        for (place, value) in record {
            self.store(place, value);
        }
        self.emit(Inst::Call(function), Type::I32);
    }

    fn inline<D: Dialect<Operand = O>>(
        &mut self,
        dialect: &mut D,
        callee: Callee,
        next: u32,
    ) -> Flow {
        self.start_call();
        self.assume(Assumption::Body(callee.function));
        self.settle();
        let (stack, base) =
            self.stack.split_off(&mut self.builder, callee.parameters, callee.below);
        let caller_stack = std::mem::replace(&mut self.stack, stack);
        for _ in callee.parameters - callee.below..callee.height {
            self.push(O::IN_MEMORY);
        }

        let inlined = self.activation.inlined;
        let mut owed = self.activation.owed.clone();
        owed.extend(caller_stack.owed());
        owed.push((
            self.frame_field(inlined, offset_of!(Frame, position)),
            self.varying(Varying::Position, next),
        ));
        let number = self.varying(Varying::Function, callee.function);
        owed.extend(self.record(number, callee, base.index));
        let (function, extra) = (callee.function, callee.extra);
        let activation = Activation { function, inlined: inlined + 1, base, extra, owed };
        let caller = std::mem::replace(&mut self.activation, activation);
        let returns = self.walk(dialect, callee.start, &[]);
        self.activation = caller;
        self.charged = true;
        if returns.is_empty() {
            return Flow::Left;
        }

        self.rejoin(returns);
        let results = std::mem::replace(&mut self.stack, caller_stack);
        for depth in (0..callee.results).rev() {
            self.push(results.peek(depth).0);
        }
        Flow::To(next)
    }

    /// The stores that make a callee's frame record, but for its position.
    fn record(&self, function: Value, callee: Callee, base: Value) -> Vec<(Place, Value)> {
        let field = |offset| self.frame_field(self.activation.inlined + 1, offset);
        let mut stores = vec![
            (field(offset_of!(Frame, function)), function),
            (field(offset_of!(Frame, base)), base),
        ];
        stores.extend(callee.extra.map(|extra| (field(offset_of!(Frame, extra)), extra)));
        stores
    }
}

/// What is left of `allowance` after inlining `function` with all that it calls, if that can be
/// done. None of them may loop or suspend: an inlined frame has no entries.
fn spend_on(dialect: &impl Dialect, function: u32, allowance: u32, depth: u32) -> Option<u32> {
    let outline = dialect.inlinable(function).filter(|o| o.loops.is_empty() && !o.suspends)?;
    let (left, depth) = (allowance.checked_sub(outline.instructions)?, depth.checked_sub(1)?);
    outline.callees.iter().try_fold(left, |left, &callee| spend_on(dialect, callee, left, depth))
}
