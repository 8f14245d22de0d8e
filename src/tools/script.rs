//! A loaded program, without its type.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use scriptlift_common::check::{Bindings, Examination, Rules};
#[cfg(feature = "compiler")]
use scriptlift_common::recording::Ending;
use scriptlift_common::recording::{Log, ReplayOptions, ReplayReport};
use scriptlift_common::{Frontend, MappedInstruction, Memo, Origin};
use scriptlift_runtime::{Bytecode, CodeSource};

use super::{RunError, RunOptions, RunReport, Sink};
use crate::aot::Object;
use crate::config::CodeCache;
use crate::{CompileReport, Config, Loadable, Module, Refusal, Text};

/// A loaded program of any VM.
pub trait Script: Send + Sync {
    /// Its functions.
    fn bytecode(&self) -> &dyn Bytecode;

    /// Its functions, as the compiler takes them.
    #[cfg(feature = "compiler")]
    fn liftable(&self) -> &dyn scriptlift_ssa::Lift;

    /// It together with the files that it includes, in a VM that has includes.
    fn link(
        &self,
        origin: Origin<'_>,
        library: &mut Library,
    ) -> Option<Result<Box<dyn Script>, String>>;

    /// It with what its stand-in host promises.
    fn for_standin(self: Box<Self>) -> Box<dyn Script>;

    /// Whether an object file was compiled from it.
    fn is_in(&self, object: &Object) -> bool;

    /// Compiles it into one.
    #[cfg(feature = "compiler")]
    fn add_to(&self, builder: &mut crate::aot::Builder, name: &str, on_function: &mut dyn FnMut());

    /// The number of functions that are the file's own. They come first.
    fn own_functions(&self) -> u32;

    /// A function's name as its own file has it.
    fn name_in_file(&self, function: u32) -> Text;

    /// Every instruction with its function.
    fn code_map(&self) -> Vec<MappedInstruction>;

    /// What it asks of other files and does not get, in words.
    fn unresolved(&self) -> Vec<String>;

    /// A message for each import whose name means both a builtin and a script function.
    fn shadowed(&self) -> Vec<String>;

    /// The names of the host functions that it calls.
    fn host_calls(&self) -> Vec<Text>;

    /// Examines its own code without running it, for a host that has these bindings if they are known.
    fn examine(&self, bindings: Option<&Bindings>) -> Examination;

    /// How its VM matches host functions with calls.
    fn check_rules(&self) -> Rules;

    /// Runs it against its stand-in host.
    fn run(&self, config: &Config, options: &RunOptions, sink: Sink) -> Result<Outcome, RunError>;

    /// Replays a recording of it.
    fn replay(
        &self,
        config: &Config,
        log: Log,
        options: ReplayOptions,
    ) -> Result<Outcome<ReplayReport>, String>;

    /// Replays a recording of it in order to add to a guide, and says how that has ended.
    #[cfg(feature = "compiler")]
    fn add_to_guide(&self, guide: &mut super::Guide, log: Log) -> Result<Ending, String>;

    /// Why every engine leaves a function to the interpreter, if it does.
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

/// How a run went.
#[derive(Clone)]
pub struct Outcome<R = RunReport> {
    /// What the stand-in host or the replay says.
    pub report: R,
    /// What the compiler says.
    pub compiled: CompileReport,
    /// How long it took, without any waiting for the compiler.
    pub time: Duration,
    /// How long it took before that to find its code.
    pub load_time: Duration,
    /// Its code. Dropping that waits for any compilation in progress.
    pub code: Option<Arc<dyn CodeSource>>,
}

/// The files that scripts include, each loaded and compiled once.
#[derive(Default)]
pub struct Library {
    memo: Memo,
    code_cache: Arc<CodeCache>,
}

impl Library {
    /// The root and the path of each file that has been opened since the last call.
    pub fn opened(&self) -> impl Iterator<Item = (PathBuf, PathBuf)> {
        self.memo.opened.1.try_iter()
    }
}

/// A program, and the library's code if it was linked.
pub(super) struct Loaded<P>(Arc<P>, Option<Arc<CodeCache>>);

impl<P: Loadable> Loaded<P> {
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
        let module = config.module_on(self.0.clone(), self.1.clone().unwrap_or_default());
        let started = Instant::now();
        let report = run(&module)?;
        let (elapsed, compiled) = (started.elapsed(), module.compile_report());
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
        Box::new(Self(
            Arc::try_unwrap(self.0)
                .map_or_else(|shared| shared, |program| Arc::new(program.for_standin())),
            self.1,
        ))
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

/// Keeps its name in a build, so that a profiler can count a run without its loading.
#[inline(never)]
fn run_standin<P: Frontend>(
    module: &Module<P>,
    options: &RunOptions,
    sink: Sink,
) -> Result<RunReport, RunError> {
    P::run(module, options, sink)
}
