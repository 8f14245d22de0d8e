//! File tests: each listing under `tests/files` must give its expected trace in every engine.
//!
//! A line `; test: OPTIONS` runs the listing against its stand-in host. The trace is in the file
//! named after the listing and the options: `edge.lenient.trace` for `edge.lst` and `--lenient`.
//! `; native: N` requires that the JIT, and an object file, run at least N percent of the instructions natively. A
//! recording of the run must replay in every engine. A listing that the fuzzer wrote has a line `; fuzz:` instead.
//! `BLESS=1` rewrites the traces.

use std::io::{Cursor, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use libtest_mimic::{Arguments, Failed, Trial};
use scriptlift::aot::{Object, Options};
use scriptlift::tools::{
    Ending, Log, Outcome, Output, Registry, ReplayOptions, RunOptions, Script,
};
use scriptlift::{Config, Engine};
use scriptlift_difftest::Case;
use walkdir::WalkDir;

const HAS_NATIVE_CODE: bool = cfg!(target_pointer_width = "64");

/// Compiles a script to an object file, as the command line would.
#[expect(unsafe_code, reason = "admits native code")]
fn object(script: &dyn Script) -> Object {
    let mut builder = Options::new().builder().unwrap();
    script.add_to(&mut builder, "script", &mut || {});
    // SAFETY: the compiler has just written this object file.
    unsafe { Object::from_bytes(&builder.finish().unwrap().file) }.unwrap()
}

/// Returns the name and the configuration of each engine that a script is run in, starting with the interpreter.
fn configs(script: &dyn Script) -> Vec<(&'static str, Config)> {
    let interpreter = Config::new().engine(Engine::Interpreter);
    if !HAS_NATIVE_CODE {
        return vec![("interp", interpreter), ("auto, with no native code", Config::new())];
    }
    let jit = Config::new().engine(Engine::Jit);
    vec![
        ("interp", interpreter.clone()),
        ("jit", jit.clone()),
        ("aot", interpreter.object(object(script))),
        ("jit with a profile", jit.profile(true)),
        ("auto, entered in mid-run", Config::new().hot_threshold(3).background(false)),
        ("auto, in the background", Config::new().hot_threshold(0)),
    ]
}

fn parse_options(text: &str) -> RunOptions {
    let (mut options, mut words) = (RunOptions::default(), text.split_whitespace());
    while let Some(word) = words.next() {
        match word {
            "--lenient" => options.lenient = true,
            "--stubs" => options.stubs = true,
            "--budget" => options.budget = Some(words.next().unwrap().parse().unwrap()),
            "--frames" => options.frames = Some(words.next().unwrap().parse().unwrap()),
            "--seed" => options.seed = Some(words.next().unwrap().parse().unwrap()),
            "--clock" => options.clock = words.next().unwrap().parse().unwrap(),
            "--rate" => options.rate = Some(words.next().unwrap().parse().unwrap()),
            _ => panic!("file tests have no option {word}"),
        }
    }
    options
}

/// Runs a script against its stand-in host, and returns the text that it writes and the outcome.
fn run(
    script: &dyn Script,
    config: &Config,
    options: &RunOptions,
    output: Output,
) -> (String, Outcome) {
    let (mut reader, writer) = std::io::pipe().unwrap();
    let options = RunOptions { output, ..options.clone() };
    std::thread::scope(|scope| {
        let running = scope.spawn(|| script.run(config, &options, Box::new(writer)));
        let mut text = String::new();
        reader.read_to_string(&mut text).unwrap();
        (text, running.join().unwrap().unwrap())
    })
}

/// Runs a script while recording it, and returns the trace and the recording.
fn recorded(script: &dyn Script, config: &Config, options: &RunOptions) -> (String, Vec<u8>) {
    let mut file = Arc::new(tempfile::tempfile().unwrap());
    let options = RunOptions { record: Some(file.clone()), ..options.clone() };
    let (trace, mut log) = (run(script, config, &options, Output::Trace).0, Vec::new());
    file.rewind().unwrap();
    file.read_to_end(&mut log).unwrap();
    (trace, log)
}

/// Compares two texts, and fails with the first line that differs. `what` names the comparison in the message.
fn same(what: &str, actual: &str, expected: &str) -> Result<(), Failed> {
    let ended = || std::iter::once("(the end)");
    let pairs = actual.lines().chain(ended()).zip(expected.lines().chain(ended()));
    match (1..).zip(pairs).find(|(_, (actual, expected))| actual != expected) {
        Some((line, (actual, expected))) => {
            Err(format!("{what}, line {line}:\n  expected: {expected}\n    actual: {actual}")
                .into())
        }
        None => Ok(()),
    }
}

/// Reads an expected trace. If `BLESS` is set, it first overwrites the file with the result of `reference`.
fn expected(path: &Path, reference: impl FnOnce() -> String) -> Result<String, Failed> {
    if std::env::var_os("BLESS").is_some() {
        std::fs::write(path, reference())?;
    }
    std::fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()).into())
}

fn test_with_standin(path: &Path, listing: &str, options: &str) -> Result<(), Failed> {
    let registry = Registry::default();
    let (format, file) = registry.assemble(listing.as_bytes())?;
    assert_eq!(
        scriptlift::assemble(format.list(&file, None)?.as_bytes())?,
        file,
        "the listing must round-trip"
    );
    let script = format.load(&file)?;
    let configs = configs(&*script);
    let script = &*script.for_standin();
    let words = options.split_whitespace().map(|word| word.trim_start_matches('-'));
    let extension = words.chain(["trace"]).collect::<Vec<_>>().join(".");
    let (options, interpreter) = (parse_options(options), &configs[0].1);
    let trace = expected(&path.with_extension(extension), || {
        run(script, interpreter, &options, Output::Trace).0
    })?;
    let contract = run(script, interpreter, &options, Output::Contract).0;

    for (engine, config) in &configs[..2] {
        let (actual, log) = recorded(script, config, &options);
        same(&format!("{engine}, recorded"), &actual, &trace)?;
        for (replayer, config) in &configs {
            let replayed = script.replay(
                config,
                Log::open(Cursor::new(log.clone()))?,
                ReplayOptions::default(),
            )?;
            let ending = replayed.report.ending;
            assert!(matches!(ending, Ending::Whole), "from {engine} to {replayer}: {ending:?}");
        }
    }
    for (engine, config) in &configs {
        let (actual, Outcome { report, compiled, .. }) =
            run(script, config, &options, Output::Trace);
        same(engine, &actual, &trace)?;
        same(engine, &run(script, config, &options, Output::Contract).0, &contract)?;
        assert!(!compiled.refused.iter().any(|refusal| refusal.is_bug), "{:?}", compiled.refused);
        if let (Some(percent), "jit" | "aot") = (comments(listing, "; native:").next(), *engine) {
            let share = report.stats.native_instructions * 100 / report.stats.instructions;
            assert!(share >= percent.parse()?, "only {share}% ran natively");
        }
    }
    Ok(())
}

/// Checks a listing that the fuzzer wrote: the interpreter must give its trace, and the fuzzer must find no failure in
/// it.
fn test_fuzz_case(path: &Path, case: &Case) -> Result<(), Failed> {
    let registry = Registry::default();
    let target = registry.assemble(case.listing.as_bytes())?.0.target();
    let reference = target.reference(case).ok_or("it does not load")?;
    same("interp", &reference, &expected(&path.with_extension("trace"), || reference.clone())?)?;
    if !HAS_NATIVE_CODE {
        return Ok(());
    }
    let failure = target.run_case(case).and_then(|verdict| verdict.failure);
    failure.map_or(Ok(()), |failure| Err(failure.into()))
}

/// Returns the rest of each line of a listing that starts with `marker`.
fn comments<'a>(listing: &'a str, marker: &'a str) -> impl Iterator<Item = &'a str> {
    listing.lines().filter_map(move |line| Some(line.strip_prefix(marker)?.trim()))
}

/// Returns the tests of one listing: one for a fuzz case, or else one for each `; test:` line.
fn trials(path: PathBuf, name: &str) -> Vec<Trial> {
    let listing = std::fs::read_to_string(&path).unwrap();
    if let Some(case) = Case::parse(&listing).unwrap() {
        return vec![Trial::test(name, move || test_fuzz_case(&path, &case))];
    }
    let trial = |options: &str| {
        let (path, listing, owned) = (path.clone(), listing.clone(), options.to_owned());
        Trial::test(format!("{name} {options}").trim(), move || {
            test_with_standin(&path, &listing, &owned)
        })
    };
    let trials: Vec<_> = comments(&listing, "; test:").map(trial).collect();
    assert!(!trials.is_empty(), "{name} has no line `; test:`");
    trials
}

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files");
    let paths =
        WalkDir::new(&root).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    let trials = paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "lst"))
        .flat_map(|path| {
            let name = path.strip_prefix(&root).unwrap().display().to_string();
            trials(path, &name)
        });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}
