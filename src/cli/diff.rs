//! `scriptlift diff`.

use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use scriptlift::tools::{LimitChange, Outcome, Output, RunOptions};
use scriptlift::{Config, Engine, Limits, Stats};
use scriptlift_common::listing::around;
use scriptlift_common::standin::HEAP_LIMIT_MET;
use scriptlift_difftest::{Case, Compared, Difference, Examiner, Failure, Verdict, compare};

use super::input::{self, Input};
use super::limits::LimitArg;
use super::loader::{LoadArgs, Loader};
use super::output::{percent, reached, shown};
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
}

/// How far two engines have been seen to agree.
enum Agreement {
    /// To the end. `reached` is how many of the file's instructions have run, out of how many.
    Whole { instructions: u64, native_instructions: u64, reached: Option<(u64, u64)> },
    /// For this many events, after which an engine has met the limit on the heap.
    UntilHeapLimit { events: u64 },
}

type Judgement = Result<Agreement, Failure>;

pub(super) fn run(args: &Args) -> Result<Status, Error> {
    let registry = &args.limits.registry();
    let object = args
        .aot
        .as_deref()
        .map(|path| input::object(path).map(|object| (path, object)))
        .transpose()?;
    let loader = Loader::new(registry, &args.load)?;
    loader.for_each(loader.search(&args.paths), |input, bar| {
        let input = &input.for_standin();
        let mut engines = vec![(args.limits.config().engine(Engine::Jit), "")];
        if let Some((path, object)) = &object {
            input.require_in(object, path)?;
            engines.push((
                Config::new()
                    .engine(Engine::Interpreter)
                    .profile(object.is_profiled())
                    .object(object.clone()),
                "with the object file, ",
            ));
        }
        let mut worst = Status::Success;
        for (native, label) in engines {
            let (status, verdict) = examine(args, input, &native)?;
            let verdict = input.codec.readable(verdict);
            bar.suspend(|| writeln!(io::stdout(), "{}: {label}{verdict}", shown(&input.path)))?;
            worst = worst.max(status);
        }
        Ok(worst)
    })
}

/// Compares one engine with the interpreter, and says in words how that went.
fn examine(args: &Args, input: &Input<'_>, native: &Config) -> Result<(Status, String), Error> {
    let case = Case::parse(&String::from_utf8_lossy(input.listing.as_deref().unwrap_or_default()));
    let case = case.map_err(|cause| Error::in_file(&input.path, cause))?;
    let judge = |functions| match &case {
        Some(case) => replay(input, case, functions),
        None => run_both(
            input,
            &args.host.options(input, &args.limits, Output::Contract)?,
            native.clone().only(functions),
        ),
    };
    let all = 0..input.script.bytecode().function_count();
    let only = args.function.as_deref().map(|name| input.functions_named(name)).transpose()?;
    let failure = match judge(only.map_or(all.clone(), |only| only[0]..only[0] + 1))? {
        Ok(Agreement::UntilHeapLimit { events }) => {
            let verdict =
                format!("no difference in the {events} events before the heap limit is met");
            return Ok((Status::Success, verdict));
        }
        Ok(Agreement::Whole { instructions, native_instructions, reached: code }) => {
            let share = percent(native_instructions, instructions);
            return Ok((
                Status::Success,
                format!(
                    "no difference in {instructions} instructions ({share} native){}",
                    reached(code)
                ),
            ));
        }
        Err(failure) => failure,
    };
    let mut verdict = failure.to_string();
    if let Failure::Difference(difference) = &failure {
        verdict += &listing_at(input, difference).unwrap_or_default();
    }
    if args.narrow {
        verdict += &narrow(input, all, |functions| Ok(judge(functions)?.is_err()))?;
    }
    Ok((Status::Failed, verdict))
}

/// Runs a script against its stand-in host, in the interpreter and in another engine.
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
    Ok(Failure::of_compiler(&compiled).map_or(Ok(agreement), Err))
}

/// Decides whether two runs differ only in the moment at which they meet the limit on the heap, which
/// the contract leaves open. `rerun` compares the engines again, with options for each.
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
fn replay(input: &Input<'_>, case: &Case, functions: Range<u32>) -> Result<Judgement, Error> {
    let mut case = case.clone();
    (case.setup.first, case.setup.end) = (functions.start, functions.end);
    let verdict =
        Examiner::new(Some(Arc::new(fuzz::worker()?))).examine(input.format.target(), &case);
    let verdict = verdict
        .map_err(fuzz::unable)?
        .ok_or_else(|| Error::in_file(&input.path, "the case does not load"))?;
    let Verdict { failure, instructions, native_instructions, .. } = verdict;
    Ok(failure
        .map_or(Ok(Agreement::Whole { instructions, native_instructions, reached: None }), Err))
}

fn listing_at(input: &Input<'_>, difference: &Difference) -> Option<String> {
    let (name, position) = difference.place()?;
    let function = input.script.bytecode().function_name(input.functions_named(name).ok()?[0]);
    Some(format!("\n\n{}", around(&input.format.list(&input.file, Some(function)).ok()?, position)))
}

/// Bisects for the shortest run of functions whose compilation `fails`, as that of `all` does.
fn narrow(
    input: &Input<'_>,
    all: Range<u32>,
    fails: impl Fn(Range<u32>) -> Result<bool, Error>,
) -> Result<String, Error> {
    let bisect = |mut good: u32, mut bad: u32, range: &dyn Fn(u32) -> Range<u32>| {
        while good.abs_diff(bad) > 1 {
            let middle = good.midpoint(bad);
            *(if fails(range(middle))? { &mut bad } else { &mut good }) = middle;
        }
        Ok::<_, Error>(bad)
    };
    let end = bisect(0, all.end, &|end| 0..end)?;
    let start = bisect(end, 0, &|start| start..end)?;
    let name = |function| input.function_name(function);
    Ok(match end - start {
        0 => String::new(),
        1 => format!("\n\nIt is enough to compile {}.", name(start)),
        _ => format!("\n\nIt takes {} and {} compiled together.", name(start), name(end - 1)),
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
