//! Makes, runs and removes instances.

use scriptlift_runtime::{drive, enter};

use super::{Instance, InstanceState, Run, Script, State, Stop};
use crate::{Error, Fault};

impl<H> State<H> {
    pub(crate) fn spawn(&mut self) -> Result<Instance, Error> {
        let living = self.scripts.len() - self.vacancies.len();
        if living >= self.core.limits().instances.min(u32::MAX as usize) {
            return Err(Error::TooMany("instances"));
        }
        let Some(index) = self.vacancies.pop() else {
            let instance = Instance { index: self.scripts.len() as u32, generation: 0 };
            self.scripts.push(Script::new(&self.program, instance));
            return Ok(instance);
        };
        let script = &mut self.scripts[index as usize];
        let instance = Instance { index, generation: script.instance.generation + 1 };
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

    pub(crate) fn resume(&mut self, index: usize, seconds: f32) -> Result<InstanceState, Error> {
        match &self.scripts[index] {
            Script { is_running: true, .. } => Err(Error::Running),
            Script { state, .. } if !state.is_live() => Ok(*state),
            _ => self.with_script(index, seconds, |_| Ok(())),
        }
    }

    /// Puts an instance in the registers, lets `prepare` change it, and runs it.
    #[inline]
    pub(super) fn with_script(
        &mut self,
        index: usize,
        seconds: f32,
        prepare: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<InstanceState, Error> {
        if !self.core.may_enter() {
            return Err(Error::TooMany("nested runs"));
        }
        let (is_nested, fuel) = (self.core.is_running(), self.core.thread.context.fuel);
        if is_nested {
            self.exchange();
        }
        let outer =
            std::mem::replace(&mut self.run, Run { script: index, seconds, ..Run::default() });
        self.exchange();
        self.script_mut().is_running = true;

        let before = self.core.thread.instructions();
        let run = |state: &mut Self| {
            let outcome = prepare(state).and_then(|()| Ok(state.run_with_queue()?));
            state.script_mut().is_running = false;
            outcome.map(|()| state.script().state)
        };
        let restore = |state: &mut Self| {
            state.exchange();
            state.run = outer;
            if is_nested {
                state.exchange();
                state.core.thread.refuel(Some(fuel as u64));
            }
            let script = &mut state.scripts[index];
            // After a host function's panic, the instance that called it is lost.
            if std::mem::take(&mut script.is_running) {
                script.state = InstanceState::Faulted;
            }
            if !script.state.is_live() {
                script.wind_up();
            }
        };
        let outcome = enter(self, run, restore);
        if self.scripts[index].is_removed {
            self.remove(index);
        } else if outcome.is_err() || self.core.thread.instructions() - before > 1 {
            self.release_unheld(index);
        }
        outcome
    }

    /// Moves the innermost run's instance into the registers, or back.
    #[inline]
    fn exchange(&mut self) {
        let script = &mut self.scripts[self.run.script];
        self.core.thread.swap(&mut script.frames);
        self.core.thread.extension.task_base = script.task().base;
    }

    /// Runs the instance in the registers until it waits, ends or has used its budget.
    #[inline]
    pub(super) fn run_once(&mut self) -> Result<(), Fault> {
        self.core.thread.refuel(self.core.limits().budget);
        let state = loop {
            let floor = self.script().interruptions.last().map_or(0, |handler| handler.depth);
            match drive(self, floor, true) {
                Ok(()) => {}
                Err(Stop::Wait) => break InstanceState::Waiting,
                Err(Stop::OutOfFuel) if self.script().waiting.is_some() => {
                    break InstanceState::Waiting;
                }
                Err(Stop::OutOfFuel) => break InstanceState::Ready,
                Err(Stop::Fault(failure)) => self.recover(failure)?,
            }
            if self.core.thread.context.depth == floor && !self.leave_handler() {
                break InstanceState::Ended;
            }
        };
        self.script_mut().state = state;
        Ok(())
    }
}
