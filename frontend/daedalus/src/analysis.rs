//! Finds the regular bodies: those that never pop below their own arguments.
//!
//! Little else needs proving, because native code keeps the data stack exact wherever it stops.
//! Leftover entries only make a height inexact, and a bad instruction is just an exit.

use std::sync::OnceLock;

use scriptlift_common::flow::{self, Cause, Successors};
use scriptlift_runtime::{Height, Irregular, Outline};

use crate::Program;
use crate::program::Op;

/// For each body, what has been found out so far. Most are never asked about.
pub(crate) type Outlines = Vec<OnceLock<Box<Result<Outline, Irregular>>>>;

impl Program {
    pub(crate) fn outline(&self, function: u32) -> Result<&Outline, Irregular> {
        let verdict =
            self.outlines[function as usize].get_or_init(|| Box::new(self.analyse(function)));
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

    pub(crate) fn holds(&self, address: u32) -> bool {
        (address as usize) < self.ops.len()
    }

    fn analyse(&self, function: u32) -> Result<Outline, Irregular> {
        let body = self.routines[function as usize];
        let initial = Height::Exactly(body.parameters);
        let solution = flow::solve(body.start, initial, |at, height| self.step(at, height))?;
        let callee =
            |at| if let Some(Op::Call(callee)) = self.valid_op(at) { Some(callee) } else { None };
        Ok(solution.outline(callee, |_| false))
    }

    fn step(&self, position: u32, height: &mut Height) -> Result<Successors, Cause> {
        let Some(op) = self.valid_op(position) else {
            return Ok([None; 2]);
        };
        let (pops, pushes) = match op {
            Op::Return => return Ok([None; 2]),
            Op::Jump(target) => return Ok([Some(target), None]),
            Op::JumpIfZero(_) => (1, 0),
            Op::StoreInt | Op::Store(_) | Op::AddTo | Op::SubFrom | Op::MulBy | Op::DivBy => (2, 0),
            Op::Call(routine) | Op::CallExternal(routine) => {
                let callee = self.routines[routine as usize];
                (callee.parameters, callee.result.is_some().into())
            }
            _ => op.operands().map_or((0, 0), |operands| (operands, 1)),
        };
        let popped = height.plus(-(pops as i32));
        *height = popped.and_then(|height| height.plus(pushes)).ok_or("pops below its frame")?;
        let target = if let Op::JumpIfZero(target) = op { Some(target) } else { None };
        Ok([Some(position + op.size()), target.filter(|&target| self.holds(target))])
    }
}
