//! Makes faults, and runs a script past those that the host chooses to survive.

use scriptlift_runtime::{Recover, Recovered, Recovery, drive};

use super::State;
use crate::entry::Entry;
use crate::explanation::{Cause, Explanation};
use crate::fault::Failure;
use crate::program::Op;
use crate::{Fault, FaultKind, Type};

impl<H> State<H> {
    /// Makes the fault for a failure of the top frame's instruction if it `is_at_instruction`, and
    /// otherwise for a failure of the host's own call.
    #[cold]
    pub(super) fn fault(&self, failure: Failure, is_at_instruction: bool) -> Fault {
        let Failure { cause, host_error } = failure;
        let trace = self.stack_trace(is_at_instruction);
        self.core.work().charge_fault(&trace);
        Fault::new(cause.kind(), trace, host_error).explained(Explanation {
            cause,
            address: is_at_instruction.then(|| self.core.top().position),
            program: self.program.clone(),
            limits: *self.core.limits(),
        })
    }
}

impl<H> Recover for State<H> {
    type FaultKind = FaultKind;

    fn fault_of(&mut self, failure: Failure) -> Result<Fault, Failure> {
        Ok(self.fault(failure, true))
    }

    fn choose_recovery(&mut self, fault: &mut Fault) -> Recovery {
        // Going on without a waiting object's member would read it as 0, or lose a write.
        let is_fatal =
            matches!(fault.kind(), FaultKind::Budget | FaultKind::Memory | FaultKind::Waiting);
        if is_fatal || !self.on_fault.is_set() {
            return Recovery::Fail;
        }
        if !self.core.is_work_within_budget() {
            *fault = self.fault(Cause::Work.into(), true);
            return Recovery::Fail;
        }
        self.on_fault.ask(&mut self.data, fault)
    }

    fn force_return(&mut self) -> Recovered<Failure> {
        Recovered::resume_if(self.return_even_after_underflow().is_ok())
    }

    /// What the instruction had not yet popped stays, as it does in ZenKit.
    fn step_over(&mut self, _: &Fault) -> Recovered<Failure> {
        let frame = self.core.top_mut();
        match self.program.ops.get(frame.position as usize) {
            None | Some(Op::OffEnd) => Recovered::Fail,
            Some(Op::Return) => self.force_return(),
            Some(op) => {
                frame.position += op.size();
                if op.operands().is_some() {
                    // After an overflow there is no room, and the script goes on without the entry.
                    let _ = self.push(Entry::value(Type::Int, 0));
                }
                Recovered::Resume
            }
        }
    }

    fn resume(&mut self, floor: u32, _: bool) -> Result<(), Failure> {
        if let Some(depth) = self.first_underflowed_call() {
            drive(self, depth, false)?;
        }
        if self.core.depth() > floor { drive(self, floor, true) } else { Ok(()) }
    }
}
