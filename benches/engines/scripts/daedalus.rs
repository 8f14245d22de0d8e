//! The Daedalus benchmarks, each of which times one call of a function.

use std::hint::black_box;

use scriptlift::{Text, daedalus};

use super::Benchmark;
use crate::engine::{Engine, assemble};
use crate::plain::{self, rust};
use crate::suite::{Run, timed};
use crate::{peers, scratch};

const LISTING: &str = include_str!("../../fixtures/daedalus/bench.lst");
const ITERATIONS: i32 = 100_000;

type Plain = Option<fn(i32) -> i32>;

/// Each benchmark's name, its result after `ITERATIONS` iterations as ZenKit computes it, and its Rust version. Only
/// those that call no external have a Rust version.
const CASES: [(&str, i32, Plain); 7] = [
    ("arith", 5_436_992, Some(plain::daedalus::arith)),
    ("calls", 583_246, Some(plain::daedalus::calls)),
    ("recursion", 109_648, Some(plain::daedalus::recursion)),
    ("members", 189_945, Some(plain::daedalus::members)),
    ("strings", 2084, None),
    ("externals", 53_505, None),
    ("dialogue", 203_982, None),
];

fn prepare(name: &str, expected: i32, engine: Engine) -> Run {
    type Call = daedalus::Call<()>;
    let mut machine = daedalus::Machine::new(&engine.load(LISTING), ());
    let concat = |_: &mut Call, mut left: Text, right: Text| {
        left.push(&right);
        left
    };
    let digits = |_: &mut Call, int: i32| Text::from(itoa::Buffer::new().format(int));
    machine.bind("IntToString", digits).unwrap();
    machine.bind("ConcatStrings", concat).unwrap();
    machine.bind("Hlp_StrCmp", |_: &mut Call, left: Text, right: Text| left == right).unwrap();
    machine.bind("Host_Mix", |_: &mut Call, a: i32, b: i32| (a * 31 + b) & 0xffff).unwrap();
    let knows = |_: &mut Call, _: Option<daedalus::Object>, topic: i32| topic % 3 == 0;
    machine.bind("Host_Knows", knows).unwrap();
    for instance in ["PLAYER", "GUARD"] {
        machine.instantiate(instance).unwrap();
    }
    let function = machine.symbol(format!("bench_{name}")).unwrap();
    timed(move || {
        assert_eq!(machine.call::<i32>(function, (black_box(ITERATIONS),)).unwrap(), expected)
    })
}

pub fn all() -> Vec<Benchmark> {
    let benchmark = |(name, expected, plain): (&'static str, i32, Plain)| {
        let others = move || {
            let Some(plain) = plain else { return Vec::new() };
            let (file, function) = (scratch("BENCH.DAT"), format!("bench_{name}"));
            std::fs::write(&file, assemble(LISTING)).unwrap();
            let request = ["call", file.to_str().unwrap(), &function, &ITERATIONS.to_string()];
            [rust(move || plain(black_box(ITERATIONS)), expected)]
                .into_iter()
                .chain(peers::zenkit(&request, expected))
                .collect()
        };
        Benchmark::new(
            format!("daedalus {name}"),
            move |engine| prepare(name, expected, engine),
            others,
        )
    };
    CASES.map(benchmark).into()
}
