//! Names generated code for Linux's `perf`.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;

use crate::object::open_private;
use crate::{Escaped, LoadedUnit};

/// Appends a function's address, size and name to `/tmp/perf-PID.map`, where Linux's `perf` looks up generated code.
/// Errors are ignored, since a profile is not worth failing for.
pub fn note_in_perf_map(unit: &LoadedUnit, name: &[u8]) {
    let line = format!("{:x} {:x} {}\n", unit.function as usize, unit.length, Escaped(name));
    // `perf` looks nowhere else. Any user can guess this name, and put a link or a file there first.
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let file = open_private(Path::new(&path), OpenOptions::new().create(true).append(true));
    let _ = file.and_then(|mut file| file.write_all(line.as_bytes()));
}
