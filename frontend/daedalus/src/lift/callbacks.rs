//! The instructions that a callback of the host's finishes: traps, overrides and naked externals.
//!
//! Native code calls out for each, and goes on unless the callback has made a detour that it does not know of.

use scriptlift_runtime::abi::ExitReason;
use scriptlift_runtime::{Assumption, Assumptions, FlowSummary};
use scriptlift_ssa::{Flow, Place, Region, Value};

use super::operand::Operand;
use super::{HOST_WRITES, Lifter, Translator, push, register};
use crate::Program;
use crate::analysis::Detours;
use crate::entry::Head;
use crate::machine::{HelperId, NO_JUMP};
use crate::program::WITH_WORD;

/// The flow_summary of an overridden function, as its callers see it.
pub(super) static CALL_OUT: FlowSummary = FlowSummary {
    instructions: 1,
    loops: Vec::new(),
    callees: Vec::new(),
    suspends: false,
    calls_host: true,
    has_natural_loops: true,
};

/// A function's flow_summary with the detours that the host has made in it, unless there are none or they make it
/// irregular.
pub(super) fn outline_with_detours(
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
    /// Whether the host has overridden a function, or has made an external naked.
    pub(super) fn is_call_out(&self, routine: u32) -> bool {
        self.allowed.is_broken(Assumption::PlainCall(routine))
    }

    /// Whether the stack may have any height after the instruction being lifted.
    pub(super) fn is_unbalanced(&self, lifter: &Lifter) -> bool {
        !lifter.is_inlined() && self.detours.unbalanced.contains(&self.position)
    }

    /// The target of the jump that native code follows from the instruction being lifted, which may reach a raw
    /// callback. The function is compiled again if the host makes another detour in it.
    pub(super) fn jump_target(&self, lifter: &mut Lifter) -> Option<u32> {
        let function = lifter.function();
        let mut count = 0;
        while self.allowed.is_broken(Assumption::Detours { function, count }) {
            count += 1;
        }
        lifter.expect(Assumption::Detours { function, count });
        self.detours.jumps.get(&self.position).copied().filter(|_| !lifter.is_inlined())
    }

    /// Has the machine carry out a call, whose arguments stay on the stack meanwhile.
    pub(super) fn call_out(&self, lifter: &mut Lifter, routine: u32) -> Flow {
        let (callee, target) = (self.program.routines[routine as usize], self.jump_target(lifter));
        let has_jumped = self.call_back(lifter, HelperId::CallHost, routine, target);
        lifter.stack.discard(callee.parameters);
        if callee.result.is_some() {
            lifter.push(Operand::InMemory);
        }
        follow(has_jumped, target, self.position + WITH_WORD)
    }

    pub(super) fn is_at_trap_site(&self, lifter: &Lifter) -> bool {
        let has_result = self.program.routines[lifter.function() as usize].result.is_some();
        self.program.is_trap_site(self.position, has_result)
    }

    /// Pushes a constant, unless the host has set a trap for it. Then it calls out, and pushes nothing.
    pub(super) fn push_or_trap(&self, lifter: &mut Lifter, head: Head, cell: u32) -> Flow {
        let (symbol, _) = self.program.layout.cell(cell);
        let (target, next) = (self.jump_target(lifter), self.position + WITH_WORD);
        let flags = lifter.context_address(register!(trapped));
        let is_trapped = lifter.load(Place::new(Region::FIXED, flags, symbol as usize * 4));
        if target.is_some() {
            lifter.guard(is_trapped, ExitReason::Rare);
            let has_jumped = self.call_back(lifter, HelperId::Trap, symbol, target);
            return follow(has_jumped, target, next);
        }
        let without_trap = lifter.split(is_trapped);
        self.call_back(lifter, HelperId::Trap, symbol, None);
        let with_trap = lifter.set_aside();
        lifter.rejoin(vec![without_trap]);
        let cell = lifter.word(cell);
        push(lifter, head, cell);
        let without_trap = lifter.set_aside();
        lifter.rejoin(vec![with_trap, without_trap]);
        Flow::To(next)
    }

    /// Calls out for a routine or a symbol. Gives a condition that holds if the callback has jumped to `target`.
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

/// Where control goes after a call-out.
pub(super) fn follow(has_jumped: Value, target: Option<u32>, next: u32) -> Flow {
    match target {
        Some(target) => Flow::Branch(has_jumped, target, next),
        None => Flow::To(next),
    }
}
