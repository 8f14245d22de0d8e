//! Black Ops 2 modules that include each other.

use scriptlift::Config;
use scriptlift::gsc::{Folders, LinkError, Linker, Machine, Value};

use crate::assemble;
use crate::cli::Folder;

/// Returns a module that has the given includes, and whose `main` prints the result of `name`.
fn caller(includes: &[&str]) -> Vec<u8> {
    let includes: String = includes.iter().map(|path| format!(".include \"{path}\" |")).collect();
    assemble(&format!(".format gsc | {includes} .function main | CheckClearParams
        PreScriptCall | PreScriptCall | ScriptFunctionCall name 0 | ScriptFunctionCall println 1 | End"))
}

/// Returns a module whose function `name` returns the given string.
fn library(name: &str) -> Vec<u8> {
    assemble(&format!(
        ".format gsc | .function name | CheckClearParams | GetString {name} | Return"
    ))
}

fn with_folders(folders: &[&str]) -> Folder {
    let folder = Folder::new();
    for path in folders {
        std::fs::create_dir_all(folder.0.path().join(path)).unwrap();
    }
    folder
}

#[test]
fn paths_match_in_any_case_and_later_roots_are_on_top() {
    let folder = with_folders(&["game/Maps", "mod/maps"]);
    folder.write("game/Maps/_Utility.GSC", library("game"));
    folder.write("game/Maps/_utility.csc", library("client"));
    folder.write("mod/maps/_utility.gsc", library("mod"));
    for name in ["game/main.gsc", "game/main.csc", "game/my.mod.gsc"] {
        folder.write(name, caller(&[r"MAPS\\/_utility"]));
    }
    for (arguments, printed) in [
        ("game/main.gsc", "game\n"),
        ("game/main.csc", "client\n"),
        ("game/my.mod.gsc", "game\n"),
        ("game/main.gsc --root game --root mod/", "mod\n"),
        ("game/main.gsc --root mod --root ./game", "game\n"),
    ] {
        assert_eq!(folder.run(&format!("run {arguments}"), 0).0, printed, "{arguments}");
    }
    assert!(folder.run("run game/main.gsc --root absent", 2).1.contains("there is no such folder"));
}

#[test]
fn an_include_never_reads_outside_the_root() {
    let folder = with_folders(&["root"]);
    let (root, outside) = (folder.0.path().join("root"), folder.0.path().join("outside"));
    folder.write("outside.gsc", library("secret"));
    let mut folders = Folders::new([&root], &["gsc"]);
    for path in ["../outside", r"..\outside", "a/../../outside", outside.to_str().unwrap()] {
        assert!(folders.read(path.as_bytes()).unwrap().is_none(), "{path}");
    }
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(folder.0.path(), root.join("up")).unwrap();
        assert_eq!(
            folders_error(&root, "up/outside"),
            "the module up/outside cannot be read: it is a link that leads out of the root"
        );
    }
}

#[cfg(unix)]
fn folders_error(root: &std::path::Path, path: &str) -> String {
    Folders::new([root], &["gsc"]).linker().link([path]).unwrap_err().to_string()
}

#[test]
fn source_is_named_as_such_and_what_is_missing_is_reported() {
    let folder = with_folders(&["scripts"]);
    folder.write("scripts/source.gsc", "main()\n{\n}\n");
    folder.write("scripts/main.gsc", caller(&["source", "absent"]));
    assert!(
        folder
            .run("run scripts/source.gsc", 2)
            .1
            .contains("source.gsc: at offset 0: this is GSC source")
    );
    assert!(folder.run("inspect scripts", 0).1.contains("scripts: 1; other files skipped: 1"));
    let (out, err) = folder.run("run scripts/main.gsc", 0);
    assert_eq!(out, "undefined\n");
    for line in [
        "the module source cannot be loaded: at offset 0: this is GSC source",
        "there is no module absent, and main includes it",
        "missing builtin name/0",
    ] {
        assert!(err.contains(line), "{err}");
    }
}

#[test]
fn a_linker_asks_once_for_each_module_and_developer_blocks_are_an_option() {
    let developer = assemble(
        ".format gsc | .include \"a\" | .function blocks | CheckClearParams | DevblockBegin off
        GetFunction absent 2 in=\"a\" flags=17 | Return | off: GetZero | Return",
    );
    let supplier = |asked: std::sync::mpsc::Sender<Vec<u8>>| {
        let developer = developer.clone();
        Linker::new(move |path| {
            let _ = asked.send(path.into());
            Ok([(&b"a"[..], caller(&["b"])), (b"b", developer.clone())]
                .into_iter()
                .find(|(name, _)| *name == path)
                .map(|(_, file)| file))
        })
    };
    let (sender, asked) = std::sync::mpsc::channel();
    let mut linker = supplier(sender.clone());
    assert!(linker.link(["B"]).unwrap().problems().is_empty());
    let program = linker.link(["a"]).unwrap();
    assert_eq!(asked.try_iter().collect::<Vec<_>>(), [b"b", b"a"]);
    assert_eq!(linker.link(["c"]).unwrap_err(), LinkError::Missing("c".into()));

    let with_blocks = supplier(sender).developer(true).link(["a"]).unwrap();
    assert_eq!(with_blocks.problems()[0].to_string(), "unresolved import a::absent/2 in b");
    for (program, expected) in [(program, Value::Int(0)), (with_blocks, Value::Undefined)] {
        let blocks = program.function("b::blocks").unwrap();
        let mut machine = Machine::new(&Config::new().module(program.into()), ());
        let level = machine.level();
        assert_eq!(machine.start(blocks, level, ()).unwrap(), expected);
    }
}

#[test]
fn a_string_at_offset_zero_stays_there() {
    let file = assemble(
        r#".format gsc | .function f | CheckClearParams | GetString "\x80GSC\x0d\x0a" | Return"#,
    );
    // The only fixup ends the file: its string, its count and kind, and one site.
    assert_eq!(file[file.len() - 8..][..4], [0, 0, 1, 0]);
}
