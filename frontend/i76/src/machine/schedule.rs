//! Instances and their turns.

use std::mem::replace;

use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::{
    Budget, EntryRefused, Parked, enter_outermost, in_host_float_mode, try_enter,
};

use super::record::Callback;
use super::watchdog::Portions;
use super::{INSTRUCTION_COST, Memory, QUEUE_ENTRIES, Registers, STACK_SLOTS, State};
use crate::container::{RECORD_WORDS, Record};
use crate::guesses::{CELLS, UNWRITTEN, code_address, stack_of, word_address};
use crate::{Error, Fault, Program};

/// The work of starting a turn from a host function.
const NESTED_TURN_COST: usize = 128;

/// One of the mission's state machines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instance(pub(super) u32);

impl Instance {
    /// Its place in the file's table of machines.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// The inverse of [`index`](Self::index).
    pub fn from_index(index: u32) -> Self {
        Self(index)
    }
}

/// What an instance does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InstanceState {
    /// It takes a turn in the next frame: its first, or the one after a `YIELD`.
    Ready,
    /// The watchdog has cut its turn short, and it goes on in the next frame.
    Interrupted,
    /// It has returned from its routine, or has been killed.
    Ended,
    /// A fault has stopped it.
    Faulted,
}

impl InstanceState {
    #[inline]
    pub(crate) fn is_live(self) -> bool {
        matches!(self, Self::Ready | Self::Interrupted)
    }
}

/// A turn that has just ended.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Turn {
    /// Whose turn it was.
    pub instance: Instance,
    /// The instructions that it started.
    pub instructions: u64,
    /// The position where it goes on, if it does.
    pub position: u32,
    /// What it does next.
    pub state: InstanceState,
    /// Whether this turn or an earlier one was [slow](crate::Store::is_slow).
    pub is_slow: bool,
}

/// An instance's own state.
pub(crate) struct Resident {
    pub(crate) state: InstanceState,
    pub(super) allows_native: bool,
    /// Whether its turn waits for one that a host function has given to another.
    pub(crate) is_overtaken: bool,
    /// During its turn, the machine's registers hold these two instead.
    pub(super) flag: i32,
    pub(crate) frames: Parked,
    pub(super) memory: Box<Memory>,
}

impl Resident {
    pub(super) fn new(program: &Program, instance: Instance, is_tiered: bool) -> Self {
        let Record { start, arguments, words } = program.tables.records[instance.index()];
        let mut memory = Box::new(Memory {
            queued: 0,
            queue: [UNWRITTEN; QUEUE_ENTRIES],
            stack: [UNWRITTEN; STACK_SLOTS as usize],
        });
        memory.stack[..RECORD_WORDS].copy_from_slice(&words);
        let (cells, link) = memory.stack.split_at_mut(arguments as usize);
        cells.iter_mut().for_each(|cell| *cell = word_address(CELLS, *cell as u32));
        link[..2].copy_from_slice(&[0, code_address(start)]);

        let function = program.function_at(start);
        let frame = Frame { function, position: start, base: arguments + 1, extra: 0 };
        Self {
            state: InstanceState::Ready,
            allows_native: is_tiered && program.analysis().verdicts[function as usize].is_ok(),
            is_overtaken: false,
            flag: 0,
            frames: Parked::new(frame, arguments + 2),
            memory,
        }
    }

    /// Its flag and its stack, between turns.
    #[cfg(feature = "generate")]
    pub(crate) fn live_slots(&self) -> (i32, &[i32]) {
        let height = self.frames.height() as usize;
        (self.flag, &self.memory.stack[height.saturating_sub(24)..height])
    }
}

/// A turn that waits for one which a host function has given to another instance.
struct Overtaken {
    instance: Instance,
    registers: Registers,
    passed: Vec<i32>,
    is_last_portion: bool,
}

impl<H> State<H> {
    pub(crate) fn live_instances(&self) -> impl Iterator<Item = Instance> {
        self.live
            .iter()
            .copied()
            .filter(|instance| self.residents[instance.index()].state.is_live())
    }

    /// Sets the time that timers read. The floating-point mode must be the default.
    #[inline]
    pub(super) fn set_clock(&mut self, clock: f32) {
        self.clock = clock;
        let registers = &mut self.core.registers;
        registers.second = clock as i32;
        registers.nearest_second = (f64::from(clock) + 0.5) as i32;
    }

    pub(crate) fn run_frame(&mut self, clock: f32) -> Vec<Fault> {
        let mut faults = Vec::new();
        let all_turns = |state: &mut Self| {
            state.set_clock(clock);
            let (portions, mut has_dead) = (state.portions(), false);
            for index in 0..state.live.len() {
                has_dead |= !state.run_turn(state.live[index], portions, &mut faults).is_live();
                if state.fault_ends_frame && !faults.is_empty() {
                    break;
                }
            }
            if has_dead {
                state.live.retain(|instance| state.residents[instance.index()].state.is_live());
            }
        };
        enter_outermost(self, Budget::of_frame(INSTRUCTION_COST), all_turns, Self::finish_frame);
        faults
    }

    /// Gives one instance a turn out of order, from outside or from a host function.
    pub(crate) fn run_extra_turn(&mut self, instance: Instance) -> Result<InstanceState, Error> {
        let is_nested = self.core.is_running();
        match self.residents.get(instance.index()) {
            None => return Ok(InstanceState::Ended),
            Some(resident) if resident.is_overtaken || is_nested && instance == self.current => {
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
        match try_enter(self, budget, Self::overtake, run, Self::finish_extra_turn) {
            Ok(state) => faults.pop().map_or(Ok(state), |fault| Err(fault.into())),
            Err(EntryRefused::Work(_)) => {
                Err(self.work_fault(self.core.stack_trace(std::iter::empty())).into())
            }
            Err(_) => Err(Error::TooDeep),
        }
    }

    fn overtake(&mut self) -> Overtaken {
        let resident = &mut self.residents[self.current.index()];
        self.core.swap(&mut resident.frames);
        resident.is_overtaken = true;
        let spare = self.spare_passed.pop().unwrap_or_default();
        Overtaken {
            instance: self.current,
            registers: self.core.registers,
            passed: replace(&mut self.passed, spare),
            is_last_portion: self.is_last_portion,
        }
    }

    fn finish_extra_turn(&mut self, outer: Option<Overtaken>) {
        self.finish_frame();
        let Some(outer) = outer else { return };
        let resident = &mut self.residents[outer.instance.index()];
        self.core.swap(&mut resident.frames);
        resident.is_overtaken = false;
        let (own, shared) = (outer.registers, &mut self.core.registers);
        (shared.origin, shared.flag) = (own.origin, own.flag);
        (shared.arguments, shared.written) = (own.arguments, own.written);
        (self.current, self.is_last_portion) = (outer.instance, outer.is_last_portion);
        self.spare_passed.push(replace(&mut self.passed, outer.passed));
    }

    fn finish_frame(&mut self) {
        self.is_at_break = false;
        // After a host function's panic, the instance that called it is lost.
        if self.core.depth() > 0 {
            let resident = &mut self.residents[self.current.index()];
            self.core.swap(&mut resident.frames);
            resident.state = InstanceState::Faulted;
        }
    }

    #[inline]
    fn run_turn(
        &mut self,
        instance: Instance,
        portions: Portions,
        faults: &mut Vec<Fault>,
    ) -> InstanceState {
        let (resident, thread) = (&mut self.residents[instance.index()], &mut self.core);
        if !resident.state.is_live() {
            return resident.state;
        }
        thread.swap(&mut resident.frames);
        (thread.registers.flag, thread.registers.origin) = (resident.flag, stack_of(instance.0));
        let (before, allows_native) = (thread.instructions(), resident.allows_native);
        self.current = instance;

        let state = self.run_watched(portions, allows_native, faults);

        let (resident, thread) = (&mut self.residents[instance.index()], &mut self.core);
        // A host function may have killed it.
        if resident.state.is_live() || state == InstanceState::Faulted {
            resident.state = state;
        }
        resident.flag = thread.registers.flag;
        if let Some(on_turn) = &mut self.on_turn {
            let turn = Turn {
                instance,
                instructions: thread.instructions() - before,
                position: thread.top().position,
                state: resident.state,
                is_slow: self.is_slow,
            };
            self.recorder.callback(Callback::Turn, turn);
            in_host_float_mode(|| on_turn(&mut self.data, &turn));
            self.recorder.answer(());
        }
        thread.swap(&mut resident.frames);
        resident.state
    }
}
