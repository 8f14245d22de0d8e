//! The loop that continues a script after the faults from which the host chooses to recover.

use crate::{Fault, Recovery, Vm, drive, in_host_float_mode};

type PolicyFn<H, K> = dyn FnMut(&mut H, &Fault<K>) -> Recovery + Send;

/// The host's error policy, if it has set one. `H` is the host's data, and `K` the VM's kinds of fault.
pub struct FaultPolicy<H, K>(Option<Box<PolicyFn<H, K>>>);

impl<H, K> FaultPolicy<H, K> {
    /// Replaces the policy.
    pub fn set(&mut self, policy: impl FnMut(&mut H, &Fault<K>) -> Recovery + Send + 'static) {
        self.0 = Some(Box::new(policy));
    }

    /// Returns whether the host has set a policy.
    #[inline]
    pub fn is_set(&self) -> bool {
        self.0.is_some()
    }

    /// Tells the host of a fault, and returns its choice. Without a policy that is [`Recovery::Fail`].
    pub fn ask(&mut self, data: &mut H, fault: &Fault<K>) -> Recovery {
        match &mut self.0 {
            Some(policy) => in_host_float_mode(|| policy(data, fault)),
            None => Recovery::Fail,
        }
    }
}

impl<H, K> Default for FaultPolicy<H, K> {
    fn default() -> Self {
        Self(None)
    }
}

/// The outcome of an attempt to recover from a fault.
#[derive(Debug)]
pub enum Recovered<S> {
    /// The script continues from its top frame, or has returned if it has no frame above the floor.
    Resume,
    /// The script ends with this stop, and the fault is not reported.
    Stop(S),
    /// Recovery is not possible, so the fault is reported.
    Fail,
}

impl<S> Recovered<S> {
    /// Returns [`Resume`](Self::Resume) if the attempt has succeeded, and otherwise [`Fail`](Self::Fail).
    pub fn resume_if(has_succeeded: bool) -> Self {
        if has_succeeded { Self::Resume } else { Self::Fail }
    }
}

/// The operations that a VM provides for [`run_past_faults`].
pub trait Recover: Vm {
    /// The VM's kinds of fault.
    type FaultKind;

    /// Converts a stop to the fault that it represents. If the stop is not a fault, returns it as the error.
    fn fault_of(&mut self, stop: Self::Stop) -> Result<Fault<Self::FaultKind>, Self::Stop>;

    /// Asks the [`FaultPolicy`] what to do, and overrules it if the script cannot recover from this fault.
    fn choose_recovery(&mut self, fault: &mut Fault<Self::FaultKind>) -> Recovery;

    /// Returns from the function that has faulted.
    fn force_return(&mut self) -> Recovered<Self::Stop>;

    /// Skips the instruction that has faulted.
    fn step_over(&mut self, fault: &Fault<Self::FaultKind>) -> Recovered<Self::Stop>;

    /// Runs the script after a recovery from a fault, until it stops or its call depth falls to `floor`. The recovery
    /// has left at least one frame above that depth. If `native_allowed` is false, only the interpreter is used.
    fn resume(&mut self, floor: u32, native_allowed: bool) -> Result<(), Self::Stop> {
        drive(self, floor, native_allowed)
    }
}

/// Continues from a stop that [`drive`] has returned, for as long as the stops are faults from which the host chooses
/// to recover. If `native_allowed` is false, only the interpreter is used.
///
/// Returns the first stop that is not a fault, or `None` once the depth has fallen to `floor`. A fault that is not
/// recovered from is returned as the error.
#[inline(never)]
pub fn run_past_faults<V: Recover>(
    vm: &mut V,
    mut stop: V::Stop,
    floor: u32,
    native_allowed: bool,
) -> Result<Option<V::Stop>, Fault<V::FaultKind>> {
    loop {
        let mut fault = match vm.fault_of(stop) {
            Ok(fault) => fault,
            Err(stop) => return Ok(Some(stop)),
        };
        let recovered = match vm.choose_recovery(&mut fault) {
            Recovery::Fail => Recovered::Fail,
            Recovery::Return => vm.force_return(),
            Recovery::Continue => vm.step_over(&fault),
        };
        match recovered {
            Recovered::Fail => return Err(fault),
            Recovered::Stop(stop) => return Ok(Some(stop)),
            Recovered::Resume if vm.core().depth() <= floor => return Ok(None),
            Recovered::Resume => {}
        }
        match vm.resume(floor, native_allowed) {
            Ok(()) => return Ok(None),
            Err(next) => stop = next,
        }
    }
}
