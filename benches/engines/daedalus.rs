//! Daedalus: one call of each function.

use std::hint::black_box;

use scriptlift::{Engine, Text, daedalus};

use crate::{Table, load};

const ITERATIONS: i32 = 100_000;

/// Each function's result for that many iterations, as ZenKit gives it.
const CASES: [(&str, i32); 7] = [
    ("BENCH_ARITH", 5_436_992),
    ("BENCH_CALLS", 583_246),
    ("BENCH_RECURSION", 109_648),
    ("BENCH_MEMBERS", 189_945),
    ("BENCH_STRINGS", 2084),
    ("BENCH_EXTERNALS", 53_505),
    ("BENCH_DIALOGUE", 203_982),
];

fn prepare(name: &str, expected: i32, engine: Engine) -> impl FnMut() + use<> {
    type Call = daedalus::Call<()>;
    let mut machine =
        daedalus::Machine::new(&load(include_str!("../fixtures/daedalus/bench.lst"), engine), ());
    let concat = |_: &mut Call, mut left: Text, right: Text| {
        left.push(&right);
        left
    };
    machine.bind("IntToString", |_: &mut Call, int: i32| int.to_string()).unwrap();
    machine.bind("ConcatStrings", concat).unwrap();
    machine.bind("Hlp_StrCmp", |_: &mut Call, left: Text, right: Text| left == right).unwrap();
    machine.bind("Host_Mix", |_: &mut Call, a: i32, b: i32| (a * 31 + b) & 0xffff).unwrap();
    let knows = |_: &mut Call, _: Option<daedalus::Object>, topic: i32| topic % 3 == 0;
    machine.bind("Host_Knows", knows).unwrap();
    for instance in ["PLAYER", "GUARD"] {
        machine.instantiate(instance).unwrap();
    }
    let function = machine.symbol(name).unwrap();
    move || assert_eq!(machine.call::<i32>(function, (black_box(ITERATIONS),)).unwrap(), expected)
}

pub fn measure(table: &mut Table) {
    for (name, expected) in CASES {
        table.add(&format!("daedalus {name}"), |engine| prepare(name, expected, engine));
    }
}
