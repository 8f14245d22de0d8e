//! The forms in which the library holds host functions that are written in C.

use std::ffi::c_void;

use scriptlift::HostFunction;
use smallvec::SmallVec;

use crate::borrowed::{Arena, sl_list, sl_string};
use crate::call::sl_call;
use crate::callback::Callback;
use crate::handle::{View, sl_machine};
use crate::signature::{Letters, Signature, Type, Written};
use crate::status::{Failure, Outcome, SL_ERROR_ARGUMENT, sl_status};
use crate::untagged::{UntaggedFunction, sl_untagged};
use crate::value::{sl_answer, sl_type, sl_value, sl_values};

/// An `sl_host_fn` that is not null.
pub(crate) type Function =
    extern "C" fn(*mut c_void, *mut sl_machine, sl_values, &mut sl_answer) -> sl_status;
/// An `sl_call_fn` that is not null.
pub(crate) type CallFunction =
    extern "C" fn(*mut c_void, *mut sl_machine, &sl_call, &mut sl_answer) -> sl_status;

/// A host function with a signature, which gets `sl_value`s.
pub(crate) struct Typed<V: Letters> {
    signature: Signature<V>,
    callback: Callback<Function>,
}

impl<V: Letters> Typed<V> {
    /// Pairs a C callback with its signature. Fails if the signature is null, or is not valid for the VM `V`.
    pub(crate) fn new(signature: sl_string, callback: Callback<Function>) -> Outcome<Self> {
        Ok(Self { signature: Signature::parse(signature)?, callback })
    }
}

impl<V: Letters> HostFunction<V::Call, ()> for Typed<V> {
    fn signature(&self) -> (Vec<Type<V>>, Option<Type<V>>) {
        self.signature.types()
    }

    #[inline]
    fn check<E>(&self, check: impl Fn(usize, Type<V>) -> Result<(), E>) -> Result<(), E> {
        self.signature.check(check)
    }

    fn invoke(&self, call: &mut V::Call) -> Written<V> {
        let mut arena = Arena::default();
        let mut answer = sl_answer::default();
        let mut arguments = SmallVec::<[sl_value; 12]>::new();
        for (index, parameter) in self.signature.parameters.iter().enumerate() {
            arguments.push((parameter.tagged)(call, index, &mut arena));
        }
        self.callback.call(|function, user| {
            View::<V>::Call(call)
                .lend(|machine| function(user, machine, sl_list::over(&arguments), &mut answer))
        })?;
        (self.signature.result.write)(answer.value(), call)
    }
}

/// A host function with a signature, which gets `sl_untagged`s.
pub(crate) struct Untagged<V: Letters> {
    pub(crate) signature: Signature<V>,
    pub(crate) parameter_types: Vec<sl_type>,
    pub(crate) result_type: sl_type,
    pub(crate) callback: Callback<UntaggedFunction>,
}

impl<V: Letters> Untagged<V> {
    /// Pairs a C callback with its signature. Fails if the signature is null or not valid for the VM `V`, or has a `*`
    /// or an optional parameter, whose type an untagged value could not show.
    pub(crate) fn new(signature: sl_string, callback: Callback<UntaggedFunction>) -> Outcome<Self> {
        let mut signature = Signature::parse(signature)?;
        let Some((parameter_types, result_type)) = signature.fixed_types.take() else {
            return Err(Failure::new(
                SL_ERROR_ARGUMENT,
                "an untagged value cannot be `*` or optional",
            ));
        };
        Ok(Self { signature, parameter_types, result_type, callback })
    }
}

impl<V: Letters> HostFunction<V::Call, ()> for Untagged<V> {
    fn signature(&self) -> (Vec<Type<V>>, Option<Type<V>>) {
        self.signature.types()
    }

    #[inline]
    fn check<E>(&self, check: impl Fn(usize, Type<V>) -> Result<(), E>) -> Result<(), E> {
        self.signature.check(check)
    }

    fn invoke(&self, call: &mut V::Call) -> Written<V> {
        let mut arena = Arena::default();
        let mut result = sl_untagged::ZERO;
        let mut arguments = SmallVec::<[sl_untagged; 16]>::new();
        for (index, parameter) in self.signature.parameters.iter().enumerate() {
            arguments.push((parameter.untagged)(call, index, &mut arena));
        }
        self.callback.call(|function, user| {
            View::<V>::Call(call)
                .lend(|machine| function(user, machine, arguments.as_ptr(), &mut result))
        })?;
        // SAFETY: all of the result has been written.
        (self.signature.result.write)(&unsafe { result.tagged(self.result_type) }, call)
    }
}
