//! Object files: using them, caching them and making them.

use std::ffi::c_void;

use scriptlift::aot::{Cache, Object};

use crate::borrowed::{give, hand_over, put, sl_bytes, sl_list, sl_string, sl_texts};
use crate::module::{each_module, sl_config, sl_module};
use crate::status::{guard, non_null, sl_status};

mod builder;

/// An object file, which has the native code of some scripts. It comes from
/// `scriptlift aot-compile` or from an `sl_builder`.
///
/// Its code runs with all the rights of the process, and its checksum detects only accidental
/// damage. So never use a file that someone untrusted could have written.
pub struct sl_object_file(pub(crate) Object);

/// A cache: a folder of object files that is filled automatically. The least recently used files
/// are deleted to keep it within its size.
///
/// Its files are run as native code. On Unix the folder is made private, and no file is run that
/// another user could have written. On Windows, whoever can write there must be trusted.
pub struct sl_cache(pub(crate) Cache);

/// A script inside an object file.
#[repr(C)]
pub struct sl_embedded {
    name: sl_bytes,
    file: sl_bytes,
}

/// A list of the scripts inside an object file.
pub type sl_embedded_scripts = sl_list<sl_embedded>;

/// Loads the object file at a path, without a linker. A large file is mapped into memory, so it
/// must not be written in place while it is in use. To replace it, rename another file over it.
#[unsafe(no_mangle)]
pub extern "C" fn sl_object_file_open(
    path: sl_string,
    object: Option<&mut *mut sl_object_file>,
) -> sl_status {
    // SAFETY: the header makes the caller vouch for the file.
    guard(|| hand_over(object, || Ok(sl_object_file(unsafe { Object::open(path.path()?) }?))))
}

/// Loads an object file from its bytes. All the bytes are checked, and the code is copied.
#[unsafe(no_mangle)]
pub extern "C" fn sl_object_file_load(
    file: sl_bytes,
    object: Option<&mut *mut sl_object_file>,
) -> sl_status {
    // SAFETY: the header makes the caller vouch for the file.
    guard(|| hand_over(object, || Ok(sl_object_file(unsafe { Object::from_bytes(file.get()?) }?))))
}

/// Creates a handle for an object file that is linked into the program. `descriptor` is the address
/// of its exported symbol. If that is in a shared library, the library must stay loaded for as long
/// as anything uses the object file.
#[unsafe(no_mangle)]
pub extern "C" fn sl_object_file_link(
    descriptor: *const c_void,
    object: Option<&mut *mut sl_object_file>,
) -> sl_status {
    // SAFETY: the header makes the caller vouch for the address.
    let link = || unsafe { Object::linked(descriptor.cast()) };
    guard(|| hand_over(object, || Ok(sl_object_file(link()?))))
}

/// Frees an object file's handle. Null is ignored, as it is by every `_free` function.
#[unsafe(no_mangle)]
pub extern "C" fn sl_object_file_free(object: Option<Box<sl_object_file>>) {
    drop(object);
}

/// Sets `holds` to whether an object file was compiled from exactly the scripts of `module`, and
/// `is_profiled` to whether its code is for `SL_PROFILE`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_object_file_holds(
    object: Option<&sl_object_file>,
    module: Option<&sl_module>,
    holds: Option<&mut bool>,
    is_profiled: Option<&mut bool>,
) -> sl_status {
    guard(|| {
        let object = &non_null(object, "object file")?.0;
        put(
            holds,
            each_module!(non_null(module, "module")?, |module| object.holds(&**module.program())),
        )?;
        put(is_profiled, object.is_profiled())
    })
}

/// Gets the scripts that are embedded in an object file.
#[unsafe(no_mangle)]
pub extern "C" fn sl_object_file_scripts(
    object: Option<&sl_object_file>,
    scripts: Option<&mut sl_embedded_scripts>,
) -> sl_status {
    guard(|| {
        let all = non_null(object, "object file")?.0.scripts();
        give(scripts, |arena| {
            arena.each(all, |script, arena| sl_embedded {
                name: arena.text(&script.name),
                file: arena.text(&script.file),
            })
        })
    })
}

/// Creates a cache of 256 MiB in a folder, which is made when it is first written.
#[unsafe(no_mangle)]
pub extern "C" fn sl_cache_new(folder: sl_string, cache: Option<&mut *mut sl_cache>) -> sl_status {
    // SAFETY: the header makes the caller vouch for the folder.
    guard(|| hand_over(cache, || Ok(sl_cache(unsafe { Cache::new(folder.path()?) }))))
}

/// Creates a cache in a folder. The total size of its files is limited to `max_bytes`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_cache_new_with_max_bytes(
    folder: sl_string,
    max_bytes: u64,
    cache: Option<&mut *mut sl_cache>,
) -> sl_status {
    guard(|| {
        hand_over(cache, || {
            // SAFETY: the header makes the caller vouch for the folder.
            Ok(sl_cache(unsafe { Cache::with_max_bytes(folder.path()?, max_bytes) }))
        })
    })
}

/// Gets a message for each of a cache's files that has been rejected since the last call, with the
/// file's name and the reason. Such a file is compiled again, so this is only for a log.
#[unsafe(no_mangle)]
pub extern "C" fn sl_cache_take_refusals(
    cache: Option<&sl_cache>,
    messages: Option<&mut sl_texts>,
) -> sl_status {
    guard(|| {
        let refusals = non_null(cache, "cache")?.0.take_refusals();
        give(messages, |arena| arena.texts(&refusals))
    })
}

/// Waits until a cache has finished compiling, and returns the first error in writing its files.
#[unsafe(no_mangle)]
pub extern "C" fn sl_cache_wait(cache: Option<&sl_cache>) -> sl_status {
    guard(|| Ok(non_null(cache, "cache")?.0.wait()?))
}

/// Frees a cache's handle. Code that has not been compiled when the cache's last user is freed is
/// abandoned.
#[unsafe(no_mangle)]
pub extern "C" fn sl_cache_free(cache: Option<Box<sl_cache>>) {
    guard(|| Ok(drop(cache)));
}

/// Adds an object file to a configuration. A script whose code is in that file runs as native code
/// from the start.
#[unsafe(no_mangle)]
pub extern "C" fn sl_config_add_object_file(
    config: Option<&mut sl_config>,
    object: Option<&sl_object_file>,
) -> sl_status {
    sl_config::change(config, |config, _| {
        Ok(config.object(non_null(object, "object file")?.0.clone()))
    })
}

/// Sets a configuration's cache, which is used for the scripts whose code is in none of its object
/// files.
#[unsafe(no_mangle)]
pub extern "C" fn sl_config_set_cache(
    config: Option<&mut sl_config>,
    cache: Option<&sl_cache>,
) -> sl_status {
    sl_config::change(config, |config, _| Ok(config.cache(non_null(cache, "cache")?.0.clone())))
}
