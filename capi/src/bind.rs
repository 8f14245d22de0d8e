//! Binds C's host functions.

use std::ffi::c_void;

use scriptlift::{HostError, HostFunction, pathologic};
use smallvec::SmallVec;

use crate::borrowed::{Keep, give, put, sl_list, sl_string, sl_texts};
use crate::call::{Describe, sl_call};
use crate::callback::{Callback, sl_user};
use crate::handle::{Gsc, Pathologic, View, Vm, each_vm, sl_machine};
use crate::signature::{Letters, Signature, Type, Written};
use crate::status::{Failure, Outcome, SL_ERROR_ARGUMENT, found, guard, sl_status, unknown};
use crate::untagged::{UntaggedFunction, sl_untagged, sl_untagged_fn};
use crate::value::{FromC, sl_answer, sl_type, sl_value, sl_values};
use crate::{daedalus, gsc, variadic};

/// A host function.
pub type sl_host_fn = Option<
    extern "C" fn(
        user: *mut c_void,
        machine: *mut sl_machine,
        arguments: sl_values,
        answer: &mut sl_answer,
    ) -> sl_status,
>;

/// A default function that is given all that is known of its call.
pub type sl_call_fn = Option<
    extern "C" fn(
        user: *mut c_void,
        machine: *mut sl_machine,
        call: &sl_call,
        answer: &mut sl_answer,
    ) -> sl_status,
>;

/// What `sl_bind_untagged` binds.
pub type sl_binding = u32;
/// A function, as `sl_bind` does.
pub const SL_BIND_FUNCTION: sl_binding = 1;
/// A method, as `sl_bind_method` does.
pub const SL_BIND_METHOD: sl_binding = 2;
/// An override, as `sl_override` does.
pub const SL_BIND_OVERRIDE: sl_binding = 3;

pub(crate) type Function =
    extern "C" fn(*mut c_void, *mut sl_machine, sl_values, &mut sl_answer) -> sl_status;
pub(crate) type CallFunction =
    extern "C" fn(*mut c_void, *mut sl_machine, &sl_call, &mut sl_answer) -> sl_status;

/// A host function with a signature, which gets `sl_value`s.
struct Typed<V: Letters> {
    signature: Signature<V>,
    callback: Callback<Function>,
}

impl<V: Letters> Typed<V> {
    fn new(signature: sl_string, callback: Callback<Function>) -> Outcome<Self> {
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
        let (mut keep, mut answer) = (Keep::default(), sl_answer::default());
        let mut arguments = SmallVec::<[sl_value; 12]>::new();
        for (index, parameter) in self.signature.parameters.iter().enumerate() {
            arguments.push((parameter.tagged)(call, index, &mut keep));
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
    fn new(signature: sl_string, callback: Callback<UntaggedFunction>) -> Outcome<Self> {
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
        let (mut keep, mut result) = (Keep::default(), sl_untagged::ZERO);
        let mut arguments = SmallVec::<[sl_untagged; 16]>::new();
        for (index, parameter) in self.signature.parameters.iter().enumerate() {
            arguments.push((parameter.untagged)(call, index, &mut keep));
        }
        self.callback.call(|function, user| {
            View::<V>::Call(call)
                .lend(|machine| function(user, machine, arguments.as_ptr(), &mut result))
        })?;
        // SAFETY: all of the result has been written.
        (self.signature.result.write)(&unsafe { result.tagged(self.result_type) }, call)
    }
}

/// A default function that is given its `sl_call`.
fn described<V: Describe, R: FromC>(
    callback: Callback<CallFunction>,
) -> impl Fn(&mut V::Call) -> Result<R, HostError> + Send + Sync + 'static {
    move |call| {
        let mut keep = Keep::default();
        let description =
            sl_call { arguments: V::arguments(call, &mut keep), ..V::describe(call, &mut keep) };
        callback.ask(|function, user, answer| {
            View::<V>::Call(call).lend(|machine| function(user, machine, &description, answer))
        })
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
/// Daedalus and GSC it may be null, which takes whatever arguments there are. A Daedalus result `O` is an object
/// that is handed over: the host holds it once less afterwards.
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
            let (store, name) = (view.store_mut()?, name.bytes()?);
            match signature.optional() {
                Some(_) => store.bind(name, Typed::<V>::new(signature, callback()?)?),
                None => store.bind_unchecked(Some(store.symbol(name)?), variadic::untyped::<V>(callback()?)),
            }?;
            put(is_used, true)
        },
        Gsc => put(is_used, match signature.optional() {
            Some(_) => view.store_mut()?.bind(name.bytes()?, Typed::<V>::new(signature, callback()?)?),
            None => view.store_mut()?.bind(name.bytes()?, gsc::untyped(callback()?)),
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
        Daedalus => Ok(view.store_mut()?.bind_unchecked(None, variadic::untyped::<V>(callback()?))?),
        Gsc => Ok(view.store_mut()?.bind_default(gsc::untyped(callback()?))),
        I76 => Ok(view.store_mut()?.bind_default(untyped::<V, i32>(callback()?))),
        Pathologic => Ok(view.store_mut()?.bind_default(untyped::<V, pathologic::Progress>(callback()?))),
        Pxd => Ok(view.store_mut()?.bind_default(Typed::<V>::new(signature, callback()?)?)),
    })
}

/// Sets the function for all that is not bound, as `sl_bind_default` does. It is given what `sl_current_call`
/// would give, at less cost. For PxdScript it takes no arguments and has no result.
#[unsafe(no_mangle)]
pub extern "C" fn sl_bind_default_call(
    machine: Option<&sl_machine>,
    function: sl_call_fn,
    user: sl_user,
) -> sl_status {
    let callback = || Callback::new(function, user);
    each_vm!(machine, |view| {
        Daedalus => Ok(view.store_mut()?.bind_unchecked(None, variadic::described::<V>(callback()?))?),
        Gsc => Ok(view.store_mut()?.bind_default(gsc::described(callback()?))),
        I76 => Ok(view.store_mut()?.bind_default(described::<V, i32>(callback()?))),
        Pathologic => Ok(view.store_mut()?.bind_default(described::<V, pathologic::Progress>(callback()?))),
        Pxd => Ok(view.store_mut()?.bind_default(described::<V, ()>(callback()?))),
    })
}

/// Binds a function, a method or an override whose values cross without their types, which is the fastest way.
/// The signature is as for `sl_bind`, without `?` and `*`. A Pathologic native has no result, and gets text as
/// UTF-8. A Daedalus argument `F` that is no function is `SL_NONE`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_bind_untagged(
    machine: Option<&sl_machine>,
    binding: sl_binding,
    name: sl_string,
    signature: sl_string,
    function: sl_untagged_fn,
    user: sl_user,
    is_used: Option<&mut bool>,
) -> sl_status {
    if !matches!(binding, SL_BIND_FUNCTION | SL_BIND_METHOD | SL_BIND_OVERRIDE) {
        return guard(|| unknown("kind of binding", binding));
    }
    let callback = || Callback::new(function, user);
    if binding == SL_BIND_METHOD {
        return each_vm!(machine, |view| {
            Gsc | Pathologic => {
                let function = Untagged::<V>::new(signature, callback()?)?;
                put(is_used, view.store_mut()?.bind_method(name.bytes()?, function))
            },
        });
    }
    each_vm!(machine, |view| {
        Daedalus => {
            let function = Untagged::new(signature, callback()?)?;
            daedalus::bind_untagged(view.store_mut()?, name.bytes()?, function)?;
            put(is_used, true)
        },
        Gsc => {
            let (store, function) = (view.store_mut()?, Untagged::<V>::new(signature, callback()?)?);
            if binding == SL_BIND_FUNCTION {
                return put(is_used, store.bind(name.bytes()?, function));
            }
            store.replace(found(store.program().function(name.bytes()?), "such function")?, function)?;
            put(is_used, true)
        },
        Pathologic => {
            let (store, function) = (view.store_mut()?, Untagged::<V>::new(signature, callback()?)?);
            if binding == SL_BIND_FUNCTION {
                return put(is_used, store.bind(name.bytes()?, function));
            }
            found(store.replace(name.bytes()?, function).then_some(()), "such function")?;
            put(is_used, true)
        },
        I76 | Pxd => {
            view.store_mut()?.bind(name.bytes()?, Untagged::<V>::new(signature, callback()?)?)?;
            put(is_used, true)
        },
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
                None => view.store_mut()?.replace(old, gsc::untyped(callback()?)),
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

/// What scripts call and nobody supplies, apart from a default. For GSC and Pathologic, a method starts with `.`,
/// and `/` is followed by the number of arguments. For Daedalus it is every external that is declared.
#[unsafe(no_mangle)]
pub extern "C" fn sl_unbound(
    machine: Option<&sl_machine>,
    names: Option<&mut sl_texts>,
) -> sl_status {
    each_vm!(machine, |view| {
        Gsc => give(names, |keep| keep.texts(view.store().unbound().map(ToString::to_string))),
        Daedalus => give(names, |keep| keep.texts(view.store().unbound().map(|external| external.name()))),
        I76 | Pxd => give(names, |keep| keep.texts(view.store().unbound())),
        Pathologic => give(names, |keep| keep.texts(view.store().unbound().map(ToString::to_string))),
    })
}
