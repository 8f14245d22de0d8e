//! Tests of Black Ops 2's error messages, of flawed code, and of runaway scripts.

use scriptlift::gsc::{Call, Error, FaultKind, Machine, Object, Program, Value};
use scriptlift::tools::Registry;
use scriptlift::{HostError, Limits};
use scriptlift_difftest::Rng;

use crate::cli::Folder;
use crate::{PATROL, assemble, modules};

/// Returns the listing of a module whose `main` has the locals `a` and `b`, and runs `code`.
fn listing(code: &str) -> String {
    format!(
        ".format gsc | .name lib | .function main | SafeCreateLocalVariables a b | {code} | End
        .function greet params=1 | SafeCreateLocalVariables a | End
        .function again | CheckClearParams | PreScriptCall | ScriptFunctionCall again 0 | End
        .function picky | CheckClearParams | GetString x | GetString go | GetLevel | WaitTillMatch 1 | ClearParams | End"
    )
}

/// Runs `main` on an entity. Returns the outcome and the number of instructions.
fn run<H>(machine: &mut Machine<H>) -> (Result<Value, Error>, u64) {
    let (main, entity) = (machine.program().function("main").unwrap(), machine.new_entity(1));
    let before = machine.stats().instructions;
    (machine.start(main, entity, ()), machine.stats().instructions - before)
}

fn change_limits<H>(machine: &mut Machine<H>, change: impl FnOnce(&mut Limits)) {
    let mut limits = machine.limits();
    change(&mut limits);
    machine.set_limits(limits);
}

#[test]
fn each_error_names_its_cause_in_every_engine() {
    let cases = [
        ("GetUndefined | GetByte 1 | Plus", "`+` of undefined and int 1"),
        ("GetString a | GetFloat 1.5 | Equal", "`==` of string \"a\" and float 1.5"),
        ("GetByte 1 | GetZero | Modulus", "`%` of int 1 and int 0"),
        (
            "GetString abcde | GetString fghij | Plus",
            "the limit `string_bytes` is 8; raise it with",
        ),
        ("GetUndefined | SizeOf", "`.size` of undefined"),
        ("GetLevel | JumpOnTrue next | next:", "a condition must be a number, and is struct"),
        ("EvalLocalVariableRefCached a | Inc", "`++` of undefined"),
        ("GetByte 3 | GetString abc | EvalArray", "reading `[int 3]` of string \"abc\""),
        (
            "GetZero | GetFloat 0.5 | GetGameRef | EvalArrayRef | SetVariableField",
            "writing `[float 0.5]` of array",
        ),
        (
            "GetUndefined | CastFieldObject | EvalFieldVariable team",
            "the field `team` of undefined",
        ),
        ("GetSelfObject | EvalFieldVariable health", "the field `health`: no health"),
        (
            "GetZero | GetZero | GetSelfObject | EvalFieldVariableRef health | EvalArrayRef | SetVariableField",
            "writing an element of the field `health`, which the host keeps",
        ),
        (
            "PreScriptCall | GetLevel | ScriptFunctionCall tolower 1",
            "`tolower(struct)`: argument 1 must be int, float, vector or string",
        ),
        (
            "PreScriptCall | GetByte 2 | ScriptFunctionCall min 1",
            "`min(int 2)`: argument 2 is missing",
        ),
        (
            "PreScriptCall | GetZero | ScriptFunctionCall randomint 1",
            "`randomint(int 0)`: argument 1 must be greater than 0",
        ),
        (
            "PreScriptCall | GetString ten | GetSelf | ScriptMethodCall hurt 1",
            "`hurt(string \"ten\")`: argument 1 must be int",
        ),
        ("PreScriptCall | GetZero | GetSelf | ScriptMethodCall hurt 1", "`hurt(int 0)`: unhurt"),
        (
            "PreScriptCall | GetZero | GetLevel | ScriptMethodCall hurt 1",
            "the receiver of the builtin `hurt` must be an entity, and is struct",
        ),
        (
            "PreScriptCall | ScriptFunctionCall getent 0",
            "getent/0 is taken for a builtin, and the host has not",
        ),
        ("GetFunction gone 0 in=other", "no module exports other::gone/0"),
        (
            "PreScriptCall | GetZero | GetZero | ScriptFunctionCall greet 2",
            "too many arguments: `greet` is in this module, takes 1 and is given 2",
        ),
        (
            "PreScriptCall | GetZero | GetZero | ScriptThreadCall greet 2",
            "too many arguments: `greet` is in this module, takes 1 and is given 2",
        ),
        (
            "PreScriptCall | GetZero | GetZero | GetFunction greet 0 | ScriptFunctionCallPointer 2",
            "the function has room for 1 and is given 2",
        ),
        (
            "PreScriptCall | GetZero | ScriptFunctionCallPointer 0",
            "needs a function, and has int 0",
        ),
        (
            "PreScriptCall | ScriptFunctionCall again 0",
            "the limit `call_depth` is 31; raise it with",
        ),
        (
            "PreScriptCall | ScriptThreadCall picky 0 | PreScriptCall | ScriptThreadCall picky 0",
            "the limit `instances` is 2; raise it with",
        ),
        (
            "PreScriptCall | ScriptThreadCall picky 0 | VoidCodePos | GetZero | GetString go | GetLevel | Notify",
            "`waittillmatch` compares string \"x\" with int 0",
        ),
        ("GetNegByte 1 | Wait", "and is given int -1"),
        (
            "GetZero | GetLevel | EndOn",
            "`endon` takes an object and a string, and is given struct and int 0",
        ),
        ("PreScriptCall | GetString \"\\x1b[2J\" | ScriptFunctionCall assertmsg 1", ": \\x1b[2J"),
        ("EvalLocalVariableCached #7", "it is not among the 2 that the function declares"),
        ("DecTop", "an operand is missing"),
        (".bytes \"\\xff\"", "the function reaches a byte that is not an opcode"),
        (
            "top: Jump top",
            "the loop guard allows 50 backward jumps with no time passing; raise it with",
        ),
    ];
    for (code, expected) in cases {
        let messages = modules::<Program>(&listing(code)).map(|module| {
            let mut machine = Machine::new(&module, Vec::new());
            change_limits(&mut machine, |limits| (limits.string_bytes, limits.instances) = (8, 2));
            machine.set_loop_guard(Some(50));
            machine.on_error(|messages, fault| messages.push(fault.to_string()));
            machine.bind_method("hurt", |_: &mut Call<Vec<String>>, _: Object, _: i32| {
                Err::<(), _>(HostError::new("unhurt"))
            });
            machine.bind_field("health", |_, _| Err(HostError::new("no health")), |_, _, _| Ok(()));
            let _ = run(&mut machine);
            machine.into_data()
        });
        assert!(
            matches!(&messages[0][..], [only] if only.contains(expected)),
            "{code}: {messages:?}"
        );
        assert!(messages.iter().all(|other| *other == messages[0]), "{code}: {messages:?}");
    }
}

#[test]
fn the_command_shows_each_site_once_with_its_count() {
    let folder = Folder::new();
    let code = "top: GetUndefined | SizeOf | DecTop | PreScriptCall | GetZero | GetZero
        ScriptFunctionCall greet 2 | DecTop | Jump top";
    folder.write("lib.gsc", assemble(&listing(code)));
    let messages = folder.run("run lib.gsc --budget 6", 1).1;
    assert_eq!(messages.matches("`.size` of undefined (7 times)\n").count(), 1, "{messages}");
    assert_eq!(messages.matches("script error").count(), 2, "{messages}");
    assert!(!messages.contains("missing builtin"), "{messages}");
}

#[test]
fn a_loop_whose_condition_errs_is_ended_by_the_default_guard() {
    let outcomes = modules::<Program>(&listing(
        "top: GetUndefined | JumpOnFalse out | Jump top | out:",
    ))
    .map(|module| {
        let mut machine = Machine::new(&module, ());
        let (outcome, instructions) = run(&mut machine);
        assert!(matches!(outcome, Err(Error::Fault(fault)) if fault.kind() == FaultKind::Loop));
        (instructions, machine.errors())
    });
    // A million jumps with a free error each, and then 101 for each jump and its error.
    assert_eq!(outcomes, [(5_940_598, 1_980_200); 4]);
}

#[test]
fn slow_instructions_use_up_the_budget_on_the_same_instruction_in_every_engine() {
    // An array of 2,000 ints in `a`.
    let fill = "EmptyArray | EvalLocalVariableRefCached a | SetVariableField
        fill: GetZero | EvalLocalVariableCached a | SizeOf | EvalLocalVariableRefCached a | EvalArrayRef | SetVariableField
        EvalLocalVariableCached a | SizeOf | GetUnsignedShort 2000 | LessThan | JumpOnTrue fill";
    let long = format!("GetString {}", "x".repeat(4000));
    let cases: String = (1..2000).map(|case| format!("{case} next ")).collect();
    let bodies = [
        "GetUndefined | SizeOf | DecTop".to_owned(),
        "EvalLocalVariableCached a | EvalLocalVariableRefCached b | SetVariableField
        GetZero | GetZero | EvalLocalVariableRefCached a | EvalArrayRef | SetVariableField"
            .into(),
        "PreScriptCall | GetByte 1 | EvalLocalVariableCached a | ScriptFunctionCall isinarray 2 | DecTop".into(),
        "PreScriptCall | GetZero | GetZero | EvalLocalVariableCached a | ScriptFunctionCall arrayinsert 3 | DecTop
        PreScriptCall | GetZero | EvalLocalVariableCached a | ScriptFunctionCall arrayremoveindex 2 | DecTop"
            .into(),
        format!("{long} | {long} | Plus | DecTop"),
        format!("PreScriptCall | {long} | ScriptFunctionCall toupper 1 | DecTop"),
        format!("GetZero | Switch table | table: .table {cases} | next:"),
        "PreScriptCall | ScriptFunctionCall host 0 | DecTop".into(),
    ];
    for body in bodies {
        let counts = modules::<Program>(&listing(&format!("{fill} | top: {body} | Jump top"))).map(
            |module| {
                let mut machine = Machine::new(&module, ());
                change_limits(&mut machine, |limits| limits.budget = Some(5_000_000));
                machine.bind("host", |_: &mut Call<()>| ());
                let (outcome, instructions) = run(&mut machine);
                let Err(Error::Fault(fault)) = outcome else { panic!("{outcome:?}") };
                assert!(
                    fault.to_string().contains("slow operations count too: the limit `budget`"),
                    "{fault}"
                );
                (fault.kind(), fault.position(), instructions)
            },
        );
        assert_eq!(counts, [(FaultKind::Budget, counts[0].1, counts[0].2); 4]);
    }
}

#[test]
fn a_thread_that_starts_overworked_threads_is_stopped_too() {
    let listing = ".format gsc
        .function main | CheckClearParams | top: PreScriptCall | ScriptThreadCall errs 0 | DecTop | Jump top
        .function errs | CheckClearParams | GetUndefined | SizeOf | End";
    let counts = modules::<Program>(listing).map(|module| {
        let mut machine = Machine::new(&module, 0);
        change_limits(&mut machine, |limits| limits.budget = Some(5_000_000));
        machine.on_error(|kills, fault| *kills += u32::from(fault.kind() == FaultKind::Budget));
        let instructions = run(&mut machine).1;
        (*machine.data(), machine.thread_count(), instructions)
    });
    assert_eq!(counts, [(2, 0, counts[0].2); 4]);
    assert!(counts[0].2 < 1_000_000);
}

/// This script would not finish if the work were quadratic.
#[test]
fn combining_many_floats_and_vectors_is_no_trouble() {
    let listing = ".format gsc | .function main params=1 | SafeCreateLocalVariables a
        PreScriptCall | GetZero | GetZero | EvalLocalVariableCached a | EvalLocalVariableCached a
        ScriptFunctionCall arraycombine 4 | SizeOf | Return";
    let mut machine = Machine::new(&modules::<Program>(listing)[0], ());
    let values = (0..300_000).map(|index| match index % 2 {
        0 => (index, Value::from(index as f32)),
        _ => (index, [index as f32, 0.0, 0.0].into()),
    });
    let (array, main) =
        (machine.new_array(values).unwrap(), machine.program().function("main").unwrap());
    let level = machine.level();
    assert_eq!(machine.start(main, level, (array,)).unwrap(), 300_000.into());
}

#[test]
fn a_file_with_damaged_code_loads_and_its_listing_gives_the_same_bytes() {
    let registry = Registry::default();
    let format = registry.require("gsc").unwrap();
    let listings =
        [PATROL, include_str!("../files/gsc/control.lst"), include_str!("../files/gsc/host.lst")];
    let (files, mut flawed) =
        (listings.map(|listing| scriptlift::assemble(listing.as_bytes()).unwrap()), 0);
    for seed in 0..600 {
        let rng = &mut Rng::new(seed, 0);
        let mut file = files[rng.below(files.len())].clone();
        let offset_at =
            |place: usize| u32::from_le_bytes(file[place..][..4].try_into().unwrap()) as usize;
        let (code, exports) = (offset_at(20), offset_at(28));
        for _ in 0..rng.within(1..=3) {
            file[code + rng.below(exports - code)] = rng.below(0x80) as u8;
        }
        match Program::load(&file) {
            Ok(program) => {
                flawed +=
                    usize::from(format!("{:?}", program.problems()).contains("BadInstruction"))
            }
            Err(error) => {
                assert!(
                    error.to_string().contains("must start with a prologue"),
                    "seed {seed}: {error}"
                );
                continue;
            }
        }
        let listing = format.list(&file, None).unwrap();
        assert!(scriptlift::assemble(listing.as_bytes()).unwrap() == file, "seed {seed}");
    }
    assert!(flawed > 100, "{flawed}");
}
