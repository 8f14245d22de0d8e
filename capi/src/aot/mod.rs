//! Object files: using them, caching them and making them.

use std::ffi::c_void;

use scriptlift::aot::{Cache, Object};

use crate::borrowed::{give, hand_over, put, sl_bytes, sl_list, sl_string, sl_texts};
use crate::module::{each_module, sl_module};
use crate::status::{given, guard, sl_status};

mod builder;

/// The native code of some scripts, from `aot-compile` or from an `sl_builder`.
///
/// Its code runs with all the rights of the process, and its checksum finds only damage. So use no file
/// that a stranger could have written.
pub struct sl_object_file(pub(crate) Object);

/// A folder of object files that fills by itself, and deletes those used longest ago to keep its size.
///
/// Its files are run as native code. On Unix the folder is made private, and no file is run that another
/// user could have written. On Windows, whoever can write there must be trusted.
pub struct sl_cache(pub(crate) Cache);

/// A script inside an object file.
#[repr(C)]
pub struct sl_embedded {
    name: sl_bytes,
    file: sl_bytes,
}

/// Some of those.
pub type sl_embedded_scripts = sl_list<sl_embedded>;

/// Loads an object file, with no linker. A large one is mapped, so it must not be written in place while it is in use.
/// Replace it by renaming another.
#[unsafe(no_mangle)]
pub extern "C" fn sl_object_file_open(
    path: sl_string,
    object: Option<&mut *mut sl_object_file>,
) -> sl_status {
    // SAFETY: the header makes the caller vouch for the file.
    guard(|| hand_over(object, || Ok(sl_object_file(unsafe { Object::open(path.path()?) }?))))
}

/// Checks all the bytes of an object file, and copies its code.
#[unsafe(no_mangle)]
pub extern "C" fn sl_object_file_load(
    file: sl_bytes,
    object: Option<&mut *mut sl_object_file>,
) -> sl_status {
    // SAFETY: the header makes the caller vouch for the file.
    guard(|| hand_over(object, || Ok(sl_object_file(unsafe { Object::from_bytes(file.get()?) }?))))
}

/// Takes one that is linked into the program, by the address of its symbol. A library that has it must
/// stay loaded for as long as anything uses it.
#[unsafe(no_mangle)]
pub extern "C" fn sl_object_file_link(
    descriptor: *const c_void,
    object: Option<&mut *mut sl_object_file>,
) -> sl_status {
    // SAFETY: the header makes the caller vouch for the address.
    let link = || unsafe { Object::linked(descriptor.cast()) };
    guard(|| hand_over(object, || Ok(sl_object_file(link()?))))
}

/// Lets go of one. Null is ignored, here as by every `_free`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_object_file_free(object: Option<Box<sl_object_file>>) {
    drop(object);
}

/// Whether it was compiled from a module's very scripts, and whether its code is for a profile.
#[unsafe(no_mangle)]
pub extern "C" fn sl_object_file_holds(
    object: Option<&sl_object_file>,
    module: Option<&sl_module>,
    holds: Option<&mut bool>,
    is_profiled: Option<&mut bool>,
) -> sl_status {
    guard(|| {
        let object = &given(object, "object file")?.0;
        put(
            holds,
            each_module!(given(module, "module")?, |module| object.holds(&**module.program())),
        )?;
        put(is_profiled, object.is_profiled())
    })
}

/// The scripts that have been put in it.
#[unsafe(no_mangle)]
pub extern "C" fn sl_object_file_scripts(
    object: Option<&sl_object_file>,
    scripts: Option<&mut sl_embedded_scripts>,
) -> sl_status {
    guard(|| {
        let all = given(object, "object file")?.0.scripts();
        give(scripts, |keep| {
            keep.each(all, |script, keep| sl_embedded {
                name: keep.text(&script.name),
                file: keep.text(&script.file),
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

/// Creates a cache in a folder, whose files may have `max_bytes` together.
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

/// Gives a message for each of a cache's files that has been refused since the last call, with its name and
/// the reason. Such a file is compiled again, so this is only for a log.
#[unsafe(no_mangle)]
pub extern "C" fn sl_cache_take_refusals(
    cache: Option<&sl_cache>,
    messages: Option<&mut sl_texts>,
) -> sl_status {
    guard(|| {
        let refusals = given(cache, "cache")?.0.take_refusals();
        give(messages, |keep| keep.texts(&refusals))
    })
}

/// Waits for all that is being compiled, and gives the first error in writing it.
#[unsafe(no_mangle)]
pub extern "C" fn sl_cache_wait(cache: Option<&sl_cache>) -> sl_status {
    guard(|| Ok(given(cache, "cache")?.0.wait()?))
}

/// Lets go of one. What has not been compiled when its last user goes is abandoned.
#[unsafe(no_mangle)]
pub extern "C" fn sl_cache_free(cache: Option<Box<sl_cache>>) {
    guard(|| Ok(drop(cache)));
}
