//! The public API through which a host embeds this VM.

mod bind;
mod naming;
mod value;

use scriptlift_common::host::Arguments;
use scriptlift_common::recording::Recorded;
use scriptlift_common::{TextArgument, TextBuffer};
use scriptlift_runtime::save::SaveError;
use scriptlift_runtime::{Module, StackTrace, Text};

pub use self::naming::ToFunction;
pub use self::value::{Returned, Value};
use crate::machine::{Action, State};
use crate::{Error, Fault, Function, Instance, InstanceState, Program, Trigger};

scriptlift_common::handles!(State, Program);
scriptlift_common::debugging! {
    State;
    /// A call's values are its locals and then its operands. Each has an int and a string, of which the code uses one.
    /// The other, like a local that has not been set, holds a leftover value, which differs between engines.
    (i32, Text)
}

impl<H: 'static> Machine<H> {
    /// Creates a machine that owns the host's `data`, with one instance of each program whose trigger is `on_init`.
    /// Nothing runs yet.
    pub fn new(module: &Module<Program>, data: H) -> Self {
        Self(Box::new(State::new(module, data)))
    }

    /// Gives each instance that is awake one turn, in which it runs a [fixed number](Store::set_turn_length) of
    /// instructions unless it sleeps or ends first. `now` is the time in milliseconds.
    ///
    /// Returns the faults that have stopped instances. The other instances are not affected,
    /// unless the frame goes past the limit on [`work`](scriptlift_runtime::Limits::work), which ends it.
    pub fn run_frame(&mut self, now: u64) -> Vec<Fault> {
        if self.0.recorder.is_on() { self.0.record_frame(now) } else { self.0.run_frame(now) }
    }

    /// Deletes every instance.
    pub fn reset(&mut self) {
        self.0.instances.clear();
        self.0.recorder.action(Action::Reset, ());
    }
}

impl<H: 'static> Store<H> {
    /// Sets the number of instructions in a turn, which is one instance's share of a frame. It is 129 by default. With
    /// `None`, a turn lasts until the instance sleeps or ends, or has used the [`budget`](scriptlift_runtime::Limits).
    pub fn set_turn_length(&mut self, instructions: Option<u64>) {
        self.state_mut().turn_length = instructions;
        self.state().recorder.action(Action::SetTurnLength, instructions);
    }

    /// Fires a trigger for the thing called `name`. Each program whose header has that trigger and that name wakes its
    /// waiting instances, or gets a new instance if none waits. Returns the number of instances woken or started.
    pub fn fire(&mut self, trigger: Trigger, name: impl AsRef<[u8]>) -> Result<usize, Error> {
        let state = self.state_mut();
        let name = name.as_ref();
        let present = state.instances.len();
        let count = state.fire(trigger, name)?;
        let outcome = (count, state.describe_instances_from(present));
        state.recorder.query(Action::Fire, (trigger, name), outcome);
        Ok(count)
    }

    /// Returns the instances that are alive, in the order of their turns.
    pub fn instances(&self) -> impl Iterator<Item = Instance> {
        self.state().live_instance_data().map(|instance_data| instance_data.instance)
    }

    /// Returns what an instance does next. An instance that is no longer alive has [`Ended`](InstanceState::Ended).
    pub fn state_of(&self, instance: Instance) -> InstanceState {
        let state = self.state();
        state.find(instance).map_or(InstanceState::Ended, |index| state.instances[index].state)
    }

    /// Returns an instance's active calls, of which the last is its program, or `None` if the instance is not alive.
    pub fn trace_of(&self, instance: Instance) -> Option<StackTrace> {
        self.state().find(instance).map(|index| self.state().trace_of(index))
    }

    /// Ends an instance, after its turn if that is in progress. Returns whether it was alive.
    pub fn kill(&mut self, instance: Instance) -> bool {
        let was_alive = self.state_mut().kill(instance);
        if was_alive {
            self.state().recorder.action(Action::Kill, instance);
        }
        was_alive
    }

    /// Serialises the state of all instances.
    ///
    /// The save does not include what the host has bound or set. Any engine can restore it.
    pub fn save(&self) -> Result<Vec<u8>, SaveError> {
        self.state().save()
    }

    /// Replaces all instances by those of a [save](Self::save). On an error, nothing changes. Handles from before the
    /// save become valid again, and later ones become invalid.
    pub fn restore(&mut self, save: &[u8]) -> Result<(), SaveError> {
        self.state_mut().restore(save)?;
        self.state().record_restore();
        Ok(())
    }

    /// Runs a script function to its end on a separate stack, and returns its result. The script's own code runs even
    /// if the function is overridden. The function must not sleep, and is limited by the
    /// [`budget`](scriptlift_runtime::Limits) instead of the length of a turn.
    #[inline]
    pub fn call<R: Returned>(
        &mut self,
        function: impl ToFunction,
        arguments: impl Arguments<Value>,
    ) -> Result<R, Error> {
        let Function(function) = function.to_function(self.program())?;
        let state = self.state_mut();
        let inputs = state.program.bodies[function as usize].inputs() as usize;
        let mismatch = |state: &State<H>, mismatch| Error::Signature {
            function: state.program.bodies[function as usize].name[..].into(),
            mismatch,
        };
        bind::check_result(&state.program, function, R::TYPE.map(Some))
            .map_err(|why| mismatch(state, why))?;
        let slot = arguments.with(|arguments| {
            let given = arguments.len();
            if given != inputs {
                Err(mismatch(state, format!("takes {inputs} arguments, not {given}")))
            } else if state.recorder.is_on() {
                Ok(state.record_call(function, arguments, R::TYPE)?)
            } else {
                Ok(state.call(function, arguments)?)
            }
        })?;
        let value = slot.zip(R::TYPE).map(|(slot, ty)| state.value(slot, ty.0));
        R::from_value(value).ok_or_else(|| mismatch(state, "has returned nothing".into()))
    }
}

impl<H: 'static> Call<H> {
    /// Returns the instance that is making this call, or `None` if the caller is a function that the host has called.
    pub fn instance(&self) -> Option<Instance> {
        self.state().site.instance
    }

    /// Returns the name that the script has called. It is empty for a `setint`.
    pub fn name(&self) -> &[u8] {
        self.state().callee_name()
    }

    /// Returns the bytes of a string argument of this call.
    #[inline]
    pub fn text(&self, argument: TextArgument) -> &[u8] {
        self.state().strings.get(self.state().argument(argument.0).text)
    }

    /// Returns an empty, reused buffer in which to build a string result without allocating.
    #[inline]
    pub fn text_buffer(&mut self) -> TextBuffer {
        TextBuffer::reuse(&mut self.state_mut().spare_text)
    }

    /// Returns the script calls that are active.
    pub fn stack_trace(&self) -> StackTrace {
        self.state().stack_trace(self.state().site.position)
    }
}
