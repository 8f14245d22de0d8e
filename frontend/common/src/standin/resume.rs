//! A stand-in's own save: its state and its options, around its machine's save.

use scriptlift_runtime::save::{self, SaveError};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::RunOptions;

/// The contents of a stand-in host's save, from which a run is resumed. `T` is the stand-in host's state.
#[derive(Serialize, Deserialize)]
pub struct Resumed<T> {
    /// The number of instructions that have run so far.
    pub instructions: u64,
    /// The stand-in's state.
    pub host: T,
    /// The machine's save.
    pub machine: Vec<u8>,
    budget: Option<u64>,
    lenient: bool,
    clock: f32,
    rate: Option<u32>,
    stubs: bool,
}

/// Returns the label that marks a save as that of a stand-in host's run in this format.
fn kind(format: &str) -> String {
    format!("a {format} run")
}

impl RunOptions {
    /// Decodes the save to restore, if there is one. Returns the options for the run, which are these combined with
    /// those in the save, and the save's contents.
    pub fn resumed<T: DeserializeOwned>(
        &self,
        format: &str,
    ) -> Result<(Self, Option<Resumed<T>>), SaveError> {
        let Some(save) = &self.restore else { return Ok((self.clone(), None)) };
        let resumed: Resumed<T> = save::read(save, &kind(format), &[])?;
        let options = Self {
            budget: self.budget.or(resumed.budget),
            lenient: self.lenient || resumed.lenient,
            clock: resumed.clock,
            rate: self.rate.or(resumed.rate),
            stubs: resumed.stubs,
            ..self.clone()
        };
        Ok((options, Some(resumed)))
    }

    /// Returns the save of a run that has stopped, or `None` unless [`saves`](Self::saves) is set. `host` is the
    /// stand-in host's state, and `machine` saves the machine. `instructions` is the number of instructions that have
    /// run so far.
    pub fn save<T: Serialize>(
        &self,
        format: &str,
        instructions: u64,
        host: T,
        machine: impl FnOnce() -> Result<Vec<u8>, SaveError>,
    ) -> Result<Option<Vec<u8>>, SaveError> {
        let Self { budget, lenient, clock, rate, stubs, .. } = *self;
        if !self.saves {
            return Ok(None);
        }
        let machine = machine()?;
        let resumed = Resumed { instructions, host, machine, budget, lenient, clock, rate, stubs };
        Ok(Some(save::write(&kind(format), &[], &resumed)))
    }
}
