//! Chooses the events that the stand-in host sends, with values that their handlers are likely to test for.

use super::world::{Shown, World};
use crate::opcode::Operator;
use crate::program::Op;
use crate::slot::{Output, Slot};
use crate::{Error, Instance, Machine, Program, Type, Value, WideText};

/// The number of literals after a handler's start from which its values are chosen.
const CANDIDATES: usize = 16;

/// The ints and the strings that the code compares for equality, each with its position.
pub(super) struct Literals([Vec<(u32, Slot)>; 2]);

impl Literals {
    const TYPES: [Type; 2] = [Type::Int, Type::String];

    /// Collects each int or string literal that the code pushes just before an `Eq`, with its position.
    pub(super) fn new(program: &Program) -> Self {
        Self(Self::TYPES.map(|ty| {
            let compared = |(ops, position): (&[Op], u32)| match *ops {
                [
                    Op::PushLiteral(slot),
                    Op::Operate { operator: Operator::Eq, output: Output { to: None, .. }, .. },
                ] => (slot.ty == ty).then_some((position, slot)),
                _ => None,
            };
            program.ops.windows(2).zip(0..).filter_map(compared).collect()
        }))
    }

    /// Uses the random number `roll` to choose one of the first literals of type `ty` at or after the position `start`.
    /// Returns `None` if there is none.
    fn choose(&self, ty: Type, start: u32, roll: u32) -> Option<Slot> {
        let all = &self.0[Self::TYPES.iter().position(|&listed| listed == ty)?];
        let after = &all[all.partition_point(|&(position, _)| position < start)..];
        Some(after[(roll as usize).checked_rem(after.len().min(CANDIDATES))?].1)
    }
}

/// Sends an instance a random one of the events that it handles, and adds that to the trace.
pub(super) fn send(
    machine: &mut Machine<World>,
    instance: Instance,
    literals: &Literals,
) -> Result<(), Error> {
    let count = machine.handlers(instance).count();
    if count == 0 {
        return Ok(());
    }
    let chosen = machine.data_mut().draw() as usize % count;
    let event = machine.handlers(instance).nth(chosen).map_or(0, |handler| handler.event());
    machine.data_mut().events += 1;
    if machine.is_disabled(instance, event) {
        machine.data_mut().line(format_args!("event {event} disabled"));
        return Ok(());
    }
    let handler = machine.handlers(instance).find(|handler| handler.event() == event).cloned();
    let handler = handler.expect("the event was taken from these");
    let start = machine.program().functions[handler.function as usize].start;
    let value = |&ty| {
        let roll = machine.data_mut().draw();
        match literals.choose(ty, start, roll) {
            Some(literal) => Value::of(literal).unwrap_or_else(|text| {
                WideText::from_bytes(machine.program().strings.get(text)).into()
            }),
            None => machine.data_mut().random_value(ty, roll),
        }
    };
    let values: Vec<_> = handler.parameters().iter().map(value).collect();
    machine.data_mut().line(format_args!("event {event}({})", Shown(&values)));
    machine.send_event(instance, event, &values[..]).map(drop)
}
