//! Calls natives, polls those that wait, and gives them their arguments.

use scriptlift_runtime::{HostError, Limit};

use super::explain::{Cause, Complaint, NativeError};
use super::{Callee, State, Stop};
use crate::fault::Failure;
use crate::program::Site;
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
            Self::Type(ty) => slot.ty == ty || ops::fits(*slot, ty),
            Self::Object => slot.ty == Type::Object && slot.object().is_some(),
        }
    }
}

impl<H> State<H> {
    /// Calls or polls the native that the top frame is at, and moves on unless it waits.
    #[inline(always)]
    pub(super) fn call_native(&mut self, number: u32) -> Result<(), Stop> {
        let (site, thread) = (&self.program.sites[number as usize], &self.core);
        let (native, may_wait) = (site.native, site.declaration.may_wait());
        self.charge(site.operands.len())?;
        self.operands.clear();
        for at in &site.operands {
            self.operands.push(
                at.index(thread.height(), thread.registers.task_base)
                    .inspect_err(|_| self.scripts[self.run.script].waiting = None)?
                    as u32,
            );
        }
        self.run.callee = Callee::Native(number);
        let was_cancelled =
            self.script().waiting.as_ref().is_some_and(|waiting| waiting.is_cancelled);
        let progress = self.invoke(native, site.is_method);

        let waiting = &mut self.scripts[self.run.script].waiting;
        let is_cancelled = waiting.as_ref().is_some_and(|waiting| waiting.is_cancelled);
        *waiting = None;
        match progress {
            Some(Progress::Wait(_)) if !may_wait => {
                Err(Stop::Fault(self.blame(native, Complaint::Waits)))
            }
            Some(Progress::Wait(state)) if !was_cancelled => {
                *waiting = Some(Waiting { native, state, is_cancelled });
                Err(Stop::Wait)
            }
            Some(_) => {
                self.core.top_mut().position += 1;
                Ok(())
            }
            None => Err(self.take_misuse()),
        }
    }

    #[inline(always)]
    fn invoke(&mut self, native: u32, is_method: bool) -> Option<Progress> {
        if is_method && !Wanted::Object.accepts(self.operand(0)) {
            let failure = self.refuse_operand(0, Wanted::Object);
            return self.settle(Err(failure));
        }
        #[expect(unsafe_code, reason = "lends a host function")]
        // SAFETY: the loan ends in this function, which has the machine to itself.
        let routine =
            unsafe { self.routines[native as usize].lend().or_else(|| self.unbound.lend()) };
        match routine {
            Some(routine) => routine(Call::of(self)),
            None => {
                let bound_arguments = self.other_arities.get(&native).copied();
                self.settle(Err(self.blame(native, Complaint::Unbound { bound_arguments })))
            }
        }
    }

    /// A host function's result, unless anything has gone wrong. That is left in the run, so that the
    /// result fits in registers.
    #[inline(always)]
    pub(crate) fn settle(&mut self, result: Result<Progress, Failure>) -> Option<Progress> {
        result.map_err(|failure| self.misuse(failure)).ok().filter(|_| self.run.misuse.is_none())
    }

    #[cold]
    fn misuse(&mut self, failure: Failure) {
        self.run.misuse.get_or_insert(failure);
    }

    #[cold]
    pub(super) fn take_misuse(&mut self) -> Stop {
        Stop::Fault(self.run.misuse.take().expect("a call without a result has failed"))
    }

    #[cold]
    fn blame(&self, native: u32, complaint: Complaint) -> Failure {
        HostError::from(NativeError { program: self.program.clone(), native, complaint }).into()
    }

    /// Notes the cause of a failure inside the host call in progress, unless another has come first.
    #[cold]
    fn failure_because(&mut self, kind: FaultKind, cause: Cause) -> Failure {
        if self.run.misuse.is_none() {
            self.run.cause = Some(cause);
        }
        kind.into()
    }

    /// The failure for an operand that is not what the host function wants.
    #[cold]
    pub(crate) fn refuse_operand(&mut self, operand: usize, wanted: Wanted) -> Failure {
        let found = self.operand(operand).ty;
        let wanted = if let Wanted::Type(ty) = wanted { ty } else { Type::Object };
        if found == wanted {
            self.failure_because(FaultKind::Null, Cause::Read { operand, wanted, found: None })
        } else {
            self.failure_because(
                FaultKind::Type,
                Cause::Read { operand, wanted, found: Some(found) },
            )
        }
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

    #[inline(always)]
    fn operand_index(&self, operand: usize) -> usize {
        *self.operands.get(operand).expect("an `Argument` belongs to the call that gave it")
            as usize
    }

    /// An operand of the host call in progress.
    #[inline(always)]
    pub(crate) fn operand(&self, operand: usize) -> &Slot {
        &self.script().slots[self.operand_index(operand)]
    }

    /// Writes an operand of the host call in progress, or makes that call fault when it ends.
    #[inline(always)]
    pub(crate) fn set_operand(&mut self, operand: usize, value: &crate::Value) {
        let index = self.operand_index(operand);
        if let Some(site) = self.site().filter(|site| !site.may_write(operand)) {
            return self.misuse(self.blame(site.native, Complaint::Writes));
        }
        let slot = &mut self.script_mut().slots[index];
        match value.plain() {
            Ok(plain) if plain.ty == slot.ty => {
                slot.assign(&plain);
                self.hold(self.run.script, value);
            }
            _ => self.convert_operand(operand, value),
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
                self.hold(self.run.script, value);
            }
            Err(kind) => {
                let cause = match kind {
                    FaultKind::Memory => self.reached(Limit::HeapBytes),
                    FaultKind::Limit => self.reached(Limit::StringBytes),
                    _ => Cause::Written { operand, from: value.ty(), to: ty },
                };
                let failure = self.failure_because(kind, cause);
                self.misuse(failure);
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
        let below = script.interruptions.iter_mut().flat_map(|below| &mut below.waiting);
        let live = below.chain(&mut script.waiting).filter(|waiting| !waiting.is_cancelled);
        let chosen = live.filter(|waiting| is_chosen(&waiting.describe(natives)));
        chosen.map(|waiting| waiting.is_cancelled = true).count()
    }

    /// Carries out `FuncExist`.
    pub(super) fn ask_for_method(&mut self, operands: [At; 3], output: Output) -> Result<(), Stop> {
        let [object, name, count] = operands.map(|at| self.stack().get(at).copied());
        let (object, name, count) = (object?, name?, count?);
        self.check_output(output)?;
        if [object.ty, name.ty, count.ty] != ops::METHOD_QUERY {
            return Err(FaultKind::Type.into());
        }
        let name = self.strings.heap.get(name.text());
        self.charge(name.len())?;
        let (name, count) = (WideText::from_bytes(name), count.int());
        self.run.callee = Callee::Other;
        self.operands.clear();
        #[expect(unsafe_code, reason = "lends a host function")]
        // SAFETY: the loan ends in this function, which has the machine to itself.
        let query = unsafe { self.has_method.lend() };
        let exists = match object.object().map(|object| (object, query)) {
            None => false,
            Some((_, None)) => self.methods.contains(&(name, count)),
            Some((object, Some(query))) => {
                let answer = query(Call::of(self), object, &name, count);
                answer.map_err(Stop::Fault)?
            }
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
        let slots = &mut self.scripts[self.run.script].slots;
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

impl Waiting {
    fn describe(self, natives: &[Native]) -> Wait<'_> {
        Wait {
            native: &natives[self.native as usize],
            state: self.state,
            is_cancelled: self.is_cancelled,
        }
    }
}
