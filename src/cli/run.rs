//! `scriptlift run`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use scriptlift::aot::{Cache, ObjectError};
use scriptlift::tools::{Outcome, Output, RunError, RunOptions, RunReport, Word};
use scriptlift::{CompileReport, Config, Engine, ExitCounts, FunctionProfile};
use serde_json::json;

use super::guard::{Guard, Kind};
use super::input::{self, Input};
use super::limits::{self, LimitArg};
use super::loader::{LoadArgs, Loader};
use super::output::{self, note, percent};
use super::{Error, Status, read};

/// The rows of a profile that are shown.
const PROFILE_ROWS: usize = 20;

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
    /// When to compile: hot functions in the background, nothing, or everything before it runs
    #[arg(long, value_enum, default_value = "auto", ignore_case = true)]
    engine: EngineArg,
    /// Run this object file's code, and compile nothing. It is native code: use only a file of your own
    #[arg(long, value_name = "OBJECT", conflicts_with = "cache")]
    aot: Option<PathBuf>,
    /// Keep object files in this folder. They are native code: use only a folder of your own
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Keep the cache within this many bytes; N may end in K, M or G [default: 256M]
    #[arg(long, value_name = "N", requires = "cache", value_parser = limits::parse_size)]
    cache_size: Option<u64>,
    /// Name native code for perf, in /tmp/perf-PID.map
    #[arg(long)]
    perf_map: bool,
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
    /// Show the hottest functions on standard error
    #[arg(long)]
    profile: bool,
    /// Write counts and times to a file, as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum EngineArg {
    Auto,
    Interp,
    #[cfg(feature = "compiler")]
    Jit,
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
    /// Interstate '76 and GSC: the first state of the dice [default: 1]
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

fn parse_clock(text: &str) -> Result<f32, &'static str> {
    let seconds = text.trim().parse().ok().filter(|seconds: &f32| seconds.is_finite());
    seconds.ok_or("expected a number of seconds, as in 12.5")
}

impl HostArgs {
    /// The options for a run of one script.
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

pub(super) fn run_error(input: &Input<'_>, error: RunError) -> Error {
    match error {
        RunError::Unable(cause) => input.error(cause),
        RunError::Save(cause) => input.error(cause),
        RunError::Output(error) => Error::Output(error),
    }
}

pub(super) fn run(mut args: Args) -> Result<Status, Error> {
    let registry = &args.limits.registry();
    // `--call` takes every word after it, the file included if that comes last.
    let trailing =
        || (args.host.call.len() > 1).then(|| args.host.call.pop().map(PathBuf::from))?;
    let path =
        args.file.or_else(trailing).ok_or_else(|| Error::Message("no file is named".into()))?;
    let started = Instant::now();
    let input = Loader::new(registry, &args.load)?.one(&path)?.for_standin();

    let mut guard = Guard::new(registry);
    guard.add_input(&input.path);
    for (_, include) in &input.includes {
        guard.add_input(include);
    }
    if let Some(object) = &args.aot {
        guard.add_input(object);
    }
    // `--restore S --save S` carries a save forward.
    if let Some(save) = &args.restore {
        guard.add_renewable_input(save);
    }
    let save_file = guard.check_optional(args.save.as_deref(), Kind::Save)?;
    let stats_file = guard.check_optional(args.stats.as_deref(), Kind::Stats)?;

    let mut config = args.limits.config().profile(args.profile).perf_map(args.perf_map).engine(
        match args.engine {
            _ if args.aot.is_some() => Engine::Interpreter,
            EngineArg::Auto => Engine::Auto,
            EngineArg::Interp => Engine::Interpreter,
            #[cfg(feature = "compiler")]
            EngineArg::Jit => Engine::Jit,
        },
    );
    if let Some(path) = &args.aot {
        let object = input::object(path)?;
        input.require_in(&object, path)?;
        if object.is_profiled() != args.profile {
            return Err(Error::in_file(
                path,
                "--profile must be given to both aot-compile and run, or to neither",
            ));
        }
        config = config.object(object);
    }
    let cache_size = args.cache_size.unwrap_or(Cache::DEFAULT_MAX_BYTES);
    #[expect(unsafe_code, reason = "admits native code")]
    // SAFETY: the user has asked for this folder's files to be run.
    let cache =
        args.cache.as_ref().map(|folder| unsafe { Cache::with_max_bytes(folder, cache_size) });
    let (config, load_time) =
        (cache.iter().cloned().fold(config, Config::cache), started.elapsed());

    let printed = match (args.trace, args.digest) {
        (true, _) => Output::Trace,
        (_, true) => Output::Digest,
        _ => Output::Plain,
    };
    let options = args.host.options(&input, &args.limits, printed)?;
    let restore = args.restore.as_deref().map(|path| read::save(path, &options)).transpose()?;
    let options = RunOptions { saves: args.save.is_some(), restore, ..options };
    let outcome = input.script.run(&config, &options, input.codec.sink(printed));
    let mut outcome = outcome.map_err(|error| match (error, &args.restore) {
        (RunError::Save(cause), Some(save)) => Error::in_file(save, cause),
        (error, _) => run_error(&input, error),
    })?;
    // The process is about to end, and need not wait for the compiler.
    std::mem::forget(outcome.code.take());
    if let (Some(file), Some(save)) = (save_file, &outcome.report.save) {
        file.write(save)?;
    }

    summarise(&input, &outcome, options.lenient);
    if args.profile {
        print_profile(&input, &outcome.report.profile);
    }
    if let Some(file) = stats_file {
        file.write(format!("{}\n", stats(&outcome, load_time + outcome.load_time)).as_bytes())?;
    }
    // The run has been right without the cache, so its troubles are no failure.
    if let (Some(folder), Some(cache)) = (&args.cache, cache) {
        let folder = output::shown(folder);
        for refusal in cache.take_refusals() {
            note(format_args!("warning: {folder}: {refusal}"));
        }
        if let Err(error) = cache.wait() {
            note(format_args!("warning: {folder}: cannot write the cache: {error}"));
        }
    }
    // A large object file is checked as it is used.
    if let Some(path) = &args.aot
        && outcome.compiled.refused.iter().any(|refusal| refusal.is_damaged)
    {
        return Err(Error::in_file(path, ObjectError::Altered));
    }
    Ok(if outcome.report.faults.count() == 0 { Status::Success } else { Status::Failed })
}

fn summarise(
    input: &Input<'_>,
    Outcome { report, compiled, time, .. }: &Outcome,
    is_lenient: bool,
) {
    let RunReport { summary, faults, passed_over, stats, notes, .. } = report;
    for message in notes {
        note(input.codec.readable(message));
    }
    for message in passed_over.messages() {
        note(format_args!("script error: {}", input.codec.readable(message)));
    }
    for message in faults.messages() {
        note(format_args!("fault: {}", input.codec.readable(message)));
    }
    let CompileReport { compiled, precompiled, refused, .. } = compiled;
    // `inspect` explains what is refused for its bytecode. This is what it cannot know.
    if let Some(refusal) = refused.iter().find(|refusal| refusal.is_bug || refusal.is_unavailable) {
        note(format_args!(
            "warning: {}: {}",
            input.codec.readable(&refusal.function),
            refusal.reason
        ));
    }
    // A VM whose scripts always go on after an error counts those errors in its own summary.
    let passed_over = if input.format.has_lenient_mode() && (is_lenient || passed_over.count() > 0)
    {
        format!(", passed over {}", passed_over.count())
    } else {
        String::new()
    };
    let ahead =
        if *precompiled > 0 { format!(", ahead of time {precompiled}") } else { String::new() };
    note(format_args!(
        "{summary}{}, faults {}{passed_over}, instructions {} ({} native), \
         functions compiled {compiled}{ahead}, left to the interpreter {}, {:.1} ms",
        output::reached(report.reached),
        faults.count(),
        stats.instructions,
        percent(stats.native_instructions, stats.instructions),
        refused.len(),
        milliseconds(*time),
    ));
}

fn print_profile(input: &Input<'_>, profile: &[FunctionProfile]) {
    let total = profile.iter().map(|row| row.stats.instructions).sum();
    note(format_args!(
        "{:>14} {:>6} {:>6} {:>6}  {:<32} exits",
        "instructions", "share", "engine", "native", "function"
    ));
    for FunctionProfile { name, stats, .. } in profile.iter().take(PROFILE_ROWS) {
        let (all, native) = (stats.instructions, stats.native_instructions);
        let engine = match native {
            0 => "interp",
            _ if native == all => "native",
            _ => "mixed",
        };
        let exits: Vec<_> =
            stats.exits.iter().map(|(reason, count)| format!("{reason} {count}")).collect();
        let (share, native, name) =
            (percent(all, total), percent(native, all), input.codec.readable(name));
        note(
            format!(
                "{all:>14} {share:>6} {engine:>6} {native:>6}  {name:<32} {}",
                exits.join(", ")
            )
            .trim_end(),
        );
    }
    if profile.len() > PROFILE_ROWS {
        note(format_args!("and {} more functions", profile.len() - PROFILE_ROWS));
    }
}

fn stats(
    Outcome { report, compiled, time, .. }: &Outcome,
    load_time: Duration,
) -> serde_json::Value {
    json!({
        "instructions": report.stats.instructions,
        "native_instructions": report.stats.native_instructions,
        "load_ms": milliseconds(load_time),
        "compile_ms": milliseconds(compiled.time),
        "run_ms": milliseconds(*time),
        "exits": exits(&report.stats.exits),
        "functions_compiled": compiled.compiled,
        "functions_precompiled": compiled.precompiled,
        "functions_interpreted": compiled.refused.len(),
    })
}

fn exits(counts: &ExitCounts) -> serde_json::Value {
    counts.iter().map(|(reason, count)| (reason.name(), count)).collect()
}

fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}
