//! The checks of a corpus script that apply to every VM.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};

use libtest_mimic::{Failed, Trial};
use scriptlift::tools::Registry;
use scriptlift_jit::{CompileOptions, Compiler};
use scriptlift_runtime::Assumptions;
use serde_json::Value;

pub const ENGINES: [&str; 4] = ["interp", "jit", "auto", "aot"];

/// Returns a test of one script, named after the script's path in the corpus.
pub fn trial(
    folder: &Path,
    script: &Path,
    what: &str,
    test: impl FnOnce(&Path) -> Result<(), Failed> + Send + 'static,
) -> Trial {
    let name = script.strip_prefix(folder.parent().unwrap()).unwrap().display();
    let owned = script.to_owned();
    Trial::test(format!("{name} {what}"), move || test(&owned))
}

/// Reads a table whose first line names its columns. Each row maps a column's name to its value.
pub fn rows(table: &Path) -> Vec<HashMap<String, String>> {
    let text = std::fs::read_to_string(table).unwrap();
    let mut lines = text.lines().map(|line| line.split('\t').map(String::from));
    let columns = lines.next().unwrap();
    lines.map(|line| columns.clone().zip(line).collect()).collect()
}

pub fn scriptlift() -> Command {
    Command::new(env!("CARGO_BIN_EXE_scriptlift"))
}

/// Returns the command that runs a script in an engine. For `aot`, `SCRIPTLIFT_RUNNER` may name another build, such as
/// one with no compiler.
pub fn run_command(script: &Path, engine: &str) -> Command {
    command_in_engine(&["run".as_ref()], script, engine)
}

/// Returns a command whose arguments are `start`, the script, and the options that select `engine`.
fn command_in_engine(start: &[&OsStr], script: &Path, engine: &str) -> Command {
    let runner = std::env::var_os("SCRIPTLIFT_RUNNER").filter(|_| engine == "aot");
    let mut command = runner.map_or_else(scriptlift, Command::new);
    command.args(start).arg(script);
    match engine {
        "aot" => command
            .arg("--aot")
            .arg(object_of(script.ancestors().find(|path| path.is_dir()).unwrap())),
        _ => command.args(["--engine", engine]),
    };
    command
}

/// Returns the path of the object file for a whole folder. It is compiled once, for `SCRIPTLIFT_TARGET` if that is set.
fn object_of(folder: &Path) -> PathBuf {
    static OBJECTS: Mutex<BTreeMap<PathBuf, Arc<OnceLock<PathBuf>>>> = Mutex::new(BTreeMap::new());
    let object = OBJECTS.lock().unwrap().entry(folder.into()).or_default().clone();
    let compile = || {
        let name = folder.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name + ".o");
        let target = std::env::var("SCRIPTLIFT_TARGET").map(|target| format!("--target={target}"));
        let output = scriptlift()
            .args(["aot-compile", "--keep-going", "-o"])
            .args([&path, folder])
            .args(target)
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        path
    };
    object.get_or_init(compile).clone()
}

/// Creates a temporary file for the command to replace. The file is closed, since Windows may refuse to replace an open
/// one.
pub fn closed_temporary_file() -> std::io::Result<tempfile::TempPath> {
    Ok(tempfile::NamedTempFile::new()?.into_temp_path())
}

/// The output of a run, and its instruction counts.
pub struct Run {
    pub printed: Vec<u8>,
    pub instructions: u64,
    native_instructions: u64,
}

impl Run {
    pub fn of(script: &Path, engine: &str, options: &str) -> Result<Self, Failed> {
        let (stats, mut command) = (closed_temporary_file()?, run_command(script, engine));
        command.args(options.split_whitespace());
        let output = command.arg("--stats").arg(&stats).output()?;
        let messages = String::from_utf8_lossy(&output.stderr);
        assert!(matches!(output.status.code(), Some(0 | 1)), "{messages}");

        let stats: Value = serde_json::from_slice(&std::fs::read(&stats)?)?;
        let [instructions, native_instructions] =
            ["instructions", "native_instructions"].map(|key| stats[key].as_u64().unwrap());
        assert!(engine != "interp" || native_instructions == 0);
        Ok(Self { printed: output.stdout, instructions, native_instructions })
    }

    pub fn printed(&self, expected: &[u8]) -> Result<(), Failed> {
        let agreed = self.printed.iter().zip(expected).take_while(|(a, b)| a == b);
        let line = agreed.filter(|(byte, _)| **byte == b'\n').count() + 1;
        if self.printed == expected {
            Ok(())
        } else {
            Err(format!("the output differs at line {line}").into())
        }
    }

    pub fn assert_native(&self, percent: u64) {
        let Self { instructions, native_instructions, .. } = *self;
        assert!(
            native_instructions * 100 >= instructions * percent,
            "only {native_instructions} of {instructions} instructions were native"
        );
    }
}

/// Checks that a script prints `expected` when its `frames` frames are split over several processes and engines, each
/// of which restores the previous one's save. `is_closing` recognises the lines that a process prints as it stops,
/// which are ignored in all but the last.
pub fn resumes(
    script: &Path,
    options: &str,
    frames: u64,
    expected: &[u8],
    is_closing: fn(&[u8]) -> bool,
) -> Result<(), Failed> {
    let (save, mut printed, mut done) = (closed_temporary_file()?, Vec::new(), 0);
    for (engine, end) in [("jit", 1), ("interp", 4), ("aot", 14), ("auto", frames)] {
        let (end, mut command) = (end.min(frames), run_command(script, engine));
        command.args(options.split_whitespace()).arg(format!("--frames={}", end - done));
        if done > 0 {
            command.arg("--restore").arg(&save);
        }
        if end < frames {
            command.arg("--save").arg(&save);
        }
        let output = command.output()?;
        assert!(
            matches!(output.status.code(), Some(0 | 1)),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        let lines = output.stdout.split_inclusive(|&byte| byte == b'\n');
        printed.extend(lines.filter(|line| end == frames || !is_closing(line)).flatten());
        done = end;
        if done == frames {
            break;
        }
    }
    Run { printed, instructions: 0, native_instructions: 0 }.printed(expected)
}

/// Records a run, and checks that the recording replays in each of `engines`.
pub fn replays(script: &Path, options: &[&OsStr], engines: &[&str]) -> Result<(), Failed> {
    let log = closed_temporary_file()?;
    let recorded = run_command(script, "auto").args(options).arg("--record").arg(&log).output()?;
    assert!(matches!(recorded.status.code(), Some(0 | 1)), "{}", recorded.stderr.escape_ascii());
    let root = options.iter().skip_while(|&&option| option != "--root");
    for engine in engines {
        let mut command = command_in_engine(&["replay".as_ref(), log.as_ref()], script, engine);
        let output = command.args(root.clone()).output()?;
        let printed =
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if !output.status.success() || !printed.contains(" events\n") {
            return Err(format!("{engine}: {printed}").into());
        }
    }
    Ok(())
}

/// Checks that a short run replays in every engine.
pub fn replays_briefly(script: &Path) -> Result<(), Failed> {
    replays(script, &["--frames=60".as_ref()], &ENGINES)
}

/// Checks that `inspect` gives a reason for interpreting some function.
pub fn is_refused(script: &Path) -> Result<(), Failed> {
    let output = scriptlift().args(["inspect", "--json"]).arg(script).output()?;
    let summary: Value = serde_json::from_slice(&output.stdout)?;
    assert!(summary["interpreted"][0]["reason"].is_string(), "{summary}");
    Ok(())
}

/// Checks that listing a file and assembling the listing reproduces the file exactly.
pub fn round_trips(script: &Path) -> Result<(), Failed> {
    let (registry, file) = (Registry::default(), std::fs::read(script)?);
    let (format, _) = registry.detect(&file).ok_or("its format is not detected")?;
    let rebuilt = scriptlift::assemble(format.list(&file, None)?.as_bytes())?;
    if rebuilt == file { Ok(()) } else { Err("the file has changed".into()) }
}

/// Checks that every function of a script compiles, with verification on.
pub fn compiles_whole(script: &Path) -> Result<(), Failed> {
    let (_, script) =
        Registry::default().detect(&std::fs::read(script)?).ok_or("its format is not detected")?;
    let mut compiler = Compiler::new(CompileOptions { verify: true, ..CompileOptions::default() })?;
    for function in 0..script.bytecode().function_count() {
        compiler.compile(script.liftable(), function, Assumptions::all())?;
    }
    Ok(())
}
