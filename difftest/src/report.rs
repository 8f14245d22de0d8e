//! What a campaign has done, and what it has found.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::fuzzable::exit_key;
use crate::{Case, Failure, Target, Verdict};

/// The outcome of a [`Campaign`](crate::Campaign).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The statistics for each format.
    pub tallies: Vec<Tally>,
    /// The cases that failed, in order of number.
    pub findings: Vec<Finding>,
}

/// What a campaign has done for one format.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tally {
    /// The format's name.
    pub format: &'static str,
    /// The number of cases that ran.
    pub cases: u64,
    /// The number of cases that were also recorded, and replayed in both engines.
    pub replayed_cases: u64,
    /// The number of instructions that the cases started, in each engine.
    pub instructions: u64,
    /// The number of instructions that ran in native code.
    pub native_instructions: u64,
    /// The median number of instructions in a case's listing.
    pub median_size: u64,
    /// The median number of instructions that a case started.
    pub median_instructions: u64,
    /// The median percentage of a regular case's instructions that ran in native code.
    pub median_regular_native_percent: u64,
    /// The opcodes that no case started.
    pub opcodes_never_reached: Vec<&'static str>,
    /// The reasons of the side exits that no native code took.
    pub exits_never_reached: Vec<&'static str>,
}

/// A case that failed, shrunk as far as possible.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// The format's name.
    pub format: &'static str,
    /// The case's number in its campaign.
    pub number: u64,
    /// How long the campaign had run when the case failed.
    pub found_after: Duration,
    /// The number of instructions in the shrunk listing.
    pub size: usize,
    /// Whether the case was made from one of the user's files, and so holds part of that file.
    pub is_from_corpus: bool,
    pub(crate) failure: Failure,
    pub(crate) case: Case,
    pub(crate) reference: Option<String>,
}

impl Finding {
    /// Returns one word for how the case failed: `difference`, `replay`, `leak`, `compiler`, `crash` or `hang`.
    pub fn kind(&self) -> &'static str {
        self.failure.kind()
    }

    /// Returns a description of the failure, in a few lines.
    pub fn description(&self) -> String {
        self.failure.to_string()
    }

    /// Returns the case's listing, with its setup in a comment. `scriptlift diff` can run that again.
    pub fn listing(&self) -> String {
        let warning =
            "; This was made from a file of your game. Check its licence before you share it.\n";
        format!("{}{}", if self.is_from_corpus { warning } else { "" }, self.case)
    }

    /// Returns the interpreter's log of the case, or `None` if the interpreter itself fails on it.
    pub fn expected_trace(&self) -> Option<&str> {
        self.reference.as_deref()
    }
}

/// Counts of values, from which a median can be had in bounded memory.
#[derive(Default)]
struct Histogram(BTreeMap<u64, u64>);

impl Histogram {
    /// Counts one occurrence of `value`.
    fn add(&mut self, value: u64) {
        *self.0.entry(value).or_default() += 1;
    }

    /// Returns the median of the values, or 0 if there are none. Of two middle values, it returns the lower.
    fn median(&self) -> u64 {
        let total = self.0.values().sum::<u64>();
        let mut seen = 0;
        let middle = self.0.iter().find(|&(_, count)| {
            seen += count;
            2 * seen >= total
        });
        middle.map_or(0, |(&value, _)| value)
    }
}

/// The running totals from which a [`Tally`] is made.
#[derive(Default)]
pub(crate) struct Counts {
    cases: u64,
    replayed_cases: u64,
    instructions: u64,
    native_instructions: u64,
    /// The number of instructions in each case's listing.
    sizes: Histogram,
    /// The number of instructions that each case started.
    lengths: Histogram,
    /// The percentage of each regular case's instructions that ran in native code.
    regular_shares: Histogram,
    reached: BTreeSet<String>,
}

impl Counts {
    /// Adds one case and its outcome to the totals. `is_regular` says whether the case came unchanged from the
    /// generator of well-formed programs.
    pub(crate) fn add(&mut self, case: &Case, is_regular: bool, verdict: &Verdict) {
        self.cases += 1;
        if verdict.is_replayed {
            self.replayed_cases += 1;
        }
        self.instructions += verdict.instructions;
        self.native_instructions += verdict.native_instructions;
        self.sizes.add(case.instructions() as u64);
        self.lengths.add(verdict.instructions);
        if is_regular {
            self.regular_shares
                .add(100 * verdict.native_instructions / verdict.instructions.max(1));
        }
        self.reached.extend(verdict.reached.iter().cloned());
    }

    /// Summarises the totals for the format `target`, and lists the opcodes and the side exits that no case has
    /// reached.
    pub(crate) fn tally(&self, target: &dyn Target) -> Tally {
        let exits = target.exits().iter().filter(|&&exit| !self.reached.contains(&exit_key(exit)));
        Tally {
            format: target.name(),
            cases: self.cases,
            replayed_cases: self.replayed_cases,
            instructions: self.instructions,
            native_instructions: self.native_instructions,
            median_size: self.sizes.median(),
            median_instructions: self.lengths.median(),
            median_regular_native_percent: self.regular_shares.median(),
            opcodes_never_reached: target
                .opcodes()
                .into_iter()
                .filter(|op| !self.reached.contains(*op))
                .collect(),
            exits_never_reached: exits.map(|exit| exit.name()).collect(),
        }
    }
}
