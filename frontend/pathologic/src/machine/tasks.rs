//! Enters and leaves tasks, and counts their disabled events.

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::State;
use super::script::Task;
use crate::FaultKind;
use crate::slot::Slot;

impl<H> State<H> {
    /// Inserts a task's variables under its parameters.
    pub(super) fn enter_task(&mut self, index: u32) -> Result<(), FaultKind> {
        let task = &self.program.tasks[index as usize];
        let (count, parameters) = (task.variables.len(), task.parameters);
        let (base, height) = (self.stack().lowered(parameters)?, self.stack().height as usize);
        if self.script().tasks.len() >= self.core.limits().call_depth as usize {
            return Err(FaultKind::Limit);
        }
        self.charge(count + parameters as usize)?;
        if count > 0 {
            self.reserve(height + count)?;
        }
        let (script, thread) = (&mut self.scripts.selected, &mut self.core);
        let slots = &mut script.slots[base as usize..height + count];
        slots.copy_within(..parameters as usize, count);
        for (slot, &ty) in slots.iter_mut().zip(&self.program.tasks[index as usize].variables) {
            *slot = Slot::new(ty);
        }
        script.tasks.push(Task { index, base, depth: thread.depth(), disabled: HashMap::new() });
        thread.set_height((height + count) as u32);
        thread.registers.task_base = base;
        Ok(())
    }

    /// Removes as many slots as the newest task has variables, from under its parameters.
    pub(super) fn leave_task(&mut self) -> Result<(), FaultKind> {
        let &Task { index, depth, .. } = self.script().task();
        if depth != self.core.depth() {
            return Err(FaultKind::Frame);
        }
        let task = &self.program.tasks[index as usize];
        let (count, parameters) = (task.variables.len() as u32, task.parameters);
        self.charge(parameters.min(self.core.height()) as usize)?;
        let stack = self.stack();
        let (start, height) = (stack.lowered(parameters.saturating_add(count))?, stack.height);
        stack.slots[start as usize..height as usize].copy_within(count as usize.., 0);
        self.core.set_height(height - count);
        self.drop_task();
        Ok(())
    }

    pub(super) fn drop_task(&mut self) {
        self.script_mut().tasks.pop();
        self.core.registers.task_base = self.script().task().base;
    }

    pub(super) fn switch_event(&mut self, event: u32, disables: bool) {
        let task = self.script_mut().tasks.last_mut().expect("the first task is never left");
        match task.disabled.entry(event) {
            entry if disables => *entry.or_default() += 1,
            Entry::Occupied(count) if *count.get() == 1 => drop(count.remove_entry()),
            Entry::Occupied(count) => *count.into_mut() -= 1,
            Entry::Vacant(_) => {}
        }
    }
}
