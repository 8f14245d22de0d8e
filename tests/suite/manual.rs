//! The manual and `--help`: their commands run, their links lead somewhere, and no option is left out.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::cli::Folder;
use crate::{COUNTDOWN, PATROL, assemble};

const BENCH: &str = include_str!("../../benches/fixtures/daedalus/bench.lst");
const SHARE: &str = include_str!("../../examples/scripts/share.lst");
const GOTHIC: &str = ".format daedalus | .func B_GIVEXP const count=1 | .int B_GIVEXP.POINTS
    B_GIVEXP: pushv B_GIVEXP.POINTS | movi | rsr";

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let read = |path: PathBuf| (path.clone(), std::fs::read_to_string(path).unwrap());
    pages.chain([root.join("README.md")]).map(read).collect()
}

/// Returns the help text of each command, and of the whole program.
fn helps() -> Vec<String> {
    let help = |command: &str| Folder::new().run(format!("{command} --help").trim(), 0).0;
    let whole = help("");
    let commands = whole.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names =
        commands.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help");
    names.map(help).chain([whole.clone()]).collect()
}

/// Runs the commands in a text in order, in a folder that has the files that they name. Returns the number of commands.
fn run_commands(text: &str) -> usize {
    let folder = Folder::new();
    for (name, contents) in [
        ("GOTHIC.DAT", assemble(GOTHIC)),
        ("Scripts/_compiled/GOTHIC.DAT", assemble(GOTHIC)),
        ("gothic.lst", GOTHIC.replace('|', "\n").into()),
        ("compiled/t6/hello.gsc", assemble(PATROL)),
        ("level.cde", assemble(COUNTDOWN)),
        ("benches/fixtures/daedalus/bench.lst", BENCH.into()),
        ("examples/scripts/share.lst", SHARE.into()),
        ("examples/scripts/countdown.lst", COUNTDOWN.into()),
        ("fuzz-failures/pxd-1-1305.lst", format!("; fuzz: rounds=3\n{COUNTDOWN}").into()),
    ] {
        std::fs::create_dir_all(folder.0.path().join(name).parent().unwrap()).unwrap();
        folder.write(name, contents);
    }
    folder.run("run level.cde --record level.log", 0);
    let commands = text.lines().map(str::trim).filter_map(|line| {
        line.strip_prefix("scriptlift ").or(line.strip_prefix("cargo run --release -- "))
    });
    let run = |arguments: &str| {
        let brief = arguments.replace("--seconds 60", "--cases 5").replace("200000", "5");
        let script = format!("\"$0\" {}", brief.replace("path/to/", ""));
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_scriptlift")]).current_dir(&folder.0);
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{arguments}: {}", output.stderr.escape_ascii());
    };
    commands.map(run).count()
}

#[test]
fn the_commands_in_the_manual_run() {
    let shell_blocks = |page: &str| -> String {
        page.split("```").filter_map(|block| block.strip_prefix("sh\n")).collect()
    };
    let count: usize = pages().iter().map(|(_, page)| run_commands(&shell_blocks(page))).sum();
    assert!(count >= 10, "only {count} commands have been found");
}

#[test]
fn the_architecture_page_shows_the_current_ssa_of_its_example() {
    let folder = Folder::new();
    folder.write("share.lst", SHARE);
    let (ssa, _) = folder.run("inspect share.lst --emit ssa", 0);
    let page = include_str!("../../docs/architecture.md");
    assert!(page.contains(&format!("```ssa\n{}\n```", ssa.trim())), "it is now:\n{ssa}");
}

#[test]
fn every_help_has_examples_that_run() {
    for help in helps() {
        let (_, examples) = help.split_once("Examples:").expect(&help);
        assert!(run_commands(examples) > 0, "{help}");
    }
}

#[test]
fn the_manual_names_every_option() {
    let manual: String = pages().into_iter().map(|(_, page)| page).collect();
    let helps = helps().concat();
    let words = helps.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    let missing = words.filter(|word| word.starts_with("--") && !manual.contains(word));
    assert_eq!(missing.collect::<Vec<_>>(), [""; 0]);
}

/// Returns the anchor that GitHub gives a heading: its words in lower case, without punctuation, joined by hyphens.
fn anchor_of(heading: &str) -> String {
    let mut words = heading.to_lowercase();
    words.retain(|c| c.is_alphanumeric() || matches!(c, ' ' | '-' | '_'));
    words.trim().replace(' ', "-")
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for (path, page) in pages() {
        let links = page.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            assert!(target.exists(), "{}: {link}", path.display());
            let is_heading = |line: &str| line.starts_with('#') && anchor_of(line) == anchor;
            let has_heading = || std::fs::read_to_string(&target).unwrap().lines().any(is_heading);
            assert!(anchor.is_empty() || has_heading(), "{}: {link}", path.display());
        }
    }
}
