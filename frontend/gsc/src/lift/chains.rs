//! An instruction that sets F or R, fused with all that it feeds.

use scriptlift_ssa::{BinaryOp, Flow};

use super::Lifter;
use super::cases::{Cases, Site, Tests};
use super::heap::Memory;
use super::operand::{Cell, Operand, View};
use crate::analysis::RECEIVER;
use crate::machine::HelperId;
use crate::script::{Op, Selector, Variable};
use crate::slot::{Tag, Types};

impl Site<'_> {
    pub(super) fn chain(self, lifter: &mut Lifter) -> Flow {
        let chain = self.subject.chain(self.first);
        let pops = chain.iter().map(|op| op.chain_pops()).sum();
        self.charge(lifter);
        match *chain {
            [Op::Refer { variable: Variable::Local(local), .. }, Op::Store] => {
                let value = self.peek(lifter, 0).moved(lifter);
                lifter.stack.discard(1);
                self.memory.set_local(lifter, local, value);
                return self.on();
            }
            // Nothing is put off past a write to a local, except what the write itself uses.
            [Op::Refer { variable: Variable::Local(_), .. }, ..]
                if self.shape.operands() > pops =>
            {
                lifter.settle()
            }
            _ => {}
        }
        let mut cases = Cases::new(lifter);
        if let [Op::Select { object, .. }, Op::Field { site, is_borrowed }] = *chain {
            cases.give(lifter, pops, |lifter, tests| {
                let field = self.field(lifter, tests, object, site, false)?;
                Some(self.memory.read(lifter, field, is_borrowed))
            });
            return cases.or_delegate(lifter, self, pops, 1);
        }
        if matches!(chain.last(), Some(Op::Store | Op::Step(_))) {
            cases.add(lifter, |lifter, tests| self.write(lifter, tests, chain, pops));
        }
        cases.or_delegate(lifter, self, pops, 0)
    }

    fn field(
        self,
        lifter: &mut Lifter,
        tests: &mut Tests,
        object: Selector,
        site: u32,
        writes: bool,
    ) -> Option<Cell> {
        let object = match object {
            Selector::Global(object) => lifter.word(object),
            Selector::This => {
                self.memory.local(0).view(RECEIVER).require(lifter, tests, Tag::Object)?
            }
            Selector::Operand => self.peek(lifter, 0).require(lifter, tests, Tag::Object)?,
        };
        self.memory.field(lifter, tests, object, site, writes)
    }

    /// A store or a step, through arrays that need no copy.
    fn write(self, lifter: &mut Lifter, tests: &mut Tests, chain: &[Op], pops: u32) -> Option<()> {
        let (mut cell, mut types, mut rest) = match *chain {
            [Op::Refer { variable: Variable::Local(local), .. }, ref rest @ ..] => {
                let slot = local?.get().into();
                (self.memory.local(slot), self.shape.slots[slot], rest)
            }
            [Op::Refer { .. }, ref rest @ ..] => (Memory::game(), Types::ANY, rest),
            [
                Op::Select { object, .. },
                Op::Refer { variable: Variable::Field(site), .. },
                ref rest @ ..,
            ] => (self.field(lifter, tests, object, site, true)?, Types::ANY, rest),
            _ => return None,
        };
        let mut keys = chain[0].chain_pops()..pops;
        while let [Op::Refer { .. }, after @ ..] = rest {
            let (container, key) = (cell.view(types), self.peek(lifter, keys.next()?));
            let array = self.memory.array(lifter, tests, container)?;
            let is_exclusive = lifter.load(array.exclusive());
            tests.require(lifter, is_exclusive)?;
            if let [Op::Store] = after {
                return self.store_element(lifter, tests, container, key, pops);
            }
            (cell, types, rest) = (array.element(lifter, tests, key)?, Types::ANY, after);
        }
        let value = match *rest {
            [Op::Step(step)] => {
                let int = cell.view(types).require(lifter, tests, Tag::Int)?;
                let int = lifter.binary_const(BinaryOp::Add, int, step.into());
                Operand::of(lifter, Tag::Int, int)
            }
            _ => {
                let value = self.peek(lifter, pops - 1);
                require_none_is(lifter, tests, [value, cell.view(types)], Tag::Array)?;
                value.moved(lifter)
            }
        };
        cell.store(lifter, value);
        lifter.stack.discard(pops);
        Some(())
    }

    /// Overwrites an element inline. A helper adds and removes them, and counts arrays.
    fn store_element(
        self,
        lifter: &mut Lifter,
        tests: &mut Tests,
        container: View,
        key: View,
        pops: u32,
    ) -> Option<()> {
        let is_key = key.is_key(lifter);
        tests.require(lifter, is_key)?;
        let (value, mut cases) = (self.peek(lifter, pops - 1), Cases::new(lifter));
        if key.types.has(Tag::Int) {
            cases.add(lifter, |lifter, tests| {
                let element =
                    self.memory.array(lifter, tests, container)?.element(lifter, tests, key)?;
                for value in [value, element.view(Types::ANY)] {
                    value.require(lifter, tests, Types::ANY - Types::UNDEFINED - Types::ARRAY)?;
                }
                let value = value.moved(lifter);
                element.store(lifter, value);
                lifter.stack.discard(pops);
                Some(())
            });
        }
        cases.or_else(lifter, |lifter| {
            let arguments = [container.word(lifter), lifter.word(pops)];
            self.call_helper(lifter, HelperId::Put, &arguments, pops, 0);
        });
        Some(())
    }
}

fn require_none_is(
    lifter: &mut Lifter,
    tests: &mut Tests,
    values: [View; 2],
    tag: Tag,
) -> Option<()> {
    if values[0].types == tag.into() {
        return None;
    }
    values.into_iter().try_for_each(|value| {
        let is_not = value.is_not(lifter, tag);
        tests.require(lifter, is_not)
    })
}
