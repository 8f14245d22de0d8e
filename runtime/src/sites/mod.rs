//! Site tables, which describe as data the stores that native code leaves to a shared routine.
//!
//! A *site* is a place in native code where the state must become exact: a side exit, a call whose frames are written
//! only if the callee exits, or a call that seldom runs. Most of the stores that this takes are of constants, or of
//! words that are in memory already. No code is generated for such stores. They form a *row* of the function's site
//! table, and one routine applies any row. A site's number is the index of its row.

pub(crate) mod apply;
mod loaded;

use std::fmt;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

pub(crate) use self::loaded::LoadedSites;

/// A region of memory that a row of a site table can address. Each area is an array of 32-bit words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Area {
    /// The slot stack, from the base of the function's frame.
    Slots,
    /// The frame records, from the function's own.
    Frames,
    /// The context, and the VM's registers after it.
    Context,
    /// The storage that [`Vm::data_address`](crate::Vm::data_address) gives.
    Data,
    /// The function's table of constants. It is only read.
    Constants,
}

/// The location of one 32-bit word in an [`Area`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Word {
    /// The area that contains the word.
    pub area: Area,
    /// The word's index in its area. Slots under the frame's base have negative ones.
    pub index: i32,
}

/// The value that a row stores in a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Source {
    /// A constant, as its bits.
    Constant(u32),
    /// The frame's base plus this offset, which is an absolute index into the slot stack.
    SlotIndex(i32),
    /// The contents of another word, which the same row does not write.
    Copy(Word),
}

/// One row of a site table. It lists the updates that bring the machine's memory up to date at one *site*, which is a
/// side exit or a call in native code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Row {
    /// The number of the exit's reason, or the index of the helper that is called.
    pub action: u8,
    /// The number of frames that become active above the function's own.
    pub frames_above: u8,
    /// The number of instructions to subtract from the fuel.
    pub charge: i32,
    /// Each store's word and value, in order. Each word is one that a row [can write](Row::can_write).
    pub stores: Vec<(Word, Source)>,
}

impl Row {
    /// Returns whether a row can store to `word`, which must not be a constant and must have a 16-bit index.
    pub fn can_write(word: Word) -> bool {
        word.area != Area::Constants && i16::try_from(word.index).is_ok()
    }
}

/// A function's site table in encoded form: one [`Row`] of stores for each side exit or call that leaves them to the
/// runtime.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SiteTable(pub(crate) Vec<u8>);

impl SiteTable {
    /// Decodes the rows, in the order of their sites.
    pub fn rows(&self) -> impl Iterator<Item = Row> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            let row;
            (row, rest) = postcard::take_from_bytes(rest).ok()?;
            Some(row)
        })
    }
}

/// A site table under construction. Sites with equal rows share one row, and so one number.
#[derive(Default)]
pub struct SiteTableBuilder {
    encoded: Vec<u8>,
    sites: HashMap<Row, u32>,
}

impl SiteTableBuilder {
    /// Adds a row unless an equal one is there, and returns its index, which native code uses as the *site number*.
    pub fn add(&mut self, row: Row) -> u32 {
        let next = self.sites.len() as u32;
        *self.sites.entry(row).or_insert_with_key(|row| {
            let encoded = std::mem::take(&mut self.encoded);
            self.encoded = postcard::to_extend(row, encoded).expect("plain data can be encoded");
            next
        })
    }

    /// Returns the table.
    pub fn finish(self) -> SiteTable {
        SiteTable(self.encoded)
    }
}

/// Displays the area and the offset in bytes, as a listing of SSA does.
impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let area = ["slots", "frame", "ctx", "data", "table"][self.area as usize];
        write!(f, "[{area}{:+}]", i64::from(self.index) * 4)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Constant(bits) => write!(f, "{}", bits as i32),
            Self::SlotIndex(slots) => write!(f, "base{slots:+}"),
            Self::Copy(word) => word.fmt(f),
        }
    }
}
