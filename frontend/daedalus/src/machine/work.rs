//! Charges the operations that take much longer than an instruction to the budget of a run.
//!
//! The amounts are in the units of [`ExecutionState::charge`](scriptlift_runtime::ExecutionState::charge). Native code
//! leaves all these operations to the machine, so every engine is charged alike. A collection is paid
//! for by the strings whose making has led to it.

use super::State;
use crate::explanation::Cause;

/// The work for a write to a constant, a logged use of null, or a call that the interpreter leaves to the machine.
pub(super) const STEP: usize = 24;
/// The work for a call of an external or an override.
pub(super) const HOST_CALL: usize = 40;
/// The work for a call of an accessor, a member's callback, a trap or a naked override.
pub(super) const CALLBACK: usize = 64;
/// The work for a call of a script from a host function, apart from that for the outer run's stack entries and frames.
pub(super) const NESTED_RUN: usize = 64;
/// The work for saving one cell of a local and restoring it.
pub(super) const SAVED_LOCAL: usize = 8;
/// The work for creating an object, or for visiting one in a collection, apart from that for its members.
pub(super) const OBJECT: usize = 16;

impl<H> State<H> {
    /// Charges `work` units, the cost of a slow operation that is about to be done, to the run's budget. Fails if the
    /// run cannot afford them.
    #[inline]
    pub(super) fn charge(&self, work: usize) -> Result<(), Cause> {
        // Between runs, the host's raw access has no budget.
        if self.core.work().charge(work) || !self.core.is_running() {
            Ok(())
        } else {
            Err(Cause::Work)
        }
    }

    /// Charges `work` units, the cost of a slow operation that cannot be refused, to the run's budget. A run that is
    /// past its budget stops at its next charge.
    #[inline]
    pub(super) fn charge_afterwards(&self, work: usize) {
        self.core.work().charge(work);
    }

    /// Charges for copying a string of this many bytes to or from the host. The charge cannot be refused.
    #[inline]
    pub(crate) fn charge_string(&self, bytes: usize) {
        self.core.work().charge_string(bytes);
    }
}
