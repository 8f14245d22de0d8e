//! Runs the command line on a corpus of real game files and their expected outputs.
//!
//! The games' files cannot be shipped. The corpus is looked for in `../shared/corpus`, or where
//! `SCRIPTLIFT_CORPUS` says. If that variable is set, a missing corpus is a failure.

mod checks;
mod gsc;
mod i76;
mod pathologic;
mod siblings;

use std::path::{Path, PathBuf};

use libtest_mimic::{Arguments, Trial};

/// A function that returns the tests for one folder of the corpus.
type Suite = fn(&Path) -> Vec<Trial>;

const SUITES: [(&str, Suite); 5] = [
    ("daedalus", siblings::trials),
    ("gsc", gsc::trials),
    ("i76", i76::trials),
    ("pathologic", pathologic::trials),
    ("pxd", siblings::trials),
];

fn main() {
    let named = std::env::var_os("SCRIPTLIFT_CORPUS").map(PathBuf::from);
    let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/corpus");
    let (root, mut all) = (named.clone().unwrap_or_else(beside), Vec::new());
    for (name, suite) in SUITES {
        let folder = root.join(name);
        let trials = if folder.is_dir() { suite(&folder) } else { Vec::new() };
        if trials.is_empty() {
            let folder = folder.display();
            assert!(named.is_none(), "SCRIPTLIFT_CORPUS is set, and {folder} has no scripts");
            eprintln!("skipping the {name} corpus tests: there is no corpus in {folder}");
            all.push(
                Trial::test(name, || Err("there is no corpus".into())).with_ignored_flag(true),
            );
        }
        all.extend(trials);
    }
    libtest_mimic::run(&Arguments::from_args(), all).exit();
}
