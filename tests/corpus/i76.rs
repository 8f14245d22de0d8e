//! Corpus tests for Interstate '76: the missions listed in `cases.tsv`.

use std::collections::HashMap;
use std::path::Path;

use libtest_mimic::{Failed, Trial};

use crate::checks::{
    ENGINES, Run, compiles_whole, is_refused, replays_briefly, resumes, round_trips, rows,
    run_command, trial,
};

type Case = HashMap<String, String>;

/// Checks that a mission gives its expected trace in `engine`. The name `resumes` instead splits the run over several
/// engines, with saves between them.
fn reproduces(script: &Path, engine: &str, case: &Case) -> Result<(), Failed> {
    let expected = std::fs::read(script.with_extension("trace"))?;
    if case["regular"] == "-" {
        let output = run_command(script, engine).arg("--trace").output()?;
        assert_eq!((output.status.code(), output.stdout), (Some(2), expected));
        return Ok(());
    }
    let [frames, clock, seed, rate] = ["frames", "clock0", "seed", "rate"].map(|key| &case[key]);
    let output = if case["trace"] == "full" { "--trace" } else { "--digest" };
    let options = format!("{output} --clock {clock} --seed {seed} --rate {rate}");
    if engine == "resumes" {
        let is_closing = if output == "--trace" { |_: &[u8]| false } else { |_: &[u8]| true };
        return resumes(script, &options, frames.parse()?, &expected, is_closing);
    }
    let run = Run::of(script, engine, &format!("{options} --frames {frames}"))?;
    assert_eq!(run.instructions.to_string(), case["executed"]);
    if matches!(engine, "jit" | "aot")
        && (case["name"].starts_with("gen_") || case["name"] == "mission_50")
    {
        run.assert_native(97);
    }
    run.printed(&expected)
}

pub fn trials(folder: &Path) -> Vec<Trial> {
    let mut trials = Vec::new();
    for case in rows(&folder.join("cases.tsv")) {
        let script = &folder.join(&case["name"]).with_extension("msn");
        trials.push(trial(folder, script, "round-trips", round_trips));
        if case["regular"] != "-" {
            trials.push(trial(folder, script, "replays", replays_briefly));
        }
        match &*case["regular"] {
            "yes" => trials.push(trial(folder, script, "compiles", compiles_whole)),
            "no" => trials.push(trial(folder, script, "is irregular", is_refused)),
            _ => {}
        }
        for engine in ENGINES.into_iter().chain((case["regular"] != "-").then_some("resumes")) {
            let case = case.clone();
            trials.push(trial(folder, script, engine, move |script| {
                reproduces(script, engine, &case)
            }));
        }
    }
    trials
}
