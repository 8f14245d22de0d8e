//! Interned strings, so that keys, fields and events are compared by their handles.
//!
//! Each string has a buffer of its own, with a NUL after the text. The bytes stay where they are until a
//! collection frees the string, so they can be lent to a C host without a copy.

use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::keyed::KEYS;

/// The largest buffer that a freed string leaves for the next one.
const MAX_REUSED_BYTES: usize = 128;

/// The table of interned strings. A string's handle is its index among `constants` and then `made`.
#[derive(Clone, Default)]
pub(crate) struct Strings {
    /// The program's own strings, which all its machines share and which are never freed.
    constants: Arc<[Record]>,
    /// The strings made at run time, whose handles follow those of the constants.
    made: Vec<Record>,
    table: HashTable<u32>,
    hasher: DefaultHashBuilder,
    free: Vec<u32>,
}

/// One interned string, with its hash.
#[derive(Clone, Default)]
struct Record {
    /// The text and a NUL. The buffer of a free string is empty.
    buffer: Vec<u8>,
    hash: u64,
}

impl Record {
    /// Returns the string's bytes, without the NUL.
    #[inline]
    fn text(&self) -> &[u8] {
        &self.buffer[..self.buffer.len().saturating_sub(1)]
    }
}

/// Returns the record for the handle `string`, which indexes `constants` followed by `made`.
#[inline]
fn record<'a>(constants: &'a [Record], made: &'a [Record], string: u32) -> &'a Record {
    match constants.get(string as usize) {
        Some(record) => record,
        None => &made[string as usize - constants.len()],
    }
}

impl Strings {
    /// Returns the bytes of the string with this handle. A NUL follows them in memory.
    #[inline]
    pub(crate) fn get(&self, string: u32) -> &[u8] {
        record(&self.constants, &self.made, string).text()
    }

    /// Returns a text's handle, if it has been interned.
    #[inline]
    pub(crate) fn find(&self, text: &[u8]) -> Option<u32> {
        self.find_hashed(text, self.hasher.hash_one(text))
    }

    /// Returns the handle of a text whose hash is `hash`, if it has been interned.
    #[inline]
    fn find_hashed(&self, text: &[u8], hash: u64) -> Option<u32> {
        let is_same = |&string: &u32| {
            let known = record(&self.constants, &self.made, string);
            known.hash == hash && known.text() == text
        };
        self.table.find(hash, is_same).copied()
    }

    /// Returns a text's handle, and whether it had to be added.
    #[inline]
    pub(crate) fn intern(&mut self, text: &[u8]) -> (u32, bool) {
        let hash = self.hasher.hash_one(text);
        match self.find_hashed(text, hash) {
            Some(string) => (string, false),
            None => (self.add(text, hash), true),
        }
    }

    /// Interns a text that is not in the table yet, and returns its handle. `hash` must be the text's.
    fn add(&mut self, bytes: &[u8], hash: u64) -> u32 {
        let string = self.free.pop().unwrap_or_else(|| {
            assert!(
                self.collectable().end < KEYS as usize,
                "the limit on the heap allows fewer strings"
            );
            self.made.push(Record::default());
            self.collectable().end as u32 - 1
        });
        let new = &mut self.made[string as usize - self.constants.len()];
        new.hash = hash;
        new.buffer.reserve_exact((bytes.len() + 1).next_multiple_of(24));
        new.buffer.extend_from_slice(bytes);
        new.buffer.push(0);
        let hash_of = |&string: &u32| record(&self.constants, &self.made, string).hash;
        self.table.insert_unique(hash, string, hash_of);
        string
    }

    /// Turns all the strings so far into constants, which are shared and never freed. There must be no constants yet.
    pub(crate) fn seal(&mut self) {
        debug_assert!(self.constants.is_empty());
        self.constants = std::mem::take(&mut self.made).into();
    }

    /// Returns the range of handles that a collection may free, which excludes the constants.
    pub(super) fn collectable(&self) -> std::ops::Range<usize> {
        self.constants.len()..self.constants.len() + self.made.len()
    }

    /// Returns the number of strings made at run time that have not been freed.
    pub(crate) fn in_use(&self) -> usize {
        self.made.len() - self.free.len()
    }

    /// Frees the strings made at run time that are not marked. Returns the number of bytes in those that remain.
    pub(super) fn sweep(&mut self, marks: &[bool]) -> usize {
        let mut bytes = 0;
        for (index, Record { buffer, hash }) in self.made.iter_mut().enumerate().rev() {
            let Some((_, text)) = buffer.split_last() else { continue };
            if marks[index] {
                bytes += text.len();
                continue;
            }
            let string = (self.constants.len() + index) as u32;
            let entry = self.table.find_entry(*hash, |&other| other == string);
            entry.expect("it was interned").remove();
            self.free.push(string);
            buffer.clear();
            if buffer.capacity() > MAX_REUSED_BYTES {
                *buffer = Vec::new();
            }
        }
        bytes
    }
}
