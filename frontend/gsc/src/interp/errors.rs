//! Reports errors, and counts work against the budget.
//!
//! An error does not stop its instruction. Where the error policy or the budget ends frames, they are
//! marked as an endon marks them, and go once the instruction and those that it feeds have finished.

use scriptlift_runtime::{HostError, Limit, Recovery};

use super::Exec;
use crate::cause::{Cause, Described};
use crate::program::trace;
use crate::slot::Slot;
use crate::world::{Fatal, World};
use crate::{Fault, FaultKind, work};

impl Exec<'_> {
    /// Describes a value for an error message.
    pub(crate) fn describe(&self, value: Slot) -> Described {
        Described::new(&self.world().heap, value)
    }

    /// Returns the value of `outcome`, or reports its error and returns `None`. `cause` explains the error.
    #[inline(always)]
    pub(super) fn check<T>(
        &mut self,
        outcome: Result<T, FaultKind>,
        cause: impl FnOnce(&Self) -> Cause,
    ) -> Option<T> {
        match outcome {
            Ok(value) => Some(value),
            Err(kind) => {
                self.error(kind, cause);
                None
            }
        }
    }

    /// Reports an error of the running thread. `cause` is called only if the host listens for errors.
    #[inline(always)]
    pub(crate) fn error(&mut self, kind: FaultKind, cause: impl FnOnce(&Self) -> Cause) {
        self.error_from_host(kind, None, cause);
    }

    /// Reports an error of the running thread, with the host's own error if there is one.
    #[cold]
    #[inline(never)]
    pub(crate) fn error_from_host(
        &mut self,
        kind: FaultKind,
        host_error: Option<HostError>,
        cause: impl FnOnce(&Self) -> Cause,
    ) {
        let cause = self.hooks.listens().then(|| cause(self));
        self.report(kind, host_error, cause);
    }

    /// Counts an error and charges for it. With a `cause`, it also tells the host and applies the error policy.
    fn report(&mut self, kind: FaultKind, host_error: Option<HostError>, cause: Option<Cause>) {
        self.execution.top_mut().position = self.position;
        self.world_mut().count_error();
        if let Some(cause) = cause {
            let fault = self.fault(kind, host_error, cause);
            let recorder = &self.execution.registers.recorder;
            self.hooks.error(recorder, &fault);
            match self.hooks.recovery(recorder, fault) {
                Recovery::Continue => {}
                Recovery::Return => self.mark_frames(self.execution.depth() - 1),
                _ => self.mark_frames(0),
            }
        }
        self.charge(work::of_error(self.execution.frames().len()));
    }

    /// Creates a fault with the running thread's stack trace.
    fn fault(&self, kind: FaultKind, host_error: Option<HostError>, cause: Cause) -> Fault {
        Fault::new(kind, trace(self.program, self.execution.frames()), host_error).explained(cause)
    }

    /// Ends all of the running thread's frames but the first `frames_to_keep`, once its instruction has finished.
    fn mark_frames(&mut self, frames_to_keep: u32) {
        let World { threads, heap, .. } = self.world_mut();
        threads.end_frames(heap, threads.running, frames_to_keep);
        self.slow_path_fuel = super::WHILE_MARKED;
    }

    /// Counts [work](crate::work) against the budget. Returns whether it is within the budget. If it is
    /// not, the thread is killed once its instruction has finished.
    #[inline(always)]
    pub(crate) fn charge(&mut self, work: usize) -> bool {
        let is_within_budget = self.execution.charge(work);
        if !is_within_budget {
            self.kill_for_work();
        }
        is_within_budget
    }

    /// Reports that errors and slow operations (the [work](crate::work)) have used up the budget, and makes all the
    /// running thread's frames end once its instruction has finished.
    #[cold]
    #[inline(never)]
    pub(crate) fn kill_for_work(&mut self) {
        // One instruction can be charged several times.
        if !self.world().is_exhausted {
            self.execution.top_mut().position = self.position;
            self.report_fatal(Fatal::Work);
        }
        self.mark_frames(0);
    }

    /// Reports an error that kills the running thread. The top frame's position must be up to date.
    #[cold]
    pub(crate) fn report_fatal(&mut self, fatal: Fatal) {
        let reached = |limit: Limit| limit.reached(self.limits);
        let (kind, cause) = match fatal {
            Fatal::LoopGuard => {
                let jumps = self.world().loop_guard;
                let counts_errors = self.world().guard_counts_errors();
                (FaultKind::Loop, Cause::LoopGuard { jumps, counts_errors })
            }
            Fatal::MissingOperand => (FaultKind::Stack, Cause::MissingOperand),
            Fatal::MissingMarker => (FaultKind::Stack, Cause::MissingMarker),
            Fatal::FullStack => (FaultKind::Stack, Cause::Limit(reached(Limit::StackSlots))),
            Fatal::Instructions => (FaultKind::Budget, Cause::Limit(reached(Limit::Budget))),
            Fatal::Work => (FaultKind::Budget, Cause::Work(reached(Limit::Budget))),
            Fatal::Memory => (FaultKind::Memory, Cause::Limit(reached(Limit::HeapBytes))),
            Fatal::Flaw(flaw) => (FaultKind::Instruction, Cause::Flaw(flaw)),
        };
        let fault = self.fault(kind, None, cause);
        let world = self.world_mut();
        world.errors += 1;
        if kind == FaultKind::Loop {
            world.jumps_left = world.loop_guard;
        }
        world.is_exhausted |= matches!(kind, FaultKind::Budget | FaultKind::Memory);
        self.hooks.fatal(&self.execution.registers.recorder, fault);
    }
}
