//! Tracks the types of a function's slots, and defines what each instruction does to them.

use scriptlift_common::flow::{Cause, Fact, Successors};
use scriptlift_runtime::Height;

use super::Typing;
use crate::guesses::result_type;
use crate::program::Op;
use crate::slot::{Output, SlotRef};
use crate::{Program, Type};

/// The maximum number of slots in a regular function's frame. The game's largest frame has 88.
const MAX_FRAME: usize = 1024;

pub(super) const UNKNOWN_TASK: Cause = "the script uses the variables of more than one task";

/// What is known statically about a function's frame before an instruction.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Frame {
    /// The types of the function's own slots, including the variables of a task that it has entered.
    pub(crate) types: Vec<Type>,
    /// The task that the function has entered and not yet left.
    pub(crate) entered: Option<u32>,
}

impl Frame {
    /// Returns the types of the topmost slots that a callee may use, at most `most` of them. After entering a task,
    /// those are only the task's parameters.
    pub(super) fn passed(&self, program: &Program, most: usize) -> &[Type] {
        let parameters = |task: u32| program.tasks[task as usize].parameters as usize;
        let count = self.entered.map_or(self.types.len(), parameters).min(most);
        &self.types[self.types.len() - count..]
    }

    /// Removes the types of the `count` topmost slots. Fails if the function has fewer slots of its own, since it would
    /// pop its caller's.
    fn pop(&mut self, count: impl Into<u32>) -> Result<(), Cause> {
        let kept = self.types.len().checked_sub(count.into() as usize);
        self.types.truncate(kept.ok_or("the script pops a slot of a caller")?);
        Ok(())
    }
}

impl Fact for Frame {
    fn join(&mut self, other: &Self) -> Result<bool, Cause> {
        if self.types.len() != other.types.len() {
            return Err("the script has a height that depends on the path");
        }
        if self != other {
            return Err("the script has a type that depends on the path");
        }
        Ok(false)
    }

    fn height(&self) -> Height {
        Height::Exactly(self.types.len() as u32)
    }
}

/// The slots and task variables that a function can see besides its own slots, and a record of which it has used.
pub(super) struct Scope<'a> {
    program: &'a Program,
    given: &'a [Type],
    task: Option<u32>,
    position: u32,
    /// The greatest depth below its own frame at which the function has used a slot.
    pub(super) reach: usize,
    /// The position at which the function has first used a task's variable.
    pub(super) task_use: Option<u32>,
}

impl<'a> Scope<'a> {
    /// Creates the scope of a function that runs in `task`, if that is known. `given` has the types of the slots below
    /// its frame.
    pub(super) fn new(program: &'a Program, given: &'a [Type], task: Option<u32>) -> Self {
        Self { program, given, task, position: 0, reach: 0, task_use: None }
    }

    /// Returns the type of the operand `at`, and records any use of a task variable or of a caller's slot.
    pub(super) fn type_at(&mut self, frame: &Frame, at: SlotRef) -> Result<Type, Cause> {
        let number = at.0.unsigned_abs() as usize;
        if at.is_task() {
            self.task_use.get_or_insert(self.position);
            let variables = &self.program.tasks[self.task.ok_or(UNKNOWN_TASK)? as usize].variables;
            return variables
                .get(number)
                .copied()
                .ok_or("the script uses a variable that its task lacks");
        }
        let Some(reach @ 1..) = number.checked_sub(frame.types.len()) else {
            return Ok(frame.types[frame.types.len() - number]);
        };
        let index = self.given.len().checked_sub(reach);
        self.reach = self.reach.max(reach);
        index.map(|index| self.given[index]).ok_or("the script uses a slot that was not passed")
    }

    /// Turns the frame before an instruction into the frame after it, stores the operands' types in `typing`, and
    /// returns the instruction's successors.
    ///
    /// An error says why the script cannot be compiled. A wrong operand type is not such an error: the instruction
    /// faults at run time, and if the host continues, the stack has the same height and types as this predicts.
    pub(super) fn step(
        &mut self,
        position: u32,
        frame: &mut Frame,
        typing: &mut Typing,
    ) -> Result<Successors, Cause> {
        let program = self.program;
        let mut successors = [Some(position + 1), None];
        let op = program.ops[position as usize];
        self.position = position;
        typing.entered = frame.entered;
        if frame.entered.is_some() && !matches!(op, Op::Call { .. } | Op::LeaveTask) {
            return Err("the script does more than call between entering and leaving a task");
        }
        match op {
            Op::Move { from, to } => {
                typing.sources[0] = self.type_at(frame, from)?;
                typing.destination = self.type_at(frame, to)?;
            }
            Op::Set { to, .. } | Op::SetNull(to) => typing.destination = self.type_at(frame, to)?,
            Op::SetComponent { pops, to, .. } => {
                typing.sources[0] = self.type_at(frame, SlotRef::TOP)?;
                typing.destination = self.type_at(frame, to)?;
                frame.pop(pops)?;
            }
            Op::SetGlobal { pops, .. } => {
                typing.sources[0] = self.type_at(frame, SlotRef::TOP)?;
                frame.pop(pops)?;
            }
            Op::Push(from) => {
                typing.sources[0] = self.type_at(frame, from)?;
                frame.types.push(typing.sources[0]);
            }
            Op::PushLiteral(value) => frame.types.push(value.ty),
            Op::PushNew(list) => frame.types.extend(&program.type_lists[list as usize]),
            Op::PushComponent { from, .. } => {
                typing.sources[0] = self.type_at(frame, from)?;
                frame.types.push(Type::Float);
            }
            Op::PushGlobal(global) => frame.types.push(program.globals[global as usize].ty),
            Op::Pop(count) => frame.pop(count)?,
            Op::Operate { operator, operands: [a, b], output } => {
                let a = self.type_at(frame, a)?;
                let b = self.type_at(frame, b)?;
                typing.sources = [a, b];
                self.output(frame, output, result_type(operator, a, b), typing)?;
            }
            Op::HasMethod { operands, output } => {
                for at in operands {
                    self.type_at(frame, at)?;
                }
                self.output(frame, output, Type::Bool, typing)?;
            }
            Op::Native(site) => {
                for &at in &program.sites[site as usize].operands {
                    self.type_at(frame, at)?;
                }
            }
            Op::Jump(target) => successors = [Some(target), None],
            Op::JumpIf { pops, test, target, .. } => {
                typing.sources[0] = self.type_at(frame, test)?;
                frame.pop(pops)?;
                successors[1] = Some(target);
            }
            Op::Call { .. } | Op::Switch { .. } => {}
            Op::Return(pops) if pops as usize == frame.types.len() => successors = [None, None],
            Op::Return(_) => return Err("the script returns at another height than it started at"),
            Op::EnterTask(index) => {
                let task = &program.tasks[index as usize];
                let base = frame.types.len().checked_sub(task.parameters as usize);
                let base = base.ok_or("the script gives a task too few parameters")?;
                frame.types.splice(base..base, task.variables.iter().copied());
                frame.entered = Some(index);
            }
            Op::LeaveTask => {
                let index =
                    frame.entered.take().ok_or("the script leaves a task that a caller entered")?;
                let task = &program.tasks[index as usize];
                let end = frame.types.len() - task.parameters as usize;
                frame.types.drain(end - task.variables.len()..end);
            }
        }
        match frame.types.len() {
            ..=MAX_FRAME => Ok(successors),
            _ => Err("the script exceeds the limit of 1,024 slots in a frame"),
        }
    }

    /// Applies an operator's pops and its result of type `ty` to `frame`.
    fn output(
        &mut self,
        frame: &mut Frame,
        output: Output,
        ty: Type,
        typing: &mut Typing,
    ) -> Result<(), Cause> {
        if let Some(to) = output.to {
            typing.destination = self.type_at(frame, to)?;
        }
        frame.pop(output.pops)?;
        if output.to.is_none() {
            frame.types.push(ty);
        }
        Ok(())
    }
}
