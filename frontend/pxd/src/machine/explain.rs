//! Makes faults, and finds their causes in the state that the faulting instruction has left, which is the
//! same in every engine.

use std::fmt;

use scriptlift_runtime::{Limit, LimitReached, RunRefused, StackTrace};

use super::{MAX_SLOTS, State};
use crate::fault::Failure;
use crate::program::Op;
use crate::{Fault, FaultKind};

/// The details of a fault, from which its explanation is formatted.
pub(super) enum Cause {
    Limit(LimitReached),
    Nesting(RunRefused),
    Divide { mnemonic: &'static str, dividend: i32, divisor: i32 },
    Slot(i32),
    MissingConstant { index: u32, count: usize },
    NotAName(u32),
    Jump(u32),
    Truncated { code_bytes: usize },
    Slept,
    Ended,
}

impl<H> State<H> {
    /// Builds the fault for the running script's instruction at `position`. Once the limit on work, which counts slow
    /// operations such as faults, is exceeded, that becomes the fault, so that a script which continues after faults
    /// still ends.
    #[cold]
    pub(super) fn fault_at(&self, failure: Failure, position: u32) -> Fault {
        let trace = self.stack_trace(position);
        if self.core.work().is_exhausted() && failure.kind() != FaultKind::Memory {
            return self.work_fault(trace);
        }
        self.core.work().charge_fault(&trace);
        let fault = failure.traced(trace);
        match self.explain(fault.kind(), position) {
            Some(cause) => fault.explained(cause),
            None => fault,
        }
    }

    /// Builds a fault at `position` whose cause the caller knows.
    #[cold]
    pub(super) fn fault_because(&self, kind: FaultKind, cause: Cause, position: u32) -> Fault {
        let trace = self.stack_trace(position);
        self.core.work().charge_fault(&trace);
        Fault::new(kind, trace, None).explained(cause)
    }

    /// Builds the fault for a call from the host that has done more work than the limit allows.
    #[cold]
    pub(super) fn work_fault(&self, trace: StackTrace) -> Fault {
        Fault::new(FaultKind::Budget, trace, None)
            .explained(Limit::Work.reached(self.core.limits()))
    }

    /// Returns the cause of a fault at `position`, or `None` for a host's error, which has its own message.
    fn explain(&self, kind: FaultKind, position: u32) -> Option<Cause> {
        let limit = |limit: Limit| Cause::Limit(limit.reached(self.core.limits()));
        let op = self.program.ops.get(position as usize).copied().unwrap_or(Op::Truncated);
        Some(match (kind, op) {
            (FaultKind::Divide, _) => {
                let height = self.core.height() as usize;
                Cause::Divide {
                    mnemonic: if matches!(op, Op::Div) { "idiv" } else { "irem" },
                    dividend: self.slots[height - 2].int,
                    divisor: self.slots[height - 1].int,
                }
            }
            (FaultKind::Slot, _) => Cause::Slot(self.refused_slot as i32),
            (FaultKind::Constant, Op::BadPush(index) | Op::BadCall(index)) => {
                let count = self.program.constant_count;
                if (index as usize) < count {
                    Cause::NotAName(index)
                } else {
                    Cause::MissingConstant { index, count }
                }
            }
            (FaultKind::Fetch, _) => match op.target() {
                Some(target) => Cause::Jump(target),
                None => Cause::Truncated { code_bytes: self.program.ops.len() },
            },
            (FaultKind::Depth, _) => limit(Limit::CallDepth),
            (FaultKind::StringLength, _) => limit(Limit::StringBytes),
            (FaultKind::Memory, _) => limit(Limit::HeapBytes),
            (FaultKind::Budget, _) => limit(Limit::Budget),
            _ => return None,
        })
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Limit(limit) => limit.fmt(f),
            Self::Nesting(refusal) => refusal.fmt(f),
            Self::Divide { mnemonic, dividend, divisor } => {
                write!(f, "`{mnemonic}` cannot divide {dividend} by {divisor}")
            }
            Self::Slot(index) => write!(f, "slot {index} is outside the instance's {MAX_SLOTS}"),
            Self::MissingConstant { index, count } => {
                write!(f, "constant {index} is not among the file's {count}")
            }
            Self::NotAName(index) => {
                write!(f, "constant {index} is called, and is not a function's name")
            }
            Self::Jump(target) => write!(f, "the jump to {} leaves the code", target as i32),
            Self::Truncated { code_bytes } => {
                write!(f, "the instruction is not within the code, which has {code_bytes} bytes")
            }
            Self::Slept => f.write_str("a function that the host calls cannot sleep"),
            Self::Ended => f.write_str("the function has reached its end without returning"),
        }
    }
}
