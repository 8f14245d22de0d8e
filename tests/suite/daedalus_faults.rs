//! What Daedalus faults say, which of them a lenient run survives, and what they cost.

use scriptlift::daedalus::{Call, FaultKind, Machine, NullPolicy, Value, lenient};
use scriptlift::tools::{Registry, RunOptions};
use scriptlift::{Config, Text};

use crate::assemble;
use crate::daedalus::{fault, machines};

/// The symbols and functions that every test shares. Each test appends the code of `MAIN`, which starts at position 38.
const PRELUDE: &str = r#".format daedalus
    .class BOX | .int BOX.V member parent=BOX count=3 | .class BAG | .int BAG.N member parent=BAG
    .instance CRATE const parent=BOX | .instance NOBODY parent=BOX
    .int X | .int PAIR count=2 | .int LOCKED const | .float F | .string S
    .func SHOW const external count=1 | .string SHOW.TEXT
    .func UNBOUND const external | .func FRESH const external returns=string
    .func TAKE const count=1 | .int TAKE.X | .func EAT const | .func PEEK const returns=int
    .func SCRIBBLE const | .func COVER const | .func DROP const | .func MAIN const returns=int
    CRATE: TAKE: rsr
    EAT: pushv X | movi | rsr
    PEEK: pushv X | movi | rsr
    SCRIBBLE: pushi 5 | plus | rsr
    COVER: pushv X | movi | bl SCRIBBLE | rsr
    DROP: nop | nop | nop | rsr
    MAIN: "#;

/// Returns one machine for each engine, for `PRELUDE` followed by the code `main`.
fn machines_for(main: &str) -> impl Iterator<Item = Machine<()>> + use<> {
    let listing = format!("{PRELUDE}{main}");
    machines::<()>(&listing).map(|mut machine| {
        machine.bind("show", |_: &mut Call<()>, _: Text| ()).unwrap();
        machine
    })
}

#[test]
fn every_kind_of_fault_names_its_cause() {
    let cases = [
        ("pushv F | not", "type: `not` needs an int, but `F` is a float"),
        ("pushi 1 | be SHOW", "type: `SHOW` needs a string, but is given an int"),
        ("pushv BOX | not", "type: `not` needs an int, but `BOX` is a class"),
        ("pushi 1 | pushv S | movi", "type: `movi` needs an int, but `S` is a string"),
        (
            "pushi 1 | pushi 2 | movi",
            "type: `movi` needs a variable to assign to, but is given an int",
        ),
        ("gmovi X", "type: `gmovi` needs an instance, but `X` is an int"),
        ("pushv S | rsr", "type: the host's call needs an int, but `S` is a string"),
        ("movs", "empty: `movs` needs an operand, but the data stack is empty"),
        ("pushvv PAIR 2 | not", "index: index 2 is out of range for `PAIR`, whose count is 2"),
        (
            "gmovi CRATE | pushi 1 | pushvv BOX.V 9 | movi",
            "index: index 9 is out of range for `BOX.V`, whose count is 3",
        ),
        (
            "gmovi CRATE | pushv BAG.N | not",
            "class: `BAG.N` is used on an object of `CRATE`, whose class is `BOX`",
        ),
        ("pushi 1 | pushv LOCKED | addmovi", "const: `addmovi` assigns to the constant `LOCKED`"),
        ("gmovi NOBODY | pushv BOX.V | not", "null: `BOX.V` is used on null"),
        ("movss", "opcode: `movss` is not implemented, as in ZenKit"),
        ("pushi 0 | pushi 1 | mod", "divide: `mod` divides by 0"),
        ("pushi -1 | pushi -2147483648 | div", "intmin: `div` divides -2147483648 by -1"),
        ("be UNBOUND", "target: the external `UNBOUND` is not bound"),
        ("be X", "target: `X` is not an external"),
        ("pushv #900", "target: `pushv` names the symbol 900, which does not exist"),
        ("bl 2", "target: no function starts at the address 2"),
        ("b 900", "target: `b` jumps to the address 900, past the end of the code at 43"),
        (
            ".byte 64 | .missing 5",
            "target: the instruction at the address 38 runs past the end of the code at 39; the \
             file lacks the last 5 bytes of its code",
        ),
        (
            "pushi 1 | b MAIN",
            "overflow: the data stack is full; the format fixes it at 2048 entries",
        ),
        ("bl TAKE", "frame: `TAKE` has more parameters than the data stack has entries"),
        ("pushi 1 | bl EAT", "frame: the function has popped entries that are its caller's"),
        (
            "bl MAIN",
            "depth: the limit `call_depth` is 1024; raise it with `Limits::call_depth`, \
             `sl_set_limit` or `--limit call_depth=N`",
        ),
        (
            "b MAIN",
            "budget: the limit `budget` is 9000; raise it with `Limits::budget`, `sl_set_limit` or \
             `--budget N`",
        ),
        (
            "be FRESH",
            "length: the limit `string_bytes` is 3; raise it with `Limits::string_bytes`, \
             `sl_set_limit` or `--limit string_bytes=N`",
        ),
    ];
    for (main, expected) in cases {
        for mut machine in machines_for(main) {
            let mut limits = machine.limits();
            (limits.budget, limits.string_bytes) = (Some(9000), 3);
            machine.set_limits(limits);
            machine.set_null_policy(NullPolicy::Fault);
            machine.bind("fresh", |_: &mut Call<()>| "four").unwrap();
            machine.instantiate("crate").unwrap();
            let fault = fault(machine.call("main", ()));
            assert_eq!(format!("{}: {}", fault.kind(), fault.explanation().unwrap()), expected);
        }
    }
}

/// The expected results are those that ZenKit gives.
#[test]
fn a_lenient_run_returns_from_below_the_callers_entries() {
    let cases = [
        // The caller's stack entry is restored.
        ("pushi 7 | bl EAT | pushi 1 | add | rsr", 8),
        // The result is the top stack entry, which is the caller's.
        ("pushi 30 | pushi 7 | bl PEEK | add | add | rsr", 67),
        // A slot keeps what was last pushed there, even by a compiled function.
        ("pushi 7 | bl COVER | pushi 1 | add | rsr", 6),
        // A member comes back without its object.
        (
            "gmovi CRATE | pushi 4 | pushv BOX.V | movi | pushv BOX.V | bl EAT | pushv X | add | rsr",
            4,
        ),
    ];
    for (main, expected) in cases {
        for mut machine in machines_for(main) {
            machine.on_fault(|_, fault| lenient(fault));
            machine.instantiate("crate").unwrap();
            for _ in 0..4 {
                assert_eq!(machine.call::<i32>("main", ()).unwrap(), expected, "{main}");
            }
        }
    }
    for mut machine in machines_for("bl TAKE | rsr") {
        machine.on_fault(|_, fault| lenient(fault));
        assert_eq!(fault(machine.call("main", ())).kind(), FaultKind::Frame);
    }
}

#[test]
fn a_popped_string_outlives_a_collection_and_a_nested_run() {
    let listing = ".format daedalus | .string S | .func FRESH const external returns=string
        .func TIDY const external | .func NOISE const | .func EAT const
        .func MAIN const returns=string
        NOISE: pushi 1 | pushi 2 | add | rsr
        EAT: pushv S | movs | be TIDY | rsr
        MAIN: be FRESH | be FRESH | bl EAT | rsr";
    for mut machine in machines::<()>(listing) {
        machine.on_fault(|_, fault| lenient(fault));
        machine.bind("fresh", |_: &mut Call<()>| "kept").unwrap();
        let tidy = |call: &mut Call<()>| {
            call.set("s", "").unwrap();
            call.call::<()>("noise", ()).unwrap();
            call.collect();
            call.set("s", "other").unwrap();
        };
        machine.bind("tidy", tidy).unwrap();
        assert_eq!(machine.call::<Text>("main", ()).unwrap(), Text::from("kept"));
    }
}

#[test]
fn the_stand_in_counts_what_it_passes_over() {
    let file = assemble(
        ".format daedalus | .func TWICE const | .func BAD const | .func OFF const
        TWICE: bl BAD | bl BAD | rsr | BAD: movss | rsr | OFF: nop",
    );
    let registry = Registry::default();
    let script = registry.require("daedalus").unwrap().load(&file).unwrap();
    let options = RunOptions { lenient: true, ..RunOptions::default() };
    let report = script.run(&Config::new(), &options, Box::new(std::io::sink())).unwrap().report;
    assert_eq!((report.passed_over.count(), report.passed_over.messages().len()), (3, 1));
    assert_eq!(report.faults.count(), 1);
}

/// Each loop is slow in its own way, and would start all the instructions of its budget if its work
/// were not counted.
#[test]
fn slow_work_uses_up_the_budget_on_the_same_instruction() {
    const BUDGET: u64 = 20_000_000;
    let loops = [
        "movss | b MAIN",
        "bl MAIN | top: movss | b top",
        "pushv S | be SHOW | b MAIN",
        "be FRESH | pushv S | movs | b MAIN",
        "pushi 1 | pushv LOCKED | addmovi | b MAIN",
        "bl DROP | b MAIN",
        "pushi 0 | top: be UNBOUND | b top",
    ];
    for main in loops {
        let mut counts = Vec::new();
        for mut machine in machines_for(main) {
            let mut limits = machine.limits();
            limits.budget = Some(BUDGET);
            machine.set_limits(limits);
            machine.set_ignore_const(true);
            machine.on_fault(|_, _| scriptlift::Recovery::Continue);
            let long = Text::from(&[b'x'; 1 << 20][..]);
            machine.set("s", long.clone()).unwrap();
            machine.bind("fresh", move |_: &mut Call<()>| long.clone()).unwrap();
            machine.bind_naked("drop", |_, _| Ok(())).unwrap();
            machine
                .bind("unbound", |call: &mut Call<()>| drop(call.call::<Value>("scribble", ())))
                .unwrap();
            let fault = fault(machine.call("main", ()));
            assert_eq!(fault.kind(), FaultKind::Budget, "{main}");
            assert!(fault.to_string().contains("`--budget N`"), "{fault}");
            counts.push((machine.stats().instructions, fault.position()));

            // The next call has a budget of its own.
            machine.call::<()>("scribble", ()).unwrap();
        }
        assert!(counts[0].0 < BUDGET / 4, "{main}: {counts:?}");
        assert!(counts.iter().all(|&count| count == counts[0]), "{main}: {counts:?}");
    }
}

#[test]
fn a_loop_that_keeps_leaving_native_code_is_finished_in_the_interpreter() {
    // `ODD` is not compiled, since it could pop below its frame.
    let listing = ".format daedalus | .func ODD const | .func MAIN const
        ODD: pushi 1 | bz never | rsr | never: not | rsr
        MAIN: bl ODD | b MAIN";
    for mut machine in machines::<()>(listing) {
        let mut limits = machine.limits();
        limits.budget = Some(20_000_002);
        machine.set_limits(limits);
        let fault = fault(machine.call("main", ()));
        assert_eq!((fault.kind(), fault.position()), (FaultKind::Budget, Some(5)));
        let stats = machine.stats();
        assert_eq!(stats.instructions, 20_000_002);
        assert!(stats.native_instructions < 5_000_000, "{stats:?}");
    }
}
