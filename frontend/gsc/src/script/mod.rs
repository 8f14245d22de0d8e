//! One module, decoded. It does not depend on what it is linked with.
//!
//! Besides its stack, the VM has two registers. *F* holds the object whose field is about to be used, and *R* holds a
//! reference to the variable that is about to be written. An instruction that sets one *feeds* the next instruction if
//! that uses it. A *chain* is a run of instructions in which each feeds the next. Outside a chain, both registers are
//! *fresh*: they refer to nothing.

mod decode;
mod import;
mod op;
mod peephole;

use std::sync::Arc;

use hashbrown::HashMap;
use scriptlift_runtime::{Assumption, Fingerprint, Text};
use smallvec::SmallVec;

pub use self::import::Import;
pub(crate) use self::op::{Call, Local, Op, Selector, Table, Target, Variable};
use crate::container::Flaw;

/// One decoded module.
pub(crate) struct Script {
    /// The hash of the module's file and of whether developer blocks run.
    pub(crate) fingerprint: Fingerprint,
    /// The hash of the module's file alone.
    pub(crate) file_hash: Fingerprint,
    /// Whether developer blocks run.
    pub(crate) is_developer: bool,
    pub(crate) name: Text,
    pub(crate) includes: Vec<Text>,
    pub(crate) functions: Vec<Arc<Body>>,
    pub(crate) imports: Vec<ImportUse>,
    /// What belongs in each of the module's link words.
    pub(crate) links: Vec<Link>,
    pub(crate) strings: Vec<Text>,
    /// The functions of each name, leaving out any with no more parameters than an earlier one.
    exports: HashMap<Text, SmallVec<[u32; 1]>>,
}

/// One decoded function.
pub(crate) struct Body {
    pub(crate) name: Text,
    pub(crate) parameters: u8,
    pub(crate) is_autoexec: bool,
    /// The name of each local, as a number in the module's strings.
    pub(crate) locals: Vec<u32>,
    pub(crate) ops: Vec<Op>,
    /// The file offset of each instruction.
    pub(crate) offsets: Vec<u32>,
    pub(crate) tables: Vec<Table>,
    /// The file offset of the first instruction that does not decode, and what is wrong with it.
    pub(crate) first_flaw: Option<(u32, Flaw)>,
    pub(crate) feedback: crate::feedback::Feedback,
}

/// An import, and what the code does with it.
pub(crate) struct ImportUse {
    pub(crate) import: Import,
    /// Whether the import is called, rather than referenced or started as a thread.
    is_plain_call: bool,
    /// Whether the import is in a developer block that is skipped.
    pub(crate) is_dormant: bool,
}

impl ImportUse {
    /// Returns whether the import can resolve to a builtin. An import with a namespace asks for a script function.
    pub(crate) fn may_be_builtin(&self) -> bool {
        self.is_plain_call && self.import.namespace.is_empty()
    }
}

/// What belongs in a link word.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Link {
    Import(u32),
    String(u32),
    /// The number of the animation tree that a string names.
    Tree(u32),
    /// The index of the table entry at which a field was last found. It starts as 0.
    Hint,
}

impl Body {
    /// Returns the position of the instruction at a file offset, if one starts there.
    pub(crate) fn position_at(&self, offset: u32) -> Option<u32> {
        // Code that lies before the function's start comes last.
        let rank = |offset: &u32| offset.wrapping_sub(self.offsets[0]);
        self.offsets.binary_search_by_key(&rank(&offset), rank).ok().map(|position| position as u32)
    }
}

impl Script {
    /// Returns the index of the first function of a name that has at least `arguments` parameters.
    pub(crate) fn export(&self, name: &Text, arguments: u8) -> Option<u32> {
        let mut functions = self.exports.get(name)?.iter().copied();
        functions.find(|&function| self.functions[function as usize].parameters >= arguments)
    }

    /// Returns the assumption under which an object file's code for the function at `index` relies on the types in a
    /// guide. Two functions may get the same assumption, which only makes one lose its code with the other.
    pub(crate) fn guided_types(&self, index: u32) -> Assumption {
        let module =
            self.fingerprint.as_bytes().first_chunk().expect("a hash is longer than a word");
        Assumption::GuidedTypes(u32::from_le_bytes(*module).wrapping_add(index))
    }

    /// Returns the number of instructions in all the module's functions.
    pub(crate) fn instructions(&self) -> usize {
        self.functions.iter().map(|body| body.ops.len()).sum()
    }
}

/// Normalises an identifier for comparison, by putting it in lower case.
pub(crate) fn identifier(name: &[u8]) -> Text {
    if !name.iter().any(u8::is_ascii_uppercase) {
        return name.into();
    }
    let lower: smallvec::SmallVec<[u8; 64]> = name.iter().map(u8::to_ascii_lowercase).collect();
    lower[..].into()
}

/// Normalises a module's path for comparison: in lower case, with single forward slashes.
pub(crate) fn module_path(path: &[u8]) -> Text {
    let parts =
        path.split(|byte| b"/\\".contains(byte)).filter(|part| !matches!(part, [] | [b'.']));
    identifier(&parts.collect::<Vec<_>>().join(&b'/'))
}
