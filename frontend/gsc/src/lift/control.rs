//! Jumps and switches.

use scriptlift_runtime::abi::ExitReason;
use scriptlift_ssa::{BinaryOp, Comparison, Flow, Type, UnaryOp, Value};

use super::Lifter;
use super::cases::{Cases, OpGroup};
use super::heap::Memory;
use super::operand::Operand;
use crate::script::{Op, Table, Target};
use crate::slot::Tag;
use crate::work;

/// A conditional jump. The fields are those of [`Op::Branch`].
#[derive(Clone, Copy)]
pub(super) struct Fork {
    pub(super) when: bool,
    pub(super) keeps: bool,
    pub(super) target: Target,
}

/// Subtracts `count`, which is 0 or 1, from the backward jumps that are left before a loop is taken to be infinite. If
/// none are left, a side exit leaves the instruction to the interpreter.
fn count_jump(lifter: &mut Lifter, count: Value) {
    let left = lifter.load_as(Memory::jumps_left(), Type::I64);
    let has_any = lifter.compare_const(Comparison::Ne, left, 0);
    lifter.guard(has_any, ExitReason::Fault);
    let count = lifter.unary(UnaryOp::Extend, count);
    let left = lifter.binary(BinaryOp::Sub, left, count);
    lifter.store(Memory::jumps_left(), left);
}

/// Sends the path on which `condition` holds to `target`, after pushing any `pushed` on it, and continues on the other
/// path. Returns `None` if the condition always holds, so that there is no other.
fn send_if(
    lifter: &mut Lifter,
    condition: Value,
    target: u32,
    pushed: Option<Operand>,
) -> Option<()> {
    let other = match lifter.as_const(condition) {
        Some(0) => return Some(()),
        Some(_) => None,
        None => Some(lifter.split(condition)),
    };
    if let Some(pushed) = pushed {
        lifter.push(pushed);
    }
    send(lifter, target);
    other.map(|other| lifter.merge_paths(vec![other]))
}

/// Ends the current path with a jump to the position `target`.
fn send(lifter: &mut Lifter, target: u32) {
    let path = lifter.save_path();
    lifter.send(path, target);
}

impl OpGroup<'_> {
    /// Translates an unconditional jump. A backward one counts toward the limit that detects infinite loops.
    pub(super) fn jump(self, lifter: &mut Lifter, target: Target) -> Flow {
        if target.is_back {
            let one = lifter.int(1);
            count_jump(lifter, one);
        }
        Flow::To(target.position)
    }

    /// Returns the conditional jump that follows this group, if there is one and it leads forward.
    pub(super) fn next_fork(self) -> Option<Fork> {
        match self.context.body.ops[self.next as usize] {
            Op::Branch { when, keeps, target }
                if !target.is_back && target.position > self.next =>
            {
                Some(Fork { when, keeps, target })
            }
            _ => None,
        }
    }

    /// Translates a conditional jump, with inline code for an int condition. Any other condition takes a side exit if
    /// the jump leads backward, and otherwise calls a helper.
    pub(super) fn branch(self, lifter: &mut Lifter, fork: Fork) -> Flow {
        let condition = self.peek(lifter, 0);
        if fork.target.is_back || fork.target.position <= self.first {
            let is_int = condition.is(lifter, Tag::Int);
            let int = condition.word(lifter);
            lifter.guard(is_int, ExitReason::Rare);
            let jumps = lifter.compare_const(
                if fork.when { Comparison::Ne } else { Comparison::Eq },
                int,
                0,
            );
            if fork.target.is_back {
                count_jump(lifter, jumps);
            }
            lifter.stack.discard(1);
            return Flow::Branch(jumps, fork.target.position, self.next);
        }
        let mut cases = Cases::new(lifter);
        cases.divert(lifter, |lifter, tests| {
            condition.require(lifter, tests, Tag::Int).map(|int| self.take(lifter, fork, int, 1))
        });
        self.or_delegate_fork(lifter, cases, fork, 1)
    }

    /// Pops `pops` operands, and emits the conditional jump `fork` on whether the int `truth` is nonzero.
    pub(super) fn take(self, lifter: &mut Lifter, fork: Fork, truth: Value, pops: u32) {
        lifter.stack.discard(pops);
        let jumps =
            lifter.compare_const(if fork.when { Comparison::Ne } else { Comparison::Eq }, truth, 0);
        self.send_both_ways(lifter, fork, jumps);
    }

    /// Sends the current path to the fork's target where `jumps` holds, and otherwise to the next instruction.
    fn send_both_ways(self, lifter: &mut Lifter, fork: Fork, jumps: Value) {
        let kept = fork.keeps.then(|| Operand::constant(lifter, Tag::Int, fork.when.into()));
        if send_if(lifter, jumps, fork.target.position, kept).is_some() {
            send(lifter, self.next);
        }
    }

    /// Ends the inline cases of a conditional jump, which pops `pops` operands, by having the interpreter take the jump
    /// on the remaining paths. It then branches on the position that the interpreter has reached.
    pub(super) fn or_delegate_fork(
        self,
        lifter: &mut Lifter,
        mut cases: Cases,
        fork: Fork,
        pops: u32,
    ) -> Flow {
        cases.divert_rest(lifter, |lifter| {
            self.delegate(lifter, pops, 0);
            let position = lifter.frame_position();
            let jumps = lifter.compare_const(Comparison::Ne, position, self.next.into());
            self.send_both_ways(lifter, fork, jumps);
        });
        Flow::Left
    }

    /// Translates a `switch` to a series of comparisons: one series for an int key, and one for a string. A helper
    /// reports any other key.
    pub(super) fn switch(self, lifter: &mut Lifter, table: &Table) -> Flow {
        let key = self.peek(lifter, 0);
        let work = work::of_switch(table.cases.len());
        if work > 0 {
            // A value that cannot be a key is not searched for, so it must not be charged.
            let is_key = key.is_key(lifter);
            lifter.guard(is_key, ExitReason::Fault);
            self.charge_work(lifter, work);
        }
        let mut cases = Cases::new(lifter);
        for kind in [Tag::Int, Tag::String] {
            cases.divert(lifter, |lifter, tests| {
                let word = key.require(lifter, tests, kind)?;
                let is_key = key.is_key(lifter);
                if kind == Tag::Int {
                    tests.require(lifter, is_key)?;
                }
                lifter.stack.discard(1);
                let unmatched = table.cases.iter().filter(|&&(tag, ..)| tag == kind).try_for_each(
                    |&(_, case, target)| {
                        let case = if kind == Tag::Int {
                            lifter.word(case)
                        } else {
                            self.memory.link(lifter, case)
                        };
                        let is_match = lifter.compare(Comparison::Eq, word, case);
                        send_if(lifter, is_match, target.position, None)
                    },
                );
                if unmatched.is_some() {
                    send(lifter, table.otherwise.position);
                }
                Some(())
            });
        }
        // A value that cannot be a key matches no case.
        cases.divert_rest(lifter, |lifter| {
            self.delegate(lifter, 1, 0);
            send(lifter, table.otherwise.position);
        });
        Flow::Left
    }
}
