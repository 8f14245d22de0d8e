//! Runs engines against each other, and finds the first place where they differ.
//!
//! An engine's run is observed as lines of text that hold everything the engines must agree on.

mod compare;

pub use crate::compare::{Compared, Difference, compare};
