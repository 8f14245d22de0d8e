//! Hashes a crate's sources in its build script.
//!
//! Native code relies on layouts, helpers and positions that any change to a runtime or a front end
//! can move. So an object file carries their stamps, and no version number has to be remembered.

use std::io;

use walkdir::WalkDir;

/// Sets `SOURCE_STAMP` for the crate that is being built. It is the same on every platform.
pub fn emit() -> io::Result<()> {
    // FNV-1a: it guards against mistakes, not against forgery.
    let mut hash: u64 = 0xcbf2_9ce4_8422_2325;
    for entry in WalkDir::new("src").sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            let bytes = std::fs::read(path)?.into_iter().filter(|&byte| byte != b'\r');
            hash = bytes
                .fold(hash, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        }
    }
    println!("cargo::rerun-if-changed=src\ncargo::rustc-env=SOURCE_STAMP={hash:016x}");
    Ok(())
}
