//! Creates, runs and removes instances.

use std::mem::take;

use scriptlift_runtime::{Budget, RunRefused, drive, run_past_faults, try_enter};

use super::{INSTRUCTION_COST, Instance, InstanceData, InstanceState, Run, State, Stop};
use crate::fault::{Failure, INSTANCES, NESTED_RUNS, RUNS_FOR_STACK, RUNS_FOR_WORK};
use crate::{Error, Fault};

/// The work of starting a run from a host function, apart from the search of its slots for objects.
const NESTED_RUN_COST: usize = 128;

/// The state of a run that is suspended while a host function makes a nested run.
struct OuterRun {
    /// The index of the run's instance.
    index: usize,
    run: Run,
    failure: Option<Failure>,
}

impl<H> State<H> {
    /// Creates an instance that has not started yet, unless the machine has reached its limit on instances.
    pub(crate) fn spawn(&mut self) -> Result<Instance, Error> {
        let living = self.instances.len() - self.instances.vacancies.len();
        if living >= self.core.limits().instances.min(u32::MAX as usize) {
            return Err(Error::TooMany(INSTANCES));
        }
        Ok(self.instances.add(&self.program))
    }

    /// Returns the index of an instance, or an error if it has been removed.
    #[inline(always)]
    pub(crate) fn find(&self, instance: Instance) -> Result<usize, Error> {
        match self.instances.get(instance.index as usize) {
            Some(instance_data)
                if instance_data.instance == instance && !instance_data.is_removed =>
            {
                Ok(instance.index as usize)
            }
            _ => Err(Error::UnknownInstance),
        }
    }

    /// Marks the instance at `index` as removed. Unless it is running, also frees its state and releases its objects.
    pub(crate) fn remove(&mut self, index: usize) {
        let instance_data = &mut self.instances[index];
        instance_data.is_removed = true;
        if instance_data.is_running {
            return;
        }
        instance_data.discard_stack();
        instance_data.globals = Box::default();
        if instance_data.instance.generation < u32::MAX {
            self.instances.vacancies.push(index as u32);
        }
        self.release_unheld(index);
    }

    /// Runs the instance at `index` if it can still run, and returns its new state.
    #[inline(always)]
    pub(crate) fn resume(&mut self, index: usize, seconds: f32) -> Result<InstanceState, Error> {
        match &self.instances[index] {
            InstanceData { is_running: true, .. } => Err(Error::Running),
            InstanceData { state, .. } if !state.is_live() => Ok(*state),
            _ => self.run_instance(index, seconds, |_| Ok(())),
        }
    }

    /// Makes the instance at `index` current, calls `prepare`, and runs the instance if that succeeds. Returns the
    /// instance's new state. Fails without running anything if a limit refuses the run.
    #[inline(always)]
    pub(super) fn run_instance(
        &mut self,
        index: usize,
        seconds: f32,
        prepare: impl FnOnce(&mut Self) -> Result<(), Box<Error>>,
    ) -> Result<InstanceState, Error> {
        let budget = Budget::Turns {
            instruction_cost: INSTRUCTION_COST,
            nested_cost: if self.core.is_running() { self.nested_cost(index) } else { 0 },
            has_own_fuel: true,
        };
        let before = self.core.instructions();
        let outcome = try_enter(
            self,
            budget,
            Self::suspend_outer,
            #[inline(always)]
            move |state| {
                state.run.seconds = seconds;
                state.make_current(index).is_running = true;
                // A boxed error lets the result stay in a register.
                let mut outcome = prepare(state);
                if outcome.is_ok() {
                    outcome = state.run_with_queue().map_err(|fault| Box::new(fault.into()));
                }
                state.current_mut().is_running = false;
                outcome
            },
            #[inline(always)]
            |state, outer| state.finish_run(outer),
        )
        .map_err(refusal)?;
        let InstanceData { state, is_removed, ref held, .. } = self.instances[index];
        if is_removed {
            self.remove(index);
        } else if !held.is_empty() && (outcome.is_err() || self.core.instructions() - before > 1) {
            self.release_unheld(index);
        }
        outcome.map(|()| state).map_err(|error| *error)
    }

    /// Returns the amount that counts against the limit on work when a host function runs the instance at `index`. It
    /// grows with the instance's slots and globals, which may be scanned for objects afterwards.
    #[inline(never)]
    fn nested_cost(&self, index: usize) -> usize {
        let instance_data = &self.instances[index];
        NESTED_RUN_COST + instance_data.frames.height() as usize + instance_data.globals.len()
    }

    /// Suspends the run in progress before a nested run, and returns what is needed to resume it.
    #[inline(never)]
    fn suspend_outer(&mut self) -> OuterRun {
        self.park();
        OuterRun {
            index: self.instances.selected_index(),
            run: take(&mut self.run),
            failure: self.host.take_failure(),
        }
    }

    /// Moves the current instance's frames out of the execution state after its run, and discards them if it has
    /// stopped for good. If a host function started this run, `outer` is the suspended run, which becomes current
    /// again.
    #[inline(always)]
    fn finish_run(&mut self, outer: Option<OuterRun>) {
        let instance_data = self.park();
        if instance_data.is_running || !instance_data.state.is_live() {
            self.stop_instance();
        }
        if let Some(OuterRun { index, run, failure }) = outer {
            self.run = run;
            if let Some(failure) = failure {
                self.host.fail(failure);
            }
            self.make_current(index);
        }
    }

    /// Discards the state of the innermost run's instance, which has stopped. If a host function has panicked, the
    /// instance is marked as faulted.
    #[cold]
    fn stop_instance(&mut self) {
        let instance_data = self.current_mut();
        if take(&mut instance_data.is_running) {
            instance_data.state = InstanceState::Faulted;
        }
        instance_data.discard_stack();
        self.host.take_failure();
        self.core.end_leaf();
        self.run.cause = None;
        self.run.has_exited_at_leaf = false;
    }

    /// Selects the instance at `index`, and moves its frames into the execution state.
    #[inline(always)]
    fn make_current(&mut self, index: usize) -> &mut InstanceData {
        self.instances.select(index);
        let instance_data = &mut self.instances.selected;
        self.core.swap(&mut instance_data.frames);
        instance_data.is_current = true;
        self.core.registers.task_base = instance_data.task().base;
        instance_data
    }

    /// Moves the current instance's frames out of the execution state, and returns the instance.
    #[inline(always)]
    fn park(&mut self) -> &mut InstanceData {
        self.string_owners.note(&mut self.strings.heap, self.instances.selected_index() as u64);
        let instance_data = &mut self.instances.selected;
        self.core.swap(&mut instance_data.frames);
        instance_data.is_current = false;
        instance_data
    }

    /// Runs the current instance until it waits, ends or has used up its instruction budget.
    #[inline(always)]
    pub(super) fn run_once(&mut self) -> Result<(), Fault> {
        match drive(self, self.current().floor(), true) {
            Err(Stop::Wait) => self.current_mut().state = InstanceState::Waiting,
            outcome => self.continue_run(outcome.err())?,
        }
        Ok(())
    }

    /// Continues the current instance after `stop`, or after a return if that is `None`, and sets its new state. It
    /// resumes what a finished handler had interrupted, and applies the error policy to faults.
    #[inline(never)]
    pub(super) fn continue_run(&mut self, mut stop: Option<Stop>) -> Result<(), Fault> {
        let state = loop {
            stop = match stop {
                None if self.leave_handler() => drive(self, self.current().floor(), true).err(),
                None => break InstanceState::Ended,
                Some(Stop::OutOfFuel) if self.current().waiting.is_none() => {
                    break InstanceState::Ready;
                }
                Some(Stop::OutOfFuel | Stop::Wait) => break InstanceState::Waiting,
                Some(Stop::Fault) => {
                    run_past_faults(self, Stop::Fault, self.current().floor(), true)
                        .inspect_err(|_| self.current_mut().state = InstanceState::Faulted)?
                }
            };
        };
        self.current_mut().state = state;
        Ok(())
    }
}

/// Converts the runtime's reason for not starting a run to the error that the host is given.
#[cold]
fn refusal(refused: RunRefused) -> Error {
    Error::TooMany(match refused {
        RunRefused::Limit(_) => NESTED_RUNS,
        RunRefused::NativeStack => RUNS_FOR_STACK,
        RunRefused::Work(_) => RUNS_FOR_WORK,
    })
}
