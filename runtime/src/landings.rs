//! Remembers where frames have been taken over. Scripts resume at the same few places, and a search
//! for the entry is a chain of loads.

use crate::abi::NativeFn;

const FEWEST: usize = 16;
const MOST: usize = 4096;

/// A frame's function, position and height.
pub(crate) type Site = [u32; 3];

#[derive(Clone, Copy)]
struct Landing {
    site: Site,
    entry: u32,
    code: Option<NativeFn>,
}

const NOWHERE: Landing = Landing { site: [0; 3], entry: 0, code: None };

pub(crate) struct Landings {
    /// Their number is a power of two.
    table: Box<[Landing]>,
    /// How many have been pushed out since it last grew.
    evictions: usize,
}

impl Landings {
    pub(crate) fn new() -> Self {
        Self { table: [NOWHERE; FEWEST].into(), evictions: 0 }
    }

    #[inline(always)]
    fn place(&self, [function, position, _]: Site) -> usize {
        (function.wrapping_mul(41).wrapping_add(position)) as usize & (self.table.len() - 1)
    }

    #[inline(always)]
    pub(crate) fn find(&self, wanted: Site) -> Option<(NativeFn, u32)> {
        let Landing { site, entry, code } = self.table.get(self.place(wanted))?;
        // One comparison of the whole would wait for the narrow stores that have made the frame.
        if site[1] != wanted[1] || site[0] != wanted[0] || site[2] != wanted[2] {
            crate::cold_path();
            return None;
        }
        Some(((*code)?, *entry))
    }

    #[inline(never)]
    pub(crate) fn add(&mut self, site: Site, code: NativeFn, entry: u32) {
        self.evictions += usize::from(self.table[self.place(site)].code.is_some());
        if self.evictions > 2 * self.table.len() && self.table.len() < MOST {
            *self = Self { table: vec![NOWHERE; self.table.len() * 4].into(), evictions: 0 };
        }
        self.table[self.place(site)] = Landing { site, entry, code: Some(code) };
    }
}
