//! Lifts the instructions that a host callback finishes: traps, and calls of overrides and naked externals.
//!
//! Native code calls out for each, and continues unless the callback has made a detour that the code was not compiled
//! for.

use scriptlift_runtime::abi::ExitReason;
use scriptlift_runtime::{Assumption, Assumptions, FlowSummary};
use scriptlift_ssa::{Flow, Place, Region, Value};

use super::operand::Operand;
use super::{HOST_WRITES, Lifter, Translator, push, register};
use crate::Program;
use crate::analysis::Detours;
use crate::machine::{HelperId, NO_JUMP};
use crate::program::WITH_WORD;
use crate::stack_entry::Head;

/// The flow summary of an overridden function, as its callers see it.
pub(super) static CALL_OUT: FlowSummary = FlowSummary {
    instructions: 1,
    loops: Vec::new(),
    callees: Vec::new(),
    suspends: false,
    calls_host: true,
    has_natural_loops: true,
};

/// Analyses a function's control flow with its [`Detours`]: the jumps and stack changes that the host's callbacks have
/// made, as `allowed` records them. Returns the summary and the detours, or `None` if the function has none or cannot
/// be compiled with them.
pub(super) fn flow_summary_with_detours(
    program: &Program,
    function: u32,
    allowed: &Assumptions,
) -> Option<(FlowSummary, Detours)> {
    if !allowed.is_broken(Assumption::Detours { function, count: 0 }) {
        return None;
    }
    let detours = Detours::of(allowed);
    let flow_summary = program.analyse(function, &detours).ok()?;
    Some((flow_summary, detours))
}

impl Translator<'_> {
    /// Returns whether calls of `routine` must be left to the machine, because the host has overridden it or has bound
    /// it to a naked function, which pops its own arguments.
    pub(super) fn is_call_out(&self, routine: u32) -> bool {
        self.allowed.is_broken(Assumption::PlainCall(routine))
    }

    /// Returns whether the stack may have any height after the instruction being lifted.
    pub(super) fn is_unbalanced(&self, lifter: &Lifter) -> bool {
        !lifter.is_inlined() && self.detours.unbalanced.contains(&self.position)
    }

    /// Returns the address to which a host callback has been seen to jump from the instruction being lifted, so that
    /// native code can branch there. Returns `None` if there is no such jump, or in inlined code. It also arranges for
    /// the function to be compiled again if a callback makes a new jump or stack change in it.
    pub(super) fn jump_target(&self, lifter: &mut Lifter) -> Option<u32> {
        let function = lifter.function();
        let mut count = 0;
        while self.allowed.is_broken(Assumption::Detours { function, count }) {
            count += 1;
        }
        lifter.expect(Assumption::Detours { function, count });
        self.detours.jumps.get(&self.position).copied().filter(|_| !lifter.is_inlined())
    }

    /// Lifts a call of an override, or of an external that is bound to a naked function (one that pops its own
    /// arguments). A helper executes the whole call, so the arguments stay on the stack for it. `routine` is the
    /// callee's index in `Program::routines`.
    pub(super) fn call_out(&self, lifter: &mut Lifter, routine: u32) -> Flow {
        let callee = self.program.routines[routine as usize];
        let target = self.jump_target(lifter);
        let has_jumped = self.call_back(lifter, HelperId::CallHost, routine, target);
        lifter.stack.discard(callee.parameters);
        if callee.result.is_some() {
            lifter.push(Operand::InMemory);
        }
        follow(has_jumped, target, self.position + WITH_WORD)
    }

    /// Returns whether the instruction being lifted pushes a constant int that nothing uses. Only at such a push does
    /// native code test for a trap, a host callback that runs in place of the push.
    pub(super) fn is_at_trap_site(&self, lifter: &Lifter) -> bool {
        let has_result = self.program.routines[lifter.function() as usize].result.is_some();
        self.program.is_trap_site(self.position, has_result)
    }

    /// Lifts the push of a constant int that nothing uses; `head` and `cell` are the words of the reference. If the
    /// host has set a trap (a callback) for the constant, the code calls it and pushes nothing. Otherwise it pushes the
    /// reference. Where the trap has been seen to jump, the case without a trap is a side exit.
    pub(super) fn push_or_trap(&self, lifter: &mut Lifter, head: Head, cell: u32) -> Flow {
        let (symbol, _) = self.program.layout.cell(cell);
        let target = self.jump_target(lifter);
        let next = self.position + WITH_WORD;
        let flags = lifter.context_address(register!(trapped));
        let is_trapped = lifter.load(Place::new(Region::FIXED, flags, symbol as usize * 4));
        if target.is_some() {
            lifter.guard(is_trapped, ExitReason::Rare);
            let has_jumped = self.call_back(lifter, HelperId::Trap, symbol, target);
            return follow(has_jumped, target, next);
        }
        let without_trap = lifter.split(is_trapped);
        self.call_back(lifter, HelperId::Trap, symbol, None);
        let with_trap = lifter.save_path();
        lifter.merge_paths(vec![without_trap]);
        let cell = lifter.word(cell);
        push(lifter, head, cell);
        let without_trap = lifter.save_path();
        lifter.merge_paths(vec![with_trap, without_trap]);
        Flow::To(next)
    }

    /// Emits a call of `helper` for `operand`, which is a routine or a symbol. Returns a condition that holds if the
    /// callback has jumped to `target`.
    fn call_back(
        &self,
        lifter: &mut Lifter,
        helper: HelperId,
        operand: u32,
        target: Option<u32>,
    ) -> Value {
        let args = [lifter.word(operand), lifter.word(target.unwrap_or(NO_JUMP))];
        lifter.stack.revise(Operand::after_write);
        // The callback replaces the operands by its results, and so writes the height too.
        lifter.host_call(helper, &args, HOST_WRITES.with(Region::CONTEXT), self.position)
    }
}

/// Returns the control flow after a helper that has run a host callback: to `target` if there is one and `has_jumped`
/// holds, and otherwise to `next`.
pub(super) fn follow(has_jumped: Value, target: Option<u32>, next: u32) -> Flow {
    match target {
        Some(target) => Flow::Branch(has_jumped, target, next),
        None => Flow::To(next),
    }
}
