//! Says what a file is that has been mistaken for a script.

use scriptlift::tools::Registry;
use scriptlift_common::is_text;

/// How the files start that turn up in games' folders.
const MAGICS: [(&[u8], &str); 8] = [
    (b"\x1bLua", "Lua bytecode"),
    (b"\x1bLJ", "LuaJIT bytecode"),
    (b"\xfa\x57\xc0\xde", "Papyrus bytecode"),
    (b"\xde\xc0\x57\xfa", "Papyrus bytecode"),
    (b"\0asm", "WebAssembly"),
    (b"PSVDSC_V2.00", "a Gothic archive, which must be unpacked first"),
    (b"PK\x03\x04", "a ZIP archive, which must be unpacked first"),
    (b"\x7fELF", "native code"),
];

/// What a file that does not load seems to be, if that can be told.
pub(super) fn describe(registry: &Registry, file: &[u8]) -> Option<String> {
    match MAGICS.iter().find(|(magic, _)| file.starts_with(magic)) {
        Some((_, name)) => Some((*name).into()),
        None if is_text(file) => Some("text, such as source that must be compiled first".into()),
        None => registry.detect(file).map(|(format, _)| format!("a script for {}", format.name())),
    }
}
