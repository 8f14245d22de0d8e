//! Calls natives, polls those that wait, and gives them their arguments.

use scriptlift_runtime::{BoundFunction, HostError, Limit, lend};

use super::explain::{Cause, Complaint, NativeError};
use super::{Action, Callee, State, Stop};
use crate::fault::Failure;
use crate::program::{FIRST_OPERANDS, Site};
use crate::slot::{At, Output, Slot, Type};
use crate::{Call, FaultKind, Native, WideText, ops};

/// How far a native has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// The script goes on.
    Done,
    /// The script waits. In each later run the native is called again, and finds this number in its
    /// [`Poll`].
    Wait(u64),
}

/// Why a native is being called again.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Poll {
    /// The number that it gave last time.
    pub state: u64,
    /// The time that has passed, as the host gave it to this run. It is 0 in an event's run.
    pub seconds: f32,
    /// Whether the wait has been cancelled. It then ends, whatever the native returns.
    pub is_cancelled: bool,
}

/// A native that an instance waits for, perhaps under some handlers.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Wait<'a> {
    /// The native.
    pub native: &'a Native,
    /// The number that it gave last time.
    pub state: u64,
    /// Whether the wait has been cancelled.
    pub is_cancelled: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Waiting {
    pub(super) native: u32,
    pub(super) state: u64,
    pub(super) is_cancelled: bool,
    /// Whether that has happened during the poll in progress, which it then does not end.
    pub(super) is_cancelled_in_poll: bool,
}

/// What a host function wants of one operand.
#[derive(Clone, Copy, Debug)]
pub enum Wanted {
    Anything,
    /// What a slot of this type could take.
    Type(Type),
    /// An object that is not null.
    Object,
}

/// A host function, with its parameters checked and read inside. It has been through [`State::settle`].
pub(crate) type Routine<H> = dyn Fn(&mut Call<H>) -> Option<Progress> + Send + Sync;

impl Wanted {
    #[inline(always)]
    pub(crate) fn accepts(self, slot: &Slot) -> bool {
        match self {
            Self::Anything => true,
            Self::Type(ty) => {
                slot.ty == ty || {
                    scriptlift_runtime::cold_path();
                    ops::fits(*slot, ty)
                }
            }
            Self::Object => slot.ty == Type::Object && slot.object().is_some(),
        }
    }
}

impl<H> State<H> {
    /// Carries out the `Native` that the top frame is at, whose operands have not been checked.
    #[inline(never)]
    pub(super) fn interpret_native(&mut self, site: u32) -> Result<(), Stop> {
        let operands = &self.program.sites[site as usize].operands;
        if operands.iter().any(|&at| self.locate(at).is_err()) {
            let kind = self.charge(operands.len()).err().unwrap_or(FaultKind::Slot);
            self.script_mut().waiting = None;
            return Err(self.fail(kind));
        }
        if self.program.sites[site as usize].declaration.is_leaf() {
            self.call_leaf(site);
            return self.finish_leaf();
        }
        if !self.call_native(site) {
            return Err(if self.host.failure().is_some() { Stop::Fault } else { Stop::Wait });
        }
        self.core.top_mut().position += 1;
        Ok(())
    }

    /// Calls a native that is declared a leaf, on a machine that need not be exact. Returns whether it is done.
    /// If not, it has left a failure.
    #[inline(always)]
    pub(super) fn call_leaf(&mut self, site: u32) -> bool {
        self.core.begin_leaf();
        let is_done = self.call_native(site);
        if self.core.end_leaf() {
            return is_done;
        }
        self.complain(self.site().expect("a native has been called").native, Complaint::Touches);
        false
    }

    /// Does what a leaf has put off, and moves on from its instruction. The machine must be exact.
    #[inline(never)]
    pub(super) fn finish_leaf(&mut self) -> Result<(), Stop> {
        if self.host.failure().is_some() {
            return Err(Stop::Fault);
        }
        self.collect_if_due().map_err(|kind| self.fail(kind))?;
        self.sweep_if_due(self.scripts.selected_place());
        self.core.top_mut().position += 1;
        Ok(())
    }

    /// Calls or polls the native at a site whose operands are on the stack. Returns whether it is done. If
    /// not, it has left a failure, or else waits.
    #[inline(always)]
    pub(super) fn call_native(&mut self, number: u32) -> bool {
        let site = &self.program.sites[number as usize];
        let (native, is_method, may_wait) =
            (site.native, site.is_method, site.declaration.may_wait());
        if !self.core.charge(site.operands.len()) {
            self.host.fail(FaultKind::Limit);
            return false;
        }
        self.begin_call(Callee::Native(number), site.first_operands);
        match self.invoke(native, is_method) {
            Some(Progress::Wait(state)) => self.wait(native, may_wait, state),
            progress => {
                self.script_mut().waiting = None;
                progress.is_some()
            }
        }
    }

    #[inline(always)]
    fn begin_call(&mut self, callee: Callee, first_operands: [At; FIRST_OPERANDS]) {
        let (height, task_base) = (self.core.height(), self.core.registers.task_base);
        self.run.callee = callee;
        for (index, at) in self.run.first_operands.iter_mut().zip(first_operands) {
            *index = at.unchecked_index(height, task_base);
        }
    }

    /// Starts or prolongs the wait for the native that has just been called, unless that has been cancelled.
    /// Returns whether the native is done.
    #[inline(always)]
    fn wait(&mut self, native: u32, may_wait: bool, state: u64) -> bool {
        let waiting = &mut self.scripts.selected.waiting;
        let before = waiting.take();
        if !may_wait {
            self.complain(native, Complaint::Waits);
            return false;
        }
        let is_cancelled = before.is_some_and(|before| before.is_cancelled);
        if is_cancelled && before.is_some_and(|before| !before.is_cancelled_in_poll) {
            return true;
        }
        *waiting = Some(Waiting { native, state, is_cancelled, is_cancelled_in_poll: false });
        false
    }

    #[inline(always)]
    fn invoke(&mut self, native: u32, is_method: bool) -> Option<Progress> {
        if is_method && !Wanted::Object.accepts(self.operand(0)) {
            self.refuse_operand(0, Wanted::Object);
            return None;
        }
        lend(
            self,
            |state| state.host.import(native),
            |state, bound| state.call_routine(&*bound.function, None),
        )
        .unwrap_or_else(|| self.refuse_unbound(native))
    }

    /// Calls the host function for the native in progress, or else for the function that it `overrides`.
    #[inline(always)]
    fn call_routine(&mut self, routine: &Routine<H>, overrides: Option<u32>) -> Option<Progress> {
        if self.recorder.is_on() {
            return self.record_routine(routine, overrides);
        }
        routine(Call::of(self))
    }

    #[cold]
    fn refuse_unbound(&mut self, native: u32) -> Option<Progress> {
        let bound_arguments = self.other_arities.get(&native).copied();
        self.complain(native, Complaint::Unbound { bound_arguments });
        None
    }

    /// Ends the call whose frame has just been made, by calling the host's override.
    pub(super) fn call_override(&mut self) -> Result<(), Failure> {
        let function = self.core.pop().function;
        self.core.top_mut().position -= 1;
        let call = |state: &mut Self, bound: &BoundFunction<Routine<H>>| {
            state.charge(bound.parameters as usize)?;
            if state.core.height() < bound.parameters {
                return Err(FaultKind::Slot.into());
            }
            state.begin_call(
                Callee::Other(bound.parameters),
                std::array::from_fn(|operand| topmost(bound.parameters, operand)),
            );
            match state.call_routine(&*bound.function, Some(function)) {
                Some(Progress::Done) => Ok(()),
                Some(Progress::Wait(_)) => Err(HostError::new("an override cannot wait").into()),
                None => Err(state.host.take_failure().expect("a call without a result has failed")),
            }
        };
        lend(self, |state| state.host.override_of(function), call).unwrap_or(Ok(()))?;
        self.core.top_mut().position += 1;
        Ok(())
    }

    /// A host function's result, unless anything has gone wrong. That is left in the host table, so that the
    /// result fits in registers.
    #[inline(always)]
    pub(crate) fn settle(&mut self, result: Result<Progress, Failure>) -> Option<Progress> {
        let progress = result.map_err(|failure| self.host.fail(failure)).ok();
        progress.filter(|_| self.host.failure().is_none())
    }

    /// Makes the call of a native fail, since the host has not kept to the rules.
    #[cold]
    fn complain(&mut self, native: u32, complaint: Complaint) {
        let program = self.program.clone();
        self.host.fail(HostError::from(NativeError { program, native, complaint }));
    }

    /// Makes the host call in progress fail, unless it has failed already.
    #[cold]
    fn fail_because(&mut self, kind: FaultKind, cause: Cause) {
        if self.host.failure().is_none() {
            self.run.cause = Some(cause);
            self.host.fail(kind);
        }
    }

    /// Makes the host call in progress fail, since an operand is not what the host function wants.
    #[cold]
    pub(crate) fn refuse_operand(&mut self, operand: usize, wanted: Wanted) {
        let found = self.operand(operand).ty;
        let wanted = if let Wanted::Type(ty) = wanted { ty } else { Type::Object };
        let found = (found != wanted).then_some(found);
        let kind = if found.is_some() { FaultKind::Type } else { FaultKind::Null };
        self.fail_because(kind, Cause::Read { operand, wanted, found });
    }

    /// The index of one of the running instance's slots.
    #[inline]
    pub(super) fn locate(&self, at: At) -> Result<usize, FaultKind> {
        at.index(self.core.height(), self.core.registers.task_base)
    }

    /// The site of the native call in progress.
    #[inline]
    pub(crate) fn site(&self) -> Option<&Site> {
        let Callee::Native(site) = self.run.callee else { return None };
        Some(&self.program.sites[site as usize])
    }

    /// The number of operands of the host call in progress.
    #[inline]
    pub(crate) fn operand_count(&self) -> usize {
        match self.run.callee {
            Callee::Native(site) => self.program.sites[site as usize].operands.len(),
            Callee::Other(count) => count as usize,
        }
    }

    /// The slot of one of those operands.
    #[inline(always)]
    fn operand_index(&self, operand: usize) -> usize {
        if let Some(&index) = self.run.first_operands.get(operand) {
            return index as usize;
        }
        let at = match self.run.callee {
            Callee::Native(site) => self.program.sites[site as usize].operands[operand],
            Callee::Other(count) => topmost(count, operand),
        };
        at.unchecked_index(self.core.height(), self.core.registers.task_base) as usize
    }

    /// An operand of the host call in progress.
    #[inline(always)]
    pub(crate) fn operand(&self, operand: usize) -> &Slot {
        &self.script().slots[self.operand_index(operand)]
    }

    /// Writes an operand of the host call in progress, or makes that call fault when it ends.
    #[inline(always)]
    pub(crate) fn set_operand(&mut self, operand: usize, value: &crate::Value) {
        self.recorder.action(Action::SetArgument, (operand, value));
        let index = self.operand_index(operand);
        if let Some(site) = self.site().filter(|site| !site.may_write(operand)) {
            return self.complain(site.native, Complaint::Writes);
        }
        let slot = &mut self.scripts.selected.slots[index];
        match value.plain() {
            Ok(plain) if plain.ty == slot.ty => {
                slot.assign(&plain);
                self.hold(self.scripts.selected_place(), value);
            }
            _ => self.convert_operand(operand, value),
        }
    }

    /// Writes a text to an operand as [`Self::set_operand`] does, and allocates nothing for it.
    pub(crate) fn set_operand_text(&mut self, operand: usize, units: impl Iterator<Item = u16>) {
        let mut text = std::mem::take(&mut self.strings.spare);
        text.assign(units);
        let value = crate::Value::String(text);
        self.set_operand(operand, &value);
        if let crate::Value::String(text) = value {
            self.strings.spare = text;
        }
    }

    #[inline(never)]
    fn convert_operand(&mut self, operand: usize, value: &crate::Value) {
        let index = self.operand_index(operand);
        let ty = self.script().slots[index].ty;
        self.core.work().charge(value.string_bytes());
        match self.collect_if_due().and_then(|()| self.converted(value, ty)) {
            Ok(slot) => {
                self.script_mut().slots[index] = slot;
                self.hold(self.scripts.selected_place(), value);
            }
            Err(kind) => {
                let cause = match kind {
                    FaultKind::Memory => self.reached(Limit::HeapBytes),
                    FaultKind::Limit => self.reached(Limit::StringBytes),
                    _ => Cause::Written { operand, from: value.ty(), to: ty },
                };
                self.fail_because(kind, cause);
            }
        }
    }

    #[inline]
    pub(crate) fn poll(&self) -> Option<Poll> {
        let &Waiting { state, is_cancelled, .. } = self.script().waiting.as_ref()?;
        Some(Poll { state, seconds: self.run.seconds, is_cancelled })
    }

    /// An instance's waits, oldest first.
    pub(crate) fn waits(&self, index: usize) -> impl Iterator<Item = Wait<'_>> {
        let script = &self.scripts[index];
        let all = script.interruptions.iter().flat_map(|below| below.waiting).chain(script.waiting);
        all.map(|waiting| waiting.describe(&self.program.natives))
    }

    pub(crate) fn cancel(
        &mut self,
        index: usize,
        mut is_chosen: impl FnMut(&Wait<'_>) -> bool,
    ) -> usize {
        let (script, natives) = (&mut self.scripts[index], &self.program.natives);
        let is_in_poll = script.is_running && script.waiting.is_some_and(|wait| !wait.is_cancelled);
        let below = script.interruptions.iter_mut().flat_map(|below| &mut below.waiting);
        let live = below.chain(&mut script.waiting).filter(|waiting| !waiting.is_cancelled);
        let chosen = live.filter(|waiting| is_chosen(&waiting.describe(natives)));
        let count = chosen.map(|waiting| waiting.is_cancelled = true).count();
        if is_in_poll && let Some(waiting) = &mut script.waiting {
            waiting.is_cancelled_in_poll = waiting.is_cancelled;
        }
        count
    }

    /// Carries out `FuncExist`.
    pub(super) fn ask_for_method(
        &mut self,
        operands: [At; 3],
        output: Output,
    ) -> Result<(), Failure> {
        let [object, name, count] = operands.map(|at| self.stack().get(at).copied());
        let (object, name, count) = (object?, name?, count?);
        self.check_output(output)?;
        if [object.ty, name.ty, count.ty] != ops::METHOD_QUERY {
            return Err(FaultKind::Type.into());
        }
        let name = self.strings.heap.get(name.text());
        self.charge(name.len())?;
        let (name, count) = (WideText::from_bytes(name), count.int());
        self.run.callee = Callee::Other(0);
        let exists = match object.object() {
            None => false,
            Some(object) => lend(
                self,
                |state| &state.has_method,
                |state, query| state.ask_host_for_method(query, object, &name, count),
            )
            .unwrap_or_else(|| Ok(self.methods.contains(&(name, count))))?,
        };
        self.collect_if_due()?;
        Ok(self.deliver(Some(exists.into()), output)?)
    }

    /// Checks that an operator's output has its slots.
    pub(super) fn check_output(&mut self, Output { to, pops }: Output) -> Result<(), FaultKind> {
        let height = self.stack().lowered(pops.into())?;
        match to {
            Some(to) => self.locate(to).map(drop),
            None => self.reserve(height as usize + 1),
        }
    }

    /// Pops, and stores or pushes a result if there is one. The output must have been checked.
    pub(super) fn deliver(
        &mut self,
        result: Option<Slot>,
        output: Output,
    ) -> Result<(), FaultKind> {
        let height = self.stack().lowered(output.pops.into())?;
        let index = output.to.map(|to| self.locate(to)).transpose()?;
        let slots = &mut self.scripts.selected.slots;
        match (result, index) {
            (Some(value), Some(index)) => {
                ops::store(&mut slots[index], value, &mut self.strings, self.core.limits())?;
            }
            (Some(value), None) => slots[height as usize] = value,
            (None, _) => {}
        }
        self.core.set_height(height + u32::from(result.is_some() && index.is_none()));
        Ok(())
    }
}

/// An operand among the `count` topmost slots, counted from the deepest.
fn topmost(count: u32, operand: usize) -> At {
    At(operand as i32 - count as i32)
}

impl Waiting {
    fn describe(self, natives: &[Native]) -> Wait<'_> {
        Wait {
            native: &natives[self.native as usize],
            state: self.state,
            is_cancelled: self.is_cancelled,
        }
    }
}
