//! The helpers: the Rust functions that native code calls. A helper that returns `None` or an error makes native code
//! take a side exit.

use scriptlift_runtime::StringId;
use scriptlift_runtime::abi::ExitReason;

use super::State;
use crate::{Target, ops};

scriptlift_runtime::helpers! {
    State<H>;
    plain Concat concat(left: StringId, right: StringId);
    plain IntToText int_to_text(value: i32);
    plain TextToInt text_to_int(text: StringId);
    plain SameText same_text(left: StringId, right: StringId);
    step SetInt setint(target: u32, name: StringId, number: i32, value: i32);
}

impl<H> State<H> {
    /// Concatenates two strings, and returns the new string's handle. Returns `None` if the interpreter must run the
    /// instruction, because a collection is due or a limit is reached.
    fn concat(&mut self, left: StringId, right: StringId) -> Option<u32> {
        let limits = self.core.limits();
        let work = self.core.work();
        Some(ops::concat(&mut self.strings, left, right, limits, work).ok()?.0)
    }

    /// Formats an int in decimal, and returns the new string's handle. Returns `None` if the interpreter must run the
    /// instruction, because a collection is due or a limit is reached.
    fn int_to_text(&mut self, value: i32) -> Option<u32> {
        let limits = self.core.limits();
        let work = self.core.work();
        Some(ops::int_to_text(&mut self.strings, value, limits, work).ok()?.0)
    }

    /// Parses the int that a string starts with, and returns its bits. Returns `None` if that exceeds the limit on
    /// work, so that the interpreter reports the fault.
    fn text_to_int(&mut self, text: StringId) -> Option<u32> {
        Some(ops::text_to_int(self.strings.get(text), self.core.work())? as u32)
    }

    /// Returns 1 if two strings have the same text, and otherwise 0. Returns `None` if comparing them exceeds the limit
    /// on work, so that the interpreter reports the fault.
    fn same_text(&mut self, left: StringId, right: StringId) -> Option<u32> {
        self.core.work().compare(self.strings.get(left), self.strings.get(right)).map(u32::from)
    }

    /// Calls the host to set the property `number` of the thing called `name` to `value`. `target` is the thing's kind,
    /// as an index in [`Target::ALL`]. If the call fails, the error makes native code exit.
    #[inline(always)]
    fn setint(
        &mut self,
        target: u32,
        name: StringId,
        number: i32,
        value: i32,
    ) -> Result<(), ExitReason> {
        self.call_setint(Target::ALL[target as usize], name, number, value)
            .map_err(|_| ExitReason::Host)
    }
}
