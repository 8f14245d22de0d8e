//! Finds the regular bodies: those that never pop below their own arguments, nor run far through
//! other bodies' code.
//!
//! Little else needs proving, because native code keeps the data stack exact wherever it stops.
//! Leftover entries only make a height inexact, and a bad instruction is just an exit.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::OnceLock;

use scriptlift_common::flow::{self, Cause, Successors};
use scriptlift_runtime::{Height, Irregular, Outline};

use crate::program::Op;
use crate::{Program, Type};

/// The most instructions that a body may reach outside its own code. A compiler's reach none, and
/// without a bound every body could have the whole file analysed and compiled again.
const MAX_BORROWED: usize = 256;

/// What has been found out so far. Most bodies are never asked about.
#[derive(Debug, Default)]
pub(crate) struct Analysis {
    outlines: Vec<OnceLock<Box<Result<Outline, Irregular>>>>,
    /// Each body's address and number, sorted.
    starts: OnceLock<Vec<(u32, u32)>>,
    /// For each routine, the number of instructions that call it.
    call_sites: OnceLock<Vec<u32>>,
}

impl Analysis {
    pub(crate) fn new(bodies: u32) -> Self {
        Self { outlines: (0..bodies).map(|_| OnceLock::new()).collect(), ..Self::default() }
    }
}

impl Program {
    pub(crate) fn outline(&self, function: u32) -> Result<&Outline, Irregular> {
        let verdict = self.analysis.outlines[function as usize]
            .get_or_init(|| Box::new(self.analyse(function)));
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
        let starts = self.analysis.starts.get_or_init(|| {
            let addresses = self.routines.iter().map(|body| body.start);
            let mut starts: Vec<_> = addresses.zip(0..self.bodies).collect();
            starts.sort_unstable();
            starts
        });
        let start = self.routines[function as usize].start;
        let next = starts.get(starts.partition_point(|&other| other <= (start, function)));
        start..next.map_or(u32::MAX, |&(end, _)| end)
    }

    fn analyse(&self, function: u32) -> Result<Outline, Irregular> {
        let body = self.routines[function as usize];
        let initial = Height::Exactly(body.parameters);
        let (own, mut borrowed) = (self.own_code(function), BTreeSet::new());
        let solution = flow::solve(body.start, initial, |at, height| {
            if !own.contains(&at) && borrowed.insert(at) && borrowed.len() > MAX_BORROWED {
                return Err("runs too far through other bodies' code");
            }
            self.step(at, height, body.result.is_some())
        })?;
        let callee =
            |at| if let Some(Op::Call(callee)) = self.valid_op(at) { Some(callee) } else { None };
        let calls_host = |&at: &u32| {
            matches!(self.valid_op(at), Some(Op::CallExternal(_) | Op::Store(Type::Text)))
                || self.is_trap_site(at, body.result.is_some())
        };
        let calls_host = solution.facts.keys().any(calls_host);
        Ok(Outline { calls_host, ..solution.outline(callee, |_| false) })
    }

    fn step(
        &self,
        position: u32,
        height: &mut Height,
        has_result: bool,
    ) -> Result<Successors, Cause> {
        let Some(op) = self.valid_op(position) else {
            return Ok([None; 2]);
        };
        match op {
            Op::Return => return Ok([None; 2]),
            Op::Jump(target) => return Ok([Some(target), None]),
            // A trap pushes nothing.
            _ if self.is_trap_site(position, has_result) => {
                *height = Height::AtLeast(height.lowest());
                return Ok([Some(position + op.size()), None]);
            }
            _ => {}
        }
        let (pops, pushes) = self.stack_effect(op);
        let popped = height.plus(-(pops as i32));
        *height =
            popped.and_then(|height| height.plus(pushes as i32)).ok_or("pops below its frame")?;
        let target = if let Op::JumpIfZero(target) = op { Some(target) } else { None };
        Ok([Some(position + op.size()), target.filter(|&target| self.holds(target))])
    }
}
