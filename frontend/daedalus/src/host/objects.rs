//! The host's side of objects: making, initialising and releasing them.

use super::mismatch;
use crate::objects::Details;
use crate::{Error, Object, Store, Symbol, ToSymbol};

impl<H: 'static> Store<H> {
    /// Makes an object for an instance and initialises it, as the games do for each NPC and item.
    /// The host holds it until [`release`](Self::release).
    pub fn instantiate(&mut self, instance: impl ToSymbol) -> Result<Object, Error> {
        let instance = instance.to_symbol(self.program())?;
        let object = self.create_object(instance)?;
        match self.initialise(instance, object) {
            Ok(()) => Ok(object),
            Err(error) => self.release(object).and(Err(error)),
        }
    }

    /// Makes a blank object of the class that `symbol` is or leads to, and runs no code. The host
    /// holds it until [`release`](Self::release).
    pub fn create_object(&mut self, symbol: impl ToSymbol) -> Result<Object, Error> {
        let info = self.info(symbol)?;
        let symbol = info.symbol();
        let class = self.program().layout.lineage[symbol.0 as usize];
        let class = class.ok_or_else(|| mismatch(info, "has no class"))?;
        self.state_mut().add_object(class, symbol.0)
    }

    /// Puts an object in an instance's variable, and runs the instance's code on it. `SELF` holds
    /// the object meanwhile.
    pub fn initialise(&mut self, instance: impl ToSymbol, object: Object) -> Result<(), Error> {
        let info = self.info(instance)?;
        let instance = info.symbol();
        let body =
            self.program().symbols[instance.0 as usize].routine.filter(|_| info.is_instance());
        let body = body.ok_or_else(|| mismatch(info, "is not an instance with code"))?;
        self.set(instance, object)?;
        let state = self.state_mut();
        state.initialise(body, state.object_index(object)?)
    }

    /// Holds an object once more.
    pub fn retain(&mut self, object: Object) -> Result<(), Error> {
        let details = self.details_mut(object)?;
        details.holds = details.holds.checked_add(1).ok_or(Error::OutOfMemory)?;
        Ok(())
    }

    /// Holds an object once less. It is freed some time after neither the host nor a script does.
    pub fn release(&mut self, object: Object) -> Result<(), Error> {
        let details = self.details_mut(object)?;
        details.holds = details.holds.checked_sub(1).ok_or(Error::ReleasedObject)?;
        self.state_mut().memory.objects.released += usize::from(details.holds == 0);
        Ok(())
    }

    /// The symbol that an object was made for.
    pub fn origin(&self, object: Object) -> Result<Symbol, Error> {
        self.details(object).map(|details| Symbol(details.origin))
    }

    /// The number that the host keeps with an object, such as its own id for it. It is 0 at first.
    pub fn tag(&self, object: Object) -> Result<u64, Error> {
        self.details(object).map(|details| details.tag)
    }

    /// Sets an object's [`tag`](Self::tag).
    pub fn set_tag(&mut self, object: Object, tag: u64) -> Result<(), Error> {
        self.details_mut(object).map(|details| details.tag = tag)
    }

    fn details(&self, object: Object) -> Result<&Details, Error> {
        let state = self.state();
        Ok(&state.memory.objects.details[state.object_index(object)? as usize])
    }

    fn details_mut(&mut self, object: Object) -> Result<&mut Details, Error> {
        let state = self.state_mut();
        let index = state.object_index(object)?;
        Ok(&mut state.memory.objects.details[index as usize])
    }
}
