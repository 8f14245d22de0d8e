//! Builds an instruction's inline cases, and the call of a helper for the rest.
//!
//! A *case* is some tests followed by the code for when they hold. The paths that fail a test go on to the next case.
//! The closure that emits a case returns `None` if its tests are known at compile time never to hold.

use scriptlift_runtime::abi::ExitReason;
use scriptlift_ssa::{Comparison, Flow, Operand as _, Path, Region, Regions, Value};

use super::Lifter;
use super::heap::{CHANGED_BY_HELPERS, CHANGED_BY_LEAVES, LOCALS, Memory};
use super::operand::{Cell, Operand, View};
use crate::analysis::{FunctionContext, Shape};
use crate::machine::HelperId;
use crate::ops::{Binary, Unary};
use crate::script::{Call, Op, Variable};
use crate::slot::Types;

/// One instruction, or several consecutive ones that are translated as one, with what is known before them.
#[derive(Clone, Copy)]
pub(super) struct OpGroup<'a> {
    pub(super) context: FunctionContext<'a>,
    pub(super) memory: Memory,
    /// The types of the frame's slots before the first instruction.
    pub(super) shape: &'a Shape,
    /// The position of the first instruction.
    pub(super) first: u32,
    /// The position after the last instruction.
    pub(super) next: u32,
    /// Whether helpers are preferred to inline code.
    pub(super) is_compact: bool,
}

/// The paths that have failed a case's tests.
#[derive(Default)]
pub(super) struct Tests(Vec<Path<Operand>>);

/// A builder for cases that are tried in turn. No case may have an effect before its last test.
pub(super) struct Cases {
    /// The paths that no case has taken yet.
    untaken: Tests,
    /// The paths that have finished a case, and continue with the next instruction.
    done: Vec<Path<Operand>>,
    /// Whether any case so far can be taken.
    has_any: bool,
}

impl OpGroup<'_> {
    /// Returns the flow that continues with the instruction after this group.
    pub(super) fn fall_through(self) -> Flow {
        Flow::To(self.next)
    }

    /// Returns whether feedback or a loop shows that the instructions run often, so that they are worth more inline
    /// fast paths.
    pub(super) fn is_hot(self, lifter: &Lifter) -> bool {
        !lifter.is_compact() && (self.context.speculation.is_some() || lifter.is_in_hot_code())
    }

    /// Returns the operand that is `depth` slots under the top.
    pub(super) fn peek(self, lifter: &mut Lifter, depth: u32) -> View {
        self.local(lifter, self.shape.slots.len() - 1 - depth as usize)
    }

    /// Returns the slot at an index of the frame. If there is feedback, guards have already checked its types.
    pub(super) fn local(self, lifter: &mut Lifter, index: usize) -> View {
        let view = super::slot(lifter, self.memory, self.shape, index, self.shape.slots[index]);
        if self.context.speculation.is_some() { view.with_constant_tag(lifter) } else { view }
    }

    /// Reads the field or the element in the memory slot `cell` as the instruction's result, after testing that it has
    /// one of the types that feedback expects. The paths that fail are added to `tests`, and `None` means that all do.
    /// `is_borrowed` says that the value will be consumed without being kept.
    pub(super) fn read(
        self,
        lifter: &mut Lifter,
        tests: &mut Tests,
        cell: Cell,
        is_borrowed: bool,
    ) -> Option<Operand> {
        let expected = self.context.expected(self.next);
        if expected == Types::ANY {
            return Some(self.memory.read(lifter, cell, is_borrowed));
        }
        cell.view(Types::ANY).require(lifter, tests, expected)?;
        let value = cell.view(expected).with_constant_tag(lifter).loaded(lifter);
        self.memory.share_unless(lifter, is_borrowed, value.view(cell, expected));
        Some(value)
    }

    /// Pushes the result that a helper has left in memory. It is guarded here, so that the inline cases need no guard.
    fn push_result(self, lifter: &mut Lifter) {
        lifter.push(Operand::IN_MEMORY);
        let expected = self.context.expected(self.next);
        if expected != Types::ANY {
            let cell = Cell(lifter.stack.peek(0).1.word(0));
            let fits = cell.view(Types::ANY).is(lifter, expected);
            lifter.guard_after(fits, ExitReason::Miss, self.next);
            let result = cell.view(expected).with_constant_tag(lifter).loaded(lifter);
            lifter.stack.discard(1);
            lifter.push(result);
        }
    }

    /// Charges fuel for all the instructions of the group.
    pub(super) fn charge(self, lifter: &mut Lifter) {
        lifter.charge_for(self.next - self.first);
    }

    /// Counts [work](crate::work) against the budget. No side exit to this instruction may follow, or the interpreter
    /// would count the work again.
    pub(super) fn charge_work(self, lifter: &mut Lifter, work: usize) {
        if work > 0 {
            let work = lifter.word(work as u32);
            lifter.try_helper(HelperId::Charge, &[work], ExitReason::Fault);
        }
    }

    /// Emits a call of a helper that carries out the instructions as the interpreter would. They pop `pops` operands
    /// and push `pushes`.
    pub(super) fn delegate(self, lifter: &mut Lifter, pops: u32, pushes: u32) -> Flow {
        // The commonest have helpers that need not decode them.
        let is_string = |&types: &Types| types == Types::STRING;
        let (helper, words): (_, &[u32]) = match self.context.body.ops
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

    /// Emits a call of a helper that needs the machine's state in memory. It pops `pops` operands, and leaves `pushes`
    /// results in their slots.
    pub(super) fn call_helper(
        self,
        lifter: &mut Lifter,
        helper: HelperId,
        arguments: &[Value],
        pops: u32,
        pushes: u32,
    ) -> Flow {
        let writes_local = matches!(
            self.context.body.ops[self.first as usize],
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
        for _ in 0..pushes {
            lifter.push(Operand::IN_MEMORY);
        }
        self.fall_through()
    }
}

impl Tests {
    /// Continues on the path where `condition` holds, and adds the other to the failed paths. Returns `None` if it
    /// never holds.
    pub(super) fn require(&mut self, lifter: &mut Lifter, condition: Value) -> Option<()> {
        match lifter.as_const(condition) {
            Some(constant) => return (constant != 0).then_some(()),
            None => self.0.push(lifter.split(condition)),
        }
        Some(())
    }

    /// Calls a helper that does not need the machine's state in memory, and continues with its result. If it declines,
    /// the path counts as having failed a test.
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
    /// Starts a series of inline cases for the current instruction, after charging the fuel that is due. The current
    /// path is the one that the first case will test.
    pub(super) fn new(lifter: &mut Lifter) -> Self {
        lifter.charge();
        Self { untaken: Tests(vec![lifter.save_path()]), done: Vec::new(), has_any: false }
    }

    /// Adds an inline case that emits its own jumps, instead of continuing with the next instruction. `case` emits its
    /// tests and its code, and returns `None` if the tests can never hold. Returns whether the case can be taken.
    pub(super) fn divert(
        &mut self,
        lifter: &mut Lifter,
        case: impl FnOnce(&mut Lifter, &mut Tests) -> Option<()>,
    ) -> bool {
        if self.untaken.0.is_empty() {
            return false;
        }
        lifter.merge_paths(std::mem::take(&mut self.untaken.0));
        let is_possible = case(lifter, &mut self.untaken).is_some();
        if !is_possible {
            self.untaken.0.push(lifter.save_path());
        }
        self.has_any |= is_possible;
        is_possible
    }

    /// Adds an inline case (some tests, and the code for when they hold) that goes on with the next instruction. `case`
    /// emits both, and returns `None` if the tests can never hold.
    pub(super) fn add(
        &mut self,
        lifter: &mut Lifter,
        case: impl FnOnce(&mut Lifter, &mut Tests) -> Option<()>,
    ) {
        if self.divert(lifter, case) {
            self.done.push(lifter.save_path());
        }
    }

    /// Adds a case that goes on with the next instruction. It is cold, unless it is the first.
    pub(super) fn add_cold(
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

    /// Adds a group of inline cases that start with the same tests. `shared` emits those tests, and its result is
    /// passed to `nested`, which adds the cases. Paths that none of them takes go on to the cases after the group.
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

    /// Adds an inline case (some tests, and the code for when they hold) that replaces `pops` operands by its result.
    /// `case` emits both and returns that result, or `None` if the tests can never hold.
    pub(super) fn add_with_result(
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

    /// Adds the last case, which takes all the remaining paths and sends them on by itself. It is cold unless it is the
    /// only case. Returns whether any path was left for it.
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

    /// Adds a last case that takes all the remaining paths and continues with the next instruction. Then merges the
    /// paths of all the cases.
    pub(super) fn or_else(mut self, lifter: &mut Lifter, case: impl FnOnce(&mut Lifter)) {
        if self.divert_rest(lifter, case) {
            self.done.push(lifter.save_path());
        }
        self.join(lifter);
    }

    /// Merges the paths of the cases into one. The cases must have left no path untaken.
    pub(super) fn join(self, lifter: &mut Lifter) {
        debug_assert!(self.untaken.0.is_empty());
        lifter.merge_paths(self.done);
    }

    /// Merges the paths of nested cases into one. The paths that they have left untaken are added to `tests`, those of
    /// the enclosing case.
    pub(super) fn join_or_fail(mut self, lifter: &mut Lifter, tests: &mut Tests) {
        tests.0.append(&mut self.untaken.0);
        lifter.merge_paths(self.done);
    }

    /// Ends the inline cases with a helper that runs the interpreter's code for `group` on the remaining paths, and
    /// merges all the paths. The instructions pop `pops` operands and push `pushes`.
    pub(super) fn or_delegate(
        self,
        lifter: &mut Lifter,
        group: OpGroup<'_>,
        pops: u32,
        pushes: u32,
    ) -> Flow {
        self.or_call(lifter, group, pops, pushes, |lifter| _ = group.delegate(lifter, pops, 0))
    }

    /// Ends the cases with `call`, which emits a call of a helper that pops `pops` operands and leaves `pushes` results
    /// in memory. Then merges all the paths.
    pub(super) fn or_call(
        self,
        lifter: &mut Lifter,
        group: OpGroup<'_>,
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
                1 if !is_alone => group.push_result(lifter),
                _ => {
                    for _ in 0..pushes {
                        lifter.push(Operand::IN_MEMORY);
                    }
                }
            }
        });
        group.fall_through()
    }
}
