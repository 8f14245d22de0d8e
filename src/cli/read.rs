//! Reads files with a bound on their size, so that an oversized file is never read whole.

use std::fs::File;
use std::io;
use std::path::Path;

use scriptlift::tools::{RunOptions, is_listing};
use scriptlift::{Limits, LoadLimits};
use scriptlift_common::fill;

use super::Error;

/// The limit on a listing's size, as a multiple of the limit on a script file's. A listing is several times the size of
/// its file.
const LISTING_BYTES_PER_FILE_BYTE: usize = 4;

/// The limit on the size of a file of bindings or a baseline.
const MAX_TEXT_FILE_BYTES: usize = 64 << 20;

/// Reads a text file that people edit. Returns each line that is not blank, trimmed and with its number. The file is
/// UTF-8, unless its byte order mark says otherwise.
pub(super) fn text_lines(path: &Path) -> Result<Vec<(usize, String)>, Error> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| fill(&file, &mut bytes, MAX_TEXT_FILE_BYTES + 1));
    read.map_err(|error| unreadable(path, &error))?;
    if bytes.len() > MAX_TEXT_FILE_BYTES {
        let most = MAX_TEXT_FILE_BYTES >> 20;
        return Err(Error::in_file(path, format_args!("the file is over the limit of {most} MiB")));
    }
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let text = text.replace("\r\n", "\n");
    let lines = (1..).zip(text.split(['\n', '\r']).map(str::trim));
    Ok(lines
        .filter(|(_, line)| !line.is_empty())
        .map(|(number, line)| (number, line.to_owned()))
        .collect())
}

/// Reads a save, up to twice the run's heap limit or twice the default one, whichever is more.
pub(super) fn save(path: &Path, options: &RunOptions) -> Result<Vec<u8>, Error> {
    let heap = options.limits_over(Limits::default()).heap_limit();
    let most = 2 * heap.max(Limits::default().heap_bytes);
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| fill(&file, &mut bytes, most));
    read.map(|()| bytes).map_err(|error| unreadable(path, &error))
}

/// Reads a script or a listing.
pub(super) fn script(path: &Path, limits: LoadLimits) -> Result<Vec<u8>, Error> {
    let file_bytes = limits.file_limit().max(LoadLimits::default().file_bytes);
    let listing_bytes = LISTING_BYTES_PER_FILE_BYTE * file_bytes;
    let read = || {
        let file = File::open(path)?;
        let mut bytes = Vec::new();
        fill(&file, &mut bytes, file_bytes + 1)?;
        if bytes.len() > file_bytes && is_listing(&bytes) {
            if file.metadata()?.len() > listing_bytes as u64 {
                return Ok(None);
            }
            fill(&file, &mut bytes, listing_bytes + 1)?;
        }
        Ok(Some(bytes).filter(|bytes| bytes.len() <= listing_bytes))
    };
    read().map_err(|error| unreadable(path, &error))?.ok_or_else(|| {
        let most = listing_bytes >> 20;
        Error::in_file(path, format_args!("the listing is over the limit of {most} MiB"))
    })
}

/// Returns the error for a file that cannot be read. An error about invalid data is shown as it is, since the read
/// itself has worked.
pub(super) fn unreadable(path: &Path, error: &io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::InvalidData => Error::in_file(path, error),
        _ => Error::in_file(path, format_args!("cannot read it: {error}")),
    }
}
