//! What the coverage-guided fuzz targets check.

use scriptlift::tools::Registry;

/// Loads a file. If that works, its listing must assemble to a file with the same listing.
pub fn load(format: &str, file: &[u8]) {
    let registry = Registry::default();
    let format = registry.require(format).unwrap();
    if format.load(file).is_ok() {
        let listing = format.list(file, None).unwrap();
        let rebuilt = scriptlift::assemble(listing.as_bytes()).unwrap();
        assert_eq!(format.list(&rebuilt, None).unwrap(), listing);
    }
}

/// Assembles a listing, and loads the result.
pub fn assemble(listing: &[u8]) {
    if let Ok((format, file)) = Registry::default().assemble(listing) {
        load(format.name(), &file);
    }
}
