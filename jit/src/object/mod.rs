//! Compiles whole programs to an object file.
//!
//! A program is added one *part* at a time: a range of functions whose code does not depend on the rest. A *body* is a
//! distinct piece of machine code, which several functions may share. A *guide* says which functions have run, and with
//! which types.

mod pool;
mod sections;
mod store;
mod write;

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::Arc;

use cranelift_codegen::isa::OwnedTargetIsa;
use hashbrown::HashMap;
use scriptlift_runtime::object::{Body, Embedded, Manifest, PartCode, RecordsWriter, VmStamp};
use scriptlift_runtime::{Assumptions, CodeUnit, Fingerprint, Part, Refusal, Text};
use scriptlift_ssa::Lift;

use self::pool::{Pool, Ticket};
pub use self::store::PartStore;
use self::write::{TextSection, symbol_safe};
use crate::memo::Memo;
use crate::{CompileOptions, Compiler, target};

/// What an object file is for, and how it is made.
#[derive(Clone, Debug)]
pub struct PackOptions {
    /// The stamp of the compiler's sources, which the file is to carry.
    pub compiler_stamp: &'static str,
    /// The target triple, or `None` for that of this program.
    pub target: Option<String>,
    /// Whether the code may use all the features of this processor.
    pub is_native: bool,
    /// The exported symbol of the file's descriptor. It must be a C identifier.
    pub name: String,
    /// The number of threads that compile.
    pub jobs: NonZeroUsize,
    /// Whether every function is compiled as shareable code, which loads its constants from a table. It lets a test
    /// reach such code.
    pub shares_all: bool,
    /// Whether some functions get a second body, for a better processor than the target's.
    pub upgrades: bool,
    /// How each function is compiled.
    pub compile: CompileOptions,
    /// The store that keeps the code of each part from one build to the next, if any.
    pub store: Option<Arc<dyn PartStore>>,
}

/// The kind of code that a guided object file has for one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guidance {
    /// No code, since the function has not run. The configured engine runs it.
    Omit,
    /// The code that an object file without a guide would have.
    Small,
    /// The fastest code, for the types that the function has met.
    Fast,
}

/// An object file, and what went into it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Pack {
    /// The bytes of the object file.
    pub file: Vec<u8>,
    /// The number of functions that have native code. Those of a script that was added twice count once.
    pub compiled: u32,
    /// The number of distinct bodies of machine code. Functions can share one body, or have two.
    pub bodies: u32,
    /// The functions that are left to the interpreter, each with the name of its script.
    pub refused: Vec<(String, Refusal)>,
    /// The number of functions that a guide has left out.
    pub omitted: u32,
    /// How many of the compiled functions came from the cache folder.
    pub reused: u32,
    /// What each script adds to the file, in the order in which they were added.
    pub sizes: Vec<ScriptSize>,
}

/// What one script adds to an object file. What several scripts share counts for the first.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ScriptSize {
    /// The script's name. It is empty for a module that was only included by others.
    pub name: String,
    /// The number of the script's functions.
    pub functions: u32,
    /// The size of the script's machine code, in bytes.
    pub code_bytes: usize,
    /// The size of the script's entry points, site tables and constants, in bytes before compression.
    pub table_bytes: usize,
}

/// A builder of an object file, which compiles programs as they are added. The file depends only on the programs and on
/// their order.
pub struct Packer {
    isa: OwnedTargetIsa,
    options: PackOptions,
    pool: Pool,
    manifest: Manifest,
    /// The index in `parts` of each part that has been added, by its key.
    seen: HashMap<(usize, Fingerprint), usize>,
    parts: Vec<PendingPart>,
}

/// A part that has been added, and whose functions may still be compiling.
struct PendingPart {
    /// The index of the part's VM in the manifest, and the part's fingerprint.
    key: (usize, Fingerprint),
    script: String,
    names: Vec<Text>,
    code: Progress,
}

/// A function's code, or why it has none.
type Outcome = Result<CodeUnit, Refusal>;

/// Where the code of a part's functions comes from.
enum Progress {
    /// The store had the code.
    Stored(Vec<Outcome>),
    /// The functions are being compiled. The fingerprint is the key under which the store is to get their code.
    Compiling(Vec<Ticket<CodeUnit>>, Fingerprint),
    /// The functions are being compiled under a guide, with `None` for each that is omitted. Such code depends on its
    /// guide, so it is never stored.
    Guided(Vec<Option<Ticket<CodeUnit>>>),
}

impl Packer {
    /// Checks the options, and starts the compiling threads. An error is a message for the user.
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
        let upgrade = if options.upgrades { target::upgrade(&isa) } else { None };
        let memo = Arc::new(Memo::default());
        let has_landing_pads = target::needs_landing_pads(isa.triple());
        let compile = CompileOptions { is_compact: true, has_landing_pads, ..options.compile };
        let compilers = (0..options.jobs.get())
            .map(|_| Compiler::for_isa(isa.clone(), upgrade.clone(), compile, Some(memo.clone())));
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
        Ok(Self { isa, options, pool, manifest, seen: HashMap::new(), parts: Vec::new() })
    }

    /// Adds a part of a program, unless it has been added before. In a profile-guided build, `guidance` has one element
    /// for each of the part's functions.
    ///
    /// `proceed` is called before each function, at about the rate at which they are compiled. If it breaks, nothing is
    /// added.
    pub fn add(
        &mut self,
        vm: &VmStamp,
        script: &str,
        program: &Arc<dyn Lift>,
        part: &Part,
        guidance: Option<&[Guidance]>,
        proceed: &mut dyn FnMut() -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        if !self.manifest.vms.contains(vm) {
            self.manifest.vms.push(vm.clone());
        }
        let key =
            (self.manifest.vms.iter().take_while(|&known| known != vm).count(), part.fingerprint);
        if let Some(&index) = self.seen.get(&key) {
            // A module has no name as long as it has only been included.
            if self.parts[index].script.is_empty() {
                self.parts[index].script = script.into();
            }
            return ControlFlow::Continue(());
        }
        let names: Vec<Text> =
            part.functions.clone().map(|function| program.function_name(function).into()).collect();
        let code = match guidance {
            Some(guidance) => self.start_guided(program, part, guidance, proceed)?,
            None => self.start(vm, program, part, &names, proceed)?,
        };
        self.seen.insert(key, self.parts.len());
        self.parts.push(PendingPart { key, script: script.into(), names, code });
        ControlFlow::Continue(())
    }

    /// Takes the code of a part's functions from the store, or else starts compiling them.
    fn start(
        &mut self,
        vm: &VmStamp,
        program: &Arc<dyn Lift>,
        part: &Part,
        names: &[Text],
        proceed: &mut dyn FnMut() -> ControlFlow<()>,
    ) -> ControlFlow<(), Progress> {
        let store_key = store::key(&self.manifest, &self.options, vm, part);
        if let Some(store) = &self.options.store
            && let Some(outcomes) = store::load(&**store, store_key, names)
        {
            return ControlFlow::Continue(Progress::Stored(outcomes));
        }
        let mut tickets = Vec::new();
        for function in part.functions.clone() {
            proceed()?;
            tickets.push(self.submit(program.clone(), function));
        }
        ControlFlow::Continue(Progress::Compiling(tickets, store_key))
    }

    /// Starts compiling those of a part's functions that `guidance`, which has one element for each, does not omit.
    fn start_guided(
        &mut self,
        program: &Arc<dyn Lift>,
        part: &Part,
        guidance: &[Guidance],
        proceed: &mut dyn FnMut() -> ControlFlow<()>,
    ) -> ControlFlow<(), Progress> {
        let mut tickets = Vec::new();
        for (function, guidance) in part.functions.clone().zip(guidance) {
            proceed()?;
            let program = program.clone();
            tickets.push(match guidance {
                Guidance::Omit => None,
                Guidance::Small => Some(self.submit(program, function)),
                Guidance::Fast => Some(
                    self.pool.submit(move |compiler| compiler.compile_guided(&*program, function)),
                ),
            });
        }
        ControlFlow::Continue(Progress::Guided(tickets))
    }

    /// Starts compiling a function, to code without assumptions.
    fn submit(&mut self, program: Arc<dyn Lift>, function: u32) -> Ticket<CodeUnit> {
        let is_shared = program.repeats_code() || self.options.shares_all;
        self.pool.submit(move |compiler| {
            if is_shared {
                compiler.compile_shared(&*program, function)
            } else {
                compiler.compile(&*program, function, Assumptions::NONE)
            }
        })
    }

    /// Embeds a file in the object file unchanged, under this name.
    pub fn embed(&mut self, name: String, file: Vec<u8>) {
        self.manifest.scripts.push(Embedded::new(name, file));
    }

    /// Waits for all functions to be compiled, and returns the object file. An error is a message for the user.
    pub fn finish(mut self) -> Result<Pack, String> {
        let mut pack = Pack::default();
        let mut text = TextSection::default();
        let mut records = RecordsWriter::default();
        for PendingPart { key, script, names, code } in std::mem::take(&mut self.parts) {
            let is_reused = matches!(code, Progress::Stored(_));
            let vm = &self.manifest.vms[key.0].name;
            let symbol = |name: &Text| symbol(vm, &script, name);
            let first_record = records.count();
            let code_before = text.bytes();
            let tables_before = records.bytes();
            let mut compiled = 0;
            let mut omitted = Vec::new();
            for ((name, outcome), index) in names.iter().zip(self.wait_for(code, &names)?).zip(0..)
            {
                records.add(match outcome {
                    None => {
                        omitted.push(index);
                        Err(String::new())
                    }
                    Some(Ok(unit)) => {
                        compiled += 1;
                        Ok(place(&mut text, unit, || symbol(name)))
                    }
                    Some(Err(refusal)) => {
                        pack.refused.push((script.clone(), refusal.clone()));
                        Err(refusal.reason)
                    }
                });
            }
            pack.omitted += omitted.len() as u32;
            self.manifest.parts.push(PartCode { key, first_record, compiled, omitted });
            pack.compiled += compiled;
            if is_reused {
                pack.reused += compiled;
            }
            pack.sizes.push(ScriptSize {
                name: script,
                functions: names.len() as u32,
                code_bytes: text.bytes() - code_before,
                table_bytes: records.bytes() - tables_before,
            });
        }
        if pack.reused < pack.compiled
            && let Some(store) = &self.options.store
        {
            store.trim()?;
        }
        self.manifest.parts.sort_by_key(|part| part.key);
        pack.bodies = text.bodies() as u32;
        pack.file = write::file(self.isa, &self.options.name, self.manifest, text, records)
            .map_err(|error| format!("cannot lay the object file out: {error}"))?;
        Ok(pack)
    }

    /// Waits for the functions of a part, and gives new code to the store. An omitted function has no outcome.
    fn wait_for(&self, code: Progress, names: &[Text]) -> Result<Vec<Option<Outcome>>, String> {
        let wait = |(ticket, name): (Ticket<CodeUnit>, &Text)| {
            ticket.wait().cloned().map_err(|error| error.refusal(name))
        };
        let outcomes = match code {
            Progress::Stored(outcomes) => outcomes,
            Progress::Compiling(tickets, key) => {
                let outcomes: Vec<_> = tickets.into_iter().zip(names).map(wait).collect();
                if let Some(store) = &self.options.store {
                    store::save(&**store, key, &outcomes)?;
                }
                outcomes
            }
            Progress::Guided(tickets) => {
                let wait = |(ticket, name): (Option<_>, _)| Some(wait((ticket?, name)));
                return Ok(tickets.into_iter().zip(names).map(wait).collect());
            }
        };
        Ok(outcomes.into_iter().map(Some).collect())
    }
}

/// Adds a unit's code to the text section, and returns the unit's record. `symbol` makes the name for its code.
fn place(text: &mut TextSection, unit: CodeUnit, symbol: impl Fn() -> String) -> Body {
    Body {
        code: text.add(unit.code, unit.may_be_hot, &symbol),
        upgrade: unit.upgrade.map(|code| text.add(code, unit.may_be_hot, || symbol() + ".avx")),
        shape: unit.shape,
    }
}

/// Returns the local symbol of a function's code. It has the script's name once, even if the function's own name starts
/// with that.
fn symbol(vm: &str, script: &str, function: &[u8]) -> String {
    let script = script.rsplit_once('.').map_or(script, |(stem, _)| stem).as_bytes();
    let own = function.strip_prefix(script).and_then(|rest| rest.strip_prefix(b"::"));
    [vm.as_bytes(), script, own.unwrap_or(function)].map(symbol_safe).join(".")
}
