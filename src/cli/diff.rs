//! `scriptlift diff`, which runs scripts in the interpreter and as native code, and reports the first difference.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::ops::Range;
use std::panic::resume_unwind;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::{self, ScopedJoinHandle};

use scriptlift::aot::Object;
use scriptlift::tools::{LimitChange, Outcome, Output, RunOptions};
use scriptlift::{Config, Engine, Limits, Stats};
use scriptlift_common::standin::HEAP_LIMIT_MET;
use scriptlift_difftest::{Case, CaseRunner, Compared, Failure, Verdict, compare};
use scriptlift_runtime::Difference;
use serde_json::json;

use super::input::{self, Input};
use super::limits::LimitArg;
use super::loader::{LoadArgs, Loader};
use super::narrow::{describe_narrowed, listing_at, narrow};
use super::output::{note, percent, reached, shown};
use super::run::{HostArgs, run_error};
use super::{Error, Status, fuzz};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Scripts, listings, fuzz cases, archives, or folders to search for scripts
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    load: LoadArgs,
    #[command(flatten)]
    limits: LimitArg,
    #[command(flatten)]
    host: HostArgs,
    /// Also run this object file's code. It is native code: use only a file of your own
    #[arg(long, value_name = "OBJECT")]
    aot: Option<PathBuf>,
    /// After a difference, search for the one compiled function that causes it
    #[arg(long)]
    narrow: bool,
    /// Compile only this function
    #[arg(long, value_name = "NAME", conflicts_with = "narrow")]
    function: Option<String>,
    /// Scripts that are compared at once [default: one for each two processors]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Print each comparison as one JSON object a line
    #[arg(long)]
    json: bool,
}

/// How far two engines have been seen to agree.
enum Agreement {
    /// The engines agree to the end of the run. `reached` is how many of the file's instructions have run, out of how
    /// many.
    Whole { instructions: u64, native_instructions: u64, reached: Option<(u64, u64)> },
    /// The engines agree for this many events, after which one of them has reached the heap limit.
    UntilHeapLimit { events: u64 },
}

type Judgement = Result<Agreement, Failure>;

/// The result of comparing one engine with the interpreter, on one script.
struct Comparison {
    /// Whether the engine is the object file, and not the JIT.
    is_object: bool,
    judgement: Judgement,
    /// The functions that `--narrow` has found.
    narrowed: Vec<String>,
}

/// Runs `scriptlift diff`: compares native code with the interpreter on each script, several scripts at once, and
/// prints the results in the scripts' order. Returns the worst status.
pub(super) fn run(args: &Args) -> Result<Status, Error> {
    let registry = &args.limits.registry();
    let object = args.aot.as_deref().map(input::object).transpose()?;
    let loader = Loader::new(registry, &args.load)?;
    // Each comparison has a thread for each engine.
    let processors = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let jobs = args.jobs.map_or((processors / 2).max(1), NonZeroUsize::get);
    thread::scope(|scope| {
        let object = object.as_ref();
        let mut running = VecDeque::new();
        let mut status = loader.for_each(loader.search(&args.paths), |input, bar| {
            running.push_back(
                scope.spawn(move || compare_engines(args, &input.for_standin(), object)),
            );
            if running.len() < jobs {
                return Ok(Status::Success);
            }
            let oldest = finish(running.pop_front().expect("one has just been added"));
            bar.suspend(|| print(oldest))
        })?;
        for job in running {
            status = status.max(print(finish(job))?);
        }
        Ok(status)
    })
}

/// The status for one script, and its lines of output.
type Printable = Result<(Status, String), Error>;

/// Waits for the thread that compares one script, and returns its result. If that thread has panicked, the panic is
/// resumed.
fn finish(job: ScopedJoinHandle<'_, Printable>) -> Printable {
    job.join().unwrap_or_else(|panic| resume_unwind(panic))
}

/// Prints one script's lines or its error, and returns its status. Only a failure to write the output is returned as an
/// error.
fn print(outcome: Printable) -> Result<Status, Error> {
    match outcome {
        Ok((status, lines)) => Ok(io::stdout().write_all(lines.as_bytes()).map(|()| status)?),
        Err(Error::Message(message)) => {
            note(format_args!("error: {message}"));
            Ok(Status::BadInput)
        }
        Err(error) => Err(error),
    }
}

/// Compares the JIT, and any object file, with the interpreter.
fn compare_engines(args: &Args, input: &Input<'_>, object: Option<&Object>) -> Printable {
    let mut engines = vec![(args.limits.config().engine(Engine::Jit), false)];
    if let (Some(object), Some(path)) = (object, &args.aot) {
        input.require_in(object, path)?;
        let config = Config::new().engine(Engine::Interpreter).profile(object.is_profiled());
        engines.push((config.object(object.clone()), true));
    }
    let mut status = Status::Success;
    let mut lines = String::new();
    for (native, is_object) in engines {
        let comparison = compare_engine(args, input, &native, is_object)?;
        if comparison.judgement.is_err() {
            status = Status::Failed;
        }
        lines += &if args.json { comparison.json(input) } else { comparison.text(input) };
        lines.push('\n');
    }
    Ok((status, lines))
}

/// Compares the engine of `native` with the interpreter, and narrows down any difference if `--narrow` is given.
/// `is_object` says whether that engine is the object file.
fn compare_engine(
    args: &Args,
    input: &Input<'_>,
    native: &Config,
    is_object: bool,
) -> Result<Comparison, Error> {
    let case = Case::parse(&String::from_utf8_lossy(input.listing.as_deref().unwrap_or_default()));
    let case = case.map_err(|cause| Error::in_file(&input.path, cause))?;
    let judge = |functions| match &case {
        Some(case) => run_case(input, case, functions),
        None => run_both(
            input,
            &args.host.options(input, &args.limits, Output::Contract)?,
            native.clone().only(functions),
        ),
    };
    let all = 0..input.script.bytecode().function_count();
    let only = args.function.as_deref().map(|name| input.functions_named(name)).transpose()?;
    let judgement = judge(only.map_or(all, |only| only[0]..only[0] + 1))?;
    let mut narrowed = Vec::new();
    if args.narrow && judgement.is_err() {
        narrowed = narrow(input, |functions| Ok(judge(functions)?.is_err()))?;
    }
    Ok(Comparison { is_object, judgement, narrowed })
}

impl Comparison {
    /// Formats the result for people. A difference is followed by the listing around it, and by what `--narrow` has
    /// found.
    fn text(&self, input: &Input<'_>) -> String {
        let verdict = match &self.judgement {
            Ok(Agreement::UntilHeapLimit { events }) => {
                format!("no difference in the {events} events before the heap limit is met")
            }
            Ok(Agreement::Whole { instructions, native_instructions, reached: code }) => {
                let share = percent(*native_instructions, *instructions);
                format!(
                    "no difference in {instructions} instructions ({share} native){}",
                    reached(*code)
                )
            }
            Err(failure) => {
                let listing = match failure {
                    Failure::Difference(difference) => {
                        listing_at(input, &[&input.file], difference)
                    }
                    _ => None,
                };
                format!(
                    "{failure}{}{}",
                    listing.unwrap_or_default(),
                    describe_narrowed(&self.narrowed)
                )
            }
        };
        let engine = if self.is_object { "with the object file, " } else { "" };
        format!("{}: {engine}{}", shown(&input.path), input.codec.readable(verdict))
    }

    /// Formats the result as one JSON object, for `--json`.
    fn json(&self, input: &Input<'_>) -> String {
        let mut object = json!({
            "file": input.path.to_string_lossy(),
            "format": input.format.name(),
            "engine": if self.is_object { "aot" } else { "jit" },
        });
        match &self.judgement {
            Ok(Agreement::Whole { instructions, native_instructions, .. }) => {
                object["result"] = json!("same");
                object["instructions"] = json!(instructions);
                object["native_instructions"] = json!(native_instructions);
            }
            Ok(Agreement::UntilHeapLimit { events }) => {
                object["result"] = json!("same_until_heap_limit");
                object["events"] = json!(events);
            }
            Err(failure) => {
                object["result"] = json!(failure.kind());
                object["message"] = json!(failure.to_string());
                if let Failure::Difference(difference) = failure {
                    let (function, position) = difference.place().unzip();
                    object["event"] = json!(difference.line);
                    object["function"] = json!(function);
                    object["position"] = json!(position);
                    object["before"] = json!(difference.before);
                    object["interp"] = json!(difference.lines[0]);
                    object["native"] = json!(difference.lines[1]);
                }
                object["narrowed"] = json!(self.narrowed);
            }
        }
        object.to_string()
    }
}

/// Runs a script against its stand-in host (a made-up game), in the interpreter and in another engine.
fn run_both(input: &Input<'_>, options: &RunOptions, native: Config) -> Result<Judgement, Error> {
    let configs = [Config::new().engine(Engine::Interpreter), native];
    let run = |options: [&RunOptions; 2]| {
        compare(Some(HEAP_LIMIT_MET), |side, pipe| {
            input.script.run(&configs[side], options[side], Box::new(pipe))
        })
    };
    let Compared { difference, results: [reference, native] } = run([options; 2])?;
    if let Some(difference) = difference {
        let rerun = |options: [&RunOptions; 2]| Ok(run(options)?.difference);
        return judge_difference(difference, options, rerun);
    }
    let reached = reference.as_ref().ok().and_then(|outcome| outcome.report.reached);
    let Outcome { report, compiled, .. } =
        reference.and(native).map_err(|error| run_error(input, error))?;
    let Stats { instructions, native_instructions, .. } = report.stats;
    let agreement = Agreement::Whole { instructions, native_instructions, reached };
    match Failure::of_compiler(&compiled) {
        Some(failure) => Ok(Err(failure)),
        None => Ok(Ok(agreement)),
    }
}

/// Decides whether two runs differ only in the moment at which they reach the heap limit, on which engines need not
/// agree. `rerun` compares the engines again, with separate options for each.
fn judge_difference(
    difference: Difference,
    options: &RunOptions,
    rerun: impl FnOnce([&RunOptions; 2]) -> io::Result<Option<Difference>>,
) -> Result<Judgement, Error> {
    let meet_limit = |difference: &Difference| {
        difference.lines.each_ref().map(|line| line.as_deref() == Some(HEAP_LIMIT_MET))
    };
    let agreement = Agreement::UntilHeapLimit { events: difference.line - 1 };
    let early = match meet_limit(&difference) {
        [false, false] => return Ok(Err(Failure::Difference(difference))),
        [true, true] => return Ok(Ok(agreement)),
        [true, false] => 0,
        [false, true] => 1,
    };

    // The other engine has an event here, which the early one may have left out before it met the limit.
    // So the early one runs again, with more heap than the other can have used between two collections.
    let limit = options.limits_over(Limits::default()).heap_limit();
    let mut roomy = options.clone();
    let room = limit.saturating_mul(3).saturating_add(16 << 20);
    let set = |limits: &mut Limits, bytes| limits.heap_bytes = bytes as usize;
    roomy.limits.push(LimitChange { set, value: room.try_into().unwrap_or(u32::MAX) });
    let has_room = roomy.limits_over(Limits::default()).heap_limit() == room;
    let mut sides = [options; 2];
    sides[early] = &roomy;
    let Some(again) = rerun(sides)? else { return Ok(Ok(agreement)) };
    let meets = meet_limit(&again);
    let is_explained = meets[1 - early] || meets[early] && !has_room;
    Ok(if is_explained { Ok(agreement) } else { Err(Failure::Difference(again)) })
}

/// Runs a fuzz case in a child process, since it may be one that crashes or hangs.
fn run_case(input: &Input<'_>, case: &Case, functions: Range<u32>) -> Result<Judgement, Error> {
    let mut case = case.clone();
    case.setup.first = functions.start;
    case.setup.end = functions.end;
    let verdict =
        CaseRunner::new(Some(Arc::new(fuzz::worker()?))).run_case(input.format.target(), &case);
    let verdict = verdict
        .map_err(fuzz::cannot_run)?
        .ok_or_else(|| Error::in_file(&input.path, "the case does not load"))?;
    let Verdict { failure, instructions, native_instructions, .. } = verdict;
    Ok(match failure {
        Some(failure) => Err(failure),
        None => Ok(Agreement::Whole { instructions, native_instructions, reached: None }),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(line: u64, lines: [&str; 2]) -> Difference {
        Difference { line, before: Vec::new(), lines: lines.map(|line| Some(line.into())) }
    }

    /// Judges runs of which the second meets the limit at event 5, and that differ as `again` says once
    /// it has more heap.
    fn differ(again: Option<Difference>) -> bool {
        let rerun = |options: [&RunOptions; 2]| {
            assert_eq!(options.map(|options| options.limits.len()), [0, 1]);
            Ok(again)
        };
        let first = at(5, ["print a", HEAP_LIMIT_MET]);
        judge_difference(first, &RunOptions::default(), rerun).unwrap().is_err()
    }

    #[test]
    fn only_the_moment_of_the_heap_limit_is_excused() {
        assert!(!differ(None));
        assert!(!differ(Some(at(9, [HEAP_LIMIT_MET, "print b"]))));
        assert!(differ(Some(at(5, ["print a", "print b"]))));
        assert!(differ(Some(at(5, ["print a", HEAP_LIMIT_MET]))));
    }
}
