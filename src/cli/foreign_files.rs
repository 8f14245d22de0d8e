//! Identifies files that have been mistaken for scripts, for error messages.

use scriptlift::tools::Registry;
use scriptlift_common::is_text;

const FASTFILE: &str = "a Call of Duty fastfile, which must be unpacked first";

/// The magic numbers of other files that are found in games' folders, each with a description.
const MAGICS: [(&[u8], &str); 15] = [
    (b"\x1bLua", "Lua bytecode"),
    (b"\x1bLJ", "LuaJIT bytecode"),
    (b"\xfa\x57\xc0\xde", "Papyrus bytecode"),
    (b"\xde\xc0\x57\xfa", "Papyrus bytecode"),
    (b"\0asm", "WebAssembly"),
    (b"\x7fELF", "native code"),
    // Four more bytes say whether it is signed: `TAff0100` and `TAffu100` in Black Ops 2, and
    // `IWff0100` and `IWffu100` in the games before it.
    (b"TAff", FASTFILE),
    (b"IWff", FASTFILE),
    (b"ZFSF", "an Interstate '76 archive, which must be unpacked first"),
    (b"PK\x03\x04", "a ZIP archive, which must be unpacked first"),
    (b"7z\xbc\xaf\x27\x1c", "a 7-Zip archive, which must be unpacked first"),
    (b"Rar!\x1a\x07", "a RAR archive, which must be unpacked first"),
    (b"\x1f\x8b\x08", "a gzip file, which must be unpacked first"),
    (b"ZenGin Archive", "Gothic's data, such as a world or the subtitles"),
    (b"\0\x05\x16\x07", "a sidecar, in which macOS keeps another file's attributes"),
];

/// Returns a description of a file that has the magic number of a well-known kind of file other than a script. Returns
/// `None` for any other file.
pub(super) fn by_magic(file: &[u8]) -> Option<&'static str> {
    MAGICS.iter().find(|(magic, _)| file.starts_with(magic)).map(|&(_, kind)| kind)
}

/// Returns a description of what a file that does not load seems to be, if that can be told.
pub(super) fn describe(registry: &Registry, file: &[u8]) -> Option<String> {
    if let Some(kind) = by_magic(file) {
        Some(kind.into())
    } else if let Some(format) = registry.by_archive_signature(file) {
        Some(format!("an archive of {} scripts, which must be a file of its own", format.name()))
    } else if is_text(file) {
        Some("text, such as source that must be compiled first".into())
    } else {
        registry.detect(file).map(|(format, _)| format!("a script for {}", format.name()))
    }
}
