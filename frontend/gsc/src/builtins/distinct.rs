//! A set of values under the scripts' `==`, for `arraycombine`.
//!
//! That `==` is not transitive: floats are equal within a tolerance, an int is compared with a float as a
//! float, and a number is compared with a vector as three times itself. So each pairing of types has a
//! table of its own.

use std::collections::BTreeSet;

use hashbrown::HashSet;

use crate::guesses::floats_are_equal;
use crate::slot::{Slot, Tag, Types};

/// A set of values that can be searched quickly under the scripts' `==`.
#[derive(Default)]
pub(super) struct Distinct {
    /// The values that are equal only if their tags and words are.
    identities: HashSet<(Tag, u32)>,
    ints: Numbers,
    floats: Numbers,
    vectors: HashSet<[i32; 3]>,
}

/// Floats in order, by their [`rank`].
#[derive(Default)]
struct Numbers(BTreeSet<i32>);

/// Returns an int that orders floats, and that is the same for both zeros. Returns `None` for a NaN, which equals
/// nothing.
fn rank(float: f32) -> Option<i32> {
    let magnitude = float.abs().to_bits().cast_signed();
    (!float.is_nan()).then_some(if float < 0.0 { -magnitude } else { magnitude })
}

/// Returns the [`rank`] of each axis, or `None` if any is a NaN.
fn ranks(vector: [f32; 3]) -> Option<[i32; 3]> {
    Some([rank(vector[0])?, rank(vector[1])?, rank(vector[2])?])
}

impl Numbers {
    /// Returns whether any number in the set equals `float` within the tolerance. Only its two neighbours need testing.
    fn has_near(&self, float: f32) -> bool {
        let Some(rank) = rank(float) else { return false };
        let neighbours = [self.0.range(..rank).next_back(), self.0.range(rank..).next()];
        neighbours.into_iter().flatten().any(|&other| {
            floats_are_equal(f32::from_bits(other.unsigned_abs()).copysign(other as f32), float)
        })
    }
}

impl Distinct {
    /// Adds a value to the set. One that can equal nothing, such as an array or a NaN, is not kept.
    pub(super) fn add(&mut self, value: Slot) {
        self.identities.extend(identity(value));
        match (value.tag, value.widened()) {
            (Tag::Int, Ok([number, ..])) => self.ints.0.extend(rank(number)),
            (Tag::Float, Ok([number, ..])) => self.floats.0.extend(rank(number)),
            (Tag::Vector, Ok(vector)) => self.vectors.extend(ranks(vector)),
            _ => {}
        }
    }

    /// Returns whether `==` holds between a value and any that has been added.
    pub(super) fn contains(&self, value: Slot) -> bool {
        if identity(value).is_some_and(|identity| self.identities.contains(&identity)) {
            return true;
        }
        let Ok(vector @ [number, ..]) = value.widened() else { return false };
        let Some(ranks @ [first, ..]) = ranks(vector) else { return false };
        let equals_a_number = match value.tag {
            Tag::Int => self.floats.has_near(number),
            Tag::Float => self.floats.has_near(number) || self.ints.has_near(number),
            _ => {
                ranks == [first; 3]
                    && (self.ints.0.contains(&first) || self.floats.0.contains(&first))
            }
        };
        equals_a_number || self.vectors.contains(&ranks)
    }
}

/// Returns a value's tag and word, if they alone decide its equality with values of the same type.
fn identity(value: Slot) -> Option<(Tag, u32)> {
    match value.tag {
        Tag::Undefined => Some((Tag::Undefined, 0)),
        tag => Types::IDENTITY.has(tag).then_some((tag, value.word)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops;

    #[test]
    fn it_agrees_with_comparing_each_value() {
        let floats = [
            0.0,
            -0.0,
            5e-7,
            -6e-7,
            1.2e-6,
            1.0,
            1.000_000_5,
            -1.0,
            16_777_216.0,
            f32::INFINITY,
            f32::NAN,
        ];
        let mut random = oorandom::Rand32::new(1);
        let mut below = |count: usize| random.rand_range(0..count as u32) as usize;
        for _ in 0..2000 {
            let mut set = Distinct::default();
            let mut list = Vec::new();
            for _ in 0..6 {
                let float = floats[below(floats.len())];
                let value: Slot = match below(6) {
                    0 => [0, 1, -1, 16_777_216, 16_777_217][below(5)].into(),
                    1 | 2 => float.into(),
                    3 => [float; 3].into(),
                    4 => [float, floats[below(3)], 0.0].into(),
                    _ => Slot::new(
                        [Tag::Undefined, Tag::String, Tag::Array][below(3)],
                        below(2) as u32,
                    ),
                };
                let is_there = list.iter().any(|&other| ops::equal(other, value) == Ok(true));
                assert_eq!(set.contains(value), is_there, "{value:?} in {list:?}");
                set.add(value);
                list.push(value);
            }
        }
    }
}
