//! Finds the cause of a fault in the state that the faulting instruction has left, which is the same in
//! every engine.

use std::fmt;
use std::sync::Arc;

use scriptlift_runtime::{Escaped, Limit, LimitReached};

use super::State;
use crate::opcode::Operator;
use crate::program::Op;
use crate::slot::{Output, SlotRef, Type};
use crate::{FaultKind, Native, Program, guesses, ops};

/// The details of a fault, from which its explanation is formatted.
#[derive(Clone, Copy)]
pub(super) enum Cause {
    Limit(LimitReached),
    Operator(Operator, [Type; 2]),
    Divide(Operator, [i32; 2]),
    Store {
        from: Type,
        to: Type,
    },
    /// The instruction uses a component of a slot of this type, but only a vector has components.
    Component(Type),
    Null(Type),
    Condition(Type),
    MethodQuery([Type; 3]),
    /// An operand does not have the type that its host function needs. If `found` is `None`, the operand is null.
    Read {
        operand: usize,
        wanted: Type,
        found: Option<Type>,
    },
    /// A host function has written a value that an operand cannot hold.
    Written {
        operand: usize,
        from: Type,
        to: Type,
    },
    Operand {
        at: SlotRef,
        height: u32,
    },
    Needs {
        slots: u32,
        height: u32,
    },
    ReturnFromTask,
    LeaveTask,
    Fetch {
        position: u32,
    },
}

/// A fault's cause, with the program and the instruction that are needed to name a host function in the message.
pub(super) struct Explanation {
    program: Arc<Program>,
    op: Option<Op>,
    cause: Cause,
}

impl<H> State<H> {
    /// Explains a fault of the instruction that the top frame is at. Returns `None` for a host's error, which has its
    /// own message.
    pub(super) fn explain(&mut self, kind: FaultKind) -> Option<Explanation> {
        let position = self.core.top().position;
        let op = self.program.ops.get(position as usize).copied();
        let cause = match (self.run.cause.take(), kind) {
            (Some(cause), _) => cause,
            (None, FaultKind::Type) => self.explain_type(op?)?,
            (None, FaultKind::Divide) => {
                let Op::Operate { operator, operands: [a, b], .. } = op? else { return None };
                let int = |at| Some(self.current().slots[self.locate(at).ok()?].int());
                Cause::Divide(operator, [int(a)?, int(b)?])
            }
            (None, FaultKind::Slot) => self.explain_slot(op?),
            (None, FaultKind::Frame) if matches!(op?, Op::LeaveTask) => Cause::LeaveTask,
            (None, FaultKind::Frame) => Cause::ReturnFromTask,
            (None, FaultKind::Fetch) => Cause::Fetch { position },
            (None, FaultKind::Limit) => self.reached(self.limit_met_by(op?)),
            (None, FaultKind::Memory) => self.reached(Limit::HeapBytes),
            (None, FaultKind::Null | FaultKind::Host) => return None,
        };
        Some(Explanation { program: self.program.clone(), op, cause })
    }

    /// Returns the cause for a fault at one of the machine's limits.
    pub(super) fn reached(&self, limit: Limit) -> Cause {
        Cause::Limit(limit.reached(self.core.limits()))
    }

    /// Returns the cause of a type fault of `op`, from the types that its operands have now. Returns `None` if there is
    /// no explanation for this kind of instruction, or if an operand or the destination cannot be found.
    fn explain_type(&self, op: Op) -> Option<Cause> {
        let ty = |at| Some(self.current().slots[self.locate(at).ok()?].ty);
        Some(match op {
            Op::Move { from, to } => Cause::Store { from: ty(from)?, to: ty(to)? },
            Op::Set { to, value } => Cause::Store { from: value.ty, to: ty(to)? },
            Op::SetNull(to) => Cause::Null(ty(to)?),
            Op::SetComponent { to, .. } if ty(to)? != Type::Vector => Cause::Component(ty(to)?),
            Op::SetComponent { .. } => Cause::Store { from: ty(SlotRef::TOP)?, to: Type::Float },
            Op::SetGlobal { global, .. } => Cause::Store {
                from: ty(SlotRef::TOP)?,
                to: self.program.globals[global as usize].ty,
            },
            Op::PushComponent { from, .. } => Cause::Component(ty(from)?),
            Op::JumpIf { test, .. } => Cause::Condition(ty(test)?),
            Op::Operate { operator, operands: [a, b], output } => {
                match guesses::overload(operator, ty(a)?, ty(b)?) {
                    Some((_, result)) => Cause::Store { from: result, to: ty(output.to?)? },
                    None => Cause::Operator(operator, [ty(a)?, ty(b)?]),
                }
            }
            Op::HasMethod { operands: [object, name, count], output } => {
                match [ty(object)?, ty(name)?, ty(count)?] {
                    ops::METHOD_QUERY => Cause::Store { from: Type::Bool, to: ty(output.to?)? },
                    types => Cause::MethodQuery(types),
                }
            }
            _ => return None,
        })
    }

    /// Returns the cause of a `Slot` fault of `op`: an operand outside the stack, or too few slots to pop.
    fn explain_slot(&self, op: Op) -> Cause {
        let with_output = |operands: &[SlotRef], Output { to, pops }| {
            (operands.iter().copied().chain(to).collect(), u32::from(pops))
        };
        let (places, slots): (Vec<SlotRef>, u32) = match op {
            Op::Move { from, to } => (vec![from, to], 0),
            Op::Set { to: at, .. }
            | Op::SetNull(at)
            | Op::Push(at)
            | Op::PushComponent { from: at, .. } => (vec![at], 0),
            Op::SetComponent { to, .. } => (vec![SlotRef::TOP, to], 0),
            Op::SetGlobal { pops, .. } => (vec![SlotRef::TOP], pops.into()),
            Op::JumpIf { test, pops, .. } => (vec![test], pops.into()),
            Op::Operate { operands, output, .. } => with_output(&operands, output),
            Op::HasMethod { operands, output } => with_output(&operands, output),
            Op::Native(site) => (self.program.sites[site as usize].operands.to_vec(), 0),
            _ => (Vec::new(), self.slots_taken_by(op)),
        };
        let height = self.core.height();
        match places.into_iter().find(|&at| self.locate(at).is_err()) {
            Some(at) => Cause::Operand { at, height },
            None => Cause::Needs { slots, height },
        }
    }

    /// Returns the number of topmost slots that an instruction without slot operands pops or moves.
    fn slots_taken_by(&self, op: Op) -> u32 {
        match op {
            Op::Pop(count) => count,
            Op::Return(count) => match self.current().interruptions.last() {
                Some(handler) if handler.depth + 1 == self.core.depth() => {
                    count.saturating_add(handler.parameters)
                }
                _ => count,
            },
            Op::Call { function, .. } => {
                self.host.override_of(function).get().map_or(0, |bound| bound.parameters)
            }
            Op::EnterTask(task) => self.program.tasks[task as usize].parameters,
            Op::LeaveTask => {
                let task = &self.program.tasks[self.current().task().index as usize];
                task.parameters.saturating_add(task.variables.len() as u32)
            }
            _ => 0,
        }
    }

    /// Returns the limit that has made `op` fault.
    fn limit_met_by(&self, op: Op) -> Limit {
        let height = self.core.height() as usize;
        match op {
            Op::Call { .. } => Limit::CallDepth,
            Op::EnterTask(_)
                if self.current().tasks.len() >= self.core.limits().call_depth as usize =>
            {
                Limit::CallDepth
            }
            Op::Operate { output: Output { to: None, pops }, .. }
            | Op::HasMethod { output: Output { to: None, pops }, .. }
                if height.saturating_sub(pops.into()) >= self.slot_limit() =>
            {
                Limit::StackSlots
            }
            Op::Move { .. }
            | Op::Set { .. }
            | Op::SetGlobal { .. }
            | Op::Operate { .. }
            | Op::HasMethod { .. } => Limit::StringBytes,
            _ => Limit::StackSlots,
        }
    }
}

impl Explanation {
    /// Writes a description of an operand of the native or the overridden function that the instruction calls.
    fn write_operand(&self, f: &mut fmt::Formatter<'_>, operand: usize) -> fmt::Result {
        match self.op {
            Some(Op::Native(site)) => {
                let native =
                    &self.program.natives[self.program.sites[site as usize].native as usize];
                let number = if native.is_method { operand } else { operand + 1 };
                match number {
                    0 => write!(f, "the receiver of {}", Named(native)),
                    argument => write!(f, "argument {argument} of {}", Named(native)),
                }
            }
            Some(Op::Call { function, .. }) => {
                let name = self.program.functions().nth(function as usize).unwrap_or_default();
                write!(f, "argument {} of the override of `{name}`", operand + 1)
            }
            _ => write!(f, "argument {}", operand + 1),
        }
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cause {
            Cause::Limit(limit) => limit.fmt(f),
            Cause::Operator(operator, [a, b]) if operator.is_binary() => {
                write!(f, "`{}` does not apply to {a} and {b}", operator.mnemonic())
            }
            Cause::Operator(operator, [a, _]) => {
                write!(f, "`{}` does not apply to {a}", operator.mnemonic())
            }
            Cause::Divide(operator, [a, b]) => {
                write!(f, "`{}` cannot divide {a} by {b}", operator.mnemonic())
            }
            Cause::Store { from, to } => {
                write!(f, "this {from} cannot be stored in a slot of type {to}")
            }
            Cause::Component(ty) => write!(f, "a slot of type {ty} has no components"),
            Cause::Null(ty) => write!(f, "null cannot be stored in a slot of type {ty}"),
            Cause::Condition(ty) => write!(f, "a condition cannot be of type {ty}"),
            Cause::MethodQuery([a, b, c]) => {
                write!(f, "`FuncExist` takes (object, string, int), and is given ({a}, {b}, {c})")
            }
            Cause::Read { operand, wanted, found } => {
                self.write_operand(f, operand)?;
                match found {
                    Some(found) => write!(f, " has type {found}, and must have type {wanted}"),
                    None => f.write_str(" is null"),
                }
            }
            Cause::Written { operand, from, to } => {
                self.write_operand(f, operand)?;
                write!(f, " has type {to}, and cannot hold the host's {from}")
            }
            Cause::Operand { at, height } => {
                write!(f, "{at} is outside the stack, which has {height} slots")
            }
            Cause::Needs { slots, height } => {
                write!(f, "the instruction takes {slots} slots, and the stack has {height}")
            }
            Cause::ReturnFromTask => {
                f.write_str("the function returns from a task that it has not left")
            }
            Cause::LeaveTask => f.write_str("the function leaves a task that it has not entered"),
            Cause::Fetch { position } => {
                let count = self.program.ops.len();
                write!(f, "position {position} is outside the code, which has {count} instructions")
            }
        }
    }
}

/// A way in which the host has failed to supply a native, or has broken its declaration.
#[derive(Clone, Copy)]
pub(super) enum Violation {
    /// The native is not bound. `bound_arguments` is the number of arguments for which the host has bound the same
    /// name, if it has.
    Unbound { bound_arguments: Option<u32> },
    /// The native has waited, although it was declared never to.
    Waits,
    /// The native has written an argument that it was declared only to read.
    Writes,
    /// The native has used the machine, although it was declared a leaf.
    UsesMachine,
}

/// The error behind a `host` fault that no host function has reported itself.
pub(super) struct NativeError {
    pub(super) program: Arc<Program>,
    pub(super) native: u32,
    pub(super) violation: Violation,
}

impl fmt::Display for NativeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let native = &self.program.natives[self.native as usize];
        write!(f, "{} ", Named(native))?;
        match self.violation {
            Violation::Unbound { bound_arguments: None } => f.write_str("is not bound"),
            Violation::Unbound { bound_arguments: Some(bound) } => {
                let amount = if native.arguments > bound { "many" } else { "few" };
                write!(
                    f,
                    "is not bound: the call has too {amount} arguments for the host's, which takes {bound}"
                )
            }
            Violation::Waits => f.write_str("was declared never to wait"),
            Violation::UsesMachine => f.write_str("was declared a leaf, and has used the machine"),
            Violation::Writes => f.write_str("has written an argument that it may only read"),
        }
    }
}

impl fmt::Debug for NativeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.to_string())
    }
}

impl std::error::Error for NativeError {}

/// Displays a native as messages name it.
struct Named<'a>(&'a Native);

impl fmt::Display for Named<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Native { name, arguments, is_method } = self.0;
        let kind = if *is_method { "method" } else { "native" };
        write!(f, "the {kind} `{}/{arguments}`", Escaped(name))
    }
}
