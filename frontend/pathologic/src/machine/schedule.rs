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
    run: Run,
    failure: Option<Failure>,
}

impl<H> State<H> {
    pub(crate) fn spawn(&mut self) -> Result<Instance, Error> {
        let living = self.scripts.len() - self.vacancies.len();
        if living >= self.core.limits().instances.min(u32::MAX as usize) {
            return Err(Error::TooMany(INSTANCES));
        }
        let Some(index) = self.vacancies.pop() else {
            let generation = self.generation_floor.raise(0);
            let instance = Instance { index: self.scripts.len() as u32, generation };
            self.scripts.push(Script::new(&self.program, instance));
            return Ok(instance);
        };
        let script = &mut self.scripts[index as usize];
        let generation = self.generation_floor.raise(script.instance.generation + 1);
        let instance = Instance { index, generation };
        *script = Script::new(&self.program, instance);
        Ok(instance)
    }

    /// The place of an instance that has not been removed.
    #[inline]
    pub(crate) fn find(&self, instance: Instance) -> Result<usize, Error> {
        let script = self.scripts.get(instance.index as usize);
        let found = script.filter(|script| script.instance == instance && !script.is_removed);
        found.map(|_| instance.index as usize).ok_or(Error::UnknownInstance)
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
            self.vacancies.push(index as u32);
        }
        self.release_unheld(index);
    }

    #[inline]
    pub(crate) fn resume(&mut self, index: usize, seconds: f32) -> Result<InstanceState, Error> {
        match &self.scripts[index] {
            Script { is_running: true, .. } => Err(Error::Running),
            Script { state, .. } if !state.is_live() => Ok(*state),
            _ => self.with_script(index, seconds, |_| true),
        }
    }

    /// Puts an instance in the registers, unless a limit refuses that, and runs it if `prepare` says so.
    #[inline(always)]
    pub(super) fn with_script(
        &mut self,
        index: usize,
        seconds: f32,
        prepare: impl FnOnce(&mut Self) -> bool,
    ) -> Result<InstanceState, Error> {
        let script = &self.scripts[index];
        let budget = Budget::Turns {
            instruction_cost: INSTRUCTION_COST,
            nested_cost: NESTED_RUN_COST + script.frames.height() as usize + script.globals.len(),
            has_own_fuel: true,
        };
        let before = self.core.instructions();
        let outcome = try_enter(
            self,
            budget,
            Self::set_aside,
            #[inline(always)]
            |state| {
                (state.run.script, state.run.seconds) = (index, seconds);
                state.take_up().is_running = true;
                let outcome =
                    if prepare(state) { state.run_with_queue().map(|()| true) } else { Ok(false) };
                state.script_mut().is_running = false;
                outcome
            },
            #[inline(always)]
            |state, outer| state.finish_run(outer),
        )
        .map_err(refusal)?;
        let Script { state, is_removed, .. } = self.scripts[index];
        if is_removed {
            self.remove(index);
        } else if !matches!(outcome, Ok(true)) || self.core.instructions() - before > 1 {
            self.release_unheld(index);
        }
        outcome?;
        Ok(state)
    }

    #[inline(never)]
    fn set_aside(&mut self) -> Outer {
        self.park();
        Outer { run: take(&mut self.run), failure: self.host.take_failure() }
    }

    #[inline(always)]
    fn finish_run(&mut self, outer: Option<Outer>) {
        let script = self.park();
        if script.is_running || !script.state.is_live() {
            self.stop_instance();
        }
        if let Some(Outer { run, failure }) = outer {
            self.run = run;
            if let Some(failure) = failure {
                self.host.fail(failure);
            }
            self.take_up();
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
        self.run.cause = None;
    }

    /// Moves the innermost run's instance into the registers.
    #[inline(always)]
    fn take_up(&mut self) -> &mut Script {
        let script = &mut self.scripts[self.run.script];
        self.core.swap(&mut script.frames);
        (script.is_current, self.core.registers.task_base) = (true, script.task().base);
        script
    }

    /// Moves the innermost run's instance out of the registers.
    #[inline(always)]
    fn park(&mut self) -> &mut Script {
        self.string_owners.note(&mut self.strings.heap, self.run.script as u64);
        let script = &mut self.scripts[self.run.script];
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
                Some(fault) => run_past_faults(self, fault, self.script().floor(), true)
                    .inspect_err(|_| self.script_mut().state = InstanceState::Faulted)?,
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
