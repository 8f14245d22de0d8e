//! Finds the regular bodies: those in which no read can see a stale slot.
//!
//! Native code drops writes to slots that are dead, such as popped operands. One stale read
//! anywhere in an instance could see that. So a body counts as regular only with all that it calls,
//! and an instance runs native code only if its first body is regular.

use std::collections::BTreeMap;

use scriptlift_common::flow::{self, CALLS_IRREGULAR, Cause, Fact, Solution, Successors};
use scriptlift_runtime::{FlowSummary, Height, Irregular};

use crate::Program;
use crate::container::Body;
use crate::ops::Field;
use crate::program::Op;

/// The limit on the bodies' total length, as a multiple of the code's. The original compiler's bodies do not overlap at
/// all.
const MAX_COVERAGE: usize = 8;

/// The results of analysing every body of a program.
#[derive(Debug)]
pub(crate) struct Analysis {
    /// For each body, its control flow if it is regular, or the reason why it is not.
    pub(crate) verdicts: Vec<Result<FlowSummary, Irregular>>,
    pub(crate) signatures: Vec<Signature>,
    results: Vec<Result<Option<Field>, Irregular>>,
}

/// The number of slots in a frame before each instruction, keyed by position.
pub(crate) type Heights = BTreeMap<u32, u32>;

/// The types of a function, as far as the code shows them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Signature {
    /// The field in which the function returns its result, if a return can be reached and all returns agree.
    pub(crate) result: Option<Field>,
    /// The parameters that analysed calls pass as ints, and those that they pass as strings, indexed by [`Field`].
    pub(crate) passed: [Bits; 2],
}

/// A set of locals or operands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Bits([u128; 2]);

impl Bits {
    const CAPACITY: u32 = 256;

    /// Returns whether the set contains `index`, which must be below [`CAPACITY`](Self::CAPACITY).
    pub(crate) fn has(self, index: u32) -> bool {
        self.0[index as usize / 128] >> (index % 128) & 1 == 1
    }

    /// Adds `index` to the set if `present` is true, and otherwise removes it.
    fn set(&mut self, index: u32, present: bool) {
        let word = &mut self.0[index as usize / 128];
        let bit = 1_u128 << (index % 128);
        if present {
            *word |= bit;
        } else {
            *word &= !bit;
        }
    }

    /// Combines two sets with the bitwise operation `combine`.
    fn zip(self, other: Self, combine: fn(u128, u128) -> u128) -> Self {
        Self([combine(self.0[0], other.0[0]), combine(self.0[1], other.0[1])])
    }
}

/// What is known statically about a frame before an instruction. Locals count from 0 here.
#[derive(Clone, Default, PartialEq)]
struct State {
    locals: u32,
    operands: u32,
    /// The operands that are strings.
    texts: Bits,
    /// For each field, the locals in which it was written last on every path, or may be read
    /// because the caller chose the field.
    readable: [Bits; 2],
    /// The parameters that still hold their arguments on some path.
    arguments: Bits,
}

impl Fact for State {
    fn join(&mut self, other: &Self) -> Result<bool, Cause> {
        if self.operands != other.operands {
            return Err("has a stack whose depth depends on the path");
        }
        if self.texts != other.texts {
            return Err("has an operand whose type depends on the path");
        }
        let before = self.clone();
        self.readable = [0, 1].map(|i| self.readable[i].zip(other.readable[i], |a, b| a & b));
        self.arguments = self.arguments.zip(other.arguments, |a, b| a | b);
        Ok(*self != before)
    }

    fn height(&self) -> Height {
        Height::Exactly(self.locals + self.operands)
    }
}

impl State {
    /// Returns the state at the start of a function or a top-level program. It has no operands, and only its parameters
    /// may be read. They may be read as ints or as strings, since each caller is checked separately.
    fn on_entry(body: &Body) -> Self {
        let mut arguments = Bits::default();
        for index in 0..body.inputs() {
            arguments.set(index, true);
        }
        let locals = body.local_limit.into();
        Self { locals, readable: [arguments; 2], arguments, ..Self::default() }
    }

    /// Pushes an operand that is an int or a string, as `field` says. Fails if there are more than the analysis can
    /// track.
    fn push(&mut self, field: Field) -> Result<(), Cause> {
        if self.operands == Bits::CAPACITY {
            return Err("has more than 256 operands");
        }
        self.texts.set(self.operands, field == Field::Text);
        self.operands += 1;
        Ok(())
    }

    /// Pops an operand, and returns whether it is an int or a string. Fails if the frame has only its locals left.
    fn pop_any(&mut self) -> Result<Field, Cause> {
        self.operands = self.operands.checked_sub(1).ok_or("pops into its locals")?;
        let field = if self.texts.has(self.operands) { Field::Text } else { Field::Int };
        self.texts.set(self.operands, false);
        Ok(field)
    }

    /// Pops operands that must be ints or strings as `operands` says, the last first, and pushes a result if there is
    /// one.
    fn apply(&mut self, operands: &[Field], result: Option<Field>) -> Result<(), Cause> {
        for &field in operands.iter().rev() {
            if self.pop_any()? != field {
                return Err("reads the stale half of an operand");
            }
        }
        result.map_or(Ok(()), |field| self.push(field))
    }

    /// Converts a local's number, which counts from 1, to its index. Fails if it is outside the frame.
    fn local(&self, number: u16) -> Result<u32, Cause> {
        let index = u32::from(number).checked_sub(1).filter(|&index| index < self.locals);
        index.ok_or("uses a local outside its frame")
    }

    /// Pushes the int or the string of the local `number`, which counts from 1. Fails unless that field of the slot is
    /// the one that was written last on every path, or the local still holds an argument.
    fn load(&mut self, number: u16, field: Field) -> Result<(), Cause> {
        if !self.readable[field as usize].has(self.local(number)?) {
            return Err("reads a local that may be stale");
        }
        self.push(field)
    }

    /// Pops an int or a string into the local `number`, which counts from 1. The slot's other field then holds a
    /// leftover value, and may no longer be read.
    fn store(&mut self, number: u16, field: Field) -> Result<(), Cause> {
        let index = self.local(number)?;
        self.readable[field as usize].set(index, true);
        self.readable[1 - field as usize].set(index, false);
        self.arguments.set(index, false);
        self.apply(&[field], None)
    }
}

/// What is known about one body, without looking into its callees.
struct Summary {
    flow_summary: FlowSummary,
    /// For each field, the parameters whose arguments the body reads in that field.
    reads: [Bits; 2],
    /// Each call's position and callee, and for each field the parameters passed in it.
    calls: Vec<(u32, u32, [Bits; 2])>,
}

impl Analysis {
    /// Decides which functions and top-level programs are regular, so that they can be compiled. A slot has both an int
    /// and a string, and regular code has static stack heights and reads only the field that was written last. This
    /// analyses each body alone, then checks each call's arguments against what its callee reads, and then marks the
    /// callers of irregular bodies as irregular too.
    pub(crate) fn new(program: &Program) -> Self {
        let mut allowance = (program.ops.len() + program.bodies.len()) * MAX_COVERAGE;
        let results: Vec<_> =
            program.bodies.iter().map(|body| result_of(program, body, &mut allowance)).collect();
        let summaries: Vec<_> = (program.bodies.iter().zip(&results))
            .map(|(body, result)| result.and_then(|_| summarise(program, body, &results)))
            .collect();

        let signature = |result: &Result<_, _>| Signature {
            result: result.ok().flatten(),
            ..Signature::default()
        };
        let mut signatures: Vec<_> = results.iter().map(signature).collect();
        let mut callers = vec![Vec::new(); summaries.len()];
        let mut verdicts = Vec::new();
        for (caller, summary) in summaries.iter().enumerate() {
            verdicts.push(summary.as_ref().map(|s| s.flow_summary.clone()).map_err(|&cause| cause));
            for &(position, callee, passed) in summary.iter().flat_map(|summary| &summary.calls) {
                callers[callee as usize].push((caller as u32, position));
                let all = &mut signatures[callee as usize].passed;
                *all = [0, 1].map(|field| all[field].zip(passed[field], |a, b| a | b));
                let misread = |callee: &Summary, field: usize| {
                    callee.reads[field].zip(passed[1 - field], |a, b| a & b) != Bits::default()
                };
                if summaries[callee as usize].iter().any(|c| misread(c, 0) || misread(c, 1)) {
                    let cause = "passes an argument whose stale half is read";
                    verdicts[caller] = Err(Irregular { position, cause });
                }
            }
        }

        flow::mark_callers_irregular(&mut verdicts, &callers);
        Self { verdicts, signatures, results }
    }

    /// Returns the number of slots in the frame before each instruction of the function or the top-level program with
    /// the index `body`. The map is empty if its analysis fails.
    pub(crate) fn heights(&self, program: &Program, body: u32) -> Heights {
        let solution = solve(program, &program.bodies[body as usize], &self.results).into_iter();
        solution
            .flat_map(|solution| solution.facts)
            .map(|(position, state)| (position, state.height().lowest()))
            .collect()
    }
}

/// Returns the instruction at `position` in `body`, or `None` at the end of a top-level program, and the positions that
/// may follow it. Fails if control leaves the body in a way that compiled code does not support.
fn fetch(program: &Program, body: &Body, position: u32) -> Result<(Option<Op>, Successors), Cause> {
    if position >= body.end {
        let at_end = position == body.end && !body.is_function();
        return if at_end { Ok((None, [None; 2])) } else { Err("ends its instance") };
    }
    let op = *program.ops.get(position as usize).ok_or("runs off the code")?;
    if op.target().is_some_and(|to| to < body.start || to as usize > program.ops.len()) {
        return Err("jumps out of its body");
    }
    let falls_through = !matches!(op, Op::Goto(_) | Op::Return(_));
    Ok((Some(op), [falls_through.then(|| position + op.size()), op.target()]))
}

/// Returns whether a function's result is an int or a string, or `None` if no return with a result can be reached. The
/// returns must agree with each other and with the header. Each instruction visited uses up one unit of `allowance`.
fn result_of(
    program: &Program,
    body: &Body,
    allowance: &mut usize,
) -> Result<Option<Field>, Irregular> {
    let mut result = None;
    flow::solve(body.start, Height::Exactly(0), |position, _| {
        *allowance = allowance.checked_sub(1).ok_or("overlaps too many other bodies")?;
        let (op, successors) = fetch(program, body, position)?;
        if body.is_function()
            && let Some(Op::Return(field)) = op
        {
            if field.is_some() != body.has_result() || result.is_some_and(|r| Some(r) != field) {
                return Err("has a return of another kind");
            }
            result = field;
        }
        Ok(successors)
    })?;
    Ok(result)
}

/// Analyses one function or top-level program, without looking into its callees, or returns the reason why it cannot be
/// compiled. `results` says whether each body returns an int, a string or nothing.
fn summarise(
    program: &Program,
    body: &Body,
    results: &[Result<Option<Field>, Irregular>],
) -> Result<Summary, Irregular> {
    if body.inputs() > body.local_limit.into() {
        return Err(Irregular { position: body.start, cause: "has fewer locals than inputs" });
    }
    solve(program, body, results).map(|solution| collect(program, body, &solution))
}

/// Computes the state of the frame before each instruction of a function or a top-level program. `results` says whether
/// each body returns an int, a string or nothing.
fn solve(
    program: &Program,
    body: &Body,
    results: &[Result<Option<Field>, Irregular>],
) -> Result<Solution<State>, Irregular> {
    flow::solve(body.start, State::on_entry(body), |position, state| {
        let (op, successors) = fetch(program, body, position)?;
        if let Some(op) = op {
            step(program, results, op, state)?;
        }
        Ok(successors)
    })
}

/// Turns the state before `op` into the state after it, or returns the reason why the code cannot be compiled.
/// `results` says whether each function returns an int, a string or nothing.
fn step(
    program: &Program,
    results: &[Result<Option<Field>, Irregular>],
    op: Op,
    state: &mut State,
) -> Result<(), Cause> {
    use Field::{Int, Text};
    match op {
        Op::Nop | Op::Goto(_) | Op::SleepUntilTriggered | Op::Return(None) => Ok(()),
        Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Rem => state.apply(&[Int, Int], Some(Int)),
        Op::Neg => state.apply(&[Int], Some(Int)),
        Op::Concat => state.apply(&[Text, Text], Some(Text)),
        Op::IntToText | Op::BoolToText => state.apply(&[Int], Some(Text)),
        Op::TextToInt => state.apply(&[Text], Some(Int)),
        Op::IfZero(_) | Op::IfNonZero(_) | Op::Sleep => state.apply(&[Int], None),
        Op::IfSameText(_) | Op::IfOtherText(_) => state.apply(&[Text, Text], None),
        Op::IfEq(_) | Op::IfNe(_) | Op::IfLt(_) | Op::IfLe(_) | Op::IfGt(_) | Op::IfGe(_) => {
            state.apply(&[Int, Int], None)
        }
        Op::Return(Some(field)) => state.apply(&[field], None),
        Op::SetInt(_) => state.apply(&[Text, Int, Int], None),
        Op::LoadInt(local) => state.load(local, Int),
        Op::LoadText(local) => state.load(local, Text),
        Op::StoreInt(local) => state.store(local, Int),
        Op::StoreText(local) => state.store(local, Text),
        Op::PushSmall(_) | Op::PushInt(_) => state.push(Int),
        Op::PushText(_) => state.push(Text),
        Op::Pop => state.pop_any().map(drop),
        Op::Dup => {
            let field = state.pop_any()?;
            state.push(field)?;
            state.push(field)
        }
        Op::Call(function) => {
            let callee = &program.bodies[function as usize];
            for _ in 0..callee.inputs() {
                state.pop_any()?;
            }
            let result = results[function as usize].map_err(|_| CALLS_IRREGULAR)?;
            state.apply(&[], callee.has_result().then_some(result.unwrap_or(Int)))
        }
        Op::CallImport(_) => Err("calls a function that the file does not define"),
        Op::BadPush(_) | Op::BadCall(_) => Err("names a constant that it cannot use"),
        Op::Truncated => Err("runs off the code"),
    }
}

/// Builds a body's summary from the states before its instructions.
fn collect(program: &Program, body: &Body, solution: &Solution<State>) -> Summary {
    let op = |position: u32| (position < body.end).then(|| program.ops[position as usize]);
    let mut flow_summary = solution.flow_summary(
        |position| if let Some(Op::Call(callee)) = op(position) { Some(callee) } else { None },
        |position| matches!(op(position), Some(Op::Sleep | Op::SleepUntilTriggered)),
    );
    flow_summary.calls_host =
        solution.facts.keys().any(|&at| matches!(op(at), Some(Op::SetInt(_))));
    let mut summary = Summary { flow_summary, reads: Default::default(), calls: Vec::new() };
    for (&position, state) in &solution.facts {
        match op(position) {
            Some(op @ (Op::LoadInt(local) | Op::LoadText(local))) => {
                let index = u32::from(local) - 1;
                let field = matches!(op, Op::LoadText(_));
                if state.arguments.has(index) {
                    summary.reads[usize::from(field)].set(index, true);
                }
            }
            Some(Op::Call(callee)) => {
                let inputs = program.bodies[callee as usize].inputs();
                let mut passed = [Bits::default(); 2];
                for index in 0..inputs {
                    let is_text = state.texts.has(state.operands - inputs + index);
                    passed[usize::from(is_text)].set(index, true);
                }
                summary.calls.push((position, callee, passed));
            }
            _ => {}
        }
    }
    summary
}
