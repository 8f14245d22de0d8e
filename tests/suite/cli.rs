//! The command line: its outputs, its messages and its exit statuses.

use std::io::Read;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{COUNTDOWN, DUEL, assemble};

/// A temporary folder in which to run the command line. It starts with two assembled example scripts.
pub struct Folder(pub TempDir);

impl Folder {
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("DUEL.DAT", assemble(DUEL));
        folder.write("countdown.cde", assemble(COUNTDOWN));
        folder
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_scriptlift"));
        command.current_dir(&self.0).args(arguments.split(' '));
        command
    }

    /// Runs the command line in the folder, and checks its exit status. Returns the standard output and the standard
    /// error.
    pub fn run(&self, arguments: &str, status: i32) -> (String, String) {
        let output = self.command(arguments).output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "{arguments}: {out}{err}");
        (out, err)
    }
}

#[test]
fn run_prints_what_the_script_prints_and_writes_its_counts() {
    let folder = Folder::new();
    folder.write("countdown.lst", COUNTDOWN);
    let (out, err) =
        folder.run("run countdown.lst --engine jit --budget 0 --stats s.json --profile", 0);
    assert_eq!(out, "3...\n2...\n1...\nlift-off\nscore: 2584\n");
    assert!(
        err.contains("(100.0% native)") && err.contains("fibonacci") && err.contains("yield 3"),
        "{err}"
    );
    let stats: Value = serde_json::from_slice(&folder.read("s.json")).unwrap();
    assert_eq!(stats["instructions"], stats["native_instructions"]);
    assert_eq!(stats["exits"]["yield"], 3);
    assert!(["load_ms", "compile_ms", "run_ms"].iter().all(|key| stats[key].is_f64()), "{stats}");
}

#[test]
fn run_calls_a_function_wherever_the_file_stands() {
    let folder = Folder::new();
    assert_eq!(folder.run("run DUEL.DAT --call duel", 0).0, "3\n");
    assert_eq!(folder.run("run --call Hit knight troll DUEL.DAT", 0).0, "1\n");
    let (_, err) = folder.run("run DUEL.DAT --call hit knight", 2);
    assert_eq!(
        err,
        "error: DUEL.DAT: HIT has the signature (instance, instance) -> int; arguments given: 1\n"
    );
}

#[test]
fn a_fault_gives_status_1_and_a_stack_trace() {
    let (_, err) = Folder::new().run("run DUEL.DAT --call duel --budget 20", 1);
    assert!(err.starts_with("fault: budget in HIT at 107: the limit `budget` is 20;"), "{err}");
    assert!(err.contains("\n  0: HIT at 107\n  1: DUEL at 166\n"), "{err}");
}

#[test]
fn bad_input_gives_status_2_and_one_line() {
    let folder = Folder::new();
    folder.write("cut.dat", &assemble(DUEL)[..869]);
    folder.write("empty.CDE", "");
    folder.write("notes.txt", "func void main() {};");
    for (arguments, message) in [
        ("run cut.dat", "cut.dat: at offset 867: the file ends inside the size of the code"),
        ("run empty.CDE", "empty.CDE: at offset 0: the file is empty"),
        (
            "run notes.txt",
            "notes.txt: at offset 0: this is not a compiled script of any known format (daedalus, gsc, i76, pathologic, pxd); it looks like text, such as source that must be compiled first",
        ),
        (
            "run DUEL.DAT --format lua",
            "the format \"lua\" is not one of daedalus, gsc, i76, pathologic, pxd",
        ),
        ("inspect DUEL.DAT --function nope", "DUEL.DAT: there is no function \"nope\""),
    ] {
        assert_eq!(folder.run(arguments, 2), (String::new(), format!("error: {message}\n")));
    }
    assert!(folder.run("run missing.dat", 2).1.starts_with("error: missing.dat: cannot read it: "));
}

#[test]
fn a_file_of_another_kind_is_named_as_such() {
    let folder = Folder::new();
    folder.write("source.dat", "func void main() {};\r\n");
    folder.write("other.bin", b"\x1bLuaQ\0\x01\x04");
    folder.write("patch_mp.ff", b"TAff0100\x93\0\0\0PHEEBs71");
    folder.write("mod.ff", b"IWffu100\xd9\x01\0\0");
    folder.write("I76.ZFS", b"ZFSF\x01\0\0\0\x10\0\0\0");
    folder.write("._DUEL.DAT", b"\0\x05\x16\x07\0\x02\0\0Mac OS X");
    for (arguments, kind) in [
        ("run patch_mp.ff", "a Call of Duty fastfile, which must be unpacked first"),
        ("run mod.ff", "a Call of Duty fastfile, which must be unpacked first"),
        ("run I76.ZFS", "an Interstate '76 archive, which must be unpacked first"),
        ("run ._DUEL.DAT", "a sidecar, in which macOS keeps another file's attributes"),
        ("run source.dat", "text, such as source that must be compiled first"),
        ("inspect other.bin", "Lua bytecode"),
        ("run DUEL.DAT --format pathologic", "a script for daedalus"),
    ] {
        let (_, message) = folder.run(arguments, 2);
        assert!(message.ends_with(&format!("; it looks like {kind}\n")), "{message}");
    }
}

#[test]
#[cfg(unix)]
fn a_folder_may_have_odd_names_stray_files_and_loops() {
    let (folder, inner) = (Folder::new(), "Größe 1/Скрипты");
    std::fs::create_dir_all(folder.0.path().join(inner)).unwrap();
    folder.write(&format!("{inner}/Mein Duell.Dat"), assemble(DUEL));
    folder.write(&format!("{inner}/Thumbs.db"), [0; 9]);
    folder.write(&format!("{inner}/._Mein Duell.Dat"), b"\0\x05\x16\x07\0\x02\0\0Mac OS X");
    folder.write("._short.cde", [0; 9]);
    folder.write("OU.BIN", "ZenGin Archive\nver 1\nzCArchiverBinSafe\n\0\0");
    for (link, target) in [("up", ".."), ("itself.dat", "itself.dat")] {
        std::os::unix::fs::symlink(target, folder.0.path().join(inner).join(link)).unwrap();
    }
    let (out, err) = folder.run("inspect --json .", 0);
    assert_eq!(
        err,
        "warning: ./Größe 1/Скрипты/up: a link to a folder is searched only if it is named\n\
         scripts: 3; other files skipped: 4\n"
    );
    let (named, _) = folder.run("inspect --json --format pxd countdown.cde", 0);
    std::os::unix::fs::symlink(".", folder.path("link")).unwrap();
    assert_eq!(
        folder.run("inspect --json --format pxd link", 0).0,
        named.replace("countdown", "link/countdown")
    );
    assert!(out.contains("Größe 1/Скрипты/Mein Duell.Dat"), "{out}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_one_line_and_status_2() {
    let folder = Folder::new();
    for arguments in [
        "run countdown.cde",
        "inspect DUEL.DAT",
        "diff DUEL.DAT",
        "completions fish",
        "aot-compile DUEL.DAT -o /dev/full",
    ] {
        let full = std::fs::OpenOptions::new().write(true).open("/dev/full").unwrap();
        let output = folder.command(arguments).stdout(full).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), message.lines().count()), (Some(2), 1), "{message}");
        assert!(message.contains("No space left"), "{message}");
    }
}

/// Linux 6.3 and later can forbid a process to make writable memory executable. A limit on the size of files forbids
/// the other way to executable memory, which is a second view of a file in memory.
#[test]
#[cfg(target_os = "linux")]
fn without_executable_memory_scripts_are_interpreted_and_the_reason_is_given() {
    use std::os::unix::process::CommandExt;

    let folder = Folder::new();
    let mut command = folder.command("run countdown.cde --engine jit");
    #[expect(unsafe_code, reason = "calls C")]
    // SAFETY: the child makes two system calls, which only read their arguments.
    unsafe {
        command.pre_exec(|| {
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            match libc::prctl(libc::PR_SET_MDWE, 1_u64, 0_u64, 0_u64, 0_u64) {
                0 => Ok(()),
                _ => Err(std::io::Error::last_os_error()),
            }
        })
    };
    let Ok(output) = command.output() else { return eprintln!("skipping: the kernel is too old") };
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.stdout, b"3...\n2...\n1...\nlift-off\nscore: 2584\n");
    assert!(
        message.contains("(0.0% native)") && message.contains("native code is not available: "),
        "{message}"
    );
}

#[test]
fn content_decides_the_format_before_the_extension() {
    let folder = Folder::new();
    folder.write("misnamed.dat", assemble(COUNTDOWN));
    assert!(folder.run("run misnamed.dat", 0).0.starts_with("3..."));
}

#[test]
fn diff_searches_a_folder_and_goes_on_past_a_bad_file() {
    let folder = Folder::new();
    folder.write("readme.txt", "hello");
    let (out, err) = folder.run("diff .", 0);
    assert_eq!(
        (out.matches("no difference").count(), &err[..]),
        (2, "scripts: 2; other files skipped: 1\n")
    );
    folder.write("BAD.DAT", "2");
    assert_eq!(folder.run("diff .", 2).0, out);
}

#[test]
fn diff_ends_where_the_heap_limit_is_met() {
    let folder = Folder::new();
    folder.write("threads.lst", include_str!("fixtures/heap-moment.lst"));
    let (out, _) = folder.run("diff threads.lst --limit heap_bytes=64K", 0);
    assert_eq!(out, "threads.lst: no difference in the 0 events before the heap limit is met\n");
}

#[test]
fn inspect_gives_json_in_which_a_scripts_text_stays_text() {
    let folder = Folder::new();
    folder.write("odd.lst", ".format pxd\n.program \"a\\x22\\x1b\\x0a\"\n iload 1\n setint_cam");
    let summary: Value = serde_json::from_str(&folder.run("inspect odd.lst --json", 0).0).unwrap();
    let interpreted =
        json!([{ "function": r"a\x22\x1b\x0a", "reason": "reads a local that may be stale at 0" }]);
    let expected = json!({
        "file": "odd.lst", "format": "pxd", "functions": 1, "interpreted": interpreted, "host_calls": ["setint_cam"],
            "unresolved": [], "shadowed": [],
    });
    assert_eq!(summary, expected);
}

#[test]
fn inspect_shows_each_stage_of_one_function() {
    let folder = Folder::new();
    for (stage, text) in [
        ("listing", "be REPORT"),
        ("ssa", "host call_external("),
        ("clif", "call_indirect"),
        ("native", "block0:"),
    ] {
        let (out, _) = folder.run(&format!("inspect DUEL.DAT --function hit --emit {stage}"), 0);
        assert!(out.contains(text) && !out.contains("DUEL"), "{out}");
    }
}

#[test]
fn assemble_undoes_a_listing_and_a_failure_leaves_the_old_file() {
    let folder = Folder::new();
    folder.write("duel.lst", folder.run("inspect DUEL.DAT --emit listing", 0).0);
    folder.run("assemble duel.lst -o copy.dat", 0);
    folder.write("duel.lst", ".format daedalus\n pushi");
    assert_eq!(
        folder.run("assemble duel.lst -o copy.dat", 2).1,
        "error: duel.lst: line 2: expected a 32-bit number\n"
    );
    assert_eq!(folder.read("copy.dat"), folder.read("DUEL.DAT"));
}

#[test]
fn fuzz_reports_its_cases_as_json() {
    let (out, _) = Folder::new().run("fuzz --seed 3 --cases 41 --shard 2/2 --corpus . --json", 0);
    let report: Value = serde_json::from_str(&out).unwrap();
    assert_eq!((&report["cases"], &report["failures"]), (&json!(21), &json!([])));
}

#[test]
fn a_closed_pipe_ends_an_endless_script_quietly() {
    let folder = Folder::new();
    folder.write("spam.lst", ".format pxd\n.program p\ntop: ldc_string \"x\"\n iconst_2\n iconst_0\n setint_ply\n goto top");
    let mut command = folder.command("run spam.lst --budget 0");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 2]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}
