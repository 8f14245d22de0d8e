//! Runs a script past the faults that the host chooses to survive.

use scriptlift_runtime::{Recovery, drive};

use super::State;
use crate::entry::Entry;
use crate::fault::Failure;
use crate::program::Op;
use crate::{Fault, FaultKind, Type};

impl<H> State<H> {
    /// Goes on from a fault, until the depth falls to `floor`.
    #[cold]
    pub(super) fn run_on(&mut self, mut failure: Failure, floor: u32) -> Result<(), Fault> {
        loop {
            let fault = failure.traced(self.stack_trace(true));
            self.recover(&fault).ok_or(fault)?;
            match (self.core.thread.context.depth > floor).then(|| drive(self, floor, true)) {
                Some(Err(next)) => failure = next,
                _ => return Ok(()),
            }
        }
    }

    fn recover(&mut self, fault: &Fault) -> Option<()> {
        if matches!(fault.kind(), FaultKind::Budget | FaultKind::Memory) {
            return None;
        }
        match self.on_fault.as_mut()?(&mut self.data, fault) {
            Recovery::Return => self.return_now().ok(),
            Recovery::Continue => self.step_over(),
            _ => None,
        }
    }

    /// What the instruction had not yet popped stays, as it does in ZenKit.
    fn step_over(&mut self) -> Option<()> {
        let frame = self.core.thread.top_mut();
        let op = self.program.ops.get(frame.position as usize).filter(|&&op| op != Op::OffEnd)?;
        frame.position += op.size();
        if op.operands().is_some() {
            // After an overflow there is no room, and the script goes on without the entry.
            let _ = self.push(Entry::value(Type::Int, 0));
        }
        Some(())
    }
}
