//! Pathologic: each script to its end. No native is declared.

use scriptlift::Engine;
use scriptlift::pathologic::{Call, InstanceState, Machine, Progress, Value};

use crate::{Table, load};

/// Each listing, and the last value that it traces.
const CASES: [(&str, &str, Value); 3] = [
    ("bench_loops", include_str!("../fixtures/pathologic/bench_loops.lst"), Value::Int(1522)),
    ("bench_calls", include_str!("../fixtures/pathologic/bench_calls.lst"), Value::Int(361_218)),
    (
        "bench_vectors",
        include_str!("../fixtures/pathologic/bench_vectors.lst"),
        Value::Float(f32::from_bits(0x487a_3ac4)),
    ),
];

fn prepare(listing: &str, expected: Value, engine: Engine) -> impl FnMut() + use<> {
    type Traced = Option<Value>;
    let mut machine = Machine::new(&load(listing, engine), None);
    machine.bind("Trace", |call: &mut Call<Traced>, value: Value| *call.data_mut() = Some(value));
    machine.bind("sync", |call: &mut Call<Traced>| {
        call.poll().map_or(Progress::Wait(0), |_| Progress::Done)
    });
    move || {
        let instance = machine.spawn().unwrap();
        while machine.run(instance, 0.0).unwrap() != InstanceState::Ended {}
        machine.remove(instance);
        assert_eq!(machine.data_mut().take().as_ref(), Some(&expected));
    }
}

pub fn measure(table: &mut Table) {
    for (name, listing, expected) in CASES {
        table.add(&format!("pathologic {name}"), |engine| {
            prepare(listing, expected.clone(), engine)
        });
    }
}
