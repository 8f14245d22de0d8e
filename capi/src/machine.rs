//! The functions that the machines of every VM share: limits, options, statistics, the error policy
//! and saves.

use std::ffi::c_void;
use std::ptr::NonNull;

use scriptlift::{Limits, Recovery, daedalus, gsc, i76, pathologic, pxd};

use crate::borrowed::{Arena, give, put, sl_bytes};
use crate::callback::{Callback, sl_user};
use crate::handle::{Daedalus, Gsc, I76, Pathologic, Pxd, View, each_vm, sl_machine};
use crate::module::{SL_DAEDALUS, SL_GSC, SL_I76, SL_PATHOLOGIC, sl_module, wrong_vm};
use crate::report::{sl_fault, sl_profile, sl_stats};
use crate::status::{Outcome, guard, non_null, sl_status, unknown};

/// A limit on what scripts may use, for `sl_get_limit` and `sl_set_limit`. docs/limits.md has the
/// defaults.
pub type sl_limit = u32;
/// The most instructions that one run may start, or `SL_UNLIMITED`.
pub const SL_LIMIT_BUDGET: sl_limit = 1;
/// The most script calls that may be active at once.
pub const SL_LIMIT_CALL_DEPTH: sl_limit = 2;
/// The most slots on one script's stack.
pub const SL_LIMIT_STACK_SLOTS: sl_limit = 3;
/// The most runs that may be active at once, each started by a callback of the one before.
pub const SL_LIMIT_NESTING: sl_limit = 4;
/// The most instances or GSC threads that may exist at once.
pub const SL_LIMIT_INSTANCES: sl_limit = 5;
/// The greatest length of one string, in bytes.
pub const SL_LIMIT_STRING_BYTES: sl_limit = 6;
/// The greatest total size of all strings and objects, in bytes.
pub const SL_LIMIT_HEAP_BYTES: sl_limit = 7;
/// The most bytes of native stack that compiled calls may use. This limit does not change what
/// scripts do.
pub const SL_LIMIT_NATIVE_STACK_BYTES: sl_limit = 8;
/// In a VM with turns, the most work that one call from the host may do beyond what one budget
/// allows, or `SL_UNLIMITED`. Work is a second counter, for operations that take much longer than
/// one instruction.
pub const SL_LIMIT_WORK: sl_limit = 9;
/// The value of a limit or an option that means no limit.
pub const SL_UNLIMITED: u64 = 0xffff_ffff_ffff_ffff;

/// An option of a machine, for `sl_set_option`. A boolean option is 0 or 1.
pub type sl_option = u32;
/// Whether scripts stop before every instruction, and call the callback of `sl_on_break`. That
/// callback may set this option.
pub const SL_STEPPING: sl_option = 1;
/// What happens when a script uses a member of null. It gets a default value (0, the default
/// policy), gets a default value and the access is logged (1), or faults (2).
pub const SL_DAEDALUS_NULL_POLICY: sl_option = 10;
/// Whether scripts may write to constants.
pub const SL_DAEDALUS_IGNORE_CONST: sl_option = 11;
/// Whether a function may return after it has popped stack entries that belong to its callers, as
/// it may in ZenKit.
pub const SL_DAEDALUS_ALLOW_UNDERFLOW: sl_option = 12;
/// The most backward jumps that are allowed before game time passes, or `SL_UNLIMITED`.
pub const SL_GSC_LOOP_GUARD: sl_option = 20;
/// The number of ticks in a second, from 1 to 255.
pub const SL_GSC_TICK_RATE: sl_option = 21;
/// The state of the scripts' random generator.
pub const SL_GSC_SEED: sl_option = 22;
/// Whether a turn that uses up its budget continues in the next frame, instead of faulting.
pub const SL_I76_WATCHDOG_SUSPENDS: sl_option = 30;
/// Whether a fault ends the frame, so that the remaining instances lose their turns.
pub const SL_I76_FAULT_ENDS_FRAME: sl_option = 31;
/// Whether `dec` adds 1, as in the 1997 release.
pub const SL_I76_DEC_ADDS: sl_option = 32;
/// The seed of the built-in generator behind `rand`.
pub const SL_I76_SEED: sl_option = 33;
/// The number of instructions in a turn, or `SL_UNLIMITED`. The default is 129.
pub const SL_PXD_TURN_LENGTH: sl_option = 40;

/// An error policy's decision on how a script recovers from a fault.
pub type sl_recovery = u32;
/// The script that faulted stops.
pub const SL_FAIL: sl_recovery = 0;
/// The function that faulted returns.
pub const SL_RETURN: sl_recovery = 1;
/// The script continues, with a default value in place of any result.
pub const SL_CONTINUE: sl_recovery = 2;

/// Converts the decision of a C error policy to a [`Recovery`]. An unknown number means [`Recovery::Fail`].
pub(crate) fn recovery_of(choice: sl_recovery) -> Recovery {
    match choice {
        SL_RETURN => Recovery::Return,
        SL_CONTINUE => Recovery::Continue,
        _ => Recovery::Fail,
    }
}

/// An error policy, which decides how a script recovers from `fault`. It stores its decision in
/// `recovery`, which starts as `SL_FAIL`.
pub type sl_fault_fn = Option<
    extern "C" fn(user: *mut c_void, fault: &sl_fault, recovery: &mut sl_recovery) -> sl_status,
>;

/// Creates a machine for a module. No script runs yet.
#[unsafe(no_mangle)]
pub extern "C" fn sl_machine_new(
    module: Option<&sl_module>,
    machine: Option<&mut *mut sl_machine>,
) -> sl_status {
    guard(|| {
        let place = non_null(machine, "place for the handle")?;
        *place = std::ptr::null_mut();
        *place = match non_null(module, "module")? {
            sl_module::Daedalus(module) => {
                sl_machine::create::<Daedalus>(|host| Ok(daedalus::Machine::new(module, host)))
            }
            sl_module::Gsc(module) => {
                sl_machine::create::<Gsc>(|host| Ok(gsc::Machine::new(module, host)))
            }
            sl_module::I76(module) => {
                sl_machine::create::<I76>(|host| Ok(i76::Machine::new(module, host)?))
            }
            sl_module::Pathologic(module) => {
                sl_machine::create::<Pathologic>(|host| Ok(pathologic::Machine::new(module, host)))
            }
            sl_module::Pxd(module) => {
                sl_machine::create::<Pxd>(|host| Ok(pxd::Machine::new(module, host)))
            }
        }?;
        Ok(())
    })
}

/// Frees a machine, and releases its callbacks and any Pathologic objects. Returns `SL_ERROR_BUSY`
/// if it is called from one of the machine's callbacks.
#[unsafe(no_mangle)]
pub extern "C" fn sl_machine_free(machine: Option<NonNull<sl_machine>>) -> sl_status {
    // SAFETY: the header asks for a handle from `sl_machine_new`, which says which VM it is for.
    let free = |machine: NonNull<sl_machine>| unsafe {
        match machine.as_ref().vm {
            SL_DAEDALUS => sl_machine::destroy::<Daedalus>(machine),
            SL_GSC => sl_machine::destroy::<Gsc>(machine),
            SL_I76 => sl_machine::destroy::<I76>(machine),
            SL_PATHOLOGIC => sl_machine::destroy::<Pathologic>(machine),
            _ => sl_machine::destroy::<Pxd>(machine),
        }
    };
    guard(|| machine.map_or(Ok(()), free))
}

/// Sets a limit if `new` has a value, and then returns the limit's current value.
fn exchange(limits: &mut Limits, limit: sl_limit, new: Option<u64>) -> Outcome<u64> {
    // Sets and reads the field `$field` of `limits`, whose type is `$ty`. A value that does not fit becomes the type's
    // maximum.
    macro_rules! field {
        ($field:ident, $ty:ty) => {{
            limits.$field = new.map_or(limits.$field, |new| new.try_into().unwrap_or(<$ty>::MAX));
            limits.$field as u64
        }};
    }
    Ok(match limit {
        SL_LIMIT_BUDGET => {
            limits.budget = new.map_or(limits.budget, limited);
            limits.budget.unwrap_or(SL_UNLIMITED)
        }
        SL_LIMIT_WORK => {
            limits.work = new.unwrap_or(limits.work);
            limits.work
        }
        SL_LIMIT_CALL_DEPTH => field!(call_depth, u32),
        SL_LIMIT_STACK_SLOTS => field!(stack_slots, u32),
        SL_LIMIT_NESTING => field!(nesting, u32),
        SL_LIMIT_INSTANCES => field!(instances, usize),
        SL_LIMIT_STRING_BYTES => field!(string_bytes, usize),
        SL_LIMIT_HEAP_BYTES => field!(heap_bytes, usize),
        SL_LIMIT_NATIVE_STACK_BYTES => field!(native_stack_bytes, usize),
        _ => return unknown("limit", limit),
    })
}

/// Converts `SL_UNLIMITED` to `None`.
fn limited(value: u64) -> Option<u64> {
    (value != SL_UNLIMITED).then_some(value)
}

/// Gets the value of one of a machine's limits.
#[unsafe(no_mangle)]
pub extern "C" fn sl_get_limit(
    machine: Option<&sl_machine>,
    limit: sl_limit,
    value: Option<&mut u64>,
) -> sl_status {
    each_vm!(machine, |view| put(value, exchange(&mut view.store().limits(), limit, None)?))
}

/// Sets one of a machine's limits. A run that is in progress keeps its budget.
#[unsafe(no_mangle)]
pub extern "C" fn sl_set_limit(
    machine: Option<&sl_machine>,
    limit: sl_limit,
    value: u64,
) -> sl_status {
    each_vm!(machine, |view| {
        let mut limits = view.store().limits();
        exchange(&mut limits, limit, Some(value))?;
        view.store_mut().map(|store| store.set_limits(limits))
    })
}

/// Sets one of a machine's options. Limits have their own numbers, and are set by `sl_set_limit`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_set_option(
    machine: Option<&sl_machine>,
    option: sl_option,
    value: u64,
) -> sl_status {
    use daedalus::NullPolicy::{Allow, Fault, Log};
    let truth = value != 0;
    if option == SL_STEPPING {
        return each_vm!(machine, |view| match view {
            View::Break(stop) => Ok(stop.set_stepping(truth)),
            _ => view.store_mut().map(|store| store.set_stepping(truth)),
        });
    }
    each_vm!(machine, |view| {
        Daedalus => view.store_mut().and_then(|store| match (option, [Allow, Log, Fault].get(value as usize)) {
            (SL_DAEDALUS_NULL_POLICY, Some(&policy)) => Ok(store.set_null_policy(policy)),
            (SL_DAEDALUS_NULL_POLICY, None) => unknown("policy for null", value),
            (SL_DAEDALUS_IGNORE_CONST, _) => Ok(store.set_ignore_const(truth)),
            (SL_DAEDALUS_ALLOW_UNDERFLOW, _) => Ok(store.set_allow_underflow(truth)),
            _ => wrong_vm(),
        }),
        Gsc => view.store_mut().and_then(|store| match option {
            SL_GSC_LOOP_GUARD => Ok(store.set_loop_guard(limited(value))),
            SL_GSC_TICK_RATE => match u8::try_from(value).ok().and_then(std::num::NonZero::new) {
                Some(rate) => Ok(store.set_tick_rate(rate)),
                None => unknown("tick rate", value),
            },
            SL_GSC_SEED => Ok(store.set_seed(value as u32)),
            _ => wrong_vm(),
        }),
        I76 => view.store_mut().and_then(|store| match option {
            SL_I76_WATCHDOG_SUSPENDS => {
                let watchdog = if truth { i76::Watchdog::Suspend } else { i76::Watchdog::Fault };
                Ok(store.set_watchdog(watchdog))
            }
            SL_I76_FAULT_ENDS_FRAME => Ok(store.set_fault_ends_frame(truth)),
            SL_I76_DEC_ADDS => Ok(store.set_dec_adds(truth)),
            SL_I76_SEED => Ok(store.seed_rand(value as u32)),
            _ => wrong_vm(),
        }),
        Pxd => view.store_mut().and_then(|store| match option {
            SL_PXD_TURN_LENGTH => Ok(store.set_turn_length(limited(value))),
            _ => wrong_vm(),
        }),
    })
}

/// Sets the error policy, which decides how scripts recover from faults. Without a policy, every
/// fault stops its script, except in GSC, where the script continues.
#[unsafe(no_mangle)]
pub extern "C" fn sl_on_fault(
    machine: Option<&sl_machine>,
    policy: sl_fault_fn,
    user: sl_user,
) -> sl_status {
    each_vm!(machine, |view| {
        let policy = Callback::new(policy, user)?;
        view.store_mut()?.on_fault(move |_, fault| {
            let mut arena = Arena::default();
            let mut recovery = SL_FAIL;
            policy.call_ignoring_errors(|function, user| {
                function(user, &sl_fault::of(fault, &mut arena), &mut recovery)
            });
            recovery_of(recovery)
        });
        Ok(())
    })
}

/// Gets the counts of what a machine has run since it was created.
#[unsafe(no_mangle)]
pub extern "C" fn sl_get_stats(
    machine: Option<&sl_machine>,
    stats: Option<&mut sl_stats>,
) -> sl_status {
    each_vm!(machine, |view| give(stats, |arena| sl_stats::of(b"", &view.store().stats(), arena)))
}

/// Gets the counts of what each function has run, hottest first. The list is empty unless the
/// module was loaded with `SL_PROFILE`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_get_profile(
    machine: Option<&sl_machine>,
    profile: Option<&mut sl_profile>,
) -> sl_status {
    each_vm!(machine, |view| give(profile, |arena| arena
        .each(view.store().profile(), |row, arena| sl_stats::of(&row.name, &row.stats, arena))))
}

/// Saves the scripts' state as plain data, which any engine can restore. The save does not include
/// the host's bindings or settings. This function fails in a callback.
#[unsafe(no_mangle)]
pub extern "C" fn sl_save(machine: Option<&sl_machine>, save: Option<&mut sl_bytes>) -> sl_status {
    each_vm!(machine, |view| view
        .store()
        .save()
        .map_err(Into::into)
        .and_then(|bytes| give(save, |arena| arena.text(bytes))))
}

/// Restores the scripts' state from the result of `sl_save`. On an error the machine is unchanged.
/// Handles from before the save have their old meaning again, and handles that were made after it
/// are invalid.
#[unsafe(no_mangle)]
pub extern "C" fn sl_restore(machine: Option<&sl_machine>, save: sl_bytes) -> sl_status {
    each_vm!(machine, |view| Ok(view.store_mut()?.restore(save.get()?)?))
}

/// Gets a description of what the host has bound, as the text of a bindings file for
/// `scriptlift check`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_get_bindings(
    machine: Option<&sl_machine>,
    text: Option<&mut sl_bytes>,
) -> sl_status {
    each_vm!(machine, |view| give(text, |arena| arena.text(view.store().bindings())))
}
