//! Opens a recording, and makes its program out of the scripts that a command names.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use scriptlift_common::recording::{Header, Log, LoggedScript};
use scriptlift_runtime::Fingerprint;

use super::input::Input;
use super::loader::Loader;
use super::read::{self, unreadable};
use super::search::Search;
use super::{Error, Status};

/// The most missing scripts that an error names.
const MISSING_SHOWN: usize = 5;

/// Reads the start of the recording at a path.
pub(super) fn open(path: &Path) -> Result<Log, Error> {
    let file = File::open(path).map_err(|error| unreadable(path, &error))?;
    Log::open(file).map_err(|error| Error::in_file(path, error))
}

/// The scripts that some recordings need, by their hashes, each with its path and its bytes once it has been found. A
/// recording identifies a script by its content alone, so it does not matter where the file is or what it is called.
pub(super) struct FoundScripts(HashMap<[u8; 32], Option<(PathBuf, Vec<u8>)>>);

/// The program that a recording is of.
pub(super) struct RecordedProgram<'a, 'b> {
    /// The program, under the path of its first script.
    pub(super) input: Input<'a>,
    /// The path of each of the program's scripts.
    pub(super) paths: Vec<PathBuf>,
    /// The bytes of each of the program's scripts.
    pub(super) files: Vec<&'b [u8]>,
}

impl FoundScripts {
    /// Looks for the scripts of some recordings among the files of a search, and among those that they include.
    pub(super) fn find<'a>(
        loader: &Loader<'a>,
        search: Search<'a>,
        headers: &[&Header],
    ) -> Result<Self, Error> {
        let scripts = headers.iter().flat_map(|header| &header.scripts);
        let mut found = Self(scripts.map(|script| (script.hash, None)).collect());
        // A script that does not load has been reported, and matters only if it is then missing.
        loader.for_each(search, |input, _| {
            found.offer_with_includes(loader, input);
            Ok(Status::Success)
        })?;
        Ok(found)
    }

    /// Looks for the scripts of a recording among one loaded script and its includes.
    pub(super) fn of_input(loader: &Loader<'_>, input: Input<'_>, header: &Header) -> Self {
        let mut found = Self(header.scripts.iter().map(|script| (script.hash, None)).collect());
        found.offer_with_includes(loader, input);
        found
    }

    /// Keeps a loaded script's file, and the file of each of its includes, if the recordings need it.
    fn offer_with_includes(&mut self, loader: &Loader<'_>, input: Input<'_>) {
        self.offer(input.path, input.file);
        for (_, path) in input.includes {
            // An include that cannot be read was not in the recorded program either.
            if let Ok(file) = read::script(&path, loader.registry.limits()) {
                self.offer(path, file);
            }
        }
    }

    /// Keeps a file if it is one of the needed scripts and has not been found yet.
    fn offer(&mut self, path: PathBuf, file: Vec<u8>) {
        if let Some(wanted @ None) = self.0.get_mut(Fingerprint::of(&file).as_bytes()) {
            *wanted = Some((path, file));
        }
    }

    /// Rebuilds the program of the recording that has this header. `log` is the recording's path, for errors.
    pub(super) fn program<'a>(
        &self,
        loader: &Loader<'a>,
        log: &Path,
        header: &Header,
    ) -> Result<RecordedProgram<'a, '_>, Error> {
        let format = loader.registry.require(&header.vm.to_string());
        let format = format.map_err(|cause| Error::in_file(log, cause))?;
        let mut paths = Vec::new();
        let mut files = Vec::new();
        let mut missing = Vec::new();
        for script in &header.scripts {
            match &self.0[&script.hash] {
                Some((path, file)) => {
                    paths.push(path.clone());
                    files.push(&file[..]);
                }
                None => missing.push(script),
            }
        }
        if !missing.is_empty() {
            return Err(Error::in_file(log, describe_missing(format.name(), &missing)));
        }
        let script = format.load_for_recording(header, &files);
        let script =
            script.map_err(|cause| Error::in_file(log, loader.codec(format).readable(cause)))?;
        let input = loader.input(&paths[0], format, files[0].into(), script);
        Ok(RecordedProgram { input, paths, files })
    }
}

/// Returns the message for a recording whose scripts were not all found. It lists the first few that are `missing`,
/// with the starts of their hashes. `vm` is the name of their format.
fn describe_missing(vm: &str, missing: &[&LoggedScript]) -> String {
    let mut message =
        format!("the recording is of other scripts. No file has the bytes of its {vm}");
    for script in missing.iter().take(MISSING_SHOWN) {
        let hash: String = script.hash[..8].iter().map(|byte| format!("{byte:02x}")).collect();
        let name = if script.name.is_empty() { String::new() } else { format!(" {}", script.name) };
        message += &format!("\n  script{name}, whose BLAKE3 hash starts with {hash}");
    }
    if missing.len() > MISSING_SHOWN {
        message += &format!("\n  and {} more", missing.len() - MISSING_SHOWN);
    }
    message
}
