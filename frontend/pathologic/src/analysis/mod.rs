//! Decides whether a script is regular, and finds the type of every operand.
//!
//! In a regular script each instruction belongs to one function and has one height and one type for
//! every slot. A function reaches only slots that its caller has pushed, all its callers agree on
//! their types, and if it uses a task's variables it runs in that task alone. Any callee could
//! break that for its callers, so the verdict covers the whole script.
#![cfg_attr(not(feature = "lift"), expect(dead_code))]

mod frame;

use std::collections::BTreeMap;

use scriptlift_common::flow;
use scriptlift_runtime::{FlowSummary, Irregular};

pub(crate) use self::frame::Frame;
use self::frame::Scope;
use crate::program::Op;
use crate::slot::SlotRef;
use crate::{Program, Type};

/// The maximum number of slots below its own frame that a function may use. The game's functions use at most 7.
const MAX_REACH: usize = 32;

/// The results of analysing a regular script.
#[derive(Debug)]
pub(crate) struct Analysis {
    /// What is known about each function, indexed by function.
    pub(crate) functions: Vec<FunctionInfo>,
    /// The operand types of each instruction, indexed by position.
    pub(crate) typings: Vec<Typing>,
}

/// What the analysis has found out about one function.
#[derive(Clone, Debug, Default)]
pub(crate) struct FunctionInfo {
    /// The function's control flow. Entering a task is marked as suspending the script, because that mark keeps a
    /// function from being inlined.
    pub(crate) flow_summary: FlowSummary,
    /// The number of slots below its own frame that the function uses.
    pub(crate) reach: u32,
    pub(crate) enters_tasks: bool,
    /// The types of the slots below its own frame that the function uses.
    reached: Vec<Type>,
    /// The task that the function was analysed for, or `None` if it may start in any.
    pub(crate) task: Option<u32>,
}

/// The static types of one instruction's operands.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Typing {
    /// The types of the instruction's source operands.
    pub(crate) sources: [Type; 2],
    /// The type of the slot that the instruction stores in.
    pub(crate) destination: Type,
    /// The task that the instruction's function has entered and not yet left.
    pub(crate) entered: Option<u32>,
    function: Option<u32>,
}

/// One way in which a function is started: by a call, as a handler, or as the script's first function.
struct Start {
    function: u32,
    /// The position of the call, or the function's own start if there is no call.
    position: u32,
    /// The types of the slots below its own frame that the function may use.
    given: Vec<Type>,
    context: Context,
}

/// The task in which a function is started.
#[derive(Clone, Copy, PartialEq)]
enum Context {
    Task(u32),
    /// The task in which the caller runs. The value is the caller's function index.
    Inherited(u32),
    Any,
}

/// A function that has been analysed for the first [`Start`] that was found for it.
struct Solved {
    info: FunctionInfo,
    /// The position at which the function first uses a task's variable, if it does.
    task_use: Option<u32>,
}

impl Analysis {
    /// Finds the stack height and the slots' types at every instruction of a script. If they cannot be known
    /// statically, the script is *irregular* and is only interpreted, and the error says where and why.
    pub(crate) fn new(program: &Program) -> Result<Self, Irregular> {
        let blank = Typing {
            sources: [Type::Int; 2],
            destination: Type::Int,
            entered: None,
            function: None,
        };
        let mut typings = vec![blank; program.ops.len()];
        let mut solved: Vec<Option<Solved>> = program.functions.iter().map(|_| None).collect();
        let mut starts = roots(program);
        let mut next = 0;
        while let Some(start) = starts.get(next) {
            next += 1;
            let function = start.function as usize;
            if let Some(Solved { info: FunctionInfo { reached, .. }, .. }) = &solved[function] {
                if start.given.ends_with(reached) {
                    continue;
                }
                let cause = "the script starts one function with different slots";
                return Err(Irregular { position: start.position, cause });
            }
            let task = match start.context {
                Context::Task(task) => Some(task),
                Context::Inherited(caller) => {
                    solved[caller as usize].as_ref().and_then(|c| c.info.task)
                }
                Context::Any => None,
            };
            let (info, calls) = solve(program, start, task, &mut typings)?;
            solved[function] = Some(info);
            starts.extend(calls);
        }

        let solved: Vec<_> =
            solved.into_iter().map(|s| s.expect("every function has a start")).collect();
        check_tasks(&solved, &starts)?;
        Ok(Self { functions: solved.into_iter().map(|solved| solved.info).collect(), typings })
    }

    /// Returns the type of the operand `at` in `function`, whose own slots are described by `frame`. Returns `None` if
    /// there is no such slot.
    pub(crate) fn type_at(
        &self,
        program: &Program,
        function: u32,
        frame: &Frame,
        at: SlotRef,
    ) -> Option<Type> {
        let FunctionInfo { reached, task, .. } = &self.functions[function as usize];
        Scope::new(program, reached, *task).type_at(frame, at).ok()
    }

    /// Returns what a function's frame holds before each of its instructions, keyed by position.
    pub(crate) fn facts(&self, program: &Program, function: u32) -> BTreeMap<u32, Frame> {
        let FunctionInfo { reached, task, .. } = &self.functions[function as usize];
        let mut scope = Scope::new(program, reached, *task);
        let start = program.functions[function as usize].start;
        let step = |position: u32, frame: &mut Frame| {
            scope.step(position, frame, &mut self.typings[position as usize].clone())
        };
        flow::solve(start, Frame::default(), step)
            .map(|solution| solution.facts)
            .unwrap_or_default()
    }
}

/// Returns a [`Start`] for each function that the host can start without a script's call: the script's first function,
/// and every event handler.
fn roots(program: &Program) -> Vec<Start> {
    let start = |function: u32, given: &[Type], context| Start {
        function,
        position: program.functions[function as usize].start,
        given: given[given.len().saturating_sub(MAX_REACH)..].into(),
        context,
    };
    let mut starts = vec![start(program.entry_function, &[], Context::Task(program.entry_task))];
    let any = if program.tasks.len() == 1 { Context::Task(0) } else { Context::Any };
    let tables =
        program.tasks.iter().zip(0..).map(|(task, index)| (&task.handlers, Context::Task(index)));
    for (handlers, context) in tables.chain([(&program.handlers, any)]) {
        starts.extend(
            handlers.iter().map(|handler| start(handler.function, handler.parameters(), context)),
        );
    }
    starts
}

/// Analyses the function of `start` as it runs in `task`, and fills in its instructions' `typings`. Returns the result,
/// and one [`Start`] for each call that the function makes.
fn solve(
    program: &Program,
    start: &Start,
    task: Option<u32>,
    typings: &mut [Typing],
) -> Result<(Solved, Vec<Start>), Irregular> {
    let function = start.function;
    let mut scope = Scope::new(program, &start.given, task);
    let mut calls = Vec::new();
    let first = program.functions[function as usize].start;
    // Facts never widen, so each instruction is visited once.
    let solution = flow::solve(first, Frame::default(), |position, frame| {
        let typing = typings.get_mut(position as usize).ok_or("the script runs out of code")?;
        if typing.function.replace(function).is_some() {
            return Err("the script shares code between functions");
        }
        if let Op::Call { function: callee, .. } = program.ops[position as usize] {
            let given = frame.passed(program, MAX_REACH).into();
            let context = frame.entered.map_or(Context::Inherited(function), Context::Task);
            calls.push(Start { function: callee, position, given, context });
        }
        scope.step(position, frame, typing)
    })?;

    let op = |position: u32| program.ops[position as usize];
    let enters_task = |position| matches!(op(position), Op::EnterTask(_));
    let mut flow_summary = solution.flow_summary(
        |position| if let Op::Call { function, .. } = op(position) { Some(function) } else { None },
        |position| program.may_wait(op(position)) || enters_task(position),
    );
    flow_summary.calls_host = solution.facts.keys().any(|&position| match op(position) {
        Op::Native(site) => !program.sites[site as usize].declaration.is_leaf(),
        Op::EnterTask(_) | Op::LeaveTask | Op::Switch { .. } | Op::HasMethod { .. } => true,
        _ => false,
    });
    let enters_tasks = solution.facts.keys().copied().any(enters_task);
    let reached = start.given[start.given.len() - scope.reach..].into();
    let info =
        FunctionInfo { flow_summary, reach: scope.reach as u32, enters_tasks, reached, task };
    Ok((Solved { info, task_use: scope.task_use }, calls))
}

/// Checks that no function that uses a task's variables can be started in another task.
fn check_tasks(solved: &[Solved], starts: &[Start]) -> Result<(), Irregular> {
    let mut inheritors = vec![Vec::new(); solved.len()];
    let mut pending = Vec::new();
    for start in starts {
        let task = match start.context {
            Context::Task(task) => Some(task),
            Context::Any => None,
            Context::Inherited(caller) => {
                inheritors[caller as usize].push(start.function);
                solved[caller as usize].info.task
            }
        };
        if task != solved[start.function as usize].info.task {
            pending.push(start.function);
        }
    }
    while let Some(function) = pending.pop() {
        if let Some(position) = solved[function as usize].task_use {
            return Err(Irregular { position, cause: frame::UNKNOWN_TASK });
        }
        pending.append(&mut inheritors[function as usize]);
    }
    Ok(())
}
