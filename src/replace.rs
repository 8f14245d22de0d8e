//! Replaces files atomically. Every file that the library or the command makes is written here.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::time::Duration;

use tempfile::NamedTempFile;

/// The prefix of a temporary file's name, which it has until it is complete and is renamed.
pub(crate) const UNFINISHED_PREFIX: &str = ".scriptlift-unfinished-";

/// The permissions of a file that [`replace_file`] writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// The file keeps the permissions of the one that it replaces. A new file gets the system's default.
    Unchanged,
    /// Only the current user may read and write the file.
    Private,
}

/// Fails if [`replace_file`] would be refused at a path, and leaves that path as it is.
pub fn check_replaceable(path: &Path) -> io::Result<()> {
    old_permissions(path)?;
    unfinished_file_beside(path, Access::Private).map(drop)
}

/// Puts a new file at a path. Even after a crash, the path has all of the new file or all of the old one.
///
/// A read-only file is refused. A link at the path is itself replaced, and is not followed.
pub fn replace_file(path: &Path, contents: &[u8], access: Access) -> io::Result<()> {
    let old_permissions = old_permissions(path)?;
    let mut file = unfinished_file_beside(path, access)?;
    if let (Access::Unchanged, Some(permissions)) = (access, old_permissions) {
        file.as_file().set_permissions(permissions)?;
    }
    file.as_file_mut().write_all(contents)?;
    file.as_file().sync_all()?;
    rename(file, path)?;
    // This makes the rename durable. Some systems cannot sync a folder, and the file is whole either way.
    if let Ok(folder) = File::open(folder_of(path)) {
        let _ = folder.sync_all();
    }
    Ok(())
}

/// Puts a new private file at a path, and does not wait for the disk. After a crash of the system, the file may be
/// damaged, so it must have a checksum.
#[cfg(feature = "compiler")]
pub(crate) fn replace_cached_file(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut file = unfinished_file_beside(path, Access::Private)?;
    file.as_file_mut().write_all(contents)?;
    rename(file, path)
}

/// Renames a finished temporary file to `path`.
///
/// Windows can refuse that while another process has the old file open, as one that shares a cache or scans for viruses
/// does briefly. So there it is tried again, for about a second. `NamedTempFile::persist` is refused more often than
/// the standard library's rename.
fn rename(file: NamedTempFile, path: &Path) -> io::Result<()> {
    const ERROR_ACCESS_DENIED: i32 = 5;
    const ERROR_SHARING_VIOLATION: i32 = 32;
    const LONGEST_PAUSE: Duration = Duration::from_millis(512);

    let mut unfinished = file.into_temp_path();
    let mut pause = Duration::from_millis(1);
    while let Err(error) = fs::rename(&unfinished, path) {
        let is_in_use = cfg!(windows)
            && matches!(error.raw_os_error(), Some(ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION));
        if !is_in_use || pause > LONGEST_PAUSE {
            return Err(error);
        }
        std::thread::sleep(pause);
        pause *= 2;
    }
    unfinished.disable_cleanup(true);
    Ok(())
}

/// Returns the folder that contains `path`, which is `.` for a bare file name.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Returns the permissions of the regular file at `path`, if there is one. Fails if that file is read-only.
fn old_permissions(path: &Path) -> io::Result<Option<Permissions>> {
    let metadata = match fs::symlink_metadata(path) {
        Ok(metadata) if metadata.is_file() => metadata,
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        _ => return Ok(None),
    };
    // A rename ignores both the mode, which does not bind root anyway, and this user's rights to the file.
    let is_denied = |error: io::Error| error.kind() == ErrorKind::PermissionDenied;
    if metadata.permissions().readonly()
        || OpenOptions::new().write(true).open(path).is_err_and(is_denied)
    {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
    }
    Ok(Some(metadata.permissions()))
}

/// Creates a temporary file in the folder of `path`, so that it can be renamed to `path` atomically.
#[cfg_attr(not(unix), expect(unused_variables))]
fn unfinished_file_beside(path: &Path, access: Access) -> io::Result<NamedTempFile> {
    let mut options = OpenOptions::new();
    options.write(true).create_new(true);
    #[cfg(unix)]
    if access == Access::Private {
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    let create = |path: &Path| options.open(path);
    tempfile::Builder::new().prefix(UNFINISHED_PREFIX).make_in(folder_of(path), create)
}
