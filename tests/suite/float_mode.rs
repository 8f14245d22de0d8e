//! Scripts compute alike under any floating-point mode of the host, and the host keeps its mode.
#![expect(unsafe_code, reason = "plays a host that changes the floating-point mode")]

use std::panic::{AssertUnwindSafe, catch_unwind};

use scriptlift::{Config, Module, Recovery, gsc, i76, pathologic};
use scriptlift_runtime::float_mode::FloatMode;

use crate::{assemble, modules};

/// Runs `host` in each mode, and checks that the mode is still set afterwards.
fn in_each_mode(host: impl Fn()) {
    for mode in FloatMode::NON_TRAPPING.into_iter().chain([FloatMode::TRAPPING]) {
        // SAFETY: these hosts only copy floats, and compare their bits.
        let (before, after) = unsafe {
            mode.run(|| {
                let before = FloatMode::current();
                host();
                (before, FloatMode::current())
            })
        };
        assert_eq!(before, after);
    }
}

/// A denormal product, a rounded quotient, a division by 0 and a rounded int, all of constants.
const ARITHMETIC: &str = ".format pathologic | .global float kept | .entry main | .task
    main: PushF 1e-20 | PushF 1e-20 | Mult s2 s1 pop=2 | Func See s1 | Pop 1
    PushF 1.0 | PushF 3.0 | Div s2 s1 pop=2 | Func See s1 | Pop 1
    PushF 1.0 | PushF 0.0 | Div s2 s1 pop=2 | Func See s1 | Pop 1
    PushF 0.1 | Func See s1 | Pop 1
    PushI 16777219 | Func See s1 | Pop 1
    PushV float | Func Get s1 | Func See s1 | Pop 1
    Return 0";

fn check_arithmetic(module: &Module<pathologic::Program>) {
    use pathologic::{Argument, Call, Machine, Value};
    const EXPECTED: [f32; 6] =
        [1e-20 * 1e-20, 1.0 / 3.0, f32::INFINITY, 0.1, 16_777_220.0, 16_777_216.0];

    let mode = FloatMode::current();
    let mut machine = Machine::new(module, Vec::new());
    machine.bind("See", move |call: &mut Call<Vec<u32>>, float: f32| {
        assert_eq!(FloatMode::current(), mode);
        call.data_mut().push(float.to_bits());
    });
    machine.bind("Get", |call: &mut Call<Vec<u32>>, result: Argument| call.set(result, 16_777_217));
    let instance = machine.spawn().unwrap();
    machine.run(instance, 0.0).unwrap();
    assert_eq!(machine.data(), &EXPECTED.map(f32::to_bits));

    machine.set_global(instance, "kept", 16_777_219).unwrap();
    let Value::Float(kept) = machine.global(instance, "kept").unwrap() else {
        panic!("it is a float")
    };
    assert_eq!(kept.to_bits(), EXPECTED[4].to_bits());
}

#[test]
fn code_that_is_assembled_compiled_and_run_in_any_mode_gives_the_same_floats() {
    in_each_mode(|| modules(ARITHMETIC).iter().for_each(check_arithmetic));
}

#[test]
fn a_background_thread_that_inherits_the_mode_folds_the_same_floats() {
    in_each_mode(|| {
        let module = Config::new().hot_threshold(0).load(&assemble(ARITHMETIC)).unwrap();
        while module.compile_report().compiled == 0 {
            check_arithmetic(&module);
            std::thread::yield_now();
        }
        check_arithmetic(&module);
    });
}

#[test]
fn gsc_gives_the_same_floats() {
    let listing = ".format gsc | .function main | CheckClearParams
        GetFloat 1e-20 | GetFloat 1e-20 | Multiply | GetFloat 3.0 | Divide | Return";
    in_each_mode(|| {
        for module in modules(listing) {
            let mut machine = gsc::Machine::new(&module, ());
            let (main, level) = (machine.program().function("main").unwrap(), machine.level());
            let gsc::Value::Float(result) = machine.start(main, level, ()).unwrap() else {
                panic!("it is a float")
            };
            assert_eq!(result.to_bits(), const { (1e-20_f32 * 1e-20 / 3.0).to_bits() });
        }
    });
}

#[test]
fn a_missions_end_is_rounded_alike_and_every_callback_has_the_hosts_mode() {
    let listing = ".format i76 | .cells 16777217 0 | .machine main 0 1
        main: ARG_VAL -2 | ARG_VAL -3 | ACTION rand | ARG_VAL -3 | ACTION successAll
        ACTION playScene | RET 2";
    in_each_mode(|| {
        for module in modules(listing) {
            let mut machine = i76::Machine::new(&module, Vec::new()).unwrap();
            machine.bind_default(|call| call.data_mut().push(FloatMode::current()));
            machine.on_action(|modes, _| modes.push(FloatMode::current()));
            machine.on_turn(|modes, _| modes.push(FloatMode::current()));
            machine.on_rand(|modes| {
                modes.push(FloatMode::current());
                0
            });
            machine.on_fault(|modes, _| {
                modes.push(FloatMode::current());
                Recovery::Continue
            });
            assert!(machine.run_frame(0.25).is_empty());
            assert_eq!(machine.data(), &[FloatMode::current(); 6]);
            assert_eq!(machine.outcome(16_777_216.0), None);
            assert_eq!(machine.outcome(16_777_218.0), Some(i76::Outcome::Won));
        }
    });
}

#[test]
fn a_host_functions_panic_leaves_the_hosts_mode() {
    in_each_mode(|| {
        for module in modules(ARITHMETIC) {
            let mut machine = pathologic::Machine::new(&module, ());
            machine.bind_default::<()>(|_| std::panic::resume_unwind(Box::new(())));
            let instance = machine.spawn().unwrap();
            assert!(catch_unwind(AssertUnwindSafe(|| machine.run(instance, 0.0))).is_err());
        }
    });
}
