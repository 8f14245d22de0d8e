//! Tests of Pathologic's `.vfs` archives, intact and damaged.

use std::io::{Cursor, ErrorKind};

use scriptlift::LoadLimits;
use scriptlift::pathologic::Archive;

use crate::cli::Folder;
use crate::{DOOR, assemble};

/// Builds an archive with no folders, from the name and the contents of each file.
fn pack(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = [*b"LP1C", [0; 4], (files.len() as u32).to_le_bytes()].concat();
    let mut offset = archive.len() + files.iter().map(|(name, _)| name.len() + 17).sum::<usize>();
    for (name, contents) in files {
        archive.push(name.len() as u8);
        archive.extend(name.bytes());
        archive.extend([contents.len() as u32, offset as u32, 0, 0].map(u32::to_le_bytes).concat());
        offset += contents.len();
    }
    archive.extend(files.iter().flat_map(|(_, contents)| *contents));
    archive
}

fn script_that_traces(text: &str) -> Vec<u8> {
    assemble(&format!(".format pathologic | PushS \"{text}\" | Func Trace s1 | Return 1"))
}

#[test]
fn a_loose_file_hides_the_packed_one_whatever_its_letter_case() {
    let folder = Folder::new();
    folder.write(
        "Scripts.vfs",
        pack(&[
            ("a.bin", &script_that_traces("packed a")),
            ("b.bin", &script_that_traces("packed b")),
        ]),
    );
    std::fs::create_dir(folder.0.path().join("scripts")).unwrap();
    folder.write("scripts/B.BIN", script_that_traces("loose b"));
    folder.write("scripts/._B.BIN", [0; 9]);
    assert_eq!(folder.run("run Scripts.vfs/A.bin", 0).0, "packed a\n");
    assert_eq!(folder.run("run Scripts.vfs/b.bin", 0).0, "loose b\n");
    assert_eq!(folder.run("inspect --json Scripts.vfs", 0).0.lines().count(), 2);
    assert!(folder.run("run Scripts.vfs/c.bin", 2).1.contains("the archive has no such file"));
}

#[test]
fn a_name_in_an_archive_stays_a_name() {
    let (folder, door) = (Folder::new(), assemble(DOOR));
    std::fs::create_dir(folder.0.path().join("game")).unwrap();
    folder.write(
        "game/s.vfs",
        pack(&[("../out.bin", &door), ("\x1b[2J.bin", &door), ("empty.bin", b"")]),
    );
    let files = || walkdir::WalkDir::new(&folder.0).into_iter().count();
    let before = files();
    for command in ["inspect game", "inspect --json game", "diff game/s.vfs"] {
        let (out, err) = folder.run(command, 0);
        assert!(!out.contains('\x1b') && !err.contains('\x1b'), "{out}{err}");
    }
    assert_eq!(files(), before);
}

#[test]
fn a_damaged_archive_is_refused_with_the_place_and_the_cause() {
    let (folder, archive) = (Folder::new(), pack(&[("a.bin", &script_that_traces("a"))]));
    for length in 0..archive.len() {
        let error = Archive::new(Cursor::new(&archive[..length])).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidData);
    }
    folder.write("cut.vfs", &archive[..40]);
    let (_, message) = folder.run("inspect cut.vfs", 2);
    assert!(
        message.contains("cut.vfs: at offset 18: the file `a.bin` ends after the archive does"),
        "{message}"
    );

    let nested = [&b"LP1C"[..], &b"\x01\0\0\0\0\0\0\0\x01d".repeat(100_000)].concat();
    let error = Archive::new(Cursor::new(&nested)).unwrap_err();
    assert!(error.to_string().ends_with("folders nest over the limit of 32 levels"), "{error}");
    let mut limits = LoadLimits::default();
    limits.archive_depth = u32::MAX;
    let error = Archive::with_limits(Cursor::new(nested), limits).unwrap_err();
    assert!(error.to_string().ends_with("a path is over the limit of 260 bytes"), "{error}");
}

#[test]
fn a_host_can_limit_the_entries_and_their_size() {
    let (archive, mut limits) = (pack(&[("a", b"1234"), ("b", b"12345")]), LoadLimits::default());
    (limits.archive_entries, limits.file_bytes) = (2, 4);
    let mut opened = Archive::with_limits(Cursor::new(&archive), limits).unwrap();
    assert_eq!(opened.read("a").unwrap(), b"1234");
    assert_eq!(opened.read("b").unwrap_err().to_string(), "the file is over the limit of 4 bytes");
    limits.archive_entries = 1;
    let error = Archive::with_limits(Cursor::new(&archive), limits).unwrap_err();
    assert_eq!(error.to_string(), "at offset 30: it is over the limit of 1 files and folders");
}
