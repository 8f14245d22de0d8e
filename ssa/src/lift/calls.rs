//! Script calls, made or inlined.
//!
//! Inlining happens here and not in a pass, because here a callee still sees its caller's operands
//! as the front end describes them. Arguments and frame records then never become stores that a
//! pass would have to take back.

use std::mem::offset_of;

use scriptlift_runtime::abi::{Context, ExitReason, Frame, MAX_FRAMES_ABOVE};

use scriptlift_runtime::{Assumption, Outline};

use super::{Activation, Dialect, Flow, Lifter, Operand, Varying, context_field};
use crate::{BinaryOp, Exit, Inst, Place, Terminator, Type, Value};

/// The largest callee that is inlined in a loop, and elsewhere, in bytecode instructions.
const INLINE_SIZE_IN_LOOP: u32 = 128;
const INLINE_SIZE: u32 = 24;
/// The most instructions that inlining adds to one function.
const INLINE_BUDGET: u32 = 2048;
/// The largest function that is inlined into itself, and the most that this adds.
const UNROLL_SIZE: u32 = 64;
const UNROLL_BUDGET: u32 = 192;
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
    /// The `extra` word of its frame, if the VM uses that. An inlined frame's is stored again at every
    /// host call and exit, so a function that changes it is not [inlinable](Dialect::inlinable).
    pub extra: Option<Value>,
}

impl<O: Operand> Lifter<O> {
    /// Calls a function, and goes on at `next`.
    pub fn call<D: Dialect<Operand = O>>(
        &mut self,
        dialect: &mut D,
        callee: Callee,
        next: u32,
    ) -> Flow {
        if self.activation.is_whole || self.should_inline(dialect, callee.function) {
            return self.inline(dialect, callee, true, next);
        } else if self.should_unroll(dialect, callee.function) {
            return self.unroll(dialect, callee, next);
        }
        self.call_out(callee, next)
    }

    /// Inlines the function into itself, if it [should be](Self::should_unroll).
    pub fn unroll<D: Dialect<Operand = O>>(
        &mut self,
        dialect: &mut D,
        callee: Callee,
        next: u32,
    ) -> Flow {
        let flow = self.inline(dialect, callee, false, next);
        // The inlined frame has made calls, so it can come to return by way of the driver.
        if let Flow::To(next) = flow {
            self.pass_through_entry(next);
        }
        flow
    }

    /// Whether a function is to be inlined into itself, once. That spares every other call.
    pub fn should_unroll(&self, dialect: &impl Dialect, function: u32) -> bool {
        let is_small = |outline: &Outline| {
            is_straight(outline)
                && outline.instructions <= UNROLL_SIZE
                && self.inlined_instructions + outline.instructions <= UNROLL_BUDGET
        };
        self.is_optimistic()
            && self.activation.inlined == 0
            && function == self.activation.function
            && dialect.inlinable(function).is_some_and(is_small)
    }

    /// Whether a function is to be inlined with all that it calls.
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

    /// Calls a function without inlining it.
    pub fn call_out(&mut self, callee: Callee, next: u32) -> Flow {
        let function = self.varying(Varying::Function, callee.function);
        self.call_through(function, callee, next)
    }

    /// The same, for a function whose number is `function` instead of the callee's.
    pub fn call_through(&mut self, function: Value, callee: Callee, next: u32) -> Flow {
        self.emit_call(function, callee, next);
        if self.activation.inlined > 0 {
            // If the callee exits, this frame goes on in its function's own code.
            self.grow(callee.results);
            self.position = next;
            self.check_fuel();
        } else {
            let height =
                self.stack.height().plus(callee.results as i32).expect("heights are small");
            self.continue_at_entry(next, height);
        }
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
        self.store_owed();
        self.stack.spill(&mut self.builder);
        self.store_position(next);
        self.stack.discard(callee.parameters);
        let first = self.stack.top(&mut self.builder);
        let base = self.binary_const(BinaryOp::Add, first, callee.below.into());
        let mut record = self.record(function, callee, base);
        record.push((
            self.frame_field(self.activation.inlined + 1, offset_of!(Frame, position)),
            self.varying(Varying::Position, callee.start),
        ));
        let top = self.binary_const(BinaryOp::Add, base, callee.height.into());
        record.push((context_field(offset_of!(Context, height)), top));
        for (place, value) in record {
            self.store(place, value);
        }
        self.builder.emit(Inst::Call(function, self.activation.inlined), Type::I32);
    }

    fn inline<D: Dialect<Operand = O>>(
        &mut self,
        dialect: &mut D,
        callee: Callee,
        is_whole: bool,
        next: u32,
    ) -> Flow {
        self.start_call();
        if self.number.is_none() {
            self.assume(Assumption::Body(callee.function));
        }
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
        let number =
            self.number.unwrap_or_else(|| self.varying(Varying::Function, callee.function));
        owed.extend(self.record(number, callee, base.index));
        let (function, extra) = (callee.function, callee.extra);
        let activation = Activation { function, inlined: inlined + 1, is_whole, base, extra, owed };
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

/// Whether a function neither loops nor suspends. An inlined frame has no entries.
fn is_straight(outline: &Outline) -> bool {
    outline.loops.is_empty() && !outline.suspends
}

/// What is left of `allowance` after inlining `function` with all that it calls, if that can be done.
fn spend_on(dialect: &impl Dialect, function: u32, allowance: u32, depth: u32) -> Option<u32> {
    let outline = dialect.inlinable(function).filter(|outline| is_straight(outline))?;
    let (left, depth) = (allowance.checked_sub(outline.instructions)?, depth.checked_sub(1)?);
    outline.callees.iter().try_fold(left, |left, &callee| spend_on(dialect, callee, left, depth))
}
