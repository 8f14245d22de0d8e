//! Runs a script past the faults that the host chooses to survive.
//!
//! A recovery leaves the stack with the height and the types that the instruction or the function
//! would have. So regular code stays regular, and native code can go on.

use scriptlift_runtime::{Limit, Recovery, in_host_float_mode};

use super::{InstanceState, State};
use crate::fault::Failure;
use crate::guesses::result_type;
use crate::program::Op;
use crate::slot::{Output, Slot, Type};
use crate::{Fault, FaultKind};

impl<H> State<H> {
    /// Deals with a fault of the instruction that the top frame is at.
    #[cold]
    pub(super) fn recover(&mut self, failure: Failure) -> Result<(), Fault> {
        let is_out_of_work = self.core.work().is_exhausted();
        let fault = self.fault_of(failure);
        let choice = self
            .on_fault
            .as_mut()
            .map(|on_fault| in_host_float_mode(|| on_fault(&mut self.data, &fault)));
        let recovered = match (choice, fault.kind()) {
            (_, kind) if is_out_of_work || kind == FaultKind::Memory => Err(kind),
            (Some(Recovery::Return), _) => {
                self.abandon_frame();
                Ok(())
            }
            (_, kind @ (FaultKind::Slot | FaultKind::Frame | FaultKind::Fetch)) => Err(kind),
            (Some(Recovery::Continue), kind) => self.step_over(kind),
            (_, kind) => Err(kind),
        };
        recovered.map_err(|_| {
            self.script_mut().state = InstanceState::Faulted;
            fault
        })
    }

    /// The fault of the instruction that the top frame is at. Once the work is past its limit, that is the
    /// fault, so that a script which goes on after faults comes to an end.
    fn fault_of(&mut self, mut failure: Failure) -> Fault {
        if self.core.work().is_exhausted() && failure.kind() != FaultKind::Memory {
            failure = FaultKind::Limit.into();
            self.run.cause = Some(self.reached(Limit::Work));
        }
        let fault = failure.traced(self.stack_trace(self.run.script));
        self.core.work().charge_fault(fault.trace());
        match self.explain(fault.kind()) {
            Some(explanation) => fault.explained(explanation),
            None => fault,
        }
    }

    /// Returns from the top frame, and from any task that it has entered.
    fn abandon_frame(&mut self) {
        while self.script().task().depth == self.core.depth() {
            self.drop_task();
        }
        let base = self.core.pop().base;
        let height = base.min(self.core.height());
        self.core.set_height(height);
    }

    /// Skips an instruction. What it would have pushed is a new slot, and nothing is stored.
    fn step_over(&mut self, kind: FaultKind) -> Result<(), FaultKind> {
        let (output, ty) = match self.op() {
            Op::Move { .. } | Op::Set { .. } | Op::SetNull(_) | Op::Native(_) | Op::Call { .. } => {
                return self.move_on(0);
            }
            Op::SetComponent { pops, .. } | Op::SetGlobal { pops, .. } => {
                return self.move_on(pops.into());
            }
            Op::JumpIf { pops, .. } => return self.move_on(pops.into()),
            Op::PushComponent { .. } => (Output { to: None, pops: 0 }, Type::Float),
            Op::HasMethod { output, .. } => (output, Type::Bool),
            Op::Operate { operator, operands, output } => {
                let [a, b] = operands.map(|at| self.stack().get(at).map(|slot| slot.ty));
                (output, result_type(operator, a?, b?))
            }
            _ => return Err(kind),
        };
        self.check_output(output)?;
        self.deliver(output.to.is_none().then(|| Slot::new(ty)), output)?;
        self.move_on(0)
    }

    fn move_on(&mut self, pops: u32) -> Result<(), FaultKind> {
        let height = self.stack().lowered(pops)?;
        self.core.set_height(height);
        self.core.top_mut().position += 1;
        Ok(())
    }
}
