//! Finds what may have written each slot, in order to infer the out-parameters of natives.
//!
//! A native has no result, and writes its arguments instead. The file does not say which. An argument is taken to be an
//! *out-parameter* where the script has given it no value: it has its type's default, or what that same native has
//! left in it.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use scriptlift_common::flow::{self, Cause, Fact, Successors};
use scriptlift_common::{Frontend, MappedInstruction};
use scriptlift_runtime::Height;

use crate::Program;
use crate::analysis::{Analysis, Frame};
use crate::program::Op;
use crate::slot::{At, Output};

/// What may have written a slot since it was pushed with its type's default.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Writer {
    Nothing,
    /// Only calls of the native of this number.
    Native(u32),
    Any,
}

impl Writer {
    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nothing, writer) | (writer, Self::Nothing) => writer,
            _ if self == other => self,
            _ => Self::Any,
        }
    }
}

/// Gives `visit` each operand that an instruction may write.
fn for_each_write(program: &Program, op: Op, mut visit: impl FnMut(At, Writer)) {
    match op {
        Op::Move { to, .. }
        | Op::Set { to, .. }
        | Op::SetNull(to)
        | Op::SetComponent { to, .. }
        | Op::Operate { output: Output { to: Some(to), .. }, .. }
        | Op::HasMethod { output: Output { to: Some(to), .. }, .. } => visit(to, Writer::Any),
        Op::Native(site) => {
            let site = &program.sites[site as usize];
            for &at in &site.operands {
                visit(at, Writer::Native(site.native));
            }
        }
        _ => {}
    }
}

/// By task and by number, the writer of each variable of a task, wherever in the script that is.
pub(super) struct TaskWriters(HashMap<(u32, i32), Writer>);

impl TaskWriters {
    pub(super) fn of(program: &Program, analysis: &Analysis) -> Self {
        let mut writers = HashMap::new();
        for MappedInstruction { function, position, .. } in program.code_map() {
            let Some(task) = analysis.routines[function as usize].task else { continue };
            // The task's parameters follow its variables, and the script has given those values.
            let variables = 0..program.tasks[task as usize].variables.len() as i32;
            for_each_write(program, program.ops[position as usize], |at, writer| {
                if variables.contains(&at.0) {
                    let known = writers.entry((task, at.0)).or_insert(Writer::Nothing);
                    *known = known.or(writer);
                }
            });
        }
        Self(writers)
    }

    /// Whether nothing but this native writes a variable of a function's task.
    pub(super) fn is_left_to(
        &self,
        analysis: &Analysis,
        function: u32,
        at: At,
        native: u32,
    ) -> bool {
        let task = analysis.routines[function as usize].task;
        task.is_some_and(|task| self.0.get(&(task, at.0)) == Some(&Writer::Native(native)))
    }
}

/// The writer of each of a function's own slots.
#[derive(Clone, Default)]
pub(super) struct SlotWriters(Vec<Writer>);

impl Fact for SlotWriters {
    fn join(&mut self, other: &Self) -> Result<bool, Cause> {
        let before = self.0.clone();
        for (own, &other) in self.0.iter_mut().zip(&other.0) {
            *own = own.or(other);
        }
        Ok(self.0 != before)
    }

    fn height(&self) -> Height {
        Height::Exactly(self.0.len() as u32)
    }
}

impl SlotWriters {
    /// The index of a slot, if it is one of the function's own.
    fn index(&self, at: At) -> Option<usize> {
        self.0.len().checked_sub(at.0.unsigned_abs() as usize).filter(|_| !at.is_task())
    }

    fn add(&mut self, at: At, writer: Writer) {
        if let Some(index) = self.index(at) {
            self.0[index] = self.0[index].or(writer);
        }
    }

    /// Whether nothing but this native can have written a slot.
    pub(super) fn is_left_to(&self, at: At, native: u32) -> bool {
        let native = Writer::Native(native);
        self.index(at).is_some_and(|index| self.0[index].or(native) == native)
    }
}

/// By position, the writers of the slots before each of a function's instructions. `frames` has their types.
pub(super) fn slot_writers(
    program: &Program,
    analysis: &Analysis,
    function: u32,
    frames: &BTreeMap<u32, Frame>,
) -> BTreeMap<u32, SlotWriters> {
    let step = |position: u32, writers: &mut SlotWriters| -> Result<Successors, Cause> {
        let (op, mut successors) = (program.ops[position as usize], [Some(position + 1), None]);
        for_each_write(program, op, |at, writer| writers.add(at, writer));
        match op {
            Op::Operate { output, .. } | Op::HasMethod { output, .. } if output.to.is_none() => {
                writers.0.truncate(writers.0.len().saturating_sub(output.pops.into()));
            }
            Op::Call { function: callee, .. } => {
                for depth in 1..=analysis.routines[callee as usize].reach {
                    writers.add(At(-(depth as i32)), Writer::Any);
                }
            }
            // A task's variables are put in under its parameters, and are taken out again.
            Op::EnterTask(task) => {
                let parameters = program.tasks[task as usize].parameters as usize;
                writers.0.truncate(writers.0.len().saturating_sub(parameters));
            }
            Op::LeaveTask => {
                let task = frames[&position].entered.ok_or("no task has been entered")?;
                let task = &program.tasks[task as usize];
                let own = task.variables.len() + task.parameters as usize;
                writers.0.truncate(writers.0.len().saturating_sub(own));
            }
            Op::Jump(target) => successors = [Some(target), None],
            Op::JumpIf { target, .. } => successors[1] = Some(target),
            Op::Return(_) => return Ok([None; 2]),
            _ => {}
        }
        let next =
            successors[0].and_then(|next| frames.get(&next)).ok_or("the script is irregular")?;
        let pushed = if matches!(op, Op::PushNew(_)) { Writer::Nothing } else { Writer::Any };
        writers.0.resize(next.types.len(), pushed);
        Ok(successors)
    };
    let start = program.functions[function as usize].start;
    flow::solve(start, SlotWriters::default(), step)
        .map(|solution| solution.facts)
        .unwrap_or_default()
}
