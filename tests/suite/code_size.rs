//! The size of an object file's code, in bytes for each bytecode instruction, on fixed listings.

use std::sync::Arc;

use scriptlift::aot::Options;
use scriptlift::{Loadable, daedalus, gsc, i76, pathologic, pxd};

use crate::{AMBUSH, COUNTDOWN, DOOR, DUEL, PATROL, assemble};

/// Returns the bytes of x86-64 code and tables per bytecode instruction of a listing.
fn bytes_per_instruction<P: Loadable>(listing: &str) -> usize {
    let mut builder = Options::new().target("x86_64-unknown-linux-gnu").builder().unwrap();
    builder.add("script", Arc::new(P::load(&assemble(listing), Default::default()).unwrap()));
    let pack = builder.finish().unwrap();
    assert!(pack.refused.is_empty(), "{:?}", pack.refused);
    let is_instruction = |line: &&str| {
        line.starts_with(' ') && line.trim_start().starts_with(|c: char| c.is_ascii_alphabetic())
    };
    let instructions = listing.lines().filter(is_instruction).count();
    (pack.sizes[0].code_bytes + pack.sizes[0].table_bytes).div_ceil(instructions)
}

macro_rules! fixture {
    ($path:literal) => {
        include_str!(concat!("../../benches/fixtures/", $path))
    };
}

/// Each VM has one script that is typical of games, and one that computes. Lower the bound when a change makes the code
/// smaller.
#[test]
fn code_is_no_larger_than_its_bound() {
    let sizes = [
        ("duel", bytes_per_instruction::<daedalus::Program>(DUEL), 72),
        (
            "daedalus calendar",
            bytes_per_instruction::<daedalus::Program>(fixture!("daedalus/bench_calendar.lst")),
            23,
        ),
        ("patrol", bytes_per_instruction::<gsc::Program>(PATROL), 40),
        ("gsc astar", bytes_per_instruction::<gsc::Program>(fixture!("gsc/astar.lst")), 110),
        ("ambush", bytes_per_instruction::<i76::Program>(AMBUSH), 56),
        ("i76 primes", bytes_per_instruction::<i76::Program>(fixture!("i76/bench_primes.lst")), 45),
        ("door", bytes_per_instruction::<pathologic::Program>(DOOR), 52),
        (
            "pathologic calendar",
            bytes_per_instruction::<pathologic::Program>(fixture!("pathologic/bench_calendar.lst")),
            26,
        ),
        ("countdown", bytes_per_instruction::<pxd::Program>(COUNTDOWN), 102),
        (
            "pxd calendar",
            bytes_per_instruction::<pxd::Program>(fixture!("pxd/bench_calendar.lst")),
            21,
        ),
    ];
    let too_large: Vec<_> = sizes.iter().filter(|(_, bytes, bound)| bytes > bound).collect();
    assert!(too_large.is_empty(), "listing, bytes and bound: {too_large:?}");
}
