//! Calls from the host into scripts.
//!
//! A *run* is one such call. It is *nested* if a host function makes it, and otherwise *outermost*. A run may
//! [`drive`](crate::drive) any number of times.

use std::fmt;

use scopeguard::ScopeGuard;

use crate::stats::Runner;
use crate::{Core, Limit, LimitReached, Limits, StackPosition, Vm, in_default_float_mode};

/// The limit on the native stack outside a run. No stack pointer is above it, so native code that is driven
/// there cannot overflow a stack that nobody has measured.
pub(crate) const NO_NATIVE_CALLS: usize = usize::MAX;

/// The nesting at which a run needs nothing but a start: 0, unless no run is allowed or there is a profile.
pub(crate) fn plain_nesting(limits: &Limits, is_profiling: bool) -> u32 {
    if limits.nesting > 0 && !is_profiling { 0 } else { u32::MAX }
}

/// Where a run gets its fuel and its work. Nested runs always share the work of the outermost.
#[derive(Clone, Copy, Debug)]
pub enum Budget {
    /// The outermost run gets one budget of fuel, and as much work. Nested runs share both.
    Shared,
    /// Each turn has its own fuel, so instructions count as work too. The outermost run gets the work of one
    /// budget, and [`Limits::work`](crate::Limits::work) more.
    Turns {
        /// The work that one instruction counts as.
        instruction_cost: u8,
        /// The work of starting this run if it is nested. Past the limit on work, it is then refused.
        nested_cost: usize,
        /// Whether this run gets a budget of fuel, while that of the run under it is set aside.
        has_own_fuel: bool,
    },
}

impl Budget {
    /// For an outermost run that deals out the fuel of its turns itself.
    pub const fn of_frame(instruction_cost: u8) -> Self {
        Self::Turns { instruction_cost, nested_cost: 0, has_own_fuel: false }
    }
}

/// Why one more run cannot start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryRefused {
    /// It would be past [`Limits::nesting`](crate::Limits::nesting).
    Limit(LimitReached),
    /// The thread's native stack has no room for it.
    NativeStack,
    /// The runs under it have done more than [`Limits::work`](crate::Limits::work) allows. Only a run with
    /// [`Budget::Turns`] is refused for that.
    Work(LimitReached),
}

impl fmt::Display for EntryRefused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Limit(limit) | Self::Work(limit) => limit.fmt(f),
            Self::NativeStack => f.write_str(
                "the thread's stack has no room for another run; give the thread a larger stack",
            ),
        }
    }
}

/// Makes a run, nested or outermost, unless a limit refuses it.
///
/// For a nested run, `set_aside` first takes what the VM must keep of the run under it. `restore` gets that
/// back, or `None` after an outermost run. It is called even if a host function panics in `run`.
#[inline(always)]
pub fn try_enter<V: Vm, S, R>(
    vm: &mut V,
    budget: Budget,
    set_aside: impl FnOnce(&mut V) -> S,
    run: impl FnOnce(&mut V) -> R,
    restore: impl FnOnce(&mut V, Option<S>),
) -> Result<R, EntryRefused> {
    let (core, position) = (vm.core(), StackPosition::here());
    if core.nesting != core.plain_nesting || !position.has_room() {
        return enter_otherwise(vm, budget, position, set_aside, run, restore);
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

/// Makes a run that is nested or profiled, or refuses it.
#[cold]
#[inline(never)]
fn enter_otherwise<V: Vm, S, R>(
    vm: &mut V,
    budget: Budget,
    position: StackPosition,
    set_aside: impl FnOnce(&mut V) -> S,
    run: impl FnOnce(&mut V) -> R,
    restore: impl FnOnce(&mut V, Option<S>),
) -> Result<R, EntryRefused> {
    let outer = vm.core().begin_otherwise(budget, position)?;
    let state = (vm.core().nesting > 1).then(|| set_aside(vm));
    Ok(run_then(vm, run, |vm| {
        restore(vm, state);
        vm.core().end_otherwise(outer);
    }))
}

/// Makes a run that no limit refuses, such as a game's frame. No other run may be in progress. `restore` is
/// called even if a host function panics in `run`.
#[inline(always)]
pub fn enter_outermost<V: Vm, R>(
    vm: &mut V,
    budget: Budget,
    run: impl FnOnce(&mut V) -> R,
    restore: impl FnOnce(&mut V),
) -> R {
    let core = vm.core();
    assert!(!core.is_running(), "a host function cannot start an outermost run");
    let runner = core.ledger.runner();
    core.begin_outermost(budget, StackPosition::here());
    run_then(
        vm,
        run,
        #[inline(always)]
        |vm| {
            restore(vm);
            let core = vm.core();
            core.end_outermost();
            if core.ledger.is_profiling() {
                core.ledger.switch(core.thread.instructions(), runner);
            }
        },
    )
}

/// Calls `run` in the floating-point mode that the VM needs, and then `end`, even if `run` panics.
///
/// Unoptimised code gives each inlined copy its own stack slots, which every nested run would pay for.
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

/// What the core keeps of the run under a nested one.
#[derive(Clone, Copy)]
struct Outer {
    runner: Runner,
    stack_limit: usize,
    /// The outer run's fuel, unless the nested run shares that.
    fuel: Option<i64>,
}

impl<X> Core<X> {
    #[inline(always)]
    fn begin_outermost(&mut self, budget: Budget, position: StackPosition) {
        (self.nesting, self.outermost) = (1, position);
        self.thread.context.stack_limit = position.call_limit(self.limits().native_stack_bytes, 0);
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

    #[inline(always)]
    fn end_outermost(&mut self) {
        (self.nesting, self.thread.context.stack_limit) = (0, NO_NATIVE_CALLS);
    }

    /// Starts a run that is nested or profiled, or refuses it.
    #[inline]
    fn begin_otherwise(
        &mut self,
        budget: Budget,
        position: StackPosition,
    ) -> Result<Outer, EntryRefused> {
        if self.nesting >= self.limits().nesting {
            return Err(EntryRefused::Limit(Limit::Nesting.reached(self.limits())));
        }
        if !position.has_room() || !self.outermost.admits(self.nesting) {
            return Err(EntryRefused::NativeStack);
        }
        let (runner, stack_limit) = (self.ledger.runner(), self.thread.context.stack_limit);
        let mut outer = Outer { runner, stack_limit, fuel: None };
        if !self.is_running() {
            self.begin_outermost(budget, position);
            return Ok(outer);
        }
        if let Budget::Turns { instruction_cost, nested_cost, has_own_fuel } = budget {
            if !self.charge_instructions(instruction_cost, nested_cost) {
                return Err(EntryRefused::Work(Limit::Work.reached(self.limits())));
            }
            if has_own_fuel {
                outer.fuel = Some(self.fuel());
                self.refuel_turn();
            }
        }
        self.thread.context.stack_limit =
            position.call_limit(self.limits().native_stack_bytes, self.nesting);
        self.nesting += 1;
        Ok(outer)
    }

    #[inline]
    fn end_otherwise(&mut self, Outer { runner, stack_limit, fuel }: Outer) {
        self.nesting -= 1;
        self.thread.context.stack_limit = stack_limit;
        if let Some(fuel) = fuel {
            self.thread.replace_fuel(fuel);
        }
        self.ledger.switch(self.thread.instructions(), runner);
        // Native code below tested its fuel before this run took some.
        if self.tier.as_ref().is_some_and(|tier| self.fuel() < tier.longest_span.into()) {
            self.invalidate_native_frames();
        }
    }
}
