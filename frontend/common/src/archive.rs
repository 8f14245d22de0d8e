//! What the readers of archives share: a table of files by name, and the limits on it.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use scriptlift_runtime::Text;

use crate::{LoadError, LoadLimits};

/// The longest path on Windows, where archives are made. It bounds how deep folders nest under any
/// limits.
const MAX_PATH: usize = 260;

/// A kind of archive, as tools see it.
#[derive(Clone, Copy, Debug)]
pub struct ArchiveFormat {
    /// The extensions of such archives, in lower case.
    pub extensions: &'static [&'static str],
    /// The bytes that every such archive has at `signature_offset`.
    pub signature: &'static [u8],
    /// The offset of the signature in the file.
    pub signature_offset: usize,
    /// Opens such an archive.
    pub open: fn(&Path, LoadLimits) -> io::Result<Box<dyn Members>>,
}

impl ArchiveFormat {
    /// Returns whether the first bytes of a file have this format's signature.
    pub fn has_signature(&self, start: &[u8]) -> bool {
        start.get(self.signature_offset..).is_some_and(|rest| rest.starts_with(self.signature))
    }
}

/// An archive that has been opened.
pub trait Members {
    /// Lists the archive's files.
    fn members(&self) -> Vec<Member>;

    /// Reads the packed file with this name.
    fn read(&mut self, name: &[u8]) -> io::Result<Vec<u8>>;
}

/// A file that the game would find in an archive.
pub enum Member {
    /// A file inside the archive, by its name. The name is untrusted, and must never be used as a path.
    Packed(Text),
    /// A file beside the archive, which takes the place of any of the same name inside it.
    Loose(PathBuf),
    /// A link to a folder among the loose files. It has not been followed.
    FolderLink(PathBuf),
}

/// One file of an archive.
#[derive(Debug)]
pub struct Entry {
    /// The file's name, with its folders.
    pub name: Vec<u8>,
    /// Where the file's data starts in the archive.
    pub offset: u32,
    /// The file's size, after any decompression.
    pub size: u32,
}

/// The files of an archive, by name. Names ignore ASCII case, and `/` and `\` are the same.
///
/// The methods that check a limit take the offset in the archive that their error is to name.
#[derive(Debug)]
pub struct Catalog {
    limits: LoadLimits,
    /// The number of files and folders that have been counted against the limit.
    names_counted: u64,
    entries_by_key: BTreeMap<Vec<u8>, Entry>,
}

impl Catalog {
    /// Creates an empty catalog.
    pub fn new(limits: LoadLimits) -> Self {
        Self { limits, names_counted: 0, entries_by_key: BTreeMap::new() }
    }

    /// Fails if a folder is nested deeper than the limit. The archive's root has the depth 0.
    pub fn check_depth(&self, depth: u32, offset: u64) -> io::Result<()> {
        let most = self.limits.archive_depth;
        if depth > most {
            return Err(damage(offset, format!("folders nest over the limit of {most} levels")));
        }
        Ok(())
    }

    /// Counts a file or a folder against the limit, and checks the length of its path.
    pub fn count_name(&mut self, path_length: usize, offset: u64) -> io::Result<()> {
        if path_length > MAX_PATH {
            return Err(damage(offset, format!("a path is over the limit of {MAX_PATH} bytes")));
        }
        self.names_counted += 1;
        self.check_count(self.names_counted, offset)
    }

    /// Fails if a number of files and folders is over the limit.
    pub fn check_count(&self, count: u64, offset: u64) -> io::Result<()> {
        let most = self.limits.archive_entries;
        if count > most.into() {
            let cause = format!("it is over the limit of {most} files and folders");
            return Err(damage(offset, cause));
        }
        Ok(())
    }

    /// Fails if the size of a file that is about to be read is over the limit.
    pub fn check_size(&self, size: u64) -> io::Result<()> {
        let too_large = |error: LoadError| io::Error::new(ErrorKind::FileTooLarge, error.cause());
        self.limits.check_size(size).map_err(too_large)
    }

    /// Adds a file, unless an earlier one has its name.
    pub fn add(&mut self, entry: Entry) {
        self.entries_by_key.entry(key(&entry.name)).or_insert(entry);
    }

    /// Returns the files, in order of name.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries_by_key.values()
    }

    /// Finds a file by its name. A name that no file has gives [`ErrorKind::NotFound`].
    pub fn find(&self, name: &[u8]) -> io::Result<&Entry> {
        let entry = self.entries_by_key.get(&key(name));
        entry.ok_or_else(|| io::Error::new(ErrorKind::NotFound, "the archive has no such file"))
    }
}

/// Returns the normal form of a name, which all its spellings share: lower case, with forward slashes.
pub fn key(name: &[u8]) -> Vec<u8> {
    name.iter().map(|&byte| if byte == b'\\' { b'/' } else { byte.to_ascii_lowercase() }).collect()
}

/// Returns the error for an archive that is damaged, or exceeds a limit, at a byte offset.
pub fn damage(offset: u64, cause: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, LoadError::new(offset as usize, cause.into()))
}

/// Returns whether a file's name, without its folders, is that of a sidecar. macOS keeps the attributes of `NAME` in a
/// sidecar `._NAME` on file systems and in archives that have no place for them.
pub fn is_sidecar(file_name: &[u8]) -> bool {
    file_name.starts_with(b"._")
}
