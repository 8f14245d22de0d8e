//! Black Ops 2: each script until no thread is left to run.

use scriptlift::Engine;
use scriptlift::gsc::{Machine, Value};

use crate::{Table, load};

/// Each listing, and the last line that it prints.
const CASES: [(&str, &str, &str); 4] = [
    ("bench_calls", include_str!("../fixtures/gsc/bench_calls.lst"), "2050177040"),
    ("bench_loops", include_str!("../fixtures/gsc/bench_loops.lst"), "101 49545045 49516335"),
    (
        "bench_vectors",
        include_str!("../fixtures/gsc/bench_vectors.lst"),
        "-3072429 (-3.07243, 2.63219, 0.976591)",
    ),
    ("bench_threads", include_str!("../fixtures/gsc/bench_threads.lst"), "924926828"),
];
const SCALE: &str = include_str!("../fixtures/gsc/scale.lst");

/// Runs a function on a new machine, and gives that to `check`.
fn prepare<C: Fn(&Machine<Vec<u8>>)>(
    listing: &str,
    engine: Engine,
    name: &str,
    size: Option<i32>,
    check: C,
) -> impl FnMut() + use<C> {
    let (module, arguments) =
        (load::<scriptlift::gsc::Program>(listing, engine), Vec::from_iter(size.map(Value::Int)));
    let function = module.program().function(name).unwrap();
    move || {
        let mut machine = Machine::new(&module, Vec::new());
        machine.on_print(|last, line| line.clone_into(last));
        let level = machine.level();
        machine.start(function, level, &arguments[..]).unwrap();
        while !machine.is_idle() {
            machine.tick().unwrap();
        }
        check(&machine);
    }
}

pub fn measure(table: &mut Table) {
    for (name, listing, expected) in CASES {
        let check = move |machine: &Machine<Vec<u8>>| {
            assert_eq!(machine.data().trim_ascii(), expected.as_bytes())
        };
        table.add(&format!("gsc {name}"), |engine| prepare(listing, engine, "main", None, check));
    }
    for (name, size) in ["threads", "elements", "passed"]
        .into_iter()
        .flat_map(|name| [(name, 1000), (name, 100_000)])
    {
        let check = move |machine: &Machine<Vec<u8>>| {
            assert_eq!(machine.field(machine.level(), "n").unwrap(), Value::Int(size))
        };
        table.add(&format!("gsc scale, {name} {size}"), |engine| {
            prepare(SCALE, engine, name, Some(size), check)
        });
    }
}
