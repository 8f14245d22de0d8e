//! `scriptlift diff`.

use std::io::{self, Write};
use std::path::PathBuf;

use scriptlift::tools::{Output, Registry};
use scriptlift::{Config, Engine};
use scriptlift_difftest::{Compared, compare};

use super::input::{self, FormatArg};
use super::output::{percent, shown};
use super::run::{HostArgs, run_error};
use super::{Error, Status};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Scripts, listings, or folders to search for scripts
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    format: FormatArg,
    #[command(flatten)]
    host: HostArgs,
}

pub(super) fn run(registry: &Registry, args: &Args) -> Result<Status, Error> {
    let options = args.host.options(Output::Contract);
    input::for_each(registry, args.format.resolve(registry)?, &args.paths, |input, bar| {
        let Compared { difference, results: [reference, native] } = compare(|side, pipe| {
            let engine = [Engine::Interpreter, Engine::Jit][side];
            input.script.run(Config::new().engine(engine), &options, Box::new(pipe))
        })?;
        let (status, verdict) = match difference {
            Some(difference) => (Status::Failed, format!("the engines differ\n{difference:?}")),
            None => {
                let stats = reference
                    .and(native)
                    .map_err(|error| run_error(&input.path, error))?
                    .report
                    .stats;
                let native = percent(stats.native_instructions, stats.instructions);
                (
                    Status::Success,
                    format!(
                        "no difference in {} instructions ({native} native)",
                        stats.instructions
                    ),
                )
            }
        };
        bar.suspend(|| writeln!(io::stdout(), "{}: {verdict}", shown(&input.path)))?;
        Ok(status)
    })
}
