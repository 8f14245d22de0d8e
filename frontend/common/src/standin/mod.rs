//! The options, the output and the report that all stand-in hosts share. A *stand-in host* is a made-up game, against
//! which the command line and the tests run scripts.

mod faults;
mod resume;

use std::fmt;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use scriptlift_runtime::save::SaveError;
use scriptlift_runtime::{FunctionProfile, HostError, Limits, Stats, Text};

pub use self::faults::Faults;
pub use self::resume::Resumed;
use crate::recording::RecordError;

/// The line of [`Output::Contract`] that says that the heap limit has been reached. Engines may reach that limit at
/// different moments, so a comparison of two runs ends there.
pub const HEAP_LIMIT_MET: &str = "!heap limit";

/// The writer to which a stand-in host prints.
pub type Sink = Box<dyn Write + Send>;

/// What a stand-in prints.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Output {
    /// What the script prints. Nothing else is formatted, so the run can be timed.
    #[default]
    Plain,
    /// A trace, which has a line for every event.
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

/// The options for running a program against its stand-in host. A VM ignores those that do not concern it.
#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    /// What to print.
    pub output: Output,
    /// The function to call, and its arguments as they were typed.
    pub call: Option<(Word, Vec<Word>)>,
    /// The most frames to run, if not the VM's default.
    pub frames: Option<u64>,
    /// The budget of instructions for each turn or run, if not the VM's default. 0 means no limit.
    pub budget: Option<u64>,
    /// The user's changes to the limits that the stand-in host would set.
    pub limits: Vec<LimitChange>,
    /// Whether scripts continue after the faults that the game's own host would ignore.
    pub lenient: bool,
    /// The seed of the host's random generator, if not the VM's default.
    pub seed: Option<u32>,
    /// The time of the first frame, in seconds.
    pub clock: f32,
    /// The probability, out of 256, that one of the game's predicates holds, if not the VM's default.
    pub rate: Option<u32>,
    /// Whether the host makes up answers for the game, and starts every function.
    pub stubs: bool,
    /// Whether the machine is saved when the run stops, for [`RunReport::save`].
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
    /// The function that sets the limit.
    pub set: fn(&mut Limits, u32),
    /// The limit's new value.
    pub value: u32,
}

impl RunOptions {
    /// Returns the stand-in host's own `limits` with the user's changes applied.
    pub fn limits_over(&self, mut limits: Limits) -> Limits {
        for change in &self.limits {
            (change.set)(&mut limits, change.value);
        }
        limits
    }

    /// Returns the user's budget, or else the VM's `default`. `None` means no limit.
    pub fn budget_or(&self, default: Option<u64>) -> Option<u64> {
        match self.budget {
            None => default,
            Some(0) => None,
            Some(budget) => Some(budget),
        }
    }
}

/// The result of a run against a stand-in host.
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
    /// The machine's profile, if the module was made to keep one.
    pub profile: Vec<FunctionProfile>,
    /// Other messages for the user, of one line each.
    pub notes: Vec<String>,
    /// How many of the file's instructions have run, out of how many, if that was noted.
    pub reached: Option<(u64, u64)>,
    /// The save of the state in which the run stopped, if [`RunOptions::saves`] asked for one.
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
    /// Creates a printer that writes to `sink`.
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

    /// Marks the moment at which the heap limit is reached, if `output` is
    /// [`Output::Contract`]. Call it before printing anything that follows from that fault.
    pub fn heap_limit_met(&mut self, output: Output) {
        if output == Output::Contract {
            self.line(format_args!("{HEAP_LIMIT_MET}"));
        }
    }

    /// Returns an error if printing has failed. A host function returns that error, so that its script stops.
    pub fn stop_if_failed(&self) -> Result<(), HostError> {
        self.error.as_ref().map_or(Ok(()), |error| Err(HostError::new(error.to_string())))
    }

    /// Takes the first error in printing, if there has been one.
    pub fn check(&mut self) -> io::Result<()> {
        self.error.take().map_or(Ok(()), Err)
    }

    /// Flushes the buffer, unless there has been an error in printing, which it then returns.
    pub fn finish(&mut self) -> io::Result<()> {
        self.check().and_then(|()| self.sink.flush())
    }
}
