//! GSC's code with and without type feedback. `cargo insta review` updates the snapshots.

use scriptlift::gsc::{Machine, Program, Value};
use scriptlift::{Config, ExitReason, Module};
use scriptlift_ssa::{Lift, LiftOptions, passes};

use crate::assemble;

/// `area` multiplies its arguments through `times`, which it calls by a pointer.
const AREA: &str = ".format gsc
    .function area params=2 | SafeCreateLocalVariables a b | PreScriptCall
    EvalLocalVariableCached b | EvalLocalVariableCached a | GetFunction times 0 | ScriptFunctionCallPointer 2 | Return
    .function times params=2 | SafeCreateLocalVariables a b
    EvalLocalVariableCached a | EvalLocalVariableCached b | Multiply | Return";

fn module() -> Module<Program> {
    Config::new().hot_threshold(16).background(false).load(&assemble(AREA)).unwrap()
}

/// Returns the text of a function's SSA after all passes.
fn ssa(program: &Program, function: u32, options: LiftOptions) -> String {
    let mut lifted = program.lift(function, options).unwrap();
    for pass in passes::pipeline(true) {
        (pass.run)(&mut lifted);
    }
    lifted.to_string()
}

/// Calls `area` 200 times with the same value twice, and checks the results.
fn play(machine: &mut Machine<()>, side: &Value, area: &Value) {
    let (function, level) = (machine.program().function("area").unwrap(), machine.level());
    for _ in 0..200 {
        let arguments = [side.clone(), side.clone()];
        assert_eq!(&machine.start(function, level, &arguments[..]).unwrap(), area);
    }
}

#[test]
fn without_feedback_every_common_case_is_inline() {
    insta::assert_snapshot!(ssa(module().program(), 1, LiftOptions::default()));
}

#[test]
fn an_object_file_leaves_unknown_types_to_helpers() {
    let options = || LiftOptions { is_compact: true, ..LiftOptions::default() };
    let [area, times] = [0, 1].map(|function| ssa(module().program(), function, options()));
    insta::assert_snapshot!(format!("; area\n{area}\n; times\n{times}"));
}

#[test]
fn with_feedback_only_the_types_and_the_callee_that_were_seen_get_code() {
    let module = module();
    play(&mut Machine::new(&module, ()), &3.into(), &9.into());
    insta::assert_snapshot!(ssa(module.program(), 0, LiftOptions::default()));
}

#[test]
fn code_that_keeps_missing_is_compiled_again() {
    let module = module();
    let mut machine = Machine::new(&module, ());
    play(&mut machine, &3.into(), &9.into());
    assert_eq!(machine.stats().exits.get(ExitReason::Miss), 0);
    let compiled = module.compile_report().compiled;
    play(&mut machine, &1.5.into(), &2.25.into());
    assert!(machine.stats().exits.get(ExitReason::Miss) > 0);
    assert!(module.compile_report().compiled > compiled);

    let before = machine.stats();
    play(&mut machine, &3.into(), &9.into());
    play(&mut machine, &1.5.into(), &2.25.into());
    let after = machine.stats();
    assert_eq!(
        after.native_instructions - before.native_instructions,
        after.instructions - before.instructions
    );
}
