//! The methods by which a host binds natives, overrides and callbacks.

use scriptlift_common::check::BindingsWriter;
use scriptlift_common::host::{Answer, HostFunction, bound};
use scriptlift_common::recording::Word;
use scriptlift_runtime::{Binding, BoundFunction, HostError, Recovery, in_host_float_mode};

use crate::machine::{Action, Counting, HostFn, Wanted};
use crate::{Call, Fault, Native, Object, Store, WideText};

impl<H: 'static> Store<H> {
    /// Supplies the import (a host function that is not a method) that has this name and as many arguments as the
    /// function has parameters. Returns whether the program calls it, so one list of natives can serve every script.
    ///
    /// A parameter is `bool`, `i32`, `f32`, [`WideText`], [`Object`], `Option<Object>` or
    /// `[f32; 3]`, converted as a store would; any [`Value`](crate::Value); or an
    /// [`Argument`](crate::Argument), through which results are written. The function returns `()`
    /// or [`Progress`](crate::Progress), alone or in a `Result`.
    pub fn bind<S>(
        &mut self,
        name: impl AsRef<[u8]>,
        function: impl HostFunction<Call<H>, S>,
    ) -> bool {
        self.bind_native(name.as_ref(), false, function)
    }

    /// Supplies the method that has this name, as [`bind`](Self::bind) supplies an import. The function's first
    /// parameter is the receiver, and the others are the method's arguments. Returns whether the program calls the
    /// method.
    pub fn bind_method<S>(
        &mut self,
        name: impl AsRef<[u8]>,
        function: impl HostFunction<Call<H>, S>,
    ) -> bool {
        self.bind_native(name.as_ref(), true, function)
    }

    /// Binds an import or a method, and returns whether the program calls it. If the program calls the name only with
    /// other numbers of arguments, that is noted for the fault's message.
    fn bind_native<S, F: HostFunction<Call<H>, S>>(
        &mut self,
        name: &[u8],
        is_method: bool,
        function: F,
    ) -> bool {
        let state = self.state_mut();
        let (parameters, _) = function.signature();
        let arguments = (parameters.len() as u32).saturating_sub(is_method.into());
        if is_method {
            let method = (WideText::from(&*String::from_utf8_lossy(name)), arguments as i32);
            state.recorder.action(Action::AddMethod, &method);
            state.methods.insert(method);
        }
        let native = Native { name: name.into(), arguments, is_method };
        let Some(&index) = state.program.native_indices.get(&native) else {
            for (other, index) in state.program.natives.iter().zip(0..) {
                if other.name == native.name && other.is_method == is_method {
                    state.other_arities.insert(index, arguments);
                }
            }
            return false;
        };

        state.host.bind(index, Some(erased(function)));
        state.recorder.action(Action::Bind, &native);
        true
    }

    /// Overrides one of the script's [functions](crate::Program::functions), so that every `Call` of it goes to a host
    /// function. This can be done at any time. Returns whether the script has a function of that name.
    ///
    /// The parameter types are those that [`bind`](Self::bind) accepts. The parameters are the caller's topmost slots,
    /// the deepest first, which is where scripts pass arguments and expect results. An override cannot wait.
    pub fn replace<S>(
        &mut self,
        name: impl AsRef<[u8]>,
        function: impl HostFunction<Call<H>, S>,
    ) -> bool {
        self.set_override(name.as_ref(), Some(erased(function)))
    }

    /// Removes the override that [`replace`](Self::replace) has set. Returns whether the script has a function of that
    /// name.
    pub fn remove_override(&mut self, name: impl AsRef<[u8]>) -> bool {
        self.set_override(name.as_ref(), None)
    }

    /// Sets or removes the override of a script function. Returns whether there is a function of that name.
    fn set_override(&mut self, name: &[u8], bound: Option<BoundFunction<HostFn<H>>>) -> bool {
        let state = self.state_mut();
        let function = state.program.functions().position(|known| known.as_bytes() == name);
        let Some(function) = function else { return false };
        let parameters = bound.as_ref().map(|bound| bound.parameters);
        state.recorder.action(Action::Override, (Word(name), parameters));
        state.host.set_override(&mut state.core, function as u32, bound);
        true
    }

    /// Sets the function for imports and methods that are not bound. Without one, calling them faults.
    pub fn bind_default<R: Answer<Call<H>>>(
        &mut self,
        function: impl Fn(&mut Call<H>) -> R + Send + Sync + 'static,
    ) {
        self.state_mut().host.bind_default(erased(function));
        self.state().recorder.action(Action::BindDefault, ());
    }

    /// Returns the natives (host functions) that the code calls and that are not bound.
    pub fn unbound(&self) -> impl Iterator<Item = &Native> {
        self.state().host.unbound().map(|native| &self.program().natives[native as usize])
    }

    /// Returns what the host has bound, as the text of a file of bindings for `scriptlift check`. It has only the
    /// natives that this program calls, so concatenate the files of all machines.
    pub fn bindings(&self) -> String {
        let state = self.state();
        let mut file = BindingsWriter::default();
        for (native, _) in state.host.bound() {
            file.function(&state.program.natives[native as usize].host_name(), None);
        }
        for (&native, &arguments) in &state.other_arities {
            let native = Native { arguments, ..state.program.natives[native as usize].clone() };
            file.function(&native.host_name(), None);
        }
        file.finish()
    }

    /// Sets the function that tells a script whether an object has a method. It receives the object, the method's name
    /// and its number of arguments. Without one, every object has all the methods that are bound.
    pub fn on_has_method(
        &mut self,
        query: impl Fn(&mut Call<H>, Object, &WideText, i32) -> Result<bool, HostError>
        + Send
        + Sync
        + 'static,
    ) {
        self.state_mut().has_method =
            Binding::new(Box::new(move |call: &mut Call<H>, object, name: &WideText, count| {
                Ok(in_host_float_mode(|| query(call, object, name, count))?)
            }));
        self.state().recorder.action(Action::OnHasMethod, ());
    }

    /// Sets the callbacks that count references to the host's objects. Set them before any instance is given an object.
    ///
    /// An instance retains an object once, however many slots hold it. It releases the object by the end of the run
    /// after which no slot holds it, when the instance is [removed](Self::remove), or when the machine is dropped.
    pub fn count_objects(
        &mut self,
        retain: impl FnMut(&mut H, Object) + Send + 'static,
        release: impl FnMut(&mut H, Object) + Send + 'static,
    ) {
        self.state_mut().counting =
            Some(Counting { retain: Box::new(retain), release: Box::new(release) });
    }

    /// Sets the error policy. Without one, every fault stops its instance.
    ///
    /// A `slot`, `frame` or `pc` fault cannot be continued from, nor a stack that is too high or a
    /// task that is too deep. A `memory` fault always stops, and so does the limit on work.
    pub fn on_fault(&mut self, policy: impl FnMut(&mut H, &Fault) -> Recovery + Send + 'static) {
        self.state_mut().on_fault.set(policy);
        self.state().recorder.fault_policy_set();
    }
}

/// Wraps a typed host function in a closure that checks its operands' types, calls it and stores any failure.
fn erased<H: 'static, S>(function: impl HostFunction<Call<H>, S>) -> BoundFunction<HostFn<H>> {
    bound(function, |function| -> Box<HostFn<H>> {
        Box::new(move |call| {
            let checked = function.check(
                #[inline(always)]
                |index, wanted: Wanted| {
                    if wanted.accepts(call.state().operand(index)) {
                        Ok(())
                    } else {
                        Err((index, wanted))
                    }
                },
            );
            if let Err((index, wanted)) = checked {
                call.state_mut().refuse_operand(index, wanted);
                return None;
            }
            let result = function.invoke(call);
            call.state_mut().store_host_result(result)
        })
    })
}
