//! What the coverage-guided fuzz targets check.

mod recordings;
mod saves;

use std::io::{Cursor, ErrorKind};

use scriptlift::tools::Registry;
use scriptlift::{daedalus, pathologic};

pub use self::recordings::replay;
pub use self::saves::restore;

/// Loads a file. If that works, its listing must assemble to a file with the same listing.
pub fn load(format: &str, file: &[u8]) {
    let registry = Registry::default();
    let format = registry.require(format).unwrap();
    if format.load(file).is_ok() {
        let relist = |listing: &str| {
            format.list(&scriptlift::assemble(listing.as_bytes()).unwrap(), None).unwrap()
        };
        let mut listing = format.list(file, None).unwrap();
        // A GSC file whose tables lie in odd places moves its code, and so the offsets that are shown.
        if format.name() == "gsc" {
            listing = relist(&listing);
        }
        assert_eq!(relist(&listing), listing);
    }
}

/// Assembles a listing, and loads the result.
pub fn assemble(listing: &[u8]) {
    if let Ok((format, file)) = Registry::default().assemble(listing) {
        load(format.name(), &file);
    }
}

/// Opens a `.vfs` archive. If that works, all its files must be readable, and no larger than it is.
pub fn unpack_vfs(file: &[u8]) {
    if let Ok(mut archive) = pathologic::Archive::new(Cursor::new(file)) {
        let names: Vec<_> = archive.names().map(<[u8]>::to_vec).collect();
        let total: usize = names.iter().map(|name| archive.read(name).unwrap().len()).sum();
        assert!(total <= file.len());
    }
}

/// Opens a Gothic archive. If that works, each of its files must be read or refused with a reason, and
/// together they must be no larger than deflate could make them.
pub fn unpack_vdf(file: &[u8]) {
    let Ok(mut archive) = daedalus::Archive::new(Cursor::new(file)) else { return };
    let names: Vec<_> = archive.names().map(<[u8]>::to_vec).collect();
    let mut total = 0;
    for name in names {
        match archive.read(name) {
            Ok(bytes) => total += bytes.len(),
            Err(error) => {
                assert!(matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::FileTooLarge));
            }
        }
    }
    assert!(total <= 1032 * file.len());
}
