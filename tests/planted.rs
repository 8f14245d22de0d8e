//! Shows that the fuzzer finds miscompilations and leaks. Each deliberate fault in the source is
//! switched on in turn, and must be caught soon and shrunk well:
//!
//!     cargo test --release --features planted --test planted -- --nocapture

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Command, Output};

use libtest_mimic::{Arguments, Failed, Trial};
use walkdir::WalkDir;

const SECONDS: u64 = 60;
const MAX_INSTRUCTIONS: u64 = 30;

/// The names in every `planted("...")` of the source.
fn planted_faults() -> BTreeSet<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files =
        ["frontend", "ssa", "lower"].into_iter().flat_map(|folder| WalkDir::new(root.join(folder)));
    let mut names = BTreeSet::new();
    for source in files.filter_map(|entry| std::fs::read_to_string(entry.unwrap().path()).ok()) {
        let uses = source.split("planted(\"").skip(1);
        names.extend(uses.map(|rest| rest.split('"').next().unwrap().to_owned()));
    }
    names
}

fn scriptlift(fault: &str, arguments: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_scriptlift"));
    command.env("SCRIPTLIFT_PLANTED", fault).args(arguments).output().unwrap()
}

fn catch(fault: &str) -> Result<(), Failed> {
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
    let faults = planted_faults();
    assert!(faults.len() >= 20, "only {} faults are planted", faults.len());
    let mut trials: Vec<_> =
        faults.into_iter().map(|fault| Trial::test(fault.clone(), move || catch(&fault))).collect();
    trials.push(Trial::test(
        "diff_names_the_place_and_the_function",
        diff_names_the_place_and_the_function,
    ));
    trials.push(Trial::test("replay_names_the_function", replay_names_the_function));
    // Each campaign uses every processor.
    let arguments = Arguments { test_threads: Some(1), ..Arguments::from_args() };
    libtest_mimic::run(&arguments, trials).exit();
}
