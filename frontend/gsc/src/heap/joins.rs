//! Remembers what strings and ints have been joined to. Scripts build the same few keys and event
//! names over and over, and each would be formatted, hashed and compared again.

use crate::slot::{Slot, Tag};

const PLACES: usize = 256;

/// The tag and the word of each side.
type Pair = [(Tag, u32); 2];

/// It is empty until the first join, and after each collection, since that frees strings.
#[derive(Default)]
pub(crate) struct Joins(Vec<(Pair, u32)>);

/// The place for two values, unless either has more to it than its word.
#[inline(always)]
fn place(left: Slot, right: Slot) -> Option<(usize, Pair)> {
    let pair = [(left.tag, left.word), (right.tag, right.word)];
    let is_plain = pair.iter().all(|(tag, _)| matches!(tag, Tag::String | Tag::Int));
    is_plain.then(|| (left.word.wrapping_mul(61).wrapping_add(right.word) as usize % PLACES, pair))
}

impl Joins {
    #[inline(always)]
    pub(crate) fn find(&self, left: Slot, right: Slot) -> Option<u32> {
        let (place, pair) = place(left, right)?;
        self.0.get(place).filter(|(known, _)| *known == pair).map(|&(_, string)| string)
    }

    pub(crate) fn add(&mut self, left: Slot, right: Slot, string: u32) {
        if let Some((place, pair)) = place(left, right) {
            self.0.resize(PLACES, Default::default());
            self.0[place] = (pair, string);
        }
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }
}
