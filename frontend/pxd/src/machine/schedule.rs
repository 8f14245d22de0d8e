//! Instances, their turns, and the triggers that start and wake them.

use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::{
    Budget, Parked, StackTrace, drive, enter_outermost, in_host_float_mode, run_past_faults,
};

use super::record::Callback;
use super::{INSTRUCTION_COST, Stack, State, Stop, sites};
use crate::container::BodyKind;
use crate::{Error, Fault, Trigger};

/// The work of a turn apart from its instructions, and of starting an instance.
const TURN_COST: usize = 16;
const START_COST: usize = 256;
/// A search of fewer instances than this is not charged for.
const FEW_INSTANCES: usize = 256;

/// A handle to one instance of a program. It is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instance(u64);

impl Instance {
    /// It as a number, for the host's own save. It means the same in a restored machine.
    pub fn to_bits(self) -> u64 {
        self.0
    }

    /// The inverse of [`to_bits`](Self::to_bits).
    pub fn from_bits(bits: u64) -> Self {
        Self(bits)
    }
}

/// What an instance does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InstanceState {
    /// It runs in its next turn.
    Ready,
    /// It sleeps until the clock reaches this time.
    Asleep(u64),
    /// It sleeps until its program's trigger fires.
    Waiting,
    /// It has come to its end, or has been killed.
    Ended,
    /// A fault has stopped it.
    Faulted,
}

impl InstanceState {
    #[inline]
    pub(super) fn is_live(self) -> bool {
        !matches!(self, Self::Ended | Self::Faulted)
    }
}

/// A turn that has just ended.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Turn<'a> {
    /// Whose turn it was.
    pub instance: Instance,
    /// The name of its program.
    pub program: &'a [u8],
    /// The instructions that it started, those of host functions' calls into scripts included.
    pub instructions: u64,
    /// The name of the function, or the program, in which it stopped.
    pub function: &'a [u8],
    /// The bytecode position where it stopped.
    pub position: u32,
    /// The number of function calls that are active.
    pub depth: u32,
    /// The index of its top slot.
    pub stack_pointer: i32,
    /// What it does next.
    pub state: InstanceState,
}

/// An instance in the machine's list. Those that have ended stay until the end of the frame.
pub(crate) struct Resident {
    pub(crate) instance: Instance,
    pub(crate) body: u32,
    pub(crate) state: InstanceState,
    pub(super) allows_native: bool,
    /// Empty during its turn.
    pub(super) stack: Stack,
}

/// The place in the list of an instance that is alive.
pub(super) fn find(residents: &[Resident], instance: Instance) -> Option<usize> {
    let index = residents.binary_search_by_key(&instance, |resident| resident.instance);
    index.ok().filter(|&index| residents[index].state.is_live())
}

impl<H> State<H> {
    pub(super) fn start_initial_programs(&mut self) {
        for body in self.programs(|trigger, _| trigger == Trigger::Init as u8) {
            self.start(body);
        }
    }

    fn programs(&self, matches: impl Fn(u8, &[u8]) -> bool) -> Vec<u32> {
        let bodies = self.program.bodies.iter().zip(0..);
        let matching = bodies.filter(|(body, _)| match &body.kind {
            BodyKind::Program { trigger, argument } => matches(*trigger, argument),
            BodyKind::Function { .. } => false,
        });
        matching.map(|(_, index)| index).collect()
    }

    fn start(&mut self, body: u32) {
        let header = &self.program.bodies[body as usize];
        let frame = Frame { function: body, position: header.start, base: 1, extra: 0 };
        let frames = Parked::new(frame, 1 + u32::from(header.local_limit));
        self.next_instance = self.next_instance.max(self.instance_floor);
        self.residents.push(Resident {
            instance: Instance(self.next_instance),
            body,
            state: InstanceState::Ready,
            allows_native: self.allows_native(body),
            stack: Stack { frames, slots: Vec::new() },
        });
        self.next_instance += 1;
    }

    pub(crate) fn fire(&mut self, trigger: Trigger, name: &[u8]) -> Result<usize, Error> {
        let programs = self.programs(|kind, argument| kind == trigger as u8 && argument == name);
        let mut woken = vec![0; programs.len()];
        let waits_for = |resident: &Resident| {
            let program = programs.binary_search(&resident.body).ok();
            program.filter(|_| resident.state == InstanceState::Waiting)
        };
        // Only a machine in which some instance may be waiting is searched.
        let searched = if self.may_have_waiters { self.residents.len() } else { 0 };
        self.residents[..searched]
            .iter()
            .filter_map(waits_for)
            .for_each(|program| woken[program] += 1);
        let starting = woken.iter().filter(|&&count| count == 0).count();
        let exceeds =
            |present: usize| starting > self.core.limits().instances.saturating_sub(present);
        let may_exceed = exceeds(self.residents.len());
        let looked_at = if may_exceed { self.residents.len() } else { searched };
        let search_cost = if looked_at < FEW_INSTANCES { 0 } else { 2 * looked_at };
        self.core.work().charge(self.program.bodies.len() + search_cost + starting * START_COST);
        if may_exceed && exceeds(self.live_residents().count()) {
            return Err(Error::TooManyInstances);
        }

        self.may_have_waiters = false;
        for resident in &mut self.residents[..searched] {
            if waits_for(resident).is_some() {
                resident.state = InstanceState::Ready;
            }
            self.may_have_waiters |= resident.state == InstanceState::Waiting;
        }
        for (&body, _) in programs.iter().zip(&woken).filter(|&(_, &count)| count == 0) {
            self.start(body);
        }
        Ok(starting + woken.iter().sum::<usize>())
    }

    pub(crate) fn kill(&mut self, instance: Instance) -> bool {
        let index = self.find(instance);
        self.has_dead |= index.is_some();
        index.inspect(|&index| self.residents[index].state = InstanceState::Ended).is_some()
    }

    #[inline]
    pub(crate) fn live_residents(&self) -> impl Iterator<Item = &Resident> {
        self.residents.iter().filter(|resident| resident.state.is_live())
    }

    #[inline]
    pub(crate) fn find(&self, instance: Instance) -> Option<usize> {
        find(&self.residents, instance)
    }

    pub(crate) fn trace_of(&self, index: usize) -> StackTrace {
        match self.residents[index].stack.frames.frames() {
            [] => self.stack_trace(self.site.position),
            frames @ [.., top] => self.core.stack_trace(sites(frames, top.position)),
        }
    }

    pub(crate) fn run_frame(&mut self, now: u64) -> Vec<Fault> {
        let mut faults = Vec::new();
        let all_turns = |state: &mut Self| {
            let (mut index, mut skip) = (0, false);
            while let Some(resident) = state.residents.get_mut(index) {
                // The original removes an instance that ends and still moves on by one, so the
                // next instance misses this frame.
                let is_due = match resident.state {
                    InstanceState::Ended | InstanceState::Faulted => false,
                    _ if std::mem::take(&mut skip) => false,
                    InstanceState::Ready => true,
                    InstanceState::Asleep(wake) => now >= wake,
                    InstanceState::Waiting => false,
                };
                if is_due {
                    skip = !state.run_turn(index, now, &mut faults).is_live();
                    state.has_dead |= skip;
                    if !state.core.charge_instructions(INSTRUCTION_COST, TURN_COST) {
                        return state.cut_frame_short(index, &mut faults);
                    }
                }
                index += 1;
            }
        };
        enter_outermost(self, Budget::of_frame(INSTRUCTION_COST), all_turns, Self::finish_frame);
        faults
    }

    /// Ends a frame whose work has gone past its limit in the turn of the instance at `index`. Unless a
    /// fault has stopped that instance, the first that is ready from there on gets one.
    #[cold]
    fn cut_frame_short(&mut self, index: usize, faults: &mut Vec<Fault>) {
        if self.residents[index].state == InstanceState::Faulted {
            return;
        }
        let mut later = index..self.residents.len();
        let is_ready = |&later: &usize| self.residents[later].state == InstanceState::Ready;
        let Some(ready) = later.find(is_ready) else { return };
        let fault = self.work_fault(self.trace_of(ready));
        self.recorder.ask(&mut self.on_fault, &mut self.data, &fault);
        faults.push(fault);
        (self.residents[ready].state, self.has_dead) = (InstanceState::Faulted, true);
    }

    #[inline]
    fn finish_frame(&mut self) {
        // After a host function's panic, the instance that called it is lost.
        if self.core.depth() > 0 {
            Stack::default().exchange(&mut self.core, &mut self.slots);
            self.residents.retain(|resident| !resident.stack.frames.frames().is_empty());
        }
        self.site.instance = None;
        if std::mem::take(&mut self.has_dead) {
            self.residents.retain(|resident| resident.state.is_live());
        }
    }

    /// Goes on with a turn from a fault. The stop is a fault again if that has been added to `faults`.
    #[cold]
    fn run_on(&mut self, allows_native: bool, faults: &mut Vec<Fault>) -> Option<Stop> {
        run_past_faults(self, Stop::Fault, 0, allows_native).unwrap_or_else(|fault| {
            faults.push(fault);
            Some(Stop::Fault)
        })
    }

    #[inline(always)]
    fn run_turn(&mut self, index: usize, now: u64, faults: &mut Vec<Fault>) -> InstanceState {
        let resident = &mut self.residents[index];
        let allows_native = resident.allows_native;
        (resident.state, self.site.instance) = (InstanceState::Ready, Some(resident.instance));
        resident.stack.exchange(&mut self.core, &mut self.slots);
        let before = self.core.instructions();
        match self.turn_length {
            None => self.core.refuel_turn(),
            length => self.core.refuel_with(length),
        }

        let end = match drive(self, 0, allows_native) {
            Err(Stop::Fault) => self.run_on(allows_native, faults),
            outcome => outcome.err(),
        };
        let (top, resident) = (self.core.top(), &mut self.residents[index]);
        let state = match end {
            Some(Stop::Fault) => InstanceState::Faulted,
            _ if top.position >= self.program.bodies[top.function as usize].end => {
                InstanceState::Ended
            }
            // A host function may have killed it.
            _ if !resident.state.is_live() => InstanceState::Ended,
            Some(Stop::OutOfFuel) => InstanceState::Ready,
            Some(Stop::Sleep(time)) => match time.map(|ms| now.wrapping_add_signed(ms.into())) {
                Some(wake @ 1..) => InstanceState::Asleep(wake),
                _ => InstanceState::Waiting,
            },
            None | Some(Stop::Finish) => InstanceState::Ended,
        };
        self.string_owners.note(&mut self.strings, resident.instance.0);
        resident.state = state;
        self.may_have_waiters |= state == InstanceState::Waiting;
        if let Some(on_turn) = &mut self.on_turn {
            let turn = Turn {
                instance: resident.instance,
                program: &self.program.bodies[resident.body as usize].name,
                instructions: self.core.instructions() - before,
                function: &self.program.bodies[top.function as usize].name,
                position: top.position,
                depth: self.core.depth() - 1,
                stack_pointer: self.core.height().wrapping_sub(1) as i32,
                state,
            };
            self.recorder.callback(Callback::Turn, turn);
            in_host_float_mode(|| on_turn(&mut self.data, &turn));
            self.recorder.answer(());
        }
        resident.stack.exchange(&mut self.core, &mut self.slots);
        state
    }
}
