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
    /// The exits that its native code can take.
    const EXITS: &'static [ExitReason];
    /// Simple instructions that shrinking may put in place of several.
    const SIMPLEST: &'static [&'static str];

    /// The mnemonics of all opcodes.
    fn opcodes() -> Vec<&'static str>;

    /// The mnemonics of the opcodes at some positions of a file.
    fn opcodes_at(file: &[u8], positions: &[u32]) -> BTreeSet<&'static str>;

    /// The listing of a program such as a compiler would write.
    fn regular(rng: &mut Rng) -> String;

    /// The listing of a program with instructions in any order.
    fn irregular(rng: &mut Rng) -> String;

    /// An instruction that may be no instruction at all.
    fn junk(rng: &mut Rng) -> String {
        format!(".byte {}", rng.below(256))
    }

    /// Listings of parts of a file, each small enough to be a case and whole enough to run.
    fn excerpts(file: &[u8]) -> Vec<String>;

    /// Tells the program what the random host promises, in a VM whose hosts can.
    fn prepare(self, _setup: &Setup) -> Self {
        self
    }

    /// Runs a module under a host whose choices depend on the setup and on what scripts do.
    fn observe(module: &Module<Self>, setup: &Setup) -> Observation;
}

/// What a host has seen of one engine.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    /// Everything that the engines must agree on, one event to a line.
    pub log: String,
    /// The machine's counts.
    pub stats: Stats,
    /// The positions of the instructions started, if the module has no native code.
    pub positions: Vec<u32>,
    /// The strings and objects that outlived everything that could refer to them.
    pub leaked: usize,
    /// The run's recording, or nothing if it has not been recorded.
    pub recording: Vec<u8>,
}

/// A [`Fuzzable`] without its type, joined to its assembler and the compiler.
pub trait Target: Sync {
    /// The format's name.
    fn name(&self) -> &'static str;
    /// See [`Fuzzable::EXITS`].
    fn exits(&self) -> &'static [ExitReason];
    /// See [`Fuzzable::SIMPLEST`].
    fn simplest(&self) -> &'static [&'static str];
    /// See [`Fuzzable::opcodes`].
    fn opcodes(&self) -> Vec<&'static str>;
    /// A regular or an irregular program.
    fn generate(&self, regular: bool, rng: &mut Rng) -> String;
    /// See [`Fuzzable::junk`].
    fn junk(&self, rng: &mut Rng) -> String;
    /// See [`Fuzzable::excerpts`].
    fn excerpts(&self, file: &[u8]) -> Vec<String>;
    /// The interpreter's log of a case, unless it does not load.
    fn reference(&self, case: &Case) -> Option<String>;
    /// Runs a case in both engines, unless it does not load.
    fn run_case(&self, case: &Case) -> Option<Verdict>;
}

/// What came of a case.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Verdict {
    /// What went wrong, if anything did.
    pub failure: Option<Failure>,
    /// The instructions that each engine started.
    pub instructions: u64,
    /// Those of them that the JIT ran natively.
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
    /// A replay has gone otherwise than its recording, as this message says.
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
    /// The first bug that the compiler has met in itself, if any.
    pub fn of_compiler(compiled: &CompileReport) -> Option<Self> {
        let failed = compiled.refused.iter().find(|refusal| refusal.is_bug)?;
        Some(Self::Compiler(format!("{}: {}", failed.function, failed.reason)))
    }

    /// One word for its kind.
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
    /// Judges the JIT's run of a file by the interpreter's.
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
            Some(reference.leaked.max(native.leaked))
                .filter(|&leaked| leaked > 0)
                .map(Failure::Leak)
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

    pub(crate) fn failed(failure: Failure) -> Self {
        Self { failure: Some(failure), ..Self::default() }
    }
}

/// How an exit is named among opcodes.
pub(crate) fn exit_key(reason: ExitReason) -> String {
    format!("exit {reason}")
}
