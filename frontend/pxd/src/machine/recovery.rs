//! Runs a script past the faults that the host chooses to survive.
//!
//! A recovery leaves the stack as the instruction or the function would have, with both fields of
//! any result at their defaults. So regular code stays regular, and native code can go on.

use scriptlift_runtime::{Recovery, drive, in_host_float_mode};

use super::{State, Stop};
use crate::ops::Slot;
use crate::program::Op;
use crate::{Fault, FaultKind};

/// How a run ended.
pub(super) enum End {
    /// The first frame, a function's, has returned.
    Returned,
    /// The script has reached the end of a body.
    Finished,
    OutOfFuel,
    Slept(Option<i32>),
    Failed(Fault),
}

impl<H> State<H> {
    #[inline(always)]
    pub(super) fn run(&mut self, allows_native: bool) -> End {
        match drive(self, 0, allows_native) {
            Ok(()) => End::Returned,
            Err(Stop::OutOfFuel) => End::OutOfFuel,
            Err(Stop::Sleep(time)) => End::Slept(time),
            Err(stop) => self.run_on(stop, allows_native),
        }
    }

    #[inline(never)]
    pub(super) fn run_on(&mut self, mut stop: Stop, allows_native: bool) -> End {
        loop {
            let (failure, position) = match stop {
                Stop::Finish => return End::Finished,
                Stop::OutOfFuel => return End::OutOfFuel,
                Stop::Sleep(time) => return End::Slept(time),
                Stop::Fault(failure, position) => (failure, position),
            };
            let fault = self.fault_at(failure, position);
            if let Some(end) = self.recover(fault, position) {
                return end;
            }
            let Err(next) = drive(self, 0, allows_native) else { return End::Returned };
            stop = next;
        }
    }

    /// Tells the error policy of a fault, and gives its choice.
    pub(super) fn ask_policy(&mut self, fault: &Fault) -> Option<Recovery> {
        let policy = self.on_fault.as_mut()?;
        Some(in_host_float_mode(|| policy(&mut self.data, fault)))
    }

    #[cold]
    fn recover(&mut self, fault: Fault, position: u32) -> Option<End> {
        let choice = self.ask_policy(&fault);
        let recovered = match (choice, fault.kind()) {
            (_, FaultKind::Memory | FaultKind::Budget) => Err(fault.kind()),
            (Some(Recovery::Return), _) => self.return_by_default(),
            (Some(Recovery::Continue), kind) => self.step_over(kind, position).map(|()| None),
            (_, kind) => Err(kind),
        };
        recovered.unwrap_or(Some(End::Failed(fault)))
    }

    fn return_by_default(&mut self) -> Result<Option<End>, FaultKind> {
        let frame = self.core.top();
        let body = &self.program.bodies[frame.function as usize];
        if !body.is_function() {
            self.core.top_mut().position = body.end;
            return Ok(Some(End::Finished));
        }
        self.leave_at(frame.base, body.has_result().then(Slot::default))?;
        self.core.pop();
        Ok((self.core.depth() == 0).then_some(End::Returned))
    }

    fn step_over(&mut self, kind: FaultKind, position: u32) -> Result<(), FaultKind> {
        if matches!(kind, FaultKind::Slot | FaultKind::Fetch) {
            return Err(kind);
        }
        // A host call has its effect on the stack even when it fails.
        if self.core.top().position != position {
            return Ok(());
        }
        let op = self.program.ops[position as usize];
        let (pops, has_result) = match op {
            Op::Div | Op::Rem | Op::Concat => (2, true),
            Op::IntToText => (1, true),
            Op::BadPush(_) => (0, true),
            Op::Call(function) => {
                let callee = &self.program.bodies[function as usize];
                (callee.inputs(), callee.has_result())
            }
            _ => (0, false),
        };
        let height = self.core.height();
        self.leave_at(height.wrapping_sub(pops), has_result.then(Slot::default))?;
        self.core.top_mut().position += op.size();
        Ok(())
    }

    /// Cuts the stack down to `base`, and pushes the result if there is one.
    pub(super) fn leave_at(&mut self, base: u32, result: Option<Slot>) -> Result<(), FaultKind> {
        if let Some(result) = result {
            *self.slot(base)? = result;
        }
        self.core.set_height(base.wrapping_add(result.is_some().into()));
        Ok(())
    }
}
