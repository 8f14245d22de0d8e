//! Compiles whole programs to an object file.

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
use self::write::{TextSection, plain};
use crate::memo::Memo;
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
    /// How each function is compiled.
    pub compile: CompileOptions,
    /// Where the code of each part is kept from one build to the next.
    pub store: Option<Arc<dyn PartStore>>,
}

/// What a guided object file has of one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guidance {
    /// Nothing, since the function has not run. The configured engine runs it.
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
    /// Its bytes.
    pub file: Vec<u8>,
    /// The functions that have native code. Those of a script that was added twice count once.
    pub compiled: u32,
    /// The distinct bodies of code. Functions can share one, or have two.
    pub bodies: u32,
    /// The functions that are left to the interpreter, each with the name of its script.
    pub refused: Vec<(String, Refusal)>,
    /// The functions that a guide has left out.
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
    /// The number of its functions.
    pub functions: u32,
    /// The bytes of its machine code.
    pub code_bytes: usize,
    /// The bytes of its entries, site tables and constants, before they are compressed.
    pub table_bytes: usize,
}

/// Compiles programs as they are added. The file depends only on them and on their order.
pub struct Packer {
    isa: OwnedTargetIsa,
    options: PackOptions,
    pool: Pool,
    manifest: Manifest,
    /// The index of each part that has been added.
    seen: HashMap<(usize, Fingerprint), usize>,
    parts: Vec<PendingPart>,
}

struct PendingPart {
    key: (usize, Fingerprint),
    script: String,
    names: Vec<Text>,
    code: Progress,
}

/// A function's code, or why it has none.
type Outcome = Result<CodeUnit, Refusal>;

enum Progress {
    /// The store had the code.
    Stored(Vec<Outcome>),
    /// With the key under which the store is to get the code.
    Compiling(Vec<Ticket<CodeUnit>>, Fingerprint),
    /// With nothing for each function that is omitted. Such code depends on its guide, so it is never stored.
    Guided(Vec<Option<Ticket<CodeUnit>>>),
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

    /// Adds a part of a program, unless it has been added. `proceed` is asked before each function,
    /// about as fast as they are compiled; if it breaks, nothing is added. A guide has `guidance` for each function.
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

    /// Starts compiling those of a part's functions that a guide wants.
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
        self.pool.submit(move |compiler| match is_shared {
            true => compiler.compile_shared(&*program, function),
            false => compiler.compile(&*program, function, Assumptions::NONE),
        })
    }

    /// Puts a file in as it is.
    pub fn embed(&mut self, name: String, file: Vec<u8>) {
        self.manifest.scripts.push(Embedded::new(name, file));
    }

    /// Waits for the code, and writes the file.
    pub fn finish(mut self) -> Result<Pack, String> {
        let (mut pack, mut text, mut records) =
            (Pack::default(), TextSection::default(), RecordsWriter::default());
        for PendingPart { key, script, names, code } in std::mem::take(&mut self.parts) {
            let is_reused = matches!(code, Progress::Stored(_));
            let vm = &self.manifest.vms[key.0].name;
            let symbol = |name: &Text| symbol(vm, &script, name);
            let (first_record, code_before, tables_before) =
                (records.count(), text.bytes(), records.bytes());
            let (mut compiled, mut omitted) = (0, Vec::new());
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
            pack.reused += if is_reused { compiled } else { 0 };
            pack.sizes.push(ScriptSize {
                name: script,
                functions: names.len() as u32,
                code_bytes: text.bytes() - code_before,
                table_bytes: records.bytes() - tables_before,
            });
        }
        if let Some(store) = self.options.store.as_ref().filter(|_| pack.reused < pack.compiled) {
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

/// Adds a unit's code to the text section.
fn place(text: &mut TextSection, unit: CodeUnit, symbol: impl Fn() -> String) -> Body {
    Body {
        code: text.add(unit.code, unit.may_be_hot, &symbol),
        upgrade: unit.upgrade.map(|code| text.add(code, unit.may_be_hot, || symbol() + ".avx")),
        shape: unit.shape,
    }
}

/// The local symbol of a function's code. It has the script's name once, even if the function's own starts with that.
fn symbol(vm: &str, script: &str, function: &[u8]) -> String {
    let script = script.rsplit_once('.').map_or(script, |(stem, _)| stem).as_bytes();
    let own = function.strip_prefix(script).and_then(|rest| rest.strip_prefix(b"::"));
    [vm.as_bytes(), script, own.unwrap_or(function)].map(plain).join(".")
}
