//! A loaded script, with its instructions decoded once.

mod decode;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use hashbrown::HashMap;
use scriptlift_common::flow::reachable_callees;
use scriptlift_common::{LoadError, LoadLimits};
use scriptlift_runtime::{Bytecode, Fingerprint, Irregular, Part, StringTable};

pub(crate) use self::decode::{FIRST_OPERANDS, Op, Site};
use crate::analysis::Analysis;
use crate::container::{Container, Event, Global};
use crate::opcode::Meaning;
use crate::{Declaration, Native, Numbering, Type};

/// A loaded `.bin` file.
#[derive(Debug)]
pub struct Program {
    pub(crate) fingerprint: Fingerprint,
    /// The hash of the file alone, without the choice of opcode numbers that `fingerprint` also covers.
    pub(crate) file_hash: Fingerprint,
    numbering: Numbering,
    pub(crate) ops: Vec<Op>,
    pub(crate) globals: Vec<Global>,
    pub(crate) tasks: Vec<Task>,
    /// The handlers that apply in every task.
    pub(crate) handlers: Vec<Handler>,
    pub(crate) entry_task: u32,
    pub(crate) entry_function: u32,
    /// The functions, in order of position: the script's first function, the handlers, and all that those can call.
    pub(crate) functions: Vec<Function>,

    pub(crate) strings: Arc<StringTable>,
    /// The types of each `PushV`.
    pub(crate) type_lists: Vec<Box<[Type]>>,
    pub(crate) sites: Vec<Site>,
    pub(crate) natives: Vec<Native>,
    pub(crate) native_indices: HashMap<Native, u32>,
    /// The host's declarations, indexed by native.
    pub(crate) declarations: Vec<Declaration>,
    analysis: OnceLock<Result<Analysis, Irregular>>,
}

/// A script function, with the position at which it starts and a name that has been generated for it.
#[derive(Debug)]
pub(crate) struct Function {
    pub(crate) start: u32,
    pub(crate) name: String,
}

/// A task: a scope that a script enters and leaves, with its own variables and event handlers. `parameters` is the
/// number of stack slots that are passed to it.
#[derive(Debug)]
pub(crate) struct Task {
    pub(crate) variables: Vec<Type>,
    pub(crate) parameters: u32,
    pub(crate) handlers: Vec<Handler>,
}

/// The function that a script runs when it is sent an event.
#[derive(Clone, Debug)]
pub struct Handler {
    event: u32,
    parameters: Vec<Type>,
    pub(crate) function: u32,
}

impl Handler {
    /// Returns the id of the event that this handles.
    pub fn event(&self) -> u32 {
        self.event
    }

    /// Returns the types of the values that the handler takes. They can differ between scripts for one event id.
    pub fn parameters(&self) -> &[Type] {
        &self.parameters
    }
}

impl Program {
    /// Loads a file from any build of the game. Builds assign different numbers to opcodes, and this detects which
    /// [`Numbering`] the file has.
    pub fn load(file: &[u8]) -> Result<Self, LoadError> {
        Self::load_with_limits(file, LoadLimits::default())
    }

    /// Loads a file as [`load`](Self::load) does, with the given limits instead of the defaults.
    pub fn load_with_limits(file: &[u8], limits: LoadLimits) -> Result<Self, LoadError> {
        limits.admit(Self::new(file, Container::read(file, limits)?))
    }

    /// Loads a file from a known build of the game, whose opcodes have the given [`Numbering`].
    pub fn load_as(
        file: &[u8],
        numbering: Numbering,
        limits: LoadLimits,
    ) -> Result<Self, LoadError> {
        limits.admit(Self::new(file, Container::read_as(file, numbering, limits)?))
    }

    /// Builds the program for a parsed file: finds its functions, and decodes its instructions. `file` is used only for
    /// the fingerprint.
    fn new(file: &[u8], container: Container) -> Self {
        let file_hash = Fingerprint::of(file);
        let fingerprint = file_hash.and(&[container.numbering as u8]);
        let names = function_names(&container).into_iter();
        let functions: Vec<_> = names.map(|(start, name)| Function { start, name }).collect();
        let function_at = |start| functions.partition_point(|f| f.start < start) as u32;
        let handlers = |events: &[Event]| {
            let handler = |Event { id, position, parameters }| Handler {
                event: id,
                parameters,
                function: function_at(position),
            };
            events.iter().cloned().map(handler).collect()
        };
        let tasks = container.tasks.iter().map(|task| Task {
            variables: task.variables.clone(),
            parameters: task.parameters,
            handlers: handlers(&task.events),
        });
        let mut program = Self {
            numbering: container.numbering,
            ops: Vec::new(),
            globals: container.globals.clone(),
            tasks: tasks.collect(),
            handlers: handlers(&container.events),
            entry_task: container.entry_task,
            entry_function: function_at(container.entry),
            functions,
            strings: Arc::default(),
            type_lists: Vec::new(),
            sites: Vec::new(),
            natives: Vec::new(),
            native_indices: HashMap::new(),
            declarations: Vec::new(),
            analysis: OnceLock::new(),
            fingerprint,
            file_hash,
        };
        program.decode(&container);
        program
    }

    /// Returns the program with the host's promises about its natives. `declaration` is called once for each native
    /// that the code calls. Create the module afterwards.
    #[must_use]
    pub fn declare(mut self, declaration: impl FnMut(&Native) -> Declaration) -> Self {
        let declarations: Vec<_> = self.natives.iter().map(declaration).collect();
        for site in &mut self.sites {
            site.declaration = declarations[site.native as usize];
        }
        Self { declarations, analysis: OnceLock::new(), ..self }
    }

    /// Returns the assignment of numbers to opcodes that the file was read with, which differs between builds of the
    /// game.
    pub fn numbering(&self) -> Numbering {
        self.numbering
    }

    /// Returns the imports and the methods that the code calls.
    pub fn natives(&self) -> &[Native] {
        &self.natives
    }

    /// Returns the names of the functions. The file has none, so they are generated: `main`, `event3`, `task1.event3`,
    /// or `sub_` and the position of the start.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = &str> {
        self.functions.iter().map(|function| &function.name[..])
    }

    /// Returns the name and the type of each global that has a name.
    pub fn globals(&self) -> impl Iterator<Item = (&[u8], Type)> {
        self.globals.iter().filter_map(|global| Some((global.name.as_deref()?, global.ty)))
    }

    /// Returns whether `op` calls a native that may leave its script waiting.
    pub(crate) fn may_wait(&self, op: Op) -> bool {
        let Op::Native(site) = op else { return false };
        self.sites[site as usize].declaration.may_wait()
    }

    /// Returns the analysis, which is computed on first use, or the reason why the script is irregular: its stack
    /// heights or types are not known statically, so it cannot be compiled.
    pub(crate) fn analysis(&self) -> Result<&Analysis, Irregular> {
        self.analysis.get_or_init(|| Analysis::new(self)).as_ref().map_err(|&why| why)
    }
}

impl Bytecode for Program {
    fn function_count(&self) -> u32 {
        self.functions.len() as u32
    }

    fn locate(&self, _function: u32, shown: u32) -> Option<u32> {
        ((shown as usize) < self.ops.len()).then_some(shown)
    }

    /// Returns the program as one part, whose fingerprint covers any declarations. Code that was compiled without
    /// declarations is correct under any, so it is the fallback.
    fn parts(&self) -> Vec<Part> {
        let plain = Part::whole(self, self.fingerprint);
        if self.declarations.iter().all(|&declaration| declaration == Declaration::default()) {
            return vec![plain];
        }
        let promises: Vec<_> =
            self.declarations.iter().flat_map(|declaration| declaration.bytes()).collect();
        vec![Part {
            fingerprint: self.fingerprint.and(&promises),
            fallback: Some(self.fingerprint),
            ..plain
        }]
    }

    fn function_name(&self, function: u32) -> &[u8] {
        self.functions[function as usize].name.as_bytes()
    }
}

/// Finds the functions, since a file has no table of them. Returns a generated name for each, keyed by its start.
pub(crate) fn function_names(container: &Container) -> BTreeMap<u32, String> {
    let mut names = BTreeMap::from([(container.entry, "main".to_owned())]);
    let mut taken = hashbrown::HashSet::new();
    for (task, &Event { id, position, .. }) in container.handlers() {
        names.entry(position).or_insert_with(|| match task {
            _ if !taken.insert((task, id)) => format!("sub_{position}"),
            Some(task) => format!("task{task}.event{id}"),
            None => format!("event{id}"),
        });
    }
    let callees = reachable_callees(container.code.len(), names.keys().copied(), |position| {
        let instruction = &container.code[position as usize];
        let next = Some(position + 1);
        let target = Some(instruction.words[0]);
        match instruction.opcode.meaning() {
            Meaning::Jump => ([target, None], None),
            Meaning::JumpIf => ([next, target], None),
            Meaning::Call => ([next, None], target),
            Meaning::Return => ([None, None], None),
            _ => ([next, None], None),
        }
    });
    for start in callees {
        names.entry(start).or_insert_with(|| format!("sub_{start}"));
    }
    names
}
