//! The public API through which a host embeds this VM.

mod bind;
mod value;

use scriptlift_common::recording::Recorded;
use scriptlift_runtime::save::SaveError;
use scriptlift_runtime::{Module, StackTrace, in_default_float_mode};

use crate::machine::{HostAction, State};
use crate::program::Op;
use crate::{Error, Fault, Instance, InstanceState, Outcome, Program, Watchdog};

scriptlift_common::handles!(State, Program);
scriptlift_common::debugging! {
    State;
    /// A call's values are its slots from the frame pointer `fp` up, so they end with its callee's arguments and saved
    /// `fp`. The oldest call also has all the slots below it.
    i32
}

impl<H: 'static> Machine<H> {
    /// Creates a machine that owns the host's `data`, with one instance for each of the mission's state machines.
    /// Nothing runs yet. Like the game, it refuses a mission that names an unknown action, used or not.
    pub fn new(module: &Module<Program>, data: H) -> Result<Self, Error> {
        State::new(module, data).map(|state| Self(Box::new(state)))
    }

    /// Gives each instance that is alive one turn, in which it runs until it yields or stops. `clock` is the mission
    /// time in seconds.
    ///
    /// Returns the faults that have stopped instances.
    pub fn run_frame(&mut self, clock: f32) -> Vec<Fault> {
        if self.0.recorder.is_on() { self.0.record_frame(clock) } else { self.0.run_frame(clock) }
    }
}

impl<H: 'static> Store<H> {
    /// Gives an instance one more turn now, in which it runs until it yields or stops, at the time of the latest frame,
    /// and returns its new state. A host function may do so for any instance that is not in the middle of a turn.
    pub fn run_turn(&mut self, instance: Instance) -> Result<InstanceState, Error> {
        let state = self.state_mut();
        if state.recorder.is_on() {
            return state.record_extra_turn(instance);
        }
        state.run_extra_turn(instance)
    }

    /// Serialises the cells (the global ints), the instances, the latest frame's time, the mission's end and the
    /// built-in random generator.
    ///
    /// The save does not include what the host has bound or set. Any engine can restore it.
    pub fn save(&self) -> Result<Vec<u8>, SaveError> {
        self.state().save()
    }

    /// Replaces the machine's state by that of a [save](Self::save). On an error, nothing changes. A mission's
    /// instances are fixed, so each handle means the same in every machine.
    pub fn restore(&mut self, save: &[u8]) -> Result<(), SaveError> {
        self.state_mut().record_cell_writes();
        self.state_mut().restore(save)?;
        self.state().record_restore();
        Ok(())
    }

    /// Returns the cells, which are the ints that all instances share.
    pub fn cells(&self) -> &[i32] {
        &self.state().cells
    }

    /// Returns the cells, which are the ints that all instances share, for writing.
    pub fn cells_mut(&mut self) -> &mut [i32] {
        self.state_mut().lend_cells()
    }

    /// Returns how the mission has ended by the time `clock`, in seconds, or `None` if it has not. The game asks before
    /// each frame. Instances keep running after the mission's end.
    pub fn outcome(&self, clock: f32) -> Option<Outcome> {
        let (outcome, time) = self.state().ending?;
        in_default_float_mode(|| clock >= time).then_some(outcome)
    }

    /// Returns whether any turn has been *slow*, which means that an instance has started 802 instructions without
    /// yielding. The game passes this on to AI orders.
    pub fn is_slow(&self) -> bool {
        self.state().is_slow
    }

    /// Chooses what happens when an instance uses up its budget without yielding, which is 1,000 instructions by
    /// default.
    pub fn set_watchdog(&mut self, watchdog: Watchdog) {
        self.state_mut().watchdog = watchdog;
        self.state().record_options();
    }

    /// Chooses whether a fault that stops an instance also skips the remaining turns of that frame, as in the original
    /// game. By default it does not.
    pub fn set_fault_ends_frame(&mut self, ends_frame: bool) {
        self.state_mut().fault_ends_frame = ends_frame;
        self.state().record_options();
    }

    /// Chooses whether the action `dec` adds 1, as it is reported to in the 1997 release. By default it subtracts 1.
    pub fn set_dec_adds(&mut self, adds: bool) {
        self.state_mut().core.registers.dec_step = if adds { 1 } else { -1 };
        self.state().record_options();
    }

    /// Seeds the built-in generator behind `rand`, as the C library's `srand` does.
    pub fn seed_rand(&mut self, seed: u32) {
        self.state_mut().core.registers.random = seed;
        self.state().recorder.action(HostAction::SeedRand, seed);
    }

    /// Returns the instances that are alive, in the order of their turns.
    pub fn instances(&self) -> impl Iterator<Item = Instance> {
        self.state().live_instances()
    }

    /// Returns what an instance does next. An instance that the mission does not have has
    /// [`Ended`](InstanceState::Ended).
    pub fn state_of(&self, instance: Instance) -> InstanceState {
        let instance_data = self.state().instances.get(instance.index());
        instance_data.map_or(InstanceState::Ended, |instance_data| instance_data.state)
    }

    /// Returns an instance's active calls, or `None` if the instance is not alive.
    pub fn trace_of(&self, instance: Instance) -> Option<StackTrace> {
        let state = self.state();
        let instance_data = state.instances.get(instance.index()).filter(|r| r.state.is_live())?;
        Some(match instance_data.frames.frames() {
            [] if state.is_at_break => state.trace_at_break(),
            [] => state.stack_trace(state.core.frames(), state.action_position()),
            frames @ [.., top] => state
                .stack_trace(frames, top.position - u32::from(instance_data.awaits_nested_turn)),
        })
    }

    /// Ends an instance, after its turn if that is in progress. Returns whether it was alive.
    pub fn kill(&mut self, instance: Instance) -> bool {
        self.state().recorder.action(HostAction::Kill, instance);
        match self.state_mut().instances.get_mut(instance.index()) {
            Some(instance_data) if instance_data.state.is_live() => {
                instance_data.state = InstanceState::Ended;
                true
            }
            _ => false,
        }
    }
}

impl<H: 'static> Call<H> {
    /// Returns the instance that is making this call.
    pub fn instance(&self) -> Instance {
        self.state().current
    }

    /// Returns the name of the action that is being called, or of the routine that is overridden.
    pub fn name(&self) -> &[u8] {
        self.state().callee_name()
    }

    /// Returns the values of all of the call's arguments. For a reference, that is the value referred to.
    pub fn arguments(&self) -> &[i32] {
        self.state().host_arguments()
    }

    /// Writes `value` to the global int or the stack slot that the argument `index` refers to, in a host function that
    /// overrides a routine. Returns false, and writes nothing, if the argument is not a reference or this call is not
    /// an override's.
    pub fn set_argument(&mut self, index: usize, value: i32) -> bool {
        let state = self.state_mut();
        let Op::Call(routine) = state.calling_op() else { return false };
        state.record_cell_writes();
        state.recorder.action(HostAction::SetArgument, (index, value));
        let Some(word) = state.referent_of(routine, index) else { return false };
        *word = value;
        true
    }

    /// Returns the script calls that are active.
    pub fn stack_trace(&self) -> StackTrace {
        let state = self.state();
        state.stack_trace(state.core.frames(), state.action_position())
    }
}
