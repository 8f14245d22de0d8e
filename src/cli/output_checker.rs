//! Checks each of a command's outputs before the work starts, so that writing it cannot destroy an input or another
//! file of value.

use std::io;
use std::path::{Path, PathBuf};

use same_file::Handle;
use scriptlift::SaveError;
use scriptlift::tools::{Registry, check_replaceable, is_listing};
use scriptlift_common::recording::is_recording;
use scriptlift_common::{MAX_FILE_BYTES, fill, is_text};
use scriptlift_runtime::object::descriptor;
use scriptlift_runtime::save;

use super::Error;
use super::destination::{Destination, Target, unwritable};
use super::output::shown;

/// What an output holds.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "fuzz"), expect(dead_code, reason = "some commands are left out"))]
pub(super) enum Kind {
    Script,
    Listing,
    Trace,
    Object,
    Header,
    Depfile,
    Save,
    Stats,
    Recording,
    FlameGraph,
    Coverage,
}

impl Kind {
    /// Returns whether the file at `path`, with the contents `file`, could be an earlier output of this kind.
    fn matches(self, path: &Path, file: &[u8]) -> bool {
        match self {
            // `assemble` searches no folder, so nothing needs to be told from a script.
            Self::Script => false,
            Self::Listing => is_listing(file),
            Self::Trace => is_text(file),
            // A damaged object file is known only by its name.
            Self::Object => {
                descriptor::is_in(file)
                    || path
                        .extension()
                        .is_some_and(|extension| extension == "o" || extension == "obj")
            }
            Self::Header => file.starts_with(b"/* Written by scriptlift."),
            Self::Depfile => {
                let first_line = file.split(|&byte| byte == b'\n').next().unwrap_or_default();
                first_line.ends_with(b": \\")
            }
            Self::Save => !matches!(save::read::<()>(file, "", &[]), Err(SaveError::Foreign)),
            Self::Recording => is_recording(file),
            Self::FlameGraph => file.starts_with(b"<?xml"),
            Self::Coverage => file.starts_with(b"SF:"),
            Self::Stats => file.starts_with(b"{\"instructions\":"),
        }
    }
}

/// The files that a command reads and writes. Add all its inputs, and then [`check`](Self::check) each
/// output.
pub(super) struct OutputChecker<'a> {
    registry: &'a Registry,
    inputs: Vec<PathBuf>,
    /// The inputs that an output may replace if they are earlier outputs of its kind.
    replaceable_inputs: Vec<PathBuf>,
    /// The path that the user gave, and the path without links, of each file that is to be replaced.
    outputs: Vec<(PathBuf, PathBuf)>,
}

impl<'a> OutputChecker<'a> {
    /// Creates a checker with no inputs or outputs. `registry` lets it recognise scripts and archives, which no output
    /// may replace by accident.
    pub(super) fn new(registry: &'a Registry) -> Self {
        Self { registry, inputs: Vec::new(), replaceable_inputs: Vec::new(), outputs: Vec::new() }
    }

    /// Adds a file that no output may replace. For a path into an archive, that is the archive.
    pub(super) fn add_input(&mut self, path: &Path) {
        self.inputs.extend(path.ancestors().find(|path| path.exists()).map(Path::to_owned));
    }

    /// Adds a file that an output may replace only if it is an earlier output of the same kind: a save
    /// that a run carries on from, or a file in a folder that is searched.
    pub(super) fn add_replaceable_input(&mut self, path: &Path) {
        self.replaceable_inputs.push(path.into());
    }

    /// Checks an output, and returns its destination. Fails if it cannot be written, or would replace something that it
    /// must not.
    pub(super) fn check(&mut self, path: &Path, kind: Kind) -> Result<Destination, Error> {
        let target = Target::of(path).map_err(|error| unwritable(path, error))?;
        if let Target::File(file) = &target {
            self.check_file(file, kind).map_err(|error| unwritable(path, error))?;
            self.outputs.push((path.into(), file.clone()));
        }
        Ok(Destination { named: path.into(), target })
    }

    /// Checks an output that the user may have left out.
    pub(super) fn check_optional(
        &mut self,
        path: Option<&Path>,
        kind: Kind,
    ) -> Result<Option<Destination>, Error> {
        path.map(|path| self.check(path, kind)).transpose()
    }

    /// Checks an output that is a regular file against the other outputs, and against any file that it replaces.
    fn check_file(&self, path: &Path, kind: Kind) -> io::Result<()> {
        let old = if path.exists() { Some(Handle::from_path(path)?) } else { None };
        for (named, other) in &self.outputs {
            if is_same_name(other, path) || old.as_ref().is_some_and(|old| leads_to(other, old)) {
                return refuse(format!("it is the same file as the output {}", shown(named)));
            }
        }
        if let Some(old) = &old {
            self.check_old_file(path, old, kind)?;
        }
        check_replaceable(path)
    }

    /// Checks that nothing is lost with the file that an output replaces.
    fn check_old_file(&self, path: &Path, old: &Handle, kind: Kind) -> io::Result<()> {
        for (stream, name) in [(Handle::stdout(), "output"), (Handle::stderr(), "error")] {
            if stream.is_ok_and(|stream| stream == *old) {
                return refuse(format!("standard {name} goes there"));
            }
        }
        let mut contents = Vec::new();
        fill(old.as_file(), &mut contents, MAX_FILE_BYTES + 1)?;
        // Build systems and `mktemp` leave an empty file in an output's place.
        let is_earlier_output = contents.is_empty() || kind.matches(path, &contents);

        let replaceable = if is_earlier_output { &[][..] } else { &self.replaceable_inputs };
        if self.inputs.iter().chain(replaceable).any(|input| leads_to(input, old)) {
            return refuse("it is one of the inputs");
        }
        let by_extension = self.registry.by_extension(path);
        let holds = if is_listing(&contents) && kind != Kind::Listing {
            "a listing"
        } else if self.registry.by_archive_signature(&contents).is_some() {
            "an archive"
        } else if !is_earlier_output
            && by_extension.is_some_and(|format| format.is_source(&contents))
        {
            "a script's source"
        } else if kind == Kind::Script {
            return Ok(());
        } else if !contents.is_empty() && self.registry.detect(&contents).is_some() {
            "a script"
        } else if !is_earlier_output && by_extension.is_some() {
            // It may be damaged, or over a limit, or of a form that only its extension shows.
            "named like a script"
        } else {
            return Ok(());
        };
        refuse(format!("it is {holds}; delete it first if it is to be replaced"))
    }
}

/// Fails with `cause` as the reason why an output may not be written.
fn refuse(cause: impl Into<String>) -> io::Result<()> {
    Err(io::Error::other(cause.into()))
}

/// Returns whether a path leads to an open file, through any symbolic or hard link.
fn leads_to(path: &Path, file: &Handle) -> bool {
    // Opening a pipe could wait for ever.
    path.is_file() && Handle::from_path(path).is_ok_and(|handle| handle == *file)
}

/// Returns whether two paths without links would name the same file. Windows and macOS ignore letter case by default.
fn is_same_name(one: &Path, other: &Path) -> bool {
    one == other
        || cfg!(any(windows, target_os = "macos")) && one.as_os_str().eq_ignore_ascii_case(other)
}
