//! Interstate '76: each mission for a fixed number of frames, with the stand-in host's dice.

use scriptlift::Engine;
use scriptlift::i76::{Call, Machine};

use crate::{Table, load};

/// Each listing, its frames, and the cells that the decompiled original ends with.
const CASES: [(&str, &str, u32, &[i32]); 3] = [
    ("bench_primes", include_str!("../fixtures/i76/bench_primes.lst"), 250_000, &[400, 78, 397]),
    ("bench_calls", include_str!("../fixtures/i76/bench_calls.lst"), 130_000, &[30, 832_040]),
    (
        "bench_mission",
        include_str!("../fixtures/i76/bench_mission.lst"),
        60_000,
        &[0, 1, 2, 3, 4, 5, 6, 7, 0, 1, 2, 3, 1, 17062, 13014, 694, 11006, 0, 1, 2],
    ),
];

fn draw(call: &mut Call<u32>) -> i32 {
    let dice = call.data_mut();
    *dice = dice.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
    (*dice >> 24) as i32
}

fn prepare(
    listing: &str,
    frames: u32,
    cells: &'static [i32],
    engine: Engine,
) -> impl FnMut() + use<> {
    let module = load(listing, engine);
    move || {
        let mut machine = Machine::new(&module, 1).unwrap();
        for name in machine.unbound_actions() {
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
        for frame in 0..frames {
            assert!(machine.run_frame(frame as f32 / 4.0).is_empty());
        }
        assert_eq!(machine.cells(), cells);
    }
}

pub fn measure(table: &mut Table) {
    for (name, listing, frames, cells) in CASES {
        table.add(&format!("i76 {name}"), |engine| prepare(listing, frames, cells, engine));
    }
}
