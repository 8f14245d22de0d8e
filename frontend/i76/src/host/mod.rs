//! The API that a host embeds.

mod bind;
mod value;

use scriptlift_common::recording::Recorded;
use scriptlift_runtime::save::SaveError;
use scriptlift_runtime::{Module, StackTrace, in_default_float_mode};

pub(crate) use self::bind::erased;
use crate::machine::{HostAction, State};
use crate::program::Op;
use crate::{Error, Fault, Instance, InstanceState, Outcome, Program, Watchdog};

scriptlift_common::handles!(State, Program);
scriptlift_common::debugging! {
    State;
    /// They are its slots from `fp` up, so they end with its callee's arguments and saved `fp`. The
    /// oldest call has all that lies under it too.
    i32
}

impl<H: 'static> Machine<H> {
    /// Makes a machine, with one instance for each of the mission's state machines. Nothing runs
    /// yet. Like the game, it refuses a mission that names an unknown action, used or not.
    pub fn new(module: &Module<Program>, data: H) -> Result<Self, Error> {
        State::new(module, data).map(|state| Self(Box::new(state)))
    }

    /// Gives each instance that is alive one turn. `clock` is the mission time in seconds.
    ///
    /// Returns the faults that have stopped instances.
    pub fn run_frame(&mut self, clock: f32) -> Vec<Fault> {
        if self.0.recorder.is_on() { self.0.record_frame(clock) } else { self.0.run_frame(clock) }
    }
}

impl<H: 'static> Store<H> {
    /// Gives an instance one more turn now, at the time of the latest frame. A host function may do
    /// so for any instance that is not in the middle of one.
    pub fn run_turn(&mut self, instance: Instance) -> Result<InstanceState, Error> {
        let state = self.state_mut();
        if state.recorder.is_on() {
            return state.record_extra_turn(instance);
        }
        state.run_extra_turn(instance)
    }

    /// The cells, the instances, the latest frame's time, the mission's end and the built-in generator, as plain data.
    ///
    /// What the host has bound or set is not in it. Any engine can restore it.
    pub fn save(&self) -> Result<Vec<u8>, SaveError> {
        self.state().save()
    }

    /// Replaces all that a [save](Self::save) holds, or else nothing. A mission's instances are
    /// fixed, so each handle means the same in every machine.
    pub fn restore(&mut self, save: &[u8]) -> Result<(), SaveError> {
        self.state_mut().record_cell_writes();
        self.state_mut().restore(save)?;
        self.state().record_restore();
        Ok(())
    }

    /// The cells that the instances share.
    pub fn cells(&self) -> &[i32] {
        &self.state().cells
    }

    /// The cells that the instances share.
    pub fn cells_mut(&mut self) -> &mut [i32] {
        self.state_mut().lend_cells()
    }

    /// How the mission has ended by the time `clock`, if it has. The game asks before each frame.
    /// Instances run on regardless.
    pub fn outcome(&self, clock: f32) -> Option<Outcome> {
        let (outcome, time) = self.state().ending?;
        in_default_float_mode(|| clock >= time).then_some(outcome)
    }

    /// Whether any turn has started its 802nd instruction. The game passes this on to AI orders.
    pub fn is_slow(&self) -> bool {
        self.state().is_slow
    }

    /// Chooses what happens when a turn uses up its budget, which is 1,000 instructions at first.
    pub fn set_watchdog(&mut self, watchdog: Watchdog) {
        self.state_mut().watchdog = watchdog;
        self.state().record_options();
    }

    /// Chooses whether a fault that stops an instance also costs the others their turns in that
    /// frame, as it does in the original. At first it does not.
    pub fn set_fault_ends_frame(&mut self, ends_frame: bool) {
        self.state_mut().fault_ends_frame = ends_frame;
        self.state().record_options();
    }

    /// Makes `dec` add 1, as it is reported to in the 1997 release, or subtract again.
    pub fn set_dec_adds(&mut self, adds: bool) {
        self.state_mut().core.registers.dec_step = if adds { 1 } else { -1 };
        self.state().record_options();
    }

    /// Seeds the built-in generator behind `rand`, as the C library's `srand` does.
    pub fn seed_rand(&mut self, seed: u32) {
        self.state_mut().core.registers.random = seed;
        self.state().recorder.action(HostAction::SeedRand, seed);
    }

    /// The instances that are alive, in the order of their turns.
    pub fn instances(&self) -> impl Iterator<Item = Instance> {
        self.state().live_instances()
    }

    /// What an instance does next.
    pub fn state_of(&self, instance: Instance) -> InstanceState {
        let resident = self.state().residents.get(instance.index());
        resident.map_or(InstanceState::Ended, |resident| resident.state)
    }

    /// The active calls of an instance that is alive.
    pub fn trace_of(&self, instance: Instance) -> Option<StackTrace> {
        let state = self.state();
        let resident = state.residents.get(instance.index()).filter(|r| r.state.is_live())?;
        Some(match resident.frames.frames() {
            [] if state.is_at_break => state.trace_at_break(),
            [] => state.stack_trace(state.core.frames(), state.action_position()),
            frames @ [.., top] => {
                state.stack_trace(frames, top.position - u32::from(resident.is_overtaken))
            }
        })
    }

    /// Ends an instance, after its turn if that is in progress. Returns whether it was alive.
    pub fn kill(&mut self, instance: Instance) -> bool {
        self.state().recorder.action(HostAction::Kill, instance);
        let resident = self.state_mut().residents.get_mut(instance.index());
        let alive = resident.filter(|resident| resident.state.is_live());
        alive.map(|resident| resident.state = InstanceState::Ended).is_some()
    }
}

impl<H: 'static> Call<H> {
    /// The instance that is calling.
    pub fn instance(&self) -> Instance {
        self.state().current
    }

    /// The name of the action, or of the routine that is overridden.
    pub fn name(&self) -> &[u8] {
        self.state().callee_name()
    }

    /// The values behind all of its arguments.
    pub fn arguments(&self) -> &[i32] {
        self.state().host_arguments()
    }

    /// In an override, writes what an argument refers to. Returns whether it is a reference.
    pub fn set_argument(&mut self, index: usize, value: i32) -> bool {
        let state = self.state_mut();
        let Op::Call(routine) = state.calling_op() else { return false };
        state.record_cell_writes();
        state.recorder.action(HostAction::SetArgument, (index, value));
        state.referent_of(routine, index).map(|word| *word = value).is_some()
    }

    /// The script calls that are active.
    pub fn stack_trace(&self) -> StackTrace {
        let state = self.state();
        state.stack_trace(state.core.frames(), state.action_position())
    }
}
