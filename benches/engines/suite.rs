//! The benchmark harness.
//!
//! A *contender* is one labelled implementation of a benchmark, such as an engine or another VM. A *round* runs each
//! contender once, so that changes in the computer's speed affect them all alike.

use std::fmt;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};

/// The number of rounds in a comparison that is too slow for criterion's ten samples.
const FEW_ROUNDS: usize = 3;

/// A function that does a benchmark's work once, checks the result, and returns the time of the measured part.
pub type Run = Box<dyn FnMut() -> Duration>;
/// The implementations that are compared, each with the label of its column.
pub type Contenders = Vec<(&'static str, Run)>;

pub fn time(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

/// Returns a run that measures the whole of `work`.
pub fn timed(mut work: impl FnMut() + 'static) -> Run {
    Box::new(move || time(&mut work))
}

/// A table's heading, and the factor that converts its figures to the heading's unit.
#[derive(Clone, Copy, PartialEq)]
pub struct Table(pub &'static str, pub f64);

pub struct Row {
    pub table: Table,
    pub name: String,
    figures: Vec<(&'static str, f64)>,
}

impl Row {
    /// Returns the figure in the column `of` divided by that in the column `to`, if the row has both.
    pub fn ratio(&self, of: &str, to: &str) -> Option<f64> {
        Some(self.figure(of)? / self.figure(to)?)
    }

    fn figure(&self, column: &str) -> Option<f64> {
        self.figures.iter().find(|(label, _)| *label == column).map(|&(_, figure)| figure)
    }
}

pub struct Results(pub Vec<Row>);

pub struct Suite {
    criterion: Criterion,
    /// The benchmarks to run, as parts of their names in the form of criterion's filter: `a|b`.
    filter: Option<String>,
    /// The labels of the contenders to run, separated by commas, from `SCRIPTLIFT_BENCH_ONLY`.
    only: Option<String>,
    rows: Vec<Row>,
}

impl Suite {
    pub fn new() -> Self {
        let criterion = Criterion::default()
            .sample_size(10)
            .nresamples(2000)
            .warm_up_time(Duration::from_millis(100))
            .measurement_time(Duration::from_millis(700))
            .configure_from_args();
        Self {
            criterion,
            filter: std::env::args().nth(1).filter(|first| !first.starts_with('-')),
            only: std::env::var("SCRIPTLIFT_BENCH_ONLY").ok(),
            rows: Vec::new(),
        }
    }

    /// Returns whether the command line's filter selects the benchmark `name`.
    pub fn wants(&self, name: &str) -> bool {
        self.filter.as_ref().is_none_or(|filter| filter.split('|').any(|part| name.contains(part)))
    }

    /// Returns whether `SCRIPTLIFT_BENCH_ONLY` selects the contender `label`.
    pub fn admits(&self, label: &str) -> bool {
        self.only.as_ref().is_none_or(|only| only.split(',').any(|wanted| wanted == label))
    }

    /// Measures some contenders, and adds a row with each one's median time divided by `operations`. Criterion's own
    /// report tracks the contender `jit`, or else the first one.
    pub fn compare(
        &mut self,
        table: Table,
        name: &str,
        operations: u64,
        prepare: impl FnOnce() -> Contenders,
    ) {
        let Some(mut race) = self.start(name, prepare) else { return };
        let followed = race.contenders.iter().position(|(label, _)| *label == "jit").unwrap_or(0);
        let mut group = self.criterion.benchmark_group("suite");
        group.sampling_mode(SamplingMode::Flat).bench_function(name, |bencher| {
            bencher.iter_custom(|rounds| (0..rounds).map(|_| race.round()[followed]).sum());
        });
        group.finish();
        self.record(table, name, race.medians(operations));
    }

    /// Measures contenders whose runs take seconds, in `FEW_ROUNDS` rounds and without criterion, and adds a row of
    /// their median times.
    pub fn compare_slowly(
        &mut self,
        table: Table,
        name: &str,
        prepare: impl FnOnce() -> Contenders,
    ) {
        let Some(mut race) = self.start(name, prepare) else { return };

        for _ in 0..FEW_ROUNDS {
            race.round();
        }
        self.record(table, name, race.medians(1));
    }

    pub fn record(&mut self, table: Table, name: &str, figures: Vec<(&'static str, f64)>) {
        let shown =
            figures.iter().map(|(label, figure)| format!("{label} {}", Rounded(figure * table.1)));
        eprintln!("{name}: {}\n", shown.collect::<Vec<_>>().join(", "));
        self.rows.push(Row { table, name: name.into(), figures });
    }

    fn start(&self, name: &str, prepare: impl FnOnce() -> Contenders) -> Option<Race> {
        if !self.wants(name) {
            return None;
        }
        let mut contenders = prepare();
        contenders.retain(|(label, _)| self.admits(label));
        (!contenders.is_empty()).then_some(Race { contenders, rounds: Vec::new() })
    }

    pub fn finish(self) -> Results {
        self.criterion.final_summary();
        Results(self.rows)
    }
}

/// A comparison in progress: the contenders, and their times in each round so far.
struct Race {
    contenders: Contenders,
    rounds: Vec<Vec<Duration>>,
}

impl Race {
    fn round(&mut self) -> &[Duration] {
        self.rounds.push(self.contenders.iter_mut().map(|(_, run)| run()).collect());
        &self.rounds[self.rounds.len() - 1]
    }

    fn medians(&self, operations: u64) -> Vec<(&'static str, f64)> {
        let median = |(index, (label, _)): (usize, &(&'static str, Run))| {
            let mut times: Vec<_> = self.rounds.iter().map(|round| round[index]).collect();
            times.sort_unstable();
            Some((*label, times.get(times.len() / 2)?.as_secs_f64() / operations as f64))
        };
        self.contenders.iter().enumerate().filter_map(median).collect()
    }
}

/// A figure that is displayed with about three significant digits.
pub struct Rounded(pub f64);

impl fmt::Display for Rounded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.*}", (2.0 - self.0.log10().floor()).clamp(0.0, 3.0) as usize, self.0)
    }
}

fn distinct<T: PartialEq>(all: impl Iterator<Item = T>) -> Vec<T> {
    let mut found = Vec::new();
    for item in all {
        if !found.contains(&item) {
            found.push(item);
        }
    }
    found
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for table @ Table(heading, scale) in distinct(self.0.iter().map(|row| row.table)) {
            let rows = || self.0.iter().filter(|row| row.table == table);
            let columns = distinct(rows().flat_map(|row| &row.figures).map(|&(label, _)| label));
            writeln!(
                f,
                "\n| {heading} | {} |\n|---|{}",
                columns.join(" | "),
                "--:|".repeat(columns.len())
            )?;
            for row in rows() {
                let cell = |column: &&str| {
                    row.figure(column).map(|figure| Rounded(figure * scale).to_string())
                };
                let cells: Vec<_> =
                    columns.iter().map(|column| cell(column).unwrap_or_default()).collect();
                writeln!(f, "| {} | {} |", row.name, cells.join(" | "))?;
            }
        }
        Ok(())
    }
}
