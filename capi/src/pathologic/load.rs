//! Pathologic's archives and programs.

use std::ffi::c_void;
use std::io::Cursor;

use scriptlift::pathologic::{Archive, Declaration, Native, Numbering, Pack, Program};

use super::type_of;
use crate::borrowed::{Arena, give, hand_over, sl_bytes, sl_list, sl_string, sl_texts};
use crate::callback::{Callback, sl_user};
use crate::module::{program, sl_config, sl_module};
use crate::status::{guard, non_null, sl_status, unknown};
use crate::value::sl_type;

/// A Pathologic `.vfs` archive.
pub enum sl_pathologic_pack {
    File(Pack),
    Memory(Archive<Cursor<Vec<u8>>>),
}

/// A native, which is a host function that Pathologic scripts call: an import or a method.
#[repr(C)]
pub struct sl_pathologic_native {
    name: sl_bytes,
    /// The number of arguments, not counting a method's receiver.
    arguments: usize,
    is_method: bool,
}

/// The host's promises about a native, which make calls to it cheaper. Breaking a promise is a
/// fault.
#[repr(C)]
pub struct sl_pathologic_declaration {
    never_waits: bool,
    /// A bit for each argument that the native may write, with bit 0 for the first. By default all
    /// are set.
    writes: u64,
}

/// A global variable that has a name.
#[repr(C)]
pub struct sl_pathologic_global {
    name: sl_bytes,
    r#type: sl_type,
}

/// A description of a Pathologic script.
#[repr(C)]
pub struct sl_pathologic_program {
    /// The numbering of the script's opcodes: that of the HD release (1) or of the Alpha (2).
    numbering: u32,
    natives: sl_list<sl_pathologic_native>,
    globals: sl_list<sl_pathologic_global>,
}

/// A callback that fills in `declaration` with the host's promises about one native.
pub type sl_pathologic_declare_fn = Option<
    extern "C" fn(
        user: *mut c_void,
        native: &sl_pathologic_native,
        declaration: &mut sl_pathologic_declaration,
    ) -> sl_status,
>;

impl sl_pathologic_native {
    /// Describes a *native*, a host function that Pathologic scripts call, for C. Its name is copied into `arena`.
    pub(super) fn of(native: &Native, arena: &mut Arena) -> Self {
        Self {
            name: arena.text(native.name()),
            arguments: native.arguments(),
            is_method: native.is_method(),
        }
    }
}

/// Loads a Pathologic script as `sl_module_load` does. `numbering` is the numbering of its opcodes:
/// that of the HD release (1), that of the Alpha (2), or 0 to detect it. Unless `declare` is null,
/// it is called for each native.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pathologic_load(
    config: Option<&sl_config>,
    file: sl_bytes,
    numbering: u32,
    declare: sl_pathologic_declare_fn,
    user: sl_user,
    module: Option<&mut *mut sl_module>,
) -> sl_status {
    let callback = Callback::new(declare, user).ok();
    let declaration = |native: &Native| {
        let mut arena = Arena::default();
        let mut promise = sl_pathologic_declaration { never_waits: false, writes: u64::MAX };
        let native = sl_pathologic_native::of(native, &mut arena);
        if let Some(callback) = &callback {
            callback.call_ignoring_errors(|function, user| function(user, &native, &mut promise));
        }
        let written: Vec<_> = (0..64).filter(|index| promise.writes >> index & 1 == 1).collect();
        let declaration = Declaration::default().writes_only(&written);
        if promise.never_waits { declaration.never_waits() } else { declaration }
    };
    guard(|| {
        hand_over(module, || {
            let numbering = match numbering {
                0 => None,
                1 => Some(Numbering::Hd),
                2 => Some(Numbering::Alpha),
                _ => return unknown("numbering", numbering),
            };
            let file = file.get()?;
            let limits = sl_config::limits(config);
            let program = match numbering {
                Some(numbering) => Program::load_as(file, numbering, limits),
                None => Program::load_with_limits(file, limits),
            };
            // The callback may change or free the host's configuration, so that is copied first.
            let config = sl_config::or_default(config);
            Ok(sl_module::Pathologic(config.module(program?.declare(declaration).into())))
        })
    })
}

/// Gets a description of a Pathologic module's script.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pathologic_describe(
    module: Option<&sl_module>,
    description: Option<&mut sl_pathologic_program>,
) -> sl_status {
    guard(|| {
        let program = program!(module, Pathologic);
        give(description, |arena| sl_pathologic_program {
            numbering: if program.numbering() == Numbering::Hd { 1 } else { 2 },
            natives: arena.each(program.natives(), sl_pathologic_native::of),
            globals: arena.each(program.globals(), |(name, ty), arena| sl_pathologic_global {
                name: arena.text(name),
                r#type: type_of(ty),
            }),
        })
    })
}

/// Opens the Pathologic archive at a path. Loose files in the folder beside it take precedence over
/// the archive's files.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pathologic_pack_open(
    config: Option<&sl_config>,
    path: sl_string,
    pack: Option<&mut *mut sl_pathologic_pack>,
) -> sl_status {
    guard(|| {
        hand_over(pack, || {
            Ok(sl_pathologic_pack::File(Pack::open_with_limits(
                path.path()?,
                sl_config::limits(config),
            )?))
        })
    })
}

/// Opens a Pathologic archive from its bytes, which are copied.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pathologic_pack_load(
    config: Option<&sl_config>,
    file: sl_bytes,
    pack: Option<&mut *mut sl_pathologic_pack>,
) -> sl_status {
    guard(|| {
        hand_over(pack, || {
            Ok(sl_pathologic_pack::Memory(Archive::with_limits(
                Cursor::new(file.get()?.into()),
                sl_config::limits(config),
            )?))
        })
    })
}

/// Gets the names of the files in a Pathologic archive.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pathologic_pack_names(
    pack: Option<&sl_pathologic_pack>,
    names: Option<&mut sl_texts>,
) -> sl_status {
    guard(|| match non_null(pack, "pack")? {
        sl_pathologic_pack::File(pack) => give(names, |arena| arena.texts(pack.names())),
        sl_pathologic_pack::Memory(archive) => give(names, |arena| arena.texts(archive.names())),
    })
}

/// Reads a file of a Pathologic archive. The name may be in any letter case, and with either slash.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pathologic_pack_read(
    pack: Option<&mut sl_pathologic_pack>,
    name: sl_string,
    file: Option<&mut sl_bytes>,
) -> sl_status {
    guard(|| {
        let bytes = match non_null(pack, "pack")? {
            sl_pathologic_pack::File(pack) => pack.read(name.bytes()?),
            sl_pathologic_pack::Memory(archive) => archive.read(name.bytes()?),
        }?;
        give(file, |arena| arena.text(bytes))
    })
}

/// Closes a Pathologic archive.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pathologic_pack_free(pack: Option<Box<sl_pathologic_pack>>) {
    drop(pack);
}
