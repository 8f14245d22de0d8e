//! What every stand-in host takes and gives. A stand-in plays the game for tools and tests.

mod faults;
mod resume;

use std::fmt;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use scriptlift_runtime::save::SaveError;
use scriptlift_runtime::{FunctionProfile, HostError, Limits, StackTrace, Stats, Text};

pub use self::faults::Faults;
pub use self::resume::Resumed;
use crate::recording::RecordError;

/// The line of [`Output::Contract`] that says that the limit on the heap has been met. Engines may
/// meet that limit at different moments, so a comparison of two runs ends there.
pub const HEAP_LIMIT_MET: &str = "!heap limit";

/// Where a stand-in prints.
pub type Sink = Box<dyn Write + Send>;

/// What a stand-in prints.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Output {
    /// What the script prints. Nothing else is formatted, so the run can be timed.
    #[default]
    Plain,
    /// Every event.
    Trace,
    /// The short form of the trace.
    Digest,
    /// The trace, with the instruction count and the call stack at each event: all that two
    /// engines must agree on.
    Contract,
}

/// The form in which a stand-in prints a script's text under [`Output::Plain`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PrintedText {
    /// The script's own bytes, which are in a code page.
    Bytes,
    /// The script's bytes, with `\xhh` for each that is not printable ASCII.
    Escaped,
    /// UTF-8, in a VM whose strings are Unicode and so have no code page.
    Unicode,
}

/// How to run a program. A VM ignores what does not concern it.
#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    /// What to print.
    pub output: Output,
    /// The function to call, and its arguments as they were typed.
    pub call: Option<(Word, Vec<Word>)>,
    /// The most frames to run, if not the VM's default.
    pub frames: Option<u64>,
    /// The instructions for each turn or entry, if not the VM's default; 0 lifts the limit.
    pub budget: Option<u64>,
    /// What the user makes of the limits that the stand-in would set.
    pub limits: Vec<LimitChange>,
    /// Whether faults are passed over where the game's host would.
    pub lenient: bool,
    /// The first state of the host's dice, if not the VM's default.
    pub seed: Option<u32>,
    /// The time of the first frame, in seconds.
    pub clock: f32,
    /// How many in 256 of the game's predicates hold, if not the VM's default.
    pub rate: Option<u32>,
    /// Whether the host makes up answers for the game, and starts every function.
    pub stubs: bool,
    /// Whether the report is to have a save.
    pub saves: bool,
    /// The save to carry on from.
    pub restore: Option<Vec<u8>>,
    /// The file to record the run to.
    pub record: Option<Arc<File>>,
}

/// A name or an argument that the user has typed for a script.
#[derive(Clone, Debug)]
pub struct Word {
    /// The characters that were typed. Numbers are parsed from them, and messages quote them.
    pub typed: String,
    /// The typed characters in the script's code page.
    pub encoded: Text,
}

/// A new value for one limit.
#[derive(Clone, Copy, Debug)]
pub struct LimitChange {
    /// Sets that limit.
    pub set: fn(&mut Limits, u32),
    /// Its value.
    pub value: u32,
}

impl RunOptions {
    /// The limits to set, given the stand-in's own.
    pub fn limits_over(&self, mut limits: Limits) -> Limits {
        self.limits.iter().for_each(|change| (change.set)(&mut limits, change.value));
        limits
    }

    /// The budget to set, given the VM's default.
    pub fn budget_or(&self, default: Option<u64>) -> Option<u64> {
        self.budget.map_or(default, |budget| (budget > 0).then_some(budget))
    }
}

/// How a run went.
#[derive(Clone, Debug, Default)]
pub struct RunReport {
    /// What was run, in a few words: `7 frames`.
    pub summary: String,
    /// The faults that stopped a script.
    pub faults: Faults,
    /// The faults after which a script went on: its VM's recoverable errors, and those that a
    /// lenient run passed over.
    pub passed_over: Faults,
    /// The machine's counts.
    pub stats: Stats,
    /// Its profile, if the module was made to keep one.
    pub profile: Vec<FunctionProfile>,
    /// What else the user should know, a line each.
    pub notes: Vec<String>,
    /// How many of the file's instructions have run, out of how many, if that was noted.
    pub reached: Option<(u64, u64)>,
    /// The state in which it has stopped, if that was wanted.
    pub save: Option<Vec<u8>>,
}

/// Why a run could not be made or finished.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// The options do not fit the program, or the program is past a limit.
    #[error("{0}")]
    Unable(String),
    /// The save cannot be restored.
    #[error(transparent)]
    Save(#[from] SaveError),
    /// The recording cannot be written.
    #[error(transparent)]
    Record(#[from] RecordError),
    /// The sink refused the output.
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
}

/// A buffered sink that keeps its first error for later, since a host function cannot end a run.
pub struct Printer {
    sink: BufWriter<Sink>,
    error: Option<io::Error>,
}

impl Printer {
    /// Prints to `sink`.
    pub fn new(sink: Sink) -> Self {
        Self { sink: BufWriter::with_capacity(64 << 10, sink), error: None }
    }

    /// Prints bytes as they are.
    pub fn bytes(&mut self, bytes: &[u8]) {
        if self.error.is_none() {
            self.error = self.sink.write_all(bytes).err();
        }
    }

    /// Prints a line.
    pub fn line(&mut self, line: fmt::Arguments<'_>) {
        if self.error.is_none() {
            self.error = writeln!(self.sink, "{line}").err();
        }
    }

    /// Marks the moment at which the limit on the heap is met, if `output` is
    /// [`Output::Contract`]. Call it before printing anything that follows from that fault.
    pub fn heap_limit_met(&mut self, output: Output) {
        if output == Output::Contract {
            self.line(format_args!("{HEAP_LIMIT_MET}"));
        }
    }

    /// An error for a host function to return if printing has failed, so that its script stops.
    pub fn stop_if_failed(&self) -> Result<(), HostError> {
        self.error.as_ref().map_or(Ok(()), |error| Err(HostError::new(error.to_string())))
    }

    /// Gives the first error, if there has been one.
    pub fn check(&mut self) -> io::Result<()> {
        self.error.take().map_or(Ok(()), Err)
    }

    /// Writes out what is buffered.
    pub fn finish(&mut self) -> io::Result<()> {
        self.check().and_then(|()| self.sink.flush())
    }
}

/// The instruction count and the call stack at an event, as [`Output::Contract`] ends its lines.
pub struct ScriptLocation<'a>(pub Option<u64>, pub &'a StackTrace);

impl fmt::Display for ScriptLocation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|instructions| write!(f, "\tafter {instructions}"))?;
        let frames: Vec<_> = self.1.frames().collect();
        frames.chunk_by(PartialEq::eq).try_for_each(|run| match run.len() {
            1 => write!(f, "\tin {}", run[0]),
            times => write!(f, "\tin {}\t{times} times", run[0]),
        })
    }
}
