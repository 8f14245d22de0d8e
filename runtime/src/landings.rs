//! Remembers where frames have been taken over. Scripts resume at the same few places, and a search
//! for the entry is a chain of loads.

use crate::abi::NativeFn;

const FEWEST: usize = 16;
const MOST: usize = 4096;

/// A frame's function, position and height.
pub(crate) type FrameState = [u32; 3];

/// A way into native code.
#[derive(Clone, Copy)]
pub(crate) struct Landing {
    pub(crate) code: NativeFn,
    pub(crate) entry: u32,
    /// The fuel that is needed to take it.
    pub(crate) fuel: u32,
}

const NOWHERE: (FrameState, Option<Landing>) = ([0; 3], None);

pub(crate) struct Landings {
    /// Their number is a power of two.
    table: Box<[(FrameState, Option<Landing>)]>,
    /// How many have been pushed out since it last grew.
    evictions: usize,
}

impl Landings {
    pub(crate) fn new() -> Self {
        Self { table: [NOWHERE; FEWEST].into(), evictions: 0 }
    }

    #[inline(always)]
    fn place(&self, [function, position, _]: FrameState) -> usize {
        (function.wrapping_mul(41).wrapping_add(position)) as usize & (self.table.len() - 1)
    }

    #[inline(always)]
    pub(crate) fn find(&self, wanted: FrameState) -> Option<Landing> {
        let (state, landing) = self.table.get(self.place(wanted))?;
        // One comparison of the whole would wait for the narrow stores that have made the frame.
        if state[1] != wanted[1] || state[0] != wanted[0] || state[2] != wanted[2] {
            crate::cold_path();
            return None;
        }
        *landing
    }

    #[inline(never)]
    pub(crate) fn add(&mut self, state: FrameState, landing: Landing) {
        self.evictions += usize::from(self.table[self.place(state)].1.is_some());
        if self.evictions > 2 * self.table.len() && self.table.len() < MOST {
            *self = Self { table: vec![NOWHERE; self.table.len() * 4].into(), evictions: 0 };
        }
        self.table[self.place(state)] = (state, Some(landing));
    }
}
