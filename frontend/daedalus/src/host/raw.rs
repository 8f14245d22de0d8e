//! The access to the data stack and the position that emulating Ikarus and LeGo takes.

use std::sync::Arc;

use ref_cast::{RefCastCustom, ref_cast_custom};
use scriptlift_runtime::{HostError, Recovery, StackTrace};

use super::mismatch;
use crate::entry::Entry;
use crate::machine::{Action, State};
use crate::{
    Error, Fault, FaultKind, Object, Store, Symbol, ToSymbol, ToVariable, Type, Value, ValueRef,
    Variable,
};

/// Raw access to the data stack, the position and the current object, and through it the machine's [`Store`].
///
/// | where | what it does |
/// |---|---|
/// | a naked function, a trap, a setter or a naked error policy | lasts, since the callback has no frame of its own |
/// | a typed host function, through [`Store::raw`] | lasts until that returns; the stack is then repaired as after a script function |
/// | outside any run, through [`Store::raw`] | lasts until the host changes it, or restores a save |
/// | a setter that the host has caused by [`Store::set`] | is undone when the setter returns |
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

/// What kind of entry of the data stack has been [discarded](RawCall::discard).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OperandKind {
    /// Whether it was a reference, and not a value.
    pub is_reference: bool,
    /// Its type, unless it referred to a symbol that holds no value.
    pub ty: Option<Type>,
}

impl<H: 'static> Store<H> {
    /// Gives raw access, in a host function or outside any run.
    #[inline]
    pub fn raw(&mut self) -> &mut RawCall<H> {
        RawCall::wrap_mut(self)
    }

    /// Sets the error policy as [`on_fault`](Self::on_fault) does, but with raw access. Under
    /// [`Continue`](Recovery::Continue) nothing is pushed for an operator or a push that has faulted, and the
    /// script goes on at the call's [`position`](RawCall::position).
    pub fn on_fault_naked(
        &mut self,
        policy: impl Fn(&mut RawCall<H>, &Fault) -> Recovery + Send + Sync + 'static,
    ) {
        self.state_mut().raw.on_fault = Some(Arc::new(policy));
        self.recorder().action(Action::SetNakedPolicy, ());
    }

    /// Binds an external or overrides a function as [`bind`](Self::bind) does, but pops no argument
    /// and pushes no result. The function is told its symbol.
    pub fn bind_naked(
        &mut self,
        symbol: impl ToSymbol,
        function: impl Fn(&mut RawCall<H>, Symbol) -> Result<(), HostError> + Send + Sync + 'static,
    ) -> Result<(), Error> {
        let routine = self.routine(symbol.to_symbol(self.program())?)?;
        self.state_mut().bind_naked(routine, Box::new(function));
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
    /// parameters, and put them back when it ends.
    pub fn save_locals(&mut self, function: impl ToSymbol) -> Result<(), Error> {
        let body = self.body(function)?;
        self.state_mut().start_saving_locals(body);
        Ok(())
    }

    /// Undoes [`save_locals`](Self::save_locals), also for the calls that are in progress.
    pub fn stop_saving_locals(&mut self, function: impl ToSymbol) -> Result<(), Error> {
        let body = self.body(function)?;
        self.state_mut().stop_saving_locals(body);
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
}

impl<H: 'static> RawCall<H> {
    /// The script calls that are active.
    pub fn stack_trace(&self) -> StackTrace {
        self.state().stack_trace(false)
    }

    /// How many of the active calls belong to the host's innermost call into scripts. A fault that fails ends those.
    pub fn depth(&self) -> usize {
        self.state().innermost_depth() as usize
    }

    /// The address at which the script will go on, in a callback that can move it.
    #[inline]
    pub fn position(&self) -> Option<u32> {
        self.state().raw.callback.map(|callback| callback.resume_at)
    }

    /// Makes the script go on at another instruction, in the same frame. Native code learns the jump, and makes it
    /// a branch.
    #[inline]
    pub fn set_position(&mut self, address: u32) -> Result<(), Error> {
        let is_valid = self.program().is_decoded(address);
        match &mut self.state_mut().raw.callback {
            Some(callback) if is_valid => callback.resume_at = address,
            _ => return Err(Error::Refused(FaultKind::Target)),
        }
        self.recorder().action(Action::SetPosition, address);
        Ok(())
    }

    /// The object whose members are pushed.
    pub fn current(&self) -> Option<Object> {
        self.state().memory.objects.export(self.state().core.registers.current)
    }

    /// Makes an object [current](Self::current).
    pub fn set_current(&mut self, object: Option<Object>) -> Result<(), Error> {
        let state = self.state_mut();
        let current = state.import(ValueRef::Object(object))?.data;
        state.disturb();
        state.core.registers.current = current;
        self.recorder().action(Action::SetCurrent, object);
        Ok(())
    }

    /// The entry so far below the top, from 0. It is neither read nor popped.
    pub fn peek(&self, depth: usize) -> Option<Operand> {
        self.state().entries().iter().rev().nth(depth).map(|&entry| self.state().operand(entry))
    }

    /// What the entry so far below the top refers to, if it is a reference. The variable may be
    /// [unreadable](Operand::Unreadable).
    pub fn peek_reference(&self, depth: usize) -> Option<Variable> {
        let entry = self.state().entries().iter().rev().nth(depth)?;
        entry.head.is_reference().then(|| self.state().referent(*entry))
    }

    /// The number of entries on the stack.
    #[inline]
    pub fn height(&self) -> usize {
        self.state().entries().len()
    }

    /// Pops an entry, and says only what kind it was.
    #[inline]
    pub fn discard(&mut self) -> Option<OperandKind> {
        self.recorder().action(Action::Discard, ());
        let state = self.state_mut();
        state.prepare_raw_pop();
        let head = state.pop_entry()?.head;
        Some(OperandKind { is_reference: head.is_reference(), ty: head.ty() })
    }

    /// Pops an entry without reading it.
    pub fn pop_operand(&mut self) -> Option<Operand> {
        self.recorder().action(Action::Discard, ());
        let state = self.state_mut();
        state.prepare_raw_pop();
        state.pop_entry().map(|entry| state.operand(entry))
    }

    /// Pops the top entry and reads it, if that neither faults, is logged, nor calls the host. Otherwise it leaves
    /// the stack as it is.
    #[inline]
    pub fn try_pop(&mut self, ty: Type) -> Option<ValueRef<'_>> {
        let state = self.state_mut();
        let word = state.memory.read(*state.entries().last()?, ty)?;
        state.prepare_raw_pop();
        state.pop_entry();
        let value = state.lend(ty, word);
        state.memory.recorder.query(Action::TryPop, ty, value);
        Some(value)
    }

    /// Pops an entry and reads it, as a script would.
    pub fn pop(&mut self, ty: Type) -> Result<Value, Error> {
        self.state_mut().run_recorded(Action::Pop, ty, |state| state.pop_for_host(ty))
    }

    /// Pushes a value.
    pub fn push(&mut self, value: impl Into<Value>) -> Result<(), Error> {
        self.push_ref(value.into().as_ref())
    }

    /// Pushes a value whose text is borrowed.
    #[inline]
    pub fn push_ref(&mut self, value: ValueRef<'_>) -> Result<(), Error> {
        let state = self.state_mut();
        state.prepare_raw_push();
        let entry = state.import(value)?;
        state.push(entry).map_err(Error::Refused)?;
        self.recorder().action(Action::Push, value);
        Ok(())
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
        let state = self.state_mut();
        state.prepare_raw_push();
        if entry.head.is_member() {
            entry.data = state.import(ValueRef::Object(variable.object()))?.data;
        }
        state.push(entry).map_err(Error::Refused)?;
        if state.memory.recorder.is_on() {
            state.memory.recorder.action(Action::PushReference, state.referent(entry));
        }
        Ok(())
    }

    /// Runs a body whose arguments are on the stack, even if it is overridden, and leaves its result
    /// there. What it pops of its callers' entries is gone. After a fault the stack is as it was.
    pub fn call_stacked(&mut self, function: impl ToSymbol) -> Result<(), Error> {
        let body = self.body(function)?;
        let state = self.state_mut();
        let run = |state: &mut State<H>| state.call_stacked(body);
        state.run_recorded(Action::CallStacked, state.symbol_of(body), run)
    }
}

impl<H> State<H> {
    fn pop_for_host(&mut self, ty: Type) -> Result<Value, Error> {
        self.prepare_raw_pop();
        self.collect_if_due().map_err(Error::Refused)?;
        let position = self.instruction_address().unwrap_or(0);
        let word = self.pop(ty, position).map_err(|failure| {
            match (failure.host_error, failure.cause.kind()) {
                (Some(error), _) => Error::Host(error),
                (None, FaultKind::Waiting) => Error::WaitingObject,
                (None, kind) => Error::Refused(kind),
            }
        })?;
        Ok(self.export(ty, word))
    }

    pub(crate) fn operand(&self, entry @ Entry { head, data }: Entry) -> Operand {
        let Some(ty) = head.ty().filter(|_| head.is_in_range()) else {
            return Operand::Unreadable;
        };
        if head.is_reference() {
            Operand::Reference(self.referent(entry))
        } else {
            Operand::Value(self.export(ty, data))
        }
    }

    pub(crate) fn referent(&self, reference: Entry) -> Variable {
        if reference.head.is_member() {
            return self.member_variable(reference);
        }
        let (symbol, element) = self.program.referent(reference);
        symbol.at(element as usize)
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
