//! Binds host functions that are written in C.
//!
//! A *default function* handles every name that is not bound. An *override* replaces a script
//! function.

use std::ffi::c_void;

use scriptlift::{HostError, pathologic};

use crate::borrowed::{Arena, give, put, sl_string, sl_texts};
use crate::call::{Describe, sl_call};
use crate::callback::{Callback, sl_user};
use crate::handle::{Gsc, Pathologic, View, Vm, each_vm, sl_machine};
use crate::host_function::{CallFunction, Function, Typed, Untagged};
use crate::status::{found, guard, sl_status, unknown};
use crate::untagged::sl_untagged_fn;
use crate::value::{FromC, sl_answer, sl_values};
use crate::{daedalus, gsc, variadic};

/// A host function, which scripts call. It sets any result with `sl_answer_set`.
pub type sl_host_fn = Option<
    extern "C" fn(
        user: *mut c_void,
        machine: *mut sl_machine,
        arguments: sl_values,
        answer: &mut sl_answer,
    ) -> sl_status,
>;

/// A default function for `sl_bind_default_call`, which receives a full description of its call.
pub type sl_call_fn = Option<
    extern "C" fn(
        user: *mut c_void,
        machine: *mut sl_machine,
        call: &sl_call,
        answer: &mut sl_answer,
    ) -> sl_status,
>;

/// The kind of binding that `sl_bind_untagged` makes.
pub type sl_binding = u32;
/// Binds a function, as `sl_bind` does.
pub const SL_BIND_FUNCTION: sl_binding = 1;
/// Binds a method, as `sl_bind_method` does.
pub const SL_BIND_METHOD: sl_binding = 2;
/// Overrides a script function, as `sl_override` does.
pub const SL_BIND_OVERRIDE: sl_binding = 3;

/// Wraps a C callback that takes an `sl_call` as a default function, which handles every name that is not bound.
fn described<V: Describe, R: FromC>(
    callback: Callback<CallFunction>,
) -> impl Fn(&mut V::Call) -> Result<R, HostError> + Send + Sync + 'static {
    move |call| {
        let mut arena = Arena::default();
        let description =
            sl_call { arguments: V::arguments(call, &mut arena), ..V::describe(call, &mut arena) };
        callback.ask(|function, user, answer| {
            View::<V>::Call(call).lend(|machine| function(user, machine, &description, answer))
        })
    }
}

/// Wraps a C callback as a host function without a signature, which gets whatever arguments the
/// script passes.
fn untyped<V: Describe, R: FromC>(
    callback: Callback<Function>,
) -> impl Fn(&mut V::Call) -> Result<R, HostError> + Send + Sync + 'static {
    move |call| {
        let mut arena = Arena::default();
        let arguments = V::arguments(call, &mut arena);
        callback.ask(|function, user, answer| {
            View::<V>::Call(call).lend(|machine| function(user, machine, arguments, answer))
        })
    }
}

/// Binds a host function to a name, at any time. The name is that of a Daedalus external, a GSC
/// builtin, an Interstate '76 action, a Pathologic native, or a function that PxdScript calls.
///
/// The signature has a letter for each parameter. If there is a result, `:` and its letter follow,
/// as in `"si:b"`. The letters are `b` (bool), `i` (int), `f` (float), `s` (string), `v` (vector),
/// `o` (object), `a` (array), `F` (function) and `*` (any value).
///
/// A `?` before a letter lets a GSC argument be left out, or a Pathologic object be null. Such an
/// argument arrives as `SL_VOID`. In Daedalus, the result `O` is an object that the host hands
/// over: the host holds it once less afterwards. For Daedalus and GSC the signature may be null,
/// and the function then gets whatever arguments the script passes.
///
/// `is_used` is set to whether the scripts call the name. Only GSC and Pathologic accept a name
/// that the scripts do not know.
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
            let store = view.store_mut()?;
            let name = name.bytes()?;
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

/// Binds a host function to the name of a GSC or Pathologic method, as `sl_bind` does for a
/// function. The signature's first letter is for the receiver.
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

/// Sets the default function, which handles every name that is not bound. It gets whatever
/// arguments the script passes. Only PxdScript reads `signature`, because its files do not say how
/// many arguments a call has.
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

/// Sets the default function, as `sl_bind_default` does. This function receives the description
/// that `sl_current_call` would get, at less cost. For PxdScript it takes no arguments and has no
/// result.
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

/// Binds a function, a method or an override whose values are passed without their types, which is
/// the fastest way. The signature is as for `sl_bind`, without `?` and `*`. A Pathologic native has
/// no result, and gets text as UTF-8. A Daedalus argument `F` that is no function is `SL_NONE`.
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
            let store = view.store_mut()?;
            let function = Untagged::<V>::new(signature, callback()?)?;
            if binding == SL_BIND_FUNCTION {
                return put(is_used, store.bind(name.bytes()?, function));
            }
            store.replace(found(store.program().function(name.bytes()?), "such function")?, function)?;
            put(is_used, true)
        },
        Pathologic => {
            let store = view.store_mut()?;
            let function = Untagged::<V>::new(signature, callback()?)?;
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

/// Overrides a script function: a host function runs in its place from its next call on, even where
/// the script function has been inlined. The signature is as for `sl_bind`.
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

/// Gets the names that scripts call and that are not bound, whether or not there is a default
/// function. For GSC and Pathologic, a method's name starts with `.`, and a `/` is followed by the
/// number of arguments. For Daedalus, every declared external counts, even if no script calls it.
#[unsafe(no_mangle)]
pub extern "C" fn sl_unbound(
    machine: Option<&sl_machine>,
    names: Option<&mut sl_texts>,
) -> sl_status {
    each_vm!(machine, |view| {
        Gsc => give(names, |arena| arena.texts(view.store().unbound().map(ToString::to_string))),
        Daedalus => give(names, |arena| arena.texts(view.store().unbound().map(|external| external.name()))),
        I76 | Pxd => give(names, |arena| arena.texts(view.store().unbound())),
        Pathologic => give(names, |arena| arena.texts(view.store().unbound().map(ToString::to_string))),
    })
}
