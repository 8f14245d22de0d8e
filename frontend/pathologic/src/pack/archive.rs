//! Reads a `.vfs` archive. Only its directory is held in memory, since others than the scripts' run
//! to gigabytes.

use std::collections::BTreeMap;
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom};

use scriptlift_common::{LoadError, LoadLimits};
use scriptlift_runtime::Escaped;

const MAGIC: [u8; 4] = *b"LP1C";
/// As on Windows, where archives are made. It bounds how deep folders nest under any limits.
const MAX_PATH: usize = 260;

/// A `.vfs` archive. Names ignore ASCII case, and take either slash.
#[derive(Debug)]
pub struct Archive<R> {
    source: R,
    limits: LoadLimits,
    /// By key.
    entries: BTreeMap<Vec<u8>, Entry>,
}

#[derive(Debug)]
struct Entry {
    name: Vec<u8>,
    offset: u32,
    size: u32,
}

/// What two spellings of one name have in common.
pub(super) fn key(name: &[u8]) -> Vec<u8> {
    name.iter().map(|&byte| if byte == b'\\' { b'/' } else { byte.to_ascii_lowercase() }).collect()
}

impl<R: Read + Seek> Archive<R> {
    /// Reads the directory. A damaged one gives [`ErrorKind::InvalidData`], with a `LoadError`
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
            seen: 0,
            limits,
            entries: BTreeMap::new(),
        };
        if directory.array("its header")? != MAGIC {
            return Err(damage(0, "it does not start with `LP1C`, as an archive does".into()));
        }
        directory.folder(&[], 0)?;
        let entries = directory.entries;
        Ok(Self { source, limits, entries })
    }

    /// The name of every file, with its folders.
    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.entries.values().map(|entry| &entry.name[..])
    }

    /// Reads a file. One that is not there gives [`ErrorKind::NotFound`].
    pub fn read(&mut self, name: impl AsRef<[u8]>) -> io::Result<Vec<u8>> {
        let entry = self.entries.get(&key(name.as_ref()));
        let entry = entry
            .ok_or_else(|| io::Error::new(ErrorKind::NotFound, "the archive has no such file"))?;
        self.check_size(entry.size.into())?;
        let mut bytes = vec![0; entry.size as usize];
        self.source.seek(SeekFrom::Start(entry.offset.into()))?;
        self.source.read_exact(&mut bytes).map(|()| bytes)
    }

    pub(super) fn check_size(&self, size: u64) -> io::Result<()> {
        let too_large = |error: LoadError| io::Error::new(ErrorKind::FileTooLarge, error.cause());
        self.limits.check_size(size).map_err(too_large)
    }
}

fn damage(offset: u64, cause: String) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, LoadError::new(offset as usize, cause))
}

struct Directory<R> {
    source: R,
    offset: u64,
    length: u64,
    /// The bytes that no file has taken. Files that overlap could make a small archive a huge job.
    unclaimed: u64,
    seen: u64,
    limits: LoadLimits,
    entries: BTreeMap<Vec<u8>, Entry>,
}

impl<R: Read> Directory<R> {
    fn folder(&mut self, path: &[u8], depth: u32) -> io::Result<()> {
        let most = self.limits.archive_depth;
        if depth > most {
            return Err(damage(
                self.offset,
                format!("folders nest over the limit of {most} levels"),
            ));
        }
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
            self.entries.entry(key(&name)).or_insert(Entry { name, offset, size });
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
        self.seen += 1;
        if length > MAX_PATH {
            return Err(damage(at, format!("a path is over the limit of {MAX_PATH} bytes")));
        }
        let most = self.limits.archive_entries;
        if self.seen > most.into() {
            return Err(damage(at, format!("it is over the limit of {most} files and folders")));
        }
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
