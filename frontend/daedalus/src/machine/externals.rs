//! Calls from scripts to the host.

use scriptlift_runtime::{Assumption, Binding};

use super::{HostFn, State, work};
use crate::entry::Entry;
use crate::fault::Failure;
use crate::program::WITH_WORD;
use crate::{Call, FaultKind};

impl<H> State<H> {
    /// Binds an external, or sets or removes a function's override.
    pub(crate) fn bind(&mut self, routine: u32, function: Option<Box<HostFn<H>>>) {
        let is_bound = function.is_some();
        self.bindings[routine as usize] = function.map(Binding::new).unwrap_or_default();
        self.bound[routine as usize] = is_bound.into();
        self.raw.naked.remove(&routine);
        if routine < self.program.bodies {
            self.review(routine);
        }
        self.core.invalidate_native_frames();
    }

    /// Tells both engines whether a body's calls are the machine's business.
    pub(super) fn review(&mut self, body: u32) {
        let is_special = self.bound[body as usize] != 0
            || self.raw.naked.contains_key(&body)
            || self.raw.locals.contains_key(&body);
        self.core.set_overridden(body, is_special);
    }

    pub(crate) fn bind_default(&mut self, function: Box<HostFn<H>>) {
        self.default = Binding::new(function);
        self.bound[self.program.bodies as usize..].fill(1);
        self.raw.naked.keys().for_each(|&routine| self.bound[routine as usize] = 0);
        self.core.invalidate_native_frames();
    }

    /// An external is unbound again only by being made naked, so one look before the first run is enough.
    #[cold]
    pub(super) fn note_unbound_externals(&mut self) {
        self.has_run = true;
        for routine in self.program.bodies..self.bound.len() as u32 {
            if self.bound[routine as usize] == 0 {
                self.core.invalidate(Assumption::Bound(routine));
            }
        }
    }

    /// Goes on with a call whose frame has just been made: that of a special body, or one that starts
    /// below its caller's base. The machine searches the frames for both.
    pub(super) fn begin_special_call(&mut self) -> Result<(), Failure> {
        let function = self.core.top().function;
        if self.bound[function as usize] == 0 && !self.raw.naked.contains_key(&function) {
            self.save_locals();
            return Ok(self.charge(work::STEP + self.core.frames().len())?);
        }
        self.core.pop();
        self.call_host(function)
    }

    /// Does the whole of the call before the top frame's position.
    #[inline]
    pub(super) fn call_host(&mut self, routine: u32) -> Result<(), Failure> {
        if self.bound[routine as usize] == 0 && self.raw.naked.contains_key(&routine) {
            return self.call_naked(routine, self.core.top().position - WITH_WORD);
        }
        let answer = self.pop_arguments(routine).and_then(|()| {
            let answer = self.invoke(routine);
            self.outcome(answer)
        });
        self.finish_call(routine, answer)
    }

    #[inline]
    fn pop_arguments(&mut self, routine: u32) -> Result<(), Failure> {
        if self.bound[routine as usize] == 0 {
            return Err(FaultKind::Target.into());
        }
        self.collect_if_due()?;
        let callee = self.program.routines[routine as usize];
        let position = self.core.top().position - WITH_WORD;
        for index in (0..callee.parameters as usize).rev() {
            let ty = self.program.parameter_types(callee)[index];
            self.core.registers.arguments[index] = self.pop(ty, position)?;
        }
        Ok(())
    }

    /// Runs a routine's host function, whose arguments are in the registers.
    #[inline(always)]
    pub(super) fn invoke(&mut self, routine: u32) -> Option<u32> {
        if let Err(cause) = self.charge_host_call(routine) {
            scriptlift_runtime::cold_path();
            self.pending = Some(cause.into());
            return None;
        }
        #[expect(unsafe_code, reason = "lends a host function")]
        // SAFETY: the loan ends in this function, which has the machine to itself.
        let function =
            unsafe { self.bindings[routine as usize].lend().or_else(|| self.default.lend()) }?;
        self.calling = Some(routine);
        let answer = function(Call::of(self));
        self.calling = None;
        answer
    }

    /// What has come of that.
    #[inline]
    pub(super) fn outcome(&mut self, answer: Option<u32>) -> Result<u32, Failure> {
        answer.ok_or_else(|| self.pending.take().unwrap_or(FaultKind::Target.into()))
    }

    /// Pushes the result, which is the default after a failure. A failure puts the frame back at
    /// the call.
    #[inline]
    pub(super) fn finish_call(
        &mut self,
        routine: u32,
        answer: Result<u32, Failure>,
    ) -> Result<(), Failure> {
        let word = answer.as_ref().map_or(0, |&word| word);
        let result = self.program.routines[routine as usize].result;
        let pushed = result.map_or(Ok(()), |ty| self.push(Entry::value(ty, word)));
        let outcome = answer.and_then(|_| Ok(pushed?));
        outcome.inspect_err(|_| self.core.top_mut().position -= WITH_WORD)
    }
}
