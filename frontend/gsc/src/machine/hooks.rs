//! The host's callbacks. They get only its data, so they can run in the middle of an instruction.

use hashbrown::HashMap;
use scriptlift_runtime::{HostError, Recovery, Text};

use super::World;
use crate::slot::Slot;
use crate::{Fault, Value};

/// The callbacks, without the host's type.
pub(crate) trait Hooks {
    fn error(&mut self, fault: &dyn Fn() -> Fault);

    /// What the host makes of an error of the running thread.
    fn recovery(&mut self, fault: &dyn Fn() -> Fault) -> Recovery;
    fn print(&mut self, text: &[u8]);
    fn dvar(&mut self, name: u32) -> Option<Text>;
    /// Whether entities keep the field of this name in the host.
    fn backs(&self, name: u32) -> bool;
    /// A field that the entity has not stored.
    fn get_field(&mut self, world: &mut World, entity: u32, name: u32) -> Result<Slot, HostError>;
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
    fn error(&mut self, fault: &dyn Fn() -> Fault) {
        self.1.on_error.iter_mut().for_each(|report| report(self.0, &fault()));
    }

    fn recovery(&mut self, fault: &dyn Fn() -> Fault) -> Recovery {
        let Some(policy) = &mut self.1.on_fault else { return Recovery::Continue };
        let fault = fault();
        let recovery = policy(self.0, &fault);
        if recovery == Recovery::Fail {
            self.1.killing.get_or_insert(fault);
        }
        recovery
    }

    fn print(&mut self, text: &[u8]) {
        self.1.on_print.iter_mut().for_each(|print| print(self.0, text));
    }

    fn dvar(&mut self, name: u32) -> Option<Text> {
        self.1.on_dvar.as_mut()?(self.0, name)
    }

    fn backs(&self, name: u32) -> bool {
        self.1.fields.contains_key(&name)
    }

    fn get_field(&mut self, world: &mut World, entity: u32, name: u32) -> Result<Slot, HostError> {
        let number = world.heap.objects[entity].number;
        let value = match (self.1.fields.get_mut(&name), &mut self.1.on_unset) {
            (Some(backing), _) => (backing.get)(self.0, number)?,
            (None, Some(answer)) => answer(self.0, number, world.heap.strings.get(name)),
            (None, None) => return Ok(Slot::UNDEFINED),
        };
        Ok(world.slot_of(&value)?)
    }

    fn set_field(
        &mut self,
        world: &World,
        entity: u32,
        name: u32,
        value: Slot,
    ) -> Result<(), HostError> {
        let backing = self.1.fields.get_mut(&name).expect("the caller has asked");
        (backing.set)(self.0, world.heap.objects[entity].number, world.value_of(value))
    }
}
