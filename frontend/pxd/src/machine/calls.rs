//! Calls from scripts to the host, and from the host to scripts.
#![expect(unsafe_code, reason = "lends host functions, and enters native code")]

use std::rc::Rc;

use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::{Binding, StringHeap, StringId, Text, drive_call, enter};

use super::explain::Cause;
use super::recovery::End;
use super::{FEWEST_SLOTS, INSTRUCTION_COST, Stack, State, Stop};
use crate::fault::Failure;
use crate::ops::{Field, Slot};
use crate::program::{BARE, Callee, WITH_WORD};
use crate::{Call, Fault, FaultKind, Instance, Target, Value};

/// The work of a call to the host, apart from its strings.
const HOST_CALL_COST: usize = 32;
/// The work of a host function's call into a script, which gets a stack of its own.
const NESTED_CALL_COST: usize = 256;

/// A host function behind a `call`, with its parameters read inside.
pub(crate) struct Routine<H> {
    pub(crate) parameters: u32,
    pub(crate) has_result: bool,
    pub(crate) function: Box<RoutineFn<H>>,
}

type RoutineFn<H> = dyn Fn(&mut Call<H>) -> Result<Slot, Failure> + Send + Sync;

/// Where a script has called the host.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Site {
    pub(crate) instance: Option<Instance>,
    pub(crate) position: u32,
    /// The slot of the first argument.
    base: u32,
}

impl<H> State<H> {
    pub(crate) fn bind(&mut self, callee: Callee, routine: Option<Box<Routine<H>>>) {
        if let Callee::Function(function) = callee {
            self.core.set_overridden(function, routine.is_some());
        }
        *self.routine(callee) = routine.map(Binding::new).unwrap_or_default();
    }

    fn routine(&mut self, callee: Callee) -> &mut Binding<Routine<H>> {
        &mut self.routines[match callee {
            Callee::Function(function) => function as usize,
            Callee::Import(import) => self.program.bodies.len() + import as usize,
        }]
    }

    /// An argument of the host call in progress.
    pub(crate) fn argument(&self, index: usize) -> Slot {
        self.slots[self.site.base as usize + index]
    }

    /// A copy of a string for a host function, whose call pays for it.
    #[inline]
    pub(crate) fn text_for_host(&self, text: StringId) -> Text {
        let text = self.strings.get(text);
        self.core.work().charge(text.len() / 2);
        text.into()
    }

    #[inline]
    fn charge_host_call(&self, position: u32) -> Result<(), Stop> {
        if self.core.work().charge(HOST_CALL_COST) {
            Ok(())
        } else {
            Err(Stop::Fault(FaultKind::Budget.into(), position))
        }
    }

    /// Makes a string from the host. Every handle is in a slot when this is called.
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

    #[inline]
    pub(super) fn call_setint(
        &mut self,
        target: Target,
        name: StringId,
        number: i32,
        value: i32,
    ) -> Result<(), Stop> {
        // SAFETY: the loan ends in this function, which has the machine to itself.
        let Some(function) = (unsafe { self.setint.lend() }) else {
            return Ok(());
        };
        let position = self.core.top().position - BARE;
        self.site.position = position;
        let name = self.text_for_host(name);
        self.charge_host_call(position)?;
        let result = function(Call::of(self), target, name, number, value);
        result.map_err(|failure| Stop::Fault(failure, position))
    }

    pub(super) fn call_override(&mut self) -> Result<(), Stop> {
        let frame = self.core.pop();
        let callee = Callee::Function(frame.function);
        // SAFETY: the loan ends in `call_routine`, while this function has the machine to itself.
        let routine = unsafe { self.routine(callee).lend() };
        self.call_routine(routine, |_| frame.base)
    }

    pub(super) fn call_import(&mut self, import: u32) -> Result<(), Stop> {
        let (callee, height) = (Callee::Import(import), self.core.height());
        // SAFETY: the loan ends in `call_routine`, while this function has the machine to itself.
        let routine = unsafe { self.routine(callee).lend().or_else(|| self.unbound.lend()) };
        self.call_routine(routine, |parameters| height.wrapping_sub(parameters))
    }

    /// Calls a routine, if one is bound, for the `call` before the top frame's position.
    fn call_routine(
        &mut self,
        routine: Option<Rc<Routine<H>>>,
        base: impl FnOnce(u32) -> u32,
    ) -> Result<(), Stop> {
        let position = self.core.top().position - WITH_WORD;
        self.charge_host_call(position)?;
        let Some(routine) = routine else {
            return Ok(());
        };
        let base = base(routine.parameters);
        self.site = Site { position, base, ..self.site };
        self.core.set_height(base);
        let answer = (0..routine.parameters)
            .try_for_each(|index| self.slot(base.wrapping_add(index)).map(drop))
            .map_err(Failure::from)
            .and_then(|()| (routine.function)(Call::of(self)));
        let result = routine.has_result.then(|| answer.as_ref().copied().unwrap_or_default());
        let left = self.leave_at(base, result).map_err(Failure::from);
        answer.and(left).map_err(|failure| Stop::Fault(failure, position))
    }

    /// Runs a function to its end, on a stack of its own. Gives the slot of its result.
    #[inline(always)]
    pub(crate) fn call(
        &mut self,
        function: u32,
        arguments: &[Value],
    ) -> Result<Option<Slot>, Fault> {
        if !self.core.may_enter() {
            let cause = Cause::Nesting(self.core.entry_refused());
            return Err(self.fault_because(FaultKind::Nesting, cause, self.site.position));
        }
        let (site, is_nested) = (self.site, self.core.is_running());
        if is_nested {
            if !self.core.charge_instructions(INSTRUCTION_COST, NESTED_CALL_COST) {
                return Err(self.work_fault(self.stack_trace(self.site.position)));
            }
            self.interrupt();
        } else {
            self.core.allow_work_for_turns(INSTRUCTION_COST);
        }
        let (body, thread) = (&self.program.bodies[function as usize], &mut self.core);
        thread.push(Frame { function, position: body.start, base: 1, extra: 0 });
        thread.set_height(1 + u32::from(body.local_limit));

        // Calls within a call share its budget. A turn's fuel is set aside.
        let turn_fuel =
            (!std::mem::replace(&mut self.is_in_call, true)).then_some(thread.fuel() as u64);
        if turn_fuel.is_some() {
            self.core.refuel_turn();
        }
        self.site.instance = None;
        let restore = |state: &mut Self| {
            if is_nested {
                state.take_up_interrupted()
            } else {
                state.clear_stack()
            }
            state.site = site;
            if turn_fuel.is_some() {
                state.is_in_call = false;
                state.core.refuel_with(turn_fuel);
            }
        };
        enter(self, |state| state.run_call(function, arguments).map_err(Box::new), restore)
            .map_err(|fault| *fault)
    }

    #[inline(never)]
    fn interrupt(&mut self) {
        let mut stack = Stack::default();
        self.swap(&mut stack);
        self.interrupted.push((stack, self.site.position));
    }

    #[inline(never)]
    fn take_up_interrupted(&mut self) {
        let (mut stack, _) = self.interrupted.pop().expect("a nested call has put it there");
        self.swap(&mut stack);
    }

    /// Leaves the room for the next call, which must find nothing stale in it.
    #[inline]
    fn clear_stack(&mut self) {
        self.core.unwind_to(0, 0);
        match <&mut [Slot; FEWEST_SLOTS]>::try_from(&mut self.slots[..]) {
            Ok(slots) => *slots = Default::default(),
            Err(_) => {
                self.slots.clear();
                self.slots.resize(FEWEST_SLOTS, Slot::default());
            }
        }
    }

    #[inline(always)]
    fn run_call(&mut self, function: u32, arguments: &[Value]) -> Result<Option<Slot>, Fault> {
        let run = |state: &mut Self, native| {
            // SAFETY: `call` has made the frame as a script would, and its arguments have been stored.
            unsafe { drive_call(state, function, 0, native) }
                .map_or_else(|stop| state.run_on(stop, native), |()| End::Returned)
        };
        let end = self.store_arguments(arguments).map(|()| run(self, self.allows_native(function)));
        let fault = |kind: FaultKind| self.fault_at(kind.into(), self.core.top().position);
        let unfinished =
            |cause| self.fault_because(FaultKind::Unfinished, cause, self.core.top().position);
        match end {
            Ok(End::Returned) => Ok((self.core.height() == 2).then(|| self.slots[1])),
            Ok(End::Failed(fault)) => Err(fault),
            Ok(End::OutOfFuel) => Err(fault(FaultKind::Budget)),
            Ok(End::Finished) => Err(unfinished(Cause::Ended)),
            Ok(End::Slept(_)) => Err(unfinished(Cause::Slept)),
            Err(kind) => Err(fault(kind)),
        }
    }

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

    #[inline]
    pub(crate) fn value(&self, slot: Slot, field: Field) -> Value {
        match field {
            Field::Int => Value::Int(slot.int),
            Field::Text => Value::Text(self.text_for_host(slot.text)),
        }
    }
}
