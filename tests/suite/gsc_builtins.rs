//! Black Ops 2: which calls reach builtins, dvars, detours in a save, and the order of threads in Black Ops 1.

use std::path::Path;
use std::sync::Arc;

use scriptlift::gsc::{Call, Linker, Machine, Object, Program, Value};
use scriptlift::{Config, Text};

use crate::cli::Folder;
use crate::{assemble, jit, modules};

const LIBRARY: &str = r#".format gsc
    .function vectorcross params=2 | SafeCreateLocalVariables a b | GetString script | Return
    .function suicide | CheckClearParams | GetString script | Return
    .function array params=1 | SafeCreateLocalVariables a | GetString script | Return"#;

const CALLER: &str = r#".format gsc | .include "lib"
    .function plain | CheckClearParams
    PreScriptCall | GetVector 0.0 1.0 0.0 | GetVector 1.0 0.0 0.0 | ScriptFunctionCall vectorcross 2 | Return
    .function method | CheckClearParams | PreScriptCall | GetSelf | ScriptMethodCall suicide 0 | Return
    .function namespaced | CheckClearParams | PreScriptCall | ScriptFunctionCall vectorcross 0 in="lib" | Return
    .function pointer | CheckClearParams
    PreScriptCall | GetFunction suicide 0 | ScriptFunctionCallPointer 0 | Return
    .function other | CheckClearParams | PreScriptCall | GetZero | ScriptFunctionCall array 1 | IsDefined | Return
    .function own | CheckClearParams | PreScriptCall | ScriptFunctionCall addspawnpoints 0 | Return
    .function addspawnpoints | CheckClearParams | GetString script | Return"#;

fn linker() -> Linker {
    Linker::new(|path| Ok(Some(assemble(if path == b"lib" { LIBRARY } else { CALLER }))))
}

fn start<H>(machine: &mut Machine<H>, name: &str) -> Value {
    let (function, entity) = (machine.program().function(name).unwrap(), machine.new_entity(1));
    machine.start(function, entity, ()).unwrap()
}

/// Returns the result of each of the caller's functions, and checks that both engines agree on it.
fn results(program: Program) -> [Value; 5] {
    let program = Arc::new(program);
    let [interpreted, native] = [Config::new(), jit()].map(|config| {
        let mut machine = Machine::new(&config.module(program.clone()), ());
        machine.bind("addspawnpoints", |_: &mut Call<()>| "host");
        machine.bind_method("suicide", |_: &mut Call<()>, _: Object| "host");
        ["plain", "method", "own", "namespaced", "pointer"].map(|name| start(&mut machine, name))
    });
    assert_eq!(interpreted, native);
    native
}

#[test]
fn four_builtins_come_before_script_functions_unless_the_host_names_others() {
    let [host, script] = ["host", "script"].map(Value::from);
    assert_eq!(
        results(linker().link(["main"]).unwrap()),
        [[0.0, 0.0, 1.0].into(), host.clone(), host.clone(), script.clone(), script.clone()]
    );
    assert_eq!(
        results(linker().builtins_first([".Suicide", ".addspawnpoints"]).link(["main"]).unwrap()),
        [script.clone(), host, script.clone(), script.clone(), script]
    );
}

#[test]
fn inspect_reports_what_hides_a_builtin_and_what_a_builtin_hides() {
    let folder = Folder::new();
    folder.write("lib.gsc", assemble(LIBRARY));
    folder.write("main.gsc", assemble(CALLER));
    let summary: serde_json::Value =
        serde_json::from_str(&folder.run("inspect --json main.gsc", 0).0).unwrap();
    let expected = [
        "vectorcross/2 in main calls the builtin, which hides lib::vectorcross",
        ".suicide/0 in main calls the builtin, which hides lib::suicide",
        "array/1 in main calls lib::array, which hides the builtin",
        "addspawnpoints/0 in main calls the builtin, which hides main::addspawnpoints",
    ];
    assert_eq!(summary["shadowed"], serde_json::json!(expected));
    assert!(folder.run("inspect main.gsc", 0).0.contains(expected[2]));
}

#[test]
fn the_host_and_the_scripts_share_dvars() {
    let listing = ".format gsc | .function main | CheckClearParams
        PreScriptCall | GetIString MP_FOO | GetString reason | ScriptFunctionCall setdvar 2 | DecTop
        GetString players | GetDvarInt | Return";
    for module in modules::<Program>(listing) {
        let mut machine = Machine::new(&module, ());
        assert_eq!(machine.dvar("reason"), None);
        machine.set_dvar("PLAYERS", "12");
        assert_eq!(start(&mut machine, "main"), 12.into());
        assert_eq!(machine.dvar("Reason"), Some(&Text::from("MP_FOO")));
    }
}

#[test]
fn a_detour_that_is_disabled_once_is_so_in_a_save() {
    let listing = ".format gsc
        .function old | CheckClearParams | GetString old | Return
        .function new | CheckClearParams | GetString new | Return
        .function call | CheckClearParams | PreScriptCall | ScriptFunctionCall old 0 | Return
        .function detour | CheckClearParams
        PreScriptCall | GetFunction new 0 | GetFunction old 0 | ScriptFunctionCall replacefunc 2 | DecTop
        PreScriptCall | GetFunction old 0 | ScriptFunctionCall disabledetouronce 1 | End";
    for module in modules::<Program>(listing) {
        let (mut first, mut second) = (Machine::new(&module, ()), Machine::new(&module, ()));
        start(&mut first, "detour");
        second.restore(&first.save().unwrap()).unwrap();
        for mut machine in [first, second] {
            let results = [(); 3].map(|()| start(&mut machine, "call"));
            assert_eq!(results, ["old", "new", "new"].map(Value::from));
        }
    }
}

#[test]
fn a_handle_made_after_a_save_never_means_another_object() {
    for module in modules::<Program>(LIBRARY) {
        let mut machine = Machine::new(&module, ());
        let (kept, save) = (machine.new_entity(1), machine.save().unwrap());
        let (mut objects, mut arrays) = (Vec::new(), Vec::new());
        for is_another_machine in [true, false, false] {
            objects.push(machine.new_entity(2));
            arrays.push(machine.new_array([(0, 2)]).unwrap());
            if is_another_machine {
                machine = Machine::new(&module, ());
            }
            machine.restore(&save).unwrap();
            machine.new_entity(3);
            machine.new_array([(0, 3)]).unwrap();
            assert_eq!(machine.entity_number(kept), Some(1));
            assert!(objects.iter().all(|&object| machine.fields(object).is_err()));
            assert!(arrays.iter().all(|&array| machine.entries(array).is_err()));
        }
    }
}

/// Each `.out` in the folder is what the reconstructed VM of Black Ops 1 printed. Never rewrite one.
#[test]
fn threads_run_in_the_order_of_black_ops_1() {
    let (folder, mut count) = (Folder::new(), 0);
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/black-ops-1").read_dir().unwrap()
    {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "gscc") {
            folder.write("program.gscc", std::fs::read(&path).unwrap());
            let expected = std::fs::read_to_string(path.with_extension("out")).unwrap();
            for engine in ["interp", "jit"] {
                let trace = folder.run(&format!("run program.gscc --trace --engine {engine}"), 0).0;
                let (printed, _) = trace.rsplit_once("!end ").unwrap();
                assert_eq!(printed, expected, "{} in {engine}", path.display());
            }
            count += 1;
        }
    }
    assert_eq!(count, 40);
}
