//! Hands a running script back and forth between the interpreter and native code.
#![expect(unsafe_code, reason = "enters native code")]

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::abi::{Context, ExitReason, LEFT};
use crate::stats::Runner;
use crate::tier::Tier;
use crate::{Core, Mode, Pause};

/// A machine, as the driver sees it.
///
/// # Safety
/// The type must be `repr(C)` with its [`Core`] first. After [`expose`](Self::expose), the context
/// and the extension must hold all that the VM's lifter relies on, and must go on doing so until
/// the thread is [disturbed](crate::Thread::disturb).
pub unsafe trait Vm: Sized {
    /// The VM's own registers.
    type Extension;
    /// What ends a run, apart from a return.
    type Stop;

    /// The machine's core.
    fn core(&mut self) -> &mut Core<Self::Extension>;

    /// Runs the interpreter through [`Core::interpret`], serving its host calls.
    fn interpret(&mut self, mode: Mode) -> Pause<Self::Stop>;

    /// Writes the addresses and sizes of the VM's storage where native code looks for them.
    fn expose(&mut self);

    /// Does the VM's part of an exit: grows its slots for [`ExitReason::Room`], calls the host for
    /// [`ExitReason::Override`], and gives the outcome of an instruction that has ended the run,
    /// as one always has after [`ExitReason::Yield`].
    fn after_exit(&mut self, reason: ExitReason) -> Option<Self::Stop>;

    /// Tells the host that the top frame is at a breakpoint or a step. Nothing may change.
    fn stop_for_debugger(&mut self) {}
}

/// Brackets one entry of the host into scripts, from outside or from a host function. `run` may
/// [`drive`] any number of times. `restore` puts the VM's registers back, even if a host function
/// panics.
///
/// The caller checks [`Core::may_enter`] first.
#[inline]
pub fn enter<V: Vm, R>(
    vm: &mut V,
    run: impl FnOnce(&mut V) -> R,
    restore: impl FnOnce(&mut V),
) -> R {
    let core = vm.core();
    // Halving the allowance at each level bounds the sum over all levels.
    let allowance = core.limits().native_stack_bytes.checked_shr(core.nesting).unwrap_or(0);
    let limit = (&raw const allowance).addr().saturating_sub(allowance);
    let outer_limit = std::mem::replace(&mut core.thread.context.stack_limit, limit);
    let outer_runner = core.ledger.switch(core.thread.instructions(), Runner::Unrecorded);
    core.nesting += 1;

    let result = catch_unwind(AssertUnwindSafe(|| run(vm)));

    restore(vm);
    let core = vm.core();
    core.nesting -= 1;
    core.ledger.switch(core.thread.instructions(), outer_runner);
    core.thread.context.stack_limit = outer_limit;
    // Native code below tested its fuel before this run took some.
    if core.tier.as_ref().is_some_and(|tier| core.thread.context.fuel < tier.longest_span.into()) {
        core.thread.disturb();
    }
    result.unwrap_or_else(|panic| resume_unwind(panic))
}

/// Runs the thread until its depth falls to `floor`, or something stops it. Only the interpreter
/// runs it unless `native_allowed`.
#[inline(always)]
pub fn drive<V: Vm>(vm: &mut V, floor: u32, native_allowed: bool) -> Result<(), V::Stop> {
    let mode = Mode { floor, tiered: native_allowed };
    let first = if native_allowed { run_native(vm) } else { Native::NoEntry };
    // Most runs are short, and are one stretch of native code that ends in a yield.
    match first {
        Native::Exited(ExitReason::Yield) => {
            Err(vm.after_exit(ExitReason::Yield).expect("a yield ends a run"))
        }
        _ => alternate(vm, mode, first),
    }
}

/// Goes on from what native code has come to.
#[inline(never)]
fn alternate<V: Vm>(vm: &mut V, mut mode: Mode, mut outcome: Native) -> Result<(), V::Stop> {
    loop {
        let needs_interpreter = match outcome {
            Native::NoEntry => true,
            Native::Returned if vm.core().thread.context.depth == mode.floor => return Ok(()),
            Native::Returned => false,
            Native::Exited(reason) => {
                if let Some(stop) = vm.after_exit(reason) {
                    return Err(stop);
                }
                mode.tiered = reason != ExitReason::Budget;
                // After these, entering again at once would only exit again.
                match reason {
                    ExitReason::Budget
                    | ExitReason::Fault
                    | ExitReason::Rare
                    | ExitReason::Heap => true,
                    ExitReason::Room => !has_more_room(vm),
                    _ => false,
                }
            }
        };
        if needs_interpreter {
            if vm.core().debugger.is_active() && vm.core().arrives_at_stop() {
                vm.stop_for_debugger();
            }
            match vm.interpret(mode) {
                Pause::Handover => {}
                Pause::Returned => return Ok(()),
                Pause::Stopped(stop) => return Err(stop),
            }
        }
        outcome = if mode.tiered { run_native(vm) } else { Native::NoEntry };
    }
}

/// Grows the frames, as the VM has grown its slots. At their limits, neither grows.
#[cold]
fn has_more_room<V: Vm>(vm: &mut V) -> bool {
    let room = |context: &Context| (context.frame_room, context.slot_room);
    let before = room(&vm.core().thread.context);
    vm.core().thread.make_room();
    vm.core().thread.expose();
    vm.expose();
    room(&vm.core().thread.context) != before
}

#[derive(Clone, Copy)]
enum Native {
    NoEntry,
    Returned,
    Exited(ExitReason),
}

/// Runs the top frame natively, if it has code with an entry that fits.
#[inline(always)]
fn run_native<V: Vm>(vm: &mut V) -> Native {
    let core = vm.core();
    let (Some(tier), true) = (&mut core.tier, core.allows_native) else {
        return Native::NoEntry;
    };
    let frame = core.thread.top();
    let Context { fuel, depth, height, .. } = core.thread.context;
    // A height under the base becomes one that no entry admits.
    let Some((code, entry)) = tier.visit(
        frame.function,
        frame.position,
        height.checked_sub(frame.base).unwrap_or(u32::MAX),
    ) else {
        return Native::NoEntry;
    };
    core.ledger.begin_native(|| core.thread.instructions());
    core.thread.expose();
    vm.expose();

    // SAFETY: the code came from the module's source, which the tier keeps alive, and
    // `Module::compiled` vouches that it is this program's. The frame fits the entry. By the
    // contract of `Vm`, the machine starts with its context, which has just been filled in.
    let left = unsafe { code(std::ptr::from_mut(vm).cast(), fuel, depth, entry) };

    let core = vm.core();
    if left == LEFT && core.thread.context.exit == ExitReason::Yield as u32 {
        core.ledger.count_exit(ExitReason::Yield, || core.thread.top().function);
        return Native::Exited(ExitReason::Yield);
    }
    after_native(core, left, depth)
}

/// Takes the machine back from code that was entered at `depth`, and has given `left`.
#[inline(never)]
fn after_native<X>(core: &mut Core<X>, left: i64, depth: u32) -> Native {
    let outcome = if left == LEFT {
        let is_overridden = |tier: &Tier| tier.is_overridden(core.thread.top().function);
        let reason = match ExitReason::ALL[core.thread.context.exit as usize] {
            // The call did not get as far as the dispatch table, which would have said so.
            ExitReason::NativeStack if core.tier.as_ref().is_some_and(is_overridden) => {
                ExitReason::Override
            }
            reason => reason,
        };
        core.ledger.count_exit(reason, || core.thread.latest_function());
        Native::Exited(reason)
    } else {
        core.thread.context.fuel = left;
        core.thread.context.depth = depth - 1;
        Native::Returned
    };
    core.ledger.end_native(|| core.thread.instructions());
    if let Some(panic) = core.panic.take() {
        resume_unwind(panic);
    }
    outcome
}
