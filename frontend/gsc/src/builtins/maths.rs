//! Numbers, vectors, angles and dice.

use scriptlift_runtime::truncate;

use super::{Invocation, Outcome};
use crate::ops::text;
use crate::slot::Tag;
use crate::{FaultKind, guesses};

const RADIANS: f32 = 0.017_453_292;
const DEGREES: f32 = 57.295_776;

pub(super) fn int(call: &mut Invocation<'_, '_>) -> Outcome {
    match call.get(0).tag {
        Tag::String => Ok(text::to_int(&call.text(0)?).into()),
        Tag::Float => Ok(truncate(call.number(0)?).into()),
        _ => Ok(call.int(0)?.into()),
    }
}

pub(super) fn float(call: &mut Invocation<'_, '_>) -> Outcome {
    match call.get(0).tag {
        Tag::String => Ok(text::to_float(&call.text(0)?).into()),
        _ => Ok(call.number(0)?.into()),
    }
}

pub(super) fn pick(call: &Invocation<'_, '_>, takes_second: fn(f32, f32) -> bool) -> Outcome {
    let (first, second) = (call.number(0)?, call.number(1)?);
    Ok(guesses::extreme(if takes_second(first, second) { second } else { first }))
}

/// Computes in double precision.
pub(super) fn through(function: fn(f64) -> f64, number: f32) -> f32 {
    function(number.into()) as f32
}

pub(super) fn sine_and_cosine(degrees: f32) -> (f32, f32) {
    (through(f64::sin, degrees * RADIANS), through(f64::cos, degrees * RADIANS))
}

pub(super) fn tangent(call: &mut Invocation<'_, '_>) -> Outcome {
    match sine_and_cosine(call.number(0)?) {
        (_, 0.0) => Err(FaultKind::Divide),
        (sine, cosine) => Ok((sine / cosine).into()),
    }
}

pub(super) fn inverse(call: &Invocation<'_, '_>, function: fn(f64) -> f64, bound: f32) -> Outcome {
    match call.number(0)? {
        number if number.abs() > bound => Err(FaultKind::Range),
        number => Ok((through(function, number) * DEGREES).into()),
    }
}

pub(super) fn scaled(vector: [f32; 3], scale: f32) -> [f32; 3] {
    vector.map(|axis| axis * scale)
}

pub(super) fn dot(a: [f32; 3], b: [f32; 3]) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub(super) fn square(vector: [f32; 3]) -> f32 {
    dot(vector, vector)
}

/// The square of the distance along the first so many axes.
pub(super) fn square_between(call: &Invocation<'_, '_>, axes: usize) -> Result<f32, FaultKind> {
    let (a, b) = (call.vector(0)?, call.vector(1)?);
    Ok(square([0, 1, 2].map(|axis| if axis < axes { a[axis] - b[axis] } else { 0.0 })))
}

pub(super) fn cross(call: &mut Invocation<'_, '_>) -> Outcome {
    let (a, b) = (call.vector(0)?, call.vector(1)?);
    Ok([(1, 2), (2, 0), (0, 1)].map(|(i, j)| a[i] * b[j] - a[j] * b[i]).into())
}

pub(super) fn normalize(call: &mut Invocation<'_, '_>) -> Outcome {
    let vector = call.vector(0)?;
    let length = square(vector).sqrt();
    Ok(if length == 0.0 { vector } else { scaled(vector, 1.0 / length) }.into())
}

/// Forward, right and up.
pub(super) fn axes(angles: [f32; 3]) -> [[f32; 3]; 3] {
    let [(sp, cp), (sy, cy), (sr, cr)] = angles.map(sine_and_cosine);
    [
        [cp * cy, cp * sy, -sp],
        [-sr * sp * cy + cr * sy, -sr * sp * sy - cr * cy, -sr * cp],
        [cr * sp * cy + sr * sy, cr * sp * sy - sr * cy, cr * cp],
    ]
}

pub(super) fn angles(call: &mut Invocation<'_, '_>) -> Outcome {
    let [x, y, z] = call.vector(0)?;
    if x == 0.0 && y == 0.0 {
        return Ok([if z > 0.0 { 270.0 } else { 90.0 }, 0.0, 0.0].into());
    }
    let angle = |y: f32, x: f32| f64::from(y).atan2(x.into()) as f32 * DEGREES;
    let positive = |angle: f32| angle + if angle < 0.0 { 360.0 } else { 0.0 };
    Ok([positive(-angle(z, (x * x + y * y).sqrt())), positive(angle(y, x)), 0.0].into())
}

pub(super) fn clamp_angle(call: &mut Invocation<'_, '_>) -> Outcome {
    let angle = (call.number(0)? + 180.0) % 360.0;
    Ok((if angle < 0.0 { angle + 360.0 } else { angle } - 180.0).into())
}

/// Fifteen random bits.
fn roll(call: &mut Invocation<'_, '_>) -> u32 {
    let seed = &mut call.exec.world_mut().seed;
    *seed = seed.wrapping_mul(214_013).wrapping_add(2_531_011);
    *seed >> 17
}

pub(super) fn random_int(call: &mut Invocation<'_, '_>, low: i32, high: i32) -> Outcome {
    let (low, high) = (i64::from(low), i64::from(high));
    (low < high)
        .then(|| ((low + ((i64::from(roll(call)) * (high - low)) >> 15)) as i32).into())
        .ok_or(FaultKind::Range)
}

pub(super) fn random_float(call: &mut Invocation<'_, '_>, low: f32, high: f32) -> Outcome {
    Ok((roll(call) as f32 * (high - low) / 32768.0 + low).into())
}

pub(super) fn random_float_range(call: &mut Invocation<'_, '_>) -> Outcome {
    let (low, high) = (call.number(0)?, call.number(1)?);
    if low > high { Err(FaultKind::Range) } else { random_float(call, low, high) }
}
