//! A run under stubs that the benchmarks can repeat on one machine.
//!
//! It lives here because the stubs need private state, such as the names of a function's parameters. It is hidden, and
//! is not part of the API.

use scriptlift_common::standin::{Output, RunOptions};
use scriptlift_runtime::Module;

use super::stubs::{self, SavedStubs, Stubs};
use super::{Host, prepare};
use crate::{Machine, Program};

/// The loop guard's jumps. Under stubs, many loops never end.
const GUARD: u64 = 1000;

/// A machine that runs the game's scripts under the stubs of `run --stubs`, with no output and no error listener.
pub struct BenchmarkRun {
    machine: Machine<Host>,
    /// The state to rewind to: the machine's save, the stubs, and the number of entities.
    start: (Vec<u8>, SavedStubs, u64),
}

impl BenchmarkRun {
    /// Creates the machine and installs the stubs. No script runs yet.
    pub fn new(module: &Module<Program>) -> Self {
        let mut machine = Machine::new(module, Host::new(Box::new(std::io::sink()), Output::Plain));
        let options = RunOptions { stubs: true, budget: Some(GUARD), ..RunOptions::default() };
        prepare(&mut machine, &options);
        machine.state_mut().callbacks.on_error = None;
        stubs::install(&mut machine, &options);
        let save = machine.save().expect("it is idle");
        let entities = machine.data().entities;
        Self { start: (save, stubs::stubs(&mut machine).save(), entities), machine }
    }

    /// Restores the state from before any script ran.
    pub fn rewind(&mut self) {
        let (save, stubs, entities) = &self.start;
        self.machine.restore(save).expect("it is this machine's save");
        let host = self.machine.data_mut();
        host.stubs = Some(Stubs::restore(*stubs));
        host.entities = *entities;
    }

    /// Starts every function of the first module and runs so many ticks. Returns the number of instructions that ran.
    pub fn run(&mut self, ticks: u32) -> u64 {
        let before = self.machine.stats().instructions;
        stubs::start_exports(&mut self.machine);
        for _ in 0..ticks {
            let _ = self.machine.tick();
            stubs::notify_some(&mut self.machine);
        }
        self.machine.stats().instructions - before
    }
}
