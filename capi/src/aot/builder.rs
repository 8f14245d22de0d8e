//! Compiles modules to an object file.

#![cfg_attr(not(feature = "compiler"), expect(unused_variables, dead_code))]

use std::ffi::c_void;
use std::ptr::NonNull;

#[cfg(feature = "compiler")]
use scriptlift::aot::{BuildError, Builder, Cpu, Options};

#[cfg(feature = "compiler")]
use crate::borrowed::{give, hand_over};
use crate::borrowed::{sl_bytes, sl_string};
use crate::callback::sl_user;
use crate::exclusive::Exclusive;
use crate::module::sl_module;
use crate::report::sl_refusals;
use crate::status::{Outcome, guard, sl_status};
#[cfg(feature = "compiler")]
use crate::{
    callback::Callback,
    module::each_module,
    report::sl_refusal,
    status::{Failure, SL_ERROR_ARGUMENT, non_null},
};

/// A builder, which compiles modules to an object file on other threads. Using it from its own
/// callback gives `SL_ERROR_BUSY`.
pub struct sl_builder(Exclusive<Unfinished>);

/// An object file that is being made, and its C header.
struct Unfinished {
    #[cfg(feature = "compiler")]
    builder: Builder,
    header: String,
}

/// The options for building an object file. All zeros gives the defaults.
#[repr(C)]
pub struct sl_build_options {
    /// The target triple, or null for this program's target.
    target: sl_string,
    /// The name of the exported symbol, or null for `scriptlift_pack`.
    name: sl_string,
    /// The number of threads that compile, or 0 for one for each processor.
    jobs: usize,
    /// The most instructions in a function that is compiled, or 0 for 32,768.
    largest_function: u32,
    /// Whether the code may use all the features of this processor.
    is_native: bool,
    /// Whether the code counts each function's instructions, for use with `SL_PROFILE`.
    is_profiled: bool,
}

/// A finished object file, and a report of what went into it.
#[repr(C)]
pub struct sl_pack {
    file: sl_bytes,
    /// A C header that declares the object file's symbol.
    header: sl_bytes,
    /// The number of functions that have native code.
    compiled: u32,
    /// The number of distinct bodies of native code. Functions can share one body, or have two.
    bodies: u32,
    refused: sl_refusals,
}

/// A progress callback, which is called about once for each function that is compiled.
pub type sl_progress_fn = Option<extern "C" fn(user: *mut c_void) -> sl_status>;

#[cfg(feature = "compiler")]
impl From<BuildError> for Failure {
    fn from(error: BuildError) -> Self {
        Self::new(SL_ERROR_ARGUMENT, error)
    }
}

/// Runs the body of a C function, or returns `SL_ERROR_UNSUPPORTED` in a library without the
/// compiler.
macro_rules! with_compiler {
    ($body:expr) => {{
        #[cfg(feature = "compiler")]
        return guard(|| $body);
        #[cfg(not(feature = "compiler"))]
        return guard(|| crate::status::unsupported("compiler"));
    }};
}

/// Creates a builder for an object file. `options` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn sl_builder_new(
    options: Option<&sl_build_options>,
    builder: Option<&mut *mut sl_builder>,
) -> sl_status {
    with_compiler!(hand_over(builder, || {
        let mut chosen = Options::new();
        if let Some(&sl_build_options {
            target,
            name,
            jobs,
            largest_function,
            is_native,
            is_profiled,
        }) = options
        {
            chosen = chosen.profile(is_profiled).cpu(if is_native {
                Cpu::Native
            } else {
                Cpu::Baseline
            });
            if let Ok(jobs) = jobs.try_into() {
                chosen = chosen.jobs(jobs);
            }
            if largest_function > 0 {
                chosen = chosen.largest_function(largest_function);
            }
            if let Some(target) = target.optional() {
                chosen = chosen.target(String::from_utf8_lossy(target));
            }
            if let Some(name) = name.optional() {
                chosen = chosen.name(String::from_utf8_lossy(name));
            }
        }
        let unfinished = Unfinished { builder: chosen.builder()?, header: chosen.header() };
        Ok(sl_builder(Exclusive::new(unfinished)))
    }))
}

/// Adds a module's scripts to a builder. `name` becomes part of their symbols' names. `progress`
/// may be null.
#[unsafe(no_mangle)]
pub extern "C" fn sl_builder_add(
    builder: Option<&sl_builder>,
    name: sl_string,
    module: Option<&sl_module>,
    progress: sl_progress_fn,
    user: sl_user,
) -> sl_status {
    with_compiler!({
        // The callback may change or free the host's own name.
        let name = name.str()?.to_owned();
        let progress = Callback::new(progress, user).ok();
        let builder = &mut non_null(builder, "builder")?.0.borrow()?.builder;
        let tick = || {
            if let Some(progress) = &progress {
                progress.call_ignoring_errors(|function, user| function(user));
            }
        };
        each_module!(non_null(module, "module")?, |module| builder.add_with_progress(
            &name,
            module.program().clone(),
            tick
        ));
        Ok(())
    })
}

/// Embeds a script's file in the object file, from which `sl_object_file_scripts` can get it.
#[unsafe(no_mangle)]
pub extern "C" fn sl_builder_embed(
    builder: Option<&sl_builder>,
    name: sl_string,
    file: sl_bytes,
) -> sl_status {
    with_compiler!({
        non_null(builder, "builder")?.0.borrow()?.builder.embed(name.str()?, file.get()?);
        Ok(())
    })
}

/// Waits until all the code is compiled, gets the object file, and frees the builder.
#[unsafe(no_mangle)]
pub extern "C" fn sl_builder_finish(
    builder: Option<NonNull<sl_builder>>,
    pack: Option<&mut sl_pack>,
) -> sl_status {
    with_compiler!({
        // SAFETY: the header asks for a live handle, and says that this frees it.
        let Unfinished { builder, header } = unsafe { free(non_null(builder, "builder")?) }?;
        let made = builder.finish()?;
        give(pack, |arena| sl_pack {
            file: arena.text(&made.file),
            header: arena.text(header),
            compiled: made.compiled,
            bodies: made.bodies,
            refused: arena.each(&made.refused, |(script, refusal), arena| {
                sl_refusal::of(script, refusal, arena)
            }),
        })
    })
}

/// Frees a builder that has not been finished, and abandons its work. In the builder's own
/// callback, this only sets `sl_last_error`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_builder_free(builder: Option<NonNull<sl_builder>>) {
    let Some(builder) = builder else { return };
    // SAFETY: the header asks for a live handle, and says that this frees it.
    guard(|| unsafe { free(builder) }.map(drop));
}

/// Frees a builder's handle and returns its contents. Fails if the builder is in use.
///
/// # Safety
/// The handle must be from [`sl_builder_new`], and must not be used again if this succeeds.
unsafe fn free(builder: NonNull<sl_builder>) -> Outcome<Unfinished> {
    // SAFETY: the caller vouches for the handle. Once its contents have been taken, nothing is using it.
    unsafe {
        let unfinished = builder.as_ref().0.take()?;
        drop(Box::from_raw(builder.as_ptr()));
        Ok(unfinished)
    }
}
