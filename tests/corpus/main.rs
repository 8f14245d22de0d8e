//! Runs the command line on a corpus of real game files and their expected outputs.
//!
//! The games' files cannot be shipped. The corpus is looked for in `../shared/corpus`, or where
//! `SCRIPTLIFT_CORPUS` says. If that variable is set, a missing corpus is a failure.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::{Arguments, Failed, Trial};
use scriptlift::tools::Registry;
use scriptlift_jit::{CompileOptions, Compiler};
use scriptlift_runtime::Variant;
use walkdir::WalkDir;

/// Files whose scripts are all such as a compiler writes, and must all be native.
const PLAIN_GAMES: [&str; 2] = ["gothic1/GOTHIC.DAT", "yabk/GOTHIC-sourcer.DAT"];

type Test = dyn FnOnce(&Path) -> Result<(), Failed> + Send;

/// The expected outputs that a script has, each with the options that give it.
fn expectations(script: &Path) -> Vec<(PathBuf, &'static str)> {
    let is_benchmark = script.file_name().unwrap().to_string_lossy().starts_with("bench_");
    let kinds = [
        ("digest", "--digest"),
        ("trace", if is_benchmark { "--digest --frames 1000000" } else { "--trace" }),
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

fn run(script: &Path, engine: &str, options: &str) -> Result<Vec<u8>, Failed> {
    let stats = tempfile::NamedTempFile::new()?;
    let mut command = Command::new(env!("CARGO_BIN_EXE_scriptlift"));
    command.arg("run").arg(script).args(["--engine", engine]).args(options.split_whitespace());
    let output = command.arg("--stats").arg(stats.path()).output()?;
    assert!(
        matches!(output.status.code(), Some(0 | 1)),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );

    let stats: serde_json::Value = serde_json::from_slice(&std::fs::read(stats.path())?)?;
    let count = |key: &str| stats[key].as_u64().unwrap();
    if engine == "interp" {
        assert_eq!(count("native_instructions"), 0);
    } else if engine == "jit" && PLAIN_GAMES.iter().any(|game| script.ends_with(game)) {
        assert!(count("native_instructions") * 100 >= count("instructions") * 99, "{stats}");
    }
    Ok(output.stdout)
}

fn reproduces(script: &Path, engine: &str, expected: &Path, options: &str) -> Result<(), Failed> {
    let (file, mut bytes) = (std::fs::File::open(expected)?, Vec::new());
    match expected.extension().is_some_and(|extension| extension == "gz") {
        true => flate2::read::GzDecoder::new(file).read_to_end(&mut bytes)?,
        false => (&file).read_to_end(&mut bytes)?,
    };
    let actual = run(script, engine, options)?;
    let agreed = actual.iter().zip(&bytes).take_while(|(a, b)| a == b);
    let line = agreed.filter(|(byte, _)| **byte == b'\n').count() + 1;
    if actual == bytes { Ok(()) } else { Err(format!("the output differs at line {line}").into()) }
}

fn round_trips(script: &Path) -> Result<(), Failed> {
    let (registry, file) = (Registry::default(), std::fs::read(script)?);
    let (format, _) = registry.detect(&file).ok_or("its format is not detected")?;
    assert!(
        scriptlift::assemble(format.list(&file, None)?.as_bytes())? == file,
        "the file has changed"
    );
    Ok(())
}

fn compiles_whole(script: &Path) -> Result<(), Failed> {
    let (_, script) =
        Registry::default().detect(&std::fs::read(script)?).ok_or("its format is not detected")?;
    let mut compiler = Compiler::new(CompileOptions { verify: true, ..CompileOptions::default() })?;
    for function in 0..script.bytecode().function_count() {
        compiler.compile(script.liftable(), function, Variant::Optimistic)?;
    }
    Ok(())
}

fn trials(script: &Path, name: &str) -> Vec<Trial> {
    let on_script = |what: String, test: Box<Test>| {
        let script = script.to_owned();
        Trial::test(format!("{name} {what}"), move || test(&script))
    };
    let mut trials = vec![on_script("round-trips".into(), Box::new(round_trips))];
    if PLAIN_GAMES.iter().any(|game| script.ends_with(game)) {
        trials.push(on_script("compiles".into(), Box::new(compiles_whole)));
    }
    for engine in ["interp", "jit", "auto"] {
        for (expected, options) in expectations(script) {
            let test = move |script: &Path| reproduces(script, engine, &expected, options);
            trials.push(on_script(format!("{engine} {options}"), Box::new(test)));
        }
        if expectations(script).is_empty() {
            let test = move |script: &Path| {
                let printed = run(script, engine, "")?;
                assert!(!printed.is_empty() && printed == run(script, "interp", "")?);
                Ok(())
            };
            trials.push(on_script(format!("{engine} runs"), Box::new(test)));
        }
    }
    trials
}

fn main() {
    let named = std::env::var_os("SCRIPTLIFT_CORPUS").map(PathBuf::from);
    let root = named
        .clone()
        .unwrap_or_else(|| Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/corpus"));
    let (registry, mut all) = (Registry::default(), Vec::new());
    for format in registry.formats() {
        let folder = root.join(format.name());
        let paths = WalkDir::new(&folder)
            .sort_by_file_name()
            .into_iter()
            .flatten()
            .map(|entry| entry.into_path());
        let scripts: Vec<_> = paths.filter(|path| registry.by_extension(path).is_some()).collect();
        if scripts.is_empty() {
            assert!(
                named.is_none(),
                "SCRIPTLIFT_CORPUS is set, and {} has no scripts",
                folder.display()
            );
            eprintln!(
                "skipping the {} corpus tests: there is no corpus in {}",
                format.name(),
                folder.display()
            );
            all.push(
                Trial::test(format.name(), || Err("there is no corpus".into()))
                    .with_ignored_flag(true),
            );
        }
        for script in scripts {
            all.extend(trials(&script, &script.strip_prefix(&root).unwrap().display().to_string()));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), all).exit();
}
