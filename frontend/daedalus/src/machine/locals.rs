//! Saves the locals of recursive calls. Locals are statically allocated, so all calls of a function share them. If the
//! host has *marked* a function with `Store::save_locals`, a recursive call of it restores the previous values when it
//! ends.
//!
//! Every engine leaves calls of a marked function to the machine. So its frame starts in the driver, and returns there.

use std::ops::Range;

use hashbrown::HashMap;

use super::{Action, State, work};
use crate::Type;
use crate::stack_entry::{Head, StackEntry};

/// The functions whose recursive calls save their locals, and the values that have been saved.
#[derive(Default)]
pub(super) struct Locals {
    /// For each marked body, the cells of its locals.
    pub(super) cells: HashMap<u32, Range<u32>>,
    /// The values that calls in progress will restore, oldest first.
    pub(super) saved: Vec<SavedLocals>,
}

/// The values that one recursive call restores when it ends.
pub(super) struct SavedLocals {
    body: u32,
    /// The number of frames, including the call's own. The call has ended once there are fewer.
    depth: u32,
    /// The cell of the first value.
    first: u32,
    pub(super) values: Vec<StackEntry>,
}

impl<H> State<H> {
    /// Makes later recursive calls of the script function `body` save its locals, and restore them when they end.
    pub(crate) fn start_saving_locals(&mut self, body: u32) {
        self.memory.recorder.action(Action::SaveLocals, (self.symbol_of(body), true));
        self.locals.cells.insert(body, self.program.local_cells(body));
        self.update_special_flag(body);
    }

    /// Stops saving the locals of the script function `body`. The calls of it that are in progress then restore nothing
    /// either.
    pub(crate) fn stop_saving_locals(&mut self, body: u32) {
        self.memory.recorder.action(Action::SaveLocals, (self.symbol_of(body), false));
        self.locals.cells.remove(&body);
        self.locals.saved.retain(|saved| saved.body != body);
        self.update_special_flag(body);
    }

    /// Saves the locals for the call whose frame has just been made, if the call is recursive and the host has asked
    /// for that with `Store::save_locals`.
    pub(super) fn save_locals(&mut self) {
        let Some((top, under)) = self.core.frames().split_last() else { return };
        let Some(cells) = self.locals.cells.get(&top.function).cloned() else { return };
        if under.iter().rev().any(|frame| frame.function == top.function) {
            let entry = |cell: u32| {
                StackEntry::value(
                    self.program.layout.cell(cell).1,
                    self.memory.cells[cell as usize],
                )
            };
            self.locals.saved.push(SavedLocals {
                body: top.function,
                depth: self.core.depth(),
                first: cells.start,
                values: cells.clone().map(entry).collect(),
            });
            self.charge_afterwards(cells.len() * work::SAVED_LOCAL);
        }
    }

    /// Restores the locals of the calls that have ended.
    #[inline]
    pub(super) fn restore_locals(&mut self) {
        while let Some(saved) = self.locals.saved.pop_if(|saved| saved.depth > self.core.depth()) {
            self.put_back(saved);
        }
    }

    /// Writes the values that a recursive call has saved back to its function's locals.
    #[inline(never)]
    fn put_back(&mut self, saved: SavedLocals) {
        for (value, cell) in saved.values.into_iter().zip(saved.first..) {
            if value.head == Head::value(Type::Object) {
                self.memory.set_object_cell(cell, value.data);
            } else {
                self.memory.cells[cell as usize] = value.data;
            }
        }
    }
}
