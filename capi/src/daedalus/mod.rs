//! Daedalus: its options, and the state of its variables.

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

/// A tolerated use of a member of null.
#[repr(C)]
pub struct sl_null_access {
    member: u32,
    position: u32,
}

/// The object for a handle, which is 0 for null.
#[inline]
fn object(handle: u64) -> Option<Object> {
    (handle != 0).then(|| Object::from_bits(handle))
}

#[inline]
fn symbol(program: &Program, index: u32) -> Outcome<Symbol> {
    #[cold]
    #[inline(never)]
    fn missing(index: u32) -> Outcome<Symbol> {
        found(None, format_args!("symbol {index}"))
    }

    program.symbol_at(index).map_or_else(|| missing(index), Ok)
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
