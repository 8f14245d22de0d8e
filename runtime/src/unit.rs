//! Compiled functions, and where a machine gets them.

use std::ops::{Deref, Range};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::abi::{NativeFn, Room};
use crate::landings::Landing;
use crate::sites::{LoadedSites, SiteTable};
use crate::{Assumption, Assumptions, CompileReport, Height};

/// The machine code of one function, as plain data with no relocations.
#[derive(Clone, Debug)]
pub struct CodeUnit {
    /// A [`NativeFn`], starting at its first byte. For Windows on x86-64, its [unwind information](crate::unwind)
    /// follows it.
    pub code: Arc<[u8]>,
    /// The same function for a better processor than the target promises, where that pays.
    pub upgrade: Option<Arc<[u8]>>,
    /// Whether it has a loop or is recursive, so that its place within a cache line can matter.
    pub may_be_hot: bool,
    /// What goes with it.
    pub shape: Shape,
}

/// What the driver must know of a function's code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    /// Its entries, by number. Of two at one position, the driver takes the later.
    pub entries: Vec<EntryPoint>,
    /// What must hold for the code to be right.
    pub assumptions: Vec<Assumption>,
    /// The most instructions that it runs between two tests of its fuel.
    pub longest_span: u32,
    /// The words that it reads from a table, since other functions with other words share it.
    pub constants: Vec<u32>,
    /// The function's [site table](crate::sites).
    pub sites: SiteTable,
    /// What it needs. The driver tests for that before it enters the code.
    pub room: Room,
    /// Whether entry 0 tests for that room and for the native stack. If not, calls go through a stub that does.
    pub tests_room: bool,
    /// Whether it is *quiet*: it neither calls the host nor yields, and makes only deferred calls. Such code needs no
    /// frames in memory until it exits, so calls of it can be deferred too.
    pub is_quiet: bool,
}

/// A place where native code can take over a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EntryPoint {
    /// The frame's bytecode position.
    pub position: u32,
    /// The height that the code expects.
    pub height: Height,
    /// The fuel that the driver must have, to reach the code's next test of it.
    pub fuel: u32,
}

/// A [`CodeUnit`] in executable memory.
#[derive(Debug)]
pub struct LoadedUnit {
    pub(crate) function: NativeFn,
    /// In bytes.
    pub(crate) length: usize,
    pub(crate) constants: Vec<u32>,
    pub(crate) sites: LoadedSites,
    pub(crate) room: Room,
    pub(crate) tests_room: bool,
    pub(crate) is_quiet: bool,
    pub(crate) assumptions: Vec<Assumption>,
    pub(crate) longest_span: u32,
    /// For each entry, the heights that it admits and the fuel that it needs.
    entries: Box<[(Range<u32>, u32)]>,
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
        let Shape {
            entries,
            assumptions,
            longest_span,
            constants,
            sites,
            room,
            tests_room,
            is_quiet,
        } = shape;
        let sites = LoadedSites::new(&sites, &constants);
        let index = EntryIndex::new(&entries);
        let entries = entries.iter().map(|entry| (entry.height.range(), entry.fuel)).collect();
        Self {
            function,
            length,
            constants,
            sites,
            room,
            tests_room,
            is_quiet,
            assumptions,
            longest_span,
            entries,
            index,
        }
    }

    /// Whether all that it assumes is allowed.
    pub fn is_within(&self, allowed: &Assumptions) -> bool {
        self.assumptions.iter().all(|&assumption| allowed.contains(assumption))
    }

    /// The way into the code for a frame at `position` with `height` slots above its base.
    #[inline]
    pub(crate) fn landing(&self, position: u32, height: u32) -> Option<Landing> {
        let entry = self.index.number(position)?;
        let (heights, fuel) = &self.entries[entry as usize];
        heights.contains(&height).then_some(Landing { code: self.function, entry, fuel: *fuel })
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
    /// The interpreter is to gather feedback first. Ask again once the function has got hot a second time.
    Observing,
    /// Ask again later.
    Pending,
    /// There will never be any.
    Refused,
}

/// What a machine has run, for deciding what is worth compiling.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// The calls, returns and loop iterations in the wanted function since the machine last asked for it.
    pub events: u32,
    /// The instructions of any function since the machine last said.
    pub instructions: u64,
    /// How many of those were native.
    pub native_instructions: u64,
    /// The instructions that the machine has run on its present budget, as far as it has asked for code meanwhile.
    pub run_length: u64,
}

/// A supplier of native code for one program, shared by all its machines.
pub trait CodeSource: Send + Sync {
    /// Asks for code of a function that assumes no more than `allowed`, or polls an earlier request.
    fn request(&self, function: u32, allowed: &Assumptions, usage: Usage) -> Availability;

    /// The calls, returns and loop iterations in a function that a new machine lets pass before it
    /// asks for the code.
    fn threshold(&self, function: u32) -> u32;

    /// Gets a function's code ready for new machines, and waits for that.
    fn prepare(&self, function: u32);

    /// What has been compiled so far.
    fn report(&self) -> CompileReport;
}
