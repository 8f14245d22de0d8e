//! Runs a script past the faults that the host chooses to survive.
//!
//! A recovery leaves the stack with the height and the types that the instruction or the function
//! would have. So regular code stays regular, and native code can go on.

use scriptlift_runtime::{Limit, Recover, Recovered, Recovery};

use super::{State, Stop};
use crate::guesses::result_type;
use crate::program::Op;
use crate::slot::{Output, Slot, Type};
use crate::{Fault, FaultKind};

impl<H> Recover for State<H> {
    type FaultKind = FaultKind;

    /// Once the work is past its limit, that is the fault, so that a script which goes on after faults comes
    /// to an end.
    fn fault_of(&mut self, stop: Stop) -> Result<Fault, Stop> {
        let mut failure = self.host.take_failure().ok_or(stop)?;
        if self.core.work().is_exhausted() && failure.kind() != FaultKind::Memory {
            failure = FaultKind::Limit.into();
            self.run.cause = Some(self.reached(Limit::Work));
        }
        let fault = failure.traced(self.stack_trace(self.scripts.selected_place()));
        Ok(match self.explain(fault.kind()) {
            Some(explanation) => fault.explained(explanation),
            None => fault,
        })
    }

    fn choose_recovery(&mut self, fault: &mut Fault) -> Recovery {
        let is_fatal = self.core.work().is_exhausted() || fault.kind() == FaultKind::Memory;
        self.core.work().charge_fault(fault.trace());
        let choice = self.recorder.ask(&mut self.on_fault, &mut self.data, fault);
        if is_fatal { Recovery::Fail } else { choice }
    }

    /// Returns from the top frame, and from any task that it has entered.
    fn force_return(&mut self) -> Recovered<Stop> {
        while self.script().task().depth == self.core.depth() {
            self.drop_task();
        }
        let height = self.core.pop().base.min(self.core.height());
        self.core.set_height(height);
        Recovered::Resume
    }

    fn step_over(&mut self, fault: &Fault) -> Recovered<Stop> {
        match fault.kind() {
            FaultKind::Slot | FaultKind::Frame | FaultKind::Fetch => Recovered::Fail,
            kind => Recovered::resume_if(self.skip(kind).is_ok()),
        }
    }
}

impl<H> State<H> {
    /// Skips an instruction. What it would have pushed is a new slot, and nothing is stored.
    fn skip(&mut self, kind: FaultKind) -> Result<(), FaultKind> {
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
