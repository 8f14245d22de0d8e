//! Float conversions that match those of x86, on which the games ran.

/// Converts a float to an integer, rounding toward zero. NaN and values out of range give `i32::MIN`, as on x86.
#[inline]
pub fn truncate(float: f32) -> i32 {
    if float < -(i32::MIN as f32) { float as i32 } else { i32::MIN }
}
