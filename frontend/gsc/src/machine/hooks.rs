//! The host's callbacks. They get only the host's data, not the machine, so they can run in the middle of an
//! instruction.

use scriptlift_common::recording::{Item, Recorder, Word};
use scriptlift_runtime::{FaultPolicy, HostError, Recovery, Text, in_host_float_mode};

use super::record::Callback;
use crate::slot::Slot;
use crate::world::{Hooks, World};
use crate::{Fault, FaultKind, FieldAccessor, Value};

type OnError<H> = dyn FnMut(&mut H, &Fault) + Send;
type OnPrint<H> = dyn FnMut(&mut H, &[u8]) + Send;
type OnDvar<H> = dyn FnMut(&mut H, u32) -> Option<Text> + Send;
type OnUnset<H> = dyn FnMut(&mut H, u64, &[u8]) -> Value + Send;

/// The callbacks that the host has set on a machine, apart from its builtins.
pub(crate) struct Callbacks<H> {
    pub(crate) on_error: Option<Box<OnError<H>>>,
    pub(crate) on_fault: FaultPolicy<H, FaultKind>,
    /// The first fault that has killed a thread since the host last asked for a run.
    pub(crate) first_kill: Option<Fault>,
    pub(crate) on_print: Option<Box<OnPrint<H>>>,
    pub(crate) on_dvar: Option<Box<OnDvar<H>>>,
    pub(crate) on_unset: Option<Box<OnUnset<H>>>,
    /// The accessors of the bound fields.
    pub(crate) accessors: Vec<Box<dyn FieldAccessor<H>>>,
}

impl<H> Default for Callbacks<H> {
    fn default() -> Self {
        Self {
            on_error: None,
            on_fault: FaultPolicy::default(),
            first_kill: None,
            on_print: None,
            on_dvar: None,
            on_unset: None,
            accessors: Vec::new(),
        }
    }
}

/// The host's data and its callbacks, which together implement [`Hooks`].
pub(crate) struct HostHooks<'a, H>(pub(crate) &'a mut H, pub(crate) &'a mut Callbacks<H>);

impl<H> Hooks for HostHooks<'_, H> {
    fn listens(&self) -> bool {
        self.1.on_error.is_some() || self.1.on_fault.is_set()
    }

    fn error(&mut self, recorder: &Recorder, fault: &Fault) {
        if let Some(report) = &mut self.1.on_error {
            recorder.callback(Callback::Error, fault);
            in_host_float_mode(|| report(self.0, fault));
            recorder.answer(());
        }
    }

    fn fatal(&mut self, recorder: &Recorder, fault: Fault) {
        self.error(recorder, &fault);
        self.1.first_kill.get_or_insert(fault);
    }

    fn recovery(&mut self, recorder: &Recorder, fault: Fault) -> Recovery {
        if !self.1.on_fault.is_set() {
            return Recovery::Continue;
        }
        let recovery = recorder.ask(&mut self.1.on_fault, self.0, &fault);
        if recovery == Recovery::Fail {
            self.1.first_kill.get_or_insert(fault);
        }
        recovery
    }

    fn print(&mut self, recorder: &Recorder, text: &[u8]) {
        if let Some(print) = &mut self.1.on_print {
            recorder.callback(Callback::Print, text);
            in_host_float_mode(|| print(self.0, text));
            recorder.answer(());
        }
    }

    fn dvar(&mut self, recorder: &Recorder, name: u32) -> Option<Text> {
        let read = self.1.on_dvar.as_mut()?;
        recorder.callback(Callback::Dvar, name);
        let value = in_host_float_mode(|| read(self.0, name));
        recorder.answer(&value);
        value
    }

    #[inline(always)]
    fn get_field(
        &mut self,
        world: &mut World,
        entity: u32,
        accessor: u32,
    ) -> Result<Slot, HostError> {
        let number = world.heap.objects[entity].number;
        if world.recorder.is_on() {
            world.record_accessor_call(Callback::GetField, accessor, number, ());
        }
        let accessor = &mut self.1.accessors[accessor as usize];
        let data = &mut *self.0;
        let value = in_host_float_mode(move || accessor.get(data, number));
        let answer = value.and_then(|value| Ok(world.slot_of(value)?));
        if world.recorder.is_on() {
            world.record_field_answer(&answer);
        }
        answer
    }

    #[inline(always)]
    fn set_field(
        &mut self,
        world: &World,
        entity: u32,
        accessor: u32,
        value: Slot,
    ) -> Result<(), HostError> {
        let number = world.heap.objects[entity].number;
        let value = world.value_ref_of(value);
        if world.recorder.is_on() {
            world.record_accessor_call(Callback::SetField, accessor, number, value);
        }
        let accessor = &mut self.1.accessors[accessor as usize];
        let answer = in_host_float_mode(|| accessor.set(self.0, number, value));
        world.recorder.answer(&answer);
        answer
    }

    fn unset_field(
        &mut self,
        world: &mut World,
        entity: u32,
        name: u32,
    ) -> Option<Result<Slot, HostError>> {
        let answer = self.1.on_unset.as_mut()?;
        let number = world.heap.objects[entity].number;
        let name = world.heap.strings.get(name);
        world.recorder.callback(Callback::UnsetField, (Word(name), Item::Id(number)));
        let value = in_host_float_mode(|| answer(self.0, number, name));
        let answer = world.slot_of((&value).into()).map_err(HostError::from);
        if world.recorder.is_on() {
            world.record_field_answer(&answer);
        }
        Some(answer)
    }
}
