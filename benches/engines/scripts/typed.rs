//! The programs that Daedalus, Pathologic and PxdScript have in common.

use std::hint::black_box;

use scriptlift::daedalus;

use super::{Benchmark, pathologic, pxd};
use crate::engine::Engine;
use crate::plain::rust;
use crate::plain::typed::{PROGRAMS, Program};
use crate::suite::{Run, timed};

fn prepare(vm: &str, Program { name, size, result, .. }: Program, engine: Engine) -> Run {
    let path = format!("{}/benches/fixtures/{vm}/bench_{name}.lst", env!("CARGO_MANIFEST_DIR"));
    let listing = std::fs::read_to_string(path).unwrap();
    match vm {
        "pathologic" => pathologic::prepare(&listing, result.into(), engine),
        "pxd" => pxd::prepare(&listing, vec![result], None, engine),
        _ => {
            let mut machine = daedalus::Machine::new(&engine.load(&listing), ());
            timed(move || assert_eq!(machine.call::<i32>("bench", (size,)).unwrap(), result))
        }
    }
}

pub fn all() -> Vec<Benchmark> {
    let mut benchmarks = Vec::new();
    for program @ Program { name, size, result, plain } in PROGRAMS {
        for vm in ["daedalus", "pathologic", "pxd"] {
            benchmarks.push(Benchmark::new(
                format!("{name} in {vm}"),
                move |engine| prepare(vm, program, engine),
                move || vec![rust(move || plain(black_box(size)), result)],
            ));
        }
    }
    benchmarks
}
