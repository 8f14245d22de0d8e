//! Binds host functions to a machine's externals and script functions, and sets its error policy.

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
    /// The function's parameters may be `i32`, `bool`, `f32`, [`Text`](scriptlift_runtime::Text), `Option<Object>`, or
    /// `Option<Symbol>` for a script function. Its result is one of those types or `()`, alone or in a `Result`; an
    /// object can also be [handed over](crate::HandOver). The types must be those that the file declares, or this fails
    /// with [`Error::Mismatch`].
    ///
    /// To avoid copying a string argument, take it as a [`TextArgument`](scriptlift_common::TextArgument). To avoid
    /// allocating a string result, build it in a [`text_buffer`](Call::text_buffer).
    pub fn bind<S, F: HostFunction<Call<H>, S>>(
        &mut self,
        symbol: impl ToSymbol,
        function: F,
    ) -> Result<(), Error> {
        let symbol = symbol.to_symbol(self.program())?;
        let routine = self.routine(symbol)?;
        let info = self.program().info(symbol);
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

    /// Binds an external or overrides a script function as [`bind`](Self::bind) does, but for any signature. `function`
    /// reads its [`arguments`](Call::arguments) from the call. It may return [`Value::Void`] for the default value of
    /// the declared result type.
    pub fn bind_untyped(
        &mut self,
        symbol: impl ToSymbol,
        function: impl Fn(&mut Call<H>) -> Result<Value, HostError> + Send + Sync + 'static,
    ) -> Result<(), Error> {
        let routine = self.routine(symbol.to_symbol(self.program())?)?;
        self.state_mut().bind(routine, Some(untyped(function)));
        Ok(())
    }

    /// Sets the host function for all externals that are not bound. It is called as with
    /// [`bind_untyped`](Self::bind_untyped). Without such a default, calling an unbound external is a `target` fault.
    pub fn bind_default(
        &mut self,
        function: impl Fn(&mut Call<H>) -> Result<Value, HostError> + Send + Sync + 'static,
    ) {
        self.state_mut().bind_default(untyped(function));
    }

    /// Binds or overrides `symbol` without checking its signature, or sets the default host function if `symbol` is
    /// `None`. `function` must convert its result to a script's word, and must restore the host's floating-point mode
    /// itself.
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

    /// Returns the externals that have no host function of their own, whether or not a default is bound.
    pub fn unbound(&self) -> impl Iterator<Item = SymbolInfo<'_>> {
        let program = self.program();
        self.state()
            .unbound()
            .map(|routine| program.info(Symbol(program.routines[routine as usize].symbol)))
    }

    /// Returns what the host has bound, as the text of a bindings file for `scriptlift check`. The text lists the
    /// externals, the overrides, and the fields of the host's structs.
    pub fn bindings(&self) -> String {
        let state = self.state();
        let mut file = BindingsWriter::default();
        let program = self.program();
        for routine in
            (0..program.routines.len() as u32).filter(|&routine| state.has_own_function(routine))
        {
            let info = program.info(state.symbol_of(routine));
            file.function(&HostName::plain(info.name()), Some(&info.signature()));
        }
        for (&class, fields) in &state.host_storage.struct_fields {
            for (name, ty, count) in fields {
                let member = [program.info(class).name(), name].join(&b'.').into();
                let types = ty.map_or(Types::ANY, |ty| Types::named(&ty.to_string()));
                file.field(&Field { member, types, count: *count });
            }
        }
        file.finish()
    }

    /// Removes a script function's override, so that scripts call the function's own code again. Fails for an external.
    pub fn remove_override(&mut self, symbol: impl ToSymbol) -> Result<(), Error> {
        let symbol = symbol.to_symbol(self.program())?;
        match self.routine(symbol)? {
            body if body < self.program().bodies => self.state_mut().bind(body, None),
            _ => return Err(mismatch(self.program().info(symbol), "is an external")),
        }
        Ok(())
    }

    /// Sets the error policy, which chooses how a script recovers from each fault. [`lenient`](crate::lenient) is one
    /// such policy. Without a policy, every fault ends the run with an error.
    ///
    /// `budget`, `memory` and `waiting` faults always end the run, and so do faults outside any instruction. The run
    /// also ends if the policy's choice cannot be followed, such as continuing past the end of the code.
    pub fn on_fault(&mut self, policy: impl FnMut(&mut H, &Fault) -> Recovery + Send + 'static) {
        let state = self.state_mut();
        state.on_fault.set(policy);
        state.raw.on_fault = None;
        self.recorder().fault_policy_set();
    }

    /// Returns the index in `Program::routines` of a script function or an external, or an error if no host function
    /// can be bound to `symbol`.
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

/// Wraps an untyped host function, so that it runs in the host's floating-point mode and its result is checked against
/// the declared type.
fn untyped<H: 'static>(
    function: impl Fn(&mut Call<H>) -> Result<Value, HostError> + Send + Sync + 'static,
) -> Box<HostFn<H>> {
    host_function(move |call| in_host_float_mode(|| function(call))?.as_ref().write(call))
}
