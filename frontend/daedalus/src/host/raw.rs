//! The access to the data stack and the position that emulating Ikarus and LeGo takes.

use std::sync::Arc;

use ref_cast::{RefCastCustom, ref_cast_custom};
use scriptlift_runtime::{HostError, StackTrace};

use super::mismatch;
use crate::entry::Entry;
use crate::machine::State;
use crate::program::WITH_WORD;
use crate::{
    Error, FaultKind, Object, Store, Symbol, ToSymbol, ToVariable, Type, Value, ValueRef, Variable,
};

/// A callback's view of the script that it has interrupted, and through it the machine's [`Store`].
///
/// It has no frame of its own: what it does to the stack, the position and the current object lasts.
/// A callback that the host has caused itself, by [`Store::set`], has no such effects.
#[derive(RefCastCustom)]
#[repr(transparent)]
pub struct RawCall<H>(Store<H>);

/// An entry of the data stack.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Operand {
    /// A value. A float that is written in the code is an int with its bits.
    Value(Value),
    /// A variable or a member, which is read when it is popped.
    Reference(Variable),
    /// A reference to a symbol that holds no value, or past the end of an array.
    Unreadable,
}

impl<H: 'static> Store<H> {
    /// Binds an external or overrides a function as [`bind`](Self::bind) does, but pops no argument
    /// and pushes no result. The function is told its symbol.
    pub fn bind_naked(
        &mut self,
        symbol: impl ToSymbol,
        function: impl Fn(&mut RawCall<H>, Symbol) -> Result<(), HostError> + Send + Sync + 'static,
    ) -> Result<(), Error> {
        let routine = self.routine(symbol.to_symbol(self.program())?)?;
        self.state_mut().bind_naked(routine, Arc::new(function));
        Ok(())
    }

    /// Makes each `pushv` and `pushvi` of some symbols call `trap` instead of pushing. Native code calls
    /// out for a constant int that stands alone as a statement, as Ikarus's `end` does. A function that has any
    /// other trap is interpreted from now on. This searches all the code, so give it many symbols at once.
    pub fn set_trap(
        &mut self,
        symbols: impl IntoIterator<Item: ToSymbol>,
        trap: impl Fn(&mut RawCall<H>, Symbol) -> Result<(), HostError> + Send + Sync + 'static,
    ) -> Result<(), Error> {
        let symbols = self.all_of(symbols)?;
        self.state_mut().set_traps(&symbols, Some(Arc::new(trap)));
        Ok(())
    }

    /// Lets scripts push some symbols again.
    pub fn remove_trap(&mut self, symbols: impl IntoIterator<Item: ToSymbol>) -> Result<(), Error> {
        let symbols = self.all_of(symbols)?;
        self.state_mut().set_traps(&symbols, None);
        Ok(())
    }

    /// Makes each later call of a function that is active already save its locals, though not its
    /// parameters, and put them back when it ends. The function is interpreted from now on.
    pub fn save_locals(&mut self, function: impl ToSymbol) -> Result<(), Error> {
        let body = self.body(function)?;
        self.state_mut().save_locals_of(body);
        Ok(())
    }

    fn all_of(&self, symbols: impl IntoIterator<Item: ToSymbol>) -> Result<Vec<Symbol>, Error> {
        symbols.into_iter().map(|symbol| symbol.to_symbol(self.program())).collect()
    }
}

impl<H> RawCall<H> {
    #[ref_cast_custom]
    fn wrap_mut(store: &mut Store<H>) -> &mut Self;

    pub(crate) fn of(state: &mut State<H>) -> &mut Self {
        Self::wrap_mut(Store::of_mut(state))
    }

    /// The state, for a change to the stack, the position or the current object. Native code under the callback
    /// may hold those in registers.
    fn state_to_change(&mut self) -> &mut State<H> {
        let state = self.state_mut();
        state.core.invalidate_native_frames();
        state
    }
}

impl<H: 'static> RawCall<H> {
    /// The script calls that are active.
    pub fn stack_trace(&self) -> StackTrace {
        self.state().stack_trace(false)
    }

    /// The address at which the script will go on, unless the host has caused this callback.
    pub fn position(&self) -> Option<u32> {
        self.state().raw.resume_at
    }

    /// Makes the script go on at another instruction, in the same frame.
    pub fn set_position(&mut self, address: u32) -> Result<(), Error> {
        let is_valid = self.program().is_decoded(address);
        let position = self.state_to_change().raw.resume_at.as_mut().filter(|_| is_valid);
        position.map(|position| *position = address).ok_or(Error::Refused(FaultKind::Target))
    }

    /// The object whose members are pushed.
    pub fn current(&self) -> Option<Object> {
        self.state().memory.objects.export(self.state().core.registers.current)
    }

    /// Makes an object [current](Self::current).
    pub fn set_current(&mut self, object: Option<Object>) -> Result<(), Error> {
        let state = self.state_to_change();
        state.core.registers.current = state.import(ValueRef::Object(object))?.data;
        Ok(())
    }

    /// The entry so far below the top, from 0. It is neither read nor popped.
    pub fn peek(&self, depth: usize) -> Option<Operand> {
        self.state().entries().iter().rev().nth(depth).map(|&entry| self.state().operand(entry))
    }

    /// Pops an entry without reading it.
    pub fn pop_operand(&mut self) -> Option<Operand> {
        let state = self.state_to_change();
        state.pop_entry().map(|entry| state.operand(entry))
    }

    /// Pops an entry and reads it, as a script would.
    pub fn pop(&mut self, ty: Type) -> Result<Value, Error> {
        let state = self.state_to_change();
        state.collect_if_due().map_err(Error::Refused)?;
        let top = state.core.frames().last();
        let position = top.map_or(0, |frame| frame.position - WITH_WORD);
        let word = state.pop(ty, position).map_err(|failure| {
            match (failure.host_error, failure.cause.kind()) {
                (Some(error), _) => Error::Host(error),
                (None, FaultKind::Waiting) => Error::WaitingObject,
                (None, kind) => Error::Refused(kind),
            }
        })?;
        Ok(state.export(ty, word))
    }

    /// Pushes a value.
    pub fn push(&mut self, value: impl Into<Value>) -> Result<(), Error> {
        let state = self.state_to_change();
        let entry = state.import(value.into().as_ref())?;
        state.push(entry).map_err(Error::Refused)
    }

    /// Pushes a reference. A member without an object is one of null.
    pub fn push_reference(&mut self, variable: impl ToVariable) -> Result<(), Error> {
        let variable = variable.to_variable(self.program())?;
        let entry = u8::try_from(variable.element())
            .ok()
            .and_then(|element| self.program().reference(variable.symbol().0, element));
        let mut entry = entry.ok_or_else(|| {
            mismatch(self.program().info(variable.symbol()), "has elements that no script can name")
        })?;
        let state = self.state_to_change();
        if entry.head.is_member() {
            entry.data = state.import(ValueRef::Object(variable.object()))?.data;
        }
        state.push(entry).map_err(Error::Refused)
    }

    /// Runs a body whose arguments are on the stack, even if it is overridden, and leaves its result
    /// there. After a fault the stack is as it was.
    pub fn call_stacked(&mut self, function: impl ToSymbol) -> Result<(), Error> {
        let body = self.body(function)?;
        self.state_to_change().call_stacked(body)
    }
}

impl<H> State<H> {
    pub(crate) fn operand(&self, entry @ Entry { head, data }: Entry) -> Operand {
        let Some(ty) = head.ty().filter(|_| head.is_in_range()) else {
            return Operand::Unreadable;
        };
        if head.is_member() {
            return Operand::Reference(self.member_variable(entry));
        } else if !head.is_reference() {
            return Operand::Value(self.export(ty, data));
        }
        let (symbol, element) = self.program.referent(entry);
        Operand::Reference(symbol.at(element as usize))
    }
}

impl<H> std::ops::Deref for RawCall<H> {
    type Target = Store<H>;

    fn deref(&self) -> &Store<H> {
        &self.0
    }
}

impl<H> std::ops::DerefMut for RawCall<H> {
    fn deref_mut(&mut self) -> &mut Store<H> {
        &mut self.0
    }
}
