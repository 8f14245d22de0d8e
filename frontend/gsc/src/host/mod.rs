//! The API through which a host runs scripts.

mod bind;
mod borrowed;
mod objects;
mod structs;
mod value;

use scriptlift_common::host::Arguments;
use scriptlift_common::recording::{Recorded, Recorder, Word};
use scriptlift_common::{TextArgument, TextBuffer};
use scriptlift_runtime::save::SaveError;
use scriptlift_runtime::{Module, StackTrace, Text};

pub use self::bind::FieldAccessor;
pub use self::borrowed::ValueRef;
pub use self::structs::{Class, StructLayout};
pub use self::value::{Animation, Array, Object, Value};
use crate::machine::{Action, State, Status};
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
        let start =
            |values: &[Value]| self.start_with(function, receiver, values.iter().map(Into::into));
        let result = arguments.with(start)?;
        Ok(self.state().world().value_of(result))
    }

    /// Starts a thread as [`start`](Self::start) does, with the text of the arguments and the result borrowed.
    pub fn start_ref(
        &mut self,
        function: Function,
        receiver: Object,
        arguments: &[ValueRef<'_>],
    ) -> Result<ValueRef<'_>, Error> {
        let result = self.start_with(function, receiver, arguments.iter().copied())?;
        Ok(self.state().world().lend(result))
    }

    fn start_with<'a>(
        &mut self,
        function: Function,
        receiver: Object,
        arguments: impl Iterator<Item = ValueRef<'a>>,
    ) -> Result<Slot, Error> {
        let world = self.state_mut().world_mut();
        let function = world.find_function(function)?;
        let slots = world.slots_of(std::iter::once(ValueRef::Object(receiver)).chain(arguments))?;
        if self.recorder().is_on() {
            return self.state_mut().record_start(function, &slots);
        }
        self.state_mut().start(function, &slots)
    }

    /// Ends the frames that have an endon for an event, and queues the threads that wait for it. No
    /// script runs meanwhile.
    pub fn notify(
        &mut self,
        object: Object,
        event: impl AsRef<[u8]>,
        arguments: impl Arguments<Value>,
    ) -> Result<(), Error> {
        arguments
            .with(|values| self.notify_with(object, event.as_ref(), values.iter().map(Into::into)))
    }

    /// Notifies an object as [`notify`](Self::notify) does, with the text of the arguments borrowed.
    pub fn notify_ref(
        &mut self,
        object: Object,
        event: impl AsRef<[u8]>,
        arguments: &[ValueRef<'_>],
    ) -> Result<(), Error> {
        self.notify_with(object, event.as_ref(), arguments.iter().copied())
    }

    fn notify_with<'a>(
        &mut self,
        object: Object,
        event: &[u8],
        arguments: impl Iterator<Item = ValueRef<'a>>,
    ) -> Result<(), Error> {
        let world = self.state_mut().world_mut();
        let (object, event) = (world.find_object(object)?, world.heap.strings.find(event));
        let slots = world.slots_of(arguments)?;
        match event {
            // No thread can wait for a string that does not exist.
            None => Ok(()),
            Some(event) if self.recorder().is_on() => {
                self.state_mut().record_notify(object, event, &slots)
            }
            Some(event) => self.state_mut().notify(object, event, &slots),
        }
    }

    /// Runs the threads that are due in this tick, and goes on to the next.
    ///
    /// The [budget](scriptlift_runtime::Limits::budget) is for one call of this, of
    /// [`drain`](Self::drain) or of [`start`](Self::start). If it or the heap runs out, the threads
    /// that are active are killed, and those that were still due go to the back of the next tick.
    pub fn tick(&mut self) -> Result<(), Error> {
        self.state_mut().run_threads(Action::Tick, State::tick)
    }

    /// Runs the threads that are due, and stays in this tick.
    pub fn drain(&mut self) -> Result<(), Error> {
        self.state_mut().run_threads(Action::Drain, State::drain)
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
        self.state_mut().restore(save)?;
        self.state().record_restore();
        Ok(())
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
                    world.recorder.query(Action::AwaitedObject, number, world.object(object));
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
        world.recorder.action(Action::SetLoopGuard, world.loop_guard);
    }

    /// Sets the ticks in a second: 20 on the server, as at first, and 60 on the client.
    pub fn set_tick_rate(&mut self, ticks: std::num::NonZeroU8) {
        let world = self.state_mut().world_mut();
        (world.tick_rate, world.last_wait) = (ticks.get().into(), (0, 0));
        world.update_clock();
        world.recorder.action(Action::SetTickRate, world.tick_rate);
    }

    /// Sets the state of the scripts' random numbers, which is 1 at first.
    pub fn set_seed(&mut self, seed: u32) {
        self.state_mut().world_mut().seed = seed;
        self.recorder().action(Action::SetSeed, seed);
    }

    /// The value of one of the VM's own dvars, which scripts set with `setdvar`, unless it has never been
    /// set. The name may be in any letter case. This does not ask the callback of [`on_dvar`](Self::on_dvar).
    pub fn dvar(&self, name: impl AsRef<[u8]>) -> Option<&Text> {
        let value = self.state().world().dvars.get(&hash(&name));
        self.recorder().query(Action::Dvar, Word(name), value);
        value
    }

    /// Sets one of the VM's own dvars, as a script's `setdvar` does. They are part of a save.
    pub fn set_dvar(&mut self, name: impl AsRef<[u8]>, value: impl Into<Text>) {
        let value = value.into();
        self.recorder().action(Action::SetDvar, (Word(&name), &value));
        self.state_mut().world_mut().set_dvar(hash(name), value);
    }

    /// Sets the int that `#animtree` gives for a tree.
    pub fn set_animation_tree(&mut self, name: impl AsRef<[u8]>, number: i32) {
        self.recorder().action(Action::SetAnimationTree, (Word(&name), number));
        let state = self.state_mut();
        let name = state.program.strings.find(&identifier(name.as_ref()));
        for &(_, word) in state.program.trees.iter().filter(|&&(tree, _)| Some(tree) == name) {
            state.core.registers.links[word as usize] = number as u32;
        }
        state.core.invalidate_native_frames();
    }

    #[inline(always)]
    fn recorder(&self) -> &Recorder {
        self.state().recorder()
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
        state.program.builtins.get(state.call.builtin as usize).is_some_and(|builtin| builtin.1)
    }

    /// The receiver, or else the caller's `self`.
    pub fn receiver(&self) -> Value {
        self.receiver_ref().into()
    }

    /// The [receiver](Self::receiver), borrowed.
    #[inline]
    pub fn receiver_ref(&self) -> ValueRef<'_> {
        self.state().receiver()
    }

    /// All the arguments.
    pub fn arguments(&self) -> impl ExactSizeIterator<Item = Value> {
        self.argument_refs().map(Value::from)
    }

    /// All the arguments, with their text borrowed.
    #[inline]
    pub fn argument_refs(&self) -> impl ExactSizeIterator<Item = ValueRef<'_>> {
        self.state().arguments()
    }

    /// The value of the host function's parameter of this index, where a method's receiver is the first.
    #[doc(hidden)]
    #[inline(always)]
    pub fn parameter_ref(&self, index: usize) -> ValueRef<'_> {
        self.state().world().lend(self.parameter(index))
    }

    /// The bytes of a string parameter.
    #[inline]
    pub fn text(&self, argument: TextArgument) -> &[u8] {
        match self.parameter_ref(argument.0) {
            ValueRef::String(text) => text,
            _ => b"",
        }
    }

    /// An empty buffer, in which to build a string that the host function then returns.
    #[inline]
    pub fn text_buffer(&mut self) -> TextBuffer {
        TextBuffer::reuse(&mut self.state_mut().spare_text)
    }

    /// The calls that are active in the thread.
    pub fn stack_trace(&self) -> StackTrace {
        interp::trace(self.program(), self.state().core.frames())
    }

    #[inline(always)]
    fn parameter(&self, index: usize) -> Slot {
        let state = self.state();
        let slots = &state.world().stack[..state.core.height() as usize];
        slots
            .get((state.call.first as usize).saturating_add(index))
            .map_or(Slot::UNDEFINED, Slot::get)
    }
}
