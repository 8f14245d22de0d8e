//! Starts and ends runs, and enforces the limits on them.
//!
//! A *run* is one call from the host into scripts. It is *nested* if a host function makes it, and otherwise
//! *outermost*. A run may call [`drive`](crate::drive) any number of times.

use std::fmt;

use scopeguard::ScopeGuard;

use crate::stats::ActiveEngine;
use crate::{Core, Limit, LimitReached, Limits, StackPosition, Vm, in_default_float_mode};

/// The native stack limit outside a run. No stack pointer is above it, so native code that is driven outside a run
/// makes no native calls, and cannot overflow a stack that has not been measured.
pub(crate) const NO_NATIVE_CALLS: usize = usize::MAX;

/// Returns the nesting level at which [`try_enter`] may take its fast path. That is 0, or `u32::MAX` (never) if the
/// limits allow no run or the machine is profiled.
pub(crate) fn fast_path_nesting(limits: &Limits, is_profiling: bool) -> u32 {
    if limits.nesting > 0 && !is_profiling { 0 } else { u32::MAX }
}

/// How a run gets its fuel, which counts instructions, and its allowance of [`Work`](crate::Work), which counts slow
/// operations. Nested runs always share the work of the outermost run.
#[derive(Clone, Copy, Debug)]
pub enum Budget {
    /// The outermost run gets one budget of fuel, and as much work. Nested runs share both.
    Shared,
    /// Scripts are coroutines, and each turn (from a resumption to the next yield) has its own fuel, so instructions
    /// count as work too. The outermost run gets the work of one budget, and [`Limits::work`](crate::Limits::work)
    /// more.
    Turns {
        /// The units of work that one instruction counts as.
        instruction_cost: u8,
        /// The units of work charged for starting this run if it is nested. If that exceeds the limit on work, the run
        /// is refused.
        nested_cost: usize,
        /// Whether this run gets a fresh budget of fuel. The fuel of any enclosing run is restored afterwards.
        has_own_fuel: bool,
    },
}

impl Budget {
    /// Returns the budget for an outermost run, such as a game's frame, that resumes several scripts in turn and gives
    /// each its own fuel. One instruction counts as `instruction_cost` units of [`Work`](crate::Work).
    pub const fn of_frame(instruction_cost: u8) -> Self {
        Self::Turns { instruction_cost, nested_cost: 0, has_own_fuel: false }
    }
}

/// The reason why a run cannot start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunRefused {
    /// The run would exceed [`Limits::nesting`](crate::Limits::nesting).
    Limit(LimitReached),
    /// The OS thread's native stack has no room for the run.
    NativeStack,
    /// The enclosing runs have done more work than [`Limits::work`](crate::Limits::work) allows. Only a run with
    /// [`Budget::Turns`] is refused for this reason.
    Work(LimitReached),
}

impl fmt::Display for RunRefused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Limit(limit) | Self::Work(limit) => limit.fmt(f),
            Self::NativeStack => f.write_str(
                "the thread's stack has no room for another run; give the thread a larger stack",
            ),
        }
    }
}

/// Calls `run` as a nested or an outermost run, and returns its result, unless a limit refuses the run.
///
/// For a nested run, `set_aside` is called first, and returns the state that the VM must preserve for the enclosing
/// run. `restore` receives that state afterwards, or `None` after an outermost run. `restore` is called even if a host
/// function panics in `run`.
#[inline(always)]
pub fn try_enter<V: Vm, S, R>(
    vm: &mut V,
    budget: Budget,
    set_aside: impl FnOnce(&mut V) -> S,
    run: impl FnOnce(&mut V) -> R,
    restore: impl FnOnce(&mut V, Option<S>),
) -> Result<R, RunRefused> {
    let core = vm.core();
    let position = StackPosition::here();
    if core.nesting != core.fast_path_nesting || !position.has_room() {
        return enter_slow_path(vm, budget, position, set_aside, run, restore);
    }
    core.begin_outermost(budget, position);
    Ok(run_then(
        vm,
        run,
        #[inline(always)]
        |vm| {
            restore(vm, None);
            vm.core().end_outermost();
        },
    ))
}

/// Handles the cases of [`try_enter`] in which the run is nested, profiled or refused.
#[cold]
#[inline(never)]
fn enter_slow_path<V: Vm, S, R>(
    vm: &mut V,
    budget: Budget,
    position: StackPosition,
    set_aside: impl FnOnce(&mut V) -> S,
    run: impl FnOnce(&mut V) -> R,
    restore: impl FnOnce(&mut V, Option<S>),
) -> Result<R, RunRefused> {
    let outer = vm.core().begin_slow_path(budget, position)?;
    let state = if vm.core().nesting > 1 { Some(set_aside(vm)) } else { None };
    Ok(run_then(vm, run, |vm| {
        restore(vm, state);
        vm.core().end_slow_path(outer);
    }))
}

/// Calls `run` as an outermost run that no limit can refuse, such as a game's frame. `restore` is called afterwards,
/// even if a host function panics in `run`.
///
/// # Panics
/// Panics if another run is in progress.
#[inline(always)]
pub fn enter_outermost<V: Vm, R>(
    vm: &mut V,
    budget: Budget,
    run: impl FnOnce(&mut V) -> R,
    restore: impl FnOnce(&mut V),
) -> R {
    let core = vm.core();
    assert!(!core.is_running(), "a host function cannot start an outermost run");
    let engine = core.accounting.engine();
    core.begin_outermost(budget, StackPosition::here());
    run_then(
        vm,
        run,
        #[inline(always)]
        |vm| {
            restore(vm);
            let core = vm.core();
            core.end_outermost();
            if core.accounting.is_profiling() {
                core.accounting.switch(core.execution.instructions(), engine);
            }
        },
    )
}

/// Calls `run` in the floating-point mode that the VM needs, and then `end`, even if `run` panics.
///
/// Debug builds do not inline this function: unoptimised code gives each inlined copy its own stack slots, which every
/// nested run would pay for.
#[cfg_attr(not(debug_assertions), inline(always))]
fn run_then<V: Vm, R>(vm: &mut V, run: impl FnOnce(&mut V) -> R, end: impl FnOnce(&mut V)) -> R {
    let mut guard = scopeguard::guard((vm, end), |(vm, end)| end(vm));
    let result = if V::COMPUTES_FLOATS {
        let vm = &mut *guard.0;
        in_default_float_mode(
            #[inline(always)]
            move || run(vm),
        )
    } else {
        run(guard.0)
    };
    // Dropping the guard would do the same, but is not inlined.
    let (vm, end) = ScopeGuard::into_inner(guard);
    end(vm);
    result
}

/// The core's state from before a nested or profiled run, which is restored when that run ends.
#[derive(Clone, Copy)]
struct OuterRun {
    engine: ActiveEngine,
    stack_limit: usize,
    /// The enclosing run's fuel, or `None` if the nested run shares it.
    fuel: Option<i64>,
}

impl<X> Core<X> {
    /// Sets the nesting level, native stack limit, fuel and work for an outermost run that starts at `position`.
    #[inline(always)]
    fn begin_outermost(&mut self, budget: Budget, position: StackPosition) {
        self.nesting = 1;
        self.outermost = position;
        self.execution.context.stack_limit =
            position.call_limit(self.limits().native_stack_bytes, 0);
        match budget {
            Budget::Shared => self.refuel(),
            Budget::Turns { instruction_cost, has_own_fuel, .. } => {
                self.allow_work_for_turns(instruction_cost);
                if has_own_fuel {
                    self.refuel_turn();
                }
            }
        }
    }

    /// Records that no run is in progress, and forbids native calls until the next one starts.
    #[inline(always)]
    fn end_outermost(&mut self) {
        self.nesting = 0;
        self.execution.context.stack_limit = NO_NATIVE_CALLS;
    }

    /// Checks the limits and starts a nested or profiled run. Returns the state to pass to [`Self::end_slow_path`].
    #[inline]
    fn begin_slow_path(
        &mut self,
        budget: Budget,
        position: StackPosition,
    ) -> Result<OuterRun, RunRefused> {
        if self.nesting >= self.limits().nesting {
            return Err(RunRefused::Limit(Limit::Nesting.reached(self.limits())));
        }
        if !position.has_room() || !self.outermost.admits(self.nesting) {
            return Err(RunRefused::NativeStack);
        }
        let engine = self.accounting.engine();
        let stack_limit = self.execution.context.stack_limit;
        let mut outer = OuterRun { engine, stack_limit, fuel: None };
        if !self.is_running() {
            self.begin_outermost(budget, position);
            return Ok(outer);
        }
        if let Budget::Turns { instruction_cost, nested_cost, has_own_fuel } = budget {
            if !self.charge_instructions(instruction_cost, nested_cost) {
                return Err(RunRefused::Work(Limit::Work.reached(self.limits())));
            }
            if has_own_fuel {
                outer.fuel = Some(self.fuel());
                self.refuel_turn();
            }
        }
        self.execution.context.stack_limit =
            position.call_limit(self.limits().native_stack_bytes, self.nesting);
        self.nesting += 1;
        Ok(outer)
    }

    /// Ends a run that [`Self::begin_slow_path`] started, and restores the state from before it.
    #[inline]
    fn end_slow_path(&mut self, OuterRun { engine, stack_limit, fuel }: OuterRun) {
        self.nesting -= 1;
        self.execution.context.stack_limit = stack_limit;
        if let Some(fuel) = fuel {
            self.execution.replace_fuel(fuel);
        }
        self.accounting.switch(self.execution.instructions(), engine);
        // The enclosing run's native code checked its fuel before this run used some, so it may no longer have enough.
        if self.tier.as_ref().is_some_and(|tier| self.fuel() < tier.longest_span.into()) {
            self.invalidate_native_frames();
        }
    }
}
