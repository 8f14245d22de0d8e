//! The instances of Interstate '76, Pathologic and PxdScript. In these VMs, an instance is a script
//! that runs as a coroutine.

use scriptlift::{i76, pathologic, pxd};

use crate::borrowed::{give, put, sl_handles};
use crate::handle::{each_vm, sl_machine};
use crate::report::sl_trace;
use crate::status::{Failure, Outcome, SL_ERROR_STALE, sl_status};

/// The scheduling state of an instance or a GSC thread.
pub type sl_state = u32;
/// The script is ready, and runs in its next turn.
pub const SL_READY: sl_state = 0;
/// The script waits for a time or a tick.
pub const SL_ASLEEP: sl_state = 1;
/// The script waits for a trigger, a native or an event.
pub const SL_WAITING: sl_state = 2;
/// The watchdog has cut the script's turn short.
pub const SL_INTERRUPTED: sl_state = 3;
/// The script has ended, or no longer exists.
pub const SL_ENDED: sl_state = 4;
/// A fault has stopped the script.
pub const SL_FAULTED: sl_state = 5;

/// A VM's instance, which C knows as a 64-bit handle.
pub(crate) trait Handle {
    /// Converts a C handle to an instance, without checking that the instance exists.
    fn from_c(handle: u64) -> Self;
    /// Returns the handle by which C knows this instance.
    fn to_c(self) -> u64;
}

impl Handle for i76::Instance {
    fn from_c(handle: u64) -> Self {
        Self::from_index(handle.try_into().unwrap_or(u32::MAX))
    }

    fn to_c(self) -> u64 {
        self.index() as u64
    }
}

/// Implements [`Handle`] for the `Instance` type of each listed VM module, using the instance's bits as its C handle.
macro_rules! by_bits {
    ($($vm:ident)*) => {$(
        impl Handle for $vm::Instance {
            fn from_c(handle: u64) -> Self {
                Self::from_bits(handle)
            }

            fn to_c(self) -> u64 {
                self.to_bits()
            }
        }
    )*};
}
by_bits!(pathologic pxd);

/// A VM's scheduling state of an instance, which can be converted to an `sl_state`.
pub(crate) trait State {
    /// Returns the state as C knows it, and the time at which the instance wakes, which is 0 unless
    /// it is asleep.
    fn to_c(self) -> (sl_state, u64);
}

/// Implements [`State`] for the `InstanceState` of each VM. An entry is
/// `module { pattern => (state, wake_time), ... }`. `Ready` and `Faulted` need no arm, and any other variant without
/// one becomes `SL_ENDED`.
macro_rules! states {
    ($($vm:ident { $($pattern:pat => $state:expr,)* })*) => {$(
        impl State for $vm::InstanceState {
            fn to_c(self) -> (sl_state, u64) {
                match self {
                    Self::Ready => (SL_READY, 0),
                    Self::Faulted => (SL_FAULTED, 0),
                    $($pattern => $state,)*
                    _ => (SL_ENDED, 0),
                }
            }
        }
    )*};
}

states! {
    i76 { Self::Interrupted => (SL_INTERRUPTED, 0), }
    pathologic { Self::Waiting => (SL_WAITING, 0), }
    pxd { Self::Asleep(wake) => (SL_ASLEEP, wake), Self::Waiting => (SL_WAITING, 0), }
}

/// Unwraps the result of an operation on an instance, or fails with `SL_ERROR_STALE` if there is no such instance.
fn alive<T>(instance: Option<T>) -> Outcome<T> {
    instance.ok_or_else(|| Failure::new(SL_ERROR_STALE, "there is no such instance"))
}

/// Gets the instances that are alive. In Pathologic, it gets all that have not been removed.
#[unsafe(no_mangle)]
pub extern "C" fn sl_instances(
    machine: Option<&sl_machine>,
    instances: Option<&mut sl_handles>,
) -> sl_status {
    each_vm!(machine, |view| {
        I76 | Pathologic | Pxd => give(instances, |arena| arena.list(view.store().instances().map(Handle::to_c))),
    })
}

/// Gets an instance's state. If that is `SL_ASLEEP`, `wake` is set to the time at which the
/// instance wakes.
#[unsafe(no_mangle)]
pub extern "C" fn sl_instance_state(
    machine: Option<&sl_machine>,
    instance: u64,
    state: Option<&mut sl_state>,
    wake: Option<&mut u64>,
) -> sl_status {
    each_vm!(machine, |view| {
        I76 | Pathologic | Pxd => {
            let (next, time) = view.store().state_of(Handle::from_c(instance)).to_c();
            put(state, next).and(put(wake, time))
        },
    })
}

/// Gets an instance's active calls.
#[unsafe(no_mangle)]
pub extern "C" fn sl_instance_trace(
    machine: Option<&sl_machine>,
    instance: u64,
    trace: Option<&mut sl_trace>,
) -> sl_status {
    each_vm!(machine, |view| {
        I76 | Pathologic | Pxd => {
            let calls = alive(view.store().trace_of(Handle::from_c(instance)))?;
            give(trace, |arena| arena.trace(&calls))
        },
    })
}

/// Ends and removes an instance. If its turn is in progress, that happens after the turn.
#[unsafe(no_mangle)]
pub extern "C" fn sl_instance_kill(machine: Option<&sl_machine>, instance: u64) -> sl_status {
    each_vm!(machine, |view| {
        I76 | Pxd => alive(view.store_mut()?.kill(Handle::from_c(instance)).then_some(())),
        Pathologic => alive(view.store_mut()?.remove(Handle::from_c(instance)).then_some(())),
    })
}
