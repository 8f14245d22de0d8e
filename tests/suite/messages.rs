//! Every fault of Pathologic, Interstate '76 and PxdScript names its cause, alike in every engine.

use scriptlift::{Limits, i76, pathologic, pxd};

use crate::modules;

fn small_limits(mut limits: Limits) -> Limits {
    limits.budget = Some(1000);
    limits.call_depth = 5;
    limits.stack_slots = 20;
    limits.string_bytes = 64;
    limits
}

/// Returns the part of a fault's message that gives a limit's value, and says how to raise it.
fn limit(name: &str, value: u32) -> String {
    let option = if name == "budget" { "--budget N".into() } else { format!("--limit {name}=N") };
    format!(
        "the limit `{name}` is {value}; raise it with `Limits::{name}`, `sl_set_limit` or `{option}`"
    )
}

/// Checks the kind and the cause in a message of the form `KIND in SITE: CAUSE`.
#[track_caller]
fn check(message: &str, kind: &str, cause: &str) {
    let (site, found) = message.split_once(": ").unwrap_or((message, ""));
    assert_eq!((site.split(' ').next(), found), (Some(kind), cause), "{message}");
}

#[test]
fn pathologic_faults_name_their_causes() {
    use pathologic::{Argument, Call, Machine, Object};
    for (code, kind, cause) in [
        ("PushV string vector | LT s2 s1", "type", "`LT` does not apply to string and vector"),
        ("PushV object | Neg s1", "type", "`Neg` does not apply to object"),
        (
            "PushV vector int | Mov s2 -> s1",
            "type",
            "this vector cannot be stored in a slot of type int",
        ),
        (
            "PushV string int | Add2 s2 s2 -> s1",
            "type",
            "this string cannot be stored in a slot of type int",
        ),
        ("PushV int | SetNull -> s1", "type", "null cannot be stored in a slot of type int"),
        ("PushV vector | JumpB main s1 if=true", "type", "a condition cannot be of type vector"),
        (
            "PushV vector | Func Int s1",
            "type",
            "argument 1 of the native `Int/1` has type vector, and must have type int",
        ),
        (
            "PushV object | Func Write s1",
            "type",
            "argument 1 of the native `Write/1` has type object, and cannot hold the host's float",
        ),
        ("PushV object | ObjFunc Open s1", "null", "the receiver of the method `Open/0` is null"),
        ("PushV object | Func Use s1", "null", "argument 1 of the native `Use/1` is null"),
        ("PushI 7 | PushI 0 | Mod s2 s1", "div", "`Mod` cannot divide 7 by 0"),
        ("PushI 7 | Push s3", "slot", "s3 is outside the stack, which has 1 slots"),
        ("PushI 7 | Pop 4", "slot", "the instruction takes 4 slots, and the stack has 1"),
        ("TaskReturn", "frame", "the function leaves a task that it has not entered"),
        ("PushI 7", "pc", "position 1 is outside the code, which has 1 instructions"),
        ("Func Absent", "host", "the native `Absent/0` is not bound"),
        (
            "PushI 7 | Func Int s1 s1",
            "host",
            "the native `Int/2` is not bound: the call has too many arguments for the host's, which takes 1",
        ),
        ("Call main", "limit", &limit("call_depth", 5)),
        ("PushI 1 | Jump main", "limit", &limit("stack_slots", 20)),
        ("PushS \"a\" | again: Add2 s1 s1 -> s1 | Jump again", "limit", &limit("string_bytes", 64)),
    ] {
        let end = if kind == "pc" { "" } else { "| Return 0" };
        for module in
            modules(&format!(".format pathologic | .entry main | .task | main: {code} {end}"))
        {
            let mut machine = Machine::new(&module, ());
            let limits = small_limits(machine.limits());
            machine.set_limits(limits);
            machine.bind("Int", |_: &mut Call<()>, _: i32| {});
            machine.bind("Use", |_: &mut Call<()>, _: Object| {});
            machine.bind("Write", |call: &mut Call<()>, result: Argument| call.set(result, 0.5));
            let instance = machine.spawn().unwrap();
            check(&machine.run(instance, 0.0).unwrap_err().to_string(), kind, cause);
        }
    }
}

#[test]
fn i76_faults_name_their_causes() {
    for (code, kind, cause) in [
        ("JMP main", "budget", &*limit("budget", 1000)),
        ("PUSH 0 | ARG_REF 1 | ARG_REF 1 | ACTION rand", "divide", "`rand` is given a bound of 0"),
        ("ACTION playScene", "abort", "`playScene` aborts the game"),
        ("PUSH_VAL -9", "stack", "slot -8 is outside the instance's 1024"),
        ("ALLOC 2000", "stack", "the stack would have 2002 slots, and an instance has 0 to 1024"),
        (
            "ALLOC 99 | CALL main",
            "stack",
            "the stack would have 1111 slots, and an instance has 0 to 1024",
        ),
        (
            "ARG_REF 0 | JMP main",
            "queue",
            "an action is given too many arguments: the queue holds 40",
        ),
        ("ACTION #500", "action", "action 500 is not among the 95 in the file's table"),
        (
            "PUSH 18 | ARG_REF 1 | ARG_VAL 1 | ACTION set",
            "reference",
            "argument 2 of `set` is 0x12, which is neither a cell nor one of the instance's slots",
        ),
        ("RET -1", "return", "the saved frame 0x0 is not one of the instance's slots"),
        ("JMP 77", "pc", "position 77 is outside the code, which has 2 instructions"),
    ] {
        let table = if kind == "action" { ".actions stock" } else { "" };
        for module in
            modules(&format!(".format i76 | {table} | .machine main | main: {code} | RET 0"))
        {
            let faults = i76::Machine::new(&module, ()).unwrap().run_frame(0.0);
            check(&faults[0].to_string(), kind, cause);
        }
    }
}

#[test]
fn pxd_faults_name_their_causes() {
    for (code, kind, cause) in [
        ("iconst_3 | iconst_0 | irem | pop | return", "divide", "`irem` cannot divide 3 by 0"),
        ("iload 2000 | return", "slot", "slot 2000 is outside the instance's 1024"),
        ("call f | return", "depth", &limit("call_depth", 5)),
        ("ldc_int #99 | return", "constant", "constant 99 is not among the file's 0"),
        (
            "ldc_int 77 | call #0 | return",
            "constant",
            "constant 0 is called, and is not a function's name",
        ),
        ("goto 4294967295", "fetch", "the jump to -1 leaves the code"),
        ("ldc_string \"x\" | again: dup | aadd | goto again", "length", &limit("string_bytes", 64)),
        ("again: goto again", "budget", &limit("budget", 1000)),
        ("sleep_trig | return", "unfinished", "a function that the host calls cannot sleep"),
        ("nop", "unfinished", "the function has reached its end without returning"),
    ] {
        for module in modules(&format!(".format pxd | .function f | {code}")) {
            let mut machine = pxd::Machine::new(&module, ());
            let limits = small_limits(machine.limits());
            machine.set_limits(limits);
            check(&machine.call::<()>("f", ()).unwrap_err().to_string(), kind, cause);
        }
    }
}

#[test]
fn a_hosts_request_past_a_limit_names_the_limit() {
    let listing = ".format pathologic | .global string name | .entry main | .task | main: Return 0";
    let [module, ..] = modules(listing);
    let mut machine = pathologic::Machine::new(&module, ());
    let mut limits = small_limits(machine.limits());
    limits.instances = 1;
    machine.set_limits(limits);
    let instance = machine.spawn().unwrap();
    assert_eq!(
        machine.spawn().unwrap_err().to_string(),
        "there are too many instances; raise the limit with `Limits::instances`, `sl_set_limit` or \
         `--limit instances=N`"
    );
    let error = machine.set_global(instance, "name", &*"x".repeat(33)).unwrap_err();
    assert!(error.to_string().contains("`Limits::string_bytes`"), "{error}");

    let [module, ..] = modules(".format pxd | .function f | return");
    let mut machine = pxd::Machine::new(&module, ());
    limits.nesting = 0;
    machine.set_limits(limits);
    check(&machine.call::<()>("f", ()).unwrap_err().to_string(), "nesting", &limit("nesting", 0));
}
