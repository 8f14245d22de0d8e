//! Hints to the optimiser.

/// Tells the optimiser that the calling branch is seldom taken. It replaces `std::hint::cold_path`, which needs Rust
/// 1.95.
#[cold]
#[inline]
pub fn cold_path() {}
