//! The functions that native code calls.

use scriptlift_runtime::abi::ExitReason;

use super::State;
use crate::Type;
use crate::entry::{Entry, Head};

scriptlift_runtime::helpers! {
    State<H>;
    plain ReadMember read_member(head: Head, data: u32, ty: u32);
    call External external(routine: u32) else finish_before_exit;
}

impl<H> State<H> {
    #[inline]
    fn read_member(&mut self, head: Head, data: u32, ty: u32) -> Option<u32> {
        self.memory.read_member(Entry { head, data }, Type::ALL[ty as usize])
    }

    #[inline(always)]
    fn external(&mut self, routine: u32) -> Option<u32> {
        self.invoke(routine)
    }

    #[cold]
    fn finish_before_exit(&mut self, routine: u32, answer: Option<u32>) -> ExitReason {
        let outcome = self.outcome(answer);
        self.pending = self.finish_call(routine, outcome).err();
        ExitReason::Host
    }
}
