//! *Raw access*: the host's direct access to the data stack, the script's position and the current object. A host needs
//! it to emulate the mod libraries Ikarus and LeGo.

use std::sync::Arc;

use ref_cast::{RefCastCustom, ref_cast_custom};
use scriptlift_runtime::{HostError, Recovery, StackTrace};

use super::mismatch;
use crate::machine::{Action, State};
use crate::{
    Error, Fault, FaultKind, Object, Store, Symbol, ToSymbol, ToVariable, Type, Value, ValueRef,
    Variable,
};

/// Raw access to the data stack, the script's position and the current object. It dereferences to the machine's
/// [`Store`].
///
/// How long a change lasts depends on where it is made. A [naked function](Store::bind_naked) is a host function that
/// pops its own arguments, and a [trap](Store::set_trap) is a callback that runs in place of a push.
///
/// | where | a change |
/// |---|---|
/// | a naked function, a trap, a setter or a naked error policy | lasts, since the callback has no frame of its own |
/// | a typed host function, through [`Store::raw`] | lasts until that function returns |
/// | outside any run, through [`Store::raw`] | lasts until the host changes it, or restores a save |
/// | a setter that the host has caused by [`Store::set`] | is undone when the setter returns |
///
/// When a typed host function returns, the stack is adjusted as it is after a script function.
#[derive(RefCastCustom)]
#[repr(transparent)]
pub struct RawCall<H>(Store<H>);

/// An entry of the data stack.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Operand {
    /// A value. A float that is written in the code is an int with its bits.
    Value(Value),
    /// A reference to a variable or a member, which is read when it is popped.
    Reference(Variable),
    /// A reference to a symbol that holds no value, or past the end of an array.
    Unreadable,
}

/// The kind of stack entry that [`RawCall::discard`] has popped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OperandKind {
    /// Whether the stack entry was a reference, and not a value.
    pub is_reference: bool,
    /// The stack entry's type, or `None` if it referred to a symbol that holds no value.
    pub ty: Option<Type>,
}

impl<H: 'static> Store<H> {
    /// Returns direct access to the data stack, the script's position and the current object. Use it in a host function
    /// or outside any run.
    #[inline]
    pub fn raw(&mut self) -> &mut RawCall<H> {
        RawCall::wrap_mut(self)
    }

    /// Sets the error policy as [`on_fault`](Self::on_fault) does, but gives the policy a [`RawCall`], with which it
    /// can change the data stack and the position. If it returns [`Continue`](Recovery::Continue), the machine pushes
    /// no default result for a faulted operator or push, and the script continues at the call's
    /// [`position`](RawCall::position).
    pub fn on_fault_naked(
        &mut self,
        policy: impl Fn(&mut RawCall<H>, &Fault) -> Recovery + Send + Sync + 'static,
    ) {
        self.state_mut().raw.on_fault = Some(Arc::new(policy));
        self.recorder().action(Action::SetNakedPolicy, ());
    }

    /// Binds an external or overrides a script function with a *naked* function. Unlike with [`bind`](Self::bind), the
    /// machine pops no argument and pushes no result: `function` does so through its [`RawCall`]. It also receives the
    /// symbol that was called.
    pub fn bind_naked(
        &mut self,
        symbol: impl ToSymbol,
        function: impl Fn(&mut RawCall<H>, Symbol) -> Result<(), HostError> + Send + Sync + 'static,
    ) -> Result<(), Error> {
        let routine = self.routine(symbol.to_symbol(self.program())?)?;
        self.state_mut().bind_naked(routine, Box::new(function));
        Ok(())
    }

    /// Makes each `pushv` and `pushvi` of `symbols` call `trap` with the symbol, instead of pushing it.
    ///
    /// Native code can call the trap of a constant int that stands alone as a statement, as Ikarus's `end` does. A
    /// function that has any other trap is interpreted from now on. This method searches all the code, so pass many
    /// symbols at once.
    pub fn set_trap(
        &mut self,
        symbols: impl IntoIterator<Item: ToSymbol>,
        trap: impl Fn(&mut RawCall<H>, Symbol) -> Result<(), HostError> + Send + Sync + 'static,
    ) -> Result<(), Error> {
        let symbols = self.all_of(symbols)?;
        self.state_mut().set_traps(&symbols, Some(Arc::new(trap)));
        Ok(())
    }

    /// Removes the [traps](Self::set_trap) of `symbols`, so that scripts push those symbols again.
    pub fn remove_trap(&mut self, symbols: impl IntoIterator<Item: ToSymbol>) -> Result<(), Error> {
        let symbols = self.all_of(symbols)?;
        self.state_mut().set_traps(&symbols, None);
        Ok(())
    }

    /// Makes each later recursive call of `function` save the function's locals, though not its parameters, and restore
    /// them when it ends. Otherwise all calls share the locals, which are statically allocated.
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

    /// Resolves each of `symbols`, and fails at the first that is unknown.
    fn all_of(&self, symbols: impl IntoIterator<Item: ToSymbol>) -> Result<Vec<Symbol>, Error> {
        symbols.into_iter().map(|symbol| symbol.to_symbol(self.program())).collect()
    }
}

impl<H> RawCall<H> {
    /// Views a store as a `RawCall`, which is a transparent wrapper around it.
    #[ref_cast_custom]
    fn wrap_mut(store: &mut Store<H>) -> &mut Self;

    /// Views a machine's state as a `RawCall`, to pass to a host callback.
    pub(crate) fn of(state: &mut State<H>) -> &mut Self {
        Self::wrap_mut(Store::of_mut(state))
    }
}

impl<H: 'static> RawCall<H> {
    /// Returns the stack trace of the script calls that are active.
    pub fn stack_trace(&self) -> StackTrace {
        self.state().stack_trace(false)
    }

    /// Returns how many of the active script calls belong to the host's innermost call into scripts. A fault that is
    /// not recovered from ends those calls.
    pub fn depth(&self) -> usize {
        self.state().innermost_depth() as usize
    }

    /// Returns the address at which the script will continue, or `None` outside a callback that can change it.
    #[inline]
    pub fn position(&self) -> Option<u32> {
        self.state().raw.callback.map(|callback| callback.resume_at)
    }

    /// Makes the script continue at the instruction at `address`, in the same frame. Fails if there is no such
    /// instruction, or if [`position`](Self::position) is `None`. The compiler learns of the jump, and makes it a
    /// branch in native code.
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

    /// Returns the current object, which is the one whose members the push instructions refer to. `None` is null.
    pub fn current(&self) -> Option<Object> {
        self.state().memory.objects.export(self.state().core.registers.current)
    }

    /// Makes an object [current](Self::current).
    pub fn set_current(&mut self, object: Option<Object>) -> Result<(), Error> {
        let state = self.state_mut();
        let current = state.import(ValueRef::Object(object))?.data;
        state.prepare_unexpected_change();
        state.core.registers.current = current;
        self.recorder().action(Action::SetCurrent, object);
        Ok(())
    }

    /// Returns the stack entry `depth` places below the top, where 0 is the top. It is neither popped nor dereferenced.
    /// Returns `None` if the stack has no entry at that depth.
    pub fn peek(&self, depth: usize) -> Option<Operand> {
        self.state().entries().iter().rev().nth(depth).map(|&entry| self.state().operand(entry))
    }

    /// Returns the variable that the stack entry `depth` places below the top refers to, or `None` if that is no
    /// reference. The variable may be [unreadable](Operand::Unreadable).
    pub fn peek_reference(&self, depth: usize) -> Option<Variable> {
        let entry = self.state().entries().iter().rev().nth(depth)?;
        entry.head.is_reference().then(|| self.state().referent(*entry))
    }

    /// Returns the number of entries on the stack.
    #[inline]
    pub fn height(&self) -> usize {
        self.state().entries().len()
    }

    /// Pops a stack entry and returns only its kind, or `None` if the stack is empty.
    #[inline]
    pub fn discard(&mut self) -> Option<OperandKind> {
        self.recorder().action(Action::Discard, ());
        let state = self.state_mut();
        state.prepare_raw_pop();
        let head = state.pop_entry()?.head;
        Some(OperandKind { is_reference: head.is_reference(), ty: head.ty() })
    }

    /// Pops a stack entry without dereferencing it. Returns `None` if the stack is empty.
    pub fn pop_operand(&mut self) -> Option<Operand> {
        self.recorder().action(Action::Discard, ());
        let state = self.state_mut();
        state.prepare_raw_pop();
        state.pop_entry().map(|entry| state.operand(entry))
    }

    /// Pops the top stack entry and reads it as `ty`, provided that the read does not fault, is not logged as an access
    /// to null, and does not call the host. Otherwise returns `None` and leaves the stack unchanged.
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

    /// Pops a stack entry and reads it as `ty`, as a script would.
    pub fn pop(&mut self, ty: Type) -> Result<Value, Error> {
        self.state_mut().run_recorded(Action::Pop, ty, |state| state.pop_for_host(ty))
    }

    /// Pushes a value.
    pub fn push(&mut self, value: impl Into<Value>) -> Result<(), Error> {
        self.push_ref(value.into().as_ref())
    }

    /// Pushes a value onto the script's stack. Unlike in [`push`](Self::push), the value is a [`ValueRef`], which
    /// refers to a string's bytes instead of owning a copy.
    #[inline]
    pub fn push_ref(&mut self, value: ValueRef<'_>) -> Result<(), Error> {
        let state = self.state_mut();
        state.prepare_raw_push();
        let entry = state.import(value)?;
        state.push(entry).map_err(Error::Refused)?;
        self.recorder().action(Action::Push, value);
        Ok(())
    }

    /// Pushes a reference to a variable or a member. A member that is given without an object is a member of null.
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

    /// Runs the code of a function, a prototype or an instance, even if it is overridden. The arguments must be on the
    /// stack, and the result is left there. Any of its callers' stack entries that the code pops stay popped. After a
    /// fault the stack is as it was before the call.
    pub fn call_stacked(&mut self, function: impl ToSymbol) -> Result<(), Error> {
        let body = self.body(function)?;
        let state = self.state_mut();
        let run = |state: &mut State<H>| state.call_stacked(body);
        state.run_recorded(Action::CallStacked, state.symbol_of(body), run)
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
