//! The host's side of objects: making, initialising and releasing them.

use super::mismatch;
use crate::machine::{Action, State};
use crate::objects::{Body, NO_CLASS};
use crate::{Error, Object, Store, Symbol, SymbolType, ToSymbol, Value, Variable};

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

    /// The same, with no class and for any symbol. With [callbacks](Self::attach_callbacks) it has
    /// the members of every class, and without them none.
    pub fn create_classless_object(&mut self, symbol: impl ToSymbol) -> Result<Object, Error> {
        let symbol = symbol.to_symbol(self.program())?;
        self.state_mut().add_object(NO_CLASS, symbol.0)
    }

    /// Puts an object in an instance's variable, makes that instance its [`origin`](Self::origin), and
    /// runs the instance's code on it. `SELF` holds the object meanwhile. [`set`](Self::set) does the
    /// first alone, as loading a game needs.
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

    /// Gives all the members of one object's class to another object, wherever the two live.
    pub fn copy_members(&mut self, from: Object, to: Object) -> Result<(), Error> {
        let mut values = self.members_of(from)?.into_iter();
        values.try_for_each(|(member, value)| {
            self.set(to.member(member.symbol()).at(member.element()), value)
        })
    }

    /// Holds an object once more.
    pub fn retain(&mut self, object: Object) -> Result<(), Error> {
        let body = self.object_mut(object)?;
        body.holds = body.holds.checked_add(1).ok_or(Error::OutOfMemory)?;
        Ok(())
    }

    /// Holds an object once less. It is freed some time after neither the host nor a script does.
    pub fn release(&mut self, object: Object) -> Result<(), Error> {
        let body = self.object_mut(object)?;
        body.holds = body.holds.checked_sub(1).ok_or(Error::ReleasedObject)?;
        self.state_mut().memory.objects.released += usize::from(body.holds == 0);
        Ok(())
    }

    /// Whether scripts still refer to an object: from a variable, from the stack, or as the current object of a call.
    /// It searches all the variables. To hear of the moment at which they cease to, [`watch`](Self::watch) the object.
    ///
    /// It takes the store exclusively because a getter must not ask: the engines pop operands at different moments.
    pub fn is_referenced(&mut self, object: Object) -> Result<bool, Error> {
        let is_referenced = self.state().is_referenced(self.state().object_index(object)?);
        self.recorder().query(Action::IsReferenced, object, is_referenced);
        Ok(is_referenced)
    }

    /// Makes [`next_unreferenced`](Self::next_unreferenced) give an object as soon as no script
    /// [refers](Self::is_referenced) to it. From the first use of this on, assignments of objects are a little slower.
    #[inline]
    pub fn watch(&mut self, object: Object) -> Result<(), Error> {
        let state = self.state_mut();
        state.watch(state.object_index(object)?);
        Ok(())
    }

    /// Gives one of the [watched](Self::watch) objects that no script refers to, and stops watching it. It is quick
    /// enough to call from every host function. A restore ends all watching.
    #[inline]
    pub fn next_unreferenced(&mut self) -> Option<Object> {
        self.state_mut().next_unreferenced()
    }

    /// Whether [`next_unreferenced`](Self::next_unreferenced) may have an object to give.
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

    /// Sets who is told of each object that has been freed, or replaced by a restore, and of its tag.
    /// Dropping the machine tells nobody.
    pub fn on_free(&mut self, freed: impl FnMut(&mut H, Object, u64) + Send + 'static) {
        self.state_mut().keepers.on_free = Some(Box::new(freed));
    }

    /// Frees now the objects that nobody holds.
    pub fn collect(&mut self) {
        self.state_mut().force_collection();
    }

    /// The objects that have not been freed.
    pub fn objects(&self) -> impl Iterator<Item = Object> {
        self.state().memory.objects.all().map(|(object, _)| object)
    }

    /// An object's class, unless it is classless.
    pub fn class_of(&self, object: Object) -> Result<Option<Symbol>, Error> {
        let class = self.program().layout.classes.get(self.object(object)?.class as usize);
        Ok(class.map(|class| Symbol(class.symbol)))
    }

    /// The instance that last initialised an object, or else the symbol that it was made for.
    pub fn origin(&self, object: Object) -> Result<Symbol, Error> {
        self.object(object).map(|body| Symbol(body.origin))
    }

    /// The number that the host keeps with an object: its own id for it, or a pointer. It is 0 at first.
    pub fn tag(&self, object: Object) -> Result<u64, Error> {
        self.object(object).map(|body| body.tag)
    }

    /// Sets an object's [`tag`](Self::tag).
    pub fn set_tag(&mut self, object: Object, tag: u64) -> Result<(), Error> {
        self.object_mut(object).map(|body| body.tag = tag)
    }

    /// Every element of every member of an object's class, with its value.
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

    #[inline]
    pub(super) fn object(&self, object: Object) -> Result<&Body, Error> {
        let state = self.state();
        Ok(&state.memory.objects.bodies[state.object_index(object)? as usize])
    }

    fn object_mut(&mut self, object: Object) -> Result<&mut Body, Error> {
        let state = self.state_mut();
        let index = state.object_index(object)?;
        Ok(&mut state.memory.objects.bodies[index as usize])
    }
}
