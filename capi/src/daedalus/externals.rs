//! Calls C's externals. A port makes thousands of these calls in a frame, so no text is copied for them, and
//! their arguments are on the stack.

use std::mem::MaybeUninit;

use scriptlift::daedalus::{Call, Object, Type, ValueRef};
use scriptlift::{Answer, HostError, HostFunction, Parameter, TextArgument};

use super::symbols::sl_symbols;
use crate::bind::{CallFunction, Function, Untagged};
use crate::borrowed::{Keep, give, sl_bytes, sl_list};
use crate::call::sl_call;
use crate::callback::Callback;
use crate::handle::{Daedalus, Host, View, change, sl_machine};
use crate::signature::{Lend, Written};
use crate::status::sl_status;
use crate::untagged::sl_untagged;
use crate::value::{
    FromC, SL_FLOAT, SL_INT, SL_OBJECT, SL_TEXT, SL_VOID, ToC, sl_answer, sl_type, sl_value,
    sl_values,
};

/// The most arguments that are passed on the stack. The games' externals have at most 9.
const MAX_ON_STACK: usize = 10;
/// The arguments that are copied as words, whatever their types, before any is converted.
const COPIED_WORDS: usize = 3;

impl Lend<Daedalus> for TextArgument {
    #[inline(always)]
    fn lend(self, call: &Call<Host>, keep: &mut Keep) -> sl_value {
        lend_in_place(ValueRef::Text(call.text_at(self.0)), keep)
    }
}

/// An argument of the call in progress, whose text stays where it is until that call ends.
#[inline(always)]
fn lend_in_place(argument: ValueRef<'_>, keep: &mut Keep) -> sl_value {
    match argument {
        ValueRef::Text(text) => {
            sl_value { text: sl_bytes::terminated(text), ..sl_value::of(SL_TEXT) }
        }
        _ => argument.to_c(keep),
    }
}

/// A host function that gets `sl_untagged`s.
pub(crate) struct UntaggedExternal {
    general: Untagged<Daedalus>,
    /// The index and the type of each argument that is not simply copied as a word.
    converted: Vec<(usize, sl_type)>,
    has_word_result: bool,
}

impl UntaggedExternal {
    pub(crate) fn new(general: Untagged<Daedalus>) -> Self {
        let mut converted: Vec<_> = general.parameter_types.iter().copied().enumerate().collect();
        converted.retain(|&(index, ty)| index >= COPIED_WORDS || !matches!(ty, SL_INT | SL_FLOAT));
        let has_word_result = matches!(general.result_type, SL_VOID | SL_INT | SL_FLOAT);
        Self { general, converted, has_word_result }
    }

    /// Converts the arguments that need it. Returns whether they fit in `arguments`.
    #[inline(never)]
    fn convert(
        &self,
        call: &Call<Host>,
        arguments: &mut [MaybeUninit<sl_untagged>; MAX_ON_STACK],
    ) -> bool {
        for &(index, ty) in &self.converted {
            let Some(argument) = arguments.get_mut(index) else { return false };
            argument.write(if ty == SL_OBJECT {
                sl_untagged {
                    handle: Option::<Object>::read(call, index).map_or(0, Object::to_bits),
                }
            } else if ty == SL_TEXT {
                sl_untagged { text: sl_bytes::terminated(call.text_at(index)) }
            } else {
                (self.general.signature.parameters[index].untagged)(
                    call,
                    index,
                    &mut Keep::default(),
                )
            });
        }
        true
    }

    #[inline(never)]
    fn write_result(&self, result: &sl_untagged, call: &mut Call<Host>) -> Written<Daedalus> {
        // SAFETY: all of the result has been written.
        let value = unsafe { result.tagged(self.general.result_type) };
        if value.r#type == SL_TEXT {
            return value.text.get().map_err(HostError::from)?.write(call);
        }
        (self.general.signature.result.write)(&value, call)
    }
}

impl HostFunction<Call<Host>, ()> for UntaggedExternal {
    fn signature(&self) -> (Vec<Type>, Option<Type>) {
        self.general.signature()
    }

    fn check<E>(&self, check: impl Fn(usize, Type) -> Result<(), E>) -> Result<(), E> {
        self.general.check(check)
    }

    #[inline(always)]
    fn invoke(&self, call: &mut Call<Host>) -> Written<Daedalus> {
        let mut arguments = [MaybeUninit::<sl_untagged>::uninit(); MAX_ON_STACK];
        for (index, argument) in arguments[..COPIED_WORDS].iter_mut().enumerate() {
            argument.write(sl_untagged { integer: i32::read(call, index) });
        }
        if !self.converted.is_empty() && !self.convert(call, &mut arguments) {
            return self.general.invoke(call);
        }
        let mut result = sl_untagged::ZERO;
        self.general.callback.call_without_floats(|function, user| {
            View::<Daedalus>::Call(call)
                .lend(|machine| function(user, machine, arguments.as_ptr().cast(), &mut result))
        })?;
        if self.has_word_result {
            // SAFETY: all of the result has been written. A float is passed on as its bits.
            return unsafe { result.integer }.write(call);
        }
        self.write_result(&result, call)
    }
}

/// Gives `function` the arguments of the call in progress, and gives the script its answer.
#[inline(always)]
fn answer_call(
    call: &mut Call<Host>,
    function: impl FnOnce(&mut Call<Host>, sl_values, &mut sl_answer) -> Result<(), HostError>,
) -> Written<Daedalus> {
    let mut on_stack = [MaybeUninit::<sl_value>::uninit(); MAX_ON_STACK];
    let mut answer = sl_answer::default();
    let (arguments, keep) = (call.argument_refs(), &mut answer.keep);
    let count = arguments.len();
    let arguments = if count <= MAX_ON_STACK {
        for (place, argument) in on_stack.iter_mut().zip(arguments) {
            place.write(lend_in_place(argument, keep));
        }
        sl_list::from_raw_parts(on_stack.as_ptr().cast(), count)
    } else {
        keep.each(arguments, lend_in_place)
    };
    function(call, arguments, &mut answer)?;
    if answer.value.r#type == SL_VOID { ().write(call) } else { write_answer(&answer, call) }
}

#[inline(never)]
fn write_answer(answer: &sl_answer, call: &mut Call<Host>) -> Written<Daedalus> {
    ValueRef::from_c(&answer.value).map_err(HostError::from)?.write(call)
}

/// Makes a host function of one that gets whatever arguments there are.
pub(crate) fn untyped(
    callback: Callback<Function>,
) -> impl Fn(&mut Call<Host>) -> Written<Daedalus> + Send + Sync {
    move |call| {
        answer_call(call, |call, arguments, answer| {
            callback.call_without_floats(|function, user| {
                View::<Daedalus>::Call(call)
                    .lend(|machine| function(user, machine, arguments, answer))
            })
        })
    }
}

/// Makes a default function of one that gets its `sl_call`.
pub(crate) fn described(
    callback: Callback<CallFunction>,
) -> impl Fn(&mut Call<Host>) -> Written<Daedalus> + Send + Sync {
    move |call| {
        answer_call(call, |call, arguments, answer| {
            let (name, symbol) = (sl_bytes::terminated(call.name()), call.function().index());
            let description = sl_call { name, symbol, arguments, ..sl_call::default() };
            callback.call_without_floats(|function, user| {
                View::<Daedalus>::Call(call)
                    .lend(|machine| function(user, machine, &description, answer))
            })
        })
    }
}

/// Binds `ConcatStrings`, `IntToString`, `FloatToString`, `IntToFloat`, `FloatToInt` and `Hlp_StrCmp` to the
/// library's own functions, where the scripts declare them as Gothic does, and gives the symbols that it has
/// bound. `Hlp_StrCmp` tells letter cases apart, and `FloatToString` gives six decimals.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_bind_pure_externals(
    machine: Option<&sl_machine>,
    bound: Option<&mut sl_symbols>,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        let symbols = store.bind_pure_externals();
        give(bound, |keep| keep.list(symbols.iter().map(|symbol| symbol.index())))
    })
}
