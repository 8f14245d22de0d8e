//! A machine's state, and its side of the contract with the driver.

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
    Binding, Core, ExecutionState, FaultPolicy, HostTable, Limits, Mode, Module, Parked, Pause,
    Slots, StackTrace, Storage, StringHeap, StringId, StringOwners, Text, Vm, slots_by_frame,
};

#[cfg(feature = "lift")]
pub(crate) use self::helpers::HelperId;
pub(crate) use self::record::Action;
pub(crate) use self::replay::replay;
pub use self::schedule::{Instance, InstanceState, Turn};
use self::schedule::{Resident, find};
use crate::fault::Failure;
use crate::host::{BreakFn, Type};
use crate::interp::{Interp, Request};
use crate::ops::Slot;
use crate::program::{Op, WITH_WORD};
use crate::{Call, FaultKind, Program, Target};

/// The slots of one instance.
const MAX_SLOTS: usize = 1024;
/// Those that it starts with.
const FEWEST_SLOTS: usize = 16;
/// The original tests its limit of 128 inclusively.
const DEFAULT_TURN: u64 = 129;
/// The work that an instruction counts as.
const INSTRUCTION_COST: u8 = 1;

/// The registers that only this VM has.
#[derive(Debug, Default)]
#[repr(C)]
pub(crate) struct Registers {
    /// The operand of the `sleep` that native code has just executed.
    pub(crate) sleep: i32,
}

/// What ends a stretch of running.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Stop {
    OutOfFuel,
    Finish,
    Sleep(Option<i32>),
    /// The host table's failure says which, and where. The top frame's position says how far the instruction got.
    Fault,
}

/// The frames and slots of a script that is not running.
#[derive(Default)]
struct Stack {
    frames: Parked,
    /// They grow as they are used; those beyond hold their defaults.
    slots: Vec<Slot>,
}

impl Stack {
    /// Moves it into the machine's registers, and what was there into it.
    #[inline(always)]
    fn exchange(&mut self, thread: &mut ExecutionState<Registers>, slots: &mut Storage<Slot>) {
        thread.swap(&mut self.frames);
        std::mem::swap(slots.edit(thread.native_frames()), &mut self.slots);
    }
}

type SetIntFn<H> =
    dyn Fn(&mut Call<H>, Target, StringId, i32, i32) -> Result<(), Failure> + Send + Sync;
/// A host function behind a `call`, with its parameters read inside.
pub(crate) type HostFn<H> = dyn Fn(&mut Call<H>) -> Result<Slot, Failure> + Send + Sync;
type TurnFn<H> = dyn FnMut(&mut H, &Turn<'_>) + Send;

/// A host function with its signature, which the file does not have.
pub(crate) struct TypedFunction<H> {
    pub(crate) parameters: Box<[Type]>,
    pub(crate) result: Option<Type>,
    pub(crate) function: Box<HostFn<H>>,
}

#[repr(C)]
pub(crate) struct State<H> {
    pub(crate) core: Core<Registers>,
    pub(crate) program: Arc<Program>,
    pub(crate) data: H,
    pub(crate) strings: StringHeap,
    string_owners: StringOwners,
    /// The running script's slots.
    slots: Storage<Slot>,
    /// The scripts that wait for a host function's call into a script, and where each is.
    interrupted: Vec<(Stack, u32)>,
    /// Empty stacks, which such calls have used before.
    spare_stacks: Vec<Stack>,

    /// In order of creation.
    pub(crate) residents: Vec<Resident>,
    next_instance: u64,
    /// The lowest number for a new instance. A restore raises it past the handles made since the save.
    instance_floor: u64,
    may_have_waiters: bool,
    /// Whether the list holds an instance that has ended.
    has_dead: bool,
    pub(crate) turn_length: Option<u64>,

    /// The host functions. The failure is any fault that has not been reported yet, with its position.
    pub(crate) host: HostTable<TypedFunction<H>, (Failure, u32)>,
    pub(crate) setint: Binding<SetIntFn<H>>,
    pub(crate) on_fault: FaultPolicy<H, FaultKind>,
    pub(crate) on_turn: Option<Box<TurnFn<H>>>,
    pub(crate) on_break: Binding<BreakFn<H>>,
    /// The host call in progress.
    pub(crate) site: calls::Site,
    /// The index behind the latest `slot` fault.
    refused_slot: u32,
    /// The memory in which host functions build their results, and in which a `setint` lends its name.
    pub(crate) spare_text: TextBuffer,
    pub(crate) recorder: Recorder,
}

impl<H> State<H> {
    pub(crate) fn new(module: &Module<Program>, data: H) -> Self {
        let program = module.program().clone();
        let mut state = Self {
            core: Core::new(module, Registers::default(), Limits::default(), Self::HELPERS),
            data,
            strings: StringHeap::new(program.strings.clone()),
            string_owners: StringOwners::default(),
            slots: Storage::default(),
            spare_stacks: Vec::new(),
            interrupted: Vec::new(),
            residents: Vec::new(),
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

    /// Whether a script whose first frame runs `body` may use native code.
    #[inline]
    fn allows_native(&self, body: u32) -> bool {
        self.core.is_tiered() && self.program.analysis().verdicts[body as usize].is_ok()
    }

    /// The running script's slot `index`, allocated if need be.
    #[inline]
    fn slot(&mut self, index: u32) -> Result<&mut Slot, FaultKind> {
        if index as usize >= self.slots.len() {
            self.grow_to(index)?;
        }
        Ok(&mut self.slots[index as usize])
    }

    #[cold]
    fn grow_to(&mut self, index: u32) -> Result<(), FaultKind> {
        if index as usize >= MAX_SLOTS {
            self.refused_slot = index;
            return Err(FaultKind::Slot);
        }
        let length = (index as usize + 1).next_power_of_two().max(FEWEST_SLOTS);
        self.slots.resize(length, Slot::default(), self.core.native_frames());
        Ok(())
    }

    /// Frees the strings that have died young, and all others if that is not enough.
    pub(crate) fn collect(&mut self) -> Result<(), FaultKind> {
        let owners = self.string_owners.drain().map(Instance::from_bits);
        let owners = owners.filter_map(|owner| find(&self.residents, owner));
        let parked = owners.map(|index| &self.residents[index]);
        let roots = roots(parked, &self.interrupted, &self.slots);
        if self.strings.collect_young(roots, self.core.limits()) {
            Ok(())
        } else {
            self.collect_all()
        }
    }

    pub(crate) fn collect_all(&mut self) -> Result<(), FaultKind> {
        let parked = self.residents.iter().filter(|resident| resident.state.is_live());
        if self.strings.collect(roots(parked, &self.interrupted, &self.slots), self.core.limits()) {
            return Ok(());
        }
        self.core.work().charge_failed_collection(self.core.limits());
        Err(FaultKind::Memory)
    }

    /// The active calls, if the running script is in the instruction at `position`.
    pub(crate) fn stack_trace(&self, position: u32) -> StackTrace {
        let below = self.interrupted.iter().rev();
        let below = below.flat_map(|(stack, position)| sites(stack.frames.frames(), *position));
        self.core.stack_trace(sites(self.core.frames(), position).chain(below))
    }

    pub(crate) fn trace_at_break(&self) -> StackTrace {
        self.stack_trace(self.core.top().position)
    }

    pub(crate) fn values_at_break(&self, frame: usize) -> Option<Vec<(i32, Text)>> {
        let running = (self.core.frames(), self.core.height(), &self.slots[..]);
        let below = self
            .interrupted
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

    /// A fault of the instruction that the top frame is at.
    fn fault_here(&mut self, kind: FaultKind) -> Stop {
        self.fail(kind, self.core.top().position)
    }

    #[cold]
    fn fail(&mut self, failure: impl Into<Failure>, position: u32) -> Stop {
        self.host.fail((failure.into(), position));
        Stop::Fault
    }

    /// Does what the interpreter asks. Gives the stop, if that ends the run.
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

/// The strings of some instances, and of the scripts that are in progress.
fn roots<'a>(
    parked: impl Iterator<Item = &'a Resident>,
    interrupted: &'a [(Stack, u32)],
    running: &'a [Slot],
) -> impl Iterator<Item = StringId> {
    let stacks =
        parked.map(|resident| &resident.stack).chain(interrupted.iter().map(|(stack, _)| stack));
    stacks.flat_map(|stack| &stack.slots).chain(running).map(|slot| slot.text)
}

/// The function and position of each frame, newest first. All but the newest are in a call.
fn sites(frames: &[Frame], newest: u32) -> impl Iterator<Item = (u32, u32)> {
    frames.iter().rev().enumerate().map(move |(index, frame)| {
        (frame.function, if index == 0 { newest } else { frame.position - WITH_WORD })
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
                // At the limit they stay as they are, and the interpreter goes on.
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
        // The end of a body is no instruction.
        if position < self.program.bodies[function as usize].end {
            self.call_debugger();
        }
    }
}
