//! The part of a machine that is the same in every VM.

use std::any::Any;
use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use crate::debugger::Debugger;
use crate::entry::{NO_NATIVE_CALLS, plain_nesting};
use crate::execution_state::fuel_for;
use crate::helpers::Helpers;
use crate::leaf::LeafCall;
use crate::save::SaveError;
use crate::stats::{Ledger, Runner};
use crate::tier::Tier;
use crate::watch::{EveryStep, EveryTransfer, Heat, Never, Seek};
use crate::{
    Assumption, Assumptions, Bytecode, CallNode, CallTree, ExecutionState, FunctionProfile,
    Interpreter, Limits, Mode, Module, Pause, StackPosition, StackTrace, Stats, Work,
};

/// The running thread, the native code, the limits and the counters of one machine. It dereferences to
/// the thread.
#[repr(C)]
pub struct Core<X> {
    /// The registers and frames. They come first: a pointer to the core is the native context.
    pub(crate) thread: ExecutionState<X>,
    pub(crate) program: Arc<dyn Bytecode>,
    limits: Limits,
    /// The fuel for the budget of the limits.
    initial_fuel: i64,
    /// That fuel and [`Limits::work`], each cut to where no sum of them overflows. Either still takes years.
    work_for_turns: (i64, i64),
    pub(crate) helpers: Helpers,
    pub(crate) tier: Option<Tier>,
    /// Whether the tier's code may run.
    pub(crate) allows_native: bool,
    /// Whether it may when the debugger is not stepping.
    pub(crate) wants_native: bool,
    pub(crate) debugger: Debugger,
    pub(crate) ledger: Ledger,
    /// For each position, how often its instruction has been started, if that is being counted.
    hits: Option<Vec<u64>>,
    call_tree: Option<Box<CallTree>>,
    /// The number of runs in progress.
    pub(crate) nesting: u32,
    /// The value of `nesting` at which a new run takes the short way in.
    pub(crate) plain_nesting: u32,
    /// Where the oldest of the runs in progress has started.
    pub(crate) outermost: StackPosition,
    /// The instructions that had been started when they were last [charged for](Self::charge_instructions).
    charged_instructions: u64,
    pub(crate) leaf_call: Cell<LeafCall>,
    /// A host function's panic, on its way past native frames.
    pub(crate) panic: Option<Box<dyn Any + Send>>,
}

impl<X> Core<X> {
    /// The core of a new machine for `module`.
    pub fn new<P: Bytecode>(
        module: &Module<P>,
        registers: X,
        limits: Limits,
        helpers: Helpers,
    ) -> Self {
        let functions = module.program().function_count() as usize;
        let mut thread = ExecutionState::new(registers, limits.call_depth, functions);
        helpers.expose(&mut thread.context);
        thread.context.stack_limit = NO_NATIVE_CALLS;
        let mut ledger = Ledger::default();
        if module.profiled {
            thread.context.counters = ledger.start_profile(functions);
        }
        let tier = module.source.clone().map(|source| Tier::new(source, functions));
        if let Some(tier) = &tier {
            tier.expose(&mut thread.context);
        }
        let program = module.program().clone();
        Self {
            thread,
            program,
            limits,
            initial_fuel: fuel_for(limits.budget),
            work_for_turns: work_for_turns(&limits),
            helpers,
            allows_native: true,
            tier,
            wants_native: true,
            debugger: Debugger::default(),
            ledger,
            hits: None,
            call_tree: None,
            nesting: 0,
            plain_nesting: plain_nesting(&limits, module.profiled),
            outermost: StackPosition::here(),
            charged_instructions: 0,
            leaf_call: Cell::new(LeafCall::None),
            panic: None,
        }
    }

    /// The limits in force.
    #[inline]
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// The thread, together with the limits that it runs under.
    #[inline]
    pub fn execution_and_limits(&mut self) -> (&mut ExecutionState<X>, &Limits) {
        (&mut self.thread, &self.limits)
    }

    /// Replaces the limits. A new budget applies from the next time the VM refuels.
    pub fn set_limits(&mut self, limits: Limits) {
        (self.limits, self.initial_fuel) = (limits, fuel_for(limits.budget));
        self.work_for_turns = work_for_turns(&limits);
        self.plain_nesting = plain_nesting(&limits, self.ledger.is_profiling());
        self.thread.set_depth_limit(limits.call_depth);
    }

    /// Replaces the fuel, and the [work](ExecutionState::charge) that may be done, by the budget of the limits.
    #[inline]
    pub(crate) fn refuel(&mut self) {
        self.refuel_turn();
        self.thread.allow_work_for(self.initial_fuel);
    }

    /// Replaces only the fuel by the budget of the limits, for one of several turns that share their work.
    #[inline]
    pub fn refuel_turn(&mut self) {
        self.thread.replace_fuel(self.initial_fuel);
    }

    /// Starts a call from the host in a VM with turns. All its turns and nested runs together may do the
    /// work of one budget, at `instruction_cost` units for each instruction, and [`Limits::work`] more.
    #[inline]
    pub(crate) fn allow_work_for_turns(&mut self, instruction_cost: u8) {
        let (instructions, more) = self.work_for_turns;
        self.thread.work = Work::new(instructions * i64::from(instruction_cost) + more);
        self.charged_instructions = self.thread.instructions();
    }

    /// Charges for the instructions that have run since the last time, and `more` units. Returns whether
    /// the work is still within its limit. The instruction count must be exact, as it is between turns and
    /// in a host function.
    #[inline]
    pub fn charge_instructions(&mut self, instruction_cost: u8, more: usize) -> bool {
        let now = self.thread.instructions();
        let count = now.wrapping_sub(std::mem::replace(&mut self.charged_instructions, now));
        self.thread
            .work
            .charge((count as usize).wrapping_mul(instruction_cost.into()).wrapping_add(more))
    }

    /// Whether a run is in progress, so that the caller is one of its host functions.
    #[inline]
    pub fn is_running(&self) -> bool {
        self.nesting > 0
    }

    /// Refuses to save or restore while a run is in progress.
    pub fn require_idle(&self) -> Result<(), SaveError> {
        if self.is_running() { Err(SaveError::Running) } else { Ok(()) }
    }

    /// Refuses a save with more instances than the limit allows.
    pub fn require_room_for(&self, instances: usize) -> Result<(), SaveError> {
        (instances <= self.limits.instances).then_some(()).ok_or(SaveError::Limit("instances"))
    }

    /// Stops using native code that relies on `assumption`.
    pub fn invalidate(&mut self, assumption: Assumption) {
        if let Some(tier) = &mut self.tier {
            tier.invalidate(assumption, &self.thread);
        }
    }

    /// Counts a [miss](crate::abi::ExitReason::Miss) of the top frame. `blame` chooses among the allowed assumptions
    /// the one that it counts against.
    pub fn count_miss(&mut self, blame: impl FnOnce(&Assumptions) -> Option<Assumption>) {
        if let Some(tier) = &mut self.tier
            && let Some(assumption) = blame(tier.allowed())
        {
            tier.count_miss(self.thread.top().function, assumption, &self.thread);
        }
    }

    /// Says whether `function` [is overridden](ExecutionState::is_overridden). Native calls of it then exit with
    /// [`Override`](crate::abi::ExitReason::Override).
    pub fn set_overridden(&mut self, function: u32, overridden: bool) {
        self.thread.overridden[function as usize] = overridden;
        if let Some(tier) = &mut self.tier {
            tier.review(function, &self.thread);
        }
    }

    /// Leaves a function to the interpreter, also where it has been inlined.
    pub fn keep_interpreted(&mut self, function: u32) {
        if let Some(tier) = &mut self.tier {
            tier.hold(function, &self.thread);
        }
        self.thread.invalidate_native_frames();
    }

    /// Runs `interpreter` under the watch that `mode` calls for.
    #[inline(always)]
    pub fn interpret<I>(&mut self, mode: Mode, interpreter: I) -> Pause<I::Stop>
    where
        I: Interpreter<Registers = X>,
    {
        self.ledger.end_native(|| self.thread.instructions());
        if self.ledger.is_profiling() || self.debugger.is_active() || self.hits.is_some() {
            return self.interpret_for_tools(mode, interpreter);
        }
        let (thread, limits, floor) = (&mut self.thread, &self.limits, mode.floor);
        let Some(tier) = self.tier.as_mut().filter(|_| mode.tiered && self.allows_native) else {
            return interpreter.run(thread, limits, floor, Never);
        };
        let function = thread.top().function;
        match tier.unit(function) {
            Some(unit) => interpreter.run(thread, limits, floor, Seek::new(function, unit)),
            None => interpreter.run(thread, limits, floor, Heat(&mut tier.countdowns)),
        }
    }

    #[cold]
    fn interpret_for_tools<I>(&mut self, mode: Mode, interpreter: I) -> Pause<I::Stop>
    where
        I: Interpreter<Registers = X>,
    {
        let (thread, limits, floor) = (&mut self.thread, &self.limits, mode.floor);
        let (function, is_profiling) = (thread.top().function, self.ledger.is_profiling());
        if is_profiling {
            self.ledger.switch(thread.instructions(), Runner::Interpreter(function));
        }
        if let Some(tree) = &mut self.call_tree {
            tree.switch(thread.instructions(), thread.frames());
        }
        let (hits, stops) = (self.hits.as_mut(), self.debugger.watches(function));
        if stops || hits.is_some() {
            let sees_transfers =
                is_profiling || self.debugger.is_active() || self.call_tree.is_some();
            return interpreter.run(
                thread,
                limits,
                floor,
                EveryStep { hits, stops, sees_transfers },
            );
        }
        let tier = self.tier.as_ref().filter(|_| mode.tiered && self.allows_native);
        match tier.and_then(|tier| tier.unit(function)) {
            Some(unit) => interpreter.run(thread, limits, floor, Seek::new(function, unit)),
            None => interpreter.run(thread, limits, floor, EveryTransfer),
        }
    }

    /// Turns native code off or on again. Running scripts change engine at their next stop.
    pub fn allow_native(&mut self, allow: bool) {
        (self.wants_native, self.allows_native) = (allow, allow && !self.debugger.is_stepping);
        self.thread.invalidate_native_frames();
    }

    /// Starts counting how often each instruction is started, if there is no native code.
    pub fn count_hits(&mut self) {
        self.hits = self.tier.is_none().then(Vec::new);
    }

    /// For each position, how often its instruction has been started since [`Self::count_hits`]. It ends at the
    /// last that has been.
    pub fn hits(&self) -> &[u64] {
        self.hits.as_deref().unwrap_or_default()
    }

    /// The positions that have any [hits](Self::hits).
    pub fn reached_positions(&self) -> Vec<u32> {
        let reached = (0..).zip(self.hits()).filter(|&(_, &hits)| hits > 0);
        reached.map(|(position, _)| position).collect()
    }

    /// Starts counting instructions by call stack, and their [hits](Self::hits), if there is no native code.
    pub fn start_call_tree(&mut self) {
        self.count_hits();
        let now = self.thread.instructions();
        self.call_tree = self.tier.is_none().then(|| Box::new(CallTree::new(now)));
    }

    /// The call tree, if one has been [started](Self::start_call_tree).
    pub fn call_tree(&mut self) -> Option<&mut CallTree> {
        self.call_tree.as_deref_mut()
    }

    /// Stops counting by call stack, and gives the counts.
    pub fn finish_call_tree(&mut self) -> Vec<CallNode> {
        match self.call_tree.take() {
            Some(tree) => tree.finish(self.thread.instructions()),
            None => Vec::new(),
        }
    }

    /// Whether the module has, or may get, native code.
    pub fn is_tiered(&self) -> bool {
        self.tier.is_some()
    }

    /// A stack trace of `sites`, each a function and a position, newest first.
    pub fn stack_trace(&self, sites: impl Iterator<Item = (u32, u32)>) -> StackTrace {
        let sites = if self.admits_host() { sites.collect() } else { Vec::new() };
        StackTrace::new(self.program.clone(), sites)
    }

    /// Takes back instructions of the top frame that native code has counted, and that never started.
    #[cold]
    pub fn refund(&mut self, count: u32) {
        self.thread.context.fuel += i64::from(count);
        self.ledger.refund(self.thread.top().function, count);
    }

    /// What the machine has run so far.
    pub fn stats(&self) -> Stats {
        if self.admits_host() {
            self.ledger.stats(self.thread.instructions())
        } else {
            Stats::default()
        }
    }

    /// The functions that have run, hottest first; nothing unless the module is profiled.
    pub fn profile(&self) -> Vec<FunctionProfile> {
        if self.admits_host() { self.ledger.profile(&*self.program) } else { Vec::new() }
    }
}

fn work_for_turns(limits: &Limits) -> (i64, i64) {
    (fuel_for(limits.budget).min(1 << 54), limits.work.min(1 << 61) as i64)
}

impl<X> Deref for Core<X> {
    type Target = ExecutionState<X>;

    #[inline(always)]
    fn deref(&self) -> &ExecutionState<X> {
        &self.thread
    }
}

impl<X> DerefMut for Core<X> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut ExecutionState<X> {
        &mut self.thread
    }
}
