//! The lifter's choices, and the SSA of a small function before and after each pass.
//! `cargo insta review` updates the snapshots.

use std::num::NonZeroU32;

use scriptlift::tools::Registry;
use scriptlift_ssa::{Function, LiftOptions, passes, verify};

use crate::assemble;

/// Lifts the last function of a listing to SSA.
fn lift(listing: &str, options: LiftOptions) -> Function {
    let (_, script) = Registry::default().detect(&assemble(listing)).unwrap();
    script.liftable().lift(script.bytecode().function_count() - 1, options).unwrap()
}

/// Returns the SSA of a listing's last function, before and after the first run of the pass `name`.
fn around(name: &str, listing: &str) -> String {
    let is_compact = matches!(name, "block_copy" | "pack_calls");
    let mut function = lift(listing, LiftOptions { is_compact, ..LiftOptions::default() });
    for pass in passes::pipeline(true) {
        let before = function.to_string();
        (pass.run)(&mut function);
        verify(&function).unwrap();
        if pass.name == name {
            assert_ne!(function.to_string(), before, "the pass has done nothing");
            return format!("; before\n{before}\n; after\n{function}");
        }
    }
    panic!("there is no pass {name}");
}

macro_rules! snapshots {
    ($($test:ident: $pass:literal, $listing:expr;)*) => {
        $(#[test]
        fn $test() {
            insta::assert_snapshot!(around($pass, $listing));
        })*

        #[test]
        fn every_pass_has_a_snapshot() {
            assert!(passes::pipeline(true).iter().all(|pass| [$($pass),*].contains(&pass.name)));
        }
    };
}

#[test]
fn an_object_file_has_fast_code_for_a_daedalus_function_with_several_callers() {
    let is_cold = |calls: &str| {
        let listing = format!(
            ".format daedalus | .func PING const external | .func MAIN const | .func F const
            MAIN: {calls} | rsr | F: be PING | rsr"
        );
        lift(&listing, LiftOptions { is_compact: true, ..LiftOptions::default() }).is_cold
    };
    assert!(is_cold("bl F"));
    assert!(!is_cold("bl F | bl F"));
}

/// Returns whether an object file has fast code for the last function of a GSC listing.
fn is_hot_gsc(functions: &str) -> bool {
    let listing = format!(".format gsc | {functions}");
    !lift(&listing, LiftOptions { is_compact: true, ..LiftOptions::default() }).is_compact
}

#[test]
fn an_object_file_has_fast_code_for_a_gsc_function_that_a_loop_calls_through_a_pointer() {
    let functions = |after_the_call: &str| {
        format!(
            r#".function "main" | CheckClearParams
            top: PreScriptCall | GetFunction callee 0 | ScriptFunctionCallPointer 0 | DecTop
            {after_the_call}
            .function "callee" | CheckClearParams | End"#
        )
    };
    assert!(is_hot_gsc(&functions("Jump top")));
    assert!(!is_hot_gsc(&functions("End")));
}

#[test]
fn an_object_file_has_fast_code_for_a_gsc_thread_that_computes_between_its_waits() {
    let thread = |operator: &str| {
        format!(
            r#".function "jump_threading" params=1 | SafeCreateLocalVariables x
            top: EvalLocalVariableCached x | GetByte 3 | {operator} | Wait | Jump top"#
        )
    };
    assert!(is_hot_gsc(&thread("Multiply")));
    assert!(!is_hot_gsc(&thread("Plus")));
}

const COUNT: &str = ".format pxd | .function count inputs=1 outputs=1
    top: iload 1 | iconst_5 | if_icmpge done | iload 1 | iconst_1 | iadd | istore 1 | goto top
    done: iload 1 | ireturn";

snapshots! {
    simplify_cfg_joins_chains: "simplify_cfg", COUNT;
    jump_threading_skips_a_retested_comparison: "jump_threading", ".format pxd | .function less inputs=2 outputs=1
        iload 1 | iload 2 | if_icmplt yes | iconst_0 | goto test | yes: iconst_1
        test: ifeq no | iconst_4 | ireturn | no: iconst_5 | ireturn";
    forward_stores_carries_a_local_round_its_loop: "forward_stores", COUNT;
    forward_stores_forgets_cells_at_a_host_call: "forward_stores", ".format daedalus
        .func PING const external | .int G | .int H | .func F const
        F: pushi 3 | pushv G | movi | pushv G | pushv H | movi | be PING | pushv G | pushv H | movi | rsr";
    fold_decides_a_branch_on_a_stored_constant: "fold", ".format daedalus | .int G | .func F const
        F: pushi 6 | pushv G | movi | pushi 7 | pushv G | lt | bz end | pushi 2 | pushv G | mulmovi | end: rsr";
    gvn_checks_a_class_once: "gvn", ".format daedalus
        .class C | .int C.A member parent=C | .int C.B member parent=C | .instance I const parent=C
        I: pushi 1 | pushv C.A | movi | pushi 2 | pushv C.B | movi | rsr";
    dce_leaves_nothing_of_an_inlined_call: "dce", ".format pxd
        .function twice inputs=1 outputs=1 | iload 1 | dup | iadd | ireturn
        .function outer inputs=1 outputs=1 | iload 1 | call twice | ireturn";
    if_convert_takes_both_arms_of_a_short_choice: "if_convert", ".format pxd | .function step inputs=1 outputs=1
        top: iload 1 | iconst_2 | irem | ifeq even | iload 1 | iconst_3 | imul | istore 1 | goto test
        even: iload 1 | iconst_5 | iadd | istore 1 | test: iload 1 | ifne top | iload 1 | ireturn";
    hoist_guards_checks_a_class_before_the_loop: "hoist_guards", ".format daedalus
        .class C | .int C.A member parent=C | .int N | .func F const
        F: pushv C.A | pushv N | submovi | pushv N | not | bz F | rsr";
    widen_guards_checks_all_the_members_of_an_initialiser_at_once: "widen_guards", ".format daedalus
        .class C | .int C.A member parent=C | .int C.B member parent=C | .instance I const parent=C
        I: pushi 1 | pushv C.A | movi | pushi 2 | pushv C.B | movi | rsr";
    sink_stores_stores_a_local_only_when_its_loop_is_left: "sink_stores", COUNT;
    dead_stores_keeps_the_last_of_two: "dead_stores", ".format daedalus | .int G | .int H | .func F const
        F: pushv H | pushv G | movi | pushi 2 | pushv G | addmovi | rsr";
    sites_turn_snapshots_into_rows: "sites", ".format pxd | .function share inputs=2 outputs=1
        iconst_3 | iload 1 | cast_inttostring | cast_stringtoint | iload 2 | idiv | iadd | ireturn";
    block_copy_moves_a_slot_at_once: "block_copy", ".format gsc | .function swap params=2
        SafeCreateLocalVariables a b | EvalLocalVariableCached a | EvalLocalVariableCached b | Plus | Return";
    pack_calls_leaves_the_state_to_the_callee: "pack_calls", ".format gsc | .function other | CheckClearParams | End
        .function main | CheckClearParams | PreScriptCall | ScriptFunctionCall other 0 | GetLevelObject | EvalFieldVariable x | Plus | Return";
    fuel_is_tested_for_the_longest_path: "fuel", ".format pxd | .function nap inputs=1
        iload 1 | ifeq done | iconst_5 | iload 1 | idiv | sleep | done: return";
}

#[test]
fn inlining_stops_when_its_budget_is_spent() {
    let calls_left = |calls: usize| {
        let (body, calls) = ("nop | ".repeat(15), "| call small ".repeat(calls));
        let listing = format!(
            ".format pxd | .function small | {body} return | .function big {calls} | return"
        );
        let ssa = lift(&listing, LiftOptions::default()).to_string();
        ssa.lines().filter(|line| line.trim_start().starts_with("call ")).count()
    };
    assert_eq!(calls_left(128), 0);
    assert_eq!(calls_left(200), 72);
}

#[test]
fn an_entry_that_is_due_waits_until_the_arms_of_a_branch_have_met() {
    let listing = ".format pxd | .function count inputs=1
        top: nop | nop | nop | iload 1 | ifeq met | nop | nop | nop | met: nop | nop | goto top";
    let options = LiftOptions { span: NonZeroU32::new(6), ..LiftOptions::default() };
    let function = lift(listing, options);
    let positions: Vec<_> = function.entries.iter().map(|entry| entry.position).collect();
    assert_eq!(positions, [0, 0, 14]);
}
