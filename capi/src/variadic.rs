//! Calls C's host functions that take whatever arguments there are, in Daedalus and GSC. A port makes many
//! of these calls in a frame, so their arguments are on the stack, and text stays where the machine has it.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use scriptlift::HostError;

use crate::bind::{CallFunction, Function};
use crate::borrowed::{Keep, sl_list};
use crate::call::sl_call;
use crate::callback::Callback;
use crate::handle::View;
use crate::signature::{Letters, Written};
use crate::status::sl_status;
use crate::value::{sl_answer, sl_value, sl_values};

/// The most arguments that are passed on the stack. Gothic's externals have at most 9.
pub(crate) const MAX_ON_STACK: usize = 16;

/// Room for the arguments of a call in progress.
type ArgumentRoom = [MaybeUninit<sl_value>; MAX_ON_STACK];

/// A VM whose arguments stay where they are until their call ends.
pub(crate) trait Variadic: Letters {
    /// Room for a copy of the callee's name, if the VM keeps no NUL after its own.
    type NameRoom: Default;

    fn argument_count(call: &Self::Call) -> usize;

    /// Converts an argument, and leaves a string's bytes where they are.
    fn lend_argument(call: &Self::Call, index: usize, keep: &mut Keep) -> sl_value;

    /// Describes the call in progress, apart from its arguments.
    fn lend_description(call: &Self::Call, name: &mut Self::NameRoom, keep: &mut Keep) -> sl_call;

    /// Calls into C with the care for the floating-point mode that this VM needs.
    fn call<F: Copy>(
        callback: &Callback<F>,
        call: impl FnOnce(F, *mut c_void) -> sl_status,
    ) -> Result<(), HostError>;

    /// Gives the script a result, or else its default result.
    fn write(result: Option<&sl_value>, call: &mut Self::Call) -> Written<Self>;
}

/// Makes a host function of one that gets the list of arguments.
pub(crate) fn untyped<V: Variadic>(
    callback: Callback<Function>,
) -> impl Fn(&mut V::Call) -> Written<V> + Send + Sync {
    #[inline(always)]
    move |call| {
        let mut room = [MaybeUninit::uninit(); MAX_ON_STACK];
        let mut answer = sl_answer::default();
        let arguments = lend_arguments::<V>(call, &mut room, &mut answer.keep);
        let outcome = V::call(&callback, |function, user| {
            View::<V>::Call(call).lend(|machine| function(user, machine, arguments, &mut answer))
        });
        deliver::<V>(outcome, &answer, call)
    }
}

/// Makes a default function of one that gets its `sl_call`.
pub(crate) fn described<V: Variadic>(
    callback: Callback<CallFunction>,
) -> impl Fn(&mut V::Call) -> Written<V> + Send + Sync {
    #[inline(always)]
    move |call| {
        let mut room = [MaybeUninit::uninit(); MAX_ON_STACK];
        let mut name = V::NameRoom::default();
        let mut answer = sl_answer::default();
        let mut description = V::lend_description(call, &mut name, &mut answer.keep);
        description.arguments = lend_arguments::<V>(call, &mut room, &mut answer.keep);
        let outcome = V::call(&callback, |function, user| {
            View::<V>::Call(call).lend(|machine| function(user, machine, &description, &mut answer))
        });
        deliver::<V>(outcome, &answer, call)
    }
}

/// Lends the arguments of the call in progress, from `room` if they fit there.
#[inline(always)]
fn lend_arguments<V: Variadic>(
    call: &V::Call,
    room: &mut ArgumentRoom,
    keep: &mut Keep,
) -> sl_values {
    #[cold]
    #[inline(never)]
    fn lend_many<V: Variadic>(call: &V::Call, keep: &mut Keep) -> sl_values {
        keep.each(0..V::argument_count(call), |index, keep| V::lend_argument(call, index, keep))
    }

    let count = V::argument_count(call);
    let Some(places) = room.get_mut(..count) else { return lend_many::<V>(call, keep) };
    for (index, place) in places.iter_mut().enumerate() {
        place.write(V::lend_argument(call, index, keep));
    }
    sl_list::from_raw_parts(room.as_ptr().cast(), count)
}

/// Gives the script the result that a function has left.
#[inline(always)]
fn deliver<V: Variadic>(
    outcome: Result<(), HostError>,
    answer: &sl_answer,
    call: &mut V::Call,
) -> Written<V> {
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
