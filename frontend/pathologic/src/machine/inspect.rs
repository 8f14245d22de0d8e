//! Validates an instance that is restored from a save, since native code checks neither a slot's type nor its index.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use scriptlift_runtime::save::{BAD_FRAME, BAD_SLOTS, SaveError, require};

use super::instance::{InstanceData, Task};
use crate::Program;
use crate::analysis::{Analysis, Frame};
use crate::program::Op;

const BAD_TASKS: &str = "an instance's tasks are not those of its code";

/// Checks restored instances against a program and its analysis.
pub(super) struct SaveValidator<'a> {
    program: &'a Program,
    /// The cached static frame types, keyed by function and then by position.
    facts: HashMap<u32, BTreeMap<u32, Frame>>,
}

impl<'a> SaveValidator<'a> {
    pub(super) fn new(program: &'a Program) -> Self {
        Self { program, facts: HashMap::new() }
    }

    /// Checks that a restored instance's frames, handlers and tasks are nested consistently. If the script can be
    /// compiled, also checks that its slots have the types that native code assumes.
    pub(super) fn check(&mut self, instance_data: &InstanceData) -> Result<(), SaveError> {
        self.check_order(instance_data)?;
        self.program.analysis().map_or(Ok(()), |analysis| self.check_types(analysis, instance_data))
    }

    /// Checks all that the interpreter relies on: that an instance's frames, handlers and tasks are nested
    /// consistently.
    fn check_order(
        &self,
        InstanceData { frames, tasks, interruptions, .. }: &InstanceData,
    ) -> Result<(), SaveError> {
        let frames = frames.frames();
        let depth = frames.len() as u32;
        let floors =
            [0].into_iter().chain(interruptions.iter().map(|under| under.depth)).chain([depth]);
        require(floors.is_sorted_by(|a, b| a < b), BAD_FRAME)?;
        for (pair, depth) in frames.windows(2).zip(1..) {
            let op = self.program.ops.get(pair[0].position.wrapping_sub(1) as usize);
            let is_in_call =
                matches!(op, Some(&Op::Call { function, .. }) if function == pair[1].function);
            require(
                is_in_call
                    || interruptions.binary_search_by_key(&depth, |under| under.depth).is_ok(),
                BAD_FRAME,
            )?;
        }

        let is_valid = |(place, task): (usize, &Task)| {
            (task.index as usize) < self.program.tasks.len()
                && (task.depth == 0) == (place == 0)
                && task.disabled.values().all(|count| (1..1 << 63).contains(count))
        };
        require(!tasks.is_empty() && tasks.iter().enumerate().all(is_valid), BAD_TASKS)?;
        require(tasks.iter().map(|task| task.depth).chain([depth]).is_sorted(), BAD_TASKS)
    }

    /// Computes the slot types and the tasks that an instance's frames imply, and checks that the instance has exactly
    /// those.
    fn check_types(
        &mut self,
        analysis: &Analysis,
        instance_data: &InstanceData,
    ) -> Result<(), SaveError> {
        let program = self.program;
        let frames = instance_data.frames.frames();
        require(frames[0].function == program.entry_function, BAD_FRAME)?;
        let mut types = program.tasks[program.entry_task as usize].variables.clone();
        let mut task = program.entry_task;
        let mut tasks = vec![(program.entry_task, 0, 0)];
        let mut interruptions = instance_data.interruptions.iter().peekable();

        for (frame, depth) in frames.iter().zip(0..) {
            if let Some(under) = interruptions.next_if(|under| under.depth == depth) {
                let given = instance_data
                    .slots
                    .get(types.len()..)
                    .and_then(|rest| rest.get(..under.parameters as usize));
                let given: Vec<_> = given
                    .ok_or(SaveError::Impossible(BAD_SLOTS))?
                    .iter()
                    .map(|slot| slot.ty)
                    .collect();
                let mut handlers =
                    program.tasks[task as usize].handlers.iter().chain(&program.handlers);
                require(
                    handlers.any(|handler| {
                        handler.function == frame.function && handler.parameters() == given
                    }),
                    BAD_FRAME,
                )?;
                types.extend(given);
            }
            require(
                frame.base as usize == types.len() && types.len() <= instance_data.slots.len(),
                BAD_SLOTS,
            )?;

            let is_in_call = depth as usize + 1 < frames.len()
                && interruptions.peek().is_none_or(|under| under.depth != depth + 1);
            let facts = self
                .facts
                .entry(frame.function)
                .or_insert_with(|| analysis.facts(program, frame.function));
            let fact = facts
                .get(&(frame.position - u32::from(is_in_call)))
                .ok_or(SaveError::Impossible(BAD_FRAME))?;
            types.extend(&fact.types);
            if let Some(entered) = fact.entered {
                let own = &program.tasks[entered as usize];
                task = entered;
                tasks.push((
                    entered,
                    (types.len() - own.variables.len()) as u32 - own.parameters,
                    depth + 1,
                ));
            }
        }
        require(instance_data.slots.iter().map(|slot| slot.ty).eq(types), BAD_SLOTS)?;
        require(
            instance_data.tasks.iter().map(|task| (task.index, task.base, task.depth)).eq(tasks),
            BAD_TASKS,
        )
    }
}
