//! Calls from scripts to typed host functions, which are those whose arguments the machine pops and whose result it
//! pushes.
//!
//! A *special* body is one whose calls the machine must handle: it is overridden, or it saves its locals.

use scriptlift_runtime::abi::ExitReason;
use scriptlift_runtime::{Assumption, Binding, DirectImports, cold_path, lend};

use super::{Action, HostFn, State, work};
use crate::explanation::Cause;
use crate::fault::Failure;
use crate::program::{Op, WITH_WORD};
use crate::stack_entry::StackEntry;
use crate::{Call, FaultKind, Symbol};

impl<H> State<H> {
    /// Binds an external, or sets or removes a function's override. `routine` is the index of the external or the
    /// script function in `Program::routines`.
    pub(crate) fn bind(&mut self, routine: u32, function: Option<Box<HostFn<H>>>) {
        self.memory.recorder.action(Action::Bind, (self.symbol_of(routine), function.is_some()));
        self.bound[routine as usize] = function.is_some().into();
        self.raw.remove_naked(routine);
        if routine < self.program.bodies {
            if function.is_some() {
                self.core.invalidate(Assumption::PlainCall(routine));
            }
            self.host.set_override(&mut self.core, routine, function);
            self.update_special_flag(routine);
        } else {
            self.host.bind(routine, function);
        }
        self.core.invalidate_native_frames();
    }

    /// Returns the symbol of the external or the body of script code at the index `routine` in `Program::routines`.
    #[inline]
    pub(crate) fn symbol_of(&self, routine: u32) -> Symbol {
        Symbol(self.program.routines[routine as usize].symbol)
    }

    /// Tells both engines whether they must leave calls of the script function `body` to the machine. They must if the
    /// host has overridden it, or has asked for its locals to be saved.
    pub(super) fn update_special_flag(&mut self, body: u32) {
        let is_special = self.bound[body as usize] != 0
            || self.raw.is_naked(body)
            || self.locals.cells.contains_key(&body);
        self.core.set_overridden(body, is_special);
    }

    /// Sets the host function for all externals that have none of their own.
    pub(crate) fn bind_default(&mut self, function: Box<HostFn<H>>) {
        self.memory.recorder.action(Action::BindDefault, ());
        self.host.bind_default(function);
        for routine in self.program.bodies..self.bound.len() as u32 {
            self.bound[routine as usize] = (!self.raw.is_naked(routine)).into();
        }
        self.core.invalidate_native_frames();
    }

    /// Breaks the assumption `Bound` for each external that is unbound at the first run. Checking once is enough, since
    /// an external can only lose its typed function again by being bound to a naked function, which pops its own
    /// arguments.
    #[cold]
    pub(super) fn note_unbound_externals(&mut self) {
        self.has_run = true;
        for routine in self.program.bodies..self.bound.len() as u32 {
            if self.bound[routine as usize] == 0 {
                self.core.invalidate(Assumption::Bound(routine));
            }
        }
    }

    /// Continues a call whose frame has just been pushed, in the cases that need the machine: the callee is overridden,
    /// it saves its locals, or its frame starts below its caller's base. For an override it pops the frame and calls
    /// the host. Otherwise it saves any locals, and charges for searching the frames.
    pub(super) fn begin_special_call(&mut self) -> Result<(), Failure> {
        let function = self.core.top().function;
        if self.bound[function as usize] == 0 && !self.raw.is_naked(function) {
            self.save_locals();
            return Ok(self.charge(work::STEP + self.core.frames().len())?);
        }
        self.core.pop();
        self.call_host(function)
    }

    /// Calls the host function of an external or an override, whether that is naked (it pops its own arguments) or
    /// typed (the machine pops them). The top frame's position must be just past the call. `routine` is the callee's
    /// index in `Program::routines`.
    #[inline]
    pub(super) fn call_host(&mut self, routine: u32) -> Result<(), Failure> {
        if self.raw.is_naked(routine) {
            cold_path();
            return self.call_naked(routine, self.core.top().position - WITH_WORD);
        }
        self.call_typed(routine)
    }

    /// Pops the arguments of `routine`, calls its typed host function, and pushes the result. The top frame's position
    /// must be just past the call, and the routine must not be bound to a naked function, which would pop its own
    /// arguments.
    #[inline(always)]
    pub(super) fn call_typed(&mut self, routine: u32) -> Result<(), Failure> {
        if let Err(failure) = self.pop_arguments(routine) {
            return self.fail_call(routine, failure);
        }
        // A recording intercepts the imports, and its interceptor takes the overrides too.
        let is_override = routine < self.program.bodies && !self.memory.recorder.is_on();
        let answer = lend(
            self,
            |state| {
                if is_override {
                    state.host.override_of(routine)
                } else {
                    state.host.import(routine)
                }
            },
            |state, function: &HostFn<H>| function.call(state, routine),
        );
        let answer = self.outcome(answer.flatten());
        self.finish_call(routine, answer)
    }

    /// Ends a call of `routine` whose host function could not be called: pushes the default result, moves the top frame
    /// back to the call, and returns `failure`.
    #[cold]
    #[inline(never)]
    fn fail_call(&mut self, routine: u32, failure: Failure) -> Result<(), Failure> {
        self.finish_call(routine, Err(failure))
    }

    /// Pops a routine's arguments and reads them into the argument registers. Fails if the routine is not bound.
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

    /// Returns whether the host has bound a function of any kind to the external or script function at the index
    /// `routine` in `Program::routines`. The default host function does not count.
    pub(crate) fn has_own_function(&self, routine: u32) -> bool {
        let is_override =
            routine < self.program.bodies && self.host.override_of(routine).is_bound();
        is_override || self.host.is_bound(routine) || self.raw.is_naked(routine)
    }

    /// Returns the externals that have no function of their own.
    pub(crate) fn unbound(&self) -> impl Iterator<Item = u32> {
        let is_unbound =
            |routine: &u32| *routine >= self.program.bodies && !self.raw.is_naked(*routine);
        self.host.unbound().filter(is_unbound)
    }

    /// Converts a host function's answer to a result. `None` gives the pending failure, or a `target` fault if there is
    /// none.
    #[inline]
    pub(super) fn outcome(&mut self, answer: Option<u32>) -> Result<u32, Failure> {
        answer.ok_or_else(|| self.host.take_failure().unwrap_or(FaultKind::Target.into()))
    }

    /// Pushes a host call's result, which is the default value after a failure. A failure also moves the top frame back
    /// to the call instruction. `routine` is the callee's index in `Program::routines`.
    #[inline(always)]
    pub(super) fn finish_call(
        &mut self,
        routine: u32,
        answer: Result<u32, Failure>,
    ) -> Result<(), Failure> {
        let word = answer.as_ref().map_or(0, |&word| word);
        let result = self.program.routines[routine as usize].result;
        let mut pushed = result.map_or(Ok(()), |ty| self.push(StackEntry::value(ty, word)));
        let depth = self.core.depth();
        if let Some(call) = self.raw.typed_calls.pop_if(|call| call.depth == depth) {
            pushed = pushed.and(self.return_from_typed_call(call, routine, result));
        }
        let outcome = answer.and_then(|_| Ok(pushed?));
        if outcome.is_err() {
            self.core.top_mut().position -= WITH_WORD;
        }
        outcome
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

/// Wraps a closure as a host function that the machine can call. The wrapper charges for the call, and leaves any
/// failure pending in the host table.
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
            match outcome {
                Ok(word) => Some(word),
                Err(failure) => {
                    state.host.fail(failure);
                    None
                }
            }
        },
    )
}
