//! Status codes, and the boundary at which Rust's errors and panics are converted to them.

use std::any::Any;
use std::ffi::c_char;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use scriptlift::{HostError, daedalus, gsc, i76, pathologic, pxd};
use scriptlift_runtime::float_mode::{called_from_c, returning_to_c};

use crate::borrowed::{Arena, sl_string};
use crate::per_thread;
use crate::report::sl_fault;

/// The result of a function or a callback: `SL_OK`, or an `SL_ERROR_` code.
pub type sl_status = i32;
/// The call succeeded.
pub const SL_OK: sl_status = 0;
/// A handle or a pointer is null, or an argument is invalid.
pub const SL_ERROR_ARGUMENT: sl_status = 1;
/// The module or the machine belongs to a VM that does not support the operation.
pub const SL_ERROR_WRONG_VM: sl_status = 2;
/// The operation is not allowed now: in this callback, outside a callback, or while the script is
/// running.
pub const SL_ERROR_BUSY: sl_status = 3;
/// A script, a listing or an object file was rejected.
pub const SL_ERROR_LOAD: sl_status = 4;
/// Nothing has the given name or number.
pub const SL_ERROR_NOT_FOUND: sl_status = 5;
/// A type or a signature does not match the one that is expected.
pub const SL_ERROR_MISMATCH: sl_status = 6;
/// The object, the array or the instance no longer exists.
pub const SL_ERROR_STALE: sl_status = 7;
/// The operation would exceed a limit.
pub const SL_ERROR_LIMIT: sl_status = 8;
/// A script has faulted, which means that it had a run-time error. `sl_last_fault` says where.
pub const SL_ERROR_FAULT: sl_status = 9;
/// The save was rejected, and the machine is unchanged.
pub const SL_ERROR_SAVE: sl_status = 10;
/// A callback has failed.
pub const SL_ERROR_HOST: sl_status = 11;
/// A callback has returned this code, to end the host's call at once. The machine is still usable,
/// but the instance or the GSC thread that called the callback is lost.
pub const SL_ERROR_ABORTED: sl_status = 12;
/// The library was built without the feature that the operation needs.
#[cfg_attr(feature = "fuzz", allow(dead_code, reason = "this build has every feature"))]
pub const SL_ERROR_UNSUPPORTED: sl_status = 13;
/// A file cannot be read or written.
pub const SL_ERROR_IO: sl_status = 14;
/// The library has hit a bug of its own.
pub const SL_ERROR_INTERNAL: sl_status = 15;

/// The result of the body of a C function, before it is converted to an `sl_status`.
pub(crate) type Outcome<T = ()> = Result<T, Failure>;

/// An error on its way to C. It is boxed, so that an `Outcome` fits in a register.
pub(crate) struct Failure(Box<Details>);

/// The contents of a [`Failure`].
struct Details {
    status: sl_status,
    message: String,
    /// For `SL_ERROR_FAULT`, the fault and the owner of the text and lists that it points to.
    fault: Option<(sl_fault, Arena)>,
}

/// The panic payload that unwinds to the host's call after a callback has returned
/// `SL_ERROR_ABORTED`.
pub(crate) struct Abort;

/// The panic payload that unwinds after a callback has failed where there is no script to fault. It
/// holds the error's message.
pub(crate) struct CallbackFailed(pub(crate) String);

impl Failure {
    /// Creates a failure with a status, and the message that `sl_last_error` will return.
    #[cold]
    #[inline(never)]
    pub(crate) fn new(status: sl_status, message: impl Display) -> Self {
        Self(Box::new(Details { status, message: message.to_string(), fault: None }))
    }

    /// Converts a script's fault to an `SL_ERROR_FAULT`, and keeps a copy of the fault for `sl_last_fault`.
    fn of_fault<K: Copy + Display>(fault: &scriptlift::Fault<K>) -> Self {
        let mut arena = Arena::default();
        let mut failure = Self::new(SL_ERROR_FAULT, format_args!("{fault:#}"));
        failure.0.fault = Some((sl_fault::of(fault, &mut arena), arena));
        failure
    }

    /// Converts a caught panic: an [`Abort`], a [`CallbackFailed`], or else a bug in the library.
    #[cold]
    fn of_panic(panic: Box<dyn Any + Send>) -> Self {
        if panic.is::<Abort>() {
            return Self::new(SL_ERROR_ABORTED, "a callback has aborted the call");
        }
        if let Some(CallbackFailed(message)) = panic.downcast_ref() {
            return Self::new(SL_ERROR_HOST, message);
        }
        let text =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Self::new(SL_ERROR_INTERNAL, text.unwrap_or("the library has panicked"))
    }

    /// Stores this failure as the thread's last error, and returns its status.
    #[cold]
    #[inline(never)]
    fn record(mut self) -> sl_status {
        let status = self.0.status;
        self.0.message.push('\0');
        per_thread::set_failure(self);
        status
    }
}

/// Returns the message of the thread's last error, or an empty string if there is none.
pub(crate) fn last_message() -> String {
    per_thread::read_failure(|failure| match failure {
        Some(failure) => failure.0.message.trim_end_matches('\0').into(),
        None => String::new(),
    })
}

/// Runs the body of a C function in the default floating-point mode. Converts an error or a panic
/// to a status, and stores it as the thread's last error.
#[inline]
pub(crate) fn guard(body: impl FnOnce() -> Outcome) -> sl_status {
    called_from_c(|| status_of(body))
}

/// Runs the body of a C function as [`guard`] does, but does not switch the floating-point mode.
/// The body must compute no floats, unless it sets the default mode itself.
#[inline(always)]
pub(crate) fn guard_without_floats(body: impl FnOnce() -> Outcome) -> sl_status {
    returning_to_c(|| status_of(body))
}

/// Runs the body of a C function, and returns its status. An error or a panic is stored as the thread's last error.
#[inline(always)]
fn status_of(body: impl FnOnce() -> Outcome) -> sl_status {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => SL_OK,
        Ok(Err(failure)) => failure.record(),
        Err(panic) => Failure::of_panic(panic).record(),
    }
}

/// Unwraps an argument that must not be null, or fails with `SL_ERROR_ARGUMENT`. `what` names the
/// argument in the message.
#[inline]
pub(crate) fn non_null<T>(argument: Option<T>, what: &str) -> Outcome<T> {
    /// Returns the failure for a null argument, which `what` names.
    #[cold]
    #[inline(never)]
    fn null(what: &str) -> Failure {
        Failure::new(SL_ERROR_ARGUMENT, format_args!("the {what} is null"))
    }

    argument.ok_or_else(|| null(what))
}

/// Unwraps the result of a look-up, or fails with `SL_ERROR_NOT_FOUND`. `what` names what was
/// sought.
#[inline]
pub(crate) fn found<T>(thing: Option<T>, what: impl Display) -> Outcome<T> {
    thing.ok_or_else(|| Failure::new(SL_ERROR_NOT_FOUND, format_args!("there is no {what}")))
}

/// Fails with `SL_ERROR_ARGUMENT`, because `number` is not a valid `what`.
pub(crate) fn unknown<T>(what: &str, number: impl Display) -> Outcome<T> {
    Err(Failure::new(SL_ERROR_ARGUMENT, format_args!("{number} is no {what}")))
}

/// Fails with `SL_ERROR_UNSUPPORTED`, because the library was built without this Cargo feature.
#[cfg(not(feature = "fuzz"))]
pub(crate) fn unsupported<T>(feature: &str) -> Outcome<T> {
    Err(Failure::new(
        SL_ERROR_UNSUPPORTED,
        format_args!("the library has been built without the feature `{feature}`"),
    ))
}

/// Implements `From<Error> for Failure` for error types that always have the same status. Each row is
/// `ErrorType => status,`.
macro_rules! failures {
    ($($Error:ty => $status:expr,)*) => {$(
        impl From<$Error> for Failure {
            fn from(error: $Error) -> Self {
                Self::new($status, error)
            }
        }
    )*};
}

impl From<Failure> for HostError {
    #[cold]
    #[inline(never)]
    fn from(failure: Failure) -> Self {
        Self::new(failure.0.message)
    }
}

/// Implements `From<Error> for Failure` for each VM. An entry is `module { pattern => status, ... }`, whose patterns
/// match variants of that module's `Error`. A fault becomes `SL_ERROR_FAULT`, and a variant that is not listed becomes
/// `SL_ERROR_MISMATCH`.
macro_rules! vm_failures {
    ($($vm:ident { $($pattern:pat => $status:expr,)* })*) => {$(
        impl From<$vm::Error> for Failure {
            #[cold]
            #[inline(never)]
            fn from(error: $vm::Error) -> Self {
                use $vm::Error::*;
                let status = match &error {
                    Fault(fault) => return Self::of_fault(fault),
                    $($pattern => $status,)*
                    _ => SL_ERROR_MISMATCH,
                };
                Self::new(status, error)
            }
        }
    )*};
}

vm_failures! {
    daedalus {
        UnknownSymbol(_) => SL_ERROR_NOT_FOUND,
        ReleasedObject => SL_ERROR_STALE,
        OutOfMemory => SL_ERROR_LIMIT,
        Host(_) => SL_ERROR_HOST,
    }
    gsc {
        Stale => SL_ERROR_STALE,
        Offset(_) => SL_ERROR_ARGUMENT,
        Running => SL_ERROR_BUSY,
        TooMany(_) => SL_ERROR_LIMIT,
    }
    i76 {
        Link { .. } => SL_ERROR_LOAD,
        UnknownAction(_) => SL_ERROR_NOT_FOUND,
        Running => SL_ERROR_BUSY,
        TooDeep => SL_ERROR_LIMIT,
    }
    pathologic {
        UnknownInstance => SL_ERROR_STALE,
        UnknownGlobal(_) => SL_ERROR_NOT_FOUND,
        Running => SL_ERROR_BUSY,
        TooMany(_) => SL_ERROR_LIMIT,
    }
    pxd {
        UnknownFunction(_) => SL_ERROR_NOT_FOUND,
        TooManyInstances => SL_ERROR_LIMIT,
    }
}

failures! {
    scriptlift::LoadError => SL_ERROR_LOAD,
    scriptlift::SyntaxError => SL_ERROR_LOAD,
    scriptlift::aot::ObjectError => SL_ERROR_LOAD,
    gsc::LinkError => SL_ERROR_LOAD,
    scriptlift::SaveError => SL_ERROR_SAVE,
    std::io::Error => SL_ERROR_IO,
}

/// Returns the message of the last call that failed on this thread, or an empty string if none has.
/// The message is valid until another call fails on this thread.
#[unsafe(no_mangle)]
pub extern "C" fn sl_last_error() -> *const c_char {
    per_thread::read_failure(|failure| match failure {
        Some(failure) => failure.0.message.as_ptr().cast(),
        None => c"".as_ptr(),
    })
}

/// Returns the fault behind the last call that failed on this thread, or null if its status was not
/// `SL_ERROR_FAULT`. The fault is valid until another call fails on this thread.
#[unsafe(no_mangle)]
pub extern "C" fn sl_last_fault() -> *const sl_fault {
    let fault = per_thread::read_failure(|failure| Some(&raw const failure?.0.fault.as_ref()?.0));
    fault.unwrap_or_default()
}

/// Sets this thread's last error to `message`, and returns `SL_ERROR_HOST`. A callback reports an
/// error by returning this function's result.
#[unsafe(no_mangle)]
pub extern "C" fn sl_fail(message: sl_string) -> sl_status {
    guard(|| Err(Failure::new(SL_ERROR_HOST, String::from_utf8_lossy(message.bytes()?))))
}

/// Returns the library's version, such as `0.1.0`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
