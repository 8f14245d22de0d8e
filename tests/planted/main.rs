//! Shows that the fuzzer finds miscompilations and leaks.
//!
//! A *fault* is a deliberate mistake. The product's source has none. This test copies the source, plants every fault in
//! the copy behind a switch, and builds that. Each fault is then switched on in turn, and the fuzzer must catch it soon
//! and shrink it well:
//!
//!     cargo test --test planted -- --ignored --nocapture
//!
//! Without `--ignored`, it only checks that each fault still applies to the source.

mod faults_in_core;
mod faults_in_front_ends;
mod source;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use libtest_mimic::{Arguments, Failed, Trial};

use crate::source::{Fault, copy_with_faults, project_root};

/// The time in which the fuzzer must catch a fault.
const SECONDS: u64 = 60;
/// The size to which the fuzzer must shrink the program that shows a fault.
const MAX_INSTRUCTIONS: u64 = 30;

/// The command `scriptlift`, with every fault planted in it. It is built when it is first needed.
static PLANTED_COMMAND: LazyLock<PathBuf> = LazyLock::new(|| {
    run_cargo_on_copy(&["build", "--release"]).expect("the planted source builds");
    copy_folder().join("target/release/scriptlift")
});

fn all_faults() -> Vec<&'static Fault> {
    faults_in_core::FAULTS.iter().chain(faults_in_front_ends::FAULTS).collect()
}

/// The folder of the copy of the source. It is inside the project's target folder.
fn copy_folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("planted")
}

/// Plants every fault in a copy of the source, and runs Cargo on that.
fn run_cargo_on_copy(arguments: &[&str]) -> Result<(), Failed> {
    copy_with_faults(&all_faults(), &copy_folder())?;
    let mut cargo = Command::new(env!("CARGO"));
    // The copy has a target folder of its own, so that nothing built from it is ever taken for the real thing.
    cargo.args(arguments).args(["--locked", "--quiet", "--target-dir", "target"]);
    let status = cargo.current_dir(copy_folder()).status()?;
    if status.success() { Ok(()) } else { Err("Cargo has failed".into()) }
}

/// Runs the planted command with one fault switched on, or with none if the name is empty.
fn scriptlift(fault: &str, arguments: &[&str]) -> Output {
    let mut command = Command::new(&*PLANTED_COMMAND);
    command.env("SCRIPTLIFT_PLANTED", fault).args(arguments).output().unwrap()
}

fn applies(fault: &Fault) -> Result<(), Failed> {
    fault.plant(&std::fs::read_to_string(project_root().join(fault.file))?)?;
    Ok(())
}

fn the_planted_source_type_checks() -> Result<(), Failed> {
    run_cargo_on_copy(&["check"])
}

fn is_caught(fault: &str) -> Result<(), Failed> {
    let out = tempfile::tempdir()?;
    let (seconds, out) = (SECONDS.to_string(), out.path().to_str().unwrap());
    let run =
        scriptlift(fault, &["fuzz", "--json", "--seed", "1", "--seconds", &seconds, "--out", out]);
    let report: serde_json::Value = serde_json::from_slice(&run.stdout)?;
    let failure = report["failures"].get(0).ok_or("it was not caught")?;
    let number = |key: &str| failure[key].as_u64().unwrap();
    let (time, size) = (number("found_after_ms"), number("size"));
    print!(
        "{} case {}, {} after {time} ms, {size} instructions ... ",
        failure["format"],
        number("case"),
        failure["kind"]
    );
    assert!(time <= SECONDS * 1000, "it was caught too late");
    assert!(size <= MAX_INSTRUCTIONS, "it was not shrunk enough");
    assert_eq!(run.status.code(), Some(1));

    let replay = ["diff", failure["file"].as_str().unwrap()];
    assert_eq!(scriptlift(fault, &replay).status.code(), Some(1), "the replay must fail too");
    assert_eq!(scriptlift("", &replay).status.code(), Some(0), "it must pass without the fault");
    Ok(())
}

/// Only `hit` subtracts, so only its compilation can matter.
fn diff_names_the_place_and_the_function() -> Result<(), Failed> {
    let listing = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/scripts/duel.lst");
    let run = scriptlift("lift-swaps-operands", &["diff", "--narrow", listing]);
    let text = String::from_utf8(run.stdout)?;
    assert_eq!(run.status.code(), Some(1));
    for expected in [
        ", in HIT at ",
        "interp: ext REPORT",
        "jit: ext REPORT",
        "=>     be REPORT",
        "It is enough to compile HIT.",
    ] {
        assert!(text.contains(expected), "{expected:?} is not in:\n{text}");
    }
    Ok(())
}

/// The fault may be in the engine that records, or in the one that replays.
fn replay_names_the_function() -> Result<(), Failed> {
    let listing = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/scripts/duel.lst");
    let log = tempfile::NamedTempFile::new()?.into_temp_path();
    let log = log.to_str().unwrap();
    for (recorder, replayer) in [("interp", "jit"), ("jit", "interp")] {
        scriptlift("lift-swaps-operands", &["run", listing, "--engine", recorder, "--record", log]);
        let replay = scriptlift(
            "lift-swaps-operands",
            &["replay", log, listing, "--engine", replayer, "--narrow"],
        );
        let text = String::from_utf8(replay.stdout)?;
        assert_eq!(replay.status.code(), Some(1));
        for expected in [", in HIT at ", "=>     be REPORT", "It is enough to compile HIT."] {
            assert!(text.contains(expected), "{expected:?} is not in:\n{text}");
        }
    }
    Ok(())
}

fn main() {
    let mut trials = Vec::new();
    for fault in all_faults() {
        trials.push(Trial::test(format!("{} applies", fault.name), move || applies(fault)));
    }
    let mut slow_trials = vec![
        Trial::test("the_planted_source_type_checks", the_planted_source_type_checks),
        Trial::test("diff_names_the_place_and_the_function", diff_names_the_place_and_the_function),
        Trial::test("replay_names_the_function", replay_names_the_function),
    ];
    for Fault { name, .. } in all_faults() {
        slow_trials.push(Trial::test(format!("{name} is caught"), move || is_caught(name)));
    }
    trials.extend(slow_trials.into_iter().map(|trial| trial.with_ignored_flag(true)));
    // Each run of the fuzzer uses every processor.
    let arguments = Arguments { test_threads: Some(1), ..Arguments::from_args() };
    libtest_mimic::run(&arguments, trials).exit();
}
