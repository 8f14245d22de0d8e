//! `scriptlift check`, and the files of bindings that machines write.

use scriptlift::{daedalus, gsc, i76, pathologic, pxd};
use serde_json::{Value, json};

use crate::cli::Folder;
use crate::daedalus_backing::{GAME, layout};
use crate::{AMBUSH, COUNTDOWN, DOOR, EXAMPLES, PATROL, assemble, jit};

const TYPO: &str = r#".format gsc | .name "typo" | .include "lib" | .include "gone" | .function main
    CheckClearParams
    PreScriptCall | ScriptFunctionCall nothere 0 in="lib" | DecTop
    PreScriptCall | GetZero | GetZero | ScriptFunctionCall vectorcross 2 | DecTop
    GetByte 1 | GetZero | Divide | DecTop | End"#;
const LIB: &str = r#".format gsc | .name "lib" | .function vectorcross params=2
    SafeCreateLocalVariables a b | End"#;

/// Runs `check`, and returns the kind and the subject of each finding.
fn findings(folder: &Folder, arguments: &str) -> Vec<String> {
    let output = folder.command(&format!("check {arguments} --json")).output().unwrap();
    let lines = str::from_utf8(&output.stdout).unwrap().lines();
    let objects = lines.map(|line| serde_json::from_str::<Value>(line).unwrap());
    let found: Vec<_> = objects
        .filter(|object| object["kind"] != "host")
        .map(|object| {
            format!("{} {}", object["kind"].as_str().unwrap(), object["subject"].as_str().unwrap())
        })
        .collect();
    assert_eq!(
        output.status.code(),
        Some((!found.is_empty()).into()),
        "{}",
        output.stderr.escape_ascii()
    );
    found
}

fn findings_with(listing: &str, bindings: impl AsRef<[u8]>) -> Vec<String> {
    let folder = Folder::new();
    folder.write("script.lst", listing.replace('|', "\n"));
    folder.write("bindings.txt", bindings);
    findings(&folder, "script.lst --bindings bindings.txt")
}

#[test]
fn an_unbound_function_is_reported_with_its_place() {
    let folder = Folder::new();
    folder.write("none.txt", "");
    let (out, err) = folder.run("check DUEL.DAT --bindings none.txt", 1);
    assert_eq!(
        out,
        "DUEL.DAT: unbound: REPORT: it is called, and the bindings lack it (in HIT at 117)\n"
    );
    assert_eq!(err, "findings: 1\n");
    let (out, _) = folder.run("check DUEL.DAT --bindings none.txt --json", 1);
    let finding: Value = serde_json::from_str(&out).unwrap();
    assert_eq!(finding["places"], json!([{ "function": "HIT", "position": 117 }]));
}

#[test]
fn the_list_of_host_functions_and_the_names_of_inspect_are_files_of_bindings() {
    let folder = Folder::new();
    for (vm, listing) in EXAMPLES {
        folder.write("script.lst", listing);
        assert_ne!(findings_with(listing, ""), [""; 0], "{vm}");
        let (list, _) = folder.run("check script.lst", 0);
        assert_eq!(findings_with(listing, list), [""; 0], "{vm}");

        let summary: Value =
            serde_json::from_str(&folder.run("inspect script.lst --json", 0).0).unwrap();
        let names = summary["host_calls"].as_array().unwrap();
        let plain: String =
            names.iter().map(|name| format!("{}\n", name.as_str().unwrap())).collect();
        let quoted: String = names.iter().map(|name| format!("  {name},\n")).collect();
        assert_eq!(findings_with(listing, plain), [""; 0], "{vm}");
        assert_eq!(findings_with(listing, quoted), [""; 0], "{vm}");
    }
}

#[test]
fn the_list_has_signatures_and_out_parameters_but_no_builtins() {
    let folder = Folder::new();
    folder.write("door.lst", DOOR);
    folder.write("patrol.lst", PATROL);
    let (out, _) = folder.run("check door.lst door.lst patrol.lst", 0);
    let lines: Vec<_> =
        out.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect();
    assert!(lines.contains(&".HasKey/1(out bool) # scripts: 2, calls: 2".into()), "{out}");
    assert!(lines.contains(&"Trace/1(string) # scripts: 2, calls: 2".into()), "{out}");
    assert!(out.contains("\nspawn/0()") && !out.contains("println"), "{out}");
}

#[test]
fn an_out_parameter_is_a_variable_that_the_script_has_not_set() {
    let folder = Folder::new();
    let listing = ".format pathologic | .entry main | .task int int | .task
        main: PushV bool int | Func IsDone s2 | Func IsDone s2
        TaskCall 1 | Call nothing | TaskReturn | Func GetResult s1 | Func Show s1
        Func GetHunger t0 | TMovI 5 -> t1 | Func SetSpeed t1 | Return 2
        nothing: Return 0";
    folder.write("script.lst", listing.replace('|', "\n"));
    let (out, _) = folder.run("check script.lst", 0);
    let signatures: Vec<_> = out.lines().filter_map(|line| line.split('#').next()).collect();
    assert_eq!(
        Vec::from_iter(signatures.concat().split_whitespace()).join(" "),
        "GetHunger/1(out int) GetResult/1(out int) IsDone/1(out bool) SetSpeed/1(int) Show/1(int)"
    );
}

#[test]
fn a_file_of_bindings_may_be_typed_in_any_way() {
    let utf_16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    for bindings in [
        b"report".to_vec(),
        b"\xef\xbb\xbfReport\r\n\r\n".to_vec(),
        b"# K\xe4se\r  REPORT ( Instance , INT ) // logs\r".to_vec(),
        b"\tREPORT(object, int) -> void; done".to_vec(),
        utf_16("\u{feff}REPORT\r\n"),
    ] {
        assert_eq!(findings_with(crate::DUEL, &bindings), [""; 0], "{}", bindings.escape_ascii());
    }
    // Pathologic's names are case-sensitive.
    assert_eq!(findings_with(DOOR, "sleep\nTrace\n.HasKey"), ["unbound Sleep/1"]);
}

#[test]
fn a_malformed_line_is_named() {
    let folder = Folder::new();
    for (line, cause) in [
        ("void REPORT", "\"void REPORT\" has ' ' in it"),
        ("REPORT(npc)", "\"npc\" is not one of the types"),
        ("REPORT(int", "the signature has no `)`"),
        ("REPORT/two", "\"two\" is not a number of arguments"),
        ("FIGHTER.NAME: int[", "an array's type is written"),
        ("Żółw", "\"Żółw\" cannot be written in"),
    ] {
        folder.write("b.txt", format!("# Fighters\n\n{line}\n"));
        let (_, err) = folder.run("check DUEL.DAT --bindings b.txt", 2);
        assert!(err.starts_with(&format!("error: b.txt: line 3: {cause}")), "{err}");
    }
}

#[test]
fn a_signature_is_compared_with_the_calls() {
    for wrong in ["REPORT(instance)", "REPORT(int, int)", "REPORT(instance, int) -> int"] {
        assert_eq!(findings_with(crate::DUEL, wrong), ["signature REPORT"], "{wrong}");
    }
    assert_eq!(findings_with(crate::DUEL, "REPORT\nHIT(instance) -> int"), ["signature HIT"]);
    assert_eq!(
        findings_with(DOOR, "Sleep/2\nTrace(vector)\n.HasKey(out bool)"),
        ["signature Sleep/1", "signature Trace/1"]
    );
}

#[test]
fn a_daedalus_machine_writes_its_functions_and_structs() {
    let mut machine = daedalus::Machine::new(&jit().load(&assemble(GAME)).unwrap(), ());
    assert_eq!(findings_with(GAME, machine.bindings()), ["unbound TICK"]);
    machine.bind("tick", |_: &mut daedalus::Call<()>| ()).unwrap();
    machine.bind("twice", |_: &mut daedalus::Call<()>, x: i32| 2 * x).unwrap();
    machine.bind_class("npc", layout()).unwrap();
    assert_eq!(
        machine.bindings(),
        "NPC.hp: int\nNPC.name: string\nNPC.skill: int[6]\nTICK()\nTWICE(int) -> int\n"
    );
    assert_eq!(findings_with(GAME, machine.bindings()), ["class NPC.MODDED", "class NPC.SKILL"]);
}

#[test]
fn every_other_machine_writes_what_is_bound_by_name() {
    let mut patrol = gsc::Machine::new(&jit().load(&assemble(PATROL)).unwrap(), ());
    patrol.bind("spawn", |_: &mut gsc::Call<()>| 0);
    assert_eq!(findings_with(PATROL, patrol.bindings()), ["unbound .delete/0"]);

    let mut ambush = i76::Machine::new(&jit().load(&assemble(AMBUSH)).unwrap(), ()).unwrap();
    ambush.bind("isDead", |_: &mut i76::Call<()>, _: i32| false).unwrap();
    assert_eq!(
        findings_with(AMBUSH, ambush.bindings()),
        ["unbound attack", "unbound isWithin", "unbound successAll"]
    );

    let mut door = pathologic::Machine::new(&jit().load(&assemble(DOOR)).unwrap(), ());
    door.bind("Sleep", |_: &mut pathologic::Call<()>, _: f32| ());
    assert_eq!(findings_with(DOOR, door.bindings()), ["unbound .HasKey/1", "unbound Trace/1"]);

    let countdown = pxd::Machine::new(&jit().load(&assemble(COUNTDOWN)).unwrap(), ());
    assert_eq!(findings_with(COUNTDOWN, countdown.bindings()), ["unbound setint_ply"]);
}

#[test]
fn gsc_has_unresolved_and_shadowed_imports() {
    let folder = Folder::new();
    folder.write("typo.gsc", assemble(TYPO));
    folder.write("lib.gsc", assemble(LIB));
    assert_eq!(
        findings(&folder, "typo.gsc"),
        [
            "unresolved gone",
            "unresolved lib::nothere/0",
            "shadowed vectorcross/2",
            "fault main/divide"
        ]
    );
    assert_eq!(findings(&folder, "typo.gsc --only Shadowed,ikarus"), ["shadowed vectorcross/2"]);
    assert_eq!(
        folder.run("check typo.gsc --only unbound", 2).1,
        "error: --only unbound needs --bindings\n"
    );
}

#[test]
fn only_a_certain_fault_that_can_be_reached_is_a_finding() {
    let listing = ".format daedalus | .int X | .int K const values=1 | .float F
        .func ZERO const | .func CONST const | .func TYPE const | .func MAYBE const | .func DEAD const
        ZERO: pushi 0 | pushv X | div | pushv X | movi | rsr
        CONST: pushi 0 | pushv K | movi | rsr
        TYPE: pushv F | pushv X | movi | rsr
        MAYBE: pushv X | pushv X | div | pushv X | movi | rsr
        DEAD: rsr | pushi 0 | pushv X | div | rsr";
    assert_eq!(
        findings_with(listing, ""),
        ["fault CONST/const", "fault TYPE/type", "fault ZERO/divide"]
    );
}

#[test]
fn ikarus_is_a_finding_until_the_host_overrides_it() {
    let listing = ".format daedalus
        .func MEM_READINT const returns=int count=1 | .int MEM_READINT.ADDRESS
        .func MEM_WRITEINT const count=2 | .int MEM_WRITEINT.ADDRESS | .int MEM_WRITEINT.VALUE
        MEM_READINT: rsr | MEM_WRITEINT: rsr";
    assert_eq!(findings_with(listing, "MEM_ReadInt"), ["ikarus Ikarus"]);
    assert_eq!(findings_with(listing, "MEM_ReadInt\nMEM_WriteInt"), [""; 0]);
}

#[test]
fn a_baseline_accepts_its_findings_after_an_edit_and_a_move() {
    let folder = Folder::new();
    let edited = TYPO.replace(
        "CheckClearParams",
        r#"CheckClearParams | PreScriptCall | ScriptFunctionCall other 0 in="lib" | DecTop"#,
    );
    for (name, listing) in [("old", TYPO), ("new", &edited)] {
        std::fs::create_dir(folder.path(name)).unwrap();
        folder.write(&format!("{name}/typo.gsc"), assemble(listing));
        folder.write(&format!("{name}/lib.gsc"), assemble(LIB));
    }
    for form in ["check old", "check old --json"] {
        folder.write("baseline.txt", folder.run(form, 1).0.replace('\n', "\r\n"));
        let (_, err) = folder.run("check old --baseline baseline.txt", 0);
        assert_eq!(err, "findings: 0; accepted by the baseline: 4\n");
        assert_eq!(findings(&folder, "new --baseline baseline.txt"), ["unresolved lib::other/0"]);
    }
    // The same finding in another script is a new one.
    folder.write("old/second.gsc", assemble(TYPO));
    assert_eq!(findings(&folder, "old --baseline baseline.txt").len(), 4);
}

#[test]
fn a_daedalus_listing_explains_its_operands() {
    let listing = r#".format daedalus | .class NPC | .instance DIEGO const parent=NPC
        .int GOLD const values=50 | .string $1 const values="a \x22b\x22; c" | .string S | .int X
        .func WLD_INSERTNPC const external count=2 | .int WLD_INSERTNPC.WHO | .string WLD_INSERTNPC.WHERE
        .func MAIN const source=3,14,1,0,0
        DIEGO: rsr
        MAIN: pushv GOLD | pushv X | movi | pushi 1 | pushv $1 | be WLD_INSERTNPC | pushi 1 | pushv X | movi | rsr"#;
    let folder = Folder::new();
    folder.write("GOTHIC.DAT", assemble(listing));
    let (out, _) = folder.run("inspect GOTHIC.DAT --emit listing", 0);
    let lines: Vec<_> =
        out.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect();
    for line in [
        "; source file 3, line 14",
        "pushv GOLD ; 1 = 50",
        "pushi 1 ; 12 DIEGO",
        r#"pushv $1 ; 17 = "a \x22b\x22; c""#,
        "pushi 1 ; 27",
    ] {
        assert!(lines.contains(&line.to_owned()), "{line} is not in:\n{out}");
    }
    assert_eq!(scriptlift::assemble(out.as_bytes()).unwrap(), assemble(listing));
}
