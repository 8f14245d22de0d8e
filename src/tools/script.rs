//! A loaded program of any VM, as a trait object.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use scriptlift_common::check::{Bindings, Examination, Rules};
#[cfg(feature = "compiler")]
use scriptlift_common::recording::Ending;
use scriptlift_common::recording::{Log, ReplayOptions, ReplayReport};
use scriptlift_common::{Frontend, LinkState, MappedInstruction, Origin};
use scriptlift_runtime::{Bytecode, CodeSource};

use super::{RunError, RunOptions, RunReport, Sink};
use crate::aot::Object;
use crate::config::CodeCache;
use crate::{CompileReport, Config, Loadable, Module, Refusal, Text};

/// A loaded program of any VM.
pub trait Script: Send + Sync {
    /// Returns the program as the runtime sees it.
    fn bytecode(&self) -> &dyn Bytecode;

    /// Returns the program as the compiler sees it.
    #[cfg(feature = "compiler")]
    fn liftable(&self) -> &dyn scriptlift_ssa::Lift;

    /// Returns the program linked with the files that it includes, or `None` in a VM that has no includes.
    fn link(
        &self,
        origin: Origin<'_>,
        library: &mut Library,
    ) -> Option<Result<Box<dyn Script>, String>>;

    /// Returns the program prepared for its *stand-in host*, the made-up game against which the tools run scripts. The
    /// promises that this host makes about its functions are declared. A program that is shared stays unchanged.
    fn for_standin(self: Box<Self>) -> Box<dyn Script>;

    /// Returns whether `object` was compiled from this program.
    fn is_in(&self, object: &Object) -> bool;

    /// Adds the program to the object file that `builder` is making. `on_function` reports progress.
    #[cfg(feature = "compiler")]
    fn add_to(&self, builder: &mut crate::aot::Builder, name: &str, on_function: &mut dyn FnMut());

    /// Returns the number of functions that the file itself defines. They are numbered before those of its includes.
    fn own_functions(&self) -> u32;

    /// Returns a function's name as its own file has it, without any prefix that linking has added.
    fn name_in_file(&self, function: u32) -> Text;

    /// Returns every instruction of the program, with the function that it belongs to.
    fn code_map(&self) -> Vec<MappedInstruction>;

    /// Returns a message for each thing that the script needs from other files and that was not found.
    fn unresolved(&self) -> Vec<String>;

    /// Returns a message for each import whose name means both a builtin and a script function.
    fn shadowed(&self) -> Vec<String>;

    /// Returns the names of the host functions that the program calls.
    fn host_calls(&self) -> Vec<Text>;

    /// Examines the file's own code without running it. `bindings` says what the host supplies, if that is known.
    fn examine(&self, bindings: Option<&Bindings>) -> Examination;

    /// Returns the rules by which the program's VM matches host functions with calls.
    fn check_rules(&self) -> Rules;

    /// Runs the program against its VM's stand-in host, which prints to `sink`.
    fn run(&self, config: &Config, options: &RunOptions, sink: Sink) -> Result<Outcome, RunError>;

    /// Replays a recording of the program, in the engine that `config` chooses.
    fn replay(
        &self,
        config: &Config,
        log: Log,
        options: ReplayOptions,
    ) -> Result<Outcome<ReplayReport>, String>;

    /// Replays a recording of the program, and adds what runs to `guide`. Returns how the replay ended.
    #[cfg(feature = "compiler")]
    fn add_to_guide(&self, guide: &mut super::Guide, log: Log) -> Result<Ending, String>;

    /// Returns the reason why every engine leaves a function to the interpreter, or `None` if it can be compiled.
    #[cfg_attr(not(feature = "compiler"), expect(unused_variables))]
    fn refusal(&self, function: u32, largest_function: Option<u32>) -> Option<Refusal> {
        #[cfg(feature = "compiler")]
        let reason = {
            let options = scriptlift_ssa::LiftOptions { largest_function, ..Default::default() };
            self.liftable().lift(function, options).err()?
        };
        #[cfg(not(feature = "compiler"))]
        let reason = "is not compiled by this build";
        Some(Refusal::new(self.bytecode().function_name(function), reason))
    }
}

/// The result of a run or a replay, with its times.
#[derive(Clone)]
pub struct Outcome<R = RunReport> {
    /// The report of the stand-in host or of the replay.
    pub report: R,
    /// The report of what was compiled.
    pub compiled: CompileReport,
    /// The time that the run took, not counting any waiting for the compiler.
    pub time: Duration,
    /// The time that it took to make the module before the run, which includes finding its precompiled code.
    pub load_time: Duration,
    /// The module's source of native code. Dropping it waits for any compilation in progress.
    pub code: Option<Arc<dyn CodeSource>>,
}

/// The files that scripts include, each loaded and compiled once.
#[derive(Default)]
pub struct Library {
    memo: LinkState,
    code_cache: Arc<CodeCache>,
}

impl Library {
    /// Returns the root and the path of each include that has been opened since the last call.
    pub fn opened(&self) -> impl Iterator<Item = (PathBuf, PathBuf)> {
        self.memo.opened.1.try_iter()
    }
}

/// The [`Script`] for a program of type `P`. The second field is the [`Library`]'s code cache, if the program was
/// linked.
pub(super) struct Loaded<P>(Arc<P>, Option<Arc<CodeCache>>);

impl<P: Loadable> Loaded<P> {
    /// Wraps a program that has not been linked as a [`Script`].
    pub(super) fn boxed(program: P) -> Box<dyn Script> {
        Box::new(Self(Arc::new(program), None))
    }

    /// Makes a module, and times what `run` does with it.
    fn timed<R, E>(
        &self,
        config: &Config,
        run: impl FnOnce(&Module<P>) -> Result<R, E>,
    ) -> Result<Outcome<R>, E> {
        let loading = Instant::now();
        let module =
            config.module_with_code_cache(self.0.clone(), self.1.clone().unwrap_or_default());
        let started = Instant::now();
        let report = run(&module)?;
        let elapsed = started.elapsed();
        let compiled = module.compile_report();
        Ok(Outcome {
            report,
            time: elapsed.saturating_sub(compiled.waited),
            compiled,
            load_time: started - loading,
            code: module.source(),
        })
    }
}

impl<P: Loadable> Script for Loaded<P> {
    fn bytecode(&self) -> &dyn Bytecode {
        &*self.0
    }

    #[cfg(feature = "compiler")]
    fn liftable(&self) -> &dyn scriptlift_ssa::Lift {
        &*self.0
    }

    fn link(
        &self,
        origin: Origin<'_>,
        library: &mut Library,
    ) -> Option<Result<Box<dyn Script>, String>> {
        let linked = self.0.link(origin, &mut library.memo)?;
        Some(linked.map(|program| {
            Box::new(Self(Arc::new(program), Some(library.code_cache.clone()))) as _
        }))
    }

    fn for_standin(self: Box<Self>) -> Box<dyn Script> {
        let program = match Arc::try_unwrap(self.0) {
            Ok(program) => Arc::new(program.for_standin()),
            Err(shared) => shared,
        };
        Box::new(Self(program, self.1))
    }

    fn is_in(&self, object: &Object) -> bool {
        object.holds(&*self.0)
    }

    #[cfg(feature = "compiler")]
    fn add_to(&self, builder: &mut crate::aot::Builder, name: &str, on_function: &mut dyn FnMut()) {
        builder.add_with_progress(name, self.0.clone(), on_function);
    }

    fn own_functions(&self) -> u32 {
        self.0.own_functions()
    }

    fn name_in_file(&self, function: u32) -> Text {
        self.0.name_in_file(function).into()
    }

    fn code_map(&self) -> Vec<MappedInstruction> {
        self.0.code_map()
    }

    fn unresolved(&self) -> Vec<String> {
        self.0.unresolved()
    }

    fn shadowed(&self) -> Vec<String> {
        self.0.shadowed()
    }

    fn host_calls(&self) -> Vec<Text> {
        self.0.host_calls()
    }

    fn examine(&self, bindings: Option<&Bindings>) -> Examination {
        self.0.examine(bindings)
    }

    fn check_rules(&self) -> Rules {
        P::CHECK_RULES
    }

    fn run(&self, config: &Config, options: &RunOptions, sink: Sink) -> Result<Outcome, RunError> {
        self.timed(config, |module| run_standin(module, options, sink))
    }

    fn replay(
        &self,
        config: &Config,
        log: Log,
        options: ReplayOptions,
    ) -> Result<Outcome<ReplayReport>, String> {
        self.timed(config, |module| P::replay(module, log, options))
    }

    #[cfg(feature = "compiler")]
    fn add_to_guide(&self, guide: &mut super::Guide, log: Log) -> Result<Ending, String> {
        guide.add(self.0.clone(), log)
    }
}

/// Runs a module against its stand-in host. It is never inlined, so that a profiler can measure a run without its
/// loading.
#[inline(never)]
fn run_standin<P: Frontend>(
    module: &Module<P>,
    options: &RunOptions,
    sink: Sink,
) -> Result<RunReport, RunError> {
    P::run(module, options, sink)
}
