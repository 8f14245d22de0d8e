//! A folder of object files that is filled automatically as scripts are loaded.

#[cfg(feature = "compiler")]
mod build;
#[cfg(feature = "compiler")]
mod filler;
#[cfg(feature = "compiler")]
mod folder;

use std::fs::{File, OpenOptions};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use scriptlift_runtime::object::{Image, VmStamp, open_private};
use scriptlift_runtime::{Fingerprint, Part};

#[cfg(feature = "compiler")]
pub(super) use self::build::BuildCache;
use super::{Object, ObjectError};
use crate::Loadable;

/// The most messages about refused files that a cache keeps until the host takes them.
const REFUSALS_KEPT: usize = 256;

/// A folder with an object file for each script that has been loaded. If a file is missing, damaged or stale, and the
/// build has a compiler, the file is compiled in the background for the game's next start.
///
/// A file appears whole or not at all, so processes can share the folder, and can be killed. Any file
/// may be deleted at any time. Dropping the last clone abandons what has not been compiled.
///
/// After writing, the cache deletes the least recently used files until the rest fit its size limit. On Unix it makes
/// its folder private, and runs no file that another user could have written.
#[derive(Clone, Debug)]
pub struct Cache(Arc<Shared>);

/// The settings that change a script's object file.
#[derive(Clone, Copy)]
pub(crate) struct CodeSettings {
    pub(crate) profile: bool,
    pub(crate) largest_function: Option<u32>,
}

/// The state that the clones of a [`Cache`] share.
#[derive(Debug)]
struct Shared {
    folder: PathBuf,
    /// A message for each file that has been refused since the host last asked.
    refusals: Mutex<Vec<String>>,
    #[cfg(feature = "compiler")]
    filler: filler::Filler,
}

#[expect(unsafe_code, reason = "admits native code")]
impl Cache {
    /// The size limit of a cache that [`new`](Self::new) creates: 256 MiB.
    pub const DEFAULT_MAX_BYTES: u64 = 256 << 20;

    /// Creates a cache of the default size in a folder, which is made when it is first written.
    ///
    /// # Safety
    /// The folder's files are run as native code, so whatever this user puts there must be
    /// [trusted](super). On Windows, so must everyone else who can write there.
    pub unsafe fn new(folder: impl Into<PathBuf>) -> Self {
        // SAFETY: the caller vouches for the folder.
        unsafe { Self::with_max_bytes(folder, Self::DEFAULT_MAX_BYTES) }
    }

    /// Creates a cache in a folder, whose files may take at most `max_bytes` in total.
    ///
    /// # Safety
    /// The folder must be trusted, as for [`new`](Self::new).
    #[cfg_attr(not(feature = "compiler"), expect(unused_variables))]
    pub unsafe fn with_max_bytes(folder: impl Into<PathBuf>, max_bytes: u64) -> Self {
        let folder = folder.into();
        Self(Arc::new(Shared {
            #[cfg(feature = "compiler")]
            filler: filler::Filler::new(folder.clone(), max_bytes),
            folder,
            refusals: Mutex::default(),
        }))
    }

    /// Returns a message for each file that the cache has refused to load since the last call, with the file's name and
    /// the reason. Such a file is compiled again, so the messages are only for a log.
    pub fn take_refusals(&self) -> Vec<String> {
        std::mem::take(&mut self.0.refusals.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Waits until all background compilation has finished. Returns the first error in writing the cache since the last
    /// call.
    pub fn wait(&self) -> io::Result<()> {
        #[cfg(feature = "compiler")]
        self.0.filler.wait()?;
        Ok(())
    }

    /// Returns the path of the object file for the scripts with this fingerprint. Its name includes the VM and the
    /// settings that change the code.
    fn path(&self, vm: &VmStamp, fingerprint: Fingerprint, settings: CodeSettings) -> PathBuf {
        let profile = if settings.profile { "-profile" } else { "" };
        let largest = settings.largest_function.map(|most| format!("-{most}")).unwrap_or_default();
        self.0.folder.join(format!("{}-{fingerprint}{profile}{largest}.o", vm.name))
    }

    /// Loads the object file at `path`. Returns `None` if it is missing or is refused, and keeps a message in the
    /// second case.
    fn open(&self, path: &Path) -> Option<Object> {
        let cause = match Self::load(path) {
            Ok(object) => return Some(object),
            Err(ObjectError::Io(error))
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                return None;
            }
            Err(cause) => cause,
        };
        let mut refusals = self.0.refusals.lock().unwrap_or_else(PoisonError::into_inner);
        if refusals.len() < REFUSALS_KEPT {
            refusals.push(format!("{}: {cause}", path.file_name().unwrap_or_default().display()));
        }
        None
    }

    /// Reads and verifies the object file at `path`, and marks it as recently used. Fails if another user could have
    /// written it.
    fn load(path: &Path) -> Result<Object, ObjectError> {
        let mut file = open_private(path, OpenOptions::new().read(true))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        // SAFETY: whoever made the cache vouches for the folder.
        let object = unsafe { Object::from_bytes(&bytes) }?;
        mark_as_used(path, file);
        Ok(object)
    }

    /// Returns the cached code for a part of a program. If there is none and the build has a compiler, queues the part
    /// to be compiled for the next start.
    #[cfg_attr(not(feature = "compiler"), expect(unused_variables))]
    pub(crate) fn find<P: Loadable>(
        &self,
        program: &Arc<P>,
        part: &Part,
        settings: CodeSettings,
    ) -> Option<Arc<Image>> {
        let vm = P::stamp();
        let path = self.path(&vm, part.fingerprint, settings);
        let object = self.open(&path);
        let image = object.map(|object| object.0).filter(|image| {
            image.manifest().is_profiled == settings.profile && image.find(&vm, part).is_some()
        });
        #[cfg(feature = "compiler")]
        if image.is_none() {
            self.0.filler.submit(filler::Job {
                path,
                vm,
                program: program.clone(),
                part: part.clone(),
                settings,
            });
        }
        image
    }
}

/// Updates the modification time of a cache's file, which decides the order of eviction. Errors are ignored, so that a
/// read-only cache still works.
fn mark_as_used(path: &Path, mut file: File) {
    // Windows sets the time only through a handle that may write.
    if cfg!(windows) {
        file = OpenOptions::new().write(true).open(path).unwrap_or(file);
    }
    let _ = file.set_modified(SystemTime::now());
}
