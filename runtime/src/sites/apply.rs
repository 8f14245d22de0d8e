//! Applies rows of a site table to make the state exact, and defines the stubs that native code calls with a site.
#![expect(unsafe_code, reason = "does native code's stores for it")]

use super::Area;
use super::loaded::{LoadedRow, LoadedStore, ZERO};
use crate::Vm;
use crate::abi::{Address, Context, EXITED, ExitReason, FIRST_SITE_EXIT, Frame};
use crate::context_pointer::machine;

/// One row of the top frame's [site table](crate::sites), which lists stores that bring the machine's memory up to
/// date, with the addresses of the areas that the row can use.
struct Site {
    row: LoadedRow,
    /// The base address of each area, indexed by [`Area`].
    areas: [*mut u32; ZERO + 1],
}

impl Site {
    /// Looks up row number `site` in the [site table](crate::sites) of the top frame's function.
    ///
    /// # Safety
    /// `context` must point to a `V`. The top frame's function must have code, of which `site` is a site.
    #[inline(always)]
    unsafe fn find<V: Vm>(context: *mut Context, site: u32) -> Self {
        // SAFETY: the caller vouches for the pointer, and the borrow ends before anything is written. The machine is
        // exposed while native code runs, and a function's link leads to its rows.
        unsafe {
            let vm = machine::<V>(context);
            let frame = vm.core().top_frame_address().pointer::<Frame>();
            let Frame { function, base, .. } = *frame;
            let data = vm.data_address(function);
            let row = *vm.core().link(function).sites.pointer::<LoadedRow>().add(site as usize);
            let slots = vm.core().slot_address(base);
            let zero = std::ptr::from_ref(&0).cast_mut();
            Self {
                row,
                areas: [slots.pointer(), frame.cast(), context.cast(), data.pointer(), zero],
            }
        }
    }

    /// Returns the record of the frame that is on top once the row has been applied.
    #[inline(always)]
    fn new_top(&self) -> *mut Frame {
        self.areas[Area::Frames as usize].cast::<Frame>().wrapping_add(self.row.frames_above.into())
    }

    /// Performs the row's stores, charges its fuel, and activates its frames.
    ///
    /// # Safety
    /// The machine must be as native code has left it at this site.
    #[inline(always)]
    unsafe fn apply(&self, context: *mut Context) {
        let LoadedRow { stores, count, frames_above, charge, .. } = self.row;
        // SAFETY: the compiler has written the row, and it names only what the site's code could have written
        // and read by itself.
        unsafe {
            let stores: &[LoadedStore] = std::slice::from_raw_parts(stores.pointer(), count.into());
            for store in stores {
                let from = self
                    .areas
                    .get_unchecked(usize::from(store.from_area))
                    .offset(store.from as isize);
                let to =
                    self.areas.get_unchecked(usize::from(store.to_area)).offset(store.to.into());
                *to = (*from).wrapping_add(store.addend);
            }
            (*context).fuel -= i64::from(charge);
            (*context).depth += u32::from(frames_above);
        }
    }
}

/// Completes a side exit after native code has returned [`EXITED`], and returns its reason. It makes the stores that
/// native code has left to the [site table](crate::sites), so that the interpreter can continue.
///
/// # Safety
/// The machine must be as native code has left it.
#[inline(always)]
pub(crate) unsafe fn finish_exit<V: Vm>(vm: &mut V) -> ExitReason {
    let Context { mut exit, deferred_calls, .. } = vm.core().execution.context;
    let context: *mut Context = std::ptr::from_mut(vm).cast();
    // SAFETY: native code has left these numbers, and the machine starts with its context.
    unsafe {
        if deferred_calls > 0 {
            write_deferred_frames::<V>(context);
        }
        if let Some(site) = exit.checked_sub(FIRST_SITE_EXIT) {
            let site = Site::find::<V>(context, site);
            site.apply(context);
            exit = site.row.action.into();
        }
    }
    ExitReason::ALL[exit as usize]
}

/// Writes the frames of the [deferred calls](Context::deferred_calls) that an exit has returned through, from the
/// oldest on.
///
/// # Safety
/// The machine must be as native code has left it.
#[inline(never)]
unsafe fn write_deferred_frames<V: Vm>(context: *mut Context) {
    // SAFETY: each of these callers has left the number of its call's site as its position. A row says where the
    // callee's frame is, and the caller has written its function.
    unsafe {
        let height_at_exit = (*context).height;
        let mut number = machine::<V>(context).core().top().position;
        for _ in 0..std::mem::take(&mut (*context).deferred_calls) {
            let site = Site::find::<V>(context, number);
            // The row will put the callee at its start, over the number of the next site.
            number = (*site.new_top()).position;
            site.apply(context);
        }
        // The exit's own code may have stored the final height already.
        if (*context).exit >= FIRST_SITE_EXIT {
            (*context).height = height_at_exit;
        }
    }
}

/// Makes the stores in row number `site` of the calling function's [site table](crate::sites), and calls the row's
/// helper with the [arguments](Context::arguments) in the context. Returns the helper's result. Unless that is
/// [`EXITED`], any inlined frames that the row activated are popped again.
///
/// # Safety
/// Only native code may call it, with the pointer that it was entered with and one of its own sites.
pub(crate) unsafe extern "C" fn call_helper_at_site<V: Vm>(
    context: *mut Context,
    site: u32,
) -> i64 {
    // SAFETY: a function that calls the host has the top frame. The row has the helper's index, and it or the
    // site's code has stored the arguments that the helper takes.
    unsafe {
        let site = Site::find::<V>(context, site);
        site.apply(context);
        let helpers = machine::<V>(context).core().helpers;
        if site.row.frames_above == 0 {
            return helpers.call(site.row.action.into(), context);
        }
        let result = helpers.call(site.row.action.into(), context);
        if result != EXITED {
            (*context).depth -= u32::from(site.row.frames_above);
        }
        result
    }
}

/// Makes the stores in row number `site` of the calling function's [site table](crate::sites), which push a callee's
/// frame, and runs that frame. Returns [`EXITED`] after a side exit. Otherwise the callee has returned, and the state
/// in memory is up to date, with the fuel in the context.
///
/// # Safety
/// Only native code may call it, with the pointer that it was entered with and one of its own sites.
pub(crate) unsafe extern "C" fn call_function_at_site<V: Vm>(
    context: *mut Context,
    site: u32,
) -> i64 {
    // SAFETY: a function that makes ordinary calls has the top frame. The row and the site's code have made the
    // callee's.
    unsafe {
        let site = Site::find::<V>(context, site);
        site.apply(context);
        run_new_frame::<V>(context, site.new_top(), site.row.frames_above.into())
    }
}

/// Runs the top frame, which is `frames_above` frames above the native caller's. Returns [`EXITED`] after a side exit.
/// Otherwise the callee has returned, those frames are popped, and the state in memory is up to date, with the fuel in
/// the context.
///
/// # Safety
/// `context` must be the pointer that native code was entered with, for a `V`. The machine's memory must be up to date,
/// and `frame` must be the top frame, as a call makes it.
#[inline(always)]
pub(crate) unsafe fn run_new_frame<V: Vm>(
    context: *mut Context,
    frame: *mut Frame,
    frames_above: u32,
) -> i64 {
    // SAFETY: the caller vouches for the pointers, and a link has a function that can be called for a new frame.
    unsafe {
        let Frame { function, base, .. } = *frame;
        let execution = &machine::<V>(context).core().execution;
        let call = execution.link(function).call;
        let slots = execution.slot_address(base);
        let fuel = call(context, execution.fuel(), Address::of_pointer(frame), slots);
        if fuel != EXITED {
            let context = &mut *context;
            context.fuel = fuel;
            context.depth -= frames_above;
            context.height = base.wrapping_add_signed(context.returned_height);
        }
        fuel
    }
}
