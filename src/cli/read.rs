//! Reads files, but no more of one than shows it to be too large.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use scriptlift::tools::is_listing;
use scriptlift_common::MAX_FILE_BYTES;

use super::Error;

/// A listing is several times the size of its file.
const MAX_LISTING_BYTES: usize = 8 * MAX_FILE_BYTES;

pub(super) fn save(path: &Path) -> Result<Vec<u8>, Error> {
    let (mut bytes, most) = (Vec::new(), 2 * scriptlift::Limits::default().heap_bytes);
    let read = File::open(path).and_then(|file| fill(&file, &mut bytes, most));
    read.map(|()| bytes).map_err(|error| unreadable(path, &error))
}

/// Reads a script or a listing.
pub(super) fn script(path: &Path) -> Result<Vec<u8>, Error> {
    let read = || {
        let (file, mut bytes) = (File::open(path)?, Vec::new());
        fill(&file, &mut bytes, MAX_FILE_BYTES + 1)?;
        if bytes.len() > MAX_FILE_BYTES && is_listing(&bytes) {
            if file.metadata()?.len() > MAX_LISTING_BYTES as u64 {
                return Ok(None);
            }
            fill(&file, &mut bytes, MAX_LISTING_BYTES + 1)?;
        }
        Ok(Some(bytes).filter(|bytes| bytes.len() <= MAX_LISTING_BYTES))
    };
    read().map_err(|error| unreadable(path, &error))?.ok_or_else(|| {
        let most = MAX_LISTING_BYTES >> 20;
        Error::in_file(path, format_args!("the listing is over the limit of {most} MiB"))
    })
}

/// Reads on until there are `most` bytes.
fn fill(file: &File, bytes: &mut Vec<u8>, most: usize) -> io::Result<()> {
    let expected = file.metadata()?.len().min(most as u64) as usize;
    bytes.try_reserve_exact(expected.saturating_sub(bytes.len()))?;
    file.take((most - bytes.len()) as u64).read_to_end(bytes).map(drop)
}

pub(super) fn unreadable(path: &Path, error: &io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::InvalidData => Error::in_file(path, error),
        _ => Error::in_file(path, format_args!("cannot read it: {error}")),
    }
}
