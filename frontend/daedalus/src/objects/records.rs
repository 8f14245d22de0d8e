//! The tables through which native code reaches members.
//!
//! Every element of every member in the program has a number. Each object has a *record*, with a base address and an
//! *offset table* that gives the byte offset for each number. A table entry is negative where the machine must make the
//! access: the member is of another class, it is behind a callback, or it is a string in a struct, in which case the
//! table entry names the accessors. So one test covers all three cases, and no code depends on the layout of a struct.

use hashbrown::HashMap;
use scriptlift_runtime::abi::Address;
use scriptlift_runtime::{NativeFrames, Storage};

use super::{Backing, Field, NULL, ObjectBody};
use crate::program::{self, Layout};

/// The greatest length of an offset table. Elements with higher numbers are never reached directly. The games' classes
/// need fewer than 2,000.
pub(crate) const MAX_DIRECT: u32 = 8192;

/// The table entry for an element that native code cannot reach directly.
const INDIRECT: i32 = -1;

/// Returns the table entry for a string behind the accessors with this index. It is below `INDIRECT`.
fn entry_for(accessors: u32) -> i32 {
    !(accessors as i32 + 1)
}

/// Returns the index of the accessors that a table entry stands for. Any other table entry gives an index that is out
/// of range.
#[inline(always)]
pub(super) fn accessors_in(entry: i32) -> u32 {
    (!entry as u32).wrapping_sub(1)
}

/// The two addresses that native code needs to reach an object's members.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Record {
    /// The address that offsets are relative to. For null it is that of a block of zeros, which native code only reads.
    pub(crate) base: Address,
    /// The address of the offset table.
    pub(crate) table: Address,
}

/// The records of all objects, and the offset tables that the machine owns.
pub(crate) struct Records {
    /// The records, by object index.
    pub(crate) all: Storage<Record>,
    /// For each class, the offset table for objects whose members are stored in the machine.
    tables: HashMap<u32, Box<[i32]>>,
    /// The offset table in which every table entry is `INDIRECT`.
    nothing: Box<[i32]>,
    /// The offset table in which every offset is 0. It also serves as null's members.
    zeros: Box<[i32]>,
    /// Whether native code must leave the words of structs to the machine, so that a recording sees each access.
    pub(super) hides_structs: bool,
}

/// Builds the offset table for a class. `offset` says where each of the class's cells is stored.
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
    /// Creates the records for a machine without objects. The only record is null's, whose members read as zeros.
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

    /// Sets whether native code may read the members of null directly, as zeros.
    pub(crate) fn set_null_is_silent(&mut self, is_silent: bool) {
        self.all[NULL as usize].table =
            Address::of(if is_silent { &self.zeros } else { &self.nothing });
    }

    /// Returns the bytes that the offset tables of the classes take.
    pub(super) fn table_bytes(&self) -> usize {
        self.tables.len() * size_of_val(&*self.nothing)
    }

    /// Recomputes the record of the object at `index`, or appends it if the index is new.
    pub(super) fn update(
        &mut self,
        layout: &Layout,
        index: u32,
        body: &mut ObjectBody,
        frames: &NativeFrames,
    ) {
        let (base, table) = match &body.backing {
            Backing::Struct(..) if self.hides_structs => (Address::default(), &self.nothing),
            Backing::Struct(host, placement) => (host.address(), &placement.table),
            Backing::Machine if (body.class as usize) < layout.classes.len() => {
                let make = || table(layout, body.class, |cell| Field::Word(cell * 4));
                (
                    Address::of_mut(&mut body.cells),
                    &*self.tables.entry(body.class).or_insert_with(make),
                )
            }
            Backing::Machine | Backing::Callbacks | Backing::Waiting => {
                (Address::default(), &self.nothing)
            }
        };
        let record = Record { base, table: Address::of(table) };
        match self.all.get_mut(index as usize) {
            Some(old) => *old = record,
            None => self.all.push(record, frames),
        }
    }
}
