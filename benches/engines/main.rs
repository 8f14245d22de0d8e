//! The interpreter against native code, side by side. Every run's result is checked.
//!
//! After criterion's own report comes a table of the ratios between the two engines' medians.

use std::hint::black_box;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};
use scriptlift::{Config, Engine, Loadable, Module, Text, daedalus, pxd};

const ITERATIONS: i32 = 100_000;

/// Each function's result for that many iterations, as ZenKit gives it.
const DAEDALUS: [(&str, i32); 7] = [
    ("BENCH_ARITH", 5_436_992),
    ("BENCH_CALLS", 583_246),
    ("BENCH_RECURSION", 109_648),
    ("BENCH_MEMBERS", 189_945),
    ("BENCH_STRINGS", 2084),
    ("BENCH_EXTERNALS", 53_505),
    ("BENCH_DIALOGUE", 203_982),
];

/// Each listing, and the scores that the original VM reports for it.
const PXD: [(&str, &str, &[i32]); 3] = [
    ("bench_loops", include_str!("fixtures/bench_loops.lst"), &[9592, 849_637, -1_656_710_879]),
    ("bench_calls", include_str!("fixtures/bench_calls.lst"), &[1_346_269, 9]),
    ("bench_strings", include_str!("fixtures/bench_strings.lst"), &[400, 1_743_252_585, 0]),
];

fn load<P: Loadable>(listing: &str, engine: Engine) -> Module<P> {
    let file = scriptlift::assemble(listing.as_bytes()).unwrap();
    Config::new().engine(engine).load(&file).unwrap()
}

fn daedalus_run(name: &str, expected: i32, engine: Engine) -> impl FnMut() + use<> {
    type Call = daedalus::Call<()>;
    let mut machine = daedalus::Machine::new(&load(include_str!("fixtures/bench.lst"), engine), ());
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

fn pxd_run(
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

/// Measures both engines, and gives a row of the table unless criterion's filter left them out.
fn side_by_side<R: FnMut()>(
    criterion: &mut Criterion,
    name: &str,
    prepare: impl Fn(Engine) -> R,
) -> Option<String> {
    let mut group = criterion.benchmark_group(name);
    group.sampling_mode(SamplingMode::Flat);
    let medians = [("interp", Engine::Interpreter), ("jit", Engine::Jit)].map(|(label, engine)| {
        let (mut run, mut samples) = (prepare(engine), Vec::new());
        group.bench_function(label, |bencher| {
            bencher.iter_custom(|iterations| {
                let started = Instant::now();
                (0..iterations).for_each(|_| run());
                let elapsed = started.elapsed();
                samples.push(elapsed.as_secs_f64() * 1000.0 / iterations as f64);
                elapsed
            });
        });
        samples.sort_by(f64::total_cmp);
        samples.get(samples.len() / 2).copied()
    });
    let (interpreter, native) = (medians[0]?, medians[1]?);
    Some(format!("| {name} | {interpreter:.2} | {native:.2} | {:.1}x |", interpreter / native))
}

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(15)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    let mut rows = Vec::new();
    for (name, expected) in DAEDALUS {
        rows.extend(side_by_side(&mut criterion, name, |engine| {
            daedalus_run(name, expected, engine)
        }));
    }
    for (name, listing, expected) in PXD {
        for (turn, label) in [(None, "budget lifted"), (Some(129), "budget 129")] {
            let name = format!("{name}, {label}");
            rows.extend(side_by_side(&mut criterion, &name, |engine| {
                pxd_run(listing, expected, turn, engine)
            }));
        }
    }
    criterion.final_summary();
    println!("| benchmark | interpreter, ms | native, ms | ratio |\n|---|--:|--:|--:|");
    rows.iter().for_each(|row| println!("{row}"));
}
