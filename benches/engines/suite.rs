//! Runs contenders in turns, so that the machine's changing speed affects all alike.

use std::fmt;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};

/// The rounds of a comparison that is too slow for criterion's ten samples.
const FEW_ROUNDS: usize = 3;

/// Does some work once, checks it, and gives the time that counts.
pub type Run = Box<dyn FnMut() -> Duration>;
pub type Contenders = Vec<(&'static str, Run)>;

pub fn time(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

pub fn timed(mut work: impl FnMut() + 'static) -> Run {
    Box::new(move || time(&mut work))
}

/// A table's heading, and what its figures are multiplied by.
#[derive(Clone, Copy, PartialEq)]
pub struct Table(pub &'static str, pub f64);

pub struct Row {
    pub table: Table,
    pub name: String,
    figures: Vec<(&'static str, f64)>,
}

impl Row {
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
    /// Parts of names, as criterion's filter has them: `a|b`.
    filter: Option<String>,
    /// Labels of contenders, from `SCRIPTLIFT_BENCH_ONLY`.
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

    pub fn wants(&self, name: &str) -> bool {
        self.filter.as_ref().is_none_or(|filter| filter.split('|').any(|part| name.contains(part)))
    }

    pub fn admits(&self, label: &str) -> bool {
        self.only.as_ref().is_none_or(|only| only.split(',').any(|wanted| wanted == label))
    }

    /// Adds a row of medians, each for one of `operations`. Criterion follows the time of `jit`, or else
    /// of the first contender.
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

    /// The same, for work that takes seconds.
    pub fn compare_slowly(
        &mut self,
        table: Table,
        name: &str,
        prepare: impl FnOnce() -> Contenders,
    ) {
        let Some(mut race) = self.start(name, prepare) else { return };

        (0..FEW_ROUNDS).for_each(|_| _ = race.round());
        self.record(table, name, race.medians(1));
    }

    pub fn record(&mut self, table: Table, name: &str, figures: Vec<(&'static str, f64)>) {
        let shown =
            figures.iter().map(|(label, figure)| format!("{label} {}", Rounded(figure * table.1)));
        eprintln!("{name}: {}\n", shown.collect::<Vec<_>>().join(", "));
        self.rows.push(Row { table, name: name.into(), figures });
    }

    fn start(&self, name: &str, prepare: impl FnOnce() -> Contenders) -> Option<Race> {
        let mut contenders = self.wants(name).then(prepare)?;
        contenders.retain(|(label, _)| self.admits(label));
        (!contenders.is_empty()).then_some(Race { contenders, rounds: Vec::new() })
    }

    pub fn finish(self) -> Results {
        self.criterion.final_summary();
        Results(self.rows)
    }
}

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

/// A figure with three digits.
pub struct Rounded(pub f64);

impl fmt::Display for Rounded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.*}", (2.0 - self.0.log10().floor()).clamp(0.0, 3.0) as usize, self.0)
    }
}

fn distinct<T: PartialEq>(all: impl Iterator<Item = T>) -> Vec<T> {
    let mut found = Vec::new();
    all.for_each(|item| found.extend((!found.contains(&item)).then_some(item)));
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
