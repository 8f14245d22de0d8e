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
use crate::machine::{Action, State};
use crate::script::identifier;
use crate::slot::Slot;
use crate::world::Status;
use crate::{Error, Function, Program, hash, program};

scriptlift_common::handles!(State, Program);
scriptlift_common::debugging! {
    State;
    /// A frame's values are `self`, the locals in the order of their declaration, and the operands. Before a function's
    /// first instruction, they are `self` and the arguments.
    Value
}

/// A description of a script thread that has not ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ThreadInfo {
    /// What the thread waits for.
    pub state: ThreadState,
    /// The thread's active calls, which show where it has stopped.
    pub trace: StackTrace,
}

/// What a thread waits for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ThreadState {
    /// The thread is running, or has started the thread that is running.
    Active,
    /// The thread waits to be resumed in the tick with this number.
    Tick(u64),
    /// The thread waits until this object is notified of this event.
    Event(Object, Text),
}

impl<H> Machine<H> {
    /// Creates a machine with no threads, at tick 0. The host must start the program's [autoexec](Program::autoexec)
    /// functions itself, once it has bound its builtins.
    pub fn new(module: &Module<Program>, data: H) -> Self {
        Self(Box::new(State::new(module, data)))
    }
}

impl<H> Store<H> {
    /// Starts a thread with `receiver` as `self`, and runs it until it first waits or ends. Returns the function's
    /// result if it has ended, and undefined if it waits. A builtin may call this too.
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

    /// Starts a thread with `receiver` as `self`, and runs it until it first waits or ends. Returns the function's
    /// result if it has ended, and undefined if it waits. Unlike in [`start`](Self::start), each argument and the
    /// result is a [`ValueRef`], which refers to a string's bytes instead of owning a copy.
    pub fn start_ref(
        &mut self,
        function: Function,
        receiver: Object,
        arguments: &[ValueRef<'_>],
    ) -> Result<ValueRef<'_>, Error> {
        let result = self.start_with(function, receiver, arguments.iter().copied())?;
        Ok(self.state().world().value_ref_of(result))
    }

    /// Implements [`start`](Self::start) and [`start_ref`](Self::start_ref), and returns the result as a slot.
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

    /// Notifies an object of an event: ends the frames that have an endon for it, and queues the threads that wait for
    /// it. No script runs during this call.
    pub fn notify(
        &mut self,
        object: Object,
        event: impl AsRef<[u8]>,
        arguments: impl Arguments<Value>,
    ) -> Result<(), Error> {
        arguments
            .with(|values| self.notify_with(object, event.as_ref(), values.iter().map(Into::into)))
    }

    /// Notifies an object of an event: ends the frames that have an endon for it, and queues the threads that wait for
    /// it. No script runs during this call. Unlike in [`notify`](Self::notify), each argument is a [`ValueRef`], which
    /// refers to a string's bytes instead of owning a copy.
    pub fn notify_ref(
        &mut self,
        object: Object,
        event: impl AsRef<[u8]>,
        arguments: &[ValueRef<'_>],
    ) -> Result<(), Error> {
        self.notify_with(object, event.as_ref(), arguments.iter().copied())
    }

    /// Implements [`notify`](Self::notify) and [`notify_ref`](Self::notify_ref).
    fn notify_with<'a>(
        &mut self,
        object: Object,
        event: &[u8],
        arguments: impl Iterator<Item = ValueRef<'a>>,
    ) -> Result<(), Error> {
        let world = self.state_mut().world_mut();
        let object = world.find_object(object)?;
        let event = world.heap.strings.find(event);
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

    /// Runs the threads that are due in this tick, and then advances to the next tick.
    ///
    /// The [budget](scriptlift_runtime::Limits::budget) applies to one call of `tick`, [`drain`](Self::drain) or
    /// [`start`](Self::start). If the budget or the heap runs out, the active threads are killed, and the threads that
    /// were still due go to the back of the next tick's queue.
    pub fn tick(&mut self) -> Result<(), Error> {
        self.state_mut().run_threads(Action::Tick, State::tick)
    }

    /// Runs the threads that are due, and stays in this tick.
    pub fn drain(&mut self) -> Result<(), Error> {
        self.state_mut().run_threads(Action::Drain, State::drain)
    }

    /// Serialises the machine: the heap, the pins, the threads and their order, the tick, the dvars, the state of the
    /// random generator, and the redirected functions. An entity is saved with its number.
    ///
    /// The save does not contain what the host has bound or configured. Any engine can restore it.
    pub fn save(&self) -> Result<Vec<u8>, SaveError> {
        self.state().save()
    }

    /// Replaces all the state that a [save](Self::save) holds. On an error, nothing changes.
    ///
    /// Handles that were made before the save are valid again afterwards. Handles that were made after it stay stale
    /// for ever.
    pub fn restore(&mut self, save: &[u8]) -> Result<(), SaveError> {
        self.state_mut().restore(save)?;
        self.state().record_restore();
        Ok(())
    }

    /// Returns the number of ticks that have ended.
    pub fn ticks(&self) -> u64 {
        self.state().world().threads.now()
    }

    /// Returns whether no thread is queued for any tick, so that none will run again until something is notified.
    pub fn is_idle(&self) -> bool {
        self.state().world().threads.queued == 0
    }

    /// Returns the number of script threads that have not ended.
    pub fn thread_count(&self) -> usize {
        self.state().world().threads.live
    }

    /// Lists the script threads that have not ended, and what each waits for.
    pub fn threads(&self) -> impl Iterator<Item = ThreadInfo> {
        let state = self.state();
        let world = self.state().world();
        world.threads.all().map(move |(number, thread)| ThreadInfo {
            state: match thread.status {
                Status::Free | Status::Active => ThreadState::Active,
                Status::Queued(tick) => ThreadState::Tick(tick.max(world.threads.now())),
                Status::Waiting { object, event, .. } => {
                    world.recorder.query(Action::AwaitedObject, number, world.object(object));
                    ThreadState::Event(world.object(object), world.heap.strings.get(event).into())
                }
            },
            trace: program::trace(
                &state.program,
                if number == world.threads.running {
                    state.core.frames()
                } else {
                    thread.frames.frames()
                },
            ),
        })
    }

    /// Returns the number of errors that scripts have made, fatal or not.
    pub fn errors(&self) -> u64 {
        self.state().world().errors
    }

    /// Sets how many backward jumps scripts may take before the game's time advances or the host starts a thread. One
    /// more jump kills its thread. The default is 100,000,000, and `None` means no limit. After the first million
    /// errors in one run, each error counts as 100 jumps.
    pub fn set_loop_guard(&mut self, jumps: Option<u64>) {
        let world = self.state_mut().world_mut();
        world.loop_guard = jumps.unwrap_or(u64::MAX);
        world.jumps_left = world.loop_guard;
        world.recorder.action(Action::SetLoopGuard, world.loop_guard);
    }

    /// Sets the number of ticks in a second. The default is 20 for the server's scripts, and 60 for a program that was
    /// found among the client's.
    pub fn set_tick_rate(&mut self, ticks: std::num::NonZeroU8) {
        let world = self.state_mut().world_mut();
        world.tick_rate = ticks.get().into();
        world.last_wait = (0, 0);
        world.update_clock();
        world.recorder.action(Action::SetTickRate, world.tick_rate);
    }

    /// Sets the state of the scripts' random generator. The default is 1.
    pub fn set_seed(&mut self, seed: u32) {
        self.state_mut().world_mut().seed = seed;
        self.recorder().action(Action::SetSeed, seed);
    }

    /// Returns the value of one of the dvars (named settings of the game) that the VM stores itself, which scripts set
    /// with `setdvar`, or `None` if it has never been set. The name may be in any letter case. This does not ask the
    /// callback of [`on_dvar`](Self::on_dvar).
    pub fn dvar(&self, name: impl AsRef<[u8]>) -> Option<&Text> {
        let value = self.state().world().dvars.get(&hash(&name));
        self.recorder().query(Action::Dvar, Word(name), value);
        value
    }

    /// Sets one of the dvars (named settings of the game) that the VM stores itself, as a script's `setdvar` does.
    /// These dvars are part of a save.
    pub fn set_dvar(&mut self, name: impl AsRef<[u8]>, value: impl Into<Text>) {
        let value = value.into();
        self.recorder().action(Action::SetDvar, (Word(&name), &value));
        self.state_mut().world_mut().set_dvar(hash(name), value);
    }

    /// Sets the int that `#animtree` evaluates to for the animation tree of this name.
    pub fn set_animation_tree(&mut self, name: impl AsRef<[u8]>, number: i32) {
        self.recorder().action(Action::SetAnimationTree, (Word(&name), number));
        let state = self.state_mut();
        let name = state.program.strings.find(&identifier(name.as_ref()));
        for &(_, word) in state.program.trees.iter().filter(|&&(tree, _)| Some(tree) == name) {
            state.core.registers.links[word as usize] = number as u32;
        }
        state.core.invalidate_native_frames();
    }

    /// Returns the recorder, which logs the host's actions while a recording is in progress.
    #[inline(always)]
    fn recorder(&self) -> &Recorder {
        self.state().recorder()
    }
}

impl<H> Call<H> {
    /// Returns the name of the builtin that is being called, or of the script function that the host has replaced.
    pub fn name(&self) -> &[u8] {
        self.state().callee_name()
    }

    /// Returns whether the callee is a builtin method.
    pub fn is_method(&self) -> bool {
        let state = self.state();
        state.program.builtins.get(state.call.builtin as usize).is_some_and(|builtin| builtin.1)
    }

    /// Returns the receiver of a method call. For any other call, returns the caller's `self`.
    pub fn receiver(&self) -> Value {
        self.receiver_ref().into()
    }

    /// Returns the [receiver](Self::receiver) without copying any text.
    #[inline]
    pub fn receiver_ref(&self) -> ValueRef<'_> {
        self.state().receiver()
    }

    /// Returns all the call's arguments in order, including any that the host function has no parameter for.
    pub fn arguments(&self) -> impl ExactSizeIterator<Item = Value> {
        self.argument_refs().map(Value::from)
    }

    /// Returns all the call's arguments in order. A string refers to the machine's own bytes, and is not copied.
    #[inline]
    pub fn argument_refs(&self) -> impl ExactSizeIterator<Item = ValueRef<'_>> {
        self.state().arguments()
    }

    /// Returns the value of the host function's parameter at `index`. A method's receiver is parameter 0.
    #[doc(hidden)]
    #[inline(always)]
    pub fn parameter_ref(&self, index: usize) -> ValueRef<'_> {
        self.state().world().value_ref_of(self.parameter(index))
    }

    /// Returns the bytes of a string parameter, without copying them.
    #[inline]
    pub fn text(&self, argument: TextArgument) -> &[u8] {
        match self.parameter_ref(argument.0) {
            ValueRef::String(text) => text,
            _ => b"",
        }
    }

    /// Returns an empty buffer, in which the host function can build a string that it then returns.
    #[inline]
    pub fn text_buffer(&mut self) -> TextBuffer {
        TextBuffer::reuse(&mut self.state_mut().spare_text)
    }

    /// Returns the active calls of the thread that has called the host function.
    pub fn stack_trace(&self) -> StackTrace {
        program::trace(self.program(), self.state().core.frames())
    }

    /// Returns the slot of the host function's parameter at `index`, or undefined if the script has left it out.
    #[inline(always)]
    fn parameter(&self, index: usize) -> Slot {
        let state = self.state();
        let slots = &state.world().stack[..state.core.height() as usize];
        slots
            .get((state.call.first as usize).saturating_add(index))
            .map_or(Slot::UNDEFINED, Slot::get)
    }
}
