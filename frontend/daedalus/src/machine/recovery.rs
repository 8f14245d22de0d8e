//! Makes faults, and runs a script past those that the host chooses to survive.

use scriptlift_common::recording::Recorded;
use scriptlift_runtime::{Recover, Recovered, Recovery, drive};

use super::State;
use super::raw::Site;
use super::record::Callback;
use crate::entry::Entry;
use crate::explanation::{Cause, Explanation};
use crate::fault::Failure;
use crate::program::{BARE, Op};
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
        if is_fatal || (!self.on_fault.is_set() && self.raw.on_fault.is_none()) {
            return Recovery::Fail;
        }
        if !self.core.is_work_within_budget() {
            *fault = self.fault(Cause::Work.into(), true);
            return Recovery::Fail;
        }
        self.raw.after_fault = None;
        let Some(policy) = self.raw.on_fault.clone() else {
            return self.memory.recorder.ask(&mut self.on_fault, &mut self.data, fault);
        };
        let position = self.core.top().position;
        let size = self.program.ops.get(position as usize).map_or(BARE, |op| op.size());
        let site = Site { position, size, pops: 0, pushes: 0 };
        let (recovery, ended) = self.lend_raw(site, |call| {
            call.state().record_host_call(Callback::NakedPolicy, &*fault);
            let recovery = policy(call, fault);
            call.state().record_host_answer(recovery);
            recovery
        });
        self.raw.after_fault = Some(ended.resume_at);
        recovery
    }

    fn force_return(&mut self) -> Recovered<Failure> {
        Recovered::resume_if(self.return_even_after_underflow().is_ok())
    }

    /// What the instruction had not yet popped stays, as it does in ZenKit.
    fn step_over(&mut self, _: &Fault) -> Recovered<Failure> {
        let (chosen, frame) = (self.raw.after_fault.take(), self.core.top_mut());
        let op = self.program.ops.get(frame.position as usize).copied().unwrap_or(Op::OffEnd);
        let next = frame.position + op.size();
        match (op, chosen) {
            (_, Some(chosen)) if chosen != next => frame.position = chosen,
            (Op::OffEnd, _) => return Recovered::Fail,
            (Op::Return, _) => return self.force_return(),
            // A naked policy pushes any result itself.
            (_, Some(_)) => frame.position = next,
            (_, None) => {
                frame.position = next;
                if op.operands().is_some() {
                    // After an overflow there is no room, and the script goes on without the entry.
                    let _ = self.push(Entry::value(Type::Int, 0));
                }
            }
        }
        Recovered::Resume
    }

    fn resume(&mut self, floor: u32, native_allowed: bool) -> Result<(), Failure> {
        if let Some(depth) = self.first_underflowed_call() {
            drive(self, depth, false)?;
        }
        if self.core.depth() > floor { drive(self, floor, native_allowed) } else { Ok(()) }
    }
}
