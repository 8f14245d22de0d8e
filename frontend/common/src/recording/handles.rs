//! Maps the handles in a recording to those of the machine that replays it.
//!
//! The two differ, since a restore gives out new handles and since objects are freed at other moments. A handle's low
//! half is its index in a table, and an index has one handle at a time. So a map has one entry for each index.

use hashbrown::HashMap;

/// The bits of a handle to nothing.
const STALE: u64 = u64::MAX;

/// A two-way map between recorded handles and the replay's.
#[derive(Default)]
pub(super) struct HandleMap {
    /// Pairs of a recorded handle and the replay's, by the recorded handle's index.
    by_recorded: HashMap<u32, (u64, u64)>,
    /// Pairs of a recorded handle and the replay's, by the index of the replay's handle.
    by_replayed: HashMap<u32, (u64, u64)>,
}

impl HandleMap {
    /// Maps a recorded handle and the replay's handle to each other. It replaces any earlier mapping for their indices,
    /// which are their low 32 bits.
    pub(super) fn insert(&mut self, recorded: u64, replayed: u64) {
        self.by_recorded.insert(recorded as u32, (recorded, replayed));
        self.by_replayed.insert(replayed as u32, (recorded, replayed));
    }

    /// Returns the replay's handle for a recorded one. A handle whose index has not been seen is from a save, and is
    /// returned unchanged. One whose index now has another handle gives [`STALE`].
    #[inline]
    pub(super) fn replayed(&self, recorded: u64) -> u64 {
        match self.by_recorded.get(&(recorded as u32)) {
            Some(&(known, replayed)) if known == recorded => replayed,
            Some(_) => STALE,
            None => recorded,
        }
    }

    /// Returns the recorded handle for one of the replay's, if that has been seen.
    pub(super) fn recorded(&self, replayed: u64) -> Option<u64> {
        let &(recorded, known) = self.by_replayed.get(&(replayed as u32))?;
        (known == replayed).then_some(recorded)
    }

    /// Returns whether a recorded handle and one of the replay's refer to the same object. If both are new, they are
    /// mapped to each other.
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
