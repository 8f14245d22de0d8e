//! Measures what tiering (the `auto` engine) costs, compared with the engine that would have been the best choice.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::time::Duration;

use scriptlift::tools::Registry;
use scriptlift::{Config, pxd};
use walkdir::WalkDir;

use crate::engine::{self, Engine};
use crate::in_corpus;
use crate::scripts::{self, Benchmark};
use crate::suite::{Contenders, Run, Suite, Table, time};

pub const LONG: Table = Table("from a cold start, ms", 1e3);
pub const PROCESSES: Table = Table("whole process, ms", 1e3);
const FRAMES: Table = Table("longest frame, µs", 1e6);

const WAITS: Table = Table("wait for native code, ms", 1e3);

/// The number of files with the worst ratios that are measured again with the most rounds.
const WORST_FILES: usize = 20;

/// Returns contenders that start a benchmark cold, and repeat it as many times as warm native code manages in a second.
fn lasting_a_second(Benchmark { prepare, .. }: Benchmark) -> Contenders {
    let (mut warm, prepare) = (prepare(Engine::Jit), Rc::new(prepare));
    let times = (1.0 / (0..3).map(|_| warm()).min().unwrap().as_secs_f64()).ceil() as u32;
    engine::each(&[Engine::Jit, Engine::Auto], |engine| {
        let prepare = prepare.clone();
        Box::new(move || {
            let mut run = prepare(engine);
            (0..times).map(|_| run()).sum()
        })
    })
}

fn longest_frames() -> Contenders {
    engine::each(&[Engine::Interp, Engine::Auto, Engine::Jit], |engine| {
        Box::new(move || {
            let mut run = scripts::mission_frames(engine);
            (0..10_000).map(|frame| time(|| run(frame))).max().unwrap()
        })
    })
}

/// Returns contenders that time how long a small function takes to become native: alone, and when an enormous function
/// has become hot first.
fn waits_for_code() -> Contenders {
    let statements: String = (0..3000)
        .map(|n| {
            format!("| iload 1 | ifeq s{n} | iload 1 | ldc_int {n} | imul | istore 1 | s{n}: nop")
        })
        .collect();
    let file = engine::assemble(&format!(
        ".format pxd | .function small | return | .function enormous inputs=1 {statements} | return"
    ));
    let contender = |(label, is_behind): (&'static str, bool)| {
        let file = file.clone();
        let run = move || {
            let mut machine =
                pxd::Machine::new(&Config::new().hot_threshold(0).load(&file).unwrap(), ());
            if is_behind {
                machine.call::<()>("enormous", (1,)).unwrap();
            }
            time(|| {
                while machine.stats().native_instructions == 0 {
                    machine.call::<()>("small", ()).unwrap();
                }
            })
        };
        (label, Box::new(run) as Run)
    };
    [("alone", false), ("behind an enormous one", true)].map(contender).into()
}

/// Runs the command line on a file `rounds` times, and returns the shortest times in seconds of the interpreter and of
/// `auto`.
fn processes(file: &Path, rounds: usize) -> [f64; 2] {
    let run = |engine: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_scriptlift"));
        command
            .arg("run")
            .arg(file)
            .args(["--engine", engine])
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        if let Some(root) =
            file.ancestors().find(|folder| folder.ends_with("retail") || folder.ends_with("mods"))
        {
            command
                .args(["--stubs", "--budget=10000", "--frames=100", "--root"])
                .arg(root.with_file_name("retail"));
        }
        time(|| assert!(command.status().unwrap().code().is_some()))
    };
    let mut least = [Duration::MAX; 2];
    for _ in 0..rounds {
        least = [least[0].min(run("interp")), least[1].min(run("auto"))];
    }
    least.map(|time| time.as_secs_f64())
}

/// Records the three files of the corpus on which `auto` is slowest relative to the interpreter.
fn measure_processes(suite: &mut Suite, corpus: &Path) {
    let (registry, entries) = (Registry::default(), WalkDir::new(corpus).into_iter().flatten());
    let files = entries
        .map(|entry| entry.into_path())
        .filter(|path| path.is_file() && registry.by_extension(path).is_some());
    let mut all: Vec<(PathBuf, _)> = files.map(|file| (file, [0.0; 2])).collect();
    for (count, rounds) in [(all.len(), 1), (10 * WORST_FILES, 3), (WORST_FILES, 15)] {
        all.truncate(count);
        for (file, times) in &mut all {
            *times = processes(file, rounds);
        }
        all.sort_by(|(_, a), (_, b)| (b[1] / b[0]).total_cmp(&(a[1] / a[0])));
    }
    for (file, [interp, auto]) in &all[..3.min(all.len())] {
        let name = file.strip_prefix(corpus).unwrap().display().to_string();
        suite.record(PROCESSES, &name, vec![("interp", *interp), ("auto", *auto)]);
    }
}

pub fn measure(suite: &mut Suite) {
    for benchmark in scripts::all().filter(|benchmark| !benchmark.name.ends_with("129")) {
        let name = format!("cold {}", benchmark.name.replace(' ', "_"));
        suite.compare_slowly(LONG, &name, || lasting_a_second(benchmark));
    }
    suite.compare(FRAMES, "frames of the i76 mission", 1, longest_frames);
    suite.compare_slowly(WAITS, "a small function", waits_for_code);
    if let Some(corpus) = in_corpus("")
        && suite.wants("processes")
    {
        measure_processes(suite, &corpus);
    }
}
