//! The functions that are specific to Daedalus. This file has the ones for error handling, and for
//! tracking and saving variables.

mod calls;
mod externals;
pub(crate) mod objects;
mod pack;
mod raw;
mod symbols;
mod variables;

use scriptlift::daedalus::{Object, Program, Symbol, lenient};

pub(crate) use self::externals::bind_untagged;
use self::variables::sl_variable;
use crate::borrowed::{give, put, sl_bytes, sl_list, sl_texts};
use crate::handle::{Daedalus, change, read, sl_machine};
use crate::status::{Outcome, found, sl_status};

/// A logged use of a member of null: the member's symbol, and the position of the instruction.
#[repr(C)]
pub struct sl_null_access {
    member: u32,
    position: u32,
}

/// Converts a handle to an object. The handle 0 is null.
#[inline]
fn object(handle: u64) -> Option<Object> {
    (handle != 0).then(|| Object::from_bits(handle))
}

/// Returns the symbol at `index`, or fails with `SL_ERROR_NOT_FOUND`.
#[inline]
fn symbol(program: &Program, index: u32) -> Outcome<Symbol> {
    /// Fails with `SL_ERROR_NOT_FOUND`, because no symbol has this index.
    #[cold]
    #[inline(never)]
    fn missing(index: u32) -> Outcome<Symbol> {
        found(None, format_args!("symbol {index}"))
    }

    program.symbol_at(index).map_or_else(|| missing(index), Ok)
}

/// Gets the symbol of the function that `index` stands for. `index` is a function value as scripts
/// pass it, and is followed through any `func` variables.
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

/// Records the values of all variables, for `sl_daedalus_changed_variables` to compare with.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_mark_variables(machine: Option<&sl_machine>) -> sl_status {
    change::<Daedalus>(machine, |store| Ok(store.mark_variables()))
}

/// Gets the variables that have changed since the last `sl_daedalus_mark_variables`. If there has
/// been no mark, they are compared with the file.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_changed_variables(
    machine: Option<&sl_machine>,
    variables: Option<&mut sl_list<sl_variable>>,
) -> sl_status {
    read::<Daedalus>(machine, |store| {
        give(variables, |arena| {
            arena.list(store.changed_variables().into_iter().map(sl_variable::of))
        })
    })
}

/// Sets the error policy to that of ZenKit's lenient handler, under which ports run the games.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_be_lenient(machine: Option<&sl_machine>) -> sl_status {
    change::<Daedalus>(machine, |store| Ok(store.on_fault(|_, fault| lenient(fault))))
}

/// Gets the first 1,024 accesses to null that have been logged since the last call, and clears the
/// log.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_take_null_accesses(
    machine: Option<&sl_machine>,
    accesses: Option<&mut sl_list<sl_null_access>>,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        let taken = store.take_null_accesses().into_iter();
        give(accesses, |arena| {
            arena.list(taken.map(|access| sl_null_access {
                member: access.member.index(),
                position: access.position,
            }))
        })
    })
}

/// Saves the variables that are not constant. They are saved by name, so that the save survives a
/// patch to the mod. An object is saved as its tag, which `sl_daedalus_set_tag` sets.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_save_globals(
    machine: Option<&sl_machine>,
    save: Option<&mut sl_bytes>,
) -> sl_status {
    read::<Daedalus>(machine, |store| give(save, |arena| arena.text(store.save_globals())))
}

/// Restores the variables that `sl_daedalus_save_globals` has saved. `skipped` is set to the names
/// of those that no longer match the program.
///
/// Create and tag the objects first. A blank object with the tag of one whose members were in the
/// host is waiting until it is attached: see `sl_daedalus_waiting_objects`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_restore_globals(
    machine: Option<&sl_machine>,
    save: sl_bytes,
    skipped: Option<&mut sl_texts>,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        let names = store.restore_globals(save.get()?)?;
        give(skipped, |arena| arena.texts(names))
    })
}
