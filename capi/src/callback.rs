//! Calls from the library to the host's callbacks.

use std::ffi::c_void;
use std::panic::resume_unwind;

use scriptlift::HostError;
use scriptlift_runtime::float_mode::{call_into_c, in_host_float_mode, return_to_host_float_mode};

use crate::status::{
    Abort, CallbackFailed, Outcome, SL_ERROR_ABORTED, SL_OK, last_message, non_null, sl_status,
};

/// The user data of a callback. `data` is passed to the callback as its first argument. Unless
/// `release` is null, it is called with `data` once the callback is no longer needed, even if the
/// function that was given the callback fails.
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

/// A C function pointer of the type `F`, with its user data.
pub(crate) struct Callback<F> {
    function: F,
    user: sl_user,
}

impl<F: Copy> Callback<F> {
    /// Pairs a function pointer with its user data. Fails if the pointer is null, and the user data is then released.
    pub(crate) fn new(function: Option<F>, user: sl_user) -> Outcome<Self> {
        Ok(Self { function: non_null(function, "callback")?, user })
    }

    /// Passes the function pointer and the user data to `call`, which runs in the host's
    /// floating-point mode. Converts the status that it returns to a `Result`.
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

    /// Returns the function pointer and the user data, for a call that returns no status and is
    /// already in the host's floating-point mode.
    #[inline(always)]
    pub(crate) fn parts(&self) -> (F, *mut c_void) {
        (self.function, self.user.data)
    }

    /// Calls a callback without whose result the host's own call cannot continue. An error unwinds,
    /// and becomes the error of the host's call.
    pub(crate) fn require(&self, call: impl FnOnce(F, *mut c_void) -> sl_status) {
        if let Err(error) = self.call(call) {
            resume_unwind(Box::new(CallbackFailed(error.to_string())));
        }
    }

    /// Calls a callback whose errors concern no script, and ignores them. An abort still unwinds.
    pub(crate) fn call_ignoring_errors(&self, call: impl FnOnce(F, *mut c_void) -> sl_status) {
        let _ = self.call(call);
    }
}

/// Converts a callback's status to a `Result`. `SL_ERROR_ABORTED` unwinds instead, as a Rust host's
/// panic would. That is safe here, because the callback's C frames have returned.
#[inline(always)]
fn check(status: sl_status) -> Result<(), HostError> {
    /// Returns the thread's last error message as a host error, or unwinds if `status` is `SL_ERROR_ABORTED`.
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
