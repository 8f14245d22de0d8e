//! Calls natives, polls those that wait, and reads and writes their operands. A call's *operands* are a method's
//! receiver and then the arguments.

use scriptlift_runtime::{BoundFunction, HostError, Limit, lend};

use super::explain::{Cause, NativeError, Violation};
use super::{Action, Callee, State, Stop};
use crate::fault::Failure;
use crate::program::{FIRST_OPERANDS, Site};
use crate::slot::{Output, Slot, SlotRef, Type};
use crate::{Call, FaultKind, Native, WideText, ops};

/// A native's result, which says whether it has finished or its script must wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// The native has finished, and the script goes on.
    Done,
    /// The script waits. In each later run the native is called again, and finds this number in [`Poll::state`].
    Wait(u64),
}

/// The state of a wait, which a native receives when it is called again after [`Progress::Wait`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Poll {
    /// The number that the native last returned in [`Progress::Wait`].
    pub state: u64,
    /// The elapsed time in seconds, as the host passed it to this run. It is 0 in a run that an event has started.
    pub seconds: f32,
    /// Whether the wait has been cancelled. It then ends, whatever the native returns.
    pub is_cancelled: bool,
}

/// A native that an instance waits for. Handlers may be running on top of the wait.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Wait<'a> {
    /// The native that is waiting.
    pub native: &'a Native,
    /// The number that the native last returned in [`Progress::Wait`].
    pub state: u64,
    /// Whether the wait has been cancelled.
    pub is_cancelled: bool,
}

/// The machine's record of a native that waits.
#[derive(Clone, Copy, Debug)]
pub(super) struct Waiting {
    pub(super) native: u32,
    pub(super) state: u64,
    pub(super) is_cancelled: bool,
    /// Whether the wait was cancelled during the poll in progress. It then ends at the next poll, not at this one.
    pub(super) is_cancelled_in_poll: bool,
}

/// The type that a host function requires of one operand.
#[derive(Clone, Copy, Debug)]
pub enum Wanted {
    Anything,
    /// Any value that a store could convert to this type.
    Type(Type),
    /// An object that is not null.
    Object,
}

/// A type-erased host function, which checks and reads its own parameters. Its result has passed through
/// [`State::store_host_result`], so `None` means that the host table holds a failure.
pub(crate) type HostFn<H> = dyn Fn(&mut Call<H>) -> Option<Progress> + Send + Sync;

impl Wanted {
    /// Returns whether an operand meets this requirement: it has the wanted type or can be converted to it, or it is a
    /// non-null object if one is wanted.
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
    /// Executes the `Native` instruction that the top frame is at, after checking that its operands are on the stack.
    /// It calls a host function, and `site` is its index in the program's `sites`. The error says whether the script
    /// must wait or has faulted.
    #[inline(never)]
    pub(super) fn interpret_native(&mut self, site: u32) -> Result<(), Stop> {
        let operands = &self.program.sites[site as usize].operands;
        if operands.iter().any(|&at| self.locate(at).is_err()) {
            let kind = self.charge(operands.len()).err().unwrap_or(FaultKind::Slot);
            self.current_mut().waiting = None;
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

    /// Calls a native (host function) that is declared a leaf, which promises not to use the machine. So native code
    /// need not have written its state to memory. `site` is the call's index in the program's `sites`. Returns whether
    /// the native is done. If it is not, the host table holds a failure.
    #[inline(always)]
    pub(super) fn call_leaf(&mut self, site: u32) -> bool {
        self.core.begin_leaf();
        let is_done = self.call_native(site);
        if self.core.end_leaf() {
            return is_done;
        }
        self.report_violation(
            self.site().expect("a native has been called").native,
            Violation::UsesMachine,
        );
        false
    }

    /// Finishes the call of a leaf, which is a host function that has promised not to use the machine. Does the
    /// collections of strings and objects that were deferred during it, and advances past the instruction. Fails if the
    /// leaf has failed or the heap is full. Native code must have written its state to memory.
    #[inline(never)]
    pub(super) fn finish_leaf(&mut self) -> Result<(), Stop> {
        if self.host.failure().is_some() {
            return Err(Stop::Fault);
        }
        self.collect_if_due().map_err(|kind| self.fail(kind))?;
        self.sweep_if_due(self.instances.selected_index());
        self.core.top_mut().position += 1;
        Ok(())
    }

    /// Calls a native (host function), for the first time or again after it has suspended the script. `number` is the
    /// call's index in the program's `sites`, and its operands must be on the stack. Returns whether it is done. If it
    /// is not, either the host table holds a failure or the native waits.
    #[inline(always)]
    pub(super) fn call_native(&mut self, number: u32) -> bool {
        let site = &self.program.sites[number as usize];
        let native = site.native;
        let is_method = site.is_method;
        let may_wait = site.declaration.may_wait();
        if !self.core.charge(site.operands.len()) {
            self.host.fail(FaultKind::Limit);
            return false;
        }
        self.begin_call(Callee::Native(number), site.first_operands);
        match self.invoke(native, is_method) {
            Some(Progress::Wait(state)) => self.wait(native, may_wait, state),
            progress => {
                self.current_mut().waiting = None;
                progress.is_some()
            }
        }
    }

    /// Records the target of a host call, and the slot indices of its first operands.
    #[inline(always)]
    fn begin_call(&mut self, callee: Callee, first_operands: [SlotRef; FIRST_OPERANDS]) {
        let height = self.core.height();
        let task_base = self.core.registers.task_base;
        self.run.callee = callee;
        for (index, at) in self.run.first_operands.iter_mut().zip(first_operands) {
            *index = at.unchecked_index(height, task_base);
        }
    }

    /// Handles a native (host function) that has returned `Progress::Wait(state)`. Returns true if the wait was
    /// cancelled before this call, so that the script goes on. Otherwise returns false: the wait is recorded, or the
    /// call fails if `may_wait` is false because the native was declared never to wait.
    #[inline(always)]
    fn wait(&mut self, native: u32, may_wait: bool, state: u64) -> bool {
        let waiting = &mut self.instances.selected.waiting;
        let before = waiting.take();
        if !may_wait {
            self.report_violation(native, Violation::Waits);
            return false;
        }
        let is_cancelled = before.is_some_and(|before| before.is_cancelled);
        if is_cancelled && before.is_some_and(|before| !before.is_cancelled_in_poll) {
            return true;
        }
        *waiting = Some(Waiting { native, state, is_cancelled, is_cancelled_in_poll: false });
        false
    }

    /// Calls the host function that is bound to a native. Returns `None` if that fails, if the native is not bound, or
    /// if a method's receiver is not an object.
    #[inline(always)]
    fn invoke(&mut self, native: u32, is_method: bool) -> Option<Progress> {
        if is_method && !Wanted::Object.accepts(self.operand(0)) {
            self.refuse_operand(0, Wanted::Object);
            return None;
        }
        lend(
            self,
            |state| state.host.import(native),
            |state, bound| state.call_host_function(&*bound.function, None),
        )
        .unwrap_or_else(|| self.refuse_unbound(native))
    }

    /// Calls a host function, and logs the call if the machine is recording. `overrides` is the script function that it
    /// replaces, or `None` for a native.
    #[inline(always)]
    fn call_host_function(
        &mut self,
        host_function: &HostFn<H>,
        overrides: Option<u32>,
    ) -> Option<Progress> {
        if self.recorder.is_on() {
            return self.record_bound_call(host_function, overrides);
        }
        host_function(Call::of(self))
    }

    /// Makes the call of the host function with the index `native` fail, because the host has not bound it. Always
    /// returns `None`, as a failed call does.
    #[cold]
    fn refuse_unbound(&mut self, native: u32) -> Option<Progress> {
        let bound_arguments = self.other_arities.get(&native).copied();
        self.report_violation(native, Violation::Unbound { bound_arguments });
        None
    }

    /// Pops the frame of an overridden function that has just been called, and calls the host's override instead.
    pub(super) fn call_override(&mut self) -> Result<(), Failure> {
        let function = self.core.pop().function;
        self.core.top_mut().position -= 1;
        let call = |state: &mut Self, bound: &BoundFunction<HostFn<H>>| {
            state.charge(bound.parameters as usize)?;
            if state.core.height() < bound.parameters {
                return Err(FaultKind::Slot.into());
            }
            state.begin_call(
                Callee::Other(bound.parameters),
                std::array::from_fn(|operand| topmost(bound.parameters, operand)),
            );
            match state.call_host_function(&*bound.function, Some(function)) {
                Some(Progress::Done) => Ok(()),
                Some(Progress::Wait(_)) => Err(HostError::new("an override cannot wait").into()),
                None => Err(state.host.take_failure().expect("a call without a result has failed")),
            }
        };
        lend(self, |state| state.host.override_of(function), call).unwrap_or(Ok(()))?;
        self.core.top_mut().position += 1;
        Ok(())
    }

    /// Stores a host function's failure in the host table, so that the result fits in registers. Returns the function's
    /// progress, or `None` if anything has gone wrong during the call.
    #[inline(always)]
    pub(crate) fn store_host_result(
        &mut self,
        result: Result<Progress, Failure>,
    ) -> Option<Progress> {
        match result {
            Ok(progress) if self.host.failure().is_none() => Some(progress),
            Ok(_) => None,
            Err(failure) => {
                self.host.fail(failure);
                None
            }
        }
    }

    /// Makes the call of a native fail, because the host has not bound it or has broken its declaration.
    #[cold]
    fn report_violation(&mut self, native: u32, violation: Violation) {
        let program = self.program.clone();
        self.host.fail(HostError::from(NativeError { program, native, violation }));
    }

    /// Makes the host call in progress fail, unless it has failed already.
    #[cold]
    fn fail_because(&mut self, kind: FaultKind, cause: Cause) {
        if self.host.failure().is_none() {
            self.run.cause = Some(cause);
            self.host.fail(kind);
        }
    }

    /// Makes the host call in progress fail, because an operand does not have the type that the host function requires.
    #[cold]
    pub(crate) fn refuse_operand(&mut self, operand: usize, wanted: Wanted) {
        let found = self.operand(operand).ty;
        let wanted = if let Wanted::Type(ty) = wanted { ty } else { Type::Object };
        let found = (found != wanted).then_some(found);
        let kind = if found.is_some() { FaultKind::Type } else { FaultKind::Null };
        self.fail_because(kind, Cause::Read { operand, wanted, found });
    }

    /// Returns the index of the current instance's slot `at`, or a fault if it is outside the stack.
    #[inline]
    pub(super) fn locate(&self, at: SlotRef) -> Result<usize, FaultKind> {
        at.index(self.core.height(), self.core.registers.task_base)
    }

    /// Returns the decoded instruction of the native (host function) whose call is in progress, or `None` in another
    /// kind of host call.
    #[inline]
    pub(crate) fn site(&self) -> Option<&Site> {
        let Callee::Native(site) = self.run.callee else { return None };
        Some(&self.program.sites[site as usize])
    }

    /// Returns the number of operands of the host call in progress.
    #[inline]
    pub(crate) fn operand_count(&self) -> usize {
        match self.run.callee {
            Callee::Native(site) => self.program.sites[site as usize].operands.len(),
            Callee::Other(count) => count as usize,
        }
    }

    /// Returns the slot index of an operand of the host call in progress.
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

    /// Returns an operand of the host call in progress.
    #[inline(always)]
    pub(crate) fn operand(&self, operand: usize) -> &Slot {
        &self.current().slots[self.operand_index(operand)]
    }

    /// Writes an operand of the host call in progress, or makes that call fault when it ends.
    #[inline(always)]
    pub(crate) fn set_operand(&mut self, operand: usize, value: &crate::Value) {
        self.recorder.action(Action::SetArgument, (operand, value));
        let index = self.operand_index(operand);
        if let Some(site) = self.site().filter(|site| !site.may_write(operand)) {
            return self.report_violation(site.native, Violation::Writes);
        }
        let slot = &mut self.instances.selected.slots[index];
        match value.plain() {
            Ok(plain) if plain.ty == slot.ty => {
                slot.assign(&plain);
                self.hold(self.instances.selected_index(), value);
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

    /// Writes a string, or a value that needs a conversion, to an operand. If that fails, the host call faults when it
    /// ends.
    #[inline(never)]
    fn convert_operand(&mut self, operand: usize, value: &crate::Value) {
        let index = self.operand_index(operand);
        let ty = self.current().slots[index].ty;
        self.core.work().charge(value.string_bytes());
        match self.collect_if_due().and_then(|()| self.converted(value, ty)) {
            Ok(slot) => {
                self.current_mut().slots[index] = slot;
                self.hold(self.instances.selected_index(), value);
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

    /// Returns what a host function is told when it is called again after suspending the current instance. Returns
    /// `None` if the instance is not waiting, as in the function's first call.
    #[inline]
    pub(crate) fn poll(&self) -> Option<Poll> {
        let &Waiting { state, is_cancelled, .. } = self.current().waiting.as_ref()?;
        Some(Poll { state, seconds: self.run.seconds, is_cancelled })
    }

    /// Returns the waits of the instance at `index`, oldest first.
    pub(crate) fn waits(&self, index: usize) -> impl Iterator<Item = Wait<'_>> {
        let instance_data = &self.instances[index];
        let all = instance_data
            .interruptions
            .iter()
            .flat_map(|below| below.waiting)
            .chain(instance_data.waiting);
        all.map(|waiting| waiting.describe(&self.program.natives))
    }

    /// Cancels each wait of the instance at `index` that `is_chosen` selects and that is not yet cancelled. Returns
    /// their number.
    pub(crate) fn cancel(
        &mut self,
        index: usize,
        mut is_chosen: impl FnMut(&Wait<'_>) -> bool,
    ) -> usize {
        let instance_data = &mut self.instances[index];
        let natives = &self.program.natives;
        let is_in_poll = instance_data.is_running
            && instance_data.waiting.is_some_and(|wait| !wait.is_cancelled);
        let below = instance_data.interruptions.iter_mut().flat_map(|below| &mut below.waiting);
        let live = below.chain(&mut instance_data.waiting).filter(|waiting| !waiting.is_cancelled);
        let mut count = 0;
        for waiting in live {
            if is_chosen(&waiting.describe(natives)) {
                waiting.is_cancelled = true;
                count += 1;
            }
        }
        if is_in_poll && let Some(waiting) = &mut instance_data.waiting {
            waiting.is_cancelled_in_poll = waiting.is_cancelled;
        }
        count
    }

    /// Executes `FuncExist`, which tests whether an object has a method.
    pub(super) fn ask_for_method(
        &mut self,
        operands: [SlotRef; 3],
        output: Output,
    ) -> Result<(), Failure> {
        let [object, name, count] = operands.map(|at| self.stack().get(at).copied());
        let object = object?;
        let name = name?;
        let count = count?;
        self.check_output(output)?;
        if [object.ty, name.ty, count.ty] != ops::METHOD_QUERY {
            return Err(FaultKind::Type.into());
        }
        let name = self.strings.heap.get(name.text());
        self.charge(name.len())?;
        let name = WideText::from_bytes(name);
        let count = count.int();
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

    /// Checks that the stack has the slots that `output` pops and stores in, or makes room for the slot that it pushes.
    pub(super) fn check_output(&mut self, Output { to, pops }: Output) -> Result<(), FaultKind> {
        let height = self.stack().lowered(pops.into())?;
        match to {
            Some(to) => self.locate(to).map(drop),
            None => self.reserve(height as usize + 1),
        }
    }

    /// Applies the pops of `output`, and stores or pushes `result` if there is one. [`Self::check_output`] must have
    /// succeeded.
    pub(super) fn deliver(
        &mut self,
        result: Option<Slot>,
        output: Output,
    ) -> Result<(), FaultKind> {
        let height = self.stack().lowered(output.pops.into())?;
        let index = output.to.map(|to| self.locate(to)).transpose()?;
        let slots = &mut self.instances.selected.slots;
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

/// Returns the slot of an operand among the `count` topmost slots, counted from the deepest.
fn topmost(count: u32, operand: usize) -> SlotRef {
    SlotRef(operand as i32 - count as i32)
}

impl Waiting {
    /// Returns the host's view of this wait. `natives` is the program's table of host functions.
    fn describe(self, natives: &[Native]) -> Wait<'_> {
        Wait {
            native: &natives[self.native as usize],
            state: self.state,
            is_cancelled: self.is_cancelled,
        }
    }
}
