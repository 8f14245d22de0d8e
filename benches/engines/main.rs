//! The benchmark suite. The implementations that are compared run alternately, and every result is checked.
//!
//! The tables of `docs/performance.md` are printed after criterion's own report.

mod crossings;
mod engine;
mod games;
mod gsc_stubs;
mod peers;
mod plain;
mod programs;
mod scale;
mod scripts;
mod suite;
mod targets;
mod tiering;

use std::path::{Path, PathBuf};

use crate::suite::Suite;

/// Returns the full path of a file or folder in the corpus of game files, or `None` if it is absent.
fn in_corpus(path: &str) -> Option<PathBuf> {
    let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/corpus");
    let path = std::env::var_os("SCRIPTLIFT_CORPUS").map_or_else(beside, PathBuf::from).join(path);
    if !path.exists() {
        eprintln!("skipping what needs {}", path.display());
    }
    path.exists().then_some(path)
}

fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

fn main() {
    if scale::serve_as_child() {
        return;
    }
    let mut suite = Suite::new();
    for measure in [
        scripts::measure,
        programs::measure,
        games::measure,
        crossings::measure,
        scale::measure,
        tiering::measure,
    ] {
        measure(&mut suite);
    }
    let results = suite.finish();
    print!("{results}");
    targets::print(&results);
}
