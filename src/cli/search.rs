//! Finds the files under a path, in folders and in archives.

use std::cell::RefCell;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use scriptlift::Text;
use scriptlift::tools::{Format, Registry};
use scriptlift_common::{LoadLimits, Member, Members};
use walkdir::WalkDir;

use super::Error;
use super::read::{self, unreadable};

/// A file that may be a script.
pub(super) struct Found {
    /// For a member of an archive, this only names it in messages.
    pub(super) path: PathBuf,
    origin: Origin,
}

enum Origin {
    Named,
    Folder,
    Pack(Rc<RefCell<Box<dyn Members>>>, Text),
}

impl Found {
    /// Whether the user named this very file.
    pub(super) fn is_named(&self) -> bool {
        matches!(self.origin, Origin::Named)
    }

    /// Reads the file, unless it is empty, or is too large and has no script's extension.
    pub(super) fn read(
        &self,
        has_extension: bool,
        limits: LoadLimits,
    ) -> Result<Option<Vec<u8>>, Error> {
        let file = match &self.origin {
            Origin::Pack(pack, name) => match pack.borrow_mut().read(name) {
                Err(error) if error.kind() == io::ErrorKind::FileTooLarge && !has_extension => {
                    return Ok(None);
                }
                read => read.map_err(|error| unreadable(&self.path, &error))?,
            },
            _ => match self.path.metadata().map_or(1, |metadata| metadata.len()) {
                size if limits.check_size(size).is_err() && !has_extension => return Ok(None),
                _ => read::script(&self.path, limits)?,
            },
        };
        Ok(Some(file).filter(|file| !file.is_empty()))
    }
}

/// The files under a path, in order of name. Links to folders are not followed, so a loop of them is
/// harmless.
pub(super) fn files_in(
    registry: &Registry,
    wanted: Option<&dyn Format>,
    root: &Path,
) -> Vec<Result<Found, Error>> {
    if !root.is_dir() {
        return match registry.by_pack_extension(root) {
            Some(format) => members(format, root, true),
            None => vec![Ok(Found { path: root.into(), origin: Origin::Named })],
        };
    }
    let is_wanted =
        |format: &&dyn Format| wanted.is_none_or(|wanted| wanted.name() == format.name());
    let files = WalkDir::new(root).sort_by_file_name().into_iter().flat_map(|entry| match entry {
        Ok(entry) if !entry.path().is_file() => Vec::new(),
        Ok(entry) => match registry.by_pack_extension(entry.path()).filter(is_wanted) {
            // The walk comes to the loose files by itself.
            Some(format) => members(format, entry.path(), false),
            None => vec![Ok(Found { path: entry.into_path(), origin: Origin::Folder })],
        },
        Err(error) => {
            let path = error.path().unwrap_or(root).to_owned();
            vec![Err(unreadable(
                &path,
                &error.into_io_error().unwrap_or(io::ErrorKind::Other.into()),
            ))]
        }
    });
    files.collect()
}

fn members(format: &dyn Format, path: &Path, with_loose: bool) -> Vec<Result<Found, Error>> {
    let pack = match format.open_pack(path) {
        Ok(pack) => Rc::new(RefCell::new(pack)),
        Err(error) => return vec![Err(unreadable(path, &error))],
    };
    let found = |member| match member {
        Member::Loose(path) => with_loose.then_some(Found { path, origin: Origin::Folder }),
        Member::Packed(name) => {
            let mut shown = path.as_os_str().to_owned();
            shown.push(format!("/{name}"));
            Some(Found { path: shown.into(), origin: Origin::Pack(pack.clone(), name) })
        }
    };
    pack.borrow().members().into_iter().filter_map(found).map(Ok).collect()
}

/// Reads the file that a path names inside an archive, if it leads through one.
pub(super) fn read_member(registry: &Registry, path: &Path) -> Option<Result<Vec<u8>, Error>> {
    let archive = path.ancestors().skip(1).find(|ancestor| ancestor.is_file())?;
    let (format, name) = (registry.by_pack_extension(archive)?, path.strip_prefix(archive).ok()?);
    Some(format.open_pack(archive).map_err(|error| unreadable(archive, &error)).and_then(
        |mut pack| {
            pack.read(name.as_os_str().as_encoded_bytes()).map_err(|error| unreadable(path, &error))
        },
    ))
}
