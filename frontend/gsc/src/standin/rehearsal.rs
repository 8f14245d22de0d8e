//! A stubbed run that a benchmark can repeat on one machine.

use scriptlift_common::standin::{Output, RunOptions};
use scriptlift_runtime::Module;

use super::stubs::{self, SavedStubs, Stubs};
use super::{Host, prepare};
use crate::{Machine, Program};

/// The loop guard's jumps. Under stubs, many a loop never ends.
const GUARD: u64 = 1000;

/// The game's scripts under the stubs of `run --stubs`, with nobody listening.
pub struct Rehearsal {
    machine: Machine<Host>,
    start: (Vec<u8>, SavedStubs, u64),
}

impl Rehearsal {
    /// Nothing runs yet.
    pub fn new(module: &Module<Program>) -> Self {
        let mut machine = Machine::new(module, Host::new(Box::new(std::io::sink()), Output::Plain));
        let options = RunOptions { stubs: true, budget: Some(GUARD), ..RunOptions::default() };
        prepare(&mut machine, &options);
        machine.state_mut().callbacks.on_error = None;
        stubs::install(&mut machine, &options);
        let (save, entities) = (machine.save().expect("it is idle"), machine.data().entities);
        Self { start: (save, stubs::stubs(&mut machine).save(), entities), machine }
    }

    /// Goes back to the start.
    pub fn rewind(&mut self) {
        let (save, stubs, entities) = &self.start;
        self.machine.restore(save).expect("it is this machine's save");
        let host = self.machine.data_mut();
        (host.stubs, host.entities) = (Some(Stubs::restore(*stubs)), *entities);
    }

    /// Starts every function and runs so many ticks. Gives the number of instructions.
    pub fn play(&mut self, ticks: u32) -> u64 {
        let before = self.machine.stats().instructions;
        stubs::start_exports(&mut self.machine);
        for _ in 0..ticks {
            let _ = self.machine.tick();
            stubs::notify_some(&mut self.machine);
        }
        self.machine.stats().instructions - before
    }
}
