//! Recovers from the faults after which the host's error policy lets a script go on.
//!
//! A recovery leaves the stack as the instruction or the function would have, with both fields of
//! any result at their defaults. So regular code stays regular, and native code can go on.

use scriptlift_runtime::{Recover, Recovered, Recovery};

use super::{State, Stop};
use crate::ops::Slot;
use crate::program::Op;
use crate::{Fault, FaultKind};

impl<H> Recover for State<H> {
    type FaultKind = FaultKind;

    fn fault_of(&mut self, stop: Stop) -> Result<Fault, Stop> {
        let (failure, position) = self.host.take_failure().ok_or(stop)?;
        Ok(self.fault_at(failure, position))
    }

    fn choose_recovery(&mut self, fault: &mut Fault) -> Recovery {
        let choice = self.recorder.ask(&mut self.on_fault, &mut self.data, fault);
        let is_fatal = matches!(fault.kind(), FaultKind::Memory | FaultKind::Budget);
        if is_fatal { Recovery::Fail } else { choice }
    }

    fn force_return(&mut self) -> Recovered<Stop> {
        let frame = self.core.top();
        let body = &self.program.bodies[frame.function as usize];
        if !body.is_function() {
            self.core.top_mut().position = body.end;
            return Recovered::Stop(Stop::Finish);
        }
        if self.truncate_and_push(frame.base, body.has_result().then(Slot::default)).is_err() {
            return Recovered::Fail;
        }
        self.core.pop();
        Recovered::Resume
    }

    fn step_over(&mut self, fault: &Fault) -> Recovered<Stop> {
        if matches!(fault.kind(), FaultKind::Slot | FaultKind::Fetch) {
            return Recovered::Fail;
        }
        // A host call has its effect on the stack even when it fails.
        let position = self.core.top().position;
        if fault.position() != Some(position) {
            return Recovered::Resume;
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
        if self
            .truncate_and_push(height.wrapping_sub(pops), has_result.then(Slot::default))
            .is_err()
        {
            return Recovered::Fail;
        }
        self.core.top_mut().position += op.size();
        Recovered::Resume
    }
}

impl<H> State<H> {
    /// Sets the stack's height to `base`, and pushes the result if there is one.
    pub(super) fn truncate_and_push(
        &mut self,
        base: u32,
        result: Option<Slot>,
    ) -> Result<(), FaultKind> {
        if let Some(result) = result {
            *self.slot(base)? = result;
        }
        self.core.set_height(base.wrapping_add(result.is_some().into()));
        Ok(())
    }
}
