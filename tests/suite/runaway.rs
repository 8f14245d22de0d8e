//! Checks that scripts that would hang their host, or overflow its stack, are stopped at the same instruction in every
//! engine.

use std::fmt::Debug;

use scriptlift::{Limits, Loadable, Module, Recovery, Text, daedalus, gsc, i76, pathologic, pxd};

use crate::modules;

/// Runs a listing in every engine, checks that the results are equal, and returns that result.
#[track_caller]
fn agreed<P: Loadable, R: Debug + PartialEq>(listing: &str, run: impl Fn(&Module<P>) -> R) -> R {
    let [first, others @ ..] = modules(listing).each_ref().map(run);
    for other in others {
        assert_eq!(other, first);
    }
    first
}

/// Divides the work limit by 100, and the budget too if it is over 1000, so that a test is quick.
fn hundredth(mut limits: Limits) -> Limits {
    limits.work /= 100;
    limits.budget = limits.budget.map(|budget| if budget > 1000 { budget / 100 } else { budget });
    limits
}

#[track_caller]
fn assert_out_of_work(message: &str) {
    assert!(message.contains("the limit `work` is 5000000;"), "{message}");
}

/// PxdScript code that leaves two equal strings of 256 KiB in the locals 1 and 2.
const PXD_LONG_STRINGS: &str = "ldc_string \"0\" | astore 1 | ldc_int 18 | istore 3
    double: aload 1 | aload 1 | aadd | astore 1
    iload 3 | iconst_1 | isub | dup | istore 3 | ifne double
    ldc_string \"\" | aload 1 | aadd | astore 2";

#[test]
fn a_pxd_loop_of_slow_instructions_is_stopped() {
    for body in [
        "aload 1 | aload 2 | aadd | pop",
        "aload 1 | aload 2 | if_acmpeq again",
        "aload 1 | cast_stringtoint | pop",
        "aload 1 | iconst_0 | iconst_0 | setint_ply",
        "iconst_1 | iconst_0 | idiv | pop",
    ] {
        let listing = format!(
            ".format pxd | .function f locals=3 | {PXD_LONG_STRINGS} | again: {body} | goto again"
        );
        let (message, instructions) = agreed(&listing, |module| {
            let mut machine = pxd::Machine::new(module, ());
            let limits = hundredth(machine.limits());
            machine.set_limits(limits);
            machine.on_fault(|_, _| Recovery::Continue);
            machine.on_setint(|_, _, _: Text, _, _| {});
            (machine.call::<()>("f", ()).unwrap_err().to_string(), machine.stats().instructions)
        });
        assert_out_of_work(&message);
        assert!(instructions < 200_000, "{body}: {instructions}");
    }
}

#[test]
fn a_pxd_frame_ends_although_each_instance_starts_another() {
    let listing = ".format pxd | .program a trigger=on_init
        ldc_string \"\" | iconst_0 | iconst_0 | setint_ply | ldc_int 1000 | sleep | nop";
    let (faults, _) = agreed(listing, |module| {
        let mut machine = pxd::Machine::new(module, ());
        let limits = hundredth(machine.limits());
        machine.set_limits(limits);
        machine.on_setint(|call, _, _, _, _| _ = call.fire(pxd::Trigger::Init, ""));
        let faults: Vec<_> = machine.run_frame(0).iter().map(ToString::to_string).collect();
        assert!(machine.run_frame(1).is_empty());
        (faults, machine.stats().instructions)
    });
    assert_eq!(faults.len(), 1);
    assert_out_of_work(&faults[0]);
}

#[test]
fn pxd_turns_and_nested_calls_share_the_work_of_a_frame() {
    let listing = ".format pxd | .function spin | again: goto again
        .program a trigger=on_init | more: ldc_string \"\" | iconst_0 | iconst_0 | setint_ply | goto more";
    let (message, instructions) = agreed(listing, |module| {
        let mut machine = pxd::Machine::new(module, ());
        let limits = hundredth(machine.limits());
        machine.set_limits(limits);
        machine.on_setint(|call, _, _, _, _| _ = call.call::<()>("spin", ()));
        (machine.run_frame(0)[0].to_string(), machine.stats().instructions)
    });
    assert_out_of_work(&message);
    assert_eq!(instructions / 10_000_000, 2);
}

#[test]
fn one_whole_budget_and_any_work_without_a_budget_are_no_fault() {
    agreed(".format pxd | .program a trigger=on_init | again: goto again", |module| {
        let mut machine = pxd::Machine::new(module, ());
        let limits = hundredth(machine.limits());
        machine.set_limits(limits);
        machine.set_turn_length(None);
        assert!(machine.run_frame(0).is_empty() && machine.run_frame(1).is_empty());
        assert_eq!(machine.stats().instructions, 20_000_000);
    });
    agreed(
        &format!(".format pxd | .function f locals=3 | {PXD_LONG_STRINGS} | return"),
        |module| {
            let mut machine = pxd::Machine::new(module, ());
            let mut limits = machine.limits();
            (limits.budget, limits.work) = (None, 0);
            machine.set_limits(limits);
            machine.call::<()>("f", ()).unwrap();
        },
    );
}

#[test]
fn a_pathologic_loop_of_slow_instructions_is_stopped() {
    let doublings = "Add2 s1 s1 -> s1 | ".repeat(17);
    let many_slots = format!("PushV{} | Pop 5000", " int".repeat(5000));
    for body in [
        "Add s1 s1 | Pop 1",
        "Eq s1 s1 | Pop 1",
        "PushV string | Eq2 s2 s2 -> s1 | Pop 1",
        "Func Read s1",
        "Func Absent",
        &many_slots,
    ] {
        let listing = format!(
            ".format pathologic | .entry main | .task | main: PushS \"a\" | {doublings} again: {body} | Jump again"
        );
        let (message, _) = agreed(&listing, |module| {
            let mut machine = pathologic::Machine::new(module, ());
            let mut limits = machine.limits();
            (limits.work, limits.budget) = (limits.work / 100, Some(100_000));
            machine.set_limits(limits);
            machine.on_fault(|_, _| Recovery::Continue);
            machine.bind("Read", |_: &mut pathologic::Call<()>, _: pathologic::WideText| {});
            let instance = machine.spawn().unwrap();
            (machine.run(instance, 0.0).unwrap_err().to_string(), machine.stats().instructions)
        });
        assert_out_of_work(&message);
    }
}

#[test]
fn pathologic_events_and_nested_runs_share_the_work_of_a_run() {
    let listing = ".format pathologic | .entry main | .task | .event 0 main
        main: Func More | again: Jump again";
    let queue = |call: &mut pathologic::Call<()>| {
        let instance = call.instance();
        _ = call.send_event(instance, 0, ());
    };
    let nest = |call: &mut pathologic::Call<()>| {
        for _ in 0..2 {
            let instance = call.spawn().unwrap();
            _ = call.run(instance, 0.0);
        }
    };
    for (more, is_fault) in [(queue as fn(&mut pathologic::Call<()>), true), (nest, false)] {
        let (outcome, instructions) = agreed(listing, |module| {
            let mut machine = pathologic::Machine::new(module, ());
            let mut limits = hundredth(machine.limits());
            limits.nesting = 20;
            machine.set_limits(limits);
            machine.bind_default(more);
            let instance = machine.spawn().unwrap();
            (
                machine.run(instance, 0.0).map_err(|error| error.to_string()),
                machine.stats().instructions,
            )
        });
        assert_eq!(outcome.inspect_err(|message| assert_out_of_work(message)).is_err(), is_fault);
        assert!((300_000..600_000).contains(&instructions), "{instructions}");
    }
}

#[test]
fn an_i76_frame_of_faults_that_are_passed_over_is_cut_short() {
    let machines = ".machine main | ".repeat(100);
    let listing = format!(".format i76 | {machines} main: ACTION playScene | JMP main");
    let (last, instructions) = agreed(&listing, |module| {
        let mut machine = i76::Machine::new(module, None).unwrap();
        let limits = hundredth(machine.limits());
        machine.set_limits(limits);
        machine.on_fault(|last, fault| {
            *last = Some(fault.clone());
            Recovery::Continue
        });
        assert!(machine.run_frame(0.0).is_empty());
        assert_eq!(machine.instances().count(), 100);
        (machine.data().as_ref().unwrap().to_string(), machine.stats().instructions)
    });
    assert_out_of_work(&last);
    assert!(instructions < 20_000, "{instructions}");
}

#[test]
fn i76_turns_that_give_each_other_turns_come_to_an_end() {
    let machines = ".machine main | ".repeat(20);
    agreed(&format!(".format i76 | {machines} main: ACTION killCB | YIELD main"), |module| {
        let mut machine = i76::Machine::new(module, String::new()).unwrap();
        let limits = hundredth(machine.limits());
        machine.set_limits(limits);
        machine.bind_default(|call| {
            for instance in call.instances().collect::<Vec<_>>() {
                if let Err(i76::Error::Fault(fault)) = call.run_turn(instance) {
                    *call.data_mut() = fault.to_string();
                }
            }
        });
        assert!(machine.run_frame(0.0).is_empty());
        assert_out_of_work(machine.data());
        machine.stats().instructions
    });
}

/// Checks unbounded recursion through the host on a thread with a small stack: a host function runs the script that has
/// called it. `nest` returns the innermost error and the number of levels. Any compilation happens on that thread too.
fn check_small_stack<P: Loadable>(listing: &str, nest: fn(&Module<P>) -> (String, u32)) {
    for kib in [128, 320] {
        // One thread serves all engines. glibc may give a new thread a larger stack that another has left.
        let (module_sender, modules) = std::sync::mpsc::channel::<Module<P>>();
        let (result_sender, results) = std::sync::mpsc::channel();
        let serve = move || {
            for module in modules {
                result_sender.send(nest(&module)).unwrap();
            }
        };
        let thread = std::thread::Builder::new().stack_size(kib << 10).spawn(serve).unwrap();
        let (message, levels) = agreed(listing, |module| {
            module_sender.send(module.clone()).unwrap();
            results.recv().unwrap()
        });
        drop(module_sender);
        thread.join().unwrap();
        assert!(message.contains("a larger stack"), "{message}");
        assert!((4..64).contains(&levels), "{levels}");
    }
}

type Nested = (String, u32);

/// Counts one level of nesting, and keeps the first error, which is the innermost.
fn record_level<T>((innermost, levels): &mut Nested, outcome: Result<T, impl ToString>) {
    *levels += 1;
    if let Err(error) = outcome
        && innermost.is_empty()
    {
        *innermost = error.to_string();
    }
}

#[test]
fn nested_daedalus_calls_stop_before_a_small_stack_does() {
    // Each level first recurses, which takes native stack only in compiled code.
    let listing =
        ".format daedalus | .func BACK const external | .func DEEP const count=1 | .int DEEP.N
        DEEP: pushv DEEP.N | movi | pushv DEEP.N | bz base
        pushi 1 | pushv DEEP.N | sub | bl DEEP | rsr | base: be BACK | rsr";
    check_small_stack(listing, |module| {
        let mut machine = daedalus::Machine::new(module, Nested::default());
        let mut limits = machine.limits();
        limits.call_depth = 1 << 20;
        machine.set_limits(limits);
        let back = |call: &mut daedalus::Call<Nested>| {
            let outcome = call.call::<()>("deep", (2000,));
            record_level(call.data_mut(), outcome);
        };
        machine.bind("back", back).unwrap();
        machine.call::<()>("deep", (2000,)).unwrap();
        machine.into_data()
    });
}

#[test]
fn nested_gsc_threads_stop_before_a_small_stack_does() {
    let listing = ".format gsc | .function main | CheckClearParams
        PreScriptCall | ScriptFunctionCall back 0 | DecTop | End";
    fn start(store: &mut gsc::Store<Nested>) {
        let (main, level) = (store.program().function("main").unwrap(), store.level());
        let outcome = store.start(main, level, ());
        record_level(store.data_mut(), outcome);
    }
    check_small_stack(listing, |module| {
        let mut machine = gsc::Machine::new(module, Nested::default());
        let mut limits = machine.limits();
        limits.call_depth = 1000;
        machine.set_limits(limits);
        machine.bind("back", |call: &mut gsc::Call<Nested>| start(call));
        start(&mut machine);
        machine.into_data()
    });
}

#[test]
fn nested_runs_of_the_vms_with_turns_stop_before_a_small_stack_does() {
    let listing =
        ".format pxd | .function f | ldc_string \"\" | iconst_0 | iconst_0 | setint_ply | return";
    check_small_stack(listing, |module| {
        let mut machine = pxd::Machine::new(module, Nested::default());
        machine.on_setint(|call, _, _, _, _| {
            let outcome = call.call::<()>("f", ());
            record_level(call.data_mut(), outcome);
        });
        machine.call::<()>("f", ()).unwrap();
        machine.into_data()
    });

    fn run_another(store: &mut pathologic::Store<Nested>) {
        let instance = store.spawn().unwrap();
        let outcome = store.run(instance, 0.0);
        record_level(store.data_mut(), outcome);
    }
    check_small_stack(
        ".format pathologic | .entry main | .task | main: Func Back | Return 0",
        |module| {
            let mut machine = pathologic::Machine::new(module, Nested::default());
            machine.bind_default(|call| run_another(call));
            run_another(&mut machine);
            machine.into_data()
        },
    );

    let machines = ".machine main | ".repeat(100);
    check_small_stack(&format!(".format i76 | {machines} main: ACTION killCB | RET 0"), |module| {
        let mut machine = i76::Machine::new(module, Nested::default()).unwrap();
        machine.bind_default(|call| {
            let next = i76::Instance::from_index(call.instance().index() as u32 + 1);
            let outcome = call.run_turn(next);
            record_level(call.data_mut(), outcome);
        });
        machine.run_turn(i76::Instance::from_index(0)).unwrap();
        machine.into_data()
    });
}
