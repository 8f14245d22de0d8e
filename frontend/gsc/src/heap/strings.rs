//! Interned strings, so that keys, fields and events are compared by their handles.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};
use scriptlift_runtime::Text;

#[derive(Clone, Default)]
pub(crate) struct Strings {
    texts: Vec<Text>,
    table: HashTable<u32>,
    hasher: DefaultHashBuilder,
    /// The number of the program's own strings, which are never freed.
    constants: usize,
    free: Vec<u32>,
}

impl Strings {
    #[inline]
    pub(crate) fn get(&self, string: u32) -> &[u8] {
        &self.texts[string as usize]
    }

    #[inline]
    pub(crate) fn find(&self, text: &[u8]) -> Option<u32> {
        self.table.find(self.hasher.hash_one(text), |&string| self.get(string) == text).copied()
    }

    /// A text's handle, and whether it is new.
    #[inline]
    pub(crate) fn intern(&mut self, text: &[u8]) -> (u32, bool) {
        self.find(text).map_or_else(|| (self.add(text), true), |string| (string, false))
    }

    fn add(&mut self, text: &[u8]) -> u32 {
        let string = self.free.pop().unwrap_or_else(|| {
            self.texts.push(Text::default());
            self.texts.len() as u32 - 1
        });
        self.texts[string as usize] = text.into();
        let hash = |&string: &u32| self.hasher.hash_one(self.texts[string as usize].as_bytes());
        self.table.insert_unique(hash(&string), string, hash);
        string
    }

    /// Makes constants of the strings so far.
    pub(crate) fn seal(&mut self) {
        self.constants = self.texts.len();
    }

    /// The handles that a collection may free.
    pub(super) fn mortal(&self) -> std::ops::Range<usize> {
        self.constants..self.texts.len()
    }

    /// The number of strings made at run time that have not been freed.
    pub(crate) fn in_use(&self) -> usize {
        self.mortal().len() - self.free.len()
    }

    /// Frees the mortal strings that are not marked. Gives the bytes in the others.
    pub(super) fn sweep(&mut self, mut marks: Vec<bool>) -> usize {
        let in_use = self.mortal().zip(&marks).filter(|(_, is_marked)| **is_marked);
        let bytes = in_use.map(|(string, _)| self.texts[string].len()).sum();
        self.free.iter().for_each(|&string| marks[string as usize - self.constants] = true);
        for (string, _) in self.mortal().zip(marks).rev().filter(|(_, is_marked)| !is_marked) {
            let hash = self.hasher.hash_one(std::mem::take(&mut self.texts[string]).as_bytes());
            self.table
                .find_entry(hash, |&other| other as usize == string)
                .expect("it was interned")
                .remove();
            self.free.push(string as u32);
        }
        bytes
    }
}
