//! The traits by which a host is generic over the VMs.

use std::io::Write;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use scriptlift_common::host::HostCall;

use crate::{
    Fault, FunctionProfile, HostFunction, Limits, Loadable, Module, RecordError, Recovery,
    SaveError, StackTrace, Stats, Text,
};

/// A VM, named by its program type, such as `daedalus::Program`. `H` is the host's own data.
///
/// This trait, [`VmStore`], [`VmCall`] and [`VmBreak`] cover what all VMs share: creating a machine, host functions,
/// limits, faults, saves and breakpoints. Each game starts and schedules scripts in its own way, so those methods are
/// only on the VM's own types.
///
/// ```
/// use scriptlift::{Limits, Module, Recovery, Vm, VmStore};
///
/// /// Makes a machine that logs its faults and goes on.
/// fn lenient<V: Vm>(module: &Module<V>) -> Result<V::Machine<Vec<String>>, V::Error> {
///     let mut machine = V::machine(module, Vec::new())?;
///     machine.on_fault(|log, fault| {
///         log.push(fault.to_string());
///         Recovery::Continue
///     });
///     for name in machine.unbound() {
///         eprintln!("{name} is not bound");
///     }
///     Ok(machine)
/// }
/// ```
pub trait Vm: Loadable {
    /// The VM's `Error`, which its machine's methods return.
    type Error: std::error::Error + Send + Sync + 'static;
    /// The VM's `FaultKind`, which classifies a script's run-time errors.
    type FaultKind: Copy + Eq + std::fmt::Debug + std::fmt::Display;
    /// The VM's `Machine`: a running copy of a module, which owns the host's data.
    type Machine<H: 'static>: DerefMut<Target = Self::Store<H>>;
    /// The VM's `Store`: the part of a machine that the host can reach, from outside or from a host function.
    type Store<H: 'static>: VmStore<Self, H> + ?Sized;
    /// The VM's `Call`: a script's call of a host function, which is that function's first parameter.
    type Call<H: 'static>: VmCall + DerefMut<Target = Self::Store<H>> + ?Sized;
    /// The VM's `Break`: a machine that has stopped at a breakpoint or a step.
    type Break<H: 'static>: VmBreak<H> + Deref<Target = Self::Store<H>> + ?Sized;

    /// Makes a machine, as the VM's `Machine::new` does.
    fn machine<H: 'static>(module: &Module<Self>, data: H)
    -> Result<Self::Machine<H>, Self::Error>;
}

/// The methods that every VM's `Store` has. Each VM documents the details of its own.
pub trait VmStore<V: Vm, H: 'static> {
    /// Returns the host's data.
    fn data(&self) -> &H;

    /// Returns the host's data, mutably.
    fn data_mut(&mut self) -> &mut H;

    /// Returns the program that the machine runs.
    fn program(&self) -> &Arc<V>;

    /// Supplies the host function that scripts call by `name`. Returns false if the VM does not know the name.
    fn bind<S>(
        &mut self,
        name: impl AsRef<[u8]>,
        function: impl HostFunction<V::Call<H>, S>,
    ) -> Result<bool, V::Error>;

    /// Overrides the script function `name` with a host function. Returns false if the VM does not know the name.
    fn replace<S>(
        &mut self,
        name: impl AsRef<[u8]>,
        function: impl HostFunction<V::Call<H>, S>,
    ) -> Result<bool, V::Error>;

    /// Undoes [`replace`](Self::replace). Returns false if the VM does not know the name.
    fn remove_override(&mut self, name: impl AsRef<[u8]>) -> Result<bool, V::Error>;

    /// Returns the names of the host functions that scripts may call and that have not been bound.
    fn unbound(&self) -> Vec<Text>;

    /// Sets the error policy: the function that decides whether a script goes on after a fault.
    fn on_fault(
        &mut self,
        policy: impl FnMut(&mut H, &Fault<V::FaultKind>) -> Recovery + Send + 'static,
    );

    /// Returns the machine's current limits.
    fn limits(&self) -> Limits;

    /// Replaces the limits. A run that is in progress keeps its budget.
    fn set_limits(&mut self, limits: Limits);

    /// Returns the counts of what the machine has run since it was created.
    fn stats(&self) -> Stats;

    /// Returns the functions that have run, hottest first. The list is empty unless the module is
    /// [profiled](crate::Config::profile).
    fn profile(&self) -> Vec<FunctionProfile>;

    /// Serialises the state of the scripts, for [`restore`](Self::restore).
    fn save(&self) -> Result<Vec<u8>, SaveError>;

    /// Replaces the state of the scripts by that in a [save](Self::save). After an error, nothing has changed.
    fn restore(&mut self, save: &[u8]) -> Result<(), SaveError>;

    /// Starts to record all that the host does, for `scriptlift replay`.
    fn record(&mut self, log: impl Write + Send + 'static) -> Result<(), RecordError>;

    /// Ends the recording, if there is one. Returns the first error that occurred in writing it.
    fn stop_recording(&mut self) -> Result<(), RecordError>;

    /// Returns what the host has bound, as the text of a bindings file for `scriptlift check`.
    fn bindings(&self) -> String;

    /// Sets the function that is called at each breakpoint and each step.
    fn on_break(&mut self, stop: impl Fn(&mut V::Break<H>) + Send + Sync + 'static);

    /// Sets a breakpoint at a bytecode position in the named function. Returns whether that function and that position
    /// exist.
    fn set_breakpoint(&mut self, function: impl AsRef<[u8]>, position: u32) -> bool;

    /// Removes a [breakpoint](Self::set_breakpoint). Returns whether the function and the position exist.
    fn clear_breakpoint(&mut self, function: impl AsRef<[u8]>, position: u32) -> bool;

    /// Sets whether scripts stop before every instruction.
    fn set_stepping(&mut self, is_stepping: bool);
}

/// The methods that every VM's `Call` has.
pub trait VmCall: HostCall {
    /// Returns the name of the function that the script has called.
    fn name(&self) -> &[u8];

    /// Returns the script calls that are active.
    fn stack_trace(&self) -> StackTrace;
}

/// The methods that every VM's `Break` has.
pub trait VmBreak<H> {
    /// Returns the script calls that are active. The newest is at the instruction that runs next.
    fn stack_trace(&self) -> StackTrace;

    /// Returns the host's data, mutably.
    fn data_mut(&mut self) -> &mut H;

    /// Sets whether scripts stop before every instruction.
    fn set_stepping(&mut self, is_stepping: bool);
}

/// Implements trait methods by calling the type's inherent methods of the same names. The input is a list of method
/// signatures, each of which takes `&self` or `&mut self` and ends in `;`.
macro_rules! forward {
    () => {};
    (fn $name:ident(&self $(, $parameter:ident: $Type:ty)*) $(-> $Result:ty)?; $($rest:tt)*) => {
        #[inline]
        fn $name(&self $(, $parameter: $Type)*) $(-> $Result)? {
            Self::$name(self $(, $parameter)*)
        }
        forward! { $($rest)* }
    };
    (fn $name:ident(&mut self $(, $parameter:ident: $Type:ty)*) $(-> $Result:ty)?; $($rest:tt)*) => {
        #[inline]
        fn $name(&mut self $(, $parameter: $Type)*) $(-> $Result)? {
            Self::$name(self $(, $parameter)*)
        }
        forward! { $($rest)* }
    };
}

/// Implements [`Vm`], [`VmStore`], [`VmCall`] and [`VmBreak`] for the types of one VM. Most methods call the inherent
/// methods of the same names. The input supplies the bodies of those whose signatures differ.
///
/// The input starts with the VM's module. `machine(module, data) { ... }` gives the parameters' names and the body of
/// `Vm::machine`. `with (store, name, function)` names the variables through which the four blocks after it get `self`,
/// the function's name as bytes, and the host function. Each of those blocks is the body of the `VmStore` method whose
/// name precedes it.
macro_rules! implement {
    (
        $vm:ident;
        machine($module:ident, $data:ident) $machine:block
        with ($store:ident, $name:ident, $function:ident)
        bind $bind:block
        replace $replace:block
        remove_override $remove_override:block
        unbound $unbound:block
    ) => {
        impl Vm for $vm::Program {
            type Error = $vm::Error;
            type FaultKind = $vm::FaultKind;
            type Machine<H: 'static> = $vm::Machine<H>;
            type Store<H: 'static> = $vm::Store<H>;
            type Call<H: 'static> = $vm::Call<H>;
            type Break<H: 'static> = $vm::Break<H>;

            fn machine<H: 'static>($module: &Module<Self>, $data: H) -> Result<$vm::Machine<H>, $vm::Error> $machine
        }

        impl<H: 'static> VmStore<$vm::Program, H> for $vm::Store<H> {
            fn bind<S>(
                &mut self,
                name: impl AsRef<[u8]>,
                $function: impl HostFunction<$vm::Call<H>, S>,
            ) -> Result<bool, $vm::Error> {
                let ($store, $name) = (self, name.as_ref());
                $bind
            }

            fn replace<S>(
                &mut self,
                name: impl AsRef<[u8]>,
                $function: impl HostFunction<$vm::Call<H>, S>,
            ) -> Result<bool, $vm::Error> {
                let ($store, $name) = (self, name.as_ref());
                $replace
            }

            fn remove_override(&mut self, name: impl AsRef<[u8]>) -> Result<bool, $vm::Error> {
                let ($store, $name) = (self, name.as_ref());
                $remove_override
            }

            fn unbound(&self) -> Vec<Text> {
                let $store = self;
                $unbound
            }

            forward! {
                fn data(&self) -> &H;
                fn data_mut(&mut self) -> &mut H;
                fn program(&self) -> &Arc<$vm::Program>;
                fn on_fault(&mut self, policy: impl FnMut(&mut H, &$vm::Fault) -> Recovery + Send + 'static);
                fn limits(&self) -> Limits;
                fn set_limits(&mut self, limits: Limits);
                fn stats(&self) -> Stats;
                fn profile(&self) -> Vec<FunctionProfile>;
                fn save(&self) -> Result<Vec<u8>, SaveError>;
                fn restore(&mut self, save: &[u8]) -> Result<(), SaveError>;
                fn record(&mut self, log: impl Write + Send + 'static) -> Result<(), RecordError>;
                fn stop_recording(&mut self) -> Result<(), RecordError>;
                fn bindings(&self) -> String;
                fn on_break(&mut self, stop: impl Fn(&mut $vm::Break<H>) + Send + Sync + 'static);
                fn set_breakpoint(&mut self, function: impl AsRef<[u8]>, position: u32) -> bool;
                fn clear_breakpoint(&mut self, function: impl AsRef<[u8]>, position: u32) -> bool;
                fn set_stepping(&mut self, is_stepping: bool);
            }
        }

        impl<H: 'static> VmCall for $vm::Call<H> {
            forward! {
                fn name(&self) -> &[u8];
                fn stack_trace(&self) -> StackTrace;
            }
        }

        impl<H: 'static> VmBreak<H> for $vm::Break<H> {
            forward! {
                fn stack_trace(&self) -> StackTrace;
                fn data_mut(&mut self) -> &mut H;
                fn set_stepping(&mut self, is_stepping: bool);
            }
        }
    };
}

/// Converts `$outcome`, a `Result<(), Error>`, to a result that says whether the VM knows a name. Success becomes
/// `Ok(true)`, and the error variant `$Unknown` becomes `Ok(false)`. Any other error is kept.
macro_rules! is_known {
    ($outcome:expr, $Unknown:path) => {
        match $outcome {
            Err($Unknown(_)) => Ok(false),
            outcome => outcome.map(|()| true),
        }
    };
}

#[cfg(feature = "daedalus")]
use crate::daedalus;
#[cfg(feature = "gsc")]
use crate::gsc;
#[cfg(feature = "i76")]
use crate::i76;
#[cfg(feature = "pathologic")]
use crate::pathologic;
#[cfg(feature = "pxd")]
use crate::pxd;

#[cfg(feature = "daedalus")]
implement! {
    daedalus;
    machine(module, data) { Ok(daedalus::Machine::new(module, data)) }
    with (store, name, function)
    bind { is_known!(store.bind(name, function), daedalus::Error::UnknownSymbol) }
    replace { VmStore::bind(store, name, function) }
    remove_override { is_known!(store.remove_override(name), daedalus::Error::UnknownSymbol) }
    unbound { store.unbound().map(|external| external.name().into()).collect() }
}

#[cfg(feature = "gsc")]
implement! {
    gsc;
    machine(module, data) { Ok(gsc::Machine::new(module, data)) }
    with (store, name, function)
    bind { Ok(store.bind(name, function)) }
    replace {
        let Some(old) = store.program().function(name) else { return Ok(false) };
        store.replace(old, function).map(|()| true)
    }
    remove_override {
        let Some(old) = store.program().function(name) else { return Ok(false) };
        store.remove_override(old).map(|()| true)
    }
    unbound { store.unbound().map(|import| import.name.clone()).collect() }
}

#[cfg(feature = "i76")]
implement! {
    i76;
    machine(module, data) { i76::Machine::new(module, data) }
    with (store, name, function)
    bind { is_known!(store.bind(name, function), i76::Error::UnknownAction) }
    replace { VmStore::bind(store, name, function) }
    remove_override { is_known!(store.remove_override(name), i76::Error::UnknownAction) }
    unbound { store.unbound().map(Text::from).collect() }
}

#[cfg(feature = "pathologic")]
implement! {
    pathologic;
    machine(module, data) { Ok(pathologic::Machine::new(module, data)) }
    with (store, name, function)
    bind { Ok(store.bind(name, function)) }
    replace { Ok(store.replace(name, function)) }
    remove_override { Ok(store.remove_override(name)) }
    unbound { store.unbound().map(|native| native.name().into()).collect() }
}

#[cfg(feature = "pxd")]
implement! {
    pxd;
    machine(module, data) { Ok(pxd::Machine::new(module, data)) }
    with (store, name, function)
    bind { is_known!(store.bind(name, function), pxd::Error::UnknownFunction) }
    replace { VmStore::bind(store, name, function) }
    remove_override { is_known!(store.remove_override(name), pxd::Error::UnknownFunction) }
    unbound { store.unbound().map(Text::from).collect() }
}
