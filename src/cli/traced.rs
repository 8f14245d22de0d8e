//! `--flamegraph` and `--coverage`, which are both made by replaying a recording in the interpreter.
//!
//! Their counts are the same in every engine, so that replay is made after the run that the user has asked for.

use std::path::PathBuf;

use scriptlift::{Config, Engine};
use scriptlift_common::recording::{Log, ReplayOptions};

use super::destination::Destination;
use super::input::Input;
use super::output::note;
use super::output_checker::{Kind, OutputChecker};
use super::{Error, coverage, flame_graph};

#[derive(clap::Args)]
pub(super) struct TracedArgs {
    /// Draw the script call stacks, with the host functions under them
    #[arg(long, value_name = "FILE.svg")]
    flamegraph: Option<PathBuf>,
    /// Write which functions and instructions ran, as an LCOV tracefile, and print their share
    #[arg(long, value_name = "FILE")]
    coverage: Option<PathBuf>,
}

/// The outputs that have been asked for and checked.
pub(super) struct TracedOutputs {
    flame_graph: Option<Destination>,
    coverage: Option<Destination>,
}

impl TracedArgs {
    /// Checks that the requested outputs can be written. Returns `None` if neither was requested.
    pub(super) fn check(
        &self,
        checker: &mut OutputChecker<'_>,
    ) -> Result<Option<TracedOutputs>, Error> {
        let flame_graph = checker.check_optional(self.flamegraph.as_deref(), Kind::FlameGraph)?;
        let coverage = checker.check_optional(self.coverage.as_deref(), Kind::Coverage)?;
        let is_wanted = flame_graph.is_some() || coverage.is_some();
        Ok(is_wanted.then_some(TracedOutputs { flame_graph, coverage }))
    }
}

impl TracedOutputs {
    /// Replays a recording of a script, and writes the outputs. `paths` has the file of each of the program's parts.
    pub(super) fn write(
        &self,
        input: &Input<'_>,
        paths: &[PathBuf],
        log: Log,
    ) -> Result<(), Error> {
        let config = Config::new().engine(Engine::Interpreter);
        let outcome = input.script.replay(&config, log, ReplayOptions { traces: true });
        let report = outcome.map_err(|cause| input.error(cause))?.report;
        if let Some(file) = &self.flame_graph {
            file.write(&flame_graph::draw(input, &report.call_tree)?)?;
        }
        if let Some(file) = &self.coverage {
            let (tracefile, summary) = coverage::tracefile(input, paths, &report.hits);
            file.write(tracefile.as_bytes())?;
            note(summary);
        }
        Ok(())
    }
}
