//! Hands a running script back and forth between the interpreter and native code.
#![expect(unsafe_code, reason = "enters native code")]

use std::panic::resume_unwind;

use crate::abi::{Address, ExitReason, Frame, LEFT};
use crate::landings::Landing;
use crate::sites::apply::finish_exit;
use crate::{Core, Mode, Pause};

/// A machine, as the driver sees it.
///
/// # Safety
/// The type must be `repr(C)` with its [`Core`] first, made from a module of this VM. After
/// [`expose`](Self::expose), the slots, the registers and the frames must hold all that the VM's lifter
/// relies on, and must go on doing so until the [native frames](crate::NativeFrames) are invalidated. No
/// [`Binding`](crate::Binding) may be moved out of the machine while a run is in progress.
pub unsafe trait Vm: Sized {
    /// The VM's own registers.
    type Registers;
    /// What ends a run, apart from a return.
    type Stop;

    /// Whether running a script can take floating-point arithmetic. If not, a run leaves the host's
    /// floating-point mode as it is. The compiler sets the default mode for itself.
    const COMPUTES_FLOATS: bool = true;

    /// Whether the interpreter calls the host after [`ExitReason::Override`], in place of
    /// [`after_exit`](Self::after_exit).
    const INTERPRETS_OVERRIDES: bool = false;

    /// The machine's core.
    fn core(&mut self) -> &mut Core<Self::Registers>;

    /// Runs the interpreter through [`Core::interpret`], serving its host calls.
    fn interpret(&mut self, mode: Mode) -> Pause<Self::Stop>;

    /// Writes the addresses and sizes of the VM's storage where native code looks for them. A VM
    /// whose storage never moves does that once, when it makes the machine.
    fn expose(&mut self) {}

    /// The storage that the lifter names as a function's [`Area::Data`](crate::sites::Area::Data), if it names any.
    fn data_address(&self, _function: u32) -> Address {
        Address::default()
    }

    /// Does the VM's part of an exit: grows its slots for [`ExitReason::Room`], calls the host for
    /// [`ExitReason::Override`], and gives the outcome of an instruction that has ended the run,
    /// as one always has after [`ExitReason::Yield`].
    fn after_exit(&mut self, reason: ExitReason) -> Option<Self::Stop>;

    /// Does the VM's part of a return, after native code has returned from a frame to the driver, and before the
    /// caller goes on. It must not invalidate the native frames.
    #[inline]
    fn before_caller_resumes(&mut self) {}

    /// Tells the host that the top frame is at a breakpoint or a step. Nothing may change.
    fn stop_for_debugger(&mut self) {}
}

/// Runs the thread until its depth falls to `floor`, or something stops it. Only the interpreter
/// runs it unless `native_allowed`.
#[inline(always)]
pub fn drive<V: Vm>(vm: &mut V, floor: u32, native_allowed: bool) -> Result<(), V::Stop> {
    drive_from(vm, Mode { floor, tiered: native_allowed }, None)
}

/// Runs the thread as [`drive`] does, from the start of `function`. It spares the search for an entry.
///
/// # Safety
/// The top frame must be one of `function` that has just been made, with the position and the height that
/// a script's call would give it. Native code is entered without a check of either.
#[inline(always)]
pub unsafe fn drive_call<V: Vm>(
    vm: &mut V,
    function: u32,
    floor: u32,
    native_allowed: bool,
) -> Result<(), V::Stop> {
    drive_from(vm, Mode { floor, tiered: native_allowed }, Some(function))
}

#[inline(always)]
fn drive_from<V: Vm>(vm: &mut V, mode: Mode, called: Option<u32>) -> Result<(), V::Stop> {
    // Most runs are short, and are one stretch of native code.
    match if mode.tiered { run_native(vm, mode.floor, called) } else { Native::NoEntry } {
        Native::Returned => Ok(()),
        Native::Exited(ExitReason::Yield) => {
            Err(vm.after_exit(ExitReason::Yield).expect("a yield ends a run"))
        }
        Native::Exited(ExitReason::Budget) => {
            alternate(vm, Mode { tiered: false, ..mode }, Native::NoEntry)
        }
        first => alternate(vm, mode, first),
    }
}

/// Goes on from what native code has come to.
#[inline(never)]
fn alternate<V: Vm>(vm: &mut V, mut mode: Mode, mut outcome: Native) -> Result<(), V::Stop> {
    loop {
        let needs_interpreter = match outcome {
            Native::NoEntry => true,
            Native::Returned => return Ok(()),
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
                    | ExitReason::Heap
                    | ExitReason::Member
                    | ExitReason::Miss
                    | ExitReason::Trap => true,
                    ExitReason::Override => V::INTERPRETS_OVERRIDES,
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
        outcome = if mode.tiered { run_native(vm, mode.floor, None) } else { Native::NoEntry };
    }
}

/// Grows the frames, as the VM has grown its slots. At their limits, neither grows.
#[cold]
fn has_more_room<V: Vm>(vm: &mut V) -> bool {
    let room = |core: &Core<_>| (core.thread.frame_room(), core.slot_room());
    let before = room(vm.core());
    vm.core().thread.make_room();
    vm.expose();
    room(vm.core()) != before
}

#[derive(Clone, Copy)]
enum Native {
    NoEntry,
    /// To the floor.
    Returned,
    Exited(ExitReason),
}

/// The top frame's code, and the entry that fits it.
#[inline(always)]
fn landing<X>(core: &mut Core<X>, called: Option<u32>) -> Option<Landing> {
    let tier = core.tier.as_mut()?;
    if !core.allows_native {
        crate::cold_path();
        return None;
    } else if let Some(code) = called.and_then(|function| tier.start(function)) {
        // Entry 0 tests the fuel by itself.
        return Some(Landing { code, entry: 0, fuel: 0 });
    }
    let Frame { function, position, base, .. } = core.thread.top();
    // A height under the base becomes one that no entry admits.
    let height = core.thread.context.height.checked_sub(base).unwrap_or(u32::MAX);
    tier.visit(function, position, height, &core.thread, &core.ledger)
}

/// Gives whether the top frame has returned.
///
/// # Safety
/// The landing must be the top frame's, and the machine must be exposed.
#[inline(always)]
unsafe fn run_frame<V: Vm>(vm: &mut V, Landing { code, entry, fuel: needed }: Landing) -> bool {
    let thread = &mut vm.core().thread;
    let (fuel, depth, Frame { function, base, .. }) = (thread.fuel(), thread.depth(), thread.top());
    let (frame, slots) = (thread.top_frame_address(), thread.slot_address(base));
    // SAFETY: the function has code, so the machine has a tier.
    if !unsafe { thread.link(function) }.room.is_free(&thread.context, frame, slots) {
        crate::cold_path();
        thread.context.exit = ExitReason::Room as u32;
        return false;
    } else if fuel < needed.into() {
        thread.context.exit = ExitReason::Budget as u32;
        return false;
    }
    thread.context.entry = entry;
    // SAFETY: the code came from the module's source, which the tier keeps alive, and
    // `Module::compiled` vouches that it is this program's. By the contract of `Vm`, the machine starts
    // with its context.
    let left = unsafe { code(std::ptr::from_mut(vm).cast(), fuel, frame, slots) };
    if left != LEFT {
        let context = &mut vm.core().thread.context;
        (context.fuel, context.depth) = (left, depth - 1);
        context.height = base.wrapping_add_signed(context.returned_height);
    }
    left != LEFT
}

/// Runs the top frame natively, if it has code with an entry that fits, and then its callers.
#[inline(always)]
fn run_native<V: Vm>(vm: &mut V, floor: u32, called: Option<u32>) -> Native {
    let core = vm.core();
    let Some(first) = landing(core, called) else { return Native::NoEntry };
    core.ledger.begin_native(|| core.thread.instructions());
    core.thread.expose();
    vm.expose();
    // SAFETY: both have just been seen to.
    let has_returned = unsafe { run_frame(vm, first) };
    let core = vm.core();
    if has_returned && core.thread.context.depth == floor {
        return Native::Returned;
    }
    // This is how nearly every other run ends. The code has made the machine exact by itself.
    if !has_returned && core.thread.context.exit == ExitReason::Yield as u32 {
        core.ledger.count_exit(ExitReason::Yield, || core.thread.top().function);
        return Native::Exited(ExitReason::Yield);
    }
    run_callers(vm, floor, has_returned)
}

/// Goes on from native code that has just come back.
#[inline(never)]
fn run_callers<V: Vm>(vm: &mut V, floor: u32, mut has_returned: bool) -> Native {
    while has_returned {
        if vm.core().thread.context.depth == floor {
            return Native::Returned;
        }
        vm.before_caller_resumes();
        let Some(caller) = landing(vm.core(), None) else { return Native::NoEntry };
        // SAFETY: code that returns has valid frames, so the machine is still exposed.
        has_returned = unsafe { run_frame(vm, caller) };
    }
    // SAFETY: native code has just been left.
    let reason = unsafe { finish_exit(vm) };
    let core = vm.core();
    let reason = match reason {
        // The guard of an inlined call does not tell the two apart.
        ExitReason::Uncompiled if core.is_overridden(core.top().function) => ExitReason::Override,
        reason => reason,
    };
    core.ledger.count_exit(reason, || core.thread.latest_function());
    if let Some(panic) = core.panic.take() {
        resume_unwind(panic);
    }
    Native::Exited(reason)
}
