//! Writes a file whole or not at all.

use std::io::{self, Write};
use std::path::Path;

/// Replaces a file, so that it is either whole or as it was.
pub fn replace_file(path: &Path, contents: &[u8]) -> io::Result<()> {
    let existing = path.metadata().ok();
    // A device or a pipe cannot be replaced.
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return std::fs::write(path, contents);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let create = |path: &Path| std::fs::File::create_new(path);
    let mut file = tempfile::Builder::new().make_in(path.parent().unwrap_or(&path), create)?;
    if let Some(metadata) = existing {
        file.as_file().set_permissions(metadata.permissions())?;
    }
    file.write_all(contents)?;
    file.persist(&path).map(drop).map_err(|failure| failure.error)
}
