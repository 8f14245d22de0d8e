//! Hashes a crate's version and sources in its build script. That hash is the crate's *stamp*.
//!
//! Any change to the runtime or a front end can move the layouts and helpers that native code relies
//! on, and any change to the compiler may be the fix of a miscompilation. So an object file carries
//! the stamps of the build that wrote it, and every other build refuses it.
//!
//! A crate reads only its own files. So it has one stamp in a checkout and in a package, on every
//! platform and with any features, and an edit rebuilds only the crates that depend on it.

use std::path::Path;
use std::{env, fs, io};

use walkdir::WalkDir;

/// Sets the variable `SOURCE_STAMP`, of 16 hexadecimal digits, for the crate that is being built.
///
/// If the crate's manifest has the key `links`, the build scripts of its dependents can pass that
/// name to [`emit_covering`].
pub fn emit() -> io::Result<()> {
    emit_covering(&[])
}

/// Sets `SOURCE_STAMP` to a stamp that also covers the stamps of some direct dependencies. Each is
/// given by the key `links` of its manifest.
pub fn emit_covering(dependencies: &[&str]) -> io::Result<()> {
    let variable =
        |name: &str| env::var(name).map_err(|error| io::Error::other(format!("{name}: {error}")));
    let mut facts = vec![variable("CARGO_PKG_VERSION")?];
    for links in dependencies {
        let links = links.to_ascii_uppercase().replace('-', "_");
        facts.push(variable(&format!("DEP_{links}_STAMP"))?);
    }
    let stamp = stamp(Path::new("src"), &facts)?;
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-env=SOURCE_STAMP={stamp:016x}");
    if env::var_os("CARGO_MANIFEST_LINKS").is_some() {
        println!("cargo::metadata=stamp={stamp:016x}");
    }
    Ok(())
}

/// Hashes some facts, and the name and the text of each Rust file in a folder.
fn stamp(folder: &Path, facts: &[String]) -> io::Result<u64> {
    let mut hash = Hash::new();
    for fact in facts {
        hash.add(fact.as_bytes());
    }
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let entry = entry?;
        // Editors and macOS leave hidden files beside the sources.
        let name = entry.file_name().as_encoded_bytes();
        if name.ends_with(b".rs") && !name.starts_with(b".") {
            hash.add(name);
            hash.add(&fs::read(entry.path())?);
        }
    }
    Ok(hash.0)
}

/// The state of a 64-bit FNV-1a hash, which guards against mistakes and not against forgery.
struct Hash(u64);

impl Hash {
    fn new() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }

    /// Adds some text and a separator. Carriage returns are left out, since Git may add them on Windows.
    fn add(&mut self, text: &[u8]) {
        for &byte in text.iter().chain(&[0]) {
            if byte != b'\r' {
                self.0 = (self.0 ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stamp_of(files: &[(&str, &str)], version: &str) -> u64 {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("passes")).unwrap();
        for (name, text) in files {
            fs::write(folder.path().join(name), text).unwrap();
        }
        stamp(folder.path(), &[version.into()]).unwrap()
    }

    #[test]
    fn a_stamp_depends_on_the_version_and_the_sources_alone() {
        let original = stamp_of(&[("passes/fold.rs", "a\n")], "0.1.0");
        assert_ne!(stamp_of(&[("passes/fold.rs", "a\n")], "0.1.1"), original);
        assert_ne!(stamp_of(&[("passes/fold.rs", "b\n")], "0.1.0"), original);
        assert_ne!(stamp_of(&[("passes/dead.rs", "a\n")], "0.1.0"), original);
        let elsewhere = [("passes/fold.rs", "a\r\n"), ("._lib.rs", "x"), ("lib.rs~", "x")];
        assert_eq!(stamp_of(&elsewhere, "0.1.0"), original);
    }
}
