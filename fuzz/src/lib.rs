//! What the coverage-guided fuzz targets check.

mod saves;

use std::io::Cursor;

use scriptlift::pathologic::Archive;
use scriptlift::tools::Registry;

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

/// Opens an archive. If that works, all its files must be readable, and no larger than it is.
pub fn unpack(file: &[u8]) {
    if let Ok(mut archive) = Archive::new(Cursor::new(file)) {
        let names: Vec<_> = archive.names().map(<[u8]>::to_vec).collect();
        let total: usize = names.iter().map(|name| archive.read(name).unwrap().len()).sum();
        assert!(total <= file.len());
    }
}
