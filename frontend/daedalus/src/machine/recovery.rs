//! Creates faults, and recovers from those that the host's error policy chooses to survive.

use scriptlift_common::recording::Recorded;
use scriptlift_runtime::{Recover, Recovered, Recovery, drive};

use super::State;
use super::raw::CallbackSite;
use super::record::Callback;
use crate::explanation::{Cause, Explanation};
use crate::fault::Failure;
use crate::program::{BARE, Op};
use crate::stack_entry::StackEntry;
use crate::{Fault, FaultKind, Type};

impl<H> State<H> {
    /// Creates the fault for a failure. The failure is of the top frame's instruction if `is_at_instruction`, and
    /// otherwise of the host's own call.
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
        // Continuing without a waiting object's member would read it as 0, or lose a write.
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
        let site = CallbackSite { position, size, pops: 0, pushes: 0 };
        let (recovery, ended) = self.run_raw_callback(site, |call| {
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

    /// Moves the top frame past the instruction that has faulted. Operands that the instruction had not yet popped stay
    /// on the stack, as they do in ZenKit.
    fn step_over(&mut self, _: &Fault) -> Recovered<Failure> {
        let chosen = self.raw.after_fault.take();
        let frame = self.core.top_mut();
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
                    // After an overflow there is no room, and the script continues without the stack entry.
                    let _ = self.push(StackEntry::value(Type::Int, 0));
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
