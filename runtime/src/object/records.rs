//! What an object file says about each function. A record is decoded only when its function is first used.
//!
//! The records section starts with the offset of each record, and of the end of the last. The records follow, and
//! then the site tables that they refer to. Offsets are little-endian 32-bit words. In the file, all of this is
//! [compressed](super::compressed).
//!
//! Functions that share a body are *twins*. All but the first are stored as their differences from it, which repeat and
//! so compress well.

use std::ops::Range;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::ObjectError;
use super::compressed::Compressed;
use crate::Shape;
use crate::sites::SiteTable;

const WORD: usize = size_of::<u32>();

/// One function's code, or the reason why it is left to the interpreter.
pub type Record = Result<Body, String>;

/// A function's code in an object file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Body {
    /// Where it lies in the text section.
    pub code: Range<usize>,
    /// Where the same function lies for a better processor than the target promises, if that pays.
    pub upgrade: Option<Range<usize>>,
    /// What goes with it.
    pub shape: Shape,
}

impl Body {
    /// The words in which twins differ: the positions of the entries, and the constants.
    fn varying(&mut self) -> impl Iterator<Item = &mut u32> {
        let positions = self.shape.entries.iter_mut().map(|entry| &mut entry.position);
        positions.chain(&mut self.shape.constants)
    }

    /// A twin of this body, whose varying words are greater by these amounts.
    fn shifted(mut self, shifts: &[i32]) -> Self {
        for (word, &shift) in self.varying().zip(shifts) {
            *word = word.wrapping_add_signed(shift);
        }
        self
    }

    /// The amounts by which `first` must be [shifted](Self::shifted) to give this body, if it is a twin.
    fn shifts_from(&mut self, first: &mut Self) -> Option<Vec<i32>> {
        let pairs = self.varying().zip(first.varying());
        let shifts: Vec<_> = pairs.map(|(own, first)| own.wrapping_sub(*first) as i32).collect();
        (first.clone().shifted(&shifts) == *self).then_some(shifts)
    }
}

/// A record without its site table, as it is stored.
#[derive(Serialize, Deserialize)]
enum Stored {
    Whole(Record),
    /// The index of the first twin's record, and the amounts by which that is [shifted](Body::shifted).
    Twin(u32, Vec<i32>),
}

/// The records section, while it is being made.
#[derive(Default)]
pub struct RecordsWriter {
    records: Vec<u8>,
    ends: Vec<usize>,
    tables: Vec<u8>,
    /// Where each distinct site table lies among them.
    places: HashMap<SiteTable, Range<usize>>,
    /// By the start of its code, the first function that has a body, and the index of its record.
    firsts: HashMap<usize, (Body, u32)>,
}

impl RecordsWriter {
    /// Appends the next function's record.
    pub fn add(&mut self, mut record: Record) {
        let sites = record.as_mut().map(|body| std::mem::take(&mut body.shape.sites));
        let place = self.places.entry(sites.unwrap_or_default()).or_insert_with_key(|sites| {
            let start = self.tables.len();
            self.tables.extend(&sites.0);
            start..self.tables.len()
        });
        let place = place.clone();
        let stored = self.abridge(record);
        let records = std::mem::take(&mut self.records);
        self.records =
            postcard::to_extend(&(stored, place), records).expect("plain data can be encoded");
        self.ends.push(self.records.len());
    }

    /// The shortest form of the next record.
    fn abridge(&mut self, record: Record) -> Stored {
        let Ok(mut body) = record else { return Stored::Whole(record) };
        let next = self.count();
        let (first, index) =
            self.firsts.entry(body.code.start).or_insert_with(|| (body.clone(), next));
        match body.shifts_from(first) {
            Some(shifts) if *index != next => Stored::Twin(*index, shifts),
            _ => Stored::Whole(Ok(body)),
        }
    }

    /// The number of records so far.
    pub fn count(&self) -> u32 {
        self.ends.len() as u32
    }

    /// The size of the section so far.
    pub fn bytes(&self) -> usize {
        (self.ends.len() + 1) * WORD + self.records.len() + self.tables.len()
    }

    /// Returns the section and the offset of its site tables, unless it is too large for its offsets.
    pub fn finish(self) -> Option<(Vec<u8>, usize)> {
        let (mut section, first) = (Vec::with_capacity(self.bytes()), (self.ends.len() + 1) * WORD);
        for offset in [0].iter().chain(&self.ends) {
            section.extend(u32::try_from(first + offset).ok()?.to_le_bytes());
        }
        section.extend(self.records);
        let tables = section.len();
        section.extend(self.tables);
        Some((section, tables))
    }
}

fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

/// Decodes the record with this index, and the place of its site table.
fn decode(section: &Compressed, index: u32) -> Result<(Stored, Range<usize>), ObjectError> {
    let at = index as usize * WORD;
    let bounds = words(&section.get(at..at + 2 * WORD)?);
    let encoded = section.get(bounds[0] as usize..bounds[1] as usize)?;
    postcard::from_bytes(&encoded).map_err(|_| ObjectError::Altered)
}

/// Reads the record with this index from a section whose site tables start at `tables`.
pub(super) fn read(section: &Compressed, tables: usize, index: u32) -> Result<Record, ObjectError> {
    let (stored, sites) = decode(section, index)?;
    let mut record = match stored {
        Stored::Whole(record) => record,
        Stored::Twin(first, shifts) => match decode(section, first)?.0 {
            Stored::Whole(record) => record.map(|first| first.shifted(&shifts)),
            Stored::Twin(..) => return Err(ObjectError::Altered),
        },
    };
    if let Ok(body) = &mut record {
        body.shape.sites = SiteTable(section.get(tables + sites.start..tables + sites.end)?);
    }
    Ok(record)
}
