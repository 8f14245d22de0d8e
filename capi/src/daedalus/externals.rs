//! Calls the externals, Daedalus's host functions, that are written in C. A game makes thousands of
//! these calls in a frame, so no text is copied for them, and their arguments are on the native
//! stack.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use scriptlift::daedalus::{Call, Object, Store, Type, ValueRef};
use scriptlift::{Answer, HostError, HostFunction, Parameter, TextArgument};

use super::symbols::sl_symbols;
use crate::borrowed::{Arena, give, sl_bytes};
use crate::call::sl_call;
use crate::callback::Callback;
use crate::handle::{Daedalus, Host, View, change, sl_machine};
use crate::host_function::Untagged;
use crate::signature::{Lend, Written};
use crate::status::{Outcome, sl_status};
use crate::untagged::sl_untagged;
use crate::value::{FromC, SL_FLOAT, SL_INT, SL_OBJECT, SL_TEXT, SL_VOID, ToC, sl_value};
use crate::variadic::{MAX_ON_STACK, Variadic};

/// The number of leading arguments that are copied as 32-bit words, whatever their types, before
/// any is converted.
const COPIED_WORDS: usize = 3;

impl Lend<Daedalus> for TextArgument {
    #[inline(always)]
    fn lend(self, call: &Call<Host>, _: &mut Arena) -> sl_value {
        sl_value::lent_text(call.text_at(self.0))
    }
}

/// How an argument of an [`UntaggedExternal`] is made from the script's word.
#[derive(Clone, Copy, PartialEq)]
enum Conversion {
    Text,
    Object,
    Word,
}

/// A host function that gets `sl_untagged`s of the common types. It is compiled once for the signatures that
/// need no conversion, and once for the others.
struct UntaggedExternal<const CONVERTS: bool> {
    general: Untagged<Daedalus>,
    /// The index and the conversion of each argument for which the copied word is missing or is not
    /// enough.
    conversions: Vec<(u8, Conversion)>,
}

/// Binds an external, or overrides a function, with a host function that gets `sl_untagged`s.
pub(crate) fn bind_untagged(
    store: &mut Store<Host>,
    name: &[u8],
    general: Untagged<Daedalus>,
) -> Outcome {
    let mut conversions = Vec::new();
    for (index, &ty) in general.parameter_types.iter().enumerate() {
        let conversion = match ty {
            _ if index >= MAX_ON_STACK => return Ok(store.bind(name, general)?),
            SL_INT | SL_FLOAT if index < COPIED_WORDS => continue,
            SL_INT | SL_FLOAT => Conversion::Word,
            SL_TEXT => Conversion::Text,
            SL_OBJECT => Conversion::Object,
            _ => return Ok(store.bind(name, general)?),
        };
        conversions.push((index as u8, conversion));
    }
    if conversions.is_empty() && has_word_result(&general) {
        Ok(store.bind(name, UntaggedExternal::<false> { general, conversions })?)
    } else {
        Ok(store.bind(name, UntaggedExternal::<true> { general, conversions })?)
    }
}

/// Returns whether the function's result, if it has one, is passed to the script without
/// conversion.
#[inline(always)]
fn has_word_result(function: &Untagged<Daedalus>) -> bool {
    matches!(function.result_type, SL_VOID | SL_INT | SL_FLOAT)
}

/// Passes a result of any type to the script.
#[inline(never)]
fn write_result(
    function: &Untagged<Daedalus>,
    result: &sl_untagged,
    call: &mut Call<Host>,
) -> Written<Daedalus> {
    // SAFETY: all of the result has been written.
    let value = unsafe { result.tagged(function.result_type) };
    (function.signature.result.write)(&value, call)
}

impl<const CONVERTS: bool> HostFunction<Call<Host>, ()> for UntaggedExternal<CONVERTS> {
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
        if CONVERTS {
            for &(index, conversion) in &self.conversions {
                // The remainder changes no index, and spares a bounds check.
                let index = usize::from(index) % MAX_ON_STACK;
                convert(call, index, conversion, &mut arguments[index]);
            }
        }
        let mut result = if CONVERTS { sl_untagged::ZERO } else { sl_untagged { integer: 0 } };
        self.general.callback.call_without_floats(|function, user| {
            View::<Daedalus>::Call(call)
                .lend(|machine| function(user, machine, arguments.as_ptr().cast(), &mut result))
        })?;
        if CONVERTS && self.general.result_type == SL_TEXT {
            // SAFETY: all of the result has been written.
            unsafe { result.text }.get().map_err(HostError::from)?.write(call)
        } else if CONVERTS && !has_word_result(&self.general) {
            write_result(&self.general, &result, call)
        } else {
            // SAFETY: the result's first word has been written. A float is passed on as its bits.
            unsafe { result.integer }.write(call)
        }
    }
}

/// Reads the argument at `index` of an external's call, and writes it to `argument` as text, as an object's handle, or
/// as a 32-bit word, as `conversion` says. Text is not copied.
#[inline(always)]
fn convert(
    call: &Call<Host>,
    index: usize,
    conversion: Conversion,
    argument: &mut MaybeUninit<sl_untagged>,
) {
    if conversion == Conversion::Text {
        argument.write(sl_untagged { text: sl_bytes::terminated(call.text_at(index)) });
    } else if conversion == Conversion::Object {
        let object = Option::<Object>::read(call, index);
        argument.write(sl_untagged { handle: object.map_or(0, Object::to_bits) });
    } else {
        argument.write(sl_untagged { integer: i32::read(call, index) });
    }
}

impl Variadic for Daedalus {
    type NameRoom = ();

    #[inline(always)]
    fn argument_count(call: &Call<Host>) -> usize {
        call.argument_refs().len()
    }

    #[inline(always)]
    fn lend_argument(call: &Call<Host>, index: usize, arena: &mut Arena) -> sl_value {
        match call.parameter_ref(index) {
            ValueRef::Text(text) => sl_value::lent_text(text),
            argument => argument.to_c(arena),
        }
    }

    #[inline(always)]
    fn lend_description(call: &Call<Host>, _: &mut Self::NameRoom, _: &mut Arena) -> sl_call {
        let name = sl_bytes::terminated(call.name());
        let symbol = call.function().index();
        sl_call { name, symbol, ..sl_call::default() }
    }

    #[inline(always)]
    fn call<F: Copy>(
        callback: &Callback<F>,
        call: impl FnOnce(F, *mut c_void) -> sl_status,
    ) -> Result<(), HostError> {
        callback.call_without_floats(call)
    }

    #[inline(always)]
    fn write(result: Option<&sl_value>, call: &mut Call<Host>) -> Written<Self> {
        match result {
            Some(value) => ValueRef::from_c(value).map_err(HostError::from)?.write(call),
            None => ().write(call),
        }
    }
}

/// Binds `ConcatStrings`, `IntToString`, `FloatToString`, `IntToFloat`, `FloatToInt` and
/// `Hlp_StrCmp` to the library's own functions, where the scripts declare them as Gothic does.
/// `bound` is set to the symbols that were bound. `Hlp_StrCmp` is case-sensitive, and
/// `FloatToString` writes six decimals.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_bind_pure_externals(
    machine: Option<&sl_machine>,
    bound: Option<&mut sl_symbols>,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        let symbols = store.bind_pure_externals();
        give(bound, |arena| arena.list(symbols.iter().map(|symbol| symbol.index())))
    })
}
