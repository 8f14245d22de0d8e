//! The driver, which passes a running script back and forth between the interpreter and native code.
//!
//! If the top frame's function has native code with an entry point for the frame's position and height, the driver runs
//! that code. Otherwise it runs the interpreter. It stops when the call depth falls to the *floor*, which is the depth
//! from before the host's call, or when the VM stops the script.
#![expect(unsafe_code, reason = "enters native code")]

use std::panic::resume_unwind;

use crate::abi::{Address, EXITED, ExitReason, Frame};
use crate::entry_cache::ResolvedEntryPoint;
use crate::sites::apply::finish_exit;
use crate::{Core, Mode, Pause};

/// A machine, as seen by the *driver*: the loop in [`drive`] that chooses between the interpreter and native code.
///
/// # Safety
/// The type must be `repr(C)` with its [`Core`] first, made from a module of this VM. After
/// [`expose`](Self::expose), the slots, the registers and the frames must hold all that the VM's lifter
/// relies on, and must go on doing so until the [native frames](crate::NativeFrames) are invalidated. No
/// [`Binding`](crate::Binding) may be moved out of the machine while a run is in progress.
pub unsafe trait Vm: Sized {
    /// The VM's own registers.
    type Registers;
    /// An event that ends a run other than by returning, such as a fault or a yield.
    type Stop;

    /// Whether running a script can involve floating-point arithmetic. If not, a run leaves the host's floating-point
    /// mode as it is. The compiler sets the default mode for itself.
    const COMPUTES_FLOATS: bool = true;

    /// Whether the interpreter, rather than [`after_exit`](Self::after_exit), calls the host's override after
    /// [`ExitReason::Override`].
    const INTERPRETS_OVERRIDES: bool = false;

    /// Returns the machine's core.
    fn core(&mut self) -> &mut Core<Self::Registers>;

    /// Runs the interpreter through [`Core::interpret`], serving its host calls.
    fn interpret(&mut self, mode: Mode) -> Pause<Self::Stop>;

    /// Writes the addresses and sizes of the VM's storage to where native code reads them. The [driver](drive) calls
    /// this before it enters native code. A VM whose storage never moves can instead do it once, when it creates the
    /// machine.
    fn expose(&mut self) {}

    /// Returns the address of a function's [`Area::Data`](crate::sites::Area::Data). Only a VM whose lifter uses that
    /// area needs to implement this.
    fn data_address(&self, _function: u32) -> Address {
        Address::default()
    }

    /// Does the VM's part of a side exit: grows its slots for [`ExitReason::Room`], and calls the host for
    /// [`ExitReason::Override`].
    ///
    /// Returns the stop if an instruction has ended the run, or `None` if the script continues. It must return a stop
    /// after [`ExitReason::Yield`].
    fn after_exit(&mut self, reason: ExitReason) -> Option<Self::Stop>;

    /// Does the VM's part of a return, after native code has returned from a frame to the [driver](drive), and before
    /// the caller goes on. It must not invalidate the native frames.
    #[inline]
    fn before_caller_resumes(&mut self) {}

    /// Tells the host that the top frame is at a breakpoint or a step. It must not change the script's state.
    fn stop_for_debugger(&mut self) {}
}

/// Runs the current script, switching between the interpreter and native code, until its call depth falls to `floor`,
/// or returns the stop that ended it earlier. If `native_allowed` is false, only the interpreter is used.
#[inline(always)]
pub fn drive<V: Vm>(vm: &mut V, floor: u32, native_allowed: bool) -> Result<(), V::Stop> {
    drive_from(vm, Mode { floor, tiered: native_allowed }, None)
}

/// Runs the current script as [`drive`] does, when its top frame is a new call of `function`. This skips the lookup of
/// an entry point. The script runs until its call depth falls to `floor`. If `native_allowed` is false, only the
/// interpreter is used.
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

/// Implements [`drive`] and [`drive_call`]. `called` is the top frame's function if that frame is a new call.
#[inline(always)]
fn drive_from<V: Vm>(vm: &mut V, mode: Mode, called: Option<u32>) -> Result<(), V::Stop> {
    // Most runs are short, and are one stretch of native code.
    let outcome =
        if mode.tiered { run_native(vm, mode.floor, called) } else { NativeOutcome::NoEntryPoint };
    match outcome {
        NativeOutcome::Returned => Ok(()),
        NativeOutcome::Exited(ExitReason::Yield) => {
            Err(vm.after_exit(ExitReason::Yield).expect("a yield ends a run"))
        }
        NativeOutcome::Exited(ExitReason::Budget) => {
            alternate(vm, Mode { tiered: false, ..mode }, NativeOutcome::NoEntryPoint)
        }
        first => alternate(vm, mode, first),
    }
}

/// Alternates between the interpreter and native code until the run ends. `outcome` is the result of the latest attempt
/// to run native code.
#[inline(never)]
fn alternate<V: Vm>(vm: &mut V, mut mode: Mode, mut outcome: NativeOutcome) -> Result<(), V::Stop> {
    loop {
        let needs_interpreter = match outcome {
            NativeOutcome::NoEntryPoint => true,
            NativeOutcome::Returned => return Ok(()),
            NativeOutcome::Exited(reason) => {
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
                    ExitReason::Room => !try_grow_frames(vm),
                    _ => false,
                }
            }
        };
        if needs_interpreter {
            if vm.core().debugger.is_active() && vm.core().should_stop() {
                vm.stop_for_debugger();
            }
            match vm.interpret(mode) {
                Pause::Handover => {}
                Pause::Returned => return Ok(()),
                Pause::Stopped(stop) => return Err(stop),
            }
        }
        outcome = if mode.tiered {
            run_native(vm, mode.floor, None)
        } else {
            NativeOutcome::NoEntryPoint
        };
    }
}

/// Grows the frame records after a side exit for lack of [room](ExitReason::Room), for which the VM has already grown
/// its slots, and tells native code the slots' address again. Returns whether there is now more room for frames or for
/// slots. At their limits, neither grows.
#[cold]
fn try_grow_frames<V: Vm>(vm: &mut V) -> bool {
    let room = |core: &Core<_>| (core.execution.frame_room(), core.slot_room());
    let before = room(vm.core());
    vm.core().execution.make_room();
    vm.expose();
    room(vm.core()) != before
}

/// The result of an attempt to run the top frame natively.
#[derive(Clone, Copy)]
enum NativeOutcome {
    /// The top frame has no usable entry point, so the interpreter must run it.
    NoEntryPoint,
    /// The call depth has fallen to the floor.
    Returned,
    /// Native code has taken a side exit, and the state is exact again.
    Exited(ExitReason),
}

/// Returns the entry point for the top frame, or `None` if it must be interpreted. `called` is the frame's function if
/// the frame is a new call. The lookup counts towards the function's hotness, and may request its code.
#[inline(always)]
fn resolve_entry_point<X>(core: &mut Core<X>, called: Option<u32>) -> Option<ResolvedEntryPoint> {
    let tier = core.tier.as_mut()?;
    if !core.allows_native {
        crate::cold_path();
        return None;
    } else if let Some(code) = called.and_then(|function| tier.installed_code(function)) {
        // Entry point 0 checks the fuel itself.
        return Some(ResolvedEntryPoint { code, entry: 0, fuel: 0 });
    }
    let Frame { function, position, base, .. } = core.execution.top();
    // A height under the base becomes one that no entry point accepts.
    let height = core.execution.context.height.checked_sub(base).unwrap_or(u32::MAX);
    tier.visit(function, position, height, &core.execution, &core.accounting)
}

/// Runs the top frame natively from an entry point. Returns `true` if the frame returned, and has been popped. Returns
/// `false` after a side exit, or if room or fuel is lacking; [`Context::exit`](crate::abi::Context::exit) then says
/// why.
///
/// # Safety
/// The entry point must be the top frame's, and the machine must be exposed.
#[inline(always)]
unsafe fn run_frame<V: Vm>(
    vm: &mut V,
    ResolvedEntryPoint { code, entry, fuel: needed }: ResolvedEntryPoint,
) -> bool {
    let execution = &mut vm.core().execution;
    let fuel = execution.fuel();
    let depth = execution.depth();
    let Frame { function, base, .. } = execution.top();
    let frame = execution.top_frame_address();
    let slots = execution.slot_address(base);
    // SAFETY: the function has code, so the machine has a tier.
    if !unsafe { execution.link(function) }.room.is_free(&execution.context, frame, slots) {
        crate::cold_path();
        execution.context.exit = ExitReason::Room as u32;
        return false;
    } else if fuel < needed.into() {
        execution.context.exit = ExitReason::Budget as u32;
        return false;
    }
    execution.context.entry = entry;
    // SAFETY: the code came from the module's source, which the tier keeps alive, and
    // `Module::compiled` vouches that it is this program's. By the contract of `Vm`, the machine starts
    // with its context.
    let fuel_left = unsafe { code(std::ptr::from_mut(vm).cast(), fuel, frame, slots) };
    if fuel_left != EXITED {
        let context = &mut vm.core().execution.context;
        context.fuel = fuel_left;
        context.depth = depth - 1;
        context.height = base.wrapping_add_signed(context.returned_height);
    }
    fuel_left != EXITED
}

/// Runs the top frame natively if it has a matching entry point, and then its callers down to `floor`. `called` is the
/// top frame's function if that frame is a new call.
#[inline(always)]
fn run_native<V: Vm>(vm: &mut V, floor: u32, called: Option<u32>) -> NativeOutcome {
    let core = vm.core();
    let Some(first) = resolve_entry_point(core, called) else { return NativeOutcome::NoEntryPoint };
    core.accounting.begin_native(|| core.execution.instructions());
    core.execution.expose();
    vm.expose();
    // SAFETY: the entry point was resolved for the top frame, and the machine has just been exposed.
    let has_returned = unsafe { run_frame(vm, first) };
    let core = vm.core();
    if has_returned && core.execution.context.depth == floor {
        return NativeOutcome::Returned;
    }
    // This is how nearly every other run ends. The code has made the machine exact by itself.
    if !has_returned && core.execution.context.exit == ExitReason::Yield as u32 {
        core.accounting.count_exit(ExitReason::Yield, || core.execution.top().function);
        return NativeOutcome::Exited(ExitReason::Yield);
    }
    run_callers(vm, floor, has_returned)
}

/// Continues after [`run_frame`], whose result is `has_returned`. Resumes each caller natively for as long as frames
/// return, until the call depth falls to `floor`. After a side exit, writes the state that the interpreter needs to
/// memory, and resumes any panic from a host function.
#[inline(never)]
fn run_callers<V: Vm>(vm: &mut V, floor: u32, mut has_returned: bool) -> NativeOutcome {
    while has_returned {
        if vm.core().execution.context.depth == floor {
            return NativeOutcome::Returned;
        }
        vm.before_caller_resumes();
        let Some(caller) = resolve_entry_point(vm.core(), None) else {
            return NativeOutcome::NoEntryPoint;
        };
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
    core.accounting.count_exit(reason, || core.execution.latest_function());
    if let Some(panic) = core.panic.take() {
        resume_unwind(panic);
    }
    NativeOutcome::Exited(reason)
}
