//! The PxdScript host API, in every engine.

use std::panic::{AssertUnwindSafe, catch_unwind};

use scriptlift::pxd::{Call, Error, FaultKind, InstanceState, Machine, Program, Trigger};
use scriptlift::{Recovery, Text};

use crate::{COUNTDOWN, modules, sites};

type Log = Vec<String>;

/// Returns one machine for each engine. Each machine logs the name and the value of every `setint`.
fn machines(listing: &str) -> impl Iterator<Item = Machine<Log>> + use<> {
    modules::<Program>(listing).into_iter().map(|module| {
        let mut machine = Machine::new(&module, Log::new());
        machine.on_setint(|call, _, name, _, value| call.data_mut().push(format!("{name}{value}")));
        machine
    })
}

/// Runs 999 frames, 100 ms apart, and returns the messages of their faults.
fn run_many_frames(machine: &mut Machine<Log>) -> Vec<String> {
    (1..1000)
        .flat_map(|frame| machine.run_frame(frame * 100))
        .map(|fault| fault.to_string())
        .collect()
}

const DOOR: &str = r#".format pxd
    .program door trigger=on_click argument=door
        ldc_string "open" | iconst_0 | iconst_0 | setint_mdl | sleep_trig
        ldc_string "shut" | iconst_0 | iconst_0 | setint_mdl"#;

#[test]
fn a_trigger_wakes_a_waiting_instance_or_starts_one() {
    for mut machine in machines(DOOR) {
        assert_eq!(machine.fire(Trigger::Pickup, "door").unwrap(), 0);
        machine.fire(Trigger::Click, "door").unwrap();
        machine.run_frame(0);
        let door = machine.instances().next().unwrap();
        assert_eq!(machine.state_of(door), InstanceState::Waiting);
        assert_eq!(sites(&machine.trace_of(door).unwrap()), "door@9");

        // The first wakes the door. The second finds nobody waiting.
        for _ in 0..2 {
            assert_eq!(machine.fire(Trigger::Click, "door").unwrap(), 1);
        }
        run_many_frames(&mut machine);
        assert_eq!(machine.data(), &["open0", "shut0", "open0"]);
        assert_eq!(machine.state_of(door), InstanceState::Ended);
    }
}

#[test]
fn an_instance_that_has_been_killed_is_not_counted_against_the_limit() {
    for mut machine in machines(DOOR) {
        let mut limits = machine.limits();
        limits.instances = 1;
        machine.set_limits(limits);
        machine.fire(Trigger::Click, "door").unwrap();
        assert!(machine.fire(Trigger::Click, "door").is_err());
        let door = machine.instances().next().unwrap();
        machine.kill(door);
        assert_eq!(machine.fire(Trigger::Click, "door").unwrap(), 1);
    }
}

#[test]
fn instances_that_start_each_other_meet_the_limit() {
    for mut machine in machines(DOOR) {
        let mut limits = machine.limits();
        limits.instances = 50;
        machine.set_limits(limits);
        machine.on_setint(|call, _, _, _, _| {
            if let Err(error) = call.fire(Trigger::Click, "door") {
                call.data_mut().push(error.to_string());
            }
        });
        machine.set_turn_length(Some(4));
        machine.fire(Trigger::Click, "door").unwrap();
        machine.run_frame(0);
        assert_eq!(
            (machine.instances().count(), &machine.data()[0][..]),
            (
                50,
                "there are too many instances; raise the limit with `Limits::instances` or `sl_set_limit`"
            )
        );
    }
}

#[test]
fn a_killed_instance_never_runs_again() {
    for mut machine in machines(COUNTDOWN) {
        machine.run_frame(0);
        let launch = machine.instances().next().unwrap();
        assert_eq!(machine.state_of(launch), InstanceState::Asleep(100));
        assert!(machine.kill(launch) && !machine.kill(launch));
        run_many_frames(&mut machine);
        assert_eq!(machine.data(), &["3...0"]);
    }
}

#[test]
fn the_host_supplies_functions_that_the_file_lacks() {
    let listing = r#".format pxd
        .program main | ldc_string "n" | iconst_3 | call repeat | iconst_0 | iconst_4 | call absent | setint_ply"#;
    for mut machine in machines(listing) {
        machine
            .bind("repeat", |_: &mut Call<Log>, text: Text, times: i32| {
                Text::from(text.repeat(times as usize))
            })
            .unwrap();
        machine.bind_default(|call: &mut Call<Log>| {
            let name = Text::from(call.name());
            call.data_mut().push(format!("no {name}"));
        });
        run_many_frames(&mut machine);
        assert_eq!(machine.data(), &["no absent", "nnn4"]);
    }
}

#[test]
fn an_override_can_call_the_function_that_it_replaces() {
    for mut machine in machines(COUNTDOWN) {
        let fibonacci = |call: &mut Call<Log>, n: i32| {
            if n == 18 { -call.call::<i32>("fibonacci", (n,)).unwrap() } else { n }
        };
        machine.bind("fibonacci", fibonacci).unwrap();
        run_many_frames(&mut machine);
        assert_eq!(machine.data().last().unwrap(), "-33");
        machine.remove_override("fibonacci").unwrap();
        assert_eq!(machine.call::<i32>("fibonacci", (20,)).unwrap(), 6765);
    }
}

#[test]
fn mistakes_of_the_host_are_named() {
    let mut machine = machines(COUNTDOWN).next().unwrap();
    let errors = [
        machine.bind("fibonacci", |_: &mut Call<Log>, _: Text| 0).unwrap_err(),
        machine.bind("fibonacci", |_: &mut Call<Log>, _: i32| ()).unwrap_err(),
        machine.call::<Text>("fibonacci", (1,)).unwrap_err(),
        machine.call::<i32>("fibonacci", ()).unwrap_err(),
        machine.call::<()>("launch", ()).unwrap_err(),
        machine.call::<()>("countdown", (1,)).unwrap_err(),
    ];
    let expected = [
        "`fibonacci` is not always given string as argument 1",
        "`fibonacci` returns a value",
        "`fibonacci` returns int, not string",
        "`fibonacci` takes 1 arguments, not 0",
        "there is no function `launch`",
        "unfinished in countdown at 27: a function that the host calls cannot sleep",
    ];
    assert_eq!(errors.map(|error| error.to_string()), expected);
}

#[test]
fn each_error_policy_is_followed_and_other_instances_go_on() {
    let listing = r#".format pxd
        .function risky outputs=1 | iconst_1 | iconst_0 | idiv | iconst_5 | iadd | ireturn
        .program first | ldc_string "first" | iconst_0 | call risky | setint_ply
        .program second | ldc_string "second" | iconst_0 | iconst_0 | setint_ply"#;
    for (recovery, first) in [
        (Recovery::Fail, None),
        (Recovery::Return, Some("first0")),
        (Recovery::Continue, Some("first5")),
    ] {
        for mut machine in machines(listing) {
            machine.on_fault(move |log, fault| {
                log.push(sites(fault.trace()));
                recovery
            });
            assert_eq!(run_many_frames(&mut machine).len(), usize::from(first.is_none()));
            let expected: Vec<_> =
                [Some("risky@2 first@12"), first, Some("second0")].into_iter().flatten().collect();
            assert_eq!(machine.data(), &expected);
        }
    }
}

#[test]
fn a_call_from_the_host_has_the_budget() {
    for mut machine in machines(COUNTDOWN) {
        let mut limits = machine.limits();
        limits.budget = Some(12_345);
        machine.set_limits(limits);
        let error = machine.call::<i32>("fibonacci", (40,)).unwrap_err();
        assert!(matches!(error, Error::Fault(fault) if fault.kind() == FaultKind::Budget));
        assert_eq!(machine.stats().instructions, 12_345);
    }
}

#[test]
fn hoarding_strings_stops_only_the_hoarder() {
    let listing = r#".format pxd
        .function hoard inputs=1 | aload 1 | ldc_string "x" | aadd | call hoard | return
        .program greedy | ldc_string "x"
        again: dup | aadd | dup | aadd | dup | aadd | dup | aadd | dup | aadd | dup | aadd
            dup | aadd | dup | aadd | dup | aadd | dup | aadd | dup | aadd | dup | aadd | call hoard
        .program modest | ldc_int 500 | sleep | iconst_1 | cast_inttostring | iconst_0 | iconst_0 | setint_ply"#;
    for mut machine in machines(listing) {
        let mut limits = machine.limits();
        limits.heap_bytes = 200 << 10;
        machine.set_limits(limits);
        let faults = run_many_frames(&mut machine);
        assert!(matches!(&faults[..], [only] if only.starts_with("memory in hoard")), "{faults:?}");
        assert_eq!(machine.data(), &["10"]);
    }
}

#[test]
fn a_panic_loses_only_the_instance_that_called() {
    for mut machine in machines(COUNTDOWN) {
        machine.fire(Trigger::Init, "").unwrap();
        machine.on_setint::<()>(|_, _, _, _, _| std::panic::resume_unwind(Box::new(())));
        assert!(catch_unwind(AssertUnwindSafe(|| machine.run_frame(0))).is_err());
        machine.on_setint(|call, _, _, _, value| call.data_mut().push(value.to_string()));
        run_many_frames(&mut machine);
        assert_eq!(machine.data(), &["0", "0", "0", "0", "2584"]);
    }
}
