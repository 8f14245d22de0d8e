//! Runs a host function in place of a routine.

use scriptlift_runtime::{BoundFunction, lend};

use super::{ActionFn, State, Stop};
use crate::analysis::{Kind, Returns};
use crate::guesses::STACKS;
use crate::{FaultKind, ops};

impl<H> State<H> {
    /// Returns the number of a routine's arguments, if it returns and always drops that many.
    pub(crate) fn arity(&self, function: u32) -> Option<u32> {
        match self.program.analysis().returns[function as usize] {
            Returns::Dropping(count) => Some(count),
            Returns::Never | Returns::Variously => None,
        }
    }

    /// Pops the frame and the arguments of an overridden routine that has just been called, and calls the host's
    /// override instead.
    pub(super) fn call_override(&mut self) -> Result<(), Stop> {
        let frame = self.core.pop();
        let Some(first) =
            self.arity(frame.function).and_then(|count| (frame.base - 1).checked_sub(count))
        else {
            return Err(self.fail(FaultKind::Stack, self.action_position()));
        };
        self.core.set_height(first);

        let registers = &mut self.core.registers;
        let stack = &mut self.instances[self.current.index()].memory.stack;
        let value = |slot: u32| {
            let word = stack[slot as usize];
            ops::referent(word, &mut self.cells, stack, registers.origin)
                .map_or(word, |value| *value)
        };
        self.passed.clear();
        self.passed.extend((first..frame.base - 1).map(value));
        for (register, &value) in registers.arguments.iter_mut().zip(&self.passed) {
            *register = value;
        }

        let call = |state: &mut Self, bound: &BoundFunction<ActionFn<H>>| {
            let result = state.call_bound(bound).ok_or(Stop::Fault)?;
            if bound.has_result {
                state.core.registers.flag = result;
            }
            Ok(())
        };
        lend(self, |state| state.host.override_of(frame.function), call).unwrap_or(Ok(()))
    }

    /// Returns the cell (a global int) or the stack slot that the argument `index` of the override in progress refers
    /// to, or `None` if it is not a reference. `function` is the overridden routine.
    pub(crate) fn referent_of(&mut self, function: u32, index: usize) -> Option<&mut i32> {
        let from_last = self.passed.len().checked_sub(index.checked_add(1)?)?;
        let execution = &self.core;
        let stack = &mut self.instances[self.current.index()].memory.stack;
        let word = stack[execution.height() as usize + index];

        // Regular code follows references without checking them, so an int must not be mistaken for a reference to a
        // slot.
        let analysis = self.program.analysis();
        let root =
            self.program.function_at(self.program.tables.records[self.current.index()].start);
        let kind =
            analysis.arguments[function as usize].as_ref().and_then(|kinds| kinds.get(from_last));
        let is_trusted = analysis.verdicts[root as usize].is_err()
            || matches!(kind, Some(Kind::Slot | Kind::Reference));
        let is_cell = (word as u32) < STACKS;
        if !is_cell && !is_trusted {
            return None;
        }
        ops::referent(word, &mut self.cells, stack, execution.registers.origin)
    }
}
