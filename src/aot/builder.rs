//! Compiles programs to an object file.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use scriptlift_jit::{CompileOptions, Guidance, Pack, PackOptions, Packer};
use scriptlift_ssa::Lift;

use super::cache::BuildCache;
use super::guide::{Guide, GuidedPart};
use crate::Loadable;

/// The set of processors on which an object file's code may run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cpu {
    /// Any processor of the target architecture.
    #[default]
    Baseline,
    /// Only processors that have all the features of the one that compiles. This is checked when the object is loaded.
    Native,
}

/// The settings for an object file: its target, its exported symbol, and how it is compiled.
#[derive(Clone, Debug)]
pub struct Options(pub(crate) PackOptions);

/// The reason why an object file cannot be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BuildError(String);

/// A builder of one object file, which [`Options::builder`] creates.
///
/// It compiles programs on other threads as they are added. The same programs in the same order give the same bytes.
/// Dropping the builder abandons the work.
pub struct Builder {
    packer: Packer,
    /// Whether a guide has been followed, so that only the functions that ran in its recordings get code.
    is_guided: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self(PackOptions {
            compiler_stamp: super::COMPILER_STAMP,
            target: None,
            is_native: false,
            name: "scriptlift_pack".into(),
            jobs: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            shares_all: false,
            upgrades: true,
            store: None,
            compile: CompileOptions { verify: false, ..CompileOptions::default() },
        })
    }
}

impl Options {
    /// Returns the default options: any processor of this program's own target, and one compiling thread for each core.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the target triple: x86-64 or aarch64, with ELF, COFF or Mach-O.
    #[must_use]
    pub fn target(self, triple: impl Into<String>) -> Self {
        Self(PackOptions { target: Some(triple.into()), ..self.0 })
    }

    /// Sets which processors the code may run on. The default is [`Cpu::Baseline`].
    #[must_use]
    pub fn cpu(self, cpu: Cpu) -> Self {
        Self(PackOptions { is_native: cpu == Cpu::Native, ..self.0 })
    }

    /// Sets the name of the exported symbol, which is `scriptlift_pack` by default.
    #[must_use]
    pub fn name(self, name: impl Into<String>) -> Self {
        Self(PackOptions { name: name.into(), ..self.0 })
    }

    /// Sets the number of threads that compile.
    #[must_use]
    pub fn jobs(self, jobs: NonZeroUsize) -> Self {
        Self(PackOptions { jobs, ..self.0 })
    }

    /// Sets whether the code counts instructions for a [profile](crate::Config::profile). The setting must match that
    /// of the `Config` which uses the object file.
    #[must_use]
    pub fn profile(mut self, profile: bool) -> Self {
        self.0.compile.profile = profile;
        self
    }

    /// Sets the size, in bytecode instructions, of the [largest function](crate::Config::largest_function) that is
    /// compiled.
    #[must_use]
    pub fn largest_function(mut self, instructions: u32) -> Self {
        self.0.compile.largest_function = Some(instructions);
        self
    }

    /// Sets a folder in which each script's code is kept, so that a later build compiles only the scripts that have
    /// changed. The object file has the same bytes with or without this cache. The folder is created when it is first
    /// written, and keeps the most recently used 1 GiB.
    ///
    /// Code from the folder goes into the object file, so the folder must be as [trusted](super) as the object file.
    #[must_use]
    pub fn cache(self, folder: impl Into<PathBuf>) -> Self {
        Self(PackOptions { store: Some(Arc::new(BuildCache::new(folder.into()))), ..self.0 })
    }

    /// Creates a builder for an empty object file with these options.
    pub fn builder(&self) -> Result<Builder, BuildError> {
        let packer = Packer::new(self.0.clone()).map_err(BuildError)?;
        Ok(Builder { packer, is_guided: false })
    }

    /// Returns the text of a C header that declares the exported symbol.
    pub fn header(&self) -> String {
        let name = &self.0.name;
        format!(
            "/* Written by scriptlift. Link the object file, and hand this symbol's address to the runtime. */
#ifndef SCRIPTLIFT_OBJECT_{name}
#define SCRIPTLIFT_OBJECT_{name}

#ifdef __cplusplus
extern \"C\" {{
#endif

struct scriptlift_descriptor;
extern const struct scriptlift_descriptor {name};

#ifdef __cplusplus
}}
#endif

#endif
"
        )
    }
}

impl Builder {
    /// Adds a program, with all its modules. `name` goes into its functions' symbols.
    pub fn add<P: Loadable>(&mut self, name: &str, program: Arc<P>) {
        self.add_with_progress(name, program, || {});
    }

    /// Adds a program as [`add`](Self::add) does, and calls `on_function` about once for each function that is
    /// compiled.
    pub fn add_with_progress<P: Loadable>(
        &mut self,
        name: &str,
        program: Arc<P>,
        mut on_function: impl FnMut(),
    ) {
        let program: Arc<dyn Lift> = program;
        let mut proceed = || {
            on_function();
            ControlFlow::Continue(())
        };
        for part in program.parts() {
            // The functions of the other parts have their module in their names.
            let name = if part.functions.start == 0 { name } else { "" };
            // A part that the guide has run has been added already.
            let omit_all = self.is_guided.then(|| vec![Guidance::Omit; part.functions.len()]);
            let _ = self.packer.add(
                &P::stamp(),
                name,
                &program,
                &part,
                omit_all.as_deref(),
                &mut proceed,
            );
        }
    }

    /// Compiles the functions that ran in the guide's recordings. Programs that are added afterwards get no other code.
    #[doc(hidden)]
    pub fn follow(&mut self, guide: &Guide) {
        self.is_guided = true;
        for guided in &guide.parts {
            let guidance = guide.guidance(guided);
            let mut proceed = || ControlFlow::Continue(());
            let GuidedPart { vm, program, part, .. } = guided;
            let _ = self.packer.add(vm, "", program, part, Some(&guidance), &mut proceed);
        }
    }

    /// Stores a script file in the object file, from which [`Object::scripts`](super::Object::scripts) returns it.
    pub fn embed(&mut self, name: impl Into<String>, file: impl Into<Vec<u8>>) {
        self.packer.embed(name.into(), file.into());
    }

    /// Waits until everything has been compiled, and returns the object file with its statistics.
    pub fn finish(self) -> Result<Pack, BuildError> {
        self.packer.finish().map_err(BuildError)
    }
}

impl std::fmt::Debug for Builder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Builder").finish_non_exhaustive()
    }
}
