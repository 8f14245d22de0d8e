//! Checks on *leaves*: host functions that have promised not to touch the machine.
//!
//! Native code calls a leaf without writing its frames and its fuel to memory. So every operation that would show or
//! need them is refused inside a leaf, in every engine, and the VM turns the broken promise into a fault.

use crate::Core;

/// The state of the current leaf call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LeafCall {
    /// No leaf is running.
    None,
    /// A leaf is running, and has not touched the machine.
    InProgress,
    /// A leaf is running, and has tried to use the frames or the fuel.
    Broken,
}

impl<X> Core<X> {
    /// Records that a *leaf* is about to be called. A leaf is a host function that has promised not to touch the
    /// machine, so native code calls it without writing its frames and fuel to memory.
    #[inline(always)]
    pub fn begin_leaf(&mut self) {
        self.leaf_call.set(LeafCall::InProgress);
    }

    /// Records that the [leaf](Self::begin_leaf) has returned. Returns whether it kept its promise not to touch the
    /// machine.
    #[inline(always)]
    pub fn end_leaf(&mut self) -> bool {
        self.leaf_call.replace(LeafCall::None) != LeafCall::Broken
    }

    /// Returns whether a [leaf](Self::begin_leaf) is running. No garbage may be collected then.
    #[inline]
    pub fn is_in_leaf(&self) -> bool {
        self.leaf_call.get() != LeafCall::None
    }

    /// Returns whether a [leaf](Self::begin_leaf) is running and has tried to touch the machine.
    pub fn is_in_broken_leaf(&self) -> bool {
        self.leaf_call.get() == LeafCall::Broken
    }

    /// Returns whether the host may use the frames and the fuel. Inside a [leaf](Self::begin_leaf) it may not: this
    /// then returns `false`, and records that the leaf has broken its promise.
    #[inline]
    pub fn check_not_in_leaf(&self) -> bool {
        if self.is_in_leaf() {
            crate::cold_path();
            self.leaf_call.set(LeafCall::Broken);
            return false;
        }
        true
    }
}
