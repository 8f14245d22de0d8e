//! The helpers: the Rust functions that native code calls. A helper that returns `None` or an error makes native code
//! take a side exit.

use scriptlift_runtime::abi::ExitReason;

use super::State;
use crate::action::Action;

scriptlift_runtime::helpers! {
    State<H>;
    call Order order(action: u32) else report_if_done;
    call Ask ask(action: u32) else report_if_done;
    step Perform perform(action: u32);
    step Report report(action: u32);
}

impl<H> State<H> {
    /// Performs an order, for native code that reports no actions.
    #[inline(always)]
    fn order(&mut self, action: u32) -> Option<u32> {
        Some(self.call_host(Action::numbered(action as u8)).ok()? as u32)
    }

    /// Performs a predicate and sets the flag, for native code that reports no actions.
    #[inline(always)]
    fn ask(&mut self, action: u32) -> Option<u32> {
        let answer = self.order(action)?;
        self.core.registers.flag = answer as i32;
        Some(answer)
    }

    /// Reports an action after which native code must exit, unless the action has failed. The host may have begun to
    /// observe actions during it.
    #[cold]
    fn report_if_done(&mut self, action: u32, answer: Option<u32>) -> ExitReason {
        if answer.is_some() {
            self.report_action(Action::numbered(action as u8));
        }
        ExitReason::Host
    }

    #[inline(always)]
    fn perform(&mut self, action: u32) -> Result<(), ExitReason> {
        self.perform_action(Action::numbered(action as u8)).map_err(|_| ExitReason::Host)
    }

    fn report(&mut self, action: u32) -> Result<(), ExitReason> {
        self.report_action(Action::numbered(action as u8));
        Ok(())
    }
}
