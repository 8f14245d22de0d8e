//! Finds the push that each operand comes from, where that push is in the same basic block.

use hashbrown::HashSet;
use scriptlift_common::check::reachable;

use super::{Op, Program};
use crate::stack_entry::{Head, StackEntry};

/// An operand whose push is known: the address of the push, and the stack entry that it makes. A member's object is not
/// known.
#[derive(Clone, Copy)]
pub(crate) struct Pushed {
    pub(crate) address: u32,
    pub(crate) entry: StackEntry,
}

impl Program {
    /// Calls `visit` with the address, the instruction and the operands of each instruction that control can reach
    /// without a fault, in order. The operands go from the deepest to the topmost, and are `None` where their push is
    /// not known. A call is assumed to pop its parameters and to push its result.
    pub(crate) fn visit_operands(&self, mut visit: impl FnMut(u32, Op, &[Option<Pushed>])) {
        let op_at = |address: u32| self.ops.get(address as usize).copied().unwrap_or(Op::OffEnd);
        let successors = |address: u32| match op_at(address) {
            Op::Return | Op::OffEnd => [None; 2],
            Op::Jump(target) => [Some(target), None],
            Op::JumpIfZero(target) => [Some(address + Op::JumpIfZero(target).size()), Some(target)],
            op => [Some(address + op.size()), None],
        };
        let starts = self.routines[..self.bodies as usize].iter().map(|body| body.start);
        let reached = reachable(starts.clone(), successors);
        let mut joins: HashSet<u32> = starts.collect();
        for &address in &reached {
            if let Op::Jump(target) | Op::JumpIfZero(target) = op_at(address) {
                joins.insert(target);
            }
        }

        let mut stack = Vec::new();
        let mut next = None;
        let mut operands = Vec::new();
        for address in reached {
            let op = op_at(address);
            if next != Some(address) || joins.contains(&address) {
                stack.clear();
            }
            let (pops, pushes) = self.stack_effect(op);
            let known = stack.len().min(pops as usize);
            operands.clear();
            operands.resize((pops as usize - known).min(super::MAX_ARGUMENTS), None);
            operands.extend(stack.drain(stack.len() - known..));
            visit(address, op, &operands);

            let entry = match op {
                Op::Push(head, data) | Op::PushElement(head, data) => {
                    Some(StackEntry { head: Head(head.into()), data })
                }
                Op::PushMember(head) | Op::PushMemberElement(head) => {
                    Some(StackEntry { head, data: 0 })
                }
                _ => None,
            };
            if pushes > 0 {
                stack.push(entry.map(|entry| Pushed { address, entry }));
            }
            next = Some(address + op.size());
        }
    }
}
