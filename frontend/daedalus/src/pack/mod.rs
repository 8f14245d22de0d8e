//! Reads Gothic's `.vdf` and `.mod` archives, which have one format. Only the catalog is held in
//! memory, since archives with textures and speech run to gigabytes.

mod catalog;
mod zipped;

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::Path;

use scriptlift_common::LoadLimits;
use scriptlift_common::archive::{ArchiveFormat, Catalog, Entry, Member, Members, damage};
use scriptlift_runtime::Escaped;

use self::catalog::Header;

pub(crate) const FORMAT: ArchiveFormat = ArchiveFormat {
    extensions: &["vdf", "mod"],
    signature: catalog::SIGNATURE,
    signature_offset: catalog::SIGNATURE_OFFSET,
    open: |path, limits| Ok(Box::new(Archive::open_with_limits(path, limits)?)),
};

/// A `.vdf` or `.mod` archive, which may be one that Union has compressed.
///
/// File names ignore ASCII case, and may use either kind of slash. A name is only ever looked up in the catalog, and is
/// never used as a path.
#[derive(Debug)]
pub struct Archive<R> {
    source: R,
    length: u64,
    is_compressed: bool,
    catalog: Catalog,
}

impl Archive<File> {
    /// Opens the archive at a path, and reads its catalog. A damaged archive gives
    /// [`ErrorKind::InvalidData`], with a `LoadError` inside.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::open_with_limits(path, LoadLimits::default())
    }

    /// Opens the archive at a path, under `limits` instead of the default limits.
    pub fn open_with_limits(path: impl AsRef<Path>, limits: LoadLimits) -> io::Result<Self> {
        Self::with_limits(File::open(path)?, limits)
    }
}

impl<R: Read + Seek> Archive<R> {
    /// Reads an archive's catalog. A damaged archive gives [`ErrorKind::InvalidData`], with a
    /// `LoadError` inside.
    pub fn new(source: R) -> io::Result<Self> {
        Self::with_limits(source, LoadLimits::default())
    }

    /// Reads an archive's catalog, under `limits` instead of the default limits.
    pub fn with_limits(mut source: R, limits: LoadLimits) -> io::Result<Self> {
        let length = source.seek(SeekFrom::End(0))?;
        let header = Header::read(&mut source, length)?;
        let catalog = catalog::read(&mut source, length, &header, limits)?;
        Ok(Self { source, length, is_compressed: header.is_compressed, catalog })
    }

    /// Returns the name of every file, with its folders.
    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.catalog.entries().map(|entry| &entry.name[..])
    }

    /// Reads a file, and decompresses it if need be.
    ///
    /// A name without folders, such as `GOTHIC.DAT`, finds that file in any folder. If several
    /// folders have one and the archive's root has none, that gives [`ErrorKind::InvalidInput`]. A
    /// file that is not there gives [`ErrorKind::NotFound`], one over the limit on a file's size
    /// [`ErrorKind::FileTooLarge`], and a damaged one [`ErrorKind::InvalidData`].
    pub fn read(&mut self, name: impl AsRef<[u8]>) -> io::Result<Vec<u8>> {
        let entry = find(&self.catalog, name.as_ref())?;
        self.catalog.check_size(entry.size.into())?;
        if entry.size == 0 {
            return Ok(Vec::new());
        }
        if self.is_compressed
            && let Some(bytes) = zipped::read(&mut self.source, self.length, entry)?
        {
            return Ok(bytes);
        }
        let offset = u64::from(entry.offset);
        check_inside(offset, entry.size.into(), self.length, entry)?;
        let mut bytes = vec![0; entry.size as usize];
        self.source.seek(SeekFrom::Start(offset))?;
        self.source.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

/// Finds a file by its whole name, or else by its name without folders.
fn find<'a>(catalog: &'a Catalog, name: &[u8]) -> io::Result<&'a Entry> {
    let not_found = match catalog.find(name) {
        Ok(entry) => return Ok(entry),
        Err(error) => error,
    };
    let mut matching = catalog.entries().filter(|entry| {
        let file_name = entry.name.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        file_name.eq_ignore_ascii_case(name)
    });
    match (matching.next(), matching.next()) {
        (None, _) => Err(not_found),
        (Some(entry), None) => Ok(entry),
        (Some(first), Some(second)) => {
            let first = Escaped(&first.name);
            let second = Escaped(&second.name);
            let cause =
                format!("the archive has both `{first}` and `{second}`; name the folders too");
            Err(io::Error::new(ErrorKind::InvalidInput, cause))
        }
    }
}

/// Checks that `size` bytes of a file's data, at `offset`, lie inside an archive of `length` bytes.
fn check_inside(offset: u64, size: u64, length: u64, entry: &Entry) -> io::Result<()> {
    if offset + size > length {
        let cause = format!("the file `{}` ends after the archive does", Escaped(&entry.name));
        return Err(damage(offset, cause));
    }
    Ok(())
}

impl Members for Archive<File> {
    fn members(&self) -> Vec<Member> {
        self.names().map(|name| Member::Packed(name.into())).collect()
    }

    fn read(&mut self, name: &[u8]) -> io::Result<Vec<u8>> {
        Self::read(self, name)
    }
}
