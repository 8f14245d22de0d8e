//! Finds modules in folders, and never outside them.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use hashbrown::HashMap;
use scriptlift_common::{MAX_FILE_BYTES, fill};

use crate::Linker;

/// A source of modules that searches root folders, of which later ones take precedence. Paths match in any letter case.
///
/// A path is only ever compared with the names that a folder lists, and a symbolic link that leads out of its root is
/// refused.
#[derive(Debug)]
pub struct Folders {
    roots: Vec<PathBuf>,
    extensions: Vec<Vec<u8>>,
    /// The names in each folder that has been listed, by their lower case.
    listings: HashMap<PathBuf, HashMap<Vec<u8>, OsString>>,
}

impl Folders {
    /// Creates a source that searches `roots`. A module's file is the one with the first of the `extensions` that
    /// exists, such as `gsc`, `csc` or `be.gscc`.
    pub fn new(
        roots: impl IntoIterator<Item: Into<PathBuf>>,
        extensions: &[impl AsRef<[u8]>],
    ) -> Self {
        let extensions =
            extensions.iter().map(|extension| extension.as_ref().to_ascii_lowercase()).collect();
        Self {
            roots: roots.into_iter().map(Into::into).collect(),
            extensions,
            listings: HashMap::new(),
        }
    }

    /// Returns a linker that finds its modules in these folders.
    pub fn linker(mut self) -> Linker {
        Linker::new(move |path| self.read(path))
    }

    /// Reads the file of the module at `path`, which has no extension. Returns `None` if there is no such module.
    pub fn read(&mut self, path: &[u8]) -> io::Result<Option<Vec<u8>>> {
        self.locate(path)?.map(|(root, file)| read_inside(&root, &file)).transpose()
    }

    /// Finds a module's file, and returns the root that it is under and its full path.
    pub(crate) fn locate(&mut self, path: &[u8]) -> io::Result<Option<(PathBuf, PathBuf)>> {
        let path = crate::script::module_path(path);
        for extension in self.extensions.clone() {
            let name = [&path[..], &extension].join(&b'.');
            for root in self.roots.clone().iter().rev() {
                if let Some(file) = self.find(root, &name)? {
                    return Ok(Some((root.clone(), file)));
                }
            }
        }
        Ok(None)
    }

    /// Finds the file under one root that has a relative path, which is given in lower case.
    fn find(&mut self, root: &Path, name: &[u8]) -> io::Result<Option<PathBuf>> {
        let mut path = root.to_owned();
        for part in name.split(|&byte| byte == b'/') {
            if !self.listings.contains_key(&path) {
                self.listings.insert(path.clone(), list(&path)?);
            }
            match self.listings[&path].get(part) {
                Some(listed) => path.push(listed),
                None => return Ok(None),
            }
        }
        Ok(path.is_file().then_some(path))
    }
}

/// Lists a folder's names by their lower case. Among names that differ only in case, the one in lower case wins.
fn list(folder: &Path) -> io::Result<HashMap<Vec<u8>, OsString>> {
    if !folder.is_dir() {
        return Ok(HashMap::new());
    }
    let mut names = fs::read_dir(folder)?
        .map(|entry| Ok(entry?.file_name()))
        .collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(names.into_iter().map(|name| (name.as_encoded_bytes().to_ascii_lowercase(), name)).collect())
}

/// Reads a file, unless symbolic links put it outside `root`.
fn read_inside(root: &Path, file: &Path) -> io::Result<Vec<u8>> {
    let file = file.canonicalize()?;
    if !file.starts_with(root.canonicalize()?) {
        return Err(io::Error::other("it is a link that leads out of the root"));
    }
    let mut bytes = Vec::new();
    fill(&File::open(file)?, &mut bytes, MAX_FILE_BYTES + 1).map(|()| bytes)
}
