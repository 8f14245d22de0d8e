//! Differential fuzzing: random programs under a random host, in the interpreter and the JIT.
//!
//! A *case* is one random program with the settings under which it is run. A *campaign* runs many cases, and a
//! *finding* is a case that has failed.
//!
//! ```
//! let report = scriptlift::fuzz::Fuzzer::new(7).cases(20).run().unwrap();
//! assert!(report.findings.is_empty());
//! assert_eq!(report.tallies.iter().map(|tally| tally.cases).sum::<u64>(), 20);
//! ```

use std::io;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use scriptlift_difftest::{Campaign, Fuzzable, Seed};
pub use scriptlift_difftest::{Finding, Report, Tally};

use crate::Loadable;
use crate::tools::{Format, Registry};

/// The settings of a fuzzing campaign. The same seed, format and corpus give the same cases.
#[derive(Clone)]
pub struct Fuzzer {
    campaign: Campaign,
    registry: Arc<Registry>,
    format: Option<String>,
    corpus: Vec<Vec<u8>>,
}

impl Fuzzer {
    /// Creates a campaign over every format, which runs on one thread of this process and ends at its first failure.
    pub fn new(seed: u64) -> Self {
        let campaign = Campaign {
            seed,
            cases: u64::MAX,
            duration: None,
            shard: (0, 1),
            jobs: 1,
            max_failures: 1,
            all_objects: false,
            corpus: Vec::new(),
            worker: None,
        };
        Self { campaign, registry: Arc::default(), format: None, corpus: Vec::new() }
    }

    /// Fuzzes only the format of this name.
    #[must_use]
    pub fn format(self, name: &str) -> Self {
        Self { format: Some(name.into()), ..self }
    }

    /// Fuzzes only the VM of this program type, which may be one of your own. [`serve`] does not know
    /// such a VM, so its cases cannot be [isolated](Self::isolated).
    #[must_use]
    pub fn vm<P: Loadable + Fuzzable>(self) -> Self {
        Self { registry: Arc::new(Registry::empty().with::<P>()), ..self }
    }

    /// Ends the campaign after this many cases, of all formats and shards together.
    #[must_use]
    pub fn cases(mut self, cases: u64) -> Self {
        self.campaign.cases = cases;
        self
    }

    /// Sets the time after which the campaign starts no more cases.
    #[must_use]
    pub fn duration(mut self, duration: Duration) -> Self {
        self.campaign.duration = Some(duration);
        self
    }

    /// Divides the cases into `count` shards, and runs only the shard `index`. Shards may be numbered from 0 or from 1.
    #[must_use]
    pub fn shard(mut self, index: u64, count: u64) -> Self {
        self.campaign.shard = (index % count.max(1), count.max(1));
        self
    }

    /// Sets the number of cases that run at once. The default is 1.
    #[must_use]
    pub fn jobs(mut self, jobs: usize) -> Self {
        self.campaign.jobs = jobs;
        self
    }

    /// Sets the number of failed cases at which the campaign ends. The default is 1.
    #[must_use]
    pub fn max_failures(mut self, failures: usize) -> Self {
        self.campaign.max_failures = failures.max(1);
        self
    }

    /// Sets whether every case is compiled to an object file and loaded from it. By default, one case in eight is.
    #[must_use]
    pub fn all_objects(mut self, all_objects: bool) -> Self {
        self.campaign.all_objects = all_objects;
        self
    }

    /// Adds a compiled script to the corpus. Some cases are made by mutating excerpts of the corpus.
    #[must_use]
    pub fn corpus_file(mut self, file: Vec<u8>) -> Self {
        self.corpus.push(file);
        self
    }

    /// Runs cases in child processes, so that a crash or a hang is a finding like any other. The
    /// command must start a program that calls [`serve`].
    #[must_use]
    pub fn isolated(mut self, worker: impl Fn() -> Command + Send + Sync + 'static) -> Self {
        self.campaign.worker = Some(Arc::new(worker));
        self
    }

    /// Runs the campaign, and shrinks each failing case.
    pub fn run(&self) -> io::Result<Report> {
        self.run_with_progress(|| {})
    }

    /// Runs the campaign as [`run`](Self::run) does, and calls `on_case` after each case.
    pub fn run_with_progress(&self, on_case: impl Fn() + Sync) -> io::Result<Report> {
        let registry = &self.registry;
        let invalid = |cause| io::Error::new(io::ErrorKind::InvalidInput, cause);
        let targets: Vec<_> = match &self.format {
            Some(name) => vec![registry.require(name).map_err(invalid)?.target()],
            None => registry.formats().map(Format::target).collect(),
        };
        let mut campaign = self.campaign.clone();
        for file in &self.corpus {
            let loads = |format: &&dyn Format| format.load(file).is_ok();
            let format = registry
                .detect(file)
                .map(|(format, _)| format)
                .or_else(|| registry.formats().find(loads));
            let target = format
                .ok_or_else(|| invalid("a file of the corpus is not a script".into()))?
                .target();
            let excerpts = target.excerpts(file).into_iter();
            campaign.corpus.extend(excerpts.map(|listing| Seed { format: target.name(), listing }));
        }
        campaign.run(&targets, &on_case)
    }
}

/// Runs the cases that an [isolated](Fuzzer::isolated) [`Fuzzer`] in the parent process sends over standard input, and
/// answers on standard output. Returns when there are no more cases.
pub fn serve() -> io::Result<()> {
    scriptlift_difftest::serve(
        &Registry::default().formats().map(Format::target).collect::<Vec<_>>(),
    )
}
