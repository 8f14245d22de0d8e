//! What compiled code may take for granted.
//!
//! The JIT compiles a function under all the assumptions that the requesting machine has not broken. When a machine
//! breaks one, it drops the code that relies on it and asks again. The code in an object file is right without any
//! assumption. It may only *expect* one, and exit often if that is untrue.

use std::sync::Arc;

use hashbrown::HashSet;
use serde::{Deserialize, Serialize};

/// Something that compiled code takes for granted, and that a host or a script can make untrue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Assumption {
    /// Calls of this function, which was inlined, run its bytecode.
    Body(u32),
    /// This constant, which was folded, has the value in the file. The VM numbers its constants.
    Constant(u32),
    /// The host has a function for this import. The VM numbers its imports.
    Bound(u32),
    /// The host is not told of the instructions that scripts carry out by themselves.
    Unobserved,
    /// This function uses no member that lives behind the host's callbacks.
    DirectAccess(u32),
    /// A deferred call of this function returns as a rule, so its callers need no entry after it.
    Quiet(u32),
    /// No two members share their memory, as they could in the host's structs.
    DistinctMembers,
    /// A function seldom meets other types than the interpreter has seen. The VM numbers its records of them.
    Types(u32),
    /// A function seldom meets other types than it did in the recordings that have guided an object file. The VM numbers
    /// its functions, in the same way in every process.
    GuidedTypes(u32),
    /// A call of this function or import needs no call-out, in which the machine carries out the whole instruction.
    PlainCall(u32),
    /// The host does not move a script from the instruction at `from` to that at `to`.
    NoJump {
        /// The position of the instruction that calls the host.
        from: u32,
        /// The position at which the script goes on.
        to: u32,
    },
    /// The host leaves the stack as the instruction at this position would.
    Balanced(u32),
    /// Of the assumptions `NoJump` and `Balanced`, the host has broken only so many in a function.
    Detours {
        /// The function.
        function: u32,
        /// The number of those assumptions.
        count: u32,
    },
    /// The machine does not count the variables that refer to each object.
    Uncounted,
}

/// The assumptions that code is allowed to make. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Assumptions {
    /// All are allowed but these, unless none is.
    broken: Option<Arc<HashSet<Assumption>>>,
}

impl Assumptions {
    /// Allows no assumption.
    pub const NONE: Self = Self { broken: None };

    /// Allows every assumption.
    pub fn all() -> Self {
        Self { broken: Some(Arc::default()) }
    }

    /// Whether an assumption is allowed.
    pub fn contains(&self, assumption: Assumption) -> bool {
        self.broken.as_ref().is_some_and(|broken| !broken.contains(&assumption))
    }

    /// Whether a machine has broken an assumption. Under [`NONE`](Self::NONE), none is known to be broken.
    pub fn is_broken(&self, assumption: Assumption) -> bool {
        self.broken.as_ref().is_some_and(|broken| broken.contains(&assumption))
    }

    /// The assumptions that a machine has broken, in no particular order.
    pub fn broken(&self) -> impl Iterator<Item = Assumption> {
        self.broken.iter().flat_map(|broken| broken.iter().copied())
    }

    /// Stops allowing an assumption.
    pub fn remove(&mut self, assumption: Assumption) {
        if self.contains(assumption)
            && let Some(broken) = &mut self.broken
        {
            Arc::make_mut(broken).insert(assumption);
        }
    }
}

impl Default for Assumptions {
    fn default() -> Self {
        Self::all()
    }
}
