//! The API through which a host runs scripts.

mod bind;
mod objects;
mod value;

use scriptlift_common::host::Arguments;
use scriptlift_runtime::save::SaveError;
use scriptlift_runtime::{Module, StackTrace, Text};

pub use self::value::{Animation, Array, Object, Value};
use crate::machine::{State, Status};
use crate::script::identifier;
use crate::slot::Slot;
use crate::{Error, Function, Program, hash, interp};

scriptlift_common::handles!(State, Program);
scriptlift_common::debugging! {
    State;
    /// They are `self`, the locals in the order of their declaration, and the operands. Before a
    /// function's first instruction, they are `self` and the arguments.
    Value
}

/// A thread that has not ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ThreadInfo {
    /// What it waits for.
    pub state: ThreadState,
    /// Where.
    pub trace: StackTrace,
}

/// What a thread waits for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ThreadState {
    /// It runs, or has started the one that does.
    Active,
    /// Its turn in this tick.
    Tick(u64),
    /// A notify of this event on this object.
    Event(Object, Text),
}

impl<H> Machine<H> {
    /// A machine with no threads, at tick 0. The host starts the program's
    /// [autoexec](Program::autoexec) functions once it has bound its builtins.
    pub fn new(module: &Module<Program>, data: H) -> Self {
        Self(Box::new(State::new(module, data)))
    }
}

impl<H> Store<H> {
    /// Starts a thread with `receiver` as `self`, and runs it until it first waits. Gives its result
    /// if it has ended instead. A builtin may do this too.
    pub fn start(
        &mut self,
        function: Function,
        receiver: Object,
        arguments: impl Arguments<Value>,
    ) -> Result<Value, Error> {
        let world = self.state_mut().world_mut();
        let function = world.find_function(function)?;
        let slots: smallvec::SmallVec<[Slot; 8]> = arguments.with(|values| {
            [receiver.into()]
                .iter()
                .chain(values)
                .map(|value| world.slot_of(value))
                .collect::<Result<_, _>>()
        })?;
        let result = self.state_mut().start(function, &slots)?;
        Ok(self.state().world().value_of(result))
    }

    /// Ends the frames that have an endon for an event, and queues the threads that wait for it. No
    /// script runs meanwhile.
    pub fn notify(
        &mut self,
        object: Object,
        event: impl AsRef<[u8]>,
        arguments: impl Arguments<Value>,
    ) -> Result<(), Error> {
        let world = self.state_mut().world_mut();
        let (object, event) = (world.find_object(object)?, world.heap.strings.find(event.as_ref()));
        let slots: smallvec::SmallVec<[Slot; 8]> = arguments.with(|values| {
            values.iter().map(|value| world.slot_of(value)).collect::<Result<_, _>>()
        })?;
        event.map_or(Ok(()), |event| self.state_mut().notify(object, event, &slots))
    }

    /// Runs the threads that are due in this tick, and goes on to the next.
    ///
    /// The [budget](scriptlift_runtime::Limits::budget) is for one call of this, of
    /// [`drain`](Self::drain) or of [`start`](Self::start). If it or the heap runs out, the threads
    /// that are active are killed, and those that were still due go to the back of the next tick.
    pub fn tick(&mut self) -> Result<(), Error> {
        self.state_mut().tick()
    }

    /// Runs the threads that are due, and stays in this tick.
    pub fn drain(&mut self) -> Result<(), Error> {
        self.state_mut().drain()
    }

    /// The heap, the pins, the threads and their order, the tick, the dvars, the random numbers and
    /// the redirected functions, as plain data. An entity is saved with its number.
    ///
    /// What the host has bound or set is not in it. Any engine can restore it.
    pub fn save(&self) -> Result<Vec<u8>, SaveError> {
        self.state().save()
    }

    /// Replaces all that a [save](Self::save) holds, or else nothing. Handles from before the save
    /// mean the same again, and later ones never come to mean anything.
    pub fn restore(&mut self, save: &[u8]) -> Result<(), SaveError> {
        self.state_mut().restore(save)
    }

    /// The number of ticks that have ended.
    pub fn ticks(&self) -> u64 {
        self.state().world().threads.now()
    }

    /// Whether no thread will run again until something is notified.
    pub fn is_idle(&self) -> bool {
        self.state().world().threads.queued == 0
    }

    /// The number of threads.
    pub fn thread_count(&self) -> usize {
        self.state().world().threads.live
    }

    /// The threads, and what each waits for.
    pub fn threads(&self) -> impl Iterator<Item = ThreadInfo> {
        let (state, world) = (self.state(), self.state().world());
        world.threads.all().map(move |(number, thread)| ThreadInfo {
            state: match thread.status {
                Status::Free | Status::Active => ThreadState::Active,
                Status::Queued(tick) => ThreadState::Tick(tick.max(world.threads.now())),
                Status::Waiting { object, event, .. } => {
                    ThreadState::Event(world.object(object), world.heap.strings.get(event).into())
                }
            },
            trace: interp::trace(
                &state.program,
                if number == world.threads.running {
                    state.core.frames()
                } else {
                    thread.frames.frames()
                },
            ),
        })
    }

    /// The number of errors that scripts have made.
    pub fn errors(&self) -> u64 {
        self.state().world().errors
    }

    /// Sets how many backward jumps may be taken before time passes or the host starts a thread. One
    /// more kills its thread. The default is 100,000,000. After the first million errors in one run, each
    /// error counts as 100 jumps.
    pub fn set_loop_guard(&mut self, jumps: Option<u64>) {
        let world = self.state_mut().world_mut();
        world.loop_guard = jumps.unwrap_or(u64::MAX);
        world.jumps_left = world.loop_guard;
    }

    /// Sets the ticks in a second: 20 on the server, as at first, and 60 on the client.
    pub fn set_tick_rate(&mut self, ticks: std::num::NonZeroU8) {
        let world = self.state_mut().world_mut();
        (world.tick_rate, world.last_wait) = (ticks.get().into(), (0, 0));
    }

    /// Sets the state of the scripts' random numbers, which is 1 at first.
    pub fn set_seed(&mut self, seed: u32) {
        self.state_mut().world_mut().seed = seed;
    }

    /// The value of one of the VM's own dvars, which scripts set with `setdvar`, unless it has never been
    /// set. The name may be in any letter case. This does not ask the callback of [`on_dvar`](Self::on_dvar).
    pub fn dvar(&self, name: impl AsRef<[u8]>) -> Option<&Text> {
        self.state().world().dvars.get(&hash(name))
    }

    /// Sets one of the VM's own dvars, as a script's `setdvar` does. They are part of a save.
    pub fn set_dvar(&mut self, name: impl AsRef<[u8]>, value: impl Into<Text>) {
        self.state_mut().world_mut().set_dvar(hash(name), value.into());
    }

    /// Sets the int that `#animtree` gives for a tree.
    pub fn set_animation_tree(&mut self, name: impl AsRef<[u8]>, number: i32) {
        let state = self.state_mut();
        let name = state.program.strings.find(&identifier(name.as_ref()));
        for &(_, word) in state.program.trees.iter().filter(|&&(tree, _)| Some(tree) == name) {
            state.core.registers.links[word as usize] = number as u32;
        }
        state.core.invalidate_native_frames();
    }
}

impl<H> Call<H> {
    /// The name of the builtin, or of the function that has been replaced.
    pub fn name(&self) -> &[u8] {
        self.state().callee_name()
    }

    /// Whether it is a builtin method.
    pub fn is_method(&self) -> bool {
        let state = self.state();
        state.call.builtin.is_some_and(|builtin| state.program.builtins[builtin as usize].1)
    }

    /// The receiver, or else the caller's `self`.
    pub fn receiver(&self) -> Value {
        let world = self.state().world();
        world.value_of(world.stack[self.state().call.base as usize])
    }

    /// All the arguments.
    pub fn arguments(&self) -> impl ExactSizeIterator<Item = Value> {
        let (call, world) = (self.state().call, self.state().world());
        world.stack[call.base as usize + 1..][..call.count as usize]
            .iter()
            .map(|&slot| world.value_of(slot))
    }

    /// The calls that are active in the thread.
    pub fn stack_trace(&self) -> StackTrace {
        interp::trace(self.program(), self.state().core.frames())
    }

    #[inline(always)]
    fn parameter(&self, index: usize) -> Slot {
        let (call, stack) = (&self.state().call, &self.state().world().stack);
        let index = call.first as usize + index;
        stack
            .get(index)
            .filter(|_| index <= (call.base + call.count) as usize)
            .map_or(Slot::UNDEFINED, Slot::get)
    }
}
