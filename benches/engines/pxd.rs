//! PxdScript: each script to its end, with the original's short turns and without.

use scriptlift::{Engine, pxd};

use crate::{Table, load};

/// Each listing, and the scores that the original VM reports for it.
const CASES: [(&str, &str, &[i32]); 3] = [
    (
        "bench_loops",
        include_str!("../fixtures/pxd/bench_loops.lst"),
        &[9592, 849_637, -1_656_710_879],
    ),
    ("bench_calls", include_str!("../fixtures/pxd/bench_calls.lst"), &[1_346_269, 9]),
    ("bench_strings", include_str!("../fixtures/pxd/bench_strings.lst"), &[400, 1_743_252_585, 0]),
];

fn prepare(
    listing: &str,
    expected: &'static [i32],
    turn: Option<u64>,
    engine: Engine,
) -> impl FnMut() + use<> {
    let module = load(listing, engine);
    move || {
        let mut machine = pxd::Machine::new(&module, Vec::new());
        machine.set_turn_length(turn);
        machine.on_setint(|call, _, _, _, value| call.data_mut().push(value));
        while machine.instances().next().is_some() {
            assert!(machine.run_frame(0).is_empty());
        }
        assert_eq!(machine.data(), expected);
    }
}

pub fn measure(table: &mut Table) {
    for (name, listing, expected) in CASES {
        for (turn, label) in [(None, "budget lifted"), (Some(129), "budget 129")] {
            table.add(&format!("pxd {name}, {label}"), |engine| {
                prepare(listing, expected, turn, engine)
            });
        }
    }
}
