//! Reads a `.vfs` archive. Only its directory is held in memory, since others than the scripts' run
//! to gigabytes.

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
    /// Reads the directory. A damaged one gives [`io::ErrorKind::InvalidData`], with a `LoadError`
    /// inside.
    pub fn new(source: R) -> io::Result<Self> {
        Self::with_limits(source, LoadLimits::default())
    }

    /// The same, under other limits than the defaults.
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

    /// The name of every file, with its folders.
    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.catalog.entries().map(|entry| &entry.name[..])
    }

    /// Reads a file. One that is not there gives [`io::ErrorKind::NotFound`].
    pub fn read(&mut self, name: impl AsRef<[u8]>) -> io::Result<Vec<u8>> {
        let entry = self.catalog.find(name.as_ref())?;
        self.catalog.check_size(entry.size.into())?;
        let mut bytes = vec![0; entry.size as usize];
        self.source.seek(SeekFrom::Start(entry.offset.into()))?;
        self.source.read_exact(&mut bytes).map(|()| bytes)
    }
}

struct Directory<R> {
    source: R,
    offset: u64,
    length: u64,
    /// The bytes that no file has taken. Files that overlap could make a small archive a huge job.
    unclaimed: u64,
    catalog: Catalog,
}

impl<R: Read> Directory<R> {
    fn folder(&mut self, path: &[u8], depth: u32) -> io::Result<()> {
        self.catalog.check_depth(depth, self.offset)?;
        let (folders, files) = (self.word("a folder")?, self.word("a folder")?);
        for _ in 0..files {
            let (name, at) = (self.name(path)?, self.offset);
            let (size, offset) = (self.word("a file's record")?, self.word("a file's record")?);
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

    /// Reads a name, and gives it after `path`.
    fn name(&mut self, path: &[u8]) -> io::Result<Vec<u8>> {
        let (at, [first]) = (self.offset, self.array("a name")?);
        let high = if first < 128 { 0 } else { self.array::<1>("a name")?[0] };
        let length = path.len() + usize::from(first % 128) + 128 * usize::from(high);
        self.catalog.count_name(length, at)?;
        let mut name = path.to_vec();
        name.resize(length, 0);
        self.fill(&mut name[path.len()..], "a name").map(|()| name)
    }

    fn word(&mut self, what: &str) -> io::Result<u32> {
        self.array(what).map(u32::from_le_bytes)
    }

    fn array<const N: usize>(&mut self, what: &str) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes, what).map(|()| bytes)
    }

    fn fill(&mut self, bytes: &mut [u8], what: &str) -> io::Result<()> {
        if bytes.len() as u64 > self.length - self.offset {
            return Err(damage(self.offset, format!("the archive ends inside {what}")));
        }
        self.offset += bytes.len() as u64;
        self.source.read_exact(bytes)
    }
}
