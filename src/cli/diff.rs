//! `scriptlift diff`.

use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use scriptlift::tools::{Outcome, Output, RunOptions};
use scriptlift::{Config, Engine, Text};
use scriptlift_common::listing::around;
use scriptlift_difftest::{Case, Compared, Difference, Examiner, Failure, compare};

use super::input::{self, FormatArg, Input, RootArg};
use super::limits::LimitArg;
use super::output::{percent, reached, shown};
use super::run::{HostArgs, run_error};
use super::{Error, Status, fuzz};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Scripts, listings, fuzz cases, or folders to search for scripts
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    format: FormatArg,
    #[command(flatten)]
    roots: RootArg,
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

/// The instructions run, those run natively and the code reached, or else what went wrong.
type Judgement = Result<(u64, u64, Option<(u64, u64)>), Failure>;

pub(super) fn run(args: &Args) -> Result<Status, Error> {
    let registry = &args.limits.registry();
    let object = args
        .aot
        .as_deref()
        .map(|path| input::object(path).map(|object| (path, object)))
        .transpose()?;
    input::for_each(
        registry,
        args.format.resolve(registry)?,
        &args.roots,
        &args.paths,
        |input, bar| {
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
                bar.suspend(|| writeln!(io::stdout(), "{}: {label}{verdict}", shown(&input.path)))?;
                worst = worst.max(status);
            }
            Ok(worst)
        },
    )
}

/// Compares one engine with the interpreter, and says in words how that went.
fn examine(args: &Args, input: &Input<'_>, native: &Config) -> Result<(Status, String), Error> {
    let case = Case::parse(&String::from_utf8_lossy(input.listing.as_deref().unwrap_or_default()));
    let case = case.map_err(|cause| Error::in_file(&input.path, cause))?;
    let judge = |functions| match &case {
        Some(case) => replay(input, case, functions),
        None => run_both(
            input,
            &args.host.options(&args.limits, Output::Contract),
            native.clone().only(functions),
        ),
    };
    let all = 0..input.script.bytecode().function_count();
    let only = args.function.as_deref().map(|name| input.functions_named(name)).transpose()?;
    let failure = match judge(only.map_or(all.clone(), |only| only[0]..only[0] + 1))? {
        Ok((instructions, native, code)) => {
            let share = percent(native, instructions);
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
    let Compared { difference, results: [reference, native] } =
        compare(|side, pipe| input.script.run(&configs[side], options, Box::new(pipe)))?;
    if let Some(difference) = difference {
        return Ok(Err(Failure::Difference(difference)));
    }
    let code = reference.as_ref().ok().and_then(|outcome| outcome.report.reached);
    let Outcome { report, compiled, .. } =
        reference.and(native).map_err(|error| run_error(&input.path, error))?;
    Ok(Failure::of_compiler(&compiled)
        .map_or(Ok((report.stats.instructions, report.stats.native_instructions, code)), Err))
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
    Ok(verdict.failure.map_or(Ok((verdict.instructions, verdict.native_instructions, None)), Err))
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
    let name = |function| Text::from(input.script.bytecode().function_name(function));
    Ok(match end - start {
        0 => String::new(),
        1 => format!("\n\nIt is enough to compile {}.", name(start)),
        _ => format!("\n\nIt takes {} and {} compiled together.", name(start), name(end - 1)),
    })
}
