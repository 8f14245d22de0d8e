//! Tests of when code is compiled, and of how machines share it.

use std::time::{Duration, Instant};

use scriptlift::pxd::{Call, Machine};
use scriptlift::{Config, Engine, ExitReason, daedalus};

use crate::{COUNTDOWN, assemble, jit};

const SPIN: &str = ".format pxd
    .program spin locals=2 | iconst_0 | istore 1
    top: iload 1 | iconst_1 | iadd | istore 1 | goto top";

#[test]
fn a_hot_loop_is_entered_from_the_interpreter() {
    let module = Config::new().hot_threshold(100).background(false).load(&assemble(SPIN)).unwrap();
    let mut machine = Machine::new(&module, ());
    machine.set_turn_length(Some(10_000));
    machine.run_frame(0);
    let stats = machine.stats();
    assert_eq!(stats.instructions, 10_000);
    assert!((9400..9600).contains(&stats.native_instructions), "{stats:?}");
}

#[test]
fn auto_compiles_without_making_the_script_wait() {
    let module = Config::new().load(&assemble(SPIN)).unwrap();
    let (mut machine, started) = (Machine::new(&module, ()), Instant::now());
    while machine.stats().native_instructions == 0 {
        assert!(started.elapsed() < Duration::from_secs(120), "nothing was ever compiled");
        machine.run_frame(0);
    }
    let report = module.compile_report();
    assert_eq!((report.compiled, report.waited), (1, Duration::ZERO));
    assert!(machine.stats().instructions >= 1_000_000, "a short run would have paid for it");
}

#[test]
fn cold_code_is_never_compiled() {
    let module = Config::new().background(false).load(&assemble(COUNTDOWN)).unwrap();
    assert_eq!(Machine::new(&module, ()).call::<i32>("fibonacci", (5,)).unwrap(), 5);
    assert_eq!(module.compile_report().compiled, 0);
}

#[test]
fn everything_can_be_compiled_at_start_up() {
    let module = Config::new().load(&assemble(COUNTDOWN)).unwrap();
    assert_eq!(module.compile_all().compiled, 3);
    let mut machine = Machine::new(&module, ());
    machine.call::<i32>("fibonacci", (5,)).unwrap();
    assert_eq!(machine.stats().native_instructions, machine.stats().instructions);
}

#[test]
fn machines_on_several_threads_share_code_but_not_overrides() {
    let module = jit().load(&assemble(COUNTDOWN)).unwrap();
    assert_eq!(Machine::new(&module, ()).call::<i32>("fibonacci", (2,)).unwrap(), 1);
    let threads: Vec<_> = (0..4)
        .map(|index| {
            let mut machine = Machine::new(&module, ());
            if index == 0 {
                machine.bind("fibonacci", |_: &mut Call<()>, _: i32| 1).unwrap();
            }
            std::thread::spawn(move || machine.call::<i32>("fibonacci", (20,)).unwrap())
        })
        .collect();
    let results: Vec<_> = threads.into_iter().map(|thread| thread.join().unwrap()).collect();
    assert_eq!(results, [2, 6765, 6765, 6765]);
    // The function is compiled twice: once inlined into itself, and once without inlining for the machine with the
    // override.
    assert_eq!(module.compile_report().compiled, 2);
}

#[test]
fn deep_recursion_fits_a_small_native_stack() {
    let file = assemble(".format daedalus | .func DEEP const | DEEP: bl DEEP | rsr");
    let mut machine = daedalus::Machine::new(&jit().load(&file).unwrap(), ());
    let deep = machine.symbol("deep").unwrap();
    let mut limits = machine.limits();
    limits.call_depth = 1;
    machine.set_limits(limits);
    // Compile the function on this thread, since the compiler needs more stack than the script.
    machine.call::<()>(deep, ()).unwrap_err();
    limits.call_depth = 100_000;
    machine.set_limits(limits);
    let run = move || machine.call::<()>(deep, ()).err().map(|_| machine.stats());
    let stats = std::thread::Builder::new()
        .stack_size(160 << 10)
        .spawn(run)
        .unwrap()
        .join()
        .unwrap()
        .unwrap();
    assert!(stats.native_instructions > 99_000 && stats.exits.get(ExitReason::NativeStack) > 0);
}

#[test]
fn an_irregular_function_is_interpreted_and_says_why() {
    let module = jit()
        .load(&assemble(".format daedalus | .func LOW const returns=int | LOW: cmpl | rsr"))
        .unwrap();
    let mut machine = daedalus::Machine::new(&module, ());
    assert_eq!(machine.call::<i32>("low", ()).unwrap(), -1);
    assert_eq!(machine.stats().native_instructions, 0);
    let refusal = &module.compile_report().refused[0];
    assert_eq!(format!("{} {}", refusal.function, refusal.reason), "LOW pops below its frame at 0");
}

#[test]
fn a_profile_counts_inlined_code_as_its_own_function() {
    let listing = ".format pxd
        .function leaf outputs=1 | iconst_1 | ireturn
        .program main | top: call leaf | pop | goto top";
    for engine in [Engine::Interpreter, Engine::Jit] {
        let module = Config::new().engine(engine).profile(true).load(&assemble(listing)).unwrap();
        let mut machine = Machine::new(&module, ());
        machine.set_turn_length(Some(500));
        machine.run_frame(0);
        let rows: Vec<_> = machine
            .profile()
            .iter()
            .map(|row| format!("{} {}", row.name, row.stats.instructions))
            .collect();
        assert_eq!(rows, ["main 300", "leaf 200"]);
    }
}
