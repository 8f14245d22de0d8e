//! What `scriptlift check` learns about a script without running it.
//!
//! A VM *examines* a script: it lists each [use](HostUse) of a host function, and reports the [findings](Finding) that
//! only it can make. The *bindings* say what a host supplies. Comparing the uses with them is the same in every VM.

mod bindings;
mod signature;

use std::fmt;

use scriptlift_runtime::Text;

pub use self::bindings::{Binding, Bindings, BindingsWriter, Field, HostName};
pub use self::signature::{Parameter, Signature, Types};

/// The kinds of finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// A host function is called, and the bindings lack it.
    Unbound,
    /// A host function has another signature in the bindings than scripts need.
    Signature,
    /// A struct in the bindings differs from its class.
    Class,
    /// Something that a script refers to cannot be found.
    Unresolved,
    /// A name means both a builtin and a script function.
    Shadowed,
    /// An instruction is certain to fault if it is reached.
    Fault,
    /// The scripts need an emulation of Ikarus, a library for Gothic mods.
    Ikarus,
}

impl Kind {
    /// Every kind of finding.
    pub const ALL: [Self; 7] = [
        Self::Unbound,
        Self::Signature,
        Self::Class,
        Self::Unresolved,
        Self::Shadowed,
        Self::Fault,
        Self::Ikarus,
    ];

    /// Returns the kind's name on the command line and in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unbound => "unbound",
            Self::Signature => "signature",
            Self::Class => "class",
            Self::Unresolved => "unresolved",
            Self::Shadowed => "shadowed",
            Self::Fault => "fault",
            Self::Ikarus => "ikarus",
        }
    }
}

/// A function's number, and a bytecode position in it.
pub type Place = (u32, u32);

/// Something that is wrong with a script, or between it and its host.
#[derive(Clone, Debug)]
pub struct Finding {
    /// What kind of thing is wrong.
    pub kind: Kind,
    /// What the finding is about, such as the name of a host function. Together with the kind, it identifies the
    /// finding in a baseline, which is a file of findings that are already known.
    pub subject: Text,
    /// The instruction that the finding is about, if there is one.
    pub place: Option<Place>,
    /// What is wrong, in words. Any of the script's text in it is escaped.
    pub message: String,
}

/// A script's call of a host function, or else its declaration of one that a host may bind.
#[derive(Clone, Debug)]
pub struct HostUse {
    /// The host function.
    pub name: HostName,
    /// The place of the call. A declaration has none, and need not be bound.
    pub place: Option<Place>,
    /// The types that the script passes and expects, if the code shows them.
    pub signature: Option<Signature>,
    /// Whether the name may be that of a function in a file which is missing.
    pub may_be_script: bool,
}

/// All that a VM has found in one script.
#[derive(Clone, Debug, Default)]
pub struct Examination {
    /// The uses of host functions that control can reach, without those of the VM's own builtins.
    pub uses: Vec<HostUse>,
    /// The findings that the VM makes itself, as opposed to those from comparing the uses with the bindings.
    pub findings: Vec<Finding>,
}

impl Examination {
    /// Adds a call of a host function.
    pub fn add_call(&mut self, name: HostName, place: Place, signature: Option<Signature>) {
        self.uses.push(HostUse { name, place: Some(place), signature, may_be_script: false });
    }

    /// Adds a finding.
    pub fn add(
        &mut self,
        kind: Kind,
        subject: &[u8],
        place: Option<Place>,
        message: impl fmt::Display,
    ) {
        self.findings.push(Finding {
            kind,
            subject: subject.into(),
            place,
            message: message.to_string(),
        });
    }

    /// Adds an instruction that is certain to fault. Its subject is the function's name, a slash and the kind of fault.
    pub fn add_fault(
        &mut self,
        function: &[u8],
        place: Place,
        kind: &str,
        message: impl fmt::Display,
    ) {
        self.add(Kind::Fault, &[function, kind.as_bytes()].join(&b'/'), Some(place), message);
    }
}

/// How a VM matches host functions with calls.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    /// Whether names match in any letter case.
    pub ignores_case: bool,
    /// Whether a host function may take fewer parameters than it is given.
    pub allows_fewer_parameters: bool,
    /// Whether a signature in the bindings that omits the result means `void`. Otherwise it means that the result is
    /// unknown.
    pub requires_result: bool,
    /// A function that returns whether a parameter of the first type can take a value of the second.
    pub accepts: fn(&str, &str) -> bool,
}

impl Rules {
    /// The rules of a VM whose names are case-sensitive, and whose types do not convert.
    pub const STRICT: Self = Self {
        ignores_case: false,
        allows_fewer_parameters: false,
        requires_result: false,
        accepts: |wanted, given| wanted == given,
    };
}

/// Returns, in ascending order, the positions that control can reach from `starts`. `successors` returns the positions
/// that can follow a given one.
pub fn reachable<S: IntoIterator<Item = Option<u32>>>(
    starts: impl IntoIterator<Item = u32>,
    successors: impl Fn(u32) -> S,
) -> Vec<u32> {
    let mut reached = hashbrown::HashSet::new();
    let mut pending = Vec::from_iter(starts);
    while let Some(position) = pending.pop() {
        if reached.insert(position) {
            pending.extend(successors(position).into_iter().flatten());
        }
    }
    let mut positions = Vec::from_iter(reached);
    positions.sort_unstable();
    positions
}
