//! Makes, runs and removes instances.

use std::mem::take;

use scriptlift_runtime::{EntryRefused, drive, enter};

use super::{INSTRUCTION_COST, Instance, InstanceState, Run, Script, State, Stop};
use crate::fault::{INSTANCES, NESTED_RUNS, RUNS_FOR_STACK, RUNS_FOR_WORK};
use crate::{Error, Fault};

/// The work of starting a run from a host function, apart from the search of its slots for objects.
const NESTED_RUN_COST: usize = 128;

/// A run that waits for one which a host function has started.
struct Outer {
    run: Run,
    operands: Vec<u32>,
    fuel: i64,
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
            _ => {
                self.admit_run(index)?;
                Ok(self.with_script(index, seconds, |_| true)?)
            }
        }
    }

    /// Checks that the limits allow a run of an instance. An outermost run gets new work to do, which the
    /// runs inside it share.
    #[inline]
    pub(super) fn admit_run(&mut self, index: usize) -> Result<(), Error> {
        if !self.core.may_enter() {
            return Err(Error::TooMany(match self.core.entry_refused() {
                EntryRefused::Limit(_) => NESTED_RUNS,
                EntryRefused::NativeStack => RUNS_FOR_STACK,
            }));
        }
        if !self.core.is_running() {
            self.core.allow_work_for_turns(INSTRUCTION_COST);
            return Ok(());
        }
        let script = &self.scripts[index];
        let cost = NESTED_RUN_COST + script.frames.height() as usize + script.globals.len();
        if self.core.charge_instructions(INSTRUCTION_COST, cost) {
            Ok(())
        } else {
            Err(Error::TooMany(RUNS_FOR_WORK))
        }
    }

    /// Puts an instance in the registers, and runs it if `prepare` says so. The caller has
    /// [admitted](Self::admit_run) the run.
    #[inline]
    pub(super) fn with_script(
        &mut self,
        index: usize,
        seconds: f32,
        prepare: impl FnOnce(&mut Self) -> bool,
    ) -> Result<InstanceState, Fault> {
        let outer = self.core.is_running().then(|| self.set_aside());
        (self.run.script, self.run.seconds) = (index, seconds);
        self.exchange();
        self.script_mut().is_running = true;

        let before = self.core.instructions();
        let run = |state: &mut Self| {
            let outcome =
                if prepare(state) { state.run_with_queue().map(|()| true) } else { Ok(false) };
            state.script_mut().is_running = false;
            outcome
        };
        let restore = |state: &mut Self| {
            state.exchange();
            let script = &mut state.scripts[index];
            // After a host function's panic, the instance that called it is lost.
            if take(&mut script.is_running) {
                script.state = InstanceState::Faulted;
                (state.run.misuse, state.run.cause) = (None, None);
            }
            if !script.state.is_live() {
                script.wind_up();
            }
            outer.into_iter().for_each(|outer| state.take_up(*outer));
        };
        let outcome = enter(self, run, restore);
        let state = self.scripts[index].state;
        if self.scripts[index].is_removed {
            self.remove(index);
        } else if !matches!(outcome, Ok(true)) || self.core.instructions() - before > 1 {
            self.release_unheld(index);
        }
        outcome.map(|_| state)
    }

    #[inline(never)]
    fn set_aside(&mut self) -> Box<Outer> {
        self.exchange();
        Box::new(Outer {
            run: take(&mut self.run),
            operands: take(&mut self.operands),
            fuel: self.core.fuel(),
        })
    }

    #[inline(never)]
    fn take_up(&mut self, outer: Outer) {
        (self.run, self.operands) = (outer.run, outer.operands);
        self.exchange();
        self.core.refuel_with(Some(outer.fuel as u64));
    }

    /// Moves the innermost run's instance into the registers, or back.
    #[inline(always)]
    fn exchange(&mut self) {
        let script = &mut self.scripts[self.run.script];
        self.core.swap(&mut script.frames);
        self.core.registers.task_base = script.task().base;
    }

    /// Runs the instance in the registers until it waits, ends or has used its budget.
    #[inline(always)]
    pub(super) fn run_once(&mut self) -> Result<(), Fault> {
        self.core.refuel_turn();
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
            if self.core.depth() == floor && !self.leave_handler() {
                break InstanceState::Ended;
            }
        };
        self.script_mut().state = state;
        Ok(())
    }
}
