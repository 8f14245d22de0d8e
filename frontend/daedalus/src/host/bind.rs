//! Gives a machine its host functions and its error policy.

use scriptlift_common::check::{BindingsWriter, Field, HostName, Types};
use scriptlift_common::host::{Answer, HostFunction, describe};
use scriptlift_runtime::{HostError, Recovery, in_host_float_mode};

use super::mismatch;
use crate::fault::Failure;
use crate::machine::{HostFn, host_function};
use crate::program::MAX_ARGUMENTS;
use crate::{Call, Error, Fault, Store, Symbol, SymbolInfo, ToSymbol, Value};

impl<H: 'static> Store<H> {
    /// Binds an external, or overrides a script function for every script that calls it. Either
    /// can be done at any time.
    ///
    /// Parameters are `i32`, `bool`, `f32`, [`Text`](scriptlift_runtime::Text), `Option<Object>`,
    /// or `Option<Symbol>` for a function. The result is one of those or `()`, alone or in a
    /// `Result`; an object can also be [handed over](crate::HandOver). They must be the types that the file declares. A string is not copied as a
    /// [`TextArgument`](scriptlift_common::TextArgument), and not allocated as a [`text_buffer`](Call::text_buffer).
    pub fn bind<S, F: HostFunction<Call<H>, S>>(
        &mut self,
        symbol: impl ToSymbol,
        function: F,
    ) -> Result<(), Error> {
        let symbol = symbol.to_symbol(self.program())?;
        let (routine, info) = (self.routine(symbol)?, self.program().info(symbol));
        let (parameters, result) = function.signature();
        if parameters != info.parameter_types() || result != info.result() {
            let declared = describe(info.parameter_types(), info.result());
            let given = describe(&parameters, result);
            return Err(mismatch(info, format!("has the signature {declared}, not {given}")));
        }
        let function = host_function(
            #[inline(always)]
            move |call| function.invoke(call),
        );
        self.state_mut().bind(routine, Some(function));
        Ok(())
    }

    /// Binds or overrides as [`bind`](Self::bind) does, whatever the signature. The function finds
    /// its [`arguments`](Call::arguments) in the call. [`Value::Void`] stands for the default
    /// result.
    pub fn bind_untyped(
        &mut self,
        symbol: impl ToSymbol,
        function: impl Fn(&mut Call<H>) -> Result<Value, HostError> + Send + Sync + 'static,
    ) -> Result<(), Error> {
        let routine = self.routine(symbol.to_symbol(self.program())?)?;
        self.state_mut().bind(routine, Some(untyped(function)));
        Ok(())
    }

    /// Sets the function for all externals that are not bound, as for
    /// [`bind_untyped`](Self::bind_untyped). Without one, calling them is a `target` fault.
    pub fn bind_default(
        &mut self,
        function: impl Fn(&mut Call<H>) -> Result<Value, HostError> + Send + Sync + 'static,
    ) {
        self.state_mut().bind_default(untyped(function));
    }

    /// Binds, overrides or, without a symbol, sets the default, to a function that writes its own result and
    /// that restores the host's floating-point mode itself.
    #[doc(hidden)]
    pub fn bind_unchecked(
        &mut self,
        symbol: Option<Symbol>,
        function: impl Fn(&mut Call<H>) -> Result<u32, Failure> + Send + Sync + 'static,
    ) -> Result<(), Error> {
        let function = host_function(function);
        match symbol {
            Some(symbol) => {
                let routine = self.routine(symbol)?;
                self.state_mut().bind(routine, Some(function));
            }
            None => self.state_mut().bind_default(function),
        }
        Ok(())
    }

    /// The externals that have no function of their own, whether or not there is a default.
    pub fn unbound(&self) -> impl Iterator<Item = SymbolInfo<'_>> {
        let program = self.program();
        self.state()
            .unbound()
            .map(|routine| program.info(Symbol(program.routines[routine as usize].symbol)))
    }

    /// What the host has bound, as the text of a file of bindings for `scriptlift check`. It has the externals, the
    /// overrides, and the fields of the structs.
    pub fn bindings(&self) -> String {
        let (state, mut file) = (self.state(), BindingsWriter::default());
        let program = self.program();
        for routine in
            (0..program.routines.len() as u32).filter(|&routine| state.has_own_function(routine))
        {
            let info = program.info(state.symbol_of(routine));
            file.function(&HostName::plain(info.name()), Some(&info.signature()));
        }
        for (&class, fields) in &state.keepers.struct_fields {
            for (name, ty, count) in fields {
                let member = [program.info(class).name(), name].join(&b'.').into();
                let types = ty.map_or(Types::ANY, |ty| Types::named(&ty.to_string()));
                file.field(&Field { member, types, count: *count });
            }
        }
        file.finish()
    }

    /// Lets scripts call a function's own code again.
    pub fn remove_override(&mut self, symbol: impl ToSymbol) -> Result<(), Error> {
        let symbol = symbol.to_symbol(self.program())?;
        match self.routine(symbol)? {
            body if body < self.program().bodies => self.state_mut().bind(body, None),
            _ => return Err(mismatch(self.program().info(symbol), "is an external")),
        }
        Ok(())
    }

    /// Sets the error policy, such as [`lenient`](crate::lenient). Without one, every fault fails.
    ///
    /// `budget`, `memory` and `waiting` faults always fail, and so do those outside any instruction. So does
    /// a choice that cannot be followed, such as continuing past the end of the code.
    pub fn on_fault(&mut self, policy: impl FnMut(&mut H, &Fault) -> Recovery + Send + 'static) {
        let state = self.state_mut();
        state.on_fault.set(policy);
        state.raw.on_fault = None;
        self.recorder().fault_policy_set();
    }

    pub(crate) fn routine(&self, symbol: Symbol) -> Result<u32, Error> {
        let info = self.info(symbol)?;
        match self.program().symbols[symbol.0 as usize].routine {
            None => Err(mismatch(info, "is neither a function nor an external")),
            Some(_) if info.count() > MAX_ARGUMENTS => {
                Err(mismatch(info, format!("is over the limit of {MAX_ARGUMENTS} parameters")))
            }
            Some(routine) => Ok(routine),
        }
    }
}

fn untyped<H: 'static>(
    function: impl Fn(&mut Call<H>) -> Result<Value, HostError> + Send + Sync + 'static,
) -> Box<HostFn<H>> {
    host_function(move |call| in_host_float_mode(|| function(call))?.as_ref().write(call))
}
