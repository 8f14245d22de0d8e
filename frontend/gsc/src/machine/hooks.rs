//! The host's callbacks. They get only its data, so they can run in the middle of an instruction.

use hashbrown::HashMap;
use scriptlift_runtime::{HostError, Recovery, Text, in_host_float_mode};

use super::World;
use crate::slot::Slot;
use crate::{Fault, Value};

/// The callbacks, without the host's type.
pub(crate) trait Hooks {
    /// Whether the host wants to hear of errors. If not, they are only counted.
    fn listens(&self) -> bool;
    fn error(&mut self, fault: &Fault);
    /// What the host makes of an error of the running thread.
    fn recovery(&mut self, fault: Fault) -> Recovery;
    /// Reports an error that kills the running thread.
    fn fatal(&mut self, fault: Fault);
    fn print(&mut self, text: &[u8]);
    fn dvar(&mut self, name: u32) -> Option<Text>;
    /// Whether entities keep the field of this name in the host.
    fn backs(&self, name: u32) -> bool;
    /// A field that the entity has not stored, unless the host has no callback for it.
    fn get_field(
        &mut self,
        world: &mut World,
        entity: u32,
        name: u32,
    ) -> Option<Result<Slot, HostError>>;
    fn set_field(
        &mut self,
        world: &World,
        entity: u32,
        name: u32,
        value: Slot,
    ) -> Result<(), HostError>;
}

type Getter<H> = dyn FnMut(&mut H, u64) -> Result<Value, HostError> + Send;
type Setter<H> = dyn FnMut(&mut H, u64, Value) -> Result<(), HostError> + Send;
type OnError<H> = dyn FnMut(&mut H, &Fault) + Send;
type OnFault<H> = dyn FnMut(&mut H, &Fault) -> Recovery + Send;
type OnPrint<H> = dyn FnMut(&mut H, &[u8]) + Send;
type OnDvar<H> = dyn FnMut(&mut H, u32) -> Option<Text> + Send;
type OnUnset<H> = dyn FnMut(&mut H, u64, &[u8]) -> Value + Send;

pub(crate) struct Backing<H> {
    pub(crate) get: Box<Getter<H>>,
    pub(crate) set: Box<Setter<H>>,
}

pub(crate) struct Callbacks<H> {
    pub(crate) on_error: Option<Box<OnError<H>>>,
    pub(crate) on_fault: Option<Box<OnFault<H>>>,
    /// The first fault that has killed a thread since the host last asked for a run.
    pub(crate) killing: Option<Fault>,
    pub(crate) on_print: Option<Box<OnPrint<H>>>,
    pub(crate) on_dvar: Option<Box<OnDvar<H>>>,
    pub(crate) on_unset: Option<Box<OnUnset<H>>>,
    /// By name.
    pub(crate) fields: HashMap<u32, Backing<H>>,
}

impl<H> Default for Callbacks<H> {
    fn default() -> Self {
        Self {
            on_error: None,
            on_fault: None,
            killing: None,
            on_print: None,
            on_dvar: None,
            on_unset: None,
            fields: HashMap::new(),
        }
    }
}

pub(crate) struct Hooked<'a, H>(pub(crate) &'a mut H, pub(crate) &'a mut Callbacks<H>);

impl<H> Hooks for Hooked<'_, H> {
    fn listens(&self) -> bool {
        self.1.on_error.is_some() || self.1.on_fault.is_some()
    }

    fn error(&mut self, fault: &Fault) {
        if let Some(report) = &mut self.1.on_error {
            in_host_float_mode(|| report(self.0, fault));
        }
    }

    fn fatal(&mut self, fault: Fault) {
        self.error(&fault);
        self.1.killing.get_or_insert(fault);
    }

    fn recovery(&mut self, fault: Fault) -> Recovery {
        let Some(policy) = &mut self.1.on_fault else { return Recovery::Continue };
        let recovery = in_host_float_mode(|| policy(self.0, &fault));
        if recovery == Recovery::Fail {
            self.1.killing.get_or_insert(fault);
        }
        recovery
    }

    fn print(&mut self, text: &[u8]) {
        if let Some(print) = &mut self.1.on_print {
            in_host_float_mode(|| print(self.0, text));
        }
    }

    fn dvar(&mut self, name: u32) -> Option<Text> {
        let read = self.1.on_dvar.as_mut()?;
        in_host_float_mode(|| read(self.0, name))
    }

    fn backs(&self, name: u32) -> bool {
        self.1.fields.contains_key(&name)
    }

    fn get_field(
        &mut self,
        world: &mut World,
        entity: u32,
        name: u32,
    ) -> Option<Result<Slot, HostError>> {
        let number = world.heap.objects[entity].number;
        let value = match (self.1.fields.get_mut(&name), &mut self.1.on_unset) {
            (Some(backing), _) => in_host_float_mode(|| (backing.get)(self.0, number)),
            (None, Some(answer)) => {
                Ok(in_host_float_mode(|| answer(self.0, number, world.heap.strings.get(name))))
            }
            (None, None) => return None,
        };
        Some(value.and_then(|value| Ok(world.slot_of(&value)?)))
    }

    fn set_field(
        &mut self,
        world: &World,
        entity: u32,
        name: u32,
        value: Slot,
    ) -> Result<(), HostError> {
        let backing = self.1.fields.get_mut(&name).expect("the caller has asked");
        let (number, value) = (world.heap.objects[entity].number, world.value_of(value));
        in_host_float_mode(|| (backing.set)(self.0, number, value))
    }
}
