//! The helpers: the Rust functions that native code calls. A helper that returns `None` or an error makes native code
//! take a side exit.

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
    call Leaf leaf(site: u32) else exit_at_leaf;
}

impl<H> State<H> {
    /// Calls the host function for the call with the index `site` in the program's `sites`. Returns `None`, so that
    /// native code exits, if the function has failed or suspends the script. The number in `Some` means nothing.
    #[inline(always)]
    fn native(&mut self, site: u32) -> Option<u32> {
        self.call_native(site).then_some(0)
    }

    /// Calls again the host function that has suspended the script, at the top frame's position. Returns `None`, so
    /// that native code exits, if the function has failed or goes on waiting.
    #[inline(always)]
    fn retry(&mut self) -> Option<u32> {
        let Op::Native(site) = self.op() else {
            unreachable!("a retry entry is at a native's call")
        };
        self.native(site)
    }

    /// Completes a call by [`native`](Self::native) after which native code must exit, and returns the reason. `answer`
    /// is that call's result. The unused `_site` is there because this hook receives the helper's arguments.
    #[inline(always)]
    fn finish_native(&mut self, _site: u32, answer: Option<u32>) -> ExitReason {
        self.finish_retry(answer)
    }

    /// Completes a native's call after which native code must exit, and returns the reason. `answer` is `None` if the
    /// native has failed or waits.
    #[inline(always)]
    fn finish_retry(&mut self, answer: Option<u32>) -> ExitReason {
        if answer.is_some() {
            self.core.top_mut().position += 1;
        } else if self.host.failure().is_none() {
            return ExitReason::Yield;
        }
        ExitReason::Host
    }

    /// Calls a *leaf*, which is a host function that has promised not to use the machine. `site` is the call's index in
    /// the program's `sites`. Returns `None`, so that native code exits, if the function has failed or broken its
    /// promise.
    #[inline(always)]
    fn leaf(&mut self, site: u32) -> Option<u32> {
        self.call_leaf(site).then_some(0)
    }

    /// Notes that native code exits at the call of a leaf, which is a host function that is called without writing the
    /// machine's state to memory first. The machine's memory is up to date only after the side exit, so the rest of the
    /// instruction is deferred until then.
    fn exit_at_leaf(&mut self, _site: u32, _answer: Option<u32>) -> ExitReason {
        self.run.has_exited_at_leaf = true;
        ExitReason::Host
    }

    /// Executes the instruction that the top frame is at, which involves the host or the tasks.
    fn step(&mut self) -> Result<(), ExitReason> {
        self.execute(self.op()).map_err(|failure| {
            self.host.fail(failure);
            ExitReason::Host
        })
    }

    /// Formats the value of type `ty` whose words are `x`, `y` and `z`, and returns the new string's handle. Returns
    /// `None` if the interpreter must run the instruction, because a collection is due or a limit is reached.
    fn text(&mut self, ty: Type, x: u32, y: u32, z: u32) -> Option<u32> {
        self.make_string(|strings, limits, _| {
            strings.text_of(Slot { ty, words: [x, y, z] }, limits)
        })
    }

    /// Concatenates two strings, and returns the new string's handle. Returns `None` if the interpreter must run the
    /// instruction, because a collection is due or a limit is reached.
    fn concat(&mut self, left: StringId, right: StringId) -> Option<u32> {
        self.make_string(|strings, limits, work| {
            strings.concat([left.into(), right.into()], limits, work)
        })
    }

    /// Creates a string of one UTF-16 code unit, the low 16 bits of `unit`, and returns its handle. Returns `None` if
    /// the interpreter must run the instruction, because a collection is due or a limit is reached.
    fn character(&mut self, unit: u32) -> Option<u32> {
        self.make_string(|strings, limits, _| strings.add(&[unit as u16], limits))
    }

    /// Creates a string with `make`, and returns its handle. Returns `None` if a collection is due or `make` fails, so
    /// that the interpreter runs the instruction.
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

    /// Returns 1 if two strings have the same text, and otherwise 0. Returns `None` if comparing them exceeds the limit
    /// on work, so that the interpreter reports the fault.
    fn same_text(&mut self, left: StringId, right: StringId) -> Option<u32> {
        self.strings.are_same(left, right, self.core.work()).ok().map(u32::from)
    }

    /// Computes the operator at `index` in [`FUNCTIONS`]. The operands and the result are the bits of floats. It never
    /// returns `None`.
    fn function(&mut self, index: u32, a: u32, b: u32) -> Option<u32> {
        let [a, b] = [a, b].map(f32::from_bits);
        Some(guesses::function(FUNCTIONS[index as usize], a, b).to_bits())
    }
}
