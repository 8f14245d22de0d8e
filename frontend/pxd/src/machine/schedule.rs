//! Instances, their turns, and the triggers that start and wake them.

use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::{
    Budget, StackTrace, SuspendedFrames, drive, enter_outermost, in_host_float_mode,
    run_past_faults,
};

use super::record::Callback;
use super::{INSTRUCTION_COST, Stack, State, Stop, sites};
use crate::container::BodyKind;
use crate::{Error, Fault, Trigger};

/// The work of a turn apart from its instructions, and of starting an instance.
const TURN_COST: usize = 16;
const START_COST: usize = 256;
/// No work is charged for searching fewer instances than this.
const FEW_INSTANCES: usize = 256;

/// A handle to one instance of a program. It is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instance(u64);

impl Instance {
    /// Returns the handle as a number, for the host's own save. It names the same instance in a restored machine.
    pub fn to_bits(self) -> u64 {
        self.0
    }

    /// Returns the handle whose number [`to_bits`](Self::to_bits) has returned.
    pub fn from_bits(bits: u64) -> Self {
        Self(bits)
    }
}

/// What an instance does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InstanceState {
    /// The instance runs in its next turn.
    Ready,
    /// The instance sleeps until the clock reaches this time, in milliseconds.
    Asleep(u64),
    /// The instance sleeps until its program's trigger fires.
    Waiting,
    /// The instance has come to its end, or has been killed.
    Ended,
    /// A fault has stopped the instance.
    Faulted,
}

impl InstanceState {
    /// Returns whether the instance can run again, because it has neither ended nor faulted.
    #[inline]
    pub(super) fn is_live(self) -> bool {
        !matches!(self, Self::Ended | Self::Faulted)
    }
}

/// A turn that has just ended. A turn is one instance's share of a frame.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Turn<'a> {
    /// The instance whose turn it was.
    pub instance: Instance,
    /// The name of the instance's program.
    pub program: &'a [u8],
    /// The number of instructions that the turn started, including those of host functions' calls into scripts.
    pub instructions: u64,
    /// The name of the function, or the program, in which the turn stopped.
    pub function: &'a [u8],
    /// The bytecode position at which the turn stopped.
    pub position: u32,
    /// The number of function calls that are active.
    pub depth: u32,
    /// The index of the top slot of the instance's stack.
    pub stack_pointer: i32,
    /// What the instance does next.
    pub state: InstanceState,
}

/// The state of one instance. An instance that has ended stays in the machine's list until the end of the frame.
pub(crate) struct InstanceData {
    pub(crate) instance: Instance,
    pub(crate) body: u32,
    pub(crate) state: InstanceState,
    pub(super) allows_native: bool,
    /// The instance's frames and slots. It is empty during the instance's turn, when the machine holds them.
    pub(super) stack: Stack,
}

/// Returns the index of an instance in `instances`, or `None` if it is not alive.
pub(super) fn find(instances: &[InstanceData], instance: Instance) -> Option<usize> {
    let index = instances.binary_search_by_key(&instance, |instance_data| instance_data.instance);
    index.ok().filter(|&index| instances[index].state.is_live())
}

impl<H> State<H> {
    /// Creates one instance of each top-level program whose trigger is `on_init`.
    pub(super) fn start_initial_programs(&mut self) {
        for body in self.programs(|trigger, _| trigger == Trigger::Init as u8) {
            self.start(body);
        }
    }

    /// Returns the body indices of the programs for whose trigger number and argument `matches` returns true.
    fn programs(&self, matches: impl Fn(u8, &[u8]) -> bool) -> Vec<u32> {
        let bodies = self.program.bodies.iter().zip(0..);
        let matching = bodies.filter(|(body, _)| match &body.kind {
            BodyKind::Program { trigger, argument } => matches(*trigger, argument),
            BodyKind::Function { .. } => false,
        });
        matching.map(|(_, index)| index).collect()
    }

    /// Creates an instance of the program with the index `body`.
    fn start(&mut self, body: u32) {
        let header = &self.program.bodies[body as usize];
        let frame = Frame { function: body, position: header.start, base: 1, extra: 0 };
        let frames = SuspendedFrames::new(frame, 1 + u32::from(header.local_limit));
        self.next_instance = self.next_instance.max(self.instance_floor);
        self.instances.push(InstanceData {
            instance: Instance(self.next_instance),
            body,
            state: InstanceState::Ready,
            allows_native: self.allows_native(body),
            stack: Stack { frames, slots: Vec::new() },
        });
        self.next_instance += 1;
    }

    /// Wakes the waiting instances of each program with this trigger and name, or starts one if it has none. Returns
    /// the number woken or started. If that would exceed the limit on instances, it fails and does neither.
    pub(crate) fn fire(&mut self, trigger: Trigger, name: &[u8]) -> Result<usize, Error> {
        let programs = self.programs(|kind, argument| kind == trigger as u8 && argument == name);
        let mut woken = vec![0; programs.len()];
        let waits_for = |instance_data: &InstanceData| {
            if instance_data.state != InstanceState::Waiting {
                return None;
            }
            programs.binary_search(&instance_data.body).ok()
        };
        // Only a machine in which some instance may be waiting is searched.
        let searched = if self.may_have_waiters { self.instances.len() } else { 0 };
        for program in self.instances[..searched].iter().filter_map(waits_for) {
            woken[program] += 1;
        }
        let starting = woken.iter().filter(|&&count| count == 0).count();
        let exceeds =
            |present: usize| starting > self.core.limits().instances.saturating_sub(present);
        let may_exceed = exceeds(self.instances.len());
        let looked_at = if may_exceed { self.instances.len() } else { searched };
        let search_cost = if looked_at < FEW_INSTANCES { 0 } else { 2 * looked_at };
        self.core.work().charge(self.program.bodies.len() + search_cost + starting * START_COST);
        if may_exceed && exceeds(self.live_instance_data().count()) {
            return Err(Error::TooManyInstances);
        }

        self.may_have_waiters = false;
        for instance_data in &mut self.instances[..searched] {
            if waits_for(instance_data).is_some() {
                instance_data.state = InstanceState::Ready;
            }
            self.may_have_waiters |= instance_data.state == InstanceState::Waiting;
        }
        for (&body, _) in programs.iter().zip(&woken).filter(|&(_, &count)| count == 0) {
            self.start(body);
        }
        Ok(starting + woken.iter().sum::<usize>())
    }

    /// Marks an instance as ended, and returns whether it was alive.
    pub(crate) fn kill(&mut self, instance: Instance) -> bool {
        let Some(index) = self.find(instance) else { return false };
        self.has_dead = true;
        self.instances[index].state = InstanceState::Ended;
        true
    }

    /// Returns the instances that have neither ended nor faulted, in order of creation.
    #[inline]
    pub(crate) fn live_instance_data(&self) -> impl Iterator<Item = &InstanceData> {
        self.instances.iter().filter(|instance_data| instance_data.state.is_live())
    }

    /// Returns an instance's index in `instances`, or `None` if it is not alive.
    #[inline]
    pub(crate) fn find(&self, instance: Instance) -> Option<usize> {
        find(&self.instances, instance)
    }

    /// Returns the active calls of the instance at `index`. An instance that holds no frames is running, so its trace
    /// is the machine's, at the host call in progress.
    pub(crate) fn trace_of(&self, index: usize) -> StackTrace {
        match self.instances[index].stack.frames.frames() {
            [] => self.stack_trace(self.site.position),
            frames @ [.., top] => self.core.stack_trace(sites(frames, top.position)),
        }
    }

    /// Gives a turn (its share of one frame) to each instance that is awake at the time `now`, in milliseconds. Returns
    /// the faults that have stopped instances.
    pub(crate) fn run_frame(&mut self, now: u64) -> Vec<Fault> {
        let mut faults = Vec::new();
        let all_turns = |state: &mut Self| {
            let mut index = 0;
            let mut skip = false;
            while let Some(instance_data) = state.instances.get_mut(index) {
                // The original removes an instance that ends and still moves on by one, so the
                // next instance misses this frame.
                let is_due = match instance_data.state {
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

    /// Ends a frame that has exceeded the limit on work, which bounds the total cost of all its instances, while
    /// running the instance at `index`. Unless a fault has stopped that instance, the first ready instance from there
    /// on gets a `budget` fault.
    #[cold]
    fn cut_frame_short(&mut self, index: usize, faults: &mut Vec<Fault>) {
        if self.instances[index].state == InstanceState::Faulted {
            return;
        }
        let mut later = index..self.instances.len();
        let is_ready = |&later: &usize| self.instances[later].state == InstanceState::Ready;
        let Some(ready) = later.find(is_ready) else { return };
        let fault = self.work_fault(self.trace_of(ready));
        self.recorder.ask(&mut self.on_fault, &mut self.data, &fault);
        faults.push(fault);
        self.instances[ready].state = InstanceState::Faulted;
        self.has_dead = true;
    }

    /// Removes the instances that have ended during a frame.
    #[inline]
    fn finish_frame(&mut self) {
        // After a host function's panic, the instance that called it is lost.
        if self.core.depth() > 0 {
            Stack::default().exchange(&mut self.core, &mut self.slots);
            self.instances.retain(|instance_data| !instance_data.stack.frames.frames().is_empty());
        }
        self.site.instance = None;
        if std::mem::take(&mut self.has_dead) {
            self.instances.retain(|instance_data| instance_data.state.is_live());
        }
    }

    /// Applies the error policy to a fault, and goes on running the instance if the policy allows that. Returns the
    /// reason why it then stops, which is [`Stop::Fault`] if a fault has been added to `faults`. If `allows_native` is
    /// false, only the interpreter is used.
    #[cold]
    fn continue_turn(&mut self, allows_native: bool, faults: &mut Vec<Fault>) -> Option<Stop> {
        run_past_faults(self, Stop::Fault, 0, allows_native).unwrap_or_else(|fault| {
            faults.push(fault);
            Some(Stop::Fault)
        })
    }

    /// Runs one turn of the instance at `index`: until it sleeps, ends or has used its share of instructions for this
    /// frame. Returns its new state. `now` is the time in milliseconds, from which a sleep is counted. A fault that
    /// stops it is added to `faults`.
    #[inline(always)]
    fn run_turn(&mut self, index: usize, now: u64, faults: &mut Vec<Fault>) -> InstanceState {
        let instance_data = &mut self.instances[index];
        let allows_native = instance_data.allows_native;
        instance_data.state = InstanceState::Ready;
        self.site.instance = Some(instance_data.instance);
        instance_data.stack.exchange(&mut self.core, &mut self.slots);
        let before = self.core.instructions();
        match self.turn_length {
            None => self.core.refuel_turn(),
            length => self.core.refuel_with(length),
        }

        let end = match drive(self, 0, allows_native) {
            Err(Stop::Fault) => self.continue_turn(allows_native, faults),
            outcome => outcome.err(),
        };
        let top = self.core.top();
        let instance_data = &mut self.instances[index];
        let state = match end {
            Some(Stop::Fault) => InstanceState::Faulted,
            _ if top.position >= self.program.bodies[top.function as usize].end => {
                InstanceState::Ended
            }
            // A host function may have killed the instance.
            _ if !instance_data.state.is_live() => InstanceState::Ended,
            Some(Stop::OutOfFuel) => InstanceState::Ready,
            Some(Stop::Sleep(time)) => match time.map(|ms| now.wrapping_add_signed(ms.into())) {
                Some(wake @ 1..) => InstanceState::Asleep(wake),
                _ => InstanceState::Waiting,
            },
            None | Some(Stop::Finish) => InstanceState::Ended,
        };
        self.string_owners.note(&mut self.strings, instance_data.instance.0);
        instance_data.state = state;
        self.may_have_waiters |= state == InstanceState::Waiting;
        if let Some(on_turn) = &mut self.on_turn {
            let turn = Turn {
                instance: instance_data.instance,
                program: &self.program.bodies[instance_data.body as usize].name,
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
        instance_data.stack.exchange(&mut self.core, &mut self.slots);
        state
    }
}
