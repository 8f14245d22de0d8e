//! Reads files, but no more of one than shows it to be too large.

use std::fs::File;
use std::io;
use std::path::Path;

use scriptlift::tools::{RunOptions, is_listing};
use scriptlift::{Limits, LoadLimits};
use scriptlift_common::fill;

use super::Error;

/// A listing is several times the size of its file.
const LISTING_BYTES_PER_FILE_BYTE: usize = 4;

pub(super) fn save(path: &Path, options: &RunOptions) -> Result<Vec<u8>, Error> {
    let heap = options.limits_over(Limits::default()).heap_limit();
    let (mut bytes, most) = (Vec::new(), 2 * heap.max(Limits::default().heap_bytes));
    let read = File::open(path).and_then(|file| fill(&file, &mut bytes, most));
    read.map(|()| bytes).map_err(|error| unreadable(path, &error))
}

/// Reads a script or a listing.
pub(super) fn script(path: &Path, limits: LoadLimits) -> Result<Vec<u8>, Error> {
    let file_bytes = limits.file_limit().max(LoadLimits::default().file_bytes);
    let listing_bytes = LISTING_BYTES_PER_FILE_BYTE * file_bytes;
    let read = || {
        let (file, mut bytes) = (File::open(path)?, Vec::new());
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

pub(super) fn unreadable(path: &Path, error: &io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::InvalidData => Error::in_file(path, error),
        _ => Error::in_file(path, format_args!("cannot read it: {error}")),
    }
}
