//! The C header is what cbindgen makes of the sources, and leaves out nothing of the Rust API. The C++
//! headers leave out nothing of the C header.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

fn here() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn sources(folder: PathBuf) -> String {
    let files = WalkDir::new(folder)
        .into_iter()
        .map(|entry| entry.unwrap())
        .filter(|entry| entry.file_type().is_file());
    files.map(|file| std::fs::read_to_string(file.path()).unwrap()).collect()
}

#[test]
fn the_header_is_current() {
    let config = cbindgen::Config::from_file(here().join("cbindgen.toml")).unwrap();
    let mut generated = Vec::new();
    cbindgen::Builder::new()
        .with_config(config)
        .with_src(here().join("src/lib.rs"))
        .generate()
        .unwrap()
        .write(&mut generated);
    let path = here().join("include/scriptlift.h");
    if std::env::var_os("BLESS").is_some() {
        std::fs::write(&path, &generated).unwrap();
    }
    assert!(std::fs::read(path).unwrap() == generated, "run this test with BLESS=1");
}

#[test]
fn every_method_of_the_rust_api_is_used() {
    // C has its own way to do what these do, except for `follow`, which is only for the command line.
    let needless = [
        "add",
        "bind_field",
        "bind_untyped",
        "data_mut",
        "field",
        "follow",
        "native",
        "new_array",
        "notify",
        "on_setint",
        "only",
        "pop_operand",
        "set_field",
        "set_text",
        "start",
        "text_buffer",
        "try_texts",
    ];
    let folders =
        ["daedalus", "gsc", "i76", "pathologic", "pxd"].map(|vm| format!("frontend/{vm}/src/host"));
    let others = [
        "frontend/daedalus/src/program",
        "frontend/common/src/debugging.rs",
        "src/config.rs",
        "src/aot",
    ];
    let api: String = folders
        .iter()
        .map(String::as_str)
        .chain(others)
        .map(|path| sources(here().join("..").join(path)))
        .collect();
    let declared = api.lines().filter_map(|line| {
        line.trim().strip_prefix("pub fn ").or(line.trim().strip_prefix("pub unsafe fn "))
    });
    let names: BTreeSet<_> = declared.filter_map(|rest| rest.split(['(', '<']).next()).collect();
    assert!(names.len() > 150, "only {} methods have been found", names.len());

    let own = sources(here().join("src"));
    let is_used = |name: &str| {
        [format!(".{name}("), format!(".{name}::<"), format!("::{name}")]
            .iter()
            .any(|call| own.contains(call))
    };
    assert_eq!(names.into_iter().filter(|name| !is_used(name)).collect::<Vec<_>>(), needless);
}

#[test]
fn the_cpp_headers_use_every_function() {
    let header = std::fs::read_to_string(here().join("include/scriptlift.h")).unwrap();
    let (_types, declarations) = header.split_once("extern \"C\" {").unwrap();
    let functions: BTreeSet<_> = code_lines(declarations)
        .filter_map(|line| identifiers(line.split_once('(')?.0).last())
        .collect();
    assert!(functions.len() > 150, "only {} functions have been found", functions.len());

    let wrapper = sources(here().join("include/scriptlift"));
    let used: BTreeSet<_> = code_lines(&wrapper).flat_map(identifiers).collect();
    let unused: Vec<_> = functions.difference(&used).collect();
    assert!(unused.is_empty(), "scriptlift.hpp does not wrap {unused:?}");
}

/// The lines of C or C++ source, without their comments.
fn code_lines(source: &str) -> impl Iterator<Item = &str> {
    source.lines().map(|line| line.split_once("//").map_or(line, |(code, _)| code))
}

fn identifiers(line: &str) -> impl Iterator<Item = &str> {
    line.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
}
