//! Decides which functions are regular, and which slots hold references.
//!
//! In a regular function each position has one height, every offset names an argument or a live
//! local, no int is used as a reference nor a reference as an int, and the queue is filled and
//! emptied in straight-line code. An instance may run natively only if it starts in a regular
//! function, and so can reach no other kind.

mod frame;
mod inspect;
mod returns;

use std::collections::{BTreeMap, BTreeSet};

use scriptlift_common::flow::{self, Cause, Fact, Solution, Successors};
use scriptlift_runtime::{FlowSummary, Irregular, LoopHeader};

use self::frame::Frame;
pub(crate) use self::frame::Kind;
pub(crate) use self::inspect::SaveValidator;
pub(crate) use self::returns::Returns;
use crate::Program;
use crate::program::Op;

/// The number of steps that the analysis may take for each instruction, in addition to [`SPARE_STEPS`]. Routines can
/// share code, so without a limit the time could be quadratic in the file's size.
const STEPS_PER_INSTRUCTION: usize = 64;
const SPARE_STEPS: usize = 1 << 20;
/// The number of slots whose copying counts as one step.
const SLOTS_PER_STEP: usize = 32;

/// The results of analysing every function of a mission.
#[derive(Debug)]
pub(crate) struct Analysis {
    /// For each function, what the lifter needs if it is regular, or the reason why it is not.
    pub(crate) verdicts: Vec<Result<FunctionInfo, Irregular>>,
    /// For each function, how many arguments its returns drop.
    pub(crate) returns: Vec<Returns>,
    /// The kinds of each function's arguments, last first, if regular code calls it.
    pub(crate) arguments: Vec<Option<Vec<Kind>>>,
}

/// What the lifter needs to know of a regular function.
#[derive(Debug)]
#[cfg_attr(not(feature = "lift"), expect(dead_code))]
pub(crate) struct FunctionInfo {
    /// The function's control flow. Its loop headers include the targets of `YIELD` as well as those of backward jumps.
    pub(crate) flow_summary: FlowSummary,
    /// The kind of reference that each `ARG_VAL` queues, keyed by position.
    pub(crate) references: BTreeMap<u32, Kind>,
    /// Whether an instance starts in this function.
    pub(crate) is_root: bool,
}

/// The state of the whole-program analysis, which passes the kinds of arguments from callers to callees until they stop
/// changing.
struct Analyser<'a> {
    program: &'a Program,
    returns: Vec<Returns>,
    /// The kinds of each function's arguments, last first, over all the callers seen so far.
    arguments: Vec<Option<Vec<Kind>>>,
    /// The functions whose arguments have changed since they were solved.
    pending: BTreeSet<u32>,
    steps_left: usize,
}

impl Analysis {
    /// Decides which functions of a mission are regular, which means that their stack heights and references are known
    /// statically, so that they can be compiled. It begins with the functions in which state machines start, whose
    /// arguments all refer to cells (global ints), and follows their calls. A function that calls an irregular one is
    /// irregular too.
    pub(crate) fn new(program: &Program) -> Self {
        let count = program.starts.len();
        let mut analyser = Analyser {
            program,
            returns: returns::of_functions(program),
            arguments: vec![None; count],
            pending: BTreeSet::new(),
            steps_left: SPARE_STEPS + program.ops.len() * STEPS_PER_INSTRUCTION,
        };
        let at_start =
            |function: usize, cause| Irregular { position: program.starts[function], cause };

        let mut roots = vec![None; count];
        for record in &program.tables.records {
            let function = program.function_at(record.start);
            let fits = analyser.returns[function as usize].admits(record.arguments);
            *roots[function as usize].get_or_insert(true) &= fits;
            analyser.pass(function, vec![Kind::Cell; record.arguments as usize]);
        }
        let mut verdicts: Vec<_> =
            (0..count).map(|f| Err(at_start(f, "is not called by regular code"))).collect();
        while let Some(function) = analyser.pending.pop_first() {
            let root = roots[function as usize];
            verdicts[function as usize] =
                analyser.solve(function).and_then(|solution| match root {
                    Some(false) => {
                        Err(at_start(function as usize, "does not drop its machine's arguments"))
                    }
                    _ => Ok(analyser.summarise(function, &solution, root.is_some())),
                });
        }

        let mut callers = vec![Vec::new(); count];
        for (verdict, caller) in verdicts.iter().zip(0..) {
            for &(callee, position) in verdict.iter().flat_map(|(_, calls)| calls) {
                callers[callee as usize].push((caller, position));
            }
        }
        let mut verdicts: Vec<_> =
            verdicts.into_iter().map(|verdict| verdict.map(|(info, _)| info)).collect();
        flow::mark_callers_irregular(&mut verdicts, &callers);
        Self { verdicts, returns: analyser.returns, arguments: analyser.arguments }
    }
}

impl Analyser<'_> {
    /// Records that a function can start with arguments of these kinds, last first. If that is new, the function is
    /// analysed again.
    fn pass(&mut self, function: u32, passed: Vec<Kind>) {
        let known = &mut self.arguments[function as usize];
        let joined = match known {
            Some(known) => known.iter().zip(passed).map(|(&a, b)| a.join(b)).collect(),
            None => passed,
        };
        if known.as_ref() != Some(&joined) {
            *known = Some(joined);
            self.pending.insert(function);
        }
    }

    /// Computes a function's static frame before each instruction, for the kinds of arguments seen so far.
    fn solve(&mut self, function: u32) -> Result<Solution<Frame>, Irregular> {
        let arguments = self.arguments[function as usize].clone().unwrap_or_default();
        flow::solve(self.program.starts[function as usize], Frame::default(), |position, frame| {
            let steps = 1 + frame.height().lowest() as usize / SLOTS_PER_STEP;
            self.steps_left =
                self.steps_left.checked_sub(steps).ok_or("is in a file too tangled to analyse")?;
            let successors = self.step(function, &arguments, position, frame)?;
            if successors.iter().flatten().all(|&next| (next as usize) < self.program.ops.len()) {
                Ok(successors)
            } else {
                Err("leaves the code")
            }
        })
    }

    /// Turns the frame before the instruction at `position` into the frame after it, and returns the instruction's
    /// successors.
    fn step(
        &mut self,
        function: u32,
        arguments: &[Kind],
        position: u32,
        frame: &mut Frame,
    ) -> Result<Successors, Cause> {
        let op = self.program.ops[position as usize];
        match op {
            Op::Push(_) => frame.push(Kind::Int)?,
            Op::PushRef(offset) => {
                frame.kind_at(arguments, offset)?.expect_int()?;
                frame.push(Kind::Slot)?;
            }
            Op::PushVal(offset) => frame.push(frame.kind_at(arguments, offset)?)?,
            Op::ArgRef(offset) => {
                frame.kind_at(arguments, offset)?.expect_int()?;
                frame.enqueue(offset)?;
            }
            Op::ArgVal(offset) => {
                frame.kind_at(arguments, offset)?.expect_reference()?;
                frame.enqueue(offset)?;
            }
            Op::Alloc(count) => frame.resize(count.into())?,
            Op::Pop(count) => frame.resize(-i64::from(count))?,
            Op::Not => {}
            Op::Language(_, action) | Op::Action(action) => frame.dequeue(action.arity())?,
            Op::Jump(_) | Op::JumpIfZero(_) | Op::Yield(_) => frame.expect_empty_queue()?,
            Op::Return(count) => {
                frame.expect_empty_queue()?;
                if self.returns[function as usize] != Returns::Dropping(count as u32) {
                    return Err("does not always drop the same arguments");
                }
            }
            Op::Call(callee) => {
                frame.expect_empty_queue()?;
                let returns = self.returns[callee as usize];
                self.pass(callee, frame.call(returns)?);
                if !matches!(returns, Returns::Dropping(_)) {
                    return Ok([None, None]);
                }
            }
            Op::CallElsewhere(_) => return Err("leaves the code"),
            Op::BadAction(_) => return Err("has an unknown action"),
            Op::Spin => return Err("has an unknown opcode"),
        }
        Ok(op.successors(position))
    }

    /// Summarises an analysed function for the lifter. `is_root` says whether a state machine starts in it. Also
    /// returns the callee and the position of each of its calls.
    fn summarise(
        &self,
        function: u32,
        solution: &Solution<Frame>,
        is_root: bool,
    ) -> (FunctionInfo, Vec<(u32, u32)>) {
        let op = |position: u32| self.program.ops[position as usize];
        let callee = |position| if let Op::Call(f) = op(position) { Some(f) } else { None };
        let mut flow_summary = solution.flow_summary(callee, |at| matches!(op(at), Op::Yield(_)));
        let arguments = self.arguments[function as usize].as_deref().unwrap_or_default();
        let mut references = BTreeMap::new();
        let mut calls = Vec::new();
        for (&position, frame) in &solution.facts {
            match op(position) {
                Op::ArgVal(offset) => {
                    if let Ok(kind) = frame.kind_at(arguments, offset) {
                        references.insert(position, kind);
                    }
                }
                Op::Call(callee) => calls.push((callee, position)),
                Op::Yield(target) => {
                    let height = frame.height();
                    flow_summary.loops.push(LoopHeader {
                        is_busy: false,
                        position: target,
                        last_jump: position,
                        height,
                    });
                }
                _ => {}
            }
        }
        flow_summary.loops.sort_by_key(|header| header.position);
        flow_summary.loops.dedup_by_key(|header| header.position);
        (FunctionInfo { flow_summary, references, is_root }, calls)
    }
}
