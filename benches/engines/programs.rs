//! Times GSC programs like those in mods, as whole processes, against the same programs under LuaJIT.

use std::path::Path;
use std::process::Command;

use crate::suite::{Contenders, Run, Suite, Table, timed};
use crate::{engine, scratch};

pub const TABLE: Table = Table("GSC program as a whole process, ms", 1e3);

/// Each program's name, and the size at which it lasts about half a second.
const PROGRAMS: [(&str, u32); 4] =
    [("astar", 7000), ("sorting", 8000), ("structs", 30_000), ("tokens", 150_000)];

/// Runs a command to its end, and returns its standard output, or `None` if it fails.
fn output(command: &mut Command) -> Option<Vec<u8>> {
    let output = command.output().ok().filter(|output| output.status.success())?;
    Some(output.stdout)
}

fn contenders(name: &str, size: u32) -> Contenders {
    let benches = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches");
    let listing = std::fs::read_to_string(benches.join(format!("fixtures/gsc/{name}.lst")));
    let file = scratch(&format!("{name}.gsc"));
    std::fs::write(&file, engine::assemble(&listing.unwrap())).unwrap();

    let scriptlift = |engine: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_scriptlift"));
        command.arg("run").arg(&file).args(["--engine", engine, "--budget", "0"]);
        command.args(["--call", "run", &size.to_string()]);
        command
    };
    let luajit = |flag: &str| {
        let mut command = Command::new("luajit");
        command.current_dir(benches.join("peers/programs"));
        command.args([flag, &format!("{name}.lua"), &size.to_string()]);
        command
    };
    let expected = output(&mut scriptlift("interp")).unwrap();
    let mut commands = vec![("auto", scriptlift("auto"))];
    if output(Command::new("luajit").arg("-v")).is_some() {
        commands.extend([("LuaJIT off", luajit("-joff")), ("LuaJIT on", luajit("-jon"))]);
    } else {
        eprintln!("skipping LuaJIT, which does not start");
    }
    let contender = |(label, mut command): (&'static str, Command)| -> (&'static str, Run) {
        let expected = expected.clone();
        (label, timed(move || assert_eq!(output(&mut command).unwrap(), expected)))
    };
    commands.into_iter().map(contender).collect()
}

pub fn measure(suite: &mut Suite) {
    for (name, size) in PROGRAMS {
        suite.compare_slowly(TABLE, &format!("program {name}"), || contenders(name, size));
    }
}
