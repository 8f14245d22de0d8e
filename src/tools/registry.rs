//! The formats that a program knows, and how a file finds its own.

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

/// A VM's file format.
pub trait Format: Send + Sync {
    /// Its name on the command line and in listings.
    fn name(&self) -> &'static str;
    /// What an object file must have been compiled for.
    fn stamp(&self) -> VmStamp;
    /// Its files' extensions, in lower case.
    fn extensions(&self) -> &'static [&'static str];
    /// The kind of archive that holds its files, if there is one.
    fn archive(&self) -> Option<ArchiveFormat>;
    /// The code page that its scripts' text usually has.
    fn code_page(&self) -> CodePage;
    /// The form in which its stand-in host prints a script's text outside a trace.
    fn printed_text(&self) -> PrintedText;
    /// Whether its stand-in host can be told to pass over faults.
    fn has_lenient_mode(&self) -> bool;
    /// Loads a file that is said to be in this format.
    fn load(&self, file: &[u8]) -> Result<Box<dyn Script>, LoadError>;
    /// Loads a file that has one of the format's extensions.
    fn load_by_extension(&self, file: &[u8]) -> Result<Box<dyn Script>, LoadError>;
    /// Loads a file only if its content alone shows it to be in this format.
    fn detect(&self, file: &[u8]) -> Option<Box<dyn Script>>;
    /// Makes the program that a recording is of, given the file of each of its scripts.
    fn load_for_recording(
        &self,
        header: &Header,
        files: &[&[u8]],
    ) -> Result<Box<dyn Script>, String>;
    /// Whether a file with one of its extensions is a script's source.
    fn is_source(&self, file: &[u8]) -> bool;
    /// A file's listing, or just the code of one function.
    fn list(&self, file: &[u8], function: Option<&[u8]>) -> Result<String, LoadError>;
    /// The file that the lines of a listing after the first describe.
    fn assemble(&self, lines: &mut [Line]) -> Result<Vec<u8>, SyntaxError>;
    /// The VM, as the fuzzer takes it.
    #[cfg(feature = "fuzz")]
    fn target(&self) -> &dyn Target;
}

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

/// Some formats. The default is all that this build has.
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
    /// All the formats that this build has, under some limits.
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

    /// No format.
    pub fn empty() -> Self {
        Self { formats: Vec::new(), limits: LoadLimits::default() }
    }

    /// Adds a VM.
    #[must_use]
    pub fn with<P: Registered>(mut self) -> Self {
        self.formats.push(Box::new(FormatOf::<P>(self.limits, PhantomData)));
        self
    }

    /// The limits on what its formats load.
    pub fn limits(&self) -> LoadLimits {
        self.limits
    }

    /// The formats, in the order in which they were added.
    pub fn formats(&self) -> impl Iterator<Item = &dyn Format> {
        self.formats.iter().map(|format| &**format)
    }

    /// The formats' names, for a message.
    pub fn names(&self) -> String {
        self.formats().map(Format::name).collect::<Vec<_>>().join(", ")
    }

    /// The format of this name, in any letter case.
    pub fn require(&self, name: &str) -> Result<&dyn Format, String> {
        let format = self.formats().find(|format| format.name().eq_ignore_ascii_case(name));
        format.ok_or_else(|| format!("the format {name:?} is not one of {}", self.names()))
    }

    /// The format whose extension a path has, in any letter case.
    pub fn by_extension(&self, path: &Path) -> Option<&dyn Format> {
        let extension = path.extension()?;
        self.formats()
            .find(|format| format.extensions().iter().any(|e| extension.eq_ignore_ascii_case(e)))
    }

    /// The format whose archives have a path's extension, in any letter case.
    pub fn by_archive_extension(&self, path: &Path) -> Option<&dyn Format> {
        let extension = path.extension()?;
        self.formats().find(|format| {
            let known = format.archive().map_or(&[][..], |archive| archive.extensions);
            known.iter().any(|known| extension.eq_ignore_ascii_case(known))
        })
    }

    /// The format whose archives start as a file does.
    pub fn by_archive_signature(&self, start: &[u8]) -> Option<&dyn Format> {
        self.formats()
            .find(|format| format.archive().is_some_and(|archive| archive.has_signature(start)))
    }

    /// Loads a file whose content shows its format.
    pub fn detect(&self, file: &[u8]) -> Option<(&dyn Format, Box<dyn Script>)> {
        self.formats().find_map(|format| Some((format, format.detect(file)?)))
    }

    /// Assembles a listing.
    pub fn assemble(&self, text: &[u8]) -> Result<(&dyn Format, Vec<u8>), SyntaxError> {
        let mut listing = listing::parse(text, self.limits)?;
        let format = self.require(&listing.format);
        let format = format.map_err(|cause| SyntaxError::new(listing.header_line, cause))?;
        Ok((format, format.assemble(&mut listing.lines)?))
    }
}
