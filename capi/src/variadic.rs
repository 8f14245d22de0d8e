//! Calls the C host functions that have no signature, in Daedalus and GSC. A game makes many of
//! these calls in a frame, so their arguments are on the native stack, and their text is not
//! copied.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use scriptlift::HostError;

use crate::borrowed::{Arena, sl_list};
use crate::call::sl_call;
use crate::callback::Callback;
use crate::handle::View;
use crate::host_function::{CallFunction, Function};
use crate::signature::{Letters, Written};
use crate::status::sl_status;
use crate::value::{sl_answer, sl_value, sl_values};

/// The most arguments that are passed on the stack. Gothic's externals have at most 9.
pub(crate) const MAX_ON_STACK: usize = 16;

/// Room for the arguments of a call in progress.
type ArgumentRoom = [MaybeUninit<sl_value>; MAX_ON_STACK];

/// A VM whose arguments stay where they are until their call ends.
pub(crate) trait Variadic: Letters {
    /// Room for a copy of the callee's name, if the VM does not store a NUL after the name.
    type NameRoom: Default;

    /// Returns the number of arguments of the call in progress.
    fn argument_count(call: &Self::Call) -> usize;

    /// Converts the argument at `index`, without copying a string's bytes.
    fn lend_argument(call: &Self::Call, index: usize, arena: &mut Arena) -> sl_value;

    /// Describes the call in progress, apart from its arguments.
    fn lend_description(call: &Self::Call, name: &mut Self::NameRoom, arena: &mut Arena)
    -> sl_call;

    /// Calls into C, and switches the floating-point mode as far as this VM needs.
    fn call<F: Copy>(
        callback: &Callback<F>,
        call: impl FnOnce(F, *mut c_void) -> sl_status,
    ) -> Result<(), HostError>;

    /// Passes `result` to the script, or the default result if it is `None`.
    fn write(result: Option<&sl_value>, call: &mut Self::Call) -> Written<Self>;
}

/// Wraps a C callback that takes a list of arguments as a host function.
pub(crate) fn untyped<V: Variadic>(
    callback: Callback<Function>,
) -> impl Fn(&mut V::Call) -> Written<V> + Send + Sync {
    #[inline(always)]
    move |call| {
        let mut room = [MaybeUninit::uninit(); MAX_ON_STACK];
        let mut answer = sl_answer::default();
        let arguments = lend_arguments::<V>(call, &mut room, &mut answer.arena);
        let outcome = V::call(&callback, |function, user| {
            View::<V>::Call(call).lend(|machine| function(user, machine, arguments, &mut answer))
        });
        deliver::<V>(outcome, &answer, call)
    }
}

/// Wraps a C callback that takes an `sl_call` as a default function, which handles every name that is not bound.
pub(crate) fn described<V: Variadic>(
    callback: Callback<CallFunction>,
) -> impl Fn(&mut V::Call) -> Written<V> + Send + Sync {
    #[inline(always)]
    move |call| {
        let mut room = [MaybeUninit::uninit(); MAX_ON_STACK];
        let mut name = V::NameRoom::default();
        let mut answer = sl_answer::default();
        let mut description = V::lend_description(call, &mut name, &mut answer.arena);
        description.arguments = lend_arguments::<V>(call, &mut room, &mut answer.arena);
        let outcome = V::call(&callback, |function, user| {
            View::<V>::Call(call).lend(|machine| function(user, machine, &description, &mut answer))
        });
        deliver::<V>(outcome, &answer, call)
    }
}

/// Converts the arguments of the call in progress. They are stored in `room` if they fit, and
/// otherwise in `arena`.
#[inline(always)]
fn lend_arguments<V: Variadic>(
    call: &V::Call,
    room: &mut ArgumentRoom,
    arena: &mut Arena,
) -> sl_values {
    /// Converts all the arguments into `arena`, for a call that has too many for the native stack.
    #[cold]
    #[inline(never)]
    fn lend_many<V: Variadic>(call: &V::Call, arena: &mut Arena) -> sl_values {
        arena.each(0..V::argument_count(call), |index, arena| V::lend_argument(call, index, arena))
    }

    let count = V::argument_count(call);
    let Some(places) = room.get_mut(..count) else { return lend_many::<V>(call, arena) };
    for (index, place) in places.iter_mut().enumerate() {
        place.write(V::lend_argument(call, index, arena));
    }
    sl_list::from_raw_parts(room.as_ptr().cast(), count)
}

/// Passes a callback's error, or else the result in `answer`, to the script.
#[inline(always)]
fn deliver<V: Variadic>(
    outcome: Result<(), HostError>,
    answer: &sl_answer,
    call: &mut V::Call,
) -> Written<V> {
    /// Passes an error or a result to the script. This is the slow path, for a callback that has failed or has set a
    /// result.
    #[inline(never)]
    fn deliver_any<V: Variadic>(
        outcome: Result<(), HostError>,
        answer: &sl_answer,
        call: &mut V::Call,
    ) -> Written<V> {
        outcome?;
        V::write(answer.value.as_ref(), call)
    }

    if outcome.is_ok() && answer.value.is_none() {
        return V::write(None, call);
    }
    deliver_any::<V>(outcome, answer, call)
}
