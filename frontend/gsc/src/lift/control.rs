//! Jumps and switches.

use scriptlift_runtime::abi::ExitReason;
use scriptlift_ssa::{BinaryOp, Comparison, Flow, Type, UnaryOp, Value};

use super::Lifter;
use super::cases::{Cases, Site};
use super::heap::Memory;
use super::operand::Operand;
use crate::script::{Op, Table, Target};
use crate::slot::Tag;
use crate::work;

/// A conditional jump.
#[derive(Clone, Copy)]
pub(super) struct Fork {
    pub(super) when: bool,
    pub(super) keeps: bool,
    pub(super) target: Target,
}

/// Takes `count`, which is 0 or 1, from the loop guard. Firing it is left to the interpreter.
fn count_jump(lifter: &mut Lifter, count: Value) {
    let left = lifter.load_as(Memory::jumps_left(), Type::I64);
    let has_any = lifter.compare_const(Comparison::Ne, left, 0);
    lifter.guard(has_any, ExitReason::Fault);
    let count = lifter.unary(UnaryOp::Extend, count);
    let left = lifter.binary(BinaryOp::Sub, left, count);
    lifter.store(Memory::jumps_left(), left);
}

/// Sends the path on which a condition holds to `target`, and goes on with the other if there is one.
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
    pushed.into_iter().for_each(|pushed| lifter.push(pushed));
    send(lifter, target);
    other.map(|other| lifter.rejoin(vec![other]))
}

fn send(lifter: &mut Lifter, target: u32) {
    let path = lifter.set_aside();
    lifter.send(path, target);
}

impl Site<'_> {
    pub(super) fn jump(self, lifter: &mut Lifter, target: Target) -> Flow {
        if target.is_back {
            let one = lifter.int(1);
            count_jump(lifter, one);
        }
        Flow::To(target.position)
    }

    /// The jump that comes next, if it leads forward.
    pub(super) fn next_fork(self) -> Option<Fork> {
        match self.subject.body.ops[self.next as usize] {
            Op::Branch { when, keeps, target }
                if !target.is_back && target.position > self.next =>
            {
                Some(Fork { when, keeps, target })
            }
            _ => None,
        }
    }

    pub(super) fn branch(self, lifter: &mut Lifter, fork: Fork) -> Flow {
        let condition = self.peek(lifter, 0);
        if fork.target.is_back || fork.target.position <= self.first {
            let (is_int, int) = (condition.is(lifter, Tag::Int), condition.word(lifter));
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

    /// Pops some operands, and sends the current path either way by the truth of an int.
    pub(super) fn take(self, lifter: &mut Lifter, fork: Fork, truth: Value, pops: u32) {
        lifter.stack.discard(pops);
        let jumps =
            lifter.compare_const(if fork.when { Comparison::Ne } else { Comparison::Eq }, truth, 0);
        self.part_ways(lifter, fork, jumps);
    }

    fn part_ways(self, lifter: &mut Lifter, fork: Fork, jumps: Value) {
        let kept = fork.keeps.then(|| Operand::constant(lifter, Tag::Int, fork.when.into()));
        if send_if(lifter, jumps, fork.target.position, kept).is_some() {
            send(lifter, self.next);
        }
    }

    /// Has the interpreter take the jump in the remaining cases, and sees where it has led.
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
            self.part_ways(lifter, fork, jumps);
        });
        Flow::Left
    }

    pub(super) fn switch(self, lifter: &mut Lifter, table: &Table) -> Flow {
        let (key, work) = (self.peek(lifter, 0), work::of_switch(table.cases.len()));
        if work > 0 {
            // What is no key is not searched for.
            let is_key = key.is_key(lifter);
            lifter.guard(is_key, ExitReason::Fault);
            self.charge_work(lifter, work);
        }
        let mut cases = Cases::new(lifter);
        for kind in [Tag::Int, Tag::String] {
            cases.divert(lifter, |lifter, tests| {
                let (word, is_key) = (key.require(lifter, tests, kind)?, key.is_key(lifter));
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
                unmatched.into_iter().for_each(|()| send(lifter, table.otherwise.position));
                Some(())
            });
        }
        // What is no key matches no case.
        cases.divert_rest(lifter, |lifter| {
            self.delegate(lifter, 1, 0);
            send(lifter, table.otherwise.position);
        });
        Flow::Left
    }
}
