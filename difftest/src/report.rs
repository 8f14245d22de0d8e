//! What a campaign has done, and what it has found.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::fuzzable::exit_key;
use crate::{Case, Failure, Target, Verdict};

/// The outcome of a [`Campaign`](crate::Campaign).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// One for each format.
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
    /// The cases that ran.
    pub cases: u64,
    /// Those of them that were also recorded, and replayed in both engines.
    pub replayed_cases: u64,
    /// The instructions that they started, in each engine.
    pub instructions: u64,
    /// Those of them that the JIT ran natively.
    pub native_instructions: u64,
    /// The instructions in the median case's listing.
    pub median_size: u64,
    /// The instructions that the median case started.
    pub median_instructions: u64,
    /// The percentage of its instructions that the median regular case ran natively.
    pub median_regular_native_percent: u64,
    /// The opcodes that no case started.
    pub opcodes_never_reached: Vec<&'static str>,
    /// The exits that no native code took.
    pub exits_never_reached: Vec<&'static str>,
}

/// A case that failed, made as small as it would go.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// The format's name.
    pub format: &'static str,
    /// The case's number in its campaign.
    pub number: u64,
    /// How long the campaign had run when it failed.
    pub found_after: Duration,
    /// The number of instructions in the shrunk listing.
    pub size: usize,
    /// Whether it was made from one of the user's files, and so holds part of that.
    pub is_from_corpus: bool,
    pub(crate) failure: Failure,
    pub(crate) case: Case,
    pub(crate) reference: Option<String>,
}

impl Finding {
    /// One word for how it failed: `difference`, `leak`, `compiler`, `crash` or `hang`.
    pub fn kind(&self) -> &'static str {
        self.failure.kind()
    }

    /// How it failed, in a few lines.
    pub fn description(&self) -> String {
        self.failure.to_string()
    }

    /// Its listing, with its setup in a comment. `scriptlift diff` replays that.
    pub fn listing(&self) -> String {
        let warning =
            "; This was made from a file of your game. Check its licence before you share it.\n";
        format!("{}{}", if self.is_from_corpus { warning } else { "" }, self.case)
    }

    /// What the interpreter makes of it, unless the interpreter is what fails.
    pub fn expected_trace(&self) -> Option<&str> {
        self.reference.as_deref()
    }
}

/// Counts of values, from which a median can be had in bounded memory.
#[derive(Default)]
struct Histogram(BTreeMap<u64, u64>);

impl Histogram {
    fn add(&mut self, value: u64) {
        *self.0.entry(value).or_default() += 1;
    }

    fn median(&self) -> u64 {
        let (total, mut seen) = (self.0.values().sum::<u64>(), 0);
        let middle = self.0.iter().find(|&(_, count)| {
            seen += count;
            2 * seen >= total
        });
        middle.map_or(0, |(&value, _)| value)
    }
}

/// A [`Tally`] in the making.
#[derive(Default)]
pub(crate) struct Counts {
    cases: u64,
    replayed_cases: u64,
    instructions: u64,
    native_instructions: u64,
    sizes: Histogram,
    lengths: Histogram,
    regular_shares: Histogram,
    reached: BTreeSet<String>,
}

impl Counts {
    pub(crate) fn add(&mut self, case: &Case, is_regular: bool, verdict: &Verdict) {
        self.cases += 1;
        self.replayed_cases += u64::from(verdict.is_replayed);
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
