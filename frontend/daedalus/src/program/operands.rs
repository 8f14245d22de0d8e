//! Finds the push that each operand comes from, as far as one straight run of instructions shows it.

use hashbrown::HashSet;
use scriptlift_common::check::reachable;

use super::{Op, Program};
use crate::entry::{Entry, Head};

/// An operand that is known: the address of its push, and its entry. A member's object is not known.
#[derive(Clone, Copy)]
pub(crate) struct Pushed {
    pub(crate) address: u32,
    pub(crate) entry: Entry,
}

impl Program {
    /// Gives `visit` the address of each instruction that control can reach without a fault, in order, with its
    /// operands from the deepest to the topmost. A call is taken to pop its parameters and to push its result.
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

        let (mut stack, mut next, mut operands) = (Vec::new(), None, Vec::new());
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
                    Some(Entry { head: Head(head.into()), data })
                }
                Op::PushMember(head) | Op::PushMemberElement(head) => Some(Entry { head, data: 0 }),
                _ => None,
            };
            if pushes > 0 {
                stack.push(entry.map(|entry| Pushed { address, entry }));
            }
            next = Some(address + op.size());
        }
    }
}
