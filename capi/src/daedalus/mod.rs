//! Daedalus: its calls and its variables.

pub(crate) mod objects;
mod pack;
mod raw;
mod symbols;

use scriptlift::daedalus::{Object, Program, Symbol, Value, Variable, lenient};

use crate::borrowed::{give, put, sl_bytes, sl_list, sl_texts};
use crate::handle::{Daedalus, change, read, sl_machine};
use crate::status::{Outcome, found, sl_status};
use crate::value::{FromC, ToC, sl_value, sl_values};

/// One value's place: an element of a variable, or of a member of an object.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct sl_variable {
    symbol: u32,
    element: u32,
    /// 0 unless the symbol is a member.
    object: u64,
}

/// A tolerated use of a member of null.
#[repr(C)]
pub struct sl_null_access {
    member: u32,
    position: u32,
}

fn symbol(program: &Program, index: u32) -> Outcome<Symbol> {
    found(program.symbol_at(index), format_args!("symbol {index}"))
}

impl sl_variable {
    fn of(variable: Variable) -> Self {
        Self {
            symbol: variable.symbol().index(),
            element: variable.element() as u32,
            object: variable.object().map_or(0, Object::to_bits),
        }
    }

    fn resolve(self, program: &Program) -> Outcome<Variable> {
        let symbol = symbol(program, self.symbol)?;
        let first = if self.object == 0 {
            symbol.into()
        } else {
            Object::from_bits(self.object).member(symbol)
        };
        Ok(first.at(self.element as usize))
    }
}

/// Runs a script function to its end, even if it is overridden. With no place for it, a result is not read.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_call(
    machine: Option<&sl_machine>,
    function: u32,
    arguments: sl_values,
    result: Option<&mut sl_value>,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        let (function, arguments) =
            (symbol(store.program(), function)?, &Value::all_from_c(arguments)?[..]);
        let value = if result.is_some() {
            store.call(function, arguments)
        } else {
            store.call(function, arguments).map(|()| Value::Void)
        }?;
        give(result, |keep| value.to_c(keep))
    })
}

/// Follows a function as scripts pass it, through any func variables, to its symbol.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_resolve_function(
    machine: Option<&sl_machine>,
    index: i32,
    function: Option<&mut u32>,
) -> sl_status {
    read::<Daedalus>(machine, |store| {
        put(function, found(store.resolve_function(index), "such function")?.index())
    })
}

/// Reads a variable or a member.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_get(
    machine: Option<&sl_machine>,
    variable: sl_variable,
    value: Option<&mut sl_value>,
) -> sl_status {
    read::<Daedalus>(machine, |store| {
        let held: Value = store.get(variable.resolve(store.program())?)?;
        give(value, |keep| held.to_c(keep))
    })
}

/// Writes one. The host may write constants too.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_set(
    machine: Option<&sl_machine>,
    variable: sl_variable,
    value: sl_value,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        Ok(store.set(variable.resolve(store.program())?, Value::from_c(&value)?)?)
    })
}

/// Remembers the values of all variables.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_mark_variables(machine: Option<&sl_machine>) -> sl_status {
    change::<Daedalus>(machine, |store| Ok(store.mark_variables()))
}

/// Those that differ from the last mark, or else from the file.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_changed_variables(
    machine: Option<&sl_machine>,
    variables: Option<&mut sl_list<sl_variable>>,
) -> sl_status {
    read::<Daedalus>(machine, |store| {
        give(variables, |keep| {
            keep.list(store.changed_variables().into_iter().map(sl_variable::of))
        })
    })
}

/// Sets the error policy of ZenKit's lenient handler, under which ports run the games.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_be_lenient(machine: Option<&sl_machine>) -> sl_status {
    change::<Daedalus>(machine, |store| Ok(store.on_fault(|_, fault| lenient(fault))))
}

/// Takes the first 1,024 accesses to null that have been logged since the last time.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_take_null_accesses(
    machine: Option<&sl_machine>,
    accesses: Option<&mut sl_list<sl_null_access>>,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        let taken = store.take_null_accesses().into_iter();
        give(accesses, |keep| {
            keep.list(taken.map(|access| sl_null_access {
                member: access.member.index(),
                position: access.position,
            }))
        })
    })
}

/// The variables that are not constant, by their names, so that they survive a patched mod. An object is saved
/// as its tag.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_save_globals(
    machine: Option<&sl_machine>,
    save: Option<&mut sl_bytes>,
) -> sl_status {
    read::<Daedalus>(machine, |store| give(save, |keep| keep.text(store.save_globals())))
}

/// Sets those variables, and names the ones that no longer fit. Make and tag the objects first. A blank
/// object with the tag of one that lived in the host is waiting until it is attached.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_restore_globals(
    machine: Option<&sl_machine>,
    save: sl_bytes,
    skipped: Option<&mut sl_texts>,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        let names = store.restore_globals(save.get()?)?;
        give(skipped, |keep| keep.texts(names))
    })
}
