//! Compiles programs to an object file.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use scriptlift_jit::{CompileOptions, Guidance, Pack, PackOptions, Packer};
use scriptlift_ssa::Lift;

use super::cache::BuildCache;
use crate::Loadable;
use crate::tools::{Guide, GuidedPart};

/// The processors that code may be run on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cpu {
    /// Any of the target's.
    #[default]
    Baseline,
    /// Those with all the features of this one, which is checked when the object is loaded.
    Native,
}

/// What an object file is for, and how it is made.
#[derive(Clone, Debug)]
pub struct Options(pub(crate) PackOptions);

/// Why an object file cannot be made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BuildError(String);

/// Compiles programs on other threads as they are added. The same programs in the same order give
/// the same bytes. Dropping it abandons the work.
pub struct Builder {
    packer: Packer,
    /// Whether only what a guide has run gets code.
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
    /// The defaults: any processor of this program's target, and a thread for each core.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the target triple: x86-64 or aarch64, with ELF, COFF or Mach-O.
    #[must_use]
    pub fn target(self, triple: impl Into<String>) -> Self {
        Self(PackOptions { target: Some(triple.into()), ..self.0 })
    }

    /// Sets the processor.
    #[must_use]
    pub fn cpu(self, cpu: Cpu) -> Self {
        Self(PackOptions { is_native: cpu == Cpu::Native, ..self.0 })
    }

    /// Sets the exported symbol, which is `scriptlift_pack` at first.
    #[must_use]
    pub fn name(self, name: impl Into<String>) -> Self {
        Self(PackOptions { name: name.into(), ..self.0 })
    }

    /// Sets the number of threads.
    #[must_use]
    pub fn jobs(self, jobs: NonZeroUsize) -> Self {
        Self(PackOptions { jobs, ..self.0 })
    }

    /// Says whether the code is for a [profile](crate::Config::profile).
    #[must_use]
    pub fn profile(mut self, profile: bool) -> Self {
        self.0.compile.profile = profile;
        self
    }

    /// Sets the instructions in the [largest function](crate::Config::largest_function) that is compiled.
    #[must_use]
    pub fn largest_function(mut self, instructions: u32) -> Self {
        self.0.compile.largest_function = Some(instructions);
        self
    }

    /// Sets a folder in which each script's code is kept, so that a later build compiles only the scripts that have
    /// changed. The object file has the same bytes as without it. The folder is made when it is first written, and
    /// keeps the 1 GiB that was used last.
    ///
    /// Code from the folder goes into the object file, so the folder must be as [trusted](super) as that is.
    #[must_use]
    pub fn cache(self, folder: impl Into<PathBuf>) -> Self {
        Self(PackOptions { store: Some(Arc::new(BuildCache::new(folder.into()))), ..self.0 })
    }

    /// Starts on an object file.
    pub fn builder(&self) -> Result<Builder, BuildError> {
        let packer = Packer::new(self.0.clone()).map_err(BuildError)?;
        Ok(Builder { packer, is_guided: false })
    }

    /// A C header that declares the exported symbol.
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

    /// The same, calling `on_function` about as fast as functions are compiled.
    pub fn add_with_progress<P: Loadable>(
        &mut self,
        name: &str,
        program: Arc<P>,
        mut on_function: impl FnMut(),
    ) {
        let (program, mut proceed): (Arc<dyn Lift>, _) = (program, || {
            on_function();
            ControlFlow::Continue(())
        });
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

    /// Compiles what some recordings have run. The programs that are added afterwards get no other code.
    #[doc(hidden)]
    pub fn follow(&mut self, guide: &Guide) {
        self.is_guided = true;
        for guided in &guide.parts {
            let (guidance, mut proceed) = (guide.guidance(guided), || ControlFlow::Continue(()));
            let GuidedPart { vm, program, part, .. } = guided;
            let _ = self.packer.add(vm, "", program, part, Some(&guidance), &mut proceed);
        }
    }

    /// Puts a script file in, for [`Object::scripts`](super::Object::scripts).
    pub fn embed(&mut self, name: impl Into<String>, file: impl Into<Vec<u8>>) {
        self.packer.embed(name.into(), file.into());
    }

    /// Waits for the code, and gives the file.
    pub fn finish(self) -> Result<Pack, BuildError> {
        self.packer.finish().map_err(BuildError)
    }
}

impl std::fmt::Debug for Builder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Builder").finish_non_exhaustive()
    }
}
