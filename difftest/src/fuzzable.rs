//! What the fuzzer needs of a VM, and what it learns from one case.

use std::collections::BTreeSet;
use std::fmt;

use scriptlift_runtime::abi::ExitReason;
use scriptlift_runtime::{CompileReport, Difference, Module, Stats};
use serde::{Deserialize, Serialize};

use crate::compare::first_difference;
use crate::{Case, Rng, Setup};

/// A VM's program type, with its generators and its random host.
///
/// Listings start with their `.format` line, and indent instructions and nothing else.
pub trait Fuzzable: Sized {
    /// The reasons of the side exits that this VM's native code can take.
    const EXITS: &'static [ExitReason];
    /// Simple instructions that shrinking may put in place of several.
    const SIMPLEST: &'static [&'static str];

    /// Returns the mnemonics of all opcodes.
    fn opcodes() -> Vec<&'static str>;

    /// Returns the mnemonics of the opcodes at some positions of a file.
    fn opcodes_at(file: &[u8], positions: &[u32]) -> BTreeSet<&'static str>;

    /// Generates the listing of a random *regular* program: one such as the game's compiler would write, whose stack
    /// heights and types are known statically.
    fn regular(rng: &mut Rng) -> String;

    /// Generates the listing of a random *irregular* program, whose instructions come in any order, so that it need not
    /// be compilable.
    fn irregular(rng: &mut Rng) -> String;

    /// Generates one line of a listing, whose bytes may not be a valid instruction.
    fn junk(rng: &mut Rng) -> String {
        format!(".byte {}", rng.below(256))
    }

    /// Returns listings of parts of a file, each small enough to be a case and complete enough to run.
    fn excerpts(file: &[u8]) -> Vec<String>;

    /// Returns the program with the promises that the random host makes about its functions declared, in a VM whose
    /// hosts can make promises.
    fn prepare(self, _setup: &Setup) -> Self {
        self
    }

    /// Runs a module under the random host, whose choices depend on the setup and on what scripts do. Returns what the
    /// host has seen.
    fn observe(module: &Module<Self>, setup: &Setup) -> Observation;
}

/// What a host has seen of one engine.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    /// Everything that the engines must agree on, one event to a line.
    pub log: String,
    /// The machine's statistics.
    pub stats: Stats,
    /// The positions of the instructions started, if the module has no native code.
    pub positions: Vec<u32>,
    /// The number of strings and objects that outlived everything that could refer to them.
    pub leaked: usize,
    /// The run's recording. It is empty if the run was not recorded.
    pub recording: Vec<u8>,
}

/// A type-erased [`Fuzzable`], combined with its assembler and the compiler.
pub trait Target: Sync {
    /// Returns the format's name.
    fn name(&self) -> &'static str;
    /// Returns [`Fuzzable::EXITS`], the side exits that native code can take.
    fn exits(&self) -> &'static [ExitReason];
    /// Returns [`Fuzzable::SIMPLEST`], the instructions that shrinking may put in place of several.
    fn simplest(&self) -> &'static [&'static str];
    /// Returns the mnemonics of all opcodes, from [`Fuzzable::opcodes`].
    fn opcodes(&self) -> Vec<&'static str>;
    /// Generates the listing of a random program, with [`Fuzzable::regular`] or else [`Fuzzable::irregular`].
    fn generate(&self, regular: bool, rng: &mut Rng) -> String;
    /// Generates a line that may not be a valid instruction, with [`Fuzzable::junk`].
    fn junk(&self, rng: &mut Rng) -> String;
    /// Returns listings of small parts of a file, from [`Fuzzable::excerpts`].
    fn excerpts(&self, file: &[u8]) -> Vec<String>;
    /// Returns the interpreter's log of a case, or `None` if the case does not load.
    fn reference(&self, case: &Case) -> Option<String>;
    /// Runs a case in both engines, and returns the verdict. Returns `None` if the case does not load.
    fn run_case(&self, case: &Case) -> Option<Verdict>;
}

/// The outcome of running one case in both engines.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Verdict {
    /// What went wrong, if anything did.
    pub failure: Option<Failure>,
    /// The number of instructions that each engine started.
    pub instructions: u64,
    /// The number of instructions that ran in native code.
    pub native_instructions: u64,
    /// The opcodes and the exits that were reached.
    pub reached: BTreeSet<String>,
    /// Whether one run was recorded, and replayed in both engines.
    pub is_replayed: bool,
}

/// A way in which a case can fail.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Failure {
    /// The engines disagree.
    Difference(Difference),
    /// A replay has diverged from its recording, as this message says.
    Replay(String),
    /// This many values were never freed.
    Leak(usize),
    /// A verifier rejected the compiler's work, or the compiler panicked.
    Compiler(String),
    /// An engine panicked, or its process died.
    Crash(String),
    /// An engine did not finish in time.
    Hang,
}

impl Failure {
    /// Returns the first internal compiler error in a report, if there is one.
    pub fn of_compiler(compiled: &CompileReport) -> Option<Self> {
        let failed = compiled.refused.iter().find(|refusal| refusal.is_bug)?;
        Some(Self::Compiler(format!("{}: {}", failed.function, failed.reason)))
    }

    /// Returns one word for the kind of failure.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Difference(_) => "difference",
            Self::Replay(_) => "replay",
            Self::Leak(_) => "leak",
            Self::Compiler(_) => "compiler",
            Self::Crash(_) => "crash",
            Self::Hang => "hang",
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Difference(difference) => difference.fmt(f),
            Self::Replay(message) => f.write_str(message),
            Self::Leak(count) => write!(f, "values that were never freed: {count}"),
            Self::Compiler(cause) => write!(f, "the compiler failed: {cause}"),
            Self::Crash(cause) => write!(f, "an engine crashed: {cause}"),
            Self::Hang => f.write_str("an engine did not finish in time"),
        }
    }
}

impl Verdict {
    /// Compares two runs of a file, and returns the verdict. `runs` has the interpreter's run first, and then the one
    /// with native code, whose compilation `compiled` reports.
    pub fn judge<S: Fuzzable>(
        file: &[u8],
        runs: [Observation; 2],
        compiled: &CompileReport,
    ) -> Self {
        let [reference, native] = &runs;
        let difference = first_difference(runs.each_ref().map(|run| run.log.as_bytes()), None);
        let failure = if let Some(failure) = Failure::of_compiler(compiled) {
            Some(failure)
        } else if let Some(difference) = difference.expect("reading from memory cannot fail") {
            Some(Failure::Difference(difference))
        } else {
            let leaked = reference.leaked.max(native.leaked);
            if leaked > 0 { Some(Failure::Leak(leaked)) } else { None }
        };
        let exits = native.stats.exits.iter().map(|(reason, _)| exit_key(reason));
        let opcodes = S::opcodes_at(file, &reference.positions).into_iter().map(String::from);
        Self {
            failure,
            instructions: reference.stats.instructions,
            native_instructions: native.stats.native_instructions,
            reached: opcodes.chain(exits).collect(),
            is_replayed: false,
        }
    }

    /// Returns a verdict that holds only a failure, with all its counts at zero.
    pub(crate) fn failed(failure: Failure) -> Self {
        Self { failure: Some(failure), ..Self::default() }
    }
}

/// Returns the name under which a side exit is listed in [`Verdict::reached`].
pub(crate) fn exit_key(reason: ExitReason) -> String {
    format!("exit {reason}")
}
