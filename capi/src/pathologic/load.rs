//! Pathologic's archives and programs.

use std::ffi::c_void;
use std::io::Cursor;

use scriptlift::pathologic::{Archive, Declaration, Native, Numbering, Pack, Program};

use super::type_of;
use crate::borrowed::{Keep, give, hand_over, sl_bytes, sl_list, sl_string, sl_texts};
use crate::callback::{Callback, sl_user};
use crate::module::{program, sl_config, sl_module};
use crate::status::{given, guard, sl_status, unknown};
use crate::value::sl_type;

/// A `.vfs` archive.
pub enum sl_pathologic_pack {
    File(Pack),
    Memory(Archive<Cursor<Vec<u8>>>),
}

/// An import or a method.
#[repr(C)]
pub struct sl_pathologic_native {
    name: sl_bytes,
    /// Without a method's receiver.
    arguments: usize,
    is_method: bool,
}

/// What the host promises of a native, so that calling it is cheaper. Breaking that is a fault.
#[repr(C)]
pub struct sl_pathologic_declaration {
    never_waits: bool,
    /// A bit for each argument that it may write. At first all are set.
    writes: u64,
}

/// A global that has a name.
#[repr(C)]
pub struct sl_pathologic_global {
    name: sl_bytes,
    r#type: sl_type,
}

/// What a script has.
#[repr(C)]
pub struct sl_pathologic_program {
    /// That of the HD release (1) or of the Alpha (2).
    numbering: u32,
    natives: sl_list<sl_pathologic_native>,
    globals: sl_list<sl_pathologic_global>,
}

/// Makes the promises about one native.
pub type sl_pathologic_declare_fn = Option<
    extern "C" fn(
        user: *mut c_void,
        native: &sl_pathologic_native,
        declaration: &mut sl_pathologic_declaration,
    ) -> sl_status,
>;

impl sl_pathologic_native {
    pub(super) fn of(native: &Native, keep: &mut Keep) -> Self {
        Self {
            name: keep.text(native.name()),
            arguments: native.arguments(),
            is_method: native.is_method(),
        }
    }
}

/// As `sl_module_load`, with a numbering unless that is 0, and with declarations unless `declare` is null.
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
        let (mut keep, mut promise) =
            (Keep::default(), sl_pathologic_declaration { never_waits: false, writes: u64::MAX });
        let native = sl_pathologic_native::of(native, &mut keep);
        callback.iter().for_each(|callback| {
            callback.tell(|function, user| function(user, &native, &mut promise))
        });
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
            let (file, limits) = (file.get()?, sl_config::limits(config));
            let program = match numbering {
                Some(numbering) => Program::load_as(file, numbering, limits),
                None => Program::load_with_limits(file, limits),
            };
            // The callback may change or free the host's own.
            let config = sl_config::or_default(config);
            Ok(sl_module::Pathologic(config.module(program?.declare(declaration).into())))
        })
    })
}

/// What a module's script has.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pathologic_describe(
    module: Option<&sl_module>,
    description: Option<&mut sl_pathologic_program>,
) -> sl_status {
    guard(|| {
        let program = program!(module, Pathologic);
        give(description, |keep| sl_pathologic_program {
            numbering: if program.numbering() == Numbering::Hd { 1 } else { 2 },
            natives: keep.each(program.natives(), sl_pathologic_native::of),
            globals: keep.each(program.globals(), |(name, ty), keep| sl_pathologic_global {
                name: keep.text(name),
                r#type: type_of(ty),
            }),
        })
    })
}

/// Opens an archive, with the loose files of the folder beside it on top.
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

/// Takes an archive from its bytes.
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

/// The names of its files.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pathologic_pack_names(
    pack: Option<&sl_pathologic_pack>,
    names: Option<&mut sl_texts>,
) -> sl_status {
    guard(|| match given(pack, "pack")? {
        sl_pathologic_pack::File(pack) => give(names, |keep| keep.texts(pack.names())),
        sl_pathologic_pack::Memory(archive) => give(names, |keep| keep.texts(archive.names())),
    })
}

/// Reads one. The name may be in any letter case, and with either slash.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pathologic_pack_read(
    pack: Option<&mut sl_pathologic_pack>,
    name: sl_string,
    file: Option<&mut sl_bytes>,
) -> sl_status {
    guard(|| {
        let bytes = match given(pack, "pack")? {
            sl_pathologic_pack::File(pack) => pack.read(name.bytes()?),
            sl_pathologic_pack::Memory(archive) => archive.read(name.bytes()?),
        }?;
        give(file, |keep| keep.text(bytes))
    })
}

/// Closes it.
#[unsafe(no_mangle)]
pub extern "C" fn sl_pathologic_pack_free(pack: Option<Box<sl_pathologic_pack>>) {
    drop(pack);
}
