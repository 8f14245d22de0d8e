//! A machine's state, and its side of the contract with the driver.

mod events;
mod explain;
mod helpers;
mod inspect;
mod natives;
mod objects;
mod owner;
mod record;
mod recovery;
mod replay;
mod save;
mod schedule;
mod script;
mod table;
mod tasks;

use std::sync::Arc;

use scriptlift_common::recording::Recorder;
use scriptlift_runtime::abi::{Address, ExitReason};
use scriptlift_runtime::{
    Binding, BoundFunction, Core, ExecutionState, FaultPolicy, HostTable, Limits, Mode, Module,
    Pause, Slots, StackTrace, StringHeap, StringId, StringOwners, Vm, slots_by_frame,
};

pub use self::events::Delivery;
pub(crate) use self::events::MAX_QUEUED;
use self::explain::Cause;
#[cfg(feature = "lift")]
pub(crate) use self::helpers::HelperId;
pub use self::natives::{Poll, Progress, Wait};
pub(crate) use self::natives::{Routine, Wanted};
pub(crate) use self::objects::Counting;
pub(crate) use self::owner::Owner;
pub(crate) use self::record::Action;
pub(crate) use self::replay::{recorded_program, replay};
use self::script::Script;
pub use self::script::{Instance, InstanceState};
use self::table::Scripts;
use crate::fault::Failure;
use crate::host::BreakFn;
use crate::interp::{Interp, Request};
use crate::ops::Strings;
use crate::program::{FIRST_OPERANDS, Op};
use crate::slot::{Slot, Stack, Type};
use crate::{Call, FaultKind, Object, Program, Value, WideText};

/// The instructions that the original allows in one run.
const BUDGET: u64 = 1_000_000;
/// Keeps a stack's size in bytes within 31 bits, whatever the host allows.
const MAX_SLOTS: usize = 1 << 26;
/// The work that an instruction counts as. It may format a number, or compute a power.
const INSTRUCTION_COST: u8 = 16;

/// The registers that only this VM has. They describe the running instance.
#[derive(Debug, Default)]
#[repr(C)]
pub(crate) struct Registers {
    pub(crate) globals: Address,
    /// The slot of the newest task's first variable.
    pub(crate) task_base: u32,
}

/// What ends a stretch of running.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Stop {
    OutOfFuel,
    /// The instruction that the top frame is at waits.
    Wait,
    /// The instruction that the top frame is at faults, with the host table's failure.
    Fault,
}

pub(crate) type QueryFn<H> =
    dyn Fn(&mut Call<H>, Object, &WideText, i32) -> Result<bool, Failure> + Send + Sync;

#[repr(C)]
pub(crate) struct State<H> {
    pub(crate) core: Core<Registers>,
    pub(crate) program: Arc<Program>,
    pub(crate) data: H,
    pub(crate) strings: Strings,
    /// By their places in `scripts`.
    pub(crate) string_owners: StringOwners,

    pub(crate) scripts: Scripts,
    pub(crate) run: Run,

    /// An import is a native. The failure is the first thing that has gone wrong in the instruction in progress.
    pub(crate) host: HostTable<BoundFunction<Routine<H>>, Failure>,
    /// By native, the number of arguments for which the host has bound its name instead.
    pub(crate) other_arities: hashbrown::HashMap<u32, u32>,
    pub(crate) on_break: Binding<BreakFn<H>>,
    /// Every method that is bound, called here or not, with its count of arguments.
    pub(crate) methods: hashbrown::HashSet<(WideText, i32)>,
    pub(crate) has_method: Binding<QueryFn<H>>,
    pub(crate) counting: Option<Counting<H>>,
    /// Where objects are gathered, in order to be retained or released.
    counted: Vec<Object>,
    pub(crate) on_fault: FaultPolicy<H, FaultKind>,
    pub(crate) recorder: Recorder,
}

/// The innermost run in progress.
#[derive(Default)]
pub(crate) struct Run {
    /// The seconds that its waits are told have passed.
    pub(crate) seconds: f32,
    /// What the host call in progress stands for.
    pub(crate) callee: Callee,
    /// The slots of its first operands.
    first_operands: [u32; FIRST_OPERANDS],
    /// Whether native code has exited at a leaf, whose instruction is yet to be finished.
    has_left_at_leaf: bool,
    /// The cause of that call's failure, where the machine's state will not show it.
    cause: Option<Cause>,
}

#[derive(Clone, Copy)]
pub(crate) enum Callee {
    /// The native at this site.
    Native(u32),
    /// An override or `FuncExist`, whose operands are so many of the topmost slots.
    Other(u32),
}

impl Default for Callee {
    fn default() -> Self {
        Self::Other(0)
    }
}

impl<H> State<H> {
    pub(crate) fn new(module: &Module<Program>, data: H) -> Self {
        let program = module.program().clone();
        let mut limits = Limits::default();
        limits.budget = Some(BUDGET);
        let core = Core::new(module, Registers::default(), limits, Self::HELPERS);
        Self {
            core,
            data,
            strings: Strings::new(StringHeap::new(program.strings.clone())),
            string_owners: StringOwners::default(),
            scripts: Scripts::new(&program, Vec::new(), Vec::new()),
            run: Run::default(),
            host: HostTable::new(program.natives.len(), program.functions.len()),
            other_arities: hashbrown::HashMap::new(),
            on_break: Binding::default(),
            methods: hashbrown::HashSet::new(),
            has_method: Binding::default(),
            counting: None,
            counted: Vec::new(),
            on_fault: FaultPolicy::default(),
            recorder: Recorder::default(),
            program,
        }
    }

    /// The running instance.
    #[inline]
    pub(crate) fn script(&self) -> &Script {
        &self.scripts.selected
    }

    #[inline]
    fn script_mut(&mut self) -> &mut Script {
        &mut self.scripts.selected
    }

    /// The running instance's slots. A change of the view's height has no effect.
    #[inline]
    fn stack(&mut self) -> Stack<'_> {
        let thread = &self.core;
        let (height, task_base) = (thread.height(), thread.registers.task_base);
        Stack { slots: &mut self.script_mut().slots, height, task_base }
    }

    /// An instance's slots that are in use, and its globals.
    #[cfg(feature = "generate")]
    pub(crate) fn live_slots(&self, script: usize) -> impl Iterator<Item = &Slot> {
        self.scripts[script].live_slots(&self.core)
    }

    /// The most slots that an instance's stack may have.
    fn slot_limit(&self) -> usize {
        (self.core.limits().stack_slots as usize).min(MAX_SLOTS)
    }

    /// Charges the instruction in progress for some work.
    #[inline]
    fn charge(&self, units: usize) -> Result<(), FaultKind> {
        if self.core.work().charge(units) { Ok(()) } else { Err(FaultKind::Limit) }
    }

    /// Lets the running instance's stack reach a height.
    fn reserve(&mut self, height: usize) -> Result<(), FaultKind> {
        if height > self.slot_limit() {
            return Err(FaultKind::Limit);
        }
        if height > self.script().slots.len() {
            let (slots, length) = (&mut self.scripts.selected.slots, height.next_power_of_two());
            slots.resize(length.max(16), Slot::new(Type::Int), self.core.native_frames());
        }
        Ok(())
    }

    /// Frees the strings that have died young, and all others if that is not enough. The machine must be
    /// exact, unless a leaf is running.
    #[cold]
    fn collect(&mut self) -> Result<(), FaultKind> {
        if self.core.is_in_leaf() {
            // The collection stays due until native code has left.
            self.core.invalidate_native_frames();
            return Ok(());
        }
        if self.core.is_running() {
            self.string_owners.add(self.scripts.selected_place() as u64);
        }
        // A restore may have taken an owner away.
        let owners =
            self.string_owners.drain().filter_map(|owner| self.scripts.get(owner as usize));
        if self.strings.heap.collect_young(roots(owners, &self.core), self.core.limits()) {
            return Ok(());
        }
        self.collect_all()
    }

    pub(crate) fn collect_all(&mut self) -> Result<(), FaultKind> {
        if self.strings.heap.collect(roots(self.scripts.iter(), &self.core), self.core.limits()) {
            return Ok(());
        }
        self.core.work().charge_failed_collection(self.core.limits());
        Err(FaultKind::Memory)
    }

    #[inline]
    pub(crate) fn collect_if_due(&mut self) -> Result<(), FaultKind> {
        if self.strings.heap.is_collection_due() { self.collect() } else { Ok(()) }
    }

    /// An instance's active calls and handlers.
    pub(crate) fn stack_trace(&self, script: usize) -> StackTrace {
        let Script { frames, interruptions, is_current, .. } = &self.scripts[script];
        let frames = if *is_current { self.core.frames() } else { frames.frames() };
        self.core.stack_trace((1..=frames.len()).rev().map(|depth| {
            let is_interrupted =
                interruptions.binary_search_by_key(&(depth as u32), |i| i.depth).is_ok();
            let (frame, is_in_call) = (frames[depth - 1], depth < frames.len() && !is_interrupted);
            (frame.function, frame.position - u32::from(is_in_call))
        }))
    }

    pub(crate) fn trace_at_break(&self) -> StackTrace {
        self.stack_trace(self.scripts.selected_place())
    }

    pub(crate) fn values_at_break(&self, frame: usize) -> Option<Vec<Value>> {
        let slots = slots_by_frame(self.core.frames(), 0..self.core.height()).nth(frame)?;
        Some(self.script().slots[slots].iter().map(|&slot| self.value(slot)).collect())
    }

    /// The instruction that the top frame is at.
    #[inline]
    fn op(&self) -> Op {
        self.program.ops[self.core.top().position as usize]
    }

    /// Carries out `op`, which the top frame is at, and which concerns the host or the tasks.
    #[inline(never)]
    fn execute(&mut self, op: Op) -> Result<(), Failure> {
        match op {
            Op::HasMethod { operands, output } => self.ask_for_method(operands, output)?,
            Op::EnterTask(task) => self.enter_task(task)?,
            Op::LeaveTask => self.leave_task()?,
            Op::Switch { disables, event } => self.switch_event(event, disables),
            op => unreachable!("both engines carry out {op:?} themselves"),
        }
        self.core.top_mut().position += 1;
        Ok(())
    }

    #[cold]
    fn fail(&mut self, failure: impl Into<Failure>) -> Stop {
        self.host.fail(failure);
        Stop::Fault
    }

    /// Does what the interpreter asks. Gives the stop, if that ends the run.
    #[inline]
    fn serve(&mut self, request: Request) -> Result<(), Stop> {
        match request {
            Request::Step => match self.op() {
                Op::Native(site) => self.interpret_native(site),
                op => self.execute(op).map_err(|failure| self.fail(failure)),
            },
            Request::Override => self.call_override().map_err(|failure| self.fail(failure)),
            Request::OutOfFuel => Err(Stop::OutOfFuel),
            Request::Fault(kind) => Err(self.fail(kind)),
            Request::Collect => self.collect().map_err(|kind| self.fail(kind)),
            Request::Room(height) => self.reserve(height).map_err(|kind| {
                self.core.spend_fuel();
                self.fail(kind)
            }),
        }
    }
}

/// The strings of some instances. Other slots count too, so that the next collection waits for as much work.
fn roots<'a>(
    scripts: impl Iterator<Item = &'a Script>,
    thread: &'a ExecutionState<Registers>,
) -> impl Iterator<Item = StringId> {
    let slots = scripts.flat_map(|script| script.live_slots(thread));
    slots.map(|slot| if slot.ty == Type::String { slot.text() } else { StringId::default() })
}

#[expect(unsafe_code, reason = "native code runs on this state")]
// SAFETY: the state is `repr(C)` with its core first. An instance's globals never move while it runs,
// its slots are in a `Storage`, and the bindings stay in the state.
unsafe impl<H> Vm for State<H> {
    type Registers = Registers;
    type Stop = Stop;

    #[inline]
    fn core(&mut self) -> &mut Core<Registers> {
        &mut self.core
    }

    #[inline]
    fn interpret(&mut self, mode: Mode) -> Pause<Stop> {
        let script = &mut *self.scripts.selected;
        let interpreter = Interp {
            program: &self.program,
            task_depth: script.task().depth,
            floor_pops: script.interruptions.last().map_or(0, |handler| handler.parameters),
            slots: &mut script.slots,
            globals: &mut script.globals,
            strings: &mut self.strings,
        };
        match self.core.interpret(mode, interpreter) {
            Pause::Handover => Pause::Handover,
            Pause::Returned => Pause::Returned,
            Pause::Stopped(request) => {
                self.serve(request).map_or_else(Pause::Stopped, |()| Pause::Handover)
            }
        }
    }

    #[inline(always)]
    fn expose(&mut self) {
        let (script, limit) = (&mut self.scripts.selected, self.core.limits().stack_slots);
        let thread = &mut self.core;
        thread.set_slots(Slots::of(&mut script.slots).up_to(limit));
        thread.registers.globals = Address::of_mut(&mut script.globals);
    }

    #[inline(always)]
    fn after_exit(&mut self, reason: ExitReason) -> Option<Stop> {
        match reason {
            ExitReason::Room => {
                // At the limit it stays as it is, and the interpreter goes on.
                let _ = self.reserve(self.script().slots.len() + 1);
                None
            }
            ExitReason::Yield => Some(Stop::Wait),
            ExitReason::Override => self.call_override().err().map(|failure| self.fail(failure)),
            ExitReason::Host if std::mem::take(&mut self.run.has_left_at_leaf) => {
                self.finish_leaf().err()
            }
            ExitReason::Host => self.host.failure().map(|_| Stop::Fault),
            _ => None,
        }
    }

    /// The variables of the running task.
    #[inline(always)]
    fn data_address(&self, _function: u32) -> Address {
        self.core.slot_address(self.core.registers.task_base)
    }

    fn stop_for_debugger(&mut self) {
        self.call_debugger();
    }
}
