//! A stand-in's own save: its state and its options, around its machine's save.

use scriptlift_runtime::save::{self, SaveError};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::RunOptions;

/// A run that is to be carried on. `T` is the stand-in's state.
#[derive(Serialize, Deserialize)]
pub struct Resumed<T> {
    /// The instructions that have run so far.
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

fn kind(format: &str) -> String {
    format!("a {format} run")
}

impl RunOptions {
    /// Opens the save to restore, if there is one. Gives it with these options, completed by its own.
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

    /// The save of a run that has stopped, if one is wanted.
    pub fn save<T: Serialize>(
        &self,
        format: &str,
        instructions: u64,
        host: T,
        machine: impl FnOnce() -> Result<Vec<u8>, SaveError>,
    ) -> Result<Option<Vec<u8>>, SaveError> {
        let Self { budget, lenient, clock, rate, stubs, .. } = *self;
        let resumed =
            |machine| Resumed { instructions, host, machine, budget, lenient, clock, rate, stubs };
        self.saves.then(|| Ok(save::write(&kind(format), &[], &resumed(machine()?)))).transpose()
    }
}
