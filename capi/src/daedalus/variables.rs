//! Reads and writes Daedalus's variables and members.

use scriptlift::Text;
use scriptlift::daedalus::{FromValue, Object, Program, Type, ValueRef, Variable};
use scriptlift_runtime::cold_path;

use super::{object, symbol};
use crate::borrowed::{give, put, sl_bytes};
use crate::handle::{Daedalus, change, read, sl_machine};
use crate::status::{Outcome, SL_OK, sl_status};
use crate::value::{FromC, ToC, sl_value};

/// The location of one value: an element of a variable, or of a member of an object.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct sl_variable {
    pub(super) symbol: u32,
    pub(super) element: u32,
    /// The object, if the symbol is a member. Otherwise it is 0.
    pub(super) object: u64,
}

impl sl_variable {
    /// Converts the location of a variable or a member to its form for C.
    #[inline]
    pub(super) fn of(variable: Variable) -> Self {
        Self {
            symbol: variable.symbol().index(),
            element: variable.element() as u32,
            object: variable.object().map_or(0, Object::to_bits),
        }
    }

    /// Converts this location to a [`Variable`] of `program`. Fails if no symbol has its index. The object and the
    /// element are not checked here.
    pub(super) fn resolve(self, program: &Program) -> Outcome<Variable> {
        let symbol = symbol(program, self.symbol)?;
        let first = if self.object == 0 {
            symbol.into()
        } else {
            Object::from_bits(self.object).member(symbol)
        };
        Ok(first.at(self.element as usize))
    }
}

/// Reads a variable or a member.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_get(
    machine: Option<&sl_machine>,
    variable: sl_variable,
    value: Option<&mut sl_value>,
) -> sl_status {
    read::<Daedalus>(machine, |store| {
        store.with_value(variable.resolve(store.program())?, |held| {
            give(value, |arena| held.to_c(arena))
        })?
    })
}

/// Writes a variable or a member. The host may write constants too.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_set(
    machine: Option<&sl_machine>,
    variable: sl_variable,
    value: sl_value,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        Ok(store.set_ref(variable.resolve(store.program())?, ValueRef::from_c(&value)?)?)
    })
}

/// Reads an int as `sl_daedalus_get` does, and is faster.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_get_int(
    machine: Option<&sl_machine>,
    variable: sl_variable,
    value: Option<&mut i32>,
) -> sl_status {
    get(machine, variable, value, |int: i32| int)
}

/// Writes an int as `sl_daedalus_set` does, and is faster.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_set_int(
    machine: Option<&sl_machine>,
    variable: sl_variable,
    value: i32,
) -> sl_status {
    set(machine, variable, value, ValueRef::Int)
}

/// Reads a float as `sl_daedalus_get` does, and is faster.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_get_float(
    machine: Option<&sl_machine>,
    variable: sl_variable,
    value: Option<&mut f32>,
) -> sl_status {
    get(machine, variable, value, |float: f32| float)
}

/// Writes a float as `sl_daedalus_set` does, and is faster.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_set_float(
    machine: Option<&sl_machine>,
    variable: sl_variable,
    value: f32,
) -> sl_status {
    set(machine, variable, value, ValueRef::Float)
}

/// Reads an object, or null (0), as `sl_daedalus_get` does, and is faster.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_get_object(
    machine: Option<&sl_machine>,
    variable: sl_variable,
    value: Option<&mut u64>,
) -> sl_status {
    get(machine, variable, value, |object: Option<Object>| object.map_or(0, Object::to_bits))
}

/// Writes an object, or null (0), as `sl_daedalus_set` does, and is faster.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_set_object(
    machine: Option<&sl_machine>,
    variable: sl_variable,
    value: u64,
) -> sl_status {
    set(machine, variable, value, |handle| ValueRef::Object(object(handle)))
}

/// Reads a string as `sl_daedalus_get` does, and is faster. The text is valid until the machine is next used, and
/// no longer than other text that a function gives.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_get_text(
    machine: Option<&sl_machine>,
    variable: sl_variable,
    value: Option<&mut sl_bytes>,
) -> sl_status {
    if variable.object == 0
        // SAFETY: reading a global calls nothing.
        && let Some(store) = machine.and_then(|machine| unsafe { machine.peek::<Daedalus>() })
        && let Some(ValueRef::Text(text)) =
            store.get_global(variable.symbol, variable.element as usize, Type::Text)
        && let Some(place) = value
    {
        *place = sl_bytes::terminated(text);
        return SL_OK;
    }
    read::<Daedalus>(machine, |store| {
        let text: Text = store.get(variable.resolve(store.program())?)?;
        give(value, |arena| arena.text(text))
    })
}

/// Reads a variable as a `T`, converts it, and writes it to `place`. A global takes a fast path,
/// which needs no guard against panics.
#[inline(always)]
fn get<T: FromValue, C>(
    machine: Option<&sl_machine>,
    variable: sl_variable,
    place: Option<&mut C>,
    convert: impl Fn(T) -> C,
) -> sl_status {
    /// Reads any variable or member on the slow path, which reports errors and catches panics.
    /// It has the C calling convention, so that the call to it compiles to a jump.
    #[inline(never)]
    extern "C" fn get_any<T: FromValue, C>(
        machine: Option<&sl_machine>,
        variable: sl_variable,
        place: Option<&mut C>,
        convert: impl Fn(T) -> C,
    ) -> sl_status {
        read::<Daedalus>(machine, |store| {
            put(place, convert(store.get(variable.resolve(store.program())?)?))
        })
    }

    if variable.object == 0
        && let Some(machine) = machine
        // SAFETY: reading a global calls nothing.
        && let Some(store) = unsafe { machine.peek::<Daedalus>() }
        && let Some(ty) = T::ONLY
        && let Some(value) = store.get_global(variable.symbol, variable.element as usize, ty)
        && let Some(place) = place
    {
        *place = convert(T::from_value(value));
        return SL_OK;
    }
    cold_path();
    get_any(machine, variable, place, convert)
}

/// Converts C's value and writes it to a variable. A global takes a fast path, which needs no guard
/// against panics.
#[inline(always)]
fn set<C: Copy>(
    machine: Option<&sl_machine>,
    variable: sl_variable,
    value: C,
    convert: impl Fn(C) -> ValueRef<'static>,
) -> sl_status {
    /// Writes any variable or member on the slow path, which reports errors and catches panics.
    /// It has the C calling convention, so that the call to it compiles to a jump.
    #[inline(never)]
    extern "C" fn set_any<C>(
        machine: Option<&sl_machine>,
        variable: sl_variable,
        value: C,
        convert: impl Fn(C) -> ValueRef<'static>,
    ) -> sl_status {
        change::<Daedalus>(machine, |store| {
            Ok(store.set_ref(variable.resolve(store.program())?, convert(value))?)
        })
    }

    if variable.object == 0
        // SAFETY: writing a global calls nothing.
        && let Some(store) = machine.and_then(|machine| unsafe { machine.peek_mut::<Daedalus>() })
        && store.set_global(variable.symbol, variable.element as usize, convert(value))
    {
        return SL_OK;
    }
    cold_path();
    set_any(machine, variable, value, convert)
}
