//! Reads a `.vfs` archive. Only its directory is held in memory, since the game's other archives have gigabytes.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use scriptlift_common::LoadLimits;
use scriptlift_common::archive::{Catalog, Entry, damage};
use scriptlift_runtime::Escaped;

pub(super) const MAGIC: [u8; 4] = *b"LP1C";

/// A `.vfs` archive. Names ignore ASCII case, and take either slash.
#[derive(Debug)]
pub struct Archive<R> {
    source: R,
    pub(super) catalog: Catalog,
}

impl<R: Read + Seek> Archive<R> {
    /// Opens an archive, and reads its directory. A damaged directory gives [`io::ErrorKind::InvalidData`], with a
    /// `LoadError` inside.
    pub fn new(source: R) -> io::Result<Self> {
        Self::with_limits(source, LoadLimits::default())
    }

    /// Opens an archive as [`new`](Self::new) does, with the given limits instead of the defaults.
    pub fn with_limits(mut source: R, limits: LoadLimits) -> io::Result<Self> {
        let length = source.seek(SeekFrom::End(0))?;
        source.rewind()?;
        let mut directory = Directory {
            source: BufReader::new(&mut source),
            offset: 0,
            length,
            unclaimed: length,
            catalog: Catalog::new(limits),
        };
        if directory.array("its header")? != MAGIC {
            return Err(damage(0, "it does not start with `LP1C`, as an archive does"));
        }
        directory.folder(&[], 0)?;
        let catalog = directory.catalog;
        Ok(Self { source, catalog })
    }

    /// Returns the name of every file, including its folders.
    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.catalog.entries().map(|entry| &entry.name[..])
    }

    /// Reads a file from the archive. A missing file gives [`io::ErrorKind::NotFound`].
    pub fn read(&mut self, name: impl AsRef<[u8]>) -> io::Result<Vec<u8>> {
        let entry = self.catalog.find(name.as_ref())?;
        self.catalog.check_size(entry.size.into())?;
        let mut bytes = vec![0; entry.size as usize];
        self.source.seek(SeekFrom::Start(entry.offset.into()))?;
        self.source.read_exact(&mut bytes).map(|()| bytes)
    }
}

/// Reads an archive's directory into a catalog.
struct Directory<R> {
    source: R,
    offset: u64,
    length: u64,
    /// The number of the archive's bytes that no file has claimed yet. Overlapping files could make a small archive
    /// take very long to process.
    unclaimed: u64,
    catalog: Catalog,
}

impl<R: Read> Directory<R> {
    /// Reads the record of the folder `path` and those of its subfolders, and adds their files to the catalog. `depth`
    /// is the folder's nesting level, which is 0 for the root.
    fn folder(&mut self, path: &[u8], depth: u32) -> io::Result<()> {
        self.catalog.check_depth(depth, self.offset)?;
        let folders = self.word("a folder")?;
        let files = self.word("a folder")?;
        for _ in 0..files {
            let name = self.name(path)?;
            let at = self.offset;
            let size = self.word("a file's record")?;
            let offset = self.word("a file's record")?;
            self.array::<8>("a file's record")?;
            let is_inside = size == 0 || u64::from(offset) + u64::from(size) <= self.length;
            self.unclaimed = match self.unclaimed.checked_sub(size.into()) {
                Some(left) if is_inside => left,
                _ => {
                    let fault = if is_inside {
                        "overlaps other files"
                    } else {
                        "ends after the archive does"
                    };
                    return Err(damage(at, format!("the file `{}` {fault}", Escaped(&name))));
                }
            };
            self.catalog.add(Entry { name, offset, size });
        }
        for _ in 0..folders {
            let name = self.name(path)?;
            self.folder(&[&name[..], b"/"].concat(), depth + 1)?;
        }
        Ok(())
    }

    /// Reads a name, and returns it appended to `path`.
    fn name(&mut self, path: &[u8]) -> io::Result<Vec<u8>> {
        let at = self.offset;
        let [first] = self.array("a name")?;
        let high = if first < 128 { 0 } else { self.array::<1>("a name")?[0] };
        let length = path.len() + usize::from(first % 128) + 128 * usize::from(high);
        self.catalog.count_name(length, at)?;
        let mut name = path.to_vec();
        name.resize(length, 0);
        self.fill(&mut name[path.len()..], "a name").map(|()| name)
    }

    /// Reads a little-endian `u32`. `what` names it in the error.
    fn word(&mut self, what: &str) -> io::Result<u32> {
        self.array(what).map(u32::from_le_bytes)
    }

    /// Reads `N` bytes. `what` names them in the error.
    fn array<const N: usize>(&mut self, what: &str) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes, what).map(|()| bytes)
    }

    /// Fills `bytes` from the archive, and advances the offset. If the archive ends first, the error says that it ends
    /// inside `what`.
    fn fill(&mut self, bytes: &mut [u8], what: &str) -> io::Result<()> {
        if bytes.len() as u64 > self.length - self.offset {
            return Err(damage(self.offset, format!("the archive ends inside {what}")));
        }
        self.offset += bytes.len() as u64;
        self.source.read_exact(bytes)
    }
}
