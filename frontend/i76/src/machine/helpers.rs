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
    /// Calls the host function for the action with this number, without reporting the action to an observer. Returns
    /// its result, or `None` if it has failed. Native code calls this for an *order*, which is an action whose result
    /// is not used.
    #[inline(always)]
    fn order(&mut self, action: u32) -> Option<u32> {
        Some(self.call_host(Action::numbered(action as u8)).ok()? as u32)
    }

    /// Calls the host function for the predicate with this action number, and stores its result in the condition flag,
    /// without reporting the action to an observer. Returns the result, or `None` if it has failed.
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

    /// Performs the action with this number for native code, and reports it if the host observes actions. If it faults,
    /// the error makes native code exit.
    #[inline(always)]
    fn perform(&mut self, action: u32) -> Result<(), ExitReason> {
        self.perform_action(Action::numbered(action as u8)).map_err(|_| ExitReason::Host)
    }

    /// Tells the host of an action that native code has computed inline, given its number. It never fails.
    fn report(&mut self, action: u32) -> Result<(), ExitReason> {
        self.report_action(Action::numbered(action as u8));
        Ok(())
    }
}
