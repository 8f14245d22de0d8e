//! Makes a cache's folder, and keeps it within its size.
//!
//! The folder may hold other files too. Only those with the names that a cache gives are ever deleted.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use crate::replace::UNFINISHED_PREFIX;

/// The age at which an unfinished file is taken to be that of a process that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(60 * 60);

/// Makes the folder if it is missing, and closes it to other users. A folder that belongs to another
/// user, or holds other files than a cache's, has other uses and keeps its permissions.
#[cfg(unix)]
pub(super) fn make_private(folder: &Path) -> io::Result<()> {
    use std::os::unix::fs::{DirBuilderExt, PermissionsExt};

    const STICKY: u32 = 0o1000;

    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let metadata = fs::metadata(folder)?;
    let mode = metadata.permissions().mode();
    // A sticky folder, such as `/tmp`, is meant for all users even while it is empty.
    if mode & 0o077 == 0 || mode & STICKY != 0 || !scriptlift_runtime::object::is_own(&metadata) {
        return Ok(());
    }
    for file in fs::read_dir(folder)? {
        let name = file?.file_name();
        if !is_entry_name(&name) && !is_unfinished(&name) {
            return Ok(());
        }
    }
    // Some file systems have no permissions. Each file is still checked before it is run.
    let _ = fs::set_permissions(folder, fs::Permissions::from_mode(mode & 0o700));
    Ok(())
}

/// Makes the folder if it is missing. It inherits the access list of the folder that it is in.
#[cfg(not(unix))]
pub(super) fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).create(folder)
}

/// Deletes the entries that were used longest ago, until the rest have at most `max_bytes` together.
pub(super) fn evict(folder: &Path, max_bytes: u64) -> io::Result<()> {
    let mut entries = Vec::new();
    for file in fs::read_dir(folder)? {
        let file = file?;
        // Another process may have deleted it since it was listed.
        let Ok(metadata) = file.metadata() else { continue };
        if !metadata.is_file() || !scriptlift_runtime::object::is_own(&metadata) {
            continue;
        }
        let last_used = metadata.modified()?;
        if is_entry_name(&file.file_name()) {
            entries.push((last_used, metadata.len(), file.path()));
        } else if is_unfinished(&file.file_name())
            && last_used.elapsed().is_ok_and(|age| age > ABANDONED_AFTER)
        {
            remove(&file.path())?;
        }
    }
    entries.sort();
    let mut total: u64 = entries.iter().map(|(_, size, _)| size).sum();
    for (_, size, path) in entries {
        if total <= max_bytes {
            break;
        }
        remove(&path)?;
        total -= size;
    }
    Ok(())
}

/// Returns whether a file name has the form of a cache entry's: a word, a hyphen, a fingerprint, and the extension `.o`
/// or `.code`.
fn is_entry_name(name: &OsStr) -> bool {
    let is_fingerprint =
        |part: &str| part.len() == 64 && part.bytes().all(|byte| byte.is_ascii_hexdigit());
    let stem =
        name.to_str().and_then(|name| name.strip_suffix(".o").or(name.strip_suffix(".code")));
    stem.is_some_and(|stem| stem.split('-').skip(1).any(is_fingerprint))
}

/// Returns whether a file name is that of a temporary file, which is renamed once it has been completely written.
fn is_unfinished(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(UNFINISHED_PREFIX.as_bytes())
}

/// Deletes a file. It is not an error if another process has already deleted it.
fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}
