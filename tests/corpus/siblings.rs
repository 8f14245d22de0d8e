//! Corpus tests for the folders in which a script's expected outputs are files next to it.

use std::io::Read;
use std::path::{Path, PathBuf};

use libtest_mimic::{Failed, Trial};
use scriptlift::tools::Registry;
use walkdir::WalkDir;

use crate::checks::{ENGINES, Run, compiles_whole, replays_briefly, resumes, round_trips, trial};

/// Returns whether a file has only code of the kind that a compiler writes, all of which must run natively.
fn is_plain_game(script: &Path) -> bool {
    ["gothic1/GOTHIC.DAT", "yabk/GOTHIC-sourcer.DAT"].iter().any(|game| script.ends_with(game))
}

fn is_benchmark(script: &Path) -> bool {
    script.file_name().unwrap().to_string_lossy().starts_with("bench_")
}

/// Returns the paths of a script's expected outputs, each with the options that produce it.
fn expectations(script: &Path) -> Vec<(PathBuf, &'static str)> {
    let kinds = [
        ("digest", "--digest"),
        ("trace", if is_benchmark(script) { "--digest --frames 1000000" } else { "--trace" }),
        ("trace.gz", "--trace"),
        ("lenient.digest", "--lenient --digest"),
        ("lenient.trace", "--lenient --trace"),
        ("stdout", "--frames 1000000"),
    ];
    kinds
        .map(|(extension, options)| (script.with_extension(extension), options))
        .into_iter()
        .filter(|(path, _)| path.exists())
        .collect()
}

/// Checks that a script's output in `engine` equals the file `expected`, which may be gzipped.
fn reproduces(script: &Path, engine: &str, expected: &Path, options: &str) -> Result<(), Failed> {
    let (file, mut bytes) = (std::fs::File::open(expected)?, Vec::new());
    if expected.extension().is_some_and(|extension| extension == "gz") {
        flate2::read::GzDecoder::new(file).read_to_end(&mut bytes)?
    } else {
        (&file).read_to_end(&mut bytes)?
    };
    let run = Run::of(script, engine, options)?;
    if matches!(engine, "jit" | "aot") && is_plain_game(script) {
        run.assert_native(99);
    }
    run.printed(&bytes)
}

fn runs_as_interpreted(script: &Path, engine: &str) -> Result<(), Failed> {
    let expected = Run::of(script, "interp", "")?.printed;
    assert!(!expected.is_empty());
    Run::of(script, engine, "")?.printed(&expected)
}

fn resumes_from_saves(script: &Path) -> Result<(), Failed> {
    let (options, frames) =
        if is_benchmark(script) { ("--digest", 1_000_000) } else { ("--trace", 1000) };
    let expected = std::fs::read(script.with_extension("trace"))?;
    resumes(script, options, frames, &expected, |line| line.starts_with(b"end "))
}

pub fn trials(folder: &Path) -> Vec<Trial> {
    let (registry, mut trials) = (Registry::default(), Vec::new());
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    for entry in entries.filter(|entry| registry.by_extension(entry.path()).is_some()) {
        let script = entry.path();
        trials.push(trial(folder, script, "round-trips", round_trips));
        trials.push(trial(folder, script, "replays", replays_briefly));
        if is_plain_game(script) {
            trials.push(trial(folder, script, "compiles", compiles_whole));
        }
        if script.extension().is_some_and(|extension| extension == "cde")
            && script.with_extension("trace").exists()
        {
            trials.push(trial(folder, script, "resumes", resumes_from_saves));
        }
        for engine in ENGINES {
            for (expected, options) in expectations(script) {
                let test = move |script: &Path| reproduces(script, engine, &expected, options);
                trials.push(trial(folder, script, &format!("{engine} {options}"), test));
            }
            if expectations(script).is_empty() {
                let test = move |script: &Path| runs_as_interpreted(script, engine);
                trials.push(trial(folder, script, &format!("{engine} runs"), test));
            }
        }
    }
    trials
}
