//! Looks up the names that a listing defines.

use hashbrown::HashMap;

/// A map from names to numbers. A lookup with no exact match ignores letter case, if only one name then matches.
#[derive(Default)]
pub struct Names {
    exact: HashMap<Vec<u8>, u32>,
    /// The numbers by name in upper case, with `None` where that is ambiguous.
    folded: HashMap<Vec<u8>, Option<u32>>,
}

impl Names {
    /// Defines or redefines `name` to stand for `number`. Returns whether the name is new.
    pub fn insert(&mut self, name: &[u8], number: u32) -> bool {
        let folded = self.folded.entry(name.to_ascii_uppercase());
        folded.and_modify(|ambiguous| *ambiguous = None).or_insert(Some(number));
        self.exact.insert(name.to_vec(), number).is_none()
    }

    /// Returns a name's number. An exact match is preferred to one in another letter case. Returns `None` if no name
    /// matches, or if there is no exact match and the match in another case is ambiguous.
    pub fn get(&self, name: &[u8]) -> Option<u32> {
        self.exact.get(name).copied().or_else(|| *self.folded.get(&name.to_ascii_uppercase())?)
    }
}
