//! Corpus tests for Pathologic: the scripts listed in `expected.tsv`, and the archive.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use libtest_mimic::{Failed, Trial};
use scriptlift::pathologic::Pack;

use crate::checks::{
    ENGINES, Run, compiles_whole, is_refused, replays_briefly, resumes, round_trips, rows, trial,
};

const DIGEST: [&str; 7] = ["end", "frames", "calls", "events", "executed", "lines", "fnv1a64"];

/// Reads a script's expected trace: from the file next to it, or else from the archive that has the traces of the
/// game's scripts.
fn full_trace(script: &Path) -> Result<Vec<u8>, Failed> {
    static ARCHIVED: OnceLock<HashMap<PathBuf, Vec<u8>>> = OnceLock::new();
    let unpack = || {
        let (folder, mut tar) = (script.ancestors().nth(2).unwrap(), Vec::new());
        let mut packed = BufReader::new(File::open(folder.join("all-traces.tar.xz")).unwrap());
        lzma_rs::xz_decompress(&mut packed, &mut tar).unwrap();
        let mut traces = HashMap::new();
        for mut entry in tar::Archive::new(&tar[..]).entries().unwrap().map(Result::unwrap) {
            let path = folder.join(entry.path().unwrap());
            entry.read_to_end(traces.entry(path).or_default()).unwrap();
        }
        traces
    };
    let path = script.with_extension("trace");
    if path.exists() {
        Ok(std::fs::read(path)?)
    } else {
        Ok(ARCHIVED.get_or_init(unpack).get(&path).ok_or("it has no trace")?.clone())
    }
}

/// Checks that a script gives its expected digest and trace in `engine`. With `jit` and `aot`, one of the game's
/// scripts must also run at least 97 percent natively.
fn reproduces(script: &Path, engine: &str, digest: &str, is_game: bool) -> Result<(), Failed> {
    let run = Run::of(script, engine, "--digest")?;
    assert_eq!(String::from_utf8_lossy(&run.printed), digest);
    if matches!(engine, "jit" | "aot") && is_game {
        run.assert_native(97);
    }
    Run::of(script, engine, "--trace")?.printed(&full_trace(script)?)
}

fn holds_its_scripts(archive: &Path) -> Result<(), Failed> {
    let (mut pack, written) = (Pack::open(archive)?, archive.parent().unwrap());
    assert_eq!(pack.names().count(), 6);
    assert_eq!(pack.read("sub\\EVENTS.bin")?, std::fs::read(written.join("events.bin"))?);
    assert_eq!(pack.read("ui_editbox.bin")?, std::fs::read(written.join("../hd/ui_editbox.bin"))?);
    Run::of(&archive.join("Sub/events.bin"), "jit", "--trace")?
        .printed(&std::fs::read(written.join("events.trace"))?)
}

pub fn trials(folder: &Path) -> Vec<Trial> {
    let mut trials =
        vec![trial(folder, &folder.join("written/pack.vfs"), "opens", holds_its_scripts)];
    for row in rows(&folder.join("expected.tsv")) {
        let (script, is_game) = (&folder.join(&row["file"]), !row["file"].starts_with("written"));
        trials.push(trial(folder, script, "round-trips", round_trips));
        trials.push(trial(folder, script, "replays", replays_briefly));
        trials.push(if row["file"].contains("irregular_") {
            trial(folder, script, "is irregular", is_refused)
        } else {
            trial(folder, script, "compiles", compiles_whole)
        });
        trials.push(trial(folder, script, "resumes", |script| {
            let is_closing =
                |line: &[u8]| line.starts_with(b"globals(") || line.starts_with(b"end ");
            resumes(script, "--trace", 200, &full_trace(script)?, is_closing)
        }));
        for engine in ENGINES {
            let digest = DIGEST.map(|column| &*row[column]).join("\t") + "\n";
            let test = move |script: &Path| reproduces(script, engine, &digest, is_game);
            trials.push(trial(folder, script, engine, test));
        }
    }
    trials
}
