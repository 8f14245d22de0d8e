//! Compiled functions, and where a machine gets them.

use std::ops::{Deref, Range};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::abi::NativeFn;
use crate::{CompileReport, Height};

/// The machine code of one function, as plain data with no relocations.
#[derive(Clone, Debug)]
pub struct CodeUnit {
    /// A [`NativeFn`], starting at its first byte.
    pub code: Vec<u8>,
    /// The same function for a better processor than the target promises, where that pays.
    pub upgrade: Option<Vec<u8>>,
    /// What goes with it.
    pub shape: Shape,
}

/// What the driver must know of a function's code.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shape {
    /// Its entries, by number. Of two at one position, the driver takes the later.
    pub entries: Vec<EntryPoint>,
    /// What must hold for the code to be right.
    pub assumptions: Vec<Assumption>,
    /// The most instructions that it runs between two tests of its fuel.
    pub longest_span: u32,
    /// The words that it reads from a table, since other functions with other words share it.
    pub constants: Vec<u32>,
}

/// A place where native code can take over a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EntryPoint {
    /// The frame's bytecode position.
    pub position: u32,
    /// The height that the code expects.
    pub height: Height,
}

/// Something that compiled code takes for granted, and that a host or a script can make untrue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Assumption {
    /// Calls of this function, which was inlined, run its bytecode.
    Body(u32),
    /// This constant, which was folded, has the value in the file. The VM numbers its constants.
    Constant(u32),
    /// The host has a function for this import. The VM numbers its imports.
    Bound(u32),
    /// The host is not told of the instructions that scripts carry out by themselves.
    Unobserved,
    /// This function uses no member that lives behind the host's callbacks.
    DirectAccess(u32),
}

/// Which of a function's two compilations is wanted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Variant {
    /// The faster code, which may have assumptions.
    #[default]
    Optimistic,
    /// Code without assumptions, for a machine that has broken one.
    Plain,
}

/// A [`CodeUnit`] in executable memory.
#[derive(Debug)]
pub struct LoadedUnit {
    pub(crate) function: NativeFn,
    /// In bytes.
    pub(crate) length: usize,
    pub(crate) constants: Vec<u32>,
    pub(crate) assumptions: Vec<Assumption>,
    pub(crate) longest_span: u32,
    /// The heights that each entry admits.
    heights: Box<[Range<u32>]>,
    index: EntryIndex,
}

/// Finds an entry's number from its position.
#[derive(Debug, Default)]
pub(crate) struct EntryIndex<N = Box<[u16]>> {
    first: u32,
    /// For each position from `first` on, one more than the number of its entry, or 0.
    numbers: N,
}

impl EntryIndex {
    fn new(entries: &[EntryPoint]) -> Self {
        let positions = || entries.iter().map(|entry| entry.position);
        let first = positions().min().unwrap_or(0);
        let last = positions().max().unwrap_or(0);
        let mut numbers = vec![0; (last - first) as usize + 1].into_boxed_slice();
        for (position, number) in positions().zip(1..=u16::MAX) {
            numbers[(position - first) as usize] = number;
        }
        Self { first, numbers }
    }
}

impl<N: Deref<Target = [u16]>> EntryIndex<N> {
    #[inline]
    pub(crate) fn number(&self, position: u32) -> Option<u32> {
        let stored = *self.numbers.get(position.wrapping_sub(self.first) as usize)?;
        u32::from(stored).checked_sub(1)
    }
}

impl LoadedUnit {
    /// Pairs a shape with the place where its `length` bytes of code have been mapped.
    pub fn new(shape: Shape, function: NativeFn, length: usize) -> Self {
        let Shape { entries, assumptions, longest_span, constants } = shape;
        let index = EntryIndex::new(&entries);
        let heights = entries.iter().map(|entry| entry.height.range()).collect();
        Self { function, length, constants, assumptions, longest_span, heights, index }
    }

    /// The number of the entry for a frame at `position` with `height` slots above its base.
    #[inline]
    pub(crate) fn entry(&self, position: u32, height: u32) -> Option<u32> {
        let number = self.index.number(position)?;
        self.heights[number as usize].contains(&height).then_some(number)
    }

    #[inline]
    pub(crate) fn index(&self) -> EntryIndex<&[u16]> {
        EntryIndex { first: self.index.first, numbers: &self.index.numbers }
    }
}

/// The answer to a request for native code.
#[derive(Clone, Debug)]
pub enum Availability {
    /// Here it is.
    Ready(Arc<LoadedUnit>),
    /// Ask again later.
    Pending,
    /// There will never be any.
    Refused,
}

/// A supplier of native code for one program, shared by all its machines.
pub trait CodeSource: Send + Sync {
    /// Asks for a function's code, or polls an earlier request.
    fn request(&self, function: u32, variant: Variant) -> Availability;

    /// The calls, returns and loop iterations in a function that a new machine lets pass before it
    /// asks for the code.
    fn threshold(&self, function: u32) -> u32;

    /// Gets a function's code ready for new machines, and waits for that.
    fn prepare(&self, function: u32);

    /// What has been compiled so far.
    fn report(&self) -> CompileReport;
}
