//! Tells Make and Ninja what an object file was compiled from.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::Error;

/// Returns a Make rule for `target`. It depends on the scripts that were `read`, and on the folders under the `named`
/// paths, so that a new script is noticed too.
pub(super) fn rule(
    target: &Path,
    named: &[PathBuf],
    read: BTreeSet<PathBuf>,
) -> Result<Vec<u8>, Error> {
    // For a member of an archive, that is the archive.
    let files = read
        .iter()
        .filter_map(|path| path.ancestors().find(|path| path.exists()))
        .map(Path::to_owned);
    let folders =
        named.iter().flat_map(WalkDir::new).flatten().filter(|entry| entry.file_type().is_dir());
    // Writing the target changes its own folder, which would leave it out of date for ever.
    let target_folder =
        std::path::absolute(target).ok().and_then(|path| path.parent()?.canonicalize().ok());
    let folders = folders
        .map(walkdir::DirEntry::into_path)
        .filter(|folder| folder.canonicalize().ok() != target_folder);
    let inputs = files
        .chain(folders)
        .collect::<BTreeSet<_>>()
        .iter()
        .map(|path| escaped(path))
        .collect::<Result<Vec<_>, _>>()?;

    let mut rule = escaped(target)?;
    rule.push(b':');
    for input in &inputs {
        rule.extend(b" \\\n  ".iter().chain(input));
    }
    rule.push(b'\n');
    // An empty rule for each keeps Make going when one has been deleted.
    for input in &inputs {
        rule.extend(input.iter().chain(b":\n"));
    }
    Ok(rule)
}

/// Escapes a path for a Make rule. Fails if it has a character that cannot be escaped.
fn escaped(path: &Path) -> Result<Vec<u8>, Error> {
    let mut escaped = Vec::new();
    for &byte in path.as_os_str().as_encoded_bytes() {
        match byte {
            b'\\' if cfg!(windows) => escaped.push(b'/'),
            b':' if cfg!(windows) => escaped.push(byte),
            // Make would take what follows for a recipe, a variable or another rule.
            ..b' ' | b'\\' | b';' | b'=' | b'|' => {
                return Err(Error::in_file(path, "a depfile cannot hold this name"));
            }
            b' ' | b'#' | b':' => escaped.extend([b'\\', byte]),
            b'$' => escaped.extend(b"$$"),
            _ => escaped.push(byte),
        }
    }
    Ok(escaped)
}
