//! Names generated code for Linux's `perf`.

use std::fs::OpenOptions;
use std::io::Write;

use crate::{Escaped, LoadedUnit};

/// Adds a function to this process's map. A profile is not worth failing for, so errors are ignored.
pub fn note_in_perf_map(unit: &LoadedUnit, name: &[u8]) {
    let line = format!("{:x} {:x} {}\n", unit.function as usize, unit.length, Escaped(name));
    // `perf` looks nowhere else.
    let file = OpenOptions::new()
        .create(true)
        .append(true)
        .open(format!("/tmp/perf-{}.map", std::process::id()));
    let _ = file.and_then(|mut file| file.write_all(line.as_bytes()));
}
