//! The public API, through which a host embeds the VM.
//!
//! A [`Machine`] owns the state. Most methods are on [`Store`], which the host reaches through a machine and, inside a
//! host function, through a [`Call`].

mod backing;
mod bind;
mod globals;
mod naming;
mod objects;
mod pure;
mod raw;
mod value;
mod variables;

use scriptlift_common::host::{Arguments, describe};
use scriptlift_common::recording::{Recorded, Recorder};
use scriptlift_common::{TextArgument, TextBuffer};
use scriptlift_runtime::save::SaveError;
use scriptlift_runtime::{Module, StackTrace};
use smallvec::SmallVec;

pub(crate) use self::backing::misfits;
pub use self::backing::{Members, Misfit, StructLayout};
pub use self::naming::{ToSymbol, ToVariable};
pub use self::raw::{Operand, OperandKind, RawCall};
pub use self::value::{FromValue, HandOver, Value, ValueRef};
pub use self::variables::Variable;
use crate::machine::State;
use crate::{Error, NullAccess, NullPolicy, Program, Symbol, SymbolInfo, SymbolType, Type};

scriptlift_common::handles!(State, Program);
scriptlift_common::debugging! {
    State;
    /// The values are the frame's entries on the data stack. A function's parameters and locals are not among them,
    /// since they are variables like any other.
    Operand
}

impl<H: 'static> Machine<H> {
    /// Makes a machine whose variables have their initial values. It has no objects yet.
    pub fn new(module: &Module<Program>, data: H) -> Self {
        Self(Box::new(State::new(module, data)))
    }
}

impl<H: 'static> Store<H> {
    /// Finds a symbol by name as [`Program::find`] does, but fails with [`Error::UnknownSymbol`] if there is none.
    pub fn symbol(&self, name: impl AsRef<[u8]>) -> Result<Symbol, Error> {
        name.as_ref().to_symbol(self.program())
    }

    /// Runs a script function to its end, and returns its result as an `R`. The function's own code runs even if it is
    /// overridden. If `R` is `()`, any result is left unread.
    ///
    /// The run is limited by the [`budget`](scriptlift_runtime::Limits), which it shares with any calls into scripts
    /// that its host functions make. After a fault the machine is ready for the next call.
    #[inline]
    pub fn call<R: FromValue>(
        &mut self,
        function: impl ToSymbol,
        arguments: impl Arguments<Value>,
    ) -> Result<R, Error> {
        let function = function.to_symbol(self.program())?;
        arguments.with(
            #[inline(always)]
            |arguments| self.call_ref(function, arguments.iter().map(Value::as_ref)),
        )
    }

    /// Runs a script function, and returns its result as an `R`. The limits and errors are those of
    /// [`call`](Self::call), but each argument is a [`ValueRef`], which refers to a string's bytes instead of owning a
    /// copy.
    #[inline(always)]
    pub fn call_ref<'a, R: FromValue>(
        &mut self,
        function: Symbol,
        arguments: impl ExactSizeIterator<Item = ValueRef<'a>> + Clone,
    ) -> Result<R, Error> {
        self.call_and_read(function, arguments, R::IS_WANTED, R::accepts).map(R::from_value)
    }

    /// Runs a script function, and returns its result, or void unless `is_wanted`. A string result refers to the
    /// machine's own bytes. The call fails before it runs unless `accepts` returns true for the declared result type.
    #[doc(hidden)]
    #[inline(always)]
    pub fn call_and_read<'a>(
        &mut self,
        function: Symbol,
        arguments: impl ExactSizeIterator<Item = ValueRef<'a>> + Clone,
        is_wanted: bool,
        accepts: impl FnOnce(Option<Type>) -> bool,
    ) -> Result<ValueRef<'_>, Error> {
        let body = self.body(function)?;
        let routine = self.program().routines[body as usize];
        let has_types = || {
            let expected = self.program().parameter_types(routine);
            arguments.clone().zip(expected).all(|(argument, &ty)| argument.ty() == Some(ty))
        };
        let fits =
            arguments.len() == routine.parameters as usize && (arguments.len() == 0 || has_types());
        if !fits || !accepts(routine.result) {
            return Err(wrong_signature(self.program().info(function)));
        }
        let wanted = if is_wanted { routine.result } else { None };
        let word = if self.recorder().is_on() {
            self.state_mut().record_call(body, &arguments.collect::<SmallVec<[_; 8]>>(), wanted)?
        } else {
            self.state_mut().call(body, arguments, wanted)?
        };
        Ok(wanted.map_or(ValueRef::Void, |ty| self.state().lend(ty, word)))
    }

    /// Resolves a function value, which scripts pass as a symbol's index, to the function's symbol. If the index names
    /// a `func` variable, follows that variable's value, repeatedly. Returns `None` if this leads to no function.
    pub fn resolve_function(&self, index: i32) -> Option<Symbol> {
        /// The most variables that are followed. A longer chain is taken to be a cycle.
        const MAX_HOPS: usize = 64;
        let mut symbol = self.program().symbol_at(index as u32)?;
        for _ in 0..MAX_HOPS {
            let info = self.program().info(symbol);
            if info.ty() != SymbolType::Function || info.is_member() {
                return None;
            } else if info.is_const() {
                return Some(symbol);
            }
            symbol = self.program().symbol_at(self.get::<i32>(symbol).ok()? as u32)?;
        }
        None
    }

    /// Sets what happens when a script uses a member of null.
    pub fn set_null_policy(&mut self, policy: NullPolicy) {
        let state = self.state_mut();
        state.memory.set_null_policy(policy);
        state.core.invalidate_native_frames();
        state.record_options();
    }

    /// Takes the accesses to members of null that [`NullPolicy::Log`] has logged. The log keeps the first 1,024 since
    /// it was last taken.
    pub fn take_null_accesses(&mut self) -> Vec<NullAccess> {
        std::mem::take(&mut self.state_mut().memory.null_log)
    }

    /// Returns whether [`take_null_accesses`](Self::take_null_accesses) would return any accesses.
    #[doc(hidden)]
    #[inline(always)]
    pub fn has_null_accesses(&self) -> bool {
        !self.state().memory.null_log.is_empty()
    }

    /// Sets whether scripts may write to constants, as mods that use Ikarus do. By default such a write is a `const`
    /// fault.
    pub fn set_ignore_const(&mut self, ignore: bool) {
        self.state_mut().memory.ignore_const = ignore;
        self.state().record_options();
    }

    /// Sets whether a function may return after it has popped stack entries that belong to its callers. ZenKit allows
    /// that, and Ikarus's `MEM_Call` does it. By default it is a `frame` fault.
    pub fn set_allow_underflow(&mut self, allow: bool) {
        self.state_mut().allows_underflow = allow;
        self.state().record_options();
    }

    /// Returns the address of the instruction that the innermost script function is executing. It can be called in any
    /// callback, and returns `None` if no script is running.
    #[inline]
    pub fn instruction_address(&self) -> Option<u32> {
        self.state().instruction_address()
    }

    /// Saves the variables and the objects. Only a machine with exactly the same scripts can restore this save; use
    /// [`save_globals`](Self::save_globals) if the scripts may change. The save holds neither the host's bindings and
    /// settings, nor the members that the host stores itself.
    pub fn save(&self) -> Result<Vec<u8>, SaveError> {
        self.state().save()
    }

    /// Replaces the variables and the objects by those in a [save](Self::save). On an error nothing changes. Object
    /// handles from before the save are valid again. Handles that were created after it, by this machine or by the one
    /// that saved, are invalid.
    ///
    /// The objects whose members the host stored are then [waiting](Self::waiting_objects). Identify them by their
    /// [tags](Self::tag), and attach them again.
    pub fn restore(&mut self, save: &[u8]) -> Result<(), SaveError> {
        self.state_mut().restore(save)?;
        self.state().record_restore();
        Ok(())
    }

    /// Returns the recorder, which logs the host's actions while a recording is in progress.
    #[inline(always)]
    fn recorder(&self) -> &Recorder {
        self.state().recorder()
    }

    /// Returns the index in `Program::routines` of a function, a prototype or an instance, or an error if the symbol
    /// has no code.
    #[inline]
    pub(crate) fn body(&self, function: impl ToSymbol) -> Result<u32, Error> {
        let program = self.program();
        let symbol = function.to_symbol(self.program())?;
        program.body_of(symbol).ok_or_else(|| mismatch(program.info(symbol), "has no code"))
    }

    /// Resolves a symbol or a name, and returns a view of that symbol.
    #[inline]
    fn info(&self, symbol: impl ToSymbol) -> Result<SymbolInfo<'_>, Error> {
        symbol.to_symbol(self.program()).map(|symbol| self.program().info(symbol))
    }
}

impl<H: 'static> Call<H> {
    /// Returns the external or the overridden function that was called.
    #[inline]
    pub fn function(&self) -> Symbol {
        self.state().symbol_of(self.state().calling.expect("a host function is running"))
    }

    /// Returns the name of the external or the overridden function that was called.
    #[inline]
    pub fn name(&self) -> &[u8] {
        self.program().name(self.function().0)
    }

    /// Returns copies of the call's arguments, from left to right.
    pub fn arguments(&self) -> impl ExactSizeIterator<Item = Value> {
        self.argument_refs().map(|argument| self.charge_copy(argument).into())
    }

    /// Returns the call's arguments, from left to right. A string refers to the machine's own bytes, and is not copied.
    #[inline(always)]
    pub fn argument_refs(&self) -> impl ExactSizeIterator<Item = ValueRef<'_>> {
        let state = self.state();
        self.parameter_types().iter().enumerate().map(
            #[inline(always)]
            |(index, &ty)| state.lend(ty, state.core.registers.arguments[index]),
        )
    }

    /// Returns the call's argument at `index`. A string refers to the machine's own bytes, and is not copied.
    #[doc(hidden)]
    #[inline(always)]
    pub fn parameter_ref(&self, index: usize) -> ValueRef<'_> {
        let state = self.state();
        state.lend(self.parameter_types()[index], state.core.registers.arguments[index])
    }

    /// Returns the bytes of a string argument.
    ///
    /// # Panics
    /// If the argument is from another call, and this one has no string in its place.
    #[inline]
    pub fn text(&self, TextArgument(index): TextArgument) -> &[u8] {
        assert!(
            self.parameter_types().get(index) == Some(&Type::Text),
            "the argument is another call's"
        );
        self.text_at(index)
    }

    /// Returns the bytes of the argument at `index`, which the caller must know to be a string. A NUL follows the
    /// bytes, and they stay at their address until the host function returns.
    #[doc(hidden)]
    #[inline(always)]
    pub fn text_at(&self, index: usize) -> &[u8] {
        let state = self.state();
        state.memory.strings.get(state.core.registers.arguments[index])
    }

    /// Returns an empty string in which to build the host function's result. Its memory is reused from call to call.
    #[inline]
    pub fn text_buffer(&mut self) -> TextBuffer {
        TextBuffer::reuse(&mut self.state_mut().spare_text)
    }

    /// Returns the declared parameter types of the external or overridden function that was called.
    #[inline(always)]
    fn parameter_types(&self) -> &[Type] {
        let routine = self.state().calling.expect("a host function is running");
        self.program().parameter_types(self.program().routines[routine as usize])
    }

    /// Returns the stack trace of the script calls that are active.
    pub fn stack_trace(&self) -> StackTrace {
        self.state().stack_trace(false)
    }
}

impl<H> Call<H> {
    /// Charges the copying of a string argument to the run's budget, and returns the argument unchanged. Other types
    /// cost nothing.
    #[inline(always)]
    fn charge_copy<'a>(&self, argument: ValueRef<'a>) -> ValueRef<'a> {
        if let ValueRef::Text(text) = argument {
            self.state().charge_string(text.len());
        }
        argument
    }
}

/// Creates the error for a symbol that is not what the host needs. The text `mismatch` reads on from the symbol's name.
#[cold]
fn mismatch(symbol: SymbolInfo<'_>, mismatch: impl Into<String>) -> Error {
    Error::Mismatch { symbol: symbol.name().into(), mismatch: mismatch.into() }
}

/// Creates the error for a call whose arguments or result do not fit `function`. It states the declared signature.
#[cold]
fn wrong_signature(function: SymbolInfo<'_>) -> Error {
    mismatch(
        function,
        format!("has the signature {}", describe(function.parameter_types(), function.result())),
    )
}
