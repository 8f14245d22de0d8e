//! Emits the loads and stores of stack slots, task variables and globals.

use std::mem::offset_of;

use scriptlift_runtime::abi::Context;
use scriptlift_ssa::{Function, Place, Region, Value};

use super::Lifter;
use super::operators::Typed;
use crate::Type;
use crate::registers::Registers;
use crate::slot::{Slot, SlotRef};

/// The memory region of task variables. In a regular script, no function can reach them through the stack.
pub(super) const TASK: Region = Region::of_vm(0, &"task");
pub(super) const GLOBALS: Region = Region::of_vm(1, &"globals");
const REGISTERS: Region = Region::of_vm(2, &"registers");

/// Locates the operands of the function that is being lifted.
#[derive(Clone, Copy)]
pub(super) struct Places {
    /// The address of the task's variables. It is `None` in a function that enters other tasks: such a function can be
    /// resumed while it is in one, so it loads the address each time.
    variables: Option<Value>,
}

impl Places {
    /// Prepares to lift a function. It must be called while the lifter is in its first block. `enters_tasks` says that
    /// the function enters other tasks, so the address of the task's variables cannot be loaded just once.
    pub(super) fn new(lifter: &mut Lifter, enters_tasks: bool) -> Self {
        if enters_tasks {
            return Self { variables: None };
        }
        let variables = variables(lifter, Region::FIXED);
        lifter.set_data_address(variables);
        Self { variables: Some(variables) }
    }

    /// Returns the value of the stack slot or the task variable `at`, whose static type is `ty`. It emits loads only
    /// for words that are not already known as SSA values.
    pub(super) fn read(self, lifter: &mut Lifter, at: SlotRef, ty: Type) -> Typed {
        if at.is_task() {
            let slot = self.variable(lifter, at);
            return load(lifter, slot, ty);
        }
        let (operand, slot) = lifter.stack.peek(at.0.unsigned_abs() - 1);
        Typed::with(ty, |word, kind| operand.read(lifter, slot, 1 + word, kind))
    }

    /// Writes those words of the slot `at` that are `Some` in `words`.
    pub(super) fn write(self, lifter: &mut Lifter, at: SlotRef, words: [Option<Value>; 3]) {
        if at.is_task() {
            let slot = self.variable(lifter, at);
            return store(lifter, slot, words);
        }
        let index = lifter.stack.height().lowest() as i32 + at.0;
        let mut operand = lifter.stack.local(index).0;
        for (old, new) in operand.0[1..].iter_mut().zip(words) {
            *old = new.or(*old);
        }
        lifter.set_local(index, operand);
    }

    /// Emits loads of the global with this index, whose type is `ty`.
    pub(super) fn read_global(lifter: &mut Lifter, index: u32, ty: Type) -> Typed {
        let slot = global(lifter, index);
        load(lifter, slot, ty)
    }

    /// Emits stores of `value` to the global with this index. The value must already have the global's type, since no
    /// tag is stored.
    pub(super) fn write_global(lifter: &mut Lifter, index: u32, value: Typed) {
        let slot = global(lifter, index);
        store(lifter, slot, value.words);
    }

    /// Returns the memory location of the task variable `at`. In a function that enters tasks, the variables' address
    /// is loaded again, and the location is marked as guarded so that no pass reads it earlier.
    fn variable(self, lifter: &mut Lifter, at: SlotRef) -> Place {
        let base = self.variables.unwrap_or_else(|| variables(lifter, REGISTERS));
        let place = Place::new(TASK, base, at.0 as usize * size_of::<Slot>());
        if self.variables.is_some() { place } else { place.guarded() }
    }
}

/// Emits the address of the newest task's variables. Their base is loaded from `region`.
fn variables(lifter: &mut Lifter, region: Region) -> Value {
    let offset = scriptlift_runtime::register_offset!(Registers, task_base);
    let base = lifter.load(Place::new(region, Function::CONTEXT, offset));
    let slots = lifter.context_address(offset_of!(Context, slots));
    lifter.element(slots, base, size_of::<Slot>())
}

/// Returns the memory location of the slot of the global with this index.
fn global(lifter: &mut Lifter, index: u32) -> Place {
    let globals = lifter.context_address(scriptlift_runtime::register_offset!(Registers, globals));
    Place::new(GLOBALS, globals, index as usize * size_of::<Slot>())
}

/// Returns the memory location of one of a slot's three value words, which follow its type's tag.
fn word_of(slot: Place, word: usize) -> Place {
    Place { offset: slot.offset + (offset_of!(Slot, words) + word * 4) as i32, ..slot }
}

/// Emits a load of each word that a value of type `ty` uses, from the slot at this location.
fn load(lifter: &mut Lifter, slot: Place, ty: Type) -> Typed {
    Typed::with(ty, |word, kind| lifter.load_as(word_of(slot, word), kind))
}

/// Emits a store of each word that is `Some`, to the slot at this location. The slot's type tag is left as it is.
fn store(lifter: &mut Lifter, slot: Place, words: [Option<Value>; 3]) {
    for (word, value) in words.into_iter().enumerate() {
        if let Some(value) = value {
            lifter.store(word_of(slot, word), value);
        }
    }
}
