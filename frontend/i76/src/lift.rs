//! Lifts regular functions to SSA.
//!
//! The queue exists only at compile time. Every push is still a store, since `ALLOC` can uncover
//! what an earlier one left; the passes forward it to the loads that follow.

use std::mem::offset_of;
use std::time::Duration;

use scriptlift_runtime::abi::{Context, ExitReason};
use scriptlift_runtime::{Assumption, FlowSummary, Irregular};
use scriptlift_ssa::{
    BinaryOp, Callee, Comparison, Dialect, Flow, Function, Lift, LiftOptions, Operand, Place,
    Region, Regions, Value, Words, typical_compile_time,
};

use crate::Program;
use crate::action::{self, Action, Language};
use crate::analysis::{FunctionInfo, Kind, Returns};
use crate::guesses::{CELLS, STACKS, code_address};
use crate::machine::HelperId;
use crate::ops::{RANDOM_FACTOR, RANDOM_INCREMENT, RANDOM_MASK};
use crate::program::Op;
use crate::registers::Registers;

type Lifter = scriptlift_ssa::Lifter<Words<1>>;

const REGISTERS: Region = Region::of_vm(0, &"registers");
const CELL_ARRAY: Region = Region::of_vm(1, &"cells");

/// Evaluates to the place of a field of [`Registers`], written `register!(field)`. With `register!(fixed field)`, the
/// field must keep its value for a whole turn.
macro_rules! register {
    (fixed $field:ident) => {
        Place { region: Region::FIXED, ..register!($field) }
    };
    ($field:ident) => {
        Place::new(
            REGISTERS,
            Function::CONTEXT,
            scriptlift_runtime::register_offset!(Registers, $field),
        )
    };
}

#[expect(unsafe_code, reason = "what is lifted becomes native code")]
// SAFETY: only regular functions are lifted, and only an instance that can reach no other kind runs
// them. So their offsets name live slots, whose room the lifter tests, and each word that they
// follow was made by `PUSH_REF` from a live slot, or by the loader from a cell that exists.
unsafe impl Lift for Program {
    fn lift(&self, function: u32, options: LiftOptions) -> Result<Function, Irregular> {
        let info = self.analysis().verdicts[function as usize].as_ref().map_err(|&why| why)?;
        let mut translator = Translator { program: self, info, queue: Vec::new() };
        let start = self.starts[function as usize];
        Lifter::new(function, options).run(&mut translator, start, 1, &info.flow_summary.loops)
    }

    fn compile_time(&self, function: u32) -> Duration {
        let verdict = self.analysis().verdicts[function as usize].as_ref();
        typical_compile_time(verdict.map_or(0, |info| info.flow_summary.instructions))
    }
}

/// A queued argument of an action, as it is known at compile time.
#[derive(Clone, Copy)]
enum Argument {
    /// The slot at this offset from the frame pointer.
    Local(i32),
    /// The cell or the slot that a reference of this kind points to.
    Indirect(Value, Kind),
}

impl Argument {
    /// Emits a load of the int that the argument refers to.
    fn read(self, lifter: &mut Lifter) -> Value {
        self.access(lifter, |lifter, place| [lifter.load(place)])[0]
    }

    /// Emits a store of `value` to the int that the argument refers to.
    fn write(self, lifter: &mut Lifter, value: Value) {
        self.access(lifter, |lifter, place| {
            lifter.store(place, value);
            []
        });
    }

    /// Calls `access` to emit a load or a store of the argument's place, and returns its values. If the reference may
    /// be to either a cell (a global int) or a stack slot, both cases are emitted behind a branch.
    fn access<const N: usize>(
        self,
        lifter: &mut Lifter,
        access: impl Fn(&mut Lifter, Place) -> [Value; N] + Copy,
    ) -> [Value; N] {
        let place = match self {
            Self::Local(offset) => local(lifter, offset),
            Self::Indirect(word, Kind::Cell) => {
                let cells =
                    lifter.context_address(scriptlift_runtime::register_offset!(Registers, cells));
                let base = lifter.element(cells, word, 1);
                Place { offset: -(CELLS as i32), ..Place::new(CELL_ARRAY, base, 0).guarded() }
            }
            Self::Indirect(word, Kind::Slot) => {
                let slots = lifter.context_address(offset_of!(Context, slots));
                let origin = lifter.load(register!(fixed origin));
                let offset = lifter.binary(BinaryOp::Sub, word, origin);
                Place::new(Region::SLOTS, lifter.element(slots, offset, 1), 0).guarded()
            }
            Self::Indirect(word, _) => {
                let is_slot = lifter.compare_const(Comparison::Ge, word, STACKS.into());
                let [slot, cell] = [Kind::Slot, Kind::Cell].map(|kind| {
                    move |lifter: &mut Lifter| Self::Indirect(word, kind).access(lifter, access)
                });
                return lifter.choose(is_slot, slot, cell);
            }
        };
        access(lifter, place)
    }

    /// Emits the argument's address, which is the word that the interpreter's queue would hold.
    fn address(self, lifter: &mut Lifter) -> Value {
        match self {
            Self::Local(offset) => {
                let origin = lifter.load(register!(fixed origin));
                let base = lifter.base();
                let bytes = lifter.binary_const(BinaryOp::Shl, base, 2);
                let frame = lifter.binary(BinaryOp::Add, origin, bytes);
                lifter.binary_const(BinaryOp::Add, frame, i64::from(offset) * 4)
            }
            Self::Indirect(word, _) => word,
        }
    }
}

/// Returns the memory location of the stack slot at `offset` from the frame pointer.
fn local(lifter: &Lifter, offset: i32) -> Place {
    lifter.stack.local(offset).1.word(0)
}

/// Pushes a word, and stores it in its slot at once.
fn push(lifter: &mut Lifter, word: Value) {
    lifter.grow(1);
    let top = lifter.stack.peek(0).1.word(0);
    lifter.store(top, word);
}

/// Grows the stack by `by` uninitialised slots, or pops slots if `by` is negative.
fn resize(lifter: &mut Lifter, by: i32) {
    if by >= 0 { lifter.grow(by as u32) } else { lifter.stack.discard(by.unsigned_abs()) }
}

/// The translator of one function's instructions to SSA. `queue` has the arguments that have been queued for the next
/// action, which exist only at compile time.
struct Translator<'a> {
    program: &'a Program,
    info: &'a FunctionInfo,
    queue: Vec<Argument>,
}

impl Dialect for Translator<'_> {
    type Operand = Words<1>;

    /// Many instructions can share one test of the instruction budget, because scripts seldom come near it before they
    /// yield.
    const SPAN: u32 = 96;

    /// Returns `None`, so that nothing is inlined. An inlined callee would still have to store the caller's frame
    /// pointer and the return address, and the game's own missions make no calls.
    fn flow_summary(&self, _function: u32) -> Option<&FlowSummary> {
        None
    }

    fn admits_entry(&self) -> bool {
        self.queue.is_empty()
    }

    fn instruction(&mut self, lifter: &mut Lifter, position: u32) -> Flow {
        let op = self.program.ops[position as usize];
        let next = position + 1;
        match op {
            Op::Push(value) => {
                let word = lifter.int(value);
                push(lifter, word);
            }
            Op::PushRef(offset) => {
                let word = Argument::Local(offset).address(lifter);
                push(lifter, word);
            }
            Op::PushVal(offset) => {
                let word = Argument::Local(offset).read(lifter);
                push(lifter, word);
            }
            Op::ArgRef(offset) => self.queue.push(Argument::Local(offset)),
            Op::ArgVal(offset) => {
                let word = Argument::Local(offset).read(lifter);
                self.queue.push(Argument::Indirect(word, self.info.references[&position]));
            }
            Op::Alloc(count) => resize(lifter, count),
            Op::Pop(count) => resize(lifter, -count),

            Op::Jump(target) => return Flow::To(target),
            Op::JumpIfZero(target) => {
                return Flow::Branch(lifter.load(register!(flag)), next, target);
            }
            Op::Yield(target) => return lifter.suspend_to(target),
            Op::Call(function) => return self.call(lifter, function, next),
            Op::Return(arguments) => return self.ret(lifter, arguments),

            Op::Not => {
                let flag = lifter.load(register!(flag));
                let flag = lifter.compare_const(Comparison::Eq, flag, 0);
                lifter.store(register!(flag), flag);
            }
            Op::Language(_, action) | Op::Action(action) => {
                let queue = std::mem::take(&mut self.queue);
                Invocation::new(lifter, action, &queue[..action.arity()], next).lift(lifter);
            }
            Op::CallElsewhere(_) | Op::BadAction(_) | Op::Spin => {
                unreachable!("a function with {op:?} is not regular")
            }
        }
        Flow::To(next)
    }
}

impl Translator<'_> {
    /// Lifts a `CALL`: pushes the frame pointer and the return address, and calls `function`, which returns to `next`.
    fn call(&self, lifter: &mut Lifter, function: u32, next: u32) -> Flow {
        for word in [Argument::Local(0).address(lifter), lifter.int(code_address(next))] {
            push(lifter, word);
        }
        let returns = self.program.analysis().returns[function as usize];
        let arguments = if let Returns::Dropping(count) = returns { count } else { 0 };
        let callee = Callee {
            function,
            start: self.program.starts[function as usize],
            parameters: arguments + 2,
            below: arguments + 1,
            height: 1,
            results: 0,
            extra: None,
        };
        match returns {
            Returns::Dropping(_) => lifter.call_ordinary(callee, next),
            _ => lifter.call_noreturn(callee, next),
        }
    }

    /// Lifts a `RET` that drops this many arguments.
    fn ret(&self, lifter: &mut Lifter, arguments: i32) -> Flow {
        // An instance finishes once in its life, so that is left to the interpreter.
        if self.info.is_root {
            let base = lifter.base();
            let has_caller = lifter.compare_const(Comparison::Ne, base, i64::from(arguments) + 1);
            lifter.guard(has_caller, ExitReason::Rare);
        }
        lifter.leave_only([]);
        lifter.stack.discard(arguments as u32 + 1);
        Flow::Return
    }
}

/// An action that is being lifted, with its arguments and the values that they refer to.
struct Invocation<'a> {
    action: Action,
    arguments: &'a [Argument],
    values: Vec<Value>,
    next: u32,
}

impl<'a> Invocation<'a> {
    /// Begins to lift an action: charges the instructions so far to the instruction budget, and emits a load of each
    /// argument's value. `next` is the position of the following instruction.
    fn new(lifter: &mut Lifter, action: Action, arguments: &'a [Argument], next: u32) -> Self {
        lifter.charge();
        let values = arguments.iter().map(|argument| argument.read(lifter)).collect();
        Self { action, arguments, values, next }
    }

    /// Emits the action. One that the VM implements itself is computed inline, as is `rand` if its bound is not 0 and
    /// the host has not replaced the generator. Everything else calls a helper.
    fn lift(&self, lifter: &mut Lifter) {
        match self.action.kind() {
            action::Kind::Language(language) => self.compute(lifter, language),
            action::Kind::Random => {
                let has_bound = lifter.compare_const(Comparison::Ne, self.values[1], 0);
                let is_built_in = lifter.load(register!(uses_random));
                let is_plain = lifter.binary(BinaryOp::And, has_bound, is_built_in);
                let draw = |lifter: &mut Lifter| {
                    self.draw(lifter);
                    []
                };
                let perform = |lifter: &mut Lifter| {
                    self.perform(lifter);
                    []
                };
                lifter.choose(is_plain, draw, perform);
            }
            _ => self.perform(lifter),
        }
    }

    /// Emits inline code for an action that the VM implements itself, such as `inc` or `isEqual`. The result goes to
    /// the first argument or to the condition flag.
    fn compute(&self, lifter: &mut Lifter, language: Language) {
        let operand = |index: usize| self.values[index];
        let expiry = |lifter: &mut Lifter, comparison| {
            let deadline = lifter.binary(BinaryOp::Add, operand(0), operand(1));
            let second = lifter.load(register!(fixed second));
            lifter.compare(comparison, deadline, second)
        };
        let result = match language {
            Language::Null => return self.report(lifter),
            Language::Set => operand(1),
            Language::Inc => lifter.binary_const(BinaryOp::Add, operand(0), 1),
            Language::Dec => {
                let step = lifter.load(register!(dec_step));
                lifter.binary(BinaryOp::Add, operand(0), step)
            }
            Language::StartTimer => lifter.load(register!(fixed nearest_second)),
            Language::True => lifter.int(1),
            Language::False => lifter.int(0),
            Language::IsEqual => lifter.compare(Comparison::Eq, operand(0), operand(1)),
            Language::IsGreater => lifter.compare(Comparison::Gt, operand(0), operand(1)),
            Language::IsLesser => lifter.compare(Comparison::Lt, operand(0), operand(1)),
            Language::TimeGreater => expiry(lifter, Comparison::Le),
            Language::TimeLesser => expiry(lifter, Comparison::Gt),
        };
        if language.writes() {
            self.arguments[0].write(lifter, result)
        } else {
            lifter.store(register!(flag), result)
        }
        self.report(lifter);
    }

    /// Emits `rand` for the built-in generator and a bound that is not 0.
    fn draw(&self, lifter: &mut Lifter) {
        let state = lifter.load(register!(random));
        let state = lifter.binary_const(BinaryOp::Mul, state, RANDOM_FACTOR.into());
        let state = lifter.binary_const(BinaryOp::Add, state, RANDOM_INCREMENT.into());
        lifter.store(register!(random), state);
        let high = lifter.binary_const(BinaryOp::Sar, state, 16);
        let number = lifter.binary_const(BinaryOp::And, high, RANDOM_MASK.into());
        // The number is never negative, so even a bound of -1 cannot trap.
        let remainder = lifter.binary(BinaryOp::Rem, number, self.values[1]);
        self.arguments[0].write(lifter, remainder);
        self.report(lifter);
    }

    /// Emits a call of the helper that performs the action.
    fn perform(&self, lifter: &mut Lifter) {
        let writes = Regions::NONE.with(REGISTERS).with(CELL_ARRAY);
        let writes_argument = self.action.kind().written().is_some();
        let writes = if writes_argument { writes.with(Region::SLOTS) } else { writes };
        let general = |lifter: &mut Lifter| self.call_helper(lifter, HelperId::Perform, writes);
        let helper = match self.action.kind() {
            action::Kind::Order => HelperId::Order,
            action::Kind::Predicate => HelperId::Ask,
            _ => return general(lifter),
        };
        unless_observed(lifter, |lifter| self.call_helper(lifter, helper, writes), general);
    }

    /// Emits a call that reports the finished action, for when the host observes actions.
    fn report(&self, lifter: &mut Lifter) {
        unless_observed(
            lifter,
            |_| {},
            |lifter| self.call_helper(lifter, HelperId::Report, Regions::NONE),
        );
    }

    /// Stores the action's arguments in the registers, and calls `helper`, which may write the regions `writes`.
    fn call_helper(&self, lifter: &mut Lifter, helper: HelperId, writes: Regions) {
        let first = register!(arguments);
        for (&value, index) in self.values.iter().zip(0..) {
            lifter.store(
                Place { offset: first.offset + index * Words::<1>::SIZE as i32, ..first },
                value,
            );
        }
        if let Some(index) = self.action.kind().written() {
            let address = self.arguments[index].address(lifter);
            lifter.store(register!(written), address);
        }
        let number = lifter.word(self.action.number() as u32);
        lifter.host_call(helper, &[number], writes, self.next);
    }
}

/// Emits `usual` for when the host does not observe actions. Unless the code can assume that, it also emits `observed`
/// for when the host does, and a test that chooses between them.
fn unless_observed(
    lifter: &mut Lifter,
    usual: impl FnOnce(&mut Lifter),
    observed: impl FnOnce(&mut Lifter),
) {
    if lifter.try_assume(Assumption::Unobserved) {
        return usual(lifter);
    }
    let is_observed = lifter.load(register!(fixed is_observed));
    let is_usual = lifter.compare_const(Comparison::Eq, is_observed, 0);
    let usual = |lifter: &mut Lifter| {
        usual(lifter);
        []
    };
    let observed = |lifter: &mut Lifter| {
        lifter.mark_cold();
        observed(lifter);
        []
    };
    lifter.choose(is_usual, usual, observed);
}
