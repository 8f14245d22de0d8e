//! The fuzz check that replays arbitrary bytes as a recording.

use std::io::Cursor;

use scriptlift::Config;
use scriptlift::tools::{Log, Registry, ReplayOptions};

/// Each VM's name, and the listing from which its recording in `tests/recordings` was made.
const SCRIPTS: [(&str, &[u8]); 5] = [
    ("daedalus", include_bytes!("../../examples/scripts/duel.lst")),
    ("gsc", include_bytes!("../../tests/files/gsc/kept.lst")),
    ("i76", include_bytes!("../../tests/files/i76/call_yield.lst")),
    ("pathologic", include_bytes!("../../tests/files/pathologic/events.lst")),
    ("pxd", include_bytes!("../../tests/files/pxd/sleeping.lst")),
];

/// Replays a recording on the script in `SCRIPTS` for the VM that it names. Any outcome but a panic is acceptable.
pub fn replay(log: &[u8]) {
    let Ok(log) = Log::open(Cursor::new(log.to_vec())) else { return };
    let Some((_, listing)) = SCRIPTS.iter().find(|(vm, _)| vm.as_bytes() == &log.header().vm[..])
    else {
        return;
    };
    let registry = Registry::default();
    let (format, file) = registry.assemble(listing).unwrap();
    if let Ok(script) = format.load_for_recording(log.header(), &[&file]) {
        drop(script.replay(&Config::new(), log, ReplayOptions::default()));
    }
}
