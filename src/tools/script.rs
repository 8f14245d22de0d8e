//! A loaded program, without its type.

use std::sync::Arc;
use std::time::{Duration, Instant};

use scriptlift_runtime::Bytecode;

use super::{RunError, RunOptions, RunReport, Sink};
use crate::{CompileReport, Config, Loadable, Refusal, Text};

/// A loaded program of any VM.
pub trait Script: Send + Sync {
    /// Its functions.
    fn bytecode(&self) -> &dyn Bytecode;

    /// Its functions, as the compiler takes them.
    #[cfg(feature = "compiler")]
    fn liftable(&self) -> &dyn scriptlift_ssa::Lift;

    /// The names of the host functions that it calls.
    fn host_calls(&self) -> Vec<Text>;

    /// Runs it against its stand-in host.
    fn run(&self, config: Config, options: &RunOptions, sink: Sink) -> Result<Outcome, RunError>;

    /// Why every engine leaves a function to the interpreter, if it does.
    fn refusal(&self, function: u32) -> Option<Refusal> {
        #[cfg(feature = "compiler")]
        let reason =
            self.liftable().lift(function, scriptlift_ssa::LiftOptions::default()).err()?;
        #[cfg(not(feature = "compiler"))]
        let reason = "is not compiled by this build";
        Some(Refusal::new(self.bytecode().function_name(function), reason))
    }
}

/// How a run went.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// What the stand-in host says.
    pub report: RunReport,
    /// What the compiler says.
    pub compiled: CompileReport,
    /// How long it took, without any waiting for the compiler.
    pub time: Duration,
}

pub(super) struct Loaded<P>(Arc<P>);

impl<P: Loadable> Loaded<P> {
    pub(super) fn boxed(program: P) -> Box<dyn Script> {
        Box::new(Self(Arc::new(program.for_standin())))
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

    fn host_calls(&self) -> Vec<Text> {
        self.0.host_calls()
    }

    fn run(&self, config: Config, options: &RunOptions, sink: Sink) -> Result<Outcome, RunError> {
        let module = config.module(self.0.clone());
        let started = Instant::now();
        let report = P::run(&module, options, sink)?;
        let (elapsed, compiled) = (started.elapsed(), module.compile_report());
        Ok(Outcome { report, time: elapsed.saturating_sub(compiled.waited), compiled })
    }
}
