//! Compiles whole programs to an object file.

mod function;
mod pool;
mod write;

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::Arc;

use cranelift_codegen::isa::OwnedTargetIsa;
use hashbrown::HashSet;
use scriptlift_runtime::object::{Code, Embedded, Manifest, PartCode, Unit, VmStamp};
use scriptlift_runtime::{Fingerprint, Part, Refusal, Text};
use scriptlift_ssa::Lift;

use self::function::{Progress, Subject, Twins};
use self::pool::Pool;
use self::write::plain;
use crate::{CompileOptions, Compiler, target};

/// What an object file is for, and how it is made.
#[derive(Clone, Debug)]
pub struct PackOptions {
    /// The stamp of the compiler's sources, which the file is to carry.
    pub compiler_stamp: &'static str,
    /// A target triple, unless it is this program's.
    pub target: Option<String>,
    /// Whether the code may use all the features of this processor.
    pub is_native: bool,
    /// The symbol of the descriptor.
    pub name: String,
    /// The threads that compile.
    pub jobs: NonZeroUsize,
    /// Compiles every function as if it had twins, so that a test meets such code.
    pub shares_all: bool,
    /// Whether some functions get a second body, for a better processor than the target's.
    pub upgrades: bool,
    /// How.
    pub compile: CompileOptions,
}

/// An object file, and what went into it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Pack {
    /// Its bytes.
    pub file: Vec<u8>,
    /// The functions that have native code. Those of a script that was added twice count once.
    pub compiled: u32,
    /// The distinct bodies of code. Functions can share one, or have two.
    pub bodies: u32,
    /// The functions that are left to the interpreter, each with the name of its script.
    pub refused: Vec<(String, Refusal)>,
}

/// Compiles programs as they are added. The file depends only on them and on their order.
pub struct Packer {
    isa: OwnedTargetIsa,
    options: PackOptions,
    pool: Pool,
    manifest: Manifest,
    seen: HashSet<(usize, Fingerprint)>,
    parts: Vec<PendingPart>,
}

struct PendingPart {
    key: (usize, Fingerprint),
    script: String,
    functions: Vec<(Text, Progress)>,
}

impl Packer {
    /// Starts the threads.
    pub fn new(options: PackOptions) -> Result<Self, String> {
        let mut letters = options.name.chars();
        if !letters.next().is_some_and(|first| first.is_ascii_alphabetic() || first == '_')
            || !letters.all(|c| c.is_ascii_alphanumeric() || c == '_')
        {
            return Err(format!("the name {:?} is not a C identifier", options.name));
        }
        let isa = target::for_object(
            options.target.as_deref(),
            options.is_native,
            options.compile.verify,
        )?;
        let upgrade = target::upgrade(&isa).filter(|_| options.upgrades);
        let compilers = (0..options.jobs.get())
            .map(|_| Compiler::for_isa(isa.clone(), upgrade.clone(), options.compile));
        let pool =
            Pool::new(compilers).map_err(|error| format!("cannot start a thread: {error}"))?;
        let manifest = Manifest {
            compiler_stamp: options.compiler_stamp.into(),
            triple: isa.triple().to_string(),
            platform: target::platform(isa.triple()).unwrap_or_default(),
            features: target::features(&isa),
            upgrade_features: upgrade.iter().flat_map(target::features).collect(),
            is_profiled: options.compile.profile,
            ..Manifest::default()
        };
        Ok(Self { isa, options, pool, manifest, seen: HashSet::new(), parts: Vec::new() })
    }

    /// Adds a part of a program, unless it has been added. `proceed` is asked before each function,
    /// about as fast as they are compiled; if it breaks, nothing is added.
    pub fn add(
        &mut self,
        vm: &VmStamp,
        script: &str,
        program: &Arc<dyn Lift>,
        part: &Part,
        proceed: &mut dyn FnMut() -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        if !self.manifest.vms.contains(vm) {
            self.manifest.vms.push(vm.clone());
        }
        let key =
            (self.manifest.vms.iter().take_while(|&known| known != vm).count(), part.fingerprint);
        if self.seen.contains(&key) {
            return ControlFlow::Continue(());
        }
        let (may_share, mut functions) =
            (program.repeats_code() || self.options.shares_all, Vec::new());
        for function in part.functions.clone() {
            proceed()?;
            let progress = Progress::start(
                &self.pool,
                Subject { program: program.clone(), function },
                may_share,
            );
            functions.push((program.function_name(function).into(), progress));
        }
        self.seen.insert(key);
        self.parts.push(PendingPart { key, script: script.into(), functions });
        ControlFlow::Continue(())
    }

    /// Puts a file in as it is.
    pub fn embed(&mut self, name: String, file: Vec<u8>) {
        self.manifest.scripts.push(Embedded::new(name, file));
    }

    /// Waits for the code, and writes the file.
    pub fn finish(mut self) -> Result<Pack, String> {
        let (mut twins, fewest) = (Twins::default(), if self.options.shares_all { 1 } else { 2 });
        self.parts
            .iter()
            .flat_map(|part| &part.functions)
            .for_each(|(_, progress)| twins.count(progress));
        self.parts
            .iter_mut()
            .flat_map(|part| &mut part.functions)
            .for_each(|(_, progress)| twins.compile(&self.pool, progress, fewest));

        let (mut pack, mut text) = (Pack::default(), write::Text::default());
        for PendingPart { key, script, functions } in &self.parts {
            let prefix =
                format!("{}.{}", plain(self.manifest.vms[key.0].name.as_bytes()), stem(script));
            let mut codes = Vec::new();
            for (name, progress) in functions {
                codes.push(match progress.units() {
                    Ok(units) => {
                        pack.compiled += 1;
                        let symbol = |suffix| format!("{prefix}.{}{suffix}", plain(name));
                        let units = units.into_iter().zip(["", ".plain"]);
                        Code::Compiled(
                            units
                                .map(|((unit, shape), suffix)| {
                                    let body = text.add(&unit.code, || symbol(suffix));
                                    let upgrade = unit
                                        .upgrade
                                        .as_ref()
                                        .map(|code| text.add(code, || symbol(suffix) + ".avx"));
                                    Unit::new(body, upgrade, shape)
                                })
                                .collect(),
                        )
                    }
                    Err(error) => {
                        pack.refused.push((script.clone(), error.refusal(name)));
                        Code::Refused(error.to_string())
                    }
                });
            }
            self.manifest.parts.push(PartCode { key: *key, functions: codes });
        }
        self.manifest.parts.sort_by_key(|part| part.key);
        pack.bodies = text.len() as u32;
        pack.file = text
            .write(self.isa, &self.options.name, self.manifest)
            .map_err(|error| format!("cannot lay the object file out: {error}"))?;
        Ok(pack)
    }
}

/// A script's name without its extension, for a symbol.
fn stem(script: &str) -> String {
    plain(script.rsplit_once('.').map_or(script, |(stem, _)| stem).as_bytes())
}
