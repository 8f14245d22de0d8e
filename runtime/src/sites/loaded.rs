//! The decoded form of a site table, which is fast to apply.
//!
//! Every store has the same form here: one word is set to another word plus a constant. So a row is applied by one loop
//! without branches.

use std::mem::offset_of;

use super::{Area, SiteTable, Source, Word};
use crate::abi::{Address, Frame};

/// The index of a pseudo-area whose only word is 0. A constant is stored as that word plus an addend.
pub(super) const ZERO: usize = Area::Constants as usize;

/// A decoded [`Row`](super::Row).
#[derive(Clone, Copy, Debug)]
pub(super) struct LoadedRow {
    /// The address of the row's first [`LoadedStore`].
    pub(super) stores: Address,
    /// The number of stores.
    pub(super) count: u16,
    pub(super) action: u8,
    pub(super) frames_above: u8,
    pub(super) charge: i32,
}

/// The store `to_area[to] = from_area[from] + addend`, where the indices count 32-bit words.
#[derive(Clone, Copy, Debug)]
pub(super) struct LoadedStore {
    pub(super) to_area: u8,
    pub(super) from_area: u8,
    pub(super) to: i16,
    pub(super) from: i32,
    pub(super) addend: u32,
}

/// A function's decoded site table.
#[derive(Debug)]
pub(crate) struct LoadedSites {
    rows: Box<[LoadedRow]>,
    /// The stores of all the rows, which point into this slice.
    _stores: Box<[LoadedStore]>,
}

impl LoadedSites {
    /// Decodes the table of a function that has these constants.
    pub(crate) fn new(table: &SiteTable, constants: &[u32]) -> Self {
        let mut rows = Vec::new();
        let mut stores = Vec::new();
        for row in table.rows() {
            rows.push(LoadedRow {
                stores: Address::default(),
                count: u16::try_from(row.stores.len()).expect("snapshots are bounded"),
                action: row.action,
                frames_above: row.frames_above,
                charge: row.charge,
            });
            stores.extend(row.stores.iter().map(|&(to, from)| store(to, from, constants)));
        }
        let stores: Box<[LoadedStore]> = stores.into();
        let mut first = 0;
        for row in &mut rows {
            row.stores = Address::of(&stores[first..]);
            first += usize::from(row.count);
        }
        Self { rows: rows.into(), _stores: stores }
    }

    /// Returns the address of the first row.
    pub(crate) fn address(&self) -> Address {
        Address::of(&self.rows)
    }
}

/// Converts one of a row's stores to the uniform form. `constants` is the function's table of constants.
fn store(to: Word, source: Source, constants: &[u32]) -> LoadedStore {
    const BASE: i32 = (offset_of!(Frame, base) / size_of::<u32>()) as i32;
    let (from_area, from, addend) = match source {
        Source::Constant(bits) => (ZERO, 0, bits),
        Source::Copy(Word { area: Area::Constants, index }) => (ZERO, 0, constants[index as usize]),
        Source::Copy(Word { area, index }) => (area as usize, index, 0),
        Source::SlotIndex(slots) => (Area::Frames as usize, BASE, slots as u32),
    };
    LoadedStore {
        to_area: to.area as u8,
        from_area: from_area as u8,
        to: to.index as i16,
        from,
        addend,
    }
}
