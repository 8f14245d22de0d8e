//! Float conversions as the games' processor makes them.

/// A float cut toward zero. NaN and floats out of range give the lowest int, as on x86.
#[inline]
pub fn truncate(float: f32) -> i32 {
    if float < -(i32::MIN as f32) { float as i32 } else { i32::MIN }
}
