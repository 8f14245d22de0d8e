//! The Interstate '76 benchmarks, each of which runs a mission for a fixed number of frames. Actions get their answers
//! from the same random generator as in the stand-in host.

use scriptlift::Module;
use scriptlift::i76::{Call, Machine, Program};

use super::Benchmark;
use crate::engine::Engine;
use crate::plain::{self, rust};
use crate::suite::{Contenders, Run, timed};

const MISSION: &str = include_str!("../../fixtures/i76/bench_mission.lst");

/// Advances the random generator in the host's data, and returns a number from 0 to 255.
fn draw(call: &mut Call<u32>) -> i32 {
    let seed = call.data_mut();
    *seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
    (*seed >> 24) as i32
}

fn machine(module: &Module<Program>) -> Machine<u32> {
    let mut machine = Machine::new(module, 1).unwrap();
    for name in machine.unbound().collect::<Vec<_>>() {
        let bound = match name {
            "isEqualId" => machine.bind(name, |_: &mut Call<u32>, a: i32, b: i32| a == b),
            _ if name.starts_with("who") => {
                machine.bind(name, |call: &mut Call<u32>| draw(call) % 8)
            }
            _ if name.starts_with("is") || name == "hpLesser" => {
                machine.bind(name, |call: &mut Call<u32>| draw(call) < 8)
            }
            _ => machine.bind(name, |_: &mut Call<u32>| ()),
        };
        bound.unwrap();
    }
    machine
}

/// Loads the benchmark mission, and returns a function that runs the frame with a given number.
pub fn mission_frames(engine: Engine) -> impl FnMut(u32) {
    let mut machine = machine(&engine.load(MISSION));
    move |frame| assert!(machine.run_frame(frame as f32 / 4.0).is_empty())
}

/// Returns a run that times `frames` frames of a mission. The mission must end with `cells`, which are the values that
/// the decompiled original ends with.
fn prepare(listing: &str, frames: u32, cells: &'static [i32], engine: Engine) -> Run {
    let module = engine.load(listing);
    timed(move || {
        let mut machine = machine(&module);
        (0..frames).for_each(|frame| assert!(machine.run_frame(frame as f32 / 4.0).is_empty()));
        assert_eq!(machine.cells(), cells);
    })
}

pub fn all() -> Vec<Benchmark> {
    let benchmark = |name, listing, frames, cells, others: fn() -> Contenders| {
        Benchmark::new(
            format!("i76 {name}"),
            move |engine| prepare(listing, frames, cells, engine),
            others,
        )
    };
    let mission = &[0, 1, 2, 3, 4, 5, 6, 7, 0, 1, 2, 3, 1, 17062, 13014, 694, 11006, 0, 1, 2];
    vec![
        benchmark(
            "primes",
            include_str!("../../fixtures/i76/bench_primes.lst"),
            250_000,
            &[400, 78, 397][..],
            || vec![rust(plain::i76::primes, (78, 397))],
        ),
        benchmark(
            "calls",
            include_str!("../../fixtures/i76/bench_calls.lst"),
            130_000,
            &[30, 832_040],
            || vec![rust(plain::i76::calls, 832_040)],
        ),
        benchmark("mission", MISSION, 60_000, mission, Vec::new),
    ]
}
