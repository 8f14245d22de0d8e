//! Names generated code for Linux's `perf`.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;

use crate::object::open_private;
use crate::{Escaped, LoadedUnit};

/// Adds a function to this process's map. A profile is not worth failing for, so errors are ignored.
pub fn note_in_perf_map(unit: &LoadedUnit, name: &[u8]) {
    let line = format!("{:x} {:x} {}\n", unit.function as usize, unit.length, Escaped(name));
    // `perf` looks nowhere else. Any user can guess this name, and put a link or a file there first.
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let file = open_private(Path::new(&path), OpenOptions::new().create(true).append(true));
    let _ = file.and_then(|mut file| file.write_all(line.as_bytes()));
}
