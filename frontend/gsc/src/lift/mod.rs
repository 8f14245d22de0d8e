//! Lifts regular functions to SSA.
//!
//! An instruction becomes inline code for each common case that its operands' types allow. What is
//! left over calls a helper, which has the interpreter carry it out and then rejoins, so a site that
//! keeps missing costs only that call.

mod calls;
mod cases;
mod chains;
mod control;
mod events;
mod fields;
mod heap;
mod intrinsics;
mod operand;
mod operators;

use std::any::Any;
use std::sync::Arc;

use scriptlift_common::flow::Solution;
use scriptlift_runtime::{Height, Irregular, Outline, Variant};
use scriptlift_ssa::{Dialect, Flow, Function, Lift, LiftOptions};

use self::cases::{Cases, Site};
use self::heap::Memory;
use self::operand::Operand;
use crate::Program;
use crate::analysis::{RECEIVER, Shape, Subject};
use crate::program::Kind;
use crate::script::Op;
use crate::slot::{Tag, Types};

type Lifter = scriptlift_ssa::Lifter<Operand>;

#[expect(unsafe_code, reason = "what is lifted becomes native code")]
// SAFETY: a regular function touches only its frame's slots, whose room the lifter tests, and its
// module's link words. A word is used as a handle only after a test of the tag that it was stored
// with, and an index is tested against its table. Handles stay within tables that never shrink.
unsafe impl Lift for Program {
    fn lift(&self, function: u32, options: LiftOptions) -> Result<Function, Irregular> {
        let routine = &self.functions[function as usize];
        let (part, body) = (&*self.modules[routine.module as usize].part, &*routine.body);
        let subject =
            Subject { part, body, has_own_builtins: options.variant == Variant::Optimistic };
        let lifted = subject.solve().and_then(|shapes| {
            let (mut lifter, number) = Lifter::unnumbered(options);
            let outline =
                shapes.outline(|_| None, |position| body.ops[position as usize].may_switch());
            let (memory, loops) = (Memory::new(&mut lifter, number), outline.loops.clone());
            lifter.run_from(
                &mut Translator { subject, shapes: &shapes, outline, memory },
                0,
                Height::AtLeast(1),
                &loops,
            )
        });
        // A listing shows offsets.
        lifted.map_err(|irregular| Irregular {
            position: body.offsets[irregular.position as usize],
            ..irregular
        })
    }

    fn home(&self, function: u32) -> Option<(Arc<dyn Any + Send + Sync>, u32)> {
        let module = &self.modules[self.functions[function as usize].module as usize];
        Some((module.part.clone(), function - module.functions.start))
    }
}

struct Translator<'a> {
    subject: Subject<'a>,
    shapes: &'a Solution<Shape>,
    outline: Outline,
    memory: Memory,
}

impl Op {
    /// Whether other threads can run before the next instruction.
    fn may_switch(self) -> bool {
        matches!(
            self,
            Self::Wait | Self::WaitForFrameEnd | Self::WaitTill(_) | Self::WaitTillMatch(_)
        ) || matches!(self, Self::Call(call) if call.is_thread)
    }
}

impl Dialect for Translator<'_> {
    type Operand = Operand;

    const SPAN: u32 = 256;

    /// Only the function itself is asked for. Any other's code can differ from one program to the next.
    fn inlinable(&self, _function: u32) -> Option<&Outline> {
        // An endon changes its frame's `extra` word.
        self.subject.body.ops.iter().all(|op| !matches!(op, Op::EndOn)).then_some(&self.outline)
    }

    fn instruction(&mut self, lifter: &mut Lifter, position: u32) -> Flow {
        let (subject, shape) = (self.subject, &self.shapes.facts[&position]);
        let memory = self.memory.of_frame(lifter);
        let chain = subject.chain(position);
        let site =
            Site { subject, memory, shape, first: position, next: position + chain.len() as u32 };
        let pushed = match chain[0] {
            Op::Constant(tag, word) => Operand::constant(lifter, tag, word),
            Op::Vector(vector) => {
                let axes = vector.map(|axis| operand::float(lifter, axis));
                Operand::vector(lifter, axes)
            }
            Op::Function(import) if subject.kind(import) != Kind::Script => {
                return site.delegate(lifter, 0, 1);
            }
            Op::Function(word) => memory.linked(lifter, Tag::Function, word),
            Op::Linked(tag, word) => memory.linked(lifter, tag, word),
            Op::This => memory.local(0).view(RECEIVER).deferred(lifter),
            Op::Local { local, is_borrowed } => {
                let slot = local.map_or(0, |local| local.get().into());
                let value = memory.local(slot).view(shape.slots[slot]);
                memory.share_unless(lifter, is_borrowed, value);
                value.deferred(lifter)
            }
            Op::Game { is_borrowed } => memory.read(lifter, Memory::game(), is_borrowed),
            Op::Call(call) => return site.call(lifter, self, call),
            op => return site.translate(lifter, op),
        };
        lifter.push(pushed);
        site.on()
    }
}

impl Site<'_> {
    /// Of anything but a push or a call.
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
                    _ => self.peek(lifter, 0).moved(lifter),
                };
                lifter.stack.discard(operands.min(1));
                self.memory.set_local(lifter, local, value);
            }

            Op::EmptyArray | Op::UnlistedAnimation => return self.delegate(lifter, 0, 1),
            Op::Element { is_borrowed } => return self.element(lifter, is_borrowed),
            Op::Select { .. } | Op::Refer { .. } => return self.chain(lifter),
            Op::Unary(operator) => return self.unary(lifter, operator),
            Op::Binary(operator) => return self.binary(lifter, operator),
            Op::Intrinsic(builtin, arguments) => {
                return self.intrinsic(lifter, builtin, arguments.into(), arguments.into());
            }

            Op::Jump(target) => return self.jump(lifter, target),
            Op::Branch { when, keeps, target } => {
                return self.branch(lifter, control::Fork { when, keeps, target });
            }
            Op::Switch(table) => {
                return self.switch(lifter, &self.subject.body.tables[table as usize]);
            }

            Op::Wait | Op::WaitForFrameEnd | Op::WaitTill(_) | Op::WaitTillMatch(_) => {
                return self.wait(lifter, op);
            }
            Op::Notify => return self.notify(lifter),
            Op::EndOn => return self.delegate(lifter, 2, 0),
            Op::Nop => {}
            _ => unreachable!("{op:?} is a push or a call, or belongs in a chain"),
        }
        self.on()
    }

    fn element(self, lifter: &mut Lifter, is_borrowed: bool) -> Flow {
        let (container, key, mut cases) =
            (self.peek(lifter, 0), self.peek(lifter, 1), Cases::new(lifter));
        if container.types.has(Tag::Array) && key.types.has(Tag::Int) {
            cases.give(lifter, 2, |lifter, tests| {
                let array = self.memory.array(lifter, tests, container)?;
                let element = array.element(lifter, tests, key)?;
                Some(self.memory.read(lifter, element, is_borrowed))
            });
        }
        if container.types.has(Tag::Array) {
            cases.give(lifter, 2, |lifter, tests| {
                let (array, is_key) =
                    (container.require(lifter, tests, Tag::Array)?, key.is_key(lifter));
                tests.require(lifter, is_key)?;
                let element = Memory::find(lifter, array, key);
                Some(self.memory.read(lifter, element, is_borrowed))
            });
        }
        let axis = key.constant_int(lifter).filter(|axis| (0..3).contains(axis));
        if let Some(axis) = axis.filter(|_| container.types.meets(Types::VECTOR)) {
            cases.give(lifter, 2, |lifter, tests| {
                let axis = container.as_vector(lifter, tests)?[axis as usize];
                Some(Operand::of(lifter, Tag::Float, axis))
            });
        }
        cases.or_delegate(lifter, self, 2, 1)
    }
}
