//! Configurations, which choose an engine, and the loading of scripts into modules.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use scriptlift::{Config, Engine, LoadLimits, Module, daedalus, gsc, i76, pathologic, pxd};

use crate::borrowed::{give, hand_over, put, sl_bytes, sl_texts};
use crate::callback::{Callback, sl_user};
use crate::report::sl_compile_report;
use crate::status::{Failure, Outcome, SL_ERROR_WRONG_VM, guard, non_null, sl_status, unknown};

/// Identifies one of the script VMs.
pub type sl_vm = u32;
/// Daedalus, the VM of Gothic 1 and 2.
pub const SL_DAEDALUS: sl_vm = 1;
/// GSC, the VM of Black Ops 2.
pub const SL_GSC: sl_vm = 2;
/// The mission VM of Interstate '76.
pub const SL_I76: sl_vm = 3;
/// The VM of Pathologic.
pub const SL_PATHOLOGIC: sl_vm = 4;
/// The VM of PxdScript.
pub const SL_PXD: sl_vm = 5;

/// A setting of a configuration, for `sl_config_set`.
pub type sl_setting = u32;
/// The engine, which decides when scripts are compiled. The value is an `SL_ENGINE_` constant.
pub const SL_ENGINE: sl_setting = 1;
/// The number of calls, returns and loop iterations that makes a function hot. If this is set,
/// every hot function is compiled at once. By default the compiler weighs the cost of compiling
/// each function against its use.
pub const SL_HOT_THRESHOLD: sl_setting = 2;
/// Whether hot functions are compiled on another thread. By default they are.
pub const SL_BACKGROUND: sl_setting = 3;
/// Whether machines count each function's instructions.
pub const SL_PROFILE: sl_setting = 4;
/// Whether the names of compiled functions are written to a map for Linux's perf.
pub const SL_PERF_MAP: sl_setting = 5;
/// The most instructions in a function that the JIT and the cache compile, up to 524,288.
pub const SL_LARGEST_FUNCTION: sl_setting = 6;
/// The limit on the size of a script file in bytes, up to 256 MiB.
pub const SL_FILE_BYTES: sl_setting = 7;
/// The limit on the functions in one file.
pub const SL_FUNCTIONS: sl_setting = 8;
/// The limit on how deep an archive's folders nest.
pub const SL_ARCHIVE_DEPTH: sl_setting = 9;
/// The limit on the files and folders in an archive.
pub const SL_ARCHIVE_ENTRIES: sl_setting = 10;
/// The limit on the instructions in a GSC or Pathologic file, and the constants in a PxdScript file.
pub const SL_ITEMS: sl_setting = 11;

/// Compiles functions when they become hot. This is the default engine. In a library without the
/// compiler, it interprets every function.
pub const SL_ENGINE_AUTO: u32 = 0;
/// Interprets every function, and generates no code.
pub const SL_ENGINE_INTERPRETER: u32 = 1;
/// Compiles each function before it first runs.
pub const SL_ENGINE_JIT: u32 = 2;

/// A configuration, which says how scripts are loaded and compiled. A function that takes one also
/// accepts null, which stands for the defaults, unless it changes the configuration.
#[derive(Default)]
pub struct sl_config(Config, LoadLimits);

/// A loaded program and its native code. A module never changes, and many machines can share it.
pub enum sl_module {
    Daedalus(Module<daedalus::Program>),
    Gsc(Module<gsc::Program>),
    I76(Module<i76::Program>),
    Pathologic(Module<pathologic::Program>),
    Pxd(Module<pxd::Program>),
}

/// Evaluates an expression for a module of any VM. `each_module!(handle, |module| body)` matches on the `sl_module`
/// `handle`, and evaluates `body` with `module` bound to the VM's own `Module`. With `|module, wrap|`, `wrap` is bound
/// to the constructor of that VM's variant of `sl_module`.
macro_rules! each_module {
    ($handle:expr, |$module:ident $(, $wrap:ident)?| $body:expr) => {{
        use $crate::module::sl_module::{Daedalus, Gsc, I76, Pathologic, Pxd};
        match $handle {
            Daedalus($module) => { $(let $wrap = Daedalus;)? $body }
            Gsc($module) => { $(let $wrap = Gsc;)? $body }
            I76($module) => { $(let $wrap = I76;)? $body }
            Pathologic($module) => { $(let $wrap = Pathologic;)? $body }
            Pxd($module) => { $(let $wrap = Pxd;)? $body }
        }
    }};
}
pub(crate) use each_module;

/// Evaluates to the program of the module `$handle`, an `Option<&sl_module>`. Returns an error from the enclosing
/// function if the module is null, or is not of the variant `$Vm`, such as `Daedalus`.
macro_rules! program {
    ($handle:expr, $Vm:ident) => {
        match $crate::status::non_null($handle, "module")? {
            $crate::module::sl_module::$Vm(module) => &**module.program(),
            _ => return $crate::module::wrong_vm(),
        }
    };
}
pub(crate) use program;

/// Fails with `SL_ERROR_WRONG_VM`, because the module's or the machine's VM does not support the operation.
pub(crate) fn wrong_vm<T>() -> Outcome<T> {
    Err(Failure::new(SL_ERROR_WRONG_VM, "this VM has no such thing"))
}

impl sl_config {
    /// Returns a copy of a C configuration, with its limits on loading applied, or the default configuration for null.
    pub(crate) fn or_default(config: Option<&Self>) -> Config {
        config.map_or_else(Config::new, |config| config.0.clone().limits(config.1))
    }

    /// Returns a C configuration's limits on loading, or the default limits for null.
    pub(crate) fn limits(config: Option<&Self>) -> LoadLimits {
        config.map(|config| config.1).unwrap_or_default()
    }

    /// Runs the body of a C function that changes a configuration. `change` returns the new
    /// `Config`, and may edit the limits in place.
    pub(crate) fn change(
        config: Option<&mut Self>,
        change: impl FnOnce(Config, &mut LoadLimits) -> Outcome<Config>,
    ) -> sl_status {
        guard(|| {
            let config = non_null(config, "config")?;
            config.0 = change(config.0.clone(), &mut config.1)?;
            Ok(())
        })
    }
}

impl sl_module {
    /// Returns the constant that identifies the module's VM.
    pub(crate) fn vm(&self) -> sl_vm {
        match self {
            Self::Daedalus(_) => SL_DAEDALUS,
            Self::Gsc(_) => SL_GSC,
            Self::I76(_) => SL_I76,
            Self::Pathologic(_) => SL_PATHOLOGIC,
            Self::Pxd(_) => SL_PXD,
        }
    }
}

/// Creates a configuration with the default settings.
#[unsafe(no_mangle)]
pub extern "C" fn sl_config_new(config: Option<&mut *mut sl_config>) -> sl_status {
    guard(|| hand_over(config, || Ok(sl_config::default())))
}

/// Changes one setting of a configuration. A boolean setting is 0 or 1.
#[unsafe(no_mangle)]
pub extern "C" fn sl_config_set(
    config: Option<&mut sl_config>,
    setting: sl_setting,
    value: u32,
) -> sl_status {
    sl_config::change(config, |config, limits| {
        Ok(match (setting, value) {
            (SL_ENGINE, SL_ENGINE_AUTO) => config.engine(Engine::Auto),
            (SL_ENGINE, SL_ENGINE_INTERPRETER) => config.engine(Engine::Interpreter),
            #[cfg(feature = "compiler")]
            (SL_ENGINE, SL_ENGINE_JIT) => config.engine(Engine::Jit),
            #[cfg(not(feature = "compiler"))]
            (SL_ENGINE, SL_ENGINE_JIT) => return crate::status::unsupported("compiler"),
            (SL_ENGINE, _) => return unknown("engine", value),
            (SL_HOT_THRESHOLD, _) => config.hot_threshold(value),
            (SL_BACKGROUND, _) => config.background(value != 0),
            (SL_PROFILE, _) => config.profile(value != 0),
            (SL_PERF_MAP, _) => config.perf_map(value != 0),
            (SL_LARGEST_FUNCTION, _) => config.largest_function(value),
            _ => {
                match setting {
                    SL_FILE_BYTES => limits.file_bytes = value as usize,
                    SL_FUNCTIONS => limits.functions = value,
                    SL_ITEMS => limits.items = value,
                    SL_ARCHIVE_DEPTH => limits.archive_depth = value,
                    SL_ARCHIVE_ENTRIES => limits.archive_entries = value,
                    _ => return unknown("setting", setting),
                }
                config
            }
        })
    })
}

/// Frees a configuration.
#[unsafe(no_mangle)]
pub extern "C" fn sl_config_free(config: Option<Box<sl_config>>) {
    guard(|| Ok(drop(config)));
}

/// Assembles a listing, which is the text form of a script, and gets the bytes of the script's
/// file.
#[unsafe(no_mangle)]
pub extern "C" fn sl_assemble(listing: sl_bytes, file: Option<&mut sl_bytes>) -> sl_status {
    guard(|| {
        let assembled = scriptlift::assemble(listing.get()?)?;
        give(file, |arena| arena.text(assembled))
    })
}

/// Loads a script's file from its bytes, and creates a module. Invalid bytecode is not an error
/// here: it faults when it is reached.
#[unsafe(no_mangle)]
pub extern "C" fn sl_module_load(
    config: Option<&sl_config>,
    vm: sl_vm,
    file: sl_bytes,
    module: Option<&mut *mut sl_module>,
) -> sl_status {
    guard(|| {
        hand_over(module, || {
            let config = sl_config::or_default(config);
            let file = file.get()?;
            Ok(match vm {
                SL_DAEDALUS => sl_module::Daedalus(config.load(file)?),
                SL_GSC => sl_module::Gsc(config.load(file)?),
                SL_I76 => sl_module::I76(config.load(file)?),
                SL_PATHOLOGIC => sl_module::Pathologic(config.load(file)?),
                SL_PXD => sl_module::Pxd(config.load(file)?),
                _ => return unknown("VM", vm),
            })
        })
    })
}

/// A callback that fills `buffer` with the `size` bytes of a file.
pub type sl_read_fn =
    Option<extern "C" fn(user: *mut c_void, buffer: *mut c_char, size: usize) -> sl_status>;

/// Loads a Daedalus file of `size` bytes as `sl_module_load` does, but calls `read` to read it,
/// which avoids a copy.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_read(
    config: Option<&sl_config>,
    size: usize,
    read: sl_read_fn,
    user: sl_user,
    module: Option<&mut *mut sl_module>,
) -> sl_status {
    guard(|| {
        hand_over(module, || {
            let read = Callback::new(read, user)?;
            let limits = sl_config::limits(config);
            limits.check_size(size as u64)?;
            let mut file = vec![0; size];
            read.require(|function, user| function(user, file.as_mut_ptr().cast(), size));
            let program = Arc::new(daedalus::Program::load_owned(file, limits)?);
            Ok(sl_module::Daedalus(sl_config::or_default(config).module(program)))
        })
    })
}

/// Creates a module with the given configuration and the same program as `loaded`, without loading
/// the program again.
#[unsafe(no_mangle)]
pub extern "C" fn sl_module_new(
    config: Option<&sl_config>,
    loaded: Option<&sl_module>,
    module: Option<&mut *mut sl_module>,
) -> sl_status {
    let config = sl_config::or_default(config);
    guard(|| {
        hand_over(module, || {
            Ok(each_module!(non_null(loaded, "module")?, |loaded, wrap| wrap(
                config.module(loaded.program().clone())
            )))
        })
    })
}

/// Frees a module's handle. A machine that uses the module keeps it alive.
#[unsafe(no_mangle)]
pub extern "C" fn sl_module_free(module: Option<Box<sl_module>>) {
    guard(|| Ok(drop(module)));
}

/// Gets the VM that a module is for.
#[unsafe(no_mangle)]
pub extern "C" fn sl_module_vm(module: Option<&sl_module>, vm: Option<&mut sl_vm>) -> sl_status {
    guard(|| put(vm, non_null(module, "module")?.vm()))
}

/// Gets the names of the functions of a PxdScript or Pathologic module, or of the routines of an
/// Interstate '76 mission.
#[unsafe(no_mangle)]
pub extern "C" fn sl_module_functions(
    module: Option<&sl_module>,
    names: Option<&mut sl_texts>,
) -> sl_status {
    guard(|| match non_null(module, "module")? {
        sl_module::I76(module) => give(names, |arena| arena.texts(module.program().routines())),
        sl_module::Pathologic(module) => {
            give(names, |arena| arena.texts(module.program().functions()))
        }
        sl_module::Pxd(module) => give(names, |arena| arena.texts(module.program().functions())),
        _ => wrong_vm(),
    })
}

/// Compiles every function now, unless the engine is the interpreter.
#[unsafe(no_mangle)]
pub extern "C" fn sl_module_compile_all(module: Option<&sl_module>) -> sl_status {
    guard(|| Ok(drop(each_module!(non_null(module, "module")?, |module| module.compile_all()))))
}

/// Gets a report of which of a module's functions have been compiled so far, and which are left to
/// the interpreter and why.
#[unsafe(no_mangle)]
pub extern "C" fn sl_module_compile_report(
    module: Option<&sl_module>,
    report: Option<&mut sl_compile_report>,
) -> sl_status {
    guard(|| {
        let compiled = each_module!(non_null(module, "module")?, |module| module.compile_report());
        give(report, |arena| sl_compile_report::of(&compiled, arena))
    })
}
