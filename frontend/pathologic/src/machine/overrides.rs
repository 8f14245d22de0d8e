//! Runs a host function in place of a script's.

use scriptlift_runtime::{Binding, HostError};

use super::{Callee, Routine, State, Stop};
use crate::{Call, FaultKind, Progress};

impl<H> State<H> {
    /// The routine comes with its number of operands.
    pub(crate) fn set_override(
        &mut self,
        function: u32,
        routine: Option<(u32, Binding<Routine<H>>)>,
    ) {
        self.core.set_overridden(function, routine.is_some());
        match routine {
            Some(routine) => self.overrides.insert(function, routine),
            None => self.overrides.remove(&function),
        };
    }

    /// Ends the call whose frame has just been made. The operands are the caller's topmost slots.
    pub(super) fn call_override(&mut self) -> Result<(), Stop> {
        let (count, routine) = &self.overrides[&self.core.pop().function];
        #[expect(unsafe_code, reason = "lends a host function")]
        // SAFETY: the loan ends in this function, which has the machine to itself.
        let routine = unsafe { routine.lend() }.expect("it is overridden");
        let height = self.core.height();
        self.core.top_mut().position -= 1;
        self.charge(*count as usize)?;
        self.operands.clear();
        self.operands.extend(height.checked_sub(*count).ok_or(FaultKind::Slot)?..height);
        self.run.callee = Callee::Other;
        match routine(Call::of(self)).ok_or_else(|| self.take_misuse())? {
            Progress::Wait(_) => {
                return Err(Stop::Fault(HostError::new("an override cannot wait").into()));
            }
            Progress::Done => self.core.top_mut().position += 1,
        }
        Ok(())
    }
}
