//! Finds the *regular* bodies, which are those that can be compiled. A regular body never pops below its own arguments,
//! and does not run far through other bodies' code.
//!
//! Little else needs proving, because native code keeps the data stack exact wherever it stops. Leftover stack entries
//! only make a height inexact, and a bad instruction is just a side exit. Where the height is inexact, native code
//! guards that the stack entries which it pops exist.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use scriptlift_common::flow::{self, Cause, Successors};
use scriptlift_runtime::{Assumption, Assumptions, FlowSummary, Height, Irregular};

use crate::program::Op;
use crate::{Program, Type};

/// The most instructions that a body may reach outside its own code. Bodies that a compiler has written reach none.
/// Without a bound, every body could cause the whole file to be analysed and compiled again.
const MAX_FOREIGN_INSTRUCTIONS: usize = 256;

/// The *detours* that the host's callbacks have made on one machine: jumps, and changes to the stack's height that the
/// instruction itself would not make.
#[derive(Default)]
pub(crate) struct Detours {
    /// For each position that a callback has jumped from, the target. None of these positions is unbalanced.
    pub(crate) jumps: BTreeMap<u32, u32>,
    /// The positions after which the stack may have any height.
    pub(crate) unbalanced: BTreeSet<u32>,
}

impl Detours {
    /// Returns the detours that a machine has reported by breaking assumptions.
    pub(crate) fn of(allowed: &Assumptions) -> Self {
        let mut detours = Self::default();
        for assumption in allowed.broken() {
            match assumption {
                Assumption::NoJump { from, to } => {
                    detours.jumps.insert(from, to);
                }
                Assumption::Balanced(position) => {
                    detours.unbalanced.insert(position);
                }
                _ => {}
            }
        }
        detours.jumps.retain(|from, _| !detours.unbalanced.contains(from));
        detours
    }
}

impl Program {
    /// Returns the cached result of the flow analysis of the script function `function`, or the reason why it cannot be
    /// compiled. The analysis assumes that the host's callbacks make no [`Detours`].
    pub(crate) fn flow_summary(&self, function: u32) -> Result<&FlowSummary, Irregular> {
        let verdict = self.analysis.flow_summaries[function as usize]
            .get_or_init(|| Box::new(self.analyse(function, &Detours::default())));
        verdict.as_ref().as_ref().map_err(|&irregular| irregular)
    }

    /// Returns the instruction at `position`, unless all that it can do is fault.
    pub(crate) fn valid_op(&self, position: u32) -> Option<Op> {
        self.ops.get(position as usize).copied().filter(|op| match *op {
            Op::OffEnd | Op::Invalid(..) => false,
            Op::Jump(target) => self.contains_address(target),
            Op::Call(function) => self.contains_address(self.routines[function as usize].start),
            _ => true,
        })
    }

    /// Returns the number of instructions in the file that call a function.
    pub(crate) fn call_sites(&self, function: u32) -> u32 {
        let counts = self.analysis.call_sites.get_or_init(|| {
            let mut counts = vec![0; self.routines.len()];
            for op in &self.ops {
                if let Op::Call(callee) = *op {
                    counts[callee as usize] += 1;
                }
            }
            counts
        });
        counts[function as usize]
    }

    /// Returns whether an address lies inside the code.
    pub(crate) fn contains_address(&self, address: u32) -> bool {
        (address as usize) < self.ops.len()
    }

    /// Returns the addresses from a body's start to the next body's. Of several bodies at one address, the last owns
    /// the code.
    fn own_code(&self, function: u32) -> Range<u32> {
        let starts = self.starts();
        let start = self.routines[function as usize].start;
        let next = starts.get(starts.partition_point(|&other| other <= (start, function)));
        start..next.map_or(u32::MAX, |&(end, _)| end)
    }

    /// Analyses the control flow and the stack heights of the script function `function`, including the jumps and stack
    /// changes that the host's callbacks make (`detours`). Returns the summary that the lifter needs, or the reason why
    /// the function cannot be compiled.
    pub(crate) fn analyse(
        &self,
        function: u32,
        detours: &Detours,
    ) -> Result<FlowSummary, Irregular> {
        let body = self.routines[function as usize];
        let initial = Height::Exactly(body.parameters);
        let own = self.own_code(function);
        let mut foreign = BTreeSet::new();
        let solution = flow::solve(body.start, initial, |at, height| {
            if !own.contains(&at) && foreign.insert(at) && foreign.len() > MAX_FOREIGN_INSTRUCTIONS
            {
                return Err("runs too far through other bodies' code");
            }
            self.step(at, height, body.result.is_some(), detours)
        })?;
        let callee =
            |at| if let Some(Op::Call(callee)) = self.valid_op(at) { Some(callee) } else { None };
        let calls_host = |&at: &u32| {
            matches!(self.valid_op(at), Some(Op::CallExternal(_) | Op::Store(Type::Text)))
                || self.is_trap_site(at, body.result.is_some())
        };
        let calls_host = solution.facts.keys().any(calls_host);
        Ok(FlowSummary { calls_host, ..solution.flow_summary(callee, |_| false) })
    }

    /// Applies the instruction at `position` to the stack's `height`, and returns its successors. This is the transfer
    /// function of the flow analysis. `has_result` says whether the body returns a value.
    fn step(
        &self,
        position: u32,
        height: &mut Height,
        has_result: bool,
        detours: &Detours,
    ) -> Result<Successors, Cause> {
        let Some(op) = self.valid_op(position) else {
            return Ok([None; 2]);
        };
        let mut target = detours.jumps.get(&position).copied();
        match op {
            Op::Return => return Ok([None; 2]),
            Op::Jump(target) => return Ok([Some(target), None]),
            Op::JumpIfZero(to) => target = Some(to).filter(|&to| self.contains_address(to)),
            _ => {}
        }
        if !self.is_trap_site(position, has_result) {
            let (pops, pushes) = self.stack_effect(op);
            *height = match *height {
                Height::Exactly(height) => Height::Exactly(
                    height.checked_sub(pops).ok_or("pops below its frame")? + pushes,
                ),
                Height::AtLeast(lowest) => Height::AtLeast(lowest.saturating_sub(pops) + pushes),
            };
        } else if target.is_none() {
            // A trap pushes nothing, but the site is only known to have a trap if the host has jumped from it.
            *height = Height::AtLeast(height.lowest());
        }
        if detours.unbalanced.contains(&position) {
            *height = Height::AtLeast(0);
        }
        Ok([Some(position + op.size()), target])
    }
}
