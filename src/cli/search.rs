//! Finds the files under a path, in folders and in archives.

use std::cell::RefCell;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use scriptlift::Text;
use scriptlift::tools::Format;
use scriptlift_common::archive::{Member, Members, is_sidecar};
use scriptlift_common::{LoadLimits, fill};
use walkdir::WalkDir;

use super::Error;
use super::loader::Loader;
use super::output::{note, shown};
use super::output_checker::OutputChecker;
use super::read::{self, unreadable};

/// The number of bytes that are read from a file to see whether it has an archive's signature.
const SIGNATURE_PREFIX_BYTES: usize = 512;

/// The files under the paths that a command names.
#[derive(Default)]
pub(super) struct Search<'a> {
    /// In order, each file that may be a script, or the error that took its place.
    pub(super) files: Vec<Result<Found<'a>, Error>>,
    /// The number of files that were skipped because they cannot be scripts.
    pub(super) skipped: usize,
    /// The archives that have been opened.
    archives: Vec<PathBuf>,
}

/// A file that may be a script.
pub(super) struct Found<'a> {
    /// The file's path. For a member of an archive, this only names it in messages.
    pub(super) path: PathBuf,
    /// The path on the command line that it was found under.
    pub(super) named: &'a Path,
    pub(super) origin: Origin<'a>,
}

/// How a file was found.
pub(super) enum Origin<'a> {
    /// The user has named this file on the command line.
    Named,
    /// The file is in a folder that was searched, or is an archive's loose file.
    Folder,
    /// The file is packed in an archive, under `name`.
    Archive { format: &'a dyn Format, archive: Rc<RefCell<Box<dyn Members>>>, name: Text },
}

impl Found<'_> {
    /// Reads the file. Returns `None` if it is empty, or if it is too large and `has_extension` says that it has no
    /// script's extension.
    pub(super) fn read(
        &self,
        has_extension: bool,
        limits: LoadLimits,
    ) -> Result<Option<Vec<u8>>, Error> {
        let file = match &self.origin {
            Origin::Archive { archive, name, .. } => {
                archive.borrow_mut().read(name).map_err(|error| unreadable(&self.path, &error))?
            }
            _ => match self.path.metadata().map_or(1, |metadata| metadata.len()) {
                size if limits.check_size(size).is_err() && !has_extension => return Ok(None),
                _ => read::script(&self.path, limits)?,
            },
        };
        Ok(Some(file).filter(|file| !file.is_empty()))
    }
}

impl<'a> Search<'a> {
    /// Finds the files under each path, in order of name.
    pub(super) fn new(loader: &Loader<'a>, paths: impl IntoIterator<Item = &'a Path>) -> Self {
        let mut search = Self::default();
        for named in paths {
            if named.is_dir() {
                search.folder(loader, named);
            } else if let Some(format) = named_archive(loader, named) {
                search.archive(loader, format, named, named);
            } else {
                search.files.push(Ok(Found { path: named.into(), named, origin: Origin::Named }));
            }
        }
        search
    }

    /// Registers all these files as inputs, which no output may overwrite.
    pub(super) fn protect(&self, checker: &mut OutputChecker<'_>) {
        for archive in &self.archives {
            checker.add_input(archive);
        }
        for found in self.files.iter().flatten() {
            match found.origin {
                Origin::Named => checker.add_input(&found.path),
                Origin::Folder => checker.add_replaceable_input(&found.path),
                Origin::Archive { .. } => {}
            }
        }
    }

    /// Adds the files under a folder. Links to folders are not followed, so a loop of them is harmless.
    fn folder(&mut self, loader: &Loader<'a>, named: &'a Path) {
        for entry in WalkDir::new(named).min_depth(1).sort_by_file_name() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    let path = error.path().unwrap_or(named).to_owned();
                    let error = error.into_io_error().unwrap_or(io::ErrorKind::Other.into());
                    self.files.push(Err(unreadable(&path, &error)));
                    continue;
                }
            };
            let path = entry.path();
            if !path.is_file() {
                if entry.path_is_symlink() && path.is_dir() {
                    report_folder_link(path);
                }
            } else if is_sidecar(entry.file_name().as_encoded_bytes()) {
                self.skipped += 1;
            } else if let Some(format) = archive_by_signature(loader, path)
                && loader.wants(format)
            {
                self.archive(loader, format, path, named);
            } else {
                self.files.push(Ok(Found { path: path.into(), named, origin: Origin::Folder }));
            }
        }
    }

    /// Adds the members of the archive at `path`. Only packed members with a script's extension are taken, since the
    /// rest can be gigabytes of textures.
    fn archive(
        &mut self,
        loader: &Loader<'a>,
        format: &'a dyn Format,
        path: &Path,
        named: &'a Path,
    ) {
        self.archives.push(path.into());
        let archive = match open_archive(loader, format, path) {
            Ok(archive) => Rc::new(RefCell::new(archive)),
            Err(error) => return self.files.push(Err(error)),
        };
        // The walk of a folder comes to an archive's loose files by itself.
        let takes_loose_files = path == named;
        for member in archive.borrow().members() {
            match member {
                Member::Loose(_) | Member::FolderLink(_) if !takes_loose_files => {}
                Member::FolderLink(path) => report_folder_link(&path),
                Member::Loose(path) => {
                    self.files.push(Ok(Found { path, named, origin: Origin::Folder }));
                }
                Member::Packed(name) if !has_script_name(format, &name) => self.skipped += 1,
                Member::Packed(name) => {
                    // `join` would drop the archive's path if the name were absolute.
                    let mut path = path.as_os_str().to_owned();
                    path.push(format!("/{}", loader.codec(format).readable(&name)));
                    let origin = Origin::Archive { format, archive: archive.clone(), name };
                    self.files.push(Ok(Found { path: path.into(), named, origin }));
                }
            }
        }
    }
}

/// Warns that `path` is a symbolic link to a folder, and so has not been searched.
fn report_folder_link(path: &Path) {
    note(format_args!(
        "warning: {}: a link to a folder is searched only if it is named",
        shown(path)
    ));
}

/// Returns whether a member of an archive has an extension of the format's scripts, and is not a macOS sidecar.
fn has_script_name(format: &dyn Format, name: &[u8]) -> bool {
    let file_name = name.rsplit(|byte| matches!(byte, b'/' | b'\\')).next().unwrap_or_default();
    let Some(dot) = file_name.iter().rposition(|&byte| byte == b'.') else { return false };
    let is_extension = |known: &&str| file_name[dot + 1..].eq_ignore_ascii_case(known.as_bytes());
    format.extensions().iter().any(is_extension) && !is_sidecar(file_name)
}

/// Returns the format of a regular file that has an archive's signature. Extensions do not decide in a folder, since
/// Steam has `.vdf` files and music has `.mod` files. Returns `None` if the file cannot be read, or has no such
/// signature.
fn archive_by_signature<'a>(loader: &Loader<'a>, path: &Path) -> Option<&'a dyn Format> {
    let mut start = Vec::new();
    fill(&File::open(path).ok()?, &mut start, SIGNATURE_PREFIX_BYTES).ok()?;
    loader.registry.by_archive_signature(&start)
}

/// Returns the format of a file that the user has named, if it has an archive's signature or extension.
pub(super) fn named_archive<'a>(loader: &Loader<'a>, path: &Path) -> Option<&'a dyn Format> {
    // What is read from a pipe cannot be read again.
    if !path.is_file() {
        return None;
    }
    archive_by_signature(loader, path).or_else(|| loader.registry.by_archive_extension(path))
}

/// Opens the archive at `path`, under the loader's limits. `format` must be a format that has archives.
fn open_archive(
    loader: &Loader<'_>,
    format: &dyn Format,
    path: &Path,
) -> Result<Box<dyn Members>, Error> {
    let open = format.archive().expect("the format was found by its archives").open;
    open(path, loader.registry.limits()).map_err(|error| unreadable(path, &error))
}

/// Reads the file that a path names inside an archive, if it leads through one.
pub(super) fn read_member(loader: &Loader<'_>, path: &Path) -> Result<Option<Vec<u8>>, Error> {
    let Some(archive) = path.ancestors().skip(1).find(|ancestor| ancestor.is_file()) else {
        return Ok(None);
    };
    let Some(format) = named_archive(loader, archive) else { return Ok(None) };
    let typed = path.strip_prefix(archive).expect("the archive is an ancestor");
    let name = match typed.to_str() {
        Some(typed) => {
            loader.codec(format).encode(typed).map_err(|cause| Error::in_file(path, cause))?
        }
        None => typed.as_os_str().as_encoded_bytes().into(),
    };
    let file = open_archive(loader, format, archive)?.read(&name);
    file.map(Some).map_err(|error| unreadable(path, &error))
}
