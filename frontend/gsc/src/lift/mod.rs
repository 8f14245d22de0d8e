//! Lifts regular functions to SSA.
//!
//! An instruction becomes inline code for each common *case* that its operands' types allow. What is left over is
//! *delegated*: it calls a helper, which has the interpreter carry the instruction out, and then rejoins the inline
//! code. So an instruction whose inline cases keep failing costs only that call, and no side exit.
//!
//! With [feedback](crate::feedback), guards narrow those types to the ones that have been seen, and small functions are
//! inlined. In an object file, code that is not likely to be [hot](heat) leaves more to helpers.

mod bodies;
mod calls;
mod cases;
mod chains;
mod control;
mod events;
mod fields;
mod heap;
mod heat;
mod intrinsics;
mod operand;
mod operators;

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use scriptlift_runtime::abi::ExitReason;
use scriptlift_runtime::{Assumptions, FlowSummary, Height, Irregular};
use scriptlift_ssa::{
    BinaryOp, Dialect, Flow, Function, Lift, LiftOptions, Value, typical_compile_time,
};

use self::bodies::Analysed;
use self::cases::{Cases, OpGroup};
use self::heap::Memory;
use self::heat::Heat;
use self::operand::{Cell, Operand, View};
use crate::Program;
use crate::analysis::{RECEIVER, Shape};
use crate::machine::HelperId;
use crate::program::{Kind, Part};
use crate::script::Op;
use crate::slot::{Tag, Types};

type Lifter = scriptlift_ssa::Lifter<Operand>;

#[expect(unsafe_code, reason = "what is lifted becomes native code")]
// SAFETY: a regular function touches only its frame's slots, whose room the lifter tests, and its module's link words.
// A word is used as a handle only after a test of the tag that it was stored with, and an index is tested against its
// table. With feedback, that test may be an earlier guard, which every entry point repeats. Handles stay within tables
// that never shrink.
unsafe impl Lift for Program {
    fn lift(&self, function: u32, options: LiftOptions) -> Result<Function, Irregular> {
        let routine = &self.functions[function as usize];
        let module = &self.modules[routine.module as usize];
        let body = &*routine.body;
        let lifted = lift(&module.part, function - module.functions.start, options);
        // A listing shows offsets.
        lifted.map_err(|irregular| Irregular {
            position: body.offsets[irregular.position as usize],
            ..irregular
        })
    }

    fn shared_part(&self, function: u32) -> Option<(Arc<dyn Any + Send + Sync>, u32)> {
        let module = &self.modules[self.functions[function as usize].module as usize];
        Some((module.part.clone(), function - module.functions.start))
    }

    fn gather_feedback(&self, function: u32, allowed: &Assumptions) -> bool {
        let body = &self.functions[function as usize].body;
        body.feedback.toggle(body.ops.len(), allowed)
    }

    fn gather_all_feedback(&self) {
        for function in 0..self.functions.len() as u32 {
            self.gather_feedback(function, &Assumptions::all());
        }
    }

    fn add_feedback(&self, function: u32, other: &dyn Lift, function_in_other: u32) {
        if let Some((shared_part, index)) = other.shared_part(function_in_other)
            && let Some(part) = shared_part.downcast_ref::<Part>()
        {
            let theirs = &part.script.functions[index as usize].feedback;
            self.functions[function as usize].body.feedback.add(theirs);
        }
    }

    fn compile_time(&self, function: u32) -> Duration {
        // Each instruction has several cases.
        typical_compile_time(2 * self.functions[function as usize].body.ops.len() as u32)
    }
}

/// Lifts the function with this index in its module.
fn lift(part: &Part, index: u32, options: LiftOptions) -> Result<Function, Irregular> {
    let bodies = bodies::analyse(part, index, &options)?;
    // Once it has been analysed, a function can only be refused for its size.
    lift_fast(part, bodies, index, options.clone()).or_else(|_| lift_small(part, index, options))
}

/// Lifts a function to the least code, with no regard for its loops or its feedback.
fn lift_small(part: &Part, index: u32, options: LiftOptions) -> Result<Function, Irregular> {
    let options =
        LiftOptions { allowed: Assumptions::NONE, is_compact: true, is_guided: false, ..options };
    let mut own = Analysed::new(part, index, &options)?;
    for header in &mut own.flow_summary.loops {
        header.is_busy = false;
    }
    lift_bodies(&BTreeMap::from([(index, own)]), index, Heat::Warm, options)
}

/// Lifts the function at `index` with as much inline code as it deserves: it is treated as hot, unless `options` ask
/// for compact code, in which case [`heat::of`] guesses how often it runs. `bodies` has that function, and those that
/// it may inline.
fn lift_fast(
    part: &Part,
    mut bodies: BTreeMap<u32, Analysed<'_>>,
    index: u32,
    options: LiftOptions,
) -> Result<Function, Irregular> {
    let heat = if options.is_compact { heat::of(part, index) } else { Heat::Hot };
    let own = bodies.get_mut(&index).expect("it has been analysed");
    if heat != Heat::Hot {
        heat::rate_loops(part, index, &mut own.flow_summary.loops);
    }
    // Whether a recursive function calls no helper, and so can defer its calls, shows only once it has been lifted.
    let callees = &own.flow_summary.callees;
    if own.context().is_aggressive()
        && !callees.is_empty()
        && callees.iter().all(|&callee| callee == index)
    {
        own.flow_summary.calls_host = false;
        let function = lift_bodies(&bodies, index, heat, options.clone())?;
        if function.is_quiet() {
            return Ok(function);
        }
        bodies.get_mut(&index).expect("it has been analysed").flow_summary.calls_host = true;
    }
    lift_bodies(&bodies, index, heat, options)
}

/// Runs the lifter over the function at `index`. `bodies` has that function, and those that it may inline.
fn lift_bodies(
    bodies: &BTreeMap<u32, Analysed<'_>>,
    index: u32,
    heat: Heat,
    options: LiftOptions,
) -> Result<Function, Irregular> {
    let mut lifter = Lifter::unnumbered(index, options);
    match heat {
        Heat::Hot if lifter.is_compact() => lifter.mark_function_hot(),
        Heat::Hot => {}
        Heat::Warm => lifter.mark_function_compact(),
        Heat::Cold => lifter.mark_function_cold(),
    }
    for speculation in bodies.values().filter_map(|body| body.speculation.as_ref()) {
        lifter.expect(speculation.assumption);
    }
    let memory = Memory::new(&mut lifter);
    let mut translator = Translator { bodies, memory, heat };
    lifter.run_from(&mut translator, 0, Height::AtLeast(1), &bodies[&index].flow_summary.loops)
}

/// Translates GSC instructions for the shared lifter.
struct Translator<'a> {
    bodies: &'a BTreeMap<u32, Analysed<'a>>,
    memory: Memory,
    heat: Heat,
}

impl Dialect for Translator<'_> {
    type Operand = Operand;

    const SPAN: u32 = 256;
    const READS_HEIGHT: bool = true;

    fn flow_summary(&self, function: u32) -> Option<&FlowSummary> {
        Some(&self.bodies.get(&function)?.flow_summary)
    }

    /// Returns whether a function can be inlined. One with an endon cannot, since that changes its frame's `extra`
    /// word.
    fn may_inline(&self, function: u32) -> bool {
        self.bodies[&function].context().body.ops.iter().all(|op| !matches!(op, Op::EndOn))
    }

    /// Returns the run-time test for entering native code at `position`: that the frame's slots have the types which
    /// the code relies on. Code without type feedback needs no test, and gives `None`. Code with feedback does, because
    /// the interpreter may have put other types in those slots.
    fn entry_condition(&self, lifter: &mut Lifter, position: u32) -> Option<Value> {
        let own = &self.bodies[&lifter.function()];
        own.speculation.as_ref()?;
        let shape = &own.shapes.facts[&position];
        let mut all = lifter.int(1);
        for (index, &types) in shape.slots.iter().enumerate() {
            let possible = if index == 0 { RECEIVER } else { Types::ANY };
            if types != possible && types.is_within(possible) {
                let fits = slot(lifter, self.memory, shape, index, possible).is(lifter, types);
                all = lifter.binary(BinaryOp::And, fits, all);
            }
        }
        Some(all)
    }

    fn instruction(&mut self, lifter: &mut Lifter, position: u32) -> Flow {
        let bodies = self.bodies;
        let analysed = &bodies[&lifter.function()];
        let context = analysed.context();
        let memory = self.memory.of_frame(lifter);
        if context.is_pruned(position) {
            return lifter.side_exit(ExitReason::Miss);
        }
        let before = &analysed.shapes.facts[&position];
        let mut shape = before.clone();
        context.narrow(position, &mut shape);
        for (index, (&possible, &expected)) in before.slots.iter().zip(&shape.slots).enumerate() {
            if expected != possible {
                let fits = slot(lifter, memory, before, index, possible).is(lifter, expected);
                lifter.guard(fits, ExitReason::Miss);
            }
        }

        let chain = context.chain(position);
        let is_compact = self.heat != Heat::Hot && !lifter.is_in_hot_code();
        let next = position + chain.len() as u32;
        let group = OpGroup { context, memory, shape: &shape, first: position, next, is_compact };
        let pushed = match chain[0] {
            Op::Constant(tag, word) => Operand::constant(lifter, tag, word),
            Op::Vector(vector) => {
                let axes = vector.map(|axis| operand::float(lifter, axis));
                Operand::vector(lifter, axes)
            }
            Op::Function(import) if context.kind(import) != Kind::Script => {
                return group.delegate(lifter, 0, 1);
            }
            Op::Function(word) => memory.linked(lifter, Tag::Function, word),
            Op::Linked(tag, word) => memory.linked(lifter, tag, word),
            Op::This => group.local(lifter, 0).deferred(lifter),
            Op::Local { local, is_borrowed } => {
                let value = group.local(lifter, local.map_or(0, |local| local.get().into()));
                memory.share_unless(lifter, is_borrowed, value);
                value.deferred(lifter)
            }
            Op::Game { is_borrowed } => memory.read(lifter, Memory::game(), is_borrowed),
            Op::Call(call) => return group.call(lifter, self, call),
            op => return group.translate(lifter, op),
        };
        lifter.push(pushed);
        group.fall_through()
    }
}

/// Returns a view of the local or the operand at `index` of a frame of this shape, as a value of one of `types`.
fn slot(lifter: &Lifter, memory: Memory, shape: &Shape, index: usize, types: Types) -> View {
    let depth = (shape.slots.len() - 1 - index) as u32;
    if depth >= shape.operands() {
        return memory.local(index).view(types);
    }
    let (operand, slot) = lifter.stack.peek(depth);
    operand.view(Cell(slot.word(0)), types)
}

impl OpGroup<'_> {
    /// Translates any instruction other than a simple push or a call.
    fn translate(self, lifter: &mut Lifter, op: Op) -> Flow {
        let operands = self.shape.operands();
        match op {
            Op::Prologue => return self.prologue(lifter),
            Op::End | Op::Return => return self.leave(lifter, matches!(op, Op::Return)),
            Op::Pop => lifter.stack.discard(1),
            Op::Discard => lifter.stack.discard(operands.min(1)),
            Op::ClearOperands => lifter.stack.discard(operands),
            Op::Receive(local) => {
                let value = match operands {
                    0 => Operand::constant(lifter, Tag::Undefined, 0),
                    _ => self.peek(lifter, 0).loaded(lifter),
                };
                lifter.stack.discard(operands.min(1));
                self.memory.set_local(lifter, local, value);
            }

            Op::EmptyArray if self.is_hot(lifter) => {
                let mut cases = Cases::new(lifter);
                cases.add_with_result(lifter, 0, |lifter, tests| {
                    let array = tests.try_leaf(lifter, HelperId::NewArray, &[])?;
                    Some(Operand::of(lifter, Tag::Array, array))
                });
                return cases.or_delegate(lifter, self, 0, 1);
            }
            Op::EmptyArray | Op::UnlistedAnimation => return self.delegate(lifter, 0, 1),
            Op::Element { is_borrowed } => return self.element(lifter, is_borrowed),
            Op::Select { .. } | Op::Refer { .. } => return self.chain(lifter),
            Op::Unary(operator) => return self.unary(lifter, operator),
            Op::Binary(operator) => return self.binary(lifter, operator),
            Op::Intrinsic(builtin, arguments) => {
                return self.intrinsic(lifter, builtin, arguments.into(), arguments.into(), false);
            }

            Op::Jump(target) => return self.jump(lifter, target),
            Op::Branch { when, keeps, target } => {
                return self.branch(lifter, control::Fork { when, keeps, target });
            }
            Op::Switch(table) => {
                return self.switch(lifter, &self.context.body.tables[table as usize]);
            }

            Op::Wait | Op::WaitForFrameEnd | Op::WaitTill(_) | Op::WaitTillMatch(_) => {
                return self.wait(lifter, op);
            }
            Op::Notify => return self.notify(lifter),
            Op::EndOn => return self.delegate(lifter, 2, 0),
            Op::Nop => {}
            _ => unreachable!("{op:?} is a push or a call, or belongs in a chain"),
        }
        self.fall_through()
    }

    /// Translates `container[key]`, with inline cases for arrays, strings and a vector's constant axis. `is_borrowed`
    /// says that the value will be consumed without being kept, so an array need not be marked as possibly shared.
    fn element(self, lifter: &mut Lifter, is_borrowed: bool) -> Flow {
        let container = self.peek(lifter, 0);
        let key = self.peek(lifter, 1);
        let mut cases = Cases::new(lifter);
        let call = |lifter: &mut Lifter| {
            let is_borrowed = lifter.word(is_borrowed.into());
            self.call_helper(lifter, HelperId::Element, &[is_borrowed], 2, 0);
        };
        if self.is_compact {
            return cases.or_call(lifter, self, 2, 1, call);
        }
        if container.types.has(Tag::Array) && key.types.has(Tag::Int) {
            cases.add_with_result(lifter, 2, |lifter, tests| {
                let array = self.memory.array(lifter, tests, container)?;
                let element = array.element(lifter, tests, key)?;
                self.read(lifter, tests, element, is_borrowed)
            });
        }
        if container.types.has(Tag::Array) {
            cases.add_with_result(lifter, 2, |lifter, tests| {
                if key.types == Types::INT {
                    lifter.mark_cold();
                }
                let array = container.require(lifter, tests, Tag::Array)?;
                let is_key = key.is_key(lifter);
                tests.require(lifter, is_key)?;
                let element = Memory::find(lifter, array, key);
                self.read(lifter, tests, element, is_borrowed)
            });
        }
        if container.types.is_within(Types::STRING | Types::UNDEFINED) {
            cases.add_with_result(lifter, 2, |lifter, tests| {
                let arguments = [
                    container.require(lifter, tests, Tag::String)?,
                    key.require(lifter, tests, Tag::Int)?,
                ];
                let character = tests.try_leaf(lifter, HelperId::Character, &arguments)?;
                Some(Operand::of(lifter, Tag::String, character))
            });
        }
        let axis = key.constant_int(lifter).filter(|axis| (0..3).contains(axis));
        if let Some(axis) = axis
            && container.types.meets(Types::VECTOR)
        {
            cases.add_with_result(lifter, 2, |lifter, tests| {
                let axis = container.as_vector(lifter, tests)?[axis as usize];
                Some(Operand::of(lifter, Tag::Float, axis))
            });
        }
        cases.or_call(lifter, self, 2, 1, call)
    }
}
