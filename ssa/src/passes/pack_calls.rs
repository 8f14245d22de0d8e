//! Turns calls into [packed calls](scriptlift_runtime::abi::PackedState), which take half the code. A packed call
//! passes the position, the height and the charge in one word, instead of storing them.
//!
//! The pass applies in a function that is optimised for size, to the blocks that are neither hot nor cold. A hot block
//! keeps its stores, and a cold one moves them to the site table.

use std::mem::offset_of;

use scriptlift_runtime::abi::{Context, Frame, PackedState};

use crate::{Block, Def, Function, Inst, Place, Region, Value};

/// The most instructions before a call that are searched for its stores.
const MAX_SEARCHED: usize = 32;

/// Replaces calls, and the stores that set them up, by [packed calls](PackedState) where it can. It applies only in a
/// function that is optimised for size, to the blocks that are neither hot nor cold.
pub(super) fn run(function: &mut Function) {
    if !function.is_compact {
        return;
    }
    let is_hot = function.hot_blocks();
    let is_cold = function.cold_blocks();
    for block in function.layout.clone() {
        if is_hot[block.index()] || is_cold[block.index()] {
            continue;
        }
        for value in std::mem::take(&mut function[block].body) {
            if let Some((call, replaced)) = pack(function, block, value) {
                let body = &mut function[block].body;
                let mut last = body.split_off(body.len().saturating_sub(MAX_SEARCHED));
                last.retain(|value| !replaced.contains(value));
                body.extend(last);
                function[value] = Def::Inst(call);
            }
            function[block].body.push(value);
        }
    }
}

/// Returns the packed form of `call`, which is about to be appended to `block`, and the earlier instructions that the
/// packed form replaces. Returns `None` if the instruction is no call that can be packed.
fn pack(function: &Function, block: Block, call: Value) -> Option<(Inst, Vec<Value>)> {
    let mut setup = Setup { function, block, taken: Vec::new() };
    let packed = match function.as_inst(call)? {
        Inst::HostCall(call) if call.inlined == 0 => {
            let mut call = call.clone();
            call.packed = Some(setup.take_state()?.0);
            Inst::HostCall(call)
        }
        Inst::Call(call) if call.inlined == 0 && call.deferred.is_none() => {
            let (state, height) = setup.take_state()?;
            let field = |offset| frame_field(size_of::<Frame>() + offset);
            let base = setup.take_slot_index(field(offset_of!(Frame, base)))?;
            let is_plain = setup.take_constant(field(offset_of!(Frame, position)))? == 0
                && setup.take_constant(field(offset_of!(Frame, extra)))? == 0
                && setup.take_store(field(offset_of!(Frame, function)))? == call.function;
            if !is_plain {
                return None;
            }
            let slots = height.checked_sub(base)?;
            Inst::PackedCall(call.function, slots, state)
        }
        _ => return None,
    };
    Some((packed, setup.taken))
}

/// Returns the place that is `offset` bytes from the start of the function's own frame record.
fn frame_field(offset: usize) -> Place {
    Place::new(Region::FRAMES, Function::FRAME, offset)
}

/// A search of the stores and charges at the end of a block so far, which set up its next call.
struct Setup<'a> {
    function: &'a Function,
    block: Block,
    /// The instructions that the packed call replaces.
    taken: Vec<Value>,
}

impl<'a> Setup<'a> {
    /// Returns the block's last instructions, latest first, back to the first one that could exit or call.
    fn latest(&self) -> impl Iterator<Item = (Value, &'a Inst)> + use<'a> {
        self.function.insts(self.block).rev().take(MAX_SEARCHED).take_while(|(_, inst)| {
            inst.is_pure() || matches!(inst, Inst::Load(_) | Inst::Store(..) | Inst::Charge(_))
        })
    }

    /// Marks the last store to `wanted` as replaced by the packed call, and returns the stored value. Returns `None` if
    /// there is no such store, or if a later access may alias the place.
    fn take_store(&mut self, wanted: Place) -> Option<Value> {
        for (value, inst) in self.latest() {
            match *inst {
                Inst::Store(place, stored) if place == wanted => {
                    self.taken.push(value);
                    return Some(stored);
                }
                Inst::Store(place, _) | Inst::Load(place) if place.may_alias(wanted) => {
                    return None;
                }
                _ => {}
            }
        }
        None
    }

    /// Marks the last store to `place` as replaced by the packed call, and returns the constant that it stores. Returns
    /// `None` if there is no such store of a constant.
    fn take_constant(&mut self, place: Place) -> Option<i64> {
        self.function.as_const(self.take_store(place)?)
    }

    /// Marks the last store to `place` as replaced by the packed call. It must store the index of a slot, and the
    /// result is how far that slot is above the frame's base. Returns `None` otherwise, or if that does not fit in a
    /// byte.
    fn take_slot_index(&mut self, place: Place) -> Option<u8> {
        let index = self.take_store(place)?;
        match self.function.as_sum(index).unwrap_or((index, 0)) {
            (Function::BASE, slots) => slots.try_into().ok(),
            _ => None,
        }
    }

    /// Marks the stores of the frame's position and of the stack height, and the subtractions from the fuel, as
    /// replaced by the packed call. Returns the three packed in one word, and also the height alone. Returns `None` if
    /// a store is missing or a number does not fit.
    fn take_state(&mut self) -> Option<(PackedState, u8)> {
        let position = self.take_constant(frame_field(offset_of!(Frame, position)))?;
        let height = Place::new(Region::CONTEXT, Function::CONTEXT, offset_of!(Context, height));
        let height = self.take_slot_index(height)?;
        let mut charge = 0;
        for (value, inst) in self.latest() {
            if let Inst::Charge(count) = inst {
                charge += count;
                self.taken.push(value);
            }
        }
        Some((PackedState::new(position.try_into().ok()?, height, charge.try_into().ok()?), height))
    }
}
