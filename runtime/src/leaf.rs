//! Calls of host functions that have promised not to touch the machine.
//!
//! Native code calls such a *leaf* without writing its frames and its fuel to memory. So whatever would show
//! or need them is refused inside a leaf, in every engine, and the VM makes the broken promise a fault.

use crate::Core;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LeafCall {
    None,
    InProgress,
    Broken,
}

impl<X> Core<X> {
    /// Notes that a leaf is about to be called.
    #[inline(always)]
    pub fn begin_leaf(&mut self) {
        self.leaf_call.set(LeafCall::InProgress);
    }

    /// Notes that the leaf has ended. Returns whether it has kept its promise.
    #[inline(always)]
    pub fn end_leaf(&mut self) -> bool {
        self.leaf_call.replace(LeafCall::None) != LeafCall::Broken
    }

    /// Whether a leaf is running, so that nothing may be collected.
    #[inline]
    pub fn is_in_leaf(&self) -> bool {
        self.leaf_call.get() != LeafCall::None
    }

    /// Whether a leaf is running, and has broken its promise.
    pub fn is_in_broken_leaf(&self) -> bool {
        self.leaf_call.get() == LeafCall::Broken
    }

    /// Returns whether the host may use the frames and the fuel. In a leaf it may not, and has now broken
    /// its promise.
    #[inline]
    pub fn admits_host(&self) -> bool {
        if self.is_in_leaf() {
            crate::cold_path();
            self.leaf_call.set(LeafCall::Broken);
            return false;
        }
        true
    }
}
