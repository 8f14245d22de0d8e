//! Prevents handles that were created after a save from being valid in a machine restored from that save.
//!
//! A handle is an index into a table plus a *generation*, which distinguishes it from earlier and later users of that
//! index. A restore resets the table to its saved generations, so the next generations would be those of handles that
//! the host may still hold. The machine therefore keeps a *generation floor*, and gives no new handle a generation
//! below it.
//!
//! The floor depends only on the machine's own history. So the same calls give the same handles and the same saves in
//! every engine and every process.

/// The most by which another machine is assumed to have advanced a generation after it wrote a save.
const ADVANCE_AFTER_A_SAVE: u32 = 1 << 16;

/// The lowest generation that a table may give to a new handle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GenerationFloor(u32);

impl GenerationFloor {
    /// Returns the floor to use after a restore. `own` holds the generations of the table that is being replaced, and
    /// `saved` those of the table in the save.
    #[must_use]
    pub fn after_restore(
        self,
        own: impl IntoIterator<Item = u32>,
        saved: impl IntoIterator<Item = u32>,
    ) -> Self {
        let own = own.into_iter().fold(self.0, u32::max);
        let saved = saved.into_iter().fold(0, u32::max);
        // A machine that rewinds to its own saves in every frame must not run out of generations.
        let may_be_foreign = self.0 == 0 || saved > own;
        let highest =
            if may_be_foreign { own.max(saved.wrapping_add(ADVANCE_AFTER_A_SAVE)) } else { own };
        Self(highest.wrapping_add(1) | 1)
    }

    /// Returns the generation for a new handle: `next`, or the floor if that is higher. The floor after a restore is
    /// odd, to suit tables in which an odd generation means that the index is in use.
    #[inline]
    pub fn raise(self, next: u32) -> u32 {
        next.max(self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_generation_is_past_those_of_this_machine_and_of_the_one_that_saved() {
        let first = GenerationFloor::default().after_restore([], [1, 7]);
        assert!(first.raise(9) > 7 + ADVANCE_AFTER_A_SAVE);
        let used = first.raise(9) + 40;
        let second = first.after_restore([1, used], [1, 7]);
        assert_eq!(second.raise(9), used + 2);
    }
}
