//! Host functions, whose types C gives as text.

use std::ffi::c_void;

use scriptlift::{Answer, HostError, HostFunction, Parameter, Text, daedalus, pathologic};
use scriptlift_common::host::HostCall;
use smallvec::SmallVec;

use crate::borrowed::{Keep, give, put, sl_list, sl_string, sl_texts};
use crate::call::Describe;
use crate::callback::{Callback, sl_user};
use crate::handle::{Daedalus, Gsc, I76, Pathologic, Pxd, View, Vm, each_vm, sl_machine};
use crate::status::{Failure, Outcome, SL_ERROR_ARGUMENT, found, sl_status};
use crate::value::{FromC, ToC, sl_answer, sl_value, sl_values};

/// A host function.
pub type sl_host_fn = Option<
    extern "C" fn(
        user: *mut c_void,
        machine: *mut sl_machine,
        arguments: sl_values,
        answer: &mut sl_answer,
    ) -> sl_status,
>;

pub(crate) type Function =
    extern "C" fn(*mut c_void, *mut sl_machine, sl_values, &mut sl_answer) -> sl_status;
pub(crate) type Type<V> = <<V as Vm>::Call as HostCall>::Type;
type Written<V> =
    Result<<<V as Vm>::Call as HostCall>::Raw, <<V as Vm>::Call as HostCall>::Failure>;
pub(crate) type Reader<V> = fn(&<V as Vm>::Call, usize, &mut Keep) -> sl_value;
pub(crate) type Writer<V> = fn(&sl_value, &mut <V as Vm>::Call) -> Written<V>;

/// What the letters of a signature mean to a VM.
pub(crate) trait Letters: Vm<Call: HostCall<Type: Send + Sync>> + Describe + Sized {
    fn parameter(letter: u8, is_optional: bool) -> Option<(Type<Self>, Reader<Self>)>;
    fn result(letter: Option<u8>) -> Option<(Option<Type<Self>>, Writer<Self>)>;
}

pub(crate) fn parameter<V: Letters, T: Parameter<V::Call> + ToC>() -> (Type<V>, Reader<V>) {
    (T::TYPE, |call, index, keep| T::read(call, index).to_c(keep))
}

fn result<V: Letters, T: Answer<V::Call> + FromC>() -> (Option<Type<V>>, Writer<V>) {
    (T::TYPE, |value, call| T::from_c(value).map_err(HostError::from)?.write(call))
}

macro_rules! letters {
    ($($Vm:ident { $($letter:pat => $parameter:ty),* ; $($gives:pat => $result:ty),* })*) => {$(
        impl Letters for $Vm {
            fn parameter(letter: u8, is_optional: bool) -> Option<(Type<Self>, Reader<Self>)> {
                match (letter, is_optional) {
                    $($letter => Some(parameter::<Self, $parameter>()),)*
                    _ => None,
                }
            }

            fn result(letter: Option<u8>) -> Option<(Option<Type<Self>>, Writer<Self>)> {
                match letter {
                    $($gives => Some(result::<Self, $result>()),)*
                    _ => None,
                }
            }
        }
    )*};
}

letters! {
    Daedalus {
        (b'b', false) => bool, (b'i', false) => i32, (b'f', false) => f32, (b's', false) => Text,
        (b'o', _) => Option<daedalus::Object>, (b'F', _) => Option<daedalus::Symbol>;
        None => (), Some(b'b' | b'i' | b'F') => i32, Some(b'f') => f32, Some(b's') => Text,
        Some(b'o') => Option<daedalus::Object>
    }
    I76 {
        (b'b', false) => bool, (b'i', false) => i32;
        None => (), Some(b'b' | b'i') => i32
    }
    Pathologic {
        (b'b', false) => bool, (b'i', false) => i32, (b'f', false) => f32, (b's', false) => pathologic::WideText,
        (b'v', false) => [f32; 3], (b'o', false) => pathologic::Object, (b'o', true) => Option<pathologic::Object>,
        (b'*', _) => pathologic::Value;
        None | Some(b'*') => pathologic::Progress
    }
    Pxd {
        (b'b', false) => bool, (b'i', false) => i32, (b's', false) => Text;
        None => (), Some(b'b' | b'i') => i32, Some(b's') => Text
    }
}

/// A host function with a signature.
struct Typed<V: Letters> {
    parameters: Vec<(Type<V>, Reader<V>)>,
    result: (Option<Type<V>>, Writer<V>),
    callback: Callback<Function>,
}

impl<V: Letters> Typed<V> {
    fn new(signature: sl_string, callback: Callback<Function>) -> Outcome<Self> {
        let text = signature
            .optional()
            .ok_or_else(|| Failure::new(SL_ERROR_ARGUMENT, "this VM needs a signature"))?;
        let bad = || {
            Failure::new(
                SL_ERROR_ARGUMENT,
                format_args!("\"{}\" is no signature of this VM's", text.escape_ascii()),
            )
        };
        let (mut rest, mut parameters) = (text, Vec::new());
        let result = loop {
            let parameter;
            (parameter, rest) = match rest {
                [] => break V::result(None),
                [b':', letter] => break V::result(Some(*letter)),
                [b'?', letter, rest @ ..] => (V::parameter(*letter, true), rest),
                [letter, rest @ ..] => (V::parameter(*letter, false), rest),
            };
            parameters.push(parameter.ok_or_else(bad)?);
        };
        Ok(Self { parameters, result: result.ok_or_else(bad)?, callback })
    }
}

impl<V: Letters> HostFunction<V::Call, ()> for Typed<V> {
    fn signature(&self) -> (Vec<Type<V>>, Option<Type<V>>) {
        (self.parameters.iter().map(|&(ty, _)| ty).collect(), self.result.0)
    }

    fn check<E>(&self, check: impl Fn(usize, Type<V>) -> Result<(), E>) -> Result<(), E> {
        self.parameters.iter().enumerate().try_for_each(|(index, &(ty, _))| check(index, ty))
    }

    fn invoke(&self, call: &mut V::Call) -> Written<V> {
        let (mut keep, mut answer) = (Keep::default(), sl_answer::default());
        let read = |(index, (_, read)): (usize, &(_, Reader<V>))| read(call, index, &mut keep);
        let arguments: SmallVec<[_; 8]> = self.parameters.iter().enumerate().map(read).collect();
        self.callback.call(|function, user| {
            View::<V>::Call(call)
                .lend(|machine| function(user, machine, sl_list::over(&arguments), &mut answer))
        })?;
        self.result.1(&answer.value, call)
    }
}

/// A host function that gets whatever arguments there are.
fn untyped<V: Describe, R: FromC>(
    callback: Callback<Function>,
) -> impl Fn(&mut V::Call) -> Result<R, HostError> + Send + Sync + 'static {
    move |call| {
        let mut keep = Keep::default();
        let arguments = V::arguments(call, &mut keep);
        callback.ask(|function, user, answer| {
            View::<V>::Call(call).lend(|machine| function(user, machine, arguments, answer))
        })
    }
}

/// Binds a host function by name, at any time: an external, a builtin, an action, a native, or a name that
/// PxdScript calls.
///
/// The signature has a letter for each parameter, and then `:` and one for any result, as in `"si:b"`:
/// `b`ool, `i`nt, `f`loat, `s`tring, `v`ector, `o`bject, `a`rray, `F`unction, or `*` for any value. After
/// `?`, a GSC argument may be left out and a Pathologic object may be null; it is then `SL_VOID`. For
/// Daedalus and GSC it may be null, which takes whatever arguments there are.
///
/// `is_used` is set to whether the scripts call it. Only GSC and Pathologic accept a name that they do not know.
#[unsafe(no_mangle)]
pub extern "C" fn sl_bind(
    machine: Option<&sl_machine>,
    name: sl_string,
    signature: sl_string,
    function: sl_host_fn,
    user: sl_user,
    is_used: Option<&mut bool>,
) -> sl_status {
    let callback = || Callback::new(function, user);
    each_vm!(machine, |view| {
        Daedalus => {
            match signature.optional() {
                Some(_) => view.store_mut()?.bind(name.bytes()?, Typed::<V>::new(signature, callback()?)?),
                None => view.store_mut()?.bind_untyped(name.bytes()?, untyped::<V, _>(callback()?)),
            }?;
            put(is_used, true)
        },
        Gsc => put(is_used, match signature.optional() {
            Some(_) => view.store_mut()?.bind(name.bytes()?, Typed::<V>::new(signature, callback()?)?),
            None => view.store_mut()?.bind(name.bytes()?, crate::gsc::untyped(callback()?)),
        }),
        Pathologic => put(is_used, view.store_mut()?.bind(name.bytes()?, Typed::<V>::new(signature, callback()?)?)),
        I76 | Pxd => {
            view.store_mut()?.bind(name.bytes()?, Typed::<V>::new(signature, callback()?)?)?;
            put(is_used, true)
        },
    })
}

/// The same for a method of GSC or Pathologic. The signature starts with the receiver.
#[unsafe(no_mangle)]
pub extern "C" fn sl_bind_method(
    machine: Option<&sl_machine>,
    name: sl_string,
    signature: sl_string,
    function: sl_host_fn,
    user: sl_user,
    is_used: Option<&mut bool>,
) -> sl_status {
    each_vm!(machine, |view| {
        Gsc | Pathologic => {
            let function = Typed::<V>::new(signature, Callback::new(function, user)?)?;
            put(is_used, view.store_mut()?.bind_method(name.bytes()?, function))
        },
    })
}

/// Sets the function for all that is not bound. It gets whatever arguments there are. Only PxdScript,
/// whose files do not say how many those are, reads the signature.
#[unsafe(no_mangle)]
pub extern "C" fn sl_bind_default(
    machine: Option<&sl_machine>,
    signature: sl_string,
    function: sl_host_fn,
    user: sl_user,
) -> sl_status {
    let callback = || Callback::new(function, user);
    each_vm!(machine, |view| {
        Daedalus => Ok(view.store_mut()?.bind_default(untyped::<V, _>(callback()?))),
        Gsc => Ok(view.store_mut()?.bind_default(crate::gsc::untyped(callback()?))),
        I76 => Ok(view.store_mut()?.bind_default(untyped::<V, i32>(callback()?))),
        Pathologic => Ok(view.store_mut()?.bind_default(untyped::<V, pathologic::Progress>(callback()?))),
        Pxd => Ok(view.store_mut()?.bind_default(Typed::<V>::new(signature, callback()?)?)),
    })
}

/// Runs a host function in place of a script's from its next call on, even where that has been inlined.
#[unsafe(no_mangle)]
pub extern "C" fn sl_override(
    machine: Option<&sl_machine>,
    name: sl_string,
    signature: sl_string,
    function: sl_host_fn,
    user: sl_user,
) -> sl_status {
    if machine.is_none_or(|machine| ![Gsc::ID, Pathologic::ID].contains(&machine.vm)) {
        return sl_bind(machine, name, signature, function, user, None);
    }
    let callback = || Callback::new(function, user);
    each_vm!(machine, |view| {
        Gsc => {
            let old = found(view.store().program().function(name.bytes()?), "such function")?;
            Ok(match signature.optional() {
                Some(_) => view.store_mut()?.replace(old, Typed::<V>::new(signature, callback()?)?),
                None => view.store_mut()?.replace(old, crate::gsc::untyped(callback()?)),
            }?)
        },
        Pathologic => {
            let exists = view.store_mut()?.replace(name.bytes()?, Typed::<V>::new(signature, callback()?)?);
            found(exists.then_some(()), "such function")
        },
    })
}

/// Undoes `sl_override`. For Interstate '76 and PxdScript it undoes `sl_bind` too.
#[unsafe(no_mangle)]
pub extern "C" fn sl_remove_override(machine: Option<&sl_machine>, name: sl_string) -> sl_status {
    each_vm!(machine, |view| {
        Daedalus => Ok(view.store_mut()?.remove_override(name.bytes()?)?),
        Gsc => {
            let function = found(view.store().program().function(name.bytes()?), "such function")?;
            Ok(view.store_mut()?.remove_override(function)?)
        },
        Pathologic => found(view.store_mut()?.remove_override(name.bytes()?).then_some(()), "such function"),
        I76 | Pxd => Ok(view.store_mut()?.remove_override(name.bytes()?)?),
    })
}

/// What the code of GSC, Interstate '76 or Pathologic calls and nobody supplies. A method starts with `.`,
/// and `/` is followed by the number of arguments.
#[unsafe(no_mangle)]
pub extern "C" fn sl_unbound(
    machine: Option<&sl_machine>,
    names: Option<&mut sl_texts>,
) -> sl_status {
    each_vm!(machine, |view| {
        Gsc => give(names, |keep| keep.texts(view.store().unbound().map(ToString::to_string))),
        I76 => give(names, |keep| keep.texts(view.store().unbound())),
        Pathologic => give(names, |keep| keep.texts(view.store().unbound().map(ToString::to_string))),
    })
}
