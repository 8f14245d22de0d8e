//! `arraysort`, which orders things by their distance from a point.
//!
//! Its parameters are inferred from the game's scripts: the array, the point, whether the nearest comes first
//! (it does by default), the most elements to give, and the greatest distance. The last three may be undefined.

use super::{Invocation, Outcome, maths};
use crate::slot::{Slot, Tag};
use crate::{FaultKind, work};

/// Implements `arraysort(array, point, nearest_first, most, range)`: returns a new array of the elements, ordered by
/// their distance from `point`. It has at most `most` elements, none further away than `range`, and no removed entity.
/// The last three arguments are optional.
pub(super) fn by_distance(call: &mut Invocation<'_, '_>) -> Outcome {
    let array = call.array(0)?;
    let point = call.vector(1)?;
    let option = |index| call.get(index).is_defined().then(|| call.number(index)).transpose();
    let nearest_first = option(2)?;
    let most = option(3)?;
    let range = option(4)?;

    let values: Vec<_> =
        call.heap().arrays[array].contents.entries().map(|(_, value)| value).collect();
    call.add_work(values.len() * (work::ELEMENT + 2 * values.len().max(1).ilog2() as usize));
    let origin = call.heap().string(b"origin").word;
    let mut ranked = Vec::new();
    for value in values {
        if call.heap().is_removed(value) {
            continue;
        }
        let distance = maths::square_distance(place_of(call, value, origin)?, point);
        // The sign of a NaN may differ between engines, and must not decide its place.
        let distance = if distance.is_nan() { f32::INFINITY } else { distance };
        if range.is_none_or(|range| distance <= range * range) {
            ranked.push((distance, value));
        }
    }
    if nearest_first == Some(0.0) {
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    } else {
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    }
    if let Some(most) = most {
        ranked.truncate(most as usize);
    }
    Ok(call.heap().list(ranked.into_iter().map(|(_, value)| value)))
}

/// Returns an element's position: the element itself if it is a vector, or its field `origin` if it is an object.
fn place_of(
    call: &mut Invocation<'_, '_>,
    value: Slot,
    origin: u32,
) -> Result<[f32; 3], FaultKind> {
    let place = match value.tag {
        Tag::Object => call.exec.field_named(value.word, origin),
        _ => value,
    };
    let complaint = "has an element that is not a vector, and has no `origin` that is one";
    place.as_vector().map_err(|kind| call.refuse(0, kind, complaint))
}
