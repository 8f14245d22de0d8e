//! The table of constants, which lets copies of one function in several scripts share their machine code.
//!
//! The numbers that differ between the copies are loaded from each copy's own table, instead of being immediates.

use std::mem::offset_of;

use hashbrown::HashMap;
use scriptlift_runtime::abi::{Frame, Link};

use super::{Lifter, Operand};
use crate::{Builder, Function, Place, Region, Type, Value};

/// The kinds of number that differ between the copies of one function in several scripts. Code that the copies share
/// loads such numbers from each copy's table of constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Varying {
    /// A bytecode position.
    Position,
    /// A function's number.
    Function,
    /// An index into one of the VM's own tables. The field identifies the table, by a number that the VM chooses.
    Index(u8),
}

/// The table of constants of the function being lifted: its run-time address, and the index of each word in it.
pub(super) struct Table {
    address: Value,
    indices: HashMap<(Varying, u32), usize>,
}

impl Table {
    /// Emits the loads that find the table of the function being lifted. The builder must be in the first block.
    pub(super) fn new(builder: &mut Builder) -> Self {
        let number = Place::new(Region::FRAMES, Function::FRAME, offset_of!(Frame, function));
        let number = builder.load(number);
        let link = builder.link_of(number);
        let place = Place::new(Region::FIXED, link, offset_of!(Link, constants));
        let address = builder.load_as(place, Type::I64);
        builder.function.table_address = Some(address);
        Self { address, indices: HashMap::new() }
    }
}

impl<O: Operand> Lifter<O> {
    /// Returns a value for `word`, a number that may differ between the copies of this function in several scripts. It
    /// is a constant, or in [shared code](crate::LiftOptions::is_shared) a load from the function's table of constants.
    /// Equal words of one `kind` share a table entry.
    pub fn varying(&mut self, kind: Varying, word: u32) -> Value {
        let Some(Table { address, indices }) = &mut self.table else { return self.word(word) };
        let words = &mut self.builder.function.table;
        let index = *indices.entry((kind, word)).or_insert_with(|| {
            words.push(word);
            words.len() - 1
        });
        self.builder.load(Place::new(Region::FIXED, *address, index * size_of::<u32>()))
    }
}
