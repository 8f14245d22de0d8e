//! The PxdScript benchmarks, each of which runs a script to its end, with and without the original VM's short turns.

use scriptlift::pxd;

use super::Benchmark;
use crate::engine::Engine;
use crate::peers::original_pxd;
use crate::plain::{self, rust};
use crate::suite::{Run, timed};

type Case = (&'static str, &'static str, &'static [i32], fn() -> Vec<i32>);

/// Each listing, and the values that the original VM reports for it.
const CASES: [Case; 3] = [
    (
        "loops",
        include_str!("../../fixtures/pxd/bench_loops.lst"),
        &[9592, 849_637, -1_656_710_879],
        plain::pxd::loops,
    ),
    (
        "calls",
        include_str!("../../fixtures/pxd/bench_calls.lst"),
        &[1_346_269, 9],
        plain::pxd::calls,
    ),
    (
        "strings",
        include_str!("../../fixtures/pxd/bench_strings.lst"),
        &[400, 1_743_252_585, 0],
        plain::pxd::strings,
    ),
];

/// Returns a run that times a script to its end, with turns of `turn` instructions or unlimited ones. The script must
/// pass the values `expected` to `setint`.
pub(super) fn prepare(listing: &str, expected: Vec<i32>, turn: Option<u64>, engine: Engine) -> Run {
    let module = engine.load(listing);
    timed(move || {
        let mut machine = pxd::Machine::new(&module, Vec::new());
        machine.set_turn_length(turn);
        machine.on_setint(|call, _, _, _, value| call.data_mut().push(value));
        while machine.instances().next().is_some() {
            assert!(machine.run_frame(0).is_empty());
        }
        assert_eq!(machine.data(), &expected);
    })
}

pub fn all() -> Vec<Benchmark> {
    let both = |(name, listing, expected, plain): Case| {
        [
            Benchmark::new(
                format!("pxd {name}, budget lifted"),
                move |engine| prepare(listing, expected.into(), None, engine),
                move || vec![rust(plain, expected.into())],
            ),
            Benchmark::new(
                format!("pxd {name}, budget 129"),
                move |engine| prepare(listing, expected.into(), Some(129), engine),
                move || Vec::from_iter(original_pxd(listing, expected[1])),
            ),
        ]
    };
    CASES.into_iter().flat_map(both).collect()
}
