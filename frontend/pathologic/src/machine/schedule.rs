//! Makes, runs and removes instances.

use std::mem::take;

use scriptlift_runtime::{Budget, EntryRefused, drive, run_past_faults, try_enter};

use super::{INSTRUCTION_COST, Instance, InstanceState, Run, Script, State, Stop};
use crate::fault::{Failure, INSTANCES, NESTED_RUNS, RUNS_FOR_STACK, RUNS_FOR_WORK};
use crate::{Error, Fault};

/// The work of starting a run from a host function, apart from the search of its slots for objects.
const NESTED_RUN_COST: usize = 128;

/// A run that waits for one which a host function has started.
struct Outer {
    /// The place of its instance.
    place: usize,
    run: Run,
    failure: Option<Failure>,
}

impl<H> State<H> {
    pub(crate) fn spawn(&mut self) -> Result<Instance, Error> {
        let living = self.scripts.len() - self.scripts.vacancies.len();
        if living >= self.core.limits().instances.min(u32::MAX as usize) {
            return Err(Error::TooMany(INSTANCES));
        }
        Ok(self.scripts.add(&self.program))
    }

    /// The place of an instance that has not been removed.
    #[inline(always)]
    pub(crate) fn find(&self, instance: Instance) -> Result<usize, Error> {
        match self.scripts.get(instance.index as usize) {
            Some(script) if script.instance == instance && !script.is_removed => {
                Ok(instance.index as usize)
            }
            _ => Err(Error::UnknownInstance),
        }
    }

    pub(crate) fn remove(&mut self, index: usize) {
        let script = &mut self.scripts[index];
        script.is_removed = true;
        if script.is_running {
            return;
        }
        script.wind_up();
        script.globals = Box::default();
        if script.instance.generation < u32::MAX {
            self.scripts.vacancies.push(index as u32);
        }
        self.release_unheld(index);
    }

    #[inline(always)]
    pub(crate) fn resume(&mut self, index: usize, seconds: f32) -> Result<InstanceState, Error> {
        match &self.scripts[index] {
            Script { is_running: true, .. } => Err(Error::Running),
            Script { state, .. } if !state.is_live() => Ok(*state),
            _ => self.with_script(index, seconds, |_| Ok(())),
        }
    }

    /// Puts an instance in the registers, unless a limit refuses that, and runs it if `prepare` succeeds.
    #[inline(always)]
    pub(super) fn with_script(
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
            Self::set_aside,
            #[inline(always)]
            move |state| {
                state.run.seconds = seconds;
                state.take_up(index).is_running = true;
                // A boxed error lets the result stay in a register.
                let mut outcome = prepare(state);
                if outcome.is_ok() {
                    outcome = state.run_with_queue().map_err(|fault| Box::new(fault.into()));
                }
                state.script_mut().is_running = false;
                outcome
            },
            #[inline(always)]
            |state, outer| state.finish_run(outer),
        )
        .map_err(refusal)?;
        let Script { state, is_removed, ref held, .. } = self.scripts[index];
        if is_removed {
            self.remove(index);
        } else if !held.is_empty() && (outcome.is_err() || self.core.instructions() - before > 1) {
            self.release_unheld(index);
        }
        outcome.map(|()| state).map_err(|error| *error)
    }

    #[inline(never)]
    fn nested_cost(&self, index: usize) -> usize {
        let script = &self.scripts[index];
        NESTED_RUN_COST + script.frames.height() as usize + script.globals.len()
    }

    #[inline(never)]
    fn set_aside(&mut self) -> Outer {
        self.park();
        Outer {
            place: self.scripts.selected_place(),
            run: take(&mut self.run),
            failure: self.host.take_failure(),
        }
    }

    #[inline(always)]
    fn finish_run(&mut self, outer: Option<Outer>) {
        let script = self.park();
        if script.is_running || !script.state.is_live() {
            self.stop_instance();
        }
        if let Some(Outer { place, run, failure }) = outer {
            self.run = run;
            if let Some(failure) = failure {
                self.host.fail(failure);
            }
            self.take_up(place);
        }
    }

    /// Winds up the innermost run's instance, which has ended. It is lost too after a host function's panic.
    #[cold]
    fn stop_instance(&mut self) {
        let script = self.script_mut();
        if take(&mut script.is_running) {
            script.state = InstanceState::Faulted;
        }
        script.wind_up();
        self.host.take_failure();
        self.core.end_leaf();
        (self.run.cause, self.run.has_left_at_leaf) = (None, false);
    }

    /// Selects an instance, and moves it into the registers.
    #[inline(always)]
    fn take_up(&mut self, place: usize) -> &mut Script {
        self.scripts.select(place);
        let script = &mut self.scripts.selected;
        self.core.swap(&mut script.frames);
        (script.is_current, self.core.registers.task_base) = (true, script.task().base);
        script
    }

    /// Moves the innermost run's instance out of the registers.
    #[inline(always)]
    fn park(&mut self) -> &mut Script {
        self.string_owners.note(&mut self.strings.heap, self.scripts.selected_place() as u64);
        let script = &mut self.scripts.selected;
        self.core.swap(&mut script.frames);
        script.is_current = false;
        script
    }

    /// Runs the instance in the registers until it waits, ends or has used its fuel.
    #[inline(always)]
    pub(super) fn run_once(&mut self) -> Result<(), Fault> {
        match drive(self, self.script().floor(), true) {
            Err(Stop::Wait) => self.script_mut().state = InstanceState::Waiting,
            outcome => self.run_on(outcome.err())?,
        }
        Ok(())
    }

    /// Goes on from a stop, or from a return if there is none.
    #[inline(never)]
    pub(super) fn run_on(&mut self, mut stop: Option<Stop>) -> Result<(), Fault> {
        let state = loop {
            stop = match stop {
                None if self.leave_handler() => drive(self, self.script().floor(), true).err(),
                None => break InstanceState::Ended,
                Some(Stop::OutOfFuel) if self.script().waiting.is_none() => {
                    break InstanceState::Ready;
                }
                Some(Stop::OutOfFuel | Stop::Wait) => break InstanceState::Waiting,
                Some(Stop::Fault) => {
                    run_past_faults(self, Stop::Fault, self.script().floor(), true)
                        .inspect_err(|_| self.script_mut().state = InstanceState::Faulted)?
                }
            };
        };
        self.script_mut().state = state;
        Ok(())
    }
}

#[cold]
fn refusal(refused: EntryRefused) -> Error {
    Error::TooMany(match refused {
        EntryRefused::Limit(_) => NESTED_RUNS,
        EntryRefused::NativeStack => RUNS_FOR_STACK,
        EntryRefused::Work(_) => RUNS_FOR_WORK,
    })
}
