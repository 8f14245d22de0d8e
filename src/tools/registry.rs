//! The registry of script formats, which finds a file's format by name, extension or content.

use std::marker::PhantomData;
use std::path::Path;

use scriptlift_common::archive::ArchiveFormat;
use scriptlift_common::listing::{self, Line};
use scriptlift_common::recording::Header;
use scriptlift_common::standin::PrintedText;
#[cfg(feature = "fuzz")]
use scriptlift_difftest::{Fuzzable, Target};
#[cfg(not(feature = "fuzz"))]
use scriptlift_runtime::Bytecode as Fuzzable;

use scriptlift_runtime::object::VmStamp;

use super::script::{Loaded, Script};
use crate::{CodePage, LoadError, LoadLimits, Loadable, SyntaxError};

/// A VM's program type, with all that this build's tools need of it.
pub trait Registered: Loadable + Fuzzable {}

impl<P: Loadable + Fuzzable> Registered for P {}

/// A VM's file format, as a trait object. Most methods forward to the VM's implementation of `Frontend`.
pub trait Format: Send + Sync {
    /// Returns the format's name on the command line and in listings.
    fn name(&self) -> &'static str;
    /// Returns the stamp that an object file must have for its code to be used with this build of the VM.
    fn stamp(&self) -> VmStamp;
    /// Returns the extensions of the format's files, in lower case.
    fn extensions(&self) -> &'static [&'static str];
    /// Returns the kind of archive that holds the format's files, if there is one.
    fn archive(&self) -> Option<ArchiveFormat>;
    /// Returns the code page that the text in the format's scripts usually has.
    fn code_page(&self) -> CodePage;
    /// Returns the form in which the VM's stand-in host prints a script's text outside a trace.
    fn printed_text(&self) -> PrintedText;
    /// Returns whether the VM's stand-in host can be told to continue after faults.
    fn has_lenient_mode(&self) -> bool;
    /// Loads a file that is said to be in this format.
    fn load(&self, file: &[u8]) -> Result<Box<dyn Script>, LoadError>;
    /// Loads a file that has one of the format's extensions.
    fn load_by_extension(&self, file: &[u8]) -> Result<Box<dyn Script>, LoadError>;
    /// Loads a file only if its content alone shows it to be in this format.
    fn detect(&self, file: &[u8]) -> Option<Box<dyn Script>>;
    /// Rebuilds the program of a recording. `files` has the bytes of each script that the header names, in order.
    fn load_for_recording(
        &self,
        header: &Header,
        files: &[&[u8]],
    ) -> Result<Box<dyn Script>, String>;
    /// Returns whether a file with one of the format's extensions is source code rather than a compiled script.
    fn is_source(&self, file: &[u8]) -> bool;
    /// Returns a file's listing, or only the code of `function` if one is named.
    fn list(&self, file: &[u8], function: Option<&[u8]>) -> Result<String, LoadError>;
    /// Assembles a script file from the lines of a listing that follow its `.format` line.
    fn assemble(&self, lines: &mut [Line]) -> Result<Vec<u8>, SyntaxError>;
    /// Returns the VM as a target for the fuzzer.
    #[cfg(feature = "fuzz")]
    fn target(&self) -> &dyn Target;
}

/// The [`Format`] of the VM whose program type is `P`, with the limits under which it loads files.
pub(super) struct FormatOf<P>(LoadLimits, PhantomData<P>);

impl<P: Registered> Format for FormatOf<P> {
    fn name(&self) -> &'static str {
        P::NAME
    }

    fn stamp(&self) -> VmStamp {
        P::stamp()
    }

    fn extensions(&self) -> &'static [&'static str] {
        P::EXTENSIONS
    }

    fn archive(&self) -> Option<ArchiveFormat> {
        P::ARCHIVE
    }

    fn code_page(&self) -> CodePage {
        P::CODE_PAGE
    }

    fn printed_text(&self) -> PrintedText {
        P::PRINTED_TEXT
    }

    fn has_lenient_mode(&self) -> bool {
        P::HAS_LENIENT_MODE
    }

    fn load(&self, file: &[u8]) -> Result<Box<dyn Script>, LoadError> {
        P::load(file, self.0).map(Loaded::boxed)
    }

    fn load_by_extension(&self, file: &[u8]) -> Result<Box<dyn Script>, LoadError> {
        P::load_by_extension(file, self.0).map(Loaded::boxed)
    }

    fn detect(&self, file: &[u8]) -> Option<Box<dyn Script>> {
        P::detect(file, self.0).map(Loaded::boxed)
    }

    fn load_for_recording(
        &self,
        header: &Header,
        files: &[&[u8]],
    ) -> Result<Box<dyn Script>, String> {
        P::for_recording(header, files, self.0).map(Loaded::boxed)
    }

    fn is_source(&self, file: &[u8]) -> bool {
        P::is_source(file)
    }

    fn list(&self, file: &[u8], function: Option<&[u8]>) -> Result<String, LoadError> {
        let header = if function.is_none() { listing::header(P::NAME) } else { String::new() };
        Ok(header + &P::list(file, self.0, function)?)
    }

    fn assemble(&self, lines: &mut [Line]) -> Result<Vec<u8>, SyntaxError> {
        P::assemble(lines, self.0)
    }

    #[cfg(feature = "fuzz")]
    fn target(&self) -> &dyn Target {
        self
    }
}

/// A set of formats. The default has all the formats of this build.
pub struct Registry {
    formats: Vec<Box<dyn Format>>,
    limits: LoadLimits,
}

impl Default for Registry {
    fn default() -> Self {
        Self::new(LoadLimits::default())
    }
}

impl Registry {
    /// Creates a registry of all the formats of this build, which load files under `limits`.
    pub fn new(limits: LoadLimits) -> Self {
        let registry = Self { limits, ..Self::empty() };
        #[cfg(feature = "daedalus")]
        let registry = registry.with::<crate::daedalus::Program>();
        #[cfg(feature = "gsc")]
        let registry = registry.with::<crate::gsc::Program>();
        #[cfg(feature = "i76")]
        let registry = registry.with::<crate::i76::Program>();
        #[cfg(feature = "pathologic")]
        let registry = registry.with::<crate::pathologic::Program>();
        #[cfg(feature = "pxd")]
        let registry = registry.with::<crate::pxd::Program>();
        registry
    }

    /// Creates a registry without any format.
    pub fn empty() -> Self {
        Self { formats: Vec::new(), limits: LoadLimits::default() }
    }

    /// Adds a VM.
    #[must_use]
    pub fn with<P: Registered>(mut self) -> Self {
        self.formats.push(Box::new(FormatOf::<P>(self.limits, PhantomData)));
        self
    }

    /// Returns the limits under which the registry's formats load files.
    pub fn limits(&self) -> LoadLimits {
        self.limits
    }

    /// Returns the formats, in the order in which they were added.
    pub fn formats(&self) -> impl Iterator<Item = &dyn Format> {
        self.formats.iter().map(|format| &**format)
    }

    /// Returns the formats' names, separated by commas, for a message.
    pub fn names(&self) -> String {
        self.formats().map(Format::name).collect::<Vec<_>>().join(", ")
    }

    /// Returns the format of this name, in any letter case, or else a message that lists the known formats.
    pub fn require(&self, name: &str) -> Result<&dyn Format, String> {
        let format = self.formats().find(|format| format.name().eq_ignore_ascii_case(name));
        format.ok_or_else(|| format!("the format {name:?} is not one of {}", self.names()))
    }

    /// Returns the format whose scripts have the extension of `path`, in any letter case.
    pub fn by_extension(&self, path: &Path) -> Option<&dyn Format> {
        let extension = path.extension()?;
        self.formats()
            .find(|format| format.extensions().iter().any(|e| extension.eq_ignore_ascii_case(e)))
    }

    /// Returns the format whose archives have the extension of `path`, in any letter case.
    pub fn by_archive_extension(&self, path: &Path) -> Option<&dyn Format> {
        let extension = path.extension()?;
        self.formats().find(|format| {
            let known = format.archive().map_or(&[][..], |archive| archive.extensions);
            known.iter().any(|known| extension.eq_ignore_ascii_case(known))
        })
    }

    /// Returns the format whose archive signature is in `start`, the first bytes of a file. Returns `None` if no format
    /// has a matching signature.
    pub fn by_archive_signature(&self, start: &[u8]) -> Option<&dyn Format> {
        self.formats()
            .find(|format| format.archive().is_some_and(|archive| archive.has_signature(start)))
    }

    /// Detects a file's format from its content alone, and loads it. Returns `None` if no format recognises it.
    pub fn detect(&self, file: &[u8]) -> Option<(&dyn Format, Box<dyn Script>)> {
        self.formats().find_map(|format| Some((format, format.detect(file)?)))
    }

    /// Assembles a listing. Returns the format that its first line names, and the bytes of the script file.
    pub fn assemble(&self, text: &[u8]) -> Result<(&dyn Format, Vec<u8>), SyntaxError> {
        let mut listing = listing::parse(text, self.limits)?;
        let format = self.require(&listing.format);
        let format = format.map_err(|cause| SyntaxError::new(listing.header_line, cause))?;
        Ok((format, format.assemble(&mut listing.lines)?))
    }
}
