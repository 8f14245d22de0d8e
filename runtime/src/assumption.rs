//! The assumptions on which compiled code may speculate.
//!
//! The JIT compiles a function under all the assumptions that the requesting machine has not broken. When a machine
//! breaks one, it drops the code that relies on it and requests new code. The code in an object file is correct without
//! any assumption. It may only *expect* one, and take frequent side exits if that is false.

use std::sync::Arc;

use hashbrown::HashSet;
use serde::{Deserialize, Serialize};

/// A condition that compiled code relies on, and that a host or a script can make false.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Assumption {
    /// Calls of the function with this index run its bytecode, so an inlined copy is valid.
    Body(u32),
    /// The constant with this VM-defined number has the value in the file, so it can be folded.
    Constant(u32),
    /// The host has bound a function to the import with this VM-defined number.
    Bound(u32),
    /// The host has not asked to be notified of the instructions that scripts execute without calling the host.
    Unobserved,
    /// The function with this index uses no member that is accessed through host callbacks.
    DirectAccess(u32),
    /// A deferred call of the function with this index normally returns without a side exit, so its callers need no
    /// entry point after the call.
    Quiet(u32),
    /// No two members share their memory, as they could in the host's structs.
    DistinctMembers,
    /// A function seldom meets types other than those in its type feedback. The number is the VM's for that feedback.
    Types(u32),
    /// A function seldom meets types other than those in the recordings that guided an object file's compilation. The
    /// number is the VM's for that function, and is the same in every process.
    GuidedTypes(u32),
    /// A call of this function or import needs no *call-out*, in which the machine executes the whole instruction.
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
    /// The host has broken only `count` of the `NoJump` and `Balanced` assumptions in `function`.
    Detours {
        /// The function's index.
        function: u32,
        /// The number of broken `NoJump` and `Balanced` assumptions.
        count: u32,
    },
    /// The machine does not count the variables that refer to each object.
    Uncounted,
}

/// The assumptions that code is allowed to make. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Assumptions {
    /// The assumptions that are not allowed, or `None` if no assumption is allowed.
    broken: Option<Arc<HashSet<Assumption>>>,
}

impl Assumptions {
    /// The set that allows no assumption.
    pub const NONE: Self = Self { broken: None };

    /// Returns the set that allows every assumption.
    pub fn all() -> Self {
        Self { broken: Some(Arc::default()) }
    }

    /// Returns whether an assumption is allowed.
    pub fn contains(&self, assumption: Assumption) -> bool {
        self.broken.as_ref().is_some_and(|broken| !broken.contains(&assumption))
    }

    /// Returns whether a machine has broken an assumption. Under [`NONE`](Self::NONE), none is known to be broken.
    pub fn is_broken(&self, assumption: Assumption) -> bool {
        self.broken.as_ref().is_some_and(|broken| broken.contains(&assumption))
    }

    /// Returns the assumptions that a machine has broken, in no particular order.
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
