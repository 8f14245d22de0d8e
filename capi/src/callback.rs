//! Calls into the host.

use std::ffi::c_void;
use std::panic::resume_unwind;

use scriptlift::HostError;
use scriptlift_runtime::float_mode::{call_into_c, in_host_float_mode, return_to_host_float_mode};

use crate::status::{
    Abort, CallbackFailed, Outcome, SL_ERROR_ABORTED, SL_OK, given, last_message, sl_status,
};

/// What a callback gets as its first argument. `release`, unless it is null, is called with that once
/// the callback is no longer needed, also if the call that took it fails.
#[repr(C)]
pub struct sl_user {
    data: *mut c_void,
    release: Option<extern "C" fn(data: *mut c_void)>,
}

// SAFETY: the header says that a callback runs on whichever one thread is using its handle.
unsafe impl Send for sl_user {}
// SAFETY: as above.
unsafe impl Sync for sl_user {}

impl Drop for sl_user {
    fn drop(&mut self) {
        if let Some(release) = self.release {
            in_host_float_mode(|| release(self.data));
        }
    }
}

pub(crate) struct Callback<F> {
    function: F,
    user: sl_user,
}

impl<F: Copy> Callback<F> {
    pub(crate) fn new(function: Option<F>, user: sl_user) -> Outcome<Self> {
        Ok(Self { function: given(function, "callback")?, user })
    }

    /// Has `call` call the function with the user's data, and acts on the status.
    #[inline(always)]
    pub(crate) fn call(
        &self,
        call: impl FnOnce(F, *mut c_void) -> sl_status,
    ) -> Result<(), HostError> {
        check(call_into_c(|| call(self.function, self.user.data)))
    }

    /// Calls the function as [`call`](Self::call) does, for a VM whose scripts compute no floats. That spares
    /// reading the floating-point mode afterwards.
    #[inline(always)]
    pub(crate) fn call_without_floats(
        &self,
        call: impl FnOnce(F, *mut c_void) -> sl_status,
    ) -> Result<(), HostError> {
        return_to_host_float_mode();
        check(call(self.function, self.user.data))
    }

    /// The function and the user's data, for a call that has no status and is in the host's floating-point mode.
    #[inline(always)]
    pub(crate) fn parts(&self) -> (F, *mut c_void) {
        (self.function, self.user.data)
    }

    /// Calls a function without whose answer the host's own call cannot go on. Its error unwinds, and
    /// becomes that call's.
    pub(crate) fn require(&self, call: impl FnOnce(F, *mut c_void) -> sl_status) {
        if let Err(error) = self.call(call) {
            resume_unwind(Box::new(CallbackFailed(error.to_string())));
        }
    }

    /// Calls a function whose errors concern no script, and are ignored.
    pub(crate) fn tell(&self, call: impl FnOnce(F, *mut c_void) -> sl_status) {
        let _ = self.call(call);
    }
}

/// Turns a callback's status into its error. An abort unwinds, as a Rust host's panic would, now that no
/// frame of C's is in the way.
#[inline(always)]
fn check(status: sl_status) -> Result<(), HostError> {
    #[cold]
    #[inline(never)]
    fn error(status: sl_status) -> HostError {
        if status == SL_ERROR_ABORTED {
            resume_unwind(Box::new(Abort));
        }
        HostError::new(last_message())
    }

    if status == SL_OK { Ok(()) } else { Err(error(status)) }
}
