//! Runs a host function in place of a script's.

use std::sync::Arc;

use scriptlift_runtime::HostError;

use super::{Callee, Routine, State, Stop};
use crate::slot::At;
use crate::{Call, Progress};

impl<H> State<H> {
    pub(crate) fn set_override(&mut self, function: u32, routine: Option<Routine<H>>) {
        self.overridden[function as usize] = routine.is_some();
        self.core.set_overridden(function, routine.is_some());
        match routine {
            Some(routine) => self.overrides.insert(function, Arc::new(routine)),
            None => self.overrides.remove(&function),
        };
    }

    /// Ends the call whose frame has just been made. The operands are the caller's topmost slots.
    pub(super) fn call_override(&mut self) -> Result<(), Stop> {
        let routine = self.overrides[&self.core.thread.pop().function].clone();
        self.core.thread.top_mut().position -= 1;
        let operands = routine.parameters.len() as u32;
        if operands > 0 {
            self.locate(At(-(operands as i32)))?;
        }

        self.run.callee = Callee::Override(operands);
        for (index, wanted) in routine.parameters.iter().enumerate() {
            wanted.check(self.operand(index))?;
        }
        let progress = (routine.function)(Call::of(self));
        match self.run.misuse.take().map_or(progress, Err).map_err(Stop::Fault)? {
            Progress::Wait(_) => {
                return Err(Stop::Fault(HostError::new("an override cannot wait").into()));
            }
            Progress::Done => self.core.thread.top_mut().position += 1,
        }
        Ok(())
    }
}
