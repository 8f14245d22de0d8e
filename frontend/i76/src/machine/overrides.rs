//! Runs a host function in place of a routine.

use super::{ActionFn, State, Stop};
use crate::analysis::{Kind, Returns};
use crate::guesses::STACKS;
use crate::{Call, FaultKind, ops};

pub(crate) struct Override<H> {
    pub(crate) sets_flag: bool,
    pub(crate) function: scriptlift_runtime::Binding<ActionFn<H>>,
}

impl<H> State<H> {
    /// The number of a routine's arguments, if it always returns and drops that many.
    pub(crate) fn arity(&self, function: u32) -> Option<u32> {
        match self.program.analysis().returns[function as usize] {
            Returns::Dropping(count) => Some(count),
            Returns::Never | Returns::Variously => None,
        }
    }

    pub(crate) fn set_override(&mut self, function: u32, replacement: Option<Override<H>>) {
        self.core.set_overridden(function, replacement.is_some());
        match replacement {
            Some(replacement) => self.overrides.insert(function, replacement),
            None => self.overrides.remove(&function),
        };
    }

    /// Ends the call whose frame has just been made.
    pub(super) fn call_override(&mut self) -> Result<(), Stop> {
        let frame = self.core.pop();
        let Some(first) =
            self.arity(frame.function).and_then(|count| (frame.base - 1).checked_sub(count))
        else {
            return Err(self.fail(FaultKind::Stack, self.action_position()));
        };
        self.core.set_height(first);

        let (registers, stack) =
            (&mut self.core.registers, &mut self.residents[self.current.index()].memory.stack);
        let value = |slot: u32| {
            let word = stack[slot as usize];
            ops::referent(word, &mut self.cells, stack, registers.origin)
                .map_or(word, |value| *value)
        };
        self.passed = (first..frame.base - 1).map(value).collect();
        registers
            .arguments
            .iter_mut()
            .zip(&self.passed)
            .for_each(|(register, &value)| *register = value);

        let Override { sets_flag, ref function } = self.overrides[&frame.function];
        #[expect(unsafe_code, reason = "lends a host function")]
        // SAFETY: the loan ends in this function, which has the machine to itself.
        let function = unsafe { function.lend() }.expect("it is overridden");
        let result = function(Call::of(self)).ok_or(Stop::Fault)?;
        if sets_flag {
            self.core.registers.flag = result;
        }
        Ok(())
    }

    /// What an argument of the override in progress refers to, if it is a reference.
    pub(crate) fn referent_of(&mut self, function: u32, index: usize) -> Option<&mut i32> {
        let from_last = self.passed.len().checked_sub(index.checked_add(1)?)?;
        let (thread, stack) = (&self.core, &mut self.residents[self.current.index()].memory.stack);
        let word = stack[thread.height() as usize + index];

        // Regular code follows references untested, so an int must not pass for one to a slot.
        let analysis = self.program.analysis();
        let root =
            self.program.function_at(self.program.tables.records[self.current.index()].start);
        let kind =
            analysis.arguments[function as usize].as_ref().and_then(|kinds| kinds.get(from_last));
        let is_trusted = analysis.verdicts[root as usize].is_err()
            || matches!(kind, Some(Kind::Slot | Kind::Reference));
        let is_cell = (word as u32) < STACKS;
        ops::referent(word, &mut self.cells, stack, thread.registers.origin)
            .filter(|_| is_cell || is_trusted)
    }
}
