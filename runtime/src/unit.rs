//! *Units*, each the native code of one function, and the [`CodeSource`] from which a machine gets them.

use std::ops::{Deref, Range};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::abi::{NativeFn, Room};
use crate::entry_cache::ResolvedEntryPoint;
use crate::sites::{LoadedSites, SiteTable};
use crate::{Assumption, Assumptions, CompileReport, Height};

/// The machine code of one function, as plain data with no relocations.
#[derive(Clone, Debug)]
pub struct CodeUnit {
    /// A [`NativeFn`], starting at its first byte. For Windows on x86-64, its [unwind information](crate::unwind)
    /// follows it.
    pub code: Arc<[u8]>,
    /// A second version of `code`, compiled for more processor features than the target guarantees, if that is faster.
    pub upgrade: Option<Arc<[u8]>>,
    /// Whether the function has a loop or is recursive, so that its alignment within a cache line can matter.
    pub may_be_hot: bool,
    /// The metadata that the runtime needs in order to run the code.
    pub shape: CodeMetadata,
}

/// The metadata of a function's native code: its entry points, assumptions, tables and memory needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CodeMetadata {
    /// The entry points, indexed by number. If two have the same position, the [driver](crate::drive) uses the later
    /// one.
    pub entries: Vec<EntryPoint>,
    /// The assumptions that must hold for the code to be correct.
    pub assumptions: Vec<Assumption>,
    /// The most instructions that the code runs between two fuel checks.
    pub longest_span: u32,
    /// The constants that the code reads from a table, because functions that differ only in them share the code.
    pub constants: Vec<u32>,
    /// The function's [site table](crate::sites).
    pub sites: SiteTable,
    /// The slots and frames that the code needs. The [driver](crate::drive) checks for them before it enters the code.
    pub room: Room,
    /// Whether entry point 0 itself checks for `room` and for native stack space. If not, calls go through a stub that
    /// does.
    pub tests_room: bool,
    /// Whether the code is *quiet*: it neither calls the host nor yields, and makes only [deferred
    /// calls](crate::abi::Context::deferred_calls). Such code needs no frames in memory until it exits, so calls of it
    /// can be deferred too.
    pub is_quiet: bool,
}

/// A place where native code can take over a frame (an OSR entry, or the function's start).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EntryPoint {
    /// The frame's bytecode position.
    pub position: u32,
    /// The stack height above the frame's base that the code expects.
    pub height: Height,
    /// The least fuel with which the [driver](crate::drive) may enter here, which is enough to reach the code's next
    /// fuel check.
    pub fuel: u32,
}

/// A [`CodeUnit`] in executable memory.
#[derive(Debug)]
pub struct LoadedUnit {
    pub(crate) function: NativeFn,
    /// The length of the code in bytes.
    pub(crate) length: usize,
    pub(crate) constants: Vec<u32>,
    pub(crate) sites: LoadedSites,
    pub(crate) room: Room,
    pub(crate) tests_room: bool,
    pub(crate) is_quiet: bool,
    pub(crate) assumptions: Vec<Assumption>,
    pub(crate) longest_span: u32,
    /// For each entry point, the heights that it accepts and the fuel that it needs.
    entries: Box<[(Range<u32>, u32)]>,
    index: EntryIndex,
}

/// A map from a bytecode position to the number of the entry point there.
#[derive(Debug, Default)]
pub(crate) struct EntryIndex<N = Box<[u16]>> {
    /// The lowest position that has an entry point.
    first: u32,
    /// For each position from `first` on, one more than the number of its entry point, or 0 if it has none.
    numbers: N,
}

impl EntryIndex {
    /// Builds the map for a function's entry points. If two have the same position, the later one is kept.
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
    /// Returns the number of the entry point at `position`, if there is one.
    #[inline]
    pub(crate) fn number(&self, position: u32) -> Option<u32> {
        let stored = *self.numbers.get(position.wrapping_sub(self.first) as usize)?;
        u32::from(stored).checked_sub(1)
    }
}

impl LoadedUnit {
    /// Creates a unit from its metadata and from `length` bytes of code that are mapped at `function`.
    pub fn new(metadata: CodeMetadata, function: NativeFn, length: usize) -> Self {
        let CodeMetadata {
            entries,
            assumptions,
            longest_span,
            constants,
            sites,
            room,
            tests_room,
            is_quiet,
        } = metadata;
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

    /// Returns whether every assumption that the code makes is in `allowed`.
    pub fn is_within(&self, allowed: &Assumptions) -> bool {
        self.assumptions.iter().all(|&assumption| allowed.contains(assumption))
    }

    /// Returns the entry point for a frame at `position` with `height` slots above its base, if there is one.
    #[inline]
    pub(crate) fn resolve_entry_point(
        &self,
        position: u32,
        height: u32,
    ) -> Option<ResolvedEntryPoint> {
        let entry = self.index.number(position)?;
        let (heights, fuel) = &self.entries[entry as usize];
        heights.contains(&height).then_some(ResolvedEntryPoint {
            code: self.function,
            entry,
            fuel: *fuel,
        })
    }

    /// Returns a borrowed map from positions to this unit's entry points.
    #[inline]
    pub(crate) fn index(&self) -> EntryIndex<&[u16]> {
        EntryIndex { first: self.index.first, numbers: &self.index.numbers }
    }
}

/// The answer to a request for native code.
#[derive(Clone, Debug)]
pub enum Availability {
    /// The code is available.
    Ready(Arc<LoadedUnit>),
    /// The interpreter must gather type feedback first. Ask again once the function has become hot a second time.
    Observing,
    /// The code is not ready yet. Ask again later.
    Pending,
    /// The function will never get native code.
    Refused,
}

/// A machine's report of what it has run, from which a [`CodeSource`] decides what is worth compiling.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// The calls, returns and loop iterations in the wanted function since the machine last asked for it.
    pub events: u32,
    /// The number of instructions, in any function, since the machine last reported its usage.
    pub instructions: u64,
    /// How many of `instructions` ran as native code.
    pub native_instructions: u64,
    /// The number of instructions that the machine has run on its current budget, counted from its first request for
    /// code on that budget.
    pub run_length: u64,
}

/// A supplier of native code for one program, shared by all its machines.
pub trait CodeSource: Send + Sync {
    /// Asks for code of a function that assumes no more than `allowed`, or polls an earlier request.
    fn request(&self, function: u32, allowed: &Assumptions, usage: Usage) -> Availability;

    /// Returns how many calls, returns and loop iterations in a function a new machine counts before it asks for the
    /// function's code.
    fn threshold(&self, function: u32) -> u32;

    /// Makes a function's code ready for new machines, and blocks until it is.
    fn prepare(&self, function: u32);

    /// Returns a report of what has been compiled so far.
    fn report(&self) -> CompileReport;
}
