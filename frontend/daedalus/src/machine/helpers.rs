//! The functions that native code calls.

use super::State;
use crate::Type;
use crate::entry::{Entry, Head};

scriptlift_runtime::helpers! {
    State<H>;
    plain ReadMember read_member(head: Head, data: u32, ty: u32);
    call ReadText read_text(head: Head, data: u32, pops: u32, may_collect: u32, number: u32) else fail_text_read;
    call ReadWord read_word(head: Head, data: u32, pops: u32, ty: u32) else fail_word_read;
    step Write write_member(head: Head, data: u32, value: u32);
    step Trap trap(symbol: u32);
    import External call_external(routine: u32);
}

impl<H> State<H> {
    #[inline]
    fn read_member(&mut self, head: Head, data: u32, ty: u32) -> Option<u32> {
        self.memory.read_member(Entry { head, data }, Type::ALL[ty as usize])
    }
}
