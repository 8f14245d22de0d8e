//! The folder in which a builder keeps each script's code for the next build.

use std::fs::OpenOptions;
use std::io::{self, Read};
use std::path::PathBuf;

use scriptlift_jit::PartStore;
use scriptlift_runtime::Fingerprint;
use scriptlift_runtime::object::open_private;

use super::{folder, mark_as_used};
use crate::replace::replace_cached_file;

/// The size to which the folder is trimmed after a build. All of Black Ops 2 takes a thirtieth of this.
const MAX_BYTES: u64 = 1 << 30;

/// The folder that [`Options::cache`](crate::aot::Options::cache) names. It has one file for each compiled script.
#[derive(Debug)]
pub(in crate::aot) struct BuildCache(PathBuf);

impl BuildCache {
    pub(in crate::aot) fn new(folder: PathBuf) -> Self {
        Self(folder)
    }

    /// Returns the path of the file that holds the code with this key.
    fn path(&self, key: Fingerprint) -> PathBuf {
        self.0.join(format!("script-{key}.code"))
    }

    /// Returns the message for the user when the cache's folder cannot be written.
    fn message(&self, error: &io::Error) -> String {
        format!("{}: cannot write the cache: {error}", self.0.display())
    }
}

impl PartStore for BuildCache {
    fn load(&self, key: Fingerprint) -> Option<Vec<u8>> {
        let path = self.path(key);
        let mut file = open_private(&path, OpenOptions::new().read(true)).ok()?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        mark_as_used(&path, file);
        Some(bytes)
    }

    fn save(&self, key: Fingerprint, entry: &[u8]) -> Result<(), String> {
        if !self.0.is_dir() {
            folder::make_private(&self.0).map_err(|error| self.message(&error))?;
        }
        replace_cached_file(&self.path(key), entry).map_err(|error| self.message(&error))
    }

    fn trim(&self) -> Result<(), String> {
        folder::evict(&self.0, MAX_BYTES).map_err(|error| self.message(&error))
    }
}
