//! The functions that native code calls.

use scriptlift_runtime::abi::ExitReason;
use scriptlift_runtime::{Limits, StringId, Work};

use super::State;
use crate::FaultKind;
use crate::guesses::{self, FUNCTIONS};
use crate::ops::Strings;
use crate::program::Op;
use crate::slot::{Slot, Type};

scriptlift_runtime::helpers! {
    State<H>;
    call Native native(site: u32) else finish_native;
    call Retry retry() else finish_retry;
    step Step step();
    plain Text text(ty: Type, x: u32, y: u32, z: u32);
    plain Concat concat(left: StringId, right: StringId);
    plain Char character(unit: u32);
    plain SameText same_text(left: StringId, right: StringId);
    plain Function function(index: u32, a: u32, b: u32);
    call Leaf leaf(site: u32) else leave_leaf;
}

impl<H> State<H> {
    #[inline(always)]
    fn native(&mut self, site: u32) -> Option<u32> {
        self.call_native(site).then_some(0)
    }

    /// Calls the native at which the top frame has been waiting.
    #[inline(always)]
    fn retry(&mut self) -> Option<u32> {
        let Op::Native(site) = self.op() else {
            unreachable!("a retry entry is at a native's call")
        };
        self.native(site)
    }

    #[inline(always)]
    fn finish_native(&mut self, _site: u32, answer: Option<u32>) -> ExitReason {
        self.finish_retry(answer)
    }

    #[inline(always)]
    fn finish_retry(&mut self, answer: Option<u32>) -> ExitReason {
        if answer.is_some() {
            self.core.top_mut().position += 1;
        } else if self.host.failure().is_none() {
            return ExitReason::Yield;
        }
        ExitReason::Host
    }

    #[inline(always)]
    fn leaf(&mut self, site: u32) -> Option<u32> {
        self.call_leaf(site).then_some(0)
    }

    /// The machine is exact only after the exit, so the rest of the instruction is left until then.
    fn leave_leaf(&mut self, _site: u32, _answer: Option<u32>) -> ExitReason {
        self.run.has_left_at_leaf = true;
        ExitReason::Host
    }

    fn step(&mut self) -> Result<(), ExitReason> {
        self.execute(self.op()).map_err(|failure| {
            self.host.fail(failure);
            ExitReason::Host
        })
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
