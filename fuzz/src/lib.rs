//! The checks that the coverage-guided fuzz targets run. Each takes arbitrary bytes, and panics if it finds a bug.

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
        // Reassembling a GSC file whose tables are in unusual places moves its code, which changes the offsets in the
        // listing. So the comparison starts from the second listing.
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

/// Opens a `.vfs` archive. If that works, all its files must be readable, and together no larger than the archive.
pub fn unpack_vfs(file: &[u8]) {
    if let Ok(mut archive) = pathologic::Archive::new(Cursor::new(file)) {
        let names: Vec<_> = archive.names().map(<[u8]>::to_vec).collect();
        let total: usize = names.iter().map(|name| archive.read(name).unwrap().len()).sum();
        assert!(total <= file.len());
    }
}

/// Opens a Gothic archive. If that works, each of its files must be read or refused with a reason, and their total size
/// must be within deflate's greatest compression ratio, 1032 to 1.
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
