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
/// These traits have what all VMs share: making a machine, host functions, limits, faults, saves and
/// breakpoints. How scripts are started and scheduled is each game's own, and stays with the VM's types.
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
    /// The VM's `Error`.
    type Error: std::error::Error + Send + Sync + 'static;
    /// The VM's `FaultKind`.
    type FaultKind: Copy + Eq + std::fmt::Debug + std::fmt::Display;
    /// The VM's `Machine`.
    type Machine<H: 'static>: DerefMut<Target = Self::Store<H>>;
    /// The VM's `Store`.
    type Store<H: 'static>: VmStore<Self, H> + ?Sized;
    /// The VM's `Call`.
    type Call<H: 'static>: VmCall + DerefMut<Target = Self::Store<H>> + ?Sized;
    /// The VM's `Break`.
    type Break<H: 'static>: VmBreak<H> + Deref<Target = Self::Store<H>> + ?Sized;

    /// Makes a machine, as the VM's `Machine::new` does.
    fn machine<H: 'static>(module: &Module<Self>, data: H)
    -> Result<Self::Machine<H>, Self::Error>;
}

/// The methods that every VM's `Store` has. Each VM documents the details of its own.
pub trait VmStore<V: Vm, H: 'static> {
    /// The host's data.
    fn data(&self) -> &H;

    /// The host's data.
    fn data_mut(&mut self) -> &mut H;

    /// The program that the machine runs.
    fn program(&self) -> &Arc<V>;

    /// Supplies a function that scripts call. Returns false if the VM does not know the name.
    fn bind<S>(
        &mut self,
        name: impl AsRef<[u8]>,
        function: impl HostFunction<V::Call<H>, S>,
    ) -> Result<bool, V::Error>;

    /// Runs a host function in place of a script's own. Returns false if the VM does not know the name.
    fn replace<S>(
        &mut self,
        name: impl AsRef<[u8]>,
        function: impl HostFunction<V::Call<H>, S>,
    ) -> Result<bool, V::Error>;

    /// Undoes [`replace`](Self::replace). Returns false if the VM does not know the name.
    fn remove_override(&mut self, name: impl AsRef<[u8]>) -> Result<bool, V::Error>;

    /// The names of the functions that scripts may call and that nobody supplies.
    fn unbound(&self) -> Vec<Text>;

    /// Sets the error policy.
    fn on_fault(
        &mut self,
        policy: impl FnMut(&mut H, &Fault<V::FaultKind>) -> Recovery + Send + 'static,
    );

    /// The limits in force.
    fn limits(&self) -> Limits;

    /// Replaces the limits. A run that is in progress keeps its budget.
    fn set_limits(&mut self, limits: Limits);

    /// What the machine has run since it was made.
    fn stats(&self) -> Stats;

    /// The functions that have run, hottest first; none unless the module is profiled.
    fn profile(&self) -> Vec<FunctionProfile>;

    /// The scripts' state, as plain data.
    fn save(&self) -> Result<Vec<u8>, SaveError>;

    /// Replaces all that a [save](Self::save) holds, or else nothing.
    fn restore(&mut self, save: &[u8]) -> Result<(), SaveError>;

    /// Starts to record all that the host does, for `scriptlift replay`.
    fn record(&mut self, log: impl Write + Send + 'static) -> Result<(), RecordError>;

    /// Ends any recording, and gives the first error in writing it.
    fn stop_recording(&mut self) -> Result<(), RecordError>;

    /// What the host has bound, as the text of a file of bindings for `scriptlift check`.
    fn bindings(&self) -> String;

    /// Sets the function that is called at each breakpoint and each step.
    fn on_break(&mut self, stop: impl Fn(&mut V::Break<H>) + Send + Sync + 'static);

    /// Sets a breakpoint at a function and a position. Returns whether there are both.
    fn set_breakpoint(&mut self, function: impl AsRef<[u8]>, position: u32) -> bool;

    /// Undoes [`set_breakpoint`](Self::set_breakpoint).
    fn clear_breakpoint(&mut self, function: impl AsRef<[u8]>, position: u32) -> bool;

    /// Says whether scripts stop before every instruction.
    fn set_stepping(&mut self, is_stepping: bool);
}

/// The methods that every VM's `Call` has.
pub trait VmCall: HostCall {
    /// The name that the script has called.
    fn name(&self) -> &[u8];

    /// The script calls that are active.
    fn stack_trace(&self) -> StackTrace;
}

/// The methods that every VM's `Break` has.
pub trait VmBreak<H> {
    /// The active calls. The newest is at the instruction that runs next.
    fn stack_trace(&self) -> StackTrace;

    /// The host's data.
    fn data_mut(&mut self) -> &mut H;

    /// Says whether scripts stop before every instruction.
    fn set_stepping(&mut self, is_stepping: bool);
}

/// Implements methods by the type's own of the same names.
macro_rules! forward {
    ($(fn $name:ident($($receiver:tt)*)($($parameter:ident: $Type:ty),*) $(-> $Result:ty)?;)*) => {
        $(forward!(@one $name [$($receiver)*] ($($parameter: $Type),*) $($Result)?);)*
    };
    (@one $name:ident [&self] ($($parameter:ident: $Type:ty),*) $($Result:ty)?) => {
        #[inline]
        fn $name(&self, $($parameter: $Type),*) $(-> $Result)? {
            Self::$name(self, $($parameter),*)
        }
    };
    (@one $name:ident [&mut self] ($($parameter:ident: $Type:ty),*) $($Result:ty)?) => {
        #[inline]
        fn $name(&mut self, $($parameter: $Type),*) $(-> $Result)? {
            Self::$name(self, $($parameter),*)
        }
    };
}

/// Implements the traits for a VM, given the bodies of the methods in which its own differ from them.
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
                fn data(&self)() -> &H;
                fn data_mut(&mut self)() -> &mut H;
                fn program(&self)() -> &Arc<$vm::Program>;
                fn on_fault(&mut self)(policy: impl FnMut(&mut H, &$vm::Fault) -> Recovery + Send + 'static);
                fn limits(&self)() -> Limits;
                fn set_limits(&mut self)(limits: Limits);
                fn stats(&self)() -> Stats;
                fn profile(&self)() -> Vec<FunctionProfile>;
                fn save(&self)() -> Result<Vec<u8>, SaveError>;
                fn restore(&mut self)(save: &[u8]) -> Result<(), SaveError>;
                fn record(&mut self)(log: impl Write + Send + 'static) -> Result<(), RecordError>;
                fn stop_recording(&mut self)() -> Result<(), RecordError>;
                fn bindings(&self)() -> String;
                fn on_break(&mut self)(stop: impl Fn(&mut $vm::Break<H>) + Send + Sync + 'static);
                fn set_breakpoint(&mut self)(function: impl AsRef<[u8]>, position: u32) -> bool;
                fn clear_breakpoint(&mut self)(function: impl AsRef<[u8]>, position: u32) -> bool;
                fn set_stepping(&mut self)(is_stepping: bool);
            }
        }

        impl<H: 'static> VmCall for $vm::Call<H> {
            forward! {
                fn name(&self)() -> &[u8];
                fn stack_trace(&self)() -> StackTrace;
            }
        }

        impl<H: 'static> VmBreak<H> for $vm::Break<H> {
            forward! {
                fn stack_trace(&self)() -> StackTrace;
                fn data_mut(&mut self)() -> &mut H;
                fn set_stepping(&mut self)(is_stepping: bool);
            }
        }
    };
}

/// Turns the error that a VM gives for a name which it does not know into `Ok(false)`.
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
