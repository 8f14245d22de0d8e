//! The strings of a save, each once however many slots hold it.

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::SaveError;
use crate::Limits;

/// Strings, by their numbers in a save.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SavedStrings {
    texts: Vec<Vec<u8>>,
    #[serde(skip)]
    numbers: HashMap<u32, u32>,
}

impl SavedStrings {
    /// The number for the string that a machine knows by `handle`.
    pub fn add(&mut self, handle: u32, text: &[u8]) -> u32 {
        *self.numbers.entry(handle).or_insert_with(|| {
            self.texts.push(text.into());
            self.texts.len() as u32 - 1
        })
    }

    /// Gives each string to `add`.
    pub fn restore<T>(
        &self,
        limits: &Limits,
        add: impl FnMut(&[u8]) -> T,
    ) -> Result<Restored<T>, SaveError> {
        // As much may be in use just before a collection.
        if self.texts.iter().map(Vec::len).sum::<usize>() / 2 > limits.heap_limit() {
            return Err(SaveError::Limit("the heap"));
        }
        Ok(Restored(self.texts.iter().map(Vec::as_slice).map(add).collect()))
    }
}

/// What a machine has made of each string of a save.
#[derive(Debug)]
pub struct Restored<T>(Vec<T>);

impl<T: Copy> Restored<T> {
    /// Of the one with this number.
    pub fn get(&self, number: u32) -> Result<T, SaveError> {
        self.0.get(number as usize).copied().ok_or(SaveError::Impossible("a string is missing"))
    }
}
