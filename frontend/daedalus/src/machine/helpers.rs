//! The table of helpers, which are the Rust functions that native code calls.

use super::State;
use crate::Type;
use crate::stack_entry::{Head, StackEntry};

scriptlift_runtime::helpers! {
    State<H>;
    plain ReadMember read_member(head: Head, data: u32, ty: u32);
    call ReadText read_text(head: Head, data: u32, pops: u32, may_collect: u32, number: u32) else fail_text_read;
    call ReadWord read_word(head: Head, data: u32, pops: u32, ty: u32) else fail_word_read;
    plain Recount recount(old: u32, new: u32);
    call Divide divide(dividend: u32, divisor: u32) else fail_division;
    call Write write_member(head: Head, data: u32, value: u32) else leave_write;
    call WriteOrJump write_member_or_jump(head: Head, data: u32, value: u32, target: u32) else leave_write_or_jump;
    call Trap trap(symbol: u32, target: u32) else leave_callback;
    call CallHost call_out(routine: u32, target: u32) else leave_callback;
    import External call_external(routine: u32);
}

impl<H> State<H> {
    /// Reads the member reference with the words `head` and `data`, for native code, as the type with the index `ty` in
    /// `Type::ALL`. Returns `None`, which causes a side exit, if the read may fault, must be logged or needs the host.
    #[inline]
    fn read_member(&mut self, head: Head, data: u32, ty: u32) -> Option<u32> {
        self.memory.read_member(StackEntry { head, data }, Type::ALL[ty as usize])
    }

    /// Notes that a variable which held the object `old` now holds `new`. It cannot fail, and always returns `Some(0)`.
    #[inline]
    fn recount(&mut self, old: u32, new: u32) -> Option<u32> {
        self.memory.references.replace(old, new);
        Some(0)
    }
}
