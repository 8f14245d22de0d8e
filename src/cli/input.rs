//! The scripts and the object files that a command has loaded.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use scriptlift::Text;
use scriptlift::aot::Object;
use scriptlift::tools::{Format, Script};

use super::Error;
use super::code_page::Codec;

/// Loads the object file of `--aot`.
pub(super) fn object(path: &Path) -> Result<Object, Error> {
    #[expect(unsafe_code, reason = "admits native code")]
    // SAFETY: the user has asked for this file to be run.
    unsafe { Object::open(path) }.map_err(|error| Error::in_file(path, error))
}

/// A script that has been loaded.
pub(super) struct Input<'a> {
    pub(super) path: PathBuf,
    /// Its path under the folder or the archive that was named, with forward slashes.
    pub(super) name: String,
    /// The name and the path of each file that was first opened for it.
    pub(super) includes: Vec<(String, PathBuf)>,
    pub(super) format: &'a dyn Format,
    /// Converts its text for people.
    pub(super) codec: Codec,
    pub(super) file: Vec<u8>,
    pub(super) script: Box<dyn Script>,
    /// What it was assembled from, if it was a listing.
    #[cfg_attr(not(feature = "fuzz"), expect(dead_code))]
    pub(super) listing: Option<Vec<u8>>,
}

impl Input<'_> {
    /// An error in this script. Any of the script's own text in `cause` is escaped.
    pub(super) fn error(&self, cause: impl Display) -> Error {
        Error::in_file(&self.path, self.codec.readable(cause))
    }

    /// It as its stand-in host will run it.
    pub(super) fn for_standin(self) -> Self {
        Self { script: self.script.for_standin(), ..self }
    }

    /// Fails unless the object file at `path` was compiled from it.
    pub(super) fn require_in(&self, object: &Object, path: &Path) -> Result<(), Error> {
        let cause = format_args!(
            "{} was not compiled from this script as it is now",
            super::output::shown(path)
        );
        if self.script.is_in(object) { Ok(()) } else { Err(Error::in_file(&self.path, cause)) }
    }

    /// A function's name, as people read it.
    pub(super) fn function_name(&self, function: u32) -> String {
        self.codec.readable(Text::from(self.script.bytecode().function_name(function)))
    }

    /// The functions of a name: exactly if there are any, or else in any letter case. The name may
    /// have the escapes that a trace shows it with.
    pub(super) fn functions_named(&self, name: &str) -> Result<Vec<u32>, Error> {
        let wanted = self.codec.readable(name);
        let wanted_in_lower_case = wanted.to_lowercase();
        let (mut exact, mut in_other_case) = (Vec::new(), Vec::new());
        for function in 0..self.script.bytecode().function_count() {
            let name = self.function_name(function);
            if name == wanted {
                exact.push(function);
            } else if name.to_lowercase() == wanted_in_lower_case {
                in_other_case.push(function);
            }
        }
        let found = if exact.is_empty() { in_other_case } else { exact };
        if found.is_empty() {
            return Err(Error::in_file(&self.path, format_args!("there is no function {name:?}")));
        }
        Ok(found)
    }
}
