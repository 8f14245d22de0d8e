//! Gothic's `.vdf` and `.mod` archives: plain, compressed and damaged.

use std::io::{Cursor, ErrorKind, Write};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use scriptlift::LoadLimits;
use scriptlift::daedalus::Archive;

use crate::cli::Folder;
use crate::{DUEL, assemble};

const HEADER_BYTES: usize = 296;
const RECORD_BYTES: usize = 80;
const IS_FOLDER: u32 = 1 << 31;
const IS_LAST: u32 = 1 << 30;
const BLOCK_BYTES: usize = 500;

fn words<const N: usize>(words: [usize; N]) -> Vec<u8> {
    words.iter().flat_map(|&word| (word as u32).to_le_bytes()).collect()
}

fn header(records: usize, is_compressed: bool) -> Vec<u8> {
    let fields = words([records, 0, 0, 0, HEADER_BYTES, if is_compressed { 0xa0 } else { 0x50 }]);
    [&[0x1a; 256][..], b"PSVDSC_V2.00\r\n\r\n", &fields].concat()
}

fn record(name: &[u8], offset: usize, size: usize, flags: u32) -> Vec<u8> {
    let mut record = name.to_vec();
    record.resize(64, b' ');
    [record, words([offset, size, flags as usize, 0x20])].concat()
}

/// Returns a file in the archive's compressed form: a header, and then zlib blocks with a header each.
fn compressed(file: &[u8]) -> Vec<u8> {
    let mut stream = words([file.len(), BLOCK_BYTES, file.len().div_ceil(BLOCK_BYTES)]);
    for block in file.chunks(BLOCK_BYTES) {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::best());
        encoder.write_all(block).unwrap();
        let deflated = encoder.finish().unwrap();
        stream.extend(words([block.len(), deflated.len(), BLOCK_BYTES]));
        stream.extend(deflated);
    }
    stream
}

/// Builds an archive in which each file is in the root, or in a folder of its own: `FOLDER/NAME`. Sounds are never
/// compressed.
pub fn archive(files: &[(&str, &[u8])], is_compressed: bool) -> Vec<u8> {
    let count = files.len() + files.iter().filter(|(name, _)| name.contains('/')).count();
    let (mut root, mut inner, mut data) = (Vec::new(), Vec::new(), Vec::new());
    for (index, &(name, file)) in files.iter().enumerate() {
        let last = if index + 1 == files.len() { IS_LAST } else { 0 };
        let offset = HEADER_BYTES + count * RECORD_BYTES + data.len();
        if let Some((folder, name)) = name.split_once('/') {
            let first = files.len() + inner.len() / RECORD_BYTES;
            root.extend(record(folder.as_bytes(), first, 0, IS_FOLDER | last));
            inner.extend(record(name.as_bytes(), offset, file.len(), IS_LAST));
        } else {
            root.extend(record(name.as_bytes(), offset, file.len(), last));
        }
        let is_stored = !is_compressed || name.ends_with(".WAV");
        data.extend(if is_stored { file.to_vec() } else { compressed(file) });
    }
    [header(count, is_compressed), root, inner, data].concat()
}

/// Checks that an archive is refused as invalid data, and returns the message.
fn refusal(archive: &[u8], limits: LoadLimits) -> String {
    let error = Archive::with_limits(Cursor::new(archive), limits).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidData);
    error.to_string()
}

#[test]
fn a_host_reads_files_by_path_or_by_name() {
    let (duel, sound) = (assemble(DUEL), b"OggS\0\x02\0\0\0\0\0\0\0\0 and so on");
    let files: [(&str, &[u8]); 5] = [
        ("_COMPILED/GOTHIC.DAT", &duel),
        ("A/MENU.DAT", b"a"),
        ("B/MENU.DAT", b"b"),
        ("EMPTY.TXT", b""),
        ("HELLO.WAV", sound),
    ];
    for is_compressed in [false, true] {
        let mut archive = Archive::new(Cursor::new(archive(&files, is_compressed))).unwrap();
        assert!(archive.names().eq(files.iter().map(|(name, _)| name.as_bytes())));
        for (name, file) in files {
            assert_eq!(archive.read(name).unwrap(), file);
        }
        assert_eq!(archive.read(r"_compiled\Gothic.dat").unwrap(), duel);
        assert_eq!(archive.read("gothic.dat").unwrap(), duel);
        assert_eq!(archive.read("A/GOTHIC.DAT").unwrap_err().kind(), ErrorKind::NotFound);
        assert_eq!(
            archive.read("MENU.DAT").unwrap_err().to_string(),
            "the archive has both `A/MENU.DAT` and `B/MENU.DAT`; name the folders too"
        );
    }
}

#[test]
fn every_command_reads_an_archive() {
    let (folder, duel) = (Folder::new(), assemble(DUEL));
    let others: [(&str, &[u8]); 3] =
        [("CUTSCENE/OU.BIN", b"\x01"), ("._GOTHIC.DAT", b"\x01"), ("A.TEX", b"\x01")];
    std::fs::create_dir(folder.path("Data")).unwrap();
    folder.write(
        "Data/Union.MOD",
        archive(&[&others[..], &[("_COMPILED/GOTHIC.DAT", &duel)]].concat(), true),
    );
    folder.write(
        "Data/two.vdf.disabled",
        archive(&[("GOTHIC.DAT", &duel), ("MENU.DAT", &duel)], false),
    );
    folder.write("Data/installscript.vdf", "\"InstallScript\" {}");

    for path in ["Data/Union.MOD", "Data/Union.MOD/gothic.dat", "Data/two.vdf.disabled/MENU.DAT"] {
        for engine in ["interp", "jit"] {
            assert_eq!(
                folder.run(&format!("run {path} --engine {engine} --call duel"), 0).0,
                "3\n"
            );
        }
    }
    assert_eq!(
        folder.run("run Data/two.vdf.disabled", 2).1,
        "error: Data/two.vdf.disabled: this archive has several scripts; name one of them:\n  \
         Data/two.vdf.disabled/GOTHIC.DAT\n  Data/two.vdf.disabled/MENU.DAT\n"
    );
    let (out, err) = folder.run("inspect Data", 0);
    assert!(out.contains("Union.MOD/_COMPILED/GOTHIC.DAT: daedalus\n"), "{out}");
    assert_eq!(err, "scripts: 3; other files skipped: 4\n");

    folder.run("aot-compile Data/Union.MOD -o pack.o --depfile pack.d", 0);
    assert_eq!(folder.read("pack.d"), b"pack.o: \\\n  Data/Union.MOD\nData/Union.MOD:\n");
    assert_eq!(folder.run("diff Data --aot pack.o", 0).0.matches("no difference").count(), 6);
    folder.run("fuzz --seed 1 --cases 2 --format daedalus --corpus Data/Union.MOD", 0);
}

#[test]
fn a_truncated_archive_gives_its_whole_files_and_refuses_the_others() {
    let duel = assemble(DUEL);
    for is_compressed in [false, true] {
        let whole = archive(&[("A", b"first"), ("B", &duel)], is_compressed);
        for length in 0..whole.len() {
            let read = Archive::new(Cursor::new(&whole[..length]))
                .and_then(|mut archive| archive.read("B"));
            assert_eq!(read.unwrap_err().kind(), ErrorKind::InvalidData, "{length}");
        }
        let mut cut = Archive::new(Cursor::new(&whole[..whole.len() - 1])).unwrap();
        assert_eq!(cut.read("A").unwrap(), b"first");
        let error = cut.read("B").unwrap_err().to_string();
        assert!(error.ends_with("the file `B` ends after the archive does"), "{error}");
    }
}

#[test]
fn a_damaged_block_is_refused() {
    let whole = archive(&[("A", &[7; 400])], true);
    let stream = HEADER_BYTES + RECORD_BYTES;
    for (offset, cause) in [
        (stream, "at offset 376: the compressed file `A` has another size than the catalog says"),
        (stream + 12, "at offset 388: the compressed file `A` has a block of the wrong size"),
        (
            whole.len() - 1,
            "at offset 400: the compressed file `A` has a block that does not decompress to its size",
        ),
    ] {
        let mut damaged = whole.clone();
        damaged[offset] ^= 1;
        let mut archive = Archive::new(Cursor::new(damaged)).unwrap();
        assert_eq!(archive.read("A").unwrap_err().to_string(), cause);
    }

    // A block that holds more than it says is not decompressed beyond that.
    let mut understated = whole.clone();
    for offset in [HEADER_BYTES + 68, stream, stream + 12] {
        understated[offset..][..4].copy_from_slice(&words([10]));
    }
    let error = Archive::new(Cursor::new(understated)).unwrap().read("A").unwrap_err();
    assert!(error.to_string().ends_with("does not decompress to its size"), "{error}");
}

#[test]
fn limits_apply_to_the_catalog_and_to_decompressed_sizes() {
    let (small, mut limits) =
        (archive(&[("A", &[0; 4000]), ("F/B", &[0; 4001])], true), LoadLimits::default());
    limits.file_bytes = 4000;
    let mut opened = Archive::with_limits(Cursor::new(&small), limits).unwrap();
    assert_eq!(opened.read("A").unwrap(), [0; 4000]);
    assert_eq!(opened.read("B").unwrap_err().kind(), ErrorKind::FileTooLarge);
    limits.archive_depth = 0;
    assert_eq!(refusal(&small, limits), "at offset 376: folders nest over the limit of 0 levels");
    limits.archive_entries = 2;
    assert_eq!(
        refusal(&small, limits),
        "at offset 272: it is over the limit of 2 files and folders"
    );

    let looped = [header(1, false), record(b"F", 0, 0, IS_FOLDER | IS_LAST)].concat();
    assert_eq!(
        refusal(&looped, LoadLimits::default()),
        "at offset 296: folders contain themselves or each other"
    );
    let bomb = [header(1, true), record(b"A", 0, 60 << 20, IS_LAST)].concat();
    assert_eq!(
        refusal(&bomb, LoadLimits::default()),
        "at offset 296: its files are over 1032 times as large as it is"
    );
}

#[test]
fn files_may_share_their_data_and_folders_may_be_empty() {
    let data = HEADER_BYTES + 3 * RECORD_BYTES;
    let records = [
        record(b"F", 3, 0, IS_FOLDER),
        record(b"A", data, 2, 0),
        record(b"B\0junk", data, 2, IS_LAST),
    ];
    let file = [header(3, false), records.concat(), b"hi".to_vec()].concat();
    let mut archive = Archive::new(Cursor::new(file)).unwrap();
    assert!(archive.names().eq([b"A", b"B"]));
    assert_eq!([archive.read("A").unwrap(), archive.read("B").unwrap()], [b"hi"; 2]);
}
