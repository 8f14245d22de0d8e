//! Saved locals: a recursive call of a marked function puts back the values that its locals had before.
//!
//! Calls of such a function go to the machine, in every engine. So its frame starts in the driver, and returns there.

use std::ops::Range;

use hashbrown::HashMap;

use super::{Action, State, work};
use crate::Type;
use crate::entry::{Entry, Head};

#[derive(Default)]
pub(super) struct Locals {
    /// For each marked body, the cells of its locals.
    pub(super) cells: HashMap<u32, Range<u32>>,
    /// The values that calls in progress will put back, oldest first.
    pub(super) saved: Vec<SavedLocals>,
}

pub(super) struct SavedLocals {
    body: u32,
    /// The frames that there are while their call lasts, at least.
    depth: u32,
    first: u32,
    pub(super) values: Vec<Entry>,
}

impl<H> State<H> {
    pub(crate) fn start_saving_locals(&mut self, body: u32) {
        self.memory.recorder.action(Action::SaveLocals, (self.symbol_of(body), true));
        self.locals.cells.insert(body, self.program.local_cells(body));
        self.review(body);
    }

    /// The calls of the body that are in progress put nothing back either.
    pub(crate) fn stop_saving_locals(&mut self, body: u32) {
        self.memory.recorder.action(Action::SaveLocals, (self.symbol_of(body), false));
        self.locals.cells.remove(&body);
        self.locals.saved.retain(|saved| saved.body != body);
        self.review(body);
    }

    /// Saves the locals for the call whose frame has just been made, if its function is marked and was
    /// active already.
    pub(super) fn save_locals(&mut self) {
        let Some((top, under)) = self.core.frames().split_last() else { return };
        let Some(cells) = self.locals.cells.get(&top.function).cloned() else { return };
        if under.iter().rev().any(|frame| frame.function == top.function) {
            let entry = |cell: u32| {
                Entry::value(self.program.layout.cell(cell).1, self.memory.cells[cell as usize])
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

    /// Puts back the locals of the calls that have ended.
    #[inline]
    pub(super) fn restore_locals(&mut self) {
        while let Some(saved) = self.locals.saved.pop_if(|saved| saved.depth > self.core.depth()) {
            self.put_back(saved);
        }
    }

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
