//! GSC's host functions, which get the bytes of strings where the machine has them.

use scriptlift::gsc::{self, Array, Object, Value, ValueRef};
use scriptlift::{Answer, HostError, Parameter, Text};
use smallvec::SmallVec;

use super::value::in_place;
use crate::bind::{CallFunction, Function};
use crate::borrowed::{Keep, sl_list};
use crate::call::{Describe, sl_call};
use crate::callback::Callback;
use crate::handle::{Gsc, Host, View};
use crate::signature::{Letters, Reader, Type, Writer, Written, parameter, reader};
use crate::value::{FromC, ToC, sl_answer, sl_value, sl_values};

type GscCall = gsc::Call<Host>;

/// A parameter of the types that `T` takes, which C gets as it is.
fn unconverted<T: Parameter<GscCall>>() -> Reader<Gsc> {
    reader!(T::TYPE, |call, index, keep| in_place(call.parameter_ref(index), keep))
}

/// A parameter of the types that `T` takes, of which a number or a vector becomes its text.
fn text<T: Parameter<GscCall> + ToC>() -> Reader<Gsc> {
    reader!(T::TYPE, |call, index, keep| match call.parameter_ref(index) {
        string @ ValueRef::String(_) => in_place(string, keep),
        _ => T::read(call, index).to_c(keep),
    })
}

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

impl Answer<GscCall> for sl_answer {
    const TYPE: Option<Type<Gsc>> = None;

    #[inline(always)]
    fn write(self, call: &mut GscCall) -> Written<Gsc> {
        write(self.value(), call)
    }
}

/// Gives `function` the arguments of the call in progress, and returns its answer.
#[inline(always)]
fn answer_call(
    call: &mut GscCall,
    function: impl FnOnce(&mut GscCall, sl_values, &mut sl_answer) -> Result<(), HostError>,
) -> Result<sl_answer, HostError> {
    let (mut keep, mut answer) = (Keep::default(), sl_answer::default());
    let mut arguments = SmallVec::<[sl_value; 16]>::new();
    for argument in call.argument_refs() {
        arguments.push(in_place(argument, &mut keep));
    }
    function(call, sl_list::over(&arguments), &mut answer)?;
    Ok(answer)
}

/// Makes a host function of one that gets whatever arguments there are.
pub(crate) fn untyped(
    callback: Callback<Function>,
) -> impl Fn(&mut GscCall) -> Result<sl_answer, HostError> + Send + Sync + 'static {
    move |call| {
        answer_call(call, |call, arguments, answer| {
            callback.call(|function, user| {
                View::<Gsc>::Call(call).lend(|machine| function(user, machine, arguments, answer))
            })
        })
    }
}

/// Makes a default function of one that gets its `sl_call`.
pub(crate) fn described(
    callback: Callback<CallFunction>,
) -> impl Fn(&mut GscCall) -> Result<sl_answer, HostError> + Send + Sync + 'static {
    move |call| {
        answer_call(call, |call, arguments, answer| {
            let description = sl_call { arguments, ..Gsc::describe(call, &mut answer.keep) };
            callback.call(|function, user| {
                View::<Gsc>::Call(call)
                    .lend(|machine| function(user, machine, &description, answer))
            })
        })
    }
}
