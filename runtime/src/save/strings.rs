//! The strings in a save. Each is stored once, however many slots refer to it.

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::SaveError;
use crate::Limits;

/// The table of a save's strings. The rest of the save refers to them by number.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SavedStrings {
    texts: Vec<Vec<u8>>,
    /// A map from the machine's handles to numbers in the save, used only while saving.
    #[serde(skip)]
    numbers: HashMap<u32, u32>,
}

impl SavedStrings {
    /// Adds the string that the machine knows by `handle`, unless it has been added already. Returns its number in the
    /// save.
    pub fn add(&mut self, handle: u32, text: &[u8]) -> u32 {
        *self.numbers.entry(handle).or_insert_with(|| {
            self.texts.push(text.into());
            self.texts.len() as u32 - 1
        })
    }

    /// Calls `add` to recreate each string in a machine, and returns the results. Fails if the strings total more than
    /// twice the limit on the heap.
    pub fn restore<T>(
        &self,
        limits: &Limits,
        add: impl FnMut(&[u8]) -> T,
    ) -> Result<Restored<T>, SaveError> {
        // Twice the limit may be in use just before a collection.
        if self.texts.iter().map(Vec::len).sum::<usize>() / 2 > limits.heap_limit() {
            return Err(SaveError::Limit("the heap"));
        }
        Ok(Restored(self.texts.iter().map(Vec::as_slice).map(add).collect()))
    }
}

/// The value, usually a handle, that a machine has created for each string of a save.
#[derive(Debug)]
pub struct Restored<T>(Vec<T>);

impl<T: Copy> Restored<T> {
    /// Returns the value for the string with this number in the save, or an error if the save has no such string.
    pub fn get(&self, number: u32) -> Result<T, SaveError> {
        self.0.get(number as usize).copied().ok_or(SaveError::Impossible("a string is missing"))
    }
}
