//! Where an output goes: to a file that is replaced, or to a stream that is written to.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Component, Path, PathBuf, Prefix};

use same_file::Handle;
use scriptlift::tools::{Access, folder_of, replace_file};

use super::Error;

/// The longest chain of symbolic links that is followed, as on Linux.
const MAX_LINKS: usize = 40;

/// An output that has been checked, and is ready to be written.
pub(super) struct Destination {
    /// The path as the user gave it, for messages.
    pub(super) named: PathBuf,
    pub(super) target: Target,
}

/// What a path leads to.
#[derive(Clone)]
pub(super) enum Target {
    /// A regular file, or the place for a new one. The path has no links in it.
    File(PathBuf),
    /// A device or a pipe.
    Device,
    /// A regular file that this process already has open, named by a path such as `/dev/stdout`.
    Descriptor,
}

impl Target {
    /// Follows the links in a path, including a last one that leads to no file yet.
    pub(super) fn of(path: &Path) -> io::Result<Self> {
        if is_windows_device(path) {
            return Ok(Self::Device);
        }
        match fs::metadata(path) {
            Ok(metadata) if metadata.is_dir() => return Err(io::Error::other("it is a folder")),
            Ok(metadata) if !metadata.is_file() => return Ok(Self::Device),
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        let mut path = path.to_owned();
        for _ in 0..MAX_LINKS {
            // `file_name` overlooks a slash at the end.
            let bytes = path.as_os_str().as_encoded_bytes();
            let name = path.file_name().filter(|name| bytes.ends_with(name.as_encoded_bytes()));
            let name = name.ok_or_else(|| io::Error::other("it is not the name of a file"))?;
            let folder = match folder_of(&path).canonicalize() {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    return Err(io::Error::other("its folder does not exist"));
                }
                folder => folder?,
            };
            let file = folder.join(name);
            if folder == Path::new("/dev/fd")
                || folder.starts_with("/proc") && folder.ends_with("fd")
            {
                return fs::metadata(file).map(|_| Self::Descriptor);
            }
            if !file.is_symlink() {
                return Ok(Self::File(file));
            }
            path = folder.join(file.read_link()?);
        }
        Err(io::Error::other("too many links lead to it"))
    }
}

/// Returns whether a path names a Windows device, such as `NUL` or `\\.\pipe\name`.
fn is_windows_device(path: &Path) -> bool {
    let Ok(path) = std::path::absolute(path) else { return false };
    let Some(Component::Prefix(prefix)) = path.components().next() else { return false };
    // `\\.\C:\name` is an ordinary file.
    matches!(prefix.kind(), Prefix::DeviceNS(name) if !name.as_encoded_bytes().ends_with(b":"))
}

impl Destination {
    /// Writes the output. A file is replaced whole or not at all.
    pub(super) fn write(&self, contents: &[u8]) -> Result<(), Error> {
        let written = match &self.target {
            Target::File(path) => replace_file(path, contents, Access::Unchanged),
            Target::Device => {
                let device = OpenOptions::new().write(true).open(&self.named);
                device.and_then(|mut device| device.write_all(contents))
            }
            Target::Descriptor => self.write_to_descriptor(contents),
        };
        written.map_err(|error| unwritable(&self.named, error))
    }

    /// Opens the output for a stream that is of use even if it is cut short. A file is emptied first.
    pub(super) fn open_stream(&self) -> Result<File, Error> {
        let opened = match &self.target {
            Target::File(path) => File::create(path),
            Target::Device => OpenOptions::new().write(true).open(&self.named),
            Target::Descriptor => OpenOptions::new().append(true).open(&self.named),
        };
        opened.map_err(|error| unwritable(&self.named, error))
    }

    /// Writes to a [`Target::Descriptor`]. Opening its path again would give a second position in the file, so this
    /// process's own standard output or error is used if it leads there.
    fn write_to_descriptor(&self, contents: &[u8]) -> io::Result<()> {
        let mut file = Handle::from_file(OpenOptions::new().append(true).open(&self.named)?)?;
        if Handle::stdout().is_ok_and(|stdout| stdout == file) {
            io::stdout().write_all(contents)?;
            io::stdout().flush()
        } else if Handle::stderr().is_ok_and(|stderr| stderr == file) {
            io::stderr().write_all(contents)
        } else {
            file.as_file_mut().write_all(contents)
        }
    }
}

/// Returns the error for an output at `path` that cannot be written because of `cause`.
pub(super) fn unwritable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::in_file(path, format_args!("cannot write it: {cause}"))
}
