//! Finds the cause of a fault in the state that the faulting instruction has left, which is the same in
//! every engine.

use std::fmt;

use scriptlift_runtime::{Limit, LimitReached};

use super::State;
use crate::action::Action;
use crate::guesses::word_index;
use crate::memory::{QUEUE_ENTRIES, STACK_SLOTS};
use crate::program::Op;
use crate::{FaultKind, ops};

/// The details of a fault, from which its explanation is formatted.
pub(super) enum Cause {
    Limit(LimitReached),
    ZeroBound,
    PlayScene,
    /// The index of a slot outside the stack.
    Slot(i32),
    /// A height that the stack cannot have.
    Height(i32),
    /// An overridden routine's arguments are not on the stack.
    MissingArguments,
    QueueFull,
    UnknownAction {
        index: i32,
        count: usize,
    },
    Reference {
        action: Action,
        argument: usize,
        address: i32,
    },
    /// The invalid word that should have been the caller's frame pointer.
    ReturnFrame(i32),
    /// The invalid word that should have been the return address.
    ReturnAddress(i32),
    Fetch {
        position: i32,
        count: usize,
    },
}

impl<H> State<H> {
    /// Returns the cause of a fault of the running instance at `position`, or `None` for a host's error, which has its
    /// own message.
    pub(super) fn explain(&mut self, kind: FaultKind, position: u32) -> Option<Cause> {
        let op = self.program.ops.get(position as usize).copied();
        Some(match kind {
            FaultKind::Budget => Cause::Limit(Limit::Budget.reached(self.core.limits())),
            FaultKind::Divide => Cause::ZeroBound,
            FaultKind::Abort => Cause::PlayScene,
            FaultKind::Stack if self.core.top().position != position => Cause::MissingArguments,
            FaultKind::Stack => self.explain_stack(op?),
            FaultKind::Queue => Cause::QueueFull,
            FaultKind::Action => {
                let Op::BadAction(index) = op? else { return None };
                Cause::UnknownAction { index, count: self.program.actions().len() }
            }
            FaultKind::Reference => self.explain_reference(op?)?,
            FaultKind::Return => self.explain_return(),
            FaultKind::Fetch => {
                Cause::Fetch { position: position as i32, count: self.program.ops.len() }
            }
            FaultKind::Host => return None,
        })
    }

    /// Returns the cause of a `Stack` fault in `op`: the slot outside the stack that it names, or else the impossible
    /// height that it would give the stack.
    fn explain_stack(&self, op: Op) -> Cause {
        let base = self.core.top().base as i32;
        let height = self.core.height() as i32;
        match op {
            Op::PushRef(offset) | Op::PushVal(offset) | Op::ArgRef(offset) | Op::ArgVal(offset)
                if base.wrapping_add(offset) as u32 >= STACK_SLOTS =>
            {
                Cause::Slot(base.wrapping_add(offset))
            }
            Op::Alloc(count) => Cause::Height(height.wrapping_add(count)),
            Op::Pop(count) => Cause::Height(height.wrapping_sub(count)),
            Op::Return(arguments) => Cause::Height((base - 1).wrapping_sub(arguments)),
            Op::Call(_) | Op::CallElsewhere(_) => Cause::Height(height + 2),
            _ => Cause::Height(height + 1),
        }
    }

    /// Returns the cause of a `Reference` fault in the action `op`: its first argument that refers neither to a cell (a
    /// global int) nor to a stack slot. Returns `None` if there is no such argument.
    fn explain_reference(&mut self, op: Op) -> Option<Cause> {
        let (Op::Language(_, action) | Op::Action(action)) = op else { return None };
        let memory = &mut *self.instances[self.current.index()].memory;
        let origin = self.core.registers.origin;
        for (argument, &address) in memory.queue[..action.arity()].iter().enumerate() {
            if ops::referent(address, &mut self.cells, &mut memory.stack, origin).is_none() {
                return Some(Cause::Reference { action, argument, address });
            }
        }
        None
    }

    /// Returns the cause of a `Return` fault: the saved frame pointer if that is invalid, and otherwise the return
    /// address.
    fn explain_return(&self) -> Cause {
        let stack = &self.instances[self.current.index()].memory.stack;
        let base = self.core.top().base as usize;
        let frame = stack[base - 1];
        let address = stack[base];
        let is_frame = (1..STACK_SLOTS).contains(&word_index(self.core.registers.origin, frame));
        if is_frame { Cause::ReturnAddress(address) } else { Cause::ReturnFrame(frame) }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Limit(limit) => limit.fmt(f),
            Self::ZeroBound => f.write_str("`rand` is given a bound of 0"),
            Self::PlayScene => f.write_str("`playScene` aborts the game"),
            Self::Slot(index) => write!(f, "slot {index} is outside the instance's {STACK_SLOTS}"),
            Self::Height(height) => {
                write!(
                    f,
                    "the stack would have {height} slots, and an instance has 0 to {STACK_SLOTS}"
                )
            }
            Self::MissingArguments => {
                f.write_str("the overridden routine's arguments are not on the stack")
            }
            Self::QueueFull => {
                write!(f, "an action is given too many arguments: the queue holds {QUEUE_ENTRIES}")
            }
            Self::UnknownAction { index, count } => {
                write!(f, "action {index} is not among the {count} in the file's table")
            }
            Self::Reference { action, argument, address } => write!(
                f,
                "argument {} of `{}` is {address:#x}, which is neither a cell nor one of the instance's slots",
                argument + 1,
                action.name()
            ),
            Self::ReturnFrame(word) => {
                write!(f, "the saved frame {word:#x} is not one of the instance's slots")
            }
            Self::ReturnAddress(word) => {
                write!(f, "the return address {word:#x} is not an instruction")
            }
            Self::Fetch { position, count } => {
                write!(f, "position {position} is outside the code, which has {count} instructions")
            }
        }
    }
}
