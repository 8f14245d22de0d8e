//! `scriptlift fuzz`, which runs a campaign of differential fuzzing and saves its findings.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use scriptlift::fuzz::{Finding, Fuzzer, Report, Tally};
use scriptlift::tools::{Registry, check_replaceable};
use serde_json::json;

use super::destination::unwritable;
use super::loader::{LoadArgs, Loader};
use super::output::{self, percent, shown};
use super::output_checker::{Kind, OutputChecker};
use super::{Error, Status, progress};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("length").required(true).args(["cases", "seconds"]))]
pub(super) struct Args {
    #[command(flatten)]
    load: LoadArgs,
    /// Decides the cases
    #[arg(long, value_name = "N")]
    seed: u64,
    /// Run this many cases, in all shards together
    #[arg(long, value_name = "N")]
    cases: Option<u64>,
    /// Run for this long
    #[arg(long, value_name = "N")]
    seconds: Option<u64>,
    /// Where failing cases are written
    #[arg(long, value_name = "DIR", default_value = "fuzz-failures")]
    out: PathBuf,
    /// Also mutate these scripts, or those in these folders; repeatable
    #[arg(long, value_name = "PATH")]
    corpus: Vec<PathBuf>,
    /// Cases to run at once [default: one for each processor]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Run only part I of N; count parts from 0 or from 1
    #[arg(long, value_name = "I/N", value_parser = parse_shard, default_value = "1/1")]
    shard: (u64, u64),
    /// Take every case through an object file, instead of one in eight
    #[arg(long)]
    aot: bool,
    /// Stop at this many failures
    #[arg(long, value_name = "N", default_value = "1")]
    max_failures: NonZeroUsize,
    /// Print the report as one JSON object
    #[arg(long)]
    json: bool,
}

/// Parses `--shard I/N` into `(I, N)`. `I` may be from 0 to `N`, because shards may be counted from 0 or from 1.
fn parse_shard(text: &str) -> Result<(u64, u64), String> {
    let numbers = text
        .split_once('/')
        .and_then(|(i, n)| Some((i.trim().parse().ok()?, n.trim().parse().ok()?)));
    numbers
        .filter(|&(index, count)| count > 0 && index <= count)
        .ok_or("expected a part and a total, as in 2/8".into())
}

/// Returns a function that makes the command for a child process that runs cases.
pub(super) fn worker() -> Result<impl Fn() -> Command + Send + Sync + 'static, Error> {
    let program = std::env::current_exe().map_err(cannot_run)?;
    Ok(move || {
        let mut command = Command::new(&program);
        command.arg("fuzz-worker");
        command
    })
}

/// Returns the error for a failure to start or to run the fuzzer's cases.
pub(super) fn cannot_run(error: io::Error) -> Error {
    Error::Message(format!("cannot run the cases: {error}"))
}

/// Runs `scriptlift fuzz`: runs a fuzzing campaign in child processes, saves each failing case in the `--out` folder,
/// and prints a report. Returns [`Status::Failed`] if any case has failed.
pub(super) fn run(args: &Args) -> Result<Status, Error> {
    let registry = &Registry::default();
    let loader = Loader::new(registry, &args.load)?;
    let corpus = loader.search(&args.corpus);
    let mut checker = OutputChecker::new(registry);
    corpus.protect(&mut checker);
    check_folder(&args.out).map_err(|error| unwritable(&args.out, error))?;

    let jobs = args
        .jobs
        .or_else(|| std::thread::available_parallelism().ok())
        .map_or(1, NonZeroUsize::get);
    let mut fuzzer = Fuzzer::new(args.seed)
        .cases(args.cases.unwrap_or(u64::MAX))
        .duration(args.seconds.map_or(Duration::MAX, Duration::from_secs))
        .shard(args.shard.0, args.shard.1)
        .jobs(jobs)
        .all_objects(args.aot)
        .max_failures(args.max_failures.get())
        .isolated(worker()?);
    if let Some(format) = loader.format {
        fuzzer = fuzzer.format(format.name());
    }
    if !args.corpus.is_empty() {
        let mut files = Vec::new();
        let status = loader.for_each(corpus, |input, _| {
            files.push(input.file.clone());
            Ok(Status::Success)
        })?;
        if status != Status::Success {
            return Ok(status);
        }
        for file in files {
            fuzzer = fuzzer.corpus_file(file);
        }
    }

    let bar = progress::bar(
        args.cases.map_or(args.seconds.unwrap_or(0), |cases| cases.div_ceil(args.shard.1)),
    );
    let advance = || {
        if args.cases.is_some() { bar.inc(1) } else { bar.set_position(bar.elapsed().as_secs()) }
    };
    let report = fuzzer.run_with_progress(advance);
    bar.finish_and_clear();
    let report = report.map_err(cannot_run)?;

    // A finding that cannot be saved is printed, so that it is not lost.
    let save = |finding| {
        save(args, &mut checker, finding).inspect_err(|_| output::note(finding.listing()))
    };
    let paths = report.findings.iter().map(save).collect::<Result<Vec<_>, _>>()?;
    if args.json {
        writeln!(io::stdout(), "{}", to_json(args.seed, &report, &paths))?;
    } else {
        print(&mut io::stdout(), &report, &paths)?;
    }
    Ok(if report.findings.is_empty() { Status::Success } else { Status::Failed })
}

/// Checks that findings could be written to a folder. The folder is not created until there is a finding.
fn check_folder(folder: &Path) -> io::Result<()> {
    let folder = std::path::absolute(folder)?;
    let existing = folder.ancestors().find(|path| path.symlink_metadata().is_ok());
    match existing.filter(|path| path.is_dir()) {
        Some(existing) => check_replaceable(&existing.join("finding.lst")),
        None => Err(io::Error::other("it is not a folder, and cannot be made one")),
    }
}

/// Returns the shell command that runs a saved finding again.
fn replay_command(path: &Path) -> String {
    let path = shown(path);
    let punctuation = if cfg!(windows) { r"/._-\:" } else { "/._-" };
    let is_plain = path.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c));
    if is_plain {
        format!("scriptlift diff {path}")
    } else if cfg!(windows) {
        format!("scriptlift diff \"{path}\"")
    } else {
        format!("scriptlift diff '{}'", path.replace('\'', r"'\''"))
    }
}

/// Writes a finding as a file test: its listing, and the interpreter's trace beside it. Returns the listing's path.
fn save(args: &Args, checker: &mut OutputChecker<'_>, finding: &Finding) -> Result<PathBuf, Error> {
    std::fs::create_dir_all(&args.out)
        .map_err(|error| Error::in_file(&args.out, format_args!("cannot make it: {error}")))?;
    let path = args.out.join(format!("{}-{}-{}.lst", finding.format, args.seed, finding.number));
    let comments: String =
        finding.description().lines().map(|line| format!("; {line}\n")).collect();
    let text = format!("; Replay: {}\n{comments}{}", replay_command(&path), finding.listing());
    checker.check(&path, Kind::Listing)?.write(text.as_bytes())?;
    if let Some(trace) = finding.expected_trace() {
        checker.check(&path.with_extension("trace"), Kind::Trace)?.write(trace.as_bytes())?;
    }
    Ok(path)
}

/// Writes a campaign's report as text: the statistics for each format, and then each failing case. `paths` has the file
/// in which each of those cases was saved.
fn print(out: &mut impl Write, report: &Report, paths: &[PathBuf]) -> io::Result<()> {
    let list = |names: &[&str]| if names.is_empty() { "none".into() } else { names.join(", ") };
    for tally in &report.tallies {
        let native = percent(tally.native_instructions, tally.instructions);
        writeln!(
            out,
            "{}: cases {}, instructions {} ({native} native)",
            tally.format, tally.cases, tally.instructions
        )?;
        writeln!(
            out,
            "  the median case has {} instructions and runs {}",
            tally.median_size, tally.median_instructions
        )?;
        writeln!(
            out,
            "  the median regular case is {}% native",
            tally.median_regular_native_percent
        )?;
        writeln!(out, "  cases recorded and replayed: {}", tally.replayed_cases)?;
        writeln!(out, "  opcodes never reached: {}", list(&tally.opcodes_never_reached))?;
        writeln!(out, "  exits never reached: {}", list(&tally.exits_never_reached))?;
    }
    for (finding, path) in report.findings.iter().zip(paths) {
        let Finding { format, number, size, .. } = finding;
        writeln!(
            out,
            "\n{format} case {number}, shrunk to {size} instructions: {}",
            finding.description()
        )?;
        if finding.is_from_corpus {
            writeln!(out, "It contains data from your game.")?;
        }
        writeln!(out, "Replay: {}\n", replay_command(path))?;
    }
    writeln!(out, "failures: {}", report.findings.len())
}

/// Converts a campaign's report to the object for `--json`. `paths` has the file in which each failing case was saved.
fn to_json(seed: u64, report: &Report, paths: &[PathBuf]) -> serde_json::Value {
    let sum = |count: fn(&Tally) -> u64| report.tallies.iter().map(count).sum::<u64>();
    let all = sum(|tally| tally.instructions);
    let native = sum(|tally| tally.native_instructions);
    let format = |tally: &Tally| {
        json!({
            "format": tally.format,
            "cases": tally.cases,
            "instructions": tally.instructions,
            "native_instructions": tally.native_instructions,
            "median_size": tally.median_size,
            "median_instructions": tally.median_instructions,
            "replayed_cases": tally.replayed_cases,
            "median_regular_native_percent": tally.median_regular_native_percent,
            "opcodes_never_reached": tally.opcodes_never_reached,
            "exits_never_reached": tally.exits_never_reached,
        })
    };
    let failure = |(finding, path): (&Finding, &PathBuf)| {
        json!({
            "format": finding.format,
            "case": finding.number,
            "kind": finding.kind(),
            "description": finding.description(),
            "found_after_ms": finding.found_after.as_millis() as u64,
            "size": finding.size,
            "contains_game_data": finding.is_from_corpus,
            "file": path.to_string_lossy(),
        })
    };
    json!({
        "seed": seed,
        "cases": sum(|tally| tally.cases),
        "instructions": all,
        "native_instructions": native,
        "native_share": native as f64 / all.max(1) as f64,
        "formats": report.tallies.iter().map(format).collect::<Vec<_>>(),
        "failures": report.findings.iter().zip(paths).map(failure).collect::<Vec<_>>(),
    })
}
