//! Calls from C into Daedalus functions.

use scriptlift::daedalus::{FromValue, Type, ValueRef};

use super::symbols::type_of;
use super::{object, symbol};
use crate::borrowed::{give, put, sl_list};
use crate::handle::{Daedalus, change, sl_machine};
use crate::status::{Outcome, guard_without_floats, non_null, sl_status};
use crate::untagged::sl_untagged;
use crate::value::{
    FromC, SL_BOOL, SL_FLOAT, SL_FUNCTION, SL_INT, SL_OBJECT, SL_TEXT, SL_VOID, ToC, sl_type,
    sl_value, sl_values,
};

/// Runs a script function to its end, even if it is overridden. `function` is the index of its
/// symbol. If `result` is null, no result is read.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_call(
    machine: Option<&sl_machine>,
    function: u32,
    arguments: sl_values,
    result: Option<&mut sl_value>,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        let function = symbol(store.program(), function)?;
        let arguments = ValueRef::all_from_c(arguments)?;
        let value =
            store.call_and_read(function, arguments.iter().copied(), result.is_some(), |_| true)?;
        give(result, |arena| value.to_c(arena))
    })
}

/// Runs a function that has no parameters, and reads no result. This is a faster form of
/// `sl_daedalus_call`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_call_void(machine: Option<&sl_machine>, function: u32) -> sl_status {
    call_without_arguments(machine, function, |()| Ok(()))
}

/// Runs a function that has no parameters and returns an int. This is a faster form of
/// `sl_daedalus_call`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_call_int(
    machine: Option<&sl_machine>,
    function: u32,
    result: Option<&mut i32>,
) -> sl_status {
    call_without_arguments(machine, function, |int: i32| put(result, int))
}

/// Runs the script function whose symbol has the index `function`, without arguments, and passes its result to
/// `deliver`. Returns the status for C.
#[inline(always)]
fn call_without_arguments<R: FromValue>(
    machine: Option<&sl_machine>,
    function: u32,
    deliver: impl FnOnce(R) -> Outcome,
) -> sl_status {
    guard_without_floats(|| {
        non_null(machine, "machine")?.change::<Daedalus>(|store| {
            deliver(store.call_ref(symbol(store.program(), function)?, std::iter::empty())?)
        })
    })
}

/// The types of a call's arguments and of its result.
#[repr(C)]
pub struct sl_call_types {
    arguments: sl_list<sl_type>,
    /// The type of result that the function must have, or `SL_VOID` if no result is to be read.
    result: sl_type,
}

/// Runs a script function as `sl_daedalus_call` does, with untagged values. `types` has the number
/// and the types of the arguments, and the type of the result.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_call_untagged(
    machine: Option<&sl_machine>,
    function: u32,
    types: Option<&sl_call_types>,
    arguments: *const sl_untagged,
    result: Option<&mut sl_untagged>,
) -> sl_status {
    guard_without_floats(|| {
        non_null(machine, "machine")?.change::<Daedalus>(|store| {
            let types = non_null(types, "list of types")?;
            let function = symbol(store.program(), function)?;
            let wanted = types.result;
            let accepts =
                |ty: Option<Type>| wanted == SL_VOID || ty.is_some_and(|ty| fits(ty, wanted));
            let argument_types = types.arguments.get()?;
            let arguments = sl_list::from_raw_parts(arguments, argument_types.len()).get()?;
            let arguments =
                argument_types.iter().zip(arguments).map(|(&ty, argument)| borrow(ty, argument));
            let value = store.call_and_read(function, arguments, wanted != SL_VOID, accepts)?;
            if wanted == SL_VOID {
                return Ok(());
            }
            give(result, |arena| sl_untagged::of(&value.to_c(arena)))
        })
    })
}

/// Returns whether a result of the type `ty` can be read as `wanted`.
#[inline]
fn fits(ty: Type, wanted: sl_type) -> bool {
    type_of(ty) == wanted || (ty == Type::Int && wanted == SL_BOOL)
}

/// Converts an untagged argument of the type `ty`, without copying its text. If Daedalus has no
/// such value, returns `Void`, which matches no parameter.
#[inline]
fn borrow<'a>(ty: sl_type, argument: &sl_untagged) -> ValueRef<'a> {
    // SAFETY: the header asks for an argument of that type.
    unsafe {
        match ty {
            SL_INT | SL_BOOL => ValueRef::Int(argument.integer),
            SL_FUNCTION => ValueRef::Int(argument.handle as i32),
            SL_FLOAT => ValueRef::Float(argument.real),
            SL_TEXT => argument.text.get().map_or(ValueRef::Void, ValueRef::Text),
            SL_OBJECT => ValueRef::Object(object(argument.handle)),
            _ => ValueRef::Void,
        }
    }
}
