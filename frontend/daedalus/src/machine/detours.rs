//! Tells the compiler where the host's callbacks have taken scripts.
//!
//! A *detour* is what a raw callback does that its instruction would not: it *jumps* to another instruction, or it
//! leaves the stack *unbalanced*. Ikarus's loops are made of such jumps. The machine reports each detour by breaking an
//! assumption, and the function is compiled again. A jump is then a branch of the native code, and an unbalanced
//! instruction is followed by an entry point for any height.

use hashbrown::{HashMap, HashSet};
use scriptlift_runtime::Assumption;

use super::State;

/// The most times that detours may cause one function to be compiled again.
const MAX_RECOMPILATIONS: u32 = 16;

/// The detours that this machine has seen and reported.
#[derive(Default)]
pub(super) struct Detours {
    /// For each position that the host has jumped from, its first target. Native code follows no other.
    jumps: HashMap<u32, u32>,
    /// The position of the most recent jump. It saves a loop the look-up in `jumps`.
    latest_jump: Option<u32>,
    /// The positions at which the host has left the stack unbalanced.
    unbalanced: HashSet<u32>,
    /// For each function, the number of its detours.
    counts: HashMap<u32, u32>,
}

impl Detours {
    /// Returns the jumps that native code may follow, as pairs of source and target.
    pub(super) fn jumps(&self) -> impl Iterator<Item = (u32, u32)> {
        self.jumps.iter().map(|(&from, &to)| (from, to))
    }
}

impl<H> State<H> {
    /// Notes that the host has moved the top frame from one instruction to another.
    #[inline]
    pub(super) fn note_jump(&mut self, from: u32, to: u32) {
        if self.detours.latest_jump.replace(from) != Some(from)
            && self.core.is_tiered()
            && !self.detours.jumps.contains_key(&from)
        {
            self.detours.jumps.insert(from, to);
            self.review_traps_after_jump(from, to);
            self.report_detour(Assumption::NoJump { from, to });
        }
    }

    /// Notes that a host callback at `position` has changed the stack in another way than that instruction would, so
    /// that the function is compiled again to expect any height there.
    pub(super) fn note_unbalanced(&mut self, position: u32) {
        if self.core.is_tiered() && self.detours.unbalanced.insert(position) {
            self.report_detour(Assumption::Balanced(position));
        }
    }

    /// Reports a detour, which is a jump or an unexpected stack change by a host callback. It invalidates the
    /// assumption `broken`, and has the top frame's function compiled again, at most `MAX_RECOMPILATIONS` times.
    #[cold]
    fn report_detour(&mut self, broken: Assumption) {
        self.core.invalidate(broken);
        let function = self.core.top().function;
        let count = self.detours.counts.entry(function).or_default();
        if *count < MAX_RECOMPILATIONS {
            self.core.invalidate(Assumption::Detours { function, count: *count });
            *count += 1;
        }
    }
}
