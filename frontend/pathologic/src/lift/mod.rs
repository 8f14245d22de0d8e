//! Lifts the functions of a regular script to SSA.
//!
//! A slot's type is known at compile time, so its tag is a constant, stored only when the slot is.

mod operators;
mod places;

use std::time::Duration;

use scriptlift_runtime::abi::ExitReason;
use scriptlift_runtime::{FlowSummary, Irregular};
use scriptlift_ssa::{
    Callee, Dialect, Flow, Function, Lift, LiftOptions, Region, Regions, Varying, Words,
    typical_compile_time,
};

use self::operators::Typed;
use self::places::{GLOBALS, Places, TASK};
use crate::analysis::{Analysis, Typing};
use crate::guesses::{self, Conversion};
use crate::machine::HelperId;
use crate::opcode::Operator;
use crate::program::Op;
use crate::slot::{Output, Slot, SlotRef};
use crate::{Program, Type, ops};

const SITE: Varying = Varying::Index(0);
const STRING: Varying = Varying::Index(1);

/// A slot's tag and its three words.
type Operand = Words<4>;
type Lifter = scriptlift_ssa::Lifter<Operand>;

#[expect(unsafe_code, reason = "what is lifted becomes native code")]
// SAFETY: only regular scripts are lifted. Their operands are slots of the frame, whose room the
// lifter tests; slots that every caller has pushed; variables of the one task that the function can
// run in; or globals, whose indices the loader has checked. Every tag that is stored is a `Type`.
unsafe impl Lift for Program {
    fn lift(&self, function: u32, options: LiftOptions) -> Result<Function, Irregular> {
        let analysis = self.analysis()?;
        let info = &analysis.functions[function as usize];
        let mut lifter = Lifter::new(function, options);
        if lifter.is_compact() {
            lifter.mark_function_cold();
        }
        let places = Places::new(&mut lifter, info.enters_tasks);
        let mut translator = Translator { program: self, analysis, places };
        let start = self.functions[function as usize].start;
        lifter.run(&mut translator, start, 0, &info.flow_summary.loops)
    }

    fn repeats_code(&self) -> bool {
        true
    }

    fn compile_time(&self, function: u32) -> Duration {
        let info = self.analysis().map(|analysis| &analysis.functions[function as usize]);
        typical_compile_time(info.map_or(0, |info| info.flow_summary.instructions))
    }
}

/// The translator of one function's instructions to SSA, which takes each operand's type from the analysis.
struct Translator<'a> {
    program: &'a Program,
    analysis: &'a Analysis,
    places: Places,
}

impl Dialect for Translator<'_> {
    type Operand = Operand;

    const SPAN: u32 = 256;

    fn flow_summary(&self, function: u32) -> Option<&FlowSummary> {
        Some(&self.analysis.functions[function as usize].flow_summary)
    }

    fn instruction(&mut self, lifter: &mut Lifter, position: u32) -> Flow {
        self.translate(lifter, position).unwrap_or_else(|| lifter.side_exit(ExitReason::Fault))
    }
}

impl Translator<'_> {
    /// Lifts the instruction at `position`. Returns `None` if the types of its operands make it fault.
    fn translate(&mut self, lifter: &mut Lifter, position: u32) -> Option<Flow> {
        let program = self.program;
        let places = self.places;
        let next = position + 1;
        let typing = self.analysis.typings[position as usize];
        let Typing { sources: [source, _], destination, .. } = typing;
        match program.ops[position as usize] {
            Op::Move { from, to } => {
                let value = places.read(lifter, from, source).convert(lifter, destination)?;
                places.write(lifter, to, value.words);
            }
            Op::Set { to, value } => {
                let value = Typed::constant(lifter, value).convert(lifter, destination)?;
                places.write(lifter, to, value.words);
            }
            Op::SetNull(to) => {
                let null = Typed::constant(lifter, Slot::new(Type::Object));
                if destination != Type::Object {
                    return None;
                }
                places.write(lifter, to, null.words);
            }
            Op::SetComponent { component, pops, to } => {
                if destination != Type::Vector {
                    return None;
                }
                let value =
                    places.read(lifter, SlotRef::TOP, source).convert(lifter, Type::Float)?;
                let words =
                    [0, 1, 2].map(|word| if word == component { value.words[0] } else { None });
                places.write(lifter, to, words);
                lifter.stack.discard(pops.into());
            }
            Op::SetGlobal { pops, global } => {
                let ty = program.globals[global as usize].ty;
                let value = places.read(lifter, SlotRef::TOP, source).convert(lifter, ty)?;
                Places::write_global(lifter, global, value);
                lifter.stack.discard(pops.into());
            }

            Op::Push(from) => places.read(lifter, from, source).push(lifter),
            Op::PushLiteral(value) => Typed::constant(lifter, value).push(lifter),
            Op::PushNew(list) => {
                let types = &program.type_lists[list as usize];
                if types.len() > ops::MANY_NEW_SLOTS {
                    return Some(lifter.side_exit(ExitReason::Rare));
                }
                for &ty in types {
                    Typed::constant(lifter, Slot::new(ty)).push(lifter);
                }
            }
            Op::PushComponent { component, from } => {
                if source != Type::Vector {
                    return None;
                }
                let vector = places.read(lifter, from, source);
                Typed::new(Type::Float, [vector.word(component.into())]).push(lifter);
            }
            Op::PushGlobal(global) => {
                Places::read_global(lifter, global, program.globals[global as usize].ty)
                    .push(lifter);
            }
            Op::Pop(count) => lifter.stack.discard(count),

            Op::Operate { operator, operands, output: Output { to, pops } } => {
                if to.is_some() && may_exit_after_charge(operator, typing) {
                    return Some(lifter.delegate(pops.into(), next));
                }
                let operands = [0, 1].map(|i| places.read(lifter, operands[i], typing.sources[i]));
                let result = operators::operate(lifter, operator, operands)?;
                if let Some(to) = to {
                    let value = result.convert(lifter, destination)?;
                    places.write(lifter, to, value.words);
                }
                lifter.stack.discard(pops.into());
                if to.is_none() {
                    result.push(lifter);
                }
            }

            Op::Jump(target) => return Some(Flow::To(target)),
            Op::JumpIf { condition, pops, test, target } => {
                let truth = places.read(lifter, test, source).convert(lifter, Type::Bool)?.word(0);
                lifter.stack.discard(pops.into());
                let (yes, no) = if condition { (target, next) } else { (next, target) };
                return Some(Flow::Branch(truth, yes, no));
            }
            Op::Call { function, start } => {
                let reach = self.analysis.functions[function as usize].reach;
                let parameters = reach;
                let below = reach;
                let results = reach;
                let callee =
                    Callee { function, start, parameters, below, height: 0, results, extra: None };
                return Some(match typing.entered {
                    Some(_) => lifter.call_ordinary(callee, next),
                    None => lifter.call(self, callee, next),
                });
            }
            Op::Return(pops) => {
                lifter.stack.discard(pops);
                return Some(Flow::Return);
            }

            Op::EnterTask(task) => self.move_parameters(lifter, position, task, true),
            Op::LeaveTask => self.move_parameters(lifter, position, typing.entered?, false),
            Op::Switch { .. } => step(lifter, HelperId::Step, &[], position, []),
            Op::Native(site) => self.call_native(lifter, position, site),
            Op::HasMethod { output: Output { to, pops }, .. } => {
                // A pushed answer may land where a popped slot was.
                let landing = SlotRef(-i32::from(pops.max(1)));
                step(lifter, HelperId::Step, &[], position, [to.unwrap_or(landing)]);
                lifter.stack.discard(pops.into());
                lifter.grow(to.is_none().into());
            }
        }
        Some(Flow::To(next))
    }

    /// Lifts entering or leaving a task. `enters` says which. A runtime helper inserts the task's variables below its
    /// parameters on the stack, or removes them. The parameters move, so the lifter pops them and pushes slots whose
    /// contents are in memory.
    fn move_parameters(&self, lifter: &mut Lifter, position: u32, task: u32, enters: bool) {
        let task = &self.program.tasks[task as usize];
        let parameters = task.parameters;
        let both = task.parameters + task.variables.len() as u32;
        lifter.host_call(HelperId::Step, &[], Regions::ALL, position);
        lifter.stack.discard(if enters { parameters } else { both });
        lifter.grow(if enters { both } else { parameters });
    }

    /// Lifts a call of a native (a host function). `site` is the call's index in the program's `sites`. If the native
    /// may suspend the script, the call is made repeatable, so that a later run can enter here and call it again.
    fn call_native(&self, lifter: &mut Lifter, position: u32, site: u32) {
        if self.program.sites[site as usize].declaration.may_wait() {
            lifter.repeatable_call(HelperId::Retry, |lifter| {
                self.emit_native(lifter, position, site)
            });
        } else {
            self.emit_native(lifter, position, site);
        }
    }

    /// Emits one call of a native (a host function). `site` is the call's index in the program's `sites`. It differs
    /// between the copies of a function in several scripts, so code that those share loads it from a table. For a
    /// *leaf*, which has promised not to use the machine, only the operands need to be in memory.
    fn emit_native(&self, lifter: &mut Lifter, position: u32, site: u32) {
        let number = site;
        let site = &self.program.sites[site as usize];
        let operands = site.operands.iter().enumerate();
        let written = operands.filter(|&(index, _)| site.may_write(index));
        let number = lifter.varying(SITE, number);
        let written = written.map(|(_, &at)| at);
        if !site.declaration.is_leaf() {
            return step(lifter, HelperId::Native, &[number], position, written);
        }
        let height = lifter.stack.height().lowest() as i32;
        let on_stack = site.operands.iter().filter(|at| !at.is_task()).map(|at| height + at.0);
        lifter.leaf_call(
            HelperId::Leaf,
            &[number],
            on_stack,
            with_regions_of(written.clone(), Regions::NONE),
        );
        forget(lifter, written);
    }
}

/// Returns whether native code could leave to the interpreter in the middle of an operator, after charging for it. An
/// operator on strings counts against the limit on work, and converting its result to the destination's type can then
/// take a side exit. The interpreter would run the instruction again, and so charge for it twice.
fn may_exit_after_charge(
    operator: Operator,
    Typing { sources: [a, b], destination, .. }: Typing,
) -> bool {
    let conversion = guesses::conversion(guesses::result_type(operator, a, b), destination);
    (a == Type::String || b == Type::String)
        && matches!(conversion, None | Some(Conversion::Text | Conversion::Null))
}

/// Emits a call of a helper that executes the instruction at `position`. The helper may write any global, and the slots
/// in `written`.
fn step(
    lifter: &mut Lifter,
    helper: HelperId,
    args: &[scriptlift_ssa::Value],
    position: u32,
    written: impl IntoIterator<Item = SlotRef, IntoIter: Clone>,
) {
    let written = written.into_iter();
    let always = Regions::NONE.with(Region::FRAMES).with(Region::CONTEXT).with(GLOBALS);
    lifter.host_call(helper, args, with_regions_of(written.clone(), always), position);
    forget(lifter, written);
}

/// Returns `others` together with the memory regions that hold `slots`.
fn with_regions_of(slots: impl Iterator<Item = SlotRef>, others: Regions) -> Regions {
    slots.map(|at| if at.is_task() { TASK } else { Region::SLOTS }).fold(others, Regions::with)
}

/// Makes the lifter read slots from memory again, since a helper may have written them.
fn forget(lifter: &mut Lifter, slots: impl Iterator<Item = SlotRef>) {
    let height = lifter.stack.height().lowest() as i32;
    for at in slots.filter(|at| !at.is_task()) {
        lifter.stack.forget(height + at.0);
    }
}
