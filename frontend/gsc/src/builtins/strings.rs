//! Searching and cutting strings.

use super::{Invocation, Outcome};
use crate::FaultKind;

pub(super) fn contains(call: &mut Invocation<'_, '_>) -> Outcome {
    Ok(memchr::memmem::find(&call.text(0)?, &call.text(1)?).is_some().into())
}

pub(super) fn part(call: &mut Invocation<'_, '_>) -> Outcome {
    let (text, from, to) = (call.text(0)?, call.int(1)?, call.int_or(2, i32::MAX)?);
    let from = usize::try_from(from).map_err(|_| FaultKind::Range)?;
    Ok(call.heap().string(text.get(from..text.len().min(to.max(0) as usize)).unwrap_or_default()))
}

pub(super) fn tokens(call: &mut Invocation<'_, '_>) -> Outcome {
    let (text, mut is_delimiter) = (call.text(0)?, [false; 256]);
    call.text(1)?.iter().for_each(|&byte| is_delimiter[usize::from(byte)] = true);
    let pieces =
        text.split(|&byte| is_delimiter[usize::from(byte)]).filter(|piece| !piece.is_empty());
    let pieces: Vec<_> = pieces.map(|piece| call.heap().string(piece)).collect();
    Ok(call.heap().list(pieces))
}
