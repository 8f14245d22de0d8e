//! The Pathologic benchmarks, each of which runs a script to its end. No native is declared.

use scriptlift::pathologic::{Call, InstanceState, Machine, Progress, Value};

use super::Benchmark;
use crate::engine::Engine;
use crate::plain::{self, rust};
use crate::suite::{Run, timed};

/// Returns a run that times a script, and checks that the last value that it traces is `expected`.
pub(super) fn prepare(listing: &str, expected: Value, engine: Engine) -> Run {
    type Traced = Option<Value>;
    let mut machine = Machine::new(&engine.load(listing), None);
    machine.bind("Trace", |call: &mut Call<Traced>, value: Value| *call.data_mut() = Some(value));
    machine.bind("sync", |call: &mut Call<Traced>| {
        call.poll().map_or(Progress::Wait(0), |_| Progress::Done)
    });
    timed(move || {
        let instance = machine.spawn().unwrap();
        while machine.run(instance, 0.0).unwrap() != InstanceState::Ended {}
        machine.remove(instance);
        assert_eq!(machine.data_mut().take().as_ref(), Some(&expected));
    })
}

pub fn all() -> Vec<Benchmark> {
    let benchmark = |name, listing, expected: Value, plain: fn() -> Value| {
        let same = expected.clone();
        Benchmark::new(
            format!("pathologic {name}"),
            move |engine| prepare(listing, expected.clone(), engine),
            move || vec![rust(plain, same.clone())],
        )
    };
    vec![
        benchmark(
            "loops",
            include_str!("../../fixtures/pathologic/bench_loops.lst"),
            1522.into(),
            || plain::pathologic::loops().into(),
        ),
        benchmark(
            "calls",
            include_str!("../../fixtures/pathologic/bench_calls.lst"),
            361_218.into(),
            || plain::pathologic::calls().into(),
        ),
        benchmark(
            "vectors",
            include_str!("../../fixtures/pathologic/bench_vectors.lst"),
            f32::from_bits(0x487a_3ac4).into(),
            || plain::pathologic::vectors().into(),
        ),
    ]
}
