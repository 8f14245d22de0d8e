//! Measures *crossings*, which are transfers of control between the host and a script: entering a script function,
//! calling a host function, and resuming a suspended script. The baseline is a plain call of a `dyn Fn`.

use std::hint::black_box;

use scriptlift::{daedalus, gsc, i76, pathologic, pxd};

use crate::engine::{self, Engine};
use crate::suite::{Run, Suite, Table, timed};

pub const TABLE: Table = Table("crossing, ns", 1e9);

/// The number of crossings in one timed run.
const COUNT: i32 = 100_000;

type Prepare = fn(Engine, i32) -> Run;

/// Each case's name, and the function that prepares it for an engine and a size. The size is the number of functions in
/// the program (entering), of call sites in a loop (calling), or of suspended scripts (resuming).
const CASES: [(&str, Prepare); 10] = [
    ("daedalus, entering", daedalus_entering),
    ("pxd, entering", pxd_entering),
    ("daedalus, calling the host", daedalus_calling),
    ("gsc, calling the host", gsc_calling),
    ("i76, calling the host", i76_calling),
    ("pathologic, calling the host", pathologic_calling),
    ("gsc, resuming", gsc_resuming),
    ("i76, resuming", i76_resuming),
    ("pathologic, resuming", pathologic_resuming),
    ("pxd, resuming", pxd_resuming),
];

fn dyn_fn() -> Run {
    let add: &dyn Fn(&mut i32, i32, i32) = &|sum, a, b| *sum += a + b;
    timed(move || {
        let (add, mut sum) = (black_box(add), 0);
        (0..COUNT).for_each(|_| add(&mut sum, 1, 2));
        assert_eq!(sum, 3 * COUNT);
    })
}

/// Concatenates `text(n)` for each `n` below `size`.
fn numbered(size: i32, text: impl Fn(i32) -> String) -> String {
    (0..size).map(text).collect()
}

/// Returns a run that times `COUNT` calls of `call`, each of which must return 1.
fn entering(mut call: impl FnMut() -> i32 + 'static) -> Run {
    timed(move || assert_eq!((0..COUNT).map(|_| call()).sum::<i32>(), COUNT))
}

fn daedalus_entering(engine: Engine, size: i32) -> Run {
    let symbols =
        numbered(size, |n| format!("| .func F{n} const returns=int count=1 | .int F{n}.X"));
    let code = numbered(size, |n| format!("| F{n}: pushv F{n}.X | movi | pushi 1 | rsr"));
    let mut machine =
        daedalus::Machine::new(&engine.load(&format!(".format daedalus {symbols} {code}")), ());
    let function = machine.symbol("F1").unwrap();
    entering(move || machine.call(function, (7,)).unwrap())
}

fn pxd_entering(engine: Engine, size: i32) -> Run {
    let code =
        numbered(size, |n| format!("| .function f{n} inputs=1 outputs=1 | iconst_1 | ireturn"));
    let mut machine = pxd::Machine::new(&engine.load(&format!(".format pxd {code}")), ());
    let function = machine.program().function("f1").unwrap();
    entering(move || machine.call(function, (7,)).unwrap())
}

/// Makes a run that times `$run`, and checks that the host function has added 1 and 2 to its data `COUNT` times.
macro_rules! adding {
    ($machine:ident, $run:expr) => {
        timed(move || {
            $run;
            assert_eq!(std::mem::take($machine.data_mut()), 3 * COUNT);
        })
    };
}

fn daedalus_calling(engine: Engine, size: i32) -> Run {
    let listing = format!(
        ".format daedalus | .func ADD const external count=2 | .int ADD.A | .int ADD.B
        .func MAIN const count=1 | .int MAIN.N | MAIN: pushv MAIN.N | movi
        top: {} pushi 1 | pushv MAIN.N | submovi | pushv MAIN.N | not | bz top | rsr",
        "pushi 1 | pushi 2 | be ADD |".repeat(size as usize)
    );
    let mut machine = daedalus::Machine::new(&engine.load(&listing), 0);
    machine
        .bind("add", |call: &mut daedalus::Call<i32>, a: i32, b: i32| *call.data_mut() += a + b)
        .unwrap();
    adding!(machine, machine.call::<()>("main", (COUNT / size,)).unwrap())
}

fn gsc_calling(engine: Engine, size: i32) -> Run {
    let listing = format!(
        ".format gsc | .function main params=1 | SafeCreateLocalVariables n
        top: {} EvalLocalVariableRefCached n | Dec | EvalLocalVariableCached n | JumpOnTrue top | End",
        "PreScriptCall | GetByte 1 | GetByte 2 | ScriptFunctionCall add 2 | DecTop |".repeat(size as usize)
    );
    let mut machine = gsc::Machine::new(&engine.load(&listing), 0);
    machine.bind("add", |call: &mut gsc::Call<i32>, a: i32, b: i32| *call.data_mut() += a + b);
    let (main, level) = (machine.program().function("main").unwrap(), machine.level());
    adding!(machine, machine.start(main, level, (COUNT / size,)).unwrap())
}

fn i76_calling(engine: Engine, size: i32) -> Run {
    let listing = format!(
        ".format i76 | .cells 0 | .machine main 0 | main: PUSH 1 | PUSH 2 | PUSH {}
        top: {} ARG_REF 3 | ACTION dec | ARG_REF 1 | ARG_REF 3 | ACTION isGreater | JZ top | POP 3 | YIELD main",
        COUNT / size,
        "ARG_REF 1 | ARG_REF 2 | ACTION isEqualId |".repeat(size as usize)
    );
    let mut machine = i76::Machine::new(&engine.load(&listing), 0).unwrap();
    let mut limits = machine.limits();
    limits.budget = None;
    machine.set_limits(limits);
    let add = |call: &mut i76::Call<i32>, a: i32, b: i32| {
        *call.data_mut() += a + b;
        false
    };
    machine.bind("isEqualId", add).unwrap();
    adding!(machine, machine.run_frame(0.0))
}

fn pathologic_calling(engine: Engine, size: i32) -> Run {
    let listing = format!(
        ".format pathologic | .entry main | .task | main: PushI {}
        top: PushI 1 | PushI 2 | {} Sub2 s3 s2 -> s3 pop=2 | JumpB top s1 if=true | Return 1",
        COUNT / size,
        "Func Add s2 s1 |".repeat(size as usize)
    );
    let mut machine = pathologic::Machine::new(&engine.load(&listing), 0);
    machine
        .bind("Add", |call: &mut pathologic::Call<i32>, a: i32, b: i32| *call.data_mut() += a + b);
    adding!(machine, {
        let instance = machine.spawn().unwrap();
        machine.run(instance, 0.0).unwrap();
        machine.remove(instance);
    })
}

/// Runs two frames to warm up, and makes a run that times enough frames for `COUNT` resumptions of `$size` scripts. It
/// checks that each resumption has run `$instructions` instructions.
macro_rules! resuming {
    ($machine:ident, $size:ident, $instructions:literal, $frame:expr) => {{
        (0..2).for_each(|_| $frame);
        timed(move || {
            let (before, frames) = ($machine.stats().instructions, (COUNT / $size).max(1));
            (0..frames).for_each(|_| $frame);
            assert_eq!(
                $machine.stats().instructions - before,
                $instructions * (frames * $size) as u64
            );
        })
    }};
}

pub fn gsc_resuming(engine: Engine, size: i32) -> Run {
    let listing =
        ".format gsc | .function main | CheckClearParams | top: GetFloat 0.05 | Wait | Jump top";
    let mut machine = gsc::Machine::new(&engine.load(listing), ());
    let (main, level) = (machine.program().function("main").unwrap(), machine.level());
    (0..size).for_each(|_| _ = machine.start(main, level, ()).unwrap());
    resuming!(machine, size, 3, machine.tick().unwrap())
}

fn i76_resuming(engine: Engine, size: i32) -> Run {
    let listing =
        format!(".format i76 {} | main: YIELD main", "| .machine main".repeat(size as usize));
    let mut machine = i76::Machine::new(&engine.load(&listing), ()).unwrap();
    resuming!(machine, size, 1, drop(machine.run_frame(0.0)))
}

pub fn pathologic_resuming(engine: Engine, size: i32) -> Run {
    use pathologic::{Call, Progress};
    let listing = ".format pathologic | .entry main | .task | main: Func sync | Jump main";
    let mut machine = pathologic::Machine::new(&engine.load(listing), ());
    machine.bind("sync", |call: &mut Call<()>| {
        call.poll().map_or(Progress::Wait(0), |_| Progress::Done)
    });
    let instances: Vec<_> = (0..size).map(|_| machine.spawn().unwrap()).collect();
    resuming!(
        machine,
        size,
        3,
        instances.iter().for_each(|&instance| _ = machine.run(instance, 0.0).unwrap())
    )
}

pub fn pxd_resuming(engine: Engine, size: i32) -> Run {
    let listing = ".format pxd | .program main trigger=on_click argument=go | top: iconst_0 | sleep | goto top";
    let mut machine = pxd::Machine::new(&engine.load(listing), ());
    (0..size).for_each(|_| _ = machine.fire(pxd::Trigger::Click, "go").unwrap());
    resuming!(machine, size, 3, drop(machine.run_frame(1)))
}

pub fn measure(suite: &mut Suite) {
    for (name, prepare) in CASES {
        for size in [10, 100] {
            suite.compare(TABLE, &format!("{name}, {size}"), COUNT as u64, || {
                let engines = engine::each(&Engine::BOTH, |engine| prepare(engine, size));
                engines.into_iter().chain([("dyn Fn", dyn_fn())]).collect()
            });
        }
    }
}
