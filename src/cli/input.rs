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
    /// The script's path under the folder or the archive that was named, with forward slashes.
    pub(super) name: String,
    /// The name and the path of each include that was first opened for this script.
    pub(super) includes: Vec<(String, PathBuf)>,
    pub(super) format: &'a dyn Format,
    /// The conversion between the script's bytes and readable text.
    pub(super) codec: Codec,
    pub(super) file: Vec<u8>,
    pub(super) script: Box<dyn Script>,
    /// The listing that the script was assembled from, if the input was one.
    #[cfg_attr(not(feature = "fuzz"), expect(dead_code))]
    pub(super) listing: Option<Vec<u8>>,
}

impl Input<'_> {
    /// Returns an error in this script. Escaped bytes in `cause` are decoded from the script's code page.
    pub(super) fn error(&self, cause: impl Display) -> Error {
        Error::in_file(&self.path, self.codec.readable(cause))
    }

    /// Returns the script prepared for the *stand-in host*, the made-up game against which the command line runs
    /// scripts. The promises that this host makes about its functions are declared, which can change the compiled code.
    pub(super) fn for_standin(self) -> Self {
        Self { script: self.script.for_standin(), ..self }
    }

    /// Fails unless `object` was compiled from this script. `path` is the object file's, for the message.
    pub(super) fn require_in(&self, object: &Object, path: &Path) -> Result<(), Error> {
        let cause = format_args!(
            "{} was not compiled from this script as it is now",
            super::output::shown(path)
        );
        if self.script.is_in(object) { Ok(()) } else { Err(Error::in_file(&self.path, cause)) }
    }

    /// Returns a function's name, decoded for display.
    pub(super) fn function_name(&self, function: u32) -> String {
        self.codec.readable(Text::from(self.script.bytecode().function_name(function)))
    }

    /// Returns the numbers of the functions with exactly this name, or else with it in another letter case. Fails if
    /// there is none. The name may have the escapes that a trace shows it with.
    pub(super) fn functions_named(&self, name: &str) -> Result<Vec<u32>, Error> {
        let wanted = self.codec.readable(name);
        let wanted_in_lower_case = wanted.to_lowercase();
        let mut exact = Vec::new();
        let mut in_other_case = Vec::new();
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
