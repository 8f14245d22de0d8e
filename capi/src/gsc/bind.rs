//! GSC's host functions, which receive strings without a copy.

use std::ffi::c_void;

use scriptlift::gsc::{self, Array, Object, Value, ValueRef};
use scriptlift::{Answer, HostError, Parameter, Text};
use smallvec::SmallVec;

use super::value::in_place;
use crate::borrowed::{Arena, sl_bytes};
use crate::call::sl_call;
use crate::callback::Callback;
use crate::handle::{Gsc, Host};
use crate::host_function::{CallFunction, Function};
use crate::signature::{Letters, Reader, Type, Writer, Written, parameter, reader};
use crate::status::sl_status;
use crate::value::{FromC, ToC, sl_value};
use crate::variadic::{self, Variadic};

type GscCall = gsc::Call<Host>;

/// Returns a [`Reader`] that accepts the types that `T` does, and passes the argument to C
/// unconverted.
fn unconverted<T: Parameter<GscCall>>() -> Reader<Gsc> {
    reader!(T::TYPE, |call, index, arena| in_place(call.parameter_ref(index), arena))
}

/// Returns a [`Reader`] that accepts the types that `T` does, and converts a number or a vector to
/// text.
fn text<T: Parameter<GscCall> + ToC>() -> Reader<Gsc> {
    reader!(T::TYPE, |call, index, arena| match call.parameter_ref(index) {
        string @ ValueRef::String(_) => in_place(string, arena),
        _ => T::read(call, index).to_c(arena),
    })
}

/// Passes a C host function's result to the script. Fails if GSC has no such type of value.
#[inline(always)]
fn write(value: &sl_value, call: &mut GscCall) -> Written<Gsc> {
    ValueRef::from_c(value).map_err(HostError::from)?.write(call)
}

impl Letters for Gsc {
    fn parameter(letter: u8, is_optional: bool) -> Option<Reader<Self>> {
        Some(match (letter, is_optional) {
            (b'b', false) => parameter::<Self, bool>(),
            (b'b', true) => parameter::<Self, Option<bool>>(),
            (b'f', false) => parameter::<Self, f32>(),
            (b'f', true) => parameter::<Self, Option<f32>>(),
            (b's', false) => text::<Text>(),
            (b's', true) => text::<Option<Text>>(),
            (b'i', false) => parameter::<Self, i32>(),
            (b'i', true) => unconverted::<Option<i32>>(),
            (b'v', false) => unconverted::<[f32; 3]>(),
            (b'v', true) => unconverted::<Option<[f32; 3]>>(),
            (b'o', false) => parameter::<Self, Object>(),
            (b'o', true) => unconverted::<Option<Object>>(),
            (b'a', false) => unconverted::<Array>(),
            (b'a', true) => unconverted::<Option<Array>>(),
            (b'F', false) => unconverted::<gsc::Function>(),
            (b'F', true) => unconverted::<Option<gsc::Function>>(),
            (b'*', _) => unconverted::<Value>(),
            _ => return None,
        })
    }

    fn result(letter: Option<u8>) -> Option<Writer<Self>> {
        letter
            .is_none_or(|letter| b"bifsvoaF*".contains(&letter))
            .then_some(Writer { ty: None, write })
    }
}

impl Variadic for Gsc {
    type NameRoom = SmallVec<[u8; 64]>;

    #[inline(always)]
    fn argument_count(call: &GscCall) -> usize {
        call.argument_refs().len()
    }

    #[inline(always)]
    fn lend_argument(call: &GscCall, index: usize, arena: &mut Arena) -> sl_value {
        in_place(call.parameter_ref(index), arena)
    }

    #[inline(always)]
    fn lend_description(call: &GscCall, name: &mut Self::NameRoom, arena: &mut Arena) -> sl_call {
        let length = call.name().len();
        name.extend_from_slice(call.name());
        name.push(0);
        sl_call {
            name: sl_bytes::terminated(&name[..length]),
            is_method: call.is_method(),
            receiver: in_place(call.receiver_ref(), arena),
            ..sl_call::default()
        }
    }

    #[inline(always)]
    fn call<F: Copy>(
        callback: &Callback<F>,
        call: impl FnOnce(F, *mut c_void) -> sl_status,
    ) -> Result<(), HostError> {
        callback.call(call)
    }

    #[inline(always)]
    fn write(result: Option<&sl_value>, call: &mut GscCall) -> Written<Self> {
        match result {
            Some(value) => write(value, call),
            None => ValueRef::Undefined.write(call),
        }
    }
}

/// A result that the machine has already been given.
pub(crate) struct Delivered(Written<Gsc>);

impl Answer<GscCall> for Delivered {
    const TYPE: Option<Type<Gsc>> = None;

    #[inline(always)]
    fn write(self, _: &mut GscCall) -> Written<Gsc> {
        self.0
    }
}

/// Wraps a C callback that takes a list of arguments as a host function.
pub(crate) fn untyped(
    callback: Callback<Function>,
) -> impl Fn(&mut GscCall) -> Delivered + Send + Sync + 'static {
    let function = variadic::untyped::<Gsc>(callback);
    move |call| Delivered(function(call))
}

/// Wraps a C callback that takes an `sl_call` as a default function, which handles every name that is not bound.
pub(crate) fn described(
    callback: Callback<CallFunction>,
) -> impl Fn(&mut GscCall) -> Delivered + Send + Sync + 'static {
    let function = variadic::described::<Gsc>(callback);
    move |call| Delivered(function(call))
}
