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
use crate::slot::{Output, SlotRef};

/// What may have written a slot since it was pushed with its type's default.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Writer {
    Nothing,
    /// Only calls of the native with this index have written the slot.
    Native(u32),
    Any,
}

impl Writer {
    /// Returns the writer of a slot that `self` or `other` may have written.
    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nothing, writer) | (writer, Self::Nothing) => writer,
            _ if self == other => self,
            _ => Self::Any,
        }
    }
}

/// Calls `visit` with each operand that an instruction may write, and with the kind of writer.
fn for_each_write(program: &Program, op: Op, mut visit: impl FnMut(SlotRef, Writer)) {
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

/// What writes each task variable anywhere in the script, keyed by the task and the variable's number.
pub(super) struct TaskWriters(HashMap<(u32, i32), Writer>);

impl TaskWriters {
    /// Scans every instruction of the script, and records what may write each variable of each task. A function that
    /// can run in any task is skipped, since it uses no task variables.
    pub(super) fn of(program: &Program, analysis: &Analysis) -> Self {
        let mut writers = HashMap::new();
        for MappedInstruction { function, position, .. } in program.code_map() {
            let Some(task) = analysis.functions[function as usize].task else { continue };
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

    /// Returns whether `native`, and nothing else, writes the variable `at` of the task in which `function` runs.
    pub(super) fn is_written_only_by(
        &self,
        analysis: &Analysis,
        function: u32,
        at: SlotRef,
        native: u32,
    ) -> bool {
        let task = analysis.functions[function as usize].task;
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
    /// Returns the index of the slot `at`, if it is one of the function's own.
    fn index(&self, at: SlotRef) -> Option<usize> {
        if at.is_task() {
            return None;
        }
        self.0.len().checked_sub(at.0.unsigned_abs() as usize)
    }

    /// Records that `writer` may have written the slot `at`. Does nothing unless that is one of the function's own
    /// stack slots.
    fn add(&mut self, at: SlotRef, writer: Writer) {
        if let Some(index) = self.index(at) {
            self.0[index] = self.0[index].or(writer);
        }
    }

    /// Returns whether `at` is one of the function's own slots, and nothing but `native` can have written it.
    pub(super) fn is_written_only_by(&self, at: SlotRef, native: u32) -> bool {
        let native = Writer::Native(native);
        self.index(at).is_some_and(|index| self.0[index].or(native) == native)
    }
}

/// Returns the writers of a function's slots before each of its instructions, keyed by position. `frames` has the
/// slots' types.
pub(super) fn slot_writers(
    program: &Program,
    analysis: &Analysis,
    function: u32,
    frames: &BTreeMap<u32, Frame>,
) -> BTreeMap<u32, SlotWriters> {
    let step = |position: u32, writers: &mut SlotWriters| -> Result<Successors, Cause> {
        let op = program.ops[position as usize];
        let mut successors = [Some(position + 1), None];
        for_each_write(program, op, |at, writer| writers.add(at, writer));
        match op {
            Op::Operate { output, .. } | Op::HasMethod { output, .. } if output.to.is_none() => {
                writers.0.truncate(writers.0.len().saturating_sub(output.pops.into()));
            }
            Op::Call { function: callee, .. } => {
                for depth in 1..=analysis.functions[callee as usize].reach {
                    writers.add(SlotRef(-(depth as i32)), Writer::Any);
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
