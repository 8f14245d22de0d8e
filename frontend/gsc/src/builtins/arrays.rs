//! Making, searching and rearranging arrays.

use super::distinct::Distinct;
use super::{Invocation, Outcome};
use crate::heap::{Contents, ENTRY_BYTES, Heap, Key};
use crate::slot::{Slot, Tag};
use crate::{FaultKind, guesses, ops, work};

/// An array with more elements could not number them all.
const MAX_NUMBERED: usize = *Key::INTS.end() as usize + 1;

#[inline]
pub(super) fn first_key(call: &mut Invocation<'_, '_>) -> Outcome {
    let array = call.array(0)?;
    Ok(call.heap().arrays[array].contents.key_after(None).map_or(Slot::UNDEFINED, Key::value))
}

#[inline]
pub(super) fn next_key(call: &mut Invocation<'_, '_>) -> Outcome {
    let (array, key) = (call.array(0)?, call.key(1)?);
    let contents = &call.heap().arrays[array].contents;
    let next = contents.get(key).is_defined().then(|| contents.key_after(Some(key)));
    Ok(next.flatten().map_or(Slot::UNDEFINED, Key::value))
}

pub(super) fn of_arguments(call: &mut Invocation<'_, '_>) -> Outcome {
    let values = call.all();
    call.add_work(values.len());
    Ok(call.heap().list(values))
}

pub(super) fn keys(call: &mut Invocation<'_, '_>) -> Outcome {
    let entries = entries(call, 0)?;
    numberable(call, entries.len())?;
    Ok(call.heap().list(entries.into_iter().rev().map(|(key, _)| key.value())))
}

pub(super) fn copy(call: &mut Invocation<'_, '_>) -> Outcome {
    let (array, heap) = (call.array(0)?, call.heap());
    let copy = guesses::copy_of(heap, array);
    call.add_work(copy.work());
    Ok(call.heap().new_array(copy))
}

/// The entries of an argument, which are about to be made into another array.
fn entries(call: &mut Invocation<'_, '_>, index: u32) -> Result<Vec<(Key, Slot)>, FaultKind> {
    let array = call.array(index)?;
    let contents = &call.exec.world().heap.arrays[array].contents;
    call.add_work(
        contents.size as usize * if contents.is_packed() { 4 } else { 2 * work::ELEMENT },
    );
    Ok(contents.entries().collect())
}

fn numberable(call: &Invocation<'_, '_>, elements: usize) -> Result<(), FaultKind> {
    if elements > MAX_NUMBERED {
        return Err(call.refuse(0, FaultKind::Range, "would need a key past 8,388,607"));
    }
    Ok(())
}

/// A value as it is matched.
fn plain(heap: &Heap, value: Slot) -> Slot {
    if heap.is_removed(value) { Slot::UNDEFINED } else { value }
}

fn matches(heap: &Heap, a: Slot, b: Slot) -> bool {
    ops::equal(plain(heap, a), plain(heap, b)) == Ok(true)
}

pub(super) fn contains(call: &mut Invocation<'_, '_>) -> Outcome {
    let (array, sought, heap) = (call.array(0)?, call.required(1)?, &call.exec.world().heap);
    call.add_work(heap.arrays[array].contents.work());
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
    numberable(call, entries.len())?;
    let heap = call.heap();
    let (doomed, kept): (Vec<_>, _) =
        entries.into_iter().partition(|&(key, value)| is_doomed(heap, key, value));
    doomed.into_iter().for_each(|(_, value)| heap.release(value));
    heap.arrays[array].contents = rebuilt(kept, keeps_keys);
    Ok(Slot::UNDEFINED)
}

pub(super) fn remove_value(call: &mut Invocation<'_, '_>) -> Outcome {
    let sought = call.required(1)?;
    remove(call, |heap, _, value| matches(heap, value, sought))
}

pub(super) fn remove_index(call: &mut Invocation<'_, '_>) -> Outcome {
    let (array, doomed) = (call.array(0)?, call.key(1)?);
    let (keeps_keys, heap) = (call.int_or(2, 0)? != 0, call.heap());
    let contents = &mut heap.arrays[array].contents;
    if keeps_keys {
        heap.put(array, doomed, Slot::UNDEFINED);
    } else if !contents.is_packed() {
        return remove(call, |_, key, _| key == doomed);
    } else if let Ok(index) = doomed.value().expect(Tag::Int)
        && index < contents.size
    {
        let (moved, removed) = (contents.size - index, contents.remove_packed(index));
        heap.release(removed);
        call.add_work(work::of_moved_slots(moved as usize));
    }
    Ok(Slot::UNDEFINED)
}

pub(super) fn insert(call: &mut Invocation<'_, '_>) -> Outcome {
    let (array, value, index) = (call.array(0)?, call.get(1), call.int(2)?.max(0) as u32);
    let contents = &call.heap().arrays[array].contents;
    let (size, is_packed) = (contents.size, contents.is_packed());
    if !value.is_defined() {
        return Err(call.refuse(1, FaultKind::Type, "must not be undefined"));
    }
    numberable(call, size as usize + 1)?;
    if !is_packed {
        let values = entries(call, 0)?.into_iter().map(|(_, value)| value);
        call.heap().arrays[array].contents = values.collect();
    }
    let (index, heap) = (index.min(size), call.heap());
    heap.hold(value);
    heap.charge(ENTRY_BYTES);
    heap.arrays[array].contents.insert_packed(index, value);
    call.add_work(work::of_moved_slots((size - index) as usize));
    Ok(Slot::UNDEFINED)
}

pub(super) fn combine(call: &mut Invocation<'_, '_>) -> Outcome {
    let (mut taken, more) = (entries(call, 0)?, entries(call, 1)?);
    let (allows_duplicates, keeps_keys) = (call.int(2)? != 0, call.int(3)? != 0);
    if allows_duplicates {
        taken.extend(more);
    } else {
        call.add_work((taken.len() + more.len()) * 3 * work::ELEMENT);
        let (heap, mut distinct) = (&*call.heap(), Distinct::default());
        for &(_, value) in &taken {
            distinct.add(plain(heap, value));
        }
        for (key, value) in more {
            if !distinct.contains(plain(heap, value)) {
                distinct.add(plain(heap, value));
                taken.push((key, value));
            }
        }
    }
    numberable(call, taken.len())?;
    let (contents, heap) = (rebuilt(taken, keeps_keys), call.heap());
    contents.values().for_each(|value| heap.hold(value));
    Ok(heap.new_array(contents))
}
