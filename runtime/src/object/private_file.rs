//! Opens files safely in folders that other users can write to.
//!
//! On Windows a file's access list decides who can write it, and that list is not examined.

use std::fs::{File, Metadata, OpenOptions};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

/// Opens a regular file that no other user can have written, and follows no link to it. A file that
/// `options` create can be read by this user alone.
///
/// The checks are made on the open file, so nothing can take its place after them. A file that fails one
/// gives [`io::ErrorKind::PermissionDenied`].
pub fn open_private(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    // Without `O_NONBLOCK`, opening a pipe would wait for its other end.
    #[cfg(unix)]
    options.mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    let refusal = |cause: &str| io::Error::new(io::ErrorKind::PermissionDenied, cause);
    let file = match options.open(path) {
        Ok(file) => file,
        // Systems differ in the error that `O_NOFOLLOW` gives.
        Err(_) if path.is_symlink() => return Err(refusal("it is a link")),
        Err(error) => return Err(error),
    };
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(refusal("it is not a regular file"));
    }
    if !is_own(&metadata) {
        return Err(refusal("it belongs to another user"));
    }
    #[cfg(unix)]
    if metadata.mode() & 0o022 != 0 {
        return Err(refusal("other users can write it"));
    } else if metadata.nlink() > 1 {
        // Another user may have given this name to any file of this user's.
        return Err(refusal("it is a hard link"));
    }
    Ok(file)
}

/// Returns whether a file or a folder belongs to the user that this process runs as.
#[cfg(unix)]
#[expect(unsafe_code, reason = "calls the system")]
pub fn is_own(metadata: &Metadata) -> bool {
    // SAFETY: `geteuid` takes no argument, and cannot fail.
    metadata.uid() == unsafe { libc::geteuid() }
}

/// Always returns `true`, since the owner of a file or a folder is not examined on this system.
#[cfg(not(unix))]
pub fn is_own(_metadata: &Metadata) -> bool {
    true
}
