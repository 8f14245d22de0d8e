//! Links GSC modules into programs.

use std::ffi::c_void;
use std::ptr::NonNull;

use scriptlift::Text;
use scriptlift::gsc::{Folders, Linker};

use crate::borrowed::{
    Arena, give, hand_over, put, sl_bytes, sl_handles, sl_list, sl_string, sl_texts,
};
use crate::callback::{Callback, sl_user};
use crate::exclusive::Exclusive;
use crate::module::{program, sl_config, sl_module};
use crate::status::{Outcome, found, guard, non_null, sl_status};
use crate::value::sl_answer;

/// A linker, which links GSC modules into programs, and loads each module only once. Using it from
/// its own callback gives `SL_ERROR_BUSY`.
pub struct sl_gsc_linker(Exclusive<Linker>);

/// A list of names or paths.
pub type sl_strings = sl_list<sl_string>;

/// A description of a linked GSC program.
#[repr(C)]
pub struct sl_gsc_program {
    /// The paths of the program's modules.
    modules: sl_texts,
    /// The functions to start on `level` before any other, in order.
    autoexec: sl_handles,
    /// A message for each missing module and each unresolved import. Each is an error when a script
    /// reaches it.
    problems: sl_texts,
    instructions: usize,
}

/// A callback that supplies a module to a linker. It sets `answer` to the module's file as
/// `SL_TEXT`, or leaves it unset if there is no such module. `path` is in lower case, with forward
/// slashes and no extension. It may come from a script, so do not trust it.
pub type sl_gsc_supply_fn =
    Option<extern "C" fn(user: *mut c_void, path: sl_bytes, answer: &mut sl_answer) -> sl_status>;

/// Converts each string of a list, and stops at the first error.
fn all<T>(strings: sl_strings, convert: impl Fn(sl_string) -> Outcome<T>) -> Outcome<Vec<T>> {
    strings.get()?.iter().copied().map(convert).collect()
}

/// Creates a linker that calls `supply` for each module. It uses only the limits of `config`. The scripts' developer
/// blocks (`/# ... #/`) run only if `runs_developer_blocks` is true.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_linker_new(
    config: Option<&sl_config>,
    supply: sl_gsc_supply_fn,
    user: sl_user,
    runs_developer_blocks: bool,
    linker: Option<&mut *mut sl_gsc_linker>,
) -> sl_status {
    guard(|| {
        hand_over(linker, || {
            let callback = Callback::new(supply, user)?;
            let linker = Linker::new(move |path| {
                let file = callback.ask::<Option<Text>>(|function, user, answer| {
                    function(user, Arena::default().text(path), answer)
                });
                file.map(|file| file.map(|file| file.to_vec()))
                    .map_err(|error| std::io::Error::other(error.to_string()))
            });
            Ok(sl_gsc_linker(Exclusive::new(
                linker.limits(sl_config::limits(config)).developer(runs_developer_blocks),
            )))
        })
    })
}

/// Creates a linker that finds modules in the folders `roots`, of which later ones take precedence. It uses the first
/// of `extensions` for which a file exists. The scripts' developer blocks (`/# ... #/`) run only if
/// `runs_developer_blocks` is true.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_linker_open(
    config: Option<&sl_config>,
    roots: sl_strings,
    extensions: sl_strings,
    runs_developer_blocks: bool,
    linker: Option<&mut *mut sl_gsc_linker>,
) -> sl_status {
    guard(|| {
        hand_over(linker, || {
            let folders =
                Folders::new(all(roots, sl_string::path)?, &all(extensions, sl_string::bytes)?);
            Ok(sl_gsc_linker(Exclusive::new(
                folders.linker().limits(sl_config::limits(config)).developer(runs_developer_blocks),
            )))
        })
    })
}

/// Sets the builtins that take precedence over script functions of the same name, for the programs
/// that are linked from now on. A method's name starts with a dot. By default they are
/// `addspawnpoints`, `clearspawnpoints`, `.suicide` and `vectorcross`, as in the game.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_linker_set_builtins_first(
    linker: Option<&sl_gsc_linker>,
    names: sl_strings,
) -> sl_status {
    guard(|| {
        non_null(linker, "linker")?.0.borrow()?.set_builtins_first(all(names, sl_string::bytes)?);
        Ok(())
    })
}

/// Links the GSC modules at `paths`, and all that they include, into one program, and creates an
/// `sl_module` for it.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_link(
    linker: Option<&sl_gsc_linker>,
    config: Option<&sl_config>,
    paths: sl_strings,
    module: Option<&mut *mut sl_module>,
) -> sl_status {
    guard(|| {
        hand_over(module, || {
            // The linker's callback may change or free the host's paths and configuration, so they
            // are copied first.
            let paths = all(paths, |path| path.bytes().map(<[u8]>::to_vec))?;
            let config = sl_config::or_default(config);
            let program = non_null(linker, "linker")?.0.borrow()?.link(paths)?;
            Ok(sl_module::Gsc(config.module(program.into())))
        })
    })
}

/// Frees a linker. In the linker's own callback, this only sets `sl_last_error`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_linker_free(linker: Option<NonNull<sl_gsc_linker>>) {
    let Some(linker) = linker else { return };
    guard(|| {
        // SAFETY: the header asks for a live handle. Once its linker has been taken, nothing is using it.
        unsafe {
            drop(linker.as_ref().0.take()?);
            drop(Box::from_raw(linker.as_ptr()));
        }
        Ok(())
    });
}

/// Gets a description of a linked GSC program.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_describe(
    module: Option<&sl_module>,
    description: Option<&mut sl_gsc_program>,
) -> sl_status {
    guard(|| {
        let program = program!(module, Gsc);
        give(description, |arena| sl_gsc_program {
            modules: arena.texts(program.modules()),
            autoexec: arena
                .list(program.autoexec().iter().map(|function| function.to_bits().into())),
            problems: arena.texts(program.problems().iter().map(ToString::to_string)),
            instructions: program.instruction_count(),
        })
    })
}

/// Gets a message for each import that hides a builtin, or that a builtin hides.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_shadowings(
    module: Option<&sl_module>,
    shadowings: Option<&mut sl_texts>,
) -> sl_status {
    guard(|| {
        let found = program!(module, Gsc).shadowings();
        give(shadowings, |arena| arena.texts(found.iter().map(ToString::to_string)))
    })
}

/// Finds a function by name. A plain `name` is looked up in the first module, and `path::name` in
/// the module at that path.
#[unsafe(no_mangle)]
pub extern "C" fn sl_gsc_function(
    module: Option<&sl_module>,
    name: sl_string,
    function: Option<&mut u64>,
) -> sl_status {
    guard(|| {
        put(
            function,
            found(program!(module, Gsc).function(name.bytes()?), "such function")?.to_bits().into(),
        )
    })
}
