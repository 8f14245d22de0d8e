//! Finds the regular bodies: those that never pop below their own arguments, nor run far through
//! other bodies' code.
//!
//! Little else needs proving, because native code keeps the data stack exact wherever it stops.
//! Leftover entries only make a height inexact, and a bad instruction is just an exit. Where the height is
//! inexact, native code tests for the entries that it pops.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::OnceLock;

use scriptlift_common::flow::{self, Cause, Successors};
use scriptlift_runtime::{Assumption, Assumptions, FlowSummary, Height, Irregular};

use crate::program::Op;
use crate::{Program, Type};

/// The most instructions that a body may reach outside its own code. A compiler's reach none, and
/// without a bound every body could have the whole file analysed and compiled again.
const MAX_BORROWED: usize = 256;

/// What has been found out so far. Most bodies are never asked about.
#[derive(Debug, Default)]
pub(crate) struct Analysis {
    flow_summaries: Vec<OnceLock<Box<Result<FlowSummary, Irregular>>>>,
    /// For each routine, the number of instructions that call it.
    call_sites: OnceLock<Vec<u32>>,
}

impl Analysis {
    pub(crate) fn new(bodies: u32) -> Self {
        Self { flow_summaries: (0..bodies).map(|_| OnceLock::new()).collect(), ..Self::default() }
    }
}

/// The [detours](crate::machine) that the host's callbacks have made on one machine.
#[derive(Default)]
pub(crate) struct Detours {
    /// For each position that a callback has jumped from, the target. None of these positions is unbalanced.
    pub(crate) jumps: BTreeMap<u32, u32>,
    /// The positions after which the stack may have any height.
    pub(crate) unbalanced: BTreeSet<u32>,
}

impl Detours {
    /// The detours that a machine has reported by breaking assumptions.
    pub(crate) fn of(allowed: &Assumptions) -> Self {
        let mut detours = Self::default();
        for assumption in allowed.broken() {
            match assumption {
                Assumption::NoJump { from, to } => drop(detours.jumps.insert(from, to)),
                Assumption::Balanced(position) => drop(detours.unbalanced.insert(position)),
                _ => {}
            }
        }
        detours.jumps.retain(|from, _| !detours.unbalanced.contains(from));
        detours
    }
}

impl Program {
    pub(crate) fn flow_summary(&self, function: u32) -> Result<&FlowSummary, Irregular> {
        let verdict = self.analysis.flow_summaries[function as usize]
            .get_or_init(|| Box::new(self.analyse(function, &Detours::default())));
        verdict.as_ref().as_ref().map_err(|&irregular| irregular)
    }

    /// The instruction at `position`, unless all that it can do is fault.
    pub(crate) fn valid_op(&self, position: u32) -> Option<Op> {
        self.ops.get(position as usize).copied().filter(|op| match *op {
            Op::OffEnd | Op::Invalid(..) => false,
            Op::Jump(target) => self.holds(target),
            Op::Call(function) => self.holds(self.routines[function as usize].start),
            _ => true,
        })
    }

    /// The number of instructions in the file that call a function.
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

    pub(crate) fn holds(&self, address: u32) -> bool {
        (address as usize) < self.ops.len()
    }

    /// From a body's address to the next one's. Of several at one address, the last has the code.
    fn own_code(&self, function: u32) -> Range<u32> {
        let starts = self.starts();
        let start = self.routines[function as usize].start;
        let next = starts.get(starts.partition_point(|&other| other <= (start, function)));
        start..next.map_or(u32::MAX, |&(end, _)| end)
    }

    /// The flow_summary of a body in which the host makes these detours.
    pub(crate) fn analyse(
        &self,
        function: u32,
        detours: &Detours,
    ) -> Result<FlowSummary, Irregular> {
        let body = self.routines[function as usize];
        let initial = Height::Exactly(body.parameters);
        let (own, mut borrowed) = (self.own_code(function), BTreeSet::new());
        let solution = flow::solve(body.start, initial, |at, height| {
            if !own.contains(&at) && borrowed.insert(at) && borrowed.len() > MAX_BORROWED {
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
            Op::JumpIfZero(to) => target = Some(to).filter(|&to| self.holds(to)),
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
            // A trap pushes nothing, and there is sure to be one only where it has jumped.
            *height = Height::AtLeast(height.lowest());
        }
        if detours.unbalanced.contains(&position) {
            *height = Height::AtLeast(0);
        }
        Ok([Some(position + op.size()), target])
    }
}
