//! The options with which `run` and `replay` choose an engine.

use std::path::{Path, PathBuf};

use scriptlift::aot::ObjectError;
use scriptlift::{CompileReport, Config, Engine};

use super::Error;
use super::input::{self, Input};
use super::limits::LimitArg;

#[derive(clap::Args)]
pub(super) struct EngineArgs {
    /// When to compile: hot functions in the background, nothing, or everything before it runs
    #[arg(long, value_enum, default_value = "auto", ignore_case = true)]
    engine: EngineArg,
    /// Run this object file's code, and compile nothing. It is native code: use only a file of your own
    #[arg(long, value_name = "OBJECT")]
    aot: Option<PathBuf>,
    /// Name native code for perf, in /tmp/perf-PID.map
    #[arg(long)]
    perf_map: bool,
    /// Show the hottest functions on standard error
    #[arg(long)]
    pub(super) profile: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum EngineArg {
    Auto,
    Interp,
    #[cfg(feature = "compiler")]
    Jit,
}

impl EngineArgs {
    /// Returns the path of the object file, if there is one.
    pub(super) fn object(&self) -> Option<&Path> {
        self.aot.as_deref()
    }

    /// Returns the engine's name, for the report of a difference.
    pub(super) fn name(&self) -> &'static str {
        match self.engine {
            _ if self.aot.is_some() => "aot",
            EngineArg::Auto => "auto",
            EngineArg::Interp => "interp",
            #[cfg(feature = "compiler")]
            EngineArg::Jit => "jit",
        }
    }

    /// Returns the configuration for running a script. Fails if an object file is given that does not hold the script,
    /// or whose profiling differs from `--profile`.
    pub(super) fn config(&self, limits: &LimitArg, input: &Input<'_>) -> Result<Config, Error> {
        let config = limits.config().profile(self.profile).perf_map(self.perf_map);
        let Some(path) = &self.aot else {
            return Ok(config.engine(match self.engine {
                EngineArg::Auto => Engine::Auto,
                EngineArg::Interp => Engine::Interpreter,
                #[cfg(feature = "compiler")]
                EngineArg::Jit => Engine::Jit,
            }));
        };
        let object = input::object(path)?;
        input.require_in(&object, path)?;
        if object.is_profiled() != self.profile {
            let cause =
                "--profile must be given to both aot-compile and this command, or to neither";
            return Err(Error::in_file(path, cause));
        }
        Ok(config.engine(Engine::Interpreter).object(object))
    }

    /// Fails if a run has found the object file damaged. A large one is checked only as it is used.
    pub(super) fn check_object(&self, compiled: &CompileReport) -> Result<(), Error> {
        match &self.aot {
            Some(path) if compiled.refused.iter().any(|refusal| refusal.is_damaged) => {
                Err(Error::in_file(path, ObjectError::Altered))
            }
            _ => Ok(()),
        }
    }
}
