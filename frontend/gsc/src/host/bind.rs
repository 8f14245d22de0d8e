//! Gives a machine its builtins and callbacks.

use scriptlift_common::host::{Answer, HostFunction};
use scriptlift_runtime::{Assumption, Binding, HostError, Recovery, Text, in_host_float_mode};

use crate::cause::Complaint;
use crate::heap::Life;
use crate::machine::{Backing, HostFn, Route};
use crate::script::identifier;
use crate::slot::Tag;
use crate::{Call, Error, Fault, FaultKind, Function, Import, Program, Store, Value};

/// Tests the arguments against a function's parameters, which start with `self` if it `is_method`.
fn checked<H: 'static, S, F: HostFunction<Call<H>, S>>(
    function: F,
    is_method: bool,
) -> Box<HostFn<H>> {
    Box::new(move |call: &mut Call<H>| {
        call.state_mut().call.first -= u32::from(is_method);
        let fits = function.check(|index, types| match types.has(call.parameter(index).tag) {
            true => Ok(()),
            false => Err((index as u32, types)),
        });
        let result = match fits {
            Ok(()) => function.invoke(call),
            Err((index, types)) => {
                // A method's receiver is an entity, and no argument.
                let argument = index.checked_sub(is_method.into());
                let complaint = argument.map(|index| (index, Complaint::Type(types)));
                Ok(call.state_mut().report(FaultKind::Type.into(), complaint))
            }
        };
        call.state_mut().settle(result);
    })
}

impl<H: 'static> Store<H> {
    /// Supplies the builtin of a name, in any letter case, or replaces one of the VM's own. Returns
    /// whether the program calls it.
    ///
    /// A parameter is `i32`, `f32`, `bool`, `[f32; 3]`, [`Text`], [`Function`],
    /// [`Object`](crate::Object) or [`Array`](crate::Array); an `Option` of one, which may be left
    /// out; or any [`Value`]. An argument that does not fit is the script's error, and
    /// [`Call::arguments`] has any surplus. The result is one of those, `()`, `&str` or `String`,
    /// alone or in a `Result`.
    pub fn bind<S>(
        &mut self,
        name: impl AsRef<[u8]>,
        function: impl HostFunction<Call<H>, S>,
    ) -> bool {
        self.bind_builtin(name.as_ref(), false, checked(function, false))
    }

    /// The same for a method. Its first parameter is the receiver, which is a live entity.
    pub fn bind_method<S>(
        &mut self,
        name: impl AsRef<[u8]>,
        function: impl HostFunction<Call<H>, S>,
    ) -> bool {
        self.bind_builtin(name.as_ref(), true, checked(function, true))
    }

    fn bind_builtin(&mut self, name: &[u8], is_method: bool, function: Box<HostFn<H>>) -> bool {
        let state = self.state_mut();
        let Some(&builtin) = state.program.builtin_numbers.get(&(identifier(name), is_method))
        else {
            return false;
        };
        state.builtins[builtin as usize] = Binding::new(function);
        if let Some(own) = state.world_mut().builtins[builtin as usize].take() {
            state.core.invalidate(Assumption::Constant(own as u32));
        }
        true
    }

    /// Sets the function for builtins and methods that are not bound. Without one, calling them is
    /// an error.
    pub fn bind_default<R: Answer<Call<H>>>(
        &mut self,
        function: impl Fn(&mut Call<H>) -> R + Send + Sync + 'static,
    ) {
        self.state_mut().unbound = Binding::new(Box::new(move |call: &mut Call<H>| {
            let result = in_host_float_mode(|| function(call)).write(call);
            call.state_mut().settle(result)
        }));
    }

    /// The builtins and methods that the code calls and that nobody supplies, in order of name.
    pub fn unbound_builtins(&self) -> impl Iterator<Item = &Import> {
        let state = self.state();
        Program::builtin_calls(&state.program.modules, false).into_iter().filter(|import| {
            let builtin =
                state.program.builtin_numbers[&(import.name.clone(), import.is_method)] as usize;
            !state.builtins[builtin].is_bound() && state.world().builtins[builtin].is_none()
        })
    }

    /// Runs a host function in place of a script's, from its next call on. It counts as one
    /// instruction. Its parameters are as for [`bind`](Self::bind).
    pub fn replace<S>(
        &mut self,
        old: Function,
        new: impl HostFunction<Call<H>, S>,
    ) -> Result<(), Error> {
        let (old, state) = (self.state().world().find_function(old)?, self.state_mut());
        state.overrides.insert(old, Binding::new(checked(new, false)));
        let route = Route { admits: 0, ..Route::new(&state.program, old) };
        state.world_mut().set_route(old, route);
        Ok(())
    }

    /// Sends later calls of one function to another, as a script's `replacefunc` does.
    pub fn redirect(&mut self, old: Function, new: Function) -> Result<(), Error> {
        let world = self.state_mut().world_mut();
        world.redirect(world.find_function(old)?, world.find_function(new)?);
        Ok(())
    }

    /// Undoes any [`replace`](Self::replace) and [`redirect`](Self::redirect) of a function.
    pub fn remove_override(&mut self, function: Function) -> Result<(), Error> {
        let (function, state) = (self.state().world().find_function(function)?, self.state_mut());
        state.overrides.remove(&function);
        let route = Route::new(&state.program, function);
        state.world_mut().set_route(function, route);
        Ok(())
    }

    /// Keeps every entity's field of this name in the host. The callbacks get the entity's number,
    /// and their errors are the script's. An entity that was removed in this tick is still read.
    pub fn bind_field(
        &mut self,
        name: impl AsRef<[u8]>,
        get: impl FnMut(&mut H, u64) -> Result<Value, HostError> + Send + 'static,
        set: impl FnMut(&mut H, u64, Value) -> Result<(), HostError> + Send + 'static,
    ) {
        let heap = &mut self.state_mut().world_mut().heap;
        let name = heap.string(&identifier(name.as_ref())).word;
        heap.pins.insert((Tag::String, name), 1);
        for object in 0..heap.objects.capacity() {
            if heap.objects[object].life != Life::Struct {
                heap.retain_fields(object, |field| field != name);
            }
        }
        let state = self.state_mut();
        state.callbacks.fields.insert(name, Backing { get: Box::new(get), set: Box::new(set) });
    }

    /// Sets what a field of an entity reads as, from its number and the name, until it is first set.
    pub fn on_unset_field(
        &mut self,
        answer: impl FnMut(&mut H, u64, &[u8]) -> Value + Send + 'static,
    ) {
        self.state_mut().callbacks.on_unset = Some(Box::new(answer));
    }

    /// Sets who is told of every error. Without a listener they are only [counted](Self::errors).
    pub fn on_error(&mut self, report: impl FnMut(&mut H, &Fault) + Send + 'static) {
        self.state_mut().callbacks.on_error = Some(Box::new(report));
    }

    /// Sets the error policy. Without one a thread goes on after an error, as in the game.
    ///
    /// [`Recovery::Return`] returns undefined, and [`Recovery::Fail`] kills the thread. Either waits for
    /// the instruction to end, with those that use the object or the variable that it has chosen.
    /// A fatal error always kills, and one in a waiting thread's `waittillmatch` never does.
    pub fn on_fault(&mut self, policy: impl FnMut(&mut H, &Fault) -> Recovery + Send + 'static) {
        self.state_mut().callbacks.on_fault = Some(Box::new(policy));
    }

    /// Sets where `print` and `println` write. Otherwise they do nothing, as in the game.
    pub fn on_print(&mut self, print: impl FnMut(&mut H, &[u8]) + Send + 'static) {
        self.state_mut().callbacks.on_print = Some(Box::new(print));
    }

    /// Sets who is asked for a dvar, by the [`hash`](crate::hash) of its name. One that it does not
    /// know has the VM's own [value](Self::dvar).
    pub fn on_dvar(&mut self, read: impl FnMut(&mut H, u32) -> Option<Text> + Send + 'static) {
        self.state_mut().callbacks.on_dvar = Some(Box::new(read));
    }
}
