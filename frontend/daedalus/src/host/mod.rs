//! The API that a host embeds.

mod bind;
mod globals;
mod homes;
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

pub(crate) use self::homes::misfits;
pub use self::homes::{Members, Misfit, StructLayout};
pub use self::naming::{ToSymbol, ToVariable};
pub use self::raw::{Operand, OperandKind, RawCall};
pub use self::value::{FromValue, HandOver, Value, ValueRef};
pub use self::variables::Variable;
use crate::machine::State;
use crate::{Error, NullAccess, NullPolicy, Program, Symbol, SymbolInfo, SymbolType, Type};

scriptlift_common::handles!(State, Program);
scriptlift_common::debugging! {
    State;
    /// They are its entries on the data stack. Its parameters and locals are variables like any other.
    Operand
}

impl<H: 'static> Machine<H> {
    /// Makes a machine whose variables have their initial values. It has no objects yet.
    pub fn new(module: &Module<Program>, data: H) -> Self {
        Self(Box::new(State::new(module, data)))
    }
}

impl<H: 'static> Store<H> {
    /// Finds a symbol as [`Program::find`] does.
    pub fn symbol(&self, name: impl AsRef<[u8]>) -> Result<Symbol, Error> {
        name.as_ref().to_symbol(self.program())
    }

    /// Runs a script function to its end, even if it is overridden. Asking for `()` leaves a
    /// result unread.
    ///
    /// The run has the [`budget`](scriptlift_runtime::Limits), which it shares with any calls that
    /// its host functions make. After a fault the machine is ready for the next call.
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

    /// Runs a script function as [`call`](Self::call) does, with arguments whose text is borrowed.
    #[inline(always)]
    pub fn call_ref<'a, R: FromValue>(
        &mut self,
        function: Symbol,
        arguments: impl ExactSizeIterator<Item = ValueRef<'a>> + Clone,
    ) -> Result<R, Error> {
        self.call_and_read(function, arguments, R::IS_WANTED, R::accepts).map(R::from_value)
    }

    /// Runs a script function, and lends its result if that `is_wanted`. `accepts` is asked about the type of
    /// the result first.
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
        let wanted = routine.result.filter(|_| is_wanted);
        let word = if self.recorder().is_on() {
            self.state_mut().record_call(body, &arguments.collect::<SmallVec<[_; 8]>>(), wanted)?
        } else {
            self.state_mut().call(body, arguments, wanted)?
        };
        Ok(wanted.map_or(ValueRef::Void, |ty| self.state().lend(ty, word)))
    }

    /// Follows a function as scripts pass it, through any func variables, to its symbol.
    pub fn resolve_function(&self, index: i32) -> Option<Symbol> {
        /// More would be a cycle.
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

    /// Says what happens when a script uses a member of null.
    pub fn set_null_policy(&mut self, policy: NullPolicy) {
        let state = self.state_mut();
        state.memory.set_null_policy(policy);
        state.core.invalidate_native_frames();
        state.record_options();
    }

    /// Takes what [`NullPolicy::Log`] has kept: the first 1,024 accesses since the last time.
    pub fn take_null_accesses(&mut self) -> Vec<NullAccess> {
        std::mem::take(&mut self.state_mut().memory.null_log)
    }

    /// Whether [`take_null_accesses`](Self::take_null_accesses) has any to give.
    #[doc(hidden)]
    #[inline(always)]
    pub fn has_null_accesses(&self) -> bool {
        !self.state().memory.null_log.is_empty()
    }

    /// Says whether scripts may write to constants, as mods that use Ikarus do. At first they may
    /// not.
    pub fn set_ignore_const(&mut self, ignore: bool) {
        self.state_mut().memory.ignore_const = ignore;
        self.state().record_options();
    }

    /// Says whether a function may return after it has popped entries that are its callers', as it may in ZenKit and
    /// as Ikarus's `MEM_Call` does. By default that is a `frame` fault.
    pub fn set_allow_underflow(&mut self, allow: bool) {
        self.state_mut().allows_underflow = allow;
        self.state().record_options();
    }

    /// In any callback, the address of the instruction that the innermost script is carrying out.
    #[inline]
    pub fn instruction_address(&self) -> Option<u32> {
        self.state().instruction_address()
    }

    /// The variables and the objects, as plain data for these very scripts;
    /// [`save_globals`](Self::save_globals) is for any. What the host has bound or set is not in it, nor
    /// are the members that it keeps itself.
    pub fn save(&self) -> Result<Vec<u8>, SaveError> {
        self.state().save()
    }

    /// Replaces all that a [save](Self::save) holds, or else nothing. Handles from before the save mean
    /// the same again, and those made after it, by this machine or the one that saved, mean nothing.
    ///
    /// The objects that lived in the host are then [waiting](Self::waiting_objects). Tell them apart by
    /// their [tags](Self::tag), and attach them again.
    pub fn restore(&mut self, save: &[u8]) -> Result<(), SaveError> {
        self.state_mut().restore(save)?;
        self.state().record_restore();
        Ok(())
    }

    #[inline(always)]
    fn recorder(&self) -> &Recorder {
        self.state().recorder()
    }

    #[inline]
    pub(crate) fn body(&self, function: impl ToSymbol) -> Result<u32, Error> {
        let (program, symbol) = (self.program(), function.to_symbol(self.program())?);
        program.body_of(symbol).ok_or_else(|| mismatch(program.info(symbol), "has no code"))
    }

    #[inline]
    fn info(&self, symbol: impl ToSymbol) -> Result<SymbolInfo<'_>, Error> {
        symbol.to_symbol(self.program()).map(|symbol| self.program().info(symbol))
    }
}

impl<H: 'static> Call<H> {
    /// The external or the overridden function that was called.
    #[inline]
    pub fn function(&self) -> Symbol {
        self.state().symbol_of(self.state().calling.expect("a host function is running"))
    }

    /// The name of that external or function.
    #[inline]
    pub fn name(&self) -> &[u8] {
        self.program().name(self.function().0)
    }

    /// Copies of its arguments, from left to right.
    pub fn arguments(&self) -> impl ExactSizeIterator<Item = Value> {
        self.argument_refs().map(|argument| self.charge_copy(argument).into())
    }

    /// The call's arguments, from left to right, with their text borrowed.
    #[inline(always)]
    pub fn argument_refs(&self) -> impl ExactSizeIterator<Item = ValueRef<'_>> {
        let state = self.state();
        self.parameter_types().iter().enumerate().map(
            #[inline(always)]
            |(index, &ty)| state.lend(ty, state.core.registers.arguments[index]),
        )
    }

    /// The value of the host function's parameter of this index.
    #[doc(hidden)]
    #[inline(always)]
    pub fn parameter_ref(&self, index: usize) -> ValueRef<'_> {
        let state = self.state();
        state.lend(self.parameter_types()[index], state.core.registers.arguments[index])
    }

    /// The bytes of a string argument.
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

    /// The bytes of the argument at an index that the caller knows to be a string's. A NUL follows them, and they
    /// stay where they are until the host function returns.
    #[doc(hidden)]
    #[inline(always)]
    pub fn text_at(&self, index: usize) -> &[u8] {
        let state = self.state();
        state.memory.strings.get(state.core.registers.arguments[index])
    }

    /// An empty string, in which to build the result.
    #[inline]
    pub fn text_buffer(&mut self) -> TextBuffer {
        TextBuffer::reuse(&mut self.state_mut().spare_text)
    }

    #[inline(always)]
    fn parameter_types(&self) -> &[Type] {
        let routine = self.state().calling.expect("a host function is running");
        self.program().parameter_types(self.program().routines[routine as usize])
    }

    /// The script calls that are active.
    pub fn stack_trace(&self) -> StackTrace {
        self.state().stack_trace(false)
    }
}

impl<H> Call<H> {
    /// Charges the run for a copy of an argument, and passes the argument on.
    #[inline(always)]
    fn charge_copy<'a>(&self, argument: ValueRef<'a>) -> ValueRef<'a> {
        if let ValueRef::Text(text) = argument {
            self.state().charge_string(text.len());
        }
        argument
    }
}

#[cold]
fn mismatch(symbol: SymbolInfo<'_>, mismatch: impl Into<String>) -> Error {
    Error::Mismatch { symbol: symbol.name().into(), mismatch: mismatch.into() }
}

#[cold]
fn wrong_signature(function: SymbolInfo<'_>) -> Error {
    mismatch(
        function,
        format!("has the signature {}", describe(function.parameter_types(), function.result())),
    )
}
