//! Builtins for numbers, vectors, angles and random numbers. Angles are in degrees.

use scriptlift_runtime::truncate;

use super::{Invocation, Outcome};
use crate::ops::text;
use crate::slot::{Tag, Types};
use crate::{FaultKind, guesses};

const RADIANS: f32 = 0.017_453_292;
const DEGREES: f32 = 57.295_776;

/// Converts an argument as the builtin `int` does.
pub(super) fn to_int(call: &Invocation<'_, '_>, index: u32) -> Result<i32, FaultKind> {
    match call.get(index).tag {
        Tag::Int => call.int(index),
        Tag::Float => call.number(index).map(truncate),
        Tag::String => Ok(text::to_int(&call.text(index)?)),
        _ => Err(call.expected(index, Types::NUMBER | Types::STRING)),
    }
}

/// Converts an argument as the builtin `float` does.
pub(super) fn to_float(call: &Invocation<'_, '_>, index: u32) -> Result<f32, FaultKind> {
    match call.get(index).tag {
        Tag::Int | Tag::Float => call.number(index),
        Tag::String => Ok(text::to_float(&call.text(index)?)),
        _ => Err(call.expected(index, Types::NUMBER | Types::STRING)),
    }
}

/// Returns the number of bits in the argument, up to the highest one that is set.
pub(super) fn bit_count(call: &mut Invocation<'_, '_>) -> Outcome {
    Ok(((i32::BITS - to_int(call, 0)?.leading_zeros()) as i32).into())
}

/// Interpolates between the first two arguments. The third is the fraction, which is clamped between 0 and 1.
pub(super) fn lerp(call: &mut Invocation<'_, '_>) -> Outcome {
    let from = call.number(0)?;
    let to = call.number(1)?;
    let fraction = call.number(2)?;
    let fraction = if fraction > 0.0 { fraction.min(1.0) } else { 0.0 };
    Ok(((to - from) * fraction + from).into())
}

/// Moves a number, or each axis of a vector, toward a target: by the difference times a rate and a time,
/// and never past it.
pub(super) fn track(call: &mut Invocation<'_, '_>) -> Outcome {
    let rate = call.number(2)?;
    let time = call.number(3)?;
    let approach = |target: f32, current: f32| {
        let difference = target - current;
        let step = rate * difference * time;
        if difference.abs() > 0.001 && step.abs() <= difference.abs() {
            current + step
        } else {
            target
        }
    };
    if call.get(0).tag == Tag::Vector {
        let target = call.vector(0)?;
        let current = call.vector(1)?;
        Ok([0, 1, 2].map(|axis| approach(target[axis], current[axis])).into())
    } else {
        Ok(approach(call.number(0)?, call.number(1)?).into())
    }
}

/// Implements `min` and `max`: returns the second argument if `takes_second` holds for the two, and otherwise the
/// first.
pub(super) fn pick(call: &Invocation<'_, '_>, takes_second: fn(f32, f32) -> bool) -> Outcome {
    let first = call.number(0)?;
    let second = call.number(1)?;
    Ok(guesses::extreme(if takes_second(first, second) { second } else { first }))
}

/// Applies `function` to a float in double precision.
pub(super) fn through(function: fn(f64) -> f64, number: f32) -> f32 {
    function(number.into()) as f32
}

/// Returns the sine and the cosine of an angle in degrees.
pub(super) fn sine_and_cosine(degrees: f32) -> (f32, f32) {
    (through(f64::sin, degrees * RADIANS), through(f64::cos, degrees * RADIANS))
}

/// Implements `tan`, for an angle in degrees. A cosine of exactly 0 is an error.
pub(super) fn tangent(call: &mut Invocation<'_, '_>) -> Outcome {
    match sine_and_cosine(call.number(0)?) {
        (_, 0.0) => Err(call.refuse(0, FaultKind::Divide, "has a cosine of 0")),
        (sine, cosine) => Ok((sine / cosine).into()),
    }
}

/// Applies an inverse trigonometric function, and returns degrees. The argument's magnitude must be at most `bound`.
pub(super) fn inverse(call: &Invocation<'_, '_>, function: fn(f64) -> f64, bound: f32) -> Outcome {
    match call.number(0)? {
        number if number.abs() > bound => {
            Err(call.refuse(0, FaultKind::Range, "must be from -1 to 1"))
        }
        number => Ok((through(function, number) * DEGREES).into()),
    }
}

/// Multiplies each axis of a vector by `scale`.
pub(super) fn scaled(vector: [f32; 3], scale: f32) -> [f32; 3] {
    vector.map(|axis| axis * scale)
}

/// Returns the dot product of two vectors.
pub(super) fn dot(a: [f32; 3], b: [f32; 3]) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// Returns the square of a vector's length.
pub(super) fn square(vector: [f32; 3]) -> f32 {
    dot(vector, vector)
}

/// Returns the squared distance between the first two arguments, along their first `axes` axes.
pub(super) fn square_between(call: &Invocation<'_, '_>, axes: usize) -> Result<f32, FaultKind> {
    let a = call.vector(0)?;
    let b = call.vector(1)?;
    Ok(square([0, 1, 2].map(|axis| if axis < axes { a[axis] - b[axis] } else { 0.0 })))
}

/// Implements `vectorcross`: returns the cross product of two vectors.
pub(super) fn cross(call: &mut Invocation<'_, '_>) -> Outcome {
    let a = call.vector(0)?;
    let b = call.vector(1)?;
    Ok([(1, 2), (2, 0), (0, 1)].map(|(i, j)| a[i] * b[j] - a[j] * b[i]).into())
}

/// Implements `vectornormalize`: scales a vector to length 1. One of length 0 is returned as it is.
pub(super) fn normalize(call: &mut Invocation<'_, '_>) -> Outcome {
    let vector = call.vector(0)?;
    let length = square(vector).sqrt();
    Ok(if length == 0.0 { vector } else { scaled(vector, 1.0 / length) }.into())
}

/// Returns the vector `a - b`.
fn difference(a: [f32; 3], b: [f32; 3]) -> [f32; 3] {
    [0, 1, 2].map(|axis| a[axis] - b[axis])
}

/// Returns the square of the distance between two points.
pub(super) fn square_distance(a: [f32; 3], b: [f32; 3]) -> f32 {
    square(difference(a, b))
}

/// Returns the point on the segment between the first two arguments that is nearest to the third.
pub(super) fn nearest_on_segment(call: &mut Invocation<'_, '_>) -> Outcome {
    let start = call.vector(0)?;
    let end = call.vector(1)?;
    let point = call.vector(2)?;
    let segment = difference(end, start);
    if square(segment) == 0.0 {
        return Err(call.refuse(1, FaultKind::Range, "must differ from argument 1"));
    }
    let fraction = dot(segment, difference(point, start)) / square(segment);
    let nearest = if fraction > 1.0 {
        end
    } else if fraction >= 0.0 {
        [0, 1, 2].map(|axis| fraction * segment[axis] + start[axis])
    } else {
        start
    };
    Ok(nearest.into())
}

/// Turns a point by some angles. Its axes are forward, left and up.
pub(super) fn rotate(call: &mut Invocation<'_, '_>) -> Outcome {
    let [x, y, z] = call.vector(0)?;
    let [forward, right, up] = axes(call.vector(1)?);
    Ok([0, 1, 2].map(|axis| x * forward[axis] - y * right[axis] + z * up[axis]).into())
}

/// Returns the forward, right and up vectors for a pitch, a yaw and a roll.
pub(super) fn axes(angles: [f32; 3]) -> [[f32; 3]; 3] {
    let [(sp, cp), (sy, cy), (sr, cr)] = angles.map(sine_and_cosine);
    [
        [cp * cy, cp * sy, -sp],
        [-sr * sp * cy + cr * sy, -sr * sp * sy - cr * cy, -sr * cp],
        [cr * sp * cy + sr * sy, cr * sp * sy - sr * cy, cr * cp],
    ]
}

/// Implements `vectortoangles`: returns the pitch and the yaw of a direction, with a roll of 0.
pub(super) fn angles(call: &mut Invocation<'_, '_>) -> Outcome {
    let [x, y, z] = call.vector(0)?;
    if x == 0.0 && y == 0.0 {
        return Ok([if z > 0.0 { 270.0 } else { 90.0 }, 0.0, 0.0].into());
    }
    let angle = |y: f32, x: f32| f64::from(y).atan2(x.into()) as f32 * DEGREES;
    let positive = |angle: f32| angle + if angle < 0.0 { 360.0 } else { 0.0 };
    Ok([positive(-angle(z, (x * x + y * y).sqrt())), positive(angle(y, x)), 0.0].into())
}

/// Turns an angle by whole circles into the range from -180 up to 180 degrees.
pub(super) fn signed_angle(degrees: f32) -> f32 {
    let angle = (degrees + 180.0) % 360.0;
    (if angle < 0.0 { angle + 360.0 } else { angle }) - 180.0
}

/// Turns an angle by whole circles into the range from 0 to 360 degrees.
pub(super) fn positive_angle(degrees: f32) -> f32 {
    let turns = degrees / 360.0;
    (turns - turns.floor()) * 360.0
}

/// Returns how far an angle is from 0, the shorter way round.
pub(super) fn angle_from_zero(call: &mut Invocation<'_, '_>) -> Outcome {
    let angle = positive_angle(call.number(0)?);
    Ok(if angle <= 180.0 { angle } else { 360.0 - angle }.into())
}

/// Interpolates between two angles, the shorter way round. The third argument is the fraction.
pub(super) fn lerp_angle(call: &mut Invocation<'_, '_>) -> Outcome {
    let from = call.number(0)?;
    let to = call.number(1)?;
    let fraction = call.number(2)?;
    Ok((from + fraction * signed_angle(to - from)).into())
}

/// Advances the scripts' random generator, and returns 15 random bits.
fn random_bits(call: &mut Invocation<'_, '_>) -> u32 {
    let seed = &mut call.exec.world_mut().seed;
    *seed = seed.wrapping_mul(214_013).wrapping_add(2_531_011);
    *seed >> 17
}

/// Returns a random int that is at least `low` and less than `high`, which must be greater.
fn random_int_between(call: &mut Invocation<'_, '_>, low: i32, high: i32) -> Outcome {
    let low = i64::from(low);
    let high = i64::from(high);
    Ok(((low + ((i64::from(random_bits(call)) * (high - low)) >> 15)) as i32).into())
}

/// Implements `randomint`: returns a random int that is at least 0 and less than the argument, which must be positive.
pub(super) fn random_int(call: &mut Invocation<'_, '_>) -> Outcome {
    match call.int(0)? {
        high @ 1.. => random_int_between(call, 0, high),
        _ => Err(call.refuse(0, FaultKind::Range, "must be greater than 0")),
    }
}

/// Implements `randomintrange`: returns a random int that is at least the first argument and less than the second.
pub(super) fn random_int_range(call: &mut Invocation<'_, '_>) -> Outcome {
    let low = call.int(0)?;
    let high = call.int(1)?;
    if low >= high {
        return Err(call.refuse(1, FaultKind::Range, "must be greater than argument 1"));
    }
    random_int_between(call, low, high)
}

/// Returns a random float from `low` up to `high`, in 32,768 steps.
pub(super) fn random_float(call: &mut Invocation<'_, '_>, low: f32, high: f32) -> Outcome {
    Ok((random_bits(call) as f32 * (high - low) / 32768.0 + low).into())
}

/// Implements `randomfloatrange`: returns a random float between the two arguments, which must be in order.
pub(super) fn random_float_range(call: &mut Invocation<'_, '_>) -> Outcome {
    let low = call.number(0)?;
    let high = call.number(1)?;
    if low > high {
        return Err(call.refuse(1, FaultKind::Range, "must not be less than argument 1"));
    }
    random_float(call, low, high)
}
