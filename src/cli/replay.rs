//! `scriptlift replay`, which runs a recording again and reports the first difference.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Instant;

use scriptlift::tools::Outcome;
use scriptlift::{Config, Engine};
use scriptlift_common::recording::{Ending, Log, ReplayOptions, ReplayReport};
use scriptlift_runtime::Difference;

use super::engine::EngineArgs;
use super::input::Input;
use super::limits::LimitArg;
use super::loader::{LoadArgs, Loader};
use super::narrow::{describe_narrowed, listing_at, narrow};
use super::output::{note, shown};
use super::output_checker::{Kind, OutputChecker};
use super::recording::{self, FoundScripts, RecordedProgram};
use super::traced::TracedArgs;
use super::{Error, Status, summary};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A recording, made by a game or by `run --record`
    log: PathBuf,
    /// Scripts, listings, archives, or folders in which the recording's scripts are found
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    load: LoadArgs,
    #[command(flatten)]
    limits: LimitArg,
    #[command(flatten)]
    engine: EngineArgs,
    /// After a difference, search for the one compiled function that causes it
    #[arg(long)]
    narrow: bool,
    #[command(flatten)]
    traced: TracedArgs,
    /// Write counts and times to a file, as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
}

/// Runs `scriptlift replay`: finds a recording's scripts, replays it in the chosen engine, and prints the first
/// difference, if any. Returns [`Status::Failed`] if the replay differs from the recording.
pub(super) fn run(args: &Args) -> Result<Status, Error> {
    let registry = &args.limits.registry();
    let started = Instant::now();
    let log = recording::open(&args.log)?;
    let loader = Loader::new(registry, &args.load)?.without_running();
    let search = loader.search(&args.paths);
    let mut checker = OutputChecker::new(registry);
    search.protect(&mut checker);
    checker.add_input(&args.log);
    if let Some(object) = args.engine.object() {
        checker.add_input(object);
    }
    let stats_file = checker.check_optional(args.stats.as_deref(), Kind::Stats)?;
    let traced = args.traced.check(&mut checker)?;
    if (args.narrow || traced.is_some()) && !args.log.is_file() {
        let cause = "these options read the recording more than once, so it must be a file";
        return Err(Error::in_file(&args.log, cause));
    }

    let found = FoundScripts::find(&loader, search, &[log.header()])?;
    let RecordedProgram { input, paths, files } =
        found.program(&loader, &args.log, log.header())?;
    let config = args.engine.config(&args.limits, &input)?;
    let load_time = started.elapsed();
    let mut outcome = replay(args, &input, &config, log)?;
    // The process is about to end, and need not wait for the compiler.
    std::mem::forget(outcome.code.take());
    args.engine.check_object(&outcome.compiled)?;

    let ReplayReport { ending, events, stats, profile, .. } = &outcome.report;
    let verdict = match ending {
        Ending::Whole => format!("no difference in {events} events"),
        Ending::CutShort => {
            format!("no difference in the {events} events before the recording is cut short")
        }
        Ending::HeapLimit => {
            format!("no difference in the {events} events before the heap limit is met")
        }
        Ending::Damaged(error) => return Err(Error::in_file(&args.log, error)),
        Ending::Differs(difference) => {
            let mut verdict = difference
                .describe("the replay differs from the recording", ["log", args.engine.name()]);
            verdict += &listing_at(&input, &files, difference).unwrap_or_default();
            if args.narrow {
                verdict += &narrow_difference(args, &input, &config)?;
            }
            verdict
        }
    };
    writeln!(io::stdout(), "{}: {}", shown(&args.log), input.codec.readable(verdict))?;
    summary::warn_of_refusals(&input, &outcome.compiled);
    note(summary::counts(stats, &outcome));
    if args.engine.profile {
        summary::print_profile(&input, profile);
    }
    if let Some(file) = stats_file {
        file.write(summary::stats_line(stats, &outcome, load_time).as_bytes())?;
    }
    if let Some(traced) = traced {
        traced.write(&input, &paths, recording::open(&args.log)?)?;
    }
    Ok(if matches!(ending, Ending::Differs(_)) { Status::Failed } else { Status::Success })
}

/// Replays `log` on the script `input` under `config`. An error is reported under the recording's path.
fn replay(
    args: &Args,
    input: &Input<'_>,
    config: &Config,
    log: Log,
) -> Result<Outcome<ReplayReport>, Error> {
    let outcome = input.script.replay(config, log, ReplayOptions::default());
    outcome.map_err(|cause| Error::in_file(&args.log, input.codec.readable(cause)))
}

/// Searches for the function whose compilation makes a replay end differently from the interpreter's, and returns the
/// text that reports it. Comparing with the interpreter finds the cause whether it was the recording or the replay that
/// ran the wrong code.
fn narrow_difference(args: &Args, input: &Input<'_>, config: &Config) -> Result<String, Error> {
    let difference_under = |config: &Config| -> Result<Option<Difference>, Error> {
        match replay(args, input, config, recording::open(&args.log)?)?.report.ending {
            Ending::Differs(difference) => Ok(Some(difference)),
            _ => Ok(None),
        }
    };
    let interpreted = difference_under(&Config::new().engine(Engine::Interpreter))?;
    let native = repeatable(args, config);
    if difference_under(&native)? == interpreted {
        return Ok(match interpreted {
            Some(_) => "\n\nThe interpreter and native code differ from the recording in the same way.",
            None => "\n\nThe difference does not come again, so it depends on when functions are compiled.",
        }
        .into());
    }
    let differs = |functions| Ok(difference_under(&native.clone().only(functions))? != interpreted);
    let found = describe_narrowed(&narrow(input, differs)?);
    Ok(match interpreted {
        Some(_) => format!("\n\nThe interpreter and native code differ from each other.{found}"),
        None => found,
    })
}

/// Returns a configuration with native code under which replays are deterministic: the user's object file, or the JIT
/// without a background thread.
#[cfg(feature = "compiler")]
fn repeatable(args: &Args, config: &Config) -> Config {
    match args.engine.name() {
        "interp" => config.clone().engine(Engine::Jit),
        _ => config.clone().background(false).hot_threshold(Config::DEFAULT_HOT_THRESHOLD),
    }
}

/// Returns `config` unchanged. Without a compiler, replays are deterministic already.
#[cfg(not(feature = "compiler"))]
fn repeatable(_: &Args, config: &Config) -> Config {
    config.clone()
}
