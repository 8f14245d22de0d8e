//! Calls from scripts to the host, and from the host to scripts.

use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::{
    Budget, RunRefused, StringHeap, StringId, drive_call, lend, run_past_faults, try_enter,
};

use super::explain::Cause;
use super::{INSTRUCTION_COST, MIN_SLOTS, SetIntFn, State, Stop, TypedFunction};
use crate::fault::Failure;
use crate::ops::{Field, Slot};
use crate::program::{Op, SIZE_BARE, SIZE_WITH_WORD};
use crate::{Call, Fault, FaultKind, Instance, Target, Value};

/// The work of a call to the host, apart from its strings.
const HOST_CALL_COST: usize = 32;
/// The work of a host function's call into a script, which gets a stack of its own.
const NESTED_CALL_COST: usize = 256;

/// The location from which a script has called the host.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Site {
    pub(crate) instance: Option<Instance>,
    pub(crate) position: u32,
    /// The index of the slot that holds the first argument.
    base: u32,
}

impl<H> State<H> {
    /// Returns an argument of the host call in progress.
    pub(crate) fn argument(&self, index: usize) -> Slot {
        self.slots[self.site.base as usize + index]
    }

    /// Returns the name that the host call in progress is for. It is empty for a `setint`.
    pub(crate) fn callee_name(&self) -> &[u8] {
        match self.program.ops[self.site.position as usize] {
            Op::Call(function) => &self.program.bodies[function as usize].name,
            Op::CallImport(import) => &self.program.imports[import as usize],
            _ => &[],
        }
    }

    /// Returns the bytes of a string for a host function, and counts them against the limit on work, which bounds slow
    /// operations.
    #[inline]
    pub(crate) fn charge_text(&self, text: StringId) -> &[u8] {
        let text = self.strings.get(text);
        self.core.work().charge(text.len() / 2);
        text
    }

    /// Counts one call of the host against the limit on work, which bounds slow operations apart from instructions. If
    /// that is exceeded, the instruction at `position` gets a `Budget` fault.
    #[inline]
    fn charge_host_call(&mut self, position: u32) -> Result<(), Stop> {
        if self.core.work().charge(HOST_CALL_COST) {
            Ok(())
        } else {
            Err(self.fail(FaultKind::Budget, position))
        }
    }

    /// Adds a string from the host to the heap. This may collect garbage, so every live handle must be in a slot.
    pub(crate) fn add_text(&mut self, text: &[u8]) -> Result<StringId, FaultKind> {
        if !StringHeap::admits(text.len(), self.core.limits()) {
            return Err(FaultKind::StringLength);
        }
        if self.strings.is_collection_due() {
            self.collect()?;
        }
        self.core.work().charge_string(text.len());
        Ok(self.strings.add(text))
    }

    /// Calls the host function for the `setint` that has just been executed, if one is bound. The instruction sets the
    /// property with this `number` to `value`.
    #[inline]
    pub(super) fn call_setint(
        &mut self,
        target: Target,
        name: StringId,
        number: i32,
        value: i32,
    ) -> Result<(), Stop> {
        let call = |state: &mut Self, function: &SetIntFn<H>| {
            let position = state.core.top().position - SIZE_BARE;
            state.site.position = position;
            state.charge_text(name);
            state.charge_host_call(position)?;
            let result = if state.recorder.is_on() {
                state.record_setint(function, target, name, number, value)
            } else {
                function(Call::of(state), target, name, number, value)
            };
            result.map_err(|failure| state.fail(failure, position))
        };
        lend(self, |state| &state.setint, call).unwrap_or(Ok(()))
    }

    /// Pops the frame of an overridden function that has just been called, and calls the host's override instead.
    pub(super) fn call_override(&mut self) -> Result<(), Stop> {
        let Frame { function, base, .. } = self.core.pop();
        let position = self.core.top().position - SIZE_WITH_WORD;
        self.charge_host_call(position)?;
        let call = |state: &mut Self, bound: &_| state.call_bound(bound, position, base);
        lend(self, |state| state.host.override_of(function), call).unwrap_or(Ok(()))
    }

    /// Calls the host function for an import. If there is none, the arguments stay on the stack.
    pub(super) fn call_import(&mut self, import: u32) -> Result<(), Stop> {
        let position = self.core.top().position - SIZE_WITH_WORD;
        self.charge_host_call(position)?;
        let call = |state: &mut Self, bound: &TypedFunction<H>| {
            let base = state.core.height().wrapping_sub(bound.parameters.len() as u32);
            state.call_bound(bound, position, base)
        };
        lend(self, |state| state.host.import(import), call).unwrap_or(Ok(()))
    }

    /// Calls a host function for the `call` at `position`, whose arguments start at the slot `base`.
    fn call_bound(
        &mut self,
        bound: &TypedFunction<H>,
        position: u32,
        base: u32,
    ) -> Result<(), Stop> {
        self.site = Site { position, base, ..self.site };
        self.core.set_height(base);
        let answer = (0..bound.parameters.len() as u32)
            .try_for_each(|index| self.slot(base.wrapping_add(index)).map(drop))
            .map_err(Failure::from)
            .and_then(|()| {
                if self.recorder.is_on() {
                    self.record_bound_call(bound)
                } else {
                    (bound.function)(Call::of(self))
                }
            });
        let result = bound.result.map(|_| answer.as_ref().copied().unwrap_or_default());
        let left = self.truncate_and_push(base, result).map_err(Failure::from);
        answer.and(left).map_err(|failure| self.fail(failure, position))
    }

    /// Runs a function to its end, on a separate stack. Returns the slot with its result, if it has left one.
    #[inline(always)]
    pub(crate) fn call(
        &mut self,
        function: u32,
        arguments: &[Value],
    ) -> Result<Option<Slot>, Fault> {
        // Calls within a call share its budget. A turn's fuel is set aside.
        let budget = Budget::Turns {
            instruction_cost: INSTRUCTION_COST,
            nested_cost: NESTED_CALL_COST,
            has_own_fuel: !self.core.is_running() || self.site.instance.is_some(),
        };
        try_enter(
            self,
            budget,
            Self::suspend_outer,
            #[inline(always)]
            |state| state.run_call(function, arguments),
            #[inline(always)]
            |state, outer| {
                state.clear_stack();
                if let Some(site) = outer {
                    state.resume_outer(site);
                }
            },
        )
        .unwrap_or_else(|refused| Err(self.refuse_call(refused)))
    }

    /// Returns the fault for a call from the host that a limit has refused.
    #[cold]
    fn refuse_call(&self, refused: RunRefused) -> Fault {
        let position = self.site.position;
        match refused {
            RunRefused::Work(_) => self.work_fault(self.stack_trace(position)),
            _ => self.fault_because(FaultKind::Nesting, Cause::Nesting(refused), position),
        }
    }

    /// Suspends the script whose host function makes a nested call, and switches to an empty stack. Returns the
    /// location of the script's host call, for [`Self::resume_outer`].
    #[inline(never)]
    fn suspend_outer(&mut self) -> Site {
        let mut stack = self.spare_stacks.pop().unwrap_or_default();
        stack.exchange(&mut self.core, &mut self.slots);
        self.suspended.push((stack, self.site.position));
        Site { instance: self.site.instance.take(), ..self.site }
    }

    /// Switches back to the script that [`Self::suspend_outer`] has suspended. `site` is the location of its host call,
    /// which that method returned.
    #[inline(never)]
    fn resume_outer(&mut self, site: Site) {
        let (mut stack, _) = self.suspended.pop().expect("a nested call has put it there");
        stack.exchange(&mut self.core, &mut self.slots);
        self.spare_stacks.push(stack);
        self.site = site;
    }

    /// Clears the stack and keeps its memory for the next call, which must not find any of this call's values in it.
    #[inline(always)]
    fn clear_stack(&mut self) {
        self.core.unwind_to(0, 0);
        match <&mut [Slot; MIN_SLOTS]>::try_from(&mut self.slots[..]) {
            Ok(slots) => *slots = Default::default(),
            Err(_) => {
                let slots = self.slots.edit(self.core.native_frames());
                slots.clear();
                slots.resize(MIN_SLOTS, Slot::default());
            }
        }
    }

    /// Pushes a function's frame and arguments on the empty stack, and runs it. Returns the slot with its result, if it
    /// has left one.
    #[inline(always)]
    fn run_call(&mut self, function: u32, arguments: &[Value]) -> Result<Option<Slot>, Fault> {
        let body = &self.program.bodies[function as usize];
        self.core.set_height(1 + u32::from(body.local_limit));
        self.core.push(Frame { function, position: body.start, base: 1, extra: 0 });
        if let Err(kind) = self.store_arguments(arguments) {
            return Err(self.fault_at(kind.into(), self.core.top().position));
        }
        let native = self.allows_native(function);
        #[expect(unsafe_code, reason = "enters native code")]
        // SAFETY: the frame has been made as a script's call would make it.
        if let Err(stop) = unsafe { drive_call(self, function, 0, native) } {
            self.finish_call(stop, native)?;
        }
        Ok((self.core.height() == 2).then(|| self.slots[1]))
    }

    /// Continues a call from the host that has stopped before its return. Fails unless the function then returns.
    /// `native` says whether native code may be used.
    #[cold]
    fn finish_call(&mut self, stop: Stop, native: bool) -> Result<(), Fault> {
        let Some(stop) = run_past_faults(self, stop, 0, native)? else { return Ok(()) };
        let position = self.core.top().position;
        Err(match stop {
            Stop::OutOfFuel => self.fault_at(FaultKind::Budget.into(), position),
            Stop::Sleep(_) => self.fault_because(FaultKind::Unfinished, Cause::Slept, position),
            _ => self.fault_because(FaultKind::Unfinished, Cause::Ended, position),
        })
    }

    /// Writes the host's arguments to the called function's first locals, which start at slot 1. Strings are added to
    /// the heap, which can fail at a limit.
    #[inline(always)]
    fn store_arguments(&mut self, arguments: &[Value]) -> Result<(), FaultKind> {
        for (argument, index) in arguments.iter().zip(1..) {
            match argument {
                Value::Int(int) => self.slot(index)?.int = *int,
                Value::Text(text) => self.slot(index)?.text = self.add_text(text)?,
            }
        }
        Ok(())
    }

    /// Converts a slot's int or its string, as `field` says, to a value for the host. A string's length counts against
    /// the limit on work.
    #[inline]
    pub(crate) fn value(&self, slot: Slot, field: Field) -> Value {
        match field {
            Field::Int => Value::Int(slot.int),
            Field::Text => Value::Text(self.charge_text(slot.text).into()),
        }
    }
}
