//! Tests of which files a command may overwrite, and which it must not.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use crate::cli::Folder;
use crate::{COUNTDOWN, DUEL, PATROL, assemble, vdfs};

/// Returns the contents of every regular file in the folder, by path.
fn snapshot(folder: &Folder) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = walkdir::WalkDir::new(&folder.0).into_iter().map(Result::unwrap);
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.map(|file| (file.path().into(), fs::read(file.path()).unwrap())).collect()
}

/// Checks that each command is refused for its cause, before it has printed or changed anything.
fn assert_refused(folder: &Folder, cases: &[(&str, &str)]) {
    let before = snapshot(folder);
    for (arguments, cause) in cases {
        let (out, err) = folder.run(arguments, 2);
        assert_eq!((&out[..], err.lines().count()), ("", 1), "{arguments}: {err}");
        assert!(err.contains(&format!(": cannot write it: {cause}")), "{arguments}: {err}");
        assert!(snapshot(folder) == before, "{arguments} has changed a file");
    }
}

#[test]
fn no_output_replaces_an_input() {
    const INPUT: &str = "it is one of the inputs";
    let folder = Folder::new();
    folder.write("duel.lst", DUEL);
    folder.write("notes.txt", "keep");
    folder.write("mod.vdf", vdfs::archive(&[("DUEL.DAT", &assemble(DUEL))], false));
    folder.write("lib.gsc", assemble(PATROL));
    folder.write(
        "main.gsc",
        assemble(".format gsc | .include lib | .function main | CheckClearParams | End"),
    );
    folder.run("aot-compile countdown.cde -o pack.o", 0);
    folder.run("run countdown.cde --frames 1 --save s", 0);
    fs::hard_link(folder.path("countdown.cde"), folder.path("hard")).unwrap();
    assert_refused(
        &folder,
        &[
            ("assemble duel.lst -o ./duel.lst", INPUT),
            ("run countdown.cde --save countdown.cde", INPUT),
            ("run countdown.cde --stats hard", INPUT),
            ("run countdown.cde --aot pack.o --save pack.o", INPUT),
            ("run countdown.cde --restore s --stats s", INPUT),
            ("run main.gsc --save lib.gsc", INPUT),
            ("run mod.vdf/DUEL.DAT --save mod.vdf", INPUT),
            ("aot-compile mod.vdf -o mod.vdf", INPUT),
            ("aot-compile main.gsc -o lib.gsc", "it is a script"),
            ("aot-compile . -o DUEL.DAT", INPUT),
            ("aot-compile . -o pack.o --header notes.txt", INPUT),
            ("aot-compile . -o new.o --depfile pack.o", INPUT),
        ],
    );
}

#[test]
fn no_output_replaces_another() {
    const OTHER: &str = "it is the same file as the output";
    let folder = Folder::new();
    folder.write("a", "");
    fs::hard_link(folder.path("a"), folder.path("b")).unwrap();
    assert_refused(
        &folder,
        &[
            ("run countdown.cde --save new --stats ./new", OTHER),
            ("run countdown.cde --save a --stats b", OTHER),
            ("aot-compile DUEL.DAT -o new --header new", OTHER),
            ("aot-compile DUEL.DAT -o new.o --header new --depfile new", OTHER),
        ],
    );
    let redirected = fs::File::create(folder.path("log")).unwrap();
    let output =
        folder.command("run countdown.cde --stats log").stdout(redirected).output().unwrap();
    assert_eq!(output.stderr, b"error: log: cannot write it: standard output goes there\n");
}

#[test]
fn only_a_script_replaces_a_script() {
    let folder = Folder::new();
    folder.write("countdown.lst", COUNTDOWN);
    folder.write("duel.lst", DUEL);
    folder.write("unnamed", assemble(DUEL));
    folder.write("cut.dat", &assemble(DUEL)[..800]);
    folder.write("source.gsc", "main() {}");
    folder.write("mod.vdf", vdfs::archive(&[], false));
    assert_refused(
        &folder,
        &[
            ("run countdown.cde --save DUEL.DAT", "it is a script"),
            ("run countdown.cde --stats unnamed", "it is a script"),
            ("aot-compile countdown.cde -o cut.dat", "it is named like a script"),
            ("aot-compile countdown.cde -o duel.lst", "it is a listing"),
            ("assemble countdown.lst -o duel.lst", "it is a listing"),
            ("assemble countdown.lst -o source.gsc", "it is a script's source"),
            ("assemble duel.lst -o mod.vdf", "it is an archive"),
        ],
    );
    for name in ["unnamed", "cut.dat"] {
        folder.run(&format!("assemble countdown.lst -o {name}"), 0);
        assert_eq!(folder.read(name), assemble(COUNTDOWN));
    }
}

#[test]
fn an_output_that_cannot_be_written_is_refused_before_the_work() {
    let folder = Folder::new();
    folder.write("duel.lst", DUEL);
    folder.write("locked", "keep");
    let mut permissions = fs::metadata(folder.path("locked")).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(folder.path("locked"), permissions).unwrap();
    assert_refused(
        &folder,
        &[
            ("run countdown.cde --save locked", "it is read-only"),
            ("assemble duel.lst -o locked", "it is read-only"),
            ("aot-compile DUEL.DAT -o new.o --header locked", "it is read-only"),
            ("run countdown.cde --stats missing/s", "its folder does not exist"),
            ("run countdown.cde --save missing/", "it is not the name of a file"),
            ("run countdown.cde --save .", "it is a folder"),
            ("fuzz --seed 1 --cases 1 --out locked/failures", "it is not a folder"),
        ],
    );
}

#[test]
fn a_command_replaces_its_own_earlier_outputs() {
    let folder = Folder::new();
    for _ in 0..2 {
        folder.run(
            "aot-compile . --embed -o pack.bin --header pack.h --depfile pack.d --format daedalus",
            0,
        );
        folder.run("run countdown.cde --frames 1 --save save.cde --stats stats.cde", 0);
    }
    let (whole, _) = folder.run("run countdown.cde", 0);
    let (mut in_steps, _) = folder.run("run countdown.cde --frames 1 --save s", 0);
    for _ in 0..4 {
        in_steps += &folder.run("run countdown.cde --frames 250 --restore s --save s", 0).0;
    }
    assert_eq!(in_steps, whole);
}

#[test]
#[cfg(unix)]
fn a_link_is_followed_and_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = Folder::new();
    folder.write("duel.lst", DUEL);
    for (link, target) in [("script", "countdown.cde"), ("dangling", "made"), ("here", ".")] {
        symlink(target, folder.path(link)).unwrap();
    }
    assert_refused(
        &folder,
        &[
            ("run countdown.cde --save script", "it is one of the inputs"),
            ("run script --save here/countdown.cde", "it is one of the inputs"),
            ("run countdown.cde --save dangling --stats here/made", "it is the same file as"),
        ],
    );
    fs::set_permissions(folder.path("countdown.cde"), fs::Permissions::from_mode(0o640)).unwrap();
    for (link, target) in [("script", "countdown.cde"), ("dangling", "made")] {
        folder.run(&format!("assemble duel.lst -o {link}"), 0);
        assert!(folder.path(link).is_symlink());
        assert_eq!(folder.read(target), assemble(DUEL));
    }
    assert_eq!(fs::metadata(folder.path("script")).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
#[cfg(target_os = "linux")]
fn devices_and_pipes_are_written_to() {
    use std::os::unix::fs::FileTypeExt;

    let folder = Folder::new();
    folder.write("duel.lst", DUEL);
    folder.run("run countdown.cde --save /dev/null --stats /dev/null", 0);

    let pipe = folder.path("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let reader = std::thread::spawn(move || fs::read(pipe).unwrap());
    folder.run("assemble duel.lst -o pipe", 0);
    assert_eq!(reader.join().unwrap(), assemble(DUEL));
    assert!(fs::metadata(folder.path("pipe")).unwrap().file_type().is_fifo());

    let log = fs::File::create(folder.path("log")).unwrap();
    let output = folder.command("run countdown.cde --stats /dev/stdout").stdout(log).output();
    assert!(output.unwrap().status.success());
    let log = String::from_utf8(folder.read("log")).unwrap();
    assert!(log.starts_with("3...\n") && log.contains("2584\n{\"instructions\":"), "{log}");
}

#[test]
#[cfg(target_os = "linux")]
fn the_perf_map_follows_no_link() {
    let folder = Folder::new();
    folder.write("kept", "keep");
    // The command inherits the shell's process ID, so the shell knows the name of the map file.
    let run = |preparation: &str| {
        let script =
            format!("{preparation} && exec \"$0\" run countdown.cde --engine jit --perf-map");
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_scriptlift")]).current_dir(&folder.0);
        shell.stdout(std::process::Stdio::null()).stderr(std::process::Stdio::null());
        let mut child = shell.spawn().unwrap();
        assert!(child.wait().unwrap().success());
        let path = format!("/tmp/perf-{}.map", child.id());
        let map = fs::read_to_string(&path).unwrap();
        fs::remove_file(path).unwrap();
        map
    };
    assert!(run("rm -f /tmp/perf-$$.map").contains(" fibonacci\n"));
    assert_eq!(run("ln -sf \"$PWD/kept\" /tmp/perf-$$.map"), "keep");
}
