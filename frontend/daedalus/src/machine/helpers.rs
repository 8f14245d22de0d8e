//! The functions that native code calls.
#![expect(unsafe_code, reason = "entered from native code")]

use scriptlift_runtime::abi::{Context, LEFT};
use scriptlift_runtime::{helper, host_call};

use super::State;
use crate::Type;
use crate::entry::{Entry, Head};

scriptlift_runtime::helpers! {
    State;
    ReadMember read_member,
    External external,
}

impl<H> State<H> {
    #[cold]
    fn finish_before_exit(&mut self, routine: u32, answer: Option<u32>) -> Option<u32> {
        let outcome = self.outcome(answer);
        self.pending = self.finish_call(routine, outcome).err();
        None
    }
}

unsafe extern "C" fn read_member<H>(context: *mut Context, head: Head, data: u32, ty: u32) -> i64 {
    // SAFETY: native code passes the pointer that it was entered with.
    let state = unsafe { helper::<State<H>>(context) };
    state.memory.read_member(Entry { head, data }, Type::ALL[ty as usize]).map_or(LEFT, i64::from)
}

unsafe extern "C" fn external<H>(context: *mut Context, routine: u32) -> i64 {
    let call = |state: &mut State<H>| {
        let disturbances = state.core.thread.disturbances();
        match state.invoke(routine) {
            Some(result) if state.core.thread.disturbances() == disturbances => Some(result),
            answer => state.finish_before_exit(routine, answer),
        }
    };
    // SAFETY: native code passes the pointer that it was entered with.
    unsafe { host_call(context, call) }
}
