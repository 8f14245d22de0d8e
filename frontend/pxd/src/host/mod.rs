//! The API that a host embeds.

mod bind;
mod naming;
mod value;

use scriptlift_common::host::Arguments;
use scriptlift_common::recording::Recorded;
use scriptlift_common::{TextArgument, TextBuffer};
use scriptlift_runtime::save::SaveError;
use scriptlift_runtime::{Module, StackTrace, Text};

pub use self::naming::ToFunction;
pub(crate) use self::value::Raw;
pub use self::value::{Returned, Type, Value};
use crate::machine::{Action, State};
use crate::{Error, Fault, Function, Instance, InstanceState, Program, Trigger};

scriptlift_common::handles!(State, Program);
scriptlift_common::debugging! {
    State;
    /// They are its locals and then its operands. Each has an int and a string, of which the code uses
    /// one; the other, like a local that has not been set, is left over and differs between engines.
    (i32, Text)
}

impl<H: 'static> Machine<H> {
    /// Makes a machine, with one instance of each program whose trigger is `on_init`. Nothing runs
    /// yet.
    pub fn new(module: &Module<Program>, data: H) -> Self {
        Self(Box::new(State::new(module, data)))
    }

    /// Gives each instance that is awake one turn. `now` is the time in milliseconds.
    ///
    /// Returns the faults that have stopped instances. The other instances are not affected,
    /// unless the frame goes past the limit on [`work`](scriptlift_runtime::Limits::work), which ends it.
    pub fn run_frame(&mut self, now: u64) -> Vec<Fault> {
        if self.0.recorder.is_on() { self.0.record_frame(now) } else { self.0.run_frame(now) }
    }

    /// Deletes every instance.
    pub fn reset(&mut self) {
        self.0.residents.clear();
        self.0.recorder.action(Action::Reset, ());
    }
}

impl<H: 'static> Store<H> {
    /// Sets the number of instructions in a turn, which is 129 at first. With `None`, a turn lasts
    /// until the instance sleeps or ends, or has used the [`budget`](scriptlift_runtime::Limits).
    pub fn set_turn_length(&mut self, instructions: Option<u64>) {
        self.state_mut().turn_length = instructions;
        self.state().recorder.action(Action::SetTurnLength, instructions);
    }

    /// Fires a trigger. Each program that has it wakes its waiting instances, or else gets a new
    /// one. Returns the number of instances woken or started.
    pub fn fire(&mut self, trigger: Trigger, name: impl AsRef<[u8]>) -> Result<usize, Error> {
        let (state, name) = (self.state_mut(), name.as_ref());
        let present = state.residents.len();
        let count = state.fire(trigger, name)?;
        let outcome = (count, state.describe_instances_from(present));
        state.recorder.query(Action::Fire, (trigger, name), outcome);
        Ok(count)
    }

    /// The instances that are alive, in the order of their turns.
    pub fn instances(&self) -> impl Iterator<Item = Instance> {
        self.state().live_residents().map(|resident| resident.instance)
    }

    /// What an instance does next. One that is gone has [`Ended`](InstanceState::Ended).
    pub fn state_of(&self, instance: Instance) -> InstanceState {
        let state = self.state();
        state.find(instance).map_or(InstanceState::Ended, |index| state.residents[index].state)
    }

    /// The active calls of an instance that is alive. The last is its program.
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

    /// The instances, as plain data.
    ///
    /// What the host has bound or set is not in it. Any engine can restore it.
    pub fn save(&self) -> Result<Vec<u8>, SaveError> {
        self.state().save()
    }

    /// Replaces all that a [save](Self::save) holds, or else nothing. Handles from before the save
    /// mean the same again, and later ones mean nothing.
    pub fn restore(&mut self, save: &[u8]) -> Result<(), SaveError> {
        self.state_mut().restore(save)?;
        self.state().record_restore();
        Ok(())
    }

    /// Runs a script function to its end, on a stack of its own, even if it is overridden. It must
    /// not sleep, and it has the [`budget`](scriptlift_runtime::Limits) instead of a turn.
    #[inline]
    pub fn call<R: Returned>(
        &mut self,
        function: impl ToFunction,
        arguments: impl Arguments<Value>,
    ) -> Result<R, Error> {
        let (Function(function), state) = (function.to_function(self.program())?, self.state_mut());
        let inputs = state.program.bodies[function as usize].inputs() as usize;
        let mismatch = |state: &State<H>, mismatch| Error::Signature {
            function: state.program.bodies[function as usize].name[..].into(),
            mismatch,
        };
        bind::check_result(&state.program, function, R::TYPE.map(Some))
            .map_err(|why| mismatch(state, why))?;
        let slot = arguments.with(|arguments| match arguments.len() {
            given if given != inputs => {
                Err(mismatch(state, format!("takes {inputs} arguments, not {given}")))
            }
            _ if state.recorder.is_on() => Ok(state.record_call(function, arguments, R::TYPE)?),
            _ => Ok(state.call(function, arguments)?),
        })?;
        let value = slot.zip(R::TYPE).map(|(slot, ty)| state.value(slot, ty.0));
        R::from_value(value).ok_or_else(|| mismatch(state, "has returned nothing".into()))
    }
}

impl<H: 'static> Call<H> {
    /// The instance that is calling, unless the caller is a function that the host called.
    pub fn instance(&self) -> Option<Instance> {
        self.state().site.instance
    }

    /// The name that the script called. It is empty for a `setint`.
    pub fn name(&self) -> &[u8] {
        self.state().callee_name()
    }

    /// The bytes of a string argument of this call.
    #[inline]
    pub fn text(&self, argument: TextArgument) -> &[u8] {
        self.state().strings.get(self.state().argument(argument.0).text)
    }

    /// An empty buffer in which to build a string result without allocating.
    #[inline]
    pub fn text_buffer(&mut self) -> TextBuffer {
        TextBuffer::reuse(&mut self.state_mut().spare_text)
    }

    /// The script calls that are active.
    pub fn stack_trace(&self) -> StackTrace {
        self.state().stack_trace(self.state().site.position)
    }
}
