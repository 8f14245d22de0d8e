//! Gives a machine its builtins and callbacks.

use scriptlift_common::check::{BindingsWriter, HostName};
use scriptlift_common::host::{Answer, HostFunction, bound};
use scriptlift_common::recording::{Recorded, Word};
use scriptlift_runtime::{Assumption, BoundFunction, HostError, Recovery, Text};

use crate::cause::Complaint;
use crate::check::bound_signature;
use crate::heap::Life;
use crate::machine::{Action, HostFn};
use crate::script::identifier;
use crate::slot::Types;
use crate::world::World;
use crate::{Call, Error, Fault, FaultKind, Function, Import, Program, Store, Value, ValueRef};

/// Callbacks that read and write one field of every entity. An entity is identified by the host's number for it. An
/// error that they return is reported as an error of the script.
pub trait FieldAccessor<H>: Send {
    /// Reads the field of the entity that the host knows by the number `entity`. The machine copies any text before it
    /// does anything else.
    fn get<'a>(&'a mut self, data: &'a mut H, entity: u64) -> Result<ValueRef<'a>, HostError>;

    /// Writes the field of the entity that the host knows by the number `entity`.
    fn set(&mut self, data: &mut H, entity: u64, value: ValueRef<'_>) -> Result<(), HostError>;
}

/// A [`FieldAccessor`] made of two closures, which take and return owned values.
struct Closures<G, S> {
    get: G,
    set: S,
    /// The value that was last read. It owns the text that `get` lends out.
    latest: Value,
}

impl<H, G, S> FieldAccessor<H> for Closures<G, S>
where
    G: FnMut(&mut H, u64) -> Result<Value, HostError> + Send,
    S: FnMut(&mut H, u64, Value) -> Result<(), HostError> + Send,
{
    fn get<'a>(&'a mut self, data: &'a mut H, entity: u64) -> Result<ValueRef<'a>, HostError> {
        self.latest = (self.get)(data, entity)?;
        Ok((&self.latest).into())
    }

    fn set(&mut self, data: &mut H, entity: u64, value: ValueRef<'_>) -> Result<(), HostError> {
        (self.set)(data, entity, value.into())
    }
}

/// Wraps a host function so that each call first checks the arguments against the types of its parameters, and finally
/// stores its result. If `IS_METHOD` is set, the first parameter is the receiver.
fn checked<const IS_METHOD: bool, H: 'static, S>(
    function: impl HostFunction<Call<H>, S>,
) -> Box<HostFn<H>> {
    Box::new(move |call: &mut Call<H>| {
        call.state_mut().call.first -= u32::from(IS_METHOD);
        let fits = function.check(|index, types| {
            if types.has(call.parameter(index).tag) { Ok(()) } else { Err((index as u32, types)) }
        });
        match fits {
            Ok(()) => {
                let result = function.invoke(call);
                call.state_mut().store_host_result(result);
            }
            Err((index, types)) => refuse(call, index.checked_sub(IS_METHOD.into()), types),
        }
    })
}

/// Fails a host call because the argument at this index has none of `types`. `None` blames a method's receiver.
#[cold]
#[inline(never)]
fn refuse<H>(call: &mut Call<H>, argument: Option<u32>, types: Types) {
    let complaint = argument.map(|index| (index, Complaint::Type(types)));
    call.state_mut().fail(FaultKind::Type.into(), complaint);
}

impl<H: 'static> Store<H> {
    /// Binds a host function as the builtin of a name, in any letter case. This can replace one of the VM's own
    /// builtins. Returns whether the program calls that builtin.
    ///
    /// A parameter is `i32`, `f32`, `bool`, `[f32; 3]`, [`Text`], [`Function`], [`Object`](crate::Object) or
    /// [`Array`](crate::Array); an `Option` of one, which a script may leave out; any [`Value`]; or a
    /// [`TextArgument`](scriptlift_common::TextArgument), which takes only a string and does not copy it. An argument
    /// of the wrong type is an error of the script. Surplus arguments are available from [`Call::arguments`].
    ///
    /// The result is one of those types, `()`, `&str`, `String`, a [`ValueRef`] or the [`Call::text_buffer`], alone or
    /// in a `Result`.
    pub fn bind<S>(
        &mut self,
        name: impl AsRef<[u8]>,
        function: impl HostFunction<Call<H>, S>,
    ) -> bool {
        let (parameters, _) = function.signature();
        self.bind_builtin(
            name.as_ref(),
            false,
            &parameters,
            bound(function, checked::<false, H, S>),
        )
    }

    /// Binds a host function as the builtin method of a name, and returns whether the program calls that method.
    ///
    /// The function's first parameter is the receiver, which is always a live entity. Its other parameters and its
    /// result are as for [`bind`](Self::bind).
    pub fn bind_method<S>(
        &mut self,
        name: impl AsRef<[u8]>,
        function: impl HostFunction<Call<H>, S>,
    ) -> bool {
        let (with_receiver, _) = function.signature();
        let parameters = with_receiver.get(1..).unwrap_or_default();
        self.bind_builtin(name.as_ref(), true, parameters, bound(function, checked::<true, H, S>))
    }

    /// Binds a builtin or a method, and returns whether the program calls it. `parameters` excludes the receiver. If
    /// this replaces one of the VM's own builtins, native code that relies on that builtin is invalidated.
    pub(crate) fn bind_builtin(
        &mut self,
        name: &[u8],
        is_method: bool,
        parameters: &[Types],
        function: BoundFunction<HostFn<H>>,
    ) -> bool {
        let state = self.state_mut();
        let key = (identifier(name), is_method);
        state.signatures.insert(key.clone(), parameters.into());
        let Some(&builtin) = state.program.builtin_numbers.get(&key) else { return false };
        state.recorder().action(Action::Bind, (Word(name), is_method));
        state.host.bind(builtin, Some(function));
        if let Some(own) = state.world_mut().builtins[builtin as usize].take() {
            state.world_mut().is_replaced[own as usize] = 1;
            state.core.invalidate(Assumption::Constant(own as u32));
            state.core.invalidate_native_frames();
        }
        true
    }

    /// Sets the host function for all builtins and methods that are not bound. Without a default, calling one of them
    /// is an error.
    pub fn bind_default<R: Answer<Call<H>>>(
        &mut self,
        function: impl Fn(&mut Call<H>) -> R + Send + Sync + 'static,
    ) {
        self.state_mut().host.bind_default(bound(function, checked::<false, H, fn() -> R>));
        self.recorder().action(Action::BindDefault, ());
    }

    /// Lists the builtins and methods that the code calls and that neither the host nor the VM supplies, in order of
    /// name.
    pub fn unbound(&self) -> impl Iterator<Item = &Import> {
        let state = self.state();
        Program::builtin_calls(&state.program.modules, false).into_iter().filter(|import| {
            let builtin = state.program.builtin_numbers[&(import.name.clone(), import.is_method)];
            !state.host.is_bound(builtin) && state.world().builtins[builtin as usize].is_none()
        })
    }

    /// Describes what the host has bound, as the text of a bindings file for `scriptlift check`. The text has every
    /// builtin and method that has been bound, whether or not this program calls it.
    pub fn bindings(&self) -> String {
        let state = self.state();
        let mut file = BindingsWriter::default();
        for ((name, is_method), parameters) in &state.signatures {
            file.function(
                &HostName::new(name, *is_method, None),
                Some(&bound_signature(parameters)),
            );
        }
        file.finish()
    }

    /// Overrides the script function `old` with a host function, from its next call on. A call of the override counts
    /// as one instruction. The host function's parameters are as for [`bind`](Self::bind).
    pub fn replace<S>(
        &mut self,
        old: Function,
        new: impl HostFunction<Call<H>, S>,
    ) -> Result<(), Error> {
        let old = self.state().world().find_function(old)?;
        let state = self.state_mut();
        state.recorder().action(Action::Replace, Function(old));
        state.set_override(old, Some(bound(new, checked::<false, H, S>)));
        Ok(())
    }

    /// Sends later calls of one function to another, as a script's `replacefunc` does.
    pub fn redirect(&mut self, old: Function, new: Function) -> Result<(), Error> {
        let world = self.state_mut().world_mut();
        world.redirect(world.find_function(old)?, world.find_function(new)?);
        world.recorder.action(Action::Redirect, (old, new));
        Ok(())
    }

    /// Undoes any [`replace`](Self::replace) and [`redirect`](Self::redirect) of a function.
    pub fn remove_override(&mut self, function: Function) -> Result<(), Error> {
        let function = self.state().world().find_function(function)?;
        let state = self.state_mut();
        state.recorder().action(Action::RemoveOverride, Function(function));
        state.set_override(function, None);
        Ok(())
    }

    /// Makes the host keep the field of this name for every entity, so that scripts read and write it through `get` and
    /// `set`. The callbacks receive the entity's number, and their errors are reported as errors of the script. `get`
    /// is still called for an entity that was removed in this tick.
    pub fn bind_field(
        &mut self,
        name: impl AsRef<[u8]>,
        get: impl FnMut(&mut H, u64) -> Result<Value, HostError> + Send + 'static,
        set: impl FnMut(&mut H, u64, Value) -> Result<(), HostError> + Send + 'static,
    ) {
        self.bind_field_accessor(name, Closures { get, set, latest: Value::Undefined });
    }

    /// Makes the host keep the field of this name for every entity, so that scripts read and write it through
    /// `accessor`. This replaces any earlier accessor of the field, and discards the values that the machine has stored
    /// in it for entities.
    ///
    /// Unlike the closures of [`bind_field`](Self::bind_field), the accessor takes and returns a [`ValueRef`], which
    /// refers to a string's bytes instead of owning a copy.
    pub fn bind_field_accessor(
        &mut self,
        name: impl AsRef<[u8]>,
        accessor: impl FieldAccessor<H> + 'static,
    ) {
        let state = self.state_mut();
        let name = identifier(name.as_ref());
        state.recorder().action(Action::BindField, Word(&name));
        let name = state.world_mut().heap.pinned_string(&name);
        if let Some(number) = state.world().host_fields.accessor(name) {
            state.callbacks.accessors[number as usize] = Box::new(accessor);
            return;
        }
        let number = state.callbacks.accessors.len() as u32;
        state.callbacks.accessors.push(Box::new(accessor));
        let World { heap, host_fields, .. } = state.world_mut();
        host_fields.bind(name, number);
        for object in 0..heap.objects.capacity() {
            if heap.objects[object].life != Life::Struct {
                heap.retain_fields(object, |field| field.name() != name);
            }
        }
    }

    /// Sets the callback that supplies the value of an entity's field until that field is first set. The callback
    /// receives the entity's number and the field's name, which has a NUL after its end.
    pub fn on_unset_field(
        &mut self,
        answer: impl FnMut(&mut H, u64, &[u8]) -> Value + Send + 'static,
    ) {
        self.state_mut().callbacks.on_unset = Some(Box::new(answer));
        self.recorder().action(Action::OnUnsetField, ());
    }

    /// Sets the listener that is told of every error. Without a listener, errors are only [counted](Self::errors).
    pub fn on_error(&mut self, report: impl FnMut(&mut H, &Fault) + Send + 'static) {
        self.state_mut().callbacks.on_error = Some(Box::new(report));
        self.recorder().action(Action::OnError, ());
    }

    /// Sets the error policy. Without a policy, a thread continues after an error, as in the game.
    ///
    /// [`Recovery::Return`] returns undefined from the current function, and [`Recovery::Fail`] kills the thread.
    /// Either takes effect once the instruction has finished, along with the instructions that use the object or the
    /// variable that it has selected. A fatal error always kills the thread, and an error in a waiting thread's
    /// `waittillmatch` never does.
    pub fn on_fault(&mut self, policy: impl FnMut(&mut H, &Fault) -> Recovery + Send + 'static) {
        self.state_mut().callbacks.on_fault.set(policy);
        self.recorder().fault_policy_set();
    }

    /// Sets the callback that receives the output of `print` and `println`. By default they do nothing, as in the game.
    pub fn on_print(&mut self, print: impl FnMut(&mut H, &[u8]) + Send + 'static) {
        self.state_mut().callbacks.on_print = Some(Box::new(print));
        self.recorder().action(Action::OnPrint, ());
    }

    /// Sets the callback that is asked first for the value of a dvar (a named setting of the game), by the
    /// [`hash`](crate::hash) of its name. If it returns `None`, scripts get the VM's own [value](Self::dvar).
    pub fn on_dvar(&mut self, read: impl FnMut(&mut H, u32) -> Option<Text> + Send + 'static) {
        self.state_mut().callbacks.on_dvar = Some(Box::new(read));
        self.recorder().action(Action::OnDvar, ());
    }
}
