//! `scriptlift run`, which runs one script against its VM's stand-in host.

use std::fs::File;
use std::io::{self, Seek};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use scriptlift::aot::Cache;
use scriptlift::tools::{Outcome, Output, RunError, RunOptions, RunReport, Word};
use scriptlift_common::recording::Log;

use super::destination::Target;
use super::engine::EngineArgs;
use super::input::Input;
use super::limits::{self, LimitArg};
use super::loader::{LoadArgs, Loader};
use super::output::{self, note};
use super::output_checker::{Kind, OutputChecker};
use super::recording::{FoundScripts, RecordedProgram};
use super::traced::{TracedArgs, TracedOutputs};
use super::{Error, Status, read, summary};

#[derive(clap::Args)]
#[command(override_usage = "scriptlift run [OPTIONS] <FILE>")]
pub(super) struct Args {
    /// A compiled script, a listing, or an archive with one script
    #[arg(required_unless_present = "call")]
    file: Option<PathBuf>,
    #[command(flatten)]
    load: LoadArgs,
    #[command(flatten)]
    limits: LimitArg,
    #[command(flatten)]
    engine: EngineArgs,
    /// Keep object files in this folder. They are native code: use only a folder of your own
    #[arg(long, value_name = "DIR", conflicts_with = "aot")]
    cache: Option<PathBuf>,
    /// Keep the cache within this many bytes; N may end in K, M or G [default: 256M]
    #[arg(long, value_name = "N", requires = "cache", value_parser = limits::parse_size)]
    cache_size: Option<u64>,
    /// Print every event, instead of what the script prints
    #[arg(long)]
    trace: bool,
    /// Print the short form of the trace
    #[arg(long, conflicts_with = "trace")]
    digest: bool,
    #[command(flatten)]
    host: HostArgs,
    /// Write the state to a file when the run stops
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Carry on from a save, with the options that it was made with; --frames counts from there
    #[arg(long, value_name = "FILE")]
    restore: Option<PathBuf>,
    /// Record the run, for `scriptlift replay`
    #[arg(long, value_name = "LOG")]
    record: Option<PathBuf>,
    /// Fail if a script makes any error, even one that it goes on after
    #[arg(long)]
    deny_errors: bool,
    #[command(flatten)]
    traced: TracedArgs,
    /// Write counts and times to a file, as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
}

/// The options of the stand-in hosts.
#[derive(clap::Args)]
pub(super) struct HostArgs {
    /// Daedalus: initialise the instances, call this function and print its result.
    /// GSC: start here instead of at main
    #[arg(long, num_args = 1.., value_names = ["NAME", "ARG"], allow_negative_numbers = true)]
    call: Vec<String>,
    /// Stop after this many frames [default: Pathologic 200, GSC 10000, else 1000]
    #[arg(long, value_name = "N")]
    frames: Option<u64>,
    /// Instructions for each turn or entry, or the jumps of GSC's loop guard; 0 lifts the limit
    /// [default: PxdScript 129, Interstate '76 1000, Pathologic 1000000, GSC 100000000,
    /// Daedalus 1000000000]
    #[arg(long, value_name = "N")]
    budget: Option<u64>,
    /// Daedalus: continue past faults, and let scripts write constants
    #[arg(long)]
    lenient: bool,
    /// Interstate '76 and GSC: the seed of the stand-in host's random generator [default: 1]
    #[arg(long, value_name = "N")]
    seed: Option<u32>,
    /// Interstate '76: the mission time of the first frame, in seconds
    #[arg(long, value_name = "X", default_value = "0", value_parser = parse_clock)]
    clock: f32,
    /// Interstate '76: how many in 256 of the game's predicates hold [default: 40]
    #[arg(long, value_name = "N")]
    rate: Option<u32>,
    /// GSC: make up answers for the game's builtins and entities, and start every function
    #[arg(long)]
    stubs: bool,
}

/// Parses the argument of `--clock`, which must be a finite number of seconds.
fn parse_clock(text: &str) -> Result<f32, &'static str> {
    let seconds = text.trim().parse().ok().filter(|seconds: &f32| seconds.is_finite());
    seconds.ok_or("expected a number of seconds, as in 12.5")
}

impl HostArgs {
    /// Returns the options for a run of one script.
    pub(super) fn options(
        &self,
        input: &Input<'_>,
        limits: &LimitArg,
        output: Output,
    ) -> Result<RunOptions, Error> {
        let mut words = Vec::new();
        for typed in &self.call {
            let encoded = input.codec.encode(typed).map_err(|cause| input.error(cause))?;
            words.push(Word { typed: typed.clone(), encoded });
        }
        let call = words.split_first().map(|(name, arguments)| (name.clone(), arguments.to_vec()));
        let Self { frames, budget, lenient, seed, clock, rate, stubs, .. } = *self;
        Ok(RunOptions {
            output,
            call,
            frames,
            budget,
            limits: limits.of_machine(),
            lenient,
            seed,
            clock,
            rate,
            stubs,
            ..RunOptions::default()
        })
    }
}

/// Converts an error from running the script `input` to the command's error. All but a failure to print are reported
/// under the script's path.
pub(super) fn run_error(input: &Input<'_>, error: RunError) -> Error {
    match error {
        RunError::Unable(cause) => input.error(cause),
        RunError::Save(cause) => input.error(cause),
        RunError::Record(cause) => input.error(cause),
        RunError::Output(error) => Error::Output(error),
    }
}

/// Runs `scriptlift run`: runs one script against a made-up game, writes the requested outputs, and prints a summary.
/// Returns [`Status::Failed`] after a fault, or under `--deny-errors` after any script error.
pub(super) fn run(mut args: Args) -> Result<Status, Error> {
    let registry = &args.limits.registry();
    // `--call` takes every word after it, the file included if that comes last.
    let trailing = || {
        if args.host.call.len() > 1 { args.host.call.pop().map(PathBuf::from) } else { None }
    };
    let path =
        args.file.or_else(trailing).ok_or_else(|| Error::Message("no file is named".into()))?;
    let started = Instant::now();
    let loader = Loader::new(registry, &args.load)?;
    let input = loader.one(&path)?.for_standin();

    let mut checker = OutputChecker::new(registry);
    checker.add_input(&input.path);
    for (_, include) in &input.includes {
        checker.add_input(include);
    }
    if let Some(object) = args.engine.object() {
        checker.add_input(object);
    }
    // `--restore S --save S` carries a save forward.
    if let Some(save) = &args.restore {
        checker.add_replaceable_input(save);
    }
    let save_file = checker.check_optional(args.save.as_deref(), Kind::Save)?;
    let stats_file = checker.check_optional(args.stats.as_deref(), Kind::Stats)?;
    let record_file = checker.check_optional(args.record.as_deref(), Kind::Recording)?;
    let traced = args.traced.check(&mut checker)?;

    if let (Some(log), Some(_)) = (&record_file, &traced)
        && !matches!(log.target, Target::File(_))
    {
        let cause = "--flamegraph and --coverage read the recording again, so it must be a file";
        return Err(Error::in_file(&log.named, cause));
    }

    let mut config = args.engine.config(&args.limits, &input)?;
    let cache_size = args.cache_size.unwrap_or(Cache::DEFAULT_MAX_BYTES);
    #[expect(unsafe_code, reason = "admits native code")]
    // SAFETY: the user has asked for this folder's files to be run.
    let cache =
        args.cache.as_ref().map(|folder| unsafe { Cache::with_max_bytes(folder, cache_size) });
    if let Some(cache) = &cache {
        config = config.cache(cache.clone());
    }
    let load_time = started.elapsed();

    let printed = if args.trace {
        Output::Trace
    } else if args.digest {
        Output::Digest
    } else {
        Output::Plain
    };
    let options = args.host.options(&input, &args.limits, printed)?;
    let restore = args.restore.as_deref().map(|path| read::save(path, &options)).transpose()?;
    let record = match (&record_file, &traced) {
        (Some(file), _) => Some(Arc::new(file.open_stream()?)),
        (None, Some(_)) => Some(Arc::new(tempfile::tempfile().map_err(no_temporary_file)?)),
        (None, None) => None,
    };
    let options = RunOptions { saves: args.save.is_some(), restore, record, ..options };
    let outcome = input.script.run(&config, &options, input.codec.sink(printed));
    let mut outcome = outcome.map_err(|error| match (error, &args.restore, &args.record) {
        (RunError::Save(cause), Some(save), _) => Error::in_file(save, cause),
        (RunError::Record(cause), _, Some(log)) => Error::in_file(log, cause),
        (error, ..) => run_error(&input, error),
    })?;
    // The process is about to end, and need not wait for the compiler.
    std::mem::forget(outcome.code.take());
    if let (Some(file), Some(save)) = (save_file, &outcome.report.save) {
        file.write(save)?;
    }

    summarise(&input, &outcome, options.lenient);
    if args.engine.profile {
        summary::print_profile(&input, &outcome.report.profile);
    }
    if let Some(file) = stats_file {
        file.write(summary::stats_line(&outcome.report.stats, &outcome, load_time).as_bytes())?;
    }
    // The run was correct without the cache, so problems with the cache are only warnings.
    if let (Some(folder), Some(cache)) = (&args.cache, cache) {
        let folder = output::shown(folder);
        for refusal in cache.take_refusals() {
            note(format_args!("warning: {folder}: {refusal}"));
        }
        if let Err(error) = cache.wait() {
            note(format_args!("warning: {folder}: cannot write the cache: {error}"));
        }
    }
    args.engine.check_object(&outcome.compiled)?;
    if let (Some(traced), Some(written)) = (traced, options.record) {
        let recording = match &args.record {
            Some(path) => File::open(path).map_err(|error| read::unreadable(path, &error))?,
            None => written.try_clone().map_err(no_temporary_file)?,
        };
        write_traced(&traced, &loader, input, recording)?;
    }

    let RunReport { faults, passed_over, .. } = &outcome.report;
    let is_denied = args.deny_errors && passed_over.count() > 0;
    if is_denied {
        note(format_args!("error: --deny-errors is set; script errors: {}", passed_over.count()));
    }
    Ok(if faults.count() > 0 || is_denied { Status::Failed } else { Status::Success })
}

/// Writes the flame graph and the coverage of a run, from its recording.
fn write_traced(
    traced: &TracedOutputs,
    loader: &Loader<'_>,
    input: Input<'_>,
    mut recording: File,
) -> Result<(), Error> {
    recording.rewind().map_err(no_temporary_file)?;
    let path = input.path.clone();
    let log = Log::open(recording).map_err(|error| input.error(error))?;
    let found = FoundScripts::of_input(loader, input, log.header());
    let RecordedProgram { input, paths, .. } = found.program(loader, &path, log.header())?;
    traced.write(&input, &paths, log)
}

/// Returns the error for a failure to create or reread the temporary recording that `--flamegraph` and `--coverage` are
/// made from.
fn no_temporary_file(error: io::Error) -> Error {
    Error::Message(format!("cannot use a temporary file for the run's recording: {error}"))
}

/// Prints a run's notes, its faults and its summary line on standard error. `is_lenient` says that `--lenient` was
/// given. In a format that has that mode, the summary then counts the faults that scripts have continued past even if
/// there were none.
fn summarise(input: &Input<'_>, outcome: &Outcome, is_lenient: bool) {
    let RunReport { summary, faults, passed_over, stats, notes, reached, .. } = &outcome.report;
    for message in notes {
        note(input.codec.readable(message));
    }
    for message in passed_over.messages() {
        note(format_args!("script error: {}", input.codec.readable(message)));
    }
    for message in faults.messages() {
        note(format_args!("fault: {}", input.codec.readable(message)));
    }
    summary::warn_of_refusals(input, &outcome.compiled);
    // A VM whose scripts always go on after an error counts those errors in its own summary.
    let passed_over = if input.format.has_lenient_mode() && (is_lenient || passed_over.count() > 0)
    {
        format!(", passed over {}", passed_over.count())
    } else {
        String::new()
    };
    note(format_args!(
        "{summary}{}, faults {}{passed_over}, {}",
        output::reached(*reached),
        faults.count(),
        summary::counts(stats, outcome),
    ));
}
