//! Makes faults, and runs a script past those that the host chooses to survive.

use scriptlift_runtime::{Recovery, drive, in_host_float_mode};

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

    /// Goes on from a fault, until the depth falls to `floor`.
    #[cold]
    pub(super) fn run_on(&mut self, mut failure: Failure, floor: u32) -> Result<(), Fault> {
        loop {
            self.recover(failure)?;
            match self.resume(floor) {
                Ok(()) => return Ok(()),
                Err(next) => failure = next,
            }
        }
    }

    fn resume(&mut self, floor: u32) -> Result<(), Failure> {
        if let Some(depth) = self.first_underflowed_call() {
            drive(self, depth, false)?;
        }
        if self.core.depth() > floor { drive(self, floor, true) } else { Ok(()) }
    }

    /// Asks the error policy, and does what it says.
    fn recover(&mut self, failure: Failure) -> Result<(), Fault> {
        let fault = self.fault(failure, true);
        // Going on without a waiting object's member would read it as 0, or lose a write.
        let is_fatal =
            matches!(fault.kind(), FaultKind::Budget | FaultKind::Memory | FaultKind::Waiting);
        let Some(policy) = self.on_fault.as_mut().filter(|_| !is_fatal) else { return Err(fault) };
        if !self.core.is_work_within_budget() {
            return Err(self.fault(Cause::Work.into(), true));
        }
        let has_recovered = match in_host_float_mode(|| policy(&mut self.data, &fault)) {
            Recovery::Return => self.force_return().is_ok(),
            Recovery::Continue => self.step_over(),
            _ => false,
        };
        if has_recovered { Ok(()) } else { Err(fault) }
    }

    /// Goes on after the faulting instruction, and returns whether that is possible. What the
    /// instruction had not yet popped stays, as it does in ZenKit.
    fn step_over(&mut self) -> bool {
        let frame = self.core.top_mut();
        match self.program.ops.get(frame.position as usize) {
            None | Some(Op::OffEnd) => false,
            Some(Op::Return) => self.force_return().is_ok(),
            Some(op) => {
                frame.position += op.size();
                if op.operands().is_some() {
                    // After an overflow there is no room, and the script goes on without the entry.
                    let _ = self.push(Entry::value(Type::Int, 0));
                }
                true
            }
        }
    }
}
