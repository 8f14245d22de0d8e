//! The functions that native code calls. Each finds the machine exact, with the top frame past the
//! instructions that it is to carry out.
#![expect(unsafe_code, reason = "entered from native code")]

use scriptlift_runtime::abi::{Context, ExitReason};
use scriptlift_runtime::host_step;

use super::{State, Stop};
use crate::interp::{Done, Exec, Request};
use crate::ops::Binary;

scriptlift_runtime::helpers! {
    State;
    Steps steps,
    Put put,
Binary binary,
Element element,
Wait wait,
WaitTill wait_till,
Notify notify,
}

impl<H> State<H> {
    #[inline(never)]
    fn serve_native(&mut self, request: Request) -> Result<(), ExitReason> {
        match self.serve(request) {
            Err(Stop::Yield) => Err(ExitReason::Yield),
            Err(_) => {
                self.has_ended = true;
                Err(ExitReason::Finish)
            }
            Ok(()) if matches!(request, Request::Override) => Err(ExitReason::Override),
            Ok(()) => Ok(()),
        }
    }
}

/// # Safety
/// `context` must be the pointer that native code was entered with.
#[inline(always)]
unsafe fn carry_out<H>(context: *mut Context, work: impl FnOnce(&mut Exec<'_>) -> Done) -> i64 {
    let step = |state: &mut State<H>| {
        match state.in_frame(work) {
            Ok(()) => {}
            Err(Request::Yield) => return Err(ExitReason::Yield),
            Err(request) => state.serve_native(request)?,
        }
        let heap = &mut state.world_mut().heap;
        let has_moved = std::mem::take(&mut heap.objects.has_moved)
            | std::mem::take(&mut heap.arrays.has_moved);
        if has_moved { Err(ExitReason::Host) } else { Ok(()) }
    };
    // SAFETY: the caller vouches for the pointer.
    unsafe { host_step(context, step) }
}

unsafe extern "C" fn steps<H>(context: *mut Context, first: u32) -> i64 {
    // SAFETY: native code passes the pointer that it was entered with.
    unsafe { carry_out::<H>(context, |exec| exec.steps_from(first)) }
}

unsafe extern "C" fn put<H>(context: *mut Context, array: u32, operands: u32) -> i64 {
    // SAFETY: native code passes the pointer that it was entered with.
    unsafe { carry_out::<H>(context, |exec| exec.put(array, operands)) }
}

unsafe extern "C" fn binary<H>(context: *mut Context, operator: Binary) -> i64 {
    // SAFETY: native code passes the pointer that it was entered with.
    unsafe { carry_out::<H>(context, |exec| exec.binary(operator)) }
}

unsafe extern "C" fn element<H>(context: *mut Context, is_borrowed: u32) -> i64 {
    // SAFETY: native code passes the pointer that it was entered with.
    unsafe { carry_out::<H>(context, |exec| exec.element(is_borrowed != 0)) }
}

unsafe extern "C" fn wait<H>(context: *mut Context) -> i64 {
    // SAFETY: native code passes the pointer that it was entered with.
    unsafe { carry_out::<H>(context, |exec| exec.wait()) }
}

unsafe extern "C" fn wait_till<H>(context: *mut Context, takes: u32) -> i64 {
    // SAFETY: native code passes the pointer that it was entered with.
    unsafe { carry_out::<H>(context, |exec| exec.wait_till(Some(takes as u8))) }
}

unsafe extern "C" fn notify<H>(context: *mut Context) -> i64 {
    // SAFETY: native code passes the pointer that it was entered with.
    unsafe { carry_out::<H>(context, |exec| exec.notify()) }
}
