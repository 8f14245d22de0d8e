//! `--code-page`: the text that the command shows and takes.

use crate::cli::Folder;
use crate::{assemble, vdfs};

/// `ŻÓŁW` returns `żółw` in Windows-1250, and `ECHO` its argument. `BŁĄD` divides by zero.
const POLISH: &str = r#".format daedalus
    .string TEXT const values="\xbf\xf3\xb3w"
    .func "\xaf\xd3\xa3W" const returns=string at=turtle
    .func ECHO const count=1 returns=string
    .string ECHO.WORD
    .func "B\xa3\xa5D" const at=error
    turtle: pushv TEXT | rsr
    ECHO: pushv ECHO.WORD | movs | pushv ECHO.WORD | rsr
    error: pushi 0 | pushi 1 | div | rsr"#;

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("PL.DAT", assemble(POLISH));
    folder
}

/// Returns the listing of a PxdScript program that passes `string` to `setint`.
fn printing(string: &str) -> String {
    format!(
        ".format pxd\n.program p ; ☃\nldc_string \"{string}\"\niconst_2\niconst_0\nsetint_ply\nreturn"
    )
}

#[test]
fn a_code_page_may_be_written_in_any_usual_way() {
    let folder = folder();
    for name in ["1250", "cp1250", "CP-1250", "Windows-1250", "windows_1250", "win1250"] {
        let arguments = format!("run PL.DAT --code-page {name} --call ŻÓŁW");
        assert_eq!(folder.run(&arguments, 0).0, "\"żółw\"\n");
    }
    assert!(folder.run("run PL.DAT --code-page 437", 2).1.contains("the code pages are 1250"));
}

#[test]
fn typed_text_reaches_the_script_in_its_code_page() {
    let folder = folder();
    for (option, typed, bytes) in [
        ("", "Käse", r"K\xe4se"),
        ("--code-page 1251 ", "Да", r"\xc4\xe0"),
        ("--code-page UTF-8 ", "ż", r"\xc5\xbc"),
    ] {
        let (trace, _) = folder.run(&format!("run PL.DAT {option}--trace --call echo {typed}"), 0);
        assert!(trace.contains(bytes) && trace.is_ascii(), "{trace}");
    }
    assert_eq!(
        folder.run("run PL.DAT --call echo żółw", 2).1,
        "error: PL.DAT: \"żółw\" cannot be written in windows-1252; name the script's code page with --code-page\n"
    );

    folder.write(
        "echo.gsc",
        assemble(
            ".format gsc | .function main params=1 | SafeCreateLocalVariables s | PreScriptCall
            EvalLocalVariableCached s | SizeOf | ScriptFunctionCall println 1 | DecTop | End",
        ),
    );
    assert_eq!(folder.run("run echo.gsc --call main Да", 0).0, "4\n");
    assert_eq!(folder.run("run echo.gsc --code-page 1251 --call main Да", 0).0, "2\n");
}

#[test]
fn names_are_decoded_for_people_and_stay_escaped_for_programs() {
    let folder = folder();
    assert!(folder.run("run PL.DAT --call B£¥D", 1).1.contains(" in B£¥D at "));
    let (_, err) = folder.run("run PL.DAT --code-page 1250 --profile --call BŁĄD", 1);
    assert!(err.contains(" in BŁĄD at ") && !err.contains(r"\x"), "{err}");
    for name in ["żółw", r"\xaf\xd3\xa3W"] {
        let arguments = format!("inspect PL.DAT --code-page 1250 --emit ssa --function {name}");
        assert!(folder.run(&arguments, 0).0.contains(" ŻÓŁW\n"));
    }
    for output in ["--trace", "--digest"] {
        let with_page = folder.run(&format!("run PL.DAT {output} --code-page 1251"), 1).0;
        assert_eq!(with_page, folder.run(&format!("run PL.DAT {output}"), 1).0);
    }

    folder.write("odd.lst", ".format pxd\n.program \"\\xc4\\xe0\"\n iload 1\n setint_cam");
    assert!(folder.run("inspect odd.lst --code-page 1251", 0).0.contains("    Да reads a local"));
    assert!(folder.run("inspect odd.lst --code-page 1251 --json", 0).0.is_ascii());
    assert!(folder.run("aot-compile odd.lst --code-page 1251 -o o", 0).1.contains(": Да "));
}

#[test]
fn a_pipe_gets_the_scripts_bytes_unless_a_code_page_is_named() {
    let folder = Folder::new();
    folder.write("p.lst", printing(r"\xd0\xb8\x1b"));
    assert_eq!(folder.run("run p.lst", 0).0.as_bytes(), b"\xd0\xb8\x1b\n");
    assert_eq!(folder.run("run p.lst --code-page 1251", 0).0, "Рё\x1b\n");
}

#[test]
fn pathologics_strings_have_no_code_page() {
    let folder = Folder::new();
    folder.write("p.lst", ".format pathologic\nPushS \"Мор\"\nFunc Trace s1\nReturn 1");
    assert_eq!(folder.run("run p.lst", 0).0, "Мор\n");
    assert_eq!(folder.run("run p.lst --code-page 1250", 0).0, "Мор\n");
}

#[test]
fn a_listing_shows_and_takes_the_named_code_page() {
    let folder = folder();
    let (listing, _) = folder.run("inspect PL.DAT --emit listing --code-page 1250", 0);
    assert!(listing.contains("\"\\xbf\\xf3\\xb3w\"  ; \"żółw\"\n"), "{listing}");
    folder.write("pl.lst", listing);
    for option in ["", " --code-page 1251"] {
        folder.run(&format!("assemble pl.lst -o copy.dat{option}"), 0);
        assert_eq!(folder.read("copy.dat"), folder.read("PL.DAT"));
    }

    folder.write("typed.lst", printing(r#"\";żółw"#));
    folder.run("assemble typed.lst --code-page 1250 -o typed.cde", 0);
    assert_eq!(folder.read("typed.cde"), assemble(&printing(r#"\";\xbf\xf3\xb3w"#)));
    folder.run("assemble typed.lst -o typed.cde", 0);
    assert_eq!(folder.read("typed.cde"), assemble(&printing(r#"\";żółw"#)));
    let (_, err) = folder.run("run typed.lst --code-page 1251", 2);
    assert!(
        err.starts_with("error: typed.lst: line 3: \"ż\" cannot be written in windows-1251"),
        "{err}"
    );
}

#[test]
fn a_name_in_an_archive_is_in_the_code_page() {
    let folder = Folder::new();
    let mut archive = vdfs::archive(&[("Z.DAT", &assemble(POLISH))], false);
    let name = archive.windows(5).position(|window| window == b"Z.DAT").unwrap();
    archive[name] = 0xaf;
    folder.write("pl.mod", archive);
    for path in ["pl.mod", "pl.mod/Ż.dat"] {
        let (out, _) = folder.run(&format!("inspect {path} --code-page 1250"), 0);
        assert!(out.starts_with("pl.mod/Ż."), "{out}");
    }
}
