//! Lifts regular bodies to SSA.

use std::time::Duration;

use scriptlift_runtime::abi::ExitReason;
use scriptlift_runtime::{FlowSummary, Irregular};
use scriptlift_ssa::{
    BinaryOp, Builder, Callee, Comparison, Dialect, Flow, Function, Lift, LiftOptions, Operand,
    Place, Region, Regions, Slot, Type, Value, Words, typical_compile_time,
};

use crate::Program;
use crate::machine::HelperId;
use crate::ops::Field;
use crate::program::Op;
use crate::registers::Registers;

type Lifter = scriptlift_ssa::Lifter<Fields>;

const REGISTERS: Region = Region::of_vm(0, &"registers");

/// The maximum number of locals in a function that is inlined. Inlined locals are operands, so many would make every
/// snapshot large.
const MAX_INLINED_LOCALS: u8 = 16;

#[expect(unsafe_code, reason = "what is lifted becomes native code")]
// SAFETY: only regular bodies are lifted, whose slots lie between their frame's base and its
// highest push; the lifter tests for that much room. Helpers check the handles that they are given.
unsafe impl Lift for Program {
    fn lift(&self, function: u32, options: LiftOptions) -> Result<Function, Irregular> {
        let flow_summary =
            self.analysis().verdicts[function as usize].as_ref().map_err(|&why| why)?;
        let body = &self.bodies[function as usize];
        let lifter = Lifter::new(function, options);
        lifter.run(&mut Translator(self), body.start, body.local_limit.into(), &flow_summary.loops)
    }

    fn compile_time(&self, function: u32) -> Duration {
        let verdict = self.analysis().verdicts[function as usize].as_ref();
        typical_compile_time(verdict.map_or(0, |flow_summary| flow_summary.instructions))
    }
}

/// A slot's two fields.
type Fields = Words<2>;

/// Returns a stack operand whose int or string, as `field` says, is `value`. The slot's other field is not set.
fn only(field: Field, value: Value) -> Fields {
    Words([Field::Int, Field::Text].map(|half| (half == field).then_some(value)))
}

/// Returns the int or the string of a stack slot, as `field` says. `operand` has the fields that are known as SSA
/// values. One that is not is loaded from `slot`.
fn read(builder: &mut Builder, (operand, slot): (Fields, Slot), field: Field) -> Value {
    operand.read(builder, slot, field as usize, Type::I32)
}

/// Returns the ints or the strings, as `field` says, of the top `N` operands, the deepest first.
fn peek<const N: usize>(lifter: &mut Lifter, field: Field) -> [Value; N] {
    std::array::from_fn(|index| {
        let operand = lifter.stack.peek((N - 1 - index) as u32);
        read(lifter, operand, field)
    })
}

/// Pops the top `N` operands, and returns their ints or their strings, as `field` says, the deepest first.
fn pop<const N: usize>(lifter: &mut Lifter, field: Field) -> [Value; N] {
    let values = peek(lifter, field);
    lifter.stack.discard(N as u32);
    values
}

/// Replaces the top `N` operands by the result that `compute` emits. `from` says whether the operands are ints or
/// strings, and `to` says that of the result. They are popped only afterwards, so that a side exit in `compute` still
/// finds them on the stack.
fn apply<const N: usize>(
    lifter: &mut Lifter,
    from: Field,
    to: Field,
    compute: impl FnOnce(&mut Lifter, [Value; N]) -> Value,
) {
    let operands = peek(lifter, from);
    let result = compute(lifter, operands);
    lifter.stack.discard(N as u32);
    lifter.push(only(to, result));
}

/// The translator of a program's instructions to SSA.
struct Translator<'a>(&'a Program);

impl Dialect for Translator<'_> {
    type Operand = Fields;

    /// Few instructions share one test of the instruction budget. An instance is interrupted every 129 instructions,
    /// and the interpreter must run the part of such a group that lies before or after the interruption.
    const SPAN: u32 = 16;

    const IS_PREEMPTIVE: bool = true;

    fn flow_summary(&self, function: u32) -> Option<&FlowSummary> {
        self.0.analysis().verdicts[function as usize].as_ref().ok()
    }

    fn may_inline(&self, function: u32) -> bool {
        self.0.bodies[function as usize].local_limit <= MAX_INLINED_LOCALS
    }

    fn instruction(&mut self, lifter: &mut Lifter, position: u32) -> Flow {
        use Field::{Int, Text};
        let body = &self.0.bodies[lifter.function() as usize];
        if position == body.end {
            return lifter.side_exit(ExitReason::Finish);
        }
        let op = self.0.ops[position as usize];
        let next = position + op.size();
        let arithmetic = |lifter, op| apply(lifter, Int, Int, |l, [a, b]| l.binary(op, a, b));
        let divide = |lifter, op| apply(lifter, Int, Int, |l, [a, b]| l.divide(op, a, b));
        let compare = |lifter: &mut Lifter, comparison, target| {
            let [left, right] = pop(lifter, Int);
            Flow::Branch(lifter.compare(comparison, left, right), target, next)
        };
        let same_text = |lifter: &mut Lifter| {
            let texts = peek::<2>(lifter, Text);
            let are_same = lifter.try_helper(HelperId::SameText, &texts, ExitReason::Fault);
            lifter.stack.discard(2);
            are_same
        };

        match op {
            Op::Nop => {}
            Op::Add => arithmetic(lifter, BinaryOp::Add),
            Op::Sub => arithmetic(lifter, BinaryOp::Sub),
            Op::Mul => arithmetic(lifter, BinaryOp::Mul),
            Op::Div => divide(lifter, BinaryOp::Div),
            Op::Rem => divide(lifter, BinaryOp::Rem),
            Op::Neg => apply(lifter, Int, Int, |l, [value]| l.negate(value)),
            Op::Concat => apply::<2>(lifter, Text, Text, |l, texts| {
                l.try_helper(HelperId::Concat, &texts, ExitReason::Heap)
            }),
            Op::IntToText => apply::<1>(lifter, Int, Text, |l, value| {
                l.try_helper(HelperId::IntToText, &value, ExitReason::Heap)
            }),
            Op::TextToInt => {
                apply::<1>(lifter, Text, Int, |l, text| {
                    l.try_helper(HelperId::TextToInt, &text, ExitReason::Fault)
                });
            }
            Op::BoolToText => apply(lifter, Int, Text, |l, [value]| {
                let [no, yes] = self.0.truths.map(|text| l.word(text.0));
                l.select(value, yes, no)
            }),

            Op::Goto(target) => return Flow::To(target),
            Op::IfZero(target) => return Flow::Branch(pop::<1>(lifter, Int)[0], next, target),
            Op::IfNonZero(target) => return Flow::Branch(pop::<1>(lifter, Int)[0], target, next),
            Op::IfSameText(target) => return Flow::Branch(same_text(lifter), target, next),
            Op::IfOtherText(target) => return Flow::Branch(same_text(lifter), next, target),
            Op::IfEq(target) => return compare(lifter, Comparison::Eq, target),
            Op::IfNe(target) => return compare(lifter, Comparison::Ne, target),
            Op::IfLt(target) => return compare(lifter, Comparison::Lt, target),
            Op::IfLe(target) => return compare(lifter, Comparison::Le, target),
            Op::IfGt(target) => return compare(lifter, Comparison::Gt, target),
            Op::IfGe(target) => return compare(lifter, Comparison::Ge, target),

            Op::LoadInt(local) => load(lifter, local, Int),
            Op::LoadText(local) => load(lifter, local, Text),
            Op::StoreInt(local) => store(lifter, local, Int),
            Op::StoreText(local) => store(lifter, local, Text),
            Op::PushSmall(value) | Op::PushInt(value) => {
                apply(lifter, Int, Int, |l, []| l.int(value))
            }
            Op::PushText(text) => apply(lifter, Text, Text, |l, []| l.word(text.0)),
            Op::Dup => dup(lifter),
            Op::Pop => lifter.stack.discard(1),

            Op::Call(function) => return self.call(lifter, function, next),
            // A program returns once in an instance's life, so that is left to the interpreter.
            Op::Return(_) if !body.is_function() => return lifter.side_exit(ExitReason::Rare),
            Op::Return(field) => {
                let result = field.map(|field| only(field, peek::<1>(lifter, field)[0]));
                lifter.leave_only(result);
                return Flow::Return;
            }
            Op::SetInt(target) => {
                let [number, value] = pop(lifter, Int);
                let [name] = pop(lifter, Text);
                let args = [lifter.word(target as u32), name, number, value];
                lifter.host_call(HelperId::SetInt, &args, Regions::NONE, next);
            }
            Op::Sleep => {
                let [milliseconds] = pop(lifter, Int);
                let offset = scriptlift_runtime::register_offset!(Registers, sleep);
                lifter.store(Place::new(REGISTERS, Function::CONTEXT, offset), milliseconds);
                return lifter.suspend(next);
            }
            Op::SleepUntilTriggered => return lifter.suspend(next),
            Op::CallImport(_) | Op::BadPush(_) | Op::BadCall(_) | Op::Truncated => {
                unreachable!("a body with {op:?} is not regular")
            }
        }
        Flow::To(next)
    }
}

impl Translator<'_> {
    /// Lifts a call of the script function with the index `function`, which may be inlined. Its arguments become its
    /// first locals, and it returns to the position `next`.
    fn call(&mut self, lifter: &mut Lifter, function: u32, next: u32) -> Flow {
        let body = &self.0.bodies[function as usize];
        let callee = Callee {
            function,
            start: body.start,
            parameters: body.inputs(),
            below: 0,
            height: body.local_limit.into(),
            results: body.has_result().into(),
            extra: None,
        };
        lifter.call(self, callee, next)
    }
}

/// Pushes the int or the string of the local with this number, which counts from 1.
fn load(lifter: &mut Lifter, local: u16, field: Field) {
    let local = lifter.stack.local(i32::from(local) - 1);
    let value = read(lifter, local, field);
    lifter.push(only(field, value));
}

/// Pops an int or a string into the local with this number, which counts from 1.
fn store(lifter: &mut Lifter, local: u16, field: Field) {
    let [value] = pop(lifter, field);
    lifter.set_local(i32::from(local) - 1, only(field, value));
}

/// Pushes a copy of the top operand. If that is only in memory, both of its fields are loaded.
fn dup(lifter: &mut Lifter) {
    let copy = match lifter.stack.peek(0) {
        top @ (Fields::IN_MEMORY, _) => {
            Words([Field::Int, Field::Text].map(|field| Some(read(lifter, top, field))))
        }
        (known, _) => known,
    };
    lifter.push(copy);
}
