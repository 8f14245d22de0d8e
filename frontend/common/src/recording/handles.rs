//! Maps the handles in a recording to those of the machine that replays it.
//!
//! The two differ, since a restore gives out new handles and since objects are freed at other moments. A handle's low
//! half is its place in a table, and a place has one handle at a time. So a map has an entry for each place.

use hashbrown::HashMap;

/// The bits of a handle to nothing.
const STALE: u64 = u64::MAX;

#[derive(Default)]
pub(super) struct HandleMap {
    /// By recorded place, the recorded handle and the replay's.
    by_recorded: HashMap<u32, (u64, u64)>,
    /// By the replay's place, the recorded handle and the replay's.
    by_replayed: HashMap<u32, (u64, u64)>,
}

impl HandleMap {
    pub(super) fn insert(&mut self, recorded: u64, replayed: u64) {
        self.by_recorded.insert(recorded as u32, (recorded, replayed));
        self.by_replayed.insert(replayed as u32, (recorded, replayed));
    }

    /// The replay's handle for a recorded one. One that has not been seen is from a save, and means the same.
    #[inline]
    pub(super) fn replayed(&self, recorded: u64) -> u64 {
        match self.by_recorded.get(&(recorded as u32)) {
            Some(&(known, replayed)) if known == recorded => replayed,
            Some(_) => STALE,
            None => recorded,
        }
    }

    /// The recorded handle for one of the replay's, if that has been seen.
    pub(super) fn recorded(&self, replayed: u64) -> Option<u64> {
        let &(recorded, known) = self.by_replayed.get(&(replayed as u32))?;
        (known == replayed).then_some(recorded)
    }

    /// Returns whether two handles are to the same object. Two that are both new are so from now on.
    #[inline]
    pub(super) fn unify(&mut self, recorded: u64, replayed: u64) -> bool {
        match self.by_recorded.get(&(recorded as u32)) {
            Some(&(known, mapped)) if known == recorded => mapped == replayed,
            _ if self.recorded(replayed).is_some() => false,
            _ => {
                self.insert(recorded, replayed);
                true
            }
        }
    }
}
