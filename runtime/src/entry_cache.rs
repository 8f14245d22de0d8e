//! A direct-mapped cache from a frame's state to the entry point at which native code can take that frame over.
//!
//! Scripts resume at the same few places, and an uncached lookup is a chain of dependent loads.

use crate::abi::NativeFn;

const MIN_CAPACITY: usize = 16;
const MAX_CAPACITY: usize = 4096;

/// The cache's key: a frame's function, its position, and the stack height above its base.
pub(crate) type FrameState = [u32; 3];

/// The data that is needed in order to enter native code at one entry point.
#[derive(Clone, Copy)]
pub(crate) struct ResolvedEntryPoint {
    pub(crate) code: NativeFn,
    /// The entry point's number within its function.
    pub(crate) entry: u32,
    /// The least fuel with which the entry point may be used.
    pub(crate) fuel: u32,
}

const VACANT: (FrameState, Option<ResolvedEntryPoint>) = ([0; 3], None);

/// The entry points that one machine has used recently.
pub(crate) struct EntryCache {
    /// The cached entry points with their keys. The length is a power of two.
    table: Box<[(FrameState, Option<ResolvedEntryPoint>)]>,
    /// The number of table entries that have been overwritten since the table last grew.
    evictions: usize,
}

impl EntryCache {
    pub(crate) fn new() -> Self {
        Self { table: [VACANT; MIN_CAPACITY].into(), evictions: 0 }
    }

    /// Returns the index in the table at which a frame state is cached. It is a hash of the function and the position.
    /// The height is not hashed, but [`Self::find`] compares it.
    #[inline(always)]
    fn index_of(&self, [function, position, _]: FrameState) -> usize {
        (function.wrapping_mul(41).wrapping_add(position)) as usize & (self.table.len() - 1)
    }

    /// Returns the cached entry point for a frame in the state `wanted`, or `None` on a cache miss.
    #[inline(always)]
    pub(crate) fn find(&self, wanted: FrameState) -> Option<ResolvedEntryPoint> {
        let (state, entry_point) = self.table.get(self.index_of(wanted))?;
        // One wide comparison would stall on the narrow stores that have just written the frame.
        if state[1] != wanted[1] || state[0] != wanted[0] || state[2] != wanted[2] {
            crate::cold_path();
            return None;
        }
        *entry_point
    }

    /// Caches an entry point, and evicts any other at the same index. After many evictions the table is replaced by an
    /// empty one of four times the size.
    #[inline(never)]
    pub(crate) fn add(&mut self, state: FrameState, entry_point: ResolvedEntryPoint) {
        if self.table[self.index_of(state)].1.is_some() {
            self.evictions += 1;
        }
        if self.evictions > 2 * self.table.len() && self.table.len() < MAX_CAPACITY {
            *self = Self { table: vec![VACANT; self.table.len() * 4].into(), evictions: 0 };
        }
        self.table[self.index_of(state)] = (state, Some(entry_point));
    }
}
