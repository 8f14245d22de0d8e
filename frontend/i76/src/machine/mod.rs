//! A machine's state, and its implementation of [`Vm`], through which the runtime runs it in either engine.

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
pub(crate) use self::actions::{ActionFn, erased};
#[cfg(feature = "lift")]
pub(crate) use self::helpers::HelperId;
pub(crate) use self::record::HostAction;
pub(crate) use self::replay::replay;
use self::schedule::InstanceData;
pub use self::schedule::{Instance, InstanceState, Turn};
pub use self::watchdog::Watchdog;
use crate::action::Action;
use crate::fault::Failure;
use crate::host::BreakFn;
use crate::interp::{Interp, Request};
use crate::registers::Registers;
use crate::{Error, FaultKind, Outcome, Program};

/// The amount that each instruction counts against the limit on a frame's work, including its share of the cost of
/// actions.
const INSTRUCTION_COST: u8 = 4;

/// The reason why an instance has stopped running, in either engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    OutOfFuel,
    Yield,
    Finish,
    /// The error policy has ended the turn after a `budget` fault.
    Interrupted,
    /// The instance has faulted. The host table holds the failure and its position.
    Fault,
}

type TurnFn<H> = dyn FnMut(&mut H, &Turn) + Send;
type ObserverFn<H> = dyn FnMut(&mut H, &ActionEvent<'_>) + Send;
type RandomFn<H> = dyn FnMut(&mut H) -> u16 + Send;

/// All of a machine's state, including the host's data.
#[repr(C)]
pub(crate) struct State<H> {
    pub(crate) core: Core<Registers>,
    pub(crate) program: Arc<Program>,
    pub(crate) data: H,
    pub(crate) cells: Box<[i32]>,

    /// The state of every instance, in the order of the file.
    pub(crate) instances: Vec<InstanceData>,
    /// The instances that were alive at the start of the frame.
    live: Vec<Instance>,
    /// The instance whose turn is in progress, or was last.
    pub(crate) current: Instance,
    /// The time of the latest frame, in seconds.
    clock: f32,
    pub(crate) is_slow: bool,
    /// The mission's outcome and the time at which it takes effect, once an action has set them.
    pub(crate) ending: Option<(Outcome, f32)>,
    pub(crate) watchdog: Watchdog,
    /// Whether the turn has been given the last portion of its budget.
    is_last_portion: bool,
    pub(crate) fault_ends_frame: bool,

    /// The host functions, with one import for each action's number. The table's failure is any fault that has not been
    /// reported yet, with its position.
    pub(crate) host: HostTable<BoundFunction<ActionFn<H>>, (Failure, u32)>,
    /// The values of the arguments of the override in progress.
    pub(crate) passed: Vec<i32>,
    /// Vectors that earlier nested turns have used as `passed`, kept for reuse.
    spare_passed: Vec<Vec<i32>>,
    pub(crate) is_at_break: bool,
    pub(crate) on_break: Binding<BreakFn<H>>,
    pub(crate) random: Option<Box<RandomFn<H>>>,
    pub(crate) on_action: Option<Box<ObserverFn<H>>>,
    pub(crate) on_fault: FaultPolicy<H, FaultKind>,
    pub(crate) on_turn: Option<Box<TurnFn<H>>>,
    pub(crate) recorder: Recorder,
    /// During a recording, a copy of the cells from before the host borrowed them for writing.
    cells_before_borrow: Option<Box<[i32]>>,
}

impl<H> State<H> {
    /// Creates a machine's state, with one instance for each of the mission's state machines and the original game's
    /// instruction budget. Fails if the mission names an action that the game does not know.
    pub(crate) fn new(module: &Module<Program>, data: H) -> Result<Self, Error> {
        let program = module.program().clone();
        program.link()?;
        let registers = Registers { dec_step: -1, random: 1, uses_random: 1, ..Default::default() };
        let mut limits = Limits::default();
        limits.budget = Some(watchdog::BUDGET);
        let core = Core::new(module, registers, limits, Self::HELPERS);

        let live: Vec<_> = (0..program.tables.records.len() as u32).map(Instance).collect();
        let instance_data = |&instance| InstanceData::new(&program, instance, core.is_tiered());
        Ok(Self {
            instances: live.iter().map(instance_data).collect(),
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
            cells_before_borrow: None,
            program,
        })
    }

    /// Returns the stack trace of `frames`, the newest of which is taken to be at `position`.
    pub(crate) fn stack_trace(&self, frames: &[Frame], position: u32) -> StackTrace {
        self.core.stack_trace(frames.iter().rev().enumerate().map(|(index, frame)| {
            (frame.function, if index == 0 { position } else { frame.position - 1 })
        }))
    }

    /// Returns the stack trace at a breakpoint, where the newest frame is at the instruction that runs next.
    pub(crate) fn trace_at_break(&self) -> StackTrace {
        self.stack_trace(self.core.frames(), self.core.top().position)
    }

    /// Returns the stack slots of one active call at a breakpoint, or `None` if there is no such call. `frame` counts
    /// from 0, the newest.
    pub(crate) fn values_at_break(&self, frame: usize) -> Option<Vec<i32>> {
        let slots = slots_by_frame(self.core.frames(), 0..self.core.height()).nth(frame)?;
        Some(self.instances[self.current.index()].memory.stack[slots].into())
    }

    /// Stores a failure at `position` in the host table, and returns the stop that reports it.
    #[cold]
    fn fail(&mut self, failure: impl Into<Failure>, position: u32) -> Stop {
        self.host.fail((failure.into(), position));
        Stop::Fault
    }

    /// Handles a request from the interpreter. Returns a [`Stop`] as the error if the script cannot go on now.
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
            memory: &mut self.instances[self.current.index()].memory,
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
        let execution = &mut self.core;
        execution.set_slots(Slots::of(&mut self.instances[self.current.index()].memory.stack));
        execution.registers.cells = Address::of_mut(&mut self.cells);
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
