//! The access to Daedalus's data stack and position that emulating Ikarus and LeGo takes.

use std::ffi::c_void;

use scriptlift::HostError;
use scriptlift::daedalus::{Object, RawCall, Symbol, Type, Value};

use super::symbols::{SL_NONE, sl_symbols};
use super::{sl_variable, symbol};
use crate::borrowed::{give, put};
use crate::callback::{Callback, sl_user};
use crate::handle::{Daedalus, Host, View, busy, change, sl_machine, with};
use crate::status::{Outcome, found, sl_status, unknown};
use crate::value::{
    FromC, SL_FLOAT, SL_INT, SL_OBJECT, SL_REFERENCE, SL_TEXT, SL_VOID, ToC, sl_type, sl_value,
};

/// A naked override or a trap, which is told its symbol. It and a member's setter have raw access: they may
/// call the `sl_raw_` functions, whose effects last.
pub type sl_raw_fn =
    Option<extern "C" fn(user: *mut c_void, machine: *mut sl_machine, symbol: u32) -> sl_status>;

fn raw_function(
    function: sl_raw_fn,
    user: sl_user,
) -> Outcome<impl Fn(&mut RawCall<Host>, Symbol) -> Result<(), HostError>> {
    let callback = Callback::new(function, user)?;
    Ok(move |call: &mut RawCall<Host>, symbol: Symbol| {
        callback.call(|function, user| {
            View::<Daedalus>::RawCall(call).lend(|machine| function(user, machine, symbol.index()))
        })
    })
}

fn raw(
    machine: Option<&sl_machine>,
    work: impl FnOnce(&mut RawCall<Host>) -> Outcome,
) -> sl_status {
    with::<Daedalus>(machine, |view| {
        if let View::RawCall(call) = view {
            work(call)
        } else {
            busy("this callback has no raw access")
        }
    })
}

/// Binds an external or overrides a function, but pops no argument and pushes no result.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_bind_naked(
    machine: Option<&sl_machine>,
    routine: u32,
    function: sl_raw_fn,
    user: sl_user,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        Ok(store.bind_naked(symbol(store.program(), routine)?, raw_function(function, user)?)?)
    })
}

/// Makes each `pushv` and `pushvi` of some symbols call `trap` instead of pushing, or push again if that is
/// null. Native code calls out for a constant int that stands alone as a statement, as Ikarus's `end` does. A
/// function that has any other trap is interpreted from now on.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_set_trap(
    machine: Option<&sl_machine>,
    symbols: sl_symbols,
    trap: sl_raw_fn,
    user: sl_user,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        let symbols = symbols
            .get()?
            .iter()
            .map(|&index| symbol(store.program(), index))
            .collect::<Outcome<Vec<_>>>()?;
        Ok(match raw_function(trap, user) {
            Ok(trap) => store.set_trap(symbols, trap),
            Err(_) => store.remove_trap(symbols),
        }?)
    })
}

/// Makes each later call of a function that is active already save its locals, and put them back when it ends.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_save_locals(
    machine: Option<&sl_machine>,
    function: u32,
) -> sl_status {
    change::<Daedalus>(machine, |store| Ok(store.save_locals(symbol(store.program(), function)?)?))
}

/// The address at which the script will go on, which is `SL_NONE` if the host has caused this callback; and the
/// object whose members are pushed.
#[unsafe(no_mangle)]
pub extern "C" fn sl_raw_registers(
    machine: Option<&sl_machine>,
    position: Option<&mut u32>,
    current: Option<&mut u64>,
) -> sl_status {
    raw(machine, |call| {
        put(position, call.position().unwrap_or(SL_NONE))
            .and(put(current, call.current().map_or(0, Object::to_bits)))
    })
}

/// Makes the script go on at another instruction, in the same frame.
#[unsafe(no_mangle)]
pub extern "C" fn sl_raw_set_position(machine: Option<&sl_machine>, address: u32) -> sl_status {
    raw(machine, |call| Ok(call.set_position(address)?))
}

/// Makes an object current, or null (0).
#[unsafe(no_mangle)]
pub extern "C" fn sl_raw_set_current(machine: Option<&sl_machine>, object: u64) -> sl_status {
    raw(machine, |call| Ok(call.set_current((object != 0).then(|| Object::from_bits(object)))?))
}

/// The entry so far below the top, from 0. It is neither read nor popped.
#[unsafe(no_mangle)]
pub extern "C" fn sl_raw_peek(
    machine: Option<&sl_machine>,
    depth: usize,
    entry: Option<&mut sl_value>,
) -> sl_status {
    raw(machine, |call| {
        found(call.peek(depth), "such entry")
            .and_then(|operand| give(entry, |keep| operand.to_c(keep)))
    })
}

/// Pops an entry, and reads it as a script would as `SL_INT`, `SL_FLOAT`, `SL_TEXT` or `SL_OBJECT`. As
/// `SL_VOID` it is not read, and may be an `SL_REFERENCE`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_raw_pop(
    machine: Option<&sl_machine>,
    wanted: sl_type,
    value: Option<&mut sl_value>,
) -> sl_status {
    raw(machine, |call| {
        let ty = match wanted {
            SL_VOID => {
                return found(call.pop_operand(), "entry")
                    .and_then(|operand| give(value, |keep| operand.to_c(keep)));
            }
            SL_INT => Type::Int,
            SL_FLOAT => Type::Float,
            SL_TEXT => Type::Text,
            SL_OBJECT => Type::Object,
            _ => return unknown("type of Daedalus's", wanted),
        };
        let popped = call.pop(ty)?;
        give(value, |keep| popped.to_c(keep))
    })
}

/// Pushes a value or an `SL_REFERENCE`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_raw_push(machine: Option<&sl_machine>, value: sl_value) -> sl_status {
    raw(machine, |call| {
        let variable = sl_variable {
            symbol: value.integer as u32,
            element: value.element,
            object: value.handle,
        };
        Ok(match value.r#type {
            SL_REFERENCE => call.push_reference(variable.resolve(call.program())?),
            _ => call.push(Value::from_c(&value)?),
        }?)
    })
}

/// Runs a body whose arguments are on the stack, and leaves its result there.
#[unsafe(no_mangle)]
pub extern "C" fn sl_raw_call(machine: Option<&sl_machine>, function: u32) -> sl_status {
    raw(machine, |call| Ok(call.call_stacked(symbol(call.program(), function)?)?))
}
