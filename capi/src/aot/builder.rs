//! Compiles modules to an object file.

#![cfg_attr(not(feature = "compiler"), expect(unused_variables, dead_code))]

use std::ffi::c_void;

#[cfg(feature = "compiler")]
use scriptlift::aot::{BuildError, Builder, Cpu, Options};

#[cfg(feature = "compiler")]
use crate::borrowed::{give, hand_over};
use crate::borrowed::{sl_bytes, sl_string};
use crate::callback::sl_user;
use crate::module::sl_module;
use crate::report::sl_refusals;
use crate::status::{guard, sl_status};
#[cfg(feature = "compiler")]
use crate::{
    callback::Callback,
    module::each_module,
    report::sl_refusal,
    status::{Failure, SL_ERROR_ARGUMENT, given},
};

/// Compiles modules to an object file, on other threads.
pub struct sl_builder {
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
        Ok(sl_builder { builder: chosen.builder()?, header: chosen.header() })
    }))
}

/// Adds a module's scripts. `name` goes into their symbols, and `progress` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn sl_builder_add(
    builder: Option<&mut sl_builder>,
    name: sl_string,
    module: Option<&sl_module>,
    progress: sl_progress_fn,
    user: sl_user,
) -> sl_status {
    with_compiler!({
        let (builder, name, progress) = (
            &mut given(builder, "builder")?.builder,
            name.str()?,
            Callback::new(progress, user).ok(),
        );
        let tick =
            || progress.iter().for_each(|progress| progress.tell(|function, user| function(user)));
        each_module!(given(module, "module")?, |module| builder.add_with_progress(
            name,
            module.program().clone(),
            tick
        ));
        Ok(())
    })
}

/// Puts a script's file in, for `sl_object_file_scripts`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_builder_embed(
    builder: Option<&mut sl_builder>,
    name: sl_string,
    file: sl_bytes,
) -> sl_status {
    with_compiler!({
        given(builder, "builder")?.builder.embed(name.str()?, file.get()?);
        Ok(())
    })
}

/// Waits for the code, gives the file, and frees the builder.
#[unsafe(no_mangle)]
pub extern "C" fn sl_builder_finish(
    builder: Option<Box<sl_builder>>,
    pack: Option<&mut sl_pack>,
) -> sl_status {
    with_compiler!({
        let sl_builder { builder, header } = *given(builder, "builder")?;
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

/// Abandons one that has not been finished.
#[unsafe(no_mangle)]
pub extern "C" fn sl_builder_free(builder: Option<Box<sl_builder>>) {
    guard(|| Ok(drop(builder)));
}
