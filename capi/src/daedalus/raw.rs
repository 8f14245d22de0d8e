//! *Raw access*: direct use of Daedalus's data stack, position and current object, which a host
//! needs to emulate the script libraries Ikarus and LeGo.
//!
//! A *naked* host function pops its own arguments and pushes its own result. A *trap* is a callback
//! that runs in place of the push of a symbol.

use std::ffi::c_void;

use scriptlift::HostError;
use scriptlift::daedalus::{
    Culprit, Fault, Object, Operand, RawCall, Symbol, Type, ValueRef, culprit,
};

use super::symbols::{SL_NONE, sl_symbols, type_of};
use super::{sl_variable, symbol};
use crate::borrowed::{Arena, give, put, sl_bytes};
use crate::callback::{Callback, sl_user};
use crate::handle::{Daedalus, Host, View, change, sl_machine};
use crate::machine::{SL_FAIL, recovery_of, sl_recovery};
use crate::report::sl_fault;
use crate::status::{Outcome, found, guard_without_floats, non_null, sl_status, unknown};
use crate::untagged::sl_untagged;
use crate::value::{
    FromC, SL_FLOAT, SL_INT, SL_OBJECT, SL_REFERENCE, SL_TEXT, SL_UNREADABLE, SL_VOID, ToC,
    sl_type, sl_value,
};

/// A callback for `sl_daedalus_bind_naked` or `sl_daedalus_set_trap`. `symbol` is the symbol that
/// was called or pushed.
///
/// The `sl_raw_` functions give raw access to the data stack, the position and the current object.
/// They work wherever the machine may be changed. Their effects last, except in a typed host
/// function: when that returns, the stack is repaired as after a script function, and the current
/// object is put back.
pub type sl_raw_fn =
    Option<extern "C" fn(user: *mut c_void, machine: *mut sl_machine, symbol: u32) -> sl_status>;

/// Wraps a C callback as a closure with direct access to the Daedalus data stack. The closure serves as a *naked* host
/// function, which pops its own arguments, or as a *trap*, which runs in place of the push of a symbol. Fails if
/// `function` is null.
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

/// An error policy that may use the `sl_raw_` functions. It stores its decision in `recovery`,
/// which starts as `SL_FAIL`.
pub type sl_raw_fault_fn = Option<
    extern "C" fn(
        user: *mut c_void,
        machine: *mut sl_machine,
        fault: &sl_fault,
        culprit: &sl_culprit,
        recovery: &mut sl_recovery,
    ) -> sl_status,
>;

/// A description of the data stack entry that has caused a fault.
#[repr(C)]
pub struct sl_culprit {
    /// The symbol that the entry refers to, or `SL_NONE` if it is a value or no entry is the cause.
    symbol: u32,
    element: u32,
    /// The entry's type, or `SL_VOID` if it has none.
    found: sl_type,
    /// The type that the instruction needs, if a wrong type caused the fault. Otherwise it is
    /// `SL_VOID`.
    wanted: sl_type,
}

impl sl_culprit {
    /// Describes for C the data stack entry that has caused `fault`. If no entry has, the symbol is `SL_NONE` and both
    /// types are `SL_VOID`.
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

/// Runs the body of an `sl_raw_` function, with direct access to a Daedalus machine's data stack, position and current
/// object.
#[inline(always)]
fn raw(
    machine: Option<&sl_machine>,
    work: impl FnOnce(&mut RawCall<Host>) -> Outcome,
) -> sl_status {
    guard_without_floats(|| {
        non_null(machine, "machine")?.change::<Daedalus>(|store| work(store.raw()))
    })
}

/// Converts an `sl_type` to a Daedalus type. Returns `None` unless it is an int, a float, a string or an object.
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

/// Writes the stack entry that is `depth` below the top to `entry`, without following a reference.
fn give_entry(call: &RawCall<Host>, depth: usize, entry: Option<&mut sl_value>) -> Outcome {
    found((depth < call.height()).then_some(()), "such entry")?;
    give(entry, |arena| match (call.peek(depth), call.peek_reference(depth)) {
        (Some(Operand::Unreadable), Some(variable)) => {
            sl_value { r#type: SL_UNREADABLE, ..Operand::Reference(variable).to_c(arena) }
        }
        (operand, _) => operand.to_c(arena),
    })
}

/// Sets the error policy as `sl_on_fault` does, but this policy may use the `sl_raw_` functions.
/// Under `SL_CONTINUE` nothing is pushed for an operator or a push that has faulted, and the script
/// continues at the position that `sl_raw_registers` reports.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_on_fault_naked(
    machine: Option<&sl_machine>,
    policy: sl_raw_fault_fn,
    user: sl_user,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        let policy = Callback::new(policy, user)?;
        store.on_fault_naked(move |call, fault| {
            let mut arena = Arena::default();
            let mut recovery = SL_FAIL;
            let described = sl_fault::of(fault, &mut arena);
            let culprit = sl_culprit::of(fault);
            policy.call_ignoring_errors(|function, user| {
                View::<Daedalus>::RawCall(call)
                    .lend(|machine| function(user, machine, &described, &culprit, &mut recovery))
            });
            recovery_of(recovery)
        });
        Ok(())
    })
}

/// Returns the address of the instruction that the innermost script is executing, in any callback.
/// Returns `SL_NONE` if no script is running, or if the machine cannot be read now. This function
/// sets no error.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_instruction_address(machine: Option<&sl_machine>) -> u32 {
    // SAFETY: looking at the frames calls nothing.
    let store = machine.and_then(|machine| unsafe { machine.peek::<Daedalus>() });
    store.and_then(|store| store.instruction_address()).unwrap_or(SL_NONE)
}

/// Binds an external or overrides a function, whose symbol is `routine`. The library pops no
/// argument and pushes no result: the callback does that with the `sl_raw_` functions.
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

/// Makes each `pushv` and `pushvi` of the given symbols call `trap` instead of pushing. If `trap`
/// is null, they push again.
///
/// Native code can call the trap of a constant int that stands alone as a statement, as Ikarus's
/// `end` does. A function that has any other trap is interpreted from now on.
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

/// Makes each later recursive call of a function save the function's locals, and restore them when
/// it ends. A call is recursive if the function is already active.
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

/// Gets the position and the current object. `position` is the address at which the script will
/// continue, and is `SL_NONE` except in a callback that can move it. `current` is the object whose
/// members are pushed.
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

/// Makes the script continue at the instruction at `address`, in the same frame.
#[unsafe(no_mangle)]
pub extern "C" fn sl_raw_set_position(machine: Option<&sl_machine>, address: u32) -> sl_status {
    raw(machine, |call| Ok(call.set_position(address)?))
}

/// Sets the current object, whose members are pushed. 0 is null.
#[unsafe(no_mangle)]
pub extern "C" fn sl_raw_set_current(machine: Option<&sl_machine>, object: u64) -> sl_status {
    raw(machine, |call| Ok(call.set_current(super::object(object))?))
}

/// Gets the number of entries on the data stack.
#[unsafe(no_mangle)]
pub extern "C" fn sl_raw_height(
    machine: Option<&sl_machine>,
    height: Option<&mut usize>,
) -> sl_status {
    raw(machine, |call| put(height, call.height()))
}

/// Gets the number of active calls that belong to the host's innermost call into scripts. Those are
/// the calls that a fault ends under `SL_FAIL`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_raw_depth(
    machine: Option<&sl_machine>,
    depth: Option<&mut usize>,
) -> sl_status {
    raw(machine, |call| put(depth, call.depth()))
}

/// Gets the stack entry that is `depth` below the top, where 0 is the top. The entry is not popped,
/// and a reference is not followed.
#[unsafe(no_mangle)]
pub extern "C" fn sl_raw_peek(
    machine: Option<&sl_machine>,
    depth: usize,
    entry: Option<&mut sl_value>,
) -> sl_status {
    raw(machine, |call| give_entry(call, depth, entry))
}

/// Pops a stack entry, and reads it as a script would, as the type `wanted`: `SL_INT`, `SL_FLOAT`,
/// `SL_TEXT` or `SL_OBJECT`. If `wanted` is `SL_VOID`, a reference is not followed, so the value
/// may be an `SL_REFERENCE`.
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
        give(value, |arena| popped.to_c(arena))
    })
}

/// Pops the top stack entry and reads it as `sl_raw_pop` does, if that would not fail, be logged or
/// call the host. Otherwise it leaves the stack unchanged, and returns false. It sets no error, and
/// is faster than `sl_raw_pop`. Text is valid until the machine is next used.
///
/// If `value` is null, nothing is popped.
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

/// Pops the top stack entry if it is a reference, readable or not, and gets the variable that it
/// refers to. Otherwise it leaves the stack unchanged, and returns false. It sets no error, and is
/// faster than `sl_raw_pop`.
///
/// If `variable` is null, nothing is popped.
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

/// Pops a stack entry without reading it, and gets its type and whether it was a reference. The
/// type is `SL_VOID` for a reference to a symbol that holds no value.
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

/// Pushes a value or an `SL_REFERENCE` on the data stack.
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

/// Runs the code of a function whose arguments are already on the data stack, and leaves its result
/// there.
#[unsafe(no_mangle)]
pub extern "C" fn sl_raw_call(machine: Option<&sl_machine>, function: u32) -> sl_status {
    raw(machine, |call| Ok(call.call_stacked(symbol(call.program(), function)?)?))
}
