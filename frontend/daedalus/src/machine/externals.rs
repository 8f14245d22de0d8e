//! Calls from scripts to the host.

use scriptlift_runtime::abi::ExitReason;
use scriptlift_runtime::{Assumption, Binding, DirectImports, cold_path, lend};

use super::{Action, HostFn, State, work};
use crate::entry::Entry;
use crate::explanation::Cause;
use crate::fault::Failure;
use crate::program::{Op, WITH_WORD};
use crate::{Call, FaultKind, Symbol};

impl<H> State<H> {
    /// Binds an external, or sets or removes a function's override.
    pub(crate) fn bind(&mut self, routine: u32, function: Option<Box<HostFn<H>>>) {
        self.memory.recorder.action(Action::Bind, (self.symbol_of(routine), function.is_some()));
        self.bound[routine as usize] = function.is_some().into();
        self.raw.remove_naked(routine);
        if routine < self.program.bodies {
            if function.is_some() {
                self.core.invalidate(Assumption::PlainCall(routine));
            }
            self.host.set_override(&mut self.core, routine, function);
            self.review(routine);
        } else {
            self.host.bind(routine, function);
        }
        self.core.invalidate_native_frames();
    }

    /// The symbol of an external or a body.
    #[inline]
    pub(crate) fn symbol_of(&self, routine: u32) -> Symbol {
        Symbol(self.program.routines[routine as usize].symbol)
    }

    /// Tells both engines whether a body's calls are the machine's business.
    pub(super) fn review(&mut self, body: u32) {
        let is_special = self.bound[body as usize] != 0
            || self.raw.is_naked(body)
            || self.locals.cells.contains_key(&body);
        self.core.set_overridden(body, is_special);
    }

    pub(crate) fn bind_default(&mut self, function: Box<HostFn<H>>) {
        self.memory.recorder.action(Action::BindDefault, ());
        self.host.bind_default(function);
        for routine in self.program.bodies..self.bound.len() as u32 {
            self.bound[routine as usize] = (!self.raw.is_naked(routine)).into();
        }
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
        if self.bound[function as usize] == 0 && !self.raw.is_naked(function) {
            self.save_locals();
            return Ok(self.charge(work::STEP + self.core.frames().len())?);
        }
        self.core.pop();
        self.call_host(function)
    }

    /// Does the whole of the call before the top frame's position.
    #[inline]
    pub(super) fn call_host(&mut self, routine: u32) -> Result<(), Failure> {
        if self.raw.is_naked(routine) {
            cold_path();
            return self.call_naked(routine, self.core.top().position - WITH_WORD);
        }
        self.call_typed(routine)
    }

    /// Does the whole of the call before the top frame's position, whose routine has no naked function.
    #[inline(always)]
    pub(super) fn call_typed(&mut self, routine: u32) -> Result<(), Failure> {
        if let Err(failure) = self.pop_arguments(routine) {
            return self.fail_call(routine, failure);
        }
        // A recording intercepts the imports, and its interceptor takes the overrides too.
        let is_override = routine < self.program.bodies && !self.memory.recorder.is_on();
        let answer = lend(
            self,
            |state| match is_override {
                true => state.host.override_of(routine),
                false => state.host.import(routine),
            },
            |state, function: &HostFn<H>| function.call(state, routine),
        );
        let answer = self.outcome(answer.flatten());
        self.finish_call(routine, answer)
    }

    #[cold]
    #[inline(never)]
    fn fail_call(&mut self, routine: u32, failure: Failure) -> Result<(), Failure> {
        self.finish_call(routine, Err(failure))
    }

    #[inline(always)]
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

    /// Whether the host has bound a typed or a naked function to an external or a body.
    pub(crate) fn has_own_function(&self, routine: u32) -> bool {
        let is_override =
            routine < self.program.bodies && self.host.override_of(routine).is_bound();
        is_override || self.host.is_bound(routine) || self.raw.is_naked(routine)
    }

    /// The externals that have no function of their own.
    pub(crate) fn unbound(&self) -> impl Iterator<Item = u32> {
        let is_unbound =
            |routine: &u32| *routine >= self.program.bodies && !self.raw.is_naked(*routine);
        self.host.unbound().filter(is_unbound)
    }

    /// The result of a host function, or the failure that it has left.
    #[inline]
    pub(super) fn outcome(&mut self, answer: Option<u32>) -> Result<u32, Failure> {
        answer.ok_or_else(|| self.host.take_failure().unwrap_or(FaultKind::Target.into()))
    }

    /// Pushes the result, which is the default after a failure. A failure puts the frame back at
    /// the call.
    #[inline(always)]
    pub(super) fn finish_call(
        &mut self,
        routine: u32,
        answer: Result<u32, Failure>,
    ) -> Result<(), Failure> {
        let word = answer.as_ref().map_or(0, |&word| word);
        let result = self.program.routines[routine as usize].result;
        let mut pushed = result.map_or(Ok(()), |ty| self.push(Entry::value(ty, word)));
        let depth = self.core.depth();
        if let Some(call) = self.raw.typed_calls.pop_if(|call| call.depth == depth) {
            pushed = pushed.and(self.return_from_typed_call(call, routine, result));
        }
        let outcome = answer.and_then(|_| Ok(pushed?));
        outcome.inspect_err(|_| self.core.top_mut().position -= WITH_WORD)
    }
}

impl<H> DirectImports for State<H> {
    #[inline(always)]
    fn binding(&self, routine: u32) -> &Binding<HostFn<H>> {
        self.host.import(routine)
    }

    #[cold]
    #[inline(never)]
    fn finish_import(&mut self, answer: Option<u32>) -> ExitReason {
        let position = self.core.top().position - WITH_WORD;
        let Op::CallExternal(routine) = self.program.ops[position as usize] else {
            unreachable!("the top frame is just past a call of an external");
        };
        let outcome = self.outcome(answer);
        if let Err(failure) = self.finish_call(routine, outcome) {
            self.host.fail(failure);
        }
        ExitReason::Host
    }
}

/// Makes a closure into what the machine calls: that also charges for the call, and leaves a failure pending.
pub(crate) fn host_function<H: 'static>(
    function: impl Fn(&mut Call<H>) -> Result<u32, Failure> + Send + Sync + 'static,
) -> Box<HostFn<H>> {
    Box::new(
        #[inline(always)]
        move |state: &mut State<H>, routine| {
            if !state.core.charge(work::HOST_CALL) {
                state.host.fail(Cause::Work);
                return None;
            }
            state.calling = Some(routine);
            let outcome = function(Call::of(state));
            state.calling = None;
            outcome.map_err(|failure| state.host.fail(failure)).ok()
        },
    )
}
