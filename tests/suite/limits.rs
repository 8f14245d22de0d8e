//! The limits on what is loaded and compiled, and the option that changes any limit.

use scriptlift::{Config, LoadLimits, daedalus, gsc, pxd};

use crate::cli::Folder;
use crate::{COUNTDOWN, EXAMPLES, PATROL, assemble, jit};

fn limits(file_bytes: usize, functions: u32) -> LoadLimits {
    let mut limits = LoadLimits::default();
    limits.file_bytes = file_bytes;
    limits.functions = functions;
    limits
}

#[test]
fn a_file_loads_at_its_limits_and_is_refused_past_them() {
    let file = assemble(COUNTDOWN);
    let load = |limits| Config::new().limits(limits).load::<pxd::Program>(&file).map(drop);
    let cause = |limits| load(limits).unwrap_err().cause().to_owned();
    assert_eq!(load(limits(file.len(), 3)), Ok(()));
    assert_eq!(cause(limits(file.len(), 2)), "its 3 functions are over the limit of 2");
    assert_eq!(cause(limits(100, 3)), "the file is over the limit of 100 bytes");
}

#[test]
fn the_limit_on_a_file_can_be_raised_to_256_mib() {
    let text = "x".repeat(1 << 20);
    let small = assemble(&format!(".format daedalus | .string BIG values=\"{text}\""));
    let at = small.iter().position(|&byte| byte == b'x').unwrap();
    let file = [&small[..at], &vec![b'x'; 64 << 20], &small[at..]].concat();
    let error = daedalus::Program::load(&file).unwrap_err();
    assert_eq!(error.cause(), "the file is over the limit of 64 MiB");
    let raised = limits(usize::MAX, 1);
    assert!(daedalus::Program::load_with_limits(&file, raised).unwrap().find("BIG").is_some());

    let error = daedalus::Program::load_with_limits(&vec![0; (256 << 20) + 1], raised).unwrap_err();
    assert_eq!(error.cause(), "the file is over the limit of 256 MiB");
}

#[test]
fn the_limit_on_items_can_be_raised() {
    let count = (1_u32 << 20) + 1;
    let small = assemble(".format pxd");
    // The tag of the constants and their number, and then the code's chunk.
    let file = [&small[..1], &count.to_le_bytes(), &vec![9; count as usize], &small[5..]].concat();
    let mut limits = LoadLimits::default();
    assert!(pxd::Program::load_with_limits(&file, limits).is_err());
    limits.items = count;
    assert!(pxd::Program::load_with_limits(&file, limits).is_ok());
}

#[test]
fn every_format_applies_the_limits_of_the_command_line() {
    let folder = Folder::new();
    for (format, listing) in EXAMPLES {
        folder.write("script", assemble(listing));
        let mut limits = vec![("file_bytes=99", "of 99 bytes"), ("functions=0", "limit of 0")];
        if matches!(format, "gsc" | "pathologic" | "pxd") {
            limits.push(("items=2", "limit of 2"));
        }
        for (limit, cause) in limits {
            let (_, message) =
                folder.run(&format!("inspect script --format {format} --limit {limit}"), 2);
            assert!(message.contains(cause), "{format}, {limit}: {message}");
        }
    }
}

#[test]
fn the_command_line_changes_a_machines_limits() {
    let folder = Folder::new();
    let (_, message) = folder.run("run countdown.cde --limit Call-Depth=3", 1);
    assert!(message.contains("depth"), "{message}");
    folder.run("run countdown.cde --limit call_depth=3 --limit call_depth=1KiB", 0);
    for bad in ["depth=3", "call_depth", "call_depth=-1", "call_depth=4G", "call_depth=3x"] {
        let (_, message) = folder.run(&format!("run countdown.cde --limit {bad}"), 2);
        assert!(message.contains("invalid value"), "{message}");
    }
}

#[test]
fn a_linker_applies_them_to_each_module() {
    for (limits, cause) in [(limits(100, 100), "of 100 bytes"), (limits(1 << 20, 1), "limit of 1")]
    {
        let mut linker = gsc::Linker::new(|_| Ok(Some(assemble(PATROL)))).limits(limits);
        let error = linker.link(["patrol"]).unwrap_err().to_string();
        assert!(error.ends_with(cause), "{error}");
    }
}

#[test]
fn a_function_past_the_largest_is_interpreted_and_the_host_can_ask_why() {
    let file = assemble(".format pxd | .function f | nop | nop | return");
    for (largest, native, refused) in [
        (3, 3, None),
        (2, 0, Some("exceeds the instructions that the limit `largest_function` allows at 0")),
    ] {
        let module = jit().largest_function(largest).load(&file).unwrap();
        let mut machine = pxd::Machine::new(&module, ());
        machine.call::<()>("f", ()).unwrap();
        assert_eq!(machine.stats().native_instructions, native);
        let report = module.compile_report();
        assert_eq!(report.refused.first().map(|refusal| &refusal.reason[..]), refused);
    }
}

#[test]
fn the_limit_on_a_function_counts_the_cases_of_switches_and_of_unknown_types() {
    let cases: Vec<_> = (0..1000).map(|case| format!("{case} end#")).collect();
    let switch = format!(
        "EvalLocalVariableCached x | Switch t# | EndSwitch | t#: .table {} | end#: ",
        cases.join(", ")
    );
    let arithmetic = "GetLevelObject | EvalFieldVariable a | GetLevelObject | EvalFieldVariable b | Multiply | DecTop | ";
    for (piece, count) in [(&switch[..], 40), (arithmetic, 5400)] {
        let body: String = (0..count).map(|n| piece.replace('#', &n.to_string())).collect();
        let file = assemble(&format!(
            ".format gsc | .function f params=1 | SafeCreateLocalVariables x | {body} End"
        ));
        let report = jit().load::<gsc::Program>(&file).unwrap().compile_all();
        let reason = &report.refused[0].reason;
        assert!(reason.starts_with("exceeds the size of code that the limit"), "{reason}");
    }
}

#[test]
fn the_largest_function_can_be_raised_for_every_engine() {
    let folder = Folder::new();
    let body = "    nop\n".repeat(1 << 15);
    folder
        .write("long.lst", format!(".format pxd\n.program main trigger=on_init\n{body}    nop\n"));
    folder.run("aot-compile long.lst -o long.o --deny-interpreted", 1);
    let raised = "long.lst --limit largest_function=33K";
    folder.run(&format!("aot-compile {raised} -o long.o --deny-interpreted"), 0);
    assert!(folder.run(&format!("inspect {raised}"), 0).0.contains("left to the interpreter: 0"));

    let is_native = |arguments: &str| {
        folder.run(&format!("run {arguments} --budget 0"), 0).1.contains("(100.0% native)")
    };
    assert!(!is_native("long.lst --engine jit"));
    assert!(is_native(&format!("{raised} --engine jit")));
    assert!(is_native("long.lst --aot long.o"));
    // Code that was cached under the default limit must not be used when the limit is larger.
    let cached = |script| is_native(&format!("{script} --engine interp --cache cache"));
    assert_eq!(["long.lst", "long.lst", raised, raised].map(cached), [false, false, false, true]);
}

#[test]
fn a_function_past_the_largest_does_not_keep_its_callers_from_the_compiler() {
    let body = "nop | ".repeat(1 << 15);
    let file = assemble(&format!(
        ".format pxd | .function long | {body} return | .function f | call long | return"
    ));
    let module = jit().load(&file).unwrap();
    pxd::Machine::new(&module, ()).call::<()>("f", ()).unwrap();
    let report = module.compile_report();
    assert_eq!((report.compiled, report.refused.len()), (1, 1));
}

#[test]
fn an_assembler_stops_at_the_line_that_passes_a_limit() {
    let folder = Folder::new();
    for (listing, cause) in [
        (
            "daedalus|.int A|.int B count=99|.int C".into(),
            "3: the file is over the limit of 200 bytes",
        ),
        (
            "gsc|.function f|Nop|Nop|Nop|End".into(),
            "5: the code is over the limit of 2 instructions",
        ),
        (
            format!("i76{}", "|.machine 0".repeat(40_000)),
            "32770: it is past the limit of 32768 machines",
        ),
    ] {
        folder.write("a.lst", format!(".format {listing}").replace('|', "\n"));
        let (_, message) = folder.run("run a.lst --limit file_bytes=200 --limit items=2", 2);
        assert_eq!(message, format!("error: a.lst: line {cause}\n"));
    }
}

#[test]
fn a_listing_past_its_limits_is_refused() {
    let (folder, listing) = (Folder::new(), format!(".format pxd\n.byte{}", " 0".repeat(1 << 22)));
    let error = scriptlift::assemble(listing.as_bytes()).unwrap_err();
    assert_eq!(error.to_string(), "line 2: the listing is over the limit of 4194304 tokens");
    folder.write("huge.lst", listing);
    folder.run("assemble huge.lst -o huge.cde --limit file_bytes=65M", 0);

    let file = std::fs::File::options().write(true).open(folder.0.path().join("huge.lst"));
    file.unwrap().set_len((256 << 20) + 1).unwrap();
    let (_, message) = folder.run("run huge.lst", 2);
    assert_eq!(message, "error: huge.lst: the listing is over the limit of 256 MiB\n");
}

#[test]
fn a_daedalus_body_compiles_with_a_little_of_anothers_code_and_not_with_much() {
    let refused = |shared: usize| {
        let nops = "nop | ".repeat(shared - 2);
        let listing = format!(
            ".format daedalus
            .func ALIAS const returns=int | .func OWNER const returns=int
            .func JUMPER const returns=int
            ALIAS: | OWNER: {nops} pushi 7 | rsr | JUMPER: b OWNER"
        );
        let module = jit().load(&assemble(&listing)).unwrap();
        let mut machine = daedalus::Machine::new(&module, ());
        for name in ["alias", "owner", "jumper"] {
            assert_eq!(machine.call::<i32>(name, ()).unwrap(), 7);
        }
        let refusals = module.compile_report().refused.into_iter();
        refusals.map(|it| format!("{} {}", it.function, it.reason)).collect::<Vec<_>>()
    };
    assert_eq!(refused(256), [""; 0]);
    let reason = "runs too far through other bodies' code at 260";
    assert_eq!(refused(257), [format!("ALIAS {reason}"), format!("JUMPER {reason}")]);
}
