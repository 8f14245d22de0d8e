//! How native code reaches members.
//!
//! Every element of every member has a number. An object's record leads to a table with the offset
//! for each number, or a negative one where the machine must decide: the member is of another
//! class, it is behind a callback, or it is a string in a struct, for which the entry names the
//! accessors. So one test covers all three, and no code depends on a struct.

use hashbrown::HashMap;
use scriptlift_runtime::abi::Address;
use scriptlift_runtime::{NativeFrames, Storage};

use super::{Body, Field, Home, NULL};
use crate::program::{self, Layout};

/// The numbers that tables have. The games' classes need fewer than 2,000.
pub(crate) const MAX_DIRECT: u32 = 8192;

const INDIRECT: i32 = -1;

/// What a table has for a string behind the accessors of this number. It is below `INDIRECT`.
fn entry_for(accessors: u32) -> i32 {
    !(accessors as i32 + 1)
}

/// The number of the accessors that an entry of a table stands for. Any other entry gives a number that no
/// accessors have.
#[inline(always)]
pub(super) fn accessors_in(entry: i32) -> u32 {
    (!entry as u32).wrapping_sub(1)
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Record {
    /// What offsets count from. For null, that is zeros, which native code only reads.
    pub(crate) base: Address,
    pub(crate) table: Address,
}

pub(crate) struct Records {
    /// By handle.
    pub(crate) all: Storage<Record>,
    /// By class, the table for objects that live in the machine.
    tables: HashMap<u32, Box<[i32]>>,
    /// The tables with no offsets, and with 0 for all.
    nothing: Box<[i32]>,
    zeros: Box<[i32]>,
    /// Whether native code must leave the words of structs to the machine, so that a recording sees each access.
    pub(super) hides_structs: bool,
}

/// The table for a class, given where each of its cells is.
pub(super) fn table(layout: &Layout, class: u32, offset: impl Fn(u32) -> Field) -> Box<[i32]> {
    let mut table = vec![INDIRECT; layout.elements.min(MAX_DIRECT) as usize];
    for &symbol in &layout.classes[class as usize].members {
        let program::Storage::Member { number, count, .. } = layout.storage[symbol as usize] else {
            continue;
        };
        let member = layout.members[usize::from(number)];
        for (entry, cell) in table
            .iter_mut()
            .skip(member.first as usize)
            .zip(member.offset..member.offset + u32::from(count))
        {
            *entry = match offset(cell) {
                Field::Absent => INDIRECT,
                Field::Word(offset) => offset as i32,
                Field::Text(accessors) => entry_for(accessors),
            };
        }
    }
    table.into()
}

impl Records {
    pub(super) fn new(layout: &Layout) -> Self {
        let length = layout.elements.clamp(1, MAX_DIRECT) as usize;
        let zeros: Box<[i32]> = vec![0; length].into();
        let null = Record { base: Address::of(&zeros), table: Address::of(&zeros) };
        Self {
            all: vec![null].into(),
            tables: HashMap::new(),
            nothing: vec![INDIRECT; length].into(),
            zeros,
            hides_structs: false,
        }
    }

    /// Says whether native code may read the members of null by itself.
    pub(crate) fn set_null_is_silent(&mut self, is_silent: bool) {
        self.all[NULL as usize].table =
            Address::of(if is_silent { &self.zeros } else { &self.nothing });
    }

    pub(super) fn table_bytes(&self) -> usize {
        self.tables.len() * size_of_val(&*self.nothing)
    }

    pub(super) fn update(
        &mut self,
        layout: &Layout,
        index: u32,
        body: &mut Body,
        frames: &NativeFrames,
    ) {
        let (base, table) = match &body.home {
            Home::Struct(..) if self.hides_structs => (Address::default(), &self.nothing),
            Home::Struct(host, placement) => (host.address(), &placement.table),
            Home::Machine if (body.class as usize) < layout.classes.len() => {
                let make = || table(layout, body.class, |cell| Field::Word(cell * 4));
                (
                    Address::of_mut(&mut body.cells),
                    &*self.tables.entry(body.class).or_insert_with(make),
                )
            }
            Home::Machine | Home::Callbacks | Home::Waiting => (Address::default(), &self.nothing),
        };
        let record = Record { base, table: Address::of(table) };
        match self.all.get_mut(index as usize) {
            Some(old) => *old = record,
            None => self.all.push(record, frames),
        }
    }
}
