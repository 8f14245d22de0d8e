//! A machine's state, and its side of the contract with the driver.

mod actions;
mod explain;
mod helpers;
mod overrides;
mod record;
mod replay;
mod save;
mod schedule;
mod watchdog;

use std::sync::Arc;

use scriptlift_common::recording::Recorder;
use scriptlift_runtime::abi::{Address, ExitReason, Frame};
use scriptlift_runtime::{
    Binding, BoundFunction, Core, FaultPolicy, HostTable, Limits, Mode, Module, Pause, Slots,
    StackTrace, Vm, slots_by_frame,
};

pub use self::actions::ActionEvent;
pub(crate) use self::actions::ActionFn;
#[cfg(feature = "lift")]
pub(crate) use self::helpers::HelperId;
pub(crate) use self::record::HostAction;
pub(crate) use self::replay::replay;
use self::schedule::Resident;
pub use self::schedule::{Instance, InstanceState, Turn};
pub use self::watchdog::Watchdog;
use crate::action::{Action, MAX_ARITY};
use crate::fault::Failure;
use crate::host::BreakFn;
use crate::interp::{Interp, Request};
use crate::{Error, FaultKind, Outcome, Program};

/// The slots of one instance.
pub(crate) const STACK_SLOTS: u32 = 1024;
/// The arguments that one instance can queue.
pub(crate) const QUEUE_ENTRIES: usize = 40;

/// The work that an instruction counts as, with its share of the actions.
const INSTRUCTION_COST: u8 = 4;

pub(crate) type Stack = [i32; STACK_SLOTS as usize];

/// The registers that only this VM has.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Registers {
    pub(crate) cells: Address,
    /// The address by which scripts know the running instance's first slot.
    pub(crate) origin: u32,
    /// The running instance's last predicate.
    pub(crate) flag: i32,
    /// The clock, truncated and rounded.
    pub(crate) second: i32,
    pub(crate) nearest_second: i32,
    /// What `dec` adds.
    pub(crate) dec_step: i32,
    /// The state of the built-in generator, and 1 if the host has not replaced it.
    pub(crate) random: u32,
    pub(crate) uses_random: u32,
    /// 1 if the host is told of every action.
    pub(crate) is_observed: u32,
    /// The values behind the arguments of the action in progress, as they were before it.
    pub(crate) arguments: [i32; MAX_ARITY],
    /// The address of the argument that it writes, if it writes one.
    pub(crate) written: i32,
}

/// One instance's stack and its queue of arguments. Native code never uses the queue.
pub(crate) struct Memory {
    pub(crate) queued: usize,
    pub(crate) queue: [i32; QUEUE_ENTRIES],
    pub(crate) stack: Stack,
}

/// What ends a stretch of running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    OutOfFuel,
    Yield,
    Finish,
    /// The error policy has ended the turn after a `budget` fault.
    Interrupted,
    /// The host table's failure says which, and where.
    Fault,
}

type TurnFn<H> = dyn FnMut(&mut H, &Turn) + Send;
type ObserverFn<H> = dyn FnMut(&mut H, &ActionEvent<'_>) + Send;
type RandomFn<H> = dyn FnMut(&mut H) -> u16 + Send;

#[repr(C)]
pub(crate) struct State<H> {
    pub(crate) core: Core<Registers>,
    pub(crate) program: Arc<Program>,
    pub(crate) data: H,
    pub(crate) cells: Box<[i32]>,

    /// In the order of the file.
    pub(crate) residents: Vec<Resident>,
    /// The instances that were alive at the start of the frame.
    live: Vec<Instance>,
    /// The one whose turn it is, or was last.
    pub(crate) current: Instance,
    /// The time of the latest frame.
    clock: f32,
    pub(crate) is_slow: bool,
    /// How the mission is to end, and when.
    pub(crate) ending: Option<(Outcome, f32)>,
    pub(crate) watchdog: Watchdog,
    /// Whether the turn has been dealt the last of its budget.
    is_last_portion: bool,
    pub(crate) fault_ends_frame: bool,

    /// An import is the number of an action. The failure is any fault that has not been reported yet, with
    /// its position.
    pub(crate) host: HostTable<BoundFunction<ActionFn<H>>, (Failure, u32)>,
    /// The values of the arguments of the override in progress.
    pub(crate) passed: Vec<i32>,
    /// Empty vectors that nested turns have used for those.
    spare_passed: Vec<Vec<i32>>,
    pub(crate) is_at_break: bool,
    pub(crate) on_break: Binding<BreakFn<H>>,
    pub(crate) random: Option<Box<RandomFn<H>>>,
    pub(crate) on_action: Option<Box<ObserverFn<H>>>,
    pub(crate) on_fault: FaultPolicy<H, FaultKind>,
    pub(crate) on_turn: Option<Box<TurnFn<H>>>,
    pub(crate) recorder: Recorder,
    /// While recording: the cells as they were before the host borrowed them for writing.
    cells_before_loan: Option<Box<[i32]>>,
}

impl<H> State<H> {
    pub(crate) fn new(module: &Module<Program>, data: H) -> Result<Self, Error> {
        let program = module.program().clone();
        program.link()?;
        let registers = Registers { dec_step: -1, random: 1, uses_random: 1, ..Default::default() };
        let mut limits = Limits::default();
        limits.budget = Some(watchdog::BUDGET);
        let core = Core::new(module, registers, limits, Self::HELPERS);

        let live: Vec<_> = (0..program.tables.records.len() as u32).map(Instance).collect();
        let resident = |&instance| Resident::new(&program, instance, core.is_tiered());
        Ok(Self {
            residents: live.iter().map(resident).collect(),
            live,
            core,
            data,
            cells: program.tables.cells.as_slice().into(),
            current: Instance(0),
            clock: 0.0,
            is_slow: false,
            ending: None,
            watchdog: Watchdog::default(),
            is_last_portion: false,
            fault_ends_frame: false,
            host: HostTable::new(Action::COUNT, program.starts.len()),
            passed: Vec::new(),
            spare_passed: Vec::new(),
            is_at_break: false,
            on_break: Binding::default(),
            random: None,
            on_action: None,
            on_fault: FaultPolicy::default(),
            on_turn: None,
            recorder: Recorder::default(),
            cells_before_loan: None,
            program,
        })
    }

    /// The calls that `frames` stand for, if the newest is in the instruction at `position`.
    pub(crate) fn stack_trace(&self, frames: &[Frame], position: u32) -> StackTrace {
        self.core.stack_trace(frames.iter().rev().enumerate().map(|(index, frame)| {
            (frame.function, if index == 0 { position } else { frame.position - 1 })
        }))
    }

    pub(crate) fn trace_at_break(&self) -> StackTrace {
        self.stack_trace(self.core.frames(), self.core.top().position)
    }

    pub(crate) fn values_at_break(&self, frame: usize) -> Option<Vec<i32>> {
        let slots = slots_by_frame(self.core.frames(), 0..self.core.height()).nth(frame)?;
        Some(self.residents[self.current.index()].memory.stack[slots].into())
    }

    #[cold]
    fn fail(&mut self, failure: impl Into<Failure>, position: u32) -> Stop {
        self.host.fail((failure.into(), position));
        Stop::Fault
    }

    /// Does what the interpreter asks. Gives the stop, if that ends the run.
    #[inline]
    fn serve(&mut self, request: Request) -> Result<(), Stop> {
        match request {
            Request::OutOfFuel => Err(Stop::OutOfFuel),
            Request::Yield => Err(Stop::Yield),
            Request::Finish => Err(Stop::Finish),
            Request::Fault(kind) => Err(self.fail(kind, self.core.top().position)),
            Request::Override => self.call_override(),
            Request::Perform(action) => self.perform_action(action),
            Request::Report(action) => {
                self.report_action(action);
                Ok(())
            }
        }
    }
}

#[expect(unsafe_code, reason = "native code runs on this state")]
// SAFETY: the state is `repr(C)` with its core first. Its bindings stay in it, and neither the
// cells nor a stack ever moves or changes its length.
unsafe impl<H> Vm for State<H> {
    type Registers = Registers;
    type Stop = Stop;

    #[inline]
    fn core(&mut self) -> &mut Core<Registers> {
        &mut self.core
    }

    #[inline]
    fn interpret(&mut self, mode: Mode) -> Pause<Stop> {
        let interpreter = Interp {
            program: &self.program,
            cells: &mut self.cells,
            memory: &mut self.residents[self.current.index()].memory,
            is_observed: self.on_action.is_some(),
        };
        match self.core.interpret(mode, interpreter) {
            Pause::Handover => Pause::Handover,
            Pause::Returned => Pause::Returned,
            Pause::Stopped(request) => {
                self.serve(request).map_or_else(Pause::Stopped, |()| Pause::Handover)
            }
        }
    }

    #[inline]
    fn expose(&mut self) {
        let thread = &mut self.core;
        thread.set_slots(Slots::of(&mut self.residents[self.current.index()].memory.stack));
        thread.registers.cells = Address::of_mut(&mut self.cells);
    }

    #[inline]
    fn after_exit(&mut self, reason: ExitReason) -> Option<Stop> {
        match reason {
            ExitReason::Yield => Some(Stop::Yield),
            ExitReason::Override => self.call_override().err(),
            ExitReason::Host => self.host.failure().map(|_| Stop::Fault),
            _ => None,
        }
    }

    fn stop_for_debugger(&mut self) {
        self.is_at_break = true;
        self.call_debugger();
        self.is_at_break = false;
    }
}
