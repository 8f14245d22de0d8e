//! The fuzz loop. Case number n depends only on the seed, the formats and the corpus.

use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::mutate::mutate;
use crate::report::Counts;
use crate::shrink::shrink;
use crate::{
    Case, CaseRunner, Failure, Finding, Report, Rng, Setup, Target, Verdict, WorkerCommand,
};

/// How long one failure is shrunk for, at most.
const SHRINK_TIME: Duration = Duration::from_secs(120);
/// The timeout for one attempt while a case is shrunk. An attempt that takes longer counts as a hang.
const SHRINK_TIMEOUT: Duration = Duration::from_millis(150);

/// A part of one of the user's files, to be mutated.
#[derive(Clone, Debug)]
pub struct Seed {
    /// The name of the file's format.
    pub format: &'static str,
    /// The listing of the part.
    pub listing: String,
}

/// A run of the fuzzer.
#[derive(Clone)]
pub struct Campaign {
    /// The seed from which the cases are generated.
    pub seed: u64,
    /// The number of cases in all shards together. They are numbered from 0.
    pub cases: u64,
    /// The time after which no further case is started, if there is a limit.
    pub duration: Option<Duration>,
    /// The shard to run, as `(index, count)`. Only the cases with `number % count == index` are run.
    pub shard: (u64, u64),
    /// The number of cases that run at once.
    pub jobs: usize,
    /// The number of failures at which the campaign ends.
    pub max_failures: usize,
    /// Whether every case goes through an object file, and not only some.
    pub all_objects: bool,
    /// The listings from which some cases are made by mutation.
    pub corpus: Vec<Seed>,
    /// The command that starts the processes in which cases run. Without one, they run in this process.
    pub worker: Option<WorkerCommand>,
}

/// Where a case's listing comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Regular,
    Irregular,
    Corpus,
}

/// The state that a campaign's threads share.
struct Progress<'a> {
    targets: &'a [&'a dyn Target],
    started: Instant,
    next: AtomicU64,
    is_over: AtomicBool,
    /// The counts for each target, and the failures so far.
    results: Mutex<(Vec<Counts>, Vec<FailedCase>)>,
}

/// A failure that has not been shrunk yet.
struct FailedCase {
    number: u64,
    found_after: Duration,
    source: Source,
    case: Case,
    failure: Failure,
}

impl Campaign {
    /// Runs the cases, and then shrinks the failures. `on_case` is called after each case.
    pub fn run(&self, targets: &[&dyn Target], on_case: &(dyn Fn() + Sync)) -> io::Result<Report> {
        let counts = targets.iter().map(|_| Counts::default()).collect();
        let progress = Progress {
            targets,
            started: Instant::now(),
            next: AtomicU64::new(0),
            is_over: AtomicBool::new(targets.is_empty()),
            results: Mutex::new((counts, Vec::new())),
        };
        std::thread::scope(|scope| {
            let job = || {
                self.job(&progress, on_case).inspect_err(|_| progress.is_over.store(true, Relaxed))
            };
            let jobs: Vec<_> = (0..self.jobs.max(1)).map(|_| scope.spawn(job)).collect();
            jobs.into_iter().try_for_each(|job| job.join().expect("jobs catch the engines' panics"))
        })?;

        let (counts, mut failed_cases) =
            progress.results.into_inner().expect("no job has panicked");
        failed_cases.sort_by_key(|failed_case| failed_case.number);
        failed_cases.truncate(self.max_failures);
        Ok(Report {
            tallies: counts
                .iter()
                .zip(targets)
                .map(|(counts, target)| counts.tally(*target))
                .collect(),
            findings: failed_cases
                .into_iter()
                .map(|failed_case| self.shrink_failure(targets, failed_case))
                .collect::<Result<_, _>>()?,
        })
    }

    /// Runs cases on one thread, until the campaign ends.
    fn job(&self, progress: &Progress<'_>, on_case: &dyn Fn()) -> io::Result<()> {
        let mut runner = CaseRunner::new(self.worker.clone());
        while !progress.is_over.load(Relaxed)
            && self.duration.is_none_or(|end| progress.started.elapsed() < end)
        {
            let number = progress
                .next
                .fetch_add(1, Relaxed)
                .saturating_mul(self.shard.1)
                .saturating_add(self.shard.0);
            if number >= self.cases {
                break;
            }
            let index = self.target_of(number, progress.targets);
            let (source, case, verdict) =
                self.attempt(&mut runner, progress.targets[index], number)?;
            let (counts, failed_cases) =
                &mut *progress.results.lock().expect("no job has panicked");
            counts[index].add(&case, source == Source::Regular, &verdict);
            if let Some(failure) = verdict.failure {
                failed_cases.push(FailedCase {
                    number,
                    found_after: progress.started.elapsed(),
                    source,
                    case,
                    failure,
                });
                progress.is_over.fetch_or(failed_cases.len() >= self.max_failures, Relaxed);
            }
            on_case();
        }
        Ok(())
    }

    /// Returns the index in `targets` for case `number`. It is random rather than round-robin, so that every shard gets
    /// every format.
    fn target_of(&self, number: u64, targets: &[&dyn Target]) -> usize {
        Rng::new(!self.seed, number).below(targets.len())
    }

    /// Generates and runs case `number`. An irregular or mutated listing that does not assemble is generated again.
    fn attempt(
        &self,
        runner: &mut CaseRunner,
        target: &dyn Target,
        number: u64,
    ) -> io::Result<(Source, Case, Verdict)> {
        let rng = &mut Rng::new(self.seed, number);
        loop {
            let (source, listing) = self.draw(target, rng);
            let case = Case { listing, setup: Setup::draw(rng, self.all_objects) };
            match runner.run_case(target, &case)? {
                Some(verdict) => return Ok((source, case, verdict)),
                None if source == Source::Regular => {
                    return Err(io::Error::other(format!(
                        "case {number} does not assemble:\n{case}"
                    )));
                }
                None => {}
            }
        }
    }

    /// Generates a listing, and returns it with the kind of its source.
    fn draw(&self, target: &dyn Target, rng: &mut Rng) -> (Source, String) {
        let seed = rng.choose(self.corpus.iter().filter(|seed| seed.format == target.name()));
        match (rng.below(10), seed) {
            (0..=3, Some(seed)) => (Source::Corpus, mutate(&seed.listing, target, rng)),
            (0..=6, _) => (Source::Regular, target.generate(true, rng)),
            // Nearly regular programs are the ones that test the analysis hardest.
            (7 | 8, _) => (Source::Irregular, mutate(&target.generate(true, rng), target, rng)),
            _ => (Source::Irregular, target.generate(false, rng)),
        }
    }

    /// Shrinks a failed case, and returns the finding to report.
    fn shrink_failure(
        &self,
        targets: &[&dyn Target],
        failed_case: FailedCase,
    ) -> io::Result<Finding> {
        let FailedCase { number, found_after, source, case, mut failure } = failed_case;
        let target = targets[self.target_of(number, targets)];
        let mut runner = CaseRunner::new(self.worker.clone());
        let started = Instant::now();
        runner.timeout = SHRINK_TIMEOUT;
        let mut shrunk = shrink(&case, target.simplest(), |smaller| {
            if started.elapsed() >= SHRINK_TIME {
                return false;
            }
            let mut run_case = || runner.run_case(target, smaller).ok()??.failure;
            let mut found = run_case();
            // An earlier case may have corrupted the worker's memory. After a crash, the worker is a new process.
            if matches!(found, Some(Failure::Crash(_))) {
                found = run_case();
            }
            let Some(found) = found else { return false };
            // One bug can show in several ways. But under the short timeout, a hang may be only a slow case.
            if matches!(found, Failure::Hang) && !matches!(failure, Failure::Hang) {
                return false;
            }
            failure = found;
            true
        });
        runner.timeout = CaseRunner::DEFAULT_TIMEOUT;
        // On a busy computer, a case that was only slow may have been taken for one that hangs.
        if matches!(failure, Failure::Hang)
            && runner.run_case(target, &shrunk)?.is_none_or(|v| v.failure.is_none())
        {
            shrunk = case;
        }
        Ok(Finding {
            format: target.name(),
            number,
            found_after,
            size: shrunk.instructions(),
            is_from_corpus: source == Source::Corpus,
            reference: runner.reference(target, &shrunk)?,
            failure,
            case: shrunk,
        })
    }
}
