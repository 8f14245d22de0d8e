//! Enters and leaves tasks, and counts their disabled events.

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::State;
use super::instance::Task;
use crate::FaultKind;
use crate::slot::Slot;

impl<H> State<H> {
    /// Enters the task `index`, by inserting its variables below its parameters on the stack.
    pub(super) fn enter_task(&mut self, index: u32) -> Result<(), FaultKind> {
        let task = &self.program.tasks[index as usize];
        let count = task.variables.len();
        let parameters = task.parameters;
        let base = self.stack().lowered(parameters)?;
        let height = self.stack().height as usize;
        if self.current().tasks.len() >= self.core.limits().call_depth as usize {
            return Err(FaultKind::Limit);
        }
        self.charge(count + parameters as usize)?;
        if count > 0 {
            self.reserve(height + count)?;
        }
        let instance_data = &mut self.instances.selected;
        let execution = &mut self.core;
        let slots = &mut instance_data.slots[base as usize..height + count];
        slots.copy_within(..parameters as usize, count);
        for (slot, &ty) in slots.iter_mut().zip(&self.program.tasks[index as usize].variables) {
            *slot = Slot::new(ty);
        }
        instance_data.tasks.push(Task {
            index,
            base,
            depth: execution.depth(),
            disabled: HashMap::new(),
        });
        execution.set_height((height + count) as u32);
        execution.registers.task_base = base;
        Ok(())
    }

    /// Leaves the newest task, by removing as many slots as it has variables from below its parameters.
    pub(super) fn leave_task(&mut self) -> Result<(), FaultKind> {
        let &Task { index, depth, .. } = self.current().task();
        if depth != self.core.depth() {
            return Err(FaultKind::Frame);
        }
        let task = &self.program.tasks[index as usize];
        let count = task.variables.len() as u32;
        let parameters = task.parameters;
        self.charge(parameters.min(self.core.height()) as usize)?;
        let stack = self.stack();
        let start = stack.lowered(parameters.saturating_add(count))?;
        let height = stack.height;
        stack.slots[start as usize..height as usize].copy_within(count as usize.., 0);
        self.core.set_height(height - count);
        self.drop_task();
        Ok(())
    }

    /// Removes the record of the newest task, and leaves the stack as it is.
    pub(super) fn drop_task(&mut self) {
        self.current_mut().tasks.pop();
        self.core.registers.task_base = self.current().task().base;
    }

    /// Raises the count that disables `event` in the current task if `disables` is true, and otherwise lowers it, but
    /// not below 0.
    pub(super) fn switch_event(&mut self, event: u32, disables: bool) {
        let task = self.current_mut().tasks.last_mut().expect("the first task is never left");
        match task.disabled.entry(event) {
            entry if disables => *entry.or_default() += 1,
            Entry::Occupied(count) if *count.get() == 1 => drop(count.remove_entry()),
            Entry::Occupied(count) => *count.into_mut() -= 1,
            Entry::Vacant(_) => {}
        }
    }
}
