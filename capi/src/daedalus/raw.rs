//! The access to Daedalus's data stack and position that emulating Ikarus and LeGo takes.

use std::ffi::c_void;

use scriptlift::HostError;
use scriptlift::daedalus::{
    Culprit, Fault, Object, Operand, RawCall, Symbol, Type, ValueRef, culprit,
};

use super::symbols::{SL_NONE, sl_symbols, type_of};
use super::{sl_variable, symbol};
use crate::borrowed::{Keep, give, put, sl_bytes};
use crate::callback::{Callback, sl_user};
use crate::handle::{Daedalus, Host, View, change, sl_machine};
use crate::machine::{SL_FAIL, recovery_of, sl_recovery};
use crate::report::sl_fault;
use crate::status::{Outcome, found, given, guard_without_floats, sl_status, unknown};
use crate::untagged::sl_untagged;
use crate::value::{
    FromC, SL_FLOAT, SL_INT, SL_OBJECT, SL_REFERENCE, SL_TEXT, SL_UNREADABLE, SL_VOID, ToC,
    sl_type, sl_value,
};

/// A naked override or a trap, which is told its symbol.
///
/// The `sl_raw_` functions give raw access wherever the machine may be changed. Their effects last, except in a
/// typed host function: when that returns, the stack is repaired as after a script function, and the current
/// object is put back.
pub type sl_raw_fn =
    Option<extern "C" fn(user: *mut c_void, machine: *mut sl_machine, symbol: u32) -> sl_status>;

fn raw_function(
    function: sl_raw_fn,
    user: sl_user,
) -> Outcome<impl Fn(&mut RawCall<Host>, Symbol) -> Result<(), HostError>> {
    let callback = Callback::new(function, user)?;
    Ok(move |call: &mut RawCall<Host>, symbol: Symbol| {
        callback.call_without_floats(|function, user| {
            View::<Daedalus>::RawCall(call).lend(|machine| function(user, machine, symbol.index()))
        })
    })
}

/// An error policy with raw access. `recovery` starts as `SL_FAIL`.
pub type sl_raw_fault_fn = Option<
    extern "C" fn(
        user: *mut c_void,
        machine: *mut sl_machine,
        fault: &sl_fault,
        culprit: &sl_culprit,
        recovery: &mut sl_recovery,
    ) -> sl_status,
>;

/// What is known of the entry of the data stack that has caused a fault.
#[repr(C)]
pub struct sl_culprit {
    /// The symbol that the entry refers to, or `SL_NONE` if it is a value or no entry is the cause.
    symbol: u32,
    element: u32,
    /// The entry's type, or `SL_VOID` if it has none.
    found: sl_type,
    /// The type that the instruction needs if that is why it has faulted, and otherwise `SL_VOID`.
    wanted: sl_type,
}

impl sl_culprit {
    fn of(fault: &Fault) -> Self {
        let Culprit { reference, found, wanted, .. } = culprit(fault).unwrap_or_default();
        Self {
            symbol: reference.map_or(SL_NONE, |(symbol, _)| symbol.index()),
            element: reference.map_or(0, |(_, element)| element as u32),
            found: found.map_or(SL_VOID, type_of),
            wanted: wanted.map_or(SL_VOID, type_of),
        }
    }
}

#[inline(always)]
fn raw(
    machine: Option<&sl_machine>,
    work: impl FnOnce(&mut RawCall<Host>) -> Outcome,
) -> sl_status {
    guard_without_floats(|| {
        given(machine, "machine")?.change::<Daedalus>(|store| work(store.raw()))
    })
}

#[inline]
fn script_type(ty: sl_type) -> Option<Type> {
    match ty {
        SL_INT => Some(Type::Int),
        SL_FLOAT => Some(Type::Float),
        SL_TEXT => Some(Type::Text),
        SL_OBJECT => Some(Type::Object),
        _ => None,
    }
}

/// Gives an entry that has not been read.
fn give_entry(call: &RawCall<Host>, depth: usize, entry: Option<&mut sl_value>) -> Outcome {
    found((depth < call.height()).then_some(()), "such entry")?;
    give(entry, |keep| match (call.peek(depth), call.peek_reference(depth)) {
        (Some(Operand::Unreadable), Some(variable)) => {
            sl_value { r#type: SL_UNREADABLE, ..Operand::Reference(variable).to_c(keep) }
        }
        (operand, _) => operand.to_c(keep),
    })
}

/// Sets the error policy as `sl_on_fault` does, but with raw access. Under `SL_CONTINUE` nothing is pushed for an
/// operator or a push that has faulted, and the script goes on at the position that `sl_raw_registers` gives.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_on_fault_naked(
    machine: Option<&sl_machine>,
    policy: sl_raw_fault_fn,
    user: sl_user,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        let policy = Callback::new(policy, user)?;
        store.on_fault_naked(move |call, fault| {
            let (mut keep, mut recovery) = (Keep::default(), SL_FAIL);
            let (described, culprit) = (sl_fault::of(fault, &mut keep), sl_culprit::of(fault));
            policy.tell(|function, user| {
                View::<Daedalus>::RawCall(call)
                    .lend(|machine| function(user, machine, &described, &culprit, &mut recovery))
            });
            recovery_of(recovery)
        });
        Ok(())
    })
}

/// In any callback, the address of the instruction that the innermost script is carrying out. It is `SL_NONE` if no
/// script is running, or the machine cannot be read now. It sets no error.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_instruction_address(machine: Option<&sl_machine>) -> u32 {
    // SAFETY: looking at the frames calls nothing.
    let store = machine.and_then(|machine| unsafe { machine.peek::<Daedalus>() });
    store.and_then(|store| store.instruction_address()).unwrap_or(SL_NONE)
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

/// Undoes `sl_daedalus_save_locals`, also for the calls that are in progress.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_stop_saving_locals(
    machine: Option<&sl_machine>,
    function: u32,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        Ok(store.stop_saving_locals(symbol(store.program(), function)?)?)
    })
}

/// The address at which the script will go on, which is `SL_NONE` except in a callback that can move it; and the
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

/// The number of entries on the stack.
#[unsafe(no_mangle)]
pub extern "C" fn sl_raw_height(
    machine: Option<&sl_machine>,
    height: Option<&mut usize>,
) -> sl_status {
    raw(machine, |call| put(height, call.height()))
}

/// How many of the active calls belong to the host's innermost call into scripts. A fault that fails ends those.
#[unsafe(no_mangle)]
pub extern "C" fn sl_raw_depth(
    machine: Option<&sl_machine>,
    depth: Option<&mut usize>,
) -> sl_status {
    raw(machine, |call| put(depth, call.depth()))
}

/// The entry so far below the top, from 0. It is neither read nor popped.
#[unsafe(no_mangle)]
pub extern "C" fn sl_raw_peek(
    machine: Option<&sl_machine>,
    depth: usize,
    entry: Option<&mut sl_value>,
) -> sl_status {
    raw(machine, |call| give_entry(call, depth, entry))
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
        if wanted == SL_VOID {
            give_entry(call, 0, value)?;
            call.discard();
            return Ok(());
        }
        let Some(ty) = script_type(wanted) else { return unknown("type of Daedalus's", wanted) };
        let popped = call.pop(ty)?;
        give(value, |keep| popped.to_c(keep))
    })
}

/// Pops the top entry and reads it as `sl_raw_pop` does, if that neither fails, is logged, nor calls the host.
/// Otherwise it leaves the stack as it is, and gives false. It sets no error, and is faster. Text is valid until
/// the machine is next used.
#[unsafe(no_mangle)]
pub extern "C" fn sl_raw_try_pop(
    machine: Option<&sl_machine>,
    wanted: sl_type,
    value: Option<&mut sl_untagged>,
) -> bool {
    // SAFETY: such a pop calls nothing.
    let store = machine.and_then(|machine| unsafe { machine.peek_mut::<Daedalus>() });
    let (Some(store), Some(ty), Some(value)) = (store, script_type(wanted), value) else {
        return false;
    };
    match store.raw().try_pop(ty) {
        Some(ValueRef::Int(integer)) => value.integer = integer,
        Some(ValueRef::Float(real)) => value.real = real,
        Some(ValueRef::Text(text)) => value.text = sl_bytes::terminated(text),
        Some(ValueRef::Object(object)) => value.handle = object.map_or(0, Object::to_bits),
        _ => return false,
    }
    true
}

/// Pops the top entry if it is a reference, readable or not, and gives what it refers to. Otherwise it leaves the
/// stack as it is, and gives false. It sets no error, and is faster than `sl_raw_pop`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_raw_try_pop_reference(
    machine: Option<&sl_machine>,
    variable: Option<&mut sl_variable>,
) -> bool {
    // SAFETY: such a pop calls nothing.
    let store = machine.and_then(|machine| unsafe { machine.peek_mut::<Daedalus>() });
    let (Some(store), Some(variable)) = (store, variable) else { return false };
    let Some(referent) = store.raw().peek_reference(0) else { return false };
    store.raw().discard();
    *variable = sl_variable::of(referent);
    true
}

/// Pops an entry without reading it, and says whether it was a reference, and what its type was. That is `SL_VOID`
/// for a reference to a symbol that holds no value.
#[unsafe(no_mangle)]
pub extern "C" fn sl_raw_discard(
    machine: Option<&sl_machine>,
    is_reference: Option<&mut bool>,
    its_type: Option<&mut sl_type>,
) -> sl_status {
    raw(machine, |call| {
        let kind = found(call.discard(), "such entry")?;
        put(is_reference, kind.is_reference).and(put(its_type, kind.ty.map_or(SL_VOID, type_of)))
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
            _ => call.push_ref(ValueRef::from_c(&value)?),
        }?)
    })
}

/// Runs a body whose arguments are on the stack, and leaves its result there.
#[unsafe(no_mangle)]
pub extern "C" fn sl_raw_call(machine: Option<&sl_machine>, function: u32) -> sl_status {
    raw(machine, |call| Ok(call.call_stacked(symbol(call.program(), function)?)?))
}
