//! Searching and cutting strings.

use super::{Invocation, Outcome};
use crate::slot::{Slot, Tag};
use crate::{FaultKind, work};

/// Implements `issubstr`: returns whether the first argument's text contains the second's.
pub(super) fn contains(call: &mut Invocation<'_, '_>) -> Outcome {
    Ok(memchr::memmem::find(&call.text(0)?, &call.text(1)?).is_some().into())
}

/// Implements `getsubstr`: returns the bytes from one index up to another, or to the end.
pub(super) fn part(call: &mut Invocation<'_, '_>) -> Outcome {
    let text = call.text(0)?;
    let from = call.int(1)?;
    let to = call.int_or(2, i32::MAX)?;
    let from = usize::try_from(from)
        .map_err(|_| call.refuse(1, FaultKind::Range, "must not be negative"))?;
    Ok(call.heap().string(text.get(from..text.len().min(to.max(0) as usize)).unwrap_or_default()))
}

/// Implements `strtok`: splits a string at any byte of the second argument, and drops the empty pieces.
pub(super) fn tokens(call: &mut Invocation<'_, '_>) -> Outcome {
    let text = call.text(0)?;
    let mut is_delimiter = [false; 256];
    for &byte in call.text(1)?.iter() {
        is_delimiter[usize::from(byte)] = true;
    }
    let pieces =
        text.split(|&byte| is_delimiter[usize::from(byte)]).filter(|piece| !piece.is_empty());
    Ok(array_of(call, pieces))
}

/// Splits a string at spaces. Unlike [`tokens`], this keeps the empty pieces.
pub(super) fn split_at_spaces(call: &mut Invocation<'_, '_>) -> Outcome {
    let text = call.text(0)?;
    Ok(array_of(call, text.split(|&byte| byte == b' ')))
}

/// Returns a new array of strings, one for each of `pieces`, and charges for them.
fn array_of<'t>(call: &mut Invocation<'_, '_>, pieces: impl Iterator<Item = &'t [u8]>) -> Slot {
    let pieces: Vec<_> = pieces.map(|piece| call.heap().string(piece)).collect();
    call.add_work(pieces.len() * work::ELEMENT);
    call.heap().list(pieces)
}

/// Returns the localised string that has the argument's text as its key.
pub(super) fn localize(call: &mut Invocation<'_, '_>) -> Outcome {
    let key = call.text_or_key(0)?;
    Ok(Slot { tag: Tag::Localized, ..call.heap().string(&key) })
}
