//! Translates a *chain*: an instruction that sets F or R, fused with all the instructions that it feeds.

use scriptlift_ssa::{BinaryOp, Flow};

use super::Lifter;
use super::cases::{Cases, OpGroup, Tests};
use super::heap::Memory;
use super::operand::{Operand, View};
use crate::machine::HelperId;
use crate::script::{Op, Variable};
use crate::slot::{Tag, Types};
use crate::world::FieldAccess;

impl OpGroup<'_> {
    /// Translates a [chain](crate::script) as one unit: an instruction that selects an object or a variable, and the
    /// following ones that read or write through it.
    pub(super) fn chain(self, lifter: &mut Lifter) -> Flow {
        let chain = self.context.chain(self.first);
        let pops = chain.iter().map(|op| op.chain_pops()).sum();
        self.charge(lifter);
        match *chain {
            [Op::Refer { variable: Variable::Local(local), .. }, Op::Store] => {
                let value = self.peek(lifter, 0).loaded(lifter);
                lifter.stack.discard(1);
                self.memory.set_local(lifter, local, value);
                return self.fall_through();
            }
            // No deferred read may stay pending across a write to a local, except what the write itself uses.
            [Op::Refer { variable: Variable::Local(_), .. }, ..]
                if self.shape.operands() > pops =>
            {
                lifter.materialize()
            }
            _ => {}
        }
        match *chain {
            [Op::Select { object, .. }, Op::Field { site, is_borrowed }] => {
                return self.read_field(lifter, object, site, is_borrowed);
            }
            [
                Op::Select { object, .. },
                Op::Refer { variable: Variable::Field(site), .. },
                Op::Store,
            ] => {
                return self.store_field(lifter, object, site);
            }
            [Op::Select { object, .. }, Op::ClearField(site)] => {
                return self.clear_field(lifter, object, site);
            }
            _ => {}
        }
        if self.is_compact
            && let Some(holder) = holder_of_element(chain)
        {
            let holder = lifter.word(holder.into());
            return self.call_helper(lifter, HelperId::StoreElement, &[holder], pops, 0);
        }
        let mut cases = Cases::new(lifter);
        let steps_local =
            matches!(chain, [Op::Refer { variable: Variable::Local(_), .. }, Op::Step(_)]);
        if steps_local
            || (matches!(chain.last(), Some(Op::Store | Op::Step(_) | Op::ClearElement))
                && !self.is_compact)
        {
            cases.add(lifter, |lifter, tests| self.write(lifter, tests, chain, pops));
        }
        cases.or_delegate(lifter, self, pops, 0)
    }

    /// Emits the inline fast path for the instructions `chain`, which select a variable and end in a store, `++`, `--`
    /// or the removal of an element. They pop `pops` operands. The path applies only if every array on the way is known
    /// to have a single reference, and so needs no copy. The paths that fail are added to `tests`, and `None` means
    /// that all do.
    fn write(self, lifter: &mut Lifter, tests: &mut Tests, chain: &[Op], pops: u32) -> Option<()> {
        let (cell, local, mut rest) = match *chain {
            [Op::Refer { variable: Variable::Local(local), .. }, ref rest @ ..] => {
                let slot = local?.get().into();
                (self.memory.local(slot), Some(self.local(lifter, slot)), rest)
            }
            [Op::Refer { .. }, ref rest @ ..] => (Memory::game(), None, rest),
            [
                Op::Select { object, .. },
                Op::Refer { variable: Variable::Field(site), .. },
                ref rest @ ..,
            ] => {
                let entry = self.hinted_entry(lifter, tests, object, site, true)?;
                (entry.stored(lifter, tests)?, None, rest)
            }
            _ => return None,
        };
        let mut variable = local.unwrap_or(cell.view(Types::ANY));
        let mut keys = chain[0].chain_pops()..pops;
        while let [step @ (Op::Refer { .. } | Op::ClearElement), after @ ..] = rest {
            let key = self.peek(lifter, keys.next()?);
            let array = self.memory.array(lifter, tests, variable)?;
            let is_exclusive = lifter.load(array.exclusive());
            tests.require(lifter, is_exclusive)?;
            match *after {
                [] if matches!(step, Op::ClearElement) => {
                    let undefined =
                        Operand::constant(lifter, Tag::Undefined, 0).view(cell, Types::UNDEFINED);
                    return self.store_element(lifter, tests, variable, key, undefined, pops);
                }
                [Op::Store] => {
                    let value = self.peek(lifter, pops - 1);
                    return self.store_element(lifter, tests, variable, key, value, pops);
                }
                [Op::Step(step)] => {
                    return self.step_element(lifter, tests, variable, key, step, pops);
                }
                _ => {
                    (variable, rest) = (Memory::inner(lifter, tests, variable, array, key)?, after)
                }
            }
        }
        let value = match *rest {
            [Op::Step(step)] => stepped(lifter, tests, variable, step)?,
            _ => {
                let value = self.peek(lifter, pops - 1);
                require_none_is(lifter, tests, [value, variable], Tag::Array)?;
                value.loaded(lifter)
            }
        };
        cell.store(lifter, value);
        lifter.stack.discard(pops);
        Some(())
    }

    /// Emits `++` or `--` on `container[key]`, as `step` says, and pops `pops` operands. It is inline for a small int
    /// key, and otherwise calls a helper. The array must be known to have a single reference. Returns `None` if `key`
    /// is known at compile time not to be a valid key.
    fn step_element(
        self,
        lifter: &mut Lifter,
        tests: &mut Tests,
        container: View,
        key: View,
        step: i32,
        pops: u32,
    ) -> Option<()> {
        let is_key = key.is_key(lifter);
        tests.require(lifter, is_key)?;
        let mut cases = Cases::new(lifter);
        if key.types.has(Tag::Int) {
            cases.add(lifter, |lifter, tests| {
                let element =
                    self.memory.array(lifter, tests, container)?.element(lifter, tests, key)?;
                let value = stepped(lifter, tests, element.view(Types::ANY), step)?;
                element.store(lifter, value);
                lifter.stack.discard(pops);
                Some(())
            });
        }
        cases.or_else(lifter, |lifter| {
            let [count, step, length] =
                [pops, step as u32, self.next - self.first].map(|word| lifter.word(word));
            let arguments = [container.word(lifter), count, step, length];
            self.call_helper(lifter, HelperId::StepElement, &arguments, pops, 0);
        });
        Some(())
    }

    /// Emits `container[key] = value` for an array that is known to have a single reference, and pops `pops` operands.
    /// Overwriting is inline. A helper adds and removes elements, and counts the references to arrays. Returns `None`
    /// if `key` is known at compile time not to be a valid key.
    fn store_element(
        self,
        lifter: &mut Lifter,
        tests: &mut Tests,
        container: View,
        key: View,
        value: View,
        pops: u32,
    ) -> Option<()> {
        let is_key = key.is_key(lifter);
        tests.require(lifter, is_key)?;
        let mut cases = Cases::new(lifter);
        let plain = Types::ANY - Types::UNDEFINED - Types::ARRAY;
        if key.types.has(Tag::Int) && value.types.meets(plain) {
            cases.add(lifter, |lifter, tests| {
                let element =
                    self.memory.array(lifter, tests, container)?.element(lifter, tests, key)?;
                for value in [value, element.view(Types::ANY)] {
                    value.require(lifter, tests, plain)?;
                }
                let value = value.loaded(lifter);
                element.store(lifter, value);
                lifter.stack.discard(pops);
                Some(())
            });
        }
        cases.add_cold(lifter, |lifter, tests| {
            Memory::give(lifter, value);
            let arguments = [container.word(lifter), key.tag(lifter), key.word(lifter)];
            tests.try_leaf(lifter, HelperId::Put, &arguments)?;
            lifter.stack.discard(pops);
            Some(())
        });
        cases.join_or_fail(lifter, tests);
        Some(())
    }
}

/// Returns the local or the field `a` if the instructions `chain` do exactly `a[key] = value`, and otherwise `None`.
fn holder_of_element(chain: &[Op]) -> Option<FieldAccess> {
    let [ref holder @ .., Op::Refer { variable: Variable::Element, .. }, Op::Store] = *chain else {
        return None;
    };
    match *holder {
        [Op::Refer { variable: Variable::Local(local), .. }] => {
            Some(FieldAccess::of_local(local?.get()))
        }
        [Op::Select { object, .. }, Op::Refer { variable: Variable::Field(site), .. }] => {
            Some(FieldAccess::new(object, site))
        }
        _ => None,
    }
}

/// Tests that a value is an int, and returns it plus `step`. Returns `None` if the value is known at compile time not
/// to be an int.
fn stepped(lifter: &mut Lifter, tests: &mut Tests, value: View, step: i32) -> Option<Operand> {
    let int = value.require(lifter, tests, Tag::Int)?;
    let sum = lifter.binary_const(BinaryOp::Add, int, step.into());
    Some(Operand::of(lifter, Tag::Int, sum))
}

/// Tests that neither of two values has this tag.
pub(super) fn require_none_is(
    lifter: &mut Lifter,
    tests: &mut Tests,
    values: [View; 2],
    tag: Tag,
) -> Option<()> {
    if values[0].types == tag.into() {
        return None;
    }
    for value in values {
        let is_not = value.is_not(lifter, tag);
        tests.require(lifter, is_not)?;
    }
    Some(())
}
