//! The [`Frontend`] trait, through which the command line and other tools use any VM.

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
    /// The extensions of the format's files, in lower case.
    const EXTENSIONS: &'static [&'static str];

    /// The hash of the front end's sources, which `scriptlift_stamp::emit` computes at build time.
    const SOURCE_STAMP: &'static str;
    /// The offsets and sizes that the VM's native code relies on, and that might differ in another build of the same
    /// sources.
    const LAYOUT: &'static [usize] = &[];

    /// The kind of archive that holds the format's files, if there is one.
    const ARCHIVE: Option<ArchiveFormat> = None;

    /// The code page that the text in the format's scripts usually has. The default suits a script compiler that copies
    /// the bytes of its source.
    const CODE_PAGE: CodePage = CodePage::Utf8;
    /// The form in which the VM's stand-in host prints a script's text outside a trace.
    const PRINTED_TEXT: PrintedText = PrintedText::Bytes;
    /// Whether the VM's stand-in host supports [`RunOptions::lenient`].
    const HAS_LENIENT_MODE: bool = false;

    /// The rules by which the VM matches host functions with calls.
    const CHECK_RULES: Rules = Rules::STRICT;

    /// Returns the stamp that an object file must have for its code to be used with this build of the VM.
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

    /// Returns whether a file with one of the format's extensions is source code rather than a compiled script.
    fn is_source(_file: &[u8]) -> bool {
        false
    }

    /// Returns the program linked with the files that it includes, or `None` in a VM that has no includes.
    fn link(&self, _origin: Origin<'_>, _memo: &mut LinkState) -> Option<Result<Self, String>> {
        None
    }

    /// Returns the number of functions that the file itself defines. They are numbered before those of its includes.
    fn own_functions(&self) -> u32 {
        self.function_count()
    }

    /// Returns a function's name as its own file has it, without any prefix that linking has added.
    fn name_in_file(&self, function: u32) -> &[u8] {
        self.function_name(function)
    }

    /// Returns every instruction with its function. The first one listed for a function is where that function starts.
    fn code_map(&self) -> Vec<MappedInstruction> {
        Vec::new()
    }

    /// Returns a message for each thing that the script needs from other files and that was not found.
    fn unresolved(&self) -> Vec<String> {
        Vec::new()
    }

    /// Returns a message for each import whose name means both a builtin and a script function. The message says which
    /// of the two hides the other.
    fn shadowed(&self) -> Vec<String> {
        Vec::new()
    }

    /// Examines the file's own code without running it. The bindings say what the host supplies, if that is known.
    fn examine(&self, _bindings: Option<&Bindings>) -> Examination {
        Examination::default()
    }

    /// Returns a file's listing without its `.format` line, or only the code of `function` if one is named.
    fn list(file: &[u8], limits: LoadLimits, function: Option<&[u8]>) -> Result<String, LoadError>;

    /// Assembles a script file from the lines of a listing that follow its `.format` line. `limits` lets the assembler
    /// give up early on a file that would not load.
    fn assemble(lines: &mut [Line], limits: LoadLimits) -> Result<Vec<u8>, SyntaxError>;

    /// Returns the names of the host functions that the code calls.
    fn host_calls(&self) -> Vec<Text>;

    /// Returns the program prepared for the stand-in host, which is the command line's substitute for a game. In some
    /// VMs a host can declare properties of its functions for the compiler to rely on, and this adds the stand-in's
    /// declarations.
    fn for_standin(self) -> Self {
        self
    }

    /// Rebuilds the program of a recording. `files` has the bytes of each of the header's [scripts](Header::scripts),
    /// in order.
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

    /// Runs a module against the stand-in host, which is the command line's substitute for a game. It prints to `sink`.
    fn run(module: &Module<Self>, options: &RunOptions, sink: Sink) -> Result<RunReport, RunError>;
}

/// A script file that is to be linked: where it was found, and how to find its includes.
#[derive(Clone, Copy, Debug)]
pub struct Origin<'a> {
    /// The file's path.
    pub path: &'a Path,
    /// The file's bytes.
    pub file: &'a [u8],
    /// Whether the code that only developers run is to be run, in a VM that has such code.
    pub is_developer: bool,
    /// The folders in which includes are found. Later folders take precedence.
    pub roots: &'a [PathBuf],
    /// The limits on loading the includes.
    pub limits: LoadLimits,
    /// Whether the program is never run, and only goes into an object file together with the programs that were linked
    /// before it. It may then leave out the modules that those programs have.
    pub is_for_object: bool,
}

/// What a VM keeps from linking one file to linking the next.
pub struct LinkState {
    /// The VM's own state, in a type of its choice.
    pub state: Option<Box<dyn Any>>,
    /// A channel to which the VM sends the root and the path of each include that it opens.
    pub opened: (Sender<Opened>, Receiver<Opened>),
}

type Opened = (PathBuf, PathBuf);

impl Default for LinkState {
    fn default() -> Self {
        Self { state: None, opened: channel() }
    }
}
