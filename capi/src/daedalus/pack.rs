//! Reads Gothic's archives.

use std::fs::File;
use std::io::Cursor;

use scriptlift::daedalus::Archive;

use crate::borrowed::{give, hand_over, sl_bytes, sl_string, sl_texts};
use crate::module::sl_config;
use crate::status::{guard, non_null, sl_status};

/// A Gothic `.vdf` or `.mod` archive, which may be one that Union has compressed.
pub enum sl_daedalus_pack {
    File(Archive<File>),
    Memory(Archive<Cursor<Vec<u8>>>),
}

/// Opens the Gothic archive at a path, under the configuration's limits on loading.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_pack_open(
    config: Option<&sl_config>,
    path: sl_string,
    pack: Option<&mut *mut sl_daedalus_pack>,
) -> sl_status {
    guard(|| {
        hand_over(pack, || {
            let archive = Archive::open_with_limits(path.path()?, sl_config::limits(config))?;
            Ok(sl_daedalus_pack::File(archive))
        })
    })
}

/// Opens a Gothic archive from its bytes, which are copied.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_pack_load(
    config: Option<&sl_config>,
    file: sl_bytes,
    pack: Option<&mut *mut sl_daedalus_pack>,
) -> sl_status {
    guard(|| {
        hand_over(pack, || {
            let source = Cursor::new(file.get()?.to_vec());
            Ok(sl_daedalus_pack::Memory(Archive::with_limits(source, sl_config::limits(config))?))
        })
    })
}

/// Gets the names of the files in a Gothic archive, each with its folders.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_pack_names(
    pack: Option<&sl_daedalus_pack>,
    names: Option<&mut sl_texts>,
) -> sl_status {
    guard(|| match non_null(pack, "pack")? {
        sl_daedalus_pack::File(archive) => give(names, |arena| arena.texts(archive.names())),
        sl_daedalus_pack::Memory(archive) => give(names, |arena| arena.texts(archive.names())),
    })
}

/// Reads a file of a Gothic archive, and decompresses it if need be. The name may be in any letter case,
/// and with either slash. A name without folders finds that file in any folder, unless several have it.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_pack_read(
    pack: Option<&mut sl_daedalus_pack>,
    name: sl_string,
    file: Option<&mut sl_bytes>,
) -> sl_status {
    guard(|| {
        let bytes = match non_null(pack, "pack")? {
            sl_daedalus_pack::File(archive) => archive.read(name.bytes()?)?,
            sl_daedalus_pack::Memory(archive) => archive.read(name.bytes()?)?,
        };
        give(file, |arena| arena.text(bytes))
    })
}

/// Closes a Gothic archive.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_pack_free(pack: Option<Box<sl_daedalus_pack>>) {
    drop(pack);
}
