//! Executes the instructions that the interpreter leaves to the machine. After a fault the top frame stays at the
//! instruction, and the operands that had been popped by then are gone.

use super::{State, work};
use crate::explanation::Cause;
use crate::fault::Failure;
use crate::program::{Op, WITH_WORD};
use crate::stack_entry::StackEntry;
use crate::{FaultKind, Type, ops};

impl<H> State<H> {
    /// Executes `op`, the top frame's current instruction, with all its checks.
    #[inline(never)]
    pub(super) fn step(&mut self, op: Op) -> Result<(), Failure> {
        let position = self.core.top().position;
        let mut next = position + op.size();
        match op {
            Op::Trap(symbol) => return self.call_trap(symbol, position),
            Op::Call(function) => return self.start_call(function, position),
            Op::Return if self.allows_underflow => {
                if self.core.height() < self.core.top().base {
                    self.charge(work::STEP)?;
                }
                return Ok(self.return_even_after_underflow()?);
            }
            Op::Return => return Ok(self.return_now()?),
            Op::JumpIfZero(target) => match self.pop(Type::Int, position)? {
                0 if target as usize >= self.program.ops.len() => {
                    return Err(FaultKind::Target.into());
                }
                0 => next = target,
                _ => {}
            },
            Op::Store(ty) => return self.assign(op, ty, position),
            Op::StoreInt | Op::AddTo | Op::SubFrom | Op::MulBy | Op::DivBy => {
                return self.assign(op, Type::Int, position);
            }
            _ => {
                let left = self.pop(Type::Int, position)? as i32;
                let right = if op.operands() == Some(2) {
                    self.pop(Type::Int, position)? as i32
                } else {
                    0
                };
                self.push(StackEntry::value(Type::Int, ops::operate(op, left, right)? as u32))?;
            }
        }
        self.core.top_mut().position = next;
        Ok(())
    }

    /// Executes the call of a body at `position`. It makes a frame unless the host overrides the body.
    #[inline]
    pub(super) fn start_call(&mut self, function: u32, position: u32) -> Result<(), Failure> {
        if self.raw.is_naked(function) {
            return self.call_naked(function, position);
        }
        let execution = &mut self.core;
        let frame = ops::frame(&self.program, execution, function, execution.height(), 0)?;
        execution.top_mut().position = position + WITH_WORD;
        if self.bound[function as usize] != 0 {
            return self.call_host(function);
        }
        let is_below_caller = frame.base < execution.top().base;
        execution.push(frame);
        // Native code also gets here for a function whose override has been removed, which costs no work.
        if is_below_caller || self.locals.cells.contains_key(&function) {
            self.begin_special_call()?;
        }
        Ok(())
    }

    /// Pops a target and a value of the type `ty`, and executes the assignment `op` at `position`.
    fn assign(&mut self, op: Op, ty: Type, position: u32) -> Result<(), Failure> {
        self.collect_if_due()?;
        let target = self.pop_entry().ok_or(FaultKind::Empty)?;
        if !target.head.is_reference() {
            return Err(Cause::NotAReference(target).into());
        }
        let value = self.pop(ty, position)?;
        self.write(target, op, ty, value, position)
    }

    /// Returns from the top frame.
    pub(super) fn return_now(&mut self) -> Result<(), FaultKind> {
        let execution = &mut self.core;
        let frame = execution.top();
        let height = execution.height() as usize;
        let result = self.program.routines[frame.function as usize].result;
        let height = ops::repair(&mut self.stack, height, frame.base as usize, result)?;
        execution.set_height(height as u32);
        execution.registers.current = execution.pop().extra;
        self.restore_locals();
        Ok(())
    }
}
