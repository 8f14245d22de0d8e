//! The Daedalus host API, in every engine.

use std::panic::{AssertUnwindSafe, catch_unwind};

use scriptlift::daedalus::{
    Call, Error, Fault, FaultKind, Machine, NullPolicy, Object, Program, Store, Symbol, SymbolType,
    Type, Value,
};
use scriptlift::tools::Registry;
use scriptlift::{HostError, Recovery, Text};

use crate::{DUEL, assemble, modules, sites};

/// `TWICE` is small enough to be inlined, and `STEP` to be folded.
const LOOP: &str = ".format daedalus
    .func ASK const external returns=int count=1 | .int ASK.X
    .int STEP const values=1 | .int TOTAL
    .func TWICE const returns=int count=1 | .int TWICE.X
    .func SUM const returns=int count=1 | .int SUM.N
    .func PENDING const returns=int
    .func FOREVER const | .func DEEP const | .func DIVIDE const returns=int | .func OUTER const returns=int
    .func NEGATE const
    TWICE: pushv TWICE.X | movi | pushv TWICE.X | pushi 2 | mul | rsr
    ; TOTAL = 0; while (N) { TOTAL += TWICE(ASK(N)) + STEP; N -= 1 }
    SUM: pushv SUM.N | movi | pushi 0 | pushv TOTAL | movi
    top: pushv SUM.N | bz end
        pushv STEP | pushv SUM.N | be ASK | bl TWICE | add | pushv TOTAL | addmovi
        pushi 1 | pushv SUM.N | submovi | b top
    end: pushv TOTAL | rsr
    PENDING: pushi 100 | pushv TOTAL | pushi 0 | be ASK | add | add | rsr
    FOREVER: b FOREVER
    DEEP: bl DEEP | rsr
    DIVIDE: pushi 0 | pushi 1 | div | pushi 5 | add | rsr
    OUTER: bl DIVIDE | pushi 10 | add | rsr
    NEGATE: negate | rsr";

pub(crate) fn machines<H: Default + 'static>(
    listing: &str,
) -> impl Iterator<Item = Machine<H>> + use<H> {
    modules::<Program>(listing).into_iter().map(|module| Machine::new(&module, H::default()))
}

fn call<H: 'static>(store: &mut Store<H>, name: &str, arguments: &[Value]) -> Result<Value, Error> {
    store.call(name, arguments)
}

fn sum<H: 'static>(store: &mut Store<H>, count: i32) -> i32 {
    store.call("sum", (count,)).unwrap()
}

pub(crate) fn fault(result: Result<Value, Error>) -> Fault {
    match result {
        Err(Error::Fault(fault)) => fault,
        other => panic!("expected a fault, not {other:?}"),
    }
}

#[test]
fn host_functions_take_and_give_every_type() {
    let listing = r#".format daedalus
        .func MIX const external returns=string count=5
        .int MIX.I | .float MIX.F | .string MIX.S | .instance MIX.O | .func MIX.FN
        .string $1 const values="K\xe4se\x5cn" | .instance NOBODY | .func POINTER
        .func MAIN const returns=string
        ; POINTER is symbol 8 and MAIN is 9.
        MAIN: pushi 9 | pushv POINTER | movvf
            pushi -3 | pushi 0x3fc00000 | pushv $1 | pushvi NOBODY | pushi 8 | be MIX | rsr"#;
    for mut machine in machines::<()>(listing) {
        let mix = |call: &mut Call<()>,
                   int: i32,
                   float: f32,
                   text: Text,
                   object: Option<Object>,
                   function: Option<Symbol>| {
            format!("{int} {float} {text} {object:?} {}", call.program().info(function.unwrap()))
        };
        machine.bind("mix", mix).unwrap();
        assert_eq!(
            call(&mut machine, "main", &[]).unwrap(),
            r"-3 1.5 K\xe4se\x0a None MAIN".into()
        );
    }
}

#[test]
fn mistakes_of_the_host_are_named() {
    let mut machine = machines::<()>(LOOP).next().unwrap();
    let (total, twice) = (machine.symbol("total").unwrap(), machine.symbol("twice").unwrap());
    let errors = [
        machine.bind("Ask", |_: &mut Call<()>, _: f32| ()).unwrap_err(),
        machine.bind("Nope", |_: &mut Call<()>| ()).unwrap_err(),
        machine.call::<i32>(twice, ("two",)).unwrap_err(),
        machine.call::<()>(total, ()).unwrap_err(),
        machine.get::<Text>(total).unwrap_err(),
        machine.set(total.at(1), 0).unwrap_err(),
    ];
    let expected = [
        "`ASK` has the signature (int) -> int, not (float)",
        "there is no symbol `Nope`",
        "`TWICE` has the signature (int) -> int",
        "`TOTAL` has no code",
        "`TOTAL` has the type int",
        "`TOTAL` has no element 1",
    ];
    assert_eq!(errors.map(|error| error.to_string()), expected);
}

#[test]
fn an_unbound_external_faults_until_there_is_a_default() {
    for mut machine in machines::<()>(LOOP) {
        let fault = fault(call(&mut machine, "sum", &[3.into()]));
        assert_eq!((fault.kind(), fault.position()), (FaultKind::Target, Some(55)));
        machine.bind_default(|call| Ok(call.arguments().next().unwrap()));
        assert_eq!(sum(&mut machine, 3), 15);
    }
}

#[test]
fn a_nested_run_changes_what_a_waiting_reference_reads() {
    for mut machine in machines::<bool>(LOOP) {
        let ask = |call: &mut Call<bool>, x: i32| {
            let is_nested = std::mem::replace(call.data_mut(), true);
            if is_nested { x } else { sum(call, 4) * 1000 }
        };
        machine.bind("ask", ask).unwrap();
        assert_eq!(call(&mut machine, "pending", &[]).unwrap(), (24_000 + 24 + 100).into());
    }
}

#[test]
fn a_nested_run_cannot_change_its_callers_entries() {
    for mut machine in machines::<()>(LOOP) {
        machine.set("total", 7).unwrap();
        machine.bind("ask", |c: &mut Call<()>, _: i32| call(c, "negate", &[]).is_ok()).unwrap();
        assert_eq!(call(&mut machine, "pending", &[]).unwrap(), 108.into());
    }
}

#[test]
fn an_override_in_mid_loop_reaches_inlined_calls() {
    for mut machine in machines::<()>(LOOP) {
        let ask = |call: &mut Call<()>, x: i32| {
            if x == 5 {
                call.bind("twice", |_: &mut Call<()>, _: i32| 1000).unwrap();
            }
            1
        };
        machine.bind("ask", ask).unwrap();
        assert_eq!(sum(&mut machine, 10), 5 * 3 + 5 * 1001);
        assert_eq!(
            call(&mut machine, "twice", &[4.into()]).unwrap(),
            8.into(),
            "the host still calls the script"
        );
        machine.remove_override("twice").unwrap();
        assert_eq!(sum(&mut machine, 4), 12);
    }
}

#[test]
fn a_write_to_a_constant_reaches_folded_code() {
    for mut machine in machines::<()>(LOOP) {
        let step = machine.symbol("step").unwrap();
        machine
            .bind("ask", move |call: &mut Call<()>, x: i32| {
                call.set(step, if x > 5 { 1 } else { 100 }).is_err()
            })
            .unwrap();
        assert_eq!(sum(&mut machine, 10), 505);
    }
}

#[test]
fn each_error_policy_is_followed() {
    for (recovery, result) in
        [(Recovery::Fail, None), (Recovery::Return, Some(10)), (Recovery::Continue, Some(15))]
    {
        for mut machine in machines::<Vec<String>>(LOOP) {
            machine.on_fault(move |log, fault| {
                log.push(format!("{} {}", fault.kind(), sites(fault.trace())));
                recovery
            });
            assert_eq!(call(&mut machine, "outer", &[]).ok(), result.map(Value::Int));
            assert_eq!(machine.data(), &["divide DIVIDE@138 OUTER@146"]);
        }
    }
}

#[test]
fn a_host_error_is_a_fault_that_keeps_its_cause() {
    for mut machine in machines::<()>(LOOP) {
        machine
            .bind("ask", |_: &mut Call<()>, _: i32| Ok::<i32, HostError>("x".parse::<i32>()?))
            .unwrap();
        let fault = fault(call(&mut machine, "sum", &[1.into()]));
        assert_eq!(
            fault.to_string(),
            "host in SUM at 55: `ASK` failed: invalid digit found in string"
        );
        assert!(fault.host_error().unwrap().downcast_ref::<std::num::ParseIntError>().is_some());
    }
}

#[test]
fn limits_stop_every_runaway() {
    for mut machine in machines::<u32>(LOOP) {
        let mut limits = machine.limits();
        (limits.budget, limits.call_depth, limits.nesting) = (Some(1_000_003), 200_000, 10);
        machine.set_limits(limits);
        assert_eq!(fault(call(&mut machine, "forever", &[])).kind(), FaultKind::Budget);
        assert_eq!(machine.stats().instructions, 1_000_003);

        let deep = fault(call(&mut machine, "deep", &[]));
        assert_eq!((deep.kind(), deep.trace().frames().len()), (FaultKind::Depth, 200_000));

        let ask = |c: &mut Call<u32>, _: i32| {
            *c.data_mut() += 1;
            Ok::<_, HostError>(call(c, "pending", &[])? == 0.into())
        };
        machine.bind("ask", ask).unwrap();
        assert!(fault(call(&mut machine, "pending", &[])).to_string().contains("nesting"));
        assert_eq!(*machine.data(), 10);
    }
}

#[test]
fn a_panic_passes_through_and_leaves_the_machine_usable() {
    for mut machine in machines::<()>(LOOP) {
        let ask = |_: &mut Call<()>, x: i32| {
            if x == 7 { std::panic::resume_unwind(Box::new(x)) } else { x }
        };
        machine.bind("ask", ask).unwrap();
        let panic = catch_unwind(AssertUnwindSafe(|| sum(&mut machine, 20))).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&7));
        assert_eq!(sum(&mut machine, 3), 15);
    }
}

#[test]
fn objects_carry_members_and_tags_into_host_calls() {
    for mut machine in machines::<Vec<String>>(DUEL) {
        let [knight, troll, name, health] = ["knight", "troll", "fighter.name", "fighter.health"]
            .map(|name| machine.symbol(name).unwrap());
        let (knight, _) =
            (machine.instantiate(knight).unwrap(), machine.instantiate(troll).unwrap());
        machine.set_tag(knight, 42).unwrap();
        machine.set(knight.member(health), 13).unwrap();
        let report = move |call: &mut Call<Vec<String>>, who: Option<Object>, health: i32| {
            let who = who.unwrap();
            let name: Text = call.get(who.member(name))?;
            let line = format!("{name} {} {health} {}", call.tag(who)?, sites(&call.stack_trace()));
            call.data_mut().push(line);
            Ok::<_, HostError>(())
        };
        machine.bind("report", report).unwrap();
        assert_eq!(call(&mut machine, "duel", &[]).unwrap(), 2.into());
        assert_eq!(machine.data()[3], "the knight 42 -11 HIT@117 DUEL@186");
    }
}

#[test]
fn a_released_object_lives_until_no_script_refers_to_it() {
    let mut machine = machines::<()>(DUEL).next().unwrap();
    let [knight, troll] = ["knight", "troll"].map(|name| machine.symbol(name).unwrap());
    let [in_variable, replaced, _] =
        [knight, troll, troll].map(|instance| machine.instantiate(instance).unwrap());
    for object in [in_variable, replaced] {
        machine.release(object).unwrap();
    }
    let mut limits = machine.limits();
    limits.heap_bytes = 16 << 10;
    machine.set_limits(limits);
    for _ in 0..10_000 {
        let object = machine.instantiate(troll).expect("memory stays flat");
        machine.release(object).unwrap();
    }
    assert_eq!(machine.origin(in_variable).unwrap(), knight);
    assert!(matches!(machine.origin(replaced), Err(Error::ReleasedObject)));
    assert!((0..10_000).any(|_| matches!(machine.create_object(troll), Err(Error::OutOfMemory))));
}

/// `PLAIN` is what the game's compiler makes of `instance PLAIN(BAR_DEFAULT);`.
const BODYLESS: &str = ".format daedalus
    .class BAR count=1 | .int BAR.WIDTH member parent=BAR | .class OTHER
    .prototype BAR_DEFAULT parent=BAR
    .instance PLAIN parent=BAR_DEFAULT at=12 | .instance HOLDER parent=BAR
    .instance WIDE const parent=BAR | .instance STRANGER const parent=OTHER
    BAR_DEFAULT: pushi 180 | pushv BAR.WIDTH | movi | rsr
    bl BAR_DEFAULT | rsr
    WIDE: bl 12 | pushi 2 | pushv BAR.WIDTH | mulmovi | rsr
    STRANGER: rsr";

#[test]
fn an_instance_without_a_body_can_be_initialised() {
    for mut machine in machines::<()>(BODYLESS) {
        let [bar, width, wide] =
            ["bar", "bar.width", "wide"].map(|name| machine.symbol(name).unwrap());
        for (instance, expected) in [("plain", 180), ("wide", 360)] {
            let object = machine.instantiate(instance).unwrap();
            assert_eq!(machine.get::<i32>(object.member(width)).unwrap(), expected);
        }
        let error = machine.instantiate("holder").unwrap_err();
        assert_eq!(error.to_string(), "`HOLDER` is not an instance with code");
        assert_eq!(Vec::from_iter(machine.program().instances_of(bar)), [wide]);
    }
}

#[test]
fn an_origin_follows_the_latest_initialisation() {
    for mut machine in machines::<()>(BODYLESS) {
        let object = machine.create_object("bar").unwrap();
        for name in ["wide", "plain"] {
            machine.initialise(name, object).unwrap();
            assert_eq!(machine.origin(object).unwrap(), machine.symbol(name).unwrap());
        }
        let error = machine.initialise("stranger", object).unwrap_err();
        assert_eq!(error.to_string(), "`STRANGER` is not an instance of the object's class `BAR`");
        let save = machine.save().unwrap();
        machine.restore(&save).unwrap();
        assert_eq!(machine.origin(object).unwrap(), machine.symbol("plain").unwrap());
    }
}

#[test]
fn a_file_with_more_or_less_than_its_code_loads_and_round_trips() {
    let listing =
        ".format daedalus | .func FIRST const returns=int | .func SECOND const returns=int
        FIRST: pushi 1 | rsr | SECOND: pushi 2 | rsr";
    let whole = assemble(listing);
    let mut files = vec![[&whole[..], &[0; 4]].concat(), [&whole[..], &[b'\n'; 999]].concat()];
    files.extend((1..=6).map(|missing| whole[..whole.len() - missing].to_vec()));
    let registry = Registry::default();
    for file in files {
        let listed = registry.require("daedalus").unwrap().list(&file, None).unwrap();
        assert_eq!(assemble(&listed), file);
        for mut machine in machines::<()>(&listed) {
            assert_eq!(machine.call::<i32>("first", ()).unwrap(), 1);
            let second = call(&mut machine, "second", &[]);
            if file.len() < whole.len() {
                assert_eq!(fault(second).kind(), FaultKind::Target);
            } else {
                assert_eq!(second.unwrap(), 2.into());
            }
        }
    }
}

#[test]
fn members_of_null_follow_the_policy() {
    for mut machine in machines::<()>(DUEL) {
        machine.bind_default(|_| Ok(Value::Void));
        assert_eq!(call(&mut machine, "duel", &[]).unwrap(), 1.into());
        assert!(machine.take_null_accesses().is_empty());

        machine.set_null_policy(NullPolicy::Log);
        call(&mut machine, "duel", &[]).unwrap();
        let positions: Vec<_> =
            machine.take_null_accesses().iter().map(|access| access.position).collect();
        assert_eq!(positions, [100, 100, 106, 117, 132]);

        machine.set_null_policy(NullPolicy::Fault);
        assert_eq!(
            fault(call(&mut machine, "duel", &[])).to_string(),
            "null in HIT at 100: `FIGHTER.HEALTH` is used on null"
        );
    }
}

#[test]
fn symbols_tell_their_headers() {
    let program = Program::load(&assemble(DUEL)).unwrap();
    let info = |name: &str| program.info(program.find(name).unwrap());
    let names = |symbols: Vec<Symbol>| {
        symbols.into_iter().map(|s| program.info(s).to_string()).collect::<Vec<_>>()
    };
    assert_eq!(
        names(program.instances_of(info("Fighter").symbol()).collect()),
        ["KNIGHT", "TROLL"]
    );
    assert_eq!(
        names(info("troll").members().collect()),
        ["FIGHTER.NAME", "FIGHTER.HEALTH", "FIGHTER.STRENGTH"]
    );
    assert_eq!(names(info("hit").parameters().collect()), ["HIT.ATTACKER", "HIT.VICTIM"]);
    assert_eq!((info("hit").result(), info("hit").address()), (Some(Type::Int), Some(68)));
    assert_eq!(
        (info("$10000").ty(), info("$10000").name()),
        (SymbolType::String, &b"\xff10000"[..])
    );
}
