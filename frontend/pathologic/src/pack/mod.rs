//! Reads a `.vfs` archive together with the loose files that override its contents.

mod archive;

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use scriptlift_common::archive::{ArchiveFormat, Member, Members, is_sidecar, key};
use scriptlift_common::{LoadLimits, MAX_FILE_BYTES, fill};
use walkdir::WalkDir;

pub use self::archive::Archive;

pub(crate) const FORMAT: ArchiveFormat = ArchiveFormat {
    extensions: &["vfs"],
    signature: &archive::MAGIC,
    signature_offset: 0,
    open: |path, limits| Ok(Box::new(Pack::open_with_limits(path, limits)?)),
};

/// The files that the game would find in an archive such as `Scripts.vfs`. Loose files in the folder `Scripts` beside
/// it take precedence over the archive's own.
///
/// Names ignore ASCII case, and take either slash. A name is only ever looked up, never made into
/// a path.
#[derive(Debug)]
pub struct Pack {
    archive: Archive<File>,
    /// Each loose file's name and path, keyed by its normalised name.
    loose: BTreeMap<Vec<u8>, (Vec<u8>, PathBuf)>,
    /// The links to folders among the loose files, which have not been followed.
    folder_links: Vec<PathBuf>,
}

impl Pack {
    /// Reads an archive's directory and lists the folder beside it, if there is one. A damaged
    /// archive gives [`io::ErrorKind::InvalidData`], with a `LoadError` inside.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::open_with_limits(path, LoadLimits::default())
    }

    /// Opens an archive and its loose files as [`open`](Self::open) does, with the given limits instead of the
    /// defaults.
    pub fn open_with_limits(path: impl AsRef<Path>, limits: LoadLimits) -> io::Result<Self> {
        let path = path.as_ref();
        let archive = Archive::with_limits(File::open(path)?, limits)?;
        let mut loose = BTreeMap::new();
        let mut folder_links = Vec::new();
        for folder in folder_beside(path) {
            for entry in WalkDir::new(&folder).sort_by_file_name() {
                let entry = entry?;
                if is_sidecar(entry.file_name().as_encoded_bytes()) {
                    continue;
                }
                if entry.depth() > 0 && entry.path_is_symlink() && entry.path().is_dir() {
                    folder_links.push(entry.path().to_owned());
                }
                let file = entry.into_path();
                if file.is_file()
                    && let Ok(name) = file.strip_prefix(&folder)
                {
                    let name = name.as_os_str().as_encoded_bytes().to_vec();
                    loose.entry(key(&name)).or_insert((name, file));
                }
            }
        }
        Ok(Self { archive, loose, folder_links })
    }

    /// Returns the name of every file. A name that is both loose and in the archive appears once.
    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        let packed = self.archive.names().filter(|name| !self.loose.contains_key(&key(name)));
        packed.chain(self.loose.values().map(|(name, _)| &name[..]))
    }

    /// Reads a file, from the loose files if it is among them. A missing file gives [`io::ErrorKind::NotFound`].
    pub fn read(&mut self, name: impl AsRef<[u8]>) -> io::Result<Vec<u8>> {
        match self.loose.get(&key(name.as_ref())) {
            Some((_, path)) => {
                let file = File::open(path)?;
                let mut bytes = Vec::new();
                self.archive.catalog.check_size(file.metadata()?.len())?;
                fill(&file, &mut bytes, MAX_FILE_BYTES + 1).map(|()| bytes)
            }
            None => self.archive.read(name),
        }
    }
}

/// Returns the folders beside an archive that have its name without the extension, in any letter case.
fn folder_beside(archive: &Path) -> Vec<PathBuf> {
    let stem = archive.file_stem().unwrap_or_default();
    let parent = archive.parent();
    let parent = parent.filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let names = parent.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
    let paths = names
        .filter(|name| name.eq_ignore_ascii_case(stem))
        .map(|name| archive.with_file_name(name));
    let mut folders: Vec<_> = paths.filter(|path| path.is_dir()).collect();
    folders.sort();
    folders
}

impl Members for Pack {
    fn members(&self) -> Vec<Member> {
        let member = |name: &[u8]| match self.loose.get(&key(name)) {
            Some((_, path)) => Member::Loose(path.clone()),
            None => Member::Packed(name.into()),
        };
        let links = self.folder_links.iter().cloned().map(Member::FolderLink);
        self.names().map(member).chain(links).collect()
    }

    fn read(&mut self, name: &[u8]) -> io::Result<Vec<u8>> {
        Self::read(self, name)
    }
}
