//! The part of a machine that is the same in every VM.

use std::any::Any;
use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use crate::debugger::Debugger;
use crate::execution_state::fuel_for;
use crate::helpers::Helpers;
use crate::leaf::LeafCall;
use crate::run::{NO_NATIVE_CALLS, fast_path_nesting};
use crate::save::SaveError;
use crate::stats::{Accounting, ActiveEngine};
use crate::tier::Tier;
use crate::watch::{CountHotness, EveryStep, EveryTransfer, Never, UntilEntryPoint};
use crate::{
    Assumption, Assumptions, Bytecode, CallNode, CallTree, ExecutionState, FunctionProfile,
    Interpreter, Limits, Mode, Module, Pause, StackPosition, StackTrace, Stats, Work,
};

/// The VM-independent part of a machine: its execution state, native code, limits and counters. It dereferences to the
/// [`ExecutionState`]. `X` holds the VM's own registers.
#[repr(C)]
pub struct Core<X> {
    /// The registers and frames. This field is first, so that a pointer to the core is a pointer to the context.
    pub(crate) execution: ExecutionState<X>,
    pub(crate) program: Arc<dyn Bytecode>,
    limits: Limits,
    /// The fuel that corresponds to [`Limits::budget`].
    initial_fuel: i64,
    /// The initial fuel and [`Limits::work`], each clamped so that no sum of them overflows. Either clamped amount
    /// still takes years to use up.
    work_for_turns: (i64, i64),
    pub(crate) helpers: Helpers,
    /// The tiering state, or `None` if the module is only interpreted.
    pub(crate) tier: Option<Tier>,
    /// Whether native code may run now: it is wanted, and the debugger is not stepping.
    pub(crate) allows_native: bool,
    /// The latest argument of [`Self::allow_native`], which applies whenever the debugger is not stepping.
    pub(crate) wants_native: bool,
    pub(crate) debugger: Debugger,
    pub(crate) accounting: Accounting,
    /// For each position, how often its instruction has been started, if that is being counted.
    hits: Option<Vec<u64>>,
    call_tree: Option<Box<CallTree>>,
    /// The number of runs in progress.
    pub(crate) nesting: u32,
    /// The value of `nesting` at which [`try_enter`](crate::try_enter) takes its fast path: 0, or `u32::MAX` for never.
    pub(crate) fast_path_nesting: u32,
    /// The native stack position at which the outermost run started.
    pub(crate) outermost: StackPosition,
    /// The instruction count when instructions were last [charged as work](Self::charge_instructions).
    charged_instructions: u64,
    pub(crate) leaf_call: Cell<LeafCall>,
    /// A host function's panic, kept until the native frames have exited and the driver can resume it.
    pub(crate) panic: Option<Box<dyn Any + Send>>,
}

impl<X> Core<X> {
    /// Creates the core of a new machine for `module`. `registers` are the initial values of the VM's own registers,
    /// and `helpers` is the constant `HELPERS` that [`helpers!`](crate::helpers!) generates for the machine.
    pub fn new<P: Bytecode>(
        module: &Module<P>,
        registers: X,
        limits: Limits,
        helpers: Helpers,
    ) -> Self {
        let functions = module.program().function_count() as usize;
        let mut execution = ExecutionState::new(registers, limits.call_depth, functions);
        helpers.expose(&mut execution.context);
        execution.context.stack_limit = NO_NATIVE_CALLS;
        let mut accounting = Accounting::default();
        if module.profiled {
            execution.context.counters = accounting.start_profile(functions);
        }
        let tier = module.source.clone().map(|source| Tier::new(source, functions));
        if let Some(tier) = &tier {
            tier.expose(&mut execution.context);
        }
        let program = module.program().clone();
        Self {
            execution,
            program,
            limits,
            initial_fuel: fuel_for(limits.budget),
            work_for_turns: work_for_turns(&limits),
            helpers,
            allows_native: true,
            tier,
            wants_native: true,
            debugger: Debugger::default(),
            accounting,
            hits: None,
            call_tree: None,
            nesting: 0,
            fast_path_nesting: fast_path_nesting(&limits, module.profiled),
            outermost: StackPosition::here(),
            charged_instructions: 0,
            leaf_call: Cell::new(LeafCall::None),
            panic: None,
        }
    }

    /// Returns the current limits.
    #[inline]
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// Returns the execution state and the limits, borrowed together.
    #[inline]
    pub fn execution_and_limits(&mut self) -> (&mut ExecutionState<X>, &Limits) {
        (&mut self.execution, &self.limits)
    }

    /// Replaces the limits. A new budget applies from the next time the VM refuels.
    pub fn set_limits(&mut self, limits: Limits) {
        self.limits = limits;
        self.initial_fuel = fuel_for(limits.budget);
        self.work_for_turns = work_for_turns(&limits);
        self.fast_path_nesting = fast_path_nesting(&limits, self.accounting.is_profiling());
        self.execution.set_depth_limit(limits.call_depth);
    }

    /// Starts a new budget. Resets both the fuel, which counts instructions, and the remaining [`Work`], which counts
    /// slow operations, to [`Limits::budget`].
    #[inline]
    pub(crate) fn refuel(&mut self) {
        self.refuel_turn();
        self.execution.allow_work_for(self.initial_fuel);
    }

    /// Resets the fuel (the instructions that may still run) to [`Limits::budget`], for the next turn of a scheduled
    /// script. The remaining [`Work`] is not reset, because all the turns in one call from the host share it.
    #[inline]
    pub fn refuel_turn(&mut self) {
        self.execution.replace_fuel(self.initial_fuel);
    }

    /// Sets the allowance of [`Work`] for an outermost run, in a VM whose scripts are coroutines that take turns. All
    /// its turns and nested runs together may do the work of one budget, at `instruction_cost` units for each
    /// instruction, plus [`Limits::work`].
    #[inline]
    pub(crate) fn allow_work_for_turns(&mut self, instruction_cost: u8) {
        let (instructions, more) = self.work_for_turns;
        self.execution.work = Work::new(instructions * i64::from(instruction_cost) + more);
        self.charged_instructions = self.execution.instructions();
    }

    /// Charges `instruction_cost` units of [`Work`] for each instruction started since the last such charge, plus
    /// `more` units. Returns whether the work is still within its limit.
    ///
    /// The instruction count must be exact, as it is between the turns of two scripts and in a host function.
    #[inline]
    pub fn charge_instructions(&mut self, instruction_cost: u8, more: usize) -> bool {
        let now = self.execution.instructions();
        let count = now.wrapping_sub(std::mem::replace(&mut self.charged_instructions, now));
        self.execution
            .work
            .charge((count as usize).wrapping_mul(instruction_cost.into()).wrapping_add(more))
    }

    /// Returns whether a run is in progress, which means that the caller is inside one of its host functions.
    #[inline]
    pub fn is_running(&self) -> bool {
        self.nesting > 0
    }

    /// Returns [`SaveError::Running`] if a run is in progress, since a machine cannot be saved or restored then.
    pub fn require_idle(&self) -> Result<(), SaveError> {
        if self.is_running() { Err(SaveError::Running) } else { Ok(()) }
    }

    /// Returns an error if a save with this many script instances would exceed [`Limits::instances`].
    pub fn require_room_for(&self, instances: usize) -> Result<(), SaveError> {
        if instances <= self.limits.instances { Ok(()) } else { Err(SaveError::Limit("instances")) }
    }

    /// Marks `assumption` as broken on this machine, and stops using native code that relies on it.
    pub fn invalidate(&mut self, assumption: Assumption) {
        if let Some(tier) = &mut self.tier {
            tier.invalidate(assumption, &self.execution);
        }
    }

    /// Counts a [type feedback miss](crate::abi::ExitReason::Miss) in the top frame's function.
    ///
    /// `blame` receives the assumptions that are still allowed, and returns the one that the miss counts against, if
    /// any. After enough misses that assumption is invalidated.
    pub fn count_miss(&mut self, blame: impl FnOnce(&Assumptions) -> Option<Assumption>) {
        if let Some(tier) = &mut self.tier
            && let Some(assumption) = blame(tier.allowed())
        {
            tier.count_miss(self.execution.top().function, assumption, &self.execution);
        }
    }

    /// Records whether the host [overrides](ExecutionState::is_overridden) `function`. Native calls of an overridden
    /// function exit with [`Override`](crate::abi::ExitReason::Override).
    pub fn set_overridden(&mut self, function: u32, overridden: bool) {
        self.execution.overridden[function as usize] = overridden;
        if let Some(tier) = &mut self.tier {
            tier.refresh_link(function, &self.execution);
        }
    }

    /// Forces a function to run in the interpreter, even where it has been inlined.
    pub fn keep_interpreted(&mut self, function: u32) {
        if let Some(tier) = &mut self.tier {
            tier.hold(function, &self.execution);
        }
        self.execution.invalidate_native_frames();
    }

    /// Runs `interpreter` until it pauses, under the [`Watch`](crate::Watch) that suits `mode`, the top function's
    /// native code and any active profile, debugger or coverage count.
    #[inline(always)]
    pub fn interpret<I>(&mut self, mode: Mode, interpreter: I) -> Pause<I::Stop>
    where
        I: Interpreter<Registers = X>,
    {
        self.accounting.end_native(|| self.execution.instructions());
        if self.accounting.is_profiling() || self.debugger.is_active() || self.hits.is_some() {
            return self.interpret_for_tools(mode, interpreter);
        }
        let execution = &mut self.execution;
        let limits = &self.limits;
        let floor = mode.floor;
        let Some(tier) = self.tier.as_mut().filter(|_| mode.tiered && self.allows_native) else {
            return interpreter.run(execution, limits, floor, Never);
        };
        let function = execution.top().function;
        match tier.unit(function) {
            Some(unit) => {
                interpreter.run(execution, limits, floor, UntilEntryPoint::new(function, unit))
            }
            None => interpreter.run(execution, limits, floor, CountHotness(&mut tier.countdowns)),
        }
    }

    /// Runs `interpreter` while a profile, the debugger, hit counting or a call tree is active.
    #[cold]
    fn interpret_for_tools<I>(&mut self, mode: Mode, interpreter: I) -> Pause<I::Stop>
    where
        I: Interpreter<Registers = X>,
    {
        let execution = &mut self.execution;
        let limits = &self.limits;
        let floor = mode.floor;
        let function = execution.top().function;
        let is_profiling = self.accounting.is_profiling();
        if is_profiling {
            self.accounting.switch(execution.instructions(), ActiveEngine::Interpreter(function));
        }
        if let Some(tree) = &mut self.call_tree {
            tree.switch(execution.instructions(), execution.frames());
        }
        let hits = self.hits.as_mut();
        let stops_at_steps = self.debugger.watches(function);
        if stops_at_steps || hits.is_some() {
            let stops_at_transfers =
                is_profiling || self.debugger.is_active() || self.call_tree.is_some();
            return interpreter.run(
                execution,
                limits,
                floor,
                EveryStep { hits, stops_at_steps, stops_at_transfers },
            );
        }
        let tier = self.tier.as_ref().filter(|_| mode.tiered && self.allows_native);
        match tier.and_then(|tier| tier.unit(function)) {
            Some(unit) => {
                interpreter.run(execution, limits, floor, UntilEntryPoint::new(function, unit))
            }
            None => interpreter.run(execution, limits, floor, EveryTransfer),
        }
    }

    /// Disables or enables native code. Scripts that are running change engine at their next stop.
    pub fn allow_native(&mut self, allow: bool) {
        self.wants_native = allow;
        self.allows_native = allow && !self.debugger.is_stepping;
        self.execution.invalidate_native_frames();
    }

    /// Starts counting *hits*: how often each instruction is started. Does nothing if the module can have native code.
    pub fn count_hits(&mut self) {
        self.hits = if self.tier.is_none() { Some(Vec::new()) } else { None };
    }

    /// Returns, for each position, how often its instruction has been started since [`Self::count_hits`]. The slice
    /// ends at the highest position that has been reached.
    pub fn hits(&self) -> &[u64] {
        self.hits.as_deref().unwrap_or_default()
    }

    /// Returns the positions that have at least one [hit](Self::hits), in ascending order.
    pub fn reached_positions(&self) -> Vec<u32> {
        let reached = (0..).zip(self.hits()).filter(|&(_, &hits)| hits > 0);
        reached.map(|(position, _)| position).collect()
    }

    /// Starts counting instructions by call stack, as well as their [hits](Self::hits). Does nothing if the module can
    /// have native code.
    pub fn start_call_tree(&mut self) {
        self.count_hits();
        let now = self.execution.instructions();
        self.call_tree =
            if self.tier.is_none() { Some(Box::new(CallTree::new(now))) } else { None };
    }

    /// Returns the call tree, if one has been [started](Self::start_call_tree).
    pub fn call_tree(&mut self) -> Option<&mut CallTree> {
        self.call_tree.as_deref_mut()
    }

    /// Stops counting by call stack, and returns the tree's nodes. The result is empty if no tree was started.
    pub fn finish_call_tree(&mut self) -> Vec<CallNode> {
        match self.call_tree.take() {
            Some(tree) => tree.finish(self.execution.instructions()),
            None => Vec::new(),
        }
    }

    /// Returns whether the module has, or may get, native code.
    pub fn is_tiered(&self) -> bool {
        self.tier.is_some()
    }

    /// Builds a stack trace from `(function, position)` pairs, newest first. Inside a [leaf](Self::begin_leaf) the
    /// trace is empty.
    pub fn stack_trace(&self, sites: impl Iterator<Item = (u32, u32)>) -> StackTrace {
        let sites = if self.check_not_in_leaf() { sites.collect() } else { Vec::new() };
        StackTrace::new(self.program.clone(), sites)
    }

    /// Gives back the fuel for `count` instructions of the top frame that native code charged but never started.
    #[cold]
    pub fn refund(&mut self, count: u32) {
        self.execution.context.fuel += i64::from(count);
        self.accounting.refund(self.execution.top().function, count);
    }

    /// Returns counts of what the machine has run so far. Inside a [leaf](Self::begin_leaf) they are all zero.
    pub fn stats(&self) -> Stats {
        if self.check_not_in_leaf() {
            self.accounting.stats(self.execution.instructions())
        } else {
            Stats::default()
        }
    }

    /// Returns the counts of each function that has run, hottest first. The result is empty if the module is not
    /// profiled, or inside a [leaf](Self::begin_leaf).
    pub fn profile(&self) -> Vec<FunctionProfile> {
        if self.check_not_in_leaf() { self.accounting.profile(&*self.program) } else { Vec::new() }
    }
}

/// Returns [`Limits::budget`] as an amount of fuel, and [`Limits::work`], clamped so that computing a work allowance
/// cannot overflow.
fn work_for_turns(limits: &Limits) -> (i64, i64) {
    (fuel_for(limits.budget).min(1 << 54), limits.work.min(1 << 61) as i64)
}

impl<X> Deref for Core<X> {
    type Target = ExecutionState<X>;

    #[inline(always)]
    fn deref(&self) -> &ExecutionState<X> {
        &self.execution
    }
}

impl<X> DerefMut for Core<X> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut ExecutionState<X> {
        &mut self.execution
    }
}
