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
    status::{Failure, SL_ERROR_ARGUMENT, given},
};

/// Compiles modules to an object file, on other threads. In its own callback it gives `SL_ERROR_BUSY`.
pub struct sl_builder(Exclusive<Unfinished>);

/// An object file that is being made, and its C header.
struct Unfinished {
    #[cfg(feature = "compiler")]
    builder: Builder,
    header: String,
}

/// What an object file is for. All zeros gives the defaults.
#[repr(C)]
pub struct sl_build_options {
    /// A target triple, if not this program's.
    target: sl_string,
    /// The exported symbol, if not `scriptlift_pack`.
    name: sl_string,
    /// The threads that compile, if not one for each processor.
    jobs: usize,
    /// The instructions in the largest function that is compiled, if not 32,768.
    largest_function: u32,
    /// Whether the code may use all the features of this processor.
    is_native: bool,
    /// Whether it is for `SL_PROFILE`.
    is_profiled: bool,
}

/// An object file, and what went into it.
#[repr(C)]
pub struct sl_pack {
    file: sl_bytes,
    /// A C header that declares its symbol.
    header: sl_bytes,
    /// The functions that have native code, and the distinct bodies of that.
    compiled: u32,
    bodies: u32,
    refused: sl_refusals,
}

/// Is called about as fast as functions are compiled.
pub type sl_progress_fn = Option<extern "C" fn(user: *mut c_void) -> sl_status>;

#[cfg(feature = "compiler")]
impl From<BuildError> for Failure {
    fn from(error: BuildError) -> Self {
        Self::new(SL_ERROR_ARGUMENT, error)
    }
}

macro_rules! with_compiler {
    ($body:expr) => {{
        #[cfg(feature = "compiler")]
        return guard(|| $body);
        #[cfg(not(feature = "compiler"))]
        return guard(|| crate::status::unsupported("compiler"));
    }};
}

/// Starts on an object file. The options may be null.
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
            chosen = jobs.try_into().into_iter().fold(chosen, Options::jobs);
            if largest_function > 0 {
                chosen = chosen.largest_function(largest_function);
            }
            chosen = target
                .optional()
                .map(String::from_utf8_lossy)
                .into_iter()
                .fold(chosen, Options::target);
            chosen = name
                .optional()
                .map(String::from_utf8_lossy)
                .into_iter()
                .fold(chosen, Options::name);
        }
        let unfinished = Unfinished { builder: chosen.builder()?, header: chosen.header() };
        Ok(sl_builder(Exclusive::new(unfinished)))
    }))
}

/// Adds a module's scripts. `name` goes into their symbols, and `progress` may be null.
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
        let builder = &mut given(builder, "builder")?.0.borrow()?.builder;
        let tick =
            || progress.iter().for_each(|progress| progress.tell(|function, user| function(user)));
        each_module!(given(module, "module")?, |module| builder.add_with_progress(
            &name,
            module.program().clone(),
            tick
        ));
        Ok(())
    })
}

/// Puts a script's file in, for `sl_object_file_scripts`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_builder_embed(
    builder: Option<&sl_builder>,
    name: sl_string,
    file: sl_bytes,
) -> sl_status {
    with_compiler!({
        given(builder, "builder")?.0.borrow()?.builder.embed(name.str()?, file.get()?);
        Ok(())
    })
}

/// Waits for the code, gives the file, and frees the builder.
#[unsafe(no_mangle)]
pub extern "C" fn sl_builder_finish(
    builder: Option<NonNull<sl_builder>>,
    pack: Option<&mut sl_pack>,
) -> sl_status {
    with_compiler!({
        // SAFETY: the header asks for a live handle, and says that this frees it.
        let Unfinished { builder, header } = unsafe { free(given(builder, "builder")?) }?;
        let made = builder.finish()?;
        give(pack, |keep| sl_pack {
            file: keep.text(&made.file),
            header: keep.text(header),
            compiled: made.compiled,
            bodies: made.bodies,
            refused: keep.each(&made.refused, |(script, refusal), keep| {
                sl_refusal::of(script, refusal, keep)
            }),
        })
    })
}

/// Abandons a builder that has not been finished. In its own callback it does nothing but set `sl_last_error`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_builder_free(builder: Option<NonNull<sl_builder>>) {
    let Some(builder) = builder else { return };
    // SAFETY: the header asks for a live handle, and says that this frees it.
    guard(|| unsafe { free(builder) }.map(drop));
}

/// Frees a builder's handle and gives its contents, unless it is in use.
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
