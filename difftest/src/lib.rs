//! Differential testing: runs engines against each other, and finds the first place where they differ.
//!
//! A run is observed as lines of text that hold everything the engines must agree on. [`compare`] checks two such runs
//! of any length. A [`Campaign`] generates [`Case`]s from a seed, runs each one, in a child process if asked, and
//! shrinks those that fail. A VM takes part by implementing [`Fuzzable`].
//!
//! A *case* is a listing together with its [`Setup`]. The *reference* is the case's run in the interpreter. The
//! [`RandomHost`] stands for the game, and makes the same random choices under both engines.

mod campaign;
mod case;
mod case_runner;
mod compare;
mod fuzzable;
mod mutate;
mod random_host;
mod report;
mod rng;
mod shrink;

pub use crate::campaign::{Campaign, Seed};
pub use crate::case::{Case, Setup};
pub use crate::case_runner::{CaseRunner, WorkerCommand, serve};
pub use crate::compare::{Compared, compare};
pub use crate::fuzzable::{Failure, Fuzzable, Observation, Target, Verdict};
pub use crate::random_host::{Interference, RandomHost};
pub use crate::report::{Finding, Report, Tally};
pub use crate::rng::Rng;
