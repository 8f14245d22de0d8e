//! A program: modules that have been linked.
//!
//! A module's code refers to imports, strings and animation trees through *link words*, which are 32-bit table entries
//! that the linker fills in. So the decoded code, and native code made from it, can be shared between programs.

mod exports;
mod folders;
mod link;
mod linker;
mod shadowing;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;
use scriptlift_common::{LoadError, LoadLimits};
use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::{Bytecode, StackTrace, Text};

use self::exports::Exports;
pub use self::exports::Namesake;
pub use self::folders::Folders;
pub use self::linker::{LinkError, Linker};
pub use self::shadowing::Shadowing;
use crate::builtins::Builtin;
use crate::heap::Strings;
use crate::script::{Body, Import, Script, identifier, module_path};

/// The flag in the link word of an import that is a builtin. The other bits are the builtin's number.
pub(crate) const BUILTIN: u32 = 1 << 31;
/// The link word of an import that could not be resolved.
pub(crate) const MISSING: u32 = u32::MAX;

/// One or more modules, linked with all the modules that they include.
pub struct Program {
    /// The modules. The one that was asked for comes first, and so do its functions.
    pub(crate) modules: Vec<Linked>,
    pub(crate) exports: Exports,
    pub(crate) functions: Vec<Routine>,
    /// The initial link words of all the modules. Each machine has its own copy.
    pub(crate) links: Vec<u32>,
    pub(crate) strings: Strings,
    /// For each builtin that is called: its name, whether it is a method, and the VM's own version if there is one.
    pub(crate) builtins: Vec<(Text, bool, Option<Builtin>)>,
    /// The index in `builtins` for each name and whether it is a method.
    pub(crate) builtin_numbers: HashMap<(Text, bool), u32>,
    /// The names of the builtins that take precedence over script functions. A method's name starts with a dot.
    pub(crate) builtins_first: Vec<Text>,
    /// For each use of an animation tree: the string of its name, and the index of the link word that holds its number.
    pub(crate) trees: Vec<(u32, u32)>,
    pub(crate) autoexec: Vec<Function>,
    pub(crate) problems: Vec<Problem>,
    /// Whether the program was found among the client's scripts, which tick faster than the server's.
    pub(crate) is_client: bool,
}

/// A decoded module and what kind of thing each of its imports is. This is all that the module's native code depends
/// on, so programs in which it is the same share it.
pub(crate) struct Part {
    pub(crate) script: Arc<Script>,
    /// What each of the module's imports has resolved to.
    pub(crate) kinds: Vec<Kind>,
    /// For each function, whether an object file takes it to be hot.
    #[cfg_attr(not(feature = "lift"), expect(dead_code))]
    pub(crate) hot_functions: std::sync::OnceLock<Box<[bool]>>,
}

/// What an import has resolved to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A script function.
    Script,
    /// A builtin, with the VM's own version if there is one.
    Builtin(Option<Builtin>),
    Missing,
}

/// A module as one program has it, with the range of the program's function numbers that are its own.
pub(crate) struct Linked {
    pub(crate) path: Text,
    pub(crate) part: Arc<Part>,
    pub(crate) functions: Range<u32>,
}

/// A function as one program has it: the shared decoded body, and where it lies in the program.
pub(crate) struct Routine {
    pub(crate) body: Arc<Body>,
    pub(crate) module: u32,
    /// The index of its module's first link word among those of the program.
    pub(crate) links: u32,
    /// The number of slots under a frame's operands: `self` and the locals.
    pub(crate) variables: u32,
    /// The total number of instructions in the program's earlier functions.
    pub(crate) first: u32,
    /// The function's name, preceded by its module's path unless it is in the first module.
    name: Text,
}

/// One of a program's functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function(pub(crate) u32);

impl Function {
    /// Returns the function as a number, which the host can keep in its own save.
    pub fn to_bits(self) -> u32 {
        self.0
    }

    /// Returns the function for which [`to_bits`](Self::to_bits) has returned this number.
    pub fn from_bits(bits: u32) -> Self {
        Self(bits)
    }
}

/// Something that is missing or broken in a program. It is an error only when a script gets to it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Problem {
    /// An included module could not be found or loaded.
    #[non_exhaustive]
    Absent {
        /// The first module that includes the absent one.
        module: Text,
        /// The reason why the included module is absent.
        cause: LinkError,
    },
    /// An import cannot be a builtin, and no module exports it with enough parameters.
    #[non_exhaustive]
    Unresolved {
        /// The module that has the import.
        module: Text,
        /// The import that could not be resolved.
        import: Import,
        /// The function that the import would have matched with fewer arguments, if there is one.
        namesake: Option<Namesake>,
    },
    /// A function can reach bytes that are not an instruction. A thread that gets there is killed.
    #[non_exhaustive]
    BadInstruction {
        /// The module that has the function.
        module: Text,
        /// The function's name.
        function: Text,
        /// The offset in the file of the function's first such instruction.
        position: u32,
        /// What the function does there, as in "jumps out of the code".
        reason: &'static str,
    },
}

impl Program {
    /// Loads a module by itself. Its includes are absent; a [`Linker`] finds them.
    pub fn load(file: &[u8]) -> Result<Self, LoadError> {
        Self::load_with_limits(file, LoadLimits::default())
    }

    /// Loads a module by itself, as [`load`](Self::load) does, under the given limits.
    pub fn load_with_limits(file: &[u8], limits: LoadLimits) -> Result<Self, LoadError> {
        let script = Arc::new(Script::decode(file, false, limits)?);
        let alone = Linker::new(|_| Ok(None)).link_script(script.name.clone(), script, false);
        alone.map_err(|error| LoadError::new(0, error.to_string()))
    }

    /// Looks up a function by name: `name` for one of the first module, or `path::name` for one of any module.
    pub fn function(&self, name: impl AsRef<[u8]>) -> Option<Function> {
        let name = name.as_ref();
        match name.windows(2).position(|pair| pair == b"::") {
            None => self.export(0, name),
            Some(0) => self.export(0, &name[2..]),
            Some(end) => self.function_in(&name[..end], &name[end + 2..]),
        }
    }

    /// Looks up a function in the module that is at `path`, or else that was compiled under that name. Returns `None`
    /// if there is no such module, or it has no function called `name`.
    pub(crate) fn function_in(&self, path: &[u8], name: &[u8]) -> Option<Function> {
        let path = module_path(path);
        let compiled_as =
            || Some(self.modules.iter().position(|module| module.part.script.name == path)? as u32);
        self.export(self.exports.module_at(&path).or_else(compiled_as)?, name)
    }

    /// Looks up the first function of a name, in any letter case, in the module with this number.
    fn export(&self, module: u32, name: &[u8]) -> Option<Function> {
        let Linked { part, functions, .. } = &self.modules[module as usize];
        part.script.export(&identifier(name), 0).map(|index| Function(functions.start + index))
    }

    /// Lists the paths of the program's modules.
    pub fn modules(&self) -> impl Iterator<Item = &Text> {
        self.modules.iter().map(|module| &module.path)
    }

    /// Returns the number of instructions that the functions can reach, including those in developer blocks.
    pub fn instruction_count(&self) -> usize {
        self.modules.iter().map(|module| module.part.script.instructions()).sum()
    }

    /// Returns the functions that the host should start on `level` before any other, in order.
    pub fn autoexec(&self) -> &[Function] {
        &self.autoexec
    }

    /// Returns the absent modules, the unresolved imports and the bad instructions. Only a machine knows its
    /// [missing builtins](crate::Store::unbound).
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// Lists the builtins that some modules call, in order of name, each once for each count of arguments. Calls in
    /// skipped developer blocks count only if `with_dormant` is set.
    pub(crate) fn builtin_calls(modules: &[Linked], with_dormant: bool) -> Vec<&Import> {
        let uses = modules
            .iter()
            .flat_map(|module| module.part.script.imports.iter().zip(&module.part.kinds));
        let calls = uses.filter(|(site, kind)| {
            matches!(kind, Kind::Builtin(_)) && (with_dormant || !site.is_dormant)
        });
        let mut imports: Vec<_> = calls.map(|(site, _)| &site.import).collect();
        imports.sort();
        imports.dedup();
        imports
    }

    /// Returns a frame as a stack trace shows it: the function, and the file offset of the instruction before
    /// `position`.
    pub(crate) fn site(&self, function: u32, position: u32) -> (u32, u32) {
        (
            function,
            self.functions[function as usize].body.offsets[position.saturating_sub(1) as usize],
        )
    }
}

impl Bytecode for Program {
    fn function_count(&self) -> u32 {
        self.functions.len() as u32
    }

    fn locate(&self, function: u32, shown: u32) -> Option<u32> {
        self.functions[function as usize].body.position_at(shown)
    }

    fn parts(&self) -> Vec<scriptlift_runtime::Part> {
        let part = |Linked { part, functions, .. }: &Linked| {
            let kinds = part.kinds.iter().map(|kind| match kind {
                Kind::Script => 0,
                Kind::Builtin(_) => 1,
                Kind::Missing => 2,
            });
            let fingerprint = part.script.fingerprint.and(&kinds.collect::<Vec<u8>>());
            scriptlift_runtime::Part { functions: functions.clone(), fingerprint, fallback: None }
        };
        self.modules.iter().map(part).collect()
    }

    fn function_name(&self, function: u32) -> &[u8] {
        &self.functions[function as usize].name
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program")
            .field("modules", &self.modules.len())
            .field("functions", &self.functions.len())
            .finish_non_exhaustive()
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent { module, cause } => write!(f, "{cause}, and {module} includes it"),
            Self::BadInstruction { module, function, position, reason } => {
                write!(f, "bad instruction in {module}: {function} {reason} at {position}")
            }
            Self::Unresolved { module, import, namesake } => {
                write!(f, "unresolved import {import} in {module}")?;
                match namesake {
                    Some(namesake) => write!(f, ": {namesake}"),
                    None => Ok(()),
                }
            }
        }
    }
}

/// Returns the stack trace of some frames, each of whose positions is past its current instruction.
pub(crate) fn trace(program: &Arc<Program>, frames: &[Frame]) -> StackTrace {
    let sites = frames.iter().rev().map(|frame| program.site(frame.function, frame.position));
    StackTrace::new(program.clone(), sites.collect())
}
