//! The host's API for objects: creating, initialising, watching and releasing them.
//!
//! A *hold* is a counted reference that the host has to an object. An object is not freed while it has any.

use super::mismatch;
use crate::machine::{Action, State};
use crate::objects::{NO_CLASS, ObjectBody};
use crate::{Error, Object, Store, Symbol, SymbolType, ToSymbol, Value, Variable};

impl<H: 'static> Store<H> {
    /// Creates an object for an instance and [initialises](Self::initialise) it, as the games do for each NPC and item.
    /// The host holds the object until it calls [`release`](Self::release).
    pub fn instantiate(&mut self, instance: impl ToSymbol) -> Result<Object, Error> {
        let instance = instance.to_symbol(self.program())?;
        let object = self.create_object(instance)?;
        match self.initialise(instance, object) {
            Ok(()) => Ok(object),
            Err(error) => self.release(object).and(Err(error)),
        }
    }

    /// Creates a blank object, and runs no code. Its class is `symbol`, or the class that `symbol`'s parents lead to.
    /// The host holds the object until it calls [`release`](Self::release).
    pub fn create_object(&mut self, symbol: impl ToSymbol) -> Result<Object, Error> {
        let info = self.info(symbol)?;
        let symbol = info.symbol();
        let class = self.program().layout.class_of_symbol[symbol.0 as usize];
        let class = class.ok_or_else(|| mismatch(info, "has no class"))?;
        self.state_mut().add_object(class, symbol.0)
    }

    /// Creates an object that has no class, with any symbol as its [`origin`](Self::origin), and runs no code. With
    /// [callbacks](Self::attach_callbacks) the object has the members of every class, and without them it has none. The
    /// host holds it until it calls [`release`](Self::release).
    pub fn create_classless_object(&mut self, symbol: impl ToSymbol) -> Result<Object, Error> {
        let symbol = symbol.to_symbol(self.program())?;
        self.state_mut().add_object(NO_CLASS, symbol.0)
    }

    /// Stores an object in an instance's variable, makes that instance the object's [`origin`](Self::origin), and runs
    /// the instance's code on the object. `SELF` refers to the object while the code runs. To only store the object in
    /// the variable, as when loading a game, use [`set`](Self::set).
    ///
    /// The instance may be one without a body. The object must have the instance's class, or none.
    pub fn initialise(&mut self, instance: impl ToSymbol, object: Object) -> Result<(), Error> {
        let info = self.info(instance)?;
        let instance = info.symbol();
        let body = self.program().body_of(instance).filter(|_| info.ty() == SymbolType::Instance);
        let body = body.ok_or_else(|| mismatch(info, "is not an instance with code"))?;
        if let Some(class) = self.class_of(object)?
            && info.class() != Some(class)
        {
            let class = self.program().info(class);
            return Err(mismatch(
                info,
                format!("is not an instance of the object's class `{class}`"),
            ));
        }
        self.object_mut(object)?.origin = instance.0;
        self.set(instance, object)?;
        let state = self.state_mut();
        let index = state.object_index(object)?;
        let run = |state: &mut State<H>| state.initialise(body, index);
        state.run_recorded(Action::Initialise, (instance, object), run)
    }

    /// Copies every member of `from`'s class from the object `from` to the object `to`, wherever their members are
    /// stored.
    pub fn copy_members(&mut self, from: Object, to: Object) -> Result<(), Error> {
        for (member, value) in self.members_of(from)? {
            self.set(to.member(member.symbol()).at(member.element()), value)?;
        }
        Ok(())
    }

    /// Adds one to the host's count of references to an object. Balance it with [`release`](Self::release).
    pub fn retain(&mut self, object: Object) -> Result<(), Error> {
        let body = self.object_mut(object)?;
        body.holds = body.holds.checked_add(1).ok_or(Error::OutOfMemory)?;
        Ok(())
    }

    /// Subtracts one from the host's count of references to an object. The object is freed some time after that count
    /// is 0 and no script refers to it.
    pub fn release(&mut self, object: Object) -> Result<(), Error> {
        let body = self.object_mut(object)?;
        body.holds = body.holds.checked_sub(1).ok_or(Error::ReleasedObject)?;
        if body.holds == 0 {
            self.state_mut().memory.objects.released += 1;
        }
        Ok(())
    }

    /// Returns whether scripts still refer to an object: from a variable, from the stack, or as the current object of a
    /// call. This searches all the variables. To learn when the last reference goes, [`watch`](Self::watch) the object.
    ///
    /// This takes `&mut self` so that a member's getter cannot call it. The engines pop operands at different moments,
    /// so the answer there would depend on the engine.
    pub fn is_referenced(&mut self, object: Object) -> Result<bool, Error> {
        let is_referenced = self.state().is_referenced(self.state().object_index(object)?);
        self.recorder().query(Action::IsReferenced, object, is_referenced);
        Ok(is_referenced)
    }

    /// Starts watching an object, so that [`next_unreferenced`](Self::next_unreferenced) returns it as soon as no
    /// script [refers](Self::is_referenced) to it. Once any object has been watched, assignments of objects are a
    /// little slower.
    #[inline]
    pub fn watch(&mut self, object: Object) -> Result<(), Error> {
        let state = self.state_mut();
        state.watch(state.object_index(object)?);
        Ok(())
    }

    /// Returns one of the [watched](Self::watch) objects that no script refers to, and stops watching it. This is quick
    /// enough to call from every host function. A restore ends all watching. Returns `None` if there is no such object.
    #[inline]
    pub fn next_unreferenced(&mut self) -> Option<Object> {
        self.state_mut().next_unreferenced()
    }

    /// Returns whether [`next_unreferenced`](Self::next_unreferenced) may return an object. False means that it will
    /// not.
    #[doc(hidden)]
    #[inline(always)]
    pub fn may_have_unreferenced(&self) -> bool {
        match *self.state().memory.references.candidates() {
            [] => false,
            // An object that a script has just replaced in a variable is often still current.
            [only] => only != self.state().core.registers.current,
            _ => true,
        }
    }

    /// Sets the callback that is called for each object that has been freed, or replaced by a restore. It receives the
    /// host's data, the object's handle and its [`tag`](Self::tag). Dropping the machine does not call it.
    pub fn on_free(&mut self, freed: impl FnMut(&mut H, Object, u64) + Send + 'static) {
        self.state_mut().host_storage.on_free = Some(Box::new(freed));
    }

    /// Collects garbage now: frees the objects and strings that neither the host nor a script refers to.
    pub fn collect(&mut self) {
        self.state_mut().force_collection();
    }

    /// Returns the objects that have not been freed.
    pub fn objects(&self) -> impl Iterator<Item = Object> {
        self.state().memory.objects.all().map(|(object, _)| object)
    }

    /// Returns an object's class, or `None` if the object is classless.
    pub fn class_of(&self, object: Object) -> Result<Option<Symbol>, Error> {
        let class = self.program().layout.classes.get(self.object(object)?.class as usize);
        Ok(class.map(|class| Symbol(class.symbol)))
    }

    /// Returns the instance that last initialised an object, or else the symbol that it was created for.
    pub fn origin(&self, object: Object) -> Result<Symbol, Error> {
        self.object(object).map(|body| Symbol(body.origin))
    }

    /// Returns an object's tag: a number for the host's own use, such as an id or a pointer. It is 0 by default.
    pub fn tag(&self, object: Object) -> Result<u64, Error> {
        self.object(object).map(|body| body.tag)
    }

    /// Sets an object's [`tag`](Self::tag).
    pub fn set_tag(&mut self, object: Object, tag: u64) -> Result<(), Error> {
        self.object_mut(object).map(|body| body.tag = tag)
    }

    /// Returns every element of every member of an object's class, with its value.
    pub(super) fn members_of(&self, object: Object) -> Result<Vec<(Variable, Value)>, Error> {
        let class = self.program().layout.classes.get(self.object(object)?.class as usize);
        let members = class
            .into_iter()
            .flat_map(|class| &class.members)
            .map(|&member| self.program().info(Symbol(member)));
        let elements = members.flat_map(|info| {
            (0..info.elements()).map(move |element| object.member(info.symbol()).at(element))
        });
        elements.map(|member| Ok((member, self.get(member)?))).collect()
    }

    /// Returns an object's entry in the object table, or an error if the object has been freed.
    #[inline]
    pub(super) fn object(&self, object: Object) -> Result<&ObjectBody, Error> {
        let state = self.state();
        Ok(&state.memory.objects.bodies[state.object_index(object)? as usize])
    }

    /// Returns an object's entry in the object table for writing, or an error if the object has been freed.
    fn object_mut(&mut self, object: Object) -> Result<&mut ObjectBody, Error> {
        let state = self.state_mut();
        let index = state.object_index(object)?;
        Ok(&mut state.memory.objects.bodies[index as usize])
    }
}
