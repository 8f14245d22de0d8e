//! What tools need of a VM.

use std::any::Any;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, Sender, channel};

use scriptlift_runtime::object::VmStamp;
use scriptlift_runtime::{Bytecode, CodePage, Fingerprint, Module, Text};

use crate::archive::ArchiveFormat;
use crate::check::{Bindings, Examination, Rules};
use crate::listing::{Line, SyntaxError};
use crate::recording::{Header, Log, ReplayOptions, ReplayReport};
use crate::standin::{PrintedText, RunError, RunOptions, RunReport, Sink};
use crate::{LoadError, LoadLimits, MappedInstruction};

/// A VM's program type, with the operations that are the same for every format.
pub trait Frontend: Bytecode + Sized {
    /// The format's name on the command line and in listings.
    const NAME: &'static str;
    /// Its files' extensions, in lower case.
    const EXTENSIONS: &'static [&'static str];

    /// What `scriptlift_stamp::emit` has made of its sources.
    const SOURCE_STAMP: &'static str;
    /// Any offsets and sizes in its native code that another build of those sources might not share.
    const LAYOUT: &'static [usize] = &[];

    /// The kind of archive that holds its files, if there is one.
    const ARCHIVE: Option<ArchiveFormat> = None;

    /// The code page that its scripts' text usually has. The default suits a compiler that copies the
    /// bytes of its source.
    const CODE_PAGE: CodePage = CodePage::Utf8;
    /// The form in which its stand-in host prints a script's text outside a trace.
    const PRINTED_TEXT: PrintedText = PrintedText::Bytes;
    /// Whether its stand-in host heeds [`RunOptions::lenient`].
    const HAS_LENIENT_MODE: bool = false;

    /// How it matches host functions with calls.
    const CHECK_RULES: Rules = Rules::STRICT;

    /// What an object file must have been compiled for.
    fn stamp() -> VmStamp {
        let layout: Vec<_> =
            Self::LAYOUT.iter().flat_map(|&number| (number as u64).to_le_bytes()).collect();
        VmStamp {
            name: Self::NAME.into(),
            stamp: Fingerprint::of(Self::SOURCE_STAMP.as_bytes()).and(&layout),
        }
    }

    /// Loads a file that is said to be in this format.
    fn load(file: &[u8], limits: LoadLimits) -> Result<Self, LoadError>;

    /// Loads a file that has one of the format's extensions.
    fn load_by_extension(file: &[u8], limits: LoadLimits) -> Result<Self, LoadError> {
        Self::load(file, limits)
    }

    /// Loads a file only if its content alone shows it to be in this format.
    /// The default suits a format with a magic number.
    fn detect(file: &[u8], limits: LoadLimits) -> Option<Self> {
        Self::load(file, limits).ok()
    }

    /// Whether a file with one of the format's extensions is a script's source.
    fn is_source(_file: &[u8]) -> bool {
        false
    }

    /// The program together with the files that it includes, in a VM that has includes.
    fn link(&self, _origin: Origin<'_>, _memo: &mut Memo) -> Option<Result<Self, String>> {
        None
    }

    /// The number of functions that are the file's own. They come first.
    fn own_functions(&self) -> u32 {
        self.function_count()
    }

    /// A function's name as its own file has it, without any prefix that linking has given it.
    fn name_in_file(&self, function: u32) -> &[u8] {
        self.function_name(function)
    }

    /// Every instruction with its function. The first of each function is where that starts.
    fn code_map(&self) -> Vec<MappedInstruction> {
        Vec::new()
    }

    /// What the file asks of others and does not get, in words.
    fn unresolved(&self) -> Vec<String> {
        Vec::new()
    }

    /// A message for each import whose name means both a builtin and a script function. It says
    /// which of the two hides the other.
    fn shadowed(&self) -> Vec<String> {
        Vec::new()
    }

    /// Examines the file's own code without running it, for a host that has these bindings if they are known.
    fn examine(&self, _bindings: Option<&Bindings>) -> Examination {
        Examination::default()
    }

    /// The lines of a file's listing after the first; only one function's code, if one is named.
    fn list(file: &[u8], limits: LoadLimits, function: Option<&[u8]>) -> Result<String, LoadError>;

    /// The file that the lines of a listing after the first describe. The limits let it give up
    /// early on one that would not load.
    fn assemble(lines: &mut [Line], limits: LoadLimits) -> Result<Vec<u8>, SyntaxError>;

    /// The names of the host functions that the code calls.
    fn host_calls(&self) -> Vec<Text>;

    /// Tells the program what the stand-in host promises, in a VM whose hosts can.
    fn for_standin(self) -> Self {
        self
    }

    /// Makes the program that a recording is of, given the file of each of its [scripts](Header::scripts).
    fn for_recording(
        _header: &Header,
        files: &[&[u8]],
        limits: LoadLimits,
    ) -> Result<Self, String> {
        Self::load(files[0], limits).map_err(|error| error.to_string())
    }

    /// Replays a recording of this program.
    fn replay(_: &Module<Self>, _: Log, _: ReplayOptions) -> Result<ReplayReport, String> {
        Err(format!("a machine of {} cannot be replayed", Self::NAME))
    }

    /// Runs a module against the stand-in host, which prints to `sink`.
    fn run(module: &Module<Self>, options: &RunOptions, sink: Sink) -> Result<RunReport, RunError>;
}

/// Where a file was found.
#[derive(Clone, Copy, Debug)]
pub struct Origin<'a> {
    /// Its path.
    pub path: &'a Path,
    /// Its bytes.
    pub file: &'a [u8],
    /// Whether the code that only developers run is to be run, in a VM that has such code.
    pub is_developer: bool,
    /// The folders that hold what it includes, later ones on top.
    pub roots: &'a [PathBuf],
    /// The limits on those files.
    pub limits: LoadLimits,
    /// Whether the program goes into an object file, with all that have been linked before it, and is never run. It may
    /// then leave out the modules that those have had.
    pub is_for_object: bool,
}

/// What a VM keeps from linking one file to linking the next.
pub struct Memo {
    /// Its own.
    pub state: Option<Box<dyn Any>>,
    /// The root and the path of each file that it opens.
    pub opened: (Sender<Opened>, Receiver<Opened>),
}

type Opened = (PathBuf, PathBuf);

impl Default for Memo {
    fn default() -> Self {
        Self { state: None, opened: channel() }
    }
}
