//! Runs engines against each other, and finds the first place where they differ.
//!
//! A run is observed as lines of text that hold everything the engines must agree on. [`compare`]
//! checks two such runs of any length. A [`Campaign`] makes up [`Case`]s from a seed, has each one
//! examined, in a child process if asked, and shrinks those that fail. A VM takes part by
//! implementing [`Subject`].

mod campaign;
mod case;
mod compare;
mod examiner;
mod meddler;
mod mutate;
mod report;
mod rng;
mod shrink;
mod subject;

pub use crate::campaign::{Campaign, Seed};
pub use crate::case::{Case, Setup};
pub use crate::compare::{Compared, compare};
pub use crate::examiner::{Examiner, WorkerCommand, serve};
pub use crate::meddler::{Habit, Meddler};
pub use crate::report::{Finding, Report, Tally};
pub use crate::rng::Rng;
pub use crate::subject::{Failure, Observation, Subject, Target, Verdict};
