//! The methods by which a host binds host functions and callbacks.

use scriptlift_common::check::{BindingsWriter, HostName, Signature};
use scriptlift_common::host::{Answer, HostFunction};
use scriptlift_runtime::{Binding, Recovery, Text, in_host_float_mode};

use crate::machine::{Action, TypedFunction};
use crate::program::Callee;
use crate::signature::Type;
use crate::{Call, Error, Fault, Program, Store, Target, Turn};

impl<H: 'static> Store<H> {
    /// Sets the host function that the `setint` instructions call. It receives the kind of target, the target's name,
    /// the number of a property, and the value. It returns `()`, or a `Result` of that.
    pub fn on_setint<R: Answer<Call<H>>>(
        &mut self,
        function: impl Fn(&mut Call<H>, Target, Text, i32, i32) -> R + Send + Sync + 'static,
    ) {
        self.state_mut().setint =
            Binding::new(Box::new(move |call: &mut Call<H>, target, name, number, value| {
                let name = call.state().strings.get(name).into();
                let answer = in_host_float_mode(|| function(call, target, name, number, value));
                answer.write(call).map(drop)
            }));
        self.state().recorder.action(Action::OnSetInt, ());
    }

    /// Sets the host function for the `setint` instructions as [`on_setint`](Self::on_setint) does, but passes it the
    /// name as a borrowed slice. Passing a name then needs no allocation of its own, however long it is.
    pub fn on_setint_borrowed<R: Answer<Call<H>>>(
        &mut self,
        function: impl Fn(&mut Call<H>, Target, &[u8], i32, i32) -> R + Send + Sync + 'static,
    ) {
        self.state_mut().setint =
            Binding::new(Box::new(move |call: &mut Call<H>, target, name, number, value| {
                // The function may run scripts, which move strings.
                let mut copy = call.text_buffer();
                copy.extend_from_slice(call.state().strings.get(name));
                let answer = in_host_float_mode(|| function(call, target, &copy, number, value));
                call.state_mut().spare_text = copy;
                answer.write(call).map(drop)
            }));
        self.state().recorder.action(Action::OnSetInt, ());
    }

    /// Sends every `call` of `name` to a host function. This either supplies a function that the file lacks, or
    /// overrides one that it has, and can be done at any time.
    ///
    /// Parameters are `i32`, `bool`, [`Text`] or a [`TextArgument`](scriptlift_common::TextArgument). The result is
    /// `()`, `i32`, `bool`, [`Text`], a [`TextBuffer`](scriptlift_common::TextBuffer) or a `&'static str`, alone or in
    /// a `Result`. An override's types must fit what the script's callers pass and expect.
    pub fn bind<S, F: HostFunction<Call<H>, S>>(
        &mut self,
        name: impl AsRef<[u8]>,
        function: F,
    ) -> Result<(), Error> {
        let name = name.as_ref();
        let (parameters, result) = function.signature();
        let callee = self.callee(name)?;
        if let Callee::Function(function) = callee {
            check_parameters(self.program(), function, &parameters)
                .and_then(|()| check_result(self.program(), function, Some(result)))
                .map_err(|mismatch| Error::Signature { function: name.into(), mismatch })?;
        }
        self.set_callee(callee, Some(erased(function)));
        Ok(())
    }

    /// Removes the host function that [`bind`](Self::bind) has set for `name`, whether it overrides a function or
    /// supplies one that the file lacks.
    pub fn remove_override(&mut self, name: impl AsRef<[u8]>) -> Result<(), Error> {
        let callee = self.callee(name.as_ref())?;
        self.set_callee(callee, None);
        Ok(())
    }

    /// Sets the host function for names that are neither defined nor bound. If it has no parameters and no result, the
    /// arguments stay on the stack, as in the original VM.
    pub fn bind_default<S>(&mut self, function: impl HostFunction<Call<H>, S>) {
        let function = erased(function);
        self.state().recorder.action(Action::BindDefault, &function);
        self.state_mut().host.bind_default(function);
    }

    /// Returns the names that the code calls, and that are neither defined nor bound.
    pub fn unbound(&self) -> impl Iterator<Item = &[u8]> {
        self.state().host.unbound().map(|import| &self.program().imports[import as usize][..])
    }

    /// Returns what the host has bound, as the text of a file of bindings for `scriptlift check`.
    pub fn bindings(&self) -> String {
        let state = self.state();
        let mut file = BindingsWriter::default();
        for (import, function) in state.host.bound() {
            let signature = Signature::of_named(&function.parameters, function.result);
            file.function(
                &HostName::plain(&state.program.imports[import as usize]),
                Some(&signature),
            );
        }
        if state.setint.is_bound() {
            for target in Target::ALL {
                file.function(&HostName::plain(target.opcode().mnemonic().as_bytes()), None);
            }
        }
        file.finish()
    }

    /// Sets the error policy. Without one, every fault stops its instance.
    ///
    /// A `slot` or `fetch` fault cannot be continued from, and a `memory` or `budget` fault always stops.
    pub fn on_fault(&mut self, policy: impl FnMut(&mut H, &Fault) -> Recovery + Send + 'static) {
        self.state_mut().on_fault.set(policy);
        self.state().recorder.fault_policy_set();
    }

    /// Sets a callback for the end of every turn, which is one instance's share of a frame.
    pub fn on_turn(&mut self, callback: impl FnMut(&mut H, &Turn<'_>) + Send + 'static) {
        self.state_mut().on_turn = Some(Box::new(callback));
        self.state().recorder.action(Action::OnTurn, ());
    }

    /// Sets the host function that overrides a script function or supplies an import, or removes it if `bound` is
    /// `None`. The change is logged in any recording.
    fn set_callee(&mut self, callee: Callee, bound: Option<TypedFunction<H>>) {
        let state = self.state_mut();
        state.record_binding(callee, bound.as_ref());
        match callee {
            Callee::Function(function) => state.host.set_override(&mut state.core, function, bound),
            Callee::Import(import) => state.host.bind(import, bound),
        }
    }

    /// Returns the script function or the import that a `call` of `name` reaches, or [`Error::UnknownFunction`].
    fn callee(&self, name: &[u8]) -> Result<Callee, Error> {
        self.program().callee(name).ok_or_else(|| Error::UnknownFunction(name.into()))
    }
}

/// Wraps a typed host function in a closure, and keeps its signature.
fn erased<H: 'static, S>(function: impl HostFunction<Call<H>, S>) -> TypedFunction<H> {
    let (parameters, result) = function.signature();
    let function = Box::new(move |call: &mut Call<H>| function.invoke(call).map(|raw| raw.0));
    TypedFunction { parameters: parameters.into(), result, function }
}

/// Checks that an override's `parameters` match what scripts pass to `function`, and describes any mismatch. A slot has
/// both an int and a string. The host may read only the one that the script has passed, since the other is a leftover
/// that differs between engines.
fn check_parameters(program: &Program, function: u32, parameters: &[Type]) -> Result<(), String> {
    let inputs = program.bodies[function as usize].inputs();
    if parameters.len() != inputs as usize {
        return Err(format!("takes {inputs} arguments, not {}", parameters.len()));
    }
    let passed = program.analysis().signatures[function as usize].passed;
    match parameters.iter().zip(0..).find(|&(ty, index)| passed[1 - ty.0 as usize].has(index)) {
        Some((ty, index)) => Err(format!("is not always given {ty} as argument {}", index + 1)),
        None => Ok(()),
    }
}

/// Checks a function's result against the host's, and describes any mismatch. `host` is `None` if the host accepts any
/// result, `Some(None)` if it has no result, and otherwise the type that it returns or expects.
#[inline(always)]
pub(super) fn check_result(
    program: &Program,
    function: u32,
    host: Option<Option<Type>>,
) -> Result<(), String> {
    let has_result = program.bodies[function as usize].has_result();
    let actual = program.analysis().signatures[function as usize].result.map(Type);
    match (host, actual) {
        (Some(None), _) if has_result => Err("returns a value".into()),
        (Some(Some(_)), _) if !has_result => Err("returns nothing".into()),
        (Some(Some(host)), Some(actual)) if host != actual => {
            Err(format!("returns {actual}, not {host}"))
        }
        _ => Ok(()),
    }
}
