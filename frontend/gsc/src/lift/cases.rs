//! An instruction's inline cases, and the helper for the rest.

use scriptlift_runtime::abi::ExitReason;
use scriptlift_ssa::{Comparison, Flow, Operand as _, Path, Region, Regions, Value};

use super::Lifter;
use super::heap::{CHANGED_BY_HELPERS, CHANGED_BY_LEAVES, LOCALS, Memory};
use super::operand::{Cell, Operand, View};
use crate::analysis::{Shape, Subject};
use crate::machine::HelperId;
use crate::ops::{Binary, Unary};
use crate::script::{Call, Op, Variable};
use crate::slot::Types;

/// Some instructions that are translated as one.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub(super) subject: Subject<'a>,
    pub(super) memory: Memory,
    /// Before the first.
    pub(super) shape: &'a Shape,
    pub(super) first: u32,
    pub(super) next: u32,
    /// Whether helpers are preferred to inline code.
    pub(super) is_compact: bool,
}

/// The paths that have failed a case's tests.
#[derive(Default)]
pub(super) struct Tests(Vec<Path<Operand>>);

/// Cases that are tried in turn. None may have an effect before its last test.
pub(super) struct Cases {
    untaken: Tests,
    done: Vec<Path<Operand>>,
    has_any: bool,
}

impl Site<'_> {
    pub(super) fn on(self) -> Flow {
        Flow::To(self.next)
    }

    /// Whether feedback or a loop shows that the instructions run often, so that they are worth more cases.
    pub(super) fn is_hot(self, lifter: &Lifter) -> bool {
        !lifter.is_compact() && (self.subject.speculation.is_some() || lifter.is_in_hot_code())
    }

    /// The operand `depth` under the top.
    pub(super) fn peek(self, lifter: &mut Lifter, depth: u32) -> View {
        self.local(lifter, self.shape.slots.len() - 1 - depth as usize)
    }

    /// The slot at an index of the frame. Guards have made sure of its types if there is feedback.
    pub(super) fn local(self, lifter: &mut Lifter, index: usize) -> View {
        let view = super::slot(lifter, self.memory, self.shape, index, self.shape.slots[index]);
        if self.subject.speculation.is_some() { view.certain(lifter) } else { view }
    }

    /// Reads a field or an element as the result, if it has one of the types that are expected of that.
    pub(super) fn read(
        self,
        lifter: &mut Lifter,
        tests: &mut Tests,
        cell: Cell,
        is_borrowed: bool,
    ) -> Option<Operand> {
        let expected = self.subject.expected(self.next);
        if expected == Types::ANY {
            return Some(self.memory.read(lifter, cell, is_borrowed));
        }
        cell.view(Types::ANY).require(lifter, tests, expected)?;
        let value = cell.view(expected).certain(lifter).moved(lifter);
        self.memory.share_unless(lifter, is_borrowed, value.view(cell, expected));
        Some(value)
    }

    /// Pushes the result that a helper has left in memory. It is guarded here, so that the inline cases need no guard.
    fn push_result(self, lifter: &mut Lifter) {
        lifter.push(Operand::IN_MEMORY);
        let expected = self.subject.expected(self.next);
        if expected != Types::ANY {
            let cell = Cell(lifter.stack.peek(0).1.word(0));
            let fits = cell.view(Types::ANY).is(lifter, expected);
            lifter.guard_after(fits, ExitReason::Miss, self.next);
            let result = cell.view(expected).certain(lifter).moved(lifter);
            lifter.stack.discard(1);
            lifter.push(result);
        }
    }

    /// Counts all the instructions.
    pub(super) fn charge(self, lifter: &mut Lifter) {
        lifter.charge_for(self.next - self.first);
    }

    /// Counts [work](crate::work) against the budget. No exit to this instruction may follow, or the
    /// interpreter would count it again.
    pub(super) fn charge_work(self, lifter: &mut Lifter, work: usize) {
        if work > 0 {
            let work = lifter.word(work as u32);
            lifter.try_helper(HelperId::Charge, &[work], ExitReason::Fault);
        }
    }

    /// Has the interpreter carry the instructions out.
    pub(super) fn delegate(self, lifter: &mut Lifter, pops: u32, pushes: u32) -> Flow {
        // The commonest have helpers that need not decode them.
        let is_string = |&types: &Types| types == Types::STRING;
        let (helper, words): (_, &[u32]) = match self.subject.body.ops
            [self.first as usize..self.next as usize]
        {
            [Op::Binary(Binary::Add)] if self.shape.slots.iter().rev().take(2).any(is_string) => {
                (HelperId::Join, &[])
            }
            [Op::Binary(operator)] => (HelperId::Binary, &[operator as u32]),
            [Op::Unary(Unary::Size)] => (HelperId::Size, &[]),
            [Op::EndOn] => (HelperId::EndOn, &[]),
            [Op::EmptyArray] => (HelperId::EmptyArray, &[]),
            [Op::Call(Call { import: Some(import), is_method, is_thread: true, .. })] => {
                (HelperId::Spawn, &[import, is_method.into()])
            }
            _ => (HelperId::Steps, &[self.first]),
        };
        let arguments = Vec::from_iter(words.iter().map(|&word| lifter.word(word)));
        self.call_helper(lifter, helper, &arguments, pops, pushes)
    }

    pub(super) fn call_helper(
        self,
        lifter: &mut Lifter,
        helper: HelperId,
        arguments: &[Value],
        pops: u32,
        pushes: u32,
    ) -> Flow {
        let writes_local = matches!(
            self.subject.body.ops[self.first as usize],
            Op::Refer { variable: Variable::Local(_), .. }
        );
        let regions: Regions = CHANGED_BY_HELPERS.with(
            // Compact code keeps no local in a register across a call, where it would only be spilled.
            if self.is_compact || (writes_local && !matches!(helper, HelperId::StepElement)) {
                LOCALS
            } else {
                Region::SLOTS
            },
        );
        lifter.host_call(helper, arguments, regions, self.next);
        lifter.stack.discard(pops);
        (0..pushes).for_each(|_| lifter.push(Operand::IN_MEMORY));
        self.on()
    }
}

impl Tests {
    /// Goes on where the condition holds, unless it never does.
    pub(super) fn require(&mut self, lifter: &mut Lifter, condition: Value) -> Option<()> {
        match lifter.as_const(condition) {
            Some(constant) => return (constant != 0).then_some(()),
            None => self.0.push(lifter.split(condition)),
        }
        Some(())
    }

    /// Calls a helper that needs no exact machine, and goes on with its result unless it declines.
    pub(super) fn try_leaf(
        &mut self,
        lifter: &mut Lifter,
        helper: HelperId,
        arguments: &[Value],
    ) -> Option<Value> {
        let writes = match helper {
            HelperId::Character | HelperId::LacksField => Regions::NONE,
            _ => CHANGED_BY_LEAVES,
        };
        let result = lifter.writing_helper(helper, arguments, writes);
        let is_done = lifter.compare_const(Comparison::Ne, result, -1);
        self.require(lifter, is_done).map(|()| result)
    }
}

impl Cases {
    pub(super) fn new(lifter: &mut Lifter) -> Self {
        lifter.charge();
        Self { untaken: Tests(vec![lifter.set_aside()]), done: Vec::new(), has_any: false }
    }

    /// Adds a case that sends its paths on by itself. It gives nothing if its tests cannot hold.
    pub(super) fn divert(
        &mut self,
        lifter: &mut Lifter,
        case: impl FnOnce(&mut Lifter, &mut Tests) -> Option<()>,
    ) -> bool {
        if self.untaken.0.is_empty() {
            return false;
        }
        lifter.rejoin(std::mem::take(&mut self.untaken.0));
        let is_possible = case(lifter, &mut self.untaken).is_some();
        if !is_possible {
            self.untaken.0.push(lifter.set_aside());
        }
        self.has_any |= is_possible;
        is_possible
    }

    /// Adds a case that goes on with the next instruction.
    pub(super) fn add(
        &mut self,
        lifter: &mut Lifter,
        case: impl FnOnce(&mut Lifter, &mut Tests) -> Option<()>,
    ) {
        if self.divert(lifter, case) {
            self.done.push(lifter.set_aside());
        }
    }

    /// Adds a case that goes on with the next instruction. It is cold, unless it is the first.
    pub(super) fn add_seldom(
        &mut self,
        lifter: &mut Lifter,
        case: impl FnOnce(&mut Lifter, &mut Tests) -> Option<()>,
    ) {
        let is_cold = self.has_any;
        self.add(lifter, |lifter, tests| {
            if is_cold {
                lifter.mark_cold();
            }
            case(lifter, tests)
        });
    }

    /// Adds the cases that `nested` adds, after the tests that they share.
    pub(super) fn nest<T>(
        &mut self,
        lifter: &mut Lifter,
        shared: impl FnOnce(&mut Lifter, &mut Tests) -> Option<T>,
        nested: impl FnOnce(&mut Lifter, &mut Self, T),
    ) {
        let mut done = Vec::new();
        self.divert(lifter, |lifter, tests| {
            let found = shared(lifter, tests)?;
            let mut cases = Self::new(lifter);
            nested(lifter, &mut cases, found);
            tests.0.append(&mut cases.untaken.0);
            done = cases.done;
            Some(())
        });
        self.done.append(&mut done);
    }

    /// Adds a case that replaces some operands by its result.
    pub(super) fn give(
        &mut self,
        lifter: &mut Lifter,
        pops: u32,
        case: impl FnOnce(&mut Lifter, &mut Tests) -> Option<Operand>,
    ) {
        self.add(lifter, |lifter, tests| {
            let result = case(lifter, tests)?;
            lifter.stack.discard(pops);
            lifter.push(result);
            Some(())
        });
    }

    /// Adds the last case, which takes whatever is left and seldom runs.
    pub(super) fn divert_rest(
        &mut self,
        lifter: &mut Lifter,
        case: impl FnOnce(&mut Lifter),
    ) -> bool {
        let is_cold = self.has_any;
        self.divert(lifter, |lifter, _| {
            if is_cold {
                lifter.mark_cold();
            }
            case(lifter);
            Some(())
        })
    }

    /// The same, for one that goes on. Then the paths meet.
    pub(super) fn or_else(mut self, lifter: &mut Lifter, case: impl FnOnce(&mut Lifter)) {
        if self.divert_rest(lifter, case) {
            self.done.push(lifter.set_aside());
        }
        self.join(lifter);
    }

    /// Makes one path of cases that leave nothing over.
    pub(super) fn join(self, lifter: &mut Lifter) {
        debug_assert!(self.untaken.0.is_empty());
        lifter.rejoin(self.done);
    }

    /// Makes one path of the cases. What they leave over fails the tests of the case that they are in.
    pub(super) fn join_or_fail(mut self, lifter: &mut Lifter, tests: &mut Tests) {
        tests.0.append(&mut self.untaken.0);
        lifter.rejoin(self.done);
    }

    pub(super) fn or_delegate(
        self,
        lifter: &mut Lifter,
        site: Site<'_>,
        pops: u32,
        pushes: u32,
    ) -> Flow {
        self.or_call(lifter, site, pops, pushes, |lifter| _ = site.delegate(lifter, pops, 0))
    }

    /// Ends with a call of a helper, which pops the operands and leaves any results in memory.
    pub(super) fn or_call(
        self,
        lifter: &mut Lifter,
        site: Site<'_>,
        pops: u32,
        pushes: u32,
        call: impl FnOnce(&mut Lifter),
    ) -> Flow {
        let is_alone = !self.has_any;
        self.or_else(lifter, |lifter| {
            // The operands underneath stay as the other cases know them, so nothing is merged.
            let mut stack = lifter.stack.clone();
            call(lifter);
            if !is_alone {
                stack.discard(pops);
                lifter.stack = stack;
            }
            match pushes {
                1 if !is_alone => site.push_result(lifter),
                _ => (0..pushes).for_each(|_| lifter.push(Operand::IN_MEMORY)),
            }
        });
        site.on()
    }
}
