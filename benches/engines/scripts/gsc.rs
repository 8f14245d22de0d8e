//! The Black Ops 2 benchmarks, each of which runs a script until no thread is left to run.

use scriptlift::gsc::{Machine, Program};

use super::Benchmark;
use crate::engine::Engine;
use crate::peers::luajit;
use crate::plain::{self, rust};
use crate::suite::{Contenders, Run, time};

const CALLS: &str = "317811 2050177040";
const LOOPS: &str = "-712185314 2262 101 49545045 49516335";

/// Returns a run that times `main`, and checks that its output ends with `expected`.
fn prepare(listing: &str, expected: &'static str, engine: Engine) -> Run {
    let module = engine.load::<Program>(listing);
    let main = module.program().function("main").unwrap();
    Box::new(move || {
        let mut machine = Machine::new(&module, Vec::new());
        machine.on_print(|printed: &mut Vec<u8>, text| printed.extend(text));
        let elapsed = time(|| {
            let level = machine.level();
            machine.start(main, level, ()).unwrap();
            while !machine.is_idle() {
                machine.tick().unwrap();
            }
        });
        let printed = String::from_utf8_lossy(machine.data()).replace('\n', " ");
        assert!(printed.trim().ends_with(expected), "{printed}");
        elapsed
    })
}

pub fn all() -> Vec<Benchmark> {
    let benchmark = |name, listing, expected, others: fn() -> Contenders| {
        Benchmark::new(
            format!("gsc {name}"),
            move |engine| prepare(listing, expected, engine),
            others,
        )
    };
    vec![
        benchmark("calls", include_str!("../../fixtures/gsc/bench_calls.lst"), CALLS, || {
            [rust(plain::gsc::calls, CALLS.into())]
                .into_iter()
                .chain(luajit("bench_calls", CALLS))
                .collect()
        }),
        benchmark("loops", include_str!("../../fixtures/gsc/bench_loops.lst"), LOOPS, || {
            [rust(plain::gsc::loops, LOOPS.into())]
                .into_iter()
                .chain(luajit("bench_loops", LOOPS))
                .collect()
        }),
        benchmark(
            "vectors",
            include_str!("../../fixtures/gsc/bench_vectors.lst"),
            "-3072429 (-3.07243, 2.63219, 0.976591)",
            || {
                [rust(plain::gsc::vectors, -3_072_429)]
                    .into_iter()
                    .chain(luajit("bench_vectors", "-3.1"))
                    .collect()
            },
        ),
        benchmark(
            "threads",
            include_str!("../../fixtures/gsc/bench_threads.lst"),
            "924926828",
            Vec::new,
        ),
    ]
}
