//! The API that a host embeds.

mod bind;
mod globals;
mod homes;
mod naming;
mod objects;
mod raw;
mod value;
mod variables;

use scriptlift_common::host::{Arguments, describe};
use scriptlift_runtime::save::SaveError;
use scriptlift_runtime::{Module, StackTrace};

pub use self::homes::{Members, Misfit, StructLayout};
pub use self::naming::{ToSymbol, ToVariable};
pub use self::raw::{Operand, RawCall};
pub use self::value::{FromValue, Value};
pub use self::variables::Variable;
use crate::machine::State;
use crate::{Error, NullAccess, NullPolicy, Program, Symbol, SymbolInfo, SymbolType};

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
        let body = self.body(function)?;
        let routine = self.program().routines[body as usize];
        let wanted = R::ONLY.or(routine.result).filter(|_| R::IS_WANTED);
        let word = arguments.with(
            #[inline(always)]
            |arguments| {
                let expected = self.program().parameter_types(routine);
                let fits = |index: usize| arguments[index].ty() == Some(expected[index]);
                if arguments.len() != expected.len()
                    || !(0..arguments.len()).all(fits)
                    || !R::accepts(routine.result)
                {
                    return Err(wrong_signature(self.program().info(function)));
                }
                self.state_mut().call(body, arguments, wanted)
            },
        )?;
        Ok(R::from_value(wanted.map_or(Value::Void, |ty| self.state().export(ty, word))))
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
    }

    /// Takes what [`NullPolicy::Log`] has kept: the first 1,024 accesses since the last time.
    pub fn take_null_accesses(&mut self) -> Vec<NullAccess> {
        std::mem::take(&mut self.state_mut().memory.null_log)
    }

    /// Says whether scripts may write to constants, as mods that use Ikarus do. At first they may
    /// not.
    pub fn set_ignore_const(&mut self, ignore: bool) {
        self.state_mut().memory.ignore_const = ignore;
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
        self.state_mut().restore(save)
    }

    #[inline]
    fn body(&self, function: impl ToSymbol) -> Result<u32, Error> {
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
    pub fn function(&self) -> Symbol {
        let routine = self.state().calling.expect("a host function is running");
        Symbol(self.program().routines[routine as usize].symbol)
    }

    /// Its arguments, from left to right.
    pub fn arguments(&self) -> impl ExactSizeIterator<Item = Value> {
        let state = self.state();
        let types = self.program().info(self.function()).parameter_types().iter();
        types.zip(&state.core.registers.arguments).map(|(&ty, &word)| state.export(ty, word))
    }

    /// The script calls that are active.
    pub fn stack_trace(&self) -> StackTrace {
        self.state().stack_trace(false)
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
