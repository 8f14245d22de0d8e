//! Tracks which values memory holds, for the passes that copy from memory instead of from registers.

use crate::{Block, Function, Inst, Place, Region, Regions, UnaryOp, Value};

/// The most places whose contents are tracked at once. The oldest are forgotten.
const MAX_TRACKED: usize = 48;

/// Some places, and the values whose bits they hold.
#[derive(Clone, Default)]
pub(super) struct Contents(Vec<(Place, Value)>);

impl Contents {
    /// Returns what the pass `forward_stores` has found memory to hold at the start of a block where paths merge.
    pub(super) fn at_merge(function: &Function, block: Block) -> Self {
        let mut contents = Self::default();
        for &(place, value) in &function[block].contents {
            contents.insert(function, place, value);
        }
        contents
    }

    /// Records that `place` holds the bits of `value`, and forgets the oldest place if too many are tracked. Constants
    /// and places in fixed memory are not recorded.
    fn insert(&mut self, function: &Function, place: Place, value: Value) {
        if function.as_const(value).is_none() && place.region != Region::FIXED {
            if self.0.len() == MAX_TRACKED {
                self.0.remove(0);
            }
            self.0.push((place, bits_of(function, value)));
        }
    }

    /// Forgets what is in some regions.
    pub(super) fn clobber(&mut self, regions: Regions) {
        self.0.retain(|(place, _)| !regions.contains(place.region));
    }

    /// Updates the contents for the instruction `inst`, whose result is `value`, if it is a load or a store.
    pub(super) fn note(&mut self, function: &Function, value: Value, inst: &Inst) {
        match *inst {
            Inst::Load(place) => self.insert(function, place, value),
            Inst::Store(place, stored) => {
                self.0.retain(|&(other, _)| !place.may_alias(other));
                self.insert(function, place, stored);
            }
            _ => {}
        }
    }

    /// Returns the places that hold a value's bits.
    pub(super) fn places_of(
        &self,
        function: &Function,
        value: Value,
    ) -> impl Iterator<Item = Place> {
        let value = bits_of(function, value);
        self.0.iter().filter(move |&&(_, held)| held == value).map(|&(place, _)| place)
    }
}

/// Returns `value` with any bit casts stripped off.
pub(super) fn bits_of(function: &Function, mut value: Value) -> Value {
    while let Some(&Inst::Unary(UnaryOp::ToBits | UnaryOp::FromBits, inner)) =
        function.as_inst(value)
    {
        value = inner;
    }
    value
}
