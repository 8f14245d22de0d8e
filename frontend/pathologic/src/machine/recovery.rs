//! Recovers from the faults after which the host's error policy lets a script go on.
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

    /// Builds the fault from the host table's failure, or returns `stop` if there is none. Once the run exceeds the
    /// limit on work, which counts slow operations such as faults, that becomes the fault, so that a script which
    /// continues after faults still ends.
    fn fault_of(&mut self, stop: Stop) -> Result<Fault, Stop> {
        let mut failure = self.host.take_failure().ok_or(stop)?;
        if self.core.work().is_exhausted() && failure.kind() != FaultKind::Memory {
            failure = FaultKind::Limit.into();
            self.run.cause = Some(self.reached(Limit::Work));
        }
        let fault = failure.traced(self.stack_trace(self.instances.selected_index()));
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
        while self.current().task().depth == self.core.depth() {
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
    /// Skips the instruction that has faulted with `kind`. A slot that it would have pushed gets its type's default,
    /// and nothing is stored. Fails if the instruction cannot be skipped.
    fn skip(&mut self, kind: FaultKind) -> Result<(), FaultKind> {
        let (output, ty) = match self.op() {
            Op::Move { .. } | Op::Set { .. } | Op::SetNull(_) | Op::Native(_) | Op::Call { .. } => {
                return self.advance(0);
            }
            Op::SetComponent { pops, .. } | Op::SetGlobal { pops, .. } => {
                return self.advance(pops.into());
            }
            Op::JumpIf { pops, .. } => return self.advance(pops.into()),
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
        self.advance(0)
    }

    /// Pops `pops` slots, and advances the top frame to the next instruction.
    fn advance(&mut self, pops: u32) -> Result<(), FaultKind> {
        let height = self.stack().lowered(pops)?;
        self.core.set_height(height);
        self.core.top_mut().position += 1;
        Ok(())
    }
}
