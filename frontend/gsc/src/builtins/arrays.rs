//! Making, searching and rearranging arrays.

use hashbrown::HashSet;

use super::{Invocation, Outcome};
use crate::heap::{Contents, ENTRY_BYTES, Heap, Key};
use crate::slot::{Slot, Tag, Types};
use crate::{FaultKind, guesses, ops};

/// An array with more elements could not number them all.
const MAX_NUMBERED: usize = *Key::INTS.end() as usize + 1;

#[inline]
pub(super) fn first_key(call: &mut Invocation<'_, '_>) -> Outcome {
    let array = call.array(0)?;
    Ok(call.heap().arrays[array].contents.key_after(None).map_or(Slot::UNDEFINED, Key::value))
}

#[inline]
pub(super) fn next_key(call: &mut Invocation<'_, '_>) -> Outcome {
    let (array, key) = (call.array(0)?, Key::of(call.get(1))?);
    let contents = &call.heap().arrays[array].contents;
    let next = contents.get(key).is_defined().then(|| contents.key_after(Some(key)));
    Ok(next.flatten().map_or(Slot::UNDEFINED, Key::value))
}

pub(super) fn of_arguments(call: &mut Invocation<'_, '_>) -> Outcome {
    let values = call.all();
    Ok(call.heap().list(values))
}

pub(super) fn keys(call: &mut Invocation<'_, '_>) -> Outcome {
    let entries = entries(call, 0)?;
    numberable(&entries)?;
    Ok(call.heap().list(entries.into_iter().rev().map(|(key, _)| key.value())))
}

pub(super) fn copy(call: &mut Invocation<'_, '_>) -> Outcome {
    let (array, heap) = (call.array(0)?, call.heap());
    let copy = guesses::copy_of(heap, array);
    Ok(heap.new_array(copy))
}

fn entries(call: &mut Invocation<'_, '_>, index: u32) -> Result<Vec<(Key, Slot)>, FaultKind> {
    let array = call.array(index)?;
    Ok(call.heap().arrays[array].contents.entries().collect())
}

fn numberable<T>(elements: &[T]) -> Result<(), FaultKind> {
    (elements.len() <= MAX_NUMBERED).then_some(()).ok_or(FaultKind::Range)
}

/// A value as it is matched.
fn plain(heap: &Heap, value: Slot) -> Slot {
    if heap.is_removed(value) { Slot::UNDEFINED } else { value }
}

fn matches(heap: &Heap, a: Slot, b: Slot) -> bool {
    ops::equal(plain(heap, a), plain(heap, b)) == Ok(true)
}

/// The second argument, which must be there even if it is undefined.
fn sought(call: &Invocation<'_, '_>) -> Result<Slot, FaultKind> {
    (call.count > 1).then(|| call.get(1)).ok_or(FaultKind::Type)
}

pub(super) fn contains(call: &mut Invocation<'_, '_>) -> Outcome {
    let (array, sought, heap) = (call.array(0)?, sought(call)?, &*call.heap());
    let mut values = heap.arrays[array].contents.values().filter(|value| value.is_defined());
    Ok(values.any(|value| matches(heap, value, sought)).into())
}

/// Gives int keys the numbers from 0, unless the keys are to be kept.
fn rebuilt(entries: Vec<(Key, Slot)>, keeps_keys: bool) -> Contents {
    let mut indices = (0..).map(Key::index);
    let renumber = |(key, value): (Key, Slot)| match keeps_keys || key.value().tag == Tag::String {
        true => (key, value),
        false => (indices.next().unwrap_or(key), value),
    };
    entries.into_iter().map(renumber).collect()
}

fn remove(call: &mut Invocation<'_, '_>, is_doomed: impl Fn(&Heap, Key, Slot) -> bool) -> Outcome {
    let (array, keeps_keys, entries) = (call.array(0)?, call.int_or(2, 0)? != 0, entries(call, 0)?);
    numberable(&entries)?;
    let heap = call.heap();
    let (doomed, kept): (Vec<_>, _) =
        entries.into_iter().partition(|&(key, value)| is_doomed(heap, key, value));
    doomed.into_iter().for_each(|(_, value)| heap.release(value));
    heap.arrays[array].contents = rebuilt(kept, keeps_keys);
    Ok(Slot::UNDEFINED)
}

pub(super) fn remove_value(call: &mut Invocation<'_, '_>) -> Outcome {
    let sought = sought(call)?;
    remove(call, |heap, _, value| matches(heap, value, sought))
}

pub(super) fn remove_index(call: &mut Invocation<'_, '_>) -> Outcome {
    let (array, doomed) = (call.array(0)?, Key::of(call.get(1))?);
    let (keeps_keys, heap) = (call.int_or(2, 0)? != 0, call.heap());
    // Then nothing has to be renumbered.
    if keeps_keys || doomed == Key::index(heap.arrays[array].contents.packed.wrapping_sub(1)) {
        heap.put(array, doomed, Slot::UNDEFINED);
        return Ok(Slot::UNDEFINED);
    }
    remove(call, |_, key, _| key == doomed)
}

pub(super) fn insert(call: &mut Invocation<'_, '_>) -> Outcome {
    let (array, value, index) = (call.array(0)?, call.get(1), call.int(2)?.max(0) as u32);
    let heap = call.heap();
    let Contents { size, packed, .. } = heap.arrays[array].contents;
    if !value.is_defined() {
        return Err(FaultKind::Type);
    } else if size as usize >= MAX_NUMBERED {
        return Err(FaultKind::Range);
    } else if packed == size && index >= size {
        heap.put(array, Key::index(size), value);
    } else {
        let mut values: Vec<_> =
            heap.arrays[array].contents.entries().map(|(_, value)| value).collect();
        values.insert(index.min(size) as usize, value);
        heap.hold(value);
        heap.charge(ENTRY_BYTES);
        heap.arrays[array].contents = values.into_iter().collect();
    }
    Ok(Slot::UNDEFINED)
}

pub(super) fn combine(call: &mut Invocation<'_, '_>) -> Outcome {
    let (mut taken, more) = (entries(call, 0)?, entries(call, 1)?);
    let (allows_duplicates, keeps_keys, heap) = (call.int(2)? != 0, call.int(3)? != 0, call.heap());
    let mut seen = Seen::default();
    taken
        .iter()
        .filter(|_| !allows_duplicates)
        .for_each(|&(_, value)| seen.add(plain(heap, value)));
    for (key, value) in more {
        if allows_duplicates || seen.add_if_new(plain(heap, value)) {
            taken.push((key, value));
        }
    }
    numberable(&taken)?;
    let contents = rebuilt(taken, keeps_keys);
    contents.values().for_each(|value| heap.hold(value));
    Ok(heap.new_array(contents))
}

/// Some values. Floats and vectors match values of other types too, so they cannot be hashed.
#[derive(Default)]
struct Seen {
    exact: HashSet<(Tag, u32)>,
    ints: Vec<Slot>,
    inexact: Vec<Slot>,
}

impl Seen {
    fn identity(value: Slot) -> Option<(Tag, u32)> {
        match value.tag {
            Tag::Undefined => Some((Tag::Undefined, 0)),
            tag => Types::IDENTITY.has(tag).then_some((tag, value.word)),
        }
    }

    fn add(&mut self, value: Slot) {
        self.exact.extend(Self::identity(value));
        match value.tag {
            Tag::Int => self.ints.push(value),
            Tag::Float | Tag::Vector => self.inexact.push(value),
            _ => {}
        }
    }

    fn add_if_new(&mut self, value: Slot) -> bool {
        let is_among =
            |others: &[Slot]| others.iter().any(|&other| ops::equal(other, value) == Ok(true));
        let is_old = Self::identity(value).is_some_and(|identity| self.exact.contains(&identity))
            || match value.tag {
                Tag::Int => is_among(&self.inexact),
                Tag::Float | Tag::Vector => is_among(&self.inexact) || is_among(&self.ints),
                _ => false,
            };
        if !is_old {
            self.add(value);
        }
        !is_old
    }
}
