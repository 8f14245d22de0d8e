//! Checks that costs scale linearly, by measuring instances and functions at one count and at ten times that count.

use std::process::Command;

use scriptlift::tools::{Registry, Script};
use scriptlift_jit::{CompileOptions, Compiler};
use scriptlift_runtime::Assumptions;

use crate::crossings;
use crate::engine::{Engine, assemble};
use crate::suite::{Contenders, Run, Suite, Table, time, timed};

pub const TIME: Table = Table("for each instance, ns", 1e9);
pub const MEMORY: Table = Table("for each instance, bytes", 1.0);
const PROGRAMS: Table = Table("for each function, µs", 1e6);

const SIZES: [(&str, i32); 2] = [("10,000", 10_000), ("100,000", 100_000)];
/// The environment variable that tells a child process which VM to measure, and with how many instances.
const CHILD: &str = "SCRIPTLIFT_BENCH_MEMORY";

type Populate = fn(Engine, i32) -> Run;

/// For each VM, a function that creates a given number of instances. Those that are scripts also run for two frames.
const POPULATIONS: [(&str, Populate); 4] = [
    ("daedalus", objects),
    ("gsc", crossings::gsc_resuming),
    ("pathologic", crossings::pathologic_resuming),
    ("pxd", crossings::pxd_resuming),
];

/// Templates for programs with many functions: the VM, the start of the listing, a function's declaration, and a
/// function's code. The last two are repeated for each function, with its number in place of `#`.
const FUNCTIONS: [(&str, &str, &str, &str); 5] = [
    (
        "daedalus",
        ".int X",
        ".func F# const",
        "F#: pushv X | bz e# | pushi # | pushv X | submovi | b F# | e#: rsr",
    ),
    (
        "gsc",
        "",
        "",
        ".function f# params=1 | SafeCreateLocalVariables x | t#: EvalLocalVariableRefCached x | Dec | EvalLocalVariableCached x | JumpOnTrue t# | End",
    ),
    (
        "i76",
        ".cells 0",
        ".machine f# 0",
        "f#: ARG_VAL -2 | ACTION isDead | JZ e# | ARG_VAL -2 | ACTION inc | e#: YIELD f#",
    ),
    (
        "pathologic",
        ".entry f0 | .task int",
        ".event # f#",
        "f#: PushI # | Add2 t0 s1 -> t0 pop=1 | Func Trace t0 | PushT t0 | JumpB f# s1 if=true pop=1 | Return 0",
    ),
    (
        "pxd",
        "",
        "",
        ".function f# inputs=1 | t#: iload 1 | iconst_1 | isub | dup | istore 1 | ifne t# | return",
    ),
];

fn objects(engine: Engine, count: i32) -> Run {
    let module = engine.load(include_str!("../../examples/scripts/duel.lst"));
    let mut machine = scriptlift::daedalus::Machine::new(&module, ());
    let troll = machine.symbol("troll").unwrap();
    (0..count).for_each(|_| _ = machine.instantiate(troll).unwrap());
    timed(move || assert_eq!(machine.objects().count(), count as usize))
}

fn resident_bytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes = status.split("RssAnon:").nth(1)?.split_whitespace().next()?;
    Some(kilobytes.parse::<f64>().ok()? * 1024.0)
}

/// If this process was started with [`CHILD`] set, prints the seconds and the bytes that one instance costs, and
/// returns true. Memory is measured in a new process, which has no freed memory to reuse.
pub fn serve_as_child() -> bool {
    let Ok(request) = std::env::var(CHILD) else { return false };
    let (name, count) = request.split_once(' ').unwrap();
    let (populate, count) =
        (POPULATIONS.iter().find(|(vm, _)| *vm == name).unwrap().1, count.parse().unwrap());
    drop(populate(Engine::Jit, 1));
    let (before, mut kept) = (resident_bytes(), None);
    let seconds = time(|| kept = Some(populate(Engine::Jit, count))).as_secs_f64();
    let bytes = resident_bytes().zip(before).map_or(f64::NAN, |(after, before)| after - before);
    println!("{} {}", seconds / f64::from(count), bytes / f64::from(count));
    true
}

/// Records the median time and memory of one instance of a VM, at each of the two sizes.
fn measure_instances(suite: &mut Suite, vm: &str) {
    let child = |count: i32| {
        let output = Command::new(std::env::current_exe().unwrap())
            .env(CHILD, format!("{vm} {count}"))
            .output();
        let text = String::from_utf8(output.unwrap().stdout).unwrap();
        Vec::from_iter(text.split_whitespace().map(|number| number.parse::<f64>().unwrap()))
    };
    let rounds: Vec<_> = (0..9).map(|_| SIZES.map(|(_, count)| child(count))).collect();
    for (table, figure) in [(TIME, 0), (MEMORY, 1)] {
        let median = |size: usize| {
            let mut all: Vec<_> = rounds.iter().map(|round| round[size][figure]).collect();
            all.sort_by(f64::total_cmp);
            (SIZES[size].0, all[all.len() / 2])
        };
        suite.record(table, &format!("{vm} instances"), vec![median(0), median(1)]);
    }
}

fn load(vm: &str, file: &[u8]) -> Box<dyn Script> {
    Registry::default().require(vm).unwrap().load(file).unwrap()
}

/// Returns contenders that time loading and compiling, per function, for programs of 50 and 500 functions.
fn loading_and_compiling(vm: &'static str, listing: impl Fn(u32) -> String) -> Contenders {
    let both = |(count, labels): (u32, [&'static str; 2])| {
        let (file, same) = (assemble(&listing(count)), assemble(&listing(count)));
        let loading =
            move || time(|| assert_eq!(load(vm, &file).bytecode().function_count(), count)) / count;
        let compiling = move || {
            let (script, mut compiler) =
                (load(vm, &same), Compiler::new(CompileOptions::default()).unwrap());
            let mut compile = |function| {
                _ = compiler.compile(script.liftable(), function, Assumptions::all()).unwrap()
            };
            time(|| (0..count).for_each(&mut compile)) / count
        };
        [(labels[0], Box::new(loading) as Run), (labels[1], Box::new(compiling))]
    };
    [(50, ["loading 50", "compiling 50"]), (500, ["loading 500", "compiling 500"])]
        .into_iter()
        .flat_map(both)
        .collect()
}

pub fn measure(suite: &mut Suite) {
    for (vm, _) in POPULATIONS {
        if suite.wants(&format!("{vm} instances")) {
            measure_instances(suite, vm);
        }
    }
    for (vm, start, declaration, code) in FUNCTIONS {
        let listing = |count: u32| {
            let each = |text: &str| {
                (0..count).map(|n| text.replace('#', &n.to_string()) + "|").collect::<String>()
            };
            format!(".format {vm} | {start} | {} {}", each(declaration), each(code))
        };
        suite
            .compare(PROGRAMS, &format!("{vm} programs"), 1, || loading_and_compiling(vm, listing));
    }
}
