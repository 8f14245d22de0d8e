//! Corpus tests for GSC: the model-written programs with their expected outputs, and the files listed in `counts.tsv`.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::Path;

use libtest_mimic::{Failed, Trial};
use scriptlift::gsc::Program;
use scriptlift::tools::Registry;

use crate::checks::{
    ENGINES, Run, compiles_whole, replays, resumes, round_trips, rows, run_command, scriptlift,
    trial,
};

/// The environment variable that makes the tests compile and run every file, which takes minutes. Without it, only a
/// sample is compiled and run. Every file is lifted in either case.
const WHOLE: &str = "SCRIPTLIFT_WHOLE_CORPUS";
const SAMPLED: usize = 12;

/// Checks a file's numbers of includes, exports, instructions and so on against its row of `counts.tsv`.
fn has_its_counts(script: &Path, row: &HashMap<String, String>) -> Result<(), Failed> {
    let (registry, file) = (Registry::default(), std::fs::read(script)?);
    let (format, loaded) = registry.detect(&file).ok_or("its format is not detected")?;
    let listing = format.list(&file, None)?;
    let lines = |start: &str| listing.lines().filter(|line| line.starts_with(start)).count();
    let refused = (0..loaded.own_functions()).filter_map(|function| loaded.refusal(function, None));
    let counts = [
        ("includes", lines(".include ")),
        ("exports", loaded.own_functions() as usize),
        ("imports", lines(".import ")),
        ("string_fixups", lines(".fixup ")),
        ("animtrees", lines(".animtree ")),
        ("instructions", Program::load(&file)?.instruction_count()),
        ("irregular_functions", refused.count()),
    ];
    for (column, count) in counts {
        assert_eq!(count.to_string(), row[column], "{column}");
    }
    assert_eq!(lines(".big_endian") == 1, row["endian"] == "be");
    Ok(())
}

fn engines_agree(script: &Path, root: &Path) -> Result<(), Failed> {
    let mut command = scriptlift();
    command.args("diff --stubs --budget 10000 --frames 100 --root".split(' ')).args([root, script]);
    let output = command.output()?;
    if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
    }
}

fn is_end(line: &[u8]) -> bool {
    line.starts_with(b"!end ")
}

/// Checks that a script with stubbed builtins resumes from its saves. Only two engines alternate, since no object file
/// is made of the game's folder.
fn resumes_with_stubs(script: &Path, root: &Path) -> Result<(), Failed> {
    let save = crate::checks::closed_temporary_file()?;
    let run = |engine, frames: &str, option: &str| {
        let mut command = run_command(script, engine);
        command.args(["--trace", "--stubs", "--budget=10000", frames, option]).arg(&save);
        command.arg("--root").arg(root).output().map(|output| output.stdout)
    };
    let (whole, first) =
        (run("interp", "--frames=30", "--save")?, run("interp", "--frames=7", "--save")?);
    let lines = first.split_inclusive(|&byte| byte == b'\n').filter(|line| !is_end(line));
    let joined: Vec<_> =
        lines.flatten().copied().chain(run("jit", "--frames=23", "--restore")?).collect();
    if joined == whole && !whole.is_empty() {
        Ok(())
    } else {
        Err("the rest of the trace differs".into())
    }
}

/// Checks that `check` reports nothing false. The game ships these scripts, so none is certain to fault. Every
/// unresolved reference is to a module that the corpus lacks, except for three calls in `prone`.
fn has_no_false_findings(root: &Path) -> Result<(), Failed> {
    let output =
        scriptlift().args(["check", "--json", "--only=fault,unresolved"]).arg(root).output()?;
    let mut in_present_modules = Vec::new();
    for line in String::from_utf8(output.stdout)?.lines() {
        let finding: serde_json::Value = serde_json::from_str(line)?;
        assert_eq!(finding["kind"], "unresolved", "{line}");
        let subject = finding["subject"].as_str().unwrap().trim_start_matches('.');
        let module = root.join(subject.split("::").next().unwrap());
        if ["gsc", "csc"].iter().any(|extension| module.with_extension(extension).exists()) {
            in_present_modules.push(subject.to_owned());
        }
    }
    let expected = ["canshootenemyfrompose/1", "canshootenemyfrompose/3", "getnodetype/0"];
    assert_eq!(in_present_modules, expected.map(|name| format!("animscripts/utility::{name}")));
    Ok(())
}

pub fn trials(folder: &Path) -> Vec<Trial> {
    let mut trials =
        vec![trial(folder, &folder.join("retail"), "is checked", has_no_false_findings)];
    let files =
        std::fs::read_dir(folder.join("written")).unwrap().map(|entry| entry.unwrap().path());
    for expected in
        files.filter(|path| path.extension().is_some_and(|extension| extension == "out"))
    {
        let options =
            if expected.ends_with("guard.out") { "--trace --budget 1000" } else { "--trace" };
        for script in ["gscc", "be.gscc"].map(|extension| expected.with_extension(extension)) {
            trials.push(trial(folder, &script, "round-trips", round_trips));
            trials.push(trial(folder, &script, "replays", |script| {
                replays(script, &["--budget=100000".as_ref()], &ENGINES)
            }));
            let trace = std::fs::read(&expected).unwrap();
            trials.push(trial(folder, &script, "resumes", move |script| {
                resumes(script, options, 10_000, &trace, is_end)
            }));
            for engine in ENGINES {
                let expected = std::fs::read(&expected).unwrap();
                trials.push(trial(folder, &script, engine, move |script| {
                    Run::of(script, engine, options)?.printed(&expected)
                }));
            }
        }
    }
    for (index, row) in rows(&folder.join("counts.tsv")).into_iter().enumerate() {
        let (script, root) = (&folder.join(&row["file"]), folder.join("retail"));
        let (is_retail, is_skipped) =
            (script.starts_with(&root), index % SAMPLED != 0 && std::env::var_os(WHOLE).is_none());
        trials.push(trial(folder, script, "round-trips", round_trips));
        trials.push(trial(folder, script, "has its counts", move |script| {
            has_its_counts(script, &row)
        }));
        if is_retail && !is_skipped {
            trials.push(trial(folder, script, "compiles", compiles_whole));
        }
        if !is_retail || !is_skipped {
            let own_root = root.clone();
            trials.push(trial(folder, script, "replays with stubs", move |script| {
                let options =
                    ["--stubs", "--budget=10000", "--frames=30", "--root"].map(OsStr::new);
                replays(script, &[&options[..], &[own_root.as_ref()]].concat(), &["interp", "auto"])
            }));
            let own_root = root.clone();
            trials.push(trial(folder, script, "resumes with stubs", move |script| {
                resumes_with_stubs(script, &own_root)
            }));
            trials.push(trial(folder, script, "runs alike", move |script| {
                engines_agree(script, &root)
            }));
        }
    }
    trials
}
