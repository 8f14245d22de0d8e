//! A cache of the results of joining strings and ints with `+`. Scripts build the same few keys and event names over
//! and over, and each would otherwise be formatted, hashed and compared again.

use crate::slot::{Slot, Tag};

const PLACES: usize = 256;

/// The tag and the word of each side.
type Pair = [(Tag, u32); 2];

/// A direct-mapped cache from two operands to the string that joins them. It is empty until the first join, and after
/// each collection, since that frees strings.
#[derive(Default)]
pub(crate) struct Joins(Vec<(Pair, u32)>);

/// Returns the index in the cache and the key for two operands, or `None` unless each is a string or an int.
#[inline(always)]
fn place(left: Slot, right: Slot) -> Option<(usize, Pair)> {
    let pair = [(left.tag, left.word), (right.tag, right.word)];
    let is_plain = pair.iter().all(|(tag, _)| matches!(tag, Tag::String | Tag::Int));
    is_plain.then(|| (left.word.wrapping_mul(61).wrapping_add(right.word) as usize % PLACES, pair))
}

impl Joins {
    /// Returns the handle of the cached string for `left + right`, if there is one.
    #[inline(always)]
    pub(crate) fn find(&self, left: Slot, right: Slot) -> Option<u32> {
        let (place, pair) = place(left, right)?;
        self.0.get(place).filter(|(known, _)| *known == pair).map(|&(_, string)| string)
    }

    /// Caches `string` as the result of `left + right`, in place of any other at that index. Operands other than
    /// strings and ints are not cached.
    pub(crate) fn add(&mut self, left: Slot, right: Slot, string: u32) {
        if let Some((place, pair)) = place(left, right) {
            self.0.resize(PLACES, Default::default());
            self.0[place] = (pair, string);
        }
    }

    /// Forgets all cached results.
    pub(super) fn clear(&mut self) {
        self.0.clear();
    }
}
