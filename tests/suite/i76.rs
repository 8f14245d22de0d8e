//! The Interstate '76 host API, in every engine.

use scriptlift::i76::{Call, Error, FaultKind, InstanceState, Machine, Outcome, Watchdog};
use scriptlift::tools::Registry;
use scriptlift::{HostError, Recovery};

use crate::{AMBUSH, assemble, jit, modules, sites};

type Log = Vec<String>;

fn machines(listing: &str) -> [Machine<Log>; 4] {
    modules(listing).map(|module| Machine::new(&module, Log::new()).unwrap())
}

const SPIN: &str = ".format i76 | .cells 0 0 | .machine spin 0 | .machine count 1
    spin: ARG_VAL -2 | ACTION inc | JMP spin
    count: ARG_VAL -2 | ACTION inc | YIELD count";

#[test]
fn a_mission_runs_to_its_outcome() {
    for mut machine in machines(AMBUSH) {
        assert_eq!(machine.unbound().count(), 4);
        let is_within =
            |call: &mut Call<Log>, _: i32, _: i32, range: i32| call.cells()[2] * 50 >= range;
        machine.bind("isWithin", is_within).unwrap();
        machine.bind("isDead", |call: &mut Call<Log>| !call.data().is_empty()).unwrap();
        machine.bind_default(|call| {
            let line = format!(
                "{} {:?} {}",
                call.name().escape_ascii(),
                call.arguments(),
                sites(&call.stack_trace())
            );
            call.data_mut().push(line);
        });
        for frame in 0..6 {
            assert!(machine.run_frame(frame as f32).is_empty());
        }
        assert_eq!(machine.data(), &["attack [1, 0, 0] sub_0@11", "successAll [2] sub_14@21"]);
        assert_eq!((machine.cells(), machine.instances().count()), (&[0, 1, 4][..], 0));
        assert_eq!([4.5, 5.0].map(|clock| machine.outcome(clock)), [None, Some(Outcome::Won)]);
    }
}

#[test]
fn the_watchdog_faults_or_suspends_on_the_exact_instruction() {
    for mut machine in machines(SPIN) {
        let faults = machine.run_frame(0.0);
        assert_eq!((faults[0].kind(), machine.cells()), (FaultKind::Budget, &[333, 1][..]));
        assert!(machine.is_slow() && machine.instances().count() == 1);
    }
    for mut machine in machines(SPIN) {
        machine.set_fault_ends_frame(true);
        assert_eq!((machine.run_frame(0.0).len(), machine.cells()), (1, &[333, 0][..]));
    }
    for mut machine in machines(SPIN) {
        machine.set_watchdog(Watchdog::Suspend);
        assert!((0..3).all(|_| machine.run_frame(0.0).is_empty()));
        let first = machine.instances().next().unwrap();
        assert_eq!(machine.state_of(first), InstanceState::Interrupted);
        assert_eq!(machine.cells(), [1000, 3]);
        assert!(machine.kill(first) && machine.run_frame(0.0).is_empty());
        assert_eq!(machine.cells(), [1000, 4]);
    }
}

#[test]
fn dec_and_rand_can_change_under_compiled_code() {
    let listing = ".format i76 | .cells 0 0 | .machine go 0 1
        go: ARG_VAL -3 | ACTION dec | ARG_VAL -2 | PUSH 100 | ARG_REF 1 | ACTION rand | POP 1 | YIELD go";
    for mut machine in machines(listing) {
        for _ in 0..5 {
            drop(machine.run_frame(0.0));
        }
        machine.seed_rand(1);
        machine.run_frame(0.0);
        assert_eq!(machine.cells(), [-6, 41]);
        machine.set_dec_adds(true);
        machine.on_rand(|_| 1234);
        machine.run_frame(0.0);
        assert_eq!(machine.cells(), [-5, 34]);
    }
}

#[test]
fn a_host_that_begins_to_observe_misses_nothing() {
    let listing = ".format i76 | .cells 0 | .machine go 0
        go: ARG_VAL -2 | ACTION isDead | ARG_VAL -2 | ACTION inc | YIELD go";
    for mut machine in machines(listing) {
        let is_dead = |call: &mut Call<Log>, turns: i32| {
            if turns == 5 {
                call.on_action(|log, event| log.push(format!("{} {}", event.name, event.flag)));
            }
            7
        };
        machine.bind("isDead", is_dead).unwrap();
        for _ in 0..6 {
            drop(machine.run_frame(0.0));
        }
        assert_eq!(machine.data(), &["isDead 7", "inc 7"]);
    }
}

#[test]
fn a_failed_action_stops_its_instance_or_is_skipped() {
    for recovery in [Recovery::Fail, Recovery::Continue] {
        for mut machine in machines(AMBUSH) {
            let fail = |_: &mut Call<Log>| Err::<bool, _>(HostError::new("no such entity"));
            machine.bind("isDead", fail).unwrap();
            machine.on_fault(move |_, _| recovery);
            let faults: Vec<_> = (0..4).flat_map(|_| machine.run_frame(0.0)).collect();
            let kinds: Vec<_> = faults.iter().map(|fault| fault.kind()).collect();
            match recovery {
                Recovery::Fail => {
                    assert_eq!((kinds, machine.cells()[2]), (vec![FaultKind::Host], 1))
                }
                _ => assert_eq!((kinds, machine.cells()[2]), (vec![], 4)),
            }
        }
    }
}

#[test]
fn a_binding_that_does_not_fit_is_refused() {
    let [mut machine, ..] = machines(AMBUSH);
    let errors = [
        machine.bind("fly", |_: &mut Call<Log>| ()),
        machine.bind("inc", |_: &mut Call<Log>| ()),
        machine.bind("isDead", |_: &mut Call<Log>| ()),
        machine.bind("isDead", |_: &mut Call<Log>, _: i32, _: i32| true),
    ];
    assert_eq!(
        errors.map(|error| error.unwrap_err().to_string()),
        [
            "there is no action or routine `fly`",
            "`inc` belongs to the language, and cannot be bound",
            "`isDead` returns a value",
            "`isDead` takes 1 arguments, not 2",
        ]
    );
}

#[test]
fn a_mission_with_an_unknown_action_loads_and_does_not_link() {
    let module = jit().load(&assemble(".format i76 | .action null | .action fly")).unwrap();
    assert!(matches!(Machine::new(&module, ()), Err(Error::Link { index: 1, .. })));
}

#[test]
fn a_bare_payload_loads_but_is_not_detected() {
    let file = assemble(&SPIN.replace(".cells", ".bare | .cells"));
    assert!(Registry::default().detect(&file).is_none());
    assert_eq!(Machine::new(&jit().load(&file).unwrap(), ()).unwrap().instances().count(), 2);
}

#[test]
fn a_routine_is_overridden_and_an_action_runs_another_instance() {
    let listing = ".format i76 | .cells 0 0 | .machine main 0 | .machine tick 1
        bump: ARG_VAL -2 | ACTION inc | RET 1
        main: PUSH_VAL -2 | CALL bump | ARG_VAL -2 | ACTION isDead | YIELD main
        tick: ARG_VAL -2 | ACTION inc | YIELD tick";
    for mut machine in machines(listing) {
        let is_dead = |call: &mut Call<Log>| {
            let (own, other) = (call.instance(), call.instances().last().unwrap());
            call.run_turn(own).is_err() && call.run_turn(other).is_ok()
        };
        machine.bind("isDead", is_dead).unwrap();
        for _ in 0..4 {
            drop(machine.run_frame(0.0));
        }
        assert_eq!(machine.cells(), [4, 8]);
        machine
            .bind("sub_0", |call: &mut Call<Log>, cell: i32| call.set_argument(0, cell + 10))
            .unwrap();
        machine.run_frame(0.0);
        machine.remove_override("sub_0").unwrap();
        machine.run_frame(0.0);
        assert_eq!(machine.cells(), [15, 12]);
    }
}
