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
use crate::CodeMetadata;
use crate::sites::SiteTable;

const WORD: usize = size_of::<u32>();

/// One function's code, or the reason why it is left to the interpreter.
pub type Record = Result<Body, String>;

/// A function's code in an object file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Body {
    /// The byte range of the code in the text section.
    pub code: Range<usize>,
    /// The byte range of the same function compiled for more processor features than the target guarantees, if that is
    /// faster.
    pub upgrade: Option<Range<usize>>,
    /// The metadata that the runtime needs in order to run the code.
    pub shape: CodeMetadata,
}

impl Body {
    /// Returns the words in which *twins* (functions that share their machine code) may differ: the positions of the
    /// entry points, and the constants.
    fn varying_words(&mut self) -> impl Iterator<Item = &mut u32> {
        let positions = self.shape.entries.iter_mut().map(|entry| &mut entry.position);
        positions.chain(&mut self.shape.constants)
    }

    /// Returns this body with `shifts` added to its entry points' positions and to its constants, in that order. The
    /// result describes another function that shares the same machine code.
    fn shifted(mut self, shifts: &[i32]) -> Self {
        for (word, &shift) in self.varying_words().zip(shifts) {
            *word = word.wrapping_add_signed(shift);
        }
        self
    }

    /// Returns the amounts by which `first` must be [shifted](Self::shifted) to give this body, or `None` if the two
    /// differ in more than their entry points' positions and their constants.
    fn shifts_from(&mut self, first: &mut Self) -> Option<Vec<i32>> {
        let pairs = self.varying_words().zip(first.varying_words());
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

/// A builder for an object file's records section.
#[derive(Default)]
pub struct RecordsWriter {
    records: Vec<u8>,
    /// The offset in `records` at which each record ends.
    ends: Vec<usize>,
    tables: Vec<u8>,
    /// The range of each distinct site table in `tables`.
    places: HashMap<SiteTable, Range<usize>>,
    /// For each start offset of code, the first body that uses that code, and the index of its record.
    first_twins: HashMap<usize, (Body, u32)>,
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
        let stored = self.delta_encode(record);
        let records = std::mem::take(&mut self.records);
        self.records =
            postcard::to_extend(&(stored, place), records).expect("plain data can be encoded");
        self.ends.push(self.records.len());
    }

    /// Returns the form in which the next record is stored: as differences from an earlier function with the same
    /// machine code if there is one, and otherwise whole.
    fn delta_encode(&mut self, record: Record) -> Stored {
        let Ok(mut body) = record else { return Stored::Whole(record) };
        let next = self.count();
        let (first, index) =
            self.first_twins.entry(body.code.start).or_insert_with(|| (body.clone(), next));
        match body.shifts_from(first) {
            Some(shifts) if *index != next => Stored::Twin(*index, shifts),
            _ => Stored::Whole(Ok(body)),
        }
    }

    /// Returns the number of records so far.
    pub fn count(&self) -> u32 {
        self.ends.len() as u32
    }

    /// Returns the size of the section so far, in bytes.
    pub fn bytes(&self) -> usize {
        (self.ends.len() + 1) * WORD + self.records.len() + self.tables.len()
    }

    /// Returns the section and the offset of its site tables, or `None` if it is too large for 32-bit offsets.
    pub fn finish(self) -> Option<(Vec<u8>, usize)> {
        let mut section = Vec::with_capacity(self.bytes());
        let first = (self.ends.len() + 1) * WORD;
        for offset in [0].iter().chain(&self.ends) {
            section.extend(u32::try_from(first + offset).ok()?.to_le_bytes());
        }
        section.extend(self.records);
        let tables = section.len();
        section.extend(self.tables);
        Some((section, tables))
    }
}

/// Decodes bytes as little-endian 32-bit words. Any incomplete word at the end is ignored.
fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

/// Decodes the record with this index. Also returns the range of its site table, relative to the first site table.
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
