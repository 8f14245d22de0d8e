//! Flame graphs and coverage, and the options with which a script's errors fail a build.

use serde_json::Value;

use crate::cli::Folder;
use crate::{COUNTDOWN, assemble};

/// A GSC script whose only error is an assert in a developer block.
const ASSERTS: &str = r#".format gsc | .name "asserts" | .function main
    CheckClearParams | DevblockBegin after
    PreScriptCall | GetString "boom" | GetZero | ScriptFunctionCall assert 2 flags=18 | DecTop
    after: End"#;

fn text_of(folder: &Folder, name: &str) -> String {
    String::from_utf8(folder.read(name)).unwrap()
}

#[test]
fn a_flame_graph_is_the_same_from_a_run_and_from_its_replay() {
    let folder = Folder::new();
    folder.run("run DUEL.DAT --call duel --engine jit --record run.log --flamegraph run.svg", 0);
    folder.run("replay run.log DUEL.DAT --engine interp --flamegraph replay.svg", 0);
    let svg = text_of(&folder, "run.svg");
    assert_eq!(svg, text_of(&folder, "replay.svg"));
    // HIT has 18 instructions, runs five times, and calls REPORT each time.
    for title in
        ["<title>DUEL (", "<title>HIT (140 instructions", "<title>REPORT (host) (50 instructions"]
    {
        assert!(svg.contains(title), "{title} is not in:\n{svg}");
    }
}

#[test]
fn a_scripts_names_stay_text_in_a_flame_graph_and_in_coverage() {
    let folder = Folder::new();
    let name = r#""<script>&;a,b 9\x0aDA:1,1\x1b""#;
    folder.write("odd.cde", assemble(&COUNTDOWN.replace("fibonacci", name)));
    folder.run("run odd.cde --flamegraph odd.svg --coverage odd.info", 0);
    let svg = text_of(&folder, "odd.svg");
    assert!(svg.contains(r"<title>&lt;script&gt;&amp;\x3ba,b\x209\x0aDA:1,1\x1b ("), "{svg}");
    let tracefile = text_of(&folder, "odd.info");
    assert!(tracefile.contains(",<script>&;a\\x2cb 9\\x0aDA:1\\x2c1\\x1b\n"), "{tracefile}");
}

#[test]
fn coverage_counts_each_function_and_instruction() {
    let folder = Folder::new();
    let (_, err) = folder.run("run DUEL.DAT --call hit knight troll --coverage hit.info", 0);
    assert!(
        err.contains("coverage: functions 3 of 4 (75.0%), instructions 38 of 55 (69.0%)"),
        "{err}"
    );
    let tracefile = text_of(&folder, "hit.info");
    assert!(tracefile.starts_with("SF:DUEL.DAT\n") && tracefile.ends_with("\nend_of_record\n"));
    for line in ["FN:69,HIT", "FNDA:1,HIT", "FNDA:0,DUEL", "DA:69,1", "LF:55", "LH:38"] {
        assert!(tracefile.lines().any(|own| own == line), "{line} is not in:\n{tracefile}");
    }
}

#[test]
fn an_assert_fails_a_build_only_with_both_options() {
    let folder = Folder::new();
    folder.write("asserts.gsc", assemble(ASSERTS));
    folder.run("run asserts.gsc --deny-errors", 0);
    let (_, err) = folder.run("run asserts.gsc --developer", 0);
    assert!(err.contains("assertion failed in main"), "{err}");
    let (_, err) = folder.run("run asserts.gsc --developer --deny-errors --record run.log", 1);
    assert!(err.contains("error: --deny-errors is set; script errors: 1"), "{err}");
    // The recording says that its developer blocks ran.
    folder.run("replay run.log asserts.gsc", 0);
}

#[test]
fn diff_prints_the_same_json_with_any_number_of_jobs() {
    let folder = Folder::new();
    let (out, _) = folder.run("diff . --json --jobs 1", 0);
    assert_eq!(out, folder.run("diff . --json --jobs 3", 0).0);
    let lines: Vec<Value> = out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines.len(), 2);
    assert!(lines.iter().all(|line| line["file"].is_string() && line["result"] == "same"), "{out}");
}
