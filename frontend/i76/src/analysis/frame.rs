//! Tracks what is known statically about a frame before an instruction.

use scriptlift_common::flow::{Cause, Fact};
use scriptlift_runtime::Height;

use super::Returns;
use crate::memory::{QUEUE_ENTRIES, STACK_SLOTS};

/// What a slot holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Int,
    /// A reference to a cell, which is one of the mission's global ints.
    Cell,
    /// A reference to a lower slot, which holds an int.
    Slot,
    /// A reference to either a cell or a slot.
    Reference,
    /// An int or a reference. It can be copied, but not used.
    Mixed,
}

impl Kind {
    /// Returns the kind of a slot where two paths meet, if it holds `self` on one and `other` on the other.
    pub(super) fn join(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Int | Self::Mixed, _) | (_, Self::Int | Self::Mixed) => Self::Mixed,
            _ => Self::Reference,
        }
    }

    /// Fails, with the reason why the function cannot be compiled, unless the slot certainly holds an int.
    pub(super) fn expect_int(self) -> Result<(), Cause> {
        if self == Self::Int { Ok(()) } else { Err("may use a reference as an int") }
    }

    /// Fails, with the reason why the function cannot be compiled, unless the slot certainly holds a reference.
    pub(super) fn expect_reference(self) -> Result<(), Cause> {
        match self {
            Self::Int | Self::Mixed => Err("may use an int as a reference"),
            _ => Ok(()),
        }
    }
}

/// What is known statically about a frame and the queue before an instruction.
#[derive(Clone, Debug, Default)]
pub(super) struct Frame {
    /// The kinds of the locals, which are the slots from offset 1.
    pub(super) locals: Vec<Kind>,
    pub(super) queued: usize,
    /// The number of locals that must stay until the next action, since it may use them.
    pub(super) pinned: usize,
}

impl Frame {
    /// Returns the kind of the slot at `offset` from the frame pointer. `arguments` has the kinds of the function's
    /// arguments, last first.
    pub(super) fn kind_at(&self, arguments: &[Kind], offset: i32) -> Result<Kind, Cause> {
        let kind = match offset {
            1.. => self.locals.get(offset as usize - 1),
            -1 | 0 => return Err("uses its frame's link"),
            _ => arguments.get(offset.unsigned_abs() as usize - 2),
        };
        kind.copied().ok_or("uses a slot that is no argument or local")
    }

    /// Pushes a local of this kind. It goes through [`resize`](Self::resize), which fails if the stack is full.
    pub(super) fn push(&mut self, kind: Kind) -> Result<(), Cause> {
        self.resize(1)?;
        self.locals.pop();
        self.locals.push(kind);
        Ok(())
    }

    /// Adds `by` locals, or removes some if it is negative. A new local is not initialised, and the analysis treats
    /// whatever word it has as an int.
    pub(super) fn resize(&mut self, by: i64) -> Result<(), Cause> {
        let count = self.locals.len() as i64 + by;
        if !(0..i64::from(STACK_SLOTS)).contains(&count) {
            return Err("moves the stack out of its frame");
        }
        if (count as usize) < self.pinned {
            return Err("pops an argument before its action");
        }
        self.locals.resize(count as usize, Kind::Int);
        Ok(())
    }

    /// Records that the slot at `offset` has been queued as an argument.
    pub(super) fn enqueue(&mut self, offset: i32) -> Result<(), Cause> {
        self.queued += 1;
        self.pinned = self.pinned.max(offset.max(0) as usize);
        if self.queued <= QUEUE_ENTRIES { Ok(()) } else { Err("overfills the queue") }
    }

    /// Empties the queue of arguments, as running an action does, and fails if it has fewer than `arity` arguments.
    pub(super) fn dequeue(&mut self, arity: usize) -> Result<(), Cause> {
        let is_enough = self.queued >= arity;
        self.queued = 0;
        self.pinned = 0;
        if is_enough { Ok(()) } else { Err("gives an action too few arguments") }
    }

    /// Fails if any arguments have been queued for an action that has not run yet. Compiled code needs the queue to be
    /// empty at jumps, calls and returns.
    pub(super) fn expect_empty_queue(&self) -> Result<(), Cause> {
        if self.queued == 0 { Ok(()) } else { Err("leaves arguments in the queue") }
    }

    /// Pops a callee's arguments, and returns their kinds, last first. A callee that never returns may use any local.
    pub(super) fn call(&mut self, returns: Returns) -> Result<Vec<Kind>, Cause> {
        let kept = match returns {
            Returns::Dropping(count) => self.locals.len().checked_sub(count as usize),
            Returns::Never | Returns::Variously => Some(0),
        };
        Ok(self.locals.drain(kept.ok_or("passes too few arguments")?..).rev().collect())
    }
}

impl Fact for Frame {
    fn join(&mut self, other: &Self) -> Result<bool, Cause> {
        if self.locals.len() != other.locals.len() {
            return Err("has a height that depends on the path");
        }
        if self.queued != other.queued {
            return Err("leaves arguments in the queue");
        }
        let mut changed = false;
        for (kind, &other) in self.locals.iter_mut().zip(&other.locals) {
            let joined = kind.join(other);
            changed |= std::mem::replace(kind, joined) != joined;
        }
        Ok(changed)
    }

    fn height(&self) -> Height {
        Height::Exactly(1 + self.locals.len() as u32)
    }
}
