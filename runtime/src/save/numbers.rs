//! Numbers for the handles that a machine makes after it has been restored.
//!
//! A save cannot know which handles were made after it, by the machine that saved or by any that has been
//! restored from it. So a restored machine numbers its handles in a range that other machines never use,
//! and the process gives out each number in that range only once.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

/// The lowest generation of the handles that restored machines make. Other machines stay below it.
pub const FIRST_RESTORED_GENERATION: u32 = 1 << 31;

/// The runs of numbers that have been given out: the first of each, and the one after its last.
static GIVEN: Mutex<BTreeMap<u64, u64>> = Mutex::new(BTreeMap::new());

/// The lowest number from `at_least` on that this process has not given out before.
pub fn unused_number(at_least: u64) -> u64 {
    let mut given = GIVEN.lock().unwrap_or_else(PoisonError::into_inner);
    let (first, mut number) = match given.range(..=at_least).next_back() {
        Some((&first, &end)) if end >= at_least => (first, end),
        _ => (at_least, at_least),
    };
    while let Some(end) = given.remove(&number) {
        number = end;
    }
    given.insert(first, number.saturating_add(1));
    number
}

/// A generation for a new handle to the place `index` in a restored machine: one from `at_least` on that
/// no restored machine in this process has had there. Gives `None` if the place has none left.
pub fn unused_generation(index: u32, at_least: u32) -> Option<u32> {
    let place = u64::from(index) << 32;
    let number = unused_number(place | u64::from(at_least.max(FIRST_RESTORED_GENERATION)));
    u32::try_from(number - place).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_number_is_given_twice() {
        let numbers = [12, 10, 10, 10, 11, 20, 5, 13].map(unused_number);
        assert_eq!(numbers, [12, 10, 11, 13, 14, 20, 5, 15]);
    }

    #[test]
    fn a_place_can_run_out_of_generations() {
        assert_eq!(unused_generation(7, 3), Some(FIRST_RESTORED_GENERATION));
        assert_eq!(unused_generation(7, u32::MAX), Some(u32::MAX));
        assert_eq!(unused_generation(7, u32::MAX), None);
        assert_eq!(unused_generation(7, 3), Some(FIRST_RESTORED_GENERATION + 1));
    }
}
