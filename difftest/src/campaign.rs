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
/// While a case is shrunk, one that takes this long is taken to hang.
const SHRINK_PATIENCE: Duration = Duration::from_millis(150);

/// A part of one of the user's files, to be mutated.
#[derive(Clone, Debug)]
pub struct Seed {
    /// Its format's name.
    pub format: &'static str,
    /// Its listing.
    pub listing: String,
}

/// A run of the fuzzer.
#[derive(Clone)]
pub struct Campaign {
    /// Decides the cases.
    pub seed: u64,
    /// Cases are numbered from 0 up to this.
    pub cases: u64,
    /// No case is started after this long.
    pub duration: Option<Duration>,
    /// Only cases whose numbers leave the first as a remainder of the second are run.
    pub shard: (u64, u64),
    /// The cases that run at once.
    pub jobs: usize,
    /// The campaign ends at this many failures.
    pub max_failures: usize,
    /// Whether every case goes through an object file, and not only some.
    pub all_objects: bool,
    /// What to mutate.
    pub corpus: Vec<Seed>,
    /// Starts the processes in which cases run. Without it they run in this one.
    pub worker: Option<WorkerCommand>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Regular,
    Irregular,
    Corpus,
}

/// What the jobs share.
struct Progress<'a> {
    targets: &'a [&'a dyn Target],
    started: Instant,
    next: AtomicU64,
    is_over: AtomicBool,
    results: Mutex<(Vec<Counts>, Vec<Suspect>)>,
}

/// A failure that has not been shrunk yet.
struct Suspect {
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

        let (counts, mut suspects) = progress.results.into_inner().expect("no job has panicked");
        suspects.sort_by_key(|suspect| suspect.number);
        suspects.truncate(self.max_failures);
        Ok(Report {
            tallies: counts
                .iter()
                .zip(targets)
                .map(|(counts, target)| counts.tally(*target))
                .collect(),
            findings: suspects
                .into_iter()
                .map(|suspect| self.convict(targets, suspect))
                .collect::<Result<_, _>>()?,
        })
    }

    fn job(&self, progress: &Progress<'_>, on_case: &dyn Fn()) -> io::Result<()> {
        let mut case_runner = CaseRunner::new(self.worker.clone());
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
                self.attempt(&mut case_runner, progress.targets[index], number)?;
            let (counts, suspects) = &mut *progress.results.lock().expect("no job has panicked");
            counts[index].add(&case, source == Source::Regular, &verdict);
            if let Some(failure) = verdict.failure {
                suspects.push(Suspect {
                    number,
                    found_after: progress.started.elapsed(),
                    source,
                    case,
                    failure,
                });
                progress.is_over.fetch_or(suspects.len() >= self.max_failures, Relaxed);
            }
            on_case();
        }
        Ok(())
    }

    /// Drawn, not taken in turns, so that every shard gets every format.
    fn target_of(&self, number: u64, targets: &[&dyn Target]) -> usize {
        Rng::new(!self.seed, number).below(targets.len())
    }

    /// Examines case `number`. A mutation that does not assemble is drawn again.
    fn attempt(
        &self,
        case_runner: &mut CaseRunner,
        target: &dyn Target,
        number: u64,
    ) -> io::Result<(Source, Case, Verdict)> {
        let rng = &mut Rng::new(self.seed, number);
        loop {
            let (source, listing) = self.draw(target, rng);
            let case = Case { listing, setup: Setup::draw(rng, self.all_objects) };
            match case_runner.run_case(target, &case)? {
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

    fn convict(&self, targets: &[&dyn Target], suspect: Suspect) -> io::Result<Finding> {
        let Suspect { number, found_after, source, case, mut failure } = suspect;
        let target = targets[self.target_of(number, targets)];
        let (mut case_runner, started) = (CaseRunner::new(self.worker.clone()), Instant::now());
        case_runner.patience = SHRINK_PATIENCE;
        let mut shrunk = shrink(&case, target.simplest(), |smaller| {
            if started.elapsed() >= SHRINK_TIME {
                return false;
            }
            let mut run_case = || case_runner.run_case(target, smaller).ok()??.failure;
            let mut found = run_case();
            // An earlier case may have corrupted the worker's memory. After a crash, the worker is a new process.
            if matches!(found, Some(Failure::Crash(_))) {
                found = run_case();
            }
            let Some(found) = found else { return false };
            // One fault can show in several ways. But here a hang may be no more than a slow case.
            if matches!(found, Failure::Hang) && !matches!(failure, Failure::Hang) {
                return false;
            }
            failure = found;
            true
        });
        case_runner.patience = CaseRunner::PATIENCE;
        // On a busy machine, a case that was only slow may have passed for one that hangs.
        if matches!(failure, Failure::Hang)
            && case_runner.run_case(target, &shrunk)?.is_none_or(|v| v.failure.is_none())
        {
            shrunk = case;
        }
        Ok(Finding {
            format: target.name(),
            number,
            found_after,
            size: shrunk.instructions(),
            is_from_corpus: source == Source::Corpus,
            reference: case_runner.reference(target, &shrunk)?,
            failure,
            case: shrunk,
        })
    }
}
