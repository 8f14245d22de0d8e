//! The points of the game's behaviour on which the available sources disagree, or say nothing. Both engines take them
//! from here, except that native code has its own `==` of floats, `abs`, `min` and `max`, which the fuzzer compares.

use crate::FaultKind;
use crate::heap::{Contents, Heap};
use crate::slot::Slot;

/// Floats that differ by less than this are equal.
pub(crate) const EQUAL_WITHIN: f32 = 1e-6;
/// The longest wait, in ticks.
const MAX_TICKS: u32 = 0xff_fffe;

/// Returns whether a conditional jump is taken when its condition is not a number.
pub(crate) fn jumps_without_a_condition(_jumps_when: bool) -> bool {
    false
}

/// Returns the result of `==` for two values whose types differ even after widening.
pub(crate) fn mismatched_are_equal() -> Result<bool, FaultKind> {
    Err(FaultKind::Type)
}

/// Returns whether the scripts' `==` holds for two floats, which it does within a small tolerance.
#[inline]
pub(crate) fn floats_are_equal(left: f32, right: f32) -> bool {
    (left - right).abs() < EQUAL_WITHIN
}

/// Returns how many of a thread's frames survive an endon whose own frame has `frames_under` frames under it.
pub(crate) fn frames_left_by_endon(frames_under: u32) -> u32 {
    frames_under
}

/// Converts the seconds of a `wait` to ticks, at `rate` ticks a second. A float is rounded, but to at least one tick
/// unless it is zero.
#[inline]
pub(crate) fn ticks_of(seconds: Slot, rate: u32) -> Result<u32, FaultKind> {
    let (ticks, is_negative) = match seconds.as_int() {
        Ok(seconds) => (u64::from(seconds.unsigned_abs()) * u64::from(rate), seconds < 0),
        Err(_) => {
            let seconds = seconds.as_number()?;
            let rounded = (seconds * rate as f32 + 0.5) as u32;
            (rounded.max((seconds != 0.0).into()).into(), seconds < 0.0 || seconds.is_nan())
        }
    };
    if is_negative || ticks > MAX_TICKS.into() { Err(FaultKind::Range) } else { Ok(ticks as u32) }
}

/// Returns the result of `abs`, `min` or `max`, which is a float even for ints.
pub(crate) fn extreme(number: f32) -> Slot {
    number.into()
}

/// Copies a shared array before a write. The copy is shallow, and has the same order.
pub(crate) fn copy_of(heap: &mut Heap, array: u32) -> Contents {
    let copy = heap.arrays[array].contents.duplicate();
    for value in copy.values() {
        heap.hold(value);
    }
    copy
}
