//! Object files: making them, finding code in them, refusing them, and the cache.
#![expect(unsafe_code, reason = "loads what the test has compiled")]

use std::sync::Arc;

use scriptlift::aot::{Cache, Object, ObjectError, Options};
use scriptlift::{Config, Engine, Loadable, pathologic, pxd};
use serde_json::Value;

use crate::cli::Folder;
use crate::{COUNTDOWN, DOOR, EXAMPLES, PATROL, assemble};

fn compile<P: Loadable>(options: &Options, listings: &[&str]) -> scriptlift::aot::Pack {
    let mut builder = options.builder().unwrap();
    for listing in listings {
        builder.add("script", Arc::new(P::load(&assemble(listing), Default::default()).unwrap()));
    }
    builder.finish().unwrap()
}

fn load(file: &[u8]) -> Result<Object, ObjectError> {
    // SAFETY: the compiler has written the file, and any change breaks its checksum.
    unsafe { Object::from_bytes(file) }
}

fn without_compiler() -> Config {
    Config::new().engine(Engine::Interpreter)
}

#[test]
fn a_patched_script_runs_in_another_engine_and_an_override_keeps_native_code() {
    let object = load(&compile::<pxd::Program>(&Options::new(), &[COUNTDOWN]).file).unwrap();
    let patched = format!("{COUNTDOWN}\n.function added | return");
    for (listing, engine, expected) in [
        (COUNTDOWN, Engine::Jit, (3, 0, true)),
        (&patched, Engine::Interpreter, (0, 0, false)),
        (&patched, Engine::Jit, (0, 1, true)),
    ] {
        let module =
            Config::new().engine(engine).object(object.clone()).load(&assemble(listing)).unwrap();
        let mut machine = pxd::Machine::new(&module, ());
        assert_eq!(machine.call::<i32>("fibonacci", (10,)).unwrap(), 55);
        let (report, stats) = (module.compile_report(), machine.stats());
        assert_eq!(
            (report.precompiled, report.compiled, stats.native_instructions == stats.instructions),
            expected
        );
        assert_eq!(object.holds(&**module.program()), report.precompiled > 0);
    }

    let listing = ".format pxd | .function inner outputs=1 | iconst_1 | ireturn | .function outer outputs=1 | call inner | ireturn";
    let pack = compile::<pxd::Program>(&Options::new(), &[listing]);
    let module =
        without_compiler().object(load(&pack.file).unwrap()).load(&assemble(listing)).unwrap();
    let mut machine = pxd::Machine::new(&module, ());
    assert_eq!(machine.call::<i32>("outer", ()).unwrap(), 1);
    machine.bind("inner", |_: &mut pxd::Call<()>| 2).unwrap();
    assert_eq!(machine.call::<i32>("outer", ()).unwrap(), 2);
    assert_eq!(machine.stats().native_instructions, machine.stats().instructions);
}

#[test]
fn copies_of_a_function_share_their_code_wherever_they_lie() {
    // Each script has its functions at different positions, and numbers its strings and natives differently.
    let script = |text: &str, padding: usize| {
        let before = format!("PushS \"{padding}\" | Func Trace s1 | Pop 1 |").repeat(padding);
        format!(
            ".format pathologic | .entry main | .task | main: {before} Call work | Return 0
            work: PushS \"{text}\" | Func Trace s1 | Pop 1 | Return 0"
        )
    };
    let scripts = [script("one", 1), script("two", 2), script("three", 3)];
    let pack =
        compile::<pathologic::Program>(&Options::new(), &scripts.each_ref().map(String::as_str));
    assert_eq!((pack.compiled, pack.bodies), (6, 4));
    for (listing, expected) in scripts.iter().zip(["one", "two", "three"]) {
        // A host that declares its natives can use the code too.
        let program = pathologic::Program::load(&assemble(listing))
            .unwrap()
            .declare(|_| pathologic::Declaration::default().never_waits());
        let mut machine = pathologic::Machine::new(
            &without_compiler().object(load(&pack.file).unwrap()).module(program.into()),
            None,
        );
        machine.bind("Trace", |call: &mut pathologic::Call<_>, text: pathologic::WideText| {
            *call.data_mut() = Some(text)
        });
        let instance = machine.spawn().unwrap();
        machine.run(instance, 0.0).unwrap();
        assert_eq!(*machine.data(), Some(expected.into()));
        assert_eq!(machine.stats().native_instructions, machine.stats().instructions);
    }
}

#[test]
fn the_bytes_do_not_depend_on_the_threads() {
    let file = |jobs: usize| {
        compile::<pathologic::Program>(
            &Options::new().jobs(jobs.try_into().unwrap()),
            &[DOOR, &format!("{DOOR}\n Return 0")],
        )
        .file
    };
    assert!(file(1) == file(4));
}

#[test]
fn any_change_to_a_file_is_refused() {
    let file = compile::<pxd::Program>(&Options::new(), &[COUNTDOWN]).file;
    assert!(load(&file).is_ok());
    for at in 0..file.len() {
        let mut altered = file.clone();
        altered[at] ^= 0x10;
        assert!(load(&altered).is_err(), "changed at {at}");
        assert!(
            matches!(load(&file[..at]), Err(ObjectError::Foreign | ObjectError::Length { .. })),
            "cut at {at}"
        );
    }
}

#[test]
#[cfg(not(any(windows, target_vendor = "apple")))]
fn damage_to_a_large_file_is_found_before_the_damaged_code_runs() {
    let folder = Folder::new();
    let script = assemble(COUNTDOWN);
    let mut builder = Options::new().builder().unwrap();
    builder.add("countdown", Arc::new(pxd::Program::load(&script).unwrap()));
    builder.embed("ballast", vec![0; 2 << 20]);
    let mut file = builder.finish().unwrap().file;
    // The descriptor has the offset of the code in the file.
    let descriptor = file.windows(14).position(|bytes| bytes == b"scriptlift aot").unwrap() - 1;
    let code = usize::from_le_bytes(file[descriptor + 104..][..8].try_into().unwrap());
    file[code] ^= 1;
    folder.write("pack.o", file);

    // SAFETY: the compiler has written it, and the change breaks a checksum.
    let object = unsafe { Object::open(folder.0.path().join("pack.o")) }.unwrap();
    let module = without_compiler().object(object).load(&script).unwrap();
    let mut machine = pxd::Machine::new(&module, ());
    assert_eq!(machine.call::<i32>("fibonacci", (10,)).unwrap(), 55);
    assert_eq!(machine.stats().native_instructions, 0);
    assert!(module.compile_report().refused[0].is_damaged);
    assert!(folder.run("run countdown.cde --aot pack.o", 2).1.contains("pack.o"));
}

#[test]
fn a_build_through_a_cache_compiles_only_what_has_changed_and_gives_the_same_bytes() {
    let folder = Folder::new();
    std::fs::create_dir(folder.0.path().join("pack")).unwrap();
    for (format, listing) in EXAMPLES {
        folder.write(&format!("pack/{format}"), assemble(listing));
    }
    let compiled_anew = || {
        let (out, _) = folder.run("aot-compile pack -o cached.o --cache cache --json", 0);
        folder.run("aot-compile pack -o clean.o", 0);
        assert!(folder.read("cached.o") == folder.read("clean.o"));
        let summary: Value = serde_json::from_str(&out).unwrap();
        let count = |key: &str| summary[key].as_u64().unwrap();
        count("functions_compiled") - count("functions_reused")
    };
    let all = compiled_anew();
    assert_eq!(compiled_anew(), 0);
    folder.write("pack/pxd", assemble(&format!("{COUNTDOWN}\n.function added | return")));
    assert_eq!(compiled_anew(), 4);

    for entry in std::fs::read_dir(folder.0.path().join("cache")).unwrap() {
        let path = entry.unwrap().path();
        let mut bytes = std::fs::read(&path).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        std::fs::write(path, bytes).unwrap();
    }
    assert_eq!(compiled_anew(), all + 1);
}

#[test]
fn sizes_are_listed_by_script_and_the_largest_comes_first() {
    let folder = Folder::new();
    folder.write("small.lst", ".format pxd\n.program p\nreturn");
    let command = "aot-compile small.lst countdown.cde -o pack.o --sizes";
    let text = folder.run(command, 0).0;
    let names: Vec<_> =
        text.lines().take(3).filter_map(|line| line.split(' ').next_back()).collect();
    assert_eq!(names, ["script", "countdown.cde", "small.lst"]);

    let summary: Value =
        serde_json::from_str(&folder.run(&format!("{command} --json"), 0).0).unwrap();
    let [large, small] = [0, 1].map(|index| &summary["sizes"][index]);
    assert_eq!((&large["functions"], &small["functions"]), (&3.into(), &1.into()));
    let code = |size: &Value| size["code_bytes"].as_u64().unwrap();
    assert!(code(small) > 0 && code(large) + code(small) < summary["bytes"].as_u64().unwrap());
}

#[test]
fn each_target_gets_its_own_format_and_only_this_one_loads() {
    let targets: [(&str, &[u8]); 6] = [
        ("x86_64-unknown-linux-gnu", b"\x7fELF"),
        ("aarch64-unknown-linux-gnu", b"\x7fELF"),
        ("x86_64-pc-windows-msvc", b"\x64\x86"),
        ("aarch64-pc-windows-msvc", b"\x64\xaa"),
        ("x86_64-apple-darwin", b"\xcf\xfa\xed\xfe\x07"),
        ("ARM64-apple-darwin", b"\xcf\xfa\xed\xfe\x0c"),
    ];
    let refused = targets.into_iter().filter(|(target, magic)| {
        let file = compile::<pxd::Program>(&Options::new().target(*target), &[COUNTDOWN]).file;
        assert!(file.starts_with(magic), "{target}");
        matches!(load(&file), Err(ObjectError::Target(_)))
    });
    assert_eq!(refused.count(), 5);
    for target in [
        "riscv64gc-unknown-linux-gnu",
        "i686-pc-windows-msvc",
        "wasm32-unknown-unknown",
        "x86_64",
        "",
    ] {
        assert!(
            Options::new()
                .target(target)
                .builder()
                .unwrap_err()
                .to_string()
                .contains("is not x86_64 or aarch64"),
            "{target}"
        );
    }
}

#[test]
fn a_cache_serves_the_next_start_and_mends_itself() {
    let folder = tempfile::tempdir().unwrap();
    let start = || {
        // SAFETY: only this test writes there.
        let cache = unsafe { Cache::new(folder.path().join("made")) };
        let module = without_compiler()
            .cache(cache.clone())
            .load::<pxd::Program>(&assemble(COUNTDOWN))
            .unwrap();
        cache.wait().unwrap();
        module.compile_report().precompiled
    };
    std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(start)));
    let files: Vec<_> = std::fs::read_dir(folder.path().join("made"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert_eq!((files.len(), start()), (1, 3));
    std::fs::write(&files[0], &std::fs::read(&files[0]).unwrap()[..500]).unwrap();
    assert_eq!([start(), start()], [0, 3]);
}

#[test]
fn the_command_line_compiles_all_five_formats_into_one_file() {
    let folder = Folder::new();
    std::fs::create_dir_all(folder.0.path().join("my pack/sub")).unwrap();
    for (format, listing) in EXAMPLES {
        folder.write(&format!("my pack/sub/{format}"), assemble(listing));
    }
    let (out, _) =
        folder.run("aot-compile . -o pack.o --embed --json --depfile pack.d --cpu native", 0);
    let summary: Value = serde_json::from_str(&out).unwrap();
    assert_eq!((&summary["scripts"], &summary["functions_interpreted"]), (&7.into(), &0.into()));
    assert!(
        String::from_utf8(folder.read("pack.d"))
            .unwrap()
            .contains("\\\n  ./my\\ pack/sub \\\n  ./my\\ pack/sub/daedalus \\\n")
    );
    let object = load(&folder.read("pack.o")).unwrap();
    assert_eq!(
        (&*object.scripts()[3].name, &object.scripts()[3].file),
        ("my pack/sub/gsc", &assemble(PATROL))
    );

    assert_eq!(
        folder
            .run("diff . --aot pack.o", 0)
            .0
            .matches("with the object file, no difference")
            .count(),
        7
    );
    let (out, err) = folder.run("run countdown.cde --aot pack.o", 0);
    assert_eq!(out, folder.run("run countdown.cde", 0).0);
    assert!(err.contains("% native), functions compiled 0, ahead of time 3"), "{err}");
    folder.write("other.lst", ".format pxd\n.program p\nreturn");
    assert!(
        folder
            .run("run other.lst --aot pack.o", 2)
            .1
            .contains("other.lst: pack.o was not compiled from this script")
    );
    assert!(
        folder
            .run("run countdown.cde --aot pack.d", 2)
            .1
            .contains("pack.d: this is not an object file")
    );
}

#[test]
fn a_bad_script_or_an_interpreted_function_fails_the_command_on_request() {
    let folder = Folder::new();
    folder.write("pack.o", "as it was");
    folder.write("cut.cde", &assemble(COUNTDOWN)[..20]);
    assert!(folder.run("aot-compile . -o pack.o", 2).1.contains("cut.cde: at offset"));
    folder.write("odd.lst", ".format pxd\n.program \"p */ #x\\x0a\" locals=2\niload 1\nreturn\n.program \"q */ \\x1b\"\nreturn");
    assert!(
        folder
            .run("aot-compile odd.lst -o pack.o --deny-interpreted", 1)
            .1
            .contains("odd.lst: p */ #x\\x0a reads a local")
    );
    assert!(
        folder.run("aot-compile odd.lst -o pack.o --name a;b", 2).1.contains("not a C identifier")
    );
    assert!(folder.run("aot-compile odd.lst -o odd.lst", 2).1.contains("it is one of the inputs"));
    assert_eq!(folder.read("pack.o"), b"as it was");

    assert!(folder.run("aot-compile . odd.lst -o pack.o --keep-going", 0).0.contains("scripts 3,"));
    assert!(folder.read("pack.o").windows(16).any(|bytes| bytes == b"\0pxd.odd.q_____\0"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_linked_object_runs_in_an_executable_and_in_a_shared_library() {
    use std::process::Command;

    let (folder, project) = (Folder::new(), env!("CARGO_MANIFEST_DIR"));
    let succeed = |command: &mut Command| {
        let output = command.output().unwrap();
        assert!(
            output.status.success(),
            "{command:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    };
    let messages = succeed(
        Command::new(env!("CARGO"))
            .args("build --workspace --example linked_host --message-format json".split(' '))
            .current_dir(project),
    );
    let built = messages
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .find(|message| {
            message["target"]["name"] == "linked_host" && message["filenames"].is_array()
        })
        .unwrap();
    let (host, main) =
        (built["filenames"][0].as_str().unwrap(), format!("{project}/examples/linked_main.c"));

    folder.run("aot-compile countdown.cde --embed -o pack.o --header pack.h", 0);
    let cc = |arguments: &[&str]| {
        succeed(
            Command::new("cc")
                .args(["-Wall", "-Wextra", "-Werror", "-Wl,--fatal-warnings", "-I."])
                .args(arguments)
                .current_dir(&folder.0),
        )
    };
    cc(&["-shared", "pack.o", "-o", "libpack.so"]);
    for pack in ["pack.o", "./libpack.so"] {
        cc(&[&main, pack, host, "-fPIC", "-o", "game"]);
        let printed = succeed(Command::new(folder.0.path().join("game")).current_dir(&folder.0));
        let words: Vec<_> = printed.lines().last().unwrap().split(' ').collect();
        let [frames, native, all] = [1, 3, 5].map(|index| words[index].parse::<u64>().unwrap());
        assert!(
            printed.contains("Player 1 = ") && frames > 1 && native * 10 > all * 9,
            "{printed}"
        );
    }
}
