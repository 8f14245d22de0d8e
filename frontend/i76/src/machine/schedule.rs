//! Instances and their turns.

use std::mem::replace;

use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::{
    Budget, RunRefused, SuspendedFrames, enter_outermost, in_host_float_mode, try_enter,
};

use super::record::Callback;
use super::watchdog::Portions;
use super::{INSTRUCTION_COST, State};
use crate::container::{RECORD_WORDS, Record};
use crate::guesses::{CELLS, UNWRITTEN, code_address, stack_of, word_address};
use crate::memory::{Memory, QUEUE_ENTRIES, STACK_SLOTS};
use crate::registers::Registers;
use crate::{Error, Fault, Program};

/// The amount that counts against the limit on work when a host function runs another instance.
const NESTED_TURN_COST: usize = 128;

/// A handle to one of the mission's state machines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instance(pub(super) u32);

impl Instance {
    /// Returns the instance's index in the file's table of state machines.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// Returns the handle of the state machine with this [`index`](Self::index).
    pub fn from_index(index: u32) -> Self {
        Self(index)
    }
}

/// What an instance does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InstanceState {
    /// The instance takes a turn in the next frame: its first, or the one after a `YIELD`.
    Ready,
    /// The watchdog has cut the instance's turn short, and it goes on in the next frame.
    Interrupted,
    /// The instance has returned from its routine, or has been killed.
    Ended,
    /// A fault has stopped the instance.
    Faulted,
}

impl InstanceState {
    /// Returns whether the instance will run again, because it has neither ended nor faulted.
    #[inline]
    pub(crate) fn is_live(self) -> bool {
        matches!(self, Self::Ready | Self::Interrupted)
    }
}

/// A turn that has just ended. A turn is one instance's execution from its resumption until it yields or stops.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Turn {
    /// The instance whose turn it was.
    pub instance: Instance,
    /// The number of instructions that the turn started.
    pub instructions: u64,
    /// The position at which the instance goes on, if it does.
    pub position: u32,
    /// What the instance does next.
    pub state: InstanceState,
    /// Whether this turn or an earlier one was [slow](crate::Store::is_slow).
    pub is_slow: bool,
}

/// The state of one instance.
pub(crate) struct InstanceData {
    pub(crate) state: InstanceState,
    pub(super) allows_native: bool,
    /// Whether the instance's turn is suspended while a host function gives another instance a turn.
    pub(crate) awaits_nested_turn: bool,
    /// The instance's flag. During its turn, the execution state holds the flag and `frames` instead.
    pub(super) flag: i32,
    pub(crate) frames: SuspendedFrames,
    pub(super) memory: Box<Memory>,
}

impl InstanceData {
    /// Creates an instance from its record in the file. `is_tiered` says whether the machine can use native code.
    pub(super) fn new(program: &Program, instance: Instance, is_tiered: bool) -> Self {
        let Record { start, arguments, words } = program.tables.records[instance.index()];
        let mut memory = Box::new(Memory {
            queued: 0,
            queue: [UNWRITTEN; QUEUE_ENTRIES],
            stack: [UNWRITTEN; STACK_SLOTS as usize],
        });
        memory.stack[..RECORD_WORDS].copy_from_slice(&words);
        let (cells, link) = memory.stack.split_at_mut(arguments as usize);
        for cell in cells {
            *cell = word_address(CELLS, *cell as u32);
        }
        link[..2].copy_from_slice(&[0, code_address(start)]);

        let function = program.function_at(start);
        let frame = Frame { function, position: start, base: arguments + 1, extra: 0 };
        Self {
            state: InstanceState::Ready,
            allows_native: is_tiered && program.analysis().verdicts[function as usize].is_ok(),
            awaits_nested_turn: false,
            flag: 0,
            frames: SuspendedFrames::new(frame, arguments + 2),
            memory,
        }
    }

    /// Returns the instance's flag and up to 24 of its topmost slots. It must be called between turns.
    #[cfg(feature = "generate")]
    pub(crate) fn live_slots(&self) -> (i32, &[i32]) {
        let height = self.frames.height() as usize;
        (self.flag, &self.memory.stack[height.saturating_sub(24)..height])
    }
}

/// The state of a turn that is suspended while a host function gives another instance a turn.
struct OuterTurn {
    instance: Instance,
    registers: Registers,
    passed: Vec<i32>,
    is_last_portion: bool,
}

impl<H> State<H> {
    /// Returns the instances that have neither ended nor faulted, in the order in which they run.
    pub(crate) fn live_instances(&self) -> impl Iterator<Item = Instance> {
        self.live
            .iter()
            .copied()
            .filter(|instance| self.instances[instance.index()].state.is_live())
    }

    /// Sets the time that timers read. The floating-point mode must be the default.
    #[inline]
    pub(super) fn set_clock(&mut self, clock: f32) {
        self.clock = clock;
        let registers = &mut self.core.registers;
        registers.second = clock as i32;
        registers.nearest_second = (f64::from(clock) + 0.5) as i32;
    }

    /// Runs each live instance until it yields or stops, at the time `clock`, in seconds. Returns the faults that have
    /// stopped instances.
    pub(crate) fn run_frame(&mut self, clock: f32) -> Vec<Fault> {
        let mut faults = Vec::new();
        let all_turns = |state: &mut Self| {
            state.set_clock(clock);
            let portions = state.portions();
            let mut has_dead = false;
            for index in 0..state.live.len() {
                has_dead |= !state.run_turn(state.live[index], portions, &mut faults).is_live();
                if state.fault_ends_frame && !faults.is_empty() {
                    break;
                }
            }
            if has_dead {
                state.live.retain(|instance| state.instances[instance.index()].state.is_live());
            }
        };
        enter_outermost(self, Budget::of_frame(INSTRUCTION_COST), all_turns, Self::finish_frame);
        faults
    }

    /// Runs one instance until it yields or stops, outside the frame's usual order, and returns its new state. The host
    /// may call this between frames or from a host function. Fails if the instance is already running, if it faults, or
    /// if a limit is reached.
    pub(crate) fn run_extra_turn(&mut self, instance: Instance) -> Result<InstanceState, Error> {
        let is_nested = self.core.is_running();
        match self.instances.get(instance.index()) {
            None => return Ok(InstanceState::Ended),
            Some(instance_data)
                if instance_data.awaits_nested_turn || is_nested && instance == self.current =>
            {
                return Err(Error::Running);
            }
            _ => {}
        }
        let budget = Budget::Turns {
            instruction_cost: INSTRUCTION_COST,
            nested_cost: NESTED_TURN_COST,
            has_own_fuel: true,
        };
        let mut faults = Vec::new();
        let run = |state: &mut Self| state.run_turn(instance, state.portions(), &mut faults);
        match try_enter(self, budget, Self::suspend_outer, run, Self::finish_extra_turn) {
            Ok(state) => faults.pop().map_or(Ok(state), |fault| Err(fault.into())),
            Err(RunRefused::Work(_)) => {
                Err(self.work_fault(self.core.stack_trace(std::iter::empty())).into())
            }
            Err(_) => Err(Error::TooDeep),
        }
    }

    /// Suspends the running instance so that a host function can run another one, and returns what is needed to resume
    /// it.
    fn suspend_outer(&mut self) -> OuterTurn {
        let instance_data = &mut self.instances[self.current.index()];
        self.core.swap(&mut instance_data.frames);
        instance_data.awaits_nested_turn = true;
        let spare = self.spare_passed.pop().unwrap_or_default();
        OuterTurn {
            instance: self.current,
            registers: self.core.registers,
            passed: replace(&mut self.passed, spare),
            is_last_portion: self.is_last_portion,
        }
    }

    /// Cleans up after [`run_extra_turn`](Self::run_extra_turn). If a host function called that, `outer` has the state
    /// of the instance that was suspended for it, which is made the running one again.
    fn finish_extra_turn(&mut self, outer: Option<OuterTurn>) {
        self.finish_frame();
        let Some(outer) = outer else { return };
        let instance_data = &mut self.instances[outer.instance.index()];
        self.core.swap(&mut instance_data.frames);
        instance_data.awaits_nested_turn = false;
        let own = outer.registers;
        let shared = &mut self.core.registers;
        shared.origin = own.origin;
        shared.flag = own.flag;
        shared.arguments = own.arguments;
        shared.written = own.written;
        self.current = outer.instance;
        self.is_last_portion = outer.is_last_portion;
        self.spare_passed.push(replace(&mut self.passed, outer.passed));
    }

    /// Cleans up after scripts have run, whether or not a host function has panicked. An instance that a panic has left
    /// in the execution state is marked as faulted.
    fn finish_frame(&mut self) {
        self.is_at_break = false;
        // After a host function's panic, the instance that called it is lost.
        if self.core.depth() > 0 {
            let instance_data = &mut self.instances[self.current.index()];
            self.core.swap(&mut instance_data.frames);
            instance_data.state = InstanceState::Faulted;
        }
    }

    /// Runs a live instance until it yields or stops, which is one *turn*, and returns its new state. `portions` has
    /// its instruction budget. A fault that stops it is added to `faults`.
    #[inline]
    fn run_turn(
        &mut self,
        instance: Instance,
        portions: Portions,
        faults: &mut Vec<Fault>,
    ) -> InstanceState {
        let instance_data = &mut self.instances[instance.index()];
        let execution = &mut self.core;
        if !instance_data.state.is_live() {
            return instance_data.state;
        }
        execution.swap(&mut instance_data.frames);
        execution.registers.flag = instance_data.flag;
        execution.registers.origin = stack_of(instance.0);
        let before = execution.instructions();
        let allows_native = instance_data.allows_native;
        self.current = instance;

        let state = self.run_watched(portions, allows_native, faults);

        let instance_data = &mut self.instances[instance.index()];
        let execution = &mut self.core;
        // A host function may have killed the instance.
        if instance_data.state.is_live() || state == InstanceState::Faulted {
            instance_data.state = state;
        }
        instance_data.flag = execution.registers.flag;
        if let Some(on_turn) = &mut self.on_turn {
            let turn = Turn {
                instance,
                instructions: execution.instructions() - before,
                position: execution.top().position,
                state: instance_data.state,
                is_slow: self.is_slow,
            };
            self.recorder.callback(Callback::Turn, turn);
            in_host_float_mode(|| on_turn(&mut self.data, &turn));
            self.recorder.answer(());
        }
        execution.swap(&mut instance_data.frames);
        instance_data.state
    }
}
