//! The public API through which a host embeds this VM.

mod bind;
mod call;
mod text;
mod value;

use scriptlift_common::host::Arguments;
use scriptlift_common::recording::{Recorded, Word};
use scriptlift_runtime::save::SaveError;
use scriptlift_runtime::{Module, StackTrace, StringId};

pub use self::call::Argument;
pub use self::text::WideText;
pub use self::value::{Object, Value};
use crate::fault::{STRING_BYTES, STRINGS};
use crate::machine::{Action, Owner, State};
use crate::{Delivery, Error, FaultKind, Handler, Instance, InstanceState, Program, Type, Wait};

scriptlift_common::handles!(State, Program, Owner<H>, |owner| owner.into_data());
scriptlift_common::debugging! {
    State;
    /// A call's values are its own slots. The oldest call has the first task's variables before them, and a call that a
    /// handler has interrupted has the event's values after them.
    Value
}

impl<H: 'static> Machine<H> {
    /// Creates a machine that owns the host's `data`. It has no instances yet.
    pub fn new(module: &Module<Program>, data: H) -> Self {
        Self(Owner::new(State::new(module, data)))
    }
}

impl<H: 'static> Store<H> {
    /// Creates an instance, with its own globals and stack. Nothing runs yet.
    pub fn spawn(&mut self) -> Result<Instance, Error> {
        let instance = self.state_mut().spawn()?;
        self.state().recorder.query(Action::Spawn, (), instance);
        Ok(instance)
    }

    /// Deletes an instance and releases its objects. If the instance is running, that happens when its run ends.
    /// Returns whether the instance existed.
    ///
    /// Instances that have ended or faulted stay until they are removed.
    pub fn remove(&mut self, instance: Instance) -> bool {
        let state = self.state_mut();
        let Ok(index) = state.find(instance) else { return false };
        state.recorder.action(Action::Remove, instance);
        state.remove(index);
        true
    }

    /// Runs an instance until it waits, ends, or has used the [`budget`](scriptlift_runtime::Limits), which is
    /// 1,000,000 instructions by default. Returns the instance's new state.
    ///
    /// The game calls this once a frame. `seconds` is the time since the previous frame, which a waiting native finds
    /// in its [`Poll`](crate::Poll).
    pub fn run(&mut self, instance: Instance, seconds: f32) -> Result<InstanceState, Error> {
        self.require_no_leaf()?;
        let state = self.state_mut();
        let index = state.find(instance)?;
        if state.recorder.is_on() {
            return state.record_resume(index, seconds);
        }
        state.resume(index, seconds)
    }

    /// Starts the handler for an event on top of whatever an instance is doing, and runs it at once.
    /// When the handler returns, the same run goes on with what was interrupted.
    pub fn send_event(
        &mut self,
        instance: Instance,
        event: u32,
        values: impl Arguments<Value>,
    ) -> Result<Delivery, Error> {
        self.require_no_leaf()?;
        let state = self.state_mut();
        let index = state.find(instance)?;
        values.with(|values| {
            if state.recorder.is_on() {
                return state.record_send(index, event, values);
            }
            state.send(index, event, values)
        })
    }

    /// Returns the instances that have not been removed.
    pub fn instances(&self) -> impl Iterator<Item = Instance> {
        let all = self.state().instances.iter().map(|instance_data| instance_data.instance);
        all.filter(|&instance| self.state().find(instance).is_ok())
    }

    /// Returns what an instance does when it is next run. An instance that has been removed has
    /// [`Ended`](InstanceState::Ended).
    pub fn state_of(&self, instance: Instance) -> InstanceState {
        let state = self.state();
        state.find(instance).map_or(InstanceState::Ended, |index| state.instances[index].state)
    }

    /// Returns an instance's active calls and handlers, or `None` if the instance has been removed.
    pub fn trace_of(&self, instance: Instance) -> Option<StackTrace> {
        self.state().find(instance).ok().map(|index| self.state().stack_trace(index))
    }

    /// Returns the handlers that apply to an instance now, in the order in which they are searched: the current task's,
    /// and then the script's global ones.
    pub fn handlers(&self, instance: Instance) -> impl Iterator<Item = &Handler> {
        let state = self.state();
        let index = self.state().find(instance).into_iter();
        index.flat_map(|index| state.instances[index].handlers(&state.program))
    }

    /// Returns whether an instance's current task has disabled an event.
    pub fn is_disabled(&self, instance: Instance, event: u32) -> bool {
        let state = self.state();
        state
            .find(instance)
            .is_ok_and(|index| state.instances[index].task().disabled.contains_key(&event))
    }

    /// Returns the calls of host functions in which an instance is suspended, oldest first. There are several if event
    /// handlers have started on top of a wait. Only the newest is polled, which means called again in each run.
    pub fn waits(&self, instance: Instance) -> impl Iterator<Item = Wait<'_>> {
        self.state().find(instance).into_iter().flat_map(|index| self.state().waits(index))
    }

    /// Cancels each of an instance's waits for which `is_chosen` returns true, and returns their number. A cancelled
    /// wait ends the next time that its host function is called again, and that call can still write results.
    pub fn cancel(
        &mut self,
        instance: Instance,
        is_chosen: impl FnMut(&Wait<'_>) -> bool,
    ) -> usize {
        let state = self.state_mut();
        match state.find(instance) {
            Ok(index) if state.recorder.is_on() => state.record_cancel(index, is_chosen),
            Ok(index) => state.cancel(index, is_chosen),
            Err(_) => 0,
        }
    }

    /// Reads a named global of an instance.
    pub fn global(&self, instance: Instance, name: impl AsRef<[u8]>) -> Result<Value, Error> {
        let state = self.state();
        let global = self.global_index(name.as_ref())?;
        let value = state.value(state.instances[state.find(instance)?].globals[global]);
        // Native code may hold globals in registers during a leaf.
        if !state.core.is_in_leaf() {
            state.recorder.query(Action::Global, (instance, Word(name)), &value);
        }
        Ok(value)
    }

    /// Writes a named global of an instance, converting the value to the global's type.
    pub fn set_global(
        &mut self,
        instance: Instance,
        name: impl AsRef<[u8]>,
        value: impl Into<Value>,
    ) -> Result<(), Error> {
        self.require_no_leaf()?;
        let name = name.as_ref();
        let value = value.into();
        let global = self.global_index(name)?;
        let state = self.state_mut();
        let index = state.find(instance)?;
        let ty = state.program.globals[global].ty;
        state.collect_if_due().map_err(|_| Error::TooMany(STRINGS))?;
        state.instances[index].globals[global] = state.converted(&value, ty).map_err(|kind| {
            if kind == FaultKind::Limit {
                return Error::TooMany(STRING_BYTES);
            }
            let name = scriptlift_runtime::Escaped(name);
            let given = value.ty();
            Error::Mismatch(format!("the {ty} `{name}` cannot be given this {given}"))
        })?;
        if ty == Type::String
            && state.instances[index].globals[global].text() != StringId::default()
        {
            state.string_owners.add(index as u64);
        }
        state.recorder.action(Action::SetGlobal, (instance, Word(name), &value));
        state.hold(index, &value);
        state.release_unheld(index);
        Ok(())
    }

    /// Serialises the state of all instances. An object is saved as its [number](Object::id).
    ///
    /// The save does not include what the host has bound or set. Any engine can restore it.
    pub fn save(&self) -> Result<Vec<u8>, SaveError> {
        self.save_with_ids(|_, object| object.id())
    }

    /// Replaces all instances by those of a [save](Self::save). On an error, nothing changes. Handles from before the
    /// save become valid again, and later ones become invalid.
    ///
    /// The restored instances' objects are retained, and then the others' are released.
    pub fn restore(&mut self, save: &[u8]) -> Result<(), SaveError> {
        self.restore_with_ids(save, |_, id| Object::new(id))
    }

    /// Serialises all instances as [`save`](Self::save) does, for a host whose objects' numbers are not persistent,
    /// such as addresses. `id_of` returns an object's persistent id, or 0 to save null.
    pub fn save_with_ids(
        &self,
        mut id_of: impl FnMut(&H, Object) -> u64,
    ) -> Result<Vec<u8>, SaveError> {
        self.state().save(&mut id_of)
    }

    /// Restores a save that [`save_with_ids`](Self::save_with_ids) has written, as [`restore`](Self::restore) does.
    /// `object_of` is called with the id of every saved object, and returns the object, or `None` to make it null.
    pub fn restore_with_ids(
        &mut self,
        save: &[u8],
        mut object_of: impl FnMut(&H, u64) -> Option<Object>,
    ) -> Result<(), SaveError> {
        self.state_mut().restore(save, &mut object_of)?;
        self.state().record_restore();
        Ok(())
    }

    /// Fails if the caller is a *leaf*: a host function that has promised not to use the machine. The broken promise is
    /// also noted, so that its script faults when it returns.
    #[inline]
    fn require_no_leaf(&self) -> Result<(), Error> {
        if self.state().core.check_not_in_leaf() { Ok(()) } else { Err(Error::InLeaf) }
    }

    /// Returns the index of the global with exactly this name, or [`Error::UnknownGlobal`].
    fn global_index(&self, name: &[u8]) -> Result<usize, Error> {
        let mut globals = self.program().globals.iter();
        let found = globals.position(|global| global.name.as_deref() == Some(name));
        found.ok_or_else(|| Error::UnknownGlobal(name.into()))
    }
}
