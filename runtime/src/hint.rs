//! Hints to the optimiser.

/// Says that the branch it is in is seldom taken. `std::hint::cold_path` needs Rust 1.95.
#[cold]
#[inline]
pub fn cold_path() {}
