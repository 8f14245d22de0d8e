//! A machine's state, and its implementation of [`Vm`], through which the runtime runs it in either engine.
//!
//! The *current* instance is the one whose frames are in the execution state: that of the innermost run. The machine is
//! *up to date* when native code has written all of its state to memory, which it does not do for a leaf.

mod events;
mod explain;
mod helpers;
mod inspect;
mod instance;
mod natives;
mod objects;
mod owner;
mod record;
mod recovery;
mod replay;
mod save;
mod schedule;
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
use self::explain::Cause;
#[cfg(feature = "lift")]
pub(crate) use self::helpers::HelperId;
use self::instance::InstanceData;
pub use self::instance::{Instance, InstanceState};
pub(crate) use self::natives::{HostFn, Wanted};
pub use self::natives::{Poll, Progress, Wait};
pub(crate) use self::objects::Counting;
pub(crate) use self::owner::Owner;
pub(crate) use self::record::Action;
pub(crate) use self::replay::{recorded_program, replay};
use self::table::InstanceTable;
use crate::fault::Failure;
use crate::host::BreakFn;
use crate::interp::{Interp, Request};
use crate::ops::Strings;
use crate::program::{FIRST_OPERANDS, Op};
use crate::registers::Registers;
use crate::slot::{Slot, Stack, Type};
use crate::{Call, FaultKind, Object, Program, Value, WideText};

/// The number of instructions that the original game allows in one run.
const BUDGET: u64 = 1_000_000;
/// The maximum number of slots in a stack. It keeps the size in bytes within 31 bits, whatever the host allows.
const MAX_SLOTS: usize = 1 << 26;
/// The amount that counts against the limit on work for each instruction, which may format a number or compute a power.
const INSTRUCTION_COST: u8 = 16;

/// The reason why an instance has stopped, in either engine, before it returned.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Stop {
    OutOfFuel,
    /// The instruction that the top frame is at waits.
    Wait,
    /// The instruction that the top frame is at faults. The host table holds the failure.
    Fault,
}

/// The host's callback that tells whether an object has a method of some name and number of arguments.
pub(crate) type QueryFn<H> =
    dyn Fn(&mut Call<H>, Object, &WideText, i32) -> Result<bool, Failure> + Send + Sync;

/// All of a machine's state, including the host's data.
#[repr(C)]
pub(crate) struct State<H> {
    pub(crate) core: Core<Registers>,
    pub(crate) program: Arc<Program>,
    pub(crate) data: H,
    pub(crate) strings: Strings,
    /// The instances that have made strings since the last collection, by their indices in `instances`.
    pub(crate) string_owners: StringOwners,

    pub(crate) instances: InstanceTable,
    pub(crate) run: Run,

    /// The host functions, with one import for each native. The table's failure is the first thing that has gone wrong
    /// in the instruction in progress.
    pub(crate) host: HostTable<BoundFunction<HostFn<H>>, Failure>,
    /// For each native whose name the host has bound with another number of arguments, that number.
    pub(crate) other_arities: hashbrown::HashMap<u32, u32>,
    pub(crate) on_break: Binding<BreakFn<H>>,
    /// The name and number of arguments of every method that is bound, whether or not this program calls it.
    pub(crate) methods: hashbrown::HashSet<(WideText, i32)>,
    pub(crate) has_method: Binding<QueryFn<H>>,
    pub(crate) counting: Option<Counting<H>>,
    /// A reusable buffer for the objects that are about to be retained or released.
    counted: Vec<Object>,
    pub(crate) on_fault: FaultPolicy<H, FaultKind>,
    pub(crate) recorder: Recorder,
}

/// The state of the innermost run in progress.
#[derive(Default)]
pub(crate) struct Run {
    /// The elapsed time in seconds that this run reports to a waiting native.
    pub(crate) seconds: f32,
    /// The target of the host call in progress.
    pub(crate) callee: Callee,
    /// The slot indices of the first operands of the host call in progress.
    first_operands: [u32; FIRST_OPERANDS],
    /// Whether native code has exited at a leaf's call, whose instruction has yet to be finished.
    has_exited_at_leaf: bool,
    /// The cause of the host call's failure, if it cannot be derived from the machine's state.
    cause: Option<Cause>,
}

/// The target of a host call.
#[derive(Clone, Copy)]
pub(crate) enum Callee {
    /// The native (host function) of the call with this index in the program's `sites`.
    Native(u32),
    /// An override or `FuncExist`, whose operands are this many of the topmost slots.
    Other(u32),
}

impl Default for Callee {
    fn default() -> Self {
        Self::Other(0)
    }
}

impl<H> State<H> {
    /// Creates a machine's state, with no instances, nothing bound, and the original game's instruction budget.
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
            instances: InstanceTable::new(&program, Vec::new(), Vec::new()),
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

    /// Returns the instance that is running innermost, or else the one that ran last.
    #[inline]
    pub(crate) fn current(&self) -> &InstanceData {
        &self.instances.selected
    }

    /// Returns the instance that is running innermost, or else the one that ran last, mutably.
    #[inline]
    fn current_mut(&mut self) -> &mut InstanceData {
        &mut self.instances.selected
    }

    /// Returns a view of the current instance's slots. Changing the view's height has no effect on the machine.
    #[inline]
    fn stack(&mut self) -> Stack<'_> {
        let execution = &self.core;
        let height = execution.height();
        let task_base = execution.registers.task_base;
        Stack { slots: &mut self.current_mut().slots, height, task_base }
    }

    /// Returns the slots in use and the globals of the instance at `index`.
    #[cfg(feature = "generate")]
    pub(crate) fn live_slots(&self, index: usize) -> impl Iterator<Item = &Slot> {
        self.instances[index].live_slots(&self.core)
    }

    /// Returns the maximum number of slots in an instance's stack.
    fn slot_limit(&self) -> usize {
        (self.core.limits().stack_slots as usize).min(MAX_SLOTS)
    }

    /// Counts `units` against the limit on work, which bounds a run's slow operations apart from its instructions.
    /// Fails if that limit is exceeded.
    #[inline]
    fn charge(&self, units: usize) -> Result<(), FaultKind> {
        if self.core.work().charge(units) { Ok(()) } else { Err(FaultKind::Limit) }
    }

    /// Grows the current instance's stack to hold at least `height` slots, and fails if that exceeds the limit.
    fn reserve(&mut self, height: usize) -> Result<(), FaultKind> {
        if height > self.slot_limit() {
            return Err(FaultKind::Limit);
        }
        if height > self.current().slots.len() {
            let slots = &mut self.instances.selected.slots;
            let length = height.next_power_of_two();
            slots.resize(length.max(16), Slot::new(Type::Int), self.core.native_frames());
        }
        Ok(())
    }

    /// Frees the unreachable strings among those made since the last collection, and then all unreachable strings if
    /// that is not enough. Fails if the rest exceed the limit on the heap. Native code must have written its state to
    /// memory. It has not done so for a leaf (a host function that promises not to use the machine), so during one the
    /// collection is deferred.
    #[cold]
    fn collect(&mut self) -> Result<(), FaultKind> {
        if self.core.is_in_leaf() {
            // The collection stays due until native code has exited.
            self.core.invalidate_native_frames();
            return Ok(());
        }
        if self.core.is_running() {
            self.string_owners.add(self.instances.selected_index() as u64);
        }
        // A restore may have removed an instance that has made strings.
        let owners =
            self.string_owners.drain().filter_map(|owner| self.instances.get(owner as usize));
        if self.strings.heap.collect_young(roots(owners, &self.core), self.core.limits()) {
            return Ok(());
        }
        self.collect_all()
    }

    /// Frees all unreachable strings, and fails if the rest exceed the limit on the heap.
    pub(crate) fn collect_all(&mut self) -> Result<(), FaultKind> {
        if self.strings.heap.collect(roots(self.instances.iter(), &self.core), self.core.limits()) {
            return Ok(());
        }
        self.core.work().charge_failed_collection(self.core.limits());
        Err(FaultKind::Memory)
    }

    /// Frees unreachable strings if the heap asks for a collection. Fails if the remaining ones exceed the limit on the
    /// heap.
    #[inline]
    pub(crate) fn collect_if_due(&mut self) -> Result<(), FaultKind> {
        if self.strings.heap.is_collection_due() { self.collect() } else { Ok(()) }
    }

    /// Returns the active calls and handlers of the instance at `index`.
    pub(crate) fn stack_trace(&self, index: usize) -> StackTrace {
        let InstanceData { frames, interruptions, is_current, .. } = &self.instances[index];
        let frames = if *is_current { self.core.frames() } else { frames.frames() };
        self.core.stack_trace((1..=frames.len()).rev().map(|depth| {
            let is_interrupted =
                interruptions.binary_search_by_key(&(depth as u32), |i| i.depth).is_ok();
            let frame = frames[depth - 1];
            let is_in_call = depth < frames.len() && !is_interrupted;
            (frame.function, frame.position - u32::from(is_in_call))
        }))
    }

    /// Returns the stack trace of the instance that has stopped at a breakpoint.
    pub(crate) fn trace_at_break(&self) -> StackTrace {
        self.stack_trace(self.instances.selected_index())
    }

    /// Returns the values in the stack slots of one active call at a breakpoint, or `None` if there is no such call.
    /// `frame` counts from 0, the newest.
    pub(crate) fn values_at_break(&self, frame: usize) -> Option<Vec<Value>> {
        let slots = slots_by_frame(self.core.frames(), 0..self.core.height()).nth(frame)?;
        Some(self.current().slots[slots].iter().map(|&slot| self.value(slot)).collect())
    }

    /// Returns the instruction that the top frame is at.
    #[inline]
    fn op(&self) -> Op {
        self.program.ops[self.core.top().position as usize]
    }

    /// Executes `op`, which involves the host or the tasks, and advances the top frame past it.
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

    /// Stores a failure in the host table, and returns the stop that reports it.
    #[cold]
    fn fail(&mut self, failure: impl Into<Failure>) -> Stop {
        self.host.fail(failure);
        Stop::Fault
    }

    /// Handles a request from the interpreter. Returns a [`Stop`] as the error if the script cannot go on now.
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

/// Returns the string handles in the slots and globals of `instances`, as roots for a collection. Each other slot
/// yields the empty string, so that the heap counts it in the cost of this collection, from which it decides when the
/// next is due.
fn roots<'a>(
    instances: impl Iterator<Item = &'a InstanceData>,
    execution: &'a ExecutionState<Registers>,
) -> impl Iterator<Item = StringId> {
    let slots = instances.flat_map(|instance_data| instance_data.live_slots(execution));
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
        let instance_data = &mut *self.instances.selected;
        let interpreter = Interp {
            program: &self.program,
            task_depth: instance_data.task().depth,
            floor_pops: instance_data.interruptions.last().map_or(0, |handler| handler.parameters),
            slots: &mut instance_data.slots,
            globals: &mut instance_data.globals,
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
        let instance_data = &mut self.instances.selected;
        let limit = self.core.limits().stack_slots;
        let execution = &mut self.core;
        execution.set_slots(Slots::of(&mut instance_data.slots).up_to(limit));
        execution.registers.globals = Address::of_mut(&mut instance_data.globals);
    }

    #[inline(always)]
    fn after_exit(&mut self, reason: ExitReason) -> Option<Stop> {
        match reason {
            ExitReason::Room => {
                // At the limit the stack keeps its size, and the interpreter goes on.
                let _ = self.reserve(self.current().slots.len() + 1);
                None
            }
            ExitReason::Yield => Some(Stop::Wait),
            ExitReason::Override => self.call_override().err().map(|failure| self.fail(failure)),
            ExitReason::Host if std::mem::take(&mut self.run.has_exited_at_leaf) => {
                self.finish_leaf().err()
            }
            ExitReason::Host => self.host.failure().map(|_| Stop::Fault),
            _ => None,
        }
    }

    /// Returns the address of the current task's variables.
    #[inline(always)]
    fn data_address(&self, _function: u32) -> Address {
        self.core.slot_address(self.core.registers.task_base)
    }

    fn stop_for_debugger(&mut self) {
        self.call_debugger();
    }
}
