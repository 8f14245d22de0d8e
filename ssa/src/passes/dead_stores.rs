//! Dead-store elimination: drops a store that a later one in its block overwrites before anything can read it.

use crate::{Function, Inst, Place};

/// The most overwritten places that are tracked at once.
const MAX_TRACKED: usize = 32;

/// Removes each store that a later store in the same block overwrites before anything can read it.
pub(super) fn run(function: &mut Function) {
    for block in function.layout.clone() {
        let mut overwritten: Vec<Place> = Vec::new();
        let mut body = std::mem::take(&mut function[block].body);
        body.reverse();
        body.retain(|&value| {
            match *function.as_inst(value).expect("a block's body holds only instructions") {
                Inst::Store(place, _) if overwritten.contains(&place) => return false,
                Inst::Store(place, _) if overwritten.len() < MAX_TRACKED => overwritten.push(place),
                Inst::Load(place) => overwritten.retain(|&other| !place.may_alias(other)),
                Inst::Store(..) | Inst::Charge(_) | Inst::Refund(_) => {}
                ref inst if inst.is_pure() => {}
                // After an exit, and in a call, anything can be read.
                _ => overwritten.clear(),
            }
            true
        });
        body.reverse();
        function[block].body = body;
    }
}
