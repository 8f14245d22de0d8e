//! A machine's state, and its implementation of [`Vm`], through which the runtime runs it in either engine.

mod calls;
mod explain;
mod helpers;
mod record;
mod recovery;
mod replay;
mod save;
mod schedule;

use std::sync::Arc;

use scriptlift_common::TextBuffer;
use scriptlift_common::recording::Recorder;
use scriptlift_runtime::abi::{ExitReason, Frame};
use scriptlift_runtime::{
    Binding, Core, ExecutionState, FaultPolicy, HostTable, Limits, Mode, Module, Pause, Slots,
    StackTrace, Storage, StringHeap, StringId, StringOwners, SuspendedFrames, Text, Vm,
    slots_by_frame,
};

#[cfg(feature = "lift")]
pub(crate) use self::helpers::HelperId;
pub(crate) use self::record::Action;
pub(crate) use self::replay::replay;
pub use self::schedule::{Instance, InstanceState, Turn};
use self::schedule::{InstanceData, find};
use crate::fault::Failure;
use crate::host::BreakFn;
use crate::interp::{Interp, Request};
use crate::ops::Slot;
use crate::program::{Op, SIZE_WITH_WORD};
use crate::registers::Registers;
use crate::signature::Type;
use crate::{Call, FaultKind, Program, Target};

/// The maximum number of slots in one instance's stack.
const MAX_SLOTS: usize = 1024;
/// The number of slots that a stack is first allocated with.
const MIN_SLOTS: usize = 16;
/// The default number of instructions in a turn. The original VM tests its limit of 128 inclusively.
const DEFAULT_TURN: u64 = 129;
/// The amount that each instruction counts against the limit on work.
const INSTRUCTION_COST: u8 = 1;

/// The reason why a script has stopped, in either engine, before it returned.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Stop {
    OutOfFuel,
    Finish,
    Sleep(Option<i32>),
    /// The script has faulted. The host table holds the failure and its position. The top frame's position says how far
    /// the instruction got.
    Fault,
}

/// The frames and slots of a script that is not running.
#[derive(Default)]
struct Stack {
    frames: SuspendedFrames,
    /// The slots, which grow as they are used. Those past the end count as holding their defaults.
    slots: Vec<Slot>,
}

impl Stack {
    /// Swaps this stack with that of the running script, which consists of the frames in `execution` and of `slots`.
    #[inline(always)]
    fn exchange(&mut self, execution: &mut ExecutionState<Registers>, slots: &mut Storage<Slot>) {
        execution.swap(&mut self.frames);
        std::mem::swap(slots.edit(execution.native_frames()), &mut self.slots);
    }
}

type SetIntFn<H> =
    dyn Fn(&mut Call<H>, Target, StringId, i32, i32) -> Result<(), Failure> + Send + Sync;
/// A type-erased host function for a `call` instruction, which reads its own parameters.
pub(crate) type HostFn<H> = dyn Fn(&mut Call<H>) -> Result<Slot, Failure> + Send + Sync;
type TurnFn<H> = dyn FnMut(&mut H, &Turn<'_>) + Send;

/// A host function with its signature, which the file does not have.
pub(crate) struct TypedFunction<H> {
    pub(crate) parameters: Box<[Type]>,
    pub(crate) result: Option<Type>,
    pub(crate) function: Box<HostFn<H>>,
}

/// All of a machine's state, including the host's data.
#[repr(C)]
pub(crate) struct State<H> {
    pub(crate) core: Core<Registers>,
    pub(crate) program: Arc<Program>,
    pub(crate) data: H,
    pub(crate) strings: StringHeap,
    string_owners: StringOwners,
    /// The running script's slots.
    slots: Storage<Slot>,
    /// The scripts that are suspended while a host function calls into a script, each with the position of its host
    /// call.
    suspended: Vec<(Stack, u32)>,
    /// Empty stacks that earlier nested calls have used, kept for reuse.
    spare_stacks: Vec<Stack>,

    /// The instances, in order of creation.
    pub(crate) instances: Vec<InstanceData>,
    next_instance: u64,
    /// The lowest number for a new instance. A restore raises it past the handles made since the save.
    instance_floor: u64,
    may_have_waiters: bool,
    /// Whether `instances` holds one that has ended.
    has_dead: bool,
    pub(crate) turn_length: Option<u64>,

    /// The host functions. The failure is any fault that has not been reported yet, with its position.
    pub(crate) host: HostTable<TypedFunction<H>, (Failure, u32)>,
    pub(crate) setint: Binding<SetIntFn<H>>,
    pub(crate) on_fault: FaultPolicy<H, FaultKind>,
    pub(crate) on_turn: Option<Box<TurnFn<H>>>,
    pub(crate) on_break: Binding<BreakFn<H>>,
    /// The location of the host call in progress.
    pub(crate) site: calls::Site,
    /// The slot index that caused the latest `slot` fault.
    refused_slot: u32,
    /// A reusable buffer in which host functions build their results, and in which a `setint` passes its name.
    pub(crate) spare_text: TextBuffer,
    pub(crate) recorder: Recorder,
}

impl<H> State<H> {
    /// Creates a machine's state, with nothing bound, and with one instance of each top-level program whose trigger is
    /// `on_init`.
    pub(crate) fn new(module: &Module<Program>, data: H) -> Self {
        let program = module.program().clone();
        let mut state = Self {
            core: Core::new(module, Registers::default(), Limits::default(), Self::HELPERS),
            data,
            strings: StringHeap::new(program.strings.clone()),
            string_owners: StringOwners::default(),
            slots: Storage::default(),
            spare_stacks: Vec::new(),
            suspended: Vec::new(),
            instances: Vec::new(),
            next_instance: 0,
            instance_floor: 0,
            may_have_waiters: false,
            has_dead: false,
            turn_length: Some(DEFAULT_TURN),
            host: HostTable::new(program.imports.len(), program.bodies.len()),
            setint: Binding::default(),
            on_fault: FaultPolicy::default(),
            on_turn: None,
            on_break: Binding::default(),
            site: calls::Site::default(),
            refused_slot: 0,
            spare_text: TextBuffer::default(),
            recorder: Recorder::default(),
            program,
        };
        state.start_initial_programs();
        state
    }

    /// Returns whether a script whose first frame runs `body` may use native code.
    #[inline]
    fn allows_native(&self, body: u32) -> bool {
        self.core.is_tiered() && self.program.analysis().verdicts[body as usize].is_ok()
    }

    /// Returns the running script's slot `index`, and allocates it if necessary.
    #[inline]
    fn slot(&mut self, index: u32) -> Result<&mut Slot, FaultKind> {
        if index as usize >= self.slots.len() {
            self.grow_to(index)?;
        }
        Ok(&mut self.slots[index as usize])
    }

    /// Grows the running script's stack to include the slot `index`, or fails if that is past [`MAX_SLOTS`].
    #[cold]
    fn grow_to(&mut self, index: u32) -> Result<(), FaultKind> {
        if index as usize >= MAX_SLOTS {
            self.refused_slot = index;
            return Err(FaultKind::Slot);
        }
        let length = (index as usize + 1).next_power_of_two().max(MIN_SLOTS);
        self.slots.resize(length, Slot::default(), self.core.native_frames());
        Ok(())
    }

    /// Frees the unreachable strings among those made since the last collection, and then all unreachable strings if
    /// that is not enough. The first step scans only the scripts in progress and the instances that have made strings
    /// since then. Fails if the rest exceed the limit on the heap.
    pub(crate) fn collect(&mut self) -> Result<(), FaultKind> {
        let owners = self.string_owners.drain().map(Instance::from_bits);
        let owners = owners.filter_map(|owner| find(&self.instances, owner));
        let parked = owners.map(|index| &self.instances[index]);
        let roots = roots(parked, &self.suspended, &self.slots);
        if self.strings.collect_young(roots, self.core.limits()) {
            Ok(())
        } else {
            self.collect_all()
        }
    }

    /// Frees all unreachable strings, and fails if the rest exceed the limit on the heap.
    pub(crate) fn collect_all(&mut self) -> Result<(), FaultKind> {
        let parked = self.instances.iter().filter(|instance_data| instance_data.state.is_live());
        if self.strings.collect(roots(parked, &self.suspended, &self.slots), self.core.limits()) {
            return Ok(());
        }
        self.core.work().charge_failed_collection(self.core.limits());
        Err(FaultKind::Memory)
    }

    /// Returns the active calls, including those of suspended scripts. The running script is taken to be at `position`.
    pub(crate) fn stack_trace(&self, position: u32) -> StackTrace {
        let below = self.suspended.iter().rev();
        let below = below.flat_map(|(stack, position)| sites(stack.frames.frames(), *position));
        self.core.stack_trace(sites(self.core.frames(), position).chain(below))
    }

    /// Returns the stack trace at a breakpoint, where the newest frame is at the instruction that runs next.
    pub(crate) fn trace_at_break(&self) -> StackTrace {
        self.stack_trace(self.core.top().position)
    }

    /// Returns the int and the string of each slot of one active call at a breakpoint, or `None` if there is no such
    /// call. `frame` counts from 0, the newest, and goes on into the scripts that are suspended in host calls.
    pub(crate) fn values_at_break(&self, frame: usize) -> Option<Vec<(i32, Text)>> {
        let running = (self.core.frames(), self.core.height(), &self.slots[..]);
        let below = self
            .suspended
            .iter()
            .rev()
            .map(|(stack, _)| (stack.frames.frames(), stack.frames.height(), &stack.slots[..]));
        let (range, slots) = [running]
            .into_iter()
            .chain(below)
            .flat_map(|(frames, height, slots)| {
                slots_by_frame(frames, 1..height.min(MAX_SLOTS as u32))
                    .map(move |range| (range, slots))
            })
            .nth(frame)?;
        let slots = range.map(|index| slots.get(index).copied().unwrap_or_default());
        Some(slots.map(|Slot { int, text }| (int, self.strings.get(text).into())).collect())
    }

    /// Stores a fault of the instruction that the top frame is at, and returns the stop that reports it.
    fn fault_here(&mut self, kind: FaultKind) -> Stop {
        self.fail(kind, self.core.top().position)
    }

    /// Stores a failure at `position` in the host table, and returns the stop that reports it.
    #[cold]
    fn fail(&mut self, failure: impl Into<Failure>, position: u32) -> Stop {
        self.host.fail((failure.into(), position));
        Stop::Fault
    }

    /// Handles a request from the interpreter. Returns a [`Stop`] as the error if the script cannot go on now.
    #[inline(never)]
    fn serve(&mut self, request: Request) -> Result<(), Stop> {
        let provided = match request {
            Request::OutOfFuel => return Err(Stop::OutOfFuel),
            Request::Finish => return Err(Stop::Finish),
            Request::Sleep(milliseconds) => return Err(Stop::Sleep(milliseconds)),
            Request::Fault(kind) => return Err(self.fault_here(kind)),
            Request::SetInt(target, name, number, value) => {
                return self.call_setint(target, name, number, value);
            }
            Request::Import(import) => return self.call_import(import),
            Request::Override => return self.call_override(),
            Request::Slot(index) => self.slot(index).map(drop),
            Request::Collect => self.collect(),
        };
        provided.map_err(|kind| {
            self.core.spend_fuel();
            self.fault_here(kind)
        })
    }
}

/// Returns the string handles in the stacks of the `parked` instances and of the scripts in progress, as roots for a
/// collection.
fn roots<'a>(
    parked: impl Iterator<Item = &'a InstanceData>,
    suspended: &'a [(Stack, u32)],
    running: &'a [Slot],
) -> impl Iterator<Item = StringId> {
    let stacks = parked
        .map(|instance_data| &instance_data.stack)
        .chain(suspended.iter().map(|(stack, _)| stack));
    stacks.flat_map(|stack| &stack.slots).chain(running).map(|slot| slot.text)
}

/// Returns the function and the position of each frame, newest first. The newest is at the position `newest`, and each
/// other is at its call instruction.
fn sites(frames: &[Frame], newest: u32) -> impl Iterator<Item = (u32, u32)> {
    frames.iter().rev().enumerate().map(move |(index, frame)| {
        (frame.function, if index == 0 { newest } else { frame.position - SIZE_WITH_WORD })
    })
}

#[expect(unsafe_code, reason = "native code runs on this state")]
// SAFETY: the state is `repr(C)` with its core first. Its slots are in a `Storage`, and its bindings
// stay in it.
unsafe impl<H> Vm for State<H> {
    type Registers = Registers;
    type Stop = Stop;

    const COMPUTES_FLOATS: bool = false;

    #[inline]
    fn core(&mut self) -> &mut Core<Registers> {
        &mut self.core
    }

    #[inline(always)]
    fn interpret(&mut self, mode: Mode) -> Pause<Stop> {
        let Self { program, slots, strings, .. } = self;
        match self.core.interpret(mode, Interp { program, slots, strings }) {
            Pause::Handover => Pause::Handover,
            Pause::Returned => Pause::Returned,
            Pause::Stopped(Request::OutOfFuel) => Pause::Stopped(Stop::OutOfFuel),
            Pause::Stopped(request) => {
                self.serve(request).map_or_else(Pause::Stopped, |()| Pause::Handover)
            }
        }
    }

    #[inline]
    fn expose(&mut self) {
        self.core.set_slots(Slots::of(&mut self.slots));
    }

    #[inline]
    fn after_exit(&mut self, reason: ExitReason) -> Option<Stop> {
        match reason {
            ExitReason::Room => {
                // At the limit the stack keeps its size, and the interpreter goes on.
                let _ = self.grow_to(self.slots.len() as u32);
                None
            }
            ExitReason::Override => self.call_override().err(),
            ExitReason::Host => self.host.failure().map(|_| Stop::Fault),
            ExitReason::Finish => Some(Stop::Finish),
            ExitReason::Yield => {
                let last = self.program.ops[self.core.top().position as usize - 1];
                let milliseconds = self.core.registers.sleep;
                Some(Stop::Sleep(matches!(last, Op::Sleep).then_some(milliseconds)))
            }
            _ => None,
        }
    }

    fn stop_for_debugger(&mut self) {
        let Frame { function, position, .. } = self.core.top();
        // There is no instruction to stop at after the end of a body.
        if position < self.program.bodies[function as usize].end {
            self.call_debugger();
        }
    }
}
