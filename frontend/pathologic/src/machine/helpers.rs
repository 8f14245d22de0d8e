//! The functions that native code calls.

use scriptlift_runtime::abi::ExitReason;
use scriptlift_runtime::{Limits, StringId, Work};

use super::{State, Stop};
use crate::FaultKind;
use crate::guesses::{self, FUNCTIONS};
use crate::ops::Strings;
use crate::slot::{Slot, Type};

scriptlift_runtime::helpers! {
    State<H>;
    step Native native(site: u32);
    step Step step();
    plain Text text(ty: Type, x: u32, y: u32, z: u32);
    plain Concat concat(left: StringId, right: StringId);
    plain Char character(unit: u32);
    plain SameText same_text(left: StringId, right: StringId);
    plain Function function(index: u32, a: u32, b: u32);
}

impl<H> State<H> {
    #[inline(always)]
    fn native(&mut self, site: u32) -> Result<(), ExitReason> {
        self.call_native(site).map_err(|stop| self.exit_for(stop))
    }

    fn step(&mut self) -> Result<(), ExitReason> {
        self.execute().map_err(|stop| self.exit_for(stop))
    }

    #[inline]
    fn exit_for(&mut self, stop: Stop) -> ExitReason {
        if matches!(stop, Stop::Wait) {
            return ExitReason::Yield;
        }
        self.pending = Some(stop);
        ExitReason::Host
    }

    fn text(&mut self, ty: Type, x: u32, y: u32, z: u32) -> Option<u32> {
        self.make_string(|strings, limits, _| {
            strings.text_of(Slot { ty, words: [x, y, z] }, limits)
        })
    }

    fn concat(&mut self, left: StringId, right: StringId) -> Option<u32> {
        self.make_string(|strings, limits, work| {
            strings.concat([left.into(), right.into()], limits, work)
        })
    }

    fn character(&mut self, unit: u32) -> Option<u32> {
        self.make_string(|strings, limits, _| strings.add(&[unit as u16], limits))
    }

    /// Makes a string, unless that is better left to the interpreter.
    #[inline]
    fn make_string(
        &mut self,
        make: impl FnOnce(&mut Strings, &Limits, &Work) -> Result<StringId, FaultKind>,
    ) -> Option<u32> {
        if self.strings.heap.is_collection_due() {
            return None;
        }
        Some(make(&mut self.strings, self.core.limits(), self.core.work()).ok()?.0)
    }

    fn same_text(&mut self, left: StringId, right: StringId) -> Option<u32> {
        self.strings.are_same(left, right, self.core.work()).ok().map(u32::from)
    }

    fn function(&mut self, index: u32, a: u32, b: u32) -> Option<u32> {
        let [a, b] = [a, b].map(f32::from_bits);
        Some(guesses::function(FUNCTIONS[index as usize], a, b).to_bits())
    }
}
