//! Keeps out of the code what differs between copies of one function in several scripts.

use std::mem::offset_of;

use hashbrown::HashMap;
use scriptlift_runtime::abi::{Address, Context, Frame};

use super::{Lifter, Operand};
use crate::{Builder, Place, Region, Type, Value};

/// The kinds of number that depend on where in a script a function is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Varying {
    /// A bytecode position.
    Position,
    /// A function's number.
    Function,
    /// An index into one of the VM's tables, which it numbers.
    Index(u8),
}

pub(super) struct Table {
    address: Value,
    indices: HashMap<(Varying, u32), usize>,
}

impl Table {
    /// That of the function whose frame record is at `frame`.
    pub(super) fn new(builder: &mut Builder, frame: Value) -> Self {
        let function = builder.load(Place::new(Region::FRAMES, frame, offset_of!(Frame, function)));
        let tables = builder.context_address(offset_of!(Context, constants));
        let entry = builder.element(tables, function, size_of::<Address>());
        Self {
            address: builder.load_as(Place::new(Region::FIXED, entry, 0), Type::I64),
            indices: HashMap::new(),
        }
    }
}

impl<O: Operand> Lifter<O> {
    /// A constant, or in shared code the same word from the function's table.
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
